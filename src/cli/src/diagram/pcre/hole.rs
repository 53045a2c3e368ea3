//! The parts of a template that have a syntax of their own, in PCRE's.

use tracemon_runtime::read::StampFormat;

use super::Written;

/// Just this text. Only ASCII letters have another case.
pub fn literal(bytes: &[u8], any_case: bool) -> String {
    let spelled = |c: char| match c {
        _ if any_case && c.is_ascii_alphabetic() => format!("[{}{}]", c.to_ascii_uppercase(), c.to_ascii_lowercase()),
        // A value with a line feed is in no record, and must not reach into the next.
        '\n' => "(?!)".into(),
        _ if crate::style::is_unsafe(c) => format!(r"\x{{{:x}}}", c as u32),
        _ if r"\.+*?()|[]{}^$".contains(c) => format!(r"\{c}"),
        _ => c.into(),
    };
    String::from_utf8_lossy(bytes).chars().map(spelled).collect()
}

pub fn stamp(format: &StampFormat) -> Written {
    const ISO: &str = concat!(
        "[0-9]{4}-[0-9]{2}-[0-9]{2}(?:[Tt ][0-9]{2}:[0-9]{2}(?::[0-9]{2}(?:[.,][0-9]+)?)?",
        "(?:[Zz]|[+-][0-9]{2}(?::?[0-9]{2})?)?|(?![Tt _-]*+[0-9]*+[:.]))"
    );
    const NUMBER: &str = r"[+-]?[0-9]+(?:\.[0-9]+)?(?:[eE][+-]?[0-9]+)?";
    Ok(match format {
        StampFormat::Standard => format!("(?>{ISO}|{NUMBER})"),
        StampFormat::Scaled(_) => format!("(?>{NUMBER})"),
        StampFormat::Strftime { format, .. } => format!("(?>{})", strftime(format)?),
        StampFormat::Several(all) => format!("(?:{})", all.iter().map(stamp).collect::<Written<Vec<_>>>()?.join("|")),
    })
}

/// As `jiff` reads: a blank is any number of them, and a number may be short or have blanks in front.
fn strftime(format: &str) -> Written {
    let (format, mut text) =
        (format.replace("%F", "%Y-%m-%d").replace("%T", "%H:%M:%S").replace("%.f", "%."), String::new());
    let mut chars = format.chars();
    while let Some(c) = chars.next() {
        text += &match (c, if c == '%' { chars.next() } else { None }) {
            (' ' | '\t', _) => r"[ \t]*+".into(),
            (_, None) => literal(c.to_string().as_bytes(), false),
            (_, Some('m' | 'd' | 'e' | 'H' | 'M' | 'S' | 'y')) => r"[ \t]*+[0-9]{1,2}+".into(),
            (_, Some('Y')) => r"[+-]?[ \t]*+[0-9]{1,4}+".into(),
            (_, Some('b' | 'h')) => "(?i:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)".into(),
            (_, Some('a')) => "(?i:mon|tue|wed|thu|fri|sat|sun)".into(),
            (_, Some('.')) if !chars.as_str().starts_with(|c: char| c.is_ascii_digit()) => r"(?:\.[0-9]{1,9})?+".into(),
            (_, Some('f')) => "[0-9]{1,9}+".into(),
            (_, Some('z')) => "[+-][0-9]{4}(?:[0-9]{2})?+".into(),
            (_, Some(other)) => return Err(format!("`%{other}` in `timestamps` has no translation")),
        };
    }
    Ok(text)
}

/// The members of a class such as `\w`. PCRE's own depend on options that `grep` and `rg` set differently.
fn members(letter: char) -> Option<&'static str> {
    match letter {
        'd' => Some(r"\p{Nd}"),
        's' => Some(r"\t-\r\x{85}\p{Z}"),
        'w' => Some(r"\p{L}\p{M}\p{Nd}\p{Nl}\p{Pc}"),
        _ => None,
    }
}

/// A hole's expression, where the two dialects agree. `guard` goes before each character that might be a blank or a line
/// feed, which keeps the match within the record.
pub fn translated(pattern: &str, any_case: bool, guard: &str) -> Written {
    let refused = |what: &str| format!("a template's `/{pattern}/` has {what}, which PCRE reads differently");
    let (mut rest, mut text) = (pattern, String::new());
    while let Some(c) = rest.chars().next() {
        let (mut taken, after) = (c.len_utf8(), &rest[c.len_utf8()..]);
        let guarded = |atom: &str| format!("(?:{guard}{atom})");
        text += &match c {
            '^' | '$' => return Err(refused("an anchor")),
            '(' if after.starts_with("?s)") => {
                taken += 3;
                String::new()
            }
            '(' if after.starts_with('?') && !after.starts_with("?:") => return Err(refused("a flag or a name")),
            '*' | '+' | '?' | '}' if after.starts_with(['*', '+', '{']) => {
                return Err(refused("a repeated repetition"));
            }
            '{' if after.split('}').next().is_some_and(|count| count.contains(' ')) => {
                return Err(refused("a blank in a count"));
            }
            '.' | ' ' | '\t' => guarded(&c.to_string()),
            '\\' => {
                let letter = after.chars().next().unwrap_or_default();
                taken += letter.len_utf8();
                match members(letter.to_ascii_lowercase()) {
                    Some(class) if letter == 'd' || letter == 'w' => format!("[{class}]"),
                    Some(class) => guarded(&format!("[{}{class}]", if letter == 's' { "" } else { "^" })),
                    None if "t ".contains(letter) => guarded(&rest[..taken]),
                    None if letter.is_ascii_punctuation() && !"<>".contains(letter) => rest[..taken].into(),
                    None => return Err(refused(&format!("`\\{letter}`"))),
                }
            }
            '[' => {
                let (class, len) =
                    class(after).ok_or_else(|| refused("a class with more than characters and ranges"))?;
                taken += len;
                guarded(&class)
            }
            _ if crate::style::is_unsafe(c) => literal(c.to_string().as_bytes(), false),
            _ => c.into(),
        };
        rest = &rest[taken..];
    }
    Ok(format!("(?{}:{text})", if any_case { "i" } else { "" }))
}

/// The class whose `[` came before `text`, and how much of `text` it takes.
fn class(text: &str) -> Option<(String, usize)> {
    let (mut class, mut chars) = (String::from("["), text.char_indices());
    loop {
        match chars.next()? {
            (at, ']') if !["[", "[^"].contains(&class.as_str()) => return Some((class + "]", at + 1)),
            (at, c) if c == '[' || ["&&", "--", "~~"].iter().any(|operator| text[at..].starts_with(operator)) => {
                return None;
            }
            (_, '\\') => match chars.next()?.1 {
                letter if letter.is_ascii_punctuation() || "tnr ".contains(letter) => class.extend(['\\', letter]),
                letter => class += members(letter)?,
            },
            // At the start, PCRE would take these for a POSIX class.
            (_, c @ (':' | '.' | '=')) => class.extend(['\\', c]),
            (_, c) if crate::style::is_unsafe(c) => class += &format!(r"\x{{{:x}}}", c as u32),
            (_, c) => class.push(c),
        }
    }
}
