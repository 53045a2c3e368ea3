//! A rule's automata: for a sentence, the one that finds its left side, joined to one for what it then demands.

use tracemon_compiler::automata::{
    Automaton, Comparison, Edge, EventId, Expr, ExprKind, ObligationTable, On, Part, PartKind, Rule, Sentence, Slot,
    StateId, Target, Variable,
};
use tracemon_compiler::syntax::{self, Obligation, Pattern};
use tracemon_runtime::rules::{Clause, Covered, Taken};

use super::graph::{Graph, Shape};
pub use super::machine::of_process;
use super::machine::{self, transition};
use super::spelling::Speller;
use super::{Label, Panel, Spec, Tone};

/// One panel for each sentence, or the machine's. `taken` has what a check has noted for each of them.
pub fn of_rule(spec: Spec, rule: &Rule, taken: Option<&[Taken]>) -> Vec<Panel<Graph>> {
    let source = spec.rule(rule).0;
    let panel = |(at, part): (usize, &Part)| {
        let taken = taken.map(|taken| &taken[at]);
        let mut drawing = Drawing { spec, rule, part, bound: Vec::new(), taken, graph: Graph::default() };
        let remark = match &part.kind {
            PartKind::Machine(machine) => return machine::of_rule(spec, rule, machine, taken),
            PartKind::Sentence(sentence) => drawing.sentence(sentence, &source.sentences[at]),
        };
        Panel { remark, ..Panel::of_sentence(spec, rule, at, drawing.graph) }
    };
    rule.parts.iter().enumerate().map(panel).collect()
}

pub(super) fn violation(graph: &mut Graph) -> usize {
    graph.add(Shape::State, Label::new("violation").toned(Tone::Bad))
}

struct Drawing<'a> {
    spec: Spec<'a>,
    rule: &'a Rule,
    part: &'a Part,
    bound: Vec<Variable>,
    taken: Option<&'a Taken>,
    graph: Graph,
}

impl Drawing<'_> {
    /// Whether the check has covered any of `marks`. `None` if there was no check.
    fn has(&self, marks: impl IntoIterator<Item = Covered>) -> Option<bool> {
        self.taken.map(|taken| marks.into_iter().any(|mark| taken.count(mark) > 0))
    }

    fn state(&mut self, name: &str) -> usize {
        self.graph.add_state(name, false)
    }

    fn met(&mut self, name: &str) -> usize {
        self.graph.add(Shape::Accepting, Label::new(name).toned(Tone::Good))
    }

    fn connect(&mut self, from: usize, to: usize, label: Label, taken: Option<bool>) {
        let tone = if self.graph.nodes[to].name.tone == Tone::Bad { Tone::Bad } else { Tone::Plain };
        self.graph.connect(from, to, label.toned(tone).covered(taken));
    }

    /// `event` under the name `shown`, with its tests and the registers that it sets.
    fn label(&self, event: EventId, shown: &str, tests: &[Expr], registers: &[Variable], edge: Option<&Edge>) -> Label {
        let fields = &self.spec.program.events[event.0].fields;
        let name = |slot| match slot {
            Slot::Field(at) => format!("{shown}.{}", fields[at].name),
            Slot::Key(at) => self.rule.key[at].name.clone(),
            Slot::Bound(at) => self.bound[at].name.clone(),
            Slot::Register(at) | Slot::Local(at) => registers[at].name.clone(),
        };
        // `per` says already that a field of the key's name is the key.
        let is_implied = |test: &&Expr| match &test.operands[..] {
            [
                Expr { kind: ExprKind::Read(Slot::Field(field)), .. },
                Expr { kind: ExprKind::Read(Slot::Key(key)), .. },
            ] => test.kind == ExprKind::Compare(Comparison::Equal) && fields[*field].name == self.rule.key[*key].name,
            _ => false,
        };
        let speller = Speller { enums: &self.spec.program.enums, name: &name };
        let guard: Vec<String> =
            tests.iter().filter(|test| !is_implied(test)).map(|test| speller.spelled(test, tests.len() > 1)).collect();
        let stored = |(at, register): (usize, &Variable)| {
            Some(format!("{} = {}", register.name, speller.spelled(edge?.binding(at)?, false)))
        };
        let actions: Vec<String> = registers.iter().enumerate().filter_map(stored).collect();
        transition(shown, &guard, &actions)
    }

    /// Adds the edges of `automaton`. `nodes` has for each state the node that edges leave, and those that they lead to.
    fn edges(&mut self, automaton: &Automaton, nodes: &[(usize, Vec<usize>)], mark: fn(usize) -> Covered) {
        let seen = self.part.routes.iter().filter(|route| !route.only_creates).count();
        // Edges that differ only in their event, and that every event has, are those of `any`.
        let mut groups: Vec<((usize, usize, Label), Vec<_>)> = Vec::new();
        for (at, edge) in automaton.edges.iter().enumerate() {
            let (Some(from), On::Event(event), Target::State(to)) = (edge.from, &edge.on, edge.to) else { continue };
            let way = (from.0, to.0, self.label(*event, "any", &edge.guard, &automaton.registers, Some(edge)));
            match groups.iter_mut().rev().take_while(|group| group.0.0 == from.0).find(|group| group.0 == way) {
                Some(group) => group.1.push((at, *event)),
                None => groups.push((way, vec![(at, *event)])),
            }
        }
        for ((from, to, as_any), edges) in groups {
            let own = |&(at, event): &(usize, EventId)| {
                let (edge, name) = (&automaton.edges[at], &self.spec.program.events[event.0].name);
                (self.label(event, name, &edge.guard, &automaton.registers, Some(edge)), self.has([mark(at)]))
            };
            let labels: Vec<(Label, Option<bool>)> =
                if edges.len() >= seen && seen == self.spec.program.events.len().max(3) {
                    vec![(as_any, self.has(edges.iter().map(|edge| mark(edge.0))))]
                } else {
                    edges.iter().map(own).collect()
                };
            for (label, taken) in labels {
                nodes[to].1.iter().for_each(|&target| self.connect(nodes[from].0, target, label.clone(), taken));
            }
        }
    }

    /// A remark that names the events which the sentence sees, unless it sees them all.
    fn seen_events(&self) -> String {
        let (events, all) = (self.part.events(), &self.spec.program.events);
        if events.len() == all.len() {
            return String::new();
        }
        let names: Vec<&str> = events.iter().map(|event| all[event.0].name.as_str()).collect();
        format!("It sees only {}.", names.join(", "))
    }

    fn follows(&mut self, automaton: &Automaton) -> String {
        let nodes = automaton.states.iter().map(|state| self.graph.add_state(&state.name, state.is_accepting));
        let nodes: Vec<_> = nodes.map(|node| (node, vec![node])).collect();
        self.graph.enter_at(0);
        self.edges(automaton, &nodes, Covered::Consequent);
        format!(
            "An event without an edge is a violation, and so is the end of the trace halfway. {}",
            self.seen_events()
        )
    }

    /// Draws the sentence, and returns the remark for its panel.
    fn sentence(&mut self, sentence: &Sentence, source: &syntax::Sentence) -> String {
        self.bound = sentence.bound_variables();
        let matched = match (&source.obligation, &sentence.consequent) {
            (Obligation::Follows, Some(automaton)) => return self.follows(automaton),
            (Obligation::Require(required), _) => return self.require(sentence, source, required),
            (Obligation::AtMost(count, window), _) => {
                let (count, window) = (self.spec.text(count.span), self.spec.text(window.span));
                self.window(sentence, source, "Counting", [format!("n != {count}"), format!("n == {count}")]);
                return format!("n is the number of such events in the last {window}, before this one.");
            }
            (Obligation::Over(window, name, condition), _) => {
                self.window(sentence, source, "Holding", [self.spec.text(condition.span), "else".into()]);
                return format!(
                    "{} holds such events of the last {}. Nothing more is reported until the condition has held again.",
                    name.text,
                    self.spec.text(window.span)
                );
            }
            (_, Some(consequent)) => self.next(consequent),
            (Obligation::Expect(_), _) => self.expect(&sentence.obligations, source),
            (Obligation::Forbid(_), _) => self.forbid(&sentence.obligations, source),
            _ => violation(&mut self.graph),
        };
        let trigger = &sentence.trigger;
        let node = |(at, state): (usize, &tracemon_compiler::automata::State)| {
            let own = (at == 0 || trigger.has_edges(StateId(at))).then(|| self.state(&state.name));
            (own.unwrap_or(matched), own.into_iter().chain(state.is_accepting.then_some(matched)).collect())
        };
        let nodes: Vec<(usize, Vec<usize>)> = trigger.states.iter().enumerate().map(node).collect();
        self.graph.enter_at(nodes[0].0);
        self.edges(trigger, &nodes, Covered::Edge);
        let each = if source.is_each { " An event meets only the oldest run that waits for it." } else { "" };
        format!("A run may start at any event.{each} {}", self.seen_events())
    }

    fn next(&mut self, consequent: &Automaton) -> usize {
        let (met, mut nodes, mut waiting) = (self.met("met"), Vec::new(), Vec::new());
        for (at, state) in consequent.states.iter().enumerate() {
            let name = if at == 0 { "Waiting".into() } else { format!("Waiting {}", waiting.len() + 1) };
            let node = if state.is_accepting { met } else { self.state(&name) };
            waiting.extend((node != met).then_some((at, node)));
            nodes.push((node, vec![node]));
        }
        self.edges(consequent, &nodes, Covered::Consequent);
        let broken = if waiting.is_empty() { met } else { violation(&mut self.graph) };
        for (state, node) in waiting {
            let label = Label::code(["any other event,", "or the end"], 30);
            self.connect(node, broken, label, self.has([Covered::Stuck(state)]));
        }
        nodes[0].0
    }

    fn probes(&mut self, table: &ObligationTable, clause: Clause, from: usize, to: impl FnOnce(&mut Self) -> usize) {
        let probes: Vec<_> = table.probes.iter().enumerate().filter(|(_, probe)| probe.clause == clause).collect();
        let to = if probes.is_empty() { return } else { to(self) };
        for (at, probe) in probes {
            let (tests, name) =
                ([&probe.filter[..], &probe.lookup.test].concat(), &self.spec.program.events[probe.event.0].name);
            self.connect(from, to, self.label(probe.event, name, &tests, &[], None), self.has([Covered::Probe(at)]));
        }
    }

    fn timeout(&self, source: &syntax::Sentence) -> Option<Label> {
        source.within.as_ref().map(|within| Label::new(format!("timeout {}", self.spec.text(within.span))))
    }

    fn expect(&mut self, table: &ObligationTable, source: &syntax::Sentence) -> usize {
        let open = self.state("Waiting");
        self.probes(table, Clause::Target, open, |this| this.met("met"));
        self.probes(table, Clause::Unless, open, |this| this.met("cancelled"));
        let broken = violation(&mut self.graph);
        self.probes(table, Clause::Limit, open, |_| broken);
        let label = self.timeout(source).unwrap_or(Label::new("end of the trace"));
        self.connect(open, broken, label, self.has([Covered::Overdue]));
        open
    }

    fn forbid(&mut self, table: &ObligationTable, source: &syntax::Sentence) -> usize {
        let open = self.state("Forbidding");
        self.probes(table, Clause::Target, open, |this| violation(&mut this.graph));
        if source.limit.is_some() || source.within.is_some() {
            let lifted = self.met("lifted");
            self.probes(table, Clause::Limit, open, |_| lifted);
            self.timeout(source).into_iter().for_each(|label| self.connect(open, lifted, label, None));
        }
        open
    }

    /// Whether the left side has matched more often than the sentence was broken.
    fn has_passed(&self, sentence: &Sentence) -> Option<bool> {
        let matches =
            |taken: &Taken| (0..sentence.trigger.edges.len()).map(|at| taken.count(Covered::Edge(at))).sum::<u64>();
        self.taken.map(|taken| matches(taken) > taken.count(Covered::Broken))
    }

    fn quoted(&self, pattern: &Pattern) -> Label {
        Label::code([self.spec.text(pattern.span)], 36)
    }

    fn require(&mut self, sentence: &Sentence, source: &syntax::Sentence, required: &Pattern) -> String {
        let (barred, allowed, broken) = (self.state("Not allowed"), self.state("Allowed"), violation(&mut self.graph));
        self.graph.enter_at(barred);
        self.connect(barred, allowed, self.quoted(required), self.has([Covered::Granted]));
        self.connect(barred, broken, self.quoted(&source.left), self.has([Covered::Broken]));
        self.connect(allowed, allowed, self.quoted(&source.left), self.has_passed(sentence));
        source
            .unless
            .iter()
            .for_each(|unless| self.connect(allowed, barred, self.quoted(unless), self.has([Covered::Revoked])));
        self.timeout(source).into_iter().for_each(|label| self.connect(allowed, barred, label, None));
        let names: Vec<&str> = self.bound.iter().map(|name| name.name.as_str()).collect();
        if names.is_empty() { String::new() } else { format!("There is one for each {}.", names.join(" and ")) }
    }

    /// `at most` and `over`: one state, which each event stays in under the first guard, and leaves under the second.
    fn window(&mut self, sentence: &Sentence, source: &syntax::Sentence, state: &str, [stays, breaks]: [String; 2]) {
        let (state, broken, event) = (self.state(state), violation(&mut self.graph), self.spec.text(source.left.span));
        self.graph.enter_at(state);
        self.connect(state, state, transition(&event, &[stays], &[]), self.has_passed(sentence));
        self.connect(state, broken, transition(&event, &[breaks], &[]), self.has([Covered::Broken]));
    }
}
