//! Who has a part in each event: as the event declares it, as a model's processes send it, or as a protocol
//! that a rule follows has it.

use tracemon_compiler::Program;
use tracemon_compiler::automata::{Expr, ExprKind, Kind, Part, Party, Process, Slot, Stmt};

use super::{Spec, protocol};

/// The lifeline and the class of the events that name no party.
pub const NOBODY: &str = "System";

/// One party alone, or a sender and a receiver.
pub type Participants = Vec<Party>;

/// What the model's processes send and emit: each event's number, with its participants.
pub fn sent(program: &Program) -> impl Iterator<Item = (usize, Participants)> {
    program.model.processes.iter().flat_map(|process| sent_by(program, process))
}

fn sent_by(program: &Program, process: &Process) -> Vec<(usize, Participants)> {
    let statements = process.automaton.edges.iter().flat_map(|edge| Stmt::all(&edge.body));
    let participants = |statement: &Stmt| {
        let Stmt::Send(event, values, to) = statement else { return None };
        // An instance is known only if the event carries all of its arguments.
        let party = |name: &str, arguments: &[ExprKind]| {
            let carries = |argument: &ExprKind| values.iter().position(|value| read(value).as_ref() == Some(argument));
            Party {
                name: name.into(),
                fields: arguments.iter().map(carries).collect::<Option<_>>().unwrap_or_default(),
            }
        };
        let own: Vec<ExprKind> = (0..process.parameters.len()).map(|at| ExprKind::Read(Slot::Key(at))).collect();
        let receiver = to.as_ref().map(|(id, arguments)| {
            let arguments: Option<Vec<ExprKind>> = arguments.iter().map(read).collect();
            party(&program.model.processes[id.0].name, &arguments.unwrap_or_default())
        });
        Some((event.0, [party(&process.name, &own)].into_iter().chain(receiver).collect()))
    };
    statements.filter_map(participants).collect()
}

/// The name that `expr` reads, if it is no more than that.
fn read(expr: &Expr) -> Option<ExprKind> {
    match &expr.kind {
        ExprKind::Within(_) => read(&expr.operands[0]),
        ExprKind::Read(_) => Some(expr.kind.clone()),
        _ => None,
    }
}

/// The messages of the protocols that rules follow. Each is the event of its label.
fn of_protocols(spec: Spec) -> Vec<(usize, Participants)> {
    let mut all = Vec::new();
    let follows = |part: &Part| part.sentence().is_some_and(|sentence| sentence.kind == Kind::Follows);
    let rules = spec.program.rules.iter().filter(|rule| rule.parts.iter().any(follows));
    let sentences = rules.flat_map(|rule| &spec.rule(rule).0.sentences);
    for (analysis, id) in sentences.filter_map(|sentence| protocol::followed(spec.sources, sentence)) {
        for (message, roles) in protocol::messages(&analysis.monitors(id).unwrap_or_default()) {
            let event = spec.event(&message.label).or_else(|| spec.event(&format!("_{}", message.label)));
            all.extend(
                event.map(|event| (event, roles.map(|role| Party { name: role.into(), fields: Vec::new() }).into())),
            );
        }
    }
    all
}

/// For each event, each combination of participants that it can have.
pub struct Parties(Vec<Vec<Participants>>);

impl Parties {
    pub fn new(spec: Spec) -> Self {
        let program = spec.program;
        let mut all: Vec<Vec<Participants>> = vec![Vec::new(); program.events.len()];
        for (event, participants) in sent(program).chain(of_protocols(spec)) {
            let names =
                |participants: &Participants| participants.iter().map(|party| party.name.clone()).collect::<Vec<_>>();
            let Some(known) = all[event].iter_mut().find(|known| names(known) == names(&participants)) else {
                all[event].push(participants);
                continue;
            };
            known
                .iter_mut()
                .zip(participants)
                .filter(|(a, b)| a.fields != b.fields)
                .for_each(|(a, _)| a.fields.clear());
        }
        for (known, event) in all.iter_mut().zip(&program.events).filter(|(_, event)| !event.parties.is_empty()) {
            *known = vec![event.parties.clone()];
        }
        Self(all)
    }

    pub fn all(&self, event: usize) -> &[Participants] {
        &self.0[event]
    }

    /// The event's participants if they are always the same, and otherwise none.
    pub fn only(&self, event: usize) -> &[Party] {
        if let [participants] = self.all(event) { participants } else { &[] }
    }
}
