//! Deadlines in time order.
//!
//! The clock never goes back, so with one constant duration deadlines arrive sorted and a queue holds them; only those
//! out of order go to a heap. A cancelled deadline stays where it is until it surfaces, or until the cancelled
//! outnumber the live, so that memory follows the live ones even when the duration is a week.

use std::cmp::Reverse;
use std::collections::{BinaryHeap, VecDeque};

use super::table::Id;
use super::{Context, Timer};

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Deadline {
    pub due: i64,
    serial: u64,
    pub owner: Id,
    pub timer: u32,
}

#[derive(Default)]
pub(crate) struct Deadlines {
    in_order: VecDeque<Deadline>,
    out_of_order: BinaryHeap<Reverse<Deadline>>,
    /// For each owner, the deadlines with a smaller serial are cancelled.
    live_from: Vec<u64>,
    next_serial: u64,
    sweep_at: usize,
}

impl Deadlines {
    /// Sets a deadline `duration` from now, or for now if that is negative. `timer` tells an owner's deadlines apart.
    #[inline(never)]
    pub fn set(&mut self, owner: Id, timer: u32, duration: i64, cx: &mut Context) {
        if self.live_from.len() <= owner.index() {
            self.live_from.resize(owner.index() + 1, 0);
        }
        if self.in_order.len() + self.out_of_order.len() >= self.sweep_at {
            self.sweep();
        }
        let due = cx.elapsed.saturating_add(duration.max(0));
        let deadline = Deadline { due, serial: self.next_serial, owner, timer };
        self.next_serial += 1;
        if self.in_order.back().is_none_or(|last| last.due <= due) {
            self.in_order.push_back(deadline);
        } else {
            self.out_of_order.push(Reverse(deadline));
        }
        cx.wake_at(due);
    }

    /// Cancels all of an owner's deadlines.
    #[inline(always)]
    pub fn cancel(&mut self, owner: Id) {
        if let Some(live_from) = self.live_from.get_mut(owner.index()) {
            *live_from = self.next_serial;
        }
    }

    /// Takes the earliest deadline that the clock has passed.
    pub fn next_missed(&mut self, cx: &mut Context) -> Option<Deadline> {
        loop {
            let (queued, heaped) = (self.in_order.front(), self.out_of_order.peek().map(|first| &first.0));
            let is_queued = queued.is_some_and(|queued| heaped.is_none_or(|heaped| queued < heaped));
            let first = *if is_queued { queued } else { heaped }?;
            let is_live = first.serial >= self.live_from[first.owner.index()];
            if is_live && first.due >= cx.elapsed {
                cx.wake_at(first.due);
                return None;
            }
            if is_queued {
                self.in_order.pop_front();
            } else {
                self.out_of_order.pop();
            }
            if is_live {
                return Some(first);
            }
        }
    }

    /// A function that gives each owner's deadlines, once.
    pub fn export(&self) -> impl FnMut(Id) -> Vec<Timer> + use<> {
        let mut timers = vec![Vec::new(); self.live_from.len()];
        let all = self.in_order.iter().chain(self.out_of_order.iter().map(|deadline| &deadline.0));
        for &Deadline { due, serial, owner, timer } in
            all.filter(|each| each.serial >= self.live_from[each.owner.index()])
        {
            timers[owner.index()].reserve_exact(1);
            timers[owner.index()].push(Timer { due, serial, number: timer });
        }
        timers.iter_mut().for_each(|own| own.sort_by_key(|timer| timer.serial));
        move |owner| timers.get_mut(owner.index()).map(std::mem::take).unwrap_or_default()
    }

    /// Sets deadlines that were exported.
    pub fn restore(&mut self, owner: Id, timers: &[Timer], cx: &mut Context) {
        for &Timer { due, serial, number } in timers {
            self.live_from.resize(self.live_from.len().max(owner.index() + 1), 0);
            self.next_serial = self.next_serial.max(serial + 1);
            self.out_of_order.push(Reverse(Deadline { due, serial, owner, timer: number }));
            cx.wake_at(due);
        }
    }

    #[cold]
    fn sweep(&mut self) {
        let is_live = |deadline: &Deadline| deadline.serial >= self.live_from[deadline.owner.index()];
        self.in_order.retain(is_live);
        self.out_of_order.retain(|deadline| is_live(&deadline.0));
        self.sweep_at = 1024 + 2 * (self.in_order.len() + self.out_of_order.len());
    }
}
