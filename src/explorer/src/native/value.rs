//! Values in generated code: their forms, their places in the state, and what is left to the explorer.

use tracemon_compiler::automata::{Datum, Expr, ExprKind, Question, Slot, Stmt, Type, Variable, position_or_push};

use super::host::{Form, Operation, Work};
use crate::Space;
use crate::domain::{Axis, Domain};
use crate::state::coding::Coding;

/// A Rust expression that needs no parentheses. One that can fault has a `?` in it.
#[derive(Clone)]
pub struct Code {
    pub text: String,
    pub form: Form,
}

impl Code {
    pub fn new(text: impl Into<String>, form: Form) -> Self {
        Self { text: text.into(), form }
    }

    /// As an `i64`.
    pub fn word(&self) -> String {
        if matches!(self.form, Form::Bool | Form::Bits(_)) {
            format!("({} as i64)", self.text)
        } else {
            self.text.clone()
        }
    }

    fn of_word(word: String, form: Form) -> Self {
        match form {
            Form::Bool => Self::new(format!("({word} != 0)"), form),
            Form::Bits(_) => Self::new(format!("({word} as u64)"), form),
            _ => Self::new(word, form),
        }
    }
}

/// The form that any value of this type can have.
pub fn general(ty: &Type) -> Form {
    if ty.is_integral() { Form::Int } else { Form::Handle }
}

pub fn literal(number: i64) -> String {
    match number {
        ..0 => format!("({number}_i64)"),
        0..=0x7fff_ffff => number.to_string(),
        _ => format!("{number}_i64"),
    }
}

/// `at + place * stride`, without what adds nothing.
pub fn offset(at: &str, place: &str, stride: usize) -> String {
    match (at, stride) {
        (_, 0) => at.into(),
        ("0", _) => format!("{place} * {stride}"),
        _ => format!("{at} + {place} * {stride}"),
    }
}

/// Writes one model. Generated code calls the state `s`, and the number of the instance within its process `n`.
pub struct Writer<'a> {
    pub space: &'a Space<'a>,
    pub operations: Vec<Operation>,
    pub constants: Vec<Datum>,
    pub process: usize,
    pub key: &'a [Variable],
    pub fields: &'a [Variable],
    pub locals: Vec<Code>,
    /// The current step may send more than one message.
    pub counts_sends: bool,
    /// Its statements that stand within a `for`.
    pub in_loops: Vec<*const Stmt>,
}

impl<'a> Writer<'a> {
    /// Leaves `work` to the explorer.
    pub fn apply(&mut self, work: Work, inputs: &[Code], output: Form) -> Code {
        let number = self.operation(work, inputs, output.clone());
        let words: Vec<String> = inputs.iter().map(Code::word).collect();
        Code::of_word(format!("host.apply({number}, &[{}])?", words.join(", ")), output)
    }

    pub fn operation(&mut self, work: Work, inputs: &[Code], output: Form) -> usize {
        let inputs = inputs.iter().map(|input| input.form.clone()).collect();
        position_or_push(&mut self.operations, Operation { work, inputs, output })
    }

    /// `expr` for the explorer: a constant as it is, and anything else as the next of `inputs`.
    pub fn input(&mut self, expr: &Expr, inputs: &mut Vec<Code>) -> Expr {
        if expr.as_constant().is_some() {
            return expr.clone();
        }
        inputs.push(self.expr(expr));
        Expr::read(&expr.ty, Slot::Key(inputs.len() - 1))
    }

    /// `value`, if it has that form.
    pub fn constant_as(&mut self, value: &Datum, form: &Form) -> Option<Code> {
        let text = match form {
            Form::Int => literal(value.int()),
            Form::Bool => (value.int() != 0).to_string(),
            Form::Bits(members) => format!("{:#b}_u64", members.bits(value)?),
            Form::Ranked(domain) => domain.rank(value)?.to_string(),
            Form::Handle => format!("host.constant({})", position_or_push(&mut self.constants, value.clone())),
        };
        Some(Code::new(text, form.clone()))
    }

    pub fn constant(&mut self, value: &Datum, ty: &Type) -> Code {
        let hull = |member: &Type| {
            let members = || value.members().filter(|_| member.is_integral()).map(Datum::int);
            let (low, high) = members().min().zip(members().max())?;
            let axis = Axis {
                low,
                size: usize::try_from(high.abs_diff(low)).ok().filter(|&span| span < 64)? + 1,
                symmetric: None,
            };
            Some(Domain { axes: vec![axis], is_tuple: false })
        };
        let form = match ty {
            Type::Bool => Some(Form::Bool),
            Type::Set(member) => self.whole_domain(member).or_else(|| hull(member)).map(Form::Bits),
            _ => None,
        };
        self.constant_as(value, &form.unwrap_or(general(ty))).expect("a form that fits")
    }

    /// All the values of a type, if a word has a bit for each.
    pub fn whole_domain(&self, ty: &Type) -> Option<Domain> {
        Domain::of(ty, &self.space.system.program.enums, 64)
    }

    pub fn converted(&mut self, code: Code, ty: &Type, form: &Form) -> Code {
        match (&code.form, form) {
            (from, to) if from == to => code,
            (Form::Int | Form::Bool, Form::Int | Form::Bool) => Code::of_word(code.word(), form.clone()),
            _ => self.apply(Work::Evaluate(Expr::read(ty, Slot::Key(0))), &[code], form.clone()),
        }
    }

    /// `expr`, in a form that it is known to have.
    pub fn expr_as(&mut self, expr: &Expr, form: &Form) -> Code {
        expr.as_constant().and_then(|value| self.constant_as(value, form)).unwrap_or_else(|| {
            let code = self.expr(expr);
            self.converted(code, &expr.ty, form)
        })
    }

    pub fn int(&mut self, expr: &Expr) -> String {
        self.expr_as(expr, &Form::Int).text
    }

    pub fn truth(&mut self, expr: &Expr) -> String {
        self.expr_as(expr, &Form::Bool).text
    }

    /// The rank of these parts in `domain`, as an `Option`.
    pub fn rank_of(&mut self, parts: &[Expr], domain: &Domain) -> String {
        let mut all = None;
        for (part, Axis { low, size, .. }) in parts.iter().zip(&domain.axes) {
            let own = format!("rank({}, {}, {size})", self.int(part), literal(*low));
            all = Some(all.map_or(own.clone(), |before| format!("pair({before}, {own}, {size})")));
        }
        all.unwrap_or("Some(0_usize)".into())
    }

    pub fn rank(&mut self, value: &Expr, domain: &Domain) -> String {
        match &value.kind {
            _ if !domain.is_tuple => self.rank_of(std::slice::from_ref(value), domain),
            ExprKind::Build => self.rank_of(&value.operands, domain),
            ExprKind::Within(ty) if self.whole_domain(ty).as_ref() == Some(domain) => {
                format!("Some({}?)", self.rank(&value.operands[0], domain))
            }
            _ => match self.expr(value) {
                Code { text, form: Form::Ranked(own) } if own == *domain => format!("Some({text} as usize)"),
                code => {
                    let inputs = [code];
                    let number = self.operation(
                        Work::Evaluate(Expr::read(&value.ty, Slot::Key(0))),
                        &inputs,
                        Form::Ranked(domain.clone()),
                    );
                    format!("host.apply({number}, &[{}]).map(|rank| rank as usize)", inputs[0].word())
                }
            },
        }
    }

    /// The bit at which the instance of a process with these arguments starts.
    pub fn instance(&mut self, process: usize, arguments: &[Expr]) -> String {
        let (block, domain) = (&self.space.layout.blocks[process], &self.space.system.families[process].arguments);
        if arguments.is_empty() {
            block.at.to_string()
        } else {
            format!("{} + {}? * {}", block.at, self.rank_of(arguments, domain), block.stride)
        }
    }

    /// Where a register of the running instance is.
    pub fn register(&self, register: usize) -> (String, &'a Coding) {
        let layout = &self.space.layout;
        let (cell, base) = layout.register(self.process, 0, register);
        let stride =
            if register < layout.shared.len() || self.key.is_empty() { 0 } else { layout.blocks[self.process].stride };
        (offset(&(base + cell.at).to_string(), "n", stride), &cell.coding)
    }

    /// Where `expr` is, if it is a register.
    pub fn place(&mut self, expr: &Expr) -> Option<(String, &'a Coding)> {
        match expr.kind {
            ExprKind::Read(Slot::Register(register)) => Some(self.register(register)),
            ExprKind::Ask(Question::Register(process, register)) => {
                let cell = self.space.layout.register(process.0, 0, register).0;
                Some((format!("{} + {}", self.instance(process.0, &expr.operands), cell.at), &cell.coding))
            }
            _ => None,
        }
    }

    pub fn read(&mut self, at: &str, coding: &Coding, ty: &Type) -> Code {
        let word = format!("get(s, {at}, {})", coding.bits());
        match coding {
            Coding::Fixed(value) if !at.contains('?') => self.constant(value, ty),
            Coding::Fixed(value) => {
                let Code { text, form } = self.constant(value, ty);
                Code::new(format!("({at}, {text}).1"), form)
            }
            Coding::Number { low: 0, .. } => Code::new(format!("({word} as i64)"), Form::Int),
            Coding::Number { low, .. } => Code::new(format!("({word} as i64).wrapping_add({low})"), Form::Int),
            Coding::Bits(members) => Code::new(word, Form::Bits(members.clone())),
            Coding::Handle { .. } => Code::new(format!("({word} as i64)"), Form::Handle),
            Coding::Table { .. } => {
                let number = self.operation(Work::Read(coding.clone()), &[], Form::Handle);
                Code::new(format!("host.table({number}, s, {at}, {})?", coding.bits()), Form::Handle)
            }
        }
    }
}

/// The form in which a cell is read and written.
pub fn form_of(coding: &Coding) -> Form {
    match coding {
        Coding::Number { .. } => Form::Int,
        Coding::Bits(members) => Form::Bits(members.clone()),
        _ => Form::Handle,
    }
}

/// The statement that stores the variable `value`, which has the cell's form.
pub fn write(at: &str, coding: &Coding, value: &str) -> Option<String> {
    let word = match coding {
        Coding::Fixed(_) => return None,
        Coding::Bits(_) => value.into(),
        Coding::Number { low, .. } if *low != 0 => format!("i64::wrapping_sub({value}, {low}) as u64"),
        _ => format!("{value} as u64"),
    };
    let can_outgrow = matches!(coding, Coding::Handle { .. } | Coding::Number { owner: Some(_), .. });
    Some(format!("{}(s, {at}, {}, {word});", if can_outgrow { "self.put" } else { "set" }, coding.bits()))
}
