//! Sets of instances that nobody else can affect, in one state.
//!
//! Partial-order reduction follows only the steps of such a set, which is known as a stubborn set. A set that has no
//! steps at all, and work left, is a deadlock. docs/reduction.md has the argument for both.

pub mod access;
pub mod causal;
mod dependencies;

use dependencies::{Crowded, Local, User};
pub use dependencies::{Dependencies, reachability};

use crate::Space;
use crate::state::wire;
use crate::step::Expansion;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Purpose {
    /// The set has all that could give its members a step that they do not have now.
    Waiting,
    /// It also has all whose steps could conflict with those of its members.
    Following,
    /// It also lets each queue without a declared size get as full as it can.
    Reducing,
}

/// One thread's room to work in.
#[derive(Default)]
pub struct Closure {
    members: Vec<usize>,
    /// An instance is a member if its mark is `round`. So are the readers, and the writers, of a location.
    marks: Vec<u64>,
    location_marks: Vec<[u64; 2]>,
    round: u64,
    /// For each instance, whether a set that has it is of no use.
    is_ruled_out: Vec<bool>,
    /// The instances that may have a step, and how many of them have been the start of a set.
    movers: Vec<usize>,
    tried: usize,
    /// The starts of the sets with several of those, each after that number; the smallest is last once they are sorted.
    larger: Vec<(usize, usize)>,
}

/// One state of a model.
#[derive(Clone, Copy)]
struct View<'a> {
    space: &'a Space<'a>,
    tables: &'a Dependencies,
    state: &'a [u64],
}

impl<'a> View<'a> {
    #[inline]
    fn new(space: &'a Space<'a>, state: &'a [u64]) -> Option<Self> {
        Some(Self { space, tables: space.dependencies.as_ref()?, state })
    }

    #[inline(always)]
    fn state_of(self, instance: usize) -> usize {
        self.space.layout.state_of(instance, self.state)
    }

    #[inline]
    fn local(self, instance: usize) -> &'a Local {
        &self.tables.locals[self.space.system.instances[instance].process][self.state_of(instance)]
    }

    /// Whether an instance has a message or a handler. One with neither has ended, if not in a `final` state.
    fn waits(self, instance: usize) -> bool {
        let local = self.local(instance);
        let has_handler = !local.actions.is_empty() || local.offers.iter().any(|offer| !offer.edges.is_empty());
        has_handler || self.space.layout.has_messages(instance, self.state)
    }

    /// Whether an instance may have a step. It may have none, since conditions are not looked at.
    fn may_move(self, instance: usize) -> bool {
        let (Space { system, layout, .. }, local) = (self.space, self.local(instance));
        let has_message = |&(channel, pair): &(usize, usize)| {
            let mut messages = layout.channels[channel].messages(self.state, pair);
            messages.any(|(_, kind)| !local.offers[system.channels[channel].events[kind].0].always_defers)
        };
        !local.actions.is_empty()
            || layout.has_messages(instance, self.state) && system.instances[instance].inbox.iter().any(has_message)
    }
}

impl Closure {
    pub fn new(space: &Space) -> Self {
        let (count, locations) =
            (space.system.instances.len(), space.dependencies.as_ref().map_or(0, |it| it.writers.len()));
        Self {
            marks: vec![0; count],
            location_marks: vec![[0; 2]; locations],
            is_ruled_out: vec![false; count],
            ..Self::default()
        }
    }

    pub fn members(&self) -> &[usize] {
        &self.members
    }

    #[inline]
    pub fn has(&self, instance: usize) -> bool {
        self.marks[instance] == self.round
    }

    /// Makes the least set that has `start`. It gives up at an instance that is ruled out.
    #[inline]
    fn close(&mut self, view: View, start: usize, purpose: Purpose) -> Option<()> {
        self.close_all(view, &[start], purpose, |_| false)
    }

    #[inline]
    fn close_all(
        &mut self,
        view: View,
        starts: &[usize],
        purpose: Purpose,
        are_held: impl Fn(usize) -> bool,
    ) -> Option<()> {
        self.round += 1;
        self.members.clear();
        starts.iter().try_for_each(|&start| self.add(start))?;
        let mut next = 0;
        while let Some(&member) = self.members.get(next) {
            if !are_held(member) {
                self.add_needs(view, member, purpose)?;
            }
            next += 1;
        }
        Some(())
    }

    #[inline]
    fn add(&mut self, instance: usize) -> Option<()> {
        if self.is_ruled_out[instance] {
            return None;
        } else if std::mem::replace(&mut self.marks[instance], self.round) != self.round {
            self.members.push(instance);
        }
        Some(())
    }

    #[inline]
    fn add_user(&mut self, view: View, user: &User) -> Option<()> {
        if user.states[view.state_of(user.instance)] { self.add(user.instance) } else { Some(()) }
    }

    #[inline]
    fn add_users(&mut self, view: View, location: usize, are_writers: bool) -> Option<()> {
        if std::mem::replace(&mut self.location_marks[location][usize::from(are_writers)], self.round) == self.round {
            return Some(());
        }
        let users = if are_writers { &view.tables.writers } else { &view.tables.readers };
        users[location].iter().try_for_each(|user| self.add_user(view, user))
    }

    #[inline]
    fn add_needs(&mut self, view: View, member: usize, purpose: Purpose) -> Option<()> {
        let (Space { system, layout, .. }, local) = (view.space, view.local(member));
        let (instance, is_reducing) = (&system.instances[member], purpose != Purpose::Waiting);
        let process = system.process(instance.process);
        local.actions.iter().try_for_each(|&edge| self.add_for_edge(view, member, edge, purpose))?;
        if let Some(fairness) = view.tables.fairness.filter(|_| is_reducing && process.network.is_lossy) {
            self.add_users(view, fairness, true)?;
        }
        for (&(channel, pair), sender) in instance.inbox.iter().zip(&view.tables.senders[member]) {
            let (events, mut is_open) = (&system.channels[channel].events, true);
            if is_reducing
                && !process.network.is_lossy
                && events.iter().all(|event| local.offers[event.0].always_defers)
            {
                continue;
            }
            for (_, kind) in layout.channels[channel].messages(view.state, pair) {
                let offer = &local.offers[events[kind].0];
                offer.edges.iter().try_for_each(|&edge| self.add_for_edge(view, member, edge, purpose))?;
                if !offer.may_defer && !process.network.is_unordered {
                    is_open = false;
                    break;
                }
            }
            // A new message could be taken or lost at once.
            if is_open
                || is_reducing && process.network.is_lossy
                || purpose == Purpose::Reducing && process.queue.is_none()
            {
                self.add_user(view, sender)?;
            }
        }
        Some(())
    }

    #[inline]
    fn add_for_edge(&mut self, view: View, member: usize, edge: usize, purpose: Purpose) -> Option<()> {
        let handler = &view.tables.handlers[member][edge];
        handler.reads.iter().try_for_each(|&location| self.add_users(view, location, true))?;
        for (receiver, crowded) in &handler.sends {
            if !matches!(*crowded, Crowded::If(at, bits) if wire::get(view.state, at, bits) == 0) {
                self.add(*receiver)?;
            }
        }
        for &location in handler.writes.iter().filter(|_| purpose != Purpose::Waiting) {
            self.add_users(view, location, true)?;
            self.add_users(view, location, false)?;
        }
        Some(())
    }

    /// Makes the least stubborn set that has `starts`, by these `tables`. Instances that `are_held` need no others.
    pub fn around(
        &mut self,
        space: &Space,
        tables: &Dependencies,
        state: &[u64],
        starts: &[usize],
        are_held: impl Fn(usize) -> bool,
    ) {
        self.is_ruled_out.fill(false);
        self.close_all(View { space, tables, state }, starts, Purpose::Following, are_held);
    }

    /// Prepares [`Self::next_set`] for a state.
    pub fn start(&mut self, space: &Space, state: &[u64]) {
        self.is_ruled_out.fill(false);
        self.larger.clear();
        self.movers.clear();
        self.tried = 0;
        if let Some(view) = View::new(space, state) {
            self.movers.extend((0..self.marks.len()).filter(|&instance| view.may_move(instance)));
        }
    }

    /// Makes the next stubborn set, from the smallest on. Returns an instance beside it that may have a step.
    pub fn next_set(&mut self, space: &Space, state: &[u64]) -> Option<usize> {
        let view = View::new(space, state).filter(|_| self.movers.len() > 1)?;
        while let Some(&start) = self.movers.get(self.tried) {
            self.tried += 1;
            let closed = self.close(view, start, Purpose::Reducing);
            let is_mover = |member: &&usize| self.movers.binary_search(member).is_ok();
            match closed.map(|()| self.members.iter().filter(is_mover).count()) {
                Some(1) => return self.outsider(),
                Some(size) if size < self.movers.len() => self.larger.push((size, start)),
                _ => self.is_ruled_out[start] = true,
            }
        }
        self.larger.sort_unstable_by(|a, b| b.cmp(a));
        let (_, start) = self.larger.pop()?;
        self.close(view, start, Purpose::Reducing)?;
        self.outsider()
    }

    fn outsider(&self) -> Option<usize> {
        self.movers.iter().rev().copied().find(|&mover| !self.has(mover))
    }

    /// Instances that have work left and wait only for each other, while some other has a step among those `found`.
    #[inline]
    pub fn deadlocked(&mut self, space: &Space, state: &[u64], found: &Expansion) -> Option<&[usize]> {
        let view = View::new(space, state).filter(|_| !found.is_end())?;
        self.is_ruled_out.copy_from_slice(&space.is_mock);
        found.moves.iter().for_each(|it| self.is_ruled_out[it.instance()] |= !it.is_loss());
        found.stuck.iter().for_each(|&header| self.is_ruled_out[wire::parts(header).0] = true);
        for at in 0..self.marks.len() {
            if !self.is_ruled_out[at] && !space.layout.is_done(at, state) && view.waits(at) {
                if self.close(view, at, Purpose::Waiting).is_some() {
                    return Some(&self.members);
                }
                self.is_ruled_out[at] = true;
            }
        }
        None
    }
}
