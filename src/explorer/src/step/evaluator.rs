//! Reads an engine's records: the next states, with what the rules make of the events, and the faults.

use foldhash::HashMap;
use tracemon_compiler::automata::{Datum, On};

use super::{BROKE, Expansion, Fault, Move};
use crate::found::Place;
use crate::search::store::hash;
use crate::state::wire;
use crate::{Halt, Space};

/// The next memory, and whether there is a violation and an error.
type RuleOutcome = (u64, bool, bool);

pub struct Evaluator<'a> {
    space: &'a Space<'a>,
    pub found: Expansion,
    /// For one process after the other, whether each of its edges has been taken in each of its states.
    pub taken: Vec<bool>,
    /// For each instance, where those of its process start, how many edges that has, and how many of the first are optional.
    rows: Vec<(usize, usize, usize)>,
    events: HashMap<Box<[u64]>, u64>,
    /// By a part, its memory and an event.
    outcomes: HashMap<(usize, u64, Option<u64>), RuleOutcome>,
}

impl<'a> Evaluator<'a> {
    pub fn new(space: &'a Space<'a>) -> Self {
        let model = &space.system.program.model;
        let (mut taken, mut starts) = (Vec::new(), Vec::new());
        for (automaton, family) in model.processes.iter().map(|process| &process.automaton).zip(&space.system.families)
        {
            let sends = automaton.edges.iter().take_while(|edge| family.is_mock && matches!(edge.on, On::Do(..)));
            starts.push((taken.len(), automaton.edges.len(), sends.count()));
            taken.resize(taken.len() + automaton.states.len() * automaton.edges.len(), false);
        }
        let rows = space.system.instances.iter().map(|instance| starts[instance.process]).collect();
        let (found, events, outcomes) = Default::default();
        Self { space, found, taken, rows, events, outcomes }
    }

    #[inline]
    pub fn read<const WORDS: usize>(&mut self, state: &[u64], mut records: &[u64]) -> Result<(), Halt> {
        let Expansion { moves, states, events, faults, stuck } = &mut self.found;
        moves.clear();
        states.clear();
        events.clear();
        faults.clear();
        stuck.clear();
        let (mut record, mut first_way, is_sized) = (0, 0, WORDS > 0 && WORDS == self.space.layout.model_words);
        while let Some((&header, rest)) = records.split_first() {
            let (instance, from, edge) = wire::parts(header);
            let (start, edges, optional) = self.rows[instance];
            if header & 3 != wire::UNHANDLED && header & wire::IS_LOSS == 0 {
                self.taken[start + from * edges + edge] = true;
            }
            if header & wire::IS_VARIANT == 0 {
                first_way = self.found.states.len();
            }
            records = if is_sized && header & 31 == wire::STEP {
                let (next, rest) = rest.split_at(WORDS);
                let (events_end, is_optional) = (self.found.events.len() as u32, edge < optional);
                self.found.states.extend_from_slice(next);
                self.found.moves.push(Move {
                    header,
                    record,
                    is_twin: false,
                    is_optional,
                    is_skipped: false,
                    events_end,
                });
                rest
            } else {
                self.read_any(state, header, rest, record, first_way)?
            };
            record += 1;
        }
        Ok(())
    }

    /// Reads the record after `header`, and returns those after it. The states from `first_way` on are outcomes of the
    /// same step.
    fn read_any<'r>(
        &mut self,
        state: &[u64],
        header: u64,
        rest: &'r [u64],
        record: u32,
        first_way: usize,
    ) -> Result<&'r [u64], Halt> {
        let Space { system, layout, .. } = self.space;
        let ((instance, from, edge), kind, start) = (wire::parts(header), header & 3, self.found.states.len());
        let (next, mut rest) = rest.split_at(if kind == wire::STEP { layout.model_words } else { 0 });
        let (process, mut trail) = (system.instances[instance].process, &[][..]);
        if header & wire::HAS_TRAIL != 0 {
            (trail, rest) = rest[1..].split_at(rest[0] as usize);
        }
        if kind == wire::STEP {
            self.found.states.extend(next.iter().chain(&state[layout.model_words..]));
            self.follow(trail, Some(start), (process, from), record)?;
            let (earlier, own) = self.found.states.split_at(start);
            let is_twin = earlier[first_way..].chunks(own.len()).any(|other| other == own);
            let is_optional = edge < self.rows[instance].2 || header & wire::IS_LOSS != 0;
            let events_end = self.found.events.len() as u32;
            self.found.moves.push(Move { header, record, is_twin, is_optional, is_skipped: false, events_end });
        } else if kind != wire::DEFERRED {
            let fault = match kind {
                wire::UNHANDLED => Fault::Unhandled(process, from, edge),
                _ => Fault::Range(process, from, system.process(process).automaton.edges[edge].site.into()),
            };
            self.found.faults.push((fault, Some(record)));
            self.found.stuck.push(header);
            self.follow(trail, None, (process, from), record)?;
        }
        Ok(rest)
    }

    /// Shows a step's events to the rules in the state at `start`, if it leads to one.
    fn follow(
        &mut self,
        mut trail: &[u64],
        start: Option<usize>,
        (process, from): (usize, usize),
        record: u32,
    ) -> Result<(), Halt> {
        let Space { system, layout, watch, .. } = self.space;
        while let Some(&word) = trail.first() {
            let mut length = 1;
            if word & wire::ASSERTED != 0 {
                let place = Place { file: (word >> 32) as u32 & !(1 << 31), line: word as u32 };
                self.found.faults.push((Fault::Assert(process, from, place), Some(record)));
            } else if word & BROKE != 0 {
                self.found.faults.push((Fault::Violated((word & !BROKE) as usize), Some(record)));
            } else {
                length += system.program.events[word as usize].fields.len();
                if let Some(start) = start {
                    let event = self.event(&trail[..length]);
                    for &part in &watch.listeners[word as usize] {
                        let cell = &layout.parts[part];
                        let memory =
                            self.run_rule(part, cell.word(&self.found.states[start..]), Some(event), Some(record));
                        cell.coding.write_word(&mut self.found.states[start..], cell.at, memory)?;
                    }
                    self.found.events.push(event);
                }
            }
            trail = &trail[length..];
        }
        Ok(())
    }

    fn event(&mut self, words: &[u64]) -> u64 {
        let Space { system, values, watch, .. } = self.space;
        self.events.get(words).copied().unwrap_or_else(|| {
            let fields = system.program.events[words[0] as usize].fields.iter().zip(&words[1..]);
            let fields = fields.map(|(field, &word)| {
                if field.ty.is_integral() { Datum::Int(word as i64) } else { Datum::clone(&values.get(word)) }
            });
            let number = watch.events.number(&Datum::tuple([Datum::Int(words[0] as i64)].into_iter().chain(fields)));
            self.events.insert(words.into(), number);
            number
        })
    }

    /// Gives a part an event, or the end of the run. Returns what it remembers afterwards.
    fn run_rule(&mut self, part: usize, memory: u64, event: Option<u64>, record: Option<u32>) -> u64 {
        let (watch, watched) = (&self.space.watch, &self.space.watch.parts[part]);
        let &mut (next, is_violated, has_error) = self.outcomes.entry((part, memory, event)).or_insert_with(|| {
            let (next, replayed) = watched.step(memory, event.map(|event| watch.events.get(event)).as_deref());
            (next, !replayed.violations.is_empty(), !replayed.errors.is_empty())
        });
        self.found.faults.extend(is_violated.then_some((Fault::Violated(watched.check), record)));
        self.found.faults.extend(has_error.then_some((Fault::Error(watched.check), record)));
        next
    }

    /// No step is possible, or only one that a mock need not make. The latter is no deadlock.
    pub fn end(&mut self, state: &[u64]) {
        let Space { system, layout, firsts, .. } = self.space;
        let is_done = |instance| layout.is_done(instance, state);
        if self.found.is_end() && (firsts.find(hash(state), state).is_ok() || !(0..system.instances.len()).all(is_done))
        {
            self.found.faults.push((Fault::Deadlock, None));
        }
        layout.parts.iter().enumerate().for_each(|(part, cell)| _ = self.run_rule(part, cell.word(state), None, None));
    }
}
