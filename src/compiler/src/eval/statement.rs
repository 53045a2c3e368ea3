//! Runs the block of a handler.

use smallvec::SmallVec;
use tracemon_runtime::rules::Site;
use tracemon_runtime::value::Outcome;

use super::{Datum, Env};
use crate::automata::{Access, Change, Slot, StateId, Stmt};

/// Takes the violations that a block reports.
pub trait Reporter {
    fn fail(&mut self, site: Site, message: String);

    fn refuse(&mut self, state: StateId);
}

/// For statements that only assign.
impl Reporter for () {
    fn fail(&mut self, _site: Site, _message: String) {}

    fn refuse(&mut self, _state: StateId) {}
}

/// The values that a block can read and change.
pub struct Frame<'a> {
    outer: &'a Env<'a>,
    registers: &'a mut [Datum],
    pub locals: Vec<Datum>,
}

impl<'a> Frame<'a> {
    pub fn new(outer: &'a Env<'a>, registers: &'a mut [Datum]) -> Self {
        Self { outer, registers, locals: Vec::new() }
    }

    #[inline(always)]
    pub fn env(&self) -> Env<'_> {
        Env { registers: self.registers, locals: &self.locals, ..*self.outer }
    }

    pub fn run(&mut self, block: &[Stmt], reporter: &mut impl Reporter) -> Outcome {
        let outer_locals = self.locals.len();
        for statement in block {
            self.run_one(statement, reporter)?;
        }
        self.locals.truncate(outer_locals);
        Ok(())
    }

    fn run_one(&mut self, statement: &Stmt, reporter: &mut impl Reporter) -> Outcome {
        let env = self.env();
        match statement {
            Stmt::Let(_, value) => self.locals.push(env.owned(value)?),
            Stmt::Assign { slot, path, change } => {
                let mut indexes = SmallVec::<[Datum; 1]>::new();
                for access in path {
                    indexes.push(match access {
                        Access::Part(at) => Datum::Int(*at as i64),
                        Access::Index(index) => env.owned(index)?,
                    });
                }
                let value = env.owned(change.value())?;
                let place = match *slot {
                    Slot::Local(at) => &mut self.locals[at],
                    Slot::Register(at) => &mut self.registers[at],
                    _ => unreachable!("only locals and registers are assigned"),
                };
                assign(place, &mut indexes, change, value)?;
            }
            Stmt::If(arms, otherwise) => {
                for (condition, block) in arms {
                    if env.holds(condition)? {
                        return self.run(block, reporter);
                    }
                }
                self.run(otherwise, reporter)?;
            }
            Stmt::For(_, over, block) => {
                for member in env.owned(over)?.members() {
                    self.locals.push(member.clone());
                    self.run(block, reporter)?;
                    self.locals.pop();
                }
            }
            Stmt::Fail(site, message) => reporter.fail(*site, env.message(message)?),
            Stmt::Send(..) => unreachable!("the explorer makes the sends of a process"),
            Stmt::Refuse(state) => reporter.refuse(*state),
        }
        Ok(())
    }
}

fn assign(place: &mut Datum, indexes: &mut [Datum], change: &Change, value: Datum) -> Outcome {
    let Some((index, rest)) = indexes.split_first_mut() else {
        place.change(change, value);
        return Ok(());
    };
    place.update(std::mem::take(index), |inner| assign(inner, rest, change, value))
}
