//! Sentences.

use std::collections::HashSet;

use tracemon_runtime::read::Form;
use tracemon_runtime::rules::Clause;

use super::Checker;
use super::atom::AtomContext;
use super::key::{Key, key_parts};
use super::pattern::Purpose;
use crate::automata::construct::Letter;
use crate::automata::{
    Automaton, Edge, Expr, Kind, On, Part, PartKind, Route, Sentence, Slot, StateId, Target, Type, lookup, waiting,
};
use crate::syntax::{self, Atom, Pattern};

impl Checker<'_> {
    pub fn sentence(&mut self, source: &syntax::Sentence, key: &Key, rule_atoms: &[&Atom]) -> Option<Part> {
        use syntax::Obligation::{Follows, Immediately};
        let atoms = source.atoms();
        let mut routes =
            self.routes(key, &self.seen_events(&atoms, matches!(source.obligation, Immediately(_))), &atoms);
        let context = AtomContext { key, routes: &routes, is_probe: false, shows_names: false };
        self.refuse_partial_keys(source, key);
        self.warn_of_forgotten_key(source, key);
        let has_partial = source.left.atoms().iter().any(|atom| self.lacks(atom, key).is_some());
        let (sentence, keeps_instances) = if let Follows = source.obligation {
            let message = source.message.as_ref().map(|parts| self.else_message(parts));
            let (automaton, _) = self.automaton(&source.left, context, Purpose::Language)?;
            self.warn_of_back_references(&automaton, &[], source, key, true);
            (
                Sentence { consequent: Some(automaton), message: message.flatten(), ..Sentence::new(Kind::Follows) },
                has_partial,
            )
        } else {
            let mut sentence = self.triggered(source, context)?;
            let starts = |route: &&Route| {
                sentence.trigger.edges.iter().any(|e| e.leaves(StateId(0)) && e.on == On::Event(route.event))
            };
            let keeps_instances =
                has_partial && routes.iter().filter(starts).any(|route| !route.ways.iter().all(|way| way.is_whole()));
            let starting: Vec<Route> = routes.iter().filter(starts).cloned().collect();
            sentence.is_instant = !keeps_instances && is_instant(&sentence.trigger, &starting);
            if sentence.is_instant && sentence.consequent.is_none() {
                routes = starting;
            }
            (sentence, keeps_instances)
        };
        if keeps_instances {
            self.add_creating_routes(key, rule_atoms, &mut routes);
        }
        Some(Part {
            site: self.site(source.span),
            span: source.span,
            key_parts: key_parts(&routes),
            routes,
            keeps_instances,
            kind: PartKind::Sentence(Box::new(sentence)),
        })
    }

    /// Without a key, any one `done` meets the obligations of all jobs, and the rule holds though most have none.
    fn warn_of_forgotten_key(&mut self, source: &syntax::Sentence, key: &Key) -> Option<()> {
        let (syntax::Obligation::Expect(right) | syntax::Obligation::Require(right)) = &source.obligation else {
            return None;
        };
        let is_bare = right.atoms().iter().all(|atom| atom.arguments.is_empty() && atom.conditions.is_empty());
        let own = |atom: &&Atom| {
            self.event_of(atom)
                .map(|event| &self.program.events[event.0].fields[self.program.prefix_fields(event).len()..])
        };
        let all: Vec<_> = source.left.atoms().iter().chain(&right.atoms()).map(own).collect::<Option<_>>()?;
        let common =
            all.first()?.iter().find(|field| !field.is_stamp() && all.iter().all(|fields| fields.contains(field)));
        let name = common.filter(|_| is_bare && key.variables.is_empty())?.name.clone();
        let warning =
            self.diagnostics.warning(right.span, format!("any such event will do here, whatever its `{name}`"));
        warning.help(format!("to follow each on its own, put `per {name}` on the rule"));
        Some(())
    }

    fn triggered(&mut self, source: &syntax::Sentence, context: AtomContext) -> Option<Sentence> {
        use syntax::Obligation as Source;
        let limit = match &source.obligation {
            Source::AtMost(count, window) => self.limit(Some(count), window),
            Source::Over(window, ..) => self.limit(None, window),
            _ => None,
        };
        if matches!(source.obligation, Source::Require(_) | Source::AtMost(..) | Source::Over(..)) {
            self.refuse_sequence(&source.left)?;
        }
        let shows_names = !matches!(source.obligation, Source::AtMost(..) | Source::Over(..));
        let (trigger, bound) = self.automaton(&source.left, AtomContext { shows_names, ..context }, Purpose::Names)?;
        let names: Vec<String> = bound.iter().map(|&register| trigger.registers[register].name.clone()).collect();
        let left = self.sources.condensed(source.left.span);
        self.warn_of_back_references(&trigger, &[], source, context.key, waiting::scans(&trigger));
        let message = source.message.as_ref().filter(|_| !matches!(source.obligation, Source::Over(..)));
        let message = message.and_then(|parts| self.else_message(parts));
        let right = match &source.obligation {
            Source::Over(_, name, condition) => {
                let window = self.window(source, &trigger, name, condition);
                Sentence { duration: limit?.duration, ..window? }
            }
            Source::Never | Source::Follows => {
                Sentence { description: Expr::text(&format!("{left} must never happen")), ..Sentence::new(Kind::Never) }
            }
            Source::AtMost(..) => Sentence { description: Expr::text(&left), ..limit? },
            Source::Next(right) | Source::Immediately(right) => {
                let (consequent, _) = self.automaton(right, context, Purpose::Shortest)?;
                self.warn_of_back_references(&consequent, &names, source, context.key, true);
                if consequent.states[0].is_accepting {
                    let warning = self.diagnostics.warning(right.span, "this can match no events, so it is always met");
                    warning.help("end it with an event that must come");
                }
                Sentence { consequent: Some(consequent), ..Sentence::new(Kind::Next) }
            }
            Source::Expect(target) | Source::Forbid(target) | Source::Require(target) => {
                let key =
                    context.key.variables.iter().enumerate().map(|(at, name)| Expr::read(&name.ty, Slot::Key(at)));
                let own = bound
                    .iter()
                    .enumerate()
                    .map(|(at, &name)| Expr::read(&trigger.registers[name].ty, Slot::Bound(at)));
                self.clauses(
                    source,
                    target,
                    &key.chain(own).collect::<Vec<_>>(),
                    AtomContext { is_probe: true, ..context },
                )?
            }
        };
        let waiting = waiting::states(&trigger, context.routes);
        Some(Sentence { trigger, waiting, bound, message, is_each: source.is_each, ..right })
    }

    /// It may be shown long after the event, so it has no `now`.
    pub fn else_message(&mut self, parts: &[syntax::MessagePart]) -> Option<Expr> {
        self.scope.has_clock = false;
        let message = self.message(parts);
        self.scope.has_clock = true;
        message
    }

    /// The right side of `expect`, `forbid` or `require`. `row` reads the key and the bound names.
    fn clauses(
        &mut self,
        source: &syntax::Sentence,
        target: &Pattern,
        row: &[Expr],
        context: AtomContext,
    ) -> Option<Sentence> {
        let patterns = [
            (Clause::Target, Some(target)),
            (Clause::Unless, source.unless.as_ref()),
            (Clause::Limit, source.limit.as_ref()),
        ];
        let letters =
            self.each(patterns.into_iter().filter_map(|(clause, p)| Some((clause, p?))), |this, (clause, pattern)| {
                let letters: Vec<(Clause, Letter)> =
                    this.single(pattern, context)?.into_iter().map(|each| (clause, each.0)).collect();
                if letters.iter().any(|(_, letter)| lookup::scans(letter)) {
                    let warning =
                        this.diagnostics.warning(pattern.span, "this is tested against each waiting value in turn");
                    warning.help(
                        "its cost grows with their number; they are found at once by equalities and up to two inequalities, each with the event on one side and the names on the other",
                    );
                }
                Some(letters)
            });
        let within = source.within.as_ref().map_or(Some(None), |within| self.duration(within).map(Some));
        let (letters, within) = (letters?.concat(), within?);

        let shown = |before: &str, wanted: Clause, after: &str| {
            let mut choices: Vec<Expr> =
                letters.iter().filter(|each| each.0 == wanted).map(|each| each.1.shown.clone()).collect();
            choices.dedup();
            let joined = choices
                .iter()
                .enumerate()
                .flat_map(|(at, each)| [Expr::text(if at == 0 { before } else { " or " }), each.clone()]);
            Expr::concatenated(joined.chain(choices.first().map(|_| Expr::text(after))))
        };
        let duration = |word| {
            source.within.as_ref().map_or(String::new(), |d| format!("{word}{} ", self.sources.condensed(d.span)))
        };
        let sentence = match source.obligation {
            syntax::Obligation::Expect(_) => {
                let obligations = lookup::obligations(row, &letters, source.is_each, false);
                // Where records can be concurrent, the expected event may be read before the one that asks for it.
                let is_plain = self.program.outline.sources.iter().any(|schema| matches!(schema.form, Form::Plain(_)));
                let targets = letters
                    .iter()
                    .filter(|each| each.0 == Clause::Target && (is_plain || self.program.outline.has_stamps));
                let history = lookup::history(&targets.cloned().collect::<Vec<_>>(), source.is_each);
                Sentence {
                    obligations,
                    history,
                    description: shown("", Clause::Target, ""),
                    ..Sentence::new(Kind::Expect)
                }
            }
            syntax::Obligation::Forbid(_) => {
                let after =
                    Expr::text(&format!("{}after {}", duration("for "), self.sources.condensed(source.left.span)));
                let description = Expr::concatenated([after, shown(", until ", Clause::Limit, "")]);
                let obligations = lookup::obligations(row, &letters, within.is_some(), true);
                Sentence { obligations, description, ..Sentence::new(Kind::Forbid) }
            }
            _ => {
                let earlier = shown("an earlier ", Clause::Target, duration(" within ").trim_end());
                let description = Expr::concatenated([earlier, shown(", with no ", Clause::Unless, " since")]);
                Sentence { history: lookup::history(&letters, false), description, ..Sentence::new(Kind::Require) }
            }
        };
        Some(Sentence { duration: within, ..sentence })
    }

    /// The N and D of `at most`, or the D of `over`. They may depend on the key alone.
    fn limit(&mut self, count: Option<&syntax::Expr>, window: &syntax::Expr) -> Option<Sentence> {
        self.scope.has_clock = false;
        let checked = (self.each(count, |this, count| this.typed(count, &Type::Int)), self.duration(window));
        self.scope.has_clock = true;
        let (checked_count, checked_window) = (checked.0?.pop(), checked.1?);
        if checked_count.as_ref().and_then(Expr::as_constant).is_some_and(|count| count.int() < 0) {
            return self.fail(count?.span, "this count is negative", "`at most 0` forbids the event");
        } else if checked_window.as_constant().is_some_and(|window| window.int() == 0) {
            return self.fail(
                window.span,
                "this window is empty",
                "a window leaves out its start, so it must be longer than 0s",
            );
        }
        Some(Sentence { count: checked_count, duration: Some(checked_window), ..Sentence::new(Kind::AtMost) })
    }

    /// The first name of the key that the event of `atom` does not have.
    fn lacks<'k>(&self, atom: &Atom, key: &'k Key) -> Option<&'k str> {
        let way = self.way(key, self.event_of(atom)?, Some(atom));
        way.0.iter().position(Option::is_none).map(|at| key.variables[at].name.as_str())
    }

    fn refuse_partial_keys(&mut self, source: &syntax::Sentence, key: &Key) {
        use syntax::Obligation::{Expect, Forbid, Immediately, Next, Require};
        let mut report = |pattern: &Pattern, is_error: bool, consequence: &str| {
            for (atom, name) in
                pattern.atoms().into_iter().filter_map(|a| Some((a, self.lacks(a, key)?))).collect::<Vec<_>>()
            {
                let message = format!("`{}` lacks the key's `{name}`, so {consequence}", atom.event.text);
                let diagnostic = if is_error {
                    self.error(atom.span, message)
                } else {
                    self.diagnostics.warning(atom.span, message)
                };
                diagnostic.help(format!(
                    "take the key from another field, as in `{}(FIELD: {name})`, or use a smaller key",
                    atom.event.text
                ));
            }
        };
        match &source.obligation {
            syntax::Obligation::Over(..) => report(&source.left, true, "it belongs to no window"),
            Require(required) => report(required, true, "it cannot be required"),
            Next(_) | Immediately(_) | Expect(_) | Forbid(_) => {
                report(&source.left, true, "it cannot open an obligation")
            }
            _ => {}
        }
        if let Immediately(right) = &source.obligation {
            report(right, false, "`immediately` never sees it");
        }
    }

    /// Without a key, a back-reference looks at neighbouring events of any value, which is seldom what was meant.
    /// `may_scan` is false if indexes find the runs that wait in a repeat.
    fn warn_of_back_references(
        &mut self,
        automaton: &Automaton,
        bound: &[String],
        source: &syntax::Sentence,
        key: &Key,
        may_scan: bool,
    ) {
        let compared_by = |edge: &Edge| {
            let mut compared = None;
            for test in &edge.guard {
                test.each_slot(&mut |slot| match slot {
                    Slot::Register(register) => _ = compared.get_or_insert(&automaton.registers[register].name),
                    Slot::Bound(name) => _ = compared.get_or_insert(&bound[name]),
                    _ => {}
                });
            }
            compared
        };
        // In `a(x), any*, a(x)` a match lets an `a` with another `x` pass, and waits on.
        let passing = automaton.edges.iter().filter(|edge| edge.guard.is_empty());
        let passing: HashSet<_> = passing.filter_map(|edge| Some((edge.from?.0, edge.event()?))).collect();
        let waits =
            |edge: &Edge| edge.from.zip(edge.event()).is_some_and(|(from, event)| passing.contains(&(from.0, event)));
        let at_once = automaton.edges.iter().filter(|edge| !waits(edge)).find_map(compared_by);
        let compared = at_once.or_else(|| automaton.edges.iter().find_map(compared_by));
        let loops = |edge: &Edge| edge.from.is_some_and(|from| edge.to == Target::State(from) && edge.guard.is_empty());
        let Some(name) = compared.filter(|_| !matches!(source.obligation, syntax::Obligation::Immediately(_))) else {
            return;
        };
        if key.variables.is_empty() && at_once.is_some() {
            let message = format!("this compares `{name}` with the very next event, whatever its `{name}`");
            self.diagnostics.warning(source.span, message).help(format!(
                "if only events with the same `{name}` belong together, put `per {name}` on the rule; \
                 to compare neighbours whatever their `{name}`, leave it as it is"
            ));
        } else if may_scan && automaton.edges.iter().any(loops) {
            let message = format!("each event is tested against every `{name}` that waits in a repeat");
            self.diagnostics.warning(source.span, message).help(format!(
                "its cost grows with their number; put the new event's field alone on one side of the comparison, \
                 as in `y > x + 5`; or, if only events with the same `{name}` belong together, \
                 put `{name}` after `per` on the rule"
            ));
        }
    }
}

/// Whether every match is one event, which enables at most one edge in one instance.
fn is_instant(trigger: &Automaton, starting: &[Route]) -> bool {
    let ends = |edge: &Edge| matches!(edge.to, Target::State(to) if !trigger.has_edges(to));
    trigger.edges.len() == starting.len()
        && trigger.edges.iter().all(ends)
        && starting.iter().all(|route| matches!(&route.ways[..], [way] if way.is_whole()))
}
