//! A machine: an enum of its states, a struct of its variables, and a `match` with an arm for each handler.

use codegen::{Impl, Scope};
use tracemon_runtime::rules::Covered;

use super::Writer;
use super::code::{self, block, construct, hot, identifier, method};
use super::emitter::Emitter;
use super::expr::Names;
use super::value::Code;
use crate::automata::{Edge, Machine, On, Part, Rule, StateId, Target};

const HANDLER: &str = "key: &Key; m: &mut Memory";

impl Writer<'_> {
    pub fn machine(&self, scope: &mut Scope, rule: &Rule, part: &Part, machine: &Machine) {
        let automaton = &machine.automaton;
        let states = scope.new_enum("State").vis("pub").derive("Clone, Copy, PartialEq, Eq, Hash");
        automaton.states.iter().for_each(|state| _ = states.new_variant(identifier(&state.name)));
        let memory = scope.new_struct("Memory").vis("pub").derive("Clone, PartialEq, Eq, Hash").field("state", "State");
        automaton
            .registers
            .iter()
            .for_each(|variable| _ = memory.field(identifier(&variable.name), self.ty(&variable.ty)));

        let variants = automaton.states.iter().map(|state| (identifier(&state.name), Vec::new()));
        scope.raw(code::stored_enum("State", variants.enumerate()));
        let variables = automaton.registers.iter().map(|variable| identifier(&variable.name));
        scope.raw(code::stored("Memory", ["state".into()].into_iter().chain(variables)));

        let mut names = Names { states: &automaton.states, ..Names::new(self, &rule.key, &[]) };
        names.registers = automaton
            .registers
            .iter()
            .map(|each| Code::place(format!("m.{}", identifier(&each.name)), &each.ty))
            .collect();
        self.part(scope, &mut names, part, None);
        let item = scope.new_impl("Logic").impl_trait("Machine").associate_type("Memory", "Memory");
        let mut writer = MachineWriter { names, machine };
        writer.first(item);
        writer.on_event(item);
        if !machine.has_states && rule.key.is_empty() {
            hot(item, "has_since() -> bool", ["false"]);
        }
        writer.timeouts(item);
        writer.end(item);
    }
}

struct MachineWriter<'w> {
    names: Names<'w>,
    machine: &'w Machine,
}

fn state(machine: &Machine, state: Option<StateId>) -> String {
    state.map_or("_".into(), |state| format!("State::{}", identifier(&machine.automaton.states[state.0].name)))
}

/// The guard of a `match` arm, and its body.
fn handler(names: &mut Names, machine: &Machine, edge: &Edge) -> (String, Vec<String>) {
    let guard = names.all(&edge.guard).map_or(String::new(), |guard| format!(" if {guard}"));
    let mut lines = vec![format!("// {}", names.writer.source_line(edge.site))];
    lines.extend(machine.automaton.edges.element_offset(edge).and_then(|at| names.writer.note(Covered::Edge(at))));
    let moves = edge.footprint().moves;
    lines.extend(moves.then(|| "let (mut next, mut moved) = (m.state, Move::Stay);".into()));
    lines.extend(names.block(&edge.body));
    lines.push(match edge.to {
        _ if moves => "m.state = next;\nOk(moved)".into(),
        Target::Stay => "Ok(Move::Stay)".into(),
        Target::End => "Ok(Move::End)".into(),
        Target::State(to) => format!("m.state = {};\nOk(Move::Enter)", state(machine, Some(to))),
    });
    (guard, lines)
}

/// A handler method's body: the clock, and a `match` in which no other arm takes anything.
fn dispatch(subject: &str, arms: impl IntoIterator<Item = String>, otherwise: &str) -> [String; 2] {
    [
        "let now = cx.now;".into(),
        block(&format!("match {subject}"), arms.into_iter().chain([format!("_ => Ok(Move::{otherwise}),")])),
    ]
}

impl MachineWriter<'_> {
    fn first(&mut self, item: &mut Impl) {
        let (machine, writer) = (self.machine, self.names.writer);
        let values = machine.automaton.registers.iter().zip(&machine.first);
        let values = values.map(|(variable, value)| {
            (identifier(&variable.name), writer.constant(value, &variable.ty.plain()).owned())
        });
        let start = state(machine, Some(StateId(0)));
        let memory = construct("Memory", [("state".into(), start.clone())].into_iter().chain(values), "");
        let setup = self.names.block(&machine.setup);
        let body = if setup.is_empty() {
            vec![format!("Ok({memory})")]
        } else {
            [vec![format!("let mut m = {memory};")], setup, vec!["Ok(m)".into()]].concat()
        };
        hot(item, "first(key: &Key) -> Outcome<Memory>", body);
        let rests = match machine.rests {
            false => "false".into(),
            true if machine.first.is_empty() => format!("m.state == {start}"),
            true => format!("m.state == {start} && self.first(key).is_ok_and(|first| *m == first)"),
        };
        hot(item, "is_at_rest(key: &Key; m: &Memory) -> bool", [rests]);
    }

    fn on_event(&mut self, item: &mut Impl) {
        let machine = self.machine;
        let edges = machine.automaton.edges.iter().filter_map(|edge| Some((edge.event()?, edge)));
        let arms = self.names.arms(edges, |names, edge| (edge.from, handler(names, machine, edge)));
        let arms = arms.into_iter().map(|arm| {
            let (from, (guard, body)) = arm.code;
            block(&format!("({}, {}){guard} =>", state(machine, from), arm.pattern), body)
        });
        let named = (!machine.named.is_empty()).then(|| self.names.writer.any_of(machine.named.iter().copied()));
        let passes = named.map(|named| format!("(_, {named}) => Ok(Move::Pass),"));
        let signature = format!("on_event({HANDLER}; event: &Event; cx: &mut Context) -> Outcome<Move>");
        hot(item, &signature, dispatch("(m.state, *event)", arms.chain(passes), "Unnamed"));
    }

    fn timeouts(&mut self, item: &mut Impl) {
        let (mut starts, mut arms) = (Vec::new(), Vec::new());
        for edge in &self.machine.automaton.edges {
            if let On::Timeout(duration) = &edge.on {
                let number = arms.len();
                let start = format!("start({number}, {});", self.names.owned(duration));
                starts.extend(code::only_if(
                    edge.from.map(|_| format!("m.state == {}", state(self.machine, edge.from))),
                    vec![start],
                ));
                let (guard, body) = handler(&mut self.names, self.machine, edge);
                arms.push(block(&format!("{number}{guard} =>"), body));
            }
        }
        if !arms.is_empty() {
            hot(item, "has_timers() -> bool", ["true"]);
            starts.push("Ok(())".into());
            hot(item, "timers(key: &Key; m: &Memory; now: i64; mut start: impl FnMut(u32, i64)) -> Outcome", starts);
            method(
                item,
                &format!("on_timeout({HANDLER}; timer: u32; cx: &mut Context) -> Outcome<Move>"),
                dispatch("timer", arms, "Pass"),
            );
        }
    }

    fn end(&mut self, item: &mut Impl) {
        if self.machine.judges_the_end() {
            method(item, "judges_the_end() -> bool", ["true"]);
        }
        let automaton = &self.machine.automaton;
        let marked = automaton.states.iter().enumerate().filter(|(_, each)| each.must_leave);
        let mut marked: Vec<String> = marked
            .map(|(at, each)| {
                format!(
                    "{} => Some(({}, {:?})),",
                    state(self.machine, Some(StateId(at))),
                    code::site(each.site),
                    each.name
                )
            })
            .collect();
        if !marked.is_empty() {
            marked.push("_ => None,".into());
            method(item, "must_leave(m: &Memory) -> Option<(Site, &str)>", [block("match m.state", marked)]);
        }
        let messages = automaton.states.iter().enumerate().filter_map(|(at, each)| {
            let message = self.names.message(each.message.as_ref()?);
            Some(format!("{} => Some({message}),", state(self.machine, Some(StateId(at)))))
        });
        let messages: Vec<String> = messages.chain(["_ => None,".into()]).collect();
        if messages.len() > 1 {
            method(
                item,
                "not_left(key: &Key; m: &Memory) -> Outcome<Option<String>>",
                [block("Ok(match m.state", messages) + ")"],
            );
        }
        let arm = |edge: &Edge| {
            let (guard, body) = handler(&mut self.names, self.machine, edge);
            block(&format!("{}{guard} =>", state(self.machine, edge.from)), body)
        };
        let arms: Vec<String> = automaton.edges.iter().filter(|edge| edge.on == On::End).map(arm).collect();
        if !arms.is_empty() {
            method(
                item,
                &format!("on_end({HANDLER}; cx: &mut Context) -> Outcome<Move>"),
                dispatch("m.state", arms, "Pass"),
            );
        }
    }
}
