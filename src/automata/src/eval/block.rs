//! Statements.
//!
//! A `let` and the variable of a loop live at the end of the registers' row while they are in scope.

use smallvec::SmallVec;
use tracemon_runtime::rules::Site;
use tracemon_runtime::value::{Fault, Outcome};

use super::row::Cell;
use super::word::without_not;
use super::{Conditions, Env, Row, Scope, Value, Word};
use crate::{Access, Change, Datum, EventId, Expr, ExprKind, ProcessId, Question, Slot, StateId, Stmt, Target};

/// Takes what a block does beside assigning. The defaults are for a block that only assigns.
#[allow(unused_variables)]
pub trait Effects {
    /// A `fail`, or an `assert` that does not hold.
    fn fail(&mut self, site: Site, message: Outcome<String>) -> Outcome {
        Ok(())
    }

    /// No handler of this state takes the event.
    fn refuse(&mut self, state: StateId) {}

    /// A `->`.
    fn go(&mut self, to: Target) {}

    /// An event and, but for `emit`, the process that it goes to with that one's arguments.
    fn send(&mut self, event: EventId, fields: Vec<Datum>, to: Option<(ProcessId, Vec<Datum>)>, env: &Env) -> Outcome {
        Ok(())
    }

    /// A statement has faulted. If this returns `Ok`, the block goes on without it; after a `let` it just ends.
    fn recover(&mut self, fault: Fault) -> Outcome {
        Err(fault)
    }

    /// Whether the rest of the step is to be left out.
    fn is_over(&self) -> bool {
        false
    }

    /// Runs a loop.
    fn repeat(&mut self, each: &Loop, env: &Env, registers: &mut Row) -> Outcome
    where
        Self: Sized,
    {
        each.members(env, registers)?.into_iter().try_for_each(|member| each.run(member, env, registers, self))
    }
}

impl Effects for () {}

/// Prepared statements.
#[derive(Default)]
pub struct Block {
    statements: Box<[Statement]>,
    /// If it has a `let`: how many values the registers' box has before and after it.
    outer_len: Option<usize>,
}

enum Statement {
    Let(Value),
    /// An integer in the first word of the registers or, with `true`, in the second.
    SetWord(bool, Word),
    /// A value that can be built in place, since it does not read its own register and cannot fail.
    Store(usize, Value),
    /// A member, which `true` adds to the collection and `false` takes from it.
    Member(usize, bool, Value),
    /// A change to the part of a register that the indexes lead to.
    Assign(usize, Box<[Value]>, Change<Value>),
    /// An arm is taken if its conditions come to the `bool`.
    If(Box<[(Conditions, bool, Block)]>, Block),
    For(Box<Loop>),
    Fail(Site, Value),
    Refuse(StateId),
    Move(Target),
    Send(EventId, Box<[Value]>, Option<(ProcessId, Box<[Value]>)>),
}

/// A prepared `for`.
pub struct Loop {
    /// [`Question::Shuffled`] or [`Question::Repeated`], if the members may come in any order.
    pub order: Option<Question>,
    /// The collection, or else the operands of that question.
    collections: Box<[Value]>,
    body: Block,
}

impl Loop {
    pub fn members(&self, env: &Env, registers: &Row) -> Outcome<Vec<Datum>> {
        self.members_of(0, env, registers)
    }

    /// The members that may come any number of times.
    pub fn repeated_members(&self, env: &Env, registers: &Row) -> Outcome<Vec<Datum>> {
        if self.order == Some(Question::Repeated) { self.members_of(1, env, registers) } else { Ok(Vec::new()) }
    }

    fn members_of(&self, at: usize, env: &Env, registers: &Row) -> Outcome<Vec<Datum>> {
        Ok(self.collections[at].get(env, registers)?.datum().members().cloned().collect())
    }

    /// Runs the body for one member.
    pub fn run(&self, member: Datum, env: &Env, registers: &mut Row, effects: &mut impl Effects) -> Outcome {
        with_local(member, registers, |registers| self.body.run(env, registers, effects))
    }

    /// Whether the body is one `if` whose first condition is false for this member.
    pub fn skips(&self, member: &Datum, env: &Env, registers: &mut Row) -> bool {
        let [Statement::If(arms, _)] = &*self.body.statements else { return false };
        with_local(member.clone(), registers, |registers| arms[0].0.hold(env, registers) == Ok(!arms[0].1))
    }
}

fn with_local<T>(value: Datum, registers: &mut Row, act: impl FnOnce(&mut Row) -> T) -> T {
    let len = registers.values().len();
    registers.push(value);
    let result = act(registers);
    registers.truncate(len);
    result
}

impl Scope<'_> {
    pub fn block(&self, block: &[Stmt]) -> Block {
        let (mut inner, mut statements) = (std::borrow::Cow::Borrowed(self), Vec::new());
        for statement in block {
            statements.push(inner.statement(statement));
            if let Stmt::Let(..) = statement {
                inner.to_mut().add_local();
            }
        }
        Block { statements: statements.into(), outer_len: (inner.locals > self.locals).then_some(self.registers.boxed) }
    }

    fn add_local(&mut self) {
        self.registers.push_boxed();
        self.locals += 1;
    }

    fn statement(&self, statement: &Stmt) -> Statement {
        match statement {
            Stmt::Let(_, value) => Statement::Let(self.value(value)),
            Stmt::Assign { slot, path, change } => self.assignment(*slot, path, change),
            Stmt::If(arms, otherwise) => {
                let arm = |(condition, block): &(Expr, Vec<Stmt>)| {
                    let (condition, wanted) = without_not(condition);
                    (self.conditions([condition]), wanted, self.block(block))
                };
                Statement::If(arms.iter().map(arm).collect(), self.block(otherwise))
            }
            Stmt::For(_, over, body) => {
                let (order, collections) = match over.kind {
                    ExprKind::Ask(order @ (Question::Shuffled(_) | Question::Repeated)) => {
                        (Some(order), &over.operands[..])
                    }
                    _ => (None, std::slice::from_ref(over)),
                };
                let mut inner = self.clone();
                inner.add_local();
                Statement::For(Box::new(Loop { order, collections: self.values(collections), body: inner.block(body) }))
            }
            Stmt::Fail(site, message) => Statement::Fail(*site, self.value(message)),
            Stmt::Refuse(state) => Statement::Refuse(*state),
            Stmt::Move(to) => Statement::Move(*to),
            Stmt::Send(event, fields, to) => {
                let to = to.as_ref().map(|(process, arguments)| (*process, self.values(arguments)));
                Statement::Send(*event, self.values(fields), to)
            }
        }
    }

    fn assignment(&self, slot: Slot, path: &[Access], change: &Change) -> Statement {
        let value = change.value();
        let at = match self.variable(slot).expect("only locals and registers are assigned") {
            Cell::Word(second) => return Statement::SetWord(second, self.word(value)),
            Cell::Boxed(at) => at,
        };
        let index = |access: &Access| match access {
            Access::Part(at) => Value::constant(Datum::Int(*at as i64)),
            Access::Index(index) => self.value(index),
        };
        match (path, change) {
            ([], Change::Set(_)) if value.can_be_built_in(slot) => Statement::Store(at, self.value(value)),
            ([], Change::Insert(_) | Change::Remove(_)) => {
                Statement::Member(at, matches!(change, Change::Insert(_)), self.value(value))
            }
            _ => Statement::Assign(at, path.iter().map(index).collect(), change.with(self.value(value))),
        }
    }
}

impl Block {
    #[inline(always)]
    pub fn run(&self, env: &Env, registers: &mut Row, effects: &mut impl Effects) -> Outcome {
        // The copy lets the caller keep its own in registers.
        if self.statements.is_empty() { Ok(()) } else { self.run_in(&{ *env }, registers, effects) }
    }

    fn run_in(&self, env: &Env, registers: &mut Row, effects: &mut impl Effects) -> Outcome {
        let mut outcome = Ok(());
        for statement in &self.statements {
            if effects.is_over() {
                break;
            } else if let Err(fault) = statement.run(env, registers, effects) {
                outcome = effects.recover(fault);
                if outcome.is_err() || matches!(statement, Statement::Let(_)) {
                    break;
                }
            }
        }
        self.outer_len.into_iter().for_each(|len| registers.truncate(len));
        outcome
    }
}

impl Statement {
    #[inline(always)]
    fn run(&self, env: &Env, registers: &mut Row, effects: &mut impl Effects) -> Outcome {
        match self {
            Self::SetWord(second, value) => registers.words[usize::from(*second)] = value.get(env, registers)?,
            Self::Store(at, value) => {
                let mut target = std::mem::take(&mut registers.values_mut()[*at]);
                let stored = value.store(env, registers, &mut target);
                std::mem::forget(std::mem::replace(&mut registers.values_mut()[*at], target));
                return stored;
            }
            Self::Member(at, is_added, member) => {
                member.change(env, registers, *is_added)?.apply(&mut registers.values_mut()[*at])
            }
            Self::If(arms, otherwise) => {
                let mut taken = otherwise;
                for (conditions, wanted, block) in arms {
                    if conditions.hold_in(env, registers)? == *wanted {
                        taken = block;
                        break;
                    }
                }
                if !taken.statements.is_empty() {
                    return taken.run_in(env, registers, effects);
                }
            }
            _ => return self.run_rare(env, registers, effects),
        }
        Ok(())
    }

    /// Out of line, so that the common statements need only a small stack frame.
    #[inline(never)]
    fn run_rare(&self, env: &Env, registers: &mut Row, effects: &mut impl Effects) -> Outcome {
        let all = |values: &[Value]| values.iter().map(|each| each.owned(env, registers)).collect::<Outcome<Vec<_>>>();
        match self {
            Self::Let(value) => value.owned(env, registers).map(|value| registers.push(value)),
            Self::Assign(at, path, change) => {
                let mut indexes =
                    path.iter().map(|index| index.owned(env, registers)).collect::<Outcome<SmallVec<[_; 2]>>>()?;
                let value = change.value().owned(env, registers)?;
                assign(&mut registers.values_mut()[*at], &mut indexes, change, value)
            }
            Self::For(each) => effects.repeat(each, env, registers),
            Self::Fail(site, message) => effects.fail(*site, message.message(env, registers)),
            Self::Refuse(state) => {
                effects.refuse(*state);
                Ok(())
            }
            Self::Move(to) => {
                effects.go(*to);
                Ok(())
            }
            Self::Send(event, fields, to) => {
                let fields = all(fields)?;
                let to = to.as_ref().map(|(process, arguments)| Ok((*process, all(arguments)?))).transpose()?;
                effects.send(*event, fields, to, env)
            }
            Self::SetWord(..) | Self::Store(..) | Self::Member(..) | Self::If(..) => unreachable!("a rare statement"),
        }
    }
}

fn assign(place: &mut Datum, indexes: &mut [Datum], change: &Change<Value>, value: Datum) -> Outcome {
    let Some((index, rest)) = indexes.split_first_mut() else {
        place.change(change, value);
        return Ok(());
    };
    place.update(std::mem::take(index), |inner| assign(inner, rest, change, value))
}
