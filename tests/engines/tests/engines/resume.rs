//! Checks that are saved, and go on in another.

use std::io::{self, Read};
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use fastrand::Rng;
use tracemon_interpreter::audit::Auditor;
use tracemon_random_tests::rules;
use tracemon_runtime::check::{Extras, Job, Saved, Sink, Summary, Want};
use tracemon_runtime::read::{Affects, Reader, Silence, Suspension};
use tracemon_runtime::rules::{TraceError, Violation};
use tracemon_runtime::stored::{Owner, seal, unseal};

use crate::{How, Monitor, PLAINLY};

/// The part of a trace that has been written, from its position on.
struct Written<'a> {
    text: &'a [u8],
    position: &'a AtomicUsize,
    is_whole: bool,
}

impl Read for Written<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        match (&self.text[self.position.load(Relaxed)..]).read(buffer)? {
            0 if !self.is_whole => {
                Err(io::Error::new(io::ErrorKind::WouldBlock, Silence::Suspended(Suspension::default())))
            }
            count => Ok(self.position.fetch_add(count, Relaxed)).map(|_| count),
        }
    }
}

#[derive(Clone, Debug, Default, PartialEq)]
struct Found {
    violations: Vec<Violation>,
    errors: Vec<TraceError>,
    /// For each rule, whether it has been exercised and how much is pending.
    ends: Vec<(bool, u64)>,
}

/// All that a later check needs, and what has been found before it.
#[derive(Clone)]
struct Stop {
    state: Vec<u8>,
    positions: Vec<usize>,
    found: Found,
}

impl Stop {
    fn start(traces: usize) -> Self {
        Self { state: seal(Owner::Command, &Saved::default()), positions: vec![0; traces], found: Found::default() }
    }
}

struct Recorder<'a> {
    found: Found,
    positions: &'a [AtomicUsize],
    /// `None` unless it stops at each chance.
    stops: Option<Vec<Stop>>,
}

impl Recorder<'_> {
    fn stop(&self, summary: &Summary) -> Option<Stop> {
        let (state, found) = (seal(Owner::Command, summary.saved.as_ref()?), self.found.clone());
        Some(Stop { state, positions: self.positions.iter().map(|position| position.load(Relaxed)).collect(), found })
    }
}

impl Sink for Recorder<'_> {
    fn violation(&mut self, violation: Violation) {
        // The records before a stop are not there to be named as concurrent.
        self.found.violations.push(Violation { concurrent: None, ..violation });
    }

    fn error(&mut self, error: TraceError) {
        // Each run tells anew of stamps that are behind, and of what only the whole trace shows.
        let is_told_anew =
            matches!(error.affects, Affects::Clock | Affects::Order) || error.message.contains("never occurs");
        self.found.errors.extend((!is_told_anew).then_some(error));
    }

    fn wants(&mut self) -> Want {
        if self.stops.is_some() { Want::State } else { Want::Nothing }
    }

    fn standstill(&mut self, so_far: Summary) {
        let stop = self.stop(&so_far);
        self.stops.iter_mut().for_each(|stops| stops.extend(stop.clone()));
    }
}

impl Monitor {
    /// Goes on from a stop. Returns what has been found by the end, and the stops on the way, of which the end is the last.
    fn go_on(&self, from: Stop, traces: &[&[u8]], is_whole: bool, how: How, stops: bool) -> (Found, Vec<Stop>) {
        let (outline, chosen) = (&self.program.outline, vec![true; self.program.rules.len()]);
        let positions: Vec<AtomicUsize> = from.positions.into_iter().map(AtomicUsize::new).collect();
        let reader = |(log, (&text, position))| {
            let schema = &outline.sources[how.sources.get(log).map_or(0, |source: &usize| *source)];
            let mut reader = Reader::new(Box::new(Written { text, position, is_whole }), schema, None);
            reader.chunk_size = how.chunk_size;
            reader
        };
        let mut recorder = Recorder { found: from.found, positions: &positions, stops: stops.then(Vec::new) };
        let resume = Some(unseal(Owner::Command, &from.state).expect("a state"));
        let readers = traces.iter().zip(&positions).enumerate().map(reader).collect();
        let audit = Auditor::new(&self.program, &chosen);
        let job = Job {
            threads: how.threads,
            extras: Extras { quotes: true, resume, ..Extras::default() },
            ..Job::new(outline, readers, &audit, &mut recorder, &chosen)
        };
        let summary =
            if how.is_compiled { (self.code.run)(job) } else { tracemon_interpreter::run(&self.program, job) };
        let ends = summary.tallies.iter().map(|tally| (tally.exercised, tally.pending)).collect();
        let last = recorder.stop(&summary);
        (Found { ends, ..recorder.found }, recorder.stops.into_iter().flatten().chain(last).collect())
    }

    /// Stops it in many places, and goes on with the other engine. Returns how many violations there are.
    fn assert_resumes(&self, traces: &[&[u8]], sources: &[usize], every: usize) -> usize {
        let (start, how) = (Stop::start(traces.len()), How { sources, quotes: true, open_end: true, ..PLAINLY });
        let whole = self.go_on(start.clone(), traces, true, how, false).0;
        let plain = self.run(traces, how).violations.into_iter().map(|it| Violation { concurrent: None, ..it });
        assert!(plain.collect::<Vec<_>>().starts_with(&whole.violations), "{}", self.code.name);

        let first = |number: usize| How {
            is_compiled: number.is_multiple_of(2),
            threads: 1 + number % 3,
            chunk_size: 23,
            ..how
        };
        let cuts = (0..traces[0].len()).step_by(every).filter(|_| traces.len() == 1).enumerate();
        let at_bytes = cuts.flat_map(|(number, cut)| {
            let stops = self.go_on(start.clone(), &[&traces[0][..cut]], false, first(number), false).1;
            stops.into_iter().map(move |stop| (number, stop))
        });
        let on_the_way = (0..2).flat_map(|number| {
            let stops = self.go_on(start.clone(), traces, true, first(number), true).1;
            stops.into_iter().step_by(every.div_ceil(23)).map(move |stop| (number, stop))
        });
        for (number, stop) in at_bytes.chain(on_the_way) {
            let positions = stop.positions.clone();
            let resumed = self.go_on(stop, traces, true, How { chunk_size: 1 << 16, ..first(number + 1) }, false).0;
            let (name, rules, trace) = (self.code.name, self.code.files[0].1, traces.concat());
            assert_eq!(resumed, whole, "{name} from {positions:?}:\n{rules}\n{}", String::from_utf8_lossy(&trace));
        }
        whole.violations.len()
    }
}

#[test]
fn every_case_goes_on_from_any_byte() {
    let mut found = 0;
    for monitor in Monitor::cases() {
        for test in &monitor.program.tests {
            let (sources, traces): (Vec<_>, Vec<_>) = test.traces.iter().map(|it| (it.0, it.1.as_bytes())).unzip();
            found += monitor.assert_resumes(&traces, &sources, 1 + traces[0].len() / 60);
        }
    }
    assert!(found > 150, "{found}");
}

#[test]
fn random_rules_go_on_from_any_byte() {
    let mut found = 0;
    for (seed, monitor) in Monitor::random("rules") {
        let mut rng = Rng::with_seed(seed);
        for logs in [1, 1, 1, 2, 3] {
            let traces: Vec<String> = (0..logs).map(|_| rules::trace(seed, &mut rng)).collect();
            found += monitor.assert_resumes(&traces.iter().map(String::as_bytes).collect::<Vec<_>>(), &[], 47);
        }
    }
    assert!(found > 1000, "{found}");
}
