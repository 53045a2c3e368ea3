//! Expressions in generated code.

use tracemon_compiler::automata::{
    Arithmetic, Comparison, Datum, Expr, ExprKind, Function, ProcessId, Quantifier, Question, Slot, Type,
};
use tracemon_compiler::rust::emitter::{Emitter, LONGEST_CHAIN};
use tracemon_runtime::value::ops;

use super::host::{Form, Work};
use super::value::{Code, Writer, form_of, general, literal, offset};
use crate::domain::Axis;
use crate::state::coding::Coding;

impl Writer<'_> {
    pub fn expr(&mut self, expr: &Expr) -> Code {
        if let Some((at, coding)) = self.place(expr) {
            return self.read(&at, coding, &expr.ty);
        }
        self.native(expr).unwrap_or_else(|| {
            let mut inputs = Vec::new();
            let operands: Vec<Expr> = expr.operands.iter().map(|operand| self.input(operand, &mut inputs)).collect();
            self.apply(
                Work::Evaluate(Expr::new(expr.ty.clone(), expr.kind.clone(), operands)),
                &inputs,
                general(&expr.ty),
            )
        })
    }

    /// The form that `expr` would have. It leaves no trace, and looks at no more than it must, since it is asked again
    /// at each level.
    fn bits_of(&mut self, expr: &Expr) -> Option<Form> {
        let form = match (&expr.kind, &expr.operands[..]) {
            _ if !matches!(expr.ty, Type::Set(_)) => return None,
            (ExprKind::Const(value), _) => {
                let known = self.constants.len();
                let form = self.constant(value, &expr.ty).form;
                self.constants.truncate(known);
                form
            }
            (ExprKind::Read(Slot::Local(at)), _) => self.locals[*at].form.clone(),
            (ExprKind::Call(Function::Without), [set, _]) => self.bits_of(set)?,
            (ExprKind::Call(Function::With), [set, _]) => {
                self.bits_of(set).filter(|form| self.is_whole(form, &expr.ty))?
            }
            (ExprKind::Build, _) => Form::Bits(self.whole_domain(expr.ty.member()?)?),
            (ExprKind::Within(ty), [set]) => self.bits_of(set).filter(|form| self.is_whole(form, ty))?,
            (ExprKind::Call(Function::Union | Function::Intersection), [a, b]) | (ExprKind::If, [_, a, b]) => {
                self.common_bits(a, b)?
            }
            _ => form_of(self.coding_of(expr)?),
        };
        matches!(form, Form::Bits(_)).then_some(form)
    }

    fn is_whole(&self, form: &Form, set: &Type) -> bool {
        set.member().and_then(|member| self.whole_domain(member)).is_some_and(|whole| *form == Form::Bits(whole))
    }

    /// The bits that two sets can both be given.
    fn common_bits(&mut self, a: &Expr, b: &Expr) -> Option<Form> {
        let (one, other) = (self.bits_of(a), self.bits_of(b));
        let fits = |form: &Option<Form>, expr: &Expr| match (form, expr.as_constant()) {
            (Some(Form::Bits(members)), Some(value)) => members.bits(value).is_some(),
            _ => false,
        };
        if one == other || fits(&one, b) { one } else { other.clone().filter(|_| fits(&other, a)) }
    }

    /// How a register, or an entry of a map in one, is stored.
    fn coding_of(&self, expr: &Expr) -> Option<&Coding> {
        match expr.kind {
            ExprKind::Read(Slot::Register(at)) => Some(self.register(at).1),
            ExprKind::Ask(Question::Register(process, at)) => {
                Some(&self.space.layout.register(process.0, 0, at).0.coding)
            }
            ExprKind::Index => {
                if let Coding::Table { value, .. } = self.coding_of(&expr.operands[0])? {
                    Some(value)
                } else {
                    None
                }
            }
            _ => None,
        }
    }

    /// Two values of one type, in one form.
    fn alike(&mut self, a: &Expr, b: &Expr) -> (Code, Code) {
        let form = self.common_bits(a, b).unwrap_or(general(&a.ty));
        (self.expr_as(a, &form), self.expr_as(b, &form))
    }

    /// `None` if it is left to the explorer.
    fn native(&mut self, expr: &Expr) -> Option<Code> {
        let (int, truth): (fn(_) -> _, fn(_) -> _) =
            (|text: String| Code::new(text, Form::Int), |text: String| Code::new(text, Form::Bool));
        if let Some(code) = self.operator(expr) {
            return Some(if expr.ty == Type::Bool { truth } else { int }(code.tight()));
        }
        Some(match (&expr.kind, &expr.operands[..]) {
            (ExprKind::Const(value), _) => self.constant(value, &expr.ty),
            (ExprKind::Read(Slot::Key(at)), _) => int(format!("my_{}", self.key[*at].name)),
            (ExprKind::Read(Slot::Field(at)), _) => {
                Code::new(format!("its_{}", self.fields[*at].name), general(&expr.ty))
            }
            (ExprKind::Read(Slot::Local(at)), _) => self.locals[*at].clone(),
            (ExprKind::Compare(comparison @ (Comparison::Equal | Comparison::NotEqual)), [a, b]) => {
                let (a, b) = self.alike(a, b);
                truth(format!("({} {} {})", a.text, comparison.symbol(), b.text))
            }
            (ExprKind::If, [condition, a, b]) => {
                let (condition, (a, b)) = (self.truth(condition), self.alike(a, b));
                Code::new(format!("(if {condition} {{ {} }} else {{ {} }})", a.text, b.text), a.form)
            }
            (ExprKind::Quantified(Quantifier::Let, name), [only, body]) => {
                let (line, value) = (self.declare(name, &only.operands[0], &[]), self.expr(body));
                self.locals.pop();
                Code::new(format!("({{ {line} {} }})", value.text), value.form)
            }
            (ExprKind::Quantified(quantifier, name), [over, body]) => {
                self.gathered(&expr.ty, *quantifier, name, over, body)
            }
            (ExprKind::Index, _) => self.entry(expr)?,
            (ExprKind::Ask(Question::IsOn(feature)), arguments) => {
                let (domain, start) = &self.space.system.features[feature.0];
                truth(format!("host.is_on({start}, {})", self.rank_of(arguments, domain)))
            }
            (ExprKind::Ask(Question::IsIn(process, state)), arguments) => {
                let bits = self.space.layout.blocks[process.0].state_bits;
                truth(format!("(get(s, {}, {bits}) == {})", self.instance(process.0, arguments), state.0))
            }
            // Outside the first values and the abstract model, only `choose` asks this.
            (ExprKind::Ask(Question::Either), _) => truth("(self.choices.pick(2) == 1)".into()),
            (ExprKind::Ask(Question::IsSender(process)), _) => truth(format!("{}.is_some()", self.sender(*process))),
            (ExprKind::Ask(Question::SenderArgument(process, at)), _) => {
                let domain = &self.space.system.families[process.0].arguments;
                let (Axis { low, size, .. }, stride) = (domain.axes[*at], domain.strides()[*at]);
                int(format!("(({}? / {stride} % {size}) as i64 + {})", self.sender(*process), literal(low)))
            }
            _ => self.on_bits(expr)?,
        })
    }

    /// The number of the sender among the instances of `process`, as an `Option`.
    fn sender(&self, process: ProcessId) -> String {
        let family = &self.space.system.families[process.0];
        format!("sender_among(origin, {}, {})", family.first, family.arguments.size())
    }

    fn on_bits(&mut self, expr: &Expr) -> Option<Code> {
        let set = match (&expr.kind, &expr.operands[..]) {
            (ExprKind::Call(Function::Len), [set]) | (ExprKind::Call(Function::In), [_, set]) => set,
            _ => expr,
        };
        let form = self.bits_of(set)?;
        let Form::Bits(members) = &form else { return None };
        let (bits, bit) = (
            |this: &mut Self, set| this.expr_as(set, &form).text,
            |this: &mut Self, member| format!("bit({})", this.rank(member, members)),
        );
        let text = match (&expr.kind, &expr.operands[..]) {
            (ExprKind::Call(Function::Len), _) => {
                return Some(Code::new(format!("({}.count_ones() as i64)", bits(self, set)), Form::Int));
            }
            (ExprKind::Call(Function::In), [member, _]) => {
                return Some(Code::new(format!("({} & {} != 0)", bit(self, member), bits(self, set)), Form::Bool));
            }
            (ExprKind::Call(Function::With), [set, member]) => format!("({} | {})", bits(self, set), bit(self, member)),
            (ExprKind::Call(Function::Without), [set, member]) => {
                format!("({} & !{})", bits(self, set), bit(self, member))
            }
            (ExprKind::Call(Function::Union), [a, b]) => format!("({} | {})", bits(self, a), bits(self, b)),
            (ExprKind::Call(Function::Intersection), [a, b]) => format!("({} & {})", bits(self, a), bits(self, b)),
            (ExprKind::Build, all) if all.len() <= LONGEST_CHAIN => {
                format!("({})", all.iter().map(|each| bit(self, each) + " | ").collect::<String>() + "0_u64")
            }
            (ExprKind::Within(_), [set]) => bits(self, set),
            _ => return None,
        };
        Some(Code::new(text, form))
    }

    /// An entry of a map that has a place for each key. Any other key has the first value.
    fn entry(&mut self, expr: &Expr) -> Option<Code> {
        self.coding_of(expr).filter(|coding| !matches!(coding, Coding::Table { .. }))?;
        let mut chain: Vec<&Expr> =
            std::iter::successors(Some(expr), |map| map.operands.first().filter(|_| map.kind == ExprKind::Index))
                .collect();
        let (at, mut coding) = self.place(chain.pop()?)?;
        let (mut rank, mut absent) = (None, &Datum::default());
        while let (Some(entry), Coding::Table { keys, first, value }) = (chain.pop(), coding) {
            let own = self.rank(&entry.operands[1], keys);
            rank = Some(rank.map_or(own.clone(), |outer| format!("pair({outer}, {own}, {})", keys.size())));
            (coding, absent) = (value, first);
        }
        let Code { text, form } = self.read(&offset("map", "key", coding.bits()), coding, &expr.ty);
        let absent = self.constant_as(absent, &form)?.text;
        Some(Code::new(format!("(match ({at}, {}) {{ (map, Some(key)) => {text}, _ => {absent} }})", rank?), form))
    }

    /// An iterator over the members of a collection, and their form.
    pub fn iterator(&mut self, collection: &Expr) -> Code {
        let member = collection.ty.member().map_or(Form::Int, general);
        if let (Some(set @ Datum::Set(all)), Form::Int) = (collection.as_constant(), &member)
            && let Some((low, high)) = set.members().map(Datum::int).min().zip(set.members().map(Datum::int).max())
            && high.abs_diff(low) == all.len() as u64 - 1
            && let Some(end) = high.checked_add(1)
        {
            return Code::new(format!("({low}_i64..{})", literal(end)), member);
        }
        if let (ExprKind::Call(Function::Range), [start, end]) = (&collection.kind, &collection.operands[..]) {
            let (start, end, most) = (self.int(start), self.int(end), ops::MAX_ITEMS);
            return Code::new(
                format!("Some({start} as i64..{end}).filter(|it| it.end.saturating_sub(it.start) <= {most})?"),
                member,
            );
        }
        match self.expr(collection) {
            Code { text, form: Form::Bits(members) } if members.is_tuple => {
                Code::new(format!("ones({text}, 0)"), Form::Ranked(members))
            }
            Code { text, form: Form::Bits(members) } => {
                Code::new(format!("ones({text}, {})", members.axes[0].low), member)
            }
            whole => {
                let number = self.operation(Work::Nth, &[whole.clone(), Code::new("", Form::Int)], member.clone());
                Code::new(format!("host.members({number}, {})", whole.text), member)
            }
        }
    }

    /// The name of the next local. Parameters start with `my_` and fields with `its_`, and no other name has a digit there.
    pub fn local(&self, name: &str) -> String {
        format!("l{}_{name}", self.locals.len())
    }

    /// A sum of floats, a `filter` or a list of values, to which the explorer adds each part.
    fn gathered(&mut self, ty: &Type, quantifier: Quantifier, name: &str, over: &Expr, body: &Expr) -> Code {
        let (name, members) = self.members(name, over, &[]);
        let member = Expr::read(over.ty.member().unwrap_or(ty), Slot::Local(self.locals.len() - 1));
        let (test, part) =
            if quantifier == Quantifier::Filter { (self.truth(body), &member) } else { ("true".into(), body) };
        let each = self.expr_as(part, &general(&part.ty));
        self.locals.pop();
        let kind = if quantifier == Quantifier::Sum {
            ExprKind::Arithmetic(Arithmetic::Add)
        } else {
            ExprKind::Call(Function::With)
        };
        let add = Expr::new(ty.clone(), kind, [Expr::read(ty, Slot::Key(0)), Expr::read(&part.ty, Slot::Key(1))]);
        let more = self.apply(Work::Evaluate(add), &[Code::new("total", Form::Handle), each], Form::Handle).text;
        let first = self.constant_as(&ty.first_value(), &Form::Handle).expect("any value has a handle").text;
        Code::new(
            format!(
                "({{ let mut total = {first}; for {name} in {members} {{ if {test} {{ total = {more}; }} }} total }})"
            ),
            Form::Handle,
        )
    }
}
