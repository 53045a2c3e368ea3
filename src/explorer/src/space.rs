//! The state space of a system.

use std::sync::atomic::AtomicBool;

use tracemon_compiler::automata::Datum;

use crate::reduce::Dependencies;
use crate::search::store::Table;
use crate::state::Layout;
use crate::state::coding::{Values, Widths};
use crate::state::symmetry::Symmetry;
use crate::step::rules::{Watch, Watched};
use crate::system::{Instance, System};
use crate::{Halt, Resources, native, step, unless_interrupted};

/// A system with the bits of its states, and all that threads share.
pub struct Space<'a> {
    pub system: &'a System,
    pub layout: Layout,
    pub values: Values,
    pub watch: Watch<'a>,
    pub prepared: step::Prepared,
    pub firsts: Table,
    /// Each handler that a step takes is noted as `Fault::Taken`.
    pub notes_handlers: bool,
    /// For each instance, whether it is a mock.
    pub is_mock: Vec<bool>,
    /// The abstract model has none.
    pub dependencies: Option<Dependencies>,
    pub symmetry: Option<Symmetry>,
    pub native: Option<native::Native>,
    /// Only the abstract model has it. One step of that can take long, and none of its runs is worth showing after Ctrl-C.
    pub interrupted: Option<&'a AtomicBool>,
}

impl<'a> Space<'a> {
    pub fn new(system: &'a System, widths: &Widths, interrupted: Option<&'a AtomicBool>) -> Result<Self, Halt> {
        let watch = Watch::new(system);
        let layout = Layout::new(system, &watch.parts.iter().map(Watched::ty).collect::<Vec<_>>(), widths)?;
        let (values, prepared) = (Values::default(), step::Prepared::new(system));
        let is_mock = system.instances.iter().map(|instance| system.families[instance.process].is_mock).collect();
        let dependencies = system.other.is_none().then(|| Dependencies::new(system, &layout, |_| true));
        let (firsts, symmetry, native) = (Table::new(0), None, None);
        let space = Self {
            system,
            layout,
            values,
            watch,
            prepared,
            firsts,
            notes_handlers: false,
            is_mock,
            dependencies,
            symmetry,
            native,
            interrupted,
        };
        Ok(Self { firsts: step::first::first_states(&space)?, ..space })
    }

    /// Whether partial-order reduction is sound here, and gives the same counts in every search.
    pub fn can_reduce(&self) -> bool {
        let is_repeatable = self.symmetry.is_none() || !self.layout.has_numbered_fields();
        is_repeatable && self.system.other.is_none() && !self.is_mock.contains(&true)
    }

    /// Whether the interpreter runs the model only until it turns out to be large.
    pub fn is_on_trial(&self, resources: &Resources) -> bool {
        self.native.is_none() && resources.engines.can_compile(self.system)
    }

    pub fn go_on(&self) -> Result<(), Halt> {
        self.interrupted.map_or(Ok(()), unless_interrupted)
    }

    /// The memories of a part of a rule, or else the values of variables.
    pub fn values_of(&self, part: Option<usize>) -> &Values {
        part.map_or(&self.values, |part| &self.watch.parts[part].memories)
    }

    /// The values of the shared variables.
    pub fn shared(&self, state: &[u64]) -> impl Iterator<Item = Datum> {
        self.layout.shared.iter().map(|cell| cell.read(state, 0, &self.values))
    }

    /// The value of a register, shared or its own, as an instance sees it.
    pub fn register(&self, instance: &Instance, register: usize, state: &[u64]) -> Datum {
        let (cell, base) = self.layout.register(instance.process, instance.number, register);
        cell.read(state, base, &self.values)
    }
}
