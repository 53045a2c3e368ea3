//! A sentence, and the automata of its patterns: an enum with a variant for each state, which holds its registers.

use codegen::Scope;

use super::Writer;
use super::code::{self, block, construct, hot, identifier, method};
use super::expr::Names;
use super::value::{Code, is_copy};
use crate::automata::{Automaton, Demand, Edge, On, Part, PartKind, Rule, StateId, Target, Triggered};

impl Writer<'_> {
    pub fn sentence(&self, scope: &mut Scope, rule: &Rule, part: &Part) {
        let sentence = match &part.kind {
            PartKind::Triggered(sentence) => sentence,
            PartKind::Follows(automaton) => {
                let mut names = Names::new(self, &rule.key, &[]);
                self.part(scope, &mut names, part, None);
                return States { automaton, name: "Stage" }.sequel(scope, &mut names);
            }
            PartKind::Machine(_) => return,
        };
        let bound = sentence.bound_variables();
        let mut names = Names::new(self, &rule.key, &bound);
        self.record(scope, "Bound", "What the left side binds.", &bound);
        self.part(scope, &mut names, part, Some(&sentence.description));
        States { automaton: &sentence.trigger, name: "Run" }.trigger(scope, &mut names, sentence);
        match &sentence.demand {
            Demand::Never => {}
            Demand::Next(automaton) => States { automaton, name: "Stage" }.sequel(scope, &mut names),
            Demand::Expect(waiting) | Demand::Forbid(waiting) => names.waits(scope, waiting),
            Demand::Require(recall) => names.recalls(scope, recall),
            Demand::AtMost { count, window } => {
                let limit = format!("Ok(({}, {}))", names.owned(count), names.owned(window));
                hot(scope.new_impl("Logic").impl_trait("Window"), "limit(key: &Key) -> Outcome<(i64, i64)>", [limit]);
            }
        }
    }
}

/// An automaton, and the name of its enum.
struct States<'a> {
    automaton: &'a Automaton,
    name: &'a str,
}

impl States<'_> {
    /// Two registers may have one name, if their types differ.
    fn register(&self, at: usize) -> String {
        let (registers, name) = (&self.automaton.registers, &self.automaton.registers[at].name);
        if registers[..at].iter().any(|other| other.name == *name) {
            format!("r{at}_{name}")
        } else {
            format!("r_{name}")
        }
    }

    fn variant(&self, state: usize) -> String {
        format!("{}::{}", self.name, self.automaton.states[state].name)
    }

    /// Declares the enum, with the start and these states.
    fn declare(&self, scope: &mut Scope, names: &mut Names, doc: &str, states: &[usize]) {
        let registers = &self.automaton.registers;
        let item = scope.new_enum(self.name).vis("pub").doc(doc).derive("Clone, Default, PartialEq, Eq, Hash");
        item.new_variant("Start").annotation("#[default]");
        for state in states.iter().filter(|&&state| state > 0).map(|&state| &self.automaton.states[state]) {
            code::variant(
                item,
                &state.name,
                state.live.iter().map(|&at| (self.register(at), names.writer.ty(&registers[at].ty))),
            );
        }
        names.registers =
            registers.iter().enumerate().map(|(at, each)| Code::place(self.register(at), &each.ty)).collect();
    }

    /// The pattern for a state, which binds its registers.
    fn pattern(&self, state: usize) -> String {
        let binding = |&at: &usize| {
            format!("{}{}", if is_copy(&self.automaton.registers[at].ty) { "" } else { "ref " }, self.register(at))
        };
        let fields = self.automaton.states[state].live.iter().map(binding).map(|binding| (binding.clone(), binding));
        construct(&self.variant(state), fields, &self.variant(state))
    }

    /// The value of `register` after `edge`.
    fn after(names: &mut Names, edge: &Edge, register: usize) -> String {
        edge.binding(register).map(|value| names.owned(value)).unwrap_or_else(|| names.registers[register].owned())
    }

    fn entered(&self, names: &mut Names, edge: &Edge, state: usize) -> String {
        let fields =
            self.automaton.states[state].live.iter().map(|&at| (self.register(at), Self::after(names, edge, at)));
        construct(&self.variant(state), fields, &self.variant(state))
    }

    /// A `match` that takes every enabled edge of `states`, each as `take` says.
    fn step(
        &self,
        names: &mut Names,
        subject: &str,
        states: &[usize],
        take: impl Fn(&mut Names, &Edge, usize) -> Vec<String>,
    ) -> [String; 2] {
        let arm = |&state: &usize| {
            let edges = self.automaton.edges.iter().filter_map(|edge| match (&edge.on, edge.to) {
                (On::Event(event), Target::State(to)) if edge.leaves(StateId(state)) => Some((*event, (edge, to.0))),
                _ => None,
            });
            let body = names
                .each_matching(edges, |names, (edge, to)| code::only_if(names.all(&edge.guard), take(names, edge, to)));
            block(&format!("{} =>", self.pattern(state)), body)
        };
        [block(&format!("match *{subject}"), states.iter().map(arm)), "Ok(())".into()]
    }

    fn trigger(&self, scope: &mut Scope, names: &mut Names, sentence: &Triggered) {
        let automaton = self.automaton;
        let going: Vec<usize> =
            (0..automaton.states.len()).filter(|&at| at == 0 || automaton.has_edges(StateId(at))).collect();
        self.declare(scope, names, "How far a match of the left side has come.", &going);
        let body = self.step(names, "run", &going, |names, edge, to| {
            let mut lines = Vec::new();
            if automaton.states[to].is_accepting {
                let fields = sentence
                    .bound
                    .iter()
                    .map(|&at| (identifier(&automaton.registers[at].name), Self::after(names, edge, at)));
                lines.push(format!("next(Step::Match({}));", construct("Bound", fields, "()")));
            }
            lines.extend(going.contains(&to).then(|| format!("next(Step::Run({}));", self.entered(names, edge, to))));
            lines
        });
        let item = scope.new_impl("Logic").impl_trait("Trigger").associate_type("Run", "Run");
        hot(
            item,
            "advance(key: &Key; run: &Run; event: &Event; now: i64; mut next: impl FnMut(Step<Run, Bound>)) -> Outcome",
            body,
        );
        if sentence.is_instant {
            hot(item, "is_instant() -> bool", ["true"]);
        }
    }

    fn sequel(&self, scope: &mut Scope, names: &mut Names) {
        let states = &self.automaton.states;
        let all: Vec<usize> = (0..states.len()).collect();
        self.declare(scope, names, "How far the pattern that must match has come.", &all);
        let item = scope.new_impl("Logic").impl_trait("Sequel").associate_type("Stage", "Stage");
        let body = self
            .step(names, "stage", &all, |names, edge, to| vec![format!("next({});", self.entered(names, edge, to))]);
        let arguments = "key: &Key; bound: &Self::Bound; stage: &Stage";
        hot(
            item,
            &format!("proceed({arguments}; event: &Event; now: i64; mut next: impl FnMut(Stage)) -> Outcome"),
            body,
        );

        let complete: Vec<String> = all
            .iter()
            .filter(|&&at| states[at].is_accepting)
            .map(|&at| format!("{} {{ .. }}", self.variant(at)))
            .collect();
        let is_complete = if complete.is_empty() {
            "false".into()
        } else {
            format!("matches!(stage, {})", code::alternatives(complete))
        };
        hot(item, "is_complete(stage: &Stage) -> bool", [is_complete]);
        let arm = |&at: &usize| {
            let expected: Vec<String> = states[at].expected.iter().map(|each| names.message(each)).collect();
            format!("{} => vec![{}],", self.pattern(at), expected.join(", "))
        };
        method(item, &format!("expected({arguments}) -> Vec<String>"), [block("match *stage", all.iter().map(arm))]);
    }
}
