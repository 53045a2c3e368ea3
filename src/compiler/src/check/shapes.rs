//! The declarations that say how records become events.

use std::collections::HashMap;

use tracemon_runtime::read::{Form, Input, StampFormat};

use super::names::declared;
use super::template::{Draft, Use};
use super::{Checker, schema};
use crate::automata::{Event, EventId, Fill, Matcher, Party, Piece, Shape, Type, Variable, position_or_push};
use crate::source::Span;
use crate::syntax::{self, Declaration, DeclarationKind, Name, ShapeKind, Template};

const MAX_EVENTS: usize = 2000;
const MAX_FIELDS: usize = 200;
const MAX_SHAPES: usize = 5000;

impl Checker<'_> {
    pub fn check_shapes(&mut self, declarations: &[Declaration]) {
        let has_shapes = declarations
            .iter()
            .any(|each| matches!(&each.kind, DeclarationKind::Event(.., shapes) if !shapes.is_empty()));
        self.settings(declarations, has_shapes);
        let (mut prefixes, mut shapes) = (Vec::new(), Vec::new());
        let prefix = declarations.iter().find_map(|each| match &each.kind {
            DeclarationKind::Prefix(fields, shapes) => Some((fields, shapes)),
            _ => None,
        });
        let prefix_fields = prefix.map_or(Some(Vec::new()), |(written, sources)| {
            let fields = self.fields(written)?;
            let shape = |this: &mut Self, source| this.shape(source, None, Draft::new(&fields, written));
            prefixes.extend(self.each(sources, shape).into_iter().flatten());
            Some(fields)
        });
        self.program.shapes.prefix_fields = prefix_fields.clone().unwrap_or_default();
        for declaration in declarations {
            let DeclarationKind::Event(name, fields, parties, sources) = &declaration.kind else { continue };
            let id = EventId(self.program.events.len());
            let is_too_many = id.0 >= MAX_EVENTS || shapes.len() + prefixes.len() + sources.len() > MAX_SHAPES;
            if is_too_many && self.shape_counts.last().is_none_or(Option::is_some) {
                let message = format!("a file may have at most {MAX_EVENTS} events and {MAX_SHAPES} shapes");
                self.error(name.span, message).help("split it into files that are checked apart");
            }
            let own = if is_too_many { None } else { self.fields(fields) };
            if let Some(own) = &own {
                let shape = |this: &mut Self, source| this.shape(source, Some(id), Draft::new(own, fields));
                shapes.extend(self.each(sources, shape).into_iter().flatten());
            }
            self.shape_counts.push(own.as_ref().and(prefix_fields.as_ref()).map(|_| sources.len()));
            let is_sound = self.shape_counts[id.0].is_some();
            let fields = [self.program.shapes.prefix_fields.clone(), own.unwrap_or_default()].concat();
            let parties = self
                .each(parties.iter().filter(|_| is_sound), |this, party| this.party(party, name, &fields))
                .unwrap_or_default();
            self.program.events.push(Event { name: name.text.clone(), fields, parties });
            self.program.outline.schema.events.push(name.text.clone());
        }
        self.warn_of_shadowed(&shapes);
        schema::complete(&mut self.program, &prefixes, &shapes);
        let with_matcher =
            |shapes: Vec<Shape>| (!shapes.is_empty()).then(|| (Matcher::new(shapes.iter().map(|s| &s.pieces)), shapes));
        (self.program.shapes.prefix, self.program.shapes.events) = (with_matcher(prefixes), with_matcher(shapes));
    }

    /// Everything about reading but the prefix and the events.
    fn settings(&mut self, declarations: &[Declaration], has_shapes: bool) {
        use DeclarationKind::{Columns, Continuation, Format, Ignore, Prefix, Strict, TimestampFormat, TimestampUnit};
        let (mut seen, mut ignored, mut continued) = (HashMap::new(), Vec::new(), Vec::new());
        let mut form = Form::Text;
        for Declaration { kind, span, .. } in declarations {
            let mut once = |this: &mut Self, what: &'static str| {
                if let Some(first) = seen.insert(what, *span) {
                    this.error(*span, format!("a file has at most one `{what}`")).related(first, "the first is here");
                }
            };
            match kind {
                Format(name) => {
                    once(self, "format");
                    form = self
                        .one_of(name, &[("text", Form::Text), ("json", Form::Json), ("csv", Form::Csv)])
                        .unwrap_or(form);
                }
                TimestampUnit(name) => {
                    once(self, "timestamps");
                    let unit = self.one_of(
                        name,
                        &[("seconds", 1_000_000_000), ("millis", 1_000_000), ("micros", 1000), ("nanos", 1)],
                    );
                    self.program.outline.schema.timestamps = StampFormat::Scaled(unit.unwrap_or(1));
                }
                TimestampFormat(format) => {
                    once(self, "timestamps");
                    match StampFormat::strftime(&format.text) {
                        Ok(format) => self.program.outline.schema.timestamps = format,
                        Err(problem) => {
                            self.error(format.span, "stamps cannot be read in this format").help(problem);
                        }
                    }
                }
                Columns(names) => {
                    once(self, "columns");
                    self.refuse_repeats(names.iter().filter(|name| name.text != "_"), "column");
                    self.program.outline.schema.columns = Some(names.iter().map(|name| name.text.clone()).collect());
                }
                Prefix(..) => once(self, "prefix"),
                Ignore(templates) => ignored.extend(templates),
                Continuation(templates) => continued.extend(templates),
                Strict => self.program.outline.schema.strict = true,
                _ => {}
            }
        }
        let schema = &mut self.program.outline.schema;
        schema.has_continuation = !continued.is_empty();
        schema.form = match form {
            _ if has_shapes => form,
            Form::Csv => Form::Plain(Some(Input::Csv)),
            Form::Json => Form::Plain(Some(Input::Json)),
            _ => Form::Plain(None),
        };
        self.program.shapes.ignore = self.line_test(&ignored, Use::Whole);
        self.program.shapes.continuation = self.line_test(&continued, Use::Continuation);
        declarations.iter().for_each(|declaration| self.refuse_misplaced(declaration));
    }

    fn refuse_misplaced(&mut self, Declaration { kind, span, .. }: &Declaration) {
        let (message, help) = match (kind, self.program.outline.schema.form) {
            (
                DeclarationKind::Prefix(..) | DeclarationKind::Columns(_) | DeclarationKind::Continuation(_),
                Form::Plain(_),
            ) => (
                "this has no meaning for plain events",
                "give the events shapes, as in `event open(file) = \"open {file}\"`",
            ),
            (DeclarationKind::Columns(_), Form::Text | Form::Json) => {
                ("`columns` needs `format csv`", "add it to the file")
            }
            (DeclarationKind::Continuation(_), Form::Csv | Form::Json) => {
                ("`continuation` is only for text", "a CSV cell or a JSON string may hold several lines as it is")
            }
            _ => return,
        };
        self.error(*span, message).help(help);
    }

    fn party(&mut self, party: &syntax::Party, event: &Name, fields: &[Variable]) -> Option<Party> {
        let places = self.each(&party.fields, |this, name| {
            this.refer(name, |this| declared(this.members(&event.text), &[]));
            let names = || fields.iter().map(|field| field.name.as_str());
            let place = names().position(|field| field == name.text);
            if place.is_none() {
                this.error(name.span, format!("this event has no field `{}`", name.text)).suggest(&name.text, names());
            }
            place
        });
        Some(Party { name: party.name.text.clone(), fields: places? })
    }

    fn one_of<T: Copy>(&mut self, name: &Name, choices: &[(&str, T)]) -> Option<T> {
        let chosen = choices.iter().find(|choice| choice.0 == name.text);
        let words: Vec<&str> = choices.iter().map(|choice| choice.0).collect();
        self.refer(name, |_| declared([], &words));
        if chosen.is_none() {
            self.error(name.span, format!("expected one of {}", words.join(", "))).suggest(&name.text, words);
        }
        chosen.map(|choice| choice.1)
    }

    fn line_test(&mut self, templates: &[&Template], purpose: Use) -> Option<Matcher> {
        let pieces = self.each(templates, |this, template| {
            let mut draft = Draft::new(&[], &[]);
            this.template(template, purpose, &mut draft).map(|()| draft.pieces)
        })?;
        (!pieces.is_empty()).then(|| Matcher::new(&pieces))
    }

    fn fields(&mut self, fields: &[syntax::Field]) -> Option<Vec<Variable>> {
        if let Some(field) = fields.get(MAX_FIELDS) {
            return self.fail(
                field.name.span,
                format!("an event may have at most {MAX_FIELDS} fields"),
                "declare those that rules need",
            );
        }
        self.refuse_repeats(fields.iter().map(|field| &field.name), "field");
        self.each(fields, |this, syntax::Field { name, ty }| {
            let is_time = name.text == "time";
            let ty = ty.as_ref().map_or(Some(if is_time { Type::Time } else { Type::Str }), |ty| this.ty(ty))?;
            if this.program.shapes.prefix_fields.iter().any(|field| field.name == name.text) {
                this.fail(name.span, format!("`{}` is a field of the prefix", name.text), "every event has it already")
            } else if name.text == "_" {
                this.fail(name.span, "a field cannot be called `_`", "in a template, `{_}` drops text without a field")
            } else if is_time && ty != Type::Time {
                this.fail(
                    name.span,
                    "a field named `time` is the record's timestamp",
                    "leave out its type, or give it another name",
                )
            } else if !ty.is_scalar() {
                this.fail(
                    name.span,
                    format!("a field cannot be a {}", this.spelled(&ty)),
                    "a trace gives one value for each field",
                )
            } else {
                Some(Variable { name: name.text.clone(), ty })
            }
        })
    }

    fn shape(&mut self, source: &syntax::Shape, event: Option<EventId>, mut draft: Draft) -> Option<Shape> {
        let fields = draft.fields;
        match (&source.kind, self.program.outline.schema.form) {
            (_, Form::Plain(_)) => return None,
            (ShapeKind::Template(template), Form::Text) => {
                self.template(template, if event.is_some() { Use::Whole } else { Use::Prefix }, &mut draft)?;
            }
            (ShapeKind::Keys(keys), Form::Csv | Form::Json) => {
                self.refuse_repeats(keys.iter().map(|key| &key.0), "key");
                for (name, template) in keys {
                    let key = self.key(&name.text, name.span)?;
                    draft.pieces.push(Piece::Cell(key));
                    self.template(template, Use::Whole, &mut draft)?;
                    draft.keep_whole_value(key);
                }
            }
            (ShapeKind::Keys(_), Form::Text) => {
                return self.fail(
                    source.span,
                    "a shape with keys needs `format json` or `format csv`",
                    "add one to the file",
                );
            }
            (ShapeKind::Template(_), _) => {
                let help = "name the key that holds the text, as in `{ message: \"...\" }`";
                return self.fail(source.span, "in this format a shape lists keys or columns", help);
            }
        }
        for (name, value) in &source.fixed {
            let field = self.own_field(name, name.span, &draft)?;
            let fixed = self.constant(value).and_then(|fixed| self.expect(fixed, &fields[field].ty, value.span))?;
            let fixed = self.stored_constant(fixed, &fields[field].ty, value.span)?;
            draft.fills[field] = Some((Fill::Fixed(fixed), name.span));
        }
        let fills =
            self.each(draft.fills.into_iter().zip(fields), |this, (fill, Variable { name, .. })| match fill {
                Some((fill, _)) => Some(fill),
                None if matches!(source.kind, ShapeKind::Keys(_)) => this.key(name, source.span).map(Fill::Key),
                None => {
                    let help = format!("capture it with `{{{name}}}`, or fix it: `with {name} = VALUE`");
                    this.fail(source.span, format!("this shape does not fill `{name}`"), help)
                }
            })?;
        Some(Shape { event, pieces: draft.pieces, fills, span: source.span })
    }

    /// The number of a key or a column.
    fn key(&mut self, name: &str, span: Span) -> Option<usize> {
        const MAX_DOTS: usize = 20;
        let schema = &mut self.program.outline.schema;
        if let Some(columns) = schema.columns.as_ref().filter(|columns| !columns.iter().any(|column| column == name)) {
            let diagnostic = self.diagnostics.error(span, format!("`columns` names no column `{name}`"));
            diagnostic.suggest(name, columns.iter().map(String::as_str));
            return None;
        } else if name.matches('.').count() > MAX_DOTS {
            return self.fail(
                span,
                format!("a key may be nested at most {MAX_DOTS} deep"),
                "match an outer key's text instead",
            );
        }
        Some(position_or_push(&mut schema.keys, name.into()))
    }

    /// A shape that repeats an earlier one, or that follows one that takes every line, can never match.
    fn warn_of_shadowed(&mut self, shapes: &[Shape]) {
        let (mut earlier, mut takes_all) = (HashMap::new(), None);
        for shape in shapes {
            let may_refuse = shape.pieces.iter().any(|piece| matches!(piece, Piece::Regex { captures: true, .. }));
            let twin = earlier.insert(&shape.pieces, shape.span).filter(|_| !may_refuse);
            if let Some(first) = takes_all.or(twin) {
                let warning = self.diagnostics.warning(shape.span, "no record can have this shape");
                warning.related(first, "this one takes them first").help("a record is the first event that fits it");
            }
            if let [Piece::Rest { .. }, Piece::End] = shape.pieces[..] {
                takes_all.get_or_insert(shape.span);
            }
        }
    }
}
