//! The reduced check of safety and progress agrees with a plain one, which builds every configuration.

use std::collections::{BTreeMap, BTreeSet, HashMap, VecDeque};

use tracemon_compiler::scribble::Direction::{self, Accept, Disconnect, Receive, Request, Send};
use tracemon_compiler::scribble::{Action, Analysis, RoleMachine, Safety};

use super::analyse;
use super::random::{module, race};

/// A direction, or `None` for the decision to finish; a peer; a message; and a state.
type Edge = (Option<Direction>, usize, String, usize);

#[derive(Clone, Default, PartialEq, Eq, Hash)]
struct Config {
    states: Vec<usize>,
    /// The queues that are not empty, by sender and receiver.
    slots: BTreeMap<(usize, usize), VecDeque<String>>,
    /// The ends of pairs that are not as they were at the start.
    flipped: BTreeSet<(usize, usize)>,
    /// The edge that each role keeps to in each state.
    kept: BTreeMap<(usize, usize), usize>,
}

struct Plain {
    /// By role and state.
    edges: Vec<Vec<Vec<Edge>>>,
    is_explicit: bool,
    is_unfair: bool,
    room: usize,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Verdict {
    Valid,
    /// With the length of the shortest run.
    Unsafe(usize),
    /// With the length of the shortest run into a terminal set in which a role or a message starves.
    Starves(usize),
    FailsIfUnfair,
}

impl Plain {
    fn new(machines: &[RoleMachine], is_explicit: bool, room: usize) -> Self {
        let table = |machine: &RoleMachine| {
            let states = &machine.automaton.states;
            let own = |state: usize| {
                let edge = |(action, to): (&Action, _)| {
                    (
                        Some(action.direction),
                        action.peers[0][1..].parse().expect("a role"),
                        action.message.to_string(),
                        to,
                    )
                };
                let mut edges: Vec<Edge> = machine.moves(state).map(edge).collect();
                edges.extend(
                    (states[state].is_accepting && !edges.is_empty()).then(|| (None, 0, String::new(), states.len())),
                );
                edges
            };
            (0..states.len()).map(own).chain([Vec::new()]).collect()
        };
        Self { edges: machines.iter().map(table).collect(), is_explicit, is_unfair: false, room }
    }

    fn offered(&self, config: &Config, role: usize) -> Vec<(usize, &Edge)> {
        let kept = config.kept.get(&(role, config.states[role]));
        self.edges[role][config.states[role]]
            .iter()
            .enumerate()
            .filter(|edge| kept.is_none_or(|kept| *kept == edge.0))
            .collect()
    }

    fn is_connected(&self, config: &Config, role: usize, peer: usize) -> bool {
        config.flipped.contains(&(role, peer)) == self.is_explicit
    }

    fn partners(&self, config: &Config, role: usize, (direction, peer, message, _): &Edge) -> Vec<(usize, &Edge)> {
        let wanted = Some(if *direction == Some(Request) { Accept } else { Request });
        let is_apart = !self.is_connected(config, role, *peer) && !self.is_connected(config, *peer, role);
        let mut edges = self.offered(config, *peer);
        edges.retain(|(_, other)| is_apart && (other.0, other.1, &other.2) == (wanted, role, message));
        edges
    }

    fn take(&self, config: &Config, role: usize, (number, (direction, peer, message, to)): (usize, &Edge)) -> Config {
        let (mut next, state) = (config.clone(), config.states[role]);
        let is_output = |direction: &Option<Direction>| !matches!(direction, Some(Receive | Accept));
        if self.is_unfair
            && is_output(direction)
            && self.edges[role][state].iter().filter(|it| is_output(&it.0)).count() > 1
        {
            next.kept.insert((role, state), number);
        }
        next.states[role] = *to;
        match direction {
            Some(Send) => next.slots.entry((role, *peer)).or_default().push_back(message.clone()),
            Some(Receive) => {
                next.slots.entry((*peer, role)).or_default().pop_front();
                next.slots.retain(|_, queue| !queue.is_empty());
            }
            Some(_) if self.is_connected(config, role, *peer) == (*direction == Some(Disconnect)) => {
                next.flipped = &next.flipped ^ &BTreeSet::from([(role, *peer)]);
            }
            _ => {}
        }
        next
    }

    /// Each with the roles that act.
    fn successors(&self, config: &Config) -> Vec<([usize; 2], Config)> {
        let mut all = Vec::new();
        for role in 0..self.edges.len() {
            for edge @ (_, (direction, peer, message, _)) in self.offered(config, role) {
                let is_enabled = match direction {
                    Some(Send) => {
                        self.is_connected(config, role, *peer)
                            && config.slots.get(&(role, *peer)).map_or(0, VecDeque::len) < self.room
                    }
                    Some(Receive) => {
                        self.is_connected(config, role, *peer)
                            && config.slots.get(&(*peer, role)).map(|queue| &queue[0]) == Some(message)
                    }
                    Some(Request | Accept) => false,
                    Some(Disconnect) | None => true,
                };
                all.extend(is_enabled.then(|| ([role, role], self.take(config, role, edge))));
                for partner in self.partners(config, role, edge.1).into_iter().filter(|_| *direction == Some(Request)) {
                    all.push(([role, *peer], self.take(&self.take(config, role, edge), *peer, partner)));
                }
            }
        }
        all
    }

    fn is_idle(&self, config: &Config, role: usize) -> bool {
        self.offered(config, role).iter().all(|edge| config.states[role] == 0 && edge.1.0 == Some(Accept))
    }

    fn is_unsafe(&self, config: &Config, can_move: bool) -> bool {
        let roles = || 0..self.edges.len();
        let is_stuck = config.slots.iter().any(|(&(from, to), queue)| {
            let edges = self.offered(config, to);
            let mut from_there = edges.iter().filter(|edge| edge.1.1 == from).peekable();
            edges.iter().all(|edge| edge.1.0 == Some(Receive))
                && from_there.peek().is_some()
                && from_there.all(|it| it.1.2 != queue[0])
        });
        let is_orphan = config
            .slots
            .keys()
            .any(|&(from, to)| self.offered(config, to).is_empty() || !self.is_connected(config, to, from));
        let waits = |role: usize, edge: &Edge| match edge.0 {
            Some(Receive) => !config.slots.contains_key(&(edge.1, role)),
            Some(Request | Accept) => self.partners(config, role, edge).is_empty(),
            _ => false,
        };
        let mut blocked: BTreeSet<usize> = roles().filter(|&role| !self.is_idle(config, role)).collect();
        for _ in roles() {
            let before = blocked.clone();
            blocked.retain(|&role| {
                self.offered(config, role).iter().all(|it| waits(role, it.1) && before.contains(&it.1.1))
            });
        }
        let is_unfinished = !can_move && (!config.slots.is_empty() || roles().any(|role| !self.is_idle(config, role)));
        is_stuck || is_orphan || !blocked.is_empty() || is_unfinished
    }

    /// `None` if there are too many configurations for a quick test.
    fn verdict(&self) -> Option<Verdict> {
        let start = Config { states: vec![0; self.edges.len()], ..Config::default() };
        let (mut numbers, mut configs, mut sources) =
            (HashMap::from([(start.clone(), 0)]), vec![(start, 0)], vec![Vec::new()]);
        let (mut actors, mut targets): (Vec<Vec<usize>>, Vec<Vec<usize>>) = Default::default();
        while let Some((config, depth)) = configs.get(actors.len()).cloned() {
            let successors = self.successors(&config);
            if self.is_unsafe(&config, !successors.is_empty()) {
                return Some(Verdict::Unsafe(depth));
            } else if configs.len() > 1500 {
                return None;
            }
            for (_, next) in &successors {
                let number = *numbers.entry(next.clone()).or_insert(configs.len());
                if number == configs.len() {
                    configs.push((next.clone(), depth + 1));
                    sources.push(Vec::new());
                }
                sources[number].push(actors.len());
            }
            targets.push(successors.iter().map(|successor| numbers[&successor.1]).collect());
            actors.push(successors.iter().flat_map(|successor| successor.0).collect());
        }
        let reach = |from: usize| {
            let (mut todo, mut seen) = (vec![from], BTreeSet::new());
            while let Some(at) = todo.pop() {
                todo.extend(seen.insert(at).then_some(&targets[at]).into_iter().flatten());
            }
            seen
        };
        // A configuration that leads to another is in that one's terminal set, or in none.
        let (mut is_settled, mut shortest) = (vec![false; configs.len()], None);
        while let Some(at) = is_settled.iter().rposition(|is_settled| !is_settled) {
            let (set, mut todo, mut above) = (reach(at), vec![at], BTreeSet::new());
            while let Some(at) = todo.pop() {
                todo.extend(above.insert(at).then_some(&sources[at]).into_iter().flatten());
            }
            above.iter().for_each(|&at| is_settled[at] = true);
            let config = &configs[at].0;
            let starves = |role| !self.is_idle(config, role) && set.iter().all(|&at| !actors[at].contains(&role));
            let is_unread = |slot| set.iter().all(|&at| configs[at].0.slots.get(slot) == config.slots.get(slot));
            if set.is_subset(&above) && ((0..self.edges.len()).any(starves) || config.slots.keys().any(is_unread)) {
                shortest = set.iter().map(|&at| configs[at].1).chain(shortest).min();
            }
        }
        Some(shortest.map_or(Verdict::Valid, Verdict::Starves))
    }
}

fn plain(analysis: &Analysis, room: usize) -> Option<Verdict> {
    let id = analysis.protocol("P")?;
    let fair = Plain::new(&analysis.machines(id).expect("machines"), analysis.modules.protocol(id).is_explicit, room);
    Some(match fair.verdict()? {
        Verdict::Valid if (Plain { is_unfair: true, ..fair }).verdict()? != Verdict::Valid => Verdict::FailsIfUnfair,
        verdict => verdict,
    })
}

/// `None` if an earlier stage has refused the protocol.
fn reduced(analysis: &Analysis) -> Option<Verdict> {
    let Some(&error) = analysis.diagnostics.sorted().first() else { return Some(Verdict::Valid) };
    match error.code? {
        "safety" => Some(Verdict::Unsafe(error.note.len() - 1)),
        "role-progress" | "eventual-reception" if error.help.is_some() => Some(Verdict::FailsIfUnfair),
        "role-progress" | "eventual-reception" => {
            Some(Verdict::Starves(error.note[1..].iter().take_while(|line| !line.starts_with("and then")).count()))
        }
        code => {
            assert!(code != "syntax" && code != "limit", "{}", error.message);
            None
        }
    }
}

/// The length of queues with which the error was found, or else the longest that was checked.
fn room(analysis: &Analysis) -> usize {
    match (analysis.diagnostics.sorted().first(), analysis.safety.first()) {
        (Some(error), _) => error.note[0].split(' ').find_map(|word| word.parse().ok()).unwrap_or(1),
        (_, Some((_, Safety::UpTo(room)))) => *room,
        _ => usize::MAX,
    }
}

#[test]
fn verdicts_and_shortest_runs_are_those_of_a_plain_search() {
    let seeds = crate::seeds(3000) as u64;
    let (mut counts, mut late) = (BTreeMap::new(), 0);
    for text in (0..seeds).map(module).chain((0..seeds / 6).map(race)) {
        let analysis = analyse(&text, false);
        let Some(reduced) = reduced(&analysis) else { continue };
        let room = if reduced == Verdict::Valid { room(&analysis).min(3) } else { room(&analysis) };
        for shorter in 1..room {
            assert_eq!(plain(&analysis, shorter).unwrap_or(Verdict::Valid), Verdict::Valid, "{shorter} in {text}");
        }
        let Some(plain) = plain(&analysis, room) else { continue };
        late += usize::from(room > 1 && plain != Verdict::Valid);
        match (reduced, plain) {
            // It leaves out the steps of roles that have nothing to do with the error.
            (Verdict::Starves(reduced), Verdict::Starves(plain)) => assert!(reduced <= plain, "{text}"),
            _ => assert_eq!(reduced, plain, "{text}"),
        }
        assert!(analysis.diagnostics.sorted().iter().all(|error| !error.message.contains("go wrong")), "{text}");
        if plain == Verdict::FailsIfUnfair {
            assert!(!analyse(&text, true).diagnostics.has_errors(), "{text}");
        }
        *counts.entry(format!("{plain:?}").split('(').take(1).collect::<String>()).or_insert(0) += 1;
    }
    println!("{counts:?}, {late} only with longer queues");
    assert!(counts.len() == 4 && counts.values().all(|&count| count >= 10) && late >= 10, "{counts:?}, {late}");
}
