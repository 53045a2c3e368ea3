//! Whether some run of a model logs the events of a real log. docs/conform.md says what that means.
//!
//! After each record, [`Conformance`] knows the set of *configurations* that fit the log so far: states of the model, with
//! the events that their last steps have yet to log. [`frontier`] works out the next set. A long log comes to the same sets
//! again and again, so they are numbered, and what each event makes of each is kept, as in a lazily built automaton.

mod explain;
mod frontier;
mod graph;
mod idle;
mod names;
#[cfg(test)]
mod tests;

use std::collections::{BTreeSet, VecDeque};

pub use explain::{Mismatch, NO_RUN_FITS, Nearest, Spell};
use foldhash::HashMap;
use frontier::Frontier;
use graph::{Configuration, Graph};
use names::Names;
use tracemon_compiler::automata::{EventId, Stmt};
use tracemon_compiler::{Program, Sources};
use tracemon_interpreter::Event;

use super::cover::Handler;
use super::state::coding::{Numbering, Widths};
use super::system::System;
use super::{Halt, Scope};

/// The last records, whose run can still be shown.
const RECENT: usize = 100;
/// A log may leave open for ever how far a process lags behind its queues. So a configuration is given up if it has this
/// many more waiting messages than another that fits. What fits after that does fit, but a mismatch is no longer certain.
const MAX_LAG: usize = 100;
/// All that is kept is forgotten when it has this many entries, or twice as many as it had just after the last time.
const CACHE: usize = 500_000;

/// A model, made ready for logs that have some of its events.
pub struct Model(System);

impl Model {
    pub fn new(program: Program, sources: &Sources, is_logged: Vec<bool>) -> Result<Self, String> {
        System::unchecked(program, sources, &Scope { is_logged: Some(is_logged), ..Scope::default() }).map(Self)
    }

    /// The events that some handler logs.
    pub fn logged(&self) -> BTreeSet<usize> {
        let statements = (0..self.0.families.len()).flat_map(|process| self.0.statements(process));
        statements
            .filter_map(|it| if let Stmt::Send(event, ..) = it { Some(event.0) } else { None })
            .filter(|&event| self.0.is_logged[event])
            .collect()
    }
}

/// Why the rest of a log is not looked at.
pub enum Stop {
    /// No run logs the current record.
    Mismatch(Box<Mismatch>),
    /// It is not known whether one does, for this reason.
    Incomplete(String),
}

pub struct Conformance<'a> {
    sources: &'a Sources,
    spell: Spell<'a>,
    widths: Widths,
    names: Names,
    graph: Graph<'a>,
    sets: Numbering<Vec<Configuration>>,
    /// By a set and an event, the next set.
    moves: HashMap<(u32, u32), u32>,
    /// By the bytes of a record's kind and fields, its event.
    known: HashMap<Box<[u8]>, u32>,
    key: Vec<u8>,
    current: u32,
    /// Each of the last records, as the set before it and its event.
    recent: VecDeque<(u32, u32)>,
    has_forgotten: bool,
    /// Some configuration has been given up for its lag.
    has_given_up: bool,
    /// The configurations in all `sets`, and the most entries that are kept.
    configurations: usize,
    cache: usize,
    /// Each process and edge that a run has needed on its way to a record.
    used: BTreeSet<(usize, usize)>,
}

fn cause(halt: Halt) -> String {
    match halt {
        Halt::Stopped(cause) | Halt::Refused(cause) => cause,
        Halt::Narrow(..) | Halt::Slow => unreachable!("these only start the work again"),
    }
}

impl<'a> Conformance<'a> {
    pub fn new(Model(system): &'a Model, sources: &'a Sources, spell: Spell<'a>) -> Result<Self, String> {
        let (mut widths, mut sets) = (Widths::default(), Numbering::default());
        let mut graph = super::persist(&mut widths, |widths| Graph::new(system, widths))?;
        let current = sets.number(graph.firsts());
        let (names, (moves, known, key, recent, used)) = (Names::new(system), Default::default());
        let (has_forgotten, has_given_up, configurations, cache) = (false, false, 0, CACHE);
        Ok(Self {
            sources,
            spell,
            widths,
            names,
            graph,
            sets,
            moves,
            known,
            key,
            current,
            recent,
            has_forgotten,
            has_given_up,
            configurations,
            cache,
            used,
        })
    }

    /// Takes the next record. Its symmetric fields are texts.
    #[inline]
    pub fn take(&mut self, event: &Event) -> Result<(), Stop> {
        if !self.graph.space.system.is_logged[event.kind] {
            return Ok(());
        }
        self.key.clear();
        self.key.extend(event.kind.to_le_bytes());
        for field in self.graph.compared[event.kind].iter().map(|&at| event.fields[at]) {
            self.key.extend(field.word.to_le_bytes());
            self.key.extend(field.text.len().to_le_bytes());
            self.key.extend(field.text);
        }
        let known =
            self.known.get(&self.key[..]).and_then(|&number| Some((number, *self.moves.get(&(self.current, number))?)));
        let (number, next) = known.map_or_else(|| self.work_out(event), Ok)?;
        if self.recent.len() == RECENT {
            (_, self.has_forgotten) = (self.recent.pop_front(), true);
        }
        self.recent.push_back((std::mem::replace(&mut self.current, next), number));
        Ok(())
    }

    /// The number of a record's event, and the set after it.
    #[cold]
    fn work_out(&mut self, event: &Event) -> Result<(u32, u32), Stop> {
        let system = self.graph.space.system;
        let fields = self.names.fields(system, event, &self.graph.compared[event.kind]);
        let mut is_stale = self.size() > self.cache;
        loop {
            let attempt = (if is_stale { self.start_afresh() } else { Ok(()) }).and_then(|()| {
                let fields = match &fields {
                    Ok(fields) => fields,
                    Err(excess) => return self.mismatch(None, excess.clone()).map(Err),
                };
                let number = self.graph.events.number((EventId(event.kind), fields.clone()));
                self.known.insert(self.key[..].into(), number);
                match self.advance(self.current, number)? {
                    Some(next) => Ok(Ok((number, next))),
                    None => self.mismatch(Some(number), String::new()).map(Err),
                }
            });
            match attempt {
                Ok(outcome) => return outcome,
                Err(Halt::Narrow(owner, bits)) => (_, is_stale) = (self.widths.0.insert(owner, bits), true),
                Err(halt) => return Err(Stop::Incomplete(cause(halt))),
            }
        }
    }

    fn size(&self) -> usize {
        self.graph.size() + self.configurations + self.moves.len() + self.known.len()
    }

    /// The set after `event`, unless it is empty.
    fn advance(&mut self, set: u32, event: u32) -> Result<Option<u32>, Halt> {
        let frontier = Frontier::towards(&mut self.graph, self.sets.get(set), event)?;
        self.used.extend(frontier.needed_edges(self.graph.space.system));
        let mut next = frontier.survivors();
        let Some(least) = next.iter().map(|it| self.graph.waiting(it.state)).min() else { return Ok(None) };
        self.has_given_up |= next.extract_if(.., |it| self.graph.waiting(it.state) > least + MAX_LAG).count() > 0;
        let (size, known) = (next.len(), self.sets.len());
        let next = self.sets.number(next);
        self.configurations += size * (self.sets.len() - known);
        self.moves.insert((set, event), next);
        Ok(Some(next))
    }

    /// Forgets all but the recent records, and lays the states out by the current widths.
    fn start_afresh(&mut self) -> Result<(), Halt> {
        let (mut graph, mut sets) = (Graph::new(self.graph.space.system, &self.widths)?, Numbering::default());
        let mut moved = HashMap::default();
        let mut import = |set: u32, graph: &mut Graph<'a>| -> Result<u32, Halt> {
            if let Some(&known) = moved.get(&set) {
                return Ok(known);
            }
            let all = self.sets.get(set).iter().map(|configuration| graph.import(&self.graph, configuration));
            let number = sets.number(all.collect::<Result<_, _>>()?);
            Ok(*moved.entry(set).or_insert(number))
        };
        let recent = self.recent.iter().map(|&(set, event)| {
            Ok((import(set, &mut graph)?, graph.events.number(self.graph.events.get(event).clone())))
        });
        let recent = recent.collect::<Result<_, Halt>>()?;
        (self.current, self.recent) = (import(self.current, &mut graph)?, recent);
        graph.was_full.clone_from(&self.graph.was_full);
        (self.graph, self.sets, self.moves, self.known) = (graph, sets, HashMap::default(), HashMap::default());
        self.configurations = (0..self.sets.len() as u32).map(|set| self.sets.get(set).len()).sum();
        self.cache = CACHE.max(2 * self.size());
        Ok(())
    }

    /// The handlers that no run has needed on its way to a record.
    pub fn unused(&self) -> Vec<Handler> {
        let system = self.graph.space.system;
        let used: BTreeSet<_> =
            self.used.iter().map(|&(process, edge)| (process, system.handler_of(process, edge))).collect();
        system.handlers().difference(&used).map(|&handler| Handler::new(system, handler, self.sources)).collect()
    }
}
