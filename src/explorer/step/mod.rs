//! From one state to the next ones: an engine makes the processes' steps, and the rules see their events.

mod block;
mod interpreter;
mod pool;
pub mod rules;
pub mod tell;

use foldhash::HashMap;
use smallvec::SmallVec;
use tracemon_compiler::automata::Claim;
use tracemon_compiler::eval::{Datum, Field};

use super::found::Place;
use super::native::Engine;
use super::state::coding::is_number;
use super::state::symmetry::Renamer;
use super::state::wire;
use super::{Halt, Space};
use interpreter::Interpreter;

/// In a trail, the check that an event has broken. Only the interpreter writes it.
const BROKE: u64 = 1 << 62;

fn as_fields(values: &[Datum]) -> SmallVec<[Field<'_>; 8]> {
    fn field(value: &Datum) -> Field<'_> {
        match value {
            Datum::Int(number) => Field::Int(*number),
            Datum::Float(number) => Field::Float(*number),
            text => Field::Str(text.bytes()),
        }
    }
    values.iter().map(field).collect()
}

/// Something that is reported once, however often it happens.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Fault {
    Deadlock,
    /// Each has a process and its state.
    Unhandled(usize, usize, usize),
    Range(usize, usize, Place),
    Assert(usize, usize, Place),
    /// Each has a check: it is violated; an expression of it has no value; what it asks to be possible has happened.
    Violated(usize),
    Error(usize),
    Met(usize),
}

/// A step that leads to a state.
#[derive(Clone, Copy)]
pub struct Move {
    pub instance: u32,
    /// Its number among the engine's records.
    pub record: u32,
    /// Another way of the same step has had the same outcome.
    pub is_twin: bool,
    /// Where its events end among [`Expansion::events`].
    pub events_end: u32,
}

#[derive(Default)]
pub struct Expansion {
    pub moves: Vec<Move>,
    /// The state after each move.
    pub states: Vec<u64>,
    /// The numbers of the events that rules have seen.
    pub events: Vec<u64>,
    /// Each with the record that has it, unless it is the state's own.
    pub faults: Vec<(Fault, Option<u32>)>,
    /// The instances that have a step which leads to no state.
    pub stuck: Vec<u32>,
}

impl Expansion {
    /// Whether the run ends here.
    pub fn is_end(&self) -> bool {
        self.moves.is_empty() && self.stuck.is_empty()
    }
}

/// What a thread needs to expand states.
pub struct Worker<'a> {
    space: &'a Space<'a>,
    interpreter: Interpreter<'a>,
    engine: Option<Engine<'a>>,
    renamer: Renamer,
    /// The first state, once it has been needed.
    first: Vec<u64>,
    judge: Judge<'a>,
    /// The properties that one state can decide: a check, a property, its arguments, and whether it is a `possibly`.
    claims: Vec<(usize, usize, &'a [Datum], bool)>,
}

/// Reads an engine's records.
struct Judge<'a> {
    space: &'a Space<'a>,
    found: Expansion,
    /// For one process after the other, whether each of its edges has been taken in each of its states.
    taken: Vec<bool>,
    /// For each instance, where those of its process start, and how many edges that has.
    rows: Vec<(usize, usize)>,
    events: HashMap<Box<[u64]>, u64>,
    /// For a part, a memory and an event: the next memory, and whether there is a violation and an error.
    judged: HashMap<(usize, u64, Option<u64>), (u64, bool, bool)>,
}

impl<'a> Worker<'a> {
    pub fn new(space: &'a Space<'a>) -> Self {
        let model = &space.system.program.model;
        let (mut taken, mut starts) = (Vec::new(), Vec::new());
        for automaton in model.processes.iter().map(|process| &process.automaton) {
            starts.push((taken.len(), automaton.edges.len()));
            taken.resize(taken.len() + automaton.states.len() * automaton.edges.len(), false);
        }
        let rows = space.system.instances.iter().map(|instance| starts[instance.process]).collect();
        let claims =
            space.system.claims().filter_map(|(check, property, arguments)| match model.properties[property].claim {
                Claim::Temporal(_) => None,
                ref claim => Some((check, property, arguments, *claim == Claim::Possibly)),
            });
        let (found, events, judged) = Default::default();
        Self {
            space,
            interpreter: Interpreter::new(space),
            engine: space.native.as_ref().map(|native| Engine::new(native, space)),
            renamer: Renamer::default(),
            first: Vec::new(),
            judge: Judge { space, found, taken, rows, events, judged },
            claims: claims.collect(),
        }
    }

    /// What each part of a rule first remembers has the number 0, so the rules' cells are right as they are.
    pub fn first(&mut self) -> Result<Vec<u64>, Halt> {
        self.interpreter.first()
    }

    /// The atoms of a property that hold in `state`, unless one has no value.
    pub fn label(&mut self, state: &[u64], property: usize, arguments: &[Datum]) -> Option<u64> {
        match &mut self.engine {
            Some(engine) => engine.label(state, property, arguments),
            None => self.interpreter.label(state, property, arguments).ok(),
        }
    }

    pub fn found(&self) -> &Expansion {
        &self.judge.found
    }

    pub fn taken(&self) -> &[bool] {
        &self.judge.taken
    }

    pub fn expand(&mut self, state: &[u64]) -> Result<(), Halt> {
        self.expand_sized::<0>(state)
    }

    /// `WORDS` is the size of a state, or 0 if it is not known at compile time.
    #[inline]
    pub fn expand_sized<const WORDS: usize>(&mut self, state: &[u64]) -> Result<(), Halt> {
        match self.engine.as_mut().and_then(|engine| engine.expand(state)) {
            Some(records) => self.judge.read::<WORDS>(state, records)?,
            None => {
                self.interpreter.expand(state)?;
                self.judge.read::<0>(state, &self.interpreter.out)?;
            }
        }
        if self.judge.found.is_end() {
            if self.first.is_empty() {
                self.first = self.interpreter.first()?;
            }
            self.judge.end(state, &self.first);
        }
        for at in 0..self.claims.len() {
            let (check, property, arguments, is_possibly) = self.claims[at];
            let fault = match self.label(state, property, arguments) {
                None => Fault::Error(check),
                Some(1) if is_possibly => Fault::Met(check),
                Some(0) if !is_possibly => Fault::Violated(check),
                Some(_) => continue,
            };
            self.judge.found.faults.push((fault, None));
        }
        if self.space.system.is_proof {
            self.judge.found.faults.retain(|fault| matches!(fault.0, Fault::Violated(_) | Fault::Error(_)));
        }
        Ok(())
    }

    /// Renames `state` to the one that stands for its class.
    pub fn canonise(&mut self, state: &mut [u64]) -> Result<(), Halt> {
        self.space.symmetry.as_ref().map_or(Ok(()), |symmetry| self.renamer.canonise(symmetry, self.space, state))
    }

    /// The same for each state that [`Self::expand`] has found, but for `source` itself.
    pub fn canonise_found(&mut self, source: &[u64]) -> Result<(), Halt> {
        let Some(symmetry) = &self.space.symmetry else { return Ok(()) };
        let mut others = self.judge.found.states.chunks_mut(source.len()).filter(|state| *state != source);
        others.try_for_each(|state| self.renamer.canonise(symmetry, self.space, state))
    }
}

impl Judge<'_> {
    #[inline]
    fn read<const WORDS: usize>(&mut self, state: &[u64], mut records: &[u64]) -> Result<(), Halt> {
        let Expansion { moves, states, events, faults, stuck } = &mut self.found;
        moves.clear();
        states.clear();
        events.clear();
        faults.clear();
        stuck.clear();
        let (mut record, mut first_way, is_sized) = (0, 0, WORDS > 0 && WORDS == self.space.layout.model_words);
        while let Some((&header, rest)) = records.split_first() {
            let (instance, from, edge) = wire::parts(header);
            if header & 3 != wire::UNHANDLED {
                let (start, edges) = self.rows[instance];
                self.taken[start + from * edges + edge] = true;
            }
            if header & wire::IS_VARIANT == 0 {
                first_way = self.found.states.len();
            }
            records = if is_sized && header & 15 == wire::STEP {
                let (next, rest) = rest.split_at(WORDS);
                let events_end = self.found.events.len() as u32;
                self.found.states.extend_from_slice(next);
                self.found.moves.push(Move { instance: instance as u32, record, is_twin: false, events_end });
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
            let events_end = self.found.events.len() as u32;
            self.found.moves.push(Move { instance: instance as u32, record, is_twin, events_end });
        } else if kind != wire::DEFERRED {
            let fault = match kind {
                wire::UNHANDLED => Fault::Unhandled(process, from, edge),
                _ => Fault::Range(process, from, system.process(process).automaton.edges[edge].site.into()),
            };
            self.found.faults.push((fault, Some(record)));
            self.found.stuck.push(instance as u32);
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
                            self.judge(part, cell.word(&self.found.states[start..]), Some(event), Some(record));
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
                if is_number(&field.ty) { Datum::Int(word as i64) } else { Datum::clone(&values.get(word)) }
            });
            let number = watch.events.number(&Datum::tuple([Datum::Int(words[0] as i64)].into_iter().chain(fields)));
            self.events.insert(words.into(), number);
            number
        })
    }

    /// Gives a part an event, or the end of the run. Returns what it remembers afterwards.
    fn judge(&mut self, part: usize, memory: u64, event: Option<u64>, record: Option<u32>) -> u64 {
        let (watch, watched) = (&self.space.watch, &self.space.watch.parts[part]);
        let &mut (next, is_violated, has_error) = self.judged.entry((part, memory, event)).or_insert_with(|| {
            let (next, replayed) = watched.step(memory, event.map(|event| watch.events.get(event)).as_deref());
            (next, !replayed.violations.is_empty(), !replayed.errors.is_empty())
        });
        self.found.faults.extend(is_violated.then_some((Fault::Violated(watched.check), record)));
        self.found.faults.extend(has_error.then_some((Fault::Error(watched.check), record)));
        next
    }

    /// No step is possible.
    fn end(&mut self, state: &[u64], first: &[u64]) {
        let Space { system, layout, .. } = self.space;
        let is_done = |instance: &super::system::Instance| {
            let (block, states) =
                (&layout.blocks[instance.process], &system.process(instance.process).automaton.states);
            let is_empty = |&(channel, pair): &(usize, usize)| {
                let queues = &layout.channels[channel];
                wire::get(state, queues.queue(pair), queues.shape.tag) == 0
            };
            states[wire::get(state, block.at + instance.number * block.stride, block.state_bits) as usize].is_accepting
                && instance.inbox.iter().all(is_empty)
        };
        if state == first || !system.instances.iter().all(is_done) {
            self.found.faults.push((Fault::Deadlock, None));
        }
        layout.parts.iter().enumerate().for_each(|(part, cell)| _ = self.judge(part, cell.word(state), None, None));
    }
}
