//! `--only`: every other process becomes a mock.

use std::collections::BTreeSet;

use tracemon_compiler::automata::{
    Datum, Edge, EventId, Expr, ExprKind, Handler, On, ProcessId, Question, Slot, State, Stmt, Target, Variable,
};
use tracemon_compiler::{Sources, hint_among};

use super::flow::{Environment, Flow};
use super::{Subject, System};
use crate::found::{Place, Status};

/// The most different messages that the mocks of one process may send.
const MAX_MESSAGES: usize = 5000;

pub fn keep_only(system: &mut System, name: &str, sources: &Sources) -> Result<(), String> {
    let names = || system.program.model.processes.iter().map(|process| process.name.as_str());
    let Some(kept) = names().position(|known| known == name) else {
        let hint = hint_among(name, names());
        return Err(format!("the model has no process `{name}`; {hint}"));
    };
    let mocks: Vec<usize> = (0..system.families.len()).filter(|&process| process != kept).collect();
    let flow = Flow::new(system, false);
    let edges: Vec<Vec<Edge>> =
        mocks.iter().map(|&mock| edges(system, &flow, mock, kept, sources)).collect::<Result<_, _>>()?;
    leave_out_checks(system, &mocks, kept);
    let shared = system.program.model.shared.clone();
    for (&mock, edges) in mocks.iter().zip(edges) {
        let process = &mut system.program.model.processes[mock];
        process.automaton.states = vec![State { is_accepting: true, ..State::default() }];
        let handler = Handler { span: process.span, fairness: None, is_stale: false };
        (process.handlers, process.network) = (vec![handler; edges.len()], Default::default());
        (process.automaton.registers, process.automaton.edges) = (shared.clone(), edges);
        (process.has_states, process.setup, system.families[mock].is_mock) = (false, Vec::new(), true);
    }
    Ok(())
}

/// A mock has a `do` for each message that it could send the kept process, and after those takes whatever that one sends it.
fn edges(system: &System, flow: &Flow, mock: usize, kept: usize, sources: &Sources) -> Result<Vec<Edge>, String> {
    let (process, family) = (system.process(mock), &system.families[mock]);
    let edge = |on, guard, body, site| Edge { from: None, on, guard, body, to: Target::Stay, site };
    let constants = |values: &[Datum], variables: &[Variable]| -> Vec<Expr> {
        values.iter().zip(variables).map(|(value, each)| Expr::constant(each.ty.plain(), value.clone())).collect()
    };
    let mut edges = Vec::new();
    for instance in family.first..family.first + family.arguments.size() {
        let mut seen = BTreeSet::new();
        for source in &process.automaton.edges {
            let mut found = Vec::new();
            flow.visit(instance, source, &mut |statement, environment| {
                if let Stmt::Send(event, fields, Some((to, arguments))) = statement
                    && to.0 == kept
                {
                    found.push((*event, messages(system, flow, environment, fields, (kept, arguments))));
                }
            });
            for (event, rows) in found {
                let declared = &system.program.events[event.0];
                let rows = rows.filter(|rows| edges.len() + rows.len() <= MAX_MESSAGES).ok_or_else(|| {
                    let (place, name) = (Place::from(source.site).shown(sources), &declared.name);
                    let advice = "give its fields, or the variables that they come from, small ranges";
                    format!("{place}: a mock would have more than {MAX_MESSAGES} ways to send `{name}`; {advice}")
                })?;
                for row in rows.into_iter().filter(|row| seen.insert((event, row.clone()))) {
                    let (fields, address) = row.split_at(declared.fields.len());
                    let to = (ProcessId(kept), constants(address, &system.process(kept).parameters));
                    let own =
                        constants(&system.instances[instance].arguments, &process.parameters).into_iter().enumerate();
                    let guard =
                        own.map(|(at, value)| Expr::equal(Expr::read(&value.ty, Slot::Key(at)), value)).collect();
                    let send = Stmt::Send(event, constants(fields, &declared.fields), Some(to));
                    edges.push(edge(On::Do("mock".into(), Vec::new(), Vec::new()), guard, vec![send], source.site));
                }
            }
        }
    }
    let taken: BTreeSet<EventId> = sends(system, kept).filter(|send| send.1 == Some(mock)).map(|send| send.0).collect();
    let site = tracemon_runtime::rules::Site { rule: 0, file: process.span.file, line: sources.line(process.span) };
    edges.extend(taken.into_iter().map(|event| edge(On::Event(event), Vec::new(), Vec::new(), site)));
    Ok(edges)
}

/// Each message of one `send`: its fields, and then the arguments of its receiver.
fn messages(
    system: &System,
    flow: &Flow,
    environment: &Environment,
    fields: &[Expr],
    (to, arguments): (usize, &[Expr]),
) -> Option<Vec<Vec<Datum>>> {
    let receivers = &system.families[to].arguments;
    let apart = || {
        let mut rows = vec![Vec::new()];
        for field in fields {
            let values = flow.values(field, environment).filter(|values| values.len() * rows.len() <= MAX_MESSAGES)?;
            rows =
                rows.iter().flat_map(|row| values.iter().map(|value| [row, &[value.clone()][..]].concat())).collect();
        }
        let addresses = || (0..receivers.size()).map(|rank| receivers.parts(rank));
        Some(rows.iter().flat_map(|row| addresses().map(|address| [&row[..], &address[..]].concat())).collect())
    };
    let rows = flow.together(&[fields, arguments].concat(), environment).or_else(apart)?;
    Some(rows.into_iter().filter(|row| receivers.rank_of(&row[fields.len()..]).is_some()).collect())
}

/// The event of each `send` and `emit` of a process, with the process that it goes to.
fn sends(system: &System, process: usize) -> impl Iterator<Item = (EventId, Option<usize>)> {
    system.statements(process).into_iter().filter_map(|statement| match statement {
        Stmt::Send(event, _, to) => Some((*event, to.as_ref().map(|to| to.0.0))),
        _ => None,
    })
}

/// A mock has no states or variables, assigns no shared one, and logs only what it sends to the kept process.
fn leave_out_checks(system: &mut System, mocks: &[usize], kept: usize) {
    let shared = system.program.model.shared.len();
    let written: Vec<Slot> = (mocks.iter().flat_map(|&mock| system.statements(mock)))
        .filter_map(|each| if let Stmt::Assign { slot, .. } = each { Some(*slot) } else { None })
        .filter(|slot| matches!(slot, Slot::Register(at) if *at < shared))
        .collect();
    let lost: Vec<usize> = mocks
        .iter()
        .flat_map(|&mock| sends(system, mock))
        .filter(|send| send.1 != Some(kept))
        .map(|send| send.0.0)
        .collect();
    let mut reads_mock = |expr: &Expr| match expr.kind {
        ExprKind::Ask(Question::IsIn(process, _) | Question::Register(process, _)) => process.0 != kept,
        ExprKind::Read(slot) => written.contains(&slot),
        _ => false,
    };
    for property in &mut system.program.model.properties {
        if property.atoms.iter().any(|atom| atom.any(&mut reads_mock)) {
            property.atoms.clear();
        }
    }
    for check in &mut system.checks {
        let is_out = match check.subject {
            Subject::Rule(rule) => system.program.outline.rules[rule].events.iter().any(|event| lost.contains(event)),
            Subject::Property(property, _) => system.program.model.properties[property].atoms.is_empty(),
        };
        check.at_best = is_out.then_some(Status::LeftOut);
    }
}
