//! `follows protocol`: the orders in which a log may show a protocol's messages.
//!
//! An event is a message sent and received at once. The roles' automata run side by side, and all that have a part in
//! a statement take that same statement together. So messages that share no role may come in either order, as they
//! may in a real system; and two branches that start alike are never mixed. A `connect` without a message is a silent
//! move of that product, and is taken out only afterwards.

use std::collections::{BTreeMap, HashMap, HashSet};

use super::Options;
use super::budget::{Budget, Stop};
use super::flow::{Inlined, View};
use super::machine::{Arrow, Point, explore};
use super::modules::{Loading, ProtocolId};
use super::validate::Validator;
use crate::automata::components;
use crate::automata::construct::{MAX_EDGES, Node};
use crate::diagnostic::Diagnostics;
use crate::source::{Loader, Sources};
use crate::syntax::{Atom, Conversation, Name, Str};

/// Loads and validates the protocol `name` of the file at `path`.
pub(crate) fn follow(
    name: &Name,
    path: &Str,
    loader: &mut dyn Loader,
    sources: &mut Sources,
    diagnostics: &mut Diagnostics,
) -> Option<Conversation> {
    let errors = diagnostics.error_count();
    let mut loading = Loading { loader, sources, diagnostics, import_path: &[] };
    let modules = match loading.fetch(Some(path.span.file), &path.text) {
        Ok(file) => loading.load(file),
        Err(cause) => {
            diagnostics.error(path.span, format!("cannot read {:?}: {cause}", path.text));
            return None;
        }
    };
    let is_loaded = diagnostics.error_count() == errors;
    let mut validator = Validator { modules: &modules, sources, diagnostics, budget: Budget::default() };
    // A log is finite, so nothing in it can depend on whether choices are fair. Every check waits for this, so it is brief.
    validator.validate(is_loaded, &Options { is_fair: true, is_brief: true, ..Options::default() });
    if validator.diagnostics.error_count() > errors {
        return None;
    }
    let Some(id) = modules.protocols(0).find(|&id| modules.protocol(id).name.text == name.text) else {
        let known: Vec<&str> = modules.all[0].protocols.iter().map(|protocol| &*protocol.name.text).collect();
        let diagnostic = diagnostics.error(name.span, format!("{:?} has no protocol `{}`", path.text, name.text));
        diagnostic.help = (!known.is_empty()).then(|| format!("it has {}", known[..known.len().min(10)].join(", ")));
        diagnostic.suggest(&name.text, known);
        return None;
    };
    validator.attempt(id, |validator| conversation(validator, id))
}

fn conversation(validator: &mut Validator, id: ProtocolId) -> Result<Conversation, Stop> {
    let (inlined, mut graphs) = (validator.inline(id)?, BTreeMap::new());
    for role in validator.described(id)? {
        graphs.insert(role, validator.graph(&inlined, role, View::Joint)?);
    }
    let points = together(&inlined, &graphs, &mut validator.budget)?;
    let points = without_silent_moves(&inlined, &points, &mut validator.budget)?;

    let (mut conversation, mut letters) = (Conversation::default(), HashMap::new());
    for point in &points {
        let mut node = Node { is_accepting: point.is_final, ..Node::default() };
        for arrow in &point.arrows {
            let act = &inlined.interactions[arrow.act];
            let (label, span) = (&act.message.label, act.label_span);
            if label.is_empty() {
                validator
                    .diagnostics
                    .error(span, "this message has no label, so no event can be it")
                    .help("give it one");
                return Err(Stop::Reported);
            }
            let needs_mark = label.starts_with(|c: char| c.is_ascii_digit()) || label == "any";
            let event = Name { text: if needs_mark { format!("_{label}") } else { label.clone() }, span };
            let letter = *letters.entry(event.text.clone()).or_insert_with(|| {
                conversation.atoms.push(Atom { event, arguments: Vec::new(), conditions: Vec::new(), span });
                conversation.atoms.len() - 1
            });
            node.edges.insert((letter, arrow.to));
        }
        conversation.nodes.push(node);
    }
    Ok(conversation)
}

/// The product of the roles' graphs.
fn together(inlined: &Inlined, graphs: &BTreeMap<usize, Vec<Point>>, budget: &mut Budget) -> Result<Vec<Point>, Stop> {
    explore(vec![0; inlined.roles.len()], MAX_EDGES, budget, |states: &Vec<usize>, budget| {
        let mut arrows = Vec::new();
        for (&leader, graph) in graphs {
            for arrow in &graph[states[leader]].arrows {
                let mut roles = inlined.interactions[arrow.act].roles().filter(|role| graphs.contains_key(role));
                if roles.next() != Some(leader) {
                    continue;
                }
                let mut ways = vec![moved(states, leader, arrow, true)];
                for role in roles {
                    let own = &graphs[&role][states[role]].arrows;
                    budget.spend(ways.len() * (own.len() + 24 * states.len()))?;
                    let same = || own.iter().filter(|other| other.act == arrow.act);
                    ways = ways
                        .iter()
                        .flat_map(|way| same().map(|other| moved(&way.1, role, other, way.0.is_late)))
                        .collect();
                }
                // An interrupt is too late once everyone is through with the block.
                arrows.extend(ways.into_iter().filter(|way| !way.0.is_late));
            }
        }
        Ok((arrows, graphs.iter().all(|(&role, graph)| graph[states[role]].is_final)))
    })
}

/// `states` after `role` has taken `arrow`, which is then late only if it `was_late` for the others too.
fn moved(states: &[usize], role: usize, arrow: &Arrow, was_late: bool) -> (Arrow, Vec<usize>) {
    let mut after = states.to_vec();
    after[role] = arrow.to;
    (Arrow { is_late: was_late && arrow.is_late, ..*arrow }, after)
}

/// Each state gets the messages of all that silent moves lead to from it, and is final if a log may stop in one of those.
fn without_silent_moves(inlined: &Inlined, points: &[Point], budget: &mut Budget) -> Result<Vec<Point>, Stop> {
    let may_stop = may_stop(points);
    explore(0, MAX_EDGES, budget, |&start, budget| {
        let (mut todo, mut seen, mut arrows) = (vec![start], HashSet::from([start]), Vec::new());
        while let Some(point) = todo.pop() {
            budget.spend(20 * points[point].arrows.len())?;
            for arrow in &points[point].arrows {
                if !inlined.interactions[arrow.act].is_silent() {
                    arrows.push((*arrow, arrow.to));
                } else if seen.insert(arrow.to) {
                    todo.push(arrow.to);
                }
            }
        }
        Ok((arrows, seen.iter().any(|&point| may_stop[point])))
    })
}

/// Where a log may stop: at the protocol's end, or where it can only go on for ever.
fn may_stop(points: &[Point]) -> Vec<bool> {
    let targets = |point: usize| points[point].arrows.iter().map(|arrow| arrow.to);
    let mut sources = vec![Vec::new(); points.len()];
    (0..points.len()).for_each(|from| targets(from).for_each(|to| sources[to].push(from)));
    let leading_to = |is_goal: &dyn Fn(usize) -> bool| {
        let (mut leads, mut todo) =
            (vec![false; points.len()], Vec::from_iter((0..points.len()).filter(|&it| is_goal(it))));
        while let Some(point) = todo.pop() {
            if !std::mem::replace(&mut leads[point], true) {
                todo.extend(&sources[point]);
            }
        }
        leads
    };
    let component = components(points.len(), targets);
    let can_end = leading_to(&|point| points[point].is_final);
    let can_loop = leading_to(&|point| targets(point).any(|to| component[to] == component[point]));
    (0..points.len()).map(|point| points[point].is_final || can_loop[point] && !can_end[point]).collect()
}
