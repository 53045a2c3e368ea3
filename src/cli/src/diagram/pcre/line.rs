//! One line of a trace as a PCRE: the events that it may be, and tests on their fields.
//!
//! A template has one reading of a line, whatever a rule then wants of it. So each piece that could end in several
//! places is pinned to the first end from which the rest matches, before its text is compared with anything.

use std::collections::HashSet;

use tracemon_compiler::Program;
use tracemon_compiler::automata::{Datum, Fill, Piece, Shape, Type, Variable};
use tracemon_runtime::read::field;

use super::hole::{self, literal};
use super::shape::{may_be_empty, may_end_in_blank, may_overlap, piece_of, shapes, spelling_is_value, templates};
use super::{Written, either, within_limit};

/// The subroutines that any expression may call.
const BASICS: [(&str, &str); 4] = [
    ("int", "[+-]?[0-9]++"),
    // An int's sign, unless it makes the number negative. With that and the leading zeros gone, equal ints are equal text.
    ("plus", r"(?:[+-](?=0+(?![0-9]))|\+(?=[0-9]))?+"),
    ("remainder", r"(?:.*[^ \t\r\n])?+"),
    ("end", r"[ \t\r]*$"),
];

/// Where a value is.
#[derive(Clone, Debug, PartialEq)]
pub enum Location {
    /// In the group of this name. An int's minus sign is in another, whose name has `_` in front.
    Group(String),
    Constant(Datum),
    /// In another field of the same line.
    Field(usize),
    /// Nothing will read it.
    Nowhere,
}

#[derive(Clone, PartialEq)]
pub struct Test {
    pub field: usize,
    pub value: Location,
    pub is_equal: bool,
}

/// How much of a line's trailing whitespace a template sees: none, or the first character if no event fits without it.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Ending {
    Trimmed,
    WithBlank,
}

impl Ending {
    /// Holds before each character that is part of the record.
    fn guard(self) -> &'static str {
        if self == Self::Trimmed { "(?!(?&end))" } else { r"(?!(?<=[ \t])(?&end)|\r*$)" }
    }
}

/// What is wanted of one piece's text.
#[derive(Clone, Default)]
struct Constraint {
    group: Option<String>,
    /// Expressions that must match just that text, or must not.
    tests: Vec<(String, bool)>,
}

pub struct Lines<'p> {
    program: &'p Program,
    names: HashSet<String>,
    definitions: Vec<(String, String)>,
}

impl<'p> Lines<'p> {
    pub fn new(program: &'p Program) -> Self {
        Self { program, names: BASICS.iter().map(|basic| basic.0.into()).collect(), definitions: Vec::new() }
    }

    /// A name that no other group has. PCRE2 allows 32 characters.
    pub fn fresh(&mut self, wanted: &str) -> String {
        let stem: String = wanted
            .chars()
            .filter(|c| c.is_ascii_alphanumeric() || *c == '_')
            .skip_while(|c| !c.is_alphabetic())
            .take(24)
            .collect();
        let stem = if stem.is_empty() { "value".into() } else { stem };
        let mut names = std::iter::once(stem.clone()).chain((2..).map(|number| format!("{stem}{number}")));
        names.find(|name| self.names.insert(name.clone())).unwrap_or_default()
    }

    pub fn define(&mut self, name: &str, text: String) {
        self.definitions.insert(0, (name.into(), text));
    }

    /// A call of the subroutine with this text, which is defined if need be.
    fn shared(&mut self, wanted: &str, text: String) -> String {
        let name = self.definitions.iter().find(|known| known.1 == text).map(|known| known.0.clone());
        let name = name.unwrap_or_else(|| {
            let name = self.fresh(wanted);
            self.define(&name, text);
            name
        });
        format!("(?&{name})")
    }

    /// `main`, followed by the subroutines that it needs.
    pub fn finish(&self, main: &str) -> Written {
        let mut all: String = self.definitions.iter().map(|(name, text)| format!("(?<{name}>{text})")).collect();
        for (name, text) in BASICS {
            if [main, &all].iter().any(|caller| caller.contains(&format!("(?&{name})"))) {
                all += &format!("(?<{name}>{text})");
            }
        }
        within_limit(format!("(?m)^{main}(?(DEFINE){all})"))
    }

    /// The end of a line, and all lines up to the next that is one of these events and passes its tests.
    pub fn gap(&mut self, seen: &[(usize, Vec<Test>)]) -> Written {
        let mut lines = Vec::new();
        for (event, tests) in seen {
            let text = either(self.event(*event, tests, &[])?.into_iter().map(|line| line.0).collect());
            lines.push(self.shared(&self.program.events[*event].name, text));
        }
        Ok(self.shared("skip", format!(r"(?:\n|\z)(?:(?!{}).*(?:\n|\z))*+", lines.join("|"))))
    }

    /// Each way for a line to be `event` and pass the tests, with where it leaves the `wanted` fields.
    pub fn event(
        &mut self,
        event: usize,
        tests: &[Test],
        wanted: &[(&str, usize)],
    ) -> Written<Vec<(String, Vec<Location>)>> {
        let (all, mut lines) = (&self.program.shapes[0], Vec::new());
        let (prefixes, events) = (shapes(&all.prefix), shapes(&all.events));
        for (number, shape) in
            events.iter().enumerate().filter(|(_, shape)| shape.event.is_some_and(|id| id.0 == event))
        {
            for prefix in (0..prefixes.len()).map(Some).chain(prefixes.is_empty().then_some(None)) {
                let head = prefix.map(|at| &prefixes[at]);
                let Some((constraints, stored)) = self.constraints(event, head, shape, tests, wanted)? else {
                    continue;
                };
                let is_rival =
                    |other: &&Shape| !std::ptr::eq(*other, shape) && may_overlap(&other.pieces, &shape.pieces);
                let is_late = may_end_in_blank(&shape.pieces);
                let mut text =
                    self.start(prefix, head.map_or(&[][..], |head| &constraints[..head.pieces.len()]), shape)?;
                // With rivals, the shape gets a trailing blank only if it fits without one too, or none of them does.
                let ending = if is_late { Ending::WithBlank } else { Ending::Trimmed };
                for (at, other) in events.iter().enumerate().filter(|(_, other)| is_rival(other)) {
                    let (fits, own) = (self.bare(other, Ending::Trimmed)?, self.bare(shape, Ending::Trimmed)?);
                    text += &match (at < number, is_late) {
                        (true, true) if may_end_in_blank(&other.pieces) => {
                            format!("(?!{fits}|(?!{own}){})", self.bare(other, Ending::WithBlank)?)
                        }
                        (true, _) => format!("(?!{fits})"),
                        (false, true) => format!("(?!(?!{own}){fits})"),
                        (false, false) => String::new(),
                    };
                }
                self.refuse_misshapen(shape)?;
                text += &self.pieces(&shape.pieces, &constraints[constraints.len() - shape.pieces.len()..], ending)?;
                lines.push((within_limit(text)?, stored));
            }
        }
        Ok(lines)
    }

    /// A call of the shape's template, with no tests.
    fn bare(&mut self, shape: &Shape, ending: Ending) -> Written {
        self.refuse_misshapen(shape)?;
        let text = self.pieces(&shape.pieces, &[], ending)?;
        Ok(self.shared(shape.event.map_or("prefix", |event| &self.program.events[event.0].name), text))
    }

    /// The start of a line that is not ignored, up to the end of its prefix.
    fn start(&mut self, prefix: Option<usize>, constraints: &[Constraint], shape: &Shape) -> Written {
        let (all, mut text) = (&self.program.shapes[0], String::from(r"[ \t]*+"));
        let prefixes = shapes(&all.prefix);
        let first = prefix.map_or(&shape.pieces, |at| &prefixes[at].pieces);
        if first.iter().all(may_be_empty) {
            text += Ending::Trimmed.guard();
        }
        for ignored in all.ignore.iter().flat_map(templates).filter(|ignored| may_overlap(ignored, first)) {
            let ignored = self.pieces(&ignored, &[], Ending::Trimmed)?;
            text += &format!("(?!{})", self.shared("ignored", ignored));
        }
        let Some(at) = prefix else { return Ok(text) };
        for earlier in prefixes[..at].iter().filter(|earlier| may_overlap(&earlier.pieces, first)) {
            text += &format!("(?!{})", self.bare(earlier, Ending::Trimmed)?);
        }
        let is_plain = constraints.iter().all(|constraint| constraint.group.is_none() && constraint.tests.is_empty());
        let own = if is_plain {
            self.bare(&prefixes[at], Ending::Trimmed)?
        } else {
            self.pieces(first, constraints, Ending::Trimmed)?
        };
        self.refuse_misshapen(&prefixes[at])?;
        Ok(format!(r"{text}(?>{own})[ \t]*+"))
    }

    fn fields(&self, shape: &Shape) -> &'p [Variable] {
        let all =
            shape.event.map_or(&self.program.shapes[0].prefix_fields, |event| &self.program.events[event.0].fields);
        &all[all.len() - shape.fills.len()..]
    }

    /// A hole with an expression of its own fits only if its text is also a value of the field's type.
    fn refuse_misshapen(&self, shape: &Shape) -> Written<()> {
        for (fill, Variable { name, ty }) in shape.fills.iter().zip(self.fields(shape)) {
            let Some(Piece::Regex { pattern, .. }) = piece_of(shape, fill).map(|at| &shape.pieces[at]) else {
                continue;
            };
            let is_word = |word: &str| matches!(ty, Type::Enum(id) | Type::Symmetric(id) if self.program.enums[id.0].values.iter().any(|value| value == word));
            if *ty != Type::Str
                && ![field::FLOAT, field::DURATION].contains(&pattern.as_str())
                && !pattern.split('|').all(is_word)
            {
                return Err(format!("a template reads `{name}`, which is no `str`, with an expression of its own"));
            }
        }
        Ok(())
    }

    /// What each piece of the prefix and the shape must do, and where the wanted fields then are. `None` if what the
    /// shapes fix fails a test.
    #[allow(clippy::type_complexity)]
    fn constraints(
        &mut self,
        event: usize,
        prefix: Option<&Shape>,
        shape: &Shape,
        tests: &[Test],
        wanted: &[(&str, usize)],
    ) -> Written<Option<(Vec<Constraint>, Vec<Location>)>> {
        let (fields, mut pieces, mut places) = (&self.program.events[event].fields, Vec::new(), Vec::new());
        for shape in prefix.into_iter().chain([shape]) {
            places.extend(shape.fills.iter().map(|fill| match fill {
                Fill::Fixed(value) => Err(value.clone()),
                _ => Ok(pieces.len() + piece_of(shape, fill).unwrap_or_default()),
            }));
            pieces.extend(&shape.pieces);
        }
        let mut constraints = vec![Constraint::default(); pieces.len()];
        let store = |this: &mut Self, constraints: &mut [Constraint], name: &str, field: usize| match &places[field] {
            Ok(at) => spelling_is_value(&fields[field], pieces[*at])
                .map(|()| Location::Group(constraints[*at].group.get_or_insert_with(|| this.fresh(name)).clone())),
            Err(value) => Ok(Location::Constant(value.clone())),
        };
        let stored = wanted.iter().map(|&(name, field)| store(self, &mut constraints, name, field));
        let stored = stored.collect::<Written<_>>()?;
        for Test { field, value, is_equal } in tests {
            let (field, value) = match *value {
                // The later of the two refers back to the earlier.
                Location::Field(other) if other != *field => {
                    let order = |field: usize| places[field].as_ref().ok();
                    let (first, second) = if order(other) < order(*field) { (other, *field) } else { (*field, other) };
                    (second, store(self, &mut constraints, &fields[first].name, first)?)
                }
                Location::Field(_) if *is_equal => continue,
                Location::Field(_) => return Ok(None),
                _ => (*field, value.clone()),
            };
            match (&places[field], &value) {
                (Err(fixed), Location::Constant(value)) if (fixed == value) == *is_equal => {}
                (Err(_), Location::Constant(_)) => return Ok(None),
                (Err(_), _) => {
                    return Err(format!(
                        "`{}` is compared with an earlier line's text, but is not in its own",
                        fields[field].name
                    ));
                }
                (Ok(at), _) => {
                    spelling_is_value(&fields[field], pieces[*at])?;
                    constraints[*at].tests.push((self.spelled(&value, &fields[field].ty), *is_equal));
                }
            }
        }
        Ok(Some((constraints, stored)))
    }

    /// An expression for every text that has this value.
    fn spelled(&self, value: &Location, ty: &Type) -> String {
        match (value, ty.plain()) {
            (Location::Group(name), Type::Int) => format!(r"(?&plus)\k<_{name}>0*\k<{name}>(?![0-9])"),
            (Location::Group(name), _) => format!(r"\k<{name}>"),
            (Location::Constant(Datum::Int(number)), Type::Int) => {
                format!("(?&plus){}0*{}(?![0-9])", if *number < 0 { "-" } else { "" }, number.unsigned_abs())
            }
            (Location::Constant(Datum::Str(text)), _) => literal(text, false),
            (Location::Constant(word), ty) => {
                literal(word.shown(&ty, &self.program.enums).to_string().as_bytes(), false)
            }
            (Location::Field(_) | Location::Nowhere, _) => unreachable!("a value that a test reads is stored"),
        }
    }

    /// The expression for a template. `constraints` has one entry for each piece, or none at all.
    fn pieces(&mut self, pieces: &[Piece], constraints: &[Constraint], ending: Ending) -> Written {
        let bare: Vec<String> = (0..pieces.len()).map(|at| self.piece(pieces, at, ending)).collect::<Written<_>>()?;
        let last_constrained =
            constraints.iter().rposition(|constraint| constraint.group.is_some() || !constraint.tests.is_empty());
        let mut text = String::new();
        for (at, piece) in pieces.iter().enumerate() {
            let (mut own, Constraint { group, tests }) =
                (bare[at].clone(), &constraints.get(at).cloned().unwrap_or_default());
            if piece.backtracks() && last_constrained.is_some_and(|last| at <= last) {
                own = format!("(?>{own}(?={}))", bare[at + 1..].concat());
            }
            let is_int = *piece == Piece::Int;
            if let ([(test, true)], None, true) = (&tests[..], group, is_int) {
                text += test;
                continue;
            }
            for (test, is_equal) in tests {
                let sign = if *is_equal { '=' } else { '!' };
                text += &if is_int {
                    format!("(?{sign}{test})")
                } else {
                    // It is just that text if it leaves just as much of the line.
                    let rest = self.fresh("rest");
                    format!(r"(?={own}(?<{rest}>.*))(?{sign}{test}\k<{rest}>$)")
                };
            }
            text += &match group {
                Some(name) if is_int => format!("(?&plus)(?<_{name}>-?)(?>0*(?<{name}>[0-9]+))"),
                Some(name) => format!("(?<{name}>{own})"),
                None => own,
            };
        }
        Ok(text)
    }

    fn piece(&self, pieces: &[Piece], at: usize, ending: Ending) -> Written {
        let may_be_last = || pieces[at + 1..].iter().all(may_be_empty);
        Ok(match &pieces[at] {
            Piece::Literal { bytes, any_case } => literal(bytes, *any_case),
            Piece::Blanks { gives_back } => {
                let is_guarded = may_be_last()
                    && (ending == Ending::Trimmed || *gives_back || pieces[..at].last().is_some_and(may_be_empty));
                format!(r"{}[ \t]+{}", if is_guarded { ending.guard() } else { "" }, if *gives_back { "" } else { "+" })
            }
            Piece::BlanksOrEnd => r"(?:[ \t]++|(?=(?&end)))".into(),
            Piece::End => "(?&end)".into(),
            Piece::Int => "(?&int)".into(),
            Piece::Time { gives_back: true, .. } => return Err("a template does not show where its stamp ends".into()),
            Piece::Time { .. } => hole::stamp(&self.program.outline.sources[0].timestamps)?,
            Piece::Words { words, any_case } => {
                either(words.iter().map(|word| literal(word.as_bytes(), *any_case)).collect())
            }
            Piece::Regex { pattern, any_case, .. } => hole::translated(pattern, *any_case, ending.guard())?,
            Piece::Shortest { .. } => ".*?".into(),
            Piece::Rest { .. } => "(?&remainder)".into(),
            Piece::Cell(_) => unreachable!("only text has an expression"),
        })
    }
}
