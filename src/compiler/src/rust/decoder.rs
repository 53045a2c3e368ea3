//! The enum of events, and the decoder. Every field is validated; only those that rules read are stored.

use codegen::{Impl, Scope};
use tracemon_runtime::read::{Form, StampFormat};

use super::Writer;
use super::code::{self, block, construct, hot, identifier, method};
use crate::automata::{Datum, EventId, Fill, Matcher, Piece, Shape, Type, Variable};

/// The most reads of a plain field that are copied into the loop over each kind of trace.
const MAX_INLINE_READS: usize = 60;

impl Writer<'_> {
    pub fn events(&self) -> impl Iterator<Item = EventId> + use<> {
        (0..self.program.events.len()).map(EventId)
    }

    fn stored_fields(&self, event: EventId) -> impl Iterator<Item = (usize, &Variable)> {
        self.program.events[event.0].fields.iter().enumerate().filter(move |(at, _)| self.is_stored(event, *at))
    }

    fn field_type(&self, ty: &Type) -> String {
        if *ty == Type::Str { "&'a [u8]".into() } else { self.ty(ty) }
    }

    pub fn event_enum(&self, scope: &mut Scope) {
        let has_text = self.events().any(|event| self.stored_fields(event).any(|(_, field)| field.ty == Type::Str));
        let item = scope.new_enum(if has_text { "Event<'a>" } else { "Fields" }).vis("pub").derive("Clone, Copy");
        item.doc("The events, with the fields that rules read.");
        for event in self.events() {
            let fields =
                self.stored_fields(event).map(|(_, field)| (identifier(&field.name), self.field_type(&field.ty)));
            code::variant(item, &identifier(&self.program.events[event.0].name), fields);
        }
        if !has_text {
            scope.raw("pub type Event<'a> = Fields;");
        }
    }

    pub fn decoder(&self, scope: &mut Scope) {
        scope.new_struct("Shapes").doc("Turns records into events.");
        let (shapes, tests) = (&self.program.shapes, scope.new_impl("Shapes").impl_trait("LineTests"));
        for (name, matcher) in [("ignores", &shapes.ignore), ("continues", &shapes.continuation)] {
            matcher
                .iter()
                .for_each(|matcher| hot(tests, &format!("{name}(text: &[u8]) -> bool"), self.line_test(matcher)));
        }

        let item = scope.new_impl("Shapes").impl_trait("Decoder").associate_type("Event<'a>", "Event<'a>");
        let form = self.program.outline.schema.form;
        for (name, is_needed) in [
            ("READS_TEXT", form == Form::Text),
            ("READS_KEYS", matches!(form, Form::Csv | Form::Json)),
            ("READS_PLAIN", matches!(form, Form::Plain(_))),
            ("JOINS", shapes.continuation.is_some()),
        ] {
            item.associate_const(name, "bool", is_needed.to_string(), "");
        }
        let kinds = self.events().map(|event| format!("{} => {},", self.any_of([event]), event.0));
        hot(item, "kind(event: &Event) -> usize", [block("match *event", kinds)]);
        self.place(item);
        let Some((matcher, shapes)) = &shapes.events else { return self.plain(item) };
        let is_text = form == Form::Text;
        let (name, subject, ty) =
            if is_text { ("text", "text", "&'a [u8]") } else { ("keyed", "cells", "&[Option<&'a [u8]>]") };
        let mut body = Vec::new();
        if self.program.shapes.prefix.is_some() {
            body.push(format!("let Some(prefix) = prefix({subject}, r).transpose() else {{ return Ok(None) }};"));
            body.extend(is_text.then(|| "let text = template::trim_start(&text[r.rest..]);".into()));
        }
        body.extend(self.shapes(matcher, shapes));
        method(item, &format!("{name}<'a>({subject}: {ty}; r: &mut Reading<'a>) -> Decoded<Event<'a>>"), body)
            .attr("inline(always)");

        if let Some((matcher, shapes)) = &self.program.shapes.prefix {
            let fields: Vec<String> =
                self.program.shapes.prefix_fields.iter().map(|field| self.field_type(&field.ty) + ",").collect();
            let function = scope.new_fn("prefix").doc("The fields of the prefix.").attr("inline(always)").generic("'a");
            function.arg(subject, ty).arg("r", "&mut Reading<'a>").ret(format!("Decoded<({})>", fields.join(" ")));
            function.line(self.shapes(matcher, shapes).join("\n"));
        }
    }

    fn line_test(&self, matcher: &Matcher) -> Vec<String> {
        let stamps = matcher.any(&|piece| matches!(piece, Piece::Time { .. })).then(|| {
            let format = match &self.program.outline.schema.timestamps {
                StampFormat::Strftime { format, .. } => {
                    format!("strftime({format:?}).expect(\"a format that was checked\")")
                }
                other => format!("{other:?}"),
            };
            format!(
                "let mut stamps = Stamps::new({}.clone());",
                self.shared("StampFormat".into(), format!("StampFormat::{format}"))
            )
        });
        let matching = self.matcher(matcher, "stamps", &|_, _| vec!["return true;".into()]);
        stamps.into_iter().chain(matching).chain(["false".into()]).collect()
    }

    fn shapes(&self, matcher: &Matcher, shapes: &[Shape]) -> Vec<String> {
        let mut lines = self.matcher(matcher, "r.stamps", &|number, turn_down| self.found(&shapes[number], turn_down));
        lines.push("Ok(None)".into());
        lines
    }

    /// Reads the fields of a shape that has matched, and returns its event or its prefix.
    fn found(&self, shape: &Shape, turn_down: &str) -> Vec<String> {
        let prefix = &self.program.shapes.prefix_fields;
        let source = format!("{}:{}", self.file_name(shape.span.file), self.sources.line(shape.span));
        // A mismatch is known before anything is noted, and the stamp is noted even if another field is unreadable.
        let (mut mismatches, mut stamp, mut reads) = (Vec::new(), Vec::new(), Vec::new());
        for (fill, field) in shape.fills.iter().zip(self.program.own_fields(shape)) {
            let (name, mut read) = (format!("e_{}", field.name), self.fill(fill, field));
            if let (Fill::Text { .. }, Err(call)) = (fill, &mut read) {
                mismatches.push(format!("let {name} = {};", std::mem::replace(call, name.clone())));
                mismatches.push(format!("if field::is_misshapen(&{name}) {{ {turn_down} }}"));
            }
            if let Some(call) = read.as_mut().err().filter(|_| field.is_stamp()) {
                stamp.push(format!(
                    "let {name} = {}.map(|time| r.stamped(time));",
                    std::mem::replace(call, name.clone())
                ));
            }
            reads.push(format!("let {name} = {};", read.unwrap_or_else(|call| call + "?")));
        }
        let all: String = prefix.iter().map(|field| format!("e_{}, ", field.name)).collect();
        let (before, value) = match shape.event {
            Some(event) => (
                self.program.shapes.prefix.as_ref().map(|_| format!("let ({}) = prefix?;", all.trim_end())),
                self.event(event),
            ),
            None => (Some("r.rest = at;".into()), format!("({})", all.trim_end())),
        };
        let comment = format!("// {source}: {}", code::comment(&self.sources.condensed(shape.span)));
        [
            vec![comment],
            mismatches,
            stamp,
            before.into_iter().collect(),
            reads,
            vec![format!("return Ok(Some({value}));")],
        ]
        .concat()
    }

    pub fn event(&self, event: EventId) -> String {
        let fields = self.stored_fields(event).map(|(_, field)| (identifier(&field.name), format!("e_{}", field.name)));
        construct(&self.variant(event), fields, &self.variant(event))
    }

    /// The field's value; or as `Err`, a `Result` of it.
    fn fill(&self, fill: &Fill, field: &Variable) -> Result<String, String> {
        let name = &field.name;
        match fill {
            Fill::Digits(capture) => Err(ranged(field, format!("field::digits({name:?}, c{capture})"))),
            Fill::Stamp(capture) => Err(format!("field::stamp({name:?}, c{capture})")),
            Fill::Text { capture, any_case } => self.read(field, &format!("c{capture}"), Some(*any_case)),
            Fill::Key(key) => {
                let cell = format!("field::present({name:?}, cells[{key}])");
                Err(self
                    .read(field, "text", None)
                    .map_or_else(|read| format!("{cell}.and_then(|text| {read})"), |_| cell.clone()))
            }
            Fill::Fixed(Datum::Str(text)) => Ok(format!("{}.as_slice()", code::bytes(text))),
            Fill::Fixed(value) => Ok(self.literal(value, &field.ty)),
        }
    }

    /// Reads `text` as the field's type. `any_case` is `None` outside a template, where only a `bool` may have any case.
    fn read(&self, field: &Variable, text: &str, any_case: Option<bool>) -> Result<String, String> {
        let (name, ty) = (&field.name, self.ty(&field.ty));
        Err(match field.ty {
            Type::Int | Type::Range(..) => ranged(field, format!("field::int({name:?}, {text})")),
            Type::Float => format!("field::float({name:?}, {text})"),
            Type::Bool => format!("field::bool({name:?}, {text}, {})", any_case.unwrap_or(true)),
            Type::Time => format!("field::time({name:?}, {text}, r.stamps)"),
            Type::Duration => format!("field::duration({name:?}, {text})"),
            Type::Enum(_) | Type::Symmetric(_) => format!(
                "field::word({name:?}, {text}, &{ty}_WORDS, {}).map(|at| {ty}_ALL[at])",
                any_case.unwrap_or(false)
            ),
            _ => return Ok(text.into()),
        })
    }

    /// Events whose fields are declared alike share the code that reads them, which spares a jump on each record.
    fn plain(&self, item: &mut Impl) {
        let read = |field: &Variable| {
            let name = &field.name;
            let value = match field.ty {
                Type::Int | Type::Range(..) => ranged(field, format!("row.int({name:?})")) + "?",
                Type::Time if field.is_stamp() => format!("row.time({name:?}, r).map(|time| r.stamped(time))?"),
                Type::Time => format!("row.time({name:?}, r)?"),
                _ => self.read(field, &format!("row.text({name:?})?"), None).unwrap_or_else(|call| call + "?"),
            };
            format!("let e_{name} = {value};")
        };
        let arm = |(fields, events): &(&Vec<Variable>, Vec<EventId>)| {
            let each = events.iter().map(|&event| format!("{} => {},", event.0, self.event(event)));
            let built = match events[..] {
                [only] => self.event(only),
                _ => block("match kind", each.chain(["_ => return Ok(None),".into()])),
            };
            let kinds = code::alternatives(events.iter().map(|event| event.0.to_string()).collect());
            block(&format!("{kinds} =>"), fields.iter().map(read).chain([built]))
        };
        let groups = super::grouped(self.events(), |event| &self.program.events[event.0].fields);
        let event = block("let event = match kind", groups.iter().map(arm).chain(["_ => return Ok(None),".into()]));
        let signature = "plain<'a>(kind: usize; row: &mut impl Plain<'a>; r: &mut Reading<'a>) -> Decoded<Event<'a>>";
        let is_long = groups.iter().map(|(fields, _)| fields.len()).sum::<usize>() > MAX_INLINE_READS;
        method(item, signature, [event + ";", "Ok(Some(event))".into()]).attr(code::inline(!is_long));
    }

    fn place(&self, item: &mut Impl) {
        let times = |event| {
            self.stored_fields(event).filter(|(_, field)| field.ty == Type::Time).map(move |(_, field)| (event, field))
        };
        let place = |(event, Variable { name, .. }): (EventId, &Variable)| {
            block(
                &format!("if let {} {{ {}: e_{name}, .. }} = event", self.variant(event), identifier(name)),
                [format!("*e_{name} = calendar.place(*e_{name});")],
            )
        };
        let body: Vec<String> = self.events().flat_map(times).map(place).collect();
        if !body.is_empty() {
            method(item, "place(event: &mut Event; calendar: &Calendar)", body);
        }
    }
}

/// `read`, with the check that the field's range calls for.
fn ranged(field: &Variable, read: String) -> String {
    match field.ty {
        Type::Range(low, high) => {
            format!("{read}.and_then(|value| field::within({:?}, value, {low}, {high}))", field.name)
        }
        _ => read,
    }
}
