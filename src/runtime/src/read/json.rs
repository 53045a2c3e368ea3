//! JSON records: one pass that checks the syntax and picks out the wanted keys.
//!
//! Values are read as their text, and a string is bytes. JSON libraries refuse a string that is no UTF-8 and convert
//! numbers, so this scanner is our own.

use bumpalo::Bump;

use super::Unreadable;

/// How deep a record's objects and arrays may nest.
pub const MAX_DEPTH: usize = 500;

/// The keys wanted from one object.
#[derive(Clone, Debug, Default)]
pub(super) struct Keys(Vec<Key>);

#[derive(Clone, Debug)]
struct Key {
    name: Box<[u8]>,
    /// Where its value goes.
    cell: Option<usize>,
    /// What is wanted from within its value.
    inner: Keys,
}

/// What is left of a dotted key, and its cell.
type Path<'a> = (&'a str, usize);

impl Keys {
    /// `a.b` is the key `b` within `a`, or a key with a dot in its name.
    pub fn new(paths: &[String]) -> Self {
        Self::of(&paths.iter().map(String::as_str).zip(0..).collect::<Vec<_>>(), 0)
    }

    fn of(paths: &[Path], depth: usize) -> Self {
        // Every mix of nested and dotted keys would be exponential in a long path.
        const MIXED_DEPTH: usize = 3;
        let mut keys: Vec<(&str, Option<usize>, Vec<Path>)> = Vec::new();
        for &(path, cell) in paths {
            let dots = path.match_indices('.').map(|(at, _)| at).take(if depth < MIXED_DEPTH { 4 } else { 1 });
            for end in dots.chain([path.len()]) {
                let known = keys.iter().position(|key| key.0 == &path[..end]).unwrap_or_else(|| {
                    keys.push((&path[..end], None, Vec::new()));
                    keys.len() - 1
                });
                match path.get(end + 1..) {
                    Some(rest) => keys[known].2.push((rest, cell)),
                    None => keys[known].1 = Some(cell),
                }
            }
        }
        let key = |(name, cell, inner): (&str, _, Vec<_>)| Key {
            name: name.as_bytes().into(),
            cell,
            inner: Self::of(&inner, depth + 1),
        };
        Self(keys.into_iter().map(key).collect())
    }

    #[inline(always)]
    fn find(&self, name: &[u8]) -> Option<&Key> {
        self.0.iter().find(|key| key.name.len() == name.len() && key.name.last() == name.last() && *key.name == *name)
    }
}

/// Fills `cells` with the record's value for each of `keys`.
pub(super) fn read<'a>(
    record: &'a [u8],
    keys: &Keys,
    cells: &mut [Option<&'a [u8]>],
    arena: &'a Bump,
) -> Result<(), Unreadable> {
    cells.fill(None);
    let mut scanner = Scanner { text: record, cells, arena };
    let start = scanner.skip_space(0);
    let end = match record.get(start) {
        Some(b'{') => scanner.object(start, keys, 0),
        _ => Err((start, "an object")),
    };
    match end.map(|end| scanner.skip_space(end)) {
        Ok(end) if end == record.len() => Ok(()),
        Ok(end) => Err(no_json(record, end, "the end of the record")),
        Err((at, wanted)) => Err(no_json(record, at, wanted)),
    }
}

#[cold]
fn no_json(record: &[u8], at: usize, wanted: &str) -> Unreadable {
    Unreadable::new(match wanted {
        TOO_DEEP => format!("the record nests deeper than the limit of {MAX_DEPTH} levels"),
        _ if at >= record.len() => format!("the record is no JSON: it ends where {wanted} should come"),
        _ => format!("the record is no JSON: expected {wanted} at byte {}", at + 1),
    })
}

const TOO_DEEP: &str = "less nesting";

/// The position after what was scanned, or where it went wrong and what should have been there.
type Scan<T = usize> = Result<T, (usize, &'static str)>;

struct Scanner<'a, 'c> {
    text: &'a [u8],
    cells: &'c mut [Option<&'a [u8]>],
    arena: &'a Bump,
}

impl<'a> Scanner<'a, '_> {
    #[inline(always)]
    fn skip_space(&self, mut at: usize) -> usize {
        while let Some(b' ' | b'\t' | b'\r' | b'\n') = self.text.get(at) {
            at += 1;
        }
        at
    }

    /// Passes `mark` and the space before it.
    #[inline(always)]
    fn mark(&self, at: usize, mark: u8) -> Option<usize> {
        if self.text.get(at) == Some(&mark) {
            return Some(at + 1);
        }
        let at = self.skip_space(at);
        (self.text.get(at) == Some(&mark)).then_some(at + 1)
    }

    fn object(&mut self, open: usize, keys: &Keys, depth: usize) -> Scan {
        let mut at = open + 1;
        if let Some(end) = self.mark(at, b'}') {
            return Ok(end);
        }
        loop {
            let (name, end) = self.string(self.mark(at, b'"').ok_or((at, "a key in quotes"))?)?;
            let key = keys.find(name);
            let (value, end) = self.value(self.mark(end, b':').ok_or((end, "`:`"))?, key, depth)?;
            if let Some(cell) = key.and_then(|key| key.cell) {
                self.cells[cell] = value.map(<[u8]>::trim_ascii);
            }
            match self.mark(end, b',') {
                Some(next) => at = next,
                None => return self.mark(end, b'}').ok_or((end, "`,` or `}`")),
            }
        }
    }

    fn array(&mut self, open: usize, depth: usize) -> Scan {
        let mut at = open + 1;
        if let Some(end) = self.mark(at, b']') {
            return Ok(end);
        }
        loop {
            let (_, end) = self.value(at, None, depth)?;
            match self.mark(end, b',') {
                Some(next) => at = next,
                None => return self.mark(end, b']').ok_or((end, "`,` or `]`")),
            }
        }
    }

    /// The text of a value, or `None` for `null`.
    #[inline(always)]
    fn value(&mut self, at: usize, key: Option<&Key>, depth: usize) -> Scan<(Option<&'a [u8]>, usize)> {
        if let Some(start) = self.mark(at, b'"') {
            return self.string(start).map(|(text, end)| (Some(text), end));
        }
        let at = self.skip_space(at);
        let end = match &self.text[at..] {
            [b'{' | b'[', ..] if depth >= MAX_DEPTH => return Err((at, TOO_DEEP)),
            [b'{', ..] => self.object(at, key.map_or(&Keys(Vec::new()), |key| &key.inner), depth + 1)?,
            [b'[', ..] => self.array(at, depth + 1)?,
            [b'n', b'u', b'l', b'l', ..] => return Ok((None, at + 4)),
            [b't', b'r', b'u', b'e', ..] => at + 4,
            [b'f', b'a', b'l', b's', b'e', ..] => at + 5,
            _ => self.number(at)?,
        };
        Ok((Some(&self.text[at..end]), end))
    }

    fn number(&self, start: usize) -> Scan {
        let after = |at: usize, marks: &[u8]| self.text.get(at).filter(|byte| marks.contains(byte)).map(|_| at + 1);
        let digits = |at: usize| match self.text[at..].iter().take_while(|byte| byte.is_ascii_digit()).count() {
            0 => Err((at, if at == start { "a value" } else { "a digit" })),
            count => Ok(at + count),
        };
        let unsigned = after(start, b"-").unwrap_or(start);
        // Python's `json` writes these, and they are seldom in a field that a rule reads.
        if let Some(word) = [&b"NaN"[..], b"Infinity"].iter().find(|word| self.text[unsigned..].starts_with(word)) {
            return Ok(unsigned + word.len());
        }
        let whole = digits(unsigned)?;
        let end = after(whole, b".").map_or(Ok(whole), digits)?;
        after(end, b"eE").map_or(Ok(end), |at| digits(after(at, b"+-").unwrap_or(at)))
    }

    /// The string whose opening quote is just before `start`.
    #[inline(always)]
    fn string(&self, start: usize) -> Scan<(&'a [u8], usize)> {
        let stop = quote_or_backslash(self.text, start).ok_or((self.text.len(), "a closing quote"))?;
        if self.text[stop] == b'"' { Ok((&self.text[start..stop], stop + 1)) } else { self.escaped_string(start) }
    }

    fn escaped_string(&self, mut at: usize) -> Scan<(&'a [u8], usize)> {
        let mut plain = bumpalo::collections::Vec::new_in(self.arena);
        loop {
            let stop = quote_or_backslash(self.text, at).ok_or((self.text.len(), "a closing quote"))?;
            plain.extend_from_slice_copy(&self.text[at..stop]);
            if self.text[stop] == b'"' {
                return Ok((plain.into_bump_slice(), stop + 1));
            }
            let (c, end) = self.escape(stop).ok_or((stop, "a valid escape"))?;
            plain.extend_from_slice_copy(c.encode_utf8(&mut [0; 4]).as_bytes());
            at = end;
        }
    }

    fn escape(&self, at: usize) -> Option<(char, usize)> {
        let unit = |at: usize| {
            let hex = self.text.get(at..at + 6)?.strip_prefix(b"\\u")?;
            hex.iter().try_fold(0, |unit, &digit| Some(unit << 4 | char::from(digit).to_digit(16)? as u16))
        };
        if let Some(simple) = br#""\/bfnrt"#.iter().position(|byte| Some(byte) == self.text.get(at + 1)) {
            return Some((char::from(b"\"\\/\x08\x0c\n\r\t"[simple]), at + 2));
        }
        let c = char::decode_utf16([unit(at)?].into_iter().chain(unit(at + 6))).next()?;
        let c = c.unwrap_or(char::REPLACEMENT_CHARACTER);
        Some((c, at + 6 * c.len_utf16()))
    }
}

#[inline(always)]
fn quote_or_backslash(text: &[u8], mut at: usize) -> Option<usize> {
    use wide::u8x16;

    while let Some(bytes) = text.get(at..)?.first_chunk() {
        let bytes = u8x16::from_array(*bytes);
        let found = (bytes.simd_eq(u8x16::splat(b'"')) | bytes.simd_eq(u8x16::splat(b'\\'))).to_bitmask();
        if found != 0 {
            return Some(at + found.trailing_zeros() as usize);
        }
        at += 16;
    }
    text[at..].iter().position(|&byte| byte == b'"' || byte == b'\\').map(|found| at + found)
}

/// Whether `text` starts an array of objects, or an object that goes on over several lines; `None` if it is too short
/// to tell.
pub(super) fn is_free_form(text: &[u8]) -> Option<bool> {
    match text.trim_ascii_start().split_first()? {
        (b'[', rest) => Some(matches!(rest.trim_ascii_start().first()?, b'{' | b']')),
        (b'{', rest) => Some(*rest.iter().find(|byte| !b" \t\r".contains(byte))? == b'\n'),
        _ => Some(false),
    }
}

/// In free form, the start of the next record: brackets and commas between records are passed over.
pub(super) fn record_start(text: &[u8], at: usize) -> usize {
    at + text[at..].iter().take_while(|byte| byte.is_ascii_whitespace() || b"[],".contains(byte)).count()
}

/// In free form, the end of the record at `start`, if it is all there. What is no object ends with its line.
pub(super) fn record_end(text: &[u8], start: usize) -> Option<usize> {
    if *text.get(start)? != b'{' {
        return memchr::memchr(b'\n', &text[start..]).map(|found| start + found);
    }
    let (mut at, mut depth) = (start, 0usize);
    loop {
        at += memchr::memchr3(b'"', b'{', b'}', &text[at..])? + 1;
        match text[at - 1] {
            b'{' => depth += 1,
            b'}' if depth == 1 => return Some(at),
            b'}' => depth -= 1,
            _ => loop {
                let stop = quote_or_backslash(text, at)?;
                at = stop + 1;
                if text[stop] == b'"' {
                    break;
                }
                at += 1;
            },
        }
    }
}
