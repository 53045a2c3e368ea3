//! A job queue that checks its own protocol as it runs, as in production.

use std::sync::{Mutex, MutexGuard};
use std::time::SystemTime;

use tracemon_runtime::{Finding, Report};

/// The events and the monitor of `rules/jobs.mon`.
pub mod jobs {
    tracemon_runtime::include_monitor!("jobs");
}

use jobs::{Event, Outcome};

/// Runs jobs for any number of threads, and logs each breach of the rules as it happens.
#[derive(Default)]
pub struct Queue {
    monitor: Mutex<jobs::Monitor>,
}

impl Queue {
    /// Runs `work`, which says whether it has succeeded.
    pub fn run(&self, job: i64, user: &str, work: impl FnOnce() -> bool) {
        // The time is read under the lock, so that events come in the order of their times.
        log(self.monitor().feed(Event::started { time: SystemTime::now(), job, user }));
        let outcome = if work() { Outcome::Done } else { Outcome::Failed };
        log(self.monitor().feed(Event::finished { time: SystemTime::now(), job, outcome }));
    }

    /// For a timer to call, so that a job that hangs is noticed even if nothing else happens.
    pub fn watch(&self) {
        log(self.monitor().advance_to(SystemTime::now()));
    }

    /// Shuts the queue down, and says how it has behaved.
    pub fn close(self) -> Report {
        self.monitor.into_inner().expect("a monitor does not panic").finish()
    }

    fn monitor(&self) -> MutexGuard<'_, jobs::Monitor> {
        self.monitor.lock().expect("a monitor does not panic")
    }
}

fn log(findings: Vec<Finding>) {
    for finding in findings {
        eprintln!("{finding}");
    }
}
