//! Opens traces: files and pipes, compressed or not, finished or still growing.

mod follow;
mod replay;
mod walk;

use std::collections::{BTreeMap, BTreeSet};
use std::fs::File;
use std::io::{self, BufRead, BufReader, Read};
use std::path::{Path, PathBuf};

use indicatif::ProgressBar;
pub use replay::Replay;
use tracemon_runtime::read::Input;
pub use walk::{Record, walk};

pub type Stream = Box<dyn Read + Send>;

/// One trace of a check.
#[derive(Clone)]
pub struct Trace {
    pub name: String,
    /// Where it can be read again, which a pipe cannot.
    pub file: Option<PathBuf>,
    restarts: follow::Restarts,
}

impl Trace {
    pub fn named(name: &str) -> Self {
        Self { name: name.into(), file: None, restarts: follow::Restarts::default() }
    }

    /// Opens `path`, or standard input for `-`. `progress` counts the bytes that are read from the disk.
    pub fn open(path: &Path, follows: bool, progress: &ProgressBar) -> Result<(Self, Stream), String> {
        let mut trace = Self::named(&path.display().to_string());
        let cannot = |error: io::Error| format!("cannot read {}: {error}", path.display());
        let is_stdin = path == Path::new("-");
        let metadata = (!is_stdin).then(|| path.metadata()).transpose().map_err(cannot)?;
        // Opening a named pipe waits for its writer, so a followed one is opened on its own thread.
        let owned = path.to_owned();
        let raw = move || -> io::Result<Stream> {
            Ok(if is_stdin { Box::new(io::stdin()) } else { Box::new(File::open(owned)?) })
        };
        if let Some(file) = metadata.filter(|file| file.is_file()) {
            progress.inc_length(file.len());
            trace.file = Some(path.into());
        }
        let stream: Stream = match &trace.file {
            Some(path) if follows => Box::new(follow::Growing::open(path, trace.restarts.clone()).map_err(cannot)?),
            None if follows => Box::new(follow::Impatient::new(move || text(raw()?))),
            _ => raw().and_then(|raw| text(Box::new(progress.wrap_read(raw)))).map_err(cannot)?,
        };
        Ok((trace, stream))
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
        match self.restarts.locate(number) {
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
            numbers.iter().map(|number| (number, self.restarts.locate(*number))).filter(|each| each.1.1)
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

/// The text in `raw`, as UTF-8 or as the bytes that it is.
fn text(raw: Stream) -> io::Result<Stream> {
    let mut stream = BufReader::new(raw);
    let unpacked: Stream = match stream.fill_buf()? {
        [0x1f, 0x8b, ..] => Box::new(flate2::bufread::MultiGzDecoder::new(stream)),
        [0x28, 0xb5, 0x2f, 0xfd, ..] | [0x50..=0x5f, 0x2a, 0x4d, 0x18, ..] => {
            Box::new(zstd::Decoder::with_buffer(stream)?)
        }
        _ => return decoded(stream),
    };
    decoded(BufReader::new(unpacked))
}

/// Refuses what would otherwise be read as a log in which nothing happens.
fn decoded(mut stream: impl BufRead + Send + 'static) -> io::Result<Stream> {
    let problem = match stream.fill_buf()? {
        [0xff, 0xfe, 0, 0, ..] | [0, 0, 0xfe, 0xff, ..] => "it is UTF-32; save it as UTF-8",
        // The decoder waits for three bytes, which a pipe whose first line is shorter must not.
        [0xff | 0xfe, ..] => {
            return Ok(Box::new(encoding_rs_io::DecodeReaderBytesBuilder::new().utf8_passthru(true).build(stream)));
        }
        [1..=255, 0, 1..=255, 0, ..] | [0, 1..=255, 0, 1..=255, ..] => {
            "it looks like UTF-16 without a byte-order mark; save it as UTF-8"
        }
        [b'P', b'K', 3, 4, ..] | [0xd0, 0xcf, 0x11, 0xe0, ..] => {
            "it is a zip archive or a spreadsheet; unpack it, or save it as CSV"
        }
        [0xfd, b'7', b'z', ..]
        | [b'7', b'z', 0xbc, ..]
        | [b'B', b'Z', b'h', _, b'1', b'A', ..]
        | [4, 0x22, 0x4d, 0x18, ..] => {
            "only gzip and zstd are unpacked; pipe it through its own tool, such as xzcat or bzcat"
        }
        [0x1f, 0x8b, ..] | [0x28, 0xb5, 0x2f, 0xfd, ..] => {
            "an archive cannot be followed, or be inside another; unpack it first"
        }
        start if start.get(257..263).is_some_and(|magic| magic.starts_with(b"ustar")) => {
            "it is a tar archive; unpack it first"
        }
        [b'L', b'P', b'K', b'S', b'H', b'H', ..] => "it is a binary journal; pipe `journalctl --file` of it",
        _ => return Ok(Box::new(stream)),
    };
    Err(io::Error::other(problem))
}
