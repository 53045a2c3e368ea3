//! Records, for an editor, what each name stands for and what could stand at the cursor.

use super::Checker;
use super::globals::Global;
use super::scope::Role;
use crate::automata::Expr;
use crate::source::Span;
use crate::syntax::{DeclarationKind, Field, Name};

/// An editor puts this name at its cursor, to learn the [candidates](Names::candidates).
pub const CURSOR: &str = "__cursor__";

/// A name with the place of its declaration. What is built in has none.
pub type Declared = (String, Option<Span>);

#[derive(Default)]
pub struct Names {
    /// Each use of a name, with what it stands for.
    pub references: Vec<(Span, Declared)>,
    pub locals: Vec<Local>,
    /// What could stand where [`CURSOR`] does, the likeliest first.
    pub candidates: Vec<Declared>,
}

/// A name that is declared within a rule, a process or an expression.
pub struct Local {
    pub name: Name,
    pub role: Role,
    pub ty: Option<String>,
}

type Visible<'n> = Vec<(&'n str, Option<Span>)>;

pub fn declared<'n>(names: impl IntoIterator<Item = &'n Name>, built_in: &[&'n str]) -> Visible<'n> {
    let names = names.into_iter().map(|name| (&*name.text, Some(name.span)));
    names.chain(built_in.iter().map(|&word| (word, None))).collect()
}

impl<'a> Checker<'a> {
    /// Notes that `name` is one of `visible`, of which the last hides the others. Gives `None` at the cursor.
    pub fn refer<'n>(&mut self, name: &Name, visible: impl FnOnce(&Self) -> Visible<'n>) -> Option<()> {
        let visible = if self.names.is_some() { visible(self) } else { Vec::new() };
        let Some(names) = &mut self.names else { return Some(()) };
        let mut visible = visible.into_iter().filter(|each| each.0 != CURSOR);
        if name.text == CURSOR {
            names.candidates.extend(visible.map(|(text, span)| (text.into(), span)));
            return None;
        }
        names.references.extend(visible.rfind(|each| each.0 == name.text).map(|it| (name.span, (it.0.into(), it.1))));
        Some(())
    }

    /// Notes that `name` is a global of which `is_wanted` holds, or `built_in`.
    pub fn refer_to_global(&mut self, name: &Name, is_wanted: fn(&Global) -> bool, built_in: &[&str]) -> Option<()> {
        self.refer(name, |this| {
            let mut all: Visible =
                this.globals.names(is_wanted).iter().map(|&it| (it, Some(this.globals.span(it)))).collect();
            all.sort_by_key(|each| each.1);
            [all, declared([], built_in)].concat()
        })
    }

    /// Notes that `name` is one of the local names in scope.
    pub fn refer_to_local(&mut self, name: &Name) -> Option<()> {
        let Some(_) = self.names else { return Some(()) };
        let scope = std::mem::take(&mut self.scope.names);
        let noted = self.refer(name, |_| scope.iter().map(|local| (&*local.name, Some(local.origins[0]))).collect());
        self.scope.names = scope;
        noted
    }

    pub fn refer_to_value(&mut self, name: &Name) -> Option<()> {
        self.refer_to_local(name);
        self.refer_to_global(name, |global| matches!(global, Global::Shared | Global::EnumValue(..)), &[]);
        self.refer_to_global(name, |global| matches!(global, Global::Const(_)), &["now", "none"]);
        self.refer_to_callee(name);
        self.refer_to_global(name, |global| global.is_type(), &[])
    }

    pub fn refer_to_callee(&mut self, name: &Name) -> Option<()> {
        let functions: Vec<&str> = self.names.iter().flat_map(|_| super::functions()).map(|each| each.0).collect();
        self.refer_to_global(
            name,
            |global| global.is_callable() || matches!(global, Global::Process(_) | Global::Feature(_)),
            &functions,
        )
    }

    /// The fields of an event with the prefix's, the fields of a record, the parameters of a feature, or the variables of a process.
    pub fn members(&self, owner: &str) -> Vec<&'a Name> {
        let names = |fields: &'a [Field]| fields.iter().map(|field| &field.name);
        let (mut own, mut prefix, mut is_event) = (Vec::new(), Vec::new(), owner == "any");
        let mut source = None;
        for declaration in self.declarations {
            match &declaration.kind {
                DeclarationKind::Prefix(fields, _) => {
                    prefix.extend(names(fields).map(|name| (declaration.source, name)))
                }
                DeclarationKind::Event(name, fields, ..) if name.text == owner => {
                    (own, is_event, source) = (names(fields).collect(), true, Some(declaration.source));
                }
                DeclarationKind::Record(name, fields) if name.text == owner => own.extend(names(fields)),
                DeclarationKind::Feature(it) if it.name.text == owner => own.extend(names(&it.parameters)),
                DeclarationKind::Process(it) if it.machine.name.text == owner => {
                    own.extend(it.machine.variables.iter().map(|variable| &variable.name));
                }
                _ => {}
            }
        }
        let prefix = prefix.into_iter().filter(|field| is_event && source.is_none_or(|own| own == field.0));
        own.into_iter().chain(prefix.map(|field| field.1)).collect()
    }

    /// Brings a name into scope.
    pub fn bind(&mut self, name: &Name, value: Option<Expr>, role: Role) {
        if let Some(names) = &mut self.names {
            let ty = value.as_ref().map(|value| value.ty.spelled(&self.program.enums));
            names.locals.push(Local { name: name.clone(), role: role.clone(), ty });
        }
        self.scope.bind(name, value, role);
    }
}
