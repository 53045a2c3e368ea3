//! The statements of a handler, prepared as its [expressions](super::quick) are.

use tracemon_compiler::automata::{Change, Datum, Expr, ExprKind, Field, Slot, Stmt, Type};
use tracemon_compiler::eval::{Frame, Reporter};
use tracemon_runtime::value::{Outcome, Text};

use super::quick::{Sight, Tests, Value, unwrapped};
use super::row::Row;

pub struct Block<'p>(Box<[Act<'p>]>);

#[repr(u8)]
enum Act<'p> {
    /// An arm is taken if its tests come to the `bool`.
    If(Box<[(Tests<'p>, bool, Block<'p>)]>, Block<'p>),
    /// A change to the register with this number.
    Change(usize, Change<()>, Value<'p>),
    /// These fields become the parts of the tuple in that register, in the memory that it has.
    SetParts(usize, Box<[usize]>),
    /// A set is copied into the memory that this register has. The expression cannot fail, and does not read it.
    CopySet(usize, &'p Expr),
    Other(&'p [Stmt]),
}

impl<'p> Block<'p> {
    /// Only the evaluator has locals, so it gets all that follows a `let`.
    pub fn new(block: &'p [Stmt]) -> Self {
        let (plain, rest) = block.split_at(block.iter().take_while(|each| !matches!(each, Stmt::Let(..))).count());
        Self(plain.iter().flat_map(Act::all_of).chain((!rest.is_empty()).then_some(Act::Other(rest))).collect())
    }

    /// The `registers` take the place of those in `outer`.
    #[inline(always)]
    pub fn run(&self, outer: &Sight, registers: &mut Row, reporter: &mut impl Reporter) -> Outcome {
        if self.0.is_empty() { Ok(()) } else { self.run_acts(outer, registers, reporter) }
    }

    fn run_acts(&self, outer: &Sight, registers: &mut Row, reporter: &mut impl Reporter) -> Outcome {
        'acts: for act in &self.0 {
            match act {
                Act::If(arms, otherwise) => {
                    for (tests, wanted, block) in arms {
                        if tests.hold(&outer.with_registers(registers))? == *wanted {
                            block.run(outer, registers, reporter)?;
                            continue 'acts;
                        }
                    }
                    otherwise.run(outer, registers, reporter)?;
                }
                Act::Change(register, change, value) => {
                    let value = value.get(&outer.with_registers(registers))?;
                    registers[*register].change(change, value);
                }
                Act::SetParts(register, fields) => {
                    let Datum::Tuple(parts) = &mut registers[*register] else { unreachable!("a tuple") };
                    for (part, &at) in parts.iter_mut().zip(fields) {
                        match (part, outer.fields[at]) {
                            (Datum::Str(old), Field::Str(text)) => **old = Text::new(text),
                            (part, field) => *part = field.to_datum(),
                        }
                    }
                }
                Act::CopySet(register, source) => outer.copy_set(source, *register, registers)?,
                Act::Other(block) => outer.run(block, registers, reporter)?,
            }
        }
        Ok(())
    }
}

impl<'p> Act<'p> {
    /// `s = t - x` becomes a copy and a change, which spares building a set.
    fn all_of(statement: &'p Stmt) -> Vec<Self> {
        if let Stmt::Assign { slot: slot @ Slot::Register(register), path, change } = statement
            && let Some((start, change)) = change.in_place(*slot).filter(|_| path.is_empty())
            && matches!(start.ty, Type::Set(_))
        {
            return vec![
                Self::CopySet(*register, start),
                Self::Change(*register, change.with(()), Value::new(change.value())),
            ];
        }
        vec![Self::new(statement)]
    }

    fn new(statement: &'p Stmt) -> Self {
        match statement {
            Stmt::If(arms, otherwise) => {
                let arm = |(condition, block): &'p (Expr, Vec<Stmt>)| {
                    let (condition, wanted) = unwrapped(condition);
                    (Tests::new(std::slice::from_ref(condition)), wanted, Block::new(block))
                };
                Self::If(arms.iter().map(arm).collect(), Block::new(otherwise))
            }
            &Stmt::Assign { slot: Slot::Register(register), ref path, ref change } if path.is_empty() => {
                match (change, fields_of(change.value())) {
                    (Change::Set(_), Some(fields)) => Self::SetParts(register, fields),
                    _ => Self::Change(register, change.with(()), Value::new(change.value())),
                }
            }
            _ => Self::Other(std::slice::from_ref(statement)),
        }
    }
}

/// The numbers of the fields that a tuple is made of, if it is written out and has nothing else.
fn fields_of(tuple: &Expr) -> Option<Box<[usize]>> {
    let field = |part: &Expr| if let ExprKind::Read(Slot::Field(at)) = part.kind { Some(at) } else { None };
    matches!((&tuple.kind, &tuple.ty), (ExprKind::Build, Type::Tuple(_)))
        .then(|| tuple.operands.iter().map(field).collect())?
}

impl Sight<'_> {
    #[inline(never)]
    fn copy_set(&self, source: &Expr, register: usize, registers: &mut Row) -> Outcome {
        let mut target = std::mem::take(&mut registers[register]);
        let copied = self.with_registers(registers).env().value(source).map(|source| match (&mut target, &*source) {
            (Datum::Set(target), Datum::Set(source)) => target.clone_from(source),
            _ => unreachable!("two sets"),
        });
        registers[register] = target;
        copied
    }

    #[inline(never)]
    fn run(&self, block: &[Stmt], registers: &mut Row, reporter: &mut impl Reporter) -> Outcome {
        Frame::new(&self.env(), registers).run(block, reporter)
    }
}
