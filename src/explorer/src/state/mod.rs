//! Where each variable, process state, queue and rule stands among the bits of a state.

pub mod coding;
mod leaves;
pub mod symmetry;
pub mod wire;

use std::collections::BTreeMap;

use coding::{Coding, Values, Widths, bits_for};
use tracemon_compiler::automata::{Change, Datum, EventId, Expr, Slot, Stmt, Type, Variable};
use wire::Queue;

use super::Halt;
use super::search::store::{hash, hash_of};
use super::system::{Channel, Instance, System};

/// The most bytes in one state.
const MAX_STATE: usize = 64 << 10;
/// The most slots that a queue starts with.
const FIRST_SLOTS: usize = 4;
/// What the names of queues start with, among those of variables.
pub const QUEUE: &str = "queue ";

#[derive(Clone)]
pub struct Cell {
    pub at: usize,
    pub coding: Coding,
}

impl Cell {
    pub fn read(&self, state: &[u64], base: usize, values: &Values) -> Datum {
        self.coding.read(state, base + self.at, values)
    }

    pub fn write(&self, state: &mut [u64], base: usize, value: &Datum, values: &Values) -> Result<(), Halt> {
        self.coding.write(state, base + self.at, value, values)
    }

    #[inline]
    pub fn word(&self, state: &[u64]) -> u64 {
        wire::get(state, self.at, self.coding.bits())
    }
}

/// The instances of one process, side by side. Each has its state, and then its own registers.
pub struct Block {
    pub at: usize,
    pub stride: usize,
    pub state_bits: usize,
    pub own: Vec<Cell>,
}

impl Block {
    /// The first bit of the instance with this number.
    #[inline]
    pub fn start(&self, number: usize) -> usize {
        self.at + number * self.stride
    }
}

/// The queues of one [`Channel`], side by side.
pub struct Queues {
    pub at: usize,
    pub shape: Queue,
    /// The room that the model declares. A message that a log shows takes none of it.
    pub limit: usize,
    /// The name under which [`Widths`] has its number of slots.
    pub owner: String,
    /// Whether the messages are kept sorted, so that states which differ only in their order are one.
    pub is_sorted: bool,
    /// For each of its events, where the fields are in a slot. Its tag is its position here, plus one.
    pub kinds: Vec<Vec<Cell>>,
    /// The places in a slot that hold symmetric values, whatever the event. They come after all the others.
    pub symmetric: Vec<Cell>,
}

impl Queues {
    pub fn queue(&self, pair: usize) -> usize {
        self.at + pair * self.shape.room * self.shape.slot
    }

    /// Each message in a queue: where its slot is, and the position of its event among the channel's.
    #[inline]
    pub fn messages(&self, state: &[u64], pair: usize) -> impl Iterator<Item = (usize, usize)> {
        let (Queue { room, slot, tag }, queue) = (self.shape, self.queue(pair));
        let slots = (0..room).map(move |place| queue + place * slot);
        slots.map_while(move |slot| Some((slot, (wire::get(state, slot, tag) as usize).checked_sub(1)?)))
    }

    /// Writes a message into the first empty slot of a queue.
    pub fn put(
        &self,
        state: &mut [u64],
        pair: usize,
        (slot, kind): (usize, usize),
        fields: &[Datum],
        values: &Values,
    ) -> Result<(), Halt> {
        wire::set(state, slot, self.shape.tag, kind as u64 + 1);
        self.kinds[kind].iter().zip(fields).try_for_each(|(cell, value)| cell.write(state, slot, value, values))?;
        if self.is_sorted {
            self.shape.sort_in(state, self.queue(pair), slot);
        }
        Ok(())
    }

    fn has_numbered_fields(&self) -> bool {
        self.kinds.iter().flatten().any(|cell| cell.coding.is_numbered())
    }

    pub fn fields(&self, state: &[u64], (slot, kind): (usize, usize), values: &Values) -> Vec<Datum> {
        self.kinds[kind].iter().map(|cell| cell.read(state, slot, values)).collect()
    }
}

/// What is asked about an instance in every state, and so must be quick to find.
struct Summary {
    /// Where the number of its state is, and how many bits that has.
    state: (usize, usize),
    /// The words that have the tags of the first slots of its queues, each with a mask for those.
    heads: Vec<(usize, u64)>,
    /// For each of its states, whether that is `final`.
    is_final: Vec<bool>,
}

pub struct Layout {
    /// By instance.
    summaries: Vec<Summary>,
    /// A mask of the bits that hold no number of a value; empty if that is all.
    plain_bits: Vec<u64>,
    /// The words of a state, and those of them that processes know of.
    pub words: usize,
    pub model_words: usize,
    pub shared: Vec<Cell>,
    pub blocks: Vec<Block>,
    pub channels: Vec<Queues>,
    /// What `other` has sent.
    pub pool: Option<Cell>,
    /// What each watched part of a rule remembers.
    pub parts: Vec<Cell>,
}

struct Planner<'a> {
    system: &'a System,
    widths: &'a Widths,
    end: usize,
}

impl Layout {
    /// `memories` has the type of what each part remembers, if it remembers anything.
    pub fn new(system: &System, memories: &[Option<Type>], widths: &Widths) -> Result<Self, Halt> {
        let (model, mut planner) = (&system.program.model, Planner { system, widths, end: 0 });
        let everywhere: Vec<&Stmt> = (0..model.processes.len()).flat_map(|at| system.statements(at)).collect();
        let shared = planner.registers("", &model.shared, 0, &model.setup, &everywhere, 0);
        planner.end = end_of(&shared, 0);
        let blocks: Vec<Block> = (0..model.processes.len()).map(|at| planner.block(at)).collect();
        let channels: Vec<Queues> = system.channels.iter().map(|channel| planner.queues(channel)).collect();
        let pool = system.other.as_ref().map(|_| planner.handle("other", Type::Unknown, 16));
        let model_words = planner.end.div_ceil(64).max(1);
        let part = |(memory, &(rule, _)): (&Option<Type>, &(usize, usize))| match memory {
            Some(ty) => planner.handle(&format!("rule {}", system.program.rules[rule].name), ty.clone(), 8),
            None => Cell { at: 0, coding: Coding::Fixed(Datum::default()) },
        };
        let parts = memories.iter().zip(&system.parts).map(part).collect();
        if planner.end > 8 * MAX_STATE {
            let bits = |process: &usize| {
                let own = system.channels.iter().zip(&channels).filter(|(channel, _)| channel.to == *process);
                let queues = own.map(|(channel, queues)| channel.pairs.len() * queues.shape.room * queues.shape.slot);
                blocks[*process]
                    .stride
                    .saturating_mul(system.families[*process].arguments.size())
                    .saturating_add(queues.sum())
            };
            let (largest, most) = ((0..blocks.len()).max_by_key(bits).unwrap_or_default(), MAX_STATE >> 10);
            let message = format!(
                "a state is larger than the limit of {most} KiB, and `{}` is the largest process in it; use fewer processes, shorter queues or smaller maps",
                system.process(largest).name
            );
            return Err(Halt::Refused(system.located(system.families[largest].place, message)));
        }
        let summary = |instance: &Instance| {
            let (block, mut heads) = (&blocks[instance.process], BTreeMap::<usize, u64>::new());
            for (queues, pair) in instance.inbox.iter().map(|&(channel, pair)| (&channels[channel], pair)) {
                (queues.queue(pair)..)
                    .take(queues.shape.tag)
                    .for_each(|bit| *heads.entry(bit / 64).or_default() |= 1 << (bit % 64));
            }
            let is_final = system.process(instance.process).automaton.states.iter().map(|it| it.is_accepting).collect();
            Summary {
                state: (block.start(instance.number), block.state_bits),
                heads: heads.into_iter().collect(),
                is_final,
            }
        };
        let summaries = system.instances.iter().map(summary).collect();
        let (words, plain_bits) = (planner.end.div_ceil(64).max(1), Vec::new());
        let mut layout = Self { summaries, plain_bits, words, model_words, shared, blocks, channels, pool, parts };
        layout.find_plain_bits(system);
        Ok(layout)
    }

    /// Whether no state holds the number of a value. Those follow the order in which threads have seen the values.
    pub fn is_repeatable(&self) -> bool {
        self.plain_bits.is_empty()
    }

    /// A hash that is the same in every run of the search. It is the state's own, if the layout is repeatable.
    #[inline]
    pub fn repeatable_hash(&self, state: &[u64]) -> u64 {
        if self.is_repeatable() {
            hash(state)
        } else {
            hash_of(state.iter().zip(&self.plain_bits).map(|(word, mask)| word & mask))
        }
    }

    /// Whether a message holds the number of a value. It is then chance which state stands for a class of renamings, and so
    /// which steps a partial-order reduction would choose there.
    pub fn has_numbered_fields(&self) -> bool {
        self.channels.iter().any(Queues::has_numbered_fields)
    }

    fn find_plain_bits(&mut self, system: &System) {
        let (mut numbered, cells) = (Vec::new(), self.shared.iter().chain(&self.parts).chain(&self.pool));
        let bits = |cell: &Cell, base: usize| {
            cell.coding.is_numbered().then(|| base + cell.at..base + cell.at + cell.coding.bits())
        };
        numbered.extend(cells.filter_map(|cell| bits(cell, 0)));
        for (instance, summary) in system.instances.iter().zip(&self.summaries) {
            numbered.extend(self.blocks[instance.process].own.iter().filter_map(|cell| bits(cell, summary.state.0)));
        }
        let channels = self.channels.iter().zip(&system.channels).filter(|it| it.0.has_numbered_fields());
        numbered.extend(channels.map(|(queues, channel)| queues.at..queues.queue(channel.pairs.len())));
        for bit in numbered.into_iter().flatten() {
            self.plain_bits.resize(self.words, !0);
            wire::set(&mut self.plain_bits, bit, 1, 0);
        }
    }

    /// The number of the state that an instance is in.
    #[inline(always)]
    pub fn state_of(&self, instance: usize, state: &[u64]) -> usize {
        let (at, bits) = self.summaries[instance].state;
        wire::get(state, at, bits) as usize
    }

    #[inline(always)]
    pub fn has_messages(&self, instance: usize, state: &[u64]) -> bool {
        self.summaries[instance].heads.iter().any(|&(word, mask)| state[word] & mask != 0)
    }

    /// Whether an instance is in a final state, with no message waiting.
    #[inline(always)]
    pub fn is_done(&self, instance: usize, state: &[u64]) -> bool {
        !self.has_messages(instance, state) && self.summaries[instance].is_final[self.state_of(instance, state)]
    }

    /// A register of a process, and the bit from which its cell counts in instance `number` of that process.
    pub fn register(&self, process: usize, number: usize, register: usize) -> (&Cell, usize) {
        let block = &self.blocks[process];
        match register.checked_sub(self.shared.len()) {
            Some(own) => (&block.own[own], block.start(number)),
            None => (&self.shared[register], 0),
        }
    }
}

fn end_of(cells: &[Cell], start: usize) -> usize {
    cells.iter().map(|cell| cell.at.saturating_add(cell.coding.bits())).max().unwrap_or(0).max(start)
}

impl Planner<'_> {
    fn take(&mut self, count: usize, bits: usize) -> usize {
        let at = self.end;
        self.end = at.saturating_add(count.saturating_mul(bits));
        at
    }

    fn handle(&mut self, owner: &str, ty: Type, first: usize) -> Cell {
        let bits = self.widths.of(owner, first);
        Cell { at: self.take(1, bits), coding: Coding::Handle { bits, ty, owner: owner.into() } }
    }

    /// The cells, from bit `at` on, of the registers from `start` on. `statements` are all that may assign them.
    fn registers(
        &self,
        prefix: &str,
        variables: &[Variable],
        start: usize,
        setup: &[Stmt],
        statements: &[&Stmt],
        mut at: usize,
    ) -> Vec<Cell> {
        let cell = |((Variable { name, ty }, first), register): ((&Variable, &Stmt), usize)| {
            let first = first.exprs()[0].as_constant();
            let depths = statements.iter().filter_map(|statement| match statement {
                Stmt::Assign { slot, path, change } if *slot == Slot::Register(register) => {
                    Some(if matches!(change, Change::Set(_)) { path.len() } else { usize::MAX })
                }
                _ => None,
            });
            let coding = match (first, depths.min()) {
                (Some(first), None) => Coding::Fixed(first.clone()),
                (_, depth) => {
                    let owner = format!("{prefix}{name}");
                    Coding::new(ty, &owner, first.zip(depth), &self.system.program.enums, self.widths)
                }
            };
            let cell = Cell { at, coding };
            at = at.saturating_add(cell.coding.bits());
            cell
        };
        variables.iter().zip(setup).zip(start..).map(cell).collect()
    }

    fn block(&mut self, at: usize) -> Block {
        let (process, start) = (self.system.process(at), self.system.program.model.shared.len());
        let (prefix, state_bits) = (format!("{}.", process.name), bits_for(process.automaton.states.len()));
        let (variables, statements) = (&process.automaton.registers[start..], self.system.statements(at));
        let own = self.registers(&prefix, variables, start, &process.setup, &statements, state_bits);
        let stride = end_of(&own, state_bits);
        Block { at: self.take(self.system.families[at].arguments.size(), stride), stride, state_bits, own }
    }

    /// The codings of an event's fields, as `from` sends it.
    fn fields(&self, from: usize, event: EventId) -> Vec<Coding> {
        let (program, statements) = (&self.system.program, self.system.statements(from));
        let sends: Vec<&Vec<Expr>> = statements
            .iter()
            .filter_map(|each| {
                if let Stmt::Send(sent, fields, Some(_)) = each { (*sent == event).then_some(fields) } else { None }
            })
            .collect();
        let coding = |(at, Variable { name, ty }): (usize, &Variable)| match sends[0][at].as_constant() {
            Some(value) if !ty.has_symmetric() && sends.iter().all(|fields| fields[at] == sends[0][at]) => {
                Coding::Fixed(value.clone())
            }
            // Generated code hands a message's fields on as plain words.
            _ if !ty.is_scalar() => {
                Coding::handle(ty, &format!("{}.{name}", program.events[event.0].name), self.widths)
            }
            _ => {
                Coding::new(ty, &format!("{}.{name}", program.events[event.0].name), None, &program.enums, self.widths)
            }
        };
        program.events[event.0].fields.iter().enumerate().map(coding).collect()
    }

    /// Different events use the same bits of a slot. A renaming must find the symmetric values without knowing which
    /// event it is, so those share places only with others of their type.
    fn queues(&mut self, channel: &Channel) -> Queues {
        let is_symmetric = |coding: &Coding| matches!(coding, Coding::Number { symmetric: Some(_), .. });
        let codings: Vec<Vec<Coding>> = channel.events.iter().map(|&event| self.fields(channel.from, event)).collect();
        let tag = bits_for(codings.len() + 1);
        let plain = |fields: &Vec<Coding>| fields.iter().filter(|each| !is_symmetric(each)).map(Coding::bits).sum();
        let (start, mut symmetric) = (tag + codings.iter().map(plain).max().unwrap_or(0), Vec::<Cell>::new());
        // The order of other values changes with a renaming, or with which thread has seen them first.
        let is_plain = |coding: &Coding| !is_symmetric(coding) && !coding.is_numbered();
        let (are_plain, mut kinds) = (codings.iter().flatten().all(is_plain), Vec::new());
        for fields in codings {
            let (mut cells, mut at) = (Vec::<Cell>::new(), tag);
            for coding in fields {
                if !is_symmetric(&coding) {
                    cells.push(Cell { at, coding });
                    at = end_of(&cells[cells.len() - 1..], at);
                    continue;
                }
                let rank = cells.iter().filter(|cell| cell.coding == coding).count();
                let known = symmetric.iter().filter(|cell| cell.coding == coding).nth(rank).cloned();
                cells.push(known.unwrap_or_else(|| {
                    let cell = Cell { at: end_of(&symmetric, start), coding };
                    symmetric.push(cell.clone());
                    cell
                }));
            }
            kinds.push(cells);
        }
        let [from, to] = [channel.from, channel.to].map(|process| self.system.process(process));
        let is_unbounded = channel.events.iter().any(|event| self.system.is_logged[event.0]);
        let (owner, limit) = (format!("{QUEUE}from {} to {}", from.name, to.name), to.room());
        let shape = Queue {
            room: self.widths.of(&owner, FIRST_SLOTS).min(if is_unbounded { usize::MAX } else { limit }),
            slot: end_of(&symmetric, start),
            tag,
        };
        let (at, is_sorted) = (
            self.take(channel.pairs.len(), shape.room * shape.slot),
            to.network.is_unordered && are_plain && shape.slot <= 64,
        );
        Queues { at, shape, limit, owner, is_sorted, kinds, symmetric }
    }
}
