//! Source files, and places in them.

pub use crate::automata::Span;

/// The most text that a file and those it uses may have together.
pub const MAX_TEXT: usize = 4 << 20;

#[derive(Clone, Debug)]
pub struct Source {
    /// The path to show.
    pub path: String,
    /// The same for every path that leads to this file.
    pub identity: String,
    /// With line feeds alone as line ends.
    pub text: String,
}

/// Finds the files that `use`, `follows protocol` and Scribble's `import` name.
pub trait Loader {
    /// The file at `path`, relative to `from`; or why it cannot be had.
    fn load(&mut self, from: &Source, path: &str) -> Result<Source, String>;
}

/// The files of one compilation, in the order of loading.
#[derive(Clone, Debug, Default)]
pub struct Sources {
    pub files: Vec<Source>,
    /// The file that each request to the [`Loader`] led to, in order; [`Sources::NOT_FOUND`] for one that failed.
    pub uses: Vec<usize>,
    line_starts: Vec<Vec<u32>>,
    size: usize,
}

pub(crate) enum Fetched {
    Known(u32),
    /// It must be the next to be added.
    New(Source),
}

impl Sources {
    pub const NOT_FOUND: usize = u32::MAX as usize;

    /// It is empty for a span beyond the file, as an editor makes to complete a declaration.
    pub fn text(&self, span: Span) -> &str {
        self.files[span.file as usize].text.get(span.start as usize..span.end as usize).unwrap_or_default()
    }

    /// The text on one line, without comments and extra space.
    pub fn condensed(&self, span: Span) -> String {
        let code = self.text(span).lines().map(without_comment);
        code.map(str::trim).filter(|line| !line.is_empty()).collect::<Vec<_>>().join(" ")
    }

    /// The line on which `span` starts, from 1.
    pub fn line(&self, span: Span) -> u32 {
        self.line_starts[span.file as usize].partition_point(|&start| start <= span.start) as u32
    }

    /// The text of a line, from 1.
    pub fn line_text(&self, file: u32, line: u32) -> &str {
        let start = self.line_starts[file as usize][line as usize - 1];
        self.files[file as usize].text[start as usize..].lines().next().unwrap_or_default()
    }

    /// Asks `loader` for `path`, relative to the file `from` or else to the working folder.
    pub(crate) fn fetch(&mut self, loader: &mut dyn Loader, from: Option<u32>, path: &str) -> Result<Fetched, String> {
        let nowhere = Source { path: String::new(), identity: String::new(), text: String::new() };
        let loaded = loader.load(from.map_or(&nowhere, |file| &self.files[file as usize]), path);
        let source = loaded.inspect_err(|_| self.uses.push(Self::NOT_FOUND))?;
        let known = self.files.iter().position(|file| file.identity == source.identity);
        self.uses.push(known.unwrap_or(self.files.len()));
        Ok(known.map_or(Fetched::New(source), |file| Fetched::Known(file as u32)))
    }

    /// Whether `source` would bring the files past [`MAX_TEXT`].
    pub(crate) fn is_too_much(&self, source: &Source) -> bool {
        self.size + source.text.len() > MAX_TEXT
    }

    pub(crate) fn add(&mut self, source: Source) -> u32 {
        self.size += source.text.len();
        let after_feeds = source.text.match_indices('\n').map(|(at, _)| at as u32 + 1);
        self.line_starts.push([0].into_iter().chain(after_feeds).collect());
        self.files.push(source);
        self.files.len() as u32 - 1
    }
}

/// One line of source, up to its comment.
pub(crate) fn without_comment(line: &str) -> &str {
    scan_line(line).0
}

/// A line up to its comment, and the position of a quote that it leaves open.
pub(crate) fn scan_line(line: &str) -> (&str, Option<usize>) {
    let (mut quote, mut opened, mut is_escaped) = (None, 0, false);
    for (at, c) in line.char_indices() {
        match (quote, c) {
            _ if std::mem::take(&mut is_escaped) => {}
            (None, '/') if line[at..].starts_with("//") => return (&line[..at], None),
            (None, '"' | '\'') => (quote, opened) = (Some(c), at),
            (Some('"'), '\\') => is_escaped = true,
            (Some(open), _) if open == c => quote = None,
            _ => {}
        }
    }
    (line, quote.map(|_| opened))
}
