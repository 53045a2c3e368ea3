//! The sources of a file, and each one's settings: everything about reading but the prefix and the events.

use std::collections::HashMap;

use tracemon_runtime::read::{Envelope, Form, Input, Lacks, Schema, StampFormat, zone_named};
use tracemon_runtime::value::SECOND;

use super::Checker;
use super::names::declared;
use super::template::{Draft, Use};
use crate::automata::{Matcher, Shapes, Type, Variable};
use crate::source::Span;
use crate::syntax::{Declaration, DeclarationKind, Name, Str, Template};

const MAX_SOURCES: usize = 100;

/// The default `reorder` of `format otlp`. A span is exported some seconds after its end, and its start must be sorted in.
const OTLP_WINDOW: i64 = 300 * SECOND;

const FORMS: [(&str, Form); 6] = [
    ("text", Form::Text),
    ("json", Form::Json),
    ("csv", Form::Csv),
    ("logfmt", Form::Logfmt),
    ("otlp", Form::Otlp),
    ("pcap", Form::Pcap),
];

/// The keyword of a declaration that belongs to one source, and whether a source can have several of them.
fn keyword(kind: &DeclarationKind) -> Option<(&'static str, bool)> {
    Some(match kind {
        DeclarationKind::Format(_) => ("format", false),
        DeclarationKind::Envelope(_) => ("envelope", false),
        DeclarationKind::Records(_) => ("records", false),
        DeclarationKind::Reorder(_) => ("reorder", false),
        DeclarationKind::Prefix(..) => ("prefix", false),
        DeclarationKind::Timestamps(..) => ("timestamps", false),
        DeclarationKind::Columns(_) => ("columns", false),
        DeclarationKind::Ignore(_) => ("ignore", true),
        DeclarationKind::Continuation(..) => ("continuation", true),
        DeclarationKind::Strict => ("strict", true),
        DeclarationKind::Event(..) => ("event", true),
        _ => return None,
    })
}

impl<'a> Checker<'a> {
    pub fn source_names(&self) -> Vec<&'a Name> {
        let name =
            |each: &'a Declaration| if let DeclarationKind::Source(name) = &each.kind { Some(name) } else { None };
        self.declarations.iter().filter_map(name).take(MAX_SOURCES).collect()
    }

    pub fn source_of(&self, declaration: &Declaration) -> usize {
        let position = |span| self.source_names().iter().position(|name| name.span == span);
        declaration.source.and_then(position).unwrap_or(0)
    }

    /// The schema of the source that is being checked.
    pub fn schema(&mut self) -> &mut Schema {
        &mut self.program.outline.sources[self.source]
    }

    /// Makes the sources. Returns the declarations of each.
    pub fn declare_sources(&mut self) -> Vec<Vec<&'a Declaration>> {
        let names = self.source_names();
        self.refuse_repeats(names.iter().copied(), "source");
        let mut all = vec![Vec::new(); names.len().max(1)];
        for declaration in self.declarations {
            match (keyword(&declaration.kind), &declaration.kind) {
                (Some((keyword, _)), _) if declaration.source.is_none() && !names.is_empty() => {
                    let message = format!("in a file with sources, `{keyword}` must be inside one");
                    self.error(declaration.span, message).help("move it, or the `use` that brings it, into a `source`");
                }
                (Some(_), _) => all[self.source_of(declaration)].push(declaration),
                (_, DeclarationKind::Source(name)) if names.iter().all(|known| known.span != name.span) => {
                    self.error(name.span, format!("a file may have at most {MAX_SOURCES} sources"));
                }
                _ => {}
            }
        }
        let name = |number: usize| names.get(number).map_or(String::new(), |name| name.text.clone());
        self.program.outline.sources =
            (0..all.len()).map(|number| Schema { number, name: name(number), ..Schema::default() }).collect();
        self.program.shapes = vec![Shapes::default(); all.len()];
        all
    }

    pub fn settings(&mut self, declarations: &[&Declaration]) {
        let (mut seen, mut ignored, mut continued) = (HashMap::new(), Vec::new(), Vec::new());
        let (mut form, mut has_shapes) = (Form::Text, false);
        for Declaration { kind, span, source, .. } in declarations {
            if let Some((keyword, false)) = keyword(kind)
                && let Some(first) = seen.insert(keyword, *span)
            {
                let owner = if source.is_some() { "source" } else { "file" };
                self.error(*span, format!("a {owner} has at most one `{keyword}`")).related(first, "the first is here");
            }
            match kind {
                DeclarationKind::Format(name) => form = self.one_of(name, &FORMS).unwrap_or(form),
                DeclarationKind::Envelope(name) => {
                    self.schema().envelope = self.one_of(name, &[("cri", Envelope::Cri), ("docker", Envelope::Docker)]);
                }
                DeclarationKind::Records(path) if path.text.ends_with("[]") => {
                    self.schema().records = Some(path.text.clone())
                }
                DeclarationKind::Records(path) => {
                    self.error(path.span, "this path must end in `[]`")
                        .help("it leads to an array, as in \"Records[]\"");
                }
                DeclarationKind::Reorder(window) => {
                    self.schema().reorder = self.typed_constant(window, &Type::Duration).map(|value| value.int());
                    if self.schema().reorder.is_some_and(|nanos| nanos < 0) {
                        self.error(window.span, "this duration is negative").help("time only goes forward");
                    }
                }
                DeclarationKind::Timestamps(forms, zone) => _ = self.timestamps(forms, zone.as_ref(), *span),
                DeclarationKind::Columns(names) => {
                    self.refuse_repeats(names.iter().filter(|name| name.text != "_"), "column");
                    self.schema().columns = Some(names.iter().map(|name| name.text.clone()).collect());
                }
                DeclarationKind::Ignore(templates) => ignored.extend(templates),
                DeclarationKind::Continuation(templates, is_unprefixed) => {
                    continued.extend(templates);
                    self.schema().joins_unprefixed |= is_unprefixed;
                }
                DeclarationKind::Strict => self.schema().strict = true,
                DeclarationKind::Event(.., shapes) => has_shapes |= !shapes.is_empty(),
                _ => {}
            }
        }
        let schema = self.schema();
        schema.has_continuation = !continued.is_empty() || schema.joins_unprefixed;
        schema.form = match form {
            Form::Csv if !has_shapes => Form::Plain(Some(Input::Csv)),
            Form::Json if !has_shapes => Form::Plain(Some(Input::Json)),
            Form::Text if !has_shapes => Form::Plain(None),
            form => form,
        };
        if form == Form::Otlp {
            (schema.timestamps, schema.reorder) = (StampFormat::Scaled(1), schema.reorder.or(Some(OTLP_WINDOW)));
        }
        self.program.shapes[self.source].ignore = self.line_test(&ignored, Use::Whole);
        self.program.shapes[self.source].continuation = self.line_test(&continued, Use::Continuation);
        declarations
            .iter()
            .for_each(|declaration| self.refuse_misplaced(declaration, seen.contains_key("prefix"), has_shapes));
    }

    fn timestamps(&mut self, forms: &[Result<Name, Str>], zone: Option<&Str>, span: Span) -> Option<()> {
        const UNITS: [(&str, i64); 5] =
            [("iso", 0), ("seconds", SECOND), ("millis", 1_000_000), ("micros", 1000), ("nanos", 1)];
        let mut formats = self.each(forms, |this, form| match form {
            Ok(word) => this
                .one_of(word, &UNITS)
                .map(|unit| if unit == 0 { StampFormat::Standard } else { StampFormat::Scaled(unit) }),
            Err(format) => StampFormat::strftime(&format.text).map_or_else(
                |problem| this.fail(format.span, "timestamps cannot be read in this format", problem),
                Some,
            ),
        })?;
        let numbers = formats.iter().filter(|format| matches!(format, StampFormat::Scaled(_))).count();
        if numbers > 1 {
            return self.fail(span, "a number cannot count two units", "keep one of them");
        } else if formats.len() > 1 && formats.iter().any(|format| format.lacks() == Lacks::Date) {
            return self.fail(
                span,
                "a format without a date must be the only one",
                "its days are counted from the first record",
            );
        }
        // `iso` takes numbers too, so a declared unit must come before it.
        formats.sort_by_key(|format| *format == StampFormat::Standard);
        self.schema().timestamps = if formats.len() == 1 { formats.remove(0) } else { StampFormat::Several(formats) };
        let Str { text, span, .. } = zone?;
        let help = "name one of the IANA database, such as \"Europe/Berlin\", or give an offset such as \"+02:00\"";
        self.schema().zone = zone_named(text).or_else(|| self.fail(*span, "there is no such zone", help));
        Some(())
    }

    fn refuse_misplaced(&mut self, Declaration { kind, span, .. }: &Declaration, has_prefix: bool, has_shapes: bool) {
        use DeclarationKind::{Columns, Continuation, Envelope, Format, Prefix, Records, Timestamps};
        const WITH_SHAPES: &str = "give the events shapes, as in `event open(file) = \"open {file}\"`";
        let (message, help) = match (kind, self.schema().form) {
            (Prefix(..) | Columns(_) | Continuation(..), Form::Plain(_)) => {
                ("this has no meaning for plain events", WITH_SHAPES)
            }
            (Format(_), form) if form.has_keys() && !has_shapes => {
                ("in this format, events need shapes", "list keys, as in `event open(file) = { msg: \"open\" }`")
            }
            (Columns(_), form) if form != Form::Csv => {
                ("`columns` needs `format csv`", "declare that as the one format, or leave this out")
            }
            (Records(_), form) if !matches!(form, Form::Json | Form::Plain(Some(Input::Json))) => {
                ("`records` needs `format json`", "declare that as the one format, or leave this out")
            }
            (Continuation(..), form) if form != Form::Text => {
                ("`continuation` is only for text", "a CSV cell or a JSON string may hold several lines as it is")
            }
            (Continuation(_, true), _) if !has_prefix => {
                ("`unprefixed` needs a prefix", "declare it, as in `prefix(time) = \"{time} \"`")
            }
            (Timestamps(..), Form::Otlp | Form::Pcap) => ("this format has timestamps of its own", "leave this out"),
            (Envelope(_), Form::Pcap) => ("a capture has no envelope", "leave this out"),
            _ => return,
        };
        self.error(*span, message).help(help);
    }

    /// Sorting and merging need a timestamp on each record.
    pub fn refuse_without_stamps(&mut self, declarations: &[&Declaration]) {
        let (source, is_merged) = (self.source, self.program.shapes.len() > 1);
        let (schema, mut events) =
            (&self.program.outline.sources[source], self.program.events.iter().filter(|it| it.source == source));
        let has_stamps = match schema.form {
            Form::Plain(_) => events.any(|event| event.fields.iter().any(Variable::is_stamp)),
            _ => self.program.shapes[source].prefix_fields.iter().any(Variable::is_stamp),
        };
        let sorts =
            |each: &&&Declaration| matches!(each.kind, DeclarationKind::Reorder(_)) || schema.form == Form::Otlp;
        let name = self.source_names().get(source).filter(|_| is_merged).map(|name| name.span);
        let Some(span) = name.or(declarations.iter().find(sorts).map(|each| each.span)) else { return };
        if !has_stamps && !self.diagnostics.has_errors() {
            let help = self.clock_advice(source);
            self.error(span, "these records are put in the order of their timestamps, but they have none").help(help);
        } else if is_merged && schema.timestamps.lacks() == Lacks::Date {
            self.error(span, "timestamps without a date cannot be merged with those of other sources");
        }
    }

    /// How to give the records of `source` a timestamp, in the syntax that its format takes.
    pub fn clock_advice(&self, source: usize) -> String {
        let schema = &self.program.outline.sources[source];
        let example = match schema.form {
            Form::Plain(_) => return "give each event a field `time`, as in `event open(time, file)`".into(),
            Form::Otlp | Form::Pcap => "`prefix(time) = {}`",
            Form::Text if schema.envelope.is_some() => {
                "`prefix(time) = \"{time} \"`, or `prefix(time)` for the envelope's"
            }
            Form::Text => "`prefix(time) = \"{time} \"`",
            _ => "`prefix(time) = { ts: \"{time}\" }` if the timestamp is under `ts`",
        };
        format!("make `time` a field of the prefix, as in {example}")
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
}
