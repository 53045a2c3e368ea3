//! Pictures of rules, processes, protocols and traces.
//!
//! Each subject becomes one of two models, a [`Graph`] or a [`Sequence`], and each format is written from those.

pub mod automaton;
mod canvas;
pub mod class;
mod export;
mod graph;
mod machine;
pub mod parties;
pub mod pcre;
pub mod protocol;
pub mod scenario;
mod sequence;
pub mod spelling;
pub mod steps;

use canvas::Canvas;
pub use canvas::{Label, STYLE, Tone};
pub use graph::Graph;
pub use machine::atoms as handler_atoms;
pub use sequence::{Item, Sequence};
use tracemon_compiler::automata::{Process, Rule};
use tracemon_compiler::syntax::{self, Declaration, DeclarationKind};
use tracemon_compiler::{Compilation, Program, Sources, Span};

/// A compiled file, with the syntax that its pictures quote.
#[derive(Clone, Copy)]
pub struct Spec<'a> {
    pub program: &'a Program,
    pub sources: &'a Sources,
    pub declarations: &'a [Declaration],
}

impl<'a> Spec<'a> {
    /// `program` is that of `compilation`, or a variant of it.
    pub fn new(program: &'a Program, compilation: &'a Compilation) -> Self {
        Self { program, sources: &compilation.sources, declarations: &compilation.declarations }
    }

    /// The source of a rule, and all that it spans.
    pub fn rule(&self, rule: &Rule) -> (&'a syntax::Rule, Span) {
        let claims = |declaration: &'a Declaration| match &declaration.kind {
            DeclarationKind::Feature(feature) => &feature.claims[..],
            _ => std::slice::from_ref(declaration),
        };
        let found = self.declarations.iter().flat_map(claims).find_map(|Declaration { kind, span, .. }| match kind {
            DeclarationKind::Rule(source)
                if source.name.text == rule.name
                    && (span.file, self.sources.line(*span)) == (rule.site.file, rule.site.line) =>
            {
                Some((source, *span))
            }
            _ => None,
        });
        found.expect("a rule comes from a declaration")
    }

    fn process(&self, process: &Process) -> &'a syntax::Process {
        let found = self.declarations.iter().find_map(|declaration| match &declaration.kind {
            DeclarationKind::Process(source) if declaration.span == process.span => Some(source),
            _ => None,
        });
        found.expect("a process comes from a declaration")
    }

    /// The statements of the function that a call names.
    fn body_of(&self, call: &syntax::Name) -> &'a [syntax::Stmt] {
        let is_around = |it: &&Declaration| {
            it.span.file == call.span.file && (it.span.start..it.span.end).contains(&call.span.start)
        };
        let inner = |declarations: &&'a [Declaration]| match &declarations.iter().find(is_around)?.kind {
            DeclarationKind::Feature(feature) => Some(&feature.claims[..]),
            DeclarationKind::Rule(machine) | DeclarationKind::Process(syntax::Process { machine, .. }) => {
                Some(&machine.definitions[..])
            }
            _ => None,
        };
        let body = |declaration: &'a Declaration| match &declaration.kind {
            DeclarationKind::Function(function) if function.name.text == call.text => Some(&function.body[..]),
            _ => None,
        };
        std::iter::successors(Some(self.declarations), inner).flatten().find_map(body).unwrap_or_default()
    }

    fn text(&self, span: Span) -> String {
        self.sources.condensed(span)
    }

    fn event(&self, name: &str) -> Option<usize> {
        self.program.events.iter().position(|event| event.name == name)
    }
}

/// One diagram, under its heading.
pub struct Panel<T> {
    pub title: String,
    pub doc: String,
    /// The source of what it shows, if that is short.
    pub caption: String,
    /// What the diagram itself cannot show.
    pub remark: String,
    pub body: T,
}

impl<T> Panel<T> {
    pub fn new(title: impl Into<String>, body: T) -> Self {
        Self { title: title.into(), doc: String::new(), caption: String::new(), remark: String::new(), body }
    }

    fn of_rule(rule: &Rule, body: T) -> Self {
        let key: Vec<&str> = rule.key.iter().map(|name| name.name.as_str()).collect();
        let per = if key.is_empty() { String::new() } else { format!(" per {}", key.join(", ")) };
        Self { doc: rule.doc.clone(), ..Self::new(format!("rule {}{per}", rule.name), body) }
    }

    /// The rule's doc comment is not repeated after its first sentence.
    fn of_sentence(spec: Spec, rule: &Rule, at: usize, body: T) -> Self {
        let doc = if at == 0 { rule.doc.clone() } else { String::new() };
        Self { doc, caption: spec.text(rule.parts[at].span), ..Self::of_rule(rule, body) }
    }

    fn of_process(spec: Spec, process: &Process, body: T) -> Self {
        let title = format!(
            "process {}",
            spelling::call(&process.name, spelling::fields(spec, &spec.process(process).parameters))
        );
        Self { doc: process.doc.clone(), ..Self::new(title, body) }
    }

    fn heading(&self, columns: usize) -> [Label; 4] {
        [
            Label::code([&self.title], columns),
            Label::prose(&self.doc, columns).toned(Tone::Faint),
            Label::code([&self.caption], columns),
            Label::prose(&self.remark, columns).toned(Tone::Faint),
        ]
    }

    fn with_heading(&self, body: &Canvas) -> Canvas {
        let (mut canvas, mut y) = (Canvas::default(), 0.0);
        for (at, label) in self
            .heading(canvas::columns(body.size().0).max(self.caption.len().min(72)).clamp(56, 110))
            .iter()
            .enumerate()
        {
            canvas.text((0.0, y), label, if at == 0 { "strong" } else { "" });
            y += label.height() + if label.lines.is_empty() { 0.0 } else { 4.0 };
        }
        canvas.place(body, ((canvas.size().0 - body.size().0).max(0.0) / 2.0, y + 12.0));
        canvas
    }
}

impl Panel<Graph> {
    /// The diagram alone, for a page.
    pub fn embedded(&self) -> Result<String, String> {
        Ok(self.body.draw()?.finish(&self.title, false))
    }
}

impl Sequence {
    /// The diagram alone, for a page, and its width.
    pub fn embedded(&self, title: &str) -> (String, f64) {
        let canvas = self.draw();
        (canvas.finish(title, false), canvas.size().0)
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, clap::ValueEnum)]
pub enum Format {
    #[default]
    Svg,
    Dot,
    Mermaid,
}

pub enum Picture {
    Automata(Vec<Panel<Graph>>),
    Classes(Vec<Panel<Graph>>),
    Sequences(Vec<Panel<Sequence>>),
}

impl Picture {
    pub fn write(&self, format: Format, title: &str) -> Result<String, String> {
        let mut text = String::new();
        let written = match (self, format) {
            (Self::Automata(panels) | Self::Classes(panels), Format::Svg) => {
                let draw = |panel: &Panel<Graph>| match panel.body.draw() {
                    Ok(body) => Ok(panel.with_heading(&body)),
                    Err(cause) => Err(format!("cannot draw {}: {cause}", panel.title)),
                };
                return Ok(sheet(panels.iter().map(draw).collect::<Result<_, _>>()?).finish(title, true));
            }
            (Self::Sequences(panels), Format::Svg) => {
                return Ok(sheet(panels.iter().map(|panel| panel.with_heading(&panel.body.draw())).collect())
                    .finish(title, true));
            }
            (Self::Sequences(_), Format::Dot) => {
                return Err("DOT cannot hold a sequence diagram; use `--output svg` or `--output mermaid`".into());
            }
            (Self::Automata(panels) | Self::Classes(panels), Format::Dot) => export::dot(panels, &mut text),
            (Self::Automata(panels), Format::Mermaid) => export::mermaid_states(panels, &mut text),
            (Self::Classes(panels), Format::Mermaid) => export::mermaid_classes(panels, &mut text),
            (Self::Sequences(panels), Format::Mermaid) => export::mermaid_sequence(panels, &mut text),
        };
        written.map(|()| text).map_err(|error| error.to_string())
    }
}

/// Sets the panels in rows, like words in a paragraph.
fn sheet(panels: Vec<Canvas>) -> Canvas {
    const WIDTH: f64 = 1400.0;
    const GAP: f64 = 56.0;
    let (mut sheet, mut x, mut y) = (Canvas::default(), 0.0, 0.0);
    for panel in &panels {
        if x > 0.0 && x + panel.size().0 > WIDTH {
            (x, y) = (0.0, sheet.size().1 + GAP);
        }
        sheet.place(panel, (x, y));
        x += panel.size().0 + GAP;
    }
    sheet
}
