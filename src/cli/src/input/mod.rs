//! Opens traces: files and pipes, compressed or not, finished or still growing.

mod follow;
mod live;
mod replay;
pub mod rotation;
mod tail;
mod unpack;

use std::collections::{BTreeMap, BTreeSet};
use std::fs::File;
use std::io::{self, BufRead, BufReader, Read};
use std::path::{Path, PathBuf};
use std::sync::atomic::AtomicBool;
use std::time::SystemTime;

use indicatif::ProgressBar;
pub use replay::Replay;
use tracemon_runtime::read::Input;
use unpack::text;

pub type Stream = Box<dyn Read + Send>;

/// One trace of a check.
#[derive(Clone)]
pub struct Trace {
    pub name: String,
    /// Where it can be read again, which a pipe cannot.
    pub file: Option<PathBuf>,
    /// When that file was last written to.
    pub written: Option<SystemTime>,
    /// It is the next rotation of the same log as the trace before it.
    pub is_next_rotation: bool,
    history: follow::History,
}

impl Trace {
    pub fn named(name: &str) -> Self {
        Self {
            name: name.into(),
            file: None,
            written: None,
            is_next_rotation: false,
            history: follow::History::default(),
        }
    }

    /// Opens `path`, or standard input for `-`. `progress` counts the bytes that are read from the disk.
    pub fn open(path: &Path, progress: &ProgressBar) -> Result<(Self, Stream), String> {
        let trace = Self::at(path, progress)?;
        let stream = raw(path).and_then(|raw| text(Box::new(progress.wrap_read(raw))));
        Ok((trace, stream.map_err(|error| cannot_read(path, &error))?))
    }

    /// Opens the files of one log, oldest first. If it is followed, the last is read until `follow_until` is set.
    pub fn open_log(
        files: &[&Path],
        follow_until: Option<&'static AtomicBool>,
        progress: &ProgressBar,
    ) -> Result<Vec<(Self, Stream)>, String> {
        let open = |(at, &path): (usize, &&Path)| {
            let is_followed = follow_until.is_some() && at + 1 == files.len();
            let (trace, mut stream) =
                if is_followed { Self::follow(path, progress) } else { Self::open(path, progress) }?;
            if let Some(is_stopped) = follow_until {
                stream = Box::new(live::Live::new(stream, is_stopped));
            }
            Ok((Self { is_next_rotation: at > 0, ..trace }, stream))
        };
        files.iter().enumerate().map(open).collect()
    }

    fn follow(path: &Path, progress: &ProgressBar) -> Result<(Self, Stream), String> {
        let (trace, owned) = (Self::at(path, progress)?, path.to_owned());
        let stream: Stream = match trace.file {
            Some(_) => {
                Box::new(follow::Growing::open(path, trace.history.clone()).map_err(|error| cannot_read(path, &error))?)
            }
            // Opening a named pipe waits for its writer, so that too is done on the pipe's own thread.
            None => Box::new(live::Pipe::new(move || text(raw(&owned)?))),
        };
        Ok((trace, stream))
    }

    fn at(path: &Path, progress: &ProgressBar) -> Result<Self, String> {
        let mut trace = Self::named(&path.display().to_string());
        let metadata = (path != Path::new("-")).then(|| path.metadata()).transpose();
        if let Some(file) = metadata.map_err(|error| cannot_read(path, &error))?.filter(|file| file.is_file()) {
            progress.inc_length(file.len());
            (trace.file, trace.written) = (Some(path.into()), file.modified().ok());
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
            (number, true) => (self.name.clone(), number),
            (number, false) => (format!("{} (before it was rotated)", self.name), number),
        }
    }

    /// Reads the lines with these numbers again, as far as they can be had.
    pub fn lines(&self, numbers: &BTreeSet<u64>) -> BTreeMap<u64, Vec<u8>> {
        let mut found = BTreeMap::new();
        let Some(stream) = self.file.as_ref().and_then(|path| text(Box::new(File::open(path).ok()?)).ok()) else {
            return found;
        };
        let (mut stream, mut next) = (BufReader::with_capacity(1 << 17, stream), 1);
        for (&number, (line, _)) in
            numbers.iter().map(|number| (number, self.history.locate(*number))).filter(|each| each.1.1)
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

fn cannot_read(path: &Path, error: &io::Error) -> String {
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
