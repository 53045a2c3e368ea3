//! Steps and states as JSON, for a test harness to replay.

use serde_json::{Map, Value, json};
use tracemon_compiler::automata::{Datum, EventId, On, Type, Variable};

use super::block::Effect;
use super::interpreter::{Fate, Transition, Trigger};
use crate::Space;
use crate::domain::Domain;
use crate::system::System;

/// A map with more possible keys than this lists only those whose values have changed.
const MAX_KEYS: usize = 256;

fn value(system: &System, datum: &Datum, ty: &Type) -> Value {
    let (shown, inner) = (|| datum.shown(ty, system.shown_enums()).to_string(), |datum, ty| value(system, datum, ty));
    match (ty, datum) {
        (Type::Bool, _) => json!(datum.int() != 0),
        (Type::Symmetric(_), Datum::Int(0)) => Value::Null,
        (Type::Symmetric(_), _) => shown().parse::<u64>().map_or_else(|_| json!(shown()), |number| json!(number)),
        (Type::Int | Type::Range(..) | Type::Hex, _) => json!(datum.int()),
        (_, Datum::Float(number)) => json!(number.get()),
        (Type::Optional(ty), _) => datum.parts().first().map_or(Value::Null, |datum| inner(datum, ty)),
        (Type::Tuple(parts), _) => {
            let values = datum.parts().iter().zip(parts).map(|(datum, ty)| inner(datum, ty));
            match ty.record() {
                Some(record) => Value::Object(record.fields.iter().cloned().zip(values).collect()),
                None => values.collect(),
            }
        }
        (Type::Set(member) | Type::List(member), _) => datum.members().map(|datum| inner(datum, member)).collect(),
        (Type::Map(key, ty), Datum::Map(map)) => {
            let keys: Vec<Datum> = match Domain::of(key, &system.program.enums, MAX_KEYS) {
                Some(all) => all.members().collect(),
                None => map.iter().cloned().collect(),
            };
            let entry =
                |own: &Datum| (own.shown(key, system.shown_enums()).to_string(), value(system, map.get(own), ty));
            Value::Object(keys.iter().map(entry).collect())
        }
        _ => json!(shown()),
    }
}

/// Unlike `json!`, this does not copy the values.
fn object<const N: usize>(members: [(&str, Value); N]) -> Value {
    Value::Object(members.into_iter().map(|(name, value)| (name.into(), value)).collect())
}

fn named<'v>(system: &System, values: impl Iterator<Item = (&'v Variable, &'v Datum)>) -> Value {
    Value::Object(values.map(|(variable, datum)| (variable.name.clone(), value(system, datum, &variable.ty))).collect())
}

fn process(system: &System, instance: usize) -> Value {
    let (own, arguments) = (system.process_of(instance), &system.instances[instance].arguments);
    object([("name", json!(own.name)), ("arguments", named(system, own.parameters.iter().zip(arguments)))])
}

fn fields(system: &System, event: EventId, values: &[Datum]) -> Value {
    let all = system.program.events[event.0].fields.iter().zip(values).skip(system.program.prefix_fields(event).len());
    named(system, all.filter(|(field, _)| !field.is_stamp()))
}

/// The shared variables; or the state and the own variables of an instance.
fn variables(space: &Space, instance: Option<usize>, state: &[u64]) -> Value {
    let (Space { system, layout, .. }, shared) = (space, &space.system.program.model.shared);
    let Some(number) = instance else {
        let all: Vec<Datum> = space.shared(state).collect();
        return named(system, shared.iter().zip(&all));
    };
    let (instance, own) = (&system.instances[number], system.process_of(number));
    if instance.is_abstract {
        return json!({"name": null, "variables": {}});
    }
    let all: Vec<Datum> =
        (shared.len()..own.automaton.registers.len()).map(|at| space.register(instance, at, state)).collect();
    let name = own.has_states.then(|| &own.automaton.states[layout.state_of(number, state)].name);
    object([
        ("name", json!(name)),
        ("variables", named(system, own.automaton.registers[shared.len()..].iter().zip(&all))),
    ])
}

pub fn of_state(space: &Space, state: &[u64]) -> Value {
    let each = |at: usize| json!({"process": process(space.system, at), "state": variables(space, Some(at), state)});
    json!({"shared": variables(space, None, state), "processes": (0..space.system.instances.len()).map(each).collect::<Value>()})
}

/// `next` is the state after it.
pub fn of_step(
    space: &Space,
    Transition { instance, fate, trigger, edge, effects, .. }: &Transition,
    next: &[u64],
) -> Value {
    let system = space.system;
    let edge = edge.map(|edge| &system.process_of(*instance).automaton.edges[edge]);
    let (kind, name, arguments, sender) = match (trigger, edge.map(|edge| &edge.on)) {
        (Trigger::Message(event, values, sender), _) => {
            let kind = match fate {
                Fate::Removed => "on",
                Fate::Kept => "duplicate",
                Fate::Lost => "loss",
            };
            (kind, Some(&system.program.events[event.0].name), fields(system, *event, values), *sender)
        }
        (Trigger::Action(_, values), Some(On::Do(name, parameters, _))) => {
            ("do", Some(name), named(system, parameters.iter().zip(values)), None)
        }
        _ => ("other", None, Value::Object(Map::new()), None),
    };
    let messages = effects.iter().filter_map(|effect| {
        let Effect::Event(event, values, to) = effect else { return None };
        let name = &system.program.events[event.0].name;
        let to = to.map(|to| process(system, to));
        Some(object([("event", json!(name)), ("fields", fields(system, *event, values)), ("to", to.into())]))
    });
    object([
        ("process", process(system, *instance)),
        ("handler", json!({"kind": kind, "name": name, "line": edge.map(|edge| edge.site.line)})),
        ("arguments", arguments),
        ("sender", sender.map(|sender| process(system, sender)).into()),
        ("messages", messages.collect()),
        ("state", variables(space, Some(*instance), next)),
        ("shared", variables(space, None, next)),
    ])
}
