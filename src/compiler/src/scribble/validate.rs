//! The stages of validation, in order.

use std::collections::{BTreeSet, HashSet};
use std::path::Path;

use super::budget::{Budget, Stop};
use super::flow::{Flow, Inlined, View};
use super::inline::{Multicast, inline};
use super::machine::{self, Point, RoleMachine};
use super::modules::{Modules, ProtocolId, last_part};
use super::names::{Names, Reference};
use super::reach::{Reach, Strictness};
use super::rules::Rules;
use super::syntax::OldConstruct;
use super::{Options, Safety, bounded};
use crate::diagnostic::Diagnostics;
use crate::source::Sources;

impl Modules {
    /// The protocols of `module`, and all that they call.
    fn reached(&self, module: usize) -> Vec<ProtocolId> {
        let mut reached: Vec<ProtocolId> = self.protocols(module).collect();
        let (mut seen, mut next): (HashSet<_>, _) = (reached.iter().copied().collect(), 0);
        while let Some(&id) = reached.get(next) {
            let callees = self.protocol(id).calls().filter_map(|call| self.callee(id, call));
            reached.extend(callees.filter(|&callee| seen.insert(callee)));
            next += 1;
        }
        reached
    }

    /// Why the old rules judge `module`, if they do: it has such a construct, or calls a protocol that has.
    pub fn old_construct(&self, module: usize) -> Option<OldConstruct> {
        self.all[module].old.or_else(|| self.reached(module).into_iter().find_map(|id| self.protocol(id).old))
    }

    /// The modules on which the first one's verdict depends, each with whether the old rules judge it. The new rules
    /// take in all imports, and the old ones only those that are called.
    fn checked_modules(&self) -> Vec<(usize, bool)> {
        let (mut checked_modules, mut seen, mut todo) = (Vec::new(), BTreeSet::from([0]), vec![0]);
        while let Some(module) = todo.pop() {
            let is_old = self.old_construct(module).is_some();
            let imports =
                self.all[module].imports.iter().filter(|_| !is_old).filter_map(|it| self.named(&it.module.text));
            let called = self.reached(module).into_iter().map(|id| id.module);
            todo.extend(imports.chain(called).filter(|&other| seen.insert(other)));
            checked_modules.push((module, is_old));
        }
        checked_modules
    }
}

pub(super) struct Validator<'a> {
    pub modules: &'a Modules,
    pub sources: &'a Sources,
    pub diagnostics: &'a mut Diagnostics,
    pub budget: Budget,
}

impl Validator<'_> {
    /// Judges modules that `is_loaded` without an error. Of any others, it only finds the references.
    pub fn validate(&mut self, is_loaded: bool, options: &Options) -> (Vec<Reference>, Vec<(ProtocolId, Safety)>) {
        let (errors, checked_modules) = (self.diagnostics.error_count(), self.modules.checked_modules());
        let (mut references, mut dropped) = (Vec::new(), Diagnostics::default());
        self.check_module_name(options.found_as.as_ref().filter(|_| checked_modules[0].1));
        // While a declaration is missing, every use of it would be a second error.
        let diagnostics = if is_loaded { &mut *self.diagnostics } else { &mut dropped };
        let mut names = Names { modules: self.modules, diagnostics, references: &mut references };
        checked_modules.iter().for_each(|&(module, is_old)| names.check(module, is_old));
        // Longer queues have a budget of their own, so that they never make a later protocol too large to be judged.
        let (mut safety, mut spare) = (Vec::new(), if options.is_brief { Budget::BRIEF } else { Budget::default() });
        if is_loaded && self.diagnostics.error_count() == errors {
            for (id, is_old) in
                checked_modules.iter().flat_map(|&(it, is_old)| self.modules.protocols(it).map(move |id| (id, is_old)))
            {
                if !self.budget.is_spent() && !self.diagnostics.is_full() {
                    let checked =
                        self.attempt(id, |validator| validator.protocol(id, is_old, options.is_fair, &mut spare));
                    safety.extend(checked.flatten().map(|checked| (id, checked)));
                }
            }
        }
        (references, safety)
    }

    /// The old rules also compare the module's package with the folders that it was `found_as` in.
    fn check_module_name(&mut self, found_as: Option<&String>) {
        let name = &self.modules.all[0].name;
        let path = Path::new(&self.sources.files[name.span.file as usize].path);
        let (own, stem) = (last_part(&name.text), path.file_stem().unwrap_or_default().to_string_lossy());
        if own != stem && !own.is_empty() && !self.modules.all[0].is_plain {
            let message = format!("the module is called `{own}`, but its file `{stem}`");
            self.diagnostics.fault("module-name", name.span, message).help("rename one of them");
        } else if let Some(found_as) = found_as.filter(|found_as| **found_as != name.text && !own.is_empty()) {
            let message = format!("the module is called `{}`, but its file is in the place of `{found_as}`", name.text);
            self.diagnostics.fault("module-name", name.span, message);
        }
    }

    /// Does some `work` on a protocol, and reports why if it stops.
    pub fn attempt<T>(&mut self, id: ProtocolId, work: impl FnOnce(&mut Self) -> Result<T, Stop>) -> Option<T> {
        let stop = match work(self) {
            Ok(done) => return Some(done),
            Err(stop) => stop,
        };
        let errors = self.diagnostics.error_count();
        if let Stop::Name = stop {
            let mut names = Names { modules: self.modules, diagnostics: self.diagnostics, references: &mut Vec::new() };
            self.modules.checked_modules().into_iter().for_each(|(module, _)| names.check(module, false));
        }
        if self.diagnostics.error_count() == errors {
            stop.report(&self.modules.protocol(id).name, self.diagnostics);
        }
        None
    }

    /// A local protocol has no roles to run together, and an `aux` one is run as part of its callers.
    fn protocol(
        &mut self,
        id: ProtocolId,
        is_old: bool,
        is_fair: bool,
        spare: &mut Budget,
    ) -> Result<Option<Safety>, Stop> {
        let protocol = self.modules.protocol(id);
        if protocol.at.is_some() {
            return Ok(None);
        }
        let inlined = inline(self.modules, id, Multicast::Split, &mut self.budget)?;
        Rules::check(protocol, &inlined, is_old, self.diagnostics, &mut self.budget)?;
        let (view, strictness) =
            if is_old { (View::Faithful, Strictness::NoDeadCode) } else { (View::Checked, Strictness::TailJumps) };
        let parts = (0..inlined.roles.len()).map(|role| self.part(&inlined, role, view, strictness));
        let parts = parts.collect::<Result<Vec<_>, _>>()?;
        if let Some(construct) = inlined.unqueued() {
            return Ok((!protocol.is_aux).then_some(Safety::Unchecked(construct)));
        }
        let mut machines = Vec::new();
        for (role, part) in parts.iter().enumerate() {
            let points = machine::graph(part, view, &mut self.budget)?;
            machines.push(machine::machine(&inlined, role, &points, self.sources, &mut self.budget)?);
            machines[role].refuse_clashes(self.diagnostics)?;
        }
        if protocol.is_aux {
            return Ok(None);
        }
        let check = bounded::Check { protocol, machines: &machines, is_fair, sources: self.sources };
        check.run(self.diagnostics, &mut self.budget, spare).map(Some)
    }

    pub fn inline(&mut self, id: ProtocolId) -> Result<Inlined, Stop> {
        inline(self.modules, id, Multicast::Whole, &mut self.budget)
    }

    fn part(&mut self, inlined: &Inlined, role: usize, view: View, strictness: Strictness) -> Result<Vec<Flow>, Stop> {
        self.budget.spend(10 * inlined.size)?;
        let part = inlined.part(role, view);
        Reach { inlined, role, strictness, diagnostics: self.diagnostics }.check(&part)?;
        Ok(part)
    }

    /// The graph of a role in a protocol that need not be valid.
    pub fn graph(&mut self, inlined: &Inlined, role: usize, view: View) -> Result<Vec<Point>, Stop> {
        let part = self.part(inlined, role, view, Strictness::TailCalls)?;
        machine::graph(&part, view, &mut self.budget)
    }

    /// The positions of the roles that a protocol describes: all, or the one that it is local to.
    pub fn described(&self, id: ProtocolId) -> Result<Vec<usize>, Stop> {
        let protocol = self.modules.protocol(id);
        match &protocol.at {
            Some(at) => Ok(vec![protocol.role(&at.text).ok_or(Stop::Name)?]),
            None => Ok((0..protocol.roles.len()).collect()),
        }
    }

    pub fn machines(&mut self, id: ProtocolId, view: View) -> Result<Vec<RoleMachine>, Stop> {
        let (inlined, mut machines) = (self.inline(id)?, Vec::new());
        for role in self.described(id)? {
            let points = self.graph(&inlined, role, view)?;
            machines.push(machine::machine(&inlined, role, &points, self.sources, &mut self.budget)?);
        }
        Ok(machines)
    }
}
