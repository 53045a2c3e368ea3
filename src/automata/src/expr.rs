//! Typed expressions and statements, with every name resolved to a slot.

use tracemon_runtime::rules::Site;
use tracemon_runtime::value::Text;

use super::{EventId, FeatureId, Function, ProcessId, StateId, Target, Type};
use crate::{Arithmetic, Comparison, Datum, Logic, Quantifier};

/// Where a name's value is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Slot {
    /// A field of the current event.
    Field(usize),
    Key(usize),
    /// A name that the left side of the sentence has bound.
    Bound(usize),
    Register(usize),
    /// A `let`, or the variable of a loop, numbered from the outermost that is in scope.
    Local(usize),
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Expr {
    pub ty: Type,
    pub kind: ExprKind,
    pub operands: Vec<Expr>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum ExprKind {
    Const(Datum),
    Read(Slot),
    Now,
    Not,
    /// Stops at the first operand that decides.
    Logic(Logic),
    Compare(Comparison),
    /// On two floats, or on two of `int`, `time` and `duration`.
    Arithmetic(Arithmetic),
    /// A condition and two values.
    If,
    /// A tuple, a set or a list of the operands.
    Build,
    Part(usize),
    /// A list or a map, and an index or a key.
    Index,
    /// A collection, and a body in which each member in turn is the next local, with this name.
    Quantified(Quantifier, String),
    Call(Function),
    /// The operand, if all in it lies within the ranges of this type.
    Within(Type),
    /// A `str`, with one operand for each part that is no text.
    Message(Vec<MessagePart>),
    /// Something that only a model can answer, about the instance or the arguments that the operands give.
    Ask(Question),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Question {
    IsOn(FeatureId),
    IsIn(ProcessId, StateId),
    Register(ProcessId, usize),
    /// Any one member of the set that is the operand. Each is a possible answer.
    Either,
    /// Whether the message that is being taken comes from an instance of this process.
    IsSender(ProcessId),
    /// The argument at this position of that instance. It is a fault if the sender is another process.
    SenderArgument(ProcessId, usize),
    /// The members of the operand, for a `for` that takes them in any order.
    Shuffled(Orders),
    /// The members of the first operand in any order, and among them each member of the second any number of times.
    Repeated,
    /// A value that is not known. To ask for it is a fault.
    Unknown,
    /// The first operand, or the second if that faults.
    Failing,
}

/// The orders that must be tried, to get every outcome of a loop.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Orders {
    All,
    /// The loop's block is one `if` whose condition the block cannot change. Members that fail it are skipped.
    Filtered,
    /// It is enough that each member comes first once, and last once.
    Rotations,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum MessagePart {
    Text(String),
    Value,
    /// A value, in quotes if it is a `str`.
    Quoted,
}

impl Expr {
    pub fn new(ty: Type, kind: ExprKind, operands: impl Into<Vec<Expr>>) -> Self {
        Self { ty, kind, operands: operands.into() }
    }

    pub fn constant(ty: Type, value: Datum) -> Self {
        Self::new(ty, ExprKind::Const(value), [])
    }

    pub fn text(text: &str) -> Self {
        Self::constant(Type::Str, Datum::text(text.as_bytes()))
    }

    pub fn int(value: i64) -> Self {
        Self::constant(Type::Int, Datum::Int(value))
    }

    pub fn read(ty: &Type, slot: Slot) -> Self {
        Self::new(ty.plain(), ExprKind::Read(slot), [])
    }

    pub fn call(ty: Type, function: Function, operands: impl Into<Vec<Expr>>) -> Self {
        Self::new(ty, ExprKind::Call(function), operands)
    }

    pub fn logic(logic: Logic, operands: impl Into<Vec<Expr>>) -> Self {
        Self::new(Type::Bool, ExprKind::Logic(logic), operands)
    }

    pub fn compare(comparison: Comparison, left: Expr, right: Expr) -> Self {
        Self::new(Type::Bool, ExprKind::Compare(comparison), [left, right])
    }

    pub fn equal(left: Expr, right: Expr) -> Self {
        Self::compare(Comparison::Equal, left, right)
    }

    /// The part at this position of a tuple. If the tuple is built here, it is that operand.
    pub fn tuple_part(&self, at: usize, ty: &Type) -> Self {
        match self.kind {
            ExprKind::Build => self.operands[at].clone(),
            _ => Self::new(ty.clone(), ExprKind::Part(at), [self.clone()]),
        }
    }

    /// `body`, in which the next local is called `name` and has this value.
    pub fn with_local(name: &str, value: Expr, body: Expr) -> Self {
        let only = Self::new(Type::List(value.ty.clone().into()), ExprKind::Build, [value]);
        Self::new(body.ty.clone(), ExprKind::Quantified(Quantifier::Let, name.into()), [only, body])
    }

    /// Any one of `values`.
    pub fn either(ty: &Type, values: impl IntoIterator<Item = Datum>) -> Self {
        let all = Self::constant(Type::Set(Box::new(ty.clone())), Datum::Set(Box::new(values.into_iter().collect())));
        Self::new(ty.clone(), ExprKind::Ask(Question::Either), [all])
    }

    /// A condition that goes either way.
    pub fn either_truth() -> Self {
        Self::either(&Type::Bool, [false.into(), true.into()])
    }

    /// Whether any question within it passes `test`.
    pub fn asks(&self, test: impl Fn(Question) -> bool) -> bool {
        self.any(&mut |expr| matches!(expr.kind, ExprKind::Ask(question) if test(question)))
    }

    pub fn as_constant(&self) -> Option<&Datum> {
        if let ExprKind::Const(value) = &self.kind { Some(value) } else { None }
    }

    /// The position of the event's field, if it just reads one.
    pub fn as_field(&self) -> Option<usize> {
        if let ExprKind::Read(Slot::Field(at)) = self.kind { Some(at) } else { None }
    }

    /// Whether `test` holds of it or of any expression within it.
    pub fn any(&self, test: &mut dyn FnMut(&Expr) -> bool) -> bool {
        test(self) || self.operands.iter().any(|operand| operand.any(test))
    }

    pub fn reads(&self, test: impl Fn(Slot) -> bool) -> bool {
        self.any(&mut |expr| matches!(expr.kind, ExprKind::Read(slot) if test(slot)))
    }

    /// Calls `visit` for each slot that it reads.
    pub fn each_slot(&self, visit: &mut dyn FnMut(Slot)) {
        if let ExprKind::Read(slot) = self.kind {
            visit(slot);
        }
        self.operands.iter().for_each(|operand| operand.each_slot(visit));
    }

    pub fn reads_event_or_clock(&self) -> bool {
        self.any(&mut |expr| matches!(expr.kind, ExprKind::Now | ExprKind::Read(Slot::Field(_))))
    }

    pub fn can_fail(&self) -> bool {
        self.any(&mut |expr| match expr.kind {
            ExprKind::Arithmetic(_) | ExprKind::Within(_) | ExprKind::Quantified(Quantifier::Sum, _) => true,
            ExprKind::Call(function) => function.can_fail(),
            ExprKind::Ask(Question::SenderArgument(..)) => true,
            ExprKind::Ask(Question::IsIn(..) | Question::Register(..)) => !expr.operands.is_empty(),
            ExprKind::Index => matches!(expr.operands[0].ty, Type::List(_)),
            _ => false,
        })
    }

    /// Whether it can be assigned by building its value in `slot` itself, step by step: it does not read the old value,
    /// and no fault can leave the new one half built.
    pub fn can_be_built_in(&self, slot: Slot) -> bool {
        !self.can_fail()
            && !self.any(&mut |expr| matches!(expr.kind, ExprKind::Ask(_)) || expr.kind == ExprKind::Read(slot))
    }

    /// The conditions that an `and` is made of; otherwise the expression itself.
    pub fn conjuncts(self) -> Vec<Expr> {
        match self.kind {
            ExprKind::Logic(Logic::And) => self.operands.into_iter().flat_map(Self::conjuncts).collect(),
            _ => vec![self],
        }
    }

    /// Puts what `replacement` gives in place of each expression for which it gives something.
    pub fn replaced(&self, replacement: &mut dyn FnMut(&Expr) -> Option<Expr>) -> Expr {
        replacement(self).unwrap_or_else(|| {
            let operands: Vec<Expr> = self.operands.iter().map(|operand| operand.replaced(replacement)).collect();
            Self::new(self.ty.clone(), self.kind.clone(), operands)
        })
    }

    /// The texts one after the other. Each is a constant or a message.
    pub fn concatenated(texts: impl IntoIterator<Item = Expr>) -> Self {
        let (mut parts, mut operands) = (Vec::new(), Vec::new());
        for text in texts {
            match text.kind {
                ExprKind::Message(more) => parts.extend(more),
                ExprKind::Const(constant) => parts.push(MessagePart::Text(Text::new(constant.bytes()).to_string())),
                _ => unreachable!("a constant or a message"),
            }
            operands.extend(text.operands);
        }
        Self::new(Type::Str, ExprKind::Message(parts), operands)
    }

    /// A message that shows the value, as `part` says.
    pub fn shown(self, part: MessagePart) -> Self {
        Self::new(Type::Str, ExprKind::Message(vec![part]), [self])
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Stmt {
    /// Makes the next local.
    Let(String, Expr),
    /// The indexes of the path are evaluated first, in order, then the value.
    Assign {
        slot: Slot,
        path: Vec<Access>,
        change: Change,
    },
    If(Vec<(Expr, Vec<Stmt>)>, Vec<Stmt>),
    For(String, Expr, Vec<Stmt>),
    Fail(Site, Expr),
    /// Makes this the edge's target. The block goes on.
    Move(Target),
    /// Reports that no handler of this state takes the event.
    Refuse(StateId),
    /// An event with all its fields and, but for `emit`, the process that it goes to with that one's arguments.
    Send(EventId, Vec<Expr>, Option<(ProcessId, Vec<Expr>)>),
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Access {
    Part(usize),
    Index(Expr),
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Change<V = Expr> {
    Set(V),
    Insert(V),
    Remove(V),
}

impl<V> Change<V> {
    pub fn with<W>(&self, value: W) -> Change<W> {
        match self {
            Self::Set(_) => Change::Set(value),
            Self::Insert(_) => Change::Insert(value),
            Self::Remove(_) => Change::Remove(value),
        }
    }

    pub fn value(&self) -> &V {
        let (Self::Set(value) | Self::Insert(value) | Self::Remove(value)) = self;
        value
    }
}

impl Stmt {
    /// The statement with `expr` in place of each expression that it evaluates itself, and `block` of each block.
    pub fn mapped(&self, mut expr: impl FnMut(&Expr) -> Expr, mut block: impl FnMut(&[Stmt]) -> Vec<Stmt>) -> Stmt {
        match self {
            Self::Let(name, value) => Self::Let(name.clone(), expr(value)),
            Self::Assign { slot, path, change } => {
                let access = |access: &Access| {
                    if let Access::Index(index) = access { Access::Index(expr(index)) } else { access.clone() }
                };
                let path = path.iter().map(access).collect();
                Self::Assign { slot: *slot, path, change: change.with(expr(change.value())) }
            }
            Self::If(arms, otherwise) => {
                Self::If(arms.iter().map(|arm| (expr(&arm.0), block(&arm.1))).collect(), block(otherwise))
            }
            Self::For(name, over, body) => Self::For(name.clone(), expr(over), block(body)),
            Self::Fail(site, message) => Self::Fail(*site, expr(message)),
            Self::Refuse(_) | Self::Move(_) => self.clone(),
            Self::Send(event, fields, to) => {
                let fields = fields.iter().map(&mut expr).collect();
                Self::Send(
                    *event,
                    fields,
                    to.as_ref().map(|(process, arguments)| (*process, arguments.iter().map(expr).collect())),
                )
            }
        }
    }

    /// The expressions that it evaluates itself, outside its blocks.
    pub fn exprs(&self) -> Vec<&Expr> {
        match self {
            Self::Let(_, value) | Self::For(_, value, _) | Self::Fail(_, value) => vec![value],
            Self::Assign { path, change, .. } => {
                let indexes =
                    path.iter().filter_map(|access| if let Access::Index(index) = access { Some(index) } else { None });
                indexes.chain([change.value()]).collect()
            }
            Self::If(arms, _) => arms.iter().map(|arm| &arm.0).collect(),
            Self::Refuse(_) | Self::Move(_) => Vec::new(),
            Self::Send(_, fields, to) => fields.iter().chain(to.iter().flat_map(|to| &to.1)).collect(),
        }
    }

    /// Every statement in `block`, at any depth.
    pub fn all(block: &[Stmt]) -> Vec<&Stmt> {
        let mut all = Vec::new();
        for statement in block {
            all.push(statement);
            match statement {
                Self::If(arms, otherwise) => {
                    all.extend(arms.iter().map(|arm| &arm.1).chain([otherwise]).flat_map(|block| Self::all(block)))
                }
                Self::For(.., body) => all.extend(Self::all(body)),
                _ => {}
            }
        }
        all
    }

    pub fn set(slot: Slot, value: Expr) -> Self {
        Self::Assign { slot, path: Vec::new(), change: Change::Set(value) }
    }
}
