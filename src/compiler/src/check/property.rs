//! Properties: temporal formulas, and what they can read of a process.

use std::collections::BTreeMap;

use super::Checker;
use super::globals::Global;
use super::names::declared;
use super::scope::{Binding, Role, Scope, ScopeKind};
use crate::automata::{
    Claim, Expr, ExprKind, FeatureId, Formula, Logic, Premise, ProcessId, Property, Quantifier, Question, Slot, State,
    StateId, Type, position_or_push,
};
use crate::source::Span;
use crate::syntax::{self, Declaration, DeclarationKind, ExprKind as Source, Name, Temporal};

/// A state's label has a bit for each.
const MAX_ATOMS: usize = 64;
/// A state of the formula's automaton has a bit for each.
const MAX_TEMPORAL_PARTS: usize = 128;

/// What is gathered while a formula is lowered.
#[derive(Default)]
struct Parts {
    atoms: Vec<Expr>,
    /// Under `all` or `some`, there is one for each member.
    premises: Vec<Premise>,
}

impl Parts {
    /// Puts the premises from `start` on into the context that the formula around them gives.
    fn enclose(&mut self, start: usize, context: impl Fn(Formula) -> Formula) {
        self.premises[start..].iter_mut().for_each(|premise| premise.witness = context(premise.witness.clone()));
    }
}

/// One premise for each `implies`. As one key exercises a rule, one member of a quantifier is enough.
fn merged(premises: Vec<Premise>) -> Vec<Premise> {
    let mut witnesses: BTreeMap<Span, Vec<Formula>> = BTreeMap::new();
    premises.into_iter().for_each(|premise| witnesses.entry(premise.span).or_default().push(premise.witness));
    witnesses.into_iter().map(|(span, each)| Premise { span, witness: Formula::Or(each) }).collect()
}

impl Checker<'_> {
    pub fn check_properties(&mut self, shared: &[Binding]) {
        let mut features = (0..).map(FeatureId);
        for declaration in self.declarations {
            self.scope = Scope { kind: ScopeKind::Property, names: shared.into(), ..Scope::default() };
            let DeclarationKind::Feature(source) = &declaration.kind else {
                self.check_property(declaration, None);
                continue;
            };
            let Some(id) = features.next() else { break };
            let parameters = self.program.model.features[id.0].parameters.clone();
            self.bind_parameters(&source.parameters, &parameters, Slot::Key);
            source.claims.iter().for_each(|claim| _ = self.check_property(claim, Some(id)));
        }
    }

    fn check_property(&mut self, declaration: &Declaration, feature: Option<FeatureId>) -> Option<()> {
        let DeclarationKind::Property(syntax::Property { name, formula }) = &declaration.kind else { return None };
        let mut parts = Parts::default();
        let claim = match (&formula.kind, self.invariant(formula, false)) {
            (Source::Temporal(Temporal::Possibly, inner), _) if !inner.is_temporal() => {
                parts.atoms.push(self.condition(inner)?);
                Claim::Possibly
            }
            (_, Some(invariant)) => {
                parts.atoms.push(self.condition(&invariant)?);
                Claim::Invariant
            }
            _ => Claim::Temporal(self.formula(formula, true, &mut parts)?),
        };
        if matches!(&claim, Claim::Temporal(formula) if formula.temporal_parts() > MAX_TEMPORAL_PARTS) {
            let message =
                format!("a formula may have at most {MAX_TEMPORAL_PARTS} of `always`, `eventually` and `until`");
            return self.fail(
                formula.span,
                message,
                "`all` and `some` repeat them for each member; split the property",
            );
        } else if !formula.is_temporal() {
            let warning = self.diagnostics.warning(formula.span, "this speaks only of the first state");
            warning.help("put `always` before it to speak of every state");
        }
        let (name, doc, span) = (name.text.clone(), declaration.doc.clone(), declaration.span);
        let (atoms, premises) = (parts.atoms, merged(parts.premises));
        self.program.model.properties.push(Property { name, doc, span, feature, atoms, claim, premises });
        Some(())
    }

    /// The e for which `source` means `always e`, if there is one.
    fn invariant(&self, source: &syntax::Expr, is_always: bool) -> Option<syntax::Expr> {
        let kind = match &source.kind {
            _ if !source.is_temporal() => return is_always.then(|| source.clone()),
            Source::Temporal(Temporal::Always, inner) => return self.invariant(inner, true),
            Source::Logic(Logic::And, parts) => Source::Logic(
                Logic::And,
                parts.iter().map(|part| self.invariant(part, is_always)).collect::<Option<_>>()?,
            ),
            Source::Quantified(Quantifier::All, name, over, body)
                if over.as_name().and_then(|name| self.globals.get(name)).is_some_and(Global::is_value) =>
            {
                let body = Box::new(self.invariant(body, is_always)?);
                Source::Quantified(Quantifier::All, name.clone(), over.clone(), body)
            }
            _ => return None,
        };
        Some(syntax::Expr { kind, span: source.span })
    }

    /// `is_claimed` is false under a `not` and on the left of an `implies`, where a vacuous implication helps nothing to hold.
    fn formula(&mut self, source: &syntax::Expr, is_claimed: bool, parts: &mut Parts) -> Option<Formula> {
        if !source.is_temporal() {
            let atom = position_or_push(&mut parts.atoms, self.condition(source)?);
            if atom >= MAX_ATOMS {
                let message = format!("a formula may be made of at most {MAX_ATOMS} conditions");
                return self.fail(source.span, message, "split it into several properties");
            }
            return Some(Formula::Atom(atom, true));
        }
        let joined = |is_and: bool, parts| if is_and { Formula::And(parts) } else { Formula::Or(parts) };
        let start = parts.premises.len();
        let formula = match &source.kind {
            Source::Temporal(Temporal::Always, inner) => self.formula(inner, is_claimed, parts)?.always(),
            Source::Temporal(Temporal::Eventually, inner) => self.formula(inner, is_claimed, parts)?.eventually(),
            Source::Not(inner) => self.formula(inner, !is_claimed, parts)?.negated(),
            Source::Until(left, right) => Formula::Until(
                Box::new(self.formula(left, is_claimed, parts)?),
                Box::new(self.formula(right, is_claimed, parts)?),
            ),
            Source::Implies(left, right) => {
                let (premise, start) = (self.formula(left, !is_claimed, parts)?, parts.premises.len());
                let conclusion = self.formula(right, is_claimed, parts)?;
                parts.enclose(start, |witness| Formula::And(vec![premise.clone(), witness]));
                parts.premises.extend(is_claimed.then(|| Premise { span: left.span, witness: premise.clone() }));
                Formula::Or(vec![premise.negated(), conclusion])
            }
            Source::Logic(logic, operands) => joined(
                *logic == Logic::And,
                self.each(operands, |this, operand| this.formula(operand, is_claimed, parts))?,
            ),
            Source::Quantified(quantifier @ (Quantifier::All | Quantifier::Some), name, over, body) => {
                let (collection, ty) = self.collection(over)?;
                let Some(members) = collection.as_constant() else {
                    let message =
                        "around `always`, `eventually` or `until`, the members must be a type's name or a constant set";
                    let help = "name the range, as in `type Id = 0..3`, and write `all(i in Id: ...)`; \
                                test membership in a variable inside the formula";
                    return self.fail(over.span, message, help);
                };
                let bodies = members.members().map(|member| {
                    self.scoped(|this| {
                        this.bind(name, Some(Expr::constant(ty.clone(), member.clone())), Role::Loop);
                        this.formula(body, is_claimed, parts)
                    })
                });
                joined(*quantifier == Quantifier::All, bodies.collect::<Option<_>>()?)
            }
            Source::Quantified(..) => return self.fail(source.span, "runs cannot be counted", "use `all` or `some`"),
            _ => {
                let help = "it is the whole of a property, and takes a condition on one state";
                return self.fail(source.span, "`possibly` does not combine with other temporal words", help);
            }
        };
        if matches!(source.kind, Source::Temporal(..) | Source::Until(..)) {
            parts.enclose(start, Formula::eventually);
        }
        Some(formula)
    }

    fn observed(&mut self, source: &syntax::Expr) -> Option<(ProcessId, Vec<Expr>)> {
        let instance = self.instance(source)?;
        if self.scope.kind != ScopeKind::Property {
            let help = "a process knows its own variables by their names, and others by their messages";
            return self.fail(source.span, "only a property can look into a process", help);
        }
        Some(instance)
    }

    /// `Seller(0).left`.
    pub fn member(&mut self, source: &syntax::Expr, name: &Name) -> Option<Expr> {
        let (id, arguments) = self.observed(source)?;
        self.refer(name, |this| declared(this.members(&this.program.model.processes[id.0].name), &[]));
        let (process, start) = (&self.program.model.processes[id.0], self.program.model.shared.len());
        let own = &process.automaton.registers[start..];
        let Some(at) = own.iter().position(|register| register.name == name.text) else {
            let message = format!("`{}` has no variable `{}`", process.name, name.text);
            let diagnostic = self.diagnostics.error(name.span, message);
            if name.text == "state" {
                diagnostic.help(format!("write `{} in STATE`", self.sources.condensed(source.span)));
            }
            diagnostic.suggest(&name.text, own.iter().map(|each| each.name.as_str()));
            return None;
        };
        let question = ExprKind::Ask(Question::Register(id, start + at));
        (own[at].ty != Type::Unknown).then(|| Expr::new(own[at].ty.plain(), question, arguments))
    }

    /// `Door in Open`, or `Door in {Open, Opening}`.
    pub fn is_in_state(&mut self, source: &syntax::Expr, states: &syntax::Expr) -> Option<Expr> {
        let (id, arguments) = self.observed(source)?;
        let states = if let Source::Set(several) = &states.kind { &several[..] } else { std::slice::from_ref(states) };
        let tests = self.each(states, |this, state| {
            let question = ExprKind::Ask(Question::IsIn(id, this.state_of(id, state.as_name(), state.span)?));
            Some(Expr::new(Type::Bool, question, arguments.clone()))
        });
        Some(Expr::logic(Logic::Or, tests?))
    }

    fn state_of(&mut self, id: ProcessId, name: Option<&str>, span: Span) -> Option<StateId> {
        let process = &self.program.model.processes[id.0];
        let named = |(state, &span): (&State, &Span)| Name { text: state.name.clone(), span };
        let states: Vec<Name> = process.automaton.states.iter().zip(&process.state_spans).map(named).collect();
        self.refer(&Name { text: name.unwrap_or_default().into(), span }, |_| declared(&states, &[]));
        let process = &self.program.model.processes[id.0];
        let names: Vec<&str> = states.iter().map(|state| state.text.as_str()).collect();
        let state = names.iter().position(|state| Some(*state) == name);
        if state.is_none() {
            let help = if names.is_empty() { "it has none".into() } else { format!("it has {}", names.join(", ")) };
            let diagnostic = self.diagnostics.error(span, format!("this is no state of `{}`", process.name));
            diagnostic.help(help).suggest(name.unwrap_or_default(), names);
        }
        state.map(StateId)
    }
}
