//! Records to events.

use smallvec::SmallVec;
use tracemon_compiler::Program;
use tracemon_compiler::automata::{Fill, Piece, Shape, Type, Variable};
use tracemon_compiler::eval::{Datum, Field};
use tracemon_runtime::read::{
    Calendar, Decoded, Decoder, LineTests, Plain, Reading, Stamp, StampFormat, Stamps, Unreadable, field,
};
use tracemon_runtime::template::{Digits, trim_start};

use super::matcher::{Capture, Node, Subject};

pub struct Event<'a> {
    pub kind: usize,
    pub fields: &'a mut [Field<'a>],
}

/// The shapes of one program.
pub struct Shapes<'p> {
    program: &'p Program,
    ignore: Option<LineTest<'p>>,
    continuation: Option<LineTest<'p>>,
    prefix: Option<(Node<'p>, &'p [Shape])>,
    events: Option<(Node<'p>, &'p [Shape])>,
}

/// A matcher, and the format of its stamps. One that has none gets the format that costs nothing to copy.
type LineTest<'p> = (Node<'p>, StampFormat);

type Fields<'a> = SmallVec<[Field<'a>; 8]>;

impl<'p> Shapes<'p> {
    pub fn new(program: &'p Program) -> Self {
        let shapes = &program.shapes;
        let line_test = |matcher: &'p tracemon_compiler::automata::Matcher| {
            let has_time = matcher.any(&|piece| matches!(piece, Piece::Time { .. }));
            (
                Node::new(matcher),
                if has_time { program.outline.schema.timestamps.clone() } else { StampFormat::Standard },
            )
        };
        Self {
            program,
            ignore: shapes.ignore.as_ref().map(line_test),
            continuation: shapes.continuation.as_ref().map(line_test),
            prefix: shapes.prefix.as_ref().map(|(matcher, shapes)| (Node::new(matcher), &shapes[..])),
            events: shapes.events.as_ref().map(|(matcher, shapes)| (Node::new(matcher), &shapes[..])),
        }
    }

    fn shaped<'a>(&self, mut subject: Subject<'a, '_>, r: &mut Reading<'a>) -> Decoded<Event<'a>> {
        let (mut fields, mut prefix) = (Fields::new(), Ok(()));
        if let Some(shapes) = &self.prefix {
            let Some((_, filled)) = self.find(shapes, subject, &mut fields, r) else { return Ok(None) };
            (prefix, subject.text) = (filled, trim_start(subject.text.get(r.rest..).unwrap_or_default()));
        }
        let found = self.events.as_ref().and_then(|shapes| self.find(shapes, subject, &mut fields, r));
        let Some((Shape { event: Some(event), .. }, filled)) = found else { return Ok(None) };
        prefix.and(filled)?;
        Ok(Some(Event { kind: event.0, fields: r.arena.alloc_slice_copy(&fields) }))
    }

    /// Finds the first shape that matches, and adds its fields. Of several problems the first field's is reported.
    #[inline]
    fn find<'a>(
        &self,
        (node, shapes): &(Node, &'p [Shape]),
        subject: Subject<'a, '_>,
        fields: &mut Fields<'a>,
        r: &mut Reading<'a>,
    ) -> Option<(&'p Shape, Result<(), Unreadable>)> {
        let (before, mut found) = (fields.len(), None);
        let Reading { stamps, arena, stamp, rest } = r;
        node.find(subject, stamps, |number, captures, end, stamps| {
            let (shape, mut filled, mut own_stamp) = (&shapes[number], Ok(()), *stamp);
            let all =
                shape.event.map_or(&self.program.shapes.prefix_fields, |event| &self.program.events[event.0].fields);
            fields.truncate(before);
            for (fill, variable) in shape.fills.iter().zip(&all[all.len() - shape.fills.len()..]) {
                let read = match fill {
                    Fill::Fixed(Datum::Str(text)) => Ok(Field::Str(arena.alloc_slice_copy(text))),
                    _ => self.fill(fill, variable, captures, subject.cells, stamps),
                };
                match read {
                    _ if matches!(fill, Fill::Text { .. }) && field::is_misshapen(&read) => return false,
                    Ok(Field::Int(time)) if variable.is_stamp() => {
                        own_stamp = time;
                        fields.push(Field::Int(time));
                    }
                    Ok(value) => fields.push(value),
                    Err(unreadable) => filled = filled.and(Err(unreadable)),
                }
            }
            (*stamp, *rest, found) = (own_stamp, end, Some((shape, filled)));
            true
        });
        found
    }

    #[inline]
    fn fill<'a>(
        &self,
        fill: &Fill,
        variable: &Variable,
        captures: &[Capture<'a>],
        cells: &[Option<&'a [u8]>],
        stamps: &mut Stamps,
    ) -> Result<Field<'a>, Unreadable> {
        let name = &variable.name;
        match *fill {
            Fill::Digits(capture) => {
                let (text, value) = captures[capture];
                ranged(variable, field::digits(name, Digits { text, value: value.unwrap_or_default() })?)
            }
            Fill::Stamp(capture) => {
                field::stamp(name, Stamp { text: captures[capture].0, value: captures[capture].1 }).map(Field::Int)
            }
            Fill::Text { capture, any_case } => self.read(variable, captures[capture].0, Some(any_case), stamps),
            Fill::Key(key) => self.read(variable, field::present(name, cells[key])?, None, stamps),
            Fill::Fixed(Datum::Float(value)) => Ok(Field::Float(value)),
            Fill::Fixed(ref value) => Ok(Field::Int(value.int())),
        }
    }

    /// Reads a field's text. `any_case` is `None` outside a template, where only a `bool` may have any case.
    #[inline]
    fn read<'a>(
        &self,
        variable: &Variable,
        text: &'a [u8],
        any_case: Option<bool>,
        stamps: &mut Stamps,
    ) -> Result<Field<'a>, Unreadable> {
        let name = &variable.name;
        Ok(match variable.ty {
            Type::Int | Type::Range(..) => ranged(variable, field::int(name, text)?)?,
            Type::Float => Field::Float(field::float(name, text)?),
            Type::Bool => Field::Int(field::bool(name, text, any_case.unwrap_or(true))?.into()),
            Type::Time => Field::Int(field::time(name, text, stamps)?),
            Type::Duration => Field::Int(field::duration(name, text)?),
            Type::Enum(id) | Type::Symmetric(id) => {
                Field::Int(field::word(name, text, &self.program.enums[id.0].values, any_case.unwrap_or(false))? as i64)
            }
            _ => Field::Str(text),
        })
    }
}

#[inline]
fn ranged<'a>(variable: &Variable, value: i64) -> Result<Field<'a>, Unreadable> {
    match variable.ty {
        Type::Range(low, high) => field::within(&variable.name, value, low, high).map(Field::Int),
        _ => Ok(Field::Int(value)),
    }
}

#[inline]
fn passes(test: Option<&LineTest>, text: &[u8]) -> bool {
    test.is_some_and(|(node, format)| {
        node.find(Subject { text, cells: &[] }, &mut Stamps::new(format.clone()), |_, _, _, _| true)
    })
}

impl LineTests for Shapes<'_> {
    #[inline]
    fn ignores(&self, text: &[u8]) -> bool {
        passes(self.ignore.as_ref(), text)
    }

    fn continues(&self, text: &[u8]) -> bool {
        passes(self.continuation.as_ref(), text)
    }
}

impl Decoder for Shapes<'_> {
    type Event<'a> = Event<'a>;

    #[inline]
    fn kind(&self, event: &Event) -> usize {
        event.kind
    }

    fn text<'a>(&self, text: &'a [u8], r: &mut Reading<'a>) -> Decoded<Event<'a>> {
        self.shaped(Subject { text, cells: &[] }, r)
    }

    fn keyed<'a>(&self, cells: &[Option<&'a [u8]>], r: &mut Reading<'a>) -> Decoded<Event<'a>> {
        self.shaped(Subject { text: &[], cells }, r)
    }

    #[inline]
    fn plain<'a>(&self, kind: usize, row: &mut impl Plain<'a>, r: &mut Reading<'a>) -> Decoded<Event<'a>> {
        let events = &self.program.events;
        let fields = r.arena.alloc_slice_fill_copy(events[kind].fields.len(), Field::Int(0));
        for (value, variable) in fields.iter_mut().zip(&events[kind].fields) {
            *value = match variable.ty {
                Type::Int | Type::Range(..) => ranged(variable, row.int(&variable.name)?)?,
                Type::Time => {
                    let time = row.time(&variable.name, r)?;
                    Field::Int(if variable.is_stamp() { r.stamped(time) } else { time })
                }
                _ => self.read(variable, row.text(&variable.name)?, None, r.stamps)?,
            };
        }
        Ok(Some(Event { kind, fields }))
    }

    fn place(&self, event: &mut Event, calendar: &Calendar) {
        for (value, variable) in event.fields.iter_mut().zip(&self.program.events[event.kind].fields) {
            if variable.ty == Type::Time {
                *value = Field::Int(calendar.place(value.int()));
            }
        }
    }
}
