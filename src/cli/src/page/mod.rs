//! `--report`: one HTML page, without script, that needs no other file.
//!
//! askama escapes all text. Only the style and the diagrams, which escape their own, go in as they are.

mod case;
pub mod check;
mod history;
pub mod model;
mod timeline;
mod wanted;

use std::fs::File;
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};

use askama::Template;
use same_file::Handle;
use tempfile::NamedTempFile;
use tracemon_compiler::{Sources, Span};

use crate::diagram::{Graph, Panel};
use crate::style::Plain;

const STYLE: &str = include_str!("style.css");
/// The classes of what is good, unsure and bad.
const LOOKS: [&str; 3] = ["good", "unsure", "bad"];

/// A few words, and the class that colours them.
#[derive(Clone)]
struct Badge {
    text: String,
    look: &'static str,
}

/// What every page starts with.
struct Head {
    title: String,
    result: Badge,
}

#[derive(Template)]
#[template(path = "figure.html")]
struct Figure {
    caption: String,
    remark: String,
    svg: Result<String, String>,
}

/// A declaration's text, beside its automata.
#[derive(Template)]
#[template(path = "declaration.html")]
struct Declaration {
    title: String,
    doc: String,
    place: String,
    source: String,
    automata: Vec<Figure>,
}

impl Declaration {
    fn new(sources: &Sources, title: &str, doc: &str, span: Span, panels: &[Panel<Graph>]) -> Self {
        let figure = |panel: &Panel<Graph>| {
            let caption = if panels.len() > 1 { plain(&panel.caption) } else { String::new() };
            Figure { caption, remark: plain(&panel.remark), svg: panel.embedded() }
        };
        Self {
            title: title.into(),
            doc: plain(doc),
            place: plain(&format!("{}:{}", sources.files[span.file as usize].path, sources.line(span))),
            source: plain(sources.text(span)),
            automata: panels.iter().map(figure).collect(),
        }
    }
}

/// Text of any number of lines, without the characters that would reorder or hide it.
fn plain(text: &str) -> String {
    text.lines().map(|line| Plain(line).to_string()).collect::<Vec<_>>().join("\n")
}

/// Where a page may be written.
pub struct Destination(PathBuf);

impl Destination {
    /// Refuses, before any work is done, a place that cannot be written or that holds something else.
    pub fn new<'a>(
        path: &Path,
        sources: &Sources,
        traces: impl IntoIterator<Item = &'a PathBuf>,
    ) -> Result<Self, String> {
        let refuse = |cause: &str| Err(format!("cannot write the report to {}: {cause}", path.display()));
        if path == Path::new("-") {
            return refuse("standard output has the results; give it a name such as report.html");
        }
        let destination = Self(path.into());
        let writable = match destination.draft() {
            Ok(_) => Ok(destination),
            Err(error) => refuse(&error.kind().to_string()),
        };
        let Ok(existing) = path.metadata() else { return writable };
        if !existing.is_file() {
            return refuse("it is no file");
        }
        let own = match File::options().read(true).write(true).open(path).and_then(Handle::from_file) {
            Ok(own) => own,
            Err(error) => return refuse(&error.to_string()),
        };
        let rules = sources.files.iter().map(|file| PathBuf::from(&file.path));
        // Opening a named pipe would wait for its writer.
        let inputs = rules.chain(traces.into_iter().cloned()).filter(|input| input.is_file()).map(Handle::from_path);
        let mut start = String::new();
        let is_report =
            own.as_file().take(100).read_to_string(&mut start).is_ok() && start.contains(r#"content="tracemon""#);
        let is_html =
            path.extension().is_some_and(|ending| ["html", "htm"].iter().any(|html| ending.eq_ignore_ascii_case(html)));
        if inputs.chain([Handle::stdin(), Handle::stdout()]).flatten().any(|other| other == own) {
            refuse("this command reads that file, or prints to it")
        } else if existing.len() > 0 && !is_html && !is_report {
            refuse("that would overwrite a file that is no page; give it a name such as report.html")
        } else {
            writable
        }
    }

    /// A new file beside the page, and the page's path with its links followed.
    fn draft(&self) -> io::Result<(NamedTempFile, PathBuf)> {
        let target = self.0.canonicalize().or_else(|_| std::path::absolute(&self.0))?;
        // Unlike a plain temporary file, this one has the permissions that any new file gets.
        let draft = tempfile::Builder::new().make_in(target.with_file_name(""), |path| File::create_new(path))?;
        Ok((draft, target))
    }

    /// An earlier page stays until the new one is whole.
    fn write(&self, page: &impl Template) -> Result<(), String> {
        let replace = || {
            let html = page.render().map_err(askama::Error::into_io_error)?;
            let (mut draft, target) = self.draft()?;
            if let Ok(earlier) = target.metadata() {
                draft.as_file().set_permissions(earlier.permissions())?;
            }
            draft.as_file_mut().write_all(html.as_bytes())?;
            draft.as_file().sync_all()?;
            draft.persist(target).map(drop).map_err(io::Error::from)
        };
        replace().map_err(|error| format!("cannot write the report to {}: {error}", self.0.display()))
    }
}
