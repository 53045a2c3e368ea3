//! `{field:/regex/}`: a backtracking matcher that lists every end of a match, in the `regex` crate's order.
//!
//! The `regex` crate gives only the preferred end, and the rest of a template may need another. Backtracking is kept
//! linear by remembering the branches taken at each position, as RE2's bit-state engine does; the bits are set up only
//! once a line has used more steps than a plain match needs. A byte that is no UTF-8 counts as U+FFFD, so that `.` and
//! `\S` take it while `\w` still knows Unicode. Most matches need none of this, since a [DFA](dfa) finds their ends first.

mod dfa;
mod shortcut;

use std::sync::OnceLock;

use dfa::{Dfa, Scan};
use regex_syntax::hir::{self, Hir, HirKind, Look};
use shortcut::Shortcut;

use crate::value::Spares;

/// The most instructions that one expression may compile to, with its counted repetitions written out.
const MAX_INSTRUCTIONS: usize = 4000;

/// A compiled regular expression.
#[derive(Debug)]
pub struct Regex {
    program: Vec<Instruction>,
    classes: Vec<Class>,
    /// For each instruction, what can come next if a match is to go on from it.
    viable: Vec<Bytes>,
    /// Before any other byte, a match can only be empty, and needs no search.
    starts: Bytes,
    branches: usize,
    /// By the number of the branch.
    shortcuts: Vec<Option<Shortcut>>,
    dfa: OnceLock<Dfa>,
    /// A loop may go round without taking text, so the memo is needed from the start.
    has_empty_loop: bool,
}

#[derive(Clone, Copy, Debug)]
enum Instruction {
    Byte(u8),
    Class(usize),
    Look(Look),
    /// Tries `first`, then `second`. `number` counts the branches, for the memo.
    Branch {
        first: usize,
        second: usize,
        number: usize,
    },
    Jump(usize),
    Match,
}

/// A set of bytes, and after them one bit for the end of the text.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
struct Bytes([u64; 5]);

impl Bytes {
    fn of(has: impl Fn(u8) -> bool) -> Self {
        let mut set = Self::default();
        (0..=u8::MAX).for_each(|byte| set.0[usize::from(byte / 64)] |= u64::from(has(byte)) << (byte % 64));
        set
    }

    fn or(self, other: Self) -> Self {
        Self(std::array::from_fn(|at| self.0[at] | other.0[at]))
    }

    fn ascii(self) -> Self {
        Self([self.0[0], self.0[1], 0, 0, 0])
    }

    fn overlaps(self, other: Self) -> bool {
        self.0.iter().zip(other.0).any(|(own, other)| own & other != 0)
    }

    #[inline(always)]
    fn has_next(&self, text: &[u8], at: usize) -> bool {
        let next = text.get(at).map_or(256, |&byte| usize::from(byte));
        self.0[next / 64] >> (next % 64) & 1 == 1
    }
}

#[derive(Clone, Debug)]
struct Class {
    bytes: [bool; 256],
    /// The characters beyond ASCII. A class of bytes, as under `(?-u)`, has none.
    wide: Vec<(char, char)>,
}

impl Class {
    fn new(class: &hir::Class) -> Self {
        match class {
            hir::Class::Bytes(class) => {
                let has = |byte| class.iter().any(|range| (range.start()..=range.end()).contains(&byte));
                Self { bytes: std::array::from_fn(|byte| has(byte as u8)), wide: Vec::new() }
            }
            hir::Class::Unicode(class) => {
                let ranges = || class.iter().map(|range| (range.start(), range.end()));
                let has = |c| ranges().take_while(|range| range.0 <= c).any(|range| c <= range.1);
                let bytes = std::array::from_fn(|byte| byte < 128 && has(char::from(byte as u8)));
                Self { bytes, wide: ranges().filter(|range| !range.1.is_ascii()).collect() }
            }
        }
    }

    fn first_bytes(&self) -> Bytes {
        Bytes::of(|byte| self.bytes[usize::from(byte)] || !byte.is_ascii() && !self.wide.is_empty())
    }

    #[inline(always)]
    fn take(&self, text: &[u8], at: usize) -> Option<usize> {
        let byte = *text.get(at)?;
        if byte.is_ascii() || self.wide.is_empty() {
            return self.bytes[usize::from(byte)].then_some(at + 1);
        }
        let (c, width) = char_at(text, at)?;
        let range = self.wide.get(self.wide.partition_point(|range| range.1 < c))?;
        (range.0 <= c).then_some(at + width)
    }
}

fn char_at(text: &[u8], at: usize) -> Option<(char, usize)> {
    let chunk = text[at..text.len().min(at + 4)].utf8_chunks().next()?;
    Some(chunk.valid().chars().next().map_or((char::REPLACEMENT_CHARACTER, 1), |c| (c, c.len_utf8())))
}

impl Regex {
    /// Compiles `pattern`, or says what is wrong with it.
    pub fn new(pattern: &str, any_case: bool) -> Result<Self, String> {
        let mut parser =
            regex_syntax::ParserBuilder::new().utf8(false).nest_limit(50).case_insensitive(any_case).build();
        let hir = without_anchors(parser.parse(pattern).map_err(|error| match error {
            regex_syntax::Error::Parse(error) => error.kind().to_string(),
            regex_syntax::Error::Translate(error) => error.kind().to_string(),
            other => other.to_string(),
        })?);
        let mut regex = Self {
            program: Vec::new(),
            classes: Vec::new(),
            viable: Vec::new(),
            starts: Bytes::default(),
            branches: 0,
            shortcuts: Vec::new(),
            dfa: OnceLock::new(),
            has_empty_loop: false,
        };
        regex.emit(&hir)?;
        regex.program.push(Instruction::Match);
        regex.viable = regex.viable_with(Bytes([u64::MAX; 5]));
        regex.starts = if regex.has_looks() { regex.viable[0] } else { regex.viable_with(Bytes::default())[0] };
        regex.find_shortcuts();
        Ok(regex)
    }

    fn find_shortcuts(&mut self) {
        self.shortcuts = vec![None; self.branches];
        // With an empty loop, the order of the ends depends on the memo, which a shortcut does not fill in.
        for step in (0..self.program.len()).filter(|_| !self.has_empty_loop) {
            if let Instruction::Branch { first, second, number } = self.program[step]
                && first.min(second) < step
            {
                self.shortcuts[number] = Shortcut::new(self, step);
            }
        }
    }

    fn has_looks(&self) -> bool {
        self.program.iter().any(|instruction| matches!(instruction, Instruction::Look(_)))
    }

    /// For each instruction, what can come next, if `after_match` can follow a whole match.
    fn viable_with(&self, after_match: Bytes) -> Vec<Bytes> {
        let own = |instruction: &Instruction| match *instruction {
            Instruction::Byte(byte) => Bytes::of(|other| other == byte),
            Instruction::Class(class) => self.classes[class].first_bytes(),
            Instruction::Match => after_match,
            _ => Bytes::default(),
        };
        let (mut viable, mut has_grown): (Vec<Bytes>, _) = (self.program.iter().map(own).collect(), true);
        while std::mem::take(&mut has_grown) {
            for (step, instruction) in self.program.iter().enumerate().rev() {
                let reached = match *instruction {
                    Instruction::Look(_) => viable[step + 1],
                    Instruction::Jump(target) => viable[target],
                    Instruction::Branch { first, second, .. } => viable[first].or(viable[second]),
                    _ => continue,
                };
                has_grown |= std::mem::replace(&mut viable[step], reached) != reached;
            }
        }
        viable
    }

    /// Whether a match may hold a line feed.
    pub fn takes_line_feeds(&self) -> bool {
        self.classes.iter().any(|class| class.bytes[usize::from(b'\n')])
            || self.program.iter().any(|instruction| matches!(instruction, Instruction::Byte(b'\n')))
    }

    /// Whether a match may be empty.
    pub fn may_be_empty(&self) -> bool {
        self.viable[0].has_next(b"", 0)
    }

    /// A pattern of generated code, which the compiler has checked.
    pub fn checked(pattern: &str, any_case: bool) -> Self {
        Self::new(pattern, any_case).expect("a pattern that compiled before")
    }

    fn emit(&mut self, hir: &Hir) -> Result<(), String> {
        if self.program.len() > MAX_INSTRUCTIONS {
            return Err(format!("it is larger than the limit of {MAX_INSTRUCTIONS} steps; use `+` for a large count"));
        }
        match hir.kind() {
            HirKind::Empty => {}
            HirKind::Literal(literal) => self.program.extend(literal.0.iter().map(|&byte| Instruction::Byte(byte))),
            HirKind::Class(class) => {
                self.program.push(Instruction::Class(self.classes.len()));
                self.classes.push(Class::new(class));
            }
            HirKind::Look(look) => self.program.push(Instruction::Look(*look)),
            HirKind::Capture(capture) => self.emit(&capture.sub)?,
            HirKind::Concat(parts) => parts.iter().try_for_each(|part| self.emit(part))?,
            HirKind::Alternation(choices) => {
                let mut exits = Vec::new();
                for choice in &choices[..choices.len() - 1] {
                    let branch = self.placeholder();
                    self.emit(choice)?;
                    exits.push(self.placeholder());
                    self.branch(branch, branch + 1, self.program.len(), true);
                }
                self.emit(&choices[choices.len() - 1])?;
                exits.into_iter().for_each(|exit| self.program[exit] = Instruction::Jump(self.program.len()));
            }
            HirKind::Repetition(repetition) => self.emit_repetition(repetition)?,
        }
        Ok(())
    }

    fn emit_repetition(&mut self, repetition: &hir::Repetition) -> Result<(), String> {
        let &hir::Repetition { min, max, greedy, ref sub } = repetition;
        let mut last_round = self.program.len();
        for _ in 0..min {
            last_round = self.program.len();
            self.emit(sub)?;
        }
        let mut skips = Vec::new();
        for _ in min..max.unwrap_or(min.max(1)) {
            skips.push(self.placeholder());
            last_round = self.program.len();
            self.emit(sub)?;
        }
        if max.is_none() {
            self.has_empty_loop |= sub.properties().minimum_len().is_none_or(|len| len == 0);
            let again = self.placeholder();
            self.branch(again, last_round, again + 1, greedy);
        }
        skips.into_iter().for_each(|skip| self.branch(skip, skip + 1, self.program.len(), greedy));
        Ok(())
    }

    fn placeholder(&mut self) -> usize {
        self.program.push(Instruction::Match);
        self.program.len() - 1
    }

    fn branch(&mut self, at: usize, more: usize, less: usize, greedy: bool) {
        let (first, second) = if greedy { (more, less) } else { (less, more) };
        self.program[at] = Instruction::Branch { first, second, number: self.branches };
        self.branches += 1;
    }

    /// The ends of the matches that start at `at`, in order of preference. `search` lasts as long as `text` does.
    #[inline(always)]
    pub fn ends<'a>(&'a self, search: &'a mut Search, text: &'a [u8], at: usize) -> impl Iterator<Item = usize> + 'a {
        let mut scan = Scan::default();
        if self.starts.has_next(text, at) {
            scan.earlier = Some(text.len());
        } else if self.viable[0].has_next(text, at) {
            scan.ends = at..at + 1;
        }
        std::iter::from_fn(
            #[inline(always)]
            move || {
                if let Some(last) = scan.earlier.filter(|_| scan.ends.is_empty()) {
                    scan = self.scan(search, text, at, last);
                }
                scan.ends.next_back().or_else(|| self.next_end(search.backtracking.as_mut()?, text))
            },
        )
    }

    /// The ends up to `last`, if the DFA can find them within the line's steps. Otherwise backtracking starts.
    #[inline(never)]
    fn scan(&self, search: &mut Search, text: &[u8], at: usize, last: usize) -> Scan {
        if has_steps_left(search.steps, text)
            && let Some(scan) = self.dfa.get_or_init(|| Dfa::new(self)).scan(self, text, at, last, &mut search.steps)
        {
            return scan;
        }
        let spare = || Spares::take(&SPARES, |_| true).unwrap_or_default();
        search.backtracking.get_or_insert_with(spare).stack.push((0, at));
        Scan::default()
    }

    fn next_end(&self, search: &mut Backtracking, text: &[u8]) -> Option<usize> {
        let (mut step, mut at) = search.stack.pop()?;
        loop {
            let next = match self.program[step] {
                Instruction::Byte(byte) => (text.get(at) == Some(&byte)).then_some((step + 1, at + 1)),
                Instruction::Class(class) => self.classes[class].take(text, at).map(|at| (step + 1, at)),
                Instruction::Look(look) => looks(look, text, at).then_some((step + 1, at)),
                Instruction::Branch { first, second, number } => search.is_new(self, text, number, at).then(|| {
                    if let Some(shortcut) = &self.shortcuts[number]
                        && has_steps_left(search.steps, text)
                    {
                        let start = at;
                        at = shortcut.pass(text, start);
                        search.steps += at - start;
                    }
                    if !self.viable[first].has_next(text, at) {
                        return (second, at);
                    }
                    if self.viable[second].has_next(text, at) {
                        search.stack.push((second, at));
                    }
                    (first, at)
                }),
                Instruction::Jump(target) => Some((target, at)),
                Instruction::Match => return Some(at),
            };
            (step, at) = next.or_else(|| search.stack.pop())?;
        }
    }
}

/// Drops a leading `^` and a trailing `$`: in a template they can only mean the field's own ends.
fn without_anchors(hir: Hir) -> Hir {
    let HirKind::Concat(parts) = hir.kind() else { return hir };
    let start = usize::from(parts[0].kind() == &HirKind::Look(Look::Start));
    let end = parts.len() - usize::from(parts[parts.len() - 1].kind() == &HirKind::Look(Look::End));
    Hir::concat(parts[start..end].to_vec())
}

fn looks(look: Look, text: &[u8], at: usize) -> bool {
    let (before, after) = (text[..at].last().copied(), text.get(at).copied());
    let is_ascii = before.is_none_or(|byte| byte.is_ascii()) && after.is_none_or(|byte| byte.is_ascii());
    let ascii = |byte: Option<u8>| byte.is_some_and(regex_syntax::is_word_byte);
    let unicode = |c: Option<char>| c.is_some_and(regex_syntax::is_word_character);
    let char_before = || text[at.saturating_sub(4)..at].utf8_chunks().last().filter(|chunk| chunk.invalid().is_empty());
    let narrow = (ascii(before), ascii(after));
    let wide = || {
        if is_ascii {
            narrow
        } else {
            (
                unicode(char_before().and_then(|chunk| chunk.valid().chars().last())),
                unicode(char_at(text, at).map(|c| c.0)),
            )
        }
    };
    match look {
        Look::Start => before.is_none(),
        Look::End => after.is_none(),
        Look::StartLF | Look::StartCRLF => before.is_none_or(|byte| byte == b'\n'),
        Look::EndLF | Look::EndCRLF => after.is_none_or(|byte| byte == b'\n'),
        Look::WordAscii => narrow.0 != narrow.1,
        Look::WordAsciiNegate => narrow.0 == narrow.1,
        Look::WordStartAscii => narrow == (false, true),
        Look::WordEndAscii => narrow == (true, false),
        Look::WordStartHalfAscii => !narrow.0,
        Look::WordEndHalfAscii => !narrow.1,
        Look::WordUnicode => wide().0 != wide().1,
        Look::WordUnicodeNegate => wide().0 == wide().1,
        Look::WordStartUnicode => wide() == (false, true),
        Look::WordEndUnicode => wide() == (true, false),
        Look::WordStartHalfUnicode => !wide().0,
        Look::WordEndHalfUnicode => !wide().1,
    }
}

/// What one regular expression of a template has tried on one text.
#[derive(Debug, Default)]
pub struct Search {
    /// Those of the DFA.
    steps: usize,
    backtracking: Option<Box<Backtracking>>,
}

thread_local!(static SPARES: Spares<Box<Backtracking>> = const { Spares::new() });

impl Drop for Search {
    #[inline(always)]
    fn drop(&mut self) {
        if let Some(used) = self.backtracking.take() {
            used.recycle();
        }
    }
}

#[derive(Debug, Default)]
struct Backtracking {
    /// The instructions and positions still to try.
    stack: Vec<(usize, usize)>,
    steps: usize,
    /// One bit for each position and branch.
    taken: Vec<u64>,
}

/// Whether `steps` are no more than a plain match needs.
#[inline]
fn has_steps_left(steps: usize, text: &[u8]) -> bool {
    steps < 256 + 8 * text.len()
}

impl Backtracking {
    #[inline(never)]
    fn recycle(mut self: Box<Self>) {
        self.stack.clear();
        self.stack.shrink_to(256);
        (self.steps, self.taken) = Default::default();
        Spares::keep(&SPARES, self);
    }

    #[inline(always)]
    fn is_new(&mut self, regex: &Regex, text: &[u8], branch: usize, at: usize) -> bool {
        self.steps += 1;
        has_steps_left(self.steps, text) && !regex.has_empty_loop || self.take(regex, text, branch, at)
    }

    fn take(&mut self, regex: &Regex, text: &[u8], branch: usize, at: usize) -> bool {
        if self.taken.is_empty() {
            self.taken = vec![0; ((text.len() + 1) * regex.branches).div_ceil(64)];
        }
        let bit = at * regex.branches + branch;
        let (word, mask) = (&mut self.taken[bit / 64], 1 << (bit % 64));
        let is_new = *word & mask == 0;
        *word |= mask;
        is_new
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each once, in order of preference.
    fn ends(regex: &Regex, text: &str, at: usize, may_scan: bool) -> Vec<usize> {
        let mut search = Search { steps: if may_scan { 0 } else { usize::MAX }, backtracking: None };
        let mut seen = foldhash::HashSet::default();
        regex.ends(&mut search, text.as_bytes(), at).filter(|&end| seen.insert(end)).collect()
    }

    #[test]
    fn shortcuts_and_the_dfa_change_no_end_and_not_their_order() {
        let with_shortcuts = [
            r"([^;']|e?'[^']*')*;",
            r"(([^;']|(\B|[a-d]|\we)'[^']*'|\be'')*;)*",
            r"(ae'|[^;])*?;a?",
            r"(\ba|e|é)+[a;]",
            r"(a|ae|e;)*(e'|;$)",
            r"(?s).*a(e|')*;",
            r"((a|e)+'|a)*\b;",
            r"(a?e|[aé]){2,}e",
        ];
        let others =
            [r"\w+", r"(a|ae)(e;|;)?", r"(a*|e)*'?", r"(|a|e)+;?", r"(a.)*\b", r"(^a|\Be|;$)*", r".*a.{3}", "a??e*"];
        let mut texts = vec![String::new()];
        for at in 0.. {
            let Some(start) = texts.get(at).filter(|text| text.chars().count() < 6).cloned() else { break };
            texts.extend("ae;'é".chars().map(|last| format!("{start}{last}")));
        }
        for pattern in with_shortcuts.iter().chain(&others) {
            let quick = Regex::checked(pattern, false);
            let plain = Regex { shortcuts: vec![None; quick.branches], ..Regex::checked(pattern, false) };
            assert!(others.contains(pattern) || quick.shortcuts.iter().any(Option::is_some), "{pattern}");
            for (text, at) in texts.iter().flat_map(|text| text.char_indices().take(2).map(move |it| (text, it.0))) {
                let expected = ends(&plain, text, at, false);
                for may_scan in [false, true] {
                    assert_eq!(ends(&quick, text, at, may_scan), expected, "{pattern} on {text} from {at}");
                }
            }
        }
    }
}
