//! Where a process has a choice: the parameters of a `do`, `choose`, and `any` as a first value.

use super::Checker;
use super::process::MAX_CHOICES;
use super::scope::{Role, ScopeKind};
use crate::automata::{Datum, Enum, Expr, On, Slot, Stmt, Type, Variable};
use crate::source::Span;
use crate::syntax::{self, Name};

impl Checker<'_> {
    pub fn action(&mut self, name: &Name, sources: &[syntax::Field]) -> Option<On> {
        self.refuse_repeats(sources.iter().map(|source| &source.name), "parameter");
        let typed: Vec<syntax::Field> = sources.iter().filter(|source| source.among.is_none()).cloned().collect();
        let mut typed = self.parameters(&typed, MAX_CHOICES).into_iter();
        // A collection may read the parameters before it.
        let all = self.each(sources.iter().enumerate(), |this, (at, syntax::Field { name, among, .. })| {
            let checked = match among {
                Some(source) => this.collection(source).map(|(collection, member)| (member, Some(collection))),
                None => typed.next().filter(|it| it.ty != Type::Unknown).map(|it| (it.ty, None)),
            };
            this.refuse_hiding(name);
            this.bind(name, checked.as_ref().map(|(ty, _)| Expr::read(ty, Slot::Field(at))), Role::Loop);
            checked.map(|(ty, collection)| (Variable { name: name.text.clone(), ty }, collection))
        });
        let (parameters, collections) = all?.into_iter().unzip();
        Some(On::Do(name.text.clone(), parameters, collections))
    }

    /// `choose` is an `if` whose conditions go either way.
    pub fn choice(&mut self, blocks: &[Vec<syntax::Stmt>], span: Span) -> Option<Stmt> {
        if self.scope.kind != ScopeKind::Process {
            return self.fail(span, "only a process can `choose`", "a rule follows one trace; decide with `if`");
        }
        let mut blocks = self.each(blocks, |this, block| this.block(block))?;
        let (last, maybe) = (blocks.pop()?, Expr::either_truth().negated());
        Some(Stmt::If(blocks.into_iter().map(|block| (maybe.clone(), block)).collect(), last))
    }

    /// Whether `source` is this word, and the file has given it no meaning of its own.
    pub fn is_built_in(&self, source: &syntax::Expr, word: &str) -> bool {
        source.as_name() == Some(word) && self.scope.find(word).is_none() && self.globals.get(word).is_none()
    }

    pub fn any_value(&mut self, ty: &Type, span: Span) -> Option<Expr> {
        let Some(values) = values_of(ty, &self.program.enums) else {
            let help = format!(
                "it is for a range, an enum, a symmetric type or a bool, and tuples and sets of them, with at most {MAX_CHOICES} values"
            );
            return self.fail(span, format!("`any` cannot try each value of {}", self.spelled(ty)), help);
        };
        self.spend(values.len(), span)?;
        Some(Expr::either(&ty.plain(), values))
    }
}

/// Every value of `ty` but `none`, unless there are too many.
pub fn values_of(ty: &Type, enums: &[Enum]) -> Option<Vec<Datum>> {
    let are_few = |count: u128| (count <= MAX_CHOICES).then_some(());
    match ty {
        Type::Tuple(parts) => {
            let mut rows = vec![Vec::new()];
            for part in parts {
                let values = values_of(part, enums)?;
                are_few(rows.len() as u128 * values.len() as u128)?;
                let longer = |row: &Vec<Datum>| {
                    values.iter().map(|it| [row, std::slice::from_ref(it)].concat()).collect::<Vec<_>>()
                };
                rows = rows.iter().flat_map(longer).collect();
            }
            Some(rows.into_iter().map(Datum::tuple).collect())
        }
        Type::Set(member) => {
            let members = values_of(member, enums)?;
            are_few(1 << members.len().min(100))?;
            let subset = |bits: usize| {
                (0..members.len()).filter(|at| bits >> at & 1 == 1).map(|at| members[at].clone()).collect()
            };
            Some((0..1 << members.len()).map(|bits| Datum::Set(Box::new(subset(bits)))).collect())
        }
        _ => {
            let choices = ty.choices(enums)?;
            are_few(u128::from(choices.end().abs_diff(*choices.start())) + 1)?;
            Some(choices.map(Datum::Int).collect())
        }
    }
}
