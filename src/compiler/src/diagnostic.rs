//! Errors and warnings, as data until they are rendered.

use annotate_snippets::{AnnotationKind, Group, Level, Origin, Renderer, Snippet};

use crate::source::{Sources, Span};

/// More than this many are counted and not shown.
const MAX_SHOWN: usize = 50;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Severity {
    Error,
    Warning,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Diagnostic {
    pub severity: Severity,
    pub message: String,
    pub span: Option<Span>,
    /// The file, where there is no place in it to point at.
    pub path: Option<String>,
    /// The other side of a conflict.
    pub related: Option<(Span, String)>,
    pub help: Option<String>,
    /// The kind of fault, where the manual lists them by name.
    pub code: Option<&'static str>,
    /// Lines that show how it comes about.
    pub note: Vec<String>,
}

impl Diagnostic {
    pub fn help(&mut self, help: impl Into<String>) -> &mut Self {
        self.help = Some(help.into());
        self
    }

    pub fn related(&mut self, span: Span, label: impl Into<String>) -> &mut Self {
        self.related = Some((span, label.into()));
        self
    }

    /// Suggests the name among `known` that is most like `name`, if one is.
    pub fn suggest<'a>(&mut self, name: &str, known: impl IntoIterator<Item = &'a str>) -> &mut Self {
        if let Some(help) = did_you_mean(name, known) {
            self.help(help);
        }
        self
    }

    fn render(&self, sources: &Sources, renderer: &Renderer) -> String {
        let level = if self.severity == Severity::Error { Level::ERROR } else { Level::WARNING };
        let range = |span: Span| span.start as usize..span.end as usize;
        let snippet = |span: Span| {
            let file = &sources.files[span.file as usize];
            Snippet::source(&file.text).path(&file.path)
        };
        let related = |(span, label): &(Span, String)| AnnotationKind::Context.span(range(*span)).label(plain(label));
        let title = level.primary_title(plain(&self.message));
        let mut group = Group::with_title(if let Some(code) = self.code { title.id(code) } else { title });
        if let Some(span) = self.span {
            let (here, elsewhere): (Vec<_>, Vec<_>) = self.related.iter().partition(|other| other.0.file == span.file);
            let primary = snippet(span).annotation(AnnotationKind::Primary.span(range(span)));
            group = group.element(primary.annotations(here.into_iter().map(related)));
            group = group.elements(elsewhere.into_iter().map(|other| snippet(other.0).annotation(related(other))));
        }
        group = group.elements(self.path.as_ref().map(Origin::path));
        let note = self.note.iter().map(|line| plain(line)).reduce(|lines, line| lines + "\n" + &line);
        group = group.elements(note.map(|note| Level::NOTE.message(note)));
        renderer.render(&[group.elements(self.help.as_ref().map(|help| Level::HELP.message(plain(help))))])
    }
}

/// Messages quote the source, whose control characters must not reach a terminal.
fn plain(text: &str) -> String {
    text.chars().map(|c| if c.is_control() { c.escape_default().to_string() } else { c.into() }).collect()
}

/// What to tell someone who has asked for an unknown `name`: the one that is most like it, or else all that are `known`.
pub fn hint_among<'a>(name: &str, known: impl Iterator<Item = &'a str>) -> String {
    let known: Vec<&str> = known.collect();
    let all = if known.is_empty() { "none".into() } else { known.join(", ") };
    did_you_mean(name, known).unwrap_or(format!("it has {all}"))
}

/// "did you mean `x`?", for the name among `known` that is most like `name`, if one is.
pub fn did_you_mean<'a>(name: &str, known: impl IntoIterator<Item = &'a str>) -> Option<String> {
    let (distance, nearest) = nearest(name, &mut known.into_iter())?;
    (distance <= name.len().div_ceil(3) && distance < name.len()).then(|| format!("did you mean `{nearest}`?"))
}

/// The other name that the fewest edits turn into `name`, after their number.
fn nearest<'a>(name: &str, known: &mut dyn Iterator<Item = &'a str>) -> Option<(usize, &'a str)> {
    const LONGEST: usize = 100;
    let lower = name.to_lowercase();
    let comparable = known.filter(|other| *other != name && other.len().max(name.len()) <= LONGEST);
    comparable.map(|other| (strsim::osa_distance(&lower, &other.to_lowercase()), other)).min()
}

/// What a parser would have taken, as "a, b or c".
pub(crate) fn alternatives(phrases: &[String]) -> String {
    match phrases.split_last() {
        Some((last, [])) => last.clone(),
        Some((last, others)) => format!("{} or {last}", others.join(", ")),
        None => "something else".into(),
    }
}

/// The diagnostics of one compilation.
#[derive(Clone, Debug, Default)]
pub struct Diagnostics {
    all: Vec<Diagnostic>,
    errors: usize,
}

impl Diagnostics {
    fn add(&mut self, severity: Severity, span: Option<Span>, message: String) -> &mut Diagnostic {
        self.errors += usize::from(severity == Severity::Error);
        let last = self.all.len();
        let (path, related, help, code, note) = Default::default();
        self.all.push(Diagnostic { severity, message, span, path, related, help, code, note });
        &mut self.all[last]
    }

    pub(crate) fn error(&mut self, span: Span, message: impl Into<String>) -> &mut Diagnostic {
        self.add(Severity::Error, Some(span), message.into())
    }

    /// An error of the kind that the manual calls `code`.
    pub(crate) fn fault(&mut self, code: &'static str, span: Span, message: impl Into<String>) -> &mut Diagnostic {
        let diagnostic = self.error(span, message);
        diagnostic.code = Some(code);
        diagnostic
    }

    pub(crate) fn error_in(&mut self, path: &str, message: impl Into<String>) -> &mut Diagnostic {
        let diagnostic = self.add(Severity::Error, None, message.into());
        diagnostic.path = Some(path.into());
        diagnostic
    }

    pub(crate) fn warning(&mut self, span: Span, message: impl Into<String>) -> &mut Diagnostic {
        self.add(Severity::Warning, Some(span), message.into())
    }

    pub fn has_errors(&self) -> bool {
        self.errors > 0
    }

    pub(crate) fn error_count(&self) -> usize {
        self.errors
    }

    /// Whether it is no use looking for more errors.
    pub(crate) fn is_full(&self) -> bool {
        self.errors > 20 * MAX_SHOWN
    }

    /// Each diagnostic once, errors first, in source order.
    pub fn sorted(&self) -> Vec<&Diagnostic> {
        let mut sorted: Vec<&Diagnostic> = self.all.iter().collect();
        sorted.sort_by_key(|diagnostic| (diagnostic.severity, diagnostic.span));
        sorted.dedup_by(|a, b| a == b || a.span.is_some() && (a.severity, a.span) == (b.severity, b.span));
        sorted
    }

    /// All of them as text, each followed by an empty line.
    pub fn render(&self, sources: &Sources, styled: bool) -> String {
        let renderer = if styled { Renderer::styled() } else { Renderer::plain() };
        let sorted = self.sorted();
        let mut text: String =
            sorted.iter().take(MAX_SHOWN).map(|each| each.render(sources, &renderer) + "\n\n").collect();
        if sorted.len() > MAX_SHOWN {
            text += &format!("only the first {MAX_SHOWN} are shown\n\n");
        }
        text
    }
}
