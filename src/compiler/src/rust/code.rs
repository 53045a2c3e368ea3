//! Pieces of Rust source. Every name and text of a `.mon` file comes through here.

use codegen::{Enum, Function, Impl, Variant};
use tracemon_runtime::rules::Site;

/// Rust's keywords in every edition, and the one field that generated structs have of their own.
const TAKEN: &str = "abstract as async await become box break const continue crate do dyn else enum extern false final fn \
    for gen if impl in let loop macro match mod move mut override priv pub ref return self Self static struct super trait \
    true try type typeof unsafe unsized use virtual where while yield state";

/// `name` as a field or a variant. Different names stay different.
pub fn identifier(name: &str) -> String {
    let is_taken = name.ends_with('_') || TAKEN.split(' ').any(|word| word == name);
    // The values of a symmetric type are numbers, and stand beside no name but `none`.
    let start = if name.starts_with(|c: char| c.is_ascii_digit()) { "N" } else { "" };
    format!("{start}{name}{}", if is_taken { "_" } else { "" })
}

/// `text` as one line of a comment, which rustdoc does not take for a test.
pub fn comment(text: &str) -> String {
    const LONGEST: usize = 200;
    let is_plain = |c: char| matches!(c, ' '..='~') || c.is_alphanumeric();
    let safe =
        text.trim().chars().take(LONGEST).map(|c| if is_plain(c) { c.into() } else { c.escape_default().to_string() });
    safe.collect::<String>().replace("```", "'''").replace("~~~", "---")
}

pub fn bytes(text: &[u8]) -> String {
    format!("b\"{}\"", text.escape_ascii().to_string().replace("\\'", "'"))
}

pub fn byte(byte: u8) -> String {
    format!("b'{}'", byte.escape_ascii())
}

pub fn site(Site { rule, file, line }: Site) -> String {
    format!("Site {{ rule: {rule}, file: {file}, line: {line} }}")
}

/// `head { lines }`.
pub fn block<S: AsRef<str>>(head: &str, lines: impl IntoIterator<Item = S>) -> String {
    let mut text = format!("{head} {{");
    for part in lines {
        add_indented(&mut text, part.as_ref());
    }
    text += if text.len() == head.len() + 2 { "}" } else { "\n}" };
    text
}

fn add_indented(text: &mut String, lines: &str) {
    lines.lines().for_each(|line| text.extend(["\n    ", line]));
}

/// `lines`, to be run if all the `conditions` hold.
pub fn only_if(conditions: Option<String>, lines: Vec<String>) -> Vec<String> {
    match conditions {
        Some(condition) => vec![block(&format!("if {condition}"), lines)],
        None => lines,
    }
}

/// Patterns joined by `|`, each on a line of its own if they are long.
pub fn alternatives(patterns: Vec<String>) -> String {
    patterns.join(if patterns.iter().map(String::len).sum::<usize>() > 80 { "\n| " } else { " | " })
}

/// `name { field: value, ... }`, or `empty` without fields.
pub fn construct(name: &str, fields: impl IntoIterator<Item = (String, String)>, empty: &str) -> String {
    let fields: Vec<String> = fields
        .into_iter()
        .map(|(field, value)| if field == value { value } else { format!("{field}: {value}") })
        .collect();
    if fields.is_empty() { empty.into() } else { format!("{name} {{ {} }}", fields.join(", ")) }
}

pub fn tuple(parts: &[String]) -> String {
    format!("({}{})", parts.join(", "), if parts.len() == 1 { "," } else { "" })
}

/// Values to be hashed one after the other. Rust hashes tuples of up to twelve.
pub fn hashed(values: &[String]) -> String {
    match values {
        [value] => value.clone(),
        _ if values.len() <= 12 => format!("({})", values.join(", ")),
        _ => hashed(&values.chunks(12).map(hashed).collect::<Vec<_>>()),
    }
}

/// Adds a method of `&self` with no body yet. `signature` is `name(arguments) -> result`, with `; ` between the arguments.
fn empty_method<'i>(item: &'i mut Impl, signature: &str) -> &'i mut Function {
    let (head, result) = signature.split_once(" -> ").map_or((signature, None), |(head, result)| (head, Some(result)));
    let (name, arguments) = head[..head.len() - 1].split_once('(').expect("a signature");
    let function = item.new_fn(name).arg_ref_self();
    for (argument, ty) in arguments.split("; ").filter_map(|argument| argument.split_once(": ")) {
        function.arg(argument, ty);
    }
    result.into_iter().for_each(|result| _ = function.ret(result));
    function
}

/// The same, with these lines as its body.
pub fn method<'i, S: AsRef<str>>(
    item: &'i mut Impl,
    signature: &str,
    body: impl IntoIterator<Item = S>,
) -> &'i mut Function {
    let function = empty_method(item, signature);
    for line in body {
        function.line(line.as_ref());
    }
    function
}

/// A method on the path of every event. A long one stays out of line: a copy for each caller would only slow rustc.
pub fn hot<S: AsRef<str>>(item: &mut Impl, signature: &str, body: impl IntoIterator<Item = S>) {
    const LONG: usize = 6000;
    let body: Vec<S> = body.into_iter().collect();
    let is_long = body.iter().map(|line| line.as_ref().len()).sum::<usize>() > LONG;
    method(item, signature, body).attr(inline(!is_long));
}

pub fn inline(always: bool) -> &'static str {
    if always { "inline(always)" } else { "inline(never)" }
}

/// Adds a variant with named fields, on one line: codegen would put its comma on a line of its own.
pub fn variant<'e>(
    item: &'e mut Enum,
    name: &str,
    fields: impl IntoIterator<Item = (String, String)>,
) -> &'e mut Variant {
    let fields: Vec<String> = fields.into_iter().map(|(name, ty)| format!("{name}: {ty}")).collect();
    item.new_variant(if fields.is_empty() { name.into() } else { format!("{name} {{ {} }}", fields.join(", ")) })
}

/// Lets a struct with these fields be saved.
pub fn stored(name: &str, fields: impl Iterator<Item = String>) -> String {
    format!("stored!({name} {{ {} }});", fields.collect::<Vec<_>>().join(", "))
}

/// The same for an enum. Each variant has its number, its name and its fields.
pub fn stored_enum(name: &str, variants: impl Iterator<Item = (usize, (String, Vec<String>))>) -> String {
    let variants = variants.map(|(number, (variant, fields))| format!("{number} {variant} {{{}}}", fields.join(", ")));
    format!("stored!(enum {name} {{ {} }});", variants.collect::<Vec<_>>().join(" "))
}
