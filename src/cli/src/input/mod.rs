//! Opens traces: files and pipes, compressed or not, finished or still growing.

mod capture;
mod follow;
pub mod glob;
mod live;
mod replay;
pub mod rotation;
pub mod unpack;

use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet};
use std::fs::File;
use std::io::{self, BufRead, BufReader, Read};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::SystemTime;

pub use follow::Place;
use follow::{Followed, Growing, Whereabouts};
use indicatif::ProgressBar;
pub use live::{Ending, Pipe};
pub use replay::Replay;
use tracemon_runtime::read::{Form, Input, OpenFile, Schema, capture_fields};

pub type Stream = Box<dyn Read + Send>;

/// Where the reading of a followed log begins.
pub enum Start<'a> {
    /// At the first of these rotations, or else at the top of the log itself.
    Files(&'a [&'a Path]),
    Place(Place),
}

/// One trace of a check.
#[derive(Clone)]
pub struct Trace {
    pub name: String,
    /// Where it can be read again, which a pipe cannot.
    pub file: Option<PathBuf>,
    /// That file's length, unless it is followed.
    pub len: Option<u64>,
    /// When that file was last written to.
    pub written: Option<SystemTime>,
    /// It is the next rotation of the same log as the trace before it.
    pub is_next_rotation: bool,
    /// The number of the source that it is a log of.
    pub source: usize,
    /// The name of that log's file, without a rotation suffix.
    pub origin: String,
    /// For a capture, the fields to ask tshark for.
    fields: Option<Vec<String>>,
    history: follow::History,
    /// It is read as it grows.
    pub followed: Option<Followed>,
    /// The file and an offset in it, if the text is that file's bytes from there on, as they are.
    pub verbatim: Option<(OpenFile, u64)>,
}

impl Trace {
    pub fn named(name: &str) -> Self {
        Self {
            name: name.into(),
            file: None,
            len: None,
            written: None,
            is_next_rotation: false,
            source: 0,
            origin: name.into(),
            fields: None,
            history: follow::History::default(),
            followed: None,
            verbatim: None,
        }
    }

    /// Opens `path`, or standard input for `-`. `progress` counts the bytes that are read from the disk.
    pub fn open(path: &Path, schema: &Schema, progress: &ProgressBar) -> Result<(Self, Stream), String> {
        let trace = Self::at(path, schema, progress)?;
        let counted = |raw: Stream| if progress.is_finished() { raw } else { Box::new(progress.wrap_read(raw)) };
        let opened = raw(path).and_then(|raw| trace.decoded(counted(raw)));
        let (stream, is_verbatim) = opened.map_err(|error| cannot_read(path, &error))?;
        let from_start = |path: PathBuf| (Arc::new(move || File::open(&path)) as OpenFile, 0);
        Ok((Self { verbatim: trace.file.clone().filter(|_| is_verbatim).map(from_start), ..trace }, stream))
    }

    /// The text that the bytes of this trace stand for.
    pub fn text(&self, raw: Stream) -> io::Result<Stream> {
        self.decoded(raw).map(|decoded| decoded.0)
    }

    /// And whether it is those very bytes.
    fn decoded(&self, raw: Stream) -> io::Result<(Stream, bool)> {
        let Some(fields) = &self.fields else { return unpack::text_or_same(raw) };
        Ok((Box::new(capture::Dissected::new(unpack::unpacked(raw)?, fields, self.file.is_none())?), false))
    }

    /// Opens the files of one log, oldest first. If it has an `ending`, the last is followed until that.
    pub fn open_log(
        files: &[&Path],
        schema: &Schema,
        ending: Option<fn() -> Ending>,
        progress: &ProgressBar,
    ) -> Result<Vec<(Self, Stream)>, String> {
        let open = |(at, &path): (usize, &&Path)| {
            let (trace, mut stream) = match ending.filter(|_| at + 1 == files.len()) {
                Some(_) => Self::follow(path, schema, Start::Files(&[]), &mut None)?,
                None => Self::open(path, schema, progress)?,
            };
            if let Some(ending) = ending {
                stream = trace.live(stream, ending);
            }
            let origin = rotation::origin(files[files.len() - 1], files.len() > 1);
            Ok((
                Self { is_next_rotation: at > 0, origin, len: trace.len.filter(|_| ending.is_none()), ..trace },
                stream,
            ))
        };
        files.iter().enumerate().map(open).collect()
    }

    pub fn live(&self, stream: Stream, ending: fn() -> Ending) -> Stream {
        Box::new(live::Live::new(stream, self.followed.clone(), ending))
    }

    /// Opens a log that may grow, be rotated, or not exist yet. If it is a `pipe`, that is kept for the next call.
    pub fn follow(
        path: &Path,
        schema: &Schema,
        start: Start,
        pipe: &mut Option<Pipe>,
    ) -> Result<(Self, Stream), String> {
        let is_missing = path != Path::new("-") && !path.try_exists().map_err(|error| cannot_read(path, &error))?;
        let awaited = || Self { file: Some(path.into()), ..Self::unopened(path, schema) };
        let mut trace = if is_missing { awaited() } else { Self::at(path, schema, &ProgressBar::hidden())? };
        if trace.file.is_none() {
            let (copy, owned) = (trace.clone(), path.to_owned());
            // Opening a named pipe waits for its writer, so that too is done on the pipe's own thread.
            return Ok((
                trace,
                Box::new(pipe.get_or_insert_with(|| Pipe::new(move || copy.text(raw(&owned)?))).clone()),
            ));
        } else if trace.fields.is_some() {
            let name = path.display();
            return Err(format!(
                "a capture can be followed only in a pipe, as from `tail -c +1 -f {name}` or `tcpdump -U -w -`"
            ));
        }
        let log = match start {
            Start::Files(files) => Growing::open(path, files, trace.history.clone()),
            Start::Place(place) => Growing::resume(path, place, trace.history.clone()),
        };
        let log = log.map_err(|error| cannot_read(path, &error))?;
        (trace.written, trace.len) = (log.written(), Some(log.behind()));
        let stream = Box::new(trace.followed.insert(Followed::new(log)).clone());
        Ok((trace, stream))
    }

    /// A log that is no longer read, but whose lines may still be named.
    pub fn dormant(name: &str, source: usize, place: Option<&Place>) -> Self {
        let trace = Self { source, ..Self::named(name) };
        place.into_iter().for_each(|place| place.tell(&trace.history));
        trace
    }

    fn unopened(path: &Path, schema: &Schema) -> Self {
        let fields =
            (schema.form == Form::Pcap).then(|| capture_fields(schema).into_iter().map(String::from).collect());
        let (source, origin) = (schema.number, rotation::origin(path, false));
        Self { source, origin, fields, ..Self::named(&path.display().to_string()) }
    }

    fn at(path: &Path, schema: &Schema, progress: &ProgressBar) -> Result<Self, String> {
        let mut trace = Self::unopened(path, schema);
        let metadata = (path != Path::new("-")).then(|| path.metadata()).transpose();
        if let Some(file) = metadata.map_err(|error| cannot_read(path, &error))?.filter(|file| file.is_file()) {
            progress.inc_length(file.len());
            (trace.file, trace.len, trace.written) = (Some(path.into()), Some(file.len()), file.modified().ok());
        }
        Ok(trace)
    }

    /// The errors for lines of a followed log that may have been lost since the last call.
    pub fn take_losses(&self) -> impl Iterator<Item = String> {
        self.history.take_losses().into_iter().map(|cause| format!("{}: lines may have been lost: {cause}", self.name))
    }

    /// The form of plain events that the name suggests, as in `run.jsonl.2.gz`.
    pub fn input(&self) -> Option<Input> {
        let name = Path::new(&self.name).file_name()?.to_string_lossy().to_lowercase();
        name.rsplit('.').take(name.matches('.').count()).find_map(|ending| match ending {
            "csv" | "tsv" => Some(Input::Csv),
            "jsonl" | "ndjson" | "json" => Some(Input::Json),
            _ => None,
        })
    }

    /// The file and the line that the `number`th line read stands for. A followed file starts again when it is rotated.
    pub fn locate(&self, number: u64) -> (String, u64) {
        match self.history.locate(number) {
            (number, Whereabouts::Newest) => (self.name.clone(), number),
            (number, Whereabouts::Rotated) => (format!("{} (before it was rotated)", self.name), number),
            (number, Whereabouts::Dated(name)) => (name.to_string(), number),
        }
    }

    /// The same, but that a rotated file without a date has the log's name.
    pub fn locate_plainly(&self, number: u64) -> (Cow<'_, str>, u64) {
        match self.history.locate(number) {
            (number, Whereabouts::Dated(name)) => (name.to_string().into(), number),
            (number, _) => ((&self.name).into(), number),
        }
    }

    /// Its text from the start, if it is a file.
    pub fn reopen(&self) -> Option<Stream> {
        self.text(Box::new(File::open(self.file.as_ref()?).ok()?)).ok()
    }

    /// Reads the lines with these numbers again, as far as they can be had.
    pub fn lines(&self, numbers: &BTreeSet<u64>) -> BTreeMap<u64, Vec<u8>> {
        let mut found = BTreeMap::new();
        let Some(stream) = self.reopen() else { return found };
        let (mut stream, mut next) = (BufReader::with_capacity(1 << 17, stream), 1);
        for (&number, (line, _)) in numbers
            .iter()
            .map(|number| (number, self.history.locate(*number)))
            .filter(|each| matches!(each.1.1, Whereabouts::Newest))
        {
            let Ok(text) = skip_lines(&mut stream, line - next).and_then(|()| start_of_line(&mut stream)) else {
                break;
            };
            found.extend((!text.is_empty()).then_some((number, text)));
            next = line + 1;
        }
        found
    }
}

fn raw(path: &Path) -> io::Result<Stream> {
    Ok(if path == Path::new("-") { Box::new(io::stdin()) } else { Box::new(File::open(path)?) })
}

pub fn cannot_read(path: &Path, error: &io::Error) -> String {
    format!("cannot read {}: {error}", path.display())
}

fn skip_lines(stream: &mut impl BufRead, mut count: u64) -> io::Result<()> {
    while count > 0 {
        let buffer = stream.fill_buf()?;
        let (len, feeds) = (buffer.len(), memchr::memchr_iter(b'\n', buffer).count() as u64);
        if len == 0 || feeds >= count {
            break;
        }
        stream.consume(len);
        count -= feeds;
    }
    (0..count.min(1 << 17)).try_for_each(|_| stream.skip_until(b'\n').map(drop))
}

/// As much of the next line as a report could show.
fn start_of_line(stream: &mut impl BufRead) -> io::Result<Vec<u8>> {
    let mut line = Vec::new();
    stream.take(4096).read_until(b'\n', &mut line)?;
    if !line.ends_with(b"\n") {
        stream.skip_until(b'\n')?;
    }
    Ok(tracemon_runtime::read::scrubbed(line).trim_ascii_end().into())
}
