//! Seeded models and logs: the answer is that of a plain search, which tries every step and keeps nothing.

use std::collections::{BTreeMap, BTreeSet};

use fastrand::Rng;
use tracemon_compiler::automata::{Datum, EventId, Type};
use tracemon_compiler::eval::Field;
use tracemon_compiler::{Compilation, Source, compile, files};
use tracemon_interpreter::Event;
use tracemon_random_tests::{models, networks};

use super::{Conformance, Model, Stop};
use crate::state::coding::Widths;
use crate::step::block::Effect;
use crate::step::interpreter::Fate;
use crate::step::replay::Replay;
use crate::system::System;
use crate::walk::{End, walk};
use crate::{Halt, Space, persist};

type Log = Vec<(EventId, Vec<Datum>)>;

/// How many of the first records some run logs, unless the search is too large.
fn plainly(system: &System, log: &Log) -> Option<usize> {
    let search = |widths: &Widths| {
        let space = Space::new(system, widths, None)?;
        // How many records have been logged, a state, and what each instance has yet to log.
        let first = |at| (0, space.firsts.state(at).to_vec(), BTreeMap::<usize, Log>::new());
        let (mut left, mut seen, mut most) = (Vec::from_iter((0..space.firsts.len()).map(first)), BTreeSet::new(), 0);
        while let Some((at, state, pending)) = left.pop() {
            most = most.max(at);
            if most == log.len() || seen.len() > 2000 {
                return Ok((most == log.len()).then_some(most));
            } else if !seen.insert((at, state.clone(), pending.clone())) {
                continue;
            }
            let mut go_on = |instance: usize, events: &[(EventId, Vec<Datum>)], next: &[u64]| {
                let mut pending = pending.clone();
                if let Some((_, rest)) = events.split_first() {
                    pending.insert(instance, rest.into());
                    pending.retain(|_, rest| !rest.is_empty());
                }
                left.extend(
                    events
                        .first()
                        .is_none_or(|it| *it == log[at])
                        .then(|| (at + events.len().min(1), next.into(), pending)),
                );
            };
            pending.iter().for_each(|(&instance, events)| go_on(instance, events, &state));
            let replay = Replay::at(&space, &state)?;
            for moved in &replay.found().moves {
                let step = &replay.transitions()[moved.record as usize];
                let logged = step.effects.iter().filter_map(|effect| match effect {
                    Effect::Event(event, fields, _) if system.is_logged[event.0] => Some((*event, fields.clone())),
                    _ => None,
                });
                if step.fate == Fate::Lost || !pending.contains_key(&step.instance) {
                    go_on(step.instance, &logged.collect::<Log>(), replay.outcome(moved.record).0);
                }
            }
        }
        Ok::<_, Halt>(Some(most))
    };
    persist(&mut Widths::default(), search).expect("a small model")
}

/// The same, with a name for each symmetric value that is not its number.
fn followed(compilation: &Compilation, is_logged: &[bool], log: &Log) -> Option<usize> {
    let program = compilation.program.clone().expect("a valid model");
    let model = Model::new(program, &compilation.sources, is_logged.into()).expect("a small model");
    let mut conformance =
        Conformance::new(&model, &compilation.sources, &|_, _, _| String::new()).expect("first states");
    for (at, (event, values)) in log.iter().enumerate() {
        let field = |(value, ty): (&Datum, &Type)| match ty {
            Type::Symmetric(_) => Field::text(["none", "2", "ann", "0"][value.int() as usize].as_bytes()),
            _ => Field::int(value.int()),
        };
        let mut fields: Vec<Field> =
            values.iter().zip(model.0.program.events[event.0].fields.iter().map(|it| &it.ty)).map(field).collect();
        // It may forget at any time what it has kept.
        conformance.cache = if at % 5 == 4 { 0 } else { usize::MAX };
        match conformance.take(&Event { kind: event.0, fields: &mut fields }) {
            Ok(()) => {}
            Err(Stop::Mismatch(_)) => return Some(at),
            Err(Stop::Incomplete(_)) => return None,
        }
    }
    Some(log.len())
}

fn mutated(rng: &mut Rng, mut log: Log) -> Log {
    let (at, other) = (rng.usize(..log.len()), rng.usize(..log.len()));
    match rng.u8(..5) {
        0 => _ = log.remove(at),
        1 => log.insert(at, log[other].clone()),
        2 => log[at].1.iter_mut().take(1).for_each(|value| *value = Datum::Int((value.int() != 1).into())),
        3 => log.swap(at, other),
        _ => log.swap(at, at.saturating_sub(1)),
    }
    log
}

#[test]
fn a_run_conforms_and_a_mutated_one_fares_as_in_a_plain_search() {
    let times = std::env::var("TRACEMON_SEEDS").map_or(1, |times| times.parse().expect("a number"));
    let (mut runs, mut fitting, mut others) = (0, 0, 0);
    for seed in 0..100 * times {
        let text = if seed % 5 == 0 { models::protocol(seed, false) } else { networks::model(seed) };
        let source = Source { path: "random.mon".into(), identity: String::new(), text: text.clone() };
        let (compilation, rng, mut log) =
            (compile(source, &mut files::Disk, &[]), &mut Rng::with_seed(seed), Log::new());
        let program = compilation.program.clone().expect("a valid model");
        let (is_logged, mut before_last): (Vec<bool>, _) =
            (program.events.iter().map(|_| rng.u8(..4) > 0).collect(), 0);
        let end = walk(program.clone(), &compilation.sources, seed, 25, None, |_, step| {
            before_last = log.len();
            log.extend(step.events().iter().filter(|it| is_logged[it.event.0]).map(|it| (it.event, it.fields.clone())));
            true
        });
        if matches!(end.expect("a small model"), End::Failed(_)) {
            log.truncate(before_last);
        }
        if log.is_empty() {
            continue;
        }
        assert_eq!(followed(&compilation, &is_logged, &log), Some(log.len()), "{text}\n{is_logged:?}\n{log:?}");
        runs += 1;
        let Model(system) = Model::new(program, &compilation.sources, is_logged.clone()).expect("a small model");
        for log in (0..4).map(|_| mutated(rng, log.clone())) {
            if let Some((own, plain)) = followed(&compilation, &is_logged, &log).zip(plainly(&system, &log)) {
                assert_eq!(own, plain, "{text}\n{is_logged:?}\n{log:?}");
                *if own == log.len() { &mut fitting } else { &mut others } += 1;
            }
        }
    }
    println!("{runs} runs conform; of their mutations, {fitting} do and {others} do not");
    assert!(runs >= 50 && fitting >= 30 && others >= 30, "{runs}, {fitting}, {others}");
}
