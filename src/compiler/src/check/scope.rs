//! The names that are in scope within a rule, and whether each new one is used.

use std::collections::{BTreeMap, BTreeSet};

use super::Checker;
use super::globals::Global;
use crate::automata::{EventId, Expr, Slot, Type};
use crate::source::Span;
use crate::syntax::Name;

/// What declares a local name.
#[derive(Clone, PartialEq)]
pub enum Role {
    Key,
    /// A `var`, with its declared type.
    Var(Type),
    Let,
    Loop,
    /// A pattern has bound it.
    Bound,
    /// The name after `as`.
    Window,
    /// The variable of an aggregate, at an event of this kind.
    Sample(EventId),
}

#[derive(Clone)]
pub struct Binding {
    pub name: String,
    /// `None` if its declaration has an error.
    pub value: Option<Expr>,
    pub role: Role,
    /// Where it was declared: in several places, if each alternative of a choice binds it.
    pub origins: Vec<Span>,
}

/// A name that a pattern has bound, and that nothing has used yet.
pub struct Unused {
    pub name: String,
    pub is_short: bool,
}

/// What is being checked.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum ScopeKind {
    #[default]
    Constant,
    Rule,
    Process,
    Property,
}

#[derive(Default)]
pub struct Scope {
    pub kind: ScopeKind,
    /// Later ones hide earlier ones.
    pub names: Vec<Binding>,
    pub locals: usize,
    /// Bound names that have gone out of scope, with the reason.
    pub hidden: Vec<(Binding, &'static str)>,
    /// `None` once it is used.
    pub unused: BTreeMap<Span, Option<Unused>>,
    /// Every name that the sentence or handler has bound, for suggestions.
    pub seen: BTreeSet<String>,
    /// Whether `now` may be read.
    pub has_clock: bool,
    /// Whether a process is taking a message, so that there is a `sender`.
    pub has_sender: bool,
    /// The first thing in the rule that needs the clock.
    pub clock_use: Option<Span>,
    /// The shortest constant duration in the rule.
    pub shortest: Option<i64>,
    /// Where a `->` may stand, the states that it can lead to.
    pub states: Option<Vec<Name>>,
    pub window: super::window::Draft,
}

impl Scope {
    pub fn find(&self, name: &str) -> Option<&Binding> {
        self.names.iter().rfind(|binding| binding.name == name)
    }

    pub fn bind(&mut self, name: &Name, value: Option<Expr>, role: Role) {
        self.names.push(Binding { name: name.text.clone(), value, role, origins: vec![name.span] });
    }

    /// Hides the names from `start` on.
    pub fn hide_from(&mut self, start: usize, reason: &'static str) {
        self.hidden.extend(self.names.drain(start..).map(|binding| (binding, reason)));
    }

    /// The names that every one of `alternatives` binds with the same type. The others go out of scope.
    pub fn common(&mut self, alternatives: &[Vec<Binding>]) -> Vec<Binding> {
        let ty = |binding: &Binding| binding.value.as_ref().map(|value| value.ty.clone());
        let mut common: Vec<Binding> = Vec::new();
        for binding in alternatives.iter().flatten() {
            let twins: Vec<&Binding> =
                alternatives.iter().flatten().filter(|other| other.name == binding.name).collect();
            if twins.len() < alternatives.len() {
                self.hidden.push((binding.clone(), "in only some of the alternatives"));
            } else if twins.iter().any(|twin| ty(twin) != ty(binding)) {
                self.hidden.push((binding.clone(), "with a different type in another alternative"));
            } else if common.iter().all(|known| known.name != binding.name) {
                let origins = twins.iter().flat_map(|twin| twin.origins.iter().copied()).collect();
                common.push(Binding { origins, ..binding.clone() });
            }
        }
        common
    }
}

impl Checker<'_> {
    /// Makes the next local.
    pub fn bind_local(&mut self, name: &Name, ty: Option<&Type>, role: Role) {
        let value = ty.map(|ty| Expr::read(ty, Slot::Local(self.scope.locals)));
        self.scope.locals += 1;
        self.bind(name, value, role);
    }

    /// Runs `check`, then forgets the names that it has declared.
    pub fn scoped<T>(&mut self, check: impl FnOnce(&mut Self) -> T) -> T {
        let (names, locals) = (self.scope.names.len(), self.scope.locals);
        self.depth += 1;
        let checked = check(self);
        self.depth -= 1;
        self.scope.names.truncate(names);
        self.scope.locals = locals;
        checked
    }

    /// Where `name` is declared as a `var` or a `const`, and which.
    pub fn var_or_const(&self, name: &str) -> Option<(Span, &'static str)> {
        let var = self.scope.names.iter().find(|binding| binding.name == name && matches!(binding.role, Role::Var(_)));
        let constant =
            matches!(self.globals.get(name), Some(Global::Const(_))).then(|| (self.globals.span(name), "const"));
        var.map(|var| (var.origins[0], "var")).or(constant)
    }

    pub fn refuse_hiding(&mut self, name: &Name) {
        if let Some((span, what)) = self.var_or_const(&name.text) {
            let message = format!("`{}` would hide a {what}", name.text);
            self.error(name.span, message).related(span, "declared here").help("choose another name");
        }
    }

    /// Checks a sentence or a handler in a scope of its own. Then reports the names that it has bound and not used, unless
    /// it has an error, which may be why.
    pub fn with_bound_names<T>(&mut self, check: impl FnOnce(&mut Self) -> Option<T>) -> Option<T> {
        let errors = self.diagnostics.error_count();
        let checked = self.scoped(check);
        self.refuse_unused(self.diagnostics.error_count() > errors || checked.is_none());
        checked
    }

    fn refuse_unused(&mut self, has_errors: bool) {
        self.scope.hidden.clear();
        let unused = std::mem::take(&mut self.scope.unused);
        let bound = std::mem::take(&mut self.scope.seen);
        for (span, Unused { name, is_short }) in unused.into_iter().filter_map(|(span, name)| Some((span, name?))) {
            if has_errors {
                return;
            }
            let values = self.globals.names(Global::is_value);
            let in_scope = self.scope.names.iter().map(|binding| &binding.name).chain(&bound).map(String::as_str);
            let diagnostic = self.diagnostics.error(span, format!("`{name}` is a new name, and nothing uses it"));
            if is_short {
                diagnostic.help(format!(
                    "it compares nothing: write `{name}: VALUE` to compare, put `per {name}` on the rule, or leave it out"
                ));
            } else {
                diagnostic.help("it compares nothing: a new name only binds the field; a text needs quotes");
                diagnostic.suggest(&name, in_scope.chain(values));
            }
        }
    }
}
