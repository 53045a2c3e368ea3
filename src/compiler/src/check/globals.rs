//! The names that a file declares, and its constants.

use std::collections::BTreeMap;

use super::Checker;
use crate::automata::{Datum, Enum, EnumId, EventId, Expr, FeatureId, ProcessId, Type};
use crate::diagnostic::Diagnostics;
use crate::source::Span;
use crate::syntax::{self, Declaration, DeclarationKind, Name};
use crate::{Setting, eval};

/// Words that a pattern or a target would read as something else.
pub const RESERVED: [&str; 3] = ["any", "end", "timeout"];
/// The most values in one constant.
pub const MAX_CONSTANT: usize = 100_000;
/// The most rounds that the quantifiers of one constant may take.
const MAX_ROUNDS: u64 = 1_000_000;

/// Something whose meaning is worked out after all names are known.
#[derive(Clone)]
pub enum Pending<T> {
    Waiting,
    Underway,
    Known(T),
    Failed,
}

#[derive(Clone)]
pub enum Global<'a> {
    Const(Pending<Expr>),
    Enum(EnumId),
    EnumValue(EnumId, usize),
    Alias(&'a syntax::Type, Pending<Type>),
    /// A symmetric type, with its size.
    Symmetric(&'a syntax::Expr, Pending<Type>),
    Record(&'a [syntax::Field], Pending<Type>),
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
            Self::Enum(_) | Self::Alias(..) | Self::Symmetric(..) | Self::Record(..) => "a type",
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
        matches!(self, Self::Enum(_) | Self::Alias(..) | Self::Symmetric(..) | Self::Const(_) | Self::EnumValue(..))
    }

    pub fn is_type(&self) -> bool {
        matches!(self, Self::Enum(_) | Self::Alias(..) | Self::Symmetric(..) | Self::Record(..))
    }
}

#[derive(Default)]
/// The second part has the names that belong to the rule or process which is being checked.
pub struct Globals<'a>(BTreeMap<&'a str, (Global<'a>, Span)>, Vec<&'a str>);

type Entries<'a> = Vec<(&'a str, (Global<'a>, Span))>;

impl<'a> Globals<'a> {
    pub fn get(&self, name: &str) -> Option<&Global<'a>> {
        self.0.get(name).map(|entry| &entry.0)
    }

    pub fn span(&self, name: &str) -> Span {
        self.0.get(name).map(|entry| entry.1).unwrap_or_default()
    }

    pub fn set(&mut self, name: &str, global: Global<'a>) {
        if let Some(entry) = self.0.get_mut(name) {
            entry.0 = global;
        }
    }

    /// Takes those names out of sight.
    pub fn take_inner(&mut self) -> Entries<'a> {
        self.1.drain(..).filter_map(|name| self.0.remove_entry(name)).collect()
    }

    pub fn put_back(&mut self, inner: Entries<'a>) {
        self.1.extend(inner.iter().map(|entry| entry.0));
        self.0.extend(inner);
    }

    pub fn names(&self, is_wanted: impl Fn(&Global<'a>) -> bool) -> Vec<&'a str> {
        self.0.iter().filter(|(_, entry)| is_wanted(&entry.0)).map(|(name, _)| *name).collect()
    }
}

impl<'a> Checker<'a> {
    pub fn declare(&mut self, declarations: &'a [Declaration]) {
        let (mut events, mut rules, mut processes, mut features) = (0.., 0.., 0.., 0..);
        for declaration in declarations {
            match &declaration.kind {
                DeclarationKind::Const(name, _) => self.declare_one(name, Global::Const(Pending::Waiting)),
                DeclarationKind::Type(name, ty) => self.declare_one(name, Global::Alias(ty, Pending::Waiting)),
                DeclarationKind::Symmetric(name, size) => {
                    self.declare_one(name, Global::Symmetric(size, Pending::Waiting))
                }
                DeclarationKind::Record(name, fields) => {
                    self.declare_one(name, Global::Record(fields, Pending::Waiting))
                }
                DeclarationKind::Function(function) => {
                    self.declare_one(&function.name, Global::Function(function, false))
                }
                DeclarationKind::Fragment(name, template) => self.declare_one(name, Global::Fragment(template)),
                DeclarationKind::Shared(variable) => self.declare_one(&variable.name, Global::Shared),
                DeclarationKind::Property(property) => self.declare_one(&property.name, Global::Property),
                DeclarationKind::Process(process) => self.declare_one(
                    &process.machine.name,
                    Global::Process(ProcessId(processes.next().unwrap_or_default())),
                ),
                DeclarationKind::Feature(feature) => {
                    self.declare_one(&feature.name, Global::Feature(FeatureId(features.next().unwrap_or_default())))
                }
                DeclarationKind::Enum(name, values) => {
                    let id = EnumId(self.program.enums.len());
                    self.declare_one(name, Global::Enum(id));
                    values
                        .iter()
                        .enumerate()
                        .for_each(|(at, value)| self.declare_one(value, Global::EnumValue(id, at)));
                    let values = values.iter().map(|value| value.text.clone()).collect();
                    self.program.enums.push(Enum { name: name.text.clone(), values });
                }
                DeclarationKind::Event(name, ..) => {
                    self.refuse_reserved(name, "event");
                    self.declare_one(name, Global::Event(EventId(events.next().unwrap_or_default())));
                }
                DeclarationKind::Rule(rule) => {
                    self.declare_one(&rule.name, Global::Rule(rules.next().unwrap_or_default()))
                }
                _ => {}
            }
        }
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
            self.globals.1.extend(is_new.then_some(name.text.as_str()));
        }
        let checked = check(self);
        self.check_uncalled(&self.globals.1.clone());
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
            Global::Enum(_) | Global::Alias(..) | Global::Symmetric(..) | Global::Record(..) => {
                super::types::BUILT_IN.contains(&name.text.as_str()) && name.text != "hex"
            }
            // Any other hides a built-in function of its name.
            _ => false,
        };
        if is_built_in {
            self.error(name.span, format!("`{}` is built in, and cannot be declared", name.text));
        } else if let Some((first, span)) = self.globals.0.get(name.text.as_str()) {
            let label = format!("first as {} here", first.noun());
            self.diagnostics.error(name.span, format!("`{}` is declared twice", name.text)).related(*span, label);
        } else {
            self.globals.0.insert(&name.text, (global, name.span));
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

    pub fn define_constants(&mut self, declarations: &'a [Declaration], settings: &[Setting]) {
        for declaration in declarations {
            let DeclarationKind::Const(name, value) = &declaration.kind else { continue };
            let setting = settings.iter().rfind(|setting| setting.name == name.text);
            let value = self.constant(value).and_then(|value| match setting {
                Some(setting) => self.overridden(setting, &value.ty),
                None => Some(value),
            });
            self.program.constants.extend(
                value
                    .iter()
                    .filter_map(|value| Some((name.text.clone(), value.as_constant()?.clone(), value.ty.clone()))),
            );
            if self.globals.span(&name.text) == name.span {
                self.globals.set(&name.text, Global::Const(value.map_or(Pending::Failed, Pending::Known)));
            }
        }
        let constants = self.globals.names(|global| matches!(global, Global::Const(_)));
        for Setting { name, .. } in settings.iter().filter(|setting| !constants.contains(&setting.name.as_str())) {
            let message = format!("`--set` names `{name}`, but the file has no such constant");
            self.diagnostics.error_in(&self.sources.files[0].path, message).suggest(name, constants.iter().copied());
        }
        for declaration in declarations {
            if let DeclarationKind::Type(name, _)
            | DeclarationKind::Symmetric(name, _)
            | DeclarationKind::Record(name, _) = &declaration.kind
            {
                self.named_type(name, &[]);
            }
        }
    }

    fn overridden(&mut self, Setting { name, value }: &Setting, ty: &Type) -> Option<Expr> {
        if *ty == Type::Str {
            return Some(Expr::text(value));
        }
        // The value has no place in a file, so what is wrong with it is told at the constant instead.
        let (outer, mut problems) = (std::mem::take(self.diagnostics), Diagnostics::default());
        let checked = syntax::parse_expr(value).and_then(|value| self.constant(&value));
        let checked = checked.and_then(|value| {
            ty.common(&value.ty)
                .filter(|common| common.plain() == ty.plain() || !ty.is_scalar())
                .and_then(|ty| value.coerced(&ty))
        });
        std::mem::swap(self.diagnostics, &mut problems);
        *self.diagnostics = outer;
        if checked.is_none() {
            let message = format!("`--set {name}={value}` does not give a value of type {}", self.spelled(ty));
            let diagnostic = self.diagnostics.error(self.globals.span(name), message);
            diagnostic.help = problems.sorted().first().map(|first| first.message.clone());
        }
        checked
    }

    /// An expression that must have its value at compile time.
    pub fn constant(&mut self, source: &syntax::Expr) -> Option<Expr> {
        let outer = std::mem::take(&mut self.scope);
        let checked = self.expr(source);
        self.scope = outer;
        let checked = checked?;
        let value = match eval::constant(&checked, MAX_ROUNDS) {
            Ok(value) => value,
            Err(fault) => return self.fail(source.span, "this constant has no value", fault.to_string()),
        };
        self.refuse_large(value.size(), source.span)?;
        Some(Expr::constant(checked.ty, value))
    }

    /// The value of a constant on its way into something of type `declared`.
    pub fn stored_constant(&mut self, value: Expr, declared: &Type, span: Span) -> Option<Datum> {
        let stored = eval::once(&super::statement::within(value, declared), &[]);
        stored.map_or_else(|fault| self.fail(span, "this value does not fit its type", fault.to_string()), Some)
    }

    pub fn refuse_large(&mut self, size: usize, span: Span) -> Option<()> {
        if size > MAX_CONSTANT {
            let message = format!("this value is larger than the limit of {MAX_CONSTANT} members");
            return self.fail(span, message, "test membership with `in` or a comparison, which need no such value");
        }
        Some(())
    }
}
