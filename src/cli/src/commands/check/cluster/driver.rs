//! What runs on the driver: it plans the job, asks the host to run each stage, and writes the report.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::path::PathBuf;

use serde::Serialize;
use serde::de::DeserializeOwned;
use tracemon_cluster::gather::{self, Gathered};
use tracemon_cluster::map::Origin;
use tracemon_cluster::reduce::{Findings, Totals};
use tracemon_cluster::wire::{self, Damaged};
use tracemon_runtime::Compiled;

use super::report::{self, LogResult};
use super::whole::{self, Printed};
use super::{File, Job, Loaded, Probed, Quoted, Range, Sizes, Stage, Work, build, parse};
use crate::commands::load::{Engine, Monitor};
use crate::commands::{Failure, Out, Status};
use crate::style;
use crate::task::Port;

/// How much of a file's start is read to tell its format, and how much before each place at which it might be cut.
const HEAD: u64 = 256 << 10;
const WINDOW: u64 = 64 << 10;
const WINDOWS_PER_UNIT: usize = 64;

/// About how many ranges one worker reads. Starting one takes time, and small ranges are quicker to read again for a quote.
const RANGES_PER_TASK: u64 = 16;

/// After this many runs with a wrong cut in a file, it is not cut at all.
const GUESSES: usize = 2;

/// What the driver asks of the host, as a block of JSON. An answer is any number of inputs, and then an empty one.
#[derive(Serialize)]
#[serde(tag = "do", rename_all = "snake_case")]
pub enum Request<'r> {
    /// Answer with each file that these paths stand for, as JSON. A path may start with `SOURCE=`.
    List { paths: &'r [PathBuf], sources: Vec<&'r str> },
    /// Tell the user this. It has no answer.
    Warn { text: String },
    /// Have workers do these units, and answer with all blocks that they give.
    Read(Reading),
    /// The same; but send each block to the shard in its label, and have one worker take each shard's. Keep the blocks
    /// that those give, and answer with the totals.
    Check { map: Reading, reduce: String },
    /// Answer with the kept blocks of findings: with all, or with those whose label is `below` this.
    Fetch { below: Option<u64> },
    /// The report lacks some violations. Workers with this setup turn the kept findings into rows. It has no answer.
    Keep { rows: String },
}

#[derive(Serialize)]
pub struct Reading {
    setup: String,
    /// At least this many workers should share the units.
    tasks: u64,
    units: Vec<Unit>,
}

#[derive(Serialize)]
struct Unit {
    work: String,
    /// Each has the number of a file, an offset, and a length that is not 0.
    reads: Vec<(usize, u64, u64)>,
}

impl Unit {
    fn new(work: &Work, mut reads: Vec<(usize, u64, u64)>) -> Self {
        let work = json(&(work, reads.iter().map(|read| read.2).collect::<Vec<_>>()));
        reads.retain(|read| read.2 > 0);
        Self { work, reads }
    }
}

struct Driver<'d> {
    job: Job,
    loaded: &'d Loaded,
    sizes: Sizes,
    port: &'d Port,
}

/// For each file of each log, where it is cut.
type Cuts = BTreeMap<(usize, usize), BTreeSet<u64>>;

type Checked = (Vec<Range>, Vec<Totals>);

const CUT_BY_ROTATION: &str = "a record goes on from one rotated file to the next";

fn json(value: &impl Serialize) -> String {
    serde_json::to_string(value).expect("every path is made from a string, and every key is one")
}

fn send(port: &Port, request: &Request) {
    port.send([0; 3], json(request).as_bytes());
}

fn ask(port: &Port, request: &Request) -> Result<Vec<Vec<u8>>, Failure> {
    send(port, request);
    let mut answer = Vec::new();
    loop {
        match port.receive().ok_or(Failure::Reported)? {
            end if end.is_empty() => return Ok(answer),
            part => answer.push(part),
        }
    }
}

pub fn run(
    words: Vec<String>,
    sizes: Sizes,
    compiled: &'static [Compiled],
    port: &Port,
    out: Out,
) -> Result<Status, Failure> {
    let arguments = parse(&words)?;
    let engine = Some(Engine::Interpreted);
    let monitor = Monitor::load_with(&arguments.file, &arguments.settings, &arguments.features, engine, compiled)?;
    let loaded = &Loaded::new(arguments, monitor)?;
    let Loaded { arguments, monitor: Monitor { program, sources, .. }, .. } = loaded;

    let names = program.outline.sources.iter().map(|schema| &*schema.name).filter(|name| !name.is_empty());
    let listed = ask(port, &Request::List { paths: &arguments.traces, sources: names.collect() })?;
    let files: Result<Vec<File>, _> = listed.iter().map(|file| serde_json::from_slice(file)).collect();
    let files = files.ok().filter(|files| !files.is_empty()).ok_or(String::from(Damaged))?;
    let rules = sources.files.iter().map(|file| (file.path.clone(), file.text.clone())).collect();
    let job =
        Job { build: build(), words, rules, uses: sources.uses.clone(), files, logs: vec![], shards: sizes.shards };
    let mut driver = Driver { job, loaded, sizes, port };

    if let Some(cause) = whole::cause(loaded) {
        return driver.check_whole(cause, out);
    }
    let paths = [driver.job.files.iter().map(|file| PathBuf::from(&file.name)).collect::<Vec<_>>()];
    let (logs, _) = arguments.logs.sorted(program, &paths)?;
    let numbers: HashMap<_, _> = paths[0].iter().map(|path| path.as_os_str()).zip(0..).collect();
    driver.job.logs = logs.iter().map(|log| log.1.iter().map(|path| numbers[path.as_os_str()]).collect()).collect();
    let cuts = match driver.probe()? {
        Ok(cuts) => cuts,
        Err(cause) => return driver.check_whole(cause, out),
    };
    loaded.plan(sizes.shards).whole_rules().for_each(|text| send(port, &Request::Warn { text }));
    let Some((ranges, totals)) = driver.check(cuts)? else { return driver.check_whole(CUT_BY_ROTATION, out) };
    let gathered = driver.gather(&ranges, totals)?;
    report::write(&driver.job, loaded, &logs, driver.quote(&ranges, gathered)?, out)
}

impl Driver<'_> {
    fn ask<T: DeserializeOwned>(&self, request: &Request) -> Result<Vec<T>, Failure> {
        let answer: Result<_, _> = ask(self.port, request)?.iter().map(|block| wire::decode(block)).collect();
        Ok(answer.map_err(String::from)?)
    }

    fn setup(&self, stage: Stage) -> String {
        json(&(&self.job, stage))
    }

    fn reading(&self, units: Vec<Unit>) -> Reading {
        let bytes: u64 = units.iter().flat_map(|unit| &unit.reads).map(|read| read.2).sum();
        let tasks = bytes.div_ceil(self.sizes.range.max(HEAD).saturating_mul(RANGES_PER_TASK));
        Reading { setup: self.setup(Stage::Read), tasks, units }
    }

    /// The read of a file's head, or of as much of it as lies before `end`.
    fn head(&self, log: usize, trace: usize, end: u64) -> (usize, u64, u64) {
        (self.job.logs[log][trace], 0, self.job.file(log, trace).len.min(HEAD).min(end))
    }

    fn unit_for(&self, Range { origin: Origin { log, trace, .. }, start, end }: Range, work: &Work) -> Unit {
        let head = (start > 0).then(|| self.head(log, trace, start));
        Unit::new(work, head.into_iter().chain([(self.job.logs[log][trace], start, end - start)]).collect())
    }

    fn check_whole(&self, cause: &str, out: Out) -> Result<Status, Failure> {
        send(self.port, &Request::Warn { text: format!("the whole check runs in one task, because {cause}") });
        let reads = self.job.files.iter().enumerate().map(|(number, file)| (number, 0, file.len)).collect();
        let request = Request::Read(self.reading(vec![Unit::new(&Work::Whole, reads)]));
        let Printed { output, messages, status } = self.ask(&request)?.pop().ok_or(String::from(Damaged))?;
        messages.strip_suffix('\n').into_iter().for_each(style::aside);
        out.write_all(&output)?;
        Ok([Status::Fine, Status::Violated, Status::NotJudged, Status::NothingShown][usize::from(status)])
    }

    /// Finds where each file can be cut. Or else it gives the reason why the files cannot be read apart.
    fn probe(&self) -> Result<Result<Cuts, &'static str>, Failure> {
        let (mut units, size) = (Vec::new(), self.sizes.range);
        for (log, files) in self.job.logs.iter().enumerate() {
            for (trace, &file) in files.iter().enumerate() {
                let ends = (1..self.job.files[file].len.div_ceil(size)).map(|number| number * size);
                let offsets: Vec<u64> = ends.map(|end| end - WINDOW.min(size)).collect();
                // A file that is too small to cut must be probed too.
                for offsets in offsets.chunks(WINDOWS_PER_UNIT).chain(offsets.is_empty().then_some(&[][..])) {
                    let windows = offsets.iter().map(|&offset| (file, offset, WINDOW.min(size)));
                    let reads = [self.head(log, trace, HEAD)].into_iter().chain(windows).collect();
                    units.push(Unit::new(&Work::Probe { log, trace, offsets: offsets.into() }, reads));
                }
            }
        }
        let (mut all, count) = (Cuts::new(), units.len());
        let mut probed: Vec<Probed> = self.ask(&Request::Read(self.reading(units)))?;
        if probed.len() != count {
            return Err(String::from(Damaged).into());
        }
        probed.sort_by_key(|it| (it.log, it.trace));
        let mut log_with_header = None;
        for Probed { log, trace, cuts, opening } in probed {
            all.entry((log, trace)).or_default().extend(cuts?);
            match opening {
                Some(it) if it.has_time_points => return Ok(Err("MonPoly's time points make records concurrent")),
                Some(it) if it.continues_record && trace > 0 => return Ok(Err(CUT_BY_ROTATION)),
                Some(it) if it.has_header => log_with_header = Some(log),
                Some(_) if log_with_header == Some(log) => return Ok(Err("a rotated file lacks its log's header")),
                _ => {}
            }
        }
        Ok(Ok(all))
    }

    fn ranges(&self, cuts: &Cuts) -> Vec<Range> {
        let mut ranges = Vec::new();
        for (&(log, trace), cuts) in cuts {
            let mut start = 0;
            for end in cuts.iter().copied().chain([self.job.file(log, trace).len]) {
                ranges.push(Range { origin: Origin { range: ranges.len(), log, trace }, start, end });
                start = end;
            }
        }
        ranges
    }

    /// Runs the map and the reduce step, and again without each cut that turns out to be within a record. `None` if
    /// the end of a file is.
    fn check(&self, mut cuts: Cuts) -> Result<Option<Checked>, Failure> {
        for run in 1.. {
            let ranges = self.ranges(&cuts);
            let map = self.reading(ranges.iter().map(|&range| self.unit_for(range, &Work::Map(range))).collect());
            let totals: Vec<Totals> = self.ask(&Request::Check { map, reduce: self.setup(Stage::Reduce) })?;
            let wrong: BTreeSet<usize> = totals.iter().flat_map(|it| &it.wrong_cuts).copied().collect();
            if wrong.is_empty() {
                return Ok(Some((ranges, totals)));
            }
            for Range { origin, end, .. } in wrong.into_iter().map(|range| ranges[range]) {
                if end == self.job.file(origin.log, origin.trace).len {
                    return Ok(None);
                }
                cuts.entry((origin.log, origin.trace)).or_default().retain(|&cut| cut != end && run < GUESSES);
            }
        }
        unreachable!("a file without cuts has no wrong one")
    }

    fn gather(&self, ranges: &[Range], totals: Vec<Totals>) -> Result<Vec<Gathered>, Failure> {
        let count: u64 = totals.iter().map(|it| gather::findings_in(&it.summary)).sum();
        let is_complete = count <= self.sizes.findings;
        let below = (!is_complete).then(|| self.sizes.findings.div_ceil(self.sizes.shards as u64).max(1));
        let findings: Vec<Findings> = if count > 0 { self.ask(&Request::Fetch { below })? } else { Vec::new() };
        if !is_complete {
            send(self.port, &Request::Keep { rows: self.setup(Stage::Rows) });
        }
        let mut logs: Vec<_> = self.job.logs.iter().map(|_| (0, Vec::new(), Vec::new())).collect();
        ranges.iter().for_each(|range| logs[range.origin.log].0 += 1);
        totals.into_iter().for_each(|it| logs[it.log].1.push(it));
        findings.into_iter().for_each(|it| logs[it.log].2.push(it));
        let plan = self.loaded.plan(self.sizes.shards);
        let each = logs.into_iter().map(|log| gather::log(&plan, log.0, log.1, log.2, is_complete));
        Ok(each.collect::<Result<_, _>>().map_err(String::from)?)
    }

    /// Fetches the records that the report shows, and the heads in which it looks for near misses.
    fn quote(&self, ranges: &[Range], gathered: Vec<Gathered>) -> Result<Vec<LogResult>, Failure> {
        let (mut logs, mut units): (Vec<_>, _) = (gathered.into_iter().map(LogResult::new).collect(), Vec::new());
        for (number, log) in logs.iter().enumerate() {
            let mut by_range = BTreeMap::new();
            for quote in log.wanted() {
                let Some(start) = quote.range(&log.gathered.starts) else { continue };
                by_range.entry(start.range).or_insert((*start, Vec::new())).1.push(quote);
            }
            let unit = |(range, (start, wanted)): (usize, _)| {
                self.unit_for(ranges[range], &Work::Quote(ranges[range], start, wanted))
            };
            units.extend(by_range.into_iter().map(unit));
            if log.wants_head() {
                units.push(Unit::new(&Work::Head(number), vec![self.head(number, 0, HEAD)]));
            }
        }
        for quoted in if units.is_empty() { Vec::new() } else { self.ask(&Request::Read(self.reading(units)))? } {
            match quoted {
                Quoted::Texts(log, texts) => logs[log].texts.extend(texts),
                Quoted::Head(log, head) => logs[log].head = head,
            }
        }
        Ok(logs)
    }
}
