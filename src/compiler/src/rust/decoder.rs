//! The enum of events, and the decoder. Every field is validated; only those that rules read are stored.

use codegen::{Impl, Scope};
use tracemon_runtime::read::{Form, Schema, StampFormat};

use super::Writer;
use super::code::{self, block, construct, hot, identifier, method};
use super::value::{self, Code};
use crate::automata::{Datum, EventId, Fill, Matcher, Piece, Shape, Shapes, Type, Variable};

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
        match ty {
            Type::Str | Type::List(_) => "&'a [u8]".into(),
            Type::Optional(value) => format!("Option<{}>", self.field_type(value)),
            _ => self.ty(ty),
        }
    }

    /// The value of a field that a pattern on its event has bound.
    pub fn field(&self, Variable { name, ty }: &Variable) -> Code {
        let owned = |text: String| Code::new(text, value::Form::Owned, ty);
        match ty {
            Type::List(member) => {
                let each = self
                    .read(name, member, "text", None)
                    .map_or_else(|read| format!("flat_map(|text| {read})"), |_| "map(Text::new)".into());
                owned(format!("field::members(e_{name}).{each}.collect::<{}>()", self.ty(ty)))
            }
            Type::Optional(value) if **value == Type::Str => owned(format!("e_{name}.map(Text::new)")),
            Type::Optional(_) => owned(format!("e_{name}")),
            _ => Code::new(format!("e_{name}"), value::Form::Bytes, ty),
        }
    }

    pub fn event_enum(&self, scope: &mut Scope) {
        let has_text = self
            .events()
            .any(|event| self.stored_fields(event).any(|(_, field)| self.field_type(&field.ty).contains('&')));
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
        self.line_tests(scope.new_impl("Shapes").impl_trait("LineTests"));

        let item = scope.new_impl("Shapes").impl_trait("Decoder").associate_type("Event<'a>", "Event<'a>");
        let any = |test: fn(&Schema) -> bool| self.program.outline.sources.iter().any(test);
        let is_plain = any(|schema| matches!(schema.form, Form::Plain(_)));
        for (name, is_needed) in [
            ("READS_TEXT", any(|schema| schema.form == Form::Text)),
            ("READS_KEYS", any(|schema| schema.form.has_keys())),
            ("READS_PLAIN", is_plain),
            ("JOINS", any(|schema| schema.has_continuation)),
            ("READS_ENVELOPE", any(|schema| schema.reads_envelope)),
        ] {
            item.associate_const(name, "bool", is_needed.to_string(), "");
        }
        let kinds = self.events().map(|event| format!("{} => {},", self.any_of([event]), event.0));
        hot(item, "kind(event: &Event) -> usize", [block("match *event", kinds)]);
        self.keys(item);
        self.shard(item);
        self.place(item);
        if is_plain {
            self.plain(item);
        }
        for (name, is_text) in [("text", true), ("keyed", false)] {
            let (subject, ty) = subject(is_text);
            let body = self.by_source("r.source", "Ok(None)", |schema, shapes| {
                let (matcher, all) = shapes.events.as_ref().filter(|_| (schema.form == Form::Text) == is_text)?;
                let mut body = Vec::new();
                if shapes.prefix.is_some() {
                    let prefix = prefix_function(schema);
                    body.push(format!(
                        "let Some(prefix) = {prefix}({subject}, r).transpose() else {{ return Ok(None) }};"
                    ));
                    body.extend(is_text.then(|| "let text = template::trim_start(&text[r.rest..]);".into()));
                }
                Some([body, self.shapes(matcher, all)].concat())
            });
            let signature = format!("{name}<'a>({subject}: {ty}; r: &mut Reading<'a>) -> Decoded<Event<'a>>");
            body.into_iter().for_each(|body| hot(item, &signature, body));
        }

        for (schema, own) in self.program.outline.sources.iter().zip(&self.program.shapes) {
            let (Some((matcher, shapes)), (subject, ty)) = (&own.prefix, subject(schema.form == Form::Text)) else {
                continue;
            };
            let fields: Vec<String> = own.prefix_fields.iter().map(|field| self.field_type(&field.ty) + ",").collect();
            let function =
                scope.new_fn(prefix_function(schema)).doc("The fields of the prefix.").attr("inline(always)");
            function
                .generic("'a")
                .arg(subject, ty)
                .arg("r", "&mut Reading<'a>")
                .ret(format!("Decoded<({})>", fields.join(" ")));
            function.line(self.shapes(matcher, shapes).join("\n"));
        }
    }

    /// A body that runs the code of the source with the number `source`, unless no source has any.
    fn by_source(
        &self,
        source: &str,
        otherwise: &str,
        code: impl Fn(&Schema, &Shapes) -> Option<Vec<String>>,
    ) -> Option<Vec<String>> {
        let each = self.program.outline.sources.iter().zip(&self.program.shapes);
        let mut bodies: Vec<_> = each.filter_map(|(schema, shapes)| Some((schema, code(schema, shapes)?))).collect();
        if self.program.shapes.len() == 1 || bodies.is_empty() {
            return bodies.pop().map(|only| only.1);
        }
        let arm = |(schema, body): (&Schema, _)| {
            format!("// source {}\n{}", schema.name, block(&format!("{} =>", schema.number), body))
        };
        Some(vec![block(&format!("match {source}"), bodies.into_iter().map(arm).chain([format!("_ => {otherwise},")]))])
    }

    fn line_tests(&self, item: &mut Impl) {
        let test = |schema: &Schema, matcher: &Matcher| {
            let stamps = matcher.any(&|piece| matches!(piece, Piece::Time { .. })).then(|| {
                format!(
                    "let mut stamps = Stamps::new({}.clone());",
                    self.shared("StampFormat".into(), stamp_format(&schema.timestamps))
                )
            });
            let matching = self.matcher(matcher, schema.number, "stamps", &|_, _| vec!["return true;".into()]);
            stamps.into_iter().chain(matching).chain(["false".into()]).collect()
        };
        let ignores = self.by_source("source", "false", |schema, shapes| Some(test(schema, shapes.ignore.as_ref()?)));
        let continues =
            self.by_source("source", "false", |schema, shapes| Some(test(schema, shapes.continuation.as_ref()?)));
        let prefix_end = self.by_source("source", "None", |schema, shapes| {
            let matching = self.matcher(shapes.prefix_test.as_ref()?, schema.number, "stamps", &|_, _| {
                vec!["return Some(at);".into()]
            });
            Some([matching, vec!["None".into()]].concat())
        });
        for (signature, body) in [
            ("ignores(source: usize; text: &[u8]) -> bool", ignores),
            ("continues(source: usize; text: &[u8]) -> bool", continues),
            ("prefix_end(source: usize; text: &[u8]; stamps: &mut Stamps) -> Option<usize>", prefix_end),
        ] {
            body.into_iter().for_each(|body| hot(item, signature, body));
        }
    }

    fn keys(&self, item: &mut Impl) {
        let visit = |(event, at): (EventId, usize)| {
            let field @ Variable { name, ty } = &self.program.events[event.0].fields[at];
            let pattern = format!("if let {} {{ {}: e_{name}, .. }} = *event", self.variant(event), identifier(name));
            block(&pattern, [format!("visit({});", self.shown(&self.field(field), ty))])
        };
        let body: Vec<String> = self.program.key_fields().into_iter().map(visit).collect();
        if !body.is_empty() {
            method(item, "keys(event: &Event; visit: &mut dyn FnMut(Value))", body);
        }
    }

    fn shapes(&self, matcher: &Matcher, shapes: &[Shape]) -> Vec<String> {
        let mut lines = self.matcher(matcher, shapes[0].source, "r.stamps", &|number, reject| {
            self.found(&shapes[number], number, reject)
        });
        lines.push("Ok(None)".into());
        lines
    }

    /// Reads the fields of a shape that has matched, and returns its event or its prefix.
    fn found(&self, shape: &Shape, number: usize, reject: &str) -> Vec<String> {
        let Shapes { prefix_fields: prefix, prefix: prefixes, .. } = &self.program.shapes[shape.source];
        let source = format!("{}:{}", self.file_name(shape.span.file), self.sources.line(shape.span));
        // A mismatch is known before anything is noted, and the timestamp is noted even if another field is unreadable.
        let (mut mismatches, mut stamp, mut reads) = (Vec::new(), Vec::new(), Vec::new());
        for (fill, field) in shape.fills.iter().zip(self.program.own_fields(shape)) {
            let (name, mut read) = (format!("e_{}", field.name), self.fill(fill, field));
            if let (Fill::Text { .. }, Err(call)) = (fill, &mut read) {
                mismatches.push(format!("let {name} = {};", std::mem::replace(call, name.clone())));
                mismatches.push(format!("if field::is_misshapen(&{name}) {{ {reject} }}"));
            }
            if let Some(call) = read.as_mut().err().filter(|_| field.is_stamp()) {
                let text = match fill {
                    Fill::Stamp(capture) => Some(format!("c{capture}.text")),
                    Fill::Text { capture, .. } => Some(format!("c{capture}")),
                    _ => None,
                };
                let text = text.filter(|_| self.program.reads_other_times(shape.source));
                stamp.extend(text.map(|text| format!("r.stamps.recall({text});")));
                stamp.push(format!(
                    "let {name} = {}.map(|time| r.stamped(time));",
                    std::mem::replace(call, name.clone())
                ));
            }
            reads.push(format!("let {name} = {};", read.unwrap_or_else(|call| call + "?")));
        }
        let all: String = prefix.iter().map(|field| format!("e_{}, ", field.name)).collect();
        let (before, value) = match shape.event {
            Some(event) => {
                (prefixes.as_ref().map(|_| format!("let ({}) = prefix?;", all.trim_end())), self.event(event))
            }
            None => (Some(format!("(r.rest, r.alternative) = (at, {number});")), format!("({})", all.trim_end())),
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

    /// The code for a field's value. It is `Err` if reading can fail, and that code then gives a `Result`.
    fn fill(&self, fill: &Fill, field: &Variable) -> Result<String, String> {
        let Variable { name, ty } = field;
        match fill {
            Fill::Digits(capture) => Err(ranged(name, ty, format!("field::digits({name:?}, c{capture})"))),
            Fill::Stamp(capture) => Err(format!("field::stamp({name:?}, c{capture})")),
            Fill::Text { capture, any_case } => self.read(name, ty, &format!("c{capture}"), Some(*any_case)),
            Fill::Key(key) if ty.is_optional() => Err(self.optional(name, ty, &format!("cells[{key}]"), None)),
            Fill::Key(key) => {
                let cell = format!("field::present({name:?}, cells[{key}])");
                Err(self
                    .read(name, ty, "text", None)
                    .map_or_else(|read| format!("{cell}.and_then(|text| {read})"), |_| cell.clone()))
            }
            Fill::Fixed(value) => Ok(self.fixed(value, ty)),
            Fill::Origin => Ok("r.origin".into()),
            Fill::Envelope => Ok("r.envelope_time()".into()),
        }
    }

    fn fixed(&self, value: &Datum, ty: &Type) -> String {
        match value {
            Datum::Str(text) => format!("{}.as_slice()", code::bytes(text)),
            Datum::Tuple(value) => {
                value.first().map_or("None".into(), |it| format!("Some({})", self.fixed(it, ty.required())))
            }
            _ => self.literal(value, ty),
        }
    }

    /// Reads `text` as the type of the field `name`, with a result like that of [`Self::fill`]. `any_case` is `None`
    /// outside a template, where only a `bool` may have any case.
    fn read(&self, name: &str, ty: &Type, text: &str, any_case: Option<bool>) -> Result<String, String> {
        Err(match ty {
            Type::Int | Type::Range(..) => ranged(name, ty, format!("field::int({name:?}, {text})")),
            Type::Hex => format!("field::hex({name:?}, {text})"),
            Type::Float => format!("field::float({name:?}, {text})"),
            Type::Bool => format!("field::bool({name:?}, {text}, {})", any_case.unwrap_or(true)),
            Type::Time => format!("field::time({name:?}, {text}, r.stamps)"),
            Type::Duration => format!("field::duration({name:?}, {text})"),
            Type::Enum(_) | Type::Symmetric(_) => {
                let (ty, any_case) = (self.ty(ty), any_case.unwrap_or(false));
                format!("field::word({name:?}, {text}, &{ty}_WORDS, {any_case}).map(|at| {ty}_ALL[at])")
            }
            Type::Optional(_) => self.optional(name, ty, &format!("Some({text})"), any_case),
            Type::List(member)
                if self.program.is_array(ty)
                    && let Err(read) = self.read(name, member, "text", None) =>
            {
                format!("field::list({text}, |text| {read})")
            }
            _ => return Ok(text.into()),
        })
    }

    /// Reads an optional field from `cell`, which is an `Option`.
    fn optional(&self, name: &str, ty: &Type, cell: &str, any_case: Option<bool>) -> String {
        let read = self
            .read(name, ty.required(), "text", any_case)
            .map_or_else(|read| format!("|text| {read}"), |_| "Ok".into());
        format!("field::optional({cell}, {read})")
    }

    /// Events whose fields are declared alike share the code that reads them, which spares a jump on each record.
    fn plain(&self, item: &mut Impl) {
        let read = |field: &Variable| {
            let Variable { name, ty } = field;
            let value = match ty {
                Type::Optional(_) => self.optional(name, ty, &format!("row.optional({name:?})"), None) + "?",
                Type::Int | Type::Range(..) => ranged(name, ty, format!("row.int({name:?})")) + "?",
                Type::Time if field.is_stamp() => format!("row.time({name:?}, r).map(|time| r.stamped(time))?"),
                Type::Time => format!("row.time({name:?}, r)?"),
                _ => self.read(name, ty, &format!("row.text({name:?})?"), None).unwrap_or_else(|call| call + "?"),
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
        let is_plain = |event: &EventId| self.program.shapes[self.program.events[event.0].source].events.is_none();
        let groups = super::grouped(self.events().filter(is_plain), |event| &self.program.events[event.0].fields);
        let event = block("let event = match kind", groups.iter().map(arm).chain(["_ => return Ok(None),".into()]));
        let signature = "plain<'a>(kind: usize; row: &mut impl Plain<'a>; r: &mut Reading<'a>) -> Decoded<Event<'a>>";
        let is_long = groups.iter().map(|(fields, _)| fields.len()).sum::<usize>() > MAX_INLINE_READS;
        method(item, signature, [event + ";", "Ok(Some(event))".into()]).attr(code::inline(!is_long));
    }

    fn place(&self, item: &mut Impl) {
        let times = |event| {
            self.stored_fields(event)
                .filter(|(_, field)| *field.ty.required() == Type::Time)
                .map(move |(_, field)| (event, field))
        };
        let place = |(event, Variable { name, ty }): (EventId, &Variable)| {
            let pattern = if ty.is_optional() { format!("Some(e_{name})") } else { format!("e_{name}") };
            block(
                &format!("if let {} {{ {}: {pattern}, .. }} = event", self.variant(event), identifier(name)),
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
fn ranged(name: &str, ty: &Type, read: String) -> String {
    match ty {
        Type::Range(low, high) => format!("{read}.and_then(|value| field::within({name:?}, value, {low}, {high}))"),
        _ => read,
    }
}

/// The name and the type of what a shape is matched with.
fn subject(is_text: bool) -> (&'static str, &'static str) {
    if is_text { ("text", "&'a [u8]") } else { ("cells", "&[Option<&'a [u8]>]") }
}

fn prefix_function(schema: &Schema) -> String {
    if schema.name.is_empty() { "prefix".into() } else { format!("prefix_of_{}", schema.name) }
}

fn stamp_format(format: &StampFormat) -> String {
    match format {
        StampFormat::Strftime { format, .. } => {
            format!("StampFormat::strftime({format:?}).expect(\"a format that was checked\")")
        }
        StampFormat::Several(all) => {
            format!("StampFormat::Several(vec![{}])", all.iter().map(stamp_format).collect::<Vec<_>>().join(", "))
        }
        other => format!("StampFormat::{other:?}"),
    }
}
