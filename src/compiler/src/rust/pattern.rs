//! A sentence, and the automata of its patterns: an enum with a variant for each state, which holds its registers.

use codegen::{Impl, Scope};
use tracemon_runtime::rules::Covered;

use super::Writer;
use super::code::{self, block, construct, hot, identifier, method};
use super::expr::Names;
use super::value::{Code, is_copy};
use crate::automata::{Automaton, Edge, On, Part, Rule, Sentence, State, StateId, Target, Waiting};

impl Writer<'_> {
    /// Implements the runtime's `Sentence` with whichever parts the sentence has.
    pub fn sentence(&self, scope: &mut Scope, rule: &Rule, part: &Part, sentence: &Sentence) {
        let bound = sentence.bound_variables();
        let mut names = Names::new(self, &rule.key, &bound);
        self.record(scope, "Bound", "What the left side binds.", &bound);
        self.part(scope, &mut names, part, Some(&sentence.description));
        let (has_trigger, has_history) = (!sentence.trigger.edges.is_empty(), !sentence.history.is_empty());
        let mut item = Impl::new("Logic");
        item.impl_trait("Sentence");
        for (name, is_there) in [("Run", has_trigger), ("Stage", sentence.consequent.is_some()), ("Fact", has_history)]
        {
            item.associate_type(name, if is_there { name } else { "()" });
        }
        if has_trigger {
            States { automaton: &sentence.trigger, name: "Run" }.trigger(scope, &mut item, &mut names, sentence);
        }
        if let Some(automaton) = &sentence.consequent {
            States { automaton, name: "Stage" }.consequent(scope, &mut item, &mut names);
        }
        if !sentence.obligations.probes.is_empty() {
            names.obligations(&mut item, &sentence.obligations);
        }
        if has_history {
            item.associate_const("HAS_HISTORY", "bool", "true", "");
            if sentence.can_revoke() {
                hot(&mut item, "can_revoke() -> bool", ["true".to_owned()]);
            }
            names.history(scope, &mut item, &sentence.history);
        }
        if let Some(duration) = &sentence.duration {
            item.associate_const("HAS_DURATION", "bool", "true", "");
            let signature = "within(key: &Key; bound: &Bound; now: i64) -> Outcome<Option<i64>>";
            hot(&mut item, signature, [format!("Ok(Some({}))", names.owned(duration))]);
            if let Some(constant) = duration.as_constant().filter(|_| has_history) {
                hot(&mut item, "constant_duration() -> Option<i64>", [format!("Some({})", constant.int())]);
            }
        }
        if let Some(count) = &sentence.count {
            hot(&mut item, "count(key: &Key) -> Outcome<i64>", [format!("Ok({})", names.owned(count))]);
        }
        if sentence.is_each {
            hot(&mut item, "is_each() -> bool", ["true"]);
        }
        sentence.window.iter().for_each(|window| names.window(&mut item, window));
        scope.push_impl(item);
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
        let variant = |&at: &usize| {
            let State { name, live, .. } = &self.automaton.states[at];
            (at, (name.clone(), live.iter().map(|&register| self.register(register)).collect()))
        };
        scope.raw(code::stored_enum(self.name, states.iter().map(variant)));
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
        covered: fn(usize) -> Covered,
        take: impl Fn(&mut Names, &Edge, usize) -> Vec<String>,
    ) -> [String; 2] {
        let arm = |&state: &usize| {
            let edges = self.automaton.edges.iter().filter_map(|edge| match (&edge.on, edge.to) {
                (On::Event(event), Target::State(to)) if edge.leaves(StateId(state)) => Some((*event, (edge, to.0))),
                _ => None,
            });
            let body = names.each_matching(edges, |names, (edge, to)| {
                let note = self.automaton.edges.element_offset(edge).and_then(|at| names.writer.note(covered(at)));
                code::only_if(names.all(&edge.guard), note.into_iter().chain(take(names, edge, to)).collect())
            });
            block(&format!("{} =>", self.pattern(state)), body)
        };
        [block(&format!("match *{subject}"), states.iter().map(arm)), "Ok(())".into()]
    }

    fn trigger(&self, scope: &mut Scope, item: &mut Impl, names: &mut Names, sentence: &Sentence) {
        let automaton = self.automaton;
        let going: Vec<usize> =
            (0..automaton.states.len()).filter(|&at| at == 0 || automaton.has_edges(StateId(at))).collect();
        self.declare(scope, names, "How far a match of the left side has come.", &going);
        let body = self.step(names, "run", &going, Covered::Edge, |names, edge, to| {
            let mut lines = Vec::new();
            if automaton.states[to].is_accepting {
                let fields = sentence
                    .bound
                    .iter()
                    .map(|&at| (identifier(&automaton.registers[at].name), Self::after(names, edge, at)));
                lines.push(format!("next(Advance::Match({}));", construct("Bound", fields, "()")));
            }
            lines
                .extend(going.contains(&to).then(|| format!("next(Advance::Run({}));", self.entered(names, edge, to))));
            lines
        });
        hot(
            item,
            "advance(key: &Key; run: &Run; event: &Event; now: i64; mut next: impl FnMut(Advance<Run, Bound>)) -> Outcome",
            body,
        );
        if sentence.is_instant {
            item.associate_const("IS_INSTANT", "bool", "true", "");
        }
        if !sentence.waiting.is_empty() {
            self.waiting(item, names, &sentence.waiting);
        }
    }

    fn waiting(&self, item: &mut Impl, names: &mut Names, states: &[Waiting]) {
        item.associate_const("CAN_INDEX_RUNS", "bool", "true", "");
        let count = states.iter().map(|each| each.indexes.len()).max().unwrap_or(0);
        let arm = |Waiting { state, indexes, .. }: &Waiting| {
            block(&format!("{} =>", self.pattern(state.0)), names.index_keys(Some(state.0), indexes, count))
        };
        let body = [block("match *run", states.iter().map(arm).chain(["_ => {}".into()])), "Ok(())".into()];
        method(item, "index_run(run: &Run; keys: &mut IndexKeys) -> Outcome", body);
        let probes = states.iter().flat_map(|each| each.probes.iter().map(|probe| (probe.event, (each.state, probe))));
        let mut body = names.each_matching(probes, |names, (state, probe)| {
            let lookup = names.lookup(&probe.lookup, Some(state.0), |test| format!("|_| Ok({test})"));
            code::only_if(names.all(&probe.filter), vec![lookup])
        });
        body.push("Ok(())".into());
        method(item, "find_runs(key: &Key; event: &Event; now: i64; probe: &mut Probe<Run>) -> Outcome", body);
    }

    fn consequent(&self, scope: &mut Scope, item: &mut Impl, names: &mut Names) {
        let states = &self.automaton.states;
        let all: Vec<usize> = (0..states.len()).collect();
        self.declare(scope, names, "How far the pattern that must match has come.", &all);
        let body = self.step(names, "stage", &all, Covered::Consequent, |names, edge, to| {
            vec![format!("next({});", self.entered(names, edge, to))]
        });
        let arguments = "key: &Key; bound: &Bound; stage: &Stage";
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
            let lines =
                names.writer.note(Covered::Stuck(at)).into_iter().chain([format!("vec![{}]", expected.join(", "))]);
            block(&format!("{} =>", self.pattern(at)), lines)
        };
        method(item, &format!("expected({arguments}) -> Vec<String>"), [block("match *stage", all.iter().map(arm))]);
    }
}
