//! One run of a model, by chance.

use tracemon_compiler::{Program, Sources};

use super::found::{Finding, Message, Step};
use super::search::random::{any_first, random};
use super::state::coding::Widths;
use super::step::Fault;
use super::step::render::Renderer;
use super::system::System;
use super::{Halt, Scope, Space, persist};

/// How a run has ended.
pub enum End {
    /// No step is possible, and it is no deadlock.
    Finished,
    /// It has had its steps.
    Cut,
    /// Its steps are not in the finding.
    Failed(Box<Finding>),
}

/// One step of a run. It is put into words only if that is asked for.
pub struct Taken<'r, 'a> {
    renderer: &'r Renderer<'a>,
    record: u32,
}

impl Taken<'_, '_> {
    pub fn events(&self) -> Vec<Message> {
        self.renderer.events(self.record)
    }

    pub fn described(&self) -> Step {
        self.renderer.describe(self.record)
    }
}

/// Shows each step to `visit`, until that returns false. Each possible step is as likely as any other. Rules and
/// properties are not looked at. It fills `first_state`, if there is one.
pub fn walk(
    program: Program,
    sources: &Sources,
    seed: u64,
    steps: u64,
    mut first_state: Option<&mut serde_json::Value>,
    mut visit: impl FnMut(u64, Taken) -> bool,
) -> Result<End, String> {
    let (system, mut shown) = (System::unchecked(program, sources, &Scope::default())?, 0);
    persist(&mut Widths::default(), |widths| {
        let space = Space::new(&system, widths, None)?;
        let mut seed = seed;
        let mut renderer = Renderer::new(&space, any_first(&space, &mut seed))?;
        renderer.remember_states();
        first_state.iter_mut().for_each(|first| **first = renderer.first_state());
        for number in 1..=steps {
            let found = renderer.found();
            let mut records: Vec<u32> =
                found.moves.iter().filter(|each| !each.is_twin).map(|each| each.record).collect();
            records.extend(
                found.faults.iter().filter(|fault| !matches!(fault.0, Fault::Assert(..))).filter_map(|fault| fault.1),
            );
            if found.is_end() {
                break;
            } else if found.faults.contains(&(Fault::PartialDeadlock, None)) {
                return Ok(End::Failed(Box::new(renderer.finding(Fault::PartialDeadlock, false, Vec::new()))));
            }
            let record = records[(random(&mut seed) % records.len() as u64) as usize];
            let fault = found.faults.iter().find(|fault| fault.1 == Some(record)).map(|fault| fault.0);
            // With more bits the run starts again, and goes the same way.
            if number > shown
                && !visit(std::mem::replace(&mut shown, number) + 1, Taken { renderer: &renderer, record })
            {
                return Ok(End::Cut);
            } else if let Some(fault) = fault {
                let step = renderer.step(record)?;
                return Ok(End::Failed(Box::new(renderer.finding(fault, true, vec![step]))));
            }
            renderer.advance(record)?;
        }
        Ok::<_, Halt>(match (renderer.found().is_end(), renderer.found().faults.contains(&(Fault::Deadlock, None))) {
            (true, true) => End::Failed(Box::new(renderer.finding(Fault::Deadlock, false, Vec::new()))),
            (true, false) => End::Finished,
            (false, _) => End::Cut,
        })
    })
}
