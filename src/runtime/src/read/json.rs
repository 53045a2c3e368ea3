//! JSON records: one pass that checks the syntax and picks out the wanted keys.
//!
//! Values are read as their text, and a string is bytes. JSON libraries refuse a string that is no UTF-8 and convert
//! numbers, so this scanner is our own.

use std::collections::HashMap;

use bumpalo::Bump;

use super::{NearKey, Schema, Unreadable};
use crate::value::ops;

/// How deep a record's objects and arrays may nest.
pub const MAX_DEPTH: usize = 500;

/// The keys that are wanted, as a graph with a node for each start of a path. Node 0 is the record.
///
/// `a.b` is the key `b` within `a`, or a key with a dot in its name, so an edge leads from each node to every node
/// below it. A tree of all those spellings would grow exponentially with the number of dots.
#[derive(Clone, Debug)]
pub(super) struct Keys(Vec<Node>);

#[derive(Clone, Debug, Default)]
struct Node {
    /// Where its value goes.
    cell: Option<usize>,
    is_integer: bool,
    /// The keys that are wanted from within its value.
    edges: Vec<Edge>,
}

static UNWANTED: Node = Node { cell: None, is_integer: false, edges: Vec::new() };

#[derive(Clone, Debug)]
struct Edge {
    name: Box<[u8]>,
    tag: usize,
    node: usize,
}

/// A number that tells most names apart, and is the same in any letter case.
#[inline(always)]
fn tag(name: &[u8]) -> usize {
    name.len() << 8 | name.last().map_or(0, |last| usize::from(last | 0x20))
}

impl Keys {
    pub fn new(schema: &Schema) -> Self {
        let (mut nodes, mut numbers) = (vec![Node::default()], HashMap::new());
        for (cell, path) in schema.keys.iter().enumerate() {
            // The nodes on the way, each with the position of what follows it in the path.
            let (mut above, mut last) = (vec![(0_usize, 0)], 0);
            for end in path.match_indices('.').map(|(at, _)| at).chain([path.len()]) {
                last = *numbers.entry(&path[..end]).or_insert_with(|| {
                    let number = nodes.len();
                    for &(node, start) in &above {
                        let name = &path.as_bytes()[start..end];
                        nodes[node].edges.push(Edge { name: name.into(), tag: tag(name), node: number });
                    }
                    nodes.push(Node::default());
                    number
                });
                above.push((last, end + 1));
            }
            (nodes[last].cell, nodes[last].is_integer) = (Some(cell), schema.integer_keys.contains(&cell));
        }
        Self(nodes)
    }

    /// The node for the key `name` within `node`, and whether the letter case is the same.
    #[inline(always)]
    fn find(&self, node: &Node, name: &[u8]) -> Option<(&Node, bool)> {
        let tag = tag(name);
        let first = node.edges.iter().find(|edge| edge.tag == tag)?;
        if ops::same(&first.name, name) { Some((&self.0[first.node], true)) } else { self.find_slowly(node, name) }
    }

    #[inline(never)]
    fn find_slowly(&self, node: &Node, name: &[u8]) -> Option<(&Node, bool)> {
        let alike = node.edges.iter().filter(|edge| edge.name.eq_ignore_ascii_case(name));
        alike.map(|edge| (&self.0[edge.node], *edge.name == *name)).max_by_key(|(_, is_exact)| *is_exact)
    }
}

/// Fills `cells` with the record's value for each of `keys`, and `near` with those keys that it nearly has.
pub(super) fn read<'a>(
    record: &'a [u8],
    keys: &Keys,
    cells: &mut [Option<&'a [u8]>],
    near: &mut Vec<(usize, NearKey<'a>)>,
    arena: &'a Bump,
) -> Result<(), Unreadable> {
    cells.fill(None);
    near.clear();
    let mut scanner = Scanner { text: record, keys, cells, near, is_in_other_case: false, arena };
    let start = scanner.skip_space(0);
    let end = match record.get(start) {
        Some(b'{') => scanner.object(start, &keys.0[0], 0),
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
    keys: &'c Keys,
    cells: &'c mut [Option<&'a [u8]>],
    near: &'c mut Vec<(usize, NearKey<'a>)>,
    /// The current value is under a key whose letter case is not the wanted one.
    is_in_other_case: bool,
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

    fn object(&mut self, open: usize, node: &Node, depth: usize) -> Scan {
        let mut at = open + 1;
        if let Some(end) = self.mark(at, b'}') {
            return Ok(end);
        }
        loop {
            let (name, end) = self.string(self.mark(at, b'"').ok_or((at, "a key in quotes"))?)?;
            let (start, key) = (self.mark(end, b':').ok_or((end, "`:`"))?, self.keys.find(node, name));
            let end = match key {
                Some((key, is_exact)) if !is_exact || self.is_in_other_case => self.in_other_case(start, key, depth)?,
                _ => {
                    let key = key.map(|(key, _)| key);
                    let (value, end) = self.value(start, key, depth)?;
                    key.and_then(|key| key.cell).into_iter().for_each(|cell| self.cells[cell] = value);
                    end
                }
            };
            match self.mark(end, b',') {
                Some(next) => at = next,
                None => return self.mark(end, b'}').ok_or((end, "`,` or `}`")),
            }
        }
    }

    #[cold]
    fn in_other_case(&mut self, at: usize, key: &Node, depth: usize) -> Scan {
        let outer = std::mem::replace(&mut self.is_in_other_case, true);
        let (value, end) = self.value(at, Some(key), depth)?;
        self.near.extend(key.cell.zip(value.map(NearKey::OtherCase)));
        self.is_in_other_case = outer;
        Ok(end)
    }

    fn array(&mut self, open: usize, key: Option<&Node>, depth: usize) -> Scan {
        let mut at = open + 1;
        if let Some(end) = self.mark(at, b']') {
            return Ok(end);
        }
        let below = key.iter().flat_map(|key| &key.edges).filter_map(|edge| self.keys.0[edge.node].cell);
        self.near.extend(below.map(|cell| (cell, NearKey::InArray)));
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
    fn value(&mut self, at: usize, key: Option<&Node>, depth: usize) -> Scan<(Option<&'a [u8]>, usize)> {
        if let Some(start) = self.mark(at, b'"') {
            return self.string(start).map(|(text, end)| (Some(text), end));
        }
        let at = self.skip_space(at);
        let end = match &self.text[at..] {
            [b'{' | b'[', ..] if depth >= MAX_DEPTH => return Err((at, TOO_DEEP)),
            [b'{', ..] => self.object(at, key.unwrap_or(&UNWANTED), depth + 1)?,
            [b'[', ..] => self.array(at, key, depth + 1)?,
            [b'n', b'u', b'l', b'l', ..] => return Ok((None, at + 4)),
            [b't', b'r', b'u', b'e', ..] => at + 4,
            [b'f', b'a', b'l', b's', b'e', ..] => at + 5,
            _ => match self.number(at)? {
                (end, false) if key.is_some_and(|key| key.is_integer) => {
                    let text = &self.text[at..end];
                    return Ok((Some(as_integer(text).map_or(text, |whole| self.arena.alloc_slice_copy(&whole))), end));
                }
                (end, _) => end,
            },
        };
        Ok((Some(&self.text[at..end]), end))
    }

    /// The end of a number, and whether it has neither a fraction nor an exponent.
    fn number(&self, start: usize) -> Scan<(usize, bool)> {
        let after = |at: usize, marks: &[u8]| self.text.get(at).filter(|byte| marks.contains(byte)).map(|_| at + 1);
        let digits = |at: usize| match self.text[at..].iter().take_while(|byte| byte.is_ascii_digit()).count() {
            0 => Err((at, if at == start { "a value" } else { "a digit" })),
            count => Ok(at + count),
        };
        let unsigned = after(start, b"-").unwrap_or(start);
        // Python's `json` writes these, and they are seldom in a field that a rule reads.
        if let Some(word) = [&b"NaN"[..], b"Infinity"].iter().find(|word| self.text[unsigned..].starts_with(word)) {
            return Ok((unsigned + word.len(), true));
        }
        let whole = digits(unsigned)?;
        let end = after(whole, b".").map_or(Ok(whole), digits)?;
        let end = after(end, b"eE").map_or(Ok(end), |at| digits(after(at, b"+-").unwrap_or(at)))?;
        Ok((end, end == whole))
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

/// The sign and the digits of a JSON number such as `1e3` or `1.000`, if it is whole.
#[cold]
fn as_integer(number: &[u8]) -> Option<Vec<u8>> {
    /// With more zeros than this it is no `int` anyway.
    const MOST_ZEROS: usize = 20;
    let number = str::from_utf8(number).ok()?;
    let (mantissa, exponent) = number.split_once(['e', 'E']).unwrap_or((number, "0"));
    let (whole, fraction) = mantissa.split_once('.').unwrap_or((mantissa, ""));
    let digits = format!("{}{fraction}", whole.trim_start_matches('-'));
    let significant = digits.trim_matches('0');
    if significant.is_empty() {
        return Some(b"0".into());
    }
    let trailing = digits.len() - digits.trim_end_matches('0').len();
    let zeros = trailing.checked_add_signed(exponent.parse().ok()?)?.checked_sub(fraction.len())?;
    let sign = if whole.starts_with('-') { "-" } else { "" };
    (zeros <= MOST_ZEROS).then(|| format!("{sign}{significant}{}", "0".repeat(zeros)).into())
}

#[inline(always)]
pub(super) fn quote_or_backslash(text: &[u8], mut at: usize) -> Option<usize> {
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
