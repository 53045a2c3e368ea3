//! The states that a model starts in. There are several if a variable starts as `any`.

use std::cell::RefCell;

use tracemon_compiler::automata::{Datum, Stmt};
use tracemon_compiler::eval::{Env, Outer, Row, Scope};

use super::block::StateView;
use super::pool::Pool;
use crate::found::Place;
use crate::search::store::{Table, hash};
use crate::state::wire::Choices;
use crate::{Halt, Space};

const MAX_FIRST_STATES: usize = 100_000;

/// What each part of a rule first remembers has the number 0, so the rules' cells are right as they are.
pub fn first_states(space: &Space) -> Result<Table, Halt> {
    let Space { system, layout, values, .. } = space;
    let (model, choices, mut all) = (&system.program.model, RefCell::<Choices>::default(), Table::new(layout.words));
    let prepared = |setup: &[Stmt], keys, registers| Scope::boxed(&system.program.enums, keys, registers).block(setup);
    let of_shared = prepared(&model.setup, 0, model.shared.len());
    let of_processes: Vec<_> = model
        .processes
        .iter()
        .map(|it| prepared(&it.setup, it.parameters.len(), it.automaton.registers.len()))
        .collect();
    let world = Outer::World(&StateView { space, state: &[], choices: &choices, sender: None });
    let refusal = |place: Place, message: String| Halt::Refused(system.located(place, message));
    for _ in 0..MAX_FIRST_STATES {
        let (mut state, mut shared) = (vec![0; layout.words], Row::boxed(vec![Datum::default(); model.shared.len()]));
        let made = of_shared.run(&Env { outer: &world, ..Env::EMPTY }, &mut shared, &mut ());
        made.map_err(|fault| Halt::Refused(format!("a shared variable has no first value: {fault}")))?;
        layout
            .shared
            .iter()
            .zip(shared.values())
            .try_for_each(|(cell, value)| cell.write(&mut state, 0, value, values))?;
        for (at, instance) in system.instances.iter().enumerate().filter(|(_, instance)| !instance.is_abstract) {
            let own = layout.blocks[instance.process].own.iter().map(|_| Datum::default());
            let mut registers = Row::boxed(shared.values().iter().cloned().chain(own));
            let env = Env { key: &space.prepared.keys[at], outer: &world, ..Env::EMPTY };
            of_processes[instance.process].run(&env, &mut registers, &mut ()).map_err(|fault| {
                let message = format!("a variable of {} has no first value: {fault}", system.name_of(at));
                refusal(system.families[instance.process].place, message)
            })?;
            for (register, value) in registers.values().iter().enumerate().skip(model.shared.len()) {
                let (cell, base) = layout.register(instance.process, instance.number, register);
                cell.write(&mut state, base, value, values)?;
            }
        }
        Pool::default().open(space, &mut state)?;
        if all.insert(hash(&state), &state) > 0 && system.other.is_some() {
            return Err(Halt::Refused(
                "`--for-any` cannot be used: an initial value depends on the size of the type; assign it in a `do`"
                    .into(),
            ));
        } else if !choices.borrow_mut().advance() {
            return Ok(all);
        }
    }
    let chooses = |at: &usize| system.process(*at).setup.iter().any(|first| first.exprs()[0].asks(|_| true));
    let place = system.families[(0..model.processes.len()).find(chooses).unwrap_or_default()].place;
    Err(refusal(
        place,
        format!(
            "`any` gives more first states than the limit of {MAX_FIRST_STATES}; use smaller types, or choose the values in a `do`"
        ),
    ))
}
