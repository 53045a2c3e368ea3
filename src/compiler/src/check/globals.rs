//! The names that a file declares.

use std::collections::BTreeMap;

use super::Checker;
use crate::automata::{Enum, EnumId, EventId, Expr, FeatureId, ProcessId, Type};
use crate::source::Span;
use crate::syntax::{self, DeclarationKind, Name};

/// Words that a pattern or a target would read as something else.
const RESERVED: [&str; 3] = ["any", "end", "timeout"];

/// Something whose meaning is worked out after all names are known.
#[derive(Clone)]
pub enum Pending<T> {
    Waiting,
    Underway,
    Known(T),
    Failed,
}

#[derive(Clone, Copy)]
pub enum TypeSource<'a> {
    Alias(&'a syntax::Type),
    /// With its size.
    Symmetric(&'a syntax::Expr),
    Record(&'a [syntax::Field]),
}

#[derive(Clone)]
pub enum Global<'a> {
    Const(Pending<Expr>),
    Enum(EnumId),
    EnumValue(EnumId, usize),
    /// Any declared type but an enum.
    Type(TypeSource<'a>, Pending<Type>),
    /// With whether it stands inside the rule or process that is being checked.
    Function(&'a syntax::Function, bool),
    Fragment(&'a syntax::Template),
    Event(EventId),
    Rule(usize),
    Shared,
    Process(ProcessId),
    Property,
    Feature(FeatureId),
}

impl Global<'_> {
    pub fn noun(&self) -> &'static str {
        match self {
            Self::Const(_) => "a constant",
            Self::Enum(_) | Self::Type(..) => "a type",
            Self::Function(..) => "a function",
            Self::Fragment(_) => "a fragment",
            Self::EnumValue(..) => "a value of an enum",
            Self::Event(_) => "an event",
            Self::Rule(_) => "a rule",
            Self::Shared => "a shared variable",
            Self::Process(_) => "a process",
            Self::Property => "a property",
            Self::Feature(_) => "a feature",
        }
    }

    /// Whether an expression can name it.
    pub fn is_value(&self) -> bool {
        matches!(self, Self::Const(_) | Self::EnumValue(..)) || self.is_type() && !self.is_record()
    }

    pub fn is_record(&self) -> bool {
        matches!(self, Self::Type(TypeSource::Record(_), _))
    }

    /// Whether it is a function or a record, whose name builds one.
    pub fn is_callable(&self) -> bool {
        matches!(self, Self::Function(..)) || self.is_record()
    }

    pub fn is_type(&self) -> bool {
        matches!(self, Self::Enum(_) | Self::Type(..))
    }
}

#[derive(Default)]
pub struct Globals<'a> {
    /// Each with the place of its declaration.
    all: BTreeMap<&'a str, (Global<'a>, Span)>,
    /// The names among those that belong to the rule or process which is being checked.
    inner: Vec<&'a str>,
}

type Entries<'a> = Vec<(&'a str, (Global<'a>, Span))>;

impl<'a> Globals<'a> {
    pub fn get(&self, name: &str) -> Option<&Global<'a>> {
        self.all.get(name).map(|entry| &entry.0)
    }

    pub fn span(&self, name: &str) -> Span {
        self.all.get(name).map(|entry| entry.1).unwrap_or_default()
    }

    pub fn set(&mut self, name: &str, global: Global<'a>) {
        if let Some(entry) = self.all.get_mut(name) {
            entry.0 = global;
        }
    }

    /// Removes the names of the rule or process, until they are put back.
    pub fn take_inner(&mut self) -> Entries<'a> {
        self.inner.drain(..).filter_map(|name| self.all.remove_entry(name)).collect()
    }

    pub fn put_back(&mut self, inner: Entries<'a>) {
        self.inner.extend(inner.iter().map(|entry| entry.0));
        self.all.extend(inner);
    }

    pub fn names(&self, is_wanted: fn(&Global<'a>) -> bool) -> Vec<&'a str> {
        self.all.iter().filter(|(_, entry)| is_wanted(&entry.0)).map(|(name, _)| *name).collect()
    }
}

impl<'a> Checker<'a> {
    pub fn declare(&mut self) {
        let (mut events, mut rules, mut processes, mut features) = (0, 0, 0, 0);
        let next = |count: &mut usize| std::mem::replace(count, *count + 1);
        let ty = |source| Global::Type(source, Pending::Waiting);
        for declaration in self.declarations {
            let (name, global) = match &declaration.kind {
                DeclarationKind::Const(name, _) => (name, Global::Const(Pending::Waiting)),
                DeclarationKind::Type(name, other) => (name, ty(TypeSource::Alias(other))),
                DeclarationKind::Symmetric(name, size) => (name, ty(TypeSource::Symmetric(size))),
                DeclarationKind::Record(name, fields) => (name, ty(TypeSource::Record(fields))),
                DeclarationKind::Function(function) => (&function.name, Global::Function(function, false)),
                DeclarationKind::Fragment(name, template) => (name, Global::Fragment(template)),
                DeclarationKind::Shared(variable) => (&variable.name, Global::Shared),
                DeclarationKind::Property(property) => (&property.name, Global::Property),
                DeclarationKind::Process(it) => (&it.machine.name, Global::Process(ProcessId(next(&mut processes)))),
                DeclarationKind::Feature(it) => (&it.name, Global::Feature(FeatureId(next(&mut features)))),
                DeclarationKind::Rule(rule) => (&rule.name, Global::Rule(next(&mut rules))),
                DeclarationKind::Event(name, ..) => {
                    self.refuse_reserved(name, "event");
                    (name, Global::Event(EventId(next(&mut events))))
                }
                DeclarationKind::Enum(name, values) => {
                    self.declare_enum(name, values);
                    continue;
                }
                _ => continue,
            };
            self.declare_one(name, global);
        }
    }

    fn declare_enum(&mut self, name: &'a Name, values: &'a [Name]) {
        let id = EnumId(self.program.enums.len());
        self.declare_one(name, Global::Enum(id));
        values.iter().enumerate().for_each(|(at, value)| self.declare_one(value, Global::EnumValue(id, at)));
        let values = values.iter().map(|value| value.text.clone()).collect();
        self.program.enums.push(Enum { name: name.text.clone(), values });
    }

    /// Runs `check` with the constants and functions of a rule or a process in scope.
    pub fn with_definitions<T>(&mut self, rule: &'a syntax::Rule, check: impl FnOnce(&mut Self) -> T) -> T {
        for definition in &rule.definitions {
            let (name, global) = match &definition.kind {
                DeclarationKind::Const(name, value) => {
                    (name, Global::Const(self.constant(value).map_or(Pending::Failed, Pending::Known)))
                }
                DeclarationKind::Function(function) => (&function.name, Global::Function(function, true)),
                _ => continue,
            };
            self.declare_one(name, global);
            let is_new = self.globals.span(&name.text) == name.span;
            self.globals.inner.extend(is_new.then_some(name.text.as_str()));
        }
        let checked = check(self);
        self.check_uncalled(&self.globals.inner.clone());
        self.globals.take_inner();
        checked
    }

    pub fn refuse_reserved(&mut self, name: &Name, what: &str) {
        if RESERVED.contains(&name.text.as_str()) {
            let message = format!("no {what} may be called `{}`", name.text);
            self.error(name.span, message).help("`any`, `end` and `timeout` have a meaning of their own in rules");
        }
    }

    fn declare_one(&mut self, name: &'a Name, global: Global<'a>) {
        let is_built_in = match global {
            Global::Const(_) | Global::EnumValue(..) | Global::Shared => {
                matches!(name.text.as_str(), "true" | "false" | "now")
            }
            Global::Enum(_) | Global::Type(..) => {
                super::types::BUILT_IN.contains(&name.text.as_str()) && name.text != "hex"
            }
            // Any other hides a built-in function of its name.
            _ => false,
        };
        if is_built_in {
            self.error(name.span, format!("`{}` is built in, and cannot be declared", name.text));
        } else if let Some((first, span)) = self.globals.all.get(name.text.as_str()) {
            let label = format!("first as {} here", first.noun());
            self.diagnostics.error(name.span, format!("`{}` is declared twice", name.text)).related(*span, label);
        } else {
            self.globals.all.insert(&name.text, (global, name.span));
        }
    }

    /// The global that `name` stands for. It is reported unless that is the `what` that it should be.
    pub fn global(&mut self, name: &Name, what: &str, is_wanted: fn(&Global) -> bool) -> Option<Global<'a>> {
        self.refer_to_global(name, is_wanted, &[]);
        let message = match self.globals.get(&name.text) {
            Some(global) if is_wanted(global) => return Some(global.clone()),
            Some(other) => format!("`{}` is {}, and no {what}", name.text, other.noun()),
            None => format!("there is no {what} `{}`", name.text),
        };
        self.diagnostics.error(name.span, message).suggest(&name.text, self.globals.names(is_wanted));
        None
    }
}
