//! Who has a part in each event: as the event declares it, or as a model's processes send it.

use tracemon_compiler::Program;
use tracemon_compiler::automata::{Expr, ExprKind, Party, Process, Slot, Stmt};

/// The lifeline and the class of the events that name no party.
pub const NOBODY: &str = "System";

/// One party alone, or a sender and a receiver.
pub type Passage = Vec<Party>;

/// What `process` sends and emits: each event's number, with its passage.
pub fn sent_by(program: &Program, process: &Process) -> Vec<(usize, Passage)> {
    let statements = process.automaton.edges.iter().flat_map(|edge| Stmt::all(&edge.body));
    let passage = |statement: &Stmt| {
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
    statements.filter_map(passage).collect()
}

/// The name that `expr` reads, if it is no more than that.
fn read(expr: &Expr) -> Option<ExprKind> {
    match &expr.kind {
        ExprKind::Within(_) => read(&expr.operands[0]),
        ExprKind::Read(_) => Some(expr.kind.clone()),
        _ => None,
    }
}

/// For each event, its different passages.
pub struct Parties(Vec<Vec<Passage>>);

impl Parties {
    pub fn new(program: &Program) -> Self {
        let mut all: Vec<Vec<Passage>> = vec![Vec::new(); program.events.len()];
        for (event, passage) in program.model.processes.iter().flat_map(|process| sent_by(program, process)) {
            let names = |passage: &Passage| passage.iter().map(|party| party.name.clone()).collect::<Vec<_>>();
            let Some(known) = all[event].iter_mut().find(|known| names(known) == names(&passage)) else {
                all[event].push(passage);
                continue;
            };
            known.iter_mut().zip(passage).filter(|(a, b)| a.fields != b.fields).for_each(|(a, _)| a.fields.clear());
        }
        for (passages, event) in all.iter_mut().zip(&program.events).filter(|(_, event)| !event.parties.is_empty()) {
            *passages = vec![event.parties.clone()];
        }
        Self(all)
    }

    pub fn all(&self, event: usize) -> &[Passage] {
        &self.0[event]
    }

    /// None, unless the event always takes the same way.
    pub fn only(&self, event: usize) -> &[Party] {
        if let [passage] = self.all(event) { passage } else { &[] }
    }
}
