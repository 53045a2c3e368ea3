//! Picks the records whose stamps every shard needs, even if their events go to another shard.
//!
//! A deadline is reported at the first record that passes it, so a rule with deadlines needs every new stamp. Otherwise
//! stamps serve only to find records that are out of order, and to infer a missing year or date. For that, a few from
//! each *run* of ascending stamps are enough:
//!
//! - the first record of each kind of event, since no later one in the run is further behind the clock;
//! - the first records with the run's last two stamps, since those are all that the clock remembers.
//!
//! The calendar decides once in each quarter of an hour, so with a calendar a new quarter starts a new run.

use tracemon_interpreter::Event;
use tracemon_runtime::read::{Item, NO_STAMP};
use tracemon_runtime::value::SECOND;

const QUARTER: i64 = 900 * SECOND;

pub struct Picker {
    pub wants_every_stamp: bool,
    pub has_calendar: bool,
    /// For each kind of event, the last run in which it has occurred.
    last_runs: Vec<u64>,
    run: u64,
}

impl Picker {
    pub fn new(kinds: usize, wants_every_stamp: bool, has_calendar: bool) -> Self {
        Self { wants_every_stamp, has_calendar, last_runs: vec![0; kinds], run: 0 }
    }

    /// The positions of the needed records among `items`, in no order and perhaps with repeats.
    pub fn pick(&mut self, items: &[Item<Event>]) -> Vec<usize> {
        // The first records with the last two stamps of the run.
        let (mut picked, mut latest, mut previous) = (Vec::new(), [None; 2], None);
        for (position, item) in items.iter().enumerate() {
            if item.stamp == NO_STAMP {
                // The event's other times are placed by the stamp before it.
                previous = previous.filter(|_| !self.has_calendar || item.event.is_none());
                continue;
            }
            let is_same_quarter = |before: i64| before.div_euclid(QUARTER) == item.stamp.div_euclid(QUARTER);
            let goes_on = previous.is_some_and(|it| it <= item.stamp && (!self.has_calendar || is_same_quarter(it)));
            if !goes_on {
                picked.extend(std::mem::take(&mut latest).into_iter().flatten());
                self.run += 1;
            }
            let is_new = previous.replace(item.stamp) != Some(item.stamp);
            if is_new {
                latest = [latest[1], Some(position)];
            }
            let is_first_of_kind =
                |event: &Event| std::mem::replace(&mut self.last_runs[event.kind], self.run) != self.run;
            if item.event.as_ref().is_some_and(is_first_of_kind) || !goes_on || is_new && self.wants_every_stamp {
                picked.push(position);
            }
        }
        picked.extend(latest.into_iter().flatten());
        picked
    }
}
