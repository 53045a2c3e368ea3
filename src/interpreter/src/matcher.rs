//! Matches a record against a [`Matcher`], which is laid out as one list of small steps.
//!
//! The steps never go back. Where a piece could end in several places they take the first, which nearly always leads to
//! a match; only if it does not is the rest of the shape handed to [the backtracking matcher](crate::backtrack).

use tracemon_automata::eval::Field;
use tracemon_automata::{Matcher, Piece, Then};
use tracemon_runtime::read::{NO_STAMP, StampFormat, Stamps};
use tracemon_runtime::template::{self, Stop};

use crate::backtrack::{self, Tail};

/// The captures of most shapes fit on the stack. A `SmallVec` that is made for each line costs a tenth more time.
const FEW_CAPTURES: usize = 6;

#[derive(Default)]
pub struct Steps {
    steps: Vec<Instruction>,
    /// The most that one shape has.
    captures: usize,
}

/// It passes over the literal, then over whitespace if it is to, and then does the action.
struct Instruction {
    literal: Literal,
    then_blanks: bool,
    action: Action,
}

/// Up to eight bytes, which are compared at once. A space among them stands for one or more blanks.
#[derive(Clone, Copy, Default)]
struct Literal {
    bytes: u64,
    mask: u64,
    len: usize,
    has_blanks: bool,
}

/// One that captures has the number of its capture.
enum Action {
    None,
    Int(usize),
    Time(Option<usize>),
    Shortest(Stop, Option<usize>),
    BlanksOrEnd,
    /// Goes on in the value of this key.
    Cell(usize),
    /// Any other piece that ends in one place.
    Other(Box<Piece>, usize),
    /// For each byte from `low` on, the step to go on at, or 0. It `takes` the byte, or leaves it to that step.
    Switch {
        low: u8,
        takes: bool,
        targets: Box<[u32]>,
    },
    FirstOf(Box<[usize]>),
    /// The first choice of a shape comes next. If the steps after this fail, the tail is tried from here.
    Choice(Box<Tail>),
    /// Only the backtracking matcher can match the rest.
    Backtrack(Box<Tail>),
    /// The shape with this number has matched: as it is, if the text ends here, or with all the rest as a capture.
    Found(usize),
    FoundAtEnd(usize),
    FoundWithRest(usize, Option<usize>),
}

/// What is matched: a line, or a record's value for each key.
#[derive(Clone, Copy)]
pub struct Subject<'a, 'c> {
    pub text: &'a [u8],
    pub cells: &'c [Option<&'a [u8]>],
}

impl Literal {
    fn push(&mut self, byte: u8) {
        self.bytes |= u64::from(byte) << (8 * self.len);
        (self.mask, self.len) = (self.mask << 8 | 0xff, self.len + 1);
    }

    /// The position after it, if it is at `at`.
    #[inline(always)]
    fn end(&self, text: &[u8], at: usize) -> Option<usize> {
        let word = match (text.get(at..).and_then(<[u8]>::first_chunk), text.last_chunk()) {
            (Some(word), _) => u64::from_le_bytes(*word),
            (None, Some(last)) if at + self.len <= text.len() => {
                u64::from_le_bytes(*last) >> (8 * (at + 8 - text.len()))
            }
            _ => return self.end_by_bytes(text, at),
        };
        match word & self.mask == self.bytes {
            true => Some(at + self.len),
            false if self.has_blanks => self.end_by_bytes(text, at),
            false => None,
        }
    }

    #[inline(never)]
    fn end_by_bytes(&self, text: &[u8], at: usize) -> Option<usize> {
        self.bytes.to_le_bytes()[..self.len].iter().try_fold(at, |at, &byte| match byte {
            b' ' => template::blanks(text, at),
            _ => (*text.get(at)? == byte).then_some(at + 1),
        })
    }
}

impl Steps {
    pub fn new(matcher: &Matcher) -> Self {
        let mut steps = Self::default();
        steps.add(matcher, 0, 0);
        steps
    }

    /// The steps of one template, or of the start of one.
    pub fn of(pieces: &[Piece]) -> Self {
        Self::new(&Matcher { pieces: pieces.into(), then: Then::Found(0) })
    }

    /// Adds a branch, but for the bytes that a switch has `taken` from its first literal. Returns where it starts.
    fn add(&mut self, matcher: &Matcher, mut taken: usize, mut capture: usize) -> usize {
        let (start, all) = (self.steps.len(), &matcher.pieces[..]);
        let shape = if let Then::Found(shape) = matcher.then { Some(shape) } else { None };
        self.captures = self.captures.max(capture + all.iter().filter(|piece| piece.captures()).count());
        self.begin_step();
        for (at, piece) in all.iter().enumerate() {
            let (own, rest) = (piece.captures().then_some(capture), &all[at..]);
            if let Some(shape) = shape.filter(|_| piece.backtracks() && !all[..at].iter().any(Piece::backtracks)) {
                let tail = Box::new(Tail::new(rest, capture, shape));
                if rest.iter().any(|piece| matches!(piece, Piece::Regex { .. })) {
                    return self.end_branch(start, Action::Backtrack(tail));
                }
                self.end_step(Action::Choice(tail));
            }
            match (rest, shape) {
                ([Piece::End], Some(shape)) => return self.end_branch(start, Action::FoundAtEnd(shape)),
                ([Piece::Rest { .. }, Piece::End], Some(shape)) => {
                    return self.end_branch(start, Action::FoundWithRest(shape, own));
                }
                _ => {}
            }
            match piece {
                Piece::Literal { bytes, any_case: false } if !bytes.iter().any(|&byte| template::is_blank(byte)) => {
                    bytes[std::mem::take(&mut taken)..].iter().for_each(|&byte| self.add_byte(byte));
                }
                Piece::Blanks { .. } => {
                    if self.current().then_blanks {
                        self.end_step(Action::None);
                    }
                    self.current().then_blanks = true;
                }
                Piece::Int => self.end_step(Action::Int(capture)),
                Piece::Time { .. } => self.end_step(Action::Time(own)),
                Piece::Shortest { stop, .. } => self.end_step(Action::Shortest(*stop, own)),
                Piece::BlanksOrEnd => self.end_step(Action::BlanksOrEnd),
                Piece::Cell(key) => self.end_step(Action::Cell(*key)),
                _ => self.end_step(Action::Other(Box::new(piece.clone()), capture)),
            }
            capture += usize::from(piece.captures());
        }
        let last = self.steps.len() - 1;
        self.steps[last].action = match &matcher.then {
            Then::Found(shape) => Action::Found(*shape),
            Then::FirstOf(branches) => {
                Action::FirstOf(branches.iter().map(|each| self.add(each, 0, capture)).collect())
            }
            Then::Switch { any_case, arms } => self.switch(*any_case, arms, capture),
        };
        start
    }

    fn switch(&mut self, any_case: bool, arms: &[(u8, Matcher)], capture: usize) -> Action {
        let is_exact = |arm: &Matcher| matches!(arm.pieces.first(), Some(Piece::Literal { any_case: false, bytes }) if !bytes.iter().any(|&byte| template::is_blank(byte)));
        let (takes, mut targets) = (!any_case && arms.iter().all(|arm| is_exact(&arm.1)), [0; 256]);
        for (byte, arm) in arms {
            let target = self.add(arm, takes.into(), capture) as u32;
            targets[usize::from(*byte)] = target;
            targets[usize::from(if any_case { byte.to_ascii_uppercase() } else { *byte })] = target;
        }
        let low = targets.iter().position(|&target| target != 0).unwrap_or(0);
        let high = targets.iter().rposition(|&target| target != 0).unwrap_or(0);
        Action::Switch { low: low as u8, takes, targets: targets[low..=high].into() }
    }

    fn current(&mut self) -> &mut Instruction {
        self.steps.last_mut().expect("a step has begun")
    }

    fn begin_step(&mut self) {
        self.steps.push(Instruction { literal: Literal::default(), then_blanks: false, action: Action::None });
    }

    fn end_step(&mut self, action: Action) {
        self.current().action = action;
        self.begin_step();
    }

    fn end_branch(&mut self, start: usize, action: Action) -> usize {
        self.current().action = action;
        start
    }

    /// Adds a byte that is no blank to the current step's literal, with the blanks before it, if there is room.
    fn add_byte(&mut self, byte: u8) {
        if self.current().literal.len + usize::from(self.current().then_blanks) >= 8 {
            self.end_step(Action::None);
        }
        let Instruction { literal, then_blanks, .. } = self.current();
        if std::mem::take(then_blanks) {
            literal.push(b' ');
            literal.has_blanks = true;
        }
        literal.push(byte);
    }

    /// Offers `accept` each shape that matches, in order, with its captures and its end, until it takes one. The word
    /// of a capture is the value of an int, or of a timestamp, which is [`NO_STAMP`] if there is no such time.
    #[inline(always)]
    pub fn find<'a>(&self, subject: Subject<'a, '_>, stamps: &mut Stamps, accept: impl Accept<'a>) -> bool {
        let (mut few, mut many);
        let captures: &mut [Field] = if self.captures <= FEW_CAPTURES {
            few = [Field::default(); FEW_CAPTURES];
            &mut few
        } else {
            many = vec![Field::default(); self.captures];
            &mut many
        };
        Attempt { steps: &self.steps, cells: subject.cells, stamps, captures, accept }.run(0, subject.text, 0)
    }
}

/// See [`Steps::find`].
pub trait Accept<'a>: FnMut(usize, &[Field<'a>], usize, &mut Stamps) -> bool {}

impl<'a, F: FnMut(usize, &[Field<'a>], usize, &mut Stamps) -> bool> Accept<'a> for F {}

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
struct Attempt<'a, 'w, F> {
    steps: &'w [Instruction],
    cells: &'w [Option<&'a [u8]>],
    stamps: &'w mut Stamps,
    captures: &'w mut [Field<'a>],
    accept: F,
}

impl<'a, 'w, F: Accept<'a>> Attempt<'a, 'w, F> {
    /// Matches from step `first` on. Returns whether a shape was accepted.
    fn run(&mut self, first: usize, text: &'a [u8], at: usize) -> bool {
        let mut choice = None;
        let found = match (self.go(first, text, at, &mut choice), choice) {
            (Some(Ok(found)), _) => Some(found),
            (Some(Err(is_accepted)), _) => return is_accepted,
            (None, Some((tail, text, at))) => {
                tail.end(Subject { text, cells: self.cells }, at, self.stamps, self.captures)
            }
            (None, None) => None,
        };
        found.is_some_and(|(shape, end)| (self.accept)(shape, self.captures, end, self.stamps))
    }

    /// Follows the steps to a shape and its end; or to branches, and gives as `Err` whether one of those was accepted.
    /// It notes in `choice` where backtracking would start.
    #[inline(always)]
    fn go(
        &mut self,
        mut next: usize,
        mut text: &'a [u8],
        mut at: usize,
        choice: &mut Option<(&'w Tail, &'a [u8], usize)>,
    ) -> Option<Result<(usize, usize), bool>> {
        let steps = self.steps;
        loop {
            let Instruction { literal, then_blanks, action } = &steps[next];
            next += 1;
            if literal.len > 0 {
                at = literal.end(text, at)?;
            }
            if *then_blanks {
                at = template::blanks(text, at)?;
            }
            match *action {
                Action::None => {}
                Action::Int(capture) => {
                    let (digits, end) = template::int(text, at)?;
                    (self.captures[capture], at) = (Field { word: digits.value, text: digits.text }, end);
                }
                Action::Time(capture) => {
                    let (stamp, end) = self.stamps.scan(text, at)?;
                    self.capture(capture, Field { word: stamp.value.unwrap_or(NO_STAMP), text: stamp.text });
                    at = end;
                }
                Action::Shortest(stop, capture) => {
                    let end = stop.find(text, at..text.len() + 1)?;
                    self.capture(capture, Field::text(&text[at..end]));
                    at = end;
                }
                Action::BlanksOrEnd => at = template::blanks_or_end(text, at)?,
                Action::Cell(key) => (text, at) = (self.cells[key]?.trim_ascii(), 0),
                Action::Other(ref piece, capture) => {
                    let end = backtrack::only_end(piece, text, at)?;
                    self.capture(piece.captures().then_some(capture), Field::text(&text[at..end]));
                    at = end;
                }
                Action::Switch { low, takes, ref targets } => {
                    let target = targets.get(usize::from(text.get(at)?.wrapping_sub(low)));
                    (next, at) = (*target.filter(|&&target| target != 0)? as usize, at + usize::from(takes));
                }
                Action::FirstOf(ref branches) => {
                    return Some(Err(branches.iter().any(|&branch| self.run(branch, text, at))));
                }
                Action::Choice(ref tail) => *choice = Some((tail, text, at)),
                Action::Backtrack(ref tail) => {
                    *choice = Some((tail, text, at));
                    return None;
                }
                Action::Found(shape) => return Some(Ok((shape, at))),
                Action::FoundAtEnd(shape) => return (at == text.len()).then_some(Ok((shape, at))),
                Action::FoundWithRest(shape, capture) => {
                    self.capture(capture, Field::text(&text[at..]));
                    return Some(Ok((shape, text.len())));
                }
            }
        }
    }

    #[inline(always)]
    fn capture(&mut self, number: Option<usize>, field: Field<'a>) {
        if let Some(number) = number {
            self.captures[number] = field;
        }
    }
}
