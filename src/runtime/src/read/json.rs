//! JSON records: one pass that checks the syntax and picks out the wanted keys.
//!
//! Values are read as their text, and a string is bytes. JSON libraries refuse a string that is no UTF-8 and convert
//! numbers, so this scanner is our own.

use bumpalo::Bump;

use super::keyed::{Element, Nesting, Values};
use super::paths::{Keys, Node, UNWANTED};
use super::{NearKey, Unreadable};

/// How deep a record's objects and arrays may nest.
pub const MAX_DEPTH: usize = 500;

/// Fills `values` with what the record has for `keys`.
pub(super) fn read<'a>(
    record: &'a [u8],
    keys: &Keys,
    values: &mut Values<'a>,
    arena: &'a Bump,
) -> Result<(), Unreadable> {
    values.clear();
    let mut scanner = Scanner::new(record, keys, values, arena);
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
pub(super) fn no_json(record: &[u8], at: usize, wanted: &str) -> Unreadable {
    Unreadable::new(match wanted {
        TOO_DEEP => format!("the record nests deeper than the limit of {MAX_DEPTH} levels"),
        _ if at >= record.len() => format!("the record is no JSON: it ends where {wanted} should come"),
        _ => format!("the record is no JSON: expected {wanted} at byte {}", at + 1),
    })
}

const TOO_DEEP: &str = "less nesting";
pub(super) const WHOLE_JSON: &str = "a string whose JSON is whole";

/// The position after what was scanned, or where it went wrong and what should have been there.
pub(super) type Scan<T = usize> = Result<T, (usize, &'static str)>;

pub(super) struct Scanner<'a, 'c> {
    pub text: &'a [u8],
    pub keys: &'c Keys,
    pub values: &'c mut Values<'a>,
    /// The current value is under a key whose letter case is not the wanted one.
    is_in_other_case: bool,
    /// The elements around the current value that `[]` has led into, and how many it has led into so far.
    nesting: Nesting,
    elements: u32,
    pub arena: &'a Bump,
}

impl<'a, 'c> Scanner<'a, 'c> {
    #[inline(always)]
    pub fn new(text: &'a [u8], keys: &'c Keys, values: &'c mut Values<'a>, arena: &'a Bump) -> Self {
        Self { text, keys, values, is_in_other_case: false, nesting: Nesting::new(), elements: 0, arena }
    }

    #[inline(always)]
    pub fn skip_space(&self, mut at: usize) -> usize {
        while let Some(b' ' | b'\t' | b'\r' | b'\n') = self.text.get(at) {
            at += 1;
        }
        at
    }

    /// Passes `mark` and the space before it.
    #[inline(always)]
    pub fn mark(&self, at: usize, mark: u8) -> Option<usize> {
        if self.text.get(at) == Some(&mark) {
            return Some(at + 1);
        }
        let at = self.skip_space(at);
        (self.text.get(at) == Some(&mark)).then_some(at + 1)
    }

    /// Calls `member` with each name of the object at `open`, and the start of its value.
    #[inline(always)]
    pub fn members(&mut self, open: usize, mut member: impl FnMut(&mut Self, &'a [u8], usize) -> Scan) -> Scan {
        let mut at = self.mark(open, b'{').ok_or((open, "an object"))?;
        if let Some(end) = self.mark(at, b'}') {
            return Ok(end);
        }
        loop {
            let (name, end) = self.string(self.mark(at, b'"').ok_or((at, "a key in quotes"))?)?;
            let end = member(self, name, self.mark(end, b':').ok_or((end, "`:`"))?)?;
            match self.mark(end, b',') {
                Some(next) => at = next,
                None => return self.mark(end, b'}').ok_or((end, "`,` or `}`")),
            }
        }
    }

    /// Calls `item` with the position and the start of each element of the array at `open`.
    #[inline(always)]
    pub fn items(&mut self, open: usize, mut item: impl FnMut(&mut Self, usize, usize) -> Scan) -> Scan {
        let (mut at, mut position) = (self.mark(open, b'[').ok_or((open, "an array"))?, 0);
        if let Some(end) = self.mark(at, b']') {
            return Ok(end);
        }
        loop {
            let end = item(self, position, at)?;
            match self.mark(end, b',') {
                Some(next) => (at, position) = (next, position + 1),
                None => return self.mark(end, b']').ok_or((end, "`,` or `]`")),
            }
        }
    }

    fn object(&mut self, open: usize, node: &Node, depth: usize) -> Scan {
        self.members(
            open,
            #[inline(always)]
            |this, name, start| match this.keys.find(node, name) {
                Some((key, true)) => this.wanted(start, key, depth),
                Some((key, false)) => this.in_other_case(|this| this.wanted(start, key, depth)),
                None => Ok(this.value(start, &UNWANTED, depth)?.1),
            },
        )
    }

    #[cold]
    pub fn in_other_case<T>(&mut self, scan: impl FnOnce(&mut Self) -> T) -> T {
        let outer = std::mem::replace(&mut self.is_in_other_case, true);
        let scanned = scan(self);
        self.is_in_other_case = outer;
        scanned
    }

    #[inline(always)]
    pub fn store(&mut self, node: &Node, value: Option<&'a [u8]>) {
        match (node.cell, value) {
            (None, _) => {}
            (Some(key), _) if self.is_in_other_case => {
                self.values.near_keys.extend(value.map(|it| (key, NearKey::OtherCase(it))))
            }
            (Some(key), _) if self.nesting.is_empty() => self.values.cells[key] = value,
            (Some(key), _) => {
                self.values.elements.extend(value.map(|value| Element { key, value, nesting: self.nesting.clone() }))
            }
        }
    }

    /// Stores the value at `start`, and all that is wanted from within it.
    #[inline(always)]
    pub fn wanted(&mut self, start: usize, node: &Node, depth: usize) -> Scan {
        let (value, end) = self.value(start, node, depth)?;
        self.store(node, value);
        if let Some(value) =
            value.filter(|_| !node.elements.is_empty() || !node.edges.is_empty() && self.text[end - 1] == b'"')
        {
            self.inside(start, value, node, depth)?;
        }
        Ok(end)
    }

    /// Follows paths into a string that holds JSON. For a path with `[]`, a value that is no array is the only element.
    #[inline(never)]
    fn inside(&mut self, start: usize, value: &'a [u8], node: &Node, depth: usize) -> Scan<()> {
        let first = self.text[self.skip_space(start)];
        let is_json = first == b'"' && self.json_in(value, node, depth).map_err(|()| (start, WHOLE_JSON))?;
        if first != b'[' && !(is_json && value.trim_ascii_start().starts_with(b"[")) {
            self.element(node, 0, |this, node| this.wanted(start, node, depth + 1))?;
        }
        Ok(())
    }

    /// Reads `text` as the value of `node`, if it is a JSON object or array. It is an error if it is the start of one, with
    /// something that is wanted.
    pub fn json_in(&mut self, text: &'a [u8], node: &Node, depth: usize) -> Result<bool, ()> {
        if !matches!(text.trim_ascii_start(), [b'{' | b'[', ..]) {
            return Ok(false);
        }
        let found = |this: &Self| this.values.cells.iter().flatten().count() + this.values.elements.len();
        let (before, outer) = (found(self), std::mem::replace(&mut self.text, text));
        let is_whole = self.value(0, node, depth + 1).is_ok_and(|(_, end)| self.skip_space(end) == text.len());
        self.text = outer;
        if is_whole || found(self) == before { Ok(is_whole) } else { Err(()) }
    }

    /// Calls `scan` with each node for the element at this `position`. Returns where the last call has ended.
    pub fn element(
        &mut self,
        array: &Node,
        position: usize,
        mut scan: impl FnMut(&mut Self, &Node) -> Scan,
    ) -> Scan<Option<usize>> {
        let mut end = None;
        for &(index, node) in array.elements.iter().filter(|each| each.0.is_none_or(|index| index == position)) {
            let outer = self.nesting.len();
            self.elements += 1;
            self.nesting.extend(index.is_none().then_some((node as u32, self.elements)));
            let scanned = scan(self, &self.keys.0[node]);
            self.nesting.truncate(outer);
            end = Some(scanned?);
        }
        Ok(end)
    }

    fn array(&mut self, open: usize, node: &Node, depth: usize) -> Scan {
        self.items(open, |this, position, at| {
            let below = node.edges.iter().filter(|_| position == 0).filter_map(|edge| this.keys.0[edge.node].cell);
            this.values.near_keys.extend(below.map(|cell| (cell, NearKey::InArray)));
            let end = this.element(node, position, |this, node| this.wanted(at, node, depth))?;
            end.map_or_else(|| Ok(this.value(at, &UNWANTED, depth)?.1), Ok)
        })
    }

    /// The text of a value, or `None` for `null`.
    #[inline(always)]
    pub fn value(&mut self, at: usize, node: &Node, depth: usize) -> Scan<(Option<&'a [u8]>, usize)> {
        if let Some(start) = self.mark(at, b'"') {
            return self.string(start).map(|(text, end)| (Some(text), end));
        }
        let at = self.skip_space(at);
        let end = match &self.text[at..] {
            [b'{' | b'[', ..] if depth >= MAX_DEPTH => return Err((at, TOO_DEEP)),
            [b'{', ..] => self.object(at, node, depth + 1)?,
            [b'[', ..] => self.array(at, node, depth + 1)?,
            [b'n', b'u', b'l', b'l', ..] => return Ok((None, at + 4)),
            [b't', b'r', b'u', b'e', ..] => at + 4,
            [b'f', b'a', b'l', b's', b'e', ..] => at + 5,
            _ => match self.number(at)? {
                (end, false) if node.is_integer => {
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
    pub fn string(&self, start: usize) -> Scan<(&'a [u8], usize)> {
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
