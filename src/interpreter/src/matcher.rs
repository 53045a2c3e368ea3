//! Walks a [`Matcher`], laid out as one list of small steps.

use smallvec::SmallVec;
use tracemon_compiler::automata::{Matcher, Piece, Then};
use tracemon_runtime::read::{StampFormat, Stamps};
use tracemon_runtime::template::{self, Regex, Search, Tried};
use tracemon_runtime::value::ops;

/// What a piece has matched: its text and, for an int or a stamp, its value.
pub type Capture<'a> = (&'a [u8], Option<i64>);

/// The captures of most shapes fit on the stack. A `SmallVec` that is made for each line costs a tenth more time.
const FEW_CAPTURES: usize = 8;

#[derive(Default)]
pub struct Steps {
    steps: Vec<Step>,
    /// The most that one shape has.
    captures: usize,
}

struct Step {
    /// It first passes over one or more blanks.
    after_blanks: bool,
    action: Action,
}

/// The commonest pieces have actions of their own, which hold the number of their capture.
#[repr(u8)]
enum Action {
    Byte(u8),
    Literal(Box<[u8]>),
    Int(usize),
    Rest(Option<usize>),
    End,
    Other(Box<Other>),
    /// For each byte from `low` on, the step to go on at, or 0. It `takes` the byte, or leaves it to that step.
    Switch {
        low: u8,
        takes: bool,
        targets: Box<[usize]>,
    },
    FirstOf(Box<[usize]>),
    Found(usize),
}

struct Other {
    piece: Piece,
    capture: Option<usize>,
    /// After a choice it has a memo. This is how many others have come between that and it.
    memo: usize,
    regex: Option<Regex>,
}

/// What is matched: a line, or a record's value for each key.
#[derive(Clone, Copy)]
pub struct Subject<'a, 'c> {
    pub text: &'a [u8],
    pub cells: &'c [Option<&'a [u8]>],
}

/// What a piece has tried.
type Memo = (Tried, Option<Box<Search>>);

impl Steps {
    pub fn new(matcher: &Matcher) -> Self {
        let mut steps = Self::default();
        steps.add(matcher, 0, 0);
        steps
    }

    /// The steps of one template, or of the start of one.
    pub fn of(pieces: &[Piece]) -> Self {
        let mut steps = Self::default();
        steps.add_pieces(pieces, 0, 0);
        steps
    }

    /// Adds a branch, but for the bytes that a switch has `taken` from its first literal. Returns where it starts.
    fn add(&mut self, matcher: &Matcher, taken: usize, captures: usize) -> usize {
        let start = self.steps.len();
        let captures = self.add_pieces(&matcher.pieces, taken, captures);
        let last = self.steps.len() - 1;
        self.steps[last].action = match &matcher.then {
            Then::Found(shape) => Action::Found(*shape),
            Then::FirstOf(branches) => {
                Action::FirstOf(branches.iter().map(|each| self.add(each, 0, captures)).collect())
            }
            Then::Switch { any_case, arms } => {
                let is_exact =
                    |arm: &Matcher| matches!(arm.pieces.first(), Some(Piece::Literal { any_case: false, .. }));
                let (takes, mut targets) = (!any_case && arms.iter().all(|arm| is_exact(&arm.1)), [0; 256]);
                for (byte, arm) in arms {
                    let (target, other) = (self.add(arm, takes.into(), captures), byte.to_ascii_uppercase());
                    targets[usize::from(*byte)] = target;
                    targets[usize::from(if *any_case { other } else { *byte })] = target;
                }
                let low = targets.iter().position(|&target| target != 0).unwrap_or(0);
                let high = targets.iter().rposition(|&target| target != 0).unwrap_or(0);
                Action::Switch { low: low as u8, takes, targets: targets[low..=high].into() }
            }
        };
        start
    }

    /// Adds their steps, and one that finds shape 0. Returns the number of the next capture.
    fn add_pieces(&mut self, pieces: &[Piece], mut taken: usize, mut captures: usize) -> usize {
        let choice = pieces.iter().position(Piece::backtracks).unwrap_or(pieces.len());
        let (mut memos, mut after_blanks) = (0, false);
        for (number, piece) in pieces.iter().enumerate() {
            let capture = piece.captures().then_some(captures);
            let action = match piece {
                Piece::Literal { bytes, any_case: false } => match &bytes[std::mem::take(&mut taken)..] {
                    [] => continue,
                    [byte] => Action::Byte(*byte),
                    bytes => Action::Literal(bytes.into()),
                },
                Piece::End if matches!(pieces[..number], [.., Piece::Rest { .. }]) => continue,
                Piece::End => Action::End,
                Piece::Rest { .. } => Action::Rest(capture),
                Piece::Blanks { .. } if number < choice && !after_blanks => {
                    after_blanks = true;
                    continue;
                }
                Piece::Int if number < choice => Action::Int(captures),
                _ => {
                    let regex = match piece {
                        Piece::Regex { pattern, any_case, .. } => Some(Regex::checked(pattern, *any_case)),
                        _ => None,
                    };
                    let memo = if number > choice { memos } else { 0 };
                    memos = if piece.backtracks() { 0 } else { memo + 1 };
                    Action::Other(Box::new(Other { piece: piece.clone(), capture, memo, regex }))
                }
            };
            self.steps.push(Step { after_blanks: std::mem::take(&mut after_blanks), action });
            captures += usize::from(piece.captures());
        }
        self.steps.push(Step { after_blanks, action: Action::Found(0) });
        self.captures = self.captures.max(captures);
        captures
    }

    /// Offers `accept` each shape that matches, in order, with its captures and its end, until it takes one.
    #[inline(always)]
    pub fn find<'a>(
        &self,
        subject: Subject<'a, '_>,
        stamps: &mut Stamps,
        accept: impl FnMut(usize, &[Capture<'a>], usize, &mut Stamps) -> bool,
    ) -> bool {
        let (mut few, mut many);
        let captures: &mut [Capture] = if self.captures <= FEW_CAPTURES {
            few = [Capture::default(); FEW_CAPTURES];
            &mut few
        } else {
            many = vec![Capture::default(); self.captures];
            &mut many
        };
        let mut walk = Walk { steps: &self.steps, cells: subject.cells, stamps, captures, accept };
        walk.from(0, subject.text, 0, &mut []) == Some(true)
    }
}

/// How many of `pieces` the subject gets past, and where in its text or cell it then stands.
pub fn reach_of(pieces: &[Piece], subject: Subject, format: &StampFormat) -> (usize, usize) {
    let end_after = |count: usize| {
        let mut end = None;
        Steps::of(&pieces[..count]).find(subject, &mut Stamps::new(format.clone()), |_, _, at, _| {
            end = Some(at);
            true
        });
        end.map(|end| (count, end))
    };
    (1..=pieces.len()).map_while(end_after).last().unwrap_or_default()
}

/// One attempt to match.
struct Walk<'a, 'w, F> {
    steps: &'w [Step],
    cells: &'w [Option<&'a [u8]>],
    stamps: &'w mut Stamps,
    captures: &'w mut [Capture<'a>],
    accept: F,
}

impl<'a, F: FnMut(usize, &[Capture<'a>], usize, &mut Stamps) -> bool> Walk<'a, '_, F> {
    /// Matches from step `next` on. `Some(false)` is a shape that matched and was turned down, which ends the
    /// backtracking within it. `memos` are those of the pieces after the latest choice.
    fn from(&mut self, mut next: usize, mut text: &'a [u8], mut at: usize, memos: &mut [Memo]) -> Option<bool> {
        let steps = self.steps;
        loop {
            let Step { after_blanks, action } = &steps[next];
            next += 1;
            if *after_blanks {
                at = template::blanks(text, at)?;
            }
            match *action {
                Action::Byte(byte) => at = (*text.get(at)? == byte).then_some(at + 1)?,
                Action::Literal(ref bytes) => at = starts_with(text.get(at..)?, bytes).then_some(at + bytes.len())?,
                Action::Int(capture) => {
                    let (digits, end) = template::int(text, at)?;
                    (self.captures[capture], at) = ((digits.text, Some(digits.value)), end);
                }
                Action::Rest(capture) => {
                    capture.into_iter().for_each(|capture| self.captures[capture].0 = &text[at..]);
                    at = text.len();
                }
                Action::End if at == text.len() => {}
                Action::End => return None,
                Action::Switch { low, takes, ref targets } => {
                    next = *targets.get(usize::from(text.get(at)?.wrapping_sub(low))).filter(|&&target| target != 0)?;
                    at += usize::from(takes);
                }
                Action::FirstOf(ref branches) => return Some(self.first_of(branches, text, at)),
                Action::Found(shape) => return Some((self.accept)(shape, self.captures, at, self.stamps)),
                Action::Other(ref other) => match other.piece {
                    Piece::Cell(key) => (text, at) = (self.cells[key]?.trim_ascii(), 0),
                    _ if other.piece.backtracks() => return self.choose(other, next, text, at, memos),
                    _ => {
                        let (value, end) = self.piece(&other.piece, text, at, memos.get_mut(other.memo))?;
                        other.capture.iter().for_each(|&capture| self.captures[capture] = (&text[at..end], value));
                        at = end;
                    }
                },
            }
        }
    }

    #[inline(never)]
    fn first_of(&mut self, branches: &[usize], text: &'a [u8], at: usize) -> bool {
        branches.iter().any(|&branch| self.from(branch, text, at, &mut []) == Some(true))
    }

    /// The value and the end of a piece that ends in one place.
    #[inline(never)]
    fn piece(
        &mut self,
        piece: &Piece,
        text: &[u8],
        at: usize,
        memo: Option<&mut Memo>,
    ) -> Option<(Option<i64>, usize)> {
        let end = match (piece, memo) {
            (Piece::Literal { bytes, .. }, _) => template::literal_any_case(text, at, bytes)?,
            (Piece::Words { words, any_case }, _) => template::word(text, at, words, *any_case)?,
            (Piece::Time { .. }, _) => return self.stamps.scan(text, at).map(|(stamp, end)| (stamp.value, end)),
            (Piece::Int, Some((tried, _))) => {
                return tried.int(text, at).map(|(digits, end)| (Some(digits.value), end));
            }
            (Piece::BlanksOrEnd, _) if at == text.len() => at,
            (_, Some((tried, _))) => tried.all_blanks(text, at)?,
            (_, None) => template::blanks(text, at)?,
        };
        Some((None, end))
    }

    /// Tries each end of `choice`, from step `next` on. `memos` is empty at the first choice of a shape.
    #[inline(never)]
    fn choose(&mut self, choice: &Other, next: usize, text: &'a [u8], at: usize, memos: &mut [Memo]) -> Option<bool> {
        let Other { piece, capture, memo, regex } = choice;
        if memos.is_empty() {
            let rest = self.steps[next - 1..].iter().take_while(|step| !matches!(step.action, Action::Found(_)));
            let mut memos: SmallVec<[Memo; 8]> =
                rest.filter(|step| matches!(step.action, Action::Other(_))).map(|_| Memo::default()).collect();
            return self.choose(choice, next, text, at, &mut memos);
        }
        let ((tried, search), later) = memos[*memo..].split_first_mut()?;
        let mut go_on = |this: &mut Self, end: usize, value| {
            capture.iter().for_each(|&capture| this.captures[capture] = (&text[at..end], value));
            this.from(next, text, end, later)
        };
        match (piece, regex) {
            (_, Some(regex)) => {
                regex.ends(search.get_or_insert_default(), text, at).find_map(|end| go_on(self, end, None))
            }
            (Piece::Shortest { stop, .. }, _) => tried.shortest(text, at, *stop).find_map(|end| go_on(self, end, None)),
            (Piece::Blanks { .. }, _) => tried.blanks(text, at).find_map(|end| go_on(self, end, None)),
            _ => {
                let mut longer = None;
                loop {
                    let (stamp, end) = self.stamps.each(text, at, &mut longer)?;
                    if let Some(taken) = go_on(self, end, stamp.value) {
                        return Some(taken);
                    }
                }
            }
        }
    }
}

/// Words are short, and a call to `memcmp` costs more than comparing them here.
#[inline(always)]
pub fn starts_with(text: &[u8], start: &[u8]) -> bool {
    match *start {
        [only] => text.first() == Some(&only),
        [first, second] => text.first_chunk() == Some(&[first, second]),
        [first, _, _] => text.first() == Some(&first) && text.get(1..3) == start.get(1..3),
        _ => text.get(..start.len()).is_some_and(|found| ops::same(found, start)),
    }
}
