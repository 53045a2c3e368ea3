//! A check on a cluster, as two kinds of task: one driver, and the workers that it asks for.
//!
//! The steps are those of `tracemon_cluster`. Here they meet the command's options, input files and reports. The *host*,
//! which is `tracemon.spark`, lists and reads files, starts workers and moves blocks. It need not understand any of those.

mod driver;
mod reads;
mod report;
mod whole;
mod worker;

use std::ffi::OsString;
use std::io;
use std::path::Path;
use std::time::{Duration, SystemTime};

use serde::{Deserialize, Serialize};
use tracemon_cluster::map::Origin;
use tracemon_cluster::quote::{Quote, Texts};
use tracemon_cluster::reduce::Start;
use tracemon_cluster::{Plan, Terms};
use tracemon_runtime::Compiled;
use tracemon_runtime::check::shard_hash;

use super::{Arguments, hosted};
use crate::commands::Failure;
use crate::commands::load::{Engine, Monitor, compile_again};
use crate::input::{Trace, rotation};
use crate::task::Task;

/// Starts the driver for the `words` after `tracemon check`. `Request` in driver.rs says what it asks of the host.
pub fn start_driver(words: Vec<String>, sizes: Sizes, compiled: &'static [Compiled]) -> io::Result<Task> {
    hosted::start(move |port, out| driver::run(words, sizes, compiled, port, out))
}

/// Starts a worker with a `setup` that the driver has given.
pub fn start_worker(setup: String) -> io::Result<Task> {
    hosted::start(move |port, _| worker::run(&setup, port))
}

/// How a job is divided. None of these changes its result.
#[derive(Clone, Copy)]
pub struct Sizes {
    pub shards: usize,
    /// About how many bytes a range has.
    pub range: u64,
    /// The most findings that are brought to the driver.
    pub findings: u64,
}

/// One file, as the host has listed it.
#[derive(Clone, Serialize, Deserialize)]
struct File {
    /// What the report calls it.
    name: String,
    /// The source that the user has named for it.
    source: Option<String>,
    len: u64,
    /// When it was last written to, in milliseconds since 1970.
    written: u64,
}

impl File {
    fn written(&self) -> SystemTime {
        SystemTime::UNIX_EPOCH + Duration::from_millis(self.written)
    }
}

/// All that a worker needs to know of the job.
#[derive(Clone, Serialize, Deserialize)]
struct Job {
    /// See [`build`].
    build: (String, u32),
    words: Vec<String>,
    /// The path and the text of the rule file and of those that it uses, and the file that each `use` led to.
    rules: Vec<(String, String)>,
    uses: Vec<usize>,
    files: Vec<File>,
    /// Each log's files, oldest first.
    logs: Vec<Vec<usize>>,
    shards: usize,
}

/// What must be the same on all machines. Otherwise one key might go to two shards.
fn build() -> (String, u32) {
    (env!("CARGO_PKG_VERSION").into(), shard_hash((1u32, -1i64, [&b"a key"[..], &[7; 40], &[7; 400]])))
}

/// What a worker's input is.
#[derive(Clone, Copy, Serialize, Deserialize)]
enum Stage {
    /// For each unit, its [`Work`] with the lengths of its reads, and then their bytes. A piece of input has no bytes of
    /// two reads.
    Read,
    /// The blocks of the map step, sorted by their labels.
    Reduce,
    /// Blocks of findings, which it turns into lines of the JSON output.
    Rows,
}

/// The first number of the label on a block that the reduce step gives. For findings, the second is how many the shard
/// has given before.
const TOTALS: i64 = 0;
const FINDINGS: i64 = 1;

/// A range of a file's bytes.
#[derive(Clone, Copy, Serialize, Deserialize)]
struct Range {
    origin: Origin,
    start: u64,
    end: u64,
}

/// What a worker does with the bytes of one unit.
#[derive(Serialize, Deserialize)]
enum Work {
    /// Reads the head of a file and then a window at each offset, and gives a [`Probed`].
    Probe { log: usize, trace: usize, offsets: Vec<u64> },
    /// Reads the file's head unless the range starts there, and then the range. It gives blocks for the shards.
    Map(Range),
    /// Reads the same, and gives [`Quoted::Texts`].
    Quote(Range, Start, Vec<Quote>),
    /// Reads the head of a log, and gives [`Quoted::Head`].
    Head(usize),
    /// Reads all files, and checks them alone.
    Whole,
}

#[derive(Serialize, Deserialize)]
struct Probed {
    log: usize,
    trace: usize,
    /// Or why the file cannot be read.
    cuts: Result<Vec<u64>, String>,
    /// `None` if the file is empty.
    opening: Option<tracemon_cluster::cut::Opening>,
}

/// Each starts with the number of its log.
#[derive(Serialize, Deserialize)]
enum Quoted {
    Texts(usize, Texts),
    Head(usize, Vec<u8>),
}

/// The rules and the options of a job.
struct Loaded {
    arguments: Arguments,
    monitor: Monitor,
    chosen: Vec<bool>,
}

fn parse(words: &[String]) -> Result<Arguments, Failure> {
    hosted::parse(&words.iter().map(OsString::from).collect::<Vec<_>>(), "a check on a cluster", &["merge"])
}

impl Loaded {
    fn new(arguments: Arguments, monitor: Monitor) -> Result<Self, Failure> {
        let (monitor, chosen) = arguments.prepare(monitor)?;
        Ok(Self { arguments, monitor, chosen })
    }

    fn plan(&self, shards: usize) -> Plan<'_> {
        let (Arguments { open_end, max_skew, .. }, program) = (&self.arguments, &self.monitor.program);
        let terms = Terms { outline: &program.outline, chosen: &self.chosen, open_end: *open_end, max_skew: *max_skew };
        Plan::new(program, terms, shards)
    }
}

impl Job {
    /// Compiles its rules, on a worker.
    fn load(&self) -> Result<Loaded, Failure> {
        let (arguments, files) = (parse(&self.words)?, self.rules.iter().map(|(path, text)| (&**path, &**text)));
        let Arguments { file, settings, features, .. } = &arguments;
        let compilation = compile_again(&files.collect::<Vec<_>>(), &self.uses, &settings.settings);
        let monitor = Monitor::of(compilation, file, settings, features, Some(Engine::Interpreted), &[])?;
        Loaded::new(arguments, monitor)
    }

    fn file(&self, log: usize, trace: usize) -> &File {
        &self.files[self.logs[log][trace]]
    }

    fn trace(&self, log: usize, trace: usize) -> Trace {
        let (file, count) = (self.file(log, trace), self.logs[log].len());
        let mut own = Trace::named(&file.name);
        own.origin = rotation::origin(Path::new(&self.file(log, count - 1).name), count > 1);
        (own.written, own.is_next_rotation) = (Some(file.written()), trace > 0);
        own
    }

    fn traces(&self, log: usize) -> Vec<Trace> {
        (0..self.logs[log].len()).map(|trace| self.trace(log, trace)).collect()
    }
}
