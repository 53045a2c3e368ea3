//! A rule's key, and the ways from each event to it.

use std::collections::{BTreeMap, BTreeSet};

use super::Checker;
use super::globals::Global;
use super::names::declared;
use crate::automata::{EventId, Expr, ExprKind, MessagePart, Route, Slot, Type, Variable, Way};
use crate::syntax::{Atom, Name};

pub struct Key {
    pub variables: Vec<Variable>,
    /// The names whose fields have different types in different events.
    is_mixed: Vec<bool>,
    /// For each event that the rule names, the ways that its patterns give.
    ways: BTreeMap<EventId, Vec<Way>>,
}

/// The argument of `atom` from which it takes the key `name`, as in `transfer(from: account)` or `open(pid)`.
pub fn key_argument(atom: &Atom, name: &str) -> Option<usize> {
    atom.arguments
        .iter()
        .position(|(field, value)| value.as_ref().map_or(Some(&*field.text), |value| value.as_name()) == Some(name))
}

impl Key {
    pub fn named_events(&self) -> impl Iterator<Item = EventId> {
        self.ways.keys().copied()
    }
}

/// Which events a sentence or a machine sees.
pub struct SeenEvents {
    pub named: BTreeSet<EventId>,
    /// It has `any` or `immediately`.
    pub sees_all: bool,
    pub only_whole: bool,
}

impl Checker<'_> {
    /// The event that `atom` names, if there is one and its declaration is sound.
    pub fn event_of(&self, atom: &Atom) -> Option<EventId> {
        match self.globals.get(&atom.event.text) {
            Some(Global::Event(id)) if self.shape_counts[id.0].is_some() => Some(*id),
            _ => None,
        }
    }

    /// The field of `event` that holds the key `name` for `atom`, or by default.
    fn key_field(&self, event: EventId, atom: Option<&Atom>, name: &str) -> Option<Expr> {
        let field = atom.and_then(|atom| Some(&*atom.arguments[key_argument(atom, name)?].0.text)).unwrap_or(name);
        let mut fields = self.program.events[event.0].fields.iter().enumerate();
        fields.find(|(_, each)| each.name == field).map(|(at, field)| Expr::read(&field.ty, Slot::Field(at)))
    }

    pub fn key_of(&mut self, rule: &Name, names: &[Name], atoms: &[&Atom]) -> Option<Key> {
        self.refuse_repeats(names, "name");
        names.iter().for_each(|name| self.refuse_hiding(name));
        let events = self.each(atoms.iter().filter(|atom| !atom.is_any()), |this, atom| {
            this.global(&atom.event, "event", |global| matches!(global, Global::Event(_)))?;
            Some((this.event_of(atom)?, Some(*atom)))
        });
        atoms.iter().for_each(|atom| _ = self.refer(&atom.event, |_| declared([], &["any"])));
        for name in names {
            self.refer(name, |this| declared(atoms.iter().flat_map(|atom| this.members(&atom.event.text)), &[]));
        }
        // An editor wants the names in a rule even while one of its events is half written.
        let events = if names.is_empty() || self.names.is_some() {
            atoms.iter().filter_map(|a| Some((self.event_of(a)?, Some(*a)))).collect()
        } else {
            events?
        };
        let fields_of = |&(event, atom): &(EventId, Option<&Atom>)| -> Vec<Option<Expr>> {
            names.iter().map(|name| self.key_field(event, atom, &name.text)).collect()
        };
        let named: Vec<_> = events.iter().map(fields_of).collect();
        let through_any = atoms
            .iter()
            .filter(|atom| atom.is_any())
            .flat_map(|atom| (0..self.program.events.len()).map(|event| fields_of(&(EventId(event), Some(*atom)))));
        let whole = named
            .iter()
            .cloned()
            .chain(through_any)
            .find_map(|fields| fields.into_iter().collect::<Option<Vec<Expr>>>());
        let Some(whole) = whole.or(names.is_empty().then(Vec::new)) else {
            return self.no_whole_key(rule, names, &events);
        };

        let mut key = Key { variables: Vec::new(), is_mixed: Vec::new(), ways: BTreeMap::new() };
        for (at, (name, field)) in names.iter().zip(whole).enumerate() {
            let other = named.iter().filter_map(|fields| fields[at].as_ref()).find(|other| other.ty != field.ty);
            if let Some(other) = other {
                let (one, other) = (self.spelled(&field.ty), self.spelled(&other.ty));
                let message =
                    format!("`{}` is {one} in one event and {other} in another, and those never agree", name.text);
                // Such a key holds its values as text, in which symmetric ones could be told apart.
                let is_symmetric = named
                    .iter()
                    .filter_map(|fields| fields[at].as_ref())
                    .chain([&field])
                    .any(|each| each.ty.has_symmetric());
                let diagnostic = if is_symmetric {
                    self.diagnostics.error(name.span, message)
                } else {
                    self.diagnostics.warning(name.span, message)
                };
                diagnostic.help("give the fields the same type");
            }
            self.refuse_in_rule(&Variable { name: name.text.clone(), ty: field.ty.clone() }, name.span)?;
            let ty = if other.is_some() { Type::tuple([Type::Str, Type::Str]) } else { field.ty };
            key.variables.push(Variable { name: name.text.clone(), ty });
            key.is_mixed.push(other.is_some());
        }
        for (event, atom) in events {
            let way = self.way(&key, event, atom);
            let ways = key.ways.entry(event).or_default();
            ways.extend((!ways.contains(&way)).then_some(way));
        }
        Some(key)
    }

    fn no_whole_key(&mut self, rule: &Name, names: &[Name], events: &[(EventId, Option<&Atom>)]) -> Option<Key> {
        let is_absent =
            |name: &&Name| events.iter().all(|&(event, atom)| self.key_field(event, atom, &name.text).is_none());
        let Some(absent) = names.iter().find(is_absent) else {
            let message = format!("`{}` names no event that has its whole key", rule.text);
            return self.fail(rule.span, message, "only such an event creates an instance");
        };
        let fields = events.iter().flat_map(|(event, _)| &self.program.events[event.0].fields);
        let diagnostic =
            self.diagnostics.error(absent.span, format!("no event of this rule has a field `{}`", absent.text));
        diagnostic.help(format!("a pattern can take it from another field, as in `EVENT(field: {})`", absent.text));
        diagnostic.suggest(&absent.text, fields.map(|field| field.name.as_str()));
        None
    }

    /// Where `event` has the key, for `atom` or by default.
    pub fn way(&self, key: &Key, event: EventId, atom: Option<&Atom>) -> Way {
        let part = |(variable, &is_mixed): (&Variable, &bool)| {
            let field = self.key_field(event, atom, &variable.name)?;
            if !is_mixed {
                return Some(field).filter(|field| field.ty == variable.ty);
            }
            // Fields of different types never agree, so the value goes with the name of its type.
            let ty = Expr::text(&self.spelled(&field.ty));
            Some(Expr::new(variable.ty.clone(), ExprKind::Build, [ty, field.shown(MessagePart::Quoted)]))
        };
        Way(key.variables.iter().zip(&key.is_mixed).map(part).collect())
    }

    pub fn seen_events(&self, atoms: &[&Atom], is_immediate: bool) -> SeenEvents {
        let named = atoms.iter().filter_map(|atom| self.event_of(atom)).collect();
        SeenEvents { named, sees_all: is_immediate || atoms.iter().any(|atom| atom.is_any()), only_whole: is_immediate }
    }

    /// The routes of a sentence or a machine with these `atoms`.
    pub fn routes(&self, key: &Key, seen_events: &SeenEvents, atoms: &[&Atom]) -> Vec<Route> {
        let route = |event: EventId| {
            let sees_part = seen_events.named.contains(&event) && !seen_events.only_whole;
            let mut ways: Vec<Way> = key.ways.get(&event).cloned().unwrap_or_default();
            if seen_events.sees_all {
                let anys = atoms.iter().filter(|atom| atom.is_any()).map(|atom| Some(*atom));
                let implied = (seen_events.only_whole && ways.is_empty()).then_some(None);
                for way in anys.chain(implied).map(|atom| self.way(key, event, atom)).filter(Way::is_whole) {
                    ways.extend((!ways.contains(&way)).then_some(way));
                }
            }
            ways.retain(|way| sees_part || way.is_whole());
            (!ways.is_empty()).then_some(Route { event, ways, only_creates: false })
        };
        if seen_events.sees_all {
            (0..self.program.events.len()).map(EventId).filter_map(route).collect()
        } else {
            seen_events.named.iter().copied().filter_map(route).collect()
        }
    }

    /// Adds the events that only the rule's other sentences see, since they make an instance exist. `atoms` are the
    /// whole rule's.
    pub fn add_creating_routes(&self, key: &Key, atoms: &[&Atom], routes: &mut Vec<Route>) {
        for Route { event, mut ways, .. } in self.routes(key, &self.seen_events(atoms, false), atoms) {
            ways.retain(Way::is_whole);
            if !ways.is_empty() && routes.iter().all(|route| route.event != event) {
                routes.push(Route { event, ways, only_creates: true });
            }
        }
        routes.sort_by_key(|route| route.event);
    }
}

/// The different parts of the key that `routes` lead by.
pub fn key_parts(routes: &[Route]) -> Vec<Vec<bool>> {
    let partial = routes.iter().flat_map(|route| &route.ways).filter(|way| !way.is_whole());
    partial.map(Way::part).collect::<BTreeSet<_>>().into_iter().collect()
}
