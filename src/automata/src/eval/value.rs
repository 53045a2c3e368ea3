//! Expressions of any type.

use smallvec::SmallVec;
use tracemon_runtime::value::{Float, Outcome, Text, ops};

use super::row::Cell;
use super::{Env, Outer, Row, Scope, Word};
use crate::{
    Arithmetic, Datum, Enum, Expr, ExprKind, Function, MessagePart, Operand, Quantifier, Question, Slot, Type,
};

/// A value that is stored somewhere, so that it can be borrowed and reading it cannot fail.
pub(super) enum Place {
    /// A field of the event that is a `str`.
    Text(usize),
    /// Each has a position in the row's box.
    Register(usize),
    Bound(usize),
    Key(usize),
    Const(Datum),
    /// A part of the tuple in the registers' box.
    RegisterPart(usize, usize),
}

impl Place {
    /// For a place of any type but `str`.
    #[inline(always)]
    pub fn datum<'e>(&'e self, env: &Env<'e>, registers: &'e Row) -> &'e Datum {
        match *self {
            Self::Register(at) => &registers.values()[at],
            Self::Bound(at) => &env.bound.values()[at],
            Self::Key(at) => &env.key.values()[at],
            Self::Const(ref value) => value,
            Self::RegisterPart(at, part) => &registers.values()[at].parts()[part],
            Self::Text(_) => unreachable!("no str"),
        }
    }

    #[inline(always)]
    pub fn bytes<'e>(&'e self, env: &Env<'e>, registers: &'e Row) -> &'e [u8] {
        if let Self::Text(at) = *self { env.fields[at].text } else { self.datum(env, registers).bytes() }
    }
}

/// A prepared expression.
pub struct Value(Node);

enum Node {
    Word(Word),
    Place(Place),
    Operation(Box<Operation>, Box<[Value]>),
}

/// Each has the operands of its [`ExprKind`].
enum Operation {
    /// One that is no integer and no `str`.
    Field(usize, Type),
    /// The member that a quantifier is at, with so many other quantifiers inside that one.
    Member(usize),
    FloatArithmetic(Arithmetic),
    If,
    Tuple,
    Set,
    List,
    Part(usize),
    Index,
    /// With the result for an empty collection.
    Quantified(Quantifier, Datum),
    Call(Function),
    Within(Type),
    /// With the types of the operands, and the enums if any of those has one.
    Message(Vec<MessagePart>, Vec<Type>, Vec<Enum>),
    Ask(Question),
}

impl Scope<'_> {
    pub(super) fn place(&self, expr: &Expr) -> Option<Place> {
        let boxed = |cell: Cell| if let Cell::Boxed(at) = cell { Some(at) } else { None };
        match expr.kind {
            ExprKind::Const(ref value) => Some(Place::Const(value.clone())),
            ExprKind::Read(Slot::Field(at)) if expr.ty == Type::Str => Some(Place::Text(at)),
            ExprKind::Read(Slot::Key(at)) => boxed(self.key.cells[at]).map(Place::Key),
            ExprKind::Read(Slot::Bound(at)) => boxed(self.bound.cells[at]).map(Place::Bound),
            ExprKind::Read(slot @ (Slot::Register(_) | Slot::Local(_))) => {
                boxed(self.variable(slot)?).map(Place::Register)
            }
            ExprKind::Part(part) => match self.place(&expr.operands[0])? {
                Place::Register(at) => Some(Place::RegisterPart(at, part)),
                _ => None,
            },
            _ => None,
        }
    }

    /// Where among the registers a name is that statements can assign. The variable of a quantifier is none.
    pub(super) fn variable(&self, slot: Slot) -> Option<Cell> {
        match slot {
            Slot::Register(at) => Some(self.registers.cells[at]),
            Slot::Local(at) => self.registers.cells.get(self.registers.cells.len() - self.locals + at).copied(),
            _ => None,
        }
    }

    pub fn value(&self, expr: &Expr) -> Value {
        if let Some(node) = self.integer_operation(expr).map(Node::Word).or_else(|| self.place(expr).map(Node::Place)) {
            return Value(node);
        }
        let operation = match &expr.kind {
            ExprKind::Read(Slot::Field(at)) => Operation::Field(*at, expr.ty.clone()),
            ExprKind::Read(Slot::Local(at)) => Operation::Member(self.locals + self.quantifiers - 1 - at),
            ExprKind::Arithmetic(operator) => Operation::FloatArithmetic(*operator),
            ExprKind::If => Operation::If,
            ExprKind::Build => match expr.ty {
                Type::Set(_) => Operation::Set,
                Type::List(_) => Operation::List,
                _ => Operation::Tuple,
            },
            ExprKind::Part(at) => Operation::Part(*at),
            ExprKind::Index => Operation::Index,
            ExprKind::Quantified(quantifier, _) => {
                let (inner, body) = (Scope { quantifiers: self.quantifiers + 1, ..self.clone() }, &expr.operands[1]);
                let empty = if *quantifier == Quantifier::All { true.into() } else { expr.ty.first_value() };
                let over =
                    if *quantifier == Quantifier::Let { &expr.operands[0].operands[0] } else { &expr.operands[0] };
                let operands = [self.value(over), inner.value(body)];
                return Value(Node::Operation(Operation::Quantified(*quantifier, empty).into(), operands.into()));
            }
            ExprKind::Call(function) => Operation::Call(*function),
            ExprKind::Within(declared) => Operation::Within(declared.clone()),
            ExprKind::Message(parts) => {
                let types: Vec<Type> = expr.operands.iter().map(|operand| operand.ty.clone()).collect();
                let has_words = types.iter().any(|ty| ty.any(&|ty| matches!(ty, Type::Enum(_) | Type::Symmetric(_))));
                Operation::Message(parts.clone(), types, if has_words { self.enums.into() } else { Vec::new() })
            }
            ExprKind::Ask(question) => Operation::Ask(*question),
            _ => unreachable!("a word or a place"),
        };
        Value(Node::Operation(operation.into(), self.values(&expr.operands)))
    }

    pub fn values(&self, exprs: &[Expr]) -> Box<[Value]> {
        exprs.iter().map(|expr| self.value(expr)).collect()
    }
}

impl Value {
    pub(super) fn constant(value: Datum) -> Self {
        Self(Node::Place(Place::Const(value)))
    }

    #[inline]
    pub fn get<'e>(&'e self, env: &Env<'e>, registers: &'e Row) -> Outcome<Operand<'e>> {
        match &self.0 {
            Node::Word(word) => Ok(Operand::Owned(Datum::Int(word.get(env, registers)?))),
            Node::Place(Place::Text(at)) => Ok(Operand::Text(env.fields[*at].text)),
            Node::Place(place) => Ok(Operand::Borrowed(place.datum(env, registers))),
            Node::Operation(operation, operands) => operation.apply(operands, env, registers),
        }
    }

    pub fn owned(&self, env: &Env, registers: &Row) -> Outcome<Datum> {
        self.get(env, registers).map(Operand::into_datum)
    }

    #[inline]
    pub fn int(&self, env: &Env, registers: &Row) -> Outcome<i64> {
        match &self.0 {
            Node::Word(word) => word.get(env, registers),
            _ => self.get(env, registers).map(|value| value.datum().int()),
        }
    }

    /// The text of a message.
    pub fn message(&self, env: &Env, registers: &Row) -> Outcome<String> {
        Ok(Text::new(self.get(env, registers)?.bytes()).to_string())
    }

    /// Builds the value in `target`, and uses the memory that that has. After a fault, `target` may be half changed.
    #[inline]
    pub(super) fn store(&self, env: &Env, registers: &Row, target: &mut Datum) -> Outcome {
        match &self.0 {
            Node::Word(word) => target.set_int(word.get(env, registers)?),
            Node::Place(Place::Text(at)) => target.set_text(env.fields[*at].text),
            _ => return self.store_other(env, registers, target),
        }
        Ok(())
    }

    fn store_other(&self, env: &Env, registers: &Row, target: &mut Datum) -> Outcome {
        if let Node::Operation(operation, operands) = &self.0 {
            match (&**operation, &mut *target) {
                (Operation::Tuple, Datum::Tuple(parts)) if parts.len() == operands.len() => {
                    return operands
                        .iter()
                        .zip(parts.iter_mut())
                        .try_for_each(|(part, old)| part.store(env, registers, old));
                }
                (Operation::Call(function @ (Function::With | Function::Without)), _) => {
                    operands[0].store_other(env, registers, target)?;
                    return operands[1]
                        .change(env, registers, *function == Function::With)
                        .map(|change| change.apply(target));
                }
                _ => {}
            }
        }
        match self.get(env, registers)? {
            Operand::Borrowed(value) => target.clone_from(value),
            other => *target = other.into_datum(),
        }
        Ok(())
    }

    #[inline(always)]
    pub(super) fn change(&self, env: &Env, registers: &Row, is_added: bool) -> Outcome<MemberChange> {
        let member = match &self.0 {
            Node::Word(word) => Datum::Int(word.get(env, registers)?),
            _ => self.owned(env, registers)?,
        };
        Ok(MemberChange { member, is_added })
    }
}

/// A member to add to a set or a list, or to take from it.
pub(super) struct MemberChange {
    member: Datum,
    is_added: bool,
}

impl MemberChange {
    #[inline]
    pub fn apply(self, collection: &mut Datum) {
        if self.is_added { collection.insert(self.member) } else { collection.remove(&self.member) }
    }
}

impl Operation {
    fn apply<'e>(&'e self, operands: &'e [Value], env: &Env<'e>, registers: &'e Row) -> Outcome<Operand<'e>> {
        let get = |at: usize| operands[at].get(env, registers);
        let owned = || operands.iter().map(|operand| operand.owned(env, registers));
        Ok(Operand::Owned(match self {
            Self::Field(at, ty) => env.fields[*at].to_datum(ty),
            Self::Member(depth) => {
                let mut outer = env.outer;
                for _ in 0..*depth {
                    let Outer::Quantifier(_, env) = outer else { break };
                    outer = env.outer;
                }
                let Outer::Quantifier(member, _) = outer else { unreachable!("a quantifier around its variable") };
                return Ok(Operand::Borrowed(member));
            }
            Self::FloatArithmetic(operator) => {
                use ops::float::{add, divide, multiply, remainder, subtract};
                const OPERATORS: [fn(Float, Float) -> Outcome<Float>; 5] = [add, subtract, multiply, divide, remainder];
                Datum::Float(OPERATORS[*operator as usize](get(0)?.datum().float(), get(1)?.datum().float())?)
            }
            Self::If => return get(if operands[0].int(env, registers)? != 0 { 1 } else { 2 }),
            Self::Tuple => Datum::Tuple(Box::new(owned().collect::<Outcome<_>>()?)),
            Self::Set => Datum::Set(Box::new(owned().collect::<Outcome<_>>()?)),
            Self::List => Datum::List(Box::new(owned().collect::<Outcome<_>>()?)),
            Self::Part(at) => return inside(get(0)?, |tuple| Ok(&tuple.parts()[*at])),
            Self::Index => {
                let (collection, index) = (get(0)?, get(1)?);
                return inside(collection, |collection| collection.at(&index.as_datum()));
            }
            Self::Quantified(Quantifier::Let, _) => {
                let value = get(0)?;
                operands[1].owned(&Env { outer: &Outer::Quantifier(&value.as_datum(), env), ..*env }, registers)?
            }
            Self::Quantified(quantifier, empty) => {
                quantify(*quantifier, empty, get(0)?.datum(), &operands[1], env, registers)?
            }
            Self::Call(function) => match operands.len() {
                1 => function.apply(&[get(0)?])?,
                2 => function.apply(&[get(0)?, get(1)?])?,
                len => function.apply(&(0..len).map(get).collect::<Outcome<Vec<_>>>()?)?,
            },
            Self::Within(declared) => {
                return get(0).and_then(|value| value.as_datum().check_ranges(declared).map(|()| value));
            }
            Self::Message(parts, types, enums) => {
                let (mut text, mut values) = (String::new(), owned().zip(types));
                for part in parts {
                    if let MessagePart::Text(fixed) = part {
                        text += fixed;
                    } else if let Some((value, ty)) = values.next() {
                        let shown = value?.shown(ty, enums);
                        text += &if *part == MessagePart::Quoted { format!("{shown:#}") } else { shown.to_string() };
                    }
                }
                Datum::text(text.as_bytes())
            }
            Self::Ask(Question::Failing) => return get(0).or_else(|_| get(1)),
            Self::Ask(question) => {
                let operands = owned().collect::<Outcome<SmallVec<[Datum; 2]>>>()?;
                env.world().unwrap_or(&()).answer(*question, &operands)?
            }
        }))
    }
}

fn quantify(
    quantifier: Quantifier,
    empty: &Datum,
    all: &Datum,
    body: &Value,
    env: &Env,
    registers: &Row,
) -> Outcome<Datum> {
    let (mut total, world) = (empty.clone(), env.world().unwrap_or(&()));
    for member in all.members() {
        world.spend()?;
        let value = body.owned(&Env { outer: &Outer::Quantifier(member, env), ..*env }, registers)?;
        total = match (quantifier, value) {
            (Quantifier::Filter | Quantifier::Map, value) => {
                let kept = if quantifier == Quantifier::Map {
                    Some(value)
                } else {
                    (value.int() != 0).then(|| member.clone())
                };
                kept.into_iter().for_each(|kept| total.insert(kept));
                total
            }
            (Quantifier::All | Quantifier::Some, value) if value != total => return Ok(value),
            (Quantifier::All | Quantifier::Some, value) => value,
            (_, Datum::Float(value)) => Datum::Float(ops::float::add(total.float(), value)?),
            (_, value) => Datum::Int(ops::add(total.int(), value.int())?),
        };
    }
    Ok(total)
}

/// A value inside another, borrowed if that is.
#[inline]
fn inside<'e>(outer: Operand<'e>, inner: impl FnOnce(&Datum) -> Outcome<&Datum>) -> Outcome<Operand<'e>> {
    Ok(match outer {
        Operand::Borrowed(outer) => Operand::Borrowed(inner(outer)?),
        outer => Operand::Owned(inner(outer.datum())?.clone()),
    })
}
