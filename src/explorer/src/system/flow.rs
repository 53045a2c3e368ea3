//! The values that a `send` could give its fields, whatever the run.
//!
//! A variable may have any value of its type. If that has too many, as an `int` or a `str` has, it may have whatever is
//! assigned to it anywhere; and a message's field, whatever is sent in it. Conditions are not looked at.

use std::collections::{BTreeMap, BTreeSet};

use tracemon_compiler::automata::{
    Change, Datum, Edge, EventId, Expr, ExprKind, Footprint, On, Slot, Stmt, Type, Variable,
};
use tracemon_compiler::eval::{Env, Row, Scope};

use super::{System, declared};
use crate::domain::{Domain, all_values};

/// `None` for too many.
pub type Possible = Option<BTreeSet<Datum>>;

/// A field or a variable that has been given more values than this is taken to have no end of them.
const MAX_VALUES: usize = 256;
const MAX_COMBINATIONS: usize = 20_000;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Holder {
    Field(EventId, usize),
    /// A shared one has no process.
    Register(Option<usize>, usize),
}

pub struct Flow<'s> {
    system: &'s System,
    held: BTreeMap<Holder, Possible>,
    /// Whether symmetric values stand for more than themselves, so that nothing can be computed from them.
    is_abstract: bool,
}

/// The names in scope of a statement.
#[derive(Clone)]
pub struct Environment<'s> {
    process: Option<usize>,
    key: Vec<Possible>,
    on: &'s On,
    locals: Vec<Possible>,
}

impl<'s> Flow<'s> {
    pub fn new(system: &'s System, is_abstract: bool) -> Self {
        let mut flow = Self { system, held: BTreeMap::new(), is_abstract };
        loop {
            let mut given: Vec<(Holder, Possible)> = Vec::new();
            let mut note = |statement: &Stmt, environment: &Environment| match statement {
                Stmt::Send(event, fields, _) => {
                    given.extend(
                        fields
                            .iter()
                            .enumerate()
                            .map(|(at, each)| (Holder::Field(*event, at), flow.values(each, environment))),
                    );
                }
                Stmt::Assign { slot: Slot::Register(at), path, change } => {
                    let is_whole = path.is_empty() && matches!(change, Change::Set(_));
                    if flow.of_type(&flow.registers(environment)[*at].ty).is_none() {
                        given.push((
                            flow.register(environment, *at),
                            is_whole.then(|| flow.values(change.value(), environment)).flatten(),
                        ));
                    }
                }
                _ => {}
            };
            let outside = Environment { process: None, key: Vec::new(), on: &On::End, locals: Vec::new() };
            flow.walk(&system.program.model.setup, outside, &mut note);
            for (at, process) in system.program.model.processes.iter().enumerate() {
                flow.walk(&process.setup, flow.environment(at, None, &On::End), &mut note);
                process
                    .automaton
                    .edges
                    .iter()
                    .for_each(|edge| flow.walk(&edge.body, flow.environment(at, None, &edge.on), &mut note));
            }
            let before = flow.held.clone();
            for (holder, values) in given {
                let known = flow.held.entry(holder).or_insert(Some(BTreeSet::new()));
                *known =
                    known.take().zip(values).map(|(known, more)| &known | &more).filter(|all| all.len() <= MAX_VALUES);
            }
            if flow.held == before {
                return flow;
            }
        }
    }

    fn of_type(&self, ty: &Type) -> Possible {
        all_values(ty, &self.system.program.enums)
    }

    fn registers(&self, environment: &Environment) -> &'s [Variable] {
        environment.process.map_or(&self.system.program.model.shared, |at| &self.system.process(at).automaton.registers)
    }

    fn register(&self, environment: &Environment, at: usize) -> Holder {
        Holder::Register(environment.process.filter(|_| at >= self.system.program.model.shared.len()), at)
    }

    fn held(&self, holder: Holder) -> Possible {
        self.held.get(&holder).cloned().unwrap_or(Some(BTreeSet::new()))
    }

    pub fn field(&self, event: EventId, at: usize) -> Possible {
        self.held(Holder::Field(event, at))
    }

    fn parameters(&self, parameters: &[Variable]) -> Vec<Possible> {
        let choices = |each: &Variable| Some(each.ty.choices(&self.system.program.enums)?.map(Datum::Int).collect());
        parameters.iter().map(choices).collect()
    }

    fn environment(&self, process: usize, arguments: Option<&[Datum]>, on: &'s On) -> Environment<'s> {
        let key = match arguments {
            Some(arguments) => arguments.iter().map(|value| Some([value.clone()].into())).collect(),
            None => self.parameters(&self.system.process(process).parameters),
        };
        Environment { process: Some(process), key, on, locals: Vec::new() }
    }

    /// Shows each statement of a handler of one instance to `visit`.
    pub fn visit(&self, instance: usize, edge: &'s Edge, visit: &mut impl FnMut(&Stmt, &Environment)) {
        let instance = &self.system.instances[instance];
        self.walk(&edge.body, self.environment(instance.process, Some(&instance.arguments), &edge.on), visit);
    }

    fn walk(&self, block: &[Stmt], mut environment: Environment, visit: &mut impl FnMut(&Stmt, &Environment)) {
        for statement in block {
            visit(statement, &environment);
            match statement {
                Stmt::Let(_, value) => {
                    let is_kept = !Footprint::of(block).writes.contains(&Slot::Local(environment.locals.len()));
                    let values = if is_kept { self.values(value, &environment) } else { self.of_type(&value.ty) };
                    environment.locals.push(values);
                }
                Stmt::If(arms, otherwise) => {
                    arms.iter()
                        .map(|arm| &arm.1)
                        .chain([otherwise])
                        .for_each(|block| self.walk(block, environment.clone(), visit));
                }
                Stmt::For(_, over, body) => {
                    let ty = declared(over, self.registers(&environment), self.system.fields(environment.on));
                    let members = self
                        .values(over, &environment)
                        .map(|all| all.iter().flat_map(Datum::members).cloned().collect());
                    let by_type = || {
                        Some(
                            Domain::of(ty.member()?, &self.system.program.enums, MAX_COMBINATIONS)?.members().collect(),
                        )
                    };
                    let mut inner = environment.clone();
                    inner.locals.push(members.or_else(by_type));
                    self.walk(body, inner, visit);
                }
                _ => {}
            }
        }
    }

    pub fn values(&self, expr: &Expr, environment: &Environment) -> Possible {
        let together = self.together(std::slice::from_ref(expr), environment);
        let by_type = || self.of_type(&declared(expr, self.registers(environment), self.system.fields(environment.on)));
        together.map(|rows| rows.into_iter().flatten().collect()).or_else(by_type)
    }

    /// The values that `exprs` can have at one time.
    pub fn together(&self, exprs: &[Expr], environment: &Environment) -> Option<BTreeSet<Vec<Datum>>> {
        let mut unknowns = Vec::new();
        exprs.iter().try_for_each(|expr| self.unknowns(expr, environment, &mut unknowns))?;
        let count = unknowns.iter().try_fold(1_usize, |count, each| count.checked_mul(each.1.len()))?;
        let place = |expr: &Expr| {
            unknowns.iter().position(|each| each.0 == *expr).map(|at| Expr::read(&expr.ty, Slot::Key(at)))
        };
        let exprs: Vec<Expr> = exprs.iter().map(|expr| expr.replaced(&mut |inner| place(inner))).collect();
        let prepared = Scope::boxed(&[], unknowns.len(), 0).values(&exprs);
        let row = |mut rank: usize| {
            let value = |(_, values): &(Expr, Vec<Datum>)| {
                let value = values[rank % values.len()].clone();
                rank /= values.len();
                value
            };
            let env = Env { key: &Row::boxed(unknowns.iter().map(value)), ..Env::EMPTY };
            prepared.iter().map(|value| value.owned(&env, Row::EMPTY).ok()).collect()
        };
        (count <= MAX_COMBINATIONS).then(|| (0..count).filter_map(row).collect())
    }

    /// Adds the parts of `expr` that must be given values, each with those that it may have.
    fn unknowns(&self, expr: &Expr, environment: &Environment, unknowns: &mut Vec<(Expr, Vec<Datum>)>) -> Option<()> {
        let (start, registers) = (unknowns.len(), self.registers(environment));
        let is_abstracted = self.is_abstract && expr.operands.iter().any(|operand| operand.ty.has_symmetric());
        let values = match (&expr.kind, environment.on) {
            _ if unknowns.iter().any(|known| known.0 == *expr) => return Some(()),
            (ExprKind::Read(Slot::Key(at)), _) => environment.key[*at].clone(),
            (ExprKind::Read(Slot::Local(at)), _) => environment.locals[*at].clone(),
            (ExprKind::Read(Slot::Field(at)), On::Event(event)) => self.field(*event, *at),
            (ExprKind::Read(Slot::Field(at)), On::Do(.., collections)) if let Some(collection) = &collections[*at] => {
                let ty = declared(collection, registers, self.system.fields(environment.on));
                let members = self.values(collection, environment);
                members
                    .map(|all| all.iter().flat_map(Datum::members).cloned().collect())
                    .or_else(|| self.of_type(ty.member()?))
            }
            (ExprKind::Read(Slot::Field(at)), on) => self.parameters(self.system.fields(on)).swap_remove(*at),
            (ExprKind::Read(Slot::Register(at)), _) => {
                self.of_type(&registers[*at].ty).or_else(|| self.held(self.register(environment, *at)))
            }
            (ExprKind::Quantified(..) | ExprKind::Ask(_), _) => None,
            _ if !is_abstracted
                && expr.operands.iter().all(|each| self.unknowns(each, environment, unknowns).is_some()) =>
            {
                return Some(());
            }
            _ => None,
        };
        unknowns.truncate(start);
        let values = values.or_else(|| self.of_type(&declared(expr, registers, self.system.fields(environment.on))))?;
        unknowns.push((expr.clone(), values.into_iter().collect()));
        Some(())
    }
}
