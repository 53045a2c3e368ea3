//! Feeds a monitor as many events as its argument says, with a thousand jobs running at a time. benches/commands.py times it.

use std::time::{Duration, SystemTime};

use tracemon_example::jobs::{Event, Monitor, Outcome};

const RUNNING: i64 = 1000;

fn main() {
    let events: i64 = std::env::args().nth(1).and_then(|count| count.parse().ok()).expect("a number of events");
    let (mut monitor, jobs) = (Monitor::new(), events / 2);
    for turn in 0..jobs + RUNNING {
        let time = SystemTime::UNIX_EPOCH + Duration::from_millis(turn as u64);
        if turn < jobs {
            monitor.feed(Event::started { time, job: turn, user: "ann" });
        }
        if turn >= RUNNING {
            monitor.feed(Event::finished { time, job: turn - RUNNING, outcome: Outcome::Done });
        }
    }
    monitor.finish().assert_ok();
}
