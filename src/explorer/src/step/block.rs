//! Runs the block of a handler, in one of the ways that it can go.
//!
//! A statement that faults is left out, and a `let` takes the rest of its block with it. The step is lost by then, but
//! a later `send` may show that it was not possible at all.

use std::cell::RefCell;

use foldhash::HashSet;
use tracemon_compiler::automata::{Datum, EventId, Orders, ProcessId, Question, Target};
use tracemon_compiler::eval::{Block, Effects, Env, Fields, Loop, Row, World};
use tracemon_runtime::rules::Site;
use tracemon_runtime::value::{Fault, Outcome};

use crate::Space;
use crate::found::Place;
use crate::state::wire::{self, Choices};

/// A state, as expressions ask about it.
pub struct StateView<'a> {
    pub space: &'a Space<'a>,
    pub state: &'a [u64],
    pub choices: &'a RefCell<Choices>,
    /// The instance whose message is being taken.
    pub sender: Option<usize>,
}

impl World for StateView<'_> {
    fn answer(&self, question: Question, operands: &[Datum]) -> Outcome<Datum> {
        let Space { system, layout, values, .. } = self.space;
        let number = |process: usize| {
            system.families[process].arguments.rank_of(operands).ok_or_else(|| absent(self.space, process, operands))
        };
        let sender = |id: ProcessId| self.sender.map(|at| &system.instances[at]).filter(|it| it.process == id.0);
        match question {
            Question::IsOn(feature) => {
                let (arguments, start) = &system.features[feature.0];
                Ok(arguments.rank_of(operands).is_some_and(|rank| system.is_on[start + rank]).into())
            }
            Question::IsIn(process, state) => {
                let block = &layout.blocks[process.0];
                Ok((wire::get(self.state, block.start(number(process.0)?), block.state_bits) == state.0 as u64).into())
            }
            Question::Register(process, register) => {
                let (cell, base) = layout.register(process.0, number(process.0)?, register);
                Ok(cell.read(self.state, base, values))
            }
            Question::IsSender(process) => Ok(sender(process).is_some().into()),
            Question::SenderArgument(process, at) => sender(process)
                .map(|sender| sender.arguments[at].clone())
                .ok_or_else(|| Fault::new(format_args!("the sender is no `{}`", system.process(process.0).name))),
            Question::Either => {
                let all: Vec<&Datum> = operands[0].members().collect();
                let picked = (!all.is_empty()).then(|| all[self.choices.borrow_mut().pick(all.len())].clone());
                picked.ok_or_else(|| Fault::new("it has no value"))
            }
            Question::Shuffled(_) | Question::Repeated | Question::Unknown | Question::Failing => {
                Err(Fault::new("it is not known"))
            }
        }
    }
}

fn absent(space: &Space, process: usize, arguments: &[Datum]) -> Fault {
    Fault::new(format_args!("there is no process {}", space.system.name(process, arguments)))
}

/// Something that a block has done, beside assigning.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Effect {
    /// An event, and the instance that it goes to.
    Event(EventId, Vec<Datum>, Option<usize>),
    Failed(Place, String),
    /// Under `--for-any`, the event before has broken this check.
    Broke(usize),
}

/// Where a loop with `other` stands, with all that the rest of the step depends on.
type LoopState = (usize, Vec<Vec<Datum>>, Row, Vec<Effect>, Target);

pub struct Run<'a> {
    space: &'a Space<'a>,
    choices: &'a RefCell<Choices>,
    rounds: &'a mut LoopStates,
    /// The members that each loop around the statement has left.
    loops: Vec<Vec<Datum>>,
    /// The sender is `other`, whose messages count once however often it sends them.
    is_abstract: bool,
    pub effects: Vec<Effect>,
    /// Where a `->` in the block has led.
    pub to: Target,
    pub fault: Option<Fault>,
    /// It has come to where another way has been, or to nothing.
    pub is_idle: bool,
    /// Under `--for-any`, the instance to which it has sent more than a queue holds.
    pub overfilled: Option<usize>,
}

/// The rounds that the ways of one step have come to.
#[derive(Default)]
pub struct LoopStates(HashSet<LoopState>);

impl<'a> Run<'a> {
    pub fn new(
        space: &'a Space<'a>,
        choices: &'a RefCell<Choices>,
        rounds: &'a mut LoopStates,
        is_abstract: bool,
    ) -> Self {
        Self {
            space,
            choices,
            rounds,
            loops: Vec::new(),
            is_abstract,
            effects: Vec::new(),
            to: Target::Stay,
            fault: None,
            is_idle: false,
            overfilled: None,
        }
    }

    /// Runs `block`. What has come of it is then in the fields.
    pub fn block(&mut self, block: &Block, env: &Env, registers: &mut Row) {
        block.run(env, registers, self).expect("`recover` keeps every fault");
    }

    fn add_event(&mut self, event: EventId, fields: Vec<Datum>, receiver: Option<usize>, env: &Env) {
        let system = self.space.system;
        if system.other.is_none() {
            return self.effects.push(Effect::Event(event, fields, receiver));
        }
        let packed = Fields::new(&fields);
        let seen = packed.get().to_vec();
        let env = Env { fields: &seen, ..*env };
        let broken = self.space.prepared.nevers[event.0].iter().filter(|never| never.1.get(&env, Row::EMPTY) != Ok(0));
        let broken: Vec<Effect> = broken.map(|never| Effect::Broke(never.0)).collect();
        // Beside `other`, only a message that takes room counts twice.
        let queue = receiver.map(|to| &system.instances[to]).filter(|to| !self.is_abstract && !to.is_abstract);
        let is_to = |effect: &&Effect| matches!(effect, Effect::Event(.., to) if *to == receiver);
        let is_full =
            queue.is_some_and(|to| self.effects.iter().filter(is_to).count() >= system.process(to.process).room());
        if is_full {
            (self.is_idle, self.overfilled) = (true, receiver);
        }
        for effect in [Effect::Event(event, fields, receiver)].into_iter().chain(broken) {
            if !is_full && (queue.is_some() && matches!(effect, Effect::Event(..)) || !self.effects.contains(&effect)) {
                self.effects.push(effect);
            }
        }
    }

    /// The effects that make a difference beside `other`, in an order that only a queue keeps.
    fn effects(&self) -> Vec<Effect> {
        let receiver = |effect: &Effect| {
            if let Effect::Event(.., to) = effect {
                to.filter(|&to| !self.space.system.instances[to].is_abstract)
            } else {
                None
            }
        };
        let mut effects: Vec<Effect> = self
            .effects
            .iter()
            .filter(|effect| !matches!(effect, Effect::Event(..)) || receiver(effect).is_some())
            .cloned()
            .collect();
        effects.sort_by_cached_key(|effect| {
            (receiver(effect), (self.is_abstract || receiver(effect).is_none()).then(|| effect.clone()))
        });
        effects
    }

    /// The member for the next round of the innermost loop.
    fn next(
        &mut self,
        is_rotated: &mut Option<bool>,
        repeated: &[Datum],
        each: &Loop,
        registers: &Row,
    ) -> Option<Datum> {
        let mut choices = self.choices.borrow_mut();
        if !repeated.is_empty() && choices.is_new() && !self.is_idle {
            let round =
                (std::ptr::from_ref(each).addr(), self.loops.clone(), registers.clone(), self.effects(), self.to);
            self.is_idle = self.fault.is_some() || self.rounds.is_full() || !self.rounds.0.insert(round);
        }
        let left = self.loops.last_mut().filter(|_| !self.is_idle)?;
        if each.order.is_none() {
            return left.pop();
        } else if repeated.is_empty() {
            return choices.take(left, is_rotated);
        }
        // With no member left, the first answer ends the loop.
        let own = left.len().max(1);
        match choices.pick(own + repeated.len()) {
            picked if picked >= own => Some(repeated[picked - own].clone()),
            picked => (!left.is_empty()).then(|| left.remove(picked)),
        }
    }
}

impl Effects for Run<'_> {
    fn fail(&mut self, site: Site, message: Outcome<String>) -> Outcome {
        // After a fault the values are wrong. In a loop that may be run in just one order, another order could come here first.
        if self.fault.is_some() && self.loops.is_empty() {
            return Ok(());
        }
        let message = message.unwrap_or_else(|fault| format!("its message has no value: {fault}"));
        self.effects.push(Effect::Failed(site.into(), message));
        Ok(())
    }

    fn send(&mut self, event: EventId, fields: Vec<Datum>, to: Option<(ProcessId, Vec<Datum>)>, env: &Env) -> Outcome {
        let receiver = to.map(|(process, arguments)| {
            self.space.system.instance(process.0, &arguments).ok_or_else(|| absent(self.space, process.0, &arguments))
        });
        self.add_event(event, fields, receiver.transpose()?, env);
        Ok(())
    }

    fn go(&mut self, to: Target) {
        self.to = to;
    }

    fn recover(&mut self, fault: Fault) -> Outcome {
        self.fault.get_or_insert(fault);
        Ok(())
    }

    /// A choice after this point would be taken, in the next run, for one of the loop's.
    fn is_over(&self) -> bool {
        self.is_idle
    }

    fn repeat(&mut self, each: &Loop, env: &Env, registers: &mut Row) -> Outcome {
        let (mut left, repeated) = (each.members(env, registers)?, each.repeated_members(env, registers)?);
        match each.order {
            Some(Question::Shuffled(Orders::Filtered)) if self.space.system.other.is_none() => {
                left.retain(|member| !each.skips(member, env, registers));
            }
            Some(_) => {}
            None => left.reverse(),
        }
        self.loops.push(left);
        let mut is_rotated = (each.order == Some(Question::Shuffled(Orders::Rotations))).then_some(false);
        while let Some(member) = self.next(&mut is_rotated, &repeated, each, registers) {
            each.run(member, env, registers, self)?;
        }
        self.loops.pop();
        Ok(())
    }
}

impl LoopStates {
    /// Whether a loop with `other` seems to have no end of different rounds.
    pub fn is_full(&self) -> bool {
        self.0.len() > wire::MAX_OUTCOMES / 10
    }
}
