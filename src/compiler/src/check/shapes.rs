//! The prefix and the events, with their shapes.

use std::collections::HashMap;

use tracemon_runtime::read::{Derived, Form};

use super::names::declared;
use super::template::{Draft, Use};
use super::{Checker, schema};
use crate::automata::{Event, EventId, Fill, Party, Piece, Shape, Type, Variable};
use crate::source::Span;
use crate::syntax::{self, Declaration, DeclarationKind, Name, ShapeKind, Template};

const MAX_EVENTS: usize = 2000;
const MAX_FIELDS: usize = 200;
const MAX_SHAPES: usize = 5000;

impl Checker<'_> {
    pub fn check_shapes(&mut self) {
        let (sources, mut prefixes) = (self.declare_sources(), Vec::new());
        for (source, own) in sources.iter().enumerate() {
            self.source = source;
            self.settings(own);
            prefixes.push(self.prefix(own));
        }
        let (mut shapes, mut count) = (vec![Vec::new(); sources.len()], prefixes.iter().flatten().flatten().count());
        for declaration in self.declarations {
            let DeclarationKind::Event(name, fields, parties, written) = &declaration.kind else { continue };
            let (id, source) = (EventId(self.program.events.len()), self.source_of(declaration));
            (self.source, count) = (source, count + written.len());
            let is_too_many = id.0 >= MAX_EVENTS || count > MAX_SHAPES;
            if is_too_many && self.shape_counts.last().is_none_or(Option::is_some) {
                let message = format!("a file may have at most {MAX_EVENTS} events and {MAX_SHAPES} shapes");
                self.error(name.span, message).help("split it into files that are checked apart");
            }
            let own = if is_too_many { None } else { self.fields(fields) };
            if let Some(own) = &own {
                let shape = |this: &mut Self, shape| this.shape(shape, Some(id), Draft::new(own, fields));
                shapes[source].extend(self.each(written, shape).into_iter().flatten());
            }
            self.shape_counts.push(own.as_ref().and(prefixes[source].as_ref()).map(|_| written.len()));
            let is_sound = self.shape_counts[id.0].is_some();
            let fields = [self.program.shapes[source].prefix_fields.clone(), own.unwrap_or_default()].concat();
            let parties =
                self.each(parties.iter().filter(|_| is_sound), |this, party| this.party(party, name, &fields));
            self.program.events.push(Event {
                name: name.text.clone(),
                source,
                fields,
                parties: parties.unwrap_or_default(),
            });
            self.program.outline.events.push(name.text.clone());
        }
        self.program.outline.has_stamps =
            self.program.events.iter().flat_map(|event| &event.fields).any(Variable::is_stamp);
        for (source, (prefixes, shapes)) in prefixes.into_iter().zip(shapes).enumerate() {
            self.source = source;
            self.warn_of_shadowed(&shapes);
            self.refuse_without_stamps(&sources[source]);
            schema::complete(&mut self.program, source, prefixes.unwrap_or_default(), shapes);
        }
    }

    /// The alternatives of a source's prefix, unless its fields have an error.
    fn prefix(&mut self, declarations: &[&Declaration]) -> Option<Vec<Shape>> {
        let prefix = declarations.iter().find_map(|each| match &each.kind {
            DeclarationKind::Prefix(fields, shapes) => Some((fields, shapes, each.span)),
            _ => None,
        });
        let Some((written, shapes, span)) = prefix else { return Some(Vec::new()) };
        let fields = self.fields(written)?;
        let shapes = match &shapes[..] {
            [] if self.schema().envelope.is_none() => self.fail(
                span,
                "this prefix has no shape",
                "write one after `=`; only under `envelope` can `time` do without",
            ),
            [] => self.filled(Draft::new(&fields, written), None, false, span).map(|shape| vec![shape]),
            _ => self.each(shapes, |this, shape| this.shape(shape, None, Draft::new(&fields, written))),
        };
        self.program.shapes[self.source].prefix_fields = fields;
        Some(shapes.unwrap_or_default())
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

    fn fields(&mut self, fields: &[syntax::Field]) -> Option<Vec<Variable>> {
        if let Some(field) = fields.get(MAX_FIELDS) {
            return self.fail(
                field.name.span,
                format!("an event may have at most {MAX_FIELDS} fields"),
                "declare those that rules need",
            );
        }
        self.refuse_repeats(fields.iter().map(|field| &field.name), "field");
        let has_process = self.declarations.iter().any(|each| matches!(each.kind, DeclarationKind::Process(_)));
        let is_model = has_process && self.program.shapes.len() == 1;
        self.each(fields, |this, field| {
            let (name, is_time) = (&field.name, field.name.text == "time");
            this.is_in_field = true;
            let ty = this.type_of(field);
            this.is_in_field = false;
            let ty = ty?;
            let is_list = ty.is_list_of_plain_values();
            if this.program.shapes[this.source].prefix_fields.iter().any(|field| field.name == name.text) {
                this.fail(name.span, format!("`{}` is a field of the prefix", name.text), "every event has it already")
            } else if name.text == "_" {
                this.fail(name.span, "a field cannot be called `_`", "in a template, `{_}` drops text without a field")
            } else if is_time && ty != Type::Time {
                this.fail(
                    name.span,
                    "a field named `time` is the record's timestamp",
                    "leave out its type, or give it another name",
                )
            } else if is_model && !ty.is_scalar() && ty.has_symmetric() {
                let message = "a message cannot carry symmetric values within a record or a collection";
                this.fail(name.span, message, "give each a field of its own, or use a range")
            } else if !(ty.required().is_scalar() || is_model || is_list && this.schema().form.has_paths()) {
                this.fail(
                    name.span,
                    format!("a field cannot be a {}", this.spelled(&ty)),
                    "a trace gives one value for each field; only an array can give a list, of str, int or float, and only a model's message anything else",
                )
            } else {
                Some(Variable { name: name.text.clone(), ty })
            }
        })
    }

    fn shape(&mut self, source: &syntax::Shape, event: Option<EventId>, mut draft: Draft) -> Option<Shape> {
        let (fields, form) = (draft.fields, self.schema().form);
        match (&source.kind, form) {
            (_, Form::Plain(_)) => return None,
            (ShapeKind::Template(template), Form::Text) => {
                self.template(template, if event.is_some() { Use::Whole } else { Use::Prefix }, &mut draft)?;
            }
            (ShapeKind::Template(template), Form::Json | Form::Logfmt)
                if event.is_none() && self.schema().records.is_none() =>
            {
                draft.pieces.push(Piece::Cell(self.derived_key("the text before the record".into(), Derived::Prefix)));
                self.template(template, Use::Prefix, &mut draft)?;
            }
            (ShapeKind::Keys(_), Form::Text) => {
                let message = "a shape with keys needs a format that has them, such as `format json` or `format csv`";
                return self.fail(source.span, message, "add one to the file");
            }
            (ShapeKind::Keys(keys), _) => self.keys(keys, &mut draft)?,
            (ShapeKind::Template(_), _) => {
                let help = "name the key that holds the text, as in `{ message: \"...\" }`";
                return self.fail(source.span, "in this format a shape lists keys or columns", help);
            }
        }
        for (name, value) in &source.fixed {
            let field = self.own_field(name, name.span, &draft)?;
            let (ty, is_origin) = (&fields[field].ty, value.as_name() == Some("origin") && !self.is_known("origin"));
            let fill = match ty {
                Type::Str if is_origin => Fill::Origin,
                _ if is_origin => return self.fail(value.span, "`origin` is a file's name", "make the field a str"),
                _ if !ty.required().is_scalar() => {
                    return self.fail(name.span, "only a single value can be fixed", "read it from the record");
                }
                _ => {
                    let fixed = self.constant(value).and_then(|fixed| self.expect(fixed, ty, value.span))?;
                    Fill::Fixed(self.stored_constant(fixed, ty, value.span)?)
                }
            };
            draft.fills[field] = Some((fill, name.span));
        }
        let shape = self.filled(draft, event, matches!(source.kind, ShapeKind::Keys(_)), source.span)?;
        if event.is_none() && shape.keys().iter().any(|&key| schema::is_any_element(self.schema(), key)) {
            return self.fail(source.span, "the prefix cannot take any element of an array", "name one, as in `[0]`");
        }
        Some(shape)
    }

    fn keys(&mut self, keys: &[(Name, Template)], draft: &mut Draft) -> Option<()> {
        self.refuse_repeats(keys.iter().map(|key| &key.0), "key");
        let stamp_parts: Vec<&Name> = keys.iter().filter(|key| key.1.text.text == "{time}").map(|key| &key.0).collect();
        for (name, template) in keys {
            let hole = template.text.text.strip_prefix('{').and_then(|text| text.strip_suffix('}'));
            // An optional field or a list takes the whole value, and the record may lack it.
            if let Some(field) = draft.fields.iter().find(|field| Some(&*field.name) == hole && !field.ty.is_scalar()) {
                let word = Name { text: field.name.clone(), span: template.text.span_of(1, 1 + field.name.len()) };
                let at = self.own_field(&word, word.span, draft)?;
                draft.fills[at] = Some((Fill::Key(self.key_for(&field.ty, &name.text, name.span)?), word.span));
                continue;
            }
            let key = match stamp_parts.iter().position(|part| part.span == name.span) {
                Some(1..) => continue,
                Some(0) if stamp_parts.len() > 1 => {
                    let parts = self.each(&stamp_parts, |this, part| this.key(&part.text, part.span))?;
                    let names: Vec<&str> = stamp_parts.iter().map(|part| part.text.as_str()).collect();
                    self.derived_key(names.join(" and "), Derived::Joined(parts))
                }
                _ => self.key(&name.text, name.span)?,
            };
            draft.pieces.push(Piece::Cell(key));
            self.template(template, Use::Whole, draft)?;
            draft.keep_whole_value(key);
        }
        Some(())
    }

    /// The shape, once the fields that it does not capture have been given somewhere to come from.
    fn filled(&mut self, draft: Draft, event: Option<EventId>, lists_keys: bool, span: Span) -> Option<Shape> {
        let fills =
            self.each(draft.fills.into_iter().zip(draft.fields), |this, (fill, field @ Variable { name, ty })| {
                match fill {
                    Some((fill, _)) => Some(fill),
                    None if !lists_keys && field.is_stamp() && this.schema().envelope.is_some() => Some(Fill::Envelope),
                    None if this.schema().form.has_keys() => this.key_for(ty, name, span).map(Fill::Key),
                    None => {
                        let help = format!("capture it with `{{{name}}}`, or fix it: `with {name} = VALUE`");
                        this.fail(span, format!("this shape does not fill `{name}`"), help)
                    }
                }
            })?;
        Some(Shape { source: self.source, event, pieces: draft.pieces, fills, span })
    }

    /// The key from which a field of this type reads the whole value at `path`.
    fn key_for(&mut self, ty: &Type, path: &str, span: Span) -> Option<usize> {
        if !self.program.is_array(ty) {
            return self.key(path, span);
        }
        let path = if path.contains("[]") { path.into() } else { format!("{path}[]") };
        let each = self.key(&path, span)?;
        Some(self.derived_key(format!("all of {path}"), Derived::List(each)))
    }

    /// The number of a value that is made from others. Messages call it `name`.
    fn derived_key(&mut self, name: String, derived: Derived) -> usize {
        let schema = self.schema();
        schema.derived.iter().find(|known| known.1 == derived).map(|known| known.0).unwrap_or_else(|| {
            schema.derived.push((schema.keys.len(), derived));
            schema.keys.push(name);
            schema.keys.len() - 1
        })
    }

    /// The number of a key or a column.
    fn key(&mut self, name: &str, span: Span) -> Option<usize> {
        const MAX_STEPS: usize = 20;
        let schema = &mut self.program.outline.sources[self.source];
        if let Some(columns) = schema.columns.as_ref().filter(|columns| !columns.iter().any(|column| column == name)) {
            let diagnostic = self.diagnostics.error(span, format!("`columns` names no column `{name}`"));
            diagnostic.suggest(name, columns.iter().map(String::as_str));
            return None;
        } else if name.matches(['.', '[']).count() > MAX_STEPS {
            let message = format!("a key may be nested at most {MAX_STEPS} deep");
            return self.fail(span, message, "match an outer key's text instead");
        } else if schema.form == Form::Pcap && !is_wireshark_field(name) {
            let help = "write it as in a display filter, such as \"tcp.stream\", perhaps with `[]` or `[0]` after it";
            return self.fail(span, format!("`{name}` is no name of a Wireshark field"), help);
        }
        let known = schema.own_keys().find(|key| key.1 == name).map(|key| key.0);
        schema.keys.extend(known.is_none().then(|| name.into()));
        Some(known.unwrap_or(schema.keys.len() - 1))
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

fn is_wireshark_field(key: &str) -> bool {
    let indexed = key.strip_suffix(']').and_then(|key| key.split_once('['));
    let (name, index) = indexed.unwrap_or((key, ""));
    name.starts_with(|c: char| c.is_ascii_alphanumeric() || c == '_')
        && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"._-".contains(&byte))
        && (index.is_empty() || index.parse::<usize>().is_ok())
}
