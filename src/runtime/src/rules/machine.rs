//! The life of a machine's instances: creation, timers, the end of the trace, and being forgotten.

use std::hash::Hash;

use super::context::Mark;
use super::deadlines::{Deadline, Deadlines};
use super::instances::{Instances, Visit};
use super::table::Id;
use super::{Ahead, Checker, Context, Item, ItemKind, Part, Point, Resumable, Site, Snapshot, Survey, Timing};
use crate::out_of_line::OutOfLine;
use crate::value::Outcome;

/// What became of an instance.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Move {
    /// No handler took the event, and the rule does not name its kind. It creates no instance.
    Unnamed,
    /// No handler took the event.
    Pass,
    Stay,
    /// A handler has set the state, perhaps to the same one.
    Enter,
    End,
}

/// The states and handlers of a machine.
pub trait Machine: Part {
    /// The state and the variables.
    type Memory: Clone + Eq + Hash;

    fn first(&self, key: &Self::Key) -> Outcome<Self::Memory>;

    fn on_event(
        &self,
        key: &Self::Key,
        m: &mut Self::Memory,
        event: &Self::Event<'_>,
        cx: &mut Context,
    ) -> Outcome<Move>;

    /// Whether the instance is just like a new one, so that it can be forgotten.
    fn is_at_rest(&self, key: &Self::Key, m: &Self::Memory) -> bool;

    /// Whether the line on which the state was entered means anything: there are states, or keys.
    #[inline(always)]
    fn has_since(&self) -> bool {
        true
    }

    #[inline(always)]
    fn has_timers(&self) -> bool {
        false
    }

    /// Calls `start` with the number and the duration of each timer of the current state.
    #[inline]
    fn timers(&self, _key: &Self::Key, _m: &Self::Memory, _now: i64, _start: impl FnMut(u32, i64)) -> Outcome {
        Ok(())
    }

    fn on_timeout(&self, _key: &Self::Key, _m: &mut Self::Memory, _timer: u32, _cx: &mut Context) -> Outcome<Move> {
        Ok(Move::Pass)
    }

    /// Whether any state has `must leave` or `on end`.
    fn judges_the_end(&self) -> bool {
        false
    }

    /// The place and the name of the current state, if it is marked `must leave`.
    fn must_leave(&self, _m: &Self::Memory) -> Option<(Site, &str)> {
        None
    }

    /// The message after `must leave else`.
    fn not_left(&self, _key: &Self::Key, _m: &Self::Memory) -> Outcome<Option<String>> {
        Ok(None)
    }

    fn on_end(&self, _key: &Self::Key, _m: &mut Self::Memory, _cx: &mut Context) -> Outcome<Move> {
        Ok(Move::Pass)
    }
}

struct Running<M> {
    memory: M,
    /// The line that entered the state.
    since: u64,
}

/// Runs a [`Machine`] once for each key.
pub struct Instanced<M: Machine> {
    machine: M,
    instances: Instances<M::Key, Running<M::Memory>>,
    deadlines: Deadlines,
    exercised: bool,
}

type Instance<'a, M> = Visit<'a, <M as Part>::Key, Running<<M as Machine>::Memory>>;

impl<M: Machine> Instanced<M> {
    #[inline]
    pub fn new(machine: M, cx: &mut Context) -> Self {
        let (mut instances, mut deadlines) = (Instances::default(), Deadlines::default());
        if !machine.is_keyed() {
            let create = |key: &M::Key| Ok(Some(Running { memory: machine.first(key)?, since: 0 }));
            instances.visit_key(&machine, M::Key::default(), cx, create, |instance, cx| {
                conclude(&machine, &mut deadlines, instance, Ok(Move::Stay), cx)
            });
        }
        Self { machine, instances, deadlines, exercised: false }
    }
}

/// Reports what the handler found, and makes its move. Returns whether the instance lives on.
#[inline(always)]
fn conclude<M: Machine>(
    machine: &M,
    deadlines: &mut Deadlines,
    instance: Instance<M>,
    moved: Outcome<Move>,
    cx: &mut Context,
) -> bool {
    if !cx.failures.is_empty() {
        report_failures(machine, instance.key, Mark { line: instance.value.since, age: instance.age }, cx);
    }
    let moved = moved.unwrap_or_else(|fault| {
        cx.report_fault(machine, Err(fault));
        Move::Stay
    });
    let Visit { id, key, is_new, value: Running { memory, since }, .. } = instance;
    let is_over = moved == Move::End || is_new && moved == Move::Unnamed || machine.is_at_rest(key, memory);
    let has_entered = is_new || moved == Move::Enter;
    if has_entered && machine.has_since() {
        *since = cx.line;
    }
    if machine.has_timers() && (is_over || has_entered) {
        deadlines.cancel(id);
        if !is_over {
            let started = machine.timers(key, memory, cx.now, |timer, duration| deadlines.set(id, timer, duration, cx));
            cx.report_fault(machine, started);
        }
    }
    !is_over
}

#[cold]
#[inline(always)]
fn report_failures<M: Machine>(machine: &M, key: &M::Key, since: Mark, cx: &mut Context) {
    machine.out_of_line(move || {
        for (site, message) in std::mem::take(&mut cx.failures) {
            cx.violate_at(site, machine, key, &M::Bound::default(), since, message);
        }
    })
}

impl<M: Machine> Checker for Instanced<M> {
    type Event<'a> = M::Event<'a>;

    #[inline(always)]
    fn step(&mut self, event: &Self::Event<'_>, cx: &mut Context) {
        let Self { machine, instances, deadlines, exercised } = self;
        let create = |key: &M::Key| Ok(Some(Running { memory: machine.first(key)?, since: 0 }));
        instances.visit(
            machine,
            event,
            cx,
            create,
            #[inline(always)]
            |instance, cx| {
                let moved = machine.on_event(instance.key, &mut instance.value.memory, event, cx);
                *exercised |= !matches!(moved, Ok(Move::Unnamed | Move::Pass));
                conclude(machine, deadlines, instance, moved, cx)
            },
        );
    }

    #[inline]
    fn is_large(&self) -> bool {
        self.instances.is_large()
    }

    #[inline(always)]
    fn prefetch(&mut self, event: &Self::Event<'_>, number: usize, ahead: Ahead) {
        self.instances.prefetch(&self.machine, event, number, ahead);
    }

    #[inline]
    fn expire(&mut self, cx: &mut Context) {
        let Self { machine, instances, deadlines, .. } = self;
        while let Some(Deadline { owner: id, timer, due, .. }) = deadlines.next_missed(cx) {
            instances.visit_id(machine, id, cx, |instance, cx| {
                let moved = machine.on_timeout(instance.key, &mut instance.value.memory, timer, cx);
                cx.at_deadline(due, |cx| conclude(machine, deadlines, instance, moved, cx))
            });
        }
    }

    #[inline]
    fn finish(&mut self, cx: &mut Context) {
        let machine = &self.machine;
        cx.tally(machine).exercised |= self.exercised;
        if !machine.judges_the_end() {
            return;
        }
        self.instances.visit_all(machine, cx, |Visit { key, age, value, .. }, cx| {
            match machine.must_leave(&value.memory) {
                Some(_) if cx.open_end => cx.tally(machine).pending += 1,
                Some((site, state)) => {
                    let message = machine.not_left(key, &value.memory).ok().flatten();
                    cx.fail(
                        site,
                        message.unwrap_or_else(|| format!("the trace ends in state {state}, which must be left")),
                    );
                }
                None => {}
            }
            if !cx.open_end {
                let ended = machine.on_end(key, &mut value.memory, cx);
                report_failures(machine, key, Mark { line: value.since, age }, cx);
                cx.report_fault(machine, ended.map(drop));
            }
        });
    }

    #[cold]
    fn survey(&self, survey: &mut Survey) {
        let open = self.instances.values().filter(|running| self.machine.must_leave(&running.memory).is_some());
        survey.part(&self.machine, self.instances.len(), open.count());
        survey.lines(self.instances.values().map(|running| running.since));
    }
}

impl<M: Machine> Resumable for Instanced<M> {
    type Item = Item<M::Key, M::Bound, Point<M::Memory>>;

    fn export(&self) -> Snapshot<Self::Item> {
        let mut deadlines = self.deadlines.export();
        let item = |(id, key, age, Running { memory, since }): (Id, M::Key, u64, &Running<M::Memory>)| {
            let timing = Timing { deadlines: deadlines(id), ..Timing::since(*since, age) };
            let is_open = self.machine.must_leave(memory).is_some();
            Item { is_open, ..Item::new(ItemKind::Instance, key, vec![Point::Run(memory.clone())], timing) }
        };
        Snapshot { items: self.instances.iter().map(item).collect(), is_exercised: self.exercised }
    }

    fn restore(&mut self, Snapshot { items, is_exercised }: Snapshot<Self::Item>, cx: &mut Context) {
        (self.instances, self.deadlines, self.exercised) = (Instances::default(), Deadlines::default(), is_exercised);
        for Item { key, mut points, timing, .. } in items {
            let Some(Point::Run(memory)) = points.pop() else { continue };
            let running = Running { memory, since: timing.marks[0].line };
            let id = self.instances.restore(&self.machine, key, timing.age, running, cx);
            self.deadlines.restore(id, &timing.deadlines, cx);
        }
    }
}
