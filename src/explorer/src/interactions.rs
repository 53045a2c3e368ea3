//! Every feature alone and every pair: which of them break what holds without the other.

use std::collections::BTreeSet;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use tracemon_compiler::automata::{Datum, FeatureId, Switch, Type};
use tracemon_compiler::{Compilation, Program, Resized, Variant, eval};

use super::domain::Domain;
use super::found::{Exploration, Finding, Heading, Status, Verdict};
use super::queues::FullQueues;
use super::{INTERRUPTED, Resources, Scope, any, explore, in_parallel};

/// The most configurations that are tried.
const MAX_CONFIGURATIONS: usize = 100_000;

/// No feature, one or two, and what the search has found with them.
pub struct Configuration {
    /// Each as `--with` takes it.
    pub features: Vec<String>,
    /// Their numbers among [`Matrix::features`].
    pub numbers: Vec<usize>,
    /// Whether one user has both features. A feature's user is its first symmetric argument.
    pub has_one_user: bool,
    /// What is violated here, and not with fewer of these features.
    pub findings: Vec<Finding>,
    /// What could not be judged or proved, and why.
    pub open: Vec<String>,
}

pub struct Matrix {
    pub features: Vec<String>,
    /// First the one without features, then each alone, then the pairs.
    pub configurations: Vec<Configuration>,
    pub states: u64,
    pub notes: Vec<(&'static str, String)>,
}

impl Configuration {
    pub fn verdict(&self) -> Verdict {
        match (&self.findings[..], &self.open[..]) {
            ([], []) => Verdict::Holds,
            ([], _) => Verdict::Incomplete,
            _ => Verdict::Violated,
        }
    }
}

impl Matrix {
    pub fn verdict(&self) -> Verdict {
        self.configurations.iter().map(Configuration::verdict).max().unwrap_or(Verdict::Holds)
    }
}

/// The same features, with the values of each symmetric type numbered as they first appear.
fn renamed(program: &Program, switches: &[&Switch]) -> Vec<Switch> {
    let mut seen: Vec<(&Type, i64)> = Vec::new();
    let mut rename = |switch: &&Switch| {
        let parameters = &program.model.features[switch.feature.0].parameters;
        let argument = |(value, ty): (&Datum, _)| {
            if !Type::has_symmetric(ty) {
                return value.clone();
            }
            let place = tracemon_compiler::automata::position_or_push(&mut seen, (ty, value.int()));
            Datum::Int(seen[..=place].iter().filter(|each| each.0 == ty).count() as i64)
        };
        Switch {
            feature: switch.feature,
            arguments: switch.arguments.iter().zip(parameters.iter().map(|each| &each.ty)).map(argument).collect(),
        }
    };
    switches.iter().map(&mut rename).collect()
}

/// Each feature alone and each pair, once for each way in which their arguments can coincide.
fn configurations(program: &Program) -> Result<Vec<Vec<Switch>>, String> {
    let mut switches = Vec::new();
    for (at, feature) in program.model.features.iter().enumerate() {
        let choices = Domain::of_parameters(&feature.parameters, &program.enums, false);
        let is_allowed = |key: &Vec<Datum>| eval::all_hold(&feature.condition, key);
        let all = (0..choices.size()).map(|rank| choices.parts(rank).to_vec()).filter(is_allowed);
        switches.extend(all.map(|arguments| Switch { feature: FeatureId(at), arguments }));
    }
    let alone: BTreeSet<Vec<Switch>> = switches.iter().map(|switch| renamed(program, &[switch])).collect();
    let mut pairs = BTreeSet::new();
    for first in alone.iter().map(|only| &only[0]) {
        let seconds = switches.iter().filter(|second| *second != first);
        pairs.extend(seconds.map(|second| renamed(program, &[first, second]).min(renamed(program, &[second, first]))));
        if pairs.len() > MAX_CONFIGURATIONS {
            let advice = "give their parameters symmetric types, or smaller ranges";
            return Err(format!("the features have more than the limit of {MAX_CONFIGURATIONS} pairs; {advice}"));
        }
    }
    Ok([Vec::new()].into_iter().chain(alone).chain(pairs).collect())
}

/// `progress` is called with how many configurations are done, of how many.
pub fn interactions(
    compilation: &Compilation,
    for_any: Option<&str>,
    scope: &Scope,
    resources: &Resources,
    progress: &(dyn Fn(usize, usize) + Sync),
) -> Result<Matrix, String> {
    let declared = any::variant(compilation, &Variant::default())?;
    let widest = |is_counted: &dyn Fn(&Type) -> bool| {
        declared
            .model
            .features
            .iter()
            .map(|each| each.parameters.iter().filter(|each| is_counted(&each.ty)).count())
            .max()
            .unwrap_or(0)
    };
    // For any number there are enough values for the arguments of two features all to differ.
    let resized = for_any.map(|name| Resized {
        name: name.into(),
        size: 2 * widest(&Type::has_symmetric).max(1),
        has_other: false,
    });
    let program = any::variant(compilation, &Variant { with: Vec::new(), resized })?;
    let (all, model) = (configurations(&program)?, &program.model);
    let spelled = |switches: &[Switch]| {
        switches.iter().map(|each| each.spelled(&model.features, &program.enums)).collect::<Vec<_>>()
    };
    // The searches are many and mostly small, so each gets one thread. They are compared, so none may stop early.
    let (done, mut threads, scope) =
        (AtomicUsize::new(0), vec![(); resources.threads], &Scope { all: true, ..scope.clone() });
    let resources = &Resources { threads: 1, progress: &|_, _, _| {}, ..*resources };
    let results = in_parallel(&mut threads, all.len(), |(), number| {
        progress(done.fetch_add(1, Relaxed), all.len());
        let with = spelled(&all[number]);
        match for_any {
            _ if resources.interrupted.load(Relaxed) => {
                Ok(Exploration { stopped: Some(INTERRUPTED.into()), ..Exploration::default() })
            }
            Some(name) => any::prove(compilation, &with, name, scope, resources),
            None => explore(
                any::variant(compilation, &Variant { with, resized: None })?,
                &compilation.sources,
                scope,
                resources,
            ),
        }
    })?;

    // Whether a pair's own feature, or the base, has this fault with fewer features.
    let has_already = |fewer: &[&Switch], heading: &Heading| {
        let own = heading
            .feature
            .as_ref()
            .map(|name| fewer.iter().any(|switch| spelled(&[Switch::clone(switch)])[0] == *name));
        let result =
            &results[all.iter().position(|each| *each == renamed(&program, fewer)).expect("each feature alone")];
        let is_same = |known: &Heading| {
            (known.kind, &known.name, known.feature.is_some()) == (heading.kind, &heading.name, own.is_some())
        };
        own != Some(false) && result.findings.iter().any(|finding| is_same(&finding.heading))
    };
    let configuration = |(switches, result): (&Vec<Switch>, &Exploration)| {
        let is_new = |finding: &&Finding| {
            let alone = switches.len() == 2 && switches.iter().any(|switch| has_already(&[switch], &finding.heading));
            switches.is_empty() || !alone && !has_already(&[], &finding.heading)
        };
        let user = |switch: &Switch| {
            let mut arguments = model.features[switch.feature.0].parameters.iter().zip(&switch.arguments);
            arguments
                .find(|(parameter, _)| parameter.ty.has_symmetric())
                .map(|(parameter, value)| (parameter.ty.clone(), value.clone()))
        };
        let open = result.checks.iter().filter(|check| {
            check.1.verdict() == Verdict::Incomplete
                && ![Status::Unknown, Status::Cut, Status::QueueFull].contains(&check.1)
        });
        let open = open.map(|(heading, status)| format!("{heading} is {}: {}", status.words().0, status.words().1));
        let findings: Vec<Finding> = result.findings.iter().filter(is_new).cloned().collect();
        let cut = (result.is_cut && findings.is_empty())
            .then(|| "some runs stop at a fault that fewer features have too".into());
        Configuration {
            features: spelled(switches),
            numbers: switches.iter().map(|switch| switch.feature.0).collect(),
            has_one_user: switches.iter().filter_map(user).collect::<std::collections::HashSet<_>>().len() <= 1,
            findings,
            open: open
                .chain(cut)
                .chain(result.full_queues.undeclared())
                .chain(result.stopped.iter().map(|cause| format!("the search was not finished: {cause}")))
                .collect(),
        }
    };
    let mut notes = results[0].notes.clone();
    notes.retain(|note| !["features", "sizes", "nothing to prove"].contains(&note.0));
    for (id, each) in program.enums.iter().enumerate().filter(|(_, each)| each.is_symmetric()) {
        let (size, wanted) =
            (each.values.len() - 1, 2 * widest(&|ty| matches!(ty, Type::Symmetric(own) if own.0 == id)));
        if Some(each.name.as_str()) == for_any {
            notes.insert(0, ("sizes", format!("every size of `{}`", each.name)));
        } else if size < wanted {
            notes.push(("not checked", format!("pairs that name more than the {size} values of `{}`", each.name)));
        }
    }
    let mut full_queues = FullQueues::default();
    results.iter().for_each(|result| full_queues.add(&result.full_queues));
    notes.extend(full_queues.notes());
    Ok(Matrix {
        features: model.features.iter().map(|feature| feature.name.clone()).collect(),
        configurations: all.iter().zip(&results).map(configuration).collect(),
        states: results.iter().map(|result| result.states).sum(),
        notes,
    })
}
