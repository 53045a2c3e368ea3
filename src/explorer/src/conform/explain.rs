//! Why no run logs a record: what the model could log there, which handler comes nearest, and the run up to there.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};

use tracemon_compiler::automata::{Datum, Edge, Enum, Expr, ExprKind, On, Slot, StateId, Variable};
use tracemon_compiler::eval::{Env, Fields, Outer, Row, Scope};

use super::frontier::{Frontier, is_free};
use super::graph::{Configuration, Graph, Logged};
use super::{Conformance, MAX_LAG, Stop, names};
use crate::Halt;
use crate::cover::Handler;
use crate::found::{Finding, Heading, Kind};
use crate::step::block::StateView;
use crate::step::render::Renderer;
use crate::step::replay::Replay;

/// The most configurations that an explanation looks at, the most processes that it shows, and the most states of each.
const LOOKED_AT: usize = 2000;
const PROCESSES: usize = 6;
const SITUATIONS: usize = 3;

/// The name in the heading of a [`Mismatch::run`].
pub const NO_RUN_FITS: &str = "no run fits";

/// Writes an expression as source text, given the name of each slot.
pub type Spell<'a> = &'a (dyn Fn(&Expr, &dyn Fn(Slot) -> String, &[Enum]) -> String + Sync);

pub struct Mismatch {
    pub message: String,
    /// The events that the model could log in place of the record, the most alike first.
    pub expected: Vec<String>,
    pub nearest: Option<Nearest>,
    /// For each process that has a part, the first few states that it may be in.
    pub processes: Vec<String>,
    /// A run that fits the last records before it.
    pub run: Finding,
}

pub struct Nearest {
    /// As in `Seller(0)`.
    pub actor: String,
    pub handler: Handler,
    pub obstacle: String,
}

/// How far a handler has come towards logging a record. Later is nearer.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Progress {
    InOtherState,
    Busy,
    NoMessage,
    /// So many of its conditions hold.
    Condition(usize),
    Overtaken,
    LogsOther,
    LogsLater,
    Faults,
    /// So many of the fields are right.
    Fields(usize),
}

struct Explainer<'g, 'a> {
    graph: &'g Graph<'a>,
    spell: Spell<'g>,
    wanted: &'g Logged,
}

impl Conformance<'_> {
    /// Explains why `event` has no next set. Without one, the record is no event of the model for that `cause`.
    pub(super) fn mismatch(&mut self, event: Option<u32>, cause: String) -> Result<Stop, Halt> {
        let (system, set) = (self.graph.space.system, self.sets.get(self.current));
        let could_be_logged = |event: &u32| {
            self.graph.loggers(self.graph.events.get(*event).0, Some(&self.graph.events.get(*event).1)).next().is_some()
        };
        let is_doubtful = event.filter(could_be_logged).is_some();
        if self.has_given_up && is_doubtful {
            return Ok(Stop::Incomplete(format!(
                "no run fits, unless a process is over {MAX_LAG} messages behind, which the log does not show; \
                 make each handler that takes a message `emit` an event, and log that event"
            )));
        }
        let undeclared = |at: &usize| self.graph.was_full[*at] && system.process(*at).queue.is_none();
        if let Some(process) = (0..system.families.len()).find(undeclared).filter(|_| is_doubtful) {
            let name = &system.process(process).name;
            return Ok(Stop::Incomplete(format!(
                "no run fits within the queues of {name}, which have no declared size and have held back a message that is not logged; write `queue N`"
            )));
        }
        let (all, mut expected) = (Frontier::silently(&mut self.graph, set, LOOKED_AT)?, BTreeMap::new());
        for own in all.nodes.iter().take(LOOKED_AT).map(|node| &node.configuration) {
            let steps = self.graph.steps(own.state)?;
            let firsts = steps
                .iter()
                .filter(|step| is_free(own, step))
                .filter_map(|step| Some((*step.events.first()?, step.instance())));
            for (event, instance) in firsts.chain(own.heads().map(|(_, head)| (head.event, head.instance as usize))) {
                expected.entry(self.graph.events.get(event).clone()).or_insert(instance);
            }
        }
        let near = event.map(|event| Frontier::towards(&mut self.graph, set, event)).transpose()?.unwrap_or(all);
        let recent: Vec<Frontier> = self
            .recent
            .iter()
            .map(|&(set, event)| Frontier::towards(&mut self.graph, self.sets.get(set), event))
            .collect::<Result<_, _>>()?;
        _ = system.spellings.set(self.names.spellings(system));

        let (graph, mut expected) = (&self.graph, Vec::from_iter(expected));
        let explainer = event.map(|event| Explainer { graph, spell: self.spell, wanted: graph.events.get(event) });
        let nearest = explainer.as_ref().map(|it| it.nearest(&near)).transpose()?.flatten();
        expected.sort_by_key(|it| std::cmp::Reverse(explainer.as_ref().and_then(|own| own.right_fields(&it.0))));
        let message = match &explainer {
            Some(it) if graph.loggers(it.wanted.0, None).next().is_none() => {
                let name = &system.program.events[it.wanted.0.0].name;
                format!("no handler of the model logs `{name}`; `--hide {name}` skips such records")
            }
            Some(it) => format!("no run of the model logs {} here", spelled(graph, it.wanted)),
            None => cause,
        };

        let mut involved: Vec<Option<usize>> =
            [None].into_iter().chain(nearest.iter().map(|it| Some(it.instance))).collect();
        for instance in expected.iter().map(|it| Some(it.1)) {
            involved.extend((involved.len() <= PROCESSES && !involved.contains(&instance)).then_some(instance));
        }
        let end = nearest.as_ref().map_or(0, |it| it.node);
        let run = self.run_to(&near, end, &recent, &message)?;
        let nearest = nearest.map(|Candidate { instance, edge, obstacle, .. }| Nearest {
            actor: system.name_of(instance),
            handler: Handler::new(system, (system.instances[instance].process, edge), self.sources),
            obstacle,
        });
        let heading = Heading { place: nearest.as_ref().map(|it| it.handler.place), ..run.heading.clone() };
        let (expected, processes) =
            (expected.iter().map(|it| spelled(graph, &it.0)).collect(), situations(graph, &near, end, &involved)?);
        Ok(Stop::Mismatch(Box::new(Mismatch {
            message,
            expected,
            nearest,
            processes,
            run: Finding { heading, ..run },
        })))
    }

    /// A run through the `recent` records, and on to this node of the `last` frontier.
    fn run_to(&self, last: &Frontier, mut node: usize, recent: &[Frontier], message: &str) -> Result<Finding, Halt> {
        let (mut records, mut frontier, mut earlier) = (Vec::new(), last, recent.iter().rev());
        let start = loop {
            records.extend(frontier.path(node).filter_map(|node| node.parent?.1));
            let root = &frontier.path(node).last().expect("the node itself").configuration;
            let Some(before) = earlier.next() else { break root };
            let Some(same) = before.nodes.iter().position(|it| it.survives && it.configuration == *root) else {
                break root;
            };
            (frontier, node) = (before, same);
        };
        let mut renderer = Renderer::at(&self.graph.space, self.graph.state(start.state))?;
        let steps = records.iter().rev().map(|&record| renderer.step(record)).collect::<Result<_, _>>()?;
        let is_whole = !self.has_forgotten && earlier.len() == 0;
        Ok(Finding {
            heading: Heading { name: NO_RUN_FITS.into(), ..Heading::new(Kind::Rule) },
            message: message.into(),
            start: if is_whole { renderer.start() } else { vec!["a state that fits the records before these".into()] },
            first_state: renderer.first_state(),
            steps,
            loop_start: None,
            hints: Vec::new(),
            end: renderer.situation(),
        })
    }
}

/// As in `grant(amount: 1)`.
fn spelled(graph: &Graph, (event, values): &Logged) -> String {
    let (system, declared) = (graph.space.system, &graph.space.system.program.events[event.0]);
    let field = |(&at, value): (&usize, _)| {
        format!("{}: {}", declared.fields[at].name, names::shown(system, value, &declared.fields[at].ty))
    };
    let fields: Vec<String> = graph.compared[event.0].iter().zip(values).map(field).collect();
    if fields.is_empty() { declared.name.clone() } else { format!("{}({})", declared.name, fields.join(", ")) }
}

/// What the shared variables and the `involved` instances may be; for each, what it is at the node `first` comes first.
fn situations(
    graph: &Graph,
    frontier: &Frontier,
    first: usize,
    involved: &[Option<usize>],
) -> Result<Vec<String>, Halt> {
    let mut found = vec![Vec::<String>::new(); involved.len()];
    for own in [first]
        .into_iter()
        .chain(0..frontier.nodes.len().min(LOOKED_AT))
        .map(|node| &frontier.nodes[node].configuration)
    {
        let mut lines: BTreeMap<Option<usize>, String> =
            Renderer::at(&graph.space, graph.state(own.state))?.situations().into_iter().collect();
        for (instance, known) in involved.iter().zip(&mut found) {
            let pending = own.pending.iter().filter(|it| Some(it.instance as usize) == *instance);
            let pending: Vec<String> = pending.map(|it| spelled(graph, graph.events.get(it.event))).collect();
            let name = instance.map(|it| graph.space.system.name_of(it));
            let line = match lines.remove(instance) {
                Some(line) if pending.is_empty() => Some(line),
                Some(line) => Some(format!("{line}; yet to log {}", pending.join(", "))),
                None if pending.is_empty() => name.map(|name| format!("{name}: no message waits")),
                None => name.map(|name| format!("{name}: yet to log {}", pending.join(", "))),
            };
            known.extend(line.filter(|line| known.len() < SITUATIONS && !known.contains(line)));
        }
    }
    let alternatives = |lines: Vec<String>| {
        lines.into_iter().enumerate().map(|(at, line)| if at == 0 { line } else { format!("or {line}") })
    };
    Ok(found.into_iter().flat_map(alternatives).collect())
}

struct Candidate {
    progress: Progress,
    node: usize,
    instance: usize,
    edge: usize,
    obstacle: String,
}

impl Explainer<'_, '_> {
    /// How many fields an event has as the record does, if it is of the same kind.
    fn right_fields(&self, (event, values): &Logged) -> Option<usize> {
        (*event == self.wanted.0)
            .then(|| values.iter().zip(&self.wanted.1).filter(|(own, wanted)| own == wanted).count())
    }

    fn nearest(&self, frontier: &Frontier) -> Result<Option<Candidate>, Halt> {
        let (graph, (kind, fields), mut best) = (self.graph, self.wanted, None::<Candidate>);
        let mut handlers: BTreeSet<(usize, usize)> = graph.loggers(*kind, Some(fields)).collect();
        if handlers.is_empty() {
            handlers.extend(graph.loggers(*kind, None));
        }
        for (node, own) in frontier.nodes.iter().map(|node| &node.configuration).enumerate().take(LOOKED_AT) {
            let replay = Replay::at(&graph.space, graph.state(own.state))?;
            for &(instance, edge) in &handlers {
                let (progress, obstacle) = self.obstacle(own, &replay, instance, edge);
                if best.as_ref().is_none_or(|best| progress > best.progress) {
                    best = Some(Candidate { progress, node, instance, edge, obstacle });
                }
            }
        }
        Ok(best)
    }

    /// What a step that logs these `events` has got wrong.
    fn compared(&self, events: &[Logged]) -> (Progress, String) {
        let Some(first) = events.first() else { return (Progress::LogsOther, "it would log nothing here".into()) };
        let (graph, shown) = (self.graph, spelled(self.graph, first));
        match self.right_fields(first) {
            _ if events.contains(self.wanted) => (Progress::LogsLater, format!("it would log {shown} first")),
            Some(right) => {
                let (system, fields) = (graph.space.system, &graph.space.system.program.events[first.0.0].fields);
                let all =
                    graph.compared[first.0.0].iter().map(|&at| &fields[at]).zip(first.1.iter().zip(&self.wanted.1));
                let differences =
                    all.filter(|(_, (own, wanted))| own != wanted).map(|(Variable { name, ty }, (own, wanted))| {
                        format!(
                            "`{name}` is {}, not {}",
                            names::shown(system, own, ty),
                            names::shown(system, wanted, ty)
                        )
                    });
                (
                    Progress::Fields(right),
                    format!("it would log {shown}: {}", differences.collect::<Vec<_>>().join(", and ")),
                )
            }
            None => (Progress::LogsOther, format!("it would log {shown} instead")),
        }
    }

    fn obstacle(&self, own: &Configuration, replay: &Replay, instance: usize, number: usize) -> (Progress, String) {
        let (graph, space) = (self.graph, &self.graph.space);
        let (system, state) = (space.system, &replay.state[..]);
        let process = system.process_of(instance);
        let (edge, at) = (&process.automaton.edges[number], space.layout.state_of(instance, state));
        let pending: Vec<_> = own.pending.iter().filter(|it| it.instance as usize == instance).collect();
        if let Some(head) = pending.first() {
            let events: Vec<Logged> = pending.iter().map(|it| graph.events.get(it.event).clone()).collect();
            return match self.compared(&events) {
                near @ (Progress::LogsLater | Progress::Fields(_), _) if head.edge as usize == number => near,
                _ => (
                    Progress::Busy,
                    format!("{} has yet to log {}", system.name_of(instance), spelled(graph, &events[0])),
                ),
            };
        } else if !edge.leaves(StateId(at)) {
            return (
                Progress::InOtherState,
                format!("{} is in {}", system.name_of(instance), process.automaton.states[at].name),
            );
        }
        let ways = replay.transitions().iter().filter(|it| (it.instance, it.edge) == (instance, Some(number)));
        let ways = ways.map(|way| match &way.fault {
            Some(fault) => (Progress::Faults, format!("it would fault: {fault}")),
            None => self.compared(&Graph::logged(space, &graph.compared, &way.effects)),
        });
        let ran = ways.rev().max_by_key(|it| it.0);
        let tried = self
            .triggers(instance, edge, state)
            .into_iter()
            .map(|(fields, sender)| self.failed_condition(instance, edge, state, &fields, sender));
        // With the record's own values as its arguments, a failed condition says more than a step with others.
        let failed = tried
            .max_by_key(|it| it.0)
            .filter(|it| ran.is_none() || matches!((it.0, &edge.on), (Progress::Condition(_), On::Do(..))));
        failed.or(ran).unwrap_or_else(|| match edge.on {
            On::Event(event) => {
                (Progress::NoMessage, format!("no `{}` waits for it", system.program.events[event.0].name))
            }
            _ => (Progress::Condition(0), "its condition holds for none of its arguments".into()),
        })
    }

    /// The waiting messages that an edge could take, with their senders; or for a `do`, the record's fields of the same names.
    fn triggers(&self, instance: usize, edge: &Edge, state: &[u64]) -> Vec<(Vec<Datum>, Option<usize>)> {
        let (space, (kind, values)) = (&self.graph.space, self.wanted);
        let (system, mut all) = (space.system, Vec::new());
        if let On::Do(_, parameters, _) = &edge.on {
            let fields =
                || self.graph.compared[kind.0].iter().map(|&at| &system.program.events[kind.0].fields[at]).zip(values);
            let value = |it: &Variable| {
                fields()
                    .find(|(field, _)| field.name == it.name && field.ty.plain() == it.ty.plain() && it.ty.is_scalar())
            };
            return Vec::from_iter(
                parameters.iter().map(|it| Some(value(it)?.1.clone())).collect::<Option<_>>().map(|all| (all, None)),
            );
        }
        for &(channel, pair) in &system.instances[instance].inbox {
            let queues = &space.layout.channels[channel];
            let own =
                queues.messages(state, pair).filter(|it| edge.on == On::Event(system.channels[channel].events[it.1]));
            all.extend(
                own.map(|message| (queues.fields(state, message, &space.values), Some(system.sender((channel, pair))))),
            );
        }
        all
    }

    /// The first condition of an edge that is false, with the values that it reads.
    fn failed_condition(
        &self,
        instance: usize,
        edge: &Edge,
        state: &[u64],
        fields: &[Datum],
        sender: Option<usize>,
    ) -> (Progress, String) {
        let (space, own) = (&self.graph.space, &self.graph.space.system.instances[instance]);
        let (system, choices, packed) = (space.system, RefCell::default(), Fields::new(fields));
        let (process, world) =
            (system.process(own.process), Outer::World(&StateView { space, state, choices: &choices, sender }));
        let registers = Row::boxed((0..process.automaton.registers.len()).map(|at| space.register(own, at, state)));
        let env = Env { key: &space.prepared.keys[instance], fields: &packed.get(), outer: &world, ..Env::EMPTY };
        let scope = Scope::boxed(&system.program.enums, process.parameters.len(), process.automaton.registers.len());
        let value = |expr: &Expr| scope.value(expr).owned(&env, &registers).ok();
        let mut conditions = edge.guard.iter().cloned().flat_map(Expr::conjuncts).enumerate();
        let Some((passed, condition)) = conditions.find(|(_, condition)| value(condition) != Some(true.into())) else {
            return (
                Progress::Overtaken,
                "an earlier handler takes the message, another message is ahead of it, or a queue is full".into(),
            );
        };
        let name = |slot| match slot {
            Slot::Key(at) => process.parameters[at].name.clone(),
            Slot::Field(at) => system.fields(&edge.on)[at].name.clone(),
            Slot::Register(at) => process.automaton.registers[at].name.clone(),
            _ => "_".into(),
        };
        let (text, mut values) = (|expr: &Expr| (self.spell)(expr, &name, system.shown_enums()), Vec::new());
        each_place(&condition, &mut |place| {
            let shown =
                value(place).map(|it| format!("{} is {:#}", text(place), it.shown(&place.ty, system.shown_enums())));
            values.extend(shown.filter(|shown| !values.contains(shown)));
        });
        let condition =
            if condition.asks(|_| true) { "its condition".into() } else { format!("`{}`", text(&condition)) };
        let values = if values.is_empty() { String::new() } else { format!(": {}", values.join(", and ")) };
        (Progress::Condition(passed), format!("{condition} is false{values}"))
    }
}

/// Shows `visit` each variable, field and entry that `expr` reads, but for those that depend on a quantifier.
fn each_place(expr: &Expr, visit: &mut impl FnMut(&Expr)) {
    if matches!(expr.kind, ExprKind::Read(_) | ExprKind::Index | ExprKind::Part(_))
        && !expr.reads(|slot| matches!(slot, Slot::Local(_)))
    {
        visit(expr);
    } else {
        expr.operands.iter().for_each(|operand| each_place(operand, visit));
    }
}
