//! `--for-any`: from a few small models and one abstract one, a verdict for every size.

use std::sync::atomic::Ordering::Relaxed;

use tracemon_compiler::automata::Type;
use tracemon_compiler::{Compilation, Program, Resized, Variant, did_you_mean};
use tracemon_runtime::display::Plain;

use super::found::{Exploration, Finding, Heading, Kind, Status};
use super::system::System;
use super::{INTERRUPTED, Resources, Scope, explore};

/// Compiles a variant of the file. The error is its diagnostics, rendered.
pub fn variant(compilation: &Compilation, variant: &Variant) -> Result<Program, String> {
    compilation.variant(variant).map_err(|errors| errors.render(&compilation.sources, false).trim_end().into())
}

/// The declared size of the symmetric type of this name.
fn declared_size(program: &Program, name: &str) -> Result<usize, String> {
    let symmetric = || program.enums.iter().filter(|each| each.is_symmetric());
    symmetric().find(|each| each.name == name).map(|each| each.values.len() - 1).ok_or_else(|| {
        let hint = did_you_mean(name, symmetric().map(|each| each.name.as_str()));
        format!(
            "`{name}` is no symmetric type; {}",
            hint.unwrap_or(format!("it would be declared as `type {name} = symmetric 3`"))
        )
    })
}

/// Tries to prove the checks for every size of the type `name`, with the features `with` on.
///
/// The abstract model stands for every model that has at least its concrete values. The smaller ones are explored as
/// they are, and so are all up to the declared size, for the faults that a proof does not cover. What the abstract model
/// breaks is also looked for in the first two sizes that it stands for.
pub fn prove(
    compilation: &Compilation,
    with: &[String],
    name: &str,
    scope: &Scope,
    resources: &Resources,
) -> Result<Exploration, String> {
    let (sources, scope) = (&compilation.sources, &Scope { is_proof: true, ..scope.clone() });
    let declared = declared_size(&variant(compilation, &Variant::default())?, name)?;
    let sized = |size, has_other| {
        let resized = Variant { with: with.into(), resized: Some(Resized { name: name.into(), size, has_other }) };
        compilation.variant(&resized).map_err(|errors| {
            // All that stands in the way is reported at once.
            let more = compilation
                .variant_despite_size(&resized)
                .and_then(|program| System::new(program, sources, scope).err());
            let errors = errors.render(sources, false)
                + &more.map(|cause| format!("error: {}", Plain(cause))).unwrap_or_default();
            errors.trim_end().to_string()
        })
    };
    // A feature may name a value beyond the declared size, so the type is first made as large as any number given.
    let numbers = with
        .iter()
        .flat_map(|text| text.split(|c: char| !c.is_ascii_digit()))
        .filter_map(|digits| digits.parse::<usize>().ok());
    let program = sized(numbers.max().map_or(1, |most| most.min(19) + 1), true)?;
    let is_its = |ty: &Type| matches!(ty, Type::Symmetric(id) if program.enums[id.0].name == name);
    let arguments = program
        .model
        .switches
        .iter()
        .flat_map(|switch| switch.arguments.iter().zip(&program.model.features[switch.feature.0].parameters));
    let named = arguments
        .filter(|(_, parameter)| is_its(&parameter.ty))
        .map(|(value, _)| value.int() as usize)
        .max()
        .unwrap_or(0);
    let witnesses = System::new(sized(named.max(1), true)?, sources, scope)?.other.map_or(0, |other| other.witnesses);
    let (least, concrete) = (named.max(1), (named + witnesses).max(1));

    let mut all = explore(sized(concrete, true)?, sources, scope, resources)?;
    all.obstacles = std::mem::take(&mut all.findings);
    for (_, status) in &mut all.checks {
        *status = match *status {
            Status::Holds => Status::Proved,
            Status::Violated => Status::NotProved,
            other => other,
        };
    }
    // A run ends at a fault, and a check could hold for that reason alone. So it matters whether the fault is real.
    let may_fault = std::mem::take(&mut all.is_cut);
    let is_open =
        |all: &Exploration| may_fault && !all.is_cut || all.checks.iter().any(|check| check.1 == Status::NotProved);
    let mut size = least;
    while size < concrete || size <= declared || is_open(&all) && size <= concrete + 1 {
        if resources.interrupted.load(Relaxed) {
            all.stopped = Some(INTERRUPTED.into());
            break;
        }
        let mut own = explore(sized(size, false)?, sources, scope, resources)?;
        // A model need not be meant to run with fewer: one process alone may have nobody to talk to.
        own.findings.retain(|finding| finding.heading.kind != Kind::Deadlock || size >= declared);
        own.findings.iter_mut().for_each(|finding| finding.message += &format!(", with `{name}` of size {size}"));
        let stopped = own.stopped.take();
        include(&mut all, own);
        if stopped.is_some() {
            all.stopped = stopped;
            break;
        }
        size += 1;
    }
    let doubts = [
        (all.stopped.is_some(), Status::Unknown),
        (all.is_cut, Status::Cut),
        (all.full_queues.has_undeclared(), Status::QueueFull),
    ];
    if let Some((_, doubt)) = doubts.into_iter().find(|doubt| doubt.0) {
        all.checks.iter_mut().filter(|check| check.1 == Status::Proved).for_each(|check| check.1 = doubt);
    }
    let explored = match size - least {
        0 => String::new(),
        1 => format!("; size {least} was explored as it is"),
        _ => format!("; sizes {least} to {} were explored as they are", size - 1),
    };
    all.notes.retain(|note| !["processes", "not checked"].contains(&note.0));
    all.notes.insert(
        0,
        ("sizes", format!("{concrete} of `{name}` and `other` stand for every size from {concrete} on{explored}")),
    );
    let note = "unhandled messages, ranges and assertions in larger sizes; deadlock in larger or smaller ones";
    all.notes.push(("not checked", note.into()));
    if all.checks.is_empty() {
        all.notes.push(("nothing to prove", "the model has no rule or property".into()));
    }
    if may_fault && !all.is_cut {
        let note = "an abstract run has an unhandled message or a range violation; if some size has it too, its runs are covered only up to there";
        all.notes.push(("caveat", note.into()));
    }
    Ok(Exploration { for_any: Some(name.into()), ..all })
}

/// Adds what the search of one concrete size has found. Each violation is kept for the least size that has it.
fn include(all: &mut Exploration, own: Exploration) {
    let is_about = |finding: &Finding, heading: &Heading| {
        (finding.heading.kind, &finding.heading.name, &finding.heading.feature)
            == (heading.kind, &heading.name, &heading.feature)
    };
    for finding in own.findings {
        if !all.findings.iter().any(|known| is_about(known, &finding.heading)) {
            all.findings.push(finding);
        }
    }
    for ((heading, status), _) in all.checks.iter_mut().zip(own.checks).filter(|(_, own)| own.1 == Status::Violated) {
        let names = [heading.name.clone(), format!("{} {}", heading.kind, heading.name)];
        all.obstacles.retain(|run| run.heading.feature != heading.feature || !names.contains(&run.heading.name));
        *status = Status::Violated;
    }
    all.full_queues.add(&own.full_queues);
    (all.states, all.transitions, all.is_cut) =
        (all.states + own.states, all.transitions + own.transitions, all.is_cut || own.is_cut);
}
