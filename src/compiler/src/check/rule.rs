//! A whole rule: its key, its parts, and what a check must know about it.

use std::collections::BTreeSet;

use tracemon_runtime::check::{ClockUse, RuleOutline};
use tracemon_runtime::read::Form;

use super::Checker;
use super::key::Key;
use super::scope::{Binding, Role, Scope, ScopeKind};
use crate::automata::{Expr, Part, Rule, Slot, Type, Variable};
use crate::source::Span;
use crate::syntax::{self, Atom, Declaration, Obligation};

/// The most states in a rule, and the most variables.
pub const MAX_NAMES: usize = 1000;

impl<'a> Checker<'a> {
    /// A feature's rule has its `switch`, whose arguments are `given`.
    pub fn check_rule(
        &mut self,
        source: &'a syntax::Rule,
        declaration: &Declaration,
        switch: Option<usize>,
        given: Vec<Binding>,
    ) {
        self.scope = Scope { kind: ScopeKind::Rule, has_clock: true, names: given, ..Scope::default() };
        let atoms: Vec<&Atom> = source
            .sentences
            .iter()
            .flat_map(syntax::Sentence::atoms)
            .chain(source.handlers.iter().flat_map(syntax::Handler::atoms))
            .collect();
        let key = self.is_well_formed(source, &atoms).and_then(|()| self.key_of(&source.name, &source.key, &atoms));
        let parts = key
            .as_ref()
            .and_then(|key| self.with_definitions(source, |this| this.parts(source, key, &atoms, declaration.span)));
        let parts = parts.unwrap_or_default();

        let events: Vec<usize> = key.iter().flat_map(Key::named_events).map(|event| event.0).collect();
        let clock = self.scope.clock_use.map(|span| {
            self.require_stamps(span);
            let names_all = |each: &syntax::Sentence| {
                matches!(each.obligation, Obligation::Immediately(_)) || each.atoms().iter().any(|atom| atom.is_any())
            };
            let all = source.sentences.iter().any(names_all).then(|| (0..self.program.events.len()).collect());
            ClockUse { events: all.unwrap_or(events.clone()), shortest: self.scope.shortest }
        });
        let needs_exercise = source.sentences.is_empty()
            || source.sentences.iter().any(|each| !matches!(each.obligation, Obligation::Never));
        let (name, site) = (source.name.text.clone(), self.site(declaration.span));
        let seen = parts.iter().flat_map(Part::events).map(|event| event.0).chain(events.iter().copied());
        self.program.outline.rules.push(RuleOutline {
            name: name.clone(),
            key_len: source.key.len(),
            needs_exercise,
            seen_events: seen.collect::<BTreeSet<_>>().into_iter().collect(),
            events,
            clock,
            depends_on_order: parts.iter().any(Part::depends_on_order),
            reads_time: atoms.iter().flat_map(|atom| &atom.arguments).any(|argument| argument.0.text == "time"),
        });
        let key = key.map(|key| key.variables).unwrap_or_default();
        self.program.rules.push(Rule { name, doc: declaration.doc.clone(), site, switch, key, parts });
    }

    fn is_well_formed(&mut self, source: &syntax::Rule, atoms: &[&Atom]) -> Option<()> {
        let states = source.states.iter().map(|state| state.name.span);
        let mut machine = source
            .handlers
            .iter()
            .map(|each| each.span)
            .chain(states)
            .chain(source.variables.iter().map(|v| v.name.span));
        if let (Some(sentence), Some(span)) = (source.sentences.first(), machine.next()) {
            let diagnostic = self.error(span, "a rule holds sentences or a machine, not both");
            diagnostic.related(sentence.span, "a sentence").help("make two rules of it");
            return None;
        } else if let Some(span) = only_for_processes(source) {
            return self.fail(
                span,
                "only a process can have this",
                "a rule watches events: `do`, `defer`, `final`, `fair` and `stale` are for models",
            );
        } else if atoms.is_empty() && self.names.is_none() {
            return self.fail(
                source.name.span,
                "this rule names no event",
                "give it a sentence such as `never E`, or a handler `on E`",
            );
        } else if source.states.len().max(source.variables.len()).max(source.key.len()) > MAX_NAMES {
            let message = format!("a rule may have at most {MAX_NAMES} states, and as many variables");
            return self.fail(source.name.span, message, "keep what they tell apart in a number or a map");
        }
        Some(())
    }

    fn parts(&mut self, source: &syntax::Rule, key: &Key, atoms: &[&Atom], span: Span) -> Option<Vec<Part>> {
        for (at, (name, variable)) in source.key.iter().zip(&key.variables).enumerate() {
            self.bind(name, Some(Expr::read(&variable.ty, Slot::Key(at))), Role::Key);
        }
        if source.sentences.is_empty() {
            return self.machine(source, key, span).map(|machine| vec![machine]);
        }
        self.each(&source.sentences, |this, sentence| this.with_bound_names(|this| this.sentence(sentence, key, atoms)))
    }

    /// The D of `within`, `per` or `timeout`.
    pub fn duration(&mut self, source: &syntax::Expr) -> Option<Expr> {
        self.scope.clock_use.get_or_insert(source.span);
        let duration = self.typed(source, &Type::Duration)?;
        if let Some(nanos) = duration.as_constant().map(crate::automata::Datum::int) {
            if nanos < 0 {
                return self.fail(source.span, "this duration is negative", "time only goes forward");
            }
            self.scope.shortest = Some(self.scope.shortest.map_or(nanos, |shortest| shortest.min(nanos)));
        }
        Some(duration)
    }

    fn require_stamps(&mut self, span: Span) {
        let has_time = |fields: &[Variable]| fields.iter().any(Variable::is_stamp);
        if self.shape_counts.iter().any(Option::is_none) {
            return;
        }
        if !self.program.events.iter().any(|event| has_time(&event.fields)) {
            let help = self.clock_advice(0);
            self.error(span, "this needs the clock, but no event has a `time` field").help(help);
        } else if !matches!(self.program.outline.sources[0].form, Form::Plain(_))
            && !has_time(&self.program.shapes[0].prefix_fields)
        {
            let help =
                format!("{}, and take it out of the events; then every record moves the clock", self.clock_advice(0));
            self.error(span, "this needs the clock, so `time` must be a field of the prefix").help(help);
        }
    }
}

/// The first thing in `rule` that only a process may have.
fn only_for_processes(rule: &syntax::Rule) -> Option<Span> {
    let handlers = rule.handlers.iter().filter(|handler| {
        matches!(handler.on, syntax::On::Defer(_) | syntax::On::Do(..))
            || handler.fairness.is_some()
            || handler.is_stale
    });
    handlers
        .map(|handler| handler.span)
        .chain(rule.states.iter().filter(|state| state.is_final).map(|state| state.name.span))
        .min()
}
