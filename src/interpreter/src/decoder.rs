//! Records to events.

use std::collections::BTreeSet;

use tracemon_automata::eval::Field;
use tracemon_automata::{EventId, Fill, Matcher, Piece, Program, RuleGroup, Shape, Then, Type, Variable};
use tracemon_runtime::check::shard_hash;
use tracemon_runtime::read::{
    Arena, Calendar, Decoded, Decoder, LineTests, NO_STAMP, Plain, Reading, Stamp, StampFormat, Stamps, Unreadable,
    field,
};
use tracemon_runtime::template::{Digits, trim_start};
use tracemon_runtime::value::{Value, ops};

use super::matcher::{Steps, Subject};

pub struct Event<'a> {
    pub kind: usize,
    pub fields: &'a mut [Field<'a>],
}

/// The shapes of one program.
pub struct Shapes<'p> {
    program: &'p Program,
    sources: Vec<SourceShapes<'p>>,
    key_fields: BTreeSet<(EventId, usize)>,
    /// For each group and each event, the fields that pick its shard, and whether each is a `str`.
    shard_fields: Vec<Vec<Vec<(usize, bool)>>>,
}

struct SourceShapes<'p> {
    prefix_test: Option<Steps>,
    ignore: Option<LineTest<'p>>,
    continuation: Option<LineTest<'p>>,
    prefix: Option<Choices<'p>>,
    events: Option<Choices<'p>>,
}

/// A matcher, and its shapes with where each field comes from.
type Choices<'p> = (Steps, Vec<Fills<'p>>);

struct Fills<'p> {
    shape: &'p Shape,
    sources: Box<[Source]>,
    /// The field that is the record's timestamp, if the shape has it.
    stamp: Option<usize>,
    /// Its fill, if another time may be read after it.
    recalled: Option<&'p Fill>,
}

/// The commonest fills need no more than the number of their capture.
#[derive(Clone, Copy)]
enum Source {
    Prefix(usize),
    Int(usize),
    /// The record's own timestamp.
    Stamp(usize),
    Str(usize),
    /// A `str` that is the whole value of this key.
    Cell(usize),
    Other,
}

impl Source {
    #[inline(always)]
    fn quickly<'a>(
        self,
        prefix: &[Field<'a>],
        captures: &[Field<'a>],
        cells: &[Option<&'a [u8]>],
    ) -> Option<Field<'a>> {
        match self {
            Self::Int(capture) => Some(captures[capture]).filter(|&int| digits(int).fits()),
            Self::Stamp(capture) => Some(captures[capture]).filter(|stamp| stamp.word != NO_STAMP),
            Self::Str(capture) => Some(captures[capture]),
            Self::Cell(key) => cells[key].map(Field::text),
            Self::Prefix(at) => prefix.get(at).copied(),
            Self::Other => None,
        }
    }
}

enum LineTest<'p> {
    StartsWith(&'p [u8]),
    /// With the format of its stamps. One that has none gets the format that costs nothing to copy.
    Matches(Steps, StampFormat),
}

impl<'p> LineTest<'p> {
    fn new(matcher: &'p Matcher, format: &StampFormat) -> Self {
        match (&matcher.pieces[..], &matcher.then) {
            ([Piece::Literal { bytes, any_case: false }, Piece::Rest { .. }, Piece::End], Then::Found(_)) => {
                Self::StartsWith(bytes)
            }
            _ if matcher.any(&|piece| matches!(piece, Piece::Time { .. })) => {
                Self::Matches(Steps::new(matcher), format.clone())
            }
            _ => Self::Matches(Steps::new(matcher), StampFormat::Standard),
        }
    }

    #[inline(always)]
    fn passes(&self, text: &[u8]) -> bool {
        #[inline(never)]
        fn matches(steps: &Steps, format: &StampFormat, text: &[u8]) -> bool {
            steps.find(Subject { text, cells: &[] }, &mut Stamps::new(format.clone()), |_, _, _, _| true)
        }
        match self {
            Self::StartsWith(start) => starts_with(text, start),
            Self::Matches(steps, format) => matches(steps, format, text),
        }
    }
}

/// The fields of a shape that has matched, after those of the prefix; or the first problem with any of them.
type Filled<'a> = Result<&'a mut [Field<'a>], Unreadable>;

impl<'p> SourceShapes<'p> {
    fn new(program: &'p Program, source: usize) -> Self {
        let (shapes, format) = (&program.shapes[source], &program.outline.sources[source].timestamps);
        let has_others = program.reads_other_times(source);
        let sources = |shape: &'p Shape| {
            let source = |(fill, variable): (&Fill, &Variable)| match (fill, &variable.ty) {
                (&Fill::Digits(capture), Type::Int) => Source::Int(capture),
                (&Fill::Stamp(capture), _) if variable.is_stamp() => Source::Stamp(capture),
                (&Fill::Text { capture, .. }, Type::Str) => Source::Str(capture),
                (&Fill::Key(key), Type::Str) => Source::Cell(key),
                _ => Source::Other,
            };
            let prefix = (0..shape.event.map_or(0, |_| shapes.prefix_fields.len())).map(Source::Prefix);
            let own = program.own_fields(shape).iter().position(Variable::is_stamp);
            let (stamp, recalled) =
                (own.map(|at| prefix.len() + at), own.filter(|_| has_others).map(|at| &shape.fills[at]));
            Fills {
                shape,
                sources: prefix.chain(shape.fills.iter().zip(program.own_fields(shape)).map(source)).collect(),
                stamp,
                recalled,
            }
        };
        let choices =
            |(matcher, shapes): &'p (Matcher, Vec<Shape>)| (Steps::new(matcher), shapes.iter().map(sources).collect());
        Self {
            prefix_test: shapes.prefix_test.as_ref().map(Steps::new),
            ignore: shapes.ignore.as_ref().map(|matcher| LineTest::new(matcher, format)),
            continuation: shapes.continuation.as_ref().map(|matcher| LineTest::new(matcher, format)),
            prefix: shapes.prefix.as_ref().map(choices),
            events: shapes.events.as_ref().map(choices),
        }
    }
}

impl<'p> Shapes<'p> {
    pub fn new(program: &'p Program) -> Self {
        let sources = (0..program.shapes.len()).map(|source| SourceShapes::new(program, source)).collect();
        Self { program, sources, key_fields: program.key_fields(), shard_fields: Vec::new() }
    }

    /// Has it pick shards for these groups.
    pub fn with_shards(self, groups: &[RuleGroup]) -> Self {
        let fields = |group: &RuleGroup| {
            let of = |event: usize| {
                let own = group.shard_key.as_ref().and_then(|key| key.get(&EventId(event))).into_iter().flatten();
                own.map(|&at| (at, self.program.events[event].fields[at].ty == Type::Str)).collect()
            };
            (0..self.program.events.len()).map(of).collect()
        };
        Self { shard_fields: groups.iter().map(fields).collect(), ..self }
    }

    #[inline(always)]
    fn shaped<'a>(&self, mut subject: Subject<'a, '_>, r: &mut Reading<'a>) -> Decoded<Event<'a>> {
        let (mut prefix, own) = (Ok(&mut [][..]), &self.sources[r.source]);
        if let Some(choices) = &own.prefix {
            let Some((shape, filled, end)) = self.find(choices, subject, &[], r) else { return Ok(None) };
            (r.rest, r.alternative) = (end, shape);
            (prefix, subject.text) = (filled, trim_start(subject.text.get(r.rest..).unwrap_or_default()));
        }
        let before = prefix.as_deref().unwrap_or_default();
        let Some(choices) = &own.events else { return Ok(None) };
        let Some((shape, filled, _)) = self.find(choices, subject, before, r) else { return Ok(None) };
        let Some(kind) = choices.1[shape].shape.event else { return Ok(None) };
        Ok(Some(Event { kind: kind.0, fields: prefix.and(filled)? }))
    }

    /// Finds the first shape that matches, and returns its number, its fields and its end.
    #[inline(always)]
    fn find<'a>(
        &self,
        (steps, shapes): &Choices,
        subject: Subject<'a, '_>,
        prefix: &[Field<'a>],
        r: &mut Reading<'a>,
    ) -> Option<(usize, Filled<'a>, usize)> {
        let (mut found, mut stamp, (arena, cells)) = (None, NO_STAMP, (r.arena, subject.cells));
        let given = (r.origin, r.envelope());
        steps.find(
            subject,
            r.stamps,
            #[inline(always)]
            |number, captures: &[Field<'a>], end, stamps: &mut Stamps| {
                let (fills, mut is_done) = (&shapes[number], true);
                let fields = arena.alloc_slice_fill_iter(fills.sources.iter().map(|source| {
                    source.quickly(prefix, captures, cells).unwrap_or_else(|| {
                        is_done = false;
                        Field::int(NO_STAMP)
                    })
                }));
                let filled = if is_done {
                    Ok(())
                } else {
                    self.fill_rest(fills, fields, (captures, cells), given, stamps, arena)
                };
                let Some(filled) = filled.map_or_else(|problem| problem.map(Err), |()| Some(Ok(()))) else {
                    return false;
                };
                // The timestamp counts even if another field cannot be read.
                stamp = fills.stamp.map_or(NO_STAMP, |at| fields[at].word);
                match fills.recalled {
                    None => {}
                    Some(&(Fill::Stamp(capture) | Fill::Text { capture, .. })) => stamps.recall(captures[capture].text),
                    Some(&Fill::Key(key)) => stamps.recall(cells[key].unwrap_or_default()),
                    Some(_) => _ = stamps.of_envelope(stamp),
                }
                found = Some((number, filled.map(|()| fields), end));
                true
            },
        );
        if stamp != NO_STAMP {
            r.stamped(stamp);
        }
        found
    }

    /// Reads the fields that take more than a copy. An error without a problem to name means that the shape does not fit.
    #[inline(never)]
    fn fill_rest<'a>(
        &self,
        Fills { shape, sources, .. }: &Fills,
        fields: &mut [Field<'a>],
        (captures, cells): (&[Field<'a>], &[Option<&'a [u8]>]),
        (origin, envelope): (&'a [u8], i64),
        stamps: &mut Stamps,
        arena: &'a Arena,
    ) -> Result<(), Option<Unreadable>> {
        let (start, mut problem) = (fields.len() - shape.fills.len(), None);
        for ((fill, variable), at) in shape.fills.iter().zip(self.program.own_fields(shape)).zip(start..) {
            let value = match fill {
                _ if sources[at].quickly(&[], captures, cells).is_some() => continue,
                Fill::Fixed(value) => {
                    Ok(Field { word: Field::of(value).word, text: arena.alloc_slice_copy(Field::of(value).text) })
                }
                Fill::Origin => Ok(Field::text(origin)),
                Fill::Envelope => Ok(Field::int(stamps.of_envelope(envelope))),
                _ => self.fill(fill, variable, captures, cells, stamps),
            };
            match value {
                _ if matches!(fill, Fill::Text { .. }) && field::is_misshapen(&value) => return Err(None),
                Ok(value) => fields[at] = value,
                Err(unreadable) => _ = problem.get_or_insert(unreadable),
            }
        }
        problem.map_or(Ok(()), |unreadable| Err(Some(unreadable)))
    }

    #[inline]
    fn fill<'a>(
        &self,
        fill: &Fill,
        variable: &Variable,
        captures: &[Field<'a>],
        cells: &[Option<&'a [u8]>],
        stamps: &mut Stamps,
    ) -> Result<Field<'a>, Unreadable> {
        let Variable { name, ty } = variable;
        match *fill {
            Fill::Digits(capture) => ranged(name, ty, field::digits(name, digits(captures[capture]))?),
            Fill::Stamp(capture) => field::stamp(
                name,
                Stamp {
                    text: captures[capture].text,
                    value: Some(captures[capture].word).filter(|&time| time != NO_STAMP),
                },
            )
            .map(Field::int),
            Fill::Text { capture, any_case } => {
                read(self.program, name, ty, captures[capture].text, Some(any_case), stamps)
            }
            Fill::Key(key) if ty.is_optional() => {
                read(self.program, name, ty, cells[key].unwrap_or_default(), None, stamps)
            }
            Fill::Key(key) => read(self.program, name, ty, field::present(name, cells[key])?, None, stamps),
            Fill::Fixed(_) | Fill::Origin | Fill::Envelope => unreachable!("a fill from the record"),
        }
    }
}

/// Reads the text of the field `name`. `any_case` is `None` outside a template, where only a `bool` may have any case.
#[inline]
fn read<'a>(
    program: &Program,
    name: &str,
    ty: &Type,
    text: &'a [u8],
    any_case: Option<bool>,
    stamps: &mut Stamps,
) -> Result<Field<'a>, Unreadable> {
    Ok(match ty {
        Type::Int | Type::Range(..) => ranged(name, ty, field::int(name, text)?)?,
        Type::Hex => Field::int(field::hex(name, text)?),
        Type::Float => Field::float(field::float(name, text)?),
        Type::Bool => Field::int(field::bool(name, text, any_case.unwrap_or(true))?.into()),
        Type::Time => Field::int(field::time(name, text, stamps)?),
        Type::Duration => Field::int(field::duration(name, text)?),
        Type::Enum(id) | Type::Symmetric(id) => {
            Field::int(field::word(name, text, &program.enums[id.0].values, any_case.unwrap_or(false))? as i64)
        }
        Type::Optional(ty) => {
            Field::optional(field::optional(Some(text), |text| read(program, name, ty, text, any_case, stamps))?)
        }
        Type::List(item) if program.is_array(ty) => {
            Field::text(field::list(text, |text| read(program, name, item, text, None, stamps))?)
        }
        _ => Field::text(text),
    })
}

/// Whether a text that a template has captured is no value of its field's type at all.
pub fn is_misshapen(program: &Program, format: &StampFormat, variable: &Variable, text: &[u8]) -> bool {
    field::is_misshapen(&read(
        program,
        &variable.name,
        &variable.ty,
        text,
        Some(false),
        &mut Stamps::new(format.clone()),
    ))
}

#[inline]
fn ranged<'a>(name: &str, ty: &Type, value: i64) -> Result<Field<'a>, Unreadable> {
    match *ty {
        Type::Range(low, high) => field::within(name, value, low, high).map(Field::int),
        _ => Ok(Field::int(value)),
    }
}

#[inline(always)]
fn digits(Field { word, text }: Field<'_>) -> Digits<'_> {
    Digits { text, value: word }
}

/// Words are short, and a call to `memcmp` costs more than comparing them here.
#[inline(always)]
fn starts_with(text: &[u8], start: &[u8]) -> bool {
    match *start {
        [only] => text.first() == Some(&only),
        [first, second] => text.first_chunk() == Some(&[first, second]),
        [first, _, _] => text.first() == Some(&first) && text.get(1..3) == start.get(1..3),
        _ => text.get(..start.len()).is_some_and(|found| ops::same(found, start)),
    }
}

impl LineTests for Shapes<'_> {
    #[inline(always)]
    fn ignores(&self, source: usize, text: &[u8]) -> bool {
        self.sources[source].ignore.as_ref().is_some_and(|test| test.passes(text))
    }

    fn continues(&self, source: usize, text: &[u8]) -> bool {
        self.sources[source].continuation.as_ref().is_some_and(|test| test.passes(text))
    }

    fn prefix_end(&self, source: usize, text: &[u8], stamps: &mut Stamps) -> Option<usize> {
        let mut end = None;
        self.sources[source]
            .prefix_test
            .as_ref()?
            .find(Subject { text, cells: &[] }, stamps, |_, _, at, _| end.replace(at).is_none());
        end
    }
}

impl Decoder for Shapes<'_> {
    type Event<'a> = Event<'a>;

    #[inline]
    fn kind(&self, event: &Event) -> usize {
        event.kind
    }

    #[inline(always)]
    fn text<'a>(&self, text: &'a [u8], r: &mut Reading<'a>) -> Decoded<Event<'a>> {
        self.shaped(Subject { text, cells: &[] }, r)
    }

    fn keyed<'a>(&self, cells: &[Option<&'a [u8]>], r: &mut Reading<'a>) -> Decoded<Event<'a>> {
        self.shaped(Subject { text: &[], cells }, r)
    }

    #[inline]
    fn plain<'a>(&self, kind: usize, row: &mut impl Plain<'a>, r: &mut Reading<'a>) -> Decoded<Event<'a>> {
        let (variables, arena) = (&self.program.events[kind].fields, r.arena);
        let fields = arena.alloc_slice_fill_copy(variables.len(), Field::int(0));
        for (value, variable) in fields.iter_mut().zip(variables) {
            match variable.ty {
                Type::Int => value.word = row.int(&variable.name)?,
                Type::Time => {
                    let time = row.time(&variable.name, r)?;
                    value.word = if variable.is_stamp() { r.stamped(time) } else { time };
                }
                Type::Range(..) => *value = ranged(&variable.name, &variable.ty, row.int(&variable.name)?)?,
                ref ty => {
                    let name = &variable.name;
                    let text = if ty.is_optional() { row.optional(name).unwrap_or_default() } else { row.text(name)? };
                    *value = read(self.program, name, ty, text, None, r.stamps)?;
                }
            }
        }
        Ok(Some(Event { kind, fields }))
    }

    fn keys(&self, event: &Event, visit: &mut dyn FnMut(Value)) {
        for &(_, at) in self.key_fields.range((EventId(event.kind), 0)..(EventId(event.kind + 1), 0)) {
            let ty = &self.program.events[event.kind].fields[at].ty;
            visit(event.fields[at].to_datum(ty).shown(ty, &self.program.enums));
        }
    }

    #[inline(always)]
    fn shard(&self, group: usize, event: &Event) -> Option<u32> {
        // An int may still have its digits as its text, and `007` must go where `7` does.
        let mix = |hash: Option<u32>, &(at, is_text): &(usize, bool)| match event.fields[at] {
            Field { text, .. } if is_text => Some(shard_hash((hash.unwrap_or(0), text))),
            Field { word, .. } => Some(shard_hash((hash.unwrap_or(0), word))),
        };
        self.shard_fields[group][event.kind].iter().fold(None, mix)
    }

    fn place(&self, event: &mut Event, calendar: &Calendar) {
        for (value, variable) in event.fields.iter_mut().zip(&self.program.events[event.kind].fields) {
            if variable.ty == Type::Time || *variable.ty.required() == Type::Time && !value.text.is_empty() {
                value.word = calendar.place(value.word);
            }
        }
    }
}
