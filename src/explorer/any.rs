//! `--for-any`: from a few small models and one abstract one, a verdict for every size.

use tracemon_compiler::automata::Type;
use tracemon_compiler::{Compilation, Program, Resized, Variant, did_you_mean};

use super::found::{Exploration, Finding, Heading, Status};
use super::system::System;
use super::{Means, Scope, explore};
use crate::report::style::Plain;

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
/// they are. What the abstract model breaks is then looked for in somewhat larger ones, up to the declared size.
pub fn prove(
    compilation: &Compilation,
    with: &[String],
    name: &str,
    scope: &Scope,
    means: &Means,
) -> Result<Exploration, String> {
    let (sources, scope) = (&compilation.sources, &Scope { is_proof: true, ..scope.clone() });
    let declared = declared_size(&variant(compilation, &Variant::default())?, name)?;
    let sized = |size, has_other| {
        let resized = Variant { with: with.into(), resized: Some(Resized { name: name.into(), size, has_other }) };
        compilation.variant(&resized).map_err(|errors| {
            // All that stands in the way is told at once.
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
    let spoken = System::new(sized(named.max(1), true)?, sources, scope)?.other.map_or(0, |other| other.spoken);
    let (least, concrete) = (named.max(1), (named + spoken).max(1));

    let mut all = explore(sized(concrete, true)?, sources, scope, means)?;
    all.obstacles = std::mem::take(&mut all.findings);
    for (_, status) in &mut all.checks {
        *status = match *status {
            Status::Holds => Status::Proved,
            Status::Violated => Status::NotProved,
            other => other,
        };
    }
    let mut size = least;
    // A run ends at a fault, and a check could hold for that reason alone. So it matters whether the fault is real.
    let may_fault = std::mem::take(&mut all.is_cut);
    let is_open =
        |all: &Exploration| may_fault && !all.is_cut || all.checks.iter().any(|check| check.1 == Status::NotProved);
    while all.stopped.is_none() && (size < concrete || is_open(&all) && size <= declared.max(concrete + 1)) {
        let own = explore(sized(size, false)?, sources, scope, means)?;
        (all.states, all.transitions, all.stopped) =
            (all.states + own.states, all.transitions + own.transitions, own.stopped);
        let sized = |finding: &Finding| Finding {
            message: format!("{}, with `{name}` of size {size}", finding.message),
            ..finding.clone()
        };
        let is_its = |heading: &Heading, finding: &Finding| {
            finding.heading.feature == heading.feature
                && [heading.name.clone(), format!("{} {}", heading.kind, heading.name)].contains(&finding.heading.name)
        };
        if own.is_cut && !std::mem::replace(&mut all.is_cut, true) {
            all.findings.extend(
                own.findings
                    .iter()
                    .filter(|finding| all.checks.iter().all(|check| !is_its(&check.0, finding)))
                    .map(sized),
            );
        }
        for ((heading, status), (_, own_status)) in all.checks.iter_mut().zip(own.checks) {
            match own_status {
                Status::Cut if *status == Status::Proved => *status = Status::Cut,
                Status::Violated if *status != Status::Violated => {
                    all.findings.extend(own.findings.iter().filter(|finding| is_its(heading, finding)).map(sized));
                    all.obstacles.retain(|obstacle| !is_its(heading, obstacle));
                    *status = Status::Violated;
                }
                _ => {}
            }
        }
        size += 1;
    }
    if all.stopped.is_some() && size <= concrete {
        all.checks.iter_mut().filter(|check| check.1 == Status::Proved).for_each(|check| check.1 = Status::Unknown);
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
    all.notes.push((
        "not checked",
        "deadlock, unhandled messages, ranges and assertions; `explore` finds them for one size".into(),
    ));
    if may_fault && !all.is_cut {
        let note = "an abstract run has an unhandled message or a range violation; if some size has it too, its runs are covered only up to there";
        all.notes.push(("caveat", note.into()));
    }
    Ok(Exploration { for_any: Some(name.into()), ..all })
}
