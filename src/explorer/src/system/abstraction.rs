//! Rewrites expressions and statements for a type in which `other` stands for any number of values.
//!
//! No set or map ever holds `other` as a member or a key; any of them may hold it. What cannot be known is a fault
//! ([`Question::Unknown`]), which the nearest enclosing value of a small type catches, to go each way instead. If there
//! is none before the value is stored, the model is refused.

use tracemon_compiler::automata::{
    Access, Change, Comparison, Datum, EnumId, Expr, ExprKind, Function, Logic, Quantifier, Question, Slot, Stmt, Type,
    Variable,
};

use super::other::not;
use super::{System, declared};
use crate::domain::{Domain, all_values};

pub struct Abstraction<'a> {
    system: &'a System,
    ty: Type,
    other: Datum,
    registers: &'a [Variable],
    fields: &'a [Variable],
    /// The expressions are those of a property or a rule.
    pub is_check: bool,
    /// The names that cannot be `other`.
    pub concrete: Vec<ExprKind>,
    /// The keys that the statement at hand has been found not to have `other` in.
    tested: Vec<Expr>,
    /// The registers that have no value.
    pub unknown: Vec<usize>,
    /// For each local, whether it has none.
    locals: Vec<bool>,
    problem: Option<String>,
}

/// An expression, and whether it may be unknown.
type Abstracted = (Expr, bool);

fn unknown(ty: &Type) -> Expr {
    Expr::new(ty.clone(), ExprKind::Ask(Question::Unknown), [])
}

fn is_never(condition: &Expr) -> bool {
    condition.kind == ExprKind::Logic(Logic::Or) && condition.operands.is_empty()
}

fn choice(condition: Expr, then: Expr, otherwise: Expr) -> Expr {
    if is_never(&condition) {
        otherwise
    } else {
        Expr::new(otherwise.ty.clone(), ExprKind::If, [condition, then, otherwise])
    }
}

impl<'a> Abstraction<'a> {
    pub fn new(system: &'a System, other: (EnumId, i64), registers: &'a [Variable], fields: &'a [Variable]) -> Self {
        let (ty, other) = (Type::Symmetric(other.0), Datum::Int(other.1));
        let (concrete, tested, unknown, locals, problem) = Default::default();
        Self { system, ty, other, registers, fields, is_check: false, concrete, tested, unknown, locals, problem }
    }

    pub fn finish(self) -> Result<(), String> {
        self.problem.map_or(Ok(()), Err)
    }

    fn refuse(&mut self, cause: &str) {
        self.problem.get_or_insert(cause.into());
    }

    fn concerns(&self, ty: &Type) -> bool {
        ty.any(&|inner| *inner == self.ty)
    }

    /// Whether a value of this type may hold more than it is seen to.
    fn hides(&self, ty: &Type) -> bool {
        ty.any(&|inner| inner.member().is_some_and(|member| self.concerns(member)))
    }

    /// That `other` is the value, or a part of the tuple.
    pub fn has_other(&self, value: &Expr) -> Expr {
        let tests = match &value.ty {
            _ if self.concrete.contains(&value.kind)
                || self.tested.contains(value)
                || value.as_constant().is_some() =>
            {
                Vec::new()
            }
            _ if matches!(value.kind, ExprKind::Within(_)) => return self.has_other(&value.operands[0]),
            Type::Tuple(parts) => parts
                .iter()
                .enumerate()
                .map(|(at, ty)| self.has_other(&value.tuple_part(at, ty)))
                .filter(|test| !is_never(test))
                .collect(),
            ty if *ty == self.ty => vec![Expr::equal(value.clone(), Expr::constant(ty.clone(), self.other.clone()))],
            _ => Vec::new(),
        };
        Expr::logic(Logic::Or, tests)
    }

    fn is_other(&self, value: &Datum, ty: &Type) -> bool {
        match ty {
            Type::Tuple(parts) => value.parts().iter().zip(parts).any(|(part, ty)| self.is_other(part, ty)),
            _ => *ty == self.ty && *value == self.other,
        }
    }

    /// A constant, without `other` in its sets.
    fn stripped(&self, value: &Datum, ty: &Type) -> Datum {
        match (value, ty) {
            (Datum::Set(set), Type::Set(member)) => {
                Datum::Set(Box::new(set.iter().filter(|each| !self.is_other(each, member)).cloned().collect()))
            }
            (Datum::Tuple(parts), Type::Tuple(types)) => {
                Datum::tuple(parts.iter().zip(types).map(|(part, ty)| self.stripped(part, ty)))
            }
            (Datum::Map(map), Type::Map(_, value)) => {
                Datum::Map(Box::new(tracemon_runtime::value::Map::new(self.stripped(map.first_value(), value))))
            }
            _ => value.clone(),
        }
    }

    /// The members with `other` that a collection may have.
    fn abstract_members(&mut self, collection: &Expr) -> Expr {
        let ty = declared(collection, self.registers, self.fields);
        let member = ty.member().unwrap_or(&ty);
        let all =
            Domain::of(member, &self.system.program.enums, 1000).map(|domain| domain.members().collect::<Vec<_>>());
        if all.is_none() {
            self.refuse("it walks members that have both such a value and an `int` or a `str`; use a range or an enum");
        }
        let abstract_members = all.into_iter().flatten().filter(|each| self.is_other(each, member)).collect();
        Expr::constant(Type::Set(Box::new(member.plain())), Datum::Set(Box::new(abstract_members)))
    }

    /// Runs `inside` with one more local in scope.
    pub fn with_local<T>(&mut self, is_concrete: bool, inside: impl FnOnce(&mut Self) -> T) -> T {
        let (locals, concrete) = (self.locals.len(), self.concrete.len());
        self.concrete.extend(is_concrete.then_some(ExprKind::Read(Slot::Local(locals))));
        self.locals.push(false);
        let made = inside(self);
        self.locals.truncate(locals);
        self.concrete.truncate(concrete);
        made
    }

    /// A collection whose concrete members are known, and how many values of the type each of them has.
    pub fn known_members(&mut self, collection: &Expr) -> Option<(Expr, usize)> {
        let (known, false) = self.members(collection) else { return None };
        let member = collection.ty.member()?;
        let parts = if let Type::Tuple(parts) = member { &parts[..] } else { std::slice::from_ref(member) };
        parts.iter().all(Type::is_scalar).then(|| (known, parts.iter().filter(|part| **part == self.ty).count()))
    }

    /// A collection whose members are asked for. A map has those keys whose values differ from its first.
    fn members(&mut self, collection: &Expr) -> Abstracted {
        match &collection.ty {
            Type::Map(_, value) if self.hides(value) => (unknown(&collection.ty), true),
            _ => self.expr(collection),
        }
    }

    pub fn condition(&mut self, condition: &Expr) -> Expr {
        self.expr(condition).0
    }

    fn any_of(&self, ty: &Type, (value, may_be_unknown): Abstracted) -> Option<Expr> {
        if !may_be_unknown {
            return Some(value);
        }
        let all = all_values(ty, &self.system.program.enums)?;
        let any = Expr::either(&value.ty, all.iter().map(|each| self.stripped(each, ty)));
        Some(Expr::new(value.ty.clone(), ExprKind::Ask(Question::Failing), [value, any]))
    }

    /// A value that goes into something of type `ty`, and so must be known.
    fn stored(&mut self, value: &Expr, ty: &Type) -> Expr {
        let abstracted = self.expr(value);
        self.any_of(ty, abstracted).unwrap_or_else(|| {
            self.refuse("it keeps or sends a value that depends on all the others, in a type with too many values to try; use a small range");
            value.clone()
        })
    }

    fn expr(&mut self, expr: &Expr) -> Abstracted {
        let is_unfit = |ty: &Type| match ty {
            Type::List(member) => self.concerns(member),
            _ => ty.member().is_some_and(|member| self.hides(member)),
        };
        if expr.ty.any(&is_unfit) {
            self.refuse("a list of such values, or a set of sets of them, has no bound; use a set");
        }
        let abstracted = self.exactly(expr);
        let ty = match expr.kind {
            ExprKind::Ask(Question::Register(process, at)) => {
                self.system.process(process.0).automaton.registers[at].ty.clone()
            }
            _ => declared(expr, self.registers, self.fields),
        };
        let known = if ty.member().is_none() { self.any_of(&ty, abstracted.clone()) } else { None };
        known.map_or(abstracted, |known| (known, false))
    }

    fn exactly(&mut self, expr: &Expr) -> Abstracted {
        let ty = &expr.ty;
        match (&expr.kind, &expr.operands[..]) {
            (ExprKind::Const(value), _) => return (Expr::constant(ty.clone(), self.stripped(value, ty)), false),
            (ExprKind::Ask(Question::IsSender(_) | Question::SenderArgument(..)), _) => {
                self.refuse("`sender` is not known for the messages of `other`; name the sender in a field");
            }
            (ExprKind::Read(Slot::Register(at)), _) if self.unknown.contains(at) => return (unknown(ty), true),
            (ExprKind::Read(Slot::Local(at)), _) if self.locals[*at] => return (unknown(ty), true),
            (ExprKind::Quantified(Quantifier::Let, name), [only, body]) => {
                let value = self.local(&only.operands[0]);
                let (body, may_be_unknown) = self.expr(body);
                self.locals.pop();
                return (Expr::with_local(name, value, body), may_be_unknown);
            }
            (ExprKind::Quantified(quantifier, _), [over, body]) => {
                return self.quantified(expr, *quantifier, over, body);
            }
            (ExprKind::Call(Function::Len | Function::Least | Function::Greatest), [whole])
                if self.hides(&whole.ty) =>
            {
                return (unknown(ty), true);
            }
            _ => {}
        }
        let is_in = expr.kind == ExprKind::Call(Function::In);
        let each = |(at, operand)| if is_in && at == 1 { self.members(operand) } else { self.expr(operand) };
        let (operands, unknowns): (Vec<Expr>, Vec<bool>) = expr.operands.iter().enumerate().map(each).unzip();
        let (plain, may_be_unknown) =
            (Expr::new(ty.clone(), expr.kind.clone(), operands.clone()), unknowns.contains(&true));
        let unless_other =
            |test: Expr| (choice(test.clone(), unknown(ty), plain.clone()), may_be_unknown || !is_never(&test));
        match (&expr.kind, &operands[..]) {
            (ExprKind::Compare(comparison), [left, right]) if self.concerns(&left.ty) => {
                let same = Expr::equal(left.clone(), right.clone());
                let (one, other) = (self.has_other(left), self.has_other(right));
                let equal = match () {
                    _ if self.hides(&left.ty) || left.ty.any(&|inner| matches!(inner, Type::Map(..))) => {
                        Expr::logic(Logic::And, [same, Expr::either_truth()])
                    }
                    _ if is_never(&one) || is_never(&other) => same,
                    _ => {
                        Expr::logic(Logic::And, [same, choice(one, Expr::either_truth(), Expr::logic(Logic::And, []))])
                    }
                };
                (if *comparison == Comparison::Equal { equal } else { not(equal) }, may_be_unknown)
            }
            (ExprKind::Index, [_, key]) | (ExprKind::Call(Function::In), [key, _]) => unless_other(self.has_other(key)),
            (ExprKind::Ask(Question::IsIn(..) | Question::Register(..)), arguments) => unless_other(Expr::logic(
                Logic::Or,
                arguments.iter().map(|each| self.has_other(each)).filter(|test| !is_never(test)).collect::<Vec<_>>(),
            )),
            (ExprKind::Call(Function::With), [set, member]) => {
                (choice(self.has_other(member), set.clone(), plain), may_be_unknown)
            }
            (ExprKind::Build, members) if matches!(ty, Type::Set(_)) && self.concerns(ty) => {
                let add = |set: Expr, member: &Expr| {
                    let more = Expr::call(ty.clone(), Function::With, [set.clone(), member.clone()]);
                    choice(self.has_other(member), set, more)
                };
                (members.iter().fold(Expr::constant(ty.clone(), ty.first_value()), add), may_be_unknown)
            }
            _ => (plain, may_be_unknown),
        }
    }

    fn quantified(&mut self, expr: &Expr, quantifier: Quantifier, over: &Expr, body: &Expr) -> Abstracted {
        let ((known, may_be_unknown), has_more) =
            (self.members(over), over.ty.member().is_some_and(|member| self.concerns(member)));
        if has_more && !matches!(quantifier, Quantifier::All | Quantifier::Some) {
            return (unknown(&expr.ty), true);
        }
        let (each, each_may_be_unknown) = self.with_local(true, |this| this.expr(body));
        let concrete = Expr::new(expr.ty.clone(), expr.kind.clone(), [known, each]);
        if !has_more {
            return (concrete, may_be_unknown || each_may_be_unknown);
        }
        let mut each = self.with_local(false, |this| this.condition(body));
        if !self.is_check {
            // A fault loses the step, and the member that has it may well be no member. In a check, a fault loses the proof.
            let neutral = Expr::constant(Type::Bool, (quantifier == Quantifier::All).into());
            each = Expr::new(Type::Bool, ExprKind::Ask(Question::Failing), [each, neutral]);
        }
        let more = Expr::new(Type::Bool, expr.kind.clone(), [self.abstract_members(over), each]);
        let (outer, inner) =
            if quantifier == Quantifier::All { (Logic::And, Logic::Or) } else { (Logic::Or, Logic::And) };
        (Expr::logic(outer, [concrete, Expr::logic(inner, [more, Expr::either_truth()])]), may_be_unknown)
    }

    pub fn block(&mut self, block: &[Stmt]) -> Vec<Stmt> {
        let locals = self.locals.len();
        let abstracted = block.iter().filter_map(|statement| self.statement(statement)).collect();
        self.locals.truncate(locals);
        abstracted
    }

    /// Adds a local with this value. One that may be unknown is never read.
    fn local(&mut self, value: &Expr) -> Expr {
        let (value, may_be_unknown) = self.expr(value);
        self.locals.push(may_be_unknown);
        if may_be_unknown { Expr::constant(value.ty.clone(), Datum::default()) } else { value }
    }

    fn statement(&mut self, statement: &Stmt) -> Option<Stmt> {
        Some(match statement {
            Stmt::Let(name, value) => Stmt::Let(name.clone(), self.local(value)),
            Stmt::Move(_) => statement.clone(),
            Stmt::Assign { slot: Slot::Local(at), .. } if self.locals[*at] => return None,
            Stmt::Assign { slot: Slot::Register(at), .. } if self.unknown.contains(at) => return None,
            Stmt::Assign { slot, path, change } => self.assignment(*slot, path, change),
            Stmt::If(arms, otherwise) => Stmt::If(
                arms.iter().map(|arm| (self.condition(&arm.0), self.block(&arm.1))).collect(),
                self.block(otherwise),
            ),
            Stmt::For(name, over, body) => {
                let ty = declared(over, self.registers, self.fields);
                let (members, set) = (self.members(over), Type::Set(Box::new(ty.member()?.clone())));
                let is_list = members.1 && matches!(ty, Type::List(_));
                let mut known = self.any_of(&set, members).filter(|_| !is_list).unwrap_or_else(|| {
                    self.refuse("it walks a collection that depends on all the others, and has too many values to try");
                    over.clone()
                });
                if self.concerns(ty.member()?) {
                    known = Expr::new(
                        over.ty.clone(),
                        ExprKind::Ask(Question::Repeated),
                        [known, self.abstract_members(over)],
                    );
                }
                Stmt::For(name.clone(), known, self.with_local(false, |this| this.block(body)))
            }
            // Assertions are not proved, and change nothing.
            Stmt::Fail(..) | Stmt::Refuse(_) => return None,
            Stmt::Send(event, fields, to) => {
                let system = self.system;
                let mut all = |values: &[Expr], types: &[Variable]| {
                    values.iter().zip(types).map(|(value, each)| self.stored(value, &each.ty)).collect()
                };
                let fields = all(fields, &system.program.events[event.0].fields);
                Stmt::Send(
                    *event,
                    fields,
                    to.as_ref().map(|(id, arguments)| (*id, all(arguments, &system.process(id.0).parameters))),
                )
            }
        })
    }

    /// Nothing is stored under `other`.
    fn assignment(&mut self, slot: Slot, path: &[Access], change: &Change) -> Stmt {
        let mut ty = if let Slot::Register(at) = slot { Some(self.registers[at].ty.clone()) } else { None };
        let (mut tests, mut abstracted) = (Vec::new(), Vec::new());
        for access in path {
            let key = ty.as_ref().and_then(|ty| if let Type::Map(key, _) = ty { Some(Type::clone(key)) } else { None });
            ty = match (ty, access) {
                (Some(Type::Tuple(parts)), Access::Part(at)) => Some(parts[*at].clone()),
                (Some(Type::Map(_, inner) | Type::List(inner)), _) => Some(*inner),
                _ => None,
            };
            abstracted.push(match access {
                Access::Index(index) => Access::Index(self.key(index, &key.unwrap_or(index.ty.clone()), &mut tests)),
                part => part.clone(),
            });
        }
        let value = match change {
            Change::Set(value) => self.stored(value, &ty.unwrap_or(value.ty.clone())),
            Change::Insert(member) | Change::Remove(member) => {
                self.key(member, ty.as_ref().and_then(Type::member).unwrap_or(&member.ty), &mut tests)
            }
        };
        self.tested.clear();
        tests.retain(|test| !is_never(test));
        let assignment = Stmt::Assign { slot, path: abstracted, change: change.with(value) };
        if tests.is_empty() {
            assignment
        } else {
            Stmt::If(vec![(not(Expr::logic(Logic::Or, tests)), vec![assignment])], Vec::new())
        }
    }

    /// Adds to `tests` that the key is `other`.
    fn key(&mut self, key: &Expr, ty: &Type, tests: &mut Vec<Expr>) -> Expr {
        let known = self.stored(key, ty);
        tests.push(self.has_other(&known));
        self.tested.push(if let ExprKind::Within(_) = known.kind { known.operands[0].clone() } else { known.clone() });
        known
    }
}
