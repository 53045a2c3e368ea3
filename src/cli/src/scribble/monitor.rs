//! One role's place in its automaton. Where branches start alike it follows them all, until the trace tells them apart.

use std::collections::HashSet;

use tracemon_compiler::scribble::{Action, Direction, RoleMachine};

use super::trace::Message;

#[derive(Clone)]
struct Place<'a> {
    state: usize,
    /// A send to several roles that leads to `state`, and the receivers that it has yet to reach.
    owed: Option<(&'a Action, Vec<&'a str>)>,
}

pub struct Monitor<'a> {
    machine: &'a RoleMachine,
    places: Vec<Place<'a>>,
}

/// Whether `action` is `message`, in that direction. Types go by their external names.
fn is_message(action: &Action, sends: bool, message: &Message) -> bool {
    let types = action.message.payload.iter().filter_map(|payload| payload.external.as_ref());
    matches!(action.direction, Direction::Send | Direction::Request) == sends
        && action.message.label == message.operator
        && types.eq(&message.types)
}

impl<'a> Monitor<'a> {
    pub fn new(machine: &'a RoleMachine) -> Self {
        Self { machine, places: vec![Place { state: 0, owed: None }] }
    }

    /// What can be done from `place`: an action, the state that it leads to, and the peers that it is still for.
    fn moves(&self, place: &Place<'a>) -> Vec<(&'a Action, usize, Vec<&'a str>)> {
        match &place.owed {
            Some((action, peers)) => vec![(action, place.state, peers.clone())],
            None => {
                let moves = self.machine.moves(place.state);
                moves.map(|(action, to)| (action, to, action.peers.iter().map(String::as_str).collect())).collect()
            }
        }
    }

    /// Moves on if it can exchange `message` with all of `peers`, in any order; and otherwise stays.
    pub fn accept(&mut self, sends: bool, peers: Vec<&'a str>, message: &Message) -> bool {
        let mut todo: Vec<(Place, Vec<&str>)> =
            self.places.iter().map(|place| (place.clone(), peers.clone())).collect();
        let (mut seen, mut after) = (HashSet::new(), Vec::new());
        while let Some((place, peers)) = todo.pop() {
            if peers.is_empty() {
                after.push(place);
                continue;
            }
            for (action, state, mut owed) in
                self.moves(&place).into_iter().filter(|it| is_message(it.0, sends, message))
            {
                let mut rest = peers.clone();
                rest.retain(|peer| owed.iter().position(|own| own == peer).map(|at| owed.remove(at)).is_none());
                let open = (!owed.is_empty()).then_some(action);
                let key = (state, open.map(std::ptr::from_ref), owed.clone(), rest.clone());
                if rest.len() < peers.len() && (rest.is_empty() || owed.is_empty()) && seen.insert(key) {
                    todo.push((Place { state, owed: open.zip(Some(owed)) }, rest));
                }
            }
        }
        after.sort_by_key(|place| place.state);
        let is_accepted = !after.is_empty();
        if is_accepted {
            self.places = after;
        }
        is_accepted
    }

    pub fn expected(&self) -> Vec<&'a Action> {
        let (mut seen, moves) = (HashSet::new(), self.places.iter().flat_map(|place| self.moves(place)));
        moves.map(|it| it.0).filter(|action| seen.insert((action.direction, &action.peers, &action.message))).collect()
    }

    pub fn may_be_finished(&self) -> bool {
        self.places.iter().any(|place| place.owed.is_none() && self.machine.automaton.states[place.state].is_accepting)
    }
}
