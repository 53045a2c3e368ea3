//! Walks a [`Matcher`].

use smallvec::SmallVec;
use tracemon_compiler::automata::{Matcher, Piece, Then};
use tracemon_runtime::read::{StampFormat, Stamps};
use tracemon_runtime::template::{self, Regex, Search, Tried};

/// What a piece has matched: its text and, for an int or a stamp, its value.
pub type Capture<'a> = (&'a [u8], Option<i64>);

/// A [`Matcher`] with its regular expressions compiled.
pub struct Node<'p> {
    steps: Vec<(&'p Piece, Option<Box<Regex>>)>,
    then: Next<'p>,
}

enum Next<'p> {
    Found(usize),
    FirstOf(Vec<Node<'p>>),
    Switch { any_case: bool, bytes: Vec<u8>, arms: Vec<Node<'p>> },
}

/// What is matched: a line, or a record's value for each key.
#[derive(Clone, Copy)]
pub struct Subject<'a, 'c> {
    pub text: &'a [u8],
    pub cells: &'c [Option<&'a [u8]>],
}

/// What the pieces after a choice have tried.
type Memo = (Tried, Option<Box<Search>>);

/// One attempt to match.
pub struct Walk<'a, 'w, F> {
    cells: &'w [Option<&'a [u8]>],
    stamps: &'w mut Stamps,
    captures: SmallVec<[Capture<'a>; 8]>,
    /// Given a shape that has matched, its captures and its end, says whether to take it.
    accept: F,
}

impl<'p> Node<'p> {
    pub fn new(matcher: &'p Matcher) -> Self {
        let then = match &matcher.then {
            Then::Found(shape) => Next::Found(*shape),
            Then::FirstOf(branches) => Next::FirstOf(branches.iter().map(Self::new).collect()),
            Then::Switch { any_case, arms } => {
                let (bytes, arms) = arms.iter().map(|(byte, arm)| (*byte, Self::new(arm))).unzip();
                Next::Switch { any_case: *any_case, bytes, arms }
            }
        };
        Self::of(&matcher.pieces, then)
    }

    fn of(pieces: &'p [Piece], then: Next<'p>) -> Self {
        let regex = |piece: &Piece| match piece {
            Piece::Regex { pattern, any_case, .. } => Some(Box::new(Regex::checked(pattern, *any_case))),
            _ => None,
        };
        Self { steps: pieces.iter().map(|piece| (piece, regex(piece))).collect(), then }
    }

    /// Offers `accept` each shape that matches, in order, until it takes one.
    #[inline]
    pub fn find<'a>(
        &self,
        subject: Subject<'a, '_>,
        stamps: &mut Stamps,
        accept: impl FnMut(usize, &[Capture<'a>], usize, &mut Stamps) -> bool,
    ) -> bool {
        let mut walk = Walk { cells: subject.cells, stamps, captures: SmallVec::new(), accept };
        walk.steps(self, 0, subject.text, 0, &mut []) == Some(true)
    }
}

/// How many of `pieces` the subject gets past, and where in its text or cell it then stands.
pub fn reach_of(pieces: &[Piece], subject: Subject, format: &StampFormat) -> (usize, usize) {
    let end_after = |count: usize| {
        let mut end = None;
        Node::of(&pieces[..count], Next::Found(0)).find(subject, &mut Stamps::new(format.clone()), |_, _, at, _| {
            end = Some(at);
            true
        });
        end.map(|end| (count, end))
    };
    (1..=pieces.len()).map_while(end_after).last().unwrap_or_default()
}

impl<'a, F: FnMut(usize, &[Capture<'a>], usize, &mut Stamps) -> bool> Walk<'a, '_, F> {
    /// Matches `node` from step `first` on. `Some(false)` is a shape that matched and was turned down, which ends the
    /// backtracking within it. `memos` has one for each step from `first` on, once there has been a choice.
    fn steps(
        &mut self,
        node: &Node,
        first: usize,
        mut text: &'a [u8],
        mut at: usize,
        memos: &mut [Memo],
    ) -> Option<bool> {
        for (number, (piece, _)) in node.steps.iter().enumerate().skip(first) {
            let (start, mut value, memo) = (at, None, memos.get_mut(number - first));
            at = match **piece {
                // Words are short, and a call to `memcmp` costs more than comparing them here.
                Piece::Literal { ref bytes, any_case: false } => {
                    let found = text.get(at..at + bytes.len())?;
                    at = found.iter().zip(bytes).all(|(a, b)| a == b).then_some(at + bytes.len())?;
                    continue;
                }
                Piece::Literal { ref bytes, any_case: true } => template::literal_any_case(text, at, bytes)?,
                Piece::Blanks { gives_back: false } | Piece::BlanksOrEnd if at < text.len() => match memo {
                    Some((tried, _)) => tried.all_blanks(text, at)?,
                    None => template::blanks(text, at)?,
                },
                Piece::Blanks { gives_back: false } => return None,
                Piece::BlanksOrEnd | Piece::End => (at == text.len()).then_some(at)?,
                Piece::Rest { .. } => text.len(),
                Piece::Words { ref words, any_case } => template::word(text, at, words, any_case)?,
                Piece::Int => {
                    let (digits, end) =
                        memo.map_or_else(|| template::int(text, at), |(tried, _)| tried.int(text, at))?;
                    value = Some(digits.value);
                    end
                }
                Piece::Time { gives_back: false, .. } => {
                    let (stamp, end) = self.stamps.scan(text, at)?;
                    value = stamp.value;
                    end
                }
                Piece::Cell(key) => {
                    (text, at) = (self.cells[key]?, 0);
                    continue;
                }
                _ if memos.is_empty() => {
                    let mut memos: SmallVec<[Memo; 8]> = node.steps[number..].iter().map(|_| Memo::default()).collect();
                    return self.choose(node, number, text, at, &mut memos);
                }
                _ => return self.choose(node, number, text, at, &mut memos[number - first..]),
            };
            if piece.captures() {
                self.captures.push((&text[start..at], value));
            }
        }
        let captured = self.captures.len();
        match &node.then {
            Next::Found(shape) => Some((self.accept)(*shape, &self.captures, at, self.stamps)),
            Next::FirstOf(branches) => Some(branches.iter().any(|branch| {
                self.captures.truncate(captured);
                self.steps(branch, 0, text, at, &mut []) == Some(true)
            })),
            Next::Switch { any_case, bytes, arms } => {
                let byte = if *any_case { text.get(at)?.to_ascii_lowercase() } else { *text.get(at)? };
                self.steps(&arms[bytes.iter().position(|&arm| arm == byte)?], 0, text, at, &mut [])
            }
        }
    }

    /// Tries each end of the piece at step `number`.
    fn choose(&mut self, node: &Node, number: usize, text: &'a [u8], at: usize, memos: &mut [Memo]) -> Option<bool> {
        let ((piece, regex), captured) = (&node.steps[number], self.captures.len());
        let ((tried, search), later) = memos.split_first_mut()?;
        let mut go_on = |this: &mut Self, end: usize, value| {
            this.captures.truncate(captured);
            this.captures.extend(piece.captures().then(|| (&text[at..end], value)));
            this.steps(node, number + 1, text, end, later)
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
