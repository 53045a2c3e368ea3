//! A model's expressions and statements, prepared for the evaluator.

use std::ops::RangeInclusive;

use tracemon_compiler::automata::{Edge, Expr, On, Process, Variable};
use tracemon_compiler::eval::{Block, Conditions, Row, Scope, Value, Word};

use crate::system::System;

pub struct Prepared {
    pub processes: Vec<Handlers>,
    /// For each instance, its arguments.
    pub keys: Vec<Row>,
    /// For each property, its atoms.
    pub atoms: Vec<Vec<Word>>,
    /// Under `--for-any`, for each event: the checks that it may break, each with the condition for that.
    pub nevers: Vec<Vec<(usize, Word)>>,
}

/// Those of one process.
pub struct Handlers {
    /// The guard and the block of each edge.
    pub edges: Vec<(Conditions, Block)>,
    /// For each event, the edges that take or defer it.
    pub by_event: Vec<Vec<usize>>,
    /// The edge of each `do`, with where each of its arguments comes from.
    pub actions: Vec<(usize, Vec<Argument>)>,
    /// Under `--for-any`, the block that `other` runs for each edge. It keeps the edge's fields after its registers.
    pub abstract_blocks: Vec<Block>,
}

pub enum Argument {
    OfType(RangeInclusive<i64>),
    Member(Value),
}

impl Prepared {
    pub fn new(system: &System) -> Self {
        let (model, enums) = (&system.program.model, &system.program.enums);
        let keys = model
            .features
            .iter()
            .map(|each| &each.parameters)
            .chain(model.processes.iter().map(|each| &each.parameters));
        let scope = Scope::boxed(enums, keys.map(Vec::len).max().unwrap_or(0), model.shared.len());
        let words = |atoms: &[Expr]| atoms.iter().map(|atom| scope.word(atom)).collect();
        let nevers = |all: &Vec<(usize, Expr)>| all.iter().map(|(check, test)| (*check, scope.word(test))).collect();
        Self {
            processes: model
                .processes
                .iter()
                .enumerate()
                .map(|(at, process)| Handlers::new(system, at, process))
                .collect(),
            keys: system.instances.iter().map(|instance| Row::boxed(instance.arguments.iter().cloned())).collect(),
            atoms: model.properties.iter().map(|property| words(&property.atoms)).collect(),
            nevers: system.other.iter().flat_map(|other| &other.nevers).map(nevers).collect(),
        }
    }
}

impl Handlers {
    fn new(system: &System, number: usize, Process { parameters, automaton, .. }: &Process) -> Self {
        let program = &system.program;
        let scope = |more: usize| Scope::boxed(&program.enums, parameters.len(), automaton.registers.len() + more);
        let (mut by_event, mut actions, own) = (vec![Vec::new(); program.events.len()], Vec::new(), scope(0));
        for (at, edge) in automaton.edges.iter().enumerate() {
            match &edge.on {
                On::Event(event) | On::Defer(event) => by_event[event.0].push(at),
                On::Do(_, parameters, collections) => {
                    let argument = |(parameter, collection): (&Variable, &Option<Expr>)| match collection {
                        Some(collection) => Argument::Member(own.value(collection)),
                        None => Argument::OfType(parameter.ty.choices(&program.enums).expect("a checked parameter")),
                    };
                    actions.push((at, parameters.iter().zip(collections).map(argument).collect()));
                }
                On::Timeout(_) | On::End => {}
            }
        }
        let edge = |edge: &Edge| (own.conditions(&edge.guard), own.block(&edge.body));
        let of_other = system.other.iter().flat_map(|other| &other.handlers[number]).zip(&automaton.edges);
        let abstract_blocks = of_other.map(|(block, edge)| scope(system.fields(&edge.on).len()).block(block)).collect();
        Self { edges: automaton.edges.iter().map(edge).collect(), by_event, actions, abstract_blocks }
    }
}
