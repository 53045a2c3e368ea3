//! A matcher as byte matching. A piece that fails leaves its labelled block, or tries the next end of the last choice.

use tracemon_runtime::template::Stop;

use super::Writer;
use super::code::{self, block};
use crate::automata::{Matcher, Piece, Then, required_word};

/// Writes what happens when the shape with this number has matched; the text is the statement that rejects the match.
pub type OnFound<'a> = &'a dyn Fn(usize, &str) -> Vec<String>;

/// Where a piece stands.
#[derive(Clone)]
struct Position {
    depth: usize,
    /// The number of the next capture.
    capture: usize,
    /// There has been a choice in this branch, so pieces have memos, and failing means trying its next end.
    has_chosen: bool,
}

impl Writer<'_> {
    /// Code that matches `text`, or `cells`, with `stamps` at hand. It falls through if no shape is taken.
    pub fn matcher(&self, matcher: &Matcher, source: usize, stamps: &str, on_found: OnFound) -> Vec<String> {
        let matching = Matching { writer: self, source, stamps, on_found };
        vec!["let at = 0;".into(), matching.branch(matcher, 0, 0)]
    }
}

struct Matching<'a> {
    writer: &'a Writer<'a>,
    source: usize,
    stamps: &'a str,
    on_found: OnFound<'a>,
}

impl Matching<'_> {
    fn branch(&self, matcher: &Matcher, depth: usize, capture: usize) -> String {
        block(&format!("'branch_{depth}:"), self.pieces(matcher, 0, Position { depth, capture, has_chosen: false }))
    }

    fn pieces(&self, matcher: &Matcher, first: usize, mut position: Position) -> Vec<String> {
        let leave = format!("break 'branch_{}", position.depth);
        let mut lines = Vec::new();
        for (number, piece) in matcher.pieces.iter().enumerate().skip(first) {
            let name = format!("c{}", position.capture);
            position.capture += usize::from(piece.captures());
            if piece.backtracks() {
                if !std::mem::replace(&mut position.has_chosen, true) {
                    let test = quick_test(&matcher.pieces[number..]);
                    lines.extend(test.map(|test| format!("if !{test} {{ {leave} }}")));
                    lines.extend(matcher.pieces.iter().enumerate().skip(number).filter_map(memo));
                }
                lines.push(self.choice(piece, number, &name, self.pieces(matcher, number + 1, position)));
                return lines;
            }
            let memo = position.has_chosen.then(|| format!("tried_{number}"));
            lines.push(self.step(piece, memo.as_deref(), &name, if position.has_chosen { "continue" } else { &leave }));
        }
        let inner = |branch| self.branch(branch, position.depth + 1, position.capture);
        match &matcher.then {
            Then::Found(shape) => lines.extend((self.on_found)(*shape, &leave)),
            Then::FirstOf(branches) => lines.extend(branches.iter().map(inner)),
            Then::Switch { any_case, arms } => {
                let subject =
                    if *any_case { "match text.get(at).map(u8::to_ascii_lowercase)" } else { "match text.get(at)" };
                let arms = arms.iter().map(|(byte, arm)| format!("Some({}) => {}", code::byte(*byte), inner(arm)));
                lines.push(block(subject, arms.chain(["_ => {}".into()])));
            }
        }
        lines
    }

    /// A piece that ends in one place. Its capture is called `name`.
    fn step(&self, piece: &Piece, memo: Option<&str>, name: &str, fail: &str) -> String {
        let or_fail = |pattern: &str, call: String| format!("let Some({pattern}) = {call} else {{ {fail} }};");
        let with_value = format!("({}, at)", if piece.captures() { name } else { "_" });
        match (piece, memo) {
            (Piece::Cell(key), _) => {
                let key_name = code::comment(&self.writer.program.outline.sources[self.source].keys[*key]);
                format!(
                    "{} // {key_name}\nlet (text, at) = (text.trim_ascii(), 0);",
                    or_fail("text", format!("cells[{key}]"))
                )
            }
            (Piece::Literal { bytes, any_case }, _) => or_fail(
                "at",
                format!(
                    "template::literal{}(text, at, {})",
                    if *any_case { "_any_case" } else { "" },
                    code::bytes(bytes)
                ),
            ),
            (Piece::Blanks { .. }, None) => or_fail("at", "template::blanks(text, at)".into()),
            (Piece::Blanks { .. }, Some(memo)) => or_fail("at", format!("{memo}.all_blanks(text, at)")),
            (Piece::BlanksOrEnd, _) => or_fail("at", "template::blanks_or_end(text, at)".into()),
            (Piece::End, _) => format!("if at != text.len() {{ {fail} }}"),
            (Piece::Int, None) => or_fail(&with_value, "template::int(text, at)".into()),
            (Piece::Int, Some(memo)) => or_fail(&with_value, format!("{memo}.int(text, at)")),
            (Piece::Time { .. }, _) => or_fail(&with_value, format!("{}.scan(text, at)", self.stamps)),
            (Piece::Words { words, any_case }, _) => {
                let found = or_fail("end", format!("template::word(text, at, &{words:?}, {any_case})"));
                format!("{found}\nlet ({name}, at) = (&text[at..end], end);")
            }
            (Piece::Rest { captures: true }, _) => format!("let ({name}, at) = (&text[at..], text.len());"),
            (Piece::Rest { .. }, _) => "let at = text.len();".into(),
            (Piece::Regex { .. } | Piece::Shortest { .. }, _) => unreachable!("these are choices"),
        }
    }

    /// A loop over the ends of the piece at `number`, around `rest`.
    fn choice(&self, piece: &Piece, number: usize, name: &str, rest: Vec<String>) -> String {
        let ends = match piece {
            Piece::Blanks { .. } => format!("tried_{number}.blanks(text, at)"),
            Piece::Shortest { stop, .. } => {
                let stop = match *stop {
                    Stop::Anywhere | Stop::BlankOrEnd => format!("{stop:?}"),
                    Stop::Byte(byte) => format!("Byte({})", code::byte(byte)),
                    Stop::Either(one, other) => format!("Either({}, {})", code::byte(one), code::byte(other)),
                };
                format!("tried_{number}.shortest(text, at, Stop::{stop})")
            }
            Piece::Regex { pattern, any_case, .. } => {
                let regex = self.writer.shared("Regex".into(), format!("Regex::checked({pattern:?}, {any_case})"));
                format!("{regex}.ends(&mut search_{number}, text, at)")
            }
            _ => {
                let name = if piece.captures() { name } else { "_" };
                let head = format!("while let Some(({name}, at)) = {}.each(text, at, &mut longer)", self.stamps);
                return format!("let mut longer = None;\n{}", block(&head, rest));
            }
        };
        if piece.captures() {
            block(
                &format!("for end in {ends}"),
                [format!("let ({name}, at) = (&text[at..end], end);")].into_iter().chain(rest),
            )
        } else {
            block(&format!("for at in {ends}"), rest)
        }
    }
}

/// Declares what the piece at `number` remembers of its tries, if it needs to.
fn memo((number, piece): (usize, &Piece)) -> Option<String> {
    match piece {
        Piece::Blanks { .. } | Piece::Int | Piece::Shortest { .. } => {
            Some(format!("let mut tried_{number} = Tried::default();"))
        }
        Piece::Regex { .. } => Some(format!("let mut search_{number} = Search::default();")),
        _ => None,
    }
}

/// A condition that turns most texts away before `pieces` start to backtrack, if that pays.
fn quick_test(pieces: &[Piece]) -> Option<String> {
    let word = required_word(pieces)?;
    Some(match pieces.split(|piece| matches!(piece, Piece::Cell(_))).next()? {
        // A single mark, such as a closing bracket, ends too many texts.
        [.., Piece::Literal { bytes, any_case: false }, Piece::End] if bytes.len() > 1 => {
            format!("text.ends_with({})", code::bytes(bytes))
        }
        _ => format!("template::has_word(&text[at..], {})", code::bytes(&word)),
    })
}
