//! Scribble protocols: as they are written, as sequence diagrams; and each role's automaton.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::path::{Component, Path, PathBuf};

use tracemon_compiler::automata::{State, position_or_push};
use tracemon_compiler::scribble::syntax::{Block, Interrupt, Statement, StatementKind};
use tracemon_compiler::scribble::{self, Analysis, Direction, Options, ProtocolId, RoleMachine};
use tracemon_compiler::syntax::{Name, PatternKind, Sentence};
use tracemon_compiler::{Loader, Source, Sources};

use super::graph::Graph;
use super::sequence::COLUMNS;
use super::{Item, Label, Panel, Sequence, Tone};

/// The files that a compilation has read already. Those of a compiled-in monitor are nowhere else.
struct Known<'a>(&'a Sources);

impl Loader for Known<'_> {
    fn load(&mut self, from: &Source, path: &str) -> Result<Source, String> {
        let whole = Path::new(&from.path).with_file_name(path);
        let tail: PathBuf = Path::new(path).components().filter(|part| matches!(part, Component::Normal(_))).collect();
        let find = |test: &dyn Fn(&Path) -> bool| self.0.files.iter().find(|file| test(Path::new(&file.path)));
        find(&|file| file == whole)
            .or_else(|| find(&|file| file.ends_with(&tail)))
            .cloned()
            .ok_or("it has not been read".into())
    }
}

/// The protocol that the sentence follows, if it follows one.
pub fn followed(sources: &Sources, sentence: &Sentence) -> Option<(Analysis, ProtocolId)> {
    let PatternKind::Protocol(name, path, _) = &sentence.left.kind else { return None };
    let root = Known(sources).load(&sources.files[path.span.file as usize], &path.text).ok()?;
    let analysis = scribble::read(root, &mut Known(sources), &Options::default());
    let id = analysis.protocol(&name.text)?;
    Some((analysis, id))
}

/// Each message of the roles, with its sender and its receiver. A local protocol has only one side of each.
pub fn messages(machines: &[RoleMachine]) -> Vec<(&scribble::Signature, [&str; 2])> {
    let (mut all, mut seen) = (Vec::new(), HashSet::new());
    for RoleMachine { role, actions, .. } in machines {
        for (action, peer) in actions.iter().flat_map(|action| action.peers.iter().map(move |peer| (action, peer))) {
            let ends = match action.direction {
                Direction::Send | Direction::Request => [role.as_str(), peer],
                Direction::Receive | Direction::Accept => [peer, role.as_str()],
                Direction::Disconnect => continue,
            };
            all.extend(Some((&action.message, ends)).filter(|&message| seen.insert(message)));
        }
    }
    all
}

/// For each state, the number of its class of bisimilar ones, in the order of their first members. Each call of a
/// protocol has states of its own, which a picture is better without; two branches that start alike stay apart.
fn classes(machine: &RoleMachine) -> Vec<usize> {
    // A chain needs a round for each state. One that is longer than this is left as it is.
    const MAX_ROUNDS: usize = 100;
    let states = &machine.automaton.states;
    let (mut names, mut classes) = (HashMap::new(), vec![0; states.len()]);
    let mut letters: Vec<Vec<(usize, usize)>> = vec![Vec::new(); states.len()];
    for (from, own) in letters.iter_mut().enumerate() {
        for (action, to) in machine.moves(from) {
            let next = names.len();
            own.push((*names.entry(action.to_string()).or_insert(next), to));
        }
    }
    for _ in 0..MAX_ROUNDS {
        let mut numbers = HashMap::new();
        let refine = |(state, own): (&State, &Vec<(usize, usize)>)| {
            let (next, moves) = (numbers.len(), own.iter().map(|&(letter, to)| (letter, classes[to])));
            *numbers.entry((state.is_accepting, moves.collect::<BTreeSet<_>>())).or_insert(next)
        };
        let refined: Vec<usize> = states.iter().zip(&letters).map(refine).collect();
        if std::mem::replace(&mut classes, refined) == classes {
            return classes;
        }
    }
    (0..states.len()).collect()
}

pub fn automaton(protocol: &str, machine: &RoleMachine) -> Panel<Graph> {
    let (mut graph, classes, mut firsts) = (Graph::default(), classes(machine), Vec::new());
    for (at, state) in machine.automaton.states.iter().enumerate() {
        if classes[at] == firsts.len() {
            graph.add_state(&firsts.len().to_string(), state.is_accepting);
            firsts.push(at);
        }
    }
    graph.enter_at(0);
    for (from, &first) in firsts.iter().enumerate() {
        let mut seen = BTreeSet::new();
        for (name, to) in machine.moves(first).map(|(action, to)| (action.to_string(), classes[to])) {
            if seen.insert((name.clone(), to)) {
                graph.connect(from, to, Label::new(name));
            }
        }
    }
    let remark = "B!m sends m to B, and B?m receives it from B.".into();
    Panel { remark, ..Panel::new(format!("role {} of {protocol}", machine.role), graph) }
}

/// The protocols, and after them those that they call, each once.
pub fn sequences(analysis: &Analysis, mut ids: Vec<ProtocolId>) -> Vec<Panel<Sequence>> {
    let mut panels = Vec::new();
    while let Some(&id) = ids.get(panels.len()) {
        let protocol = analysis.modules.protocol(id);
        for callee in protocol.calls().filter_map(|call| analysis.modules.callee(id, call)) {
            position_or_push(&mut ids, callee);
        }
        let mut chart = Chart { analysis, id, sequence: Sequence::default() };
        protocol.roles.iter().for_each(|role| _ = chart.role(&role.item));
        chart.sequence.items = chart.block(&protocol.body);
        let parameters: Vec<&str> = protocol.parameters.iter().map(|parameter| &*parameter.1.item.text).collect();
        let parameters = if parameters.is_empty() { String::new() } else { format!("<{}>", parameters.join(", ")) };
        let at = protocol.at.as_ref().map(|role| format!(" at {}", role.text)).unwrap_or_default();
        panels.push(Panel::new(format!("protocol {}{parameters}{at}", protocol.name.text), chart.sequence));
    }
    panels
}

struct Chart<'a> {
    analysis: &'a Analysis,
    id: ProtocolId,
    sequence: Sequence,
}

impl Chart<'_> {
    /// A role may go by two names.
    fn role(&mut self, name: &Name) -> usize {
        let protocol = self.analysis.modules.protocol(self.id);
        self.sequence.lifeline(protocol.role(&name.text).map_or(name, |at| &protocol.roles[at].item).text.clone())
    }

    fn message(&mut self, from: &Name, to: &Name, text: &str) -> Item {
        Item::Message { from: self.role(from), to: self.role(to), label: Label::code([text], COLUMNS) }
    }

    fn block(&mut self, block: &Block) -> Vec<Item> {
        block.statements.iter().flat_map(|statement| self.statement(statement)).collect()
    }

    fn operands(&mut self, blocks: &[Block], first: &str, others: &str) -> Vec<(String, Vec<Item>)> {
        let guards = [first].into_iter().chain(std::iter::repeat(others));
        guards.zip(blocks).map(|(guard, block)| (guard.into(), self.block(block))).collect()
    }

    /// In a global protocol, an interrupt goes to all the other roles of the block.
    fn interrupt(&mut self, Interrupt { messages, by, to, .. }: &Interrupt, body: &Block) -> Item {
        let mut others: Vec<&Name> = to.iter().collect();
        for role in body.flattened().into_iter().flat_map(Statement::roles).filter(|_| to.is_empty()) {
            let is_new = [by].iter().chain(&others).all(|known| known.text != role.text);
            others.extend(is_new.then_some(role));
        }
        let text = messages.iter().map(ToString::to_string).collect::<Vec<_>>().join(" or ");
        let items = others.into_iter().map(|other| self.message(by, other, &text)).collect();
        Item::framed("break", format!("{} interrupts, at any time", by.text), items)
    }

    fn statement(&mut self, statement: &Statement) -> Vec<Item> {
        vec![match &statement.kind {
            StatementKind::Transfer { message, from, to } => {
                return to.iter().map(|to| self.message(from, to, &message.to_string())).collect();
            }
            StatementKind::Connect { message, from, to } => self.message(
                from,
                to,
                &format!("«connect» {}", message.as_ref().map(ToString::to_string).unwrap_or_default()),
            ),
            StatementKind::Disconnect(from, to) => self.message(from, to, "«disconnect»"),
            StatementKind::Choice { at, branches } => {
                let mut operands = self.operands(branches, &format!("{} chooses", at.text), "or");
                let is_optional = operands.len() == 2 && operands.pop_if(|last| last.1.is_empty()).is_some();
                Item::fragment(if is_optional { "opt" } else { "alt" }, operands)
            }
            StatementKind::Par(branches) => Item::fragment("par", self.operands(branches, "", "")),
            StatementKind::Rec { label, body } => Item::framed("loop", &label.text, self.block(body)),
            StatementKind::Continue(label) => Item::note(format!("continue {}", label.text), Tone::Plain),
            StatementKind::Do(_) => {
                let call = self.analysis.sources.condensed(statement.span);
                Item::Reference(Label::new(call.strip_prefix("do").unwrap_or(&call).trim_end_matches(';').trim()))
            }
            StatementKind::Interruptible { body, interrupts, .. } => {
                let mut items = self.block(body);
                items.extend(interrupts.iter().map(|interrupt| self.interrupt(interrupt, body)));
                Item::framed("seq", "interruptible", items)
            }
        }]
    }
}
