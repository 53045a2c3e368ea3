//! The rules that a global protocol must keep before its roles are looked at one by one.

use std::collections::hash_map::Entry;
use std::collections::{BTreeMap, BTreeSet, HashMap};

use super::budget::{Budget, Stop};
use super::flow::{Branch, Flow, Inlined, Interaction, Verb, escapes, walk};
use super::syntax::Protocol;
use crate::diagnostic::Diagnostics;
use crate::source::Span;

/// What is known at a point of the protocol.
#[derive(Clone, PartialEq, Eq, Hash)]
struct Knowledge {
    /// The innermost choice, and the roles that know which branch it took. Outside all choices, everyone may act.
    informed: Option<(Span, BTreeSet<usize>)>,
    /// The pairs that are not as they were at the start: whether each is connected, or `None` if that depends.
    links: BTreeMap<(usize, usize), Option<bool>>,
}

/// For each role, the messages that can be the first that it receives.
type Firsts = BTreeMap<usize, Vec<usize>>;

type Stage<'a> = fn(&mut Rules<'a>) -> Result<(), Stop>;

pub(super) struct Rules<'a> {
    protocol: &'a Protocol,
    inlined: &'a Inlined,
    is_old: bool,
    diagnostics: &'a mut Diagnostics,
    budget: &'a mut Budget,
    bodies: HashMap<usize, &'a [Flow]>,
    /// What is known after a loop's body, by what was known at a jump to it.
    unfolded: HashMap<(usize, Knowledge), Knowledge>,
}

impl<'a> Rules<'a> {
    pub fn check(
        protocol: &'a Protocol,
        inlined: &'a Inlined,
        is_old: bool,
        diagnostics: &'a mut Diagnostics,
        budget: &'a mut Budget,
    ) -> Result<(), Stop> {
        let (errors, mut bodies) = (diagnostics.error_count(), HashMap::new());
        walk(&inlined.flows, &mut |flow| {
            if let Flow::Loop(number, body) = flow {
                bodies.insert(*number, &body[..]);
            }
        });
        let mut rules = Self { protocol, inlined, is_old, diagnostics, budget, bodies, unfolded: HashMap::new() };
        let stages: [Stage<'a>; 3] = [
            Self::roles_take_part,
            |it| it.follow(&it.inlined.flows, &mut Knowledge { informed: None, links: BTreeMap::new() }, true),
            |it| it.firsts(&it.inlined.flows, true).map(|_| ()),
        ];
        for stage in &stages[..if protocol.is_aux { 1 } else { stages.len() }] {
            stage(&mut rules)?;
            if rules.diagnostics.error_count() > errors {
                return Err(Stop::Reported);
            }
        }
        Ok(())
    }

    fn name(&self, role: usize) -> &'a str {
        &self.inlined.roles[role]
    }

    fn roles_take_part(&mut self) -> Result<(), Stop> {
        let active = self.inlined.roles_in(&self.inlined.flows);
        for (_, role) in self.protocol.roles.iter().enumerate().filter(|(at, _)| !active.contains(at)) {
            let message = format!("`{}` takes no part in `{}`", role.item.text, self.protocol.name.text);
            self.diagnostics.fault("unused-role", role.item.span, message).help("give it a message, or take it out");
        }
        Ok(())
    }

    /// Checks that each role knows enough to act, and is connected. With `unfolds`, a jump is followed once.
    fn follow(&mut self, flows: &'a [Flow], known: &mut Knowledge, unfolds: bool) -> Result<(), Stop> {
        for flow in flows {
            self.budget.spend(20)?;
            match flow {
                Flow::Act(act) => self.act(&self.inlined.interactions[*act], known),
                Flow::Loop(_, body) => self.follow(body, known, unfolds)?,
                Flow::Jump(jump) if unfolds && (jump.is_call || !self.is_old) => self.unfold(jump.target, known)?,
                Flow::Jump(_) => {}
                Flow::Choice { at, span, branches } => self.choice(*at, *span, branches, known, unfolds)?,
                Flow::Par(branches) => {
                    let before = known.clone();
                    for branch in branches {
                        let mut inner = self.copy(&before)?;
                        self.follow(branch, &mut inner, unfolds)?;
                        known.informed.iter_mut().zip(inner.informed).for_each(|(all, own)| all.1.extend(own.1));
                        known
                            .links
                            .extend(inner.links.into_iter().filter(|(pair, it)| before.links.get(pair) != Some(it)));
                    }
                }
                Flow::Interruptible { body, interrupts } => {
                    self.follow(body, known, unfolds)?;
                    for interrupt in interrupts.iter().map(|&act| &self.inlined.interactions[act]) {
                        self.need(interrupt.from, interrupt.span, "interrupts", known);
                    }
                }
            }
        }
        Ok(())
    }

    fn copy(&mut self, known: &Knowledge) -> Result<Knowledge, Stop> {
        self.budget.spend(50 * (known.links.len() + known.informed.as_ref().map_or(0, |it| it.1.len())))?;
        Ok(known.clone())
    }

    fn unfold(&mut self, target: usize, known: &mut Knowledge) -> Result<(), Stop> {
        let key = (target, self.copy(known)?);
        match self.unfolded.get(&key) {
            Some(after) => *known = after.clone(),
            None => {
                self.follow(self.bodies[&target], known, false)?;
                self.unfolded.insert(key, known.clone());
            }
        }
        Ok(())
    }

    fn choice(
        &mut self,
        at: usize,
        span: Span,
        branches: &'a [Branch],
        known: &mut Knowledge,
        unfolds: bool,
    ) -> Result<(), Stop> {
        self.need(at, span, "chooses", known);
        let (mut informed, mut links): (Option<BTreeSet<usize>>, Option<BTreeMap<_, _>>) = (None, None);
        for branch in branches {
            let mut inner = Knowledge { informed: Some((span, [at].into())), ..self.copy(known)? };
            self.follow(&branch.flows, &mut inner, unfolds)?;
            let own = inner.informed.unwrap_or_default().1;
            informed = Some(informed.map_or(own.clone(), |others| &others & &own));
            let merged = links.get_or_insert_with(|| inner.links.clone());
            let start = Some(!self.protocol.is_explicit);
            for pair in merged.keys().chain(inner.links.keys()).copied().collect::<Vec<_>>() {
                if merged.get(&pair).unwrap_or(&start) != inner.links.get(&pair).unwrap_or(&start) {
                    merged.insert(pair, None);
                }
            }
        }
        known.informed.iter_mut().zip(informed).for_each(|(before, informed)| before.1.extend(informed));
        known.links = links.unwrap_or_default();
        Ok(())
    }

    fn need(&mut self, role: usize, span: Span, verb: &str, known: &mut Knowledge) {
        let Some((choice, informed)) = &mut known.informed else { return };
        // From here on it counts as informed, so that one mistake gives one error.
        if informed.insert(role) && !self.diagnostics.is_full() {
            let name = self.name(role);
            let message = format!("`{name}` {verb} before it can know which branch was taken");
            let diagnostic =
                self.diagnostics.fault("enabling", span, message).related(*choice, "the choice is made here");
            diagnostic.help(format!("within a branch, `{name}` must receive a message before it acts"));
        }
    }

    fn act(&mut self, act: &Interaction, known: &mut Knowledge) {
        let verb = match act.verb {
            Verb::Send => "sends",
            Verb::Connect => "connects",
            Verb::Disconnect => "disconnects",
        };
        let actors = if act.verb == Verb::Disconnect { 2 } else { 1 };
        act.roles().take(actors).for_each(|role| self.need(role, act.span, verb, known));
        known.informed.iter_mut().for_each(|informed| informed.1.extend(&act.to));
        for &to in &act.to {
            let pair = (act.from.min(to), act.from.max(to));
            let link = known.links.get(&pair).copied().unwrap_or(Some(!self.protocol.is_explicit));
            if link != Some(act.verb != Verb::Connect) && !self.diagnostics.is_full() {
                let (state, help) = match link {
                    Some(true) => {
                        ("already connected here", "roles start connected, unless the protocol is `explicit`")
                    }
                    Some(false) => ("not connected here", "`connect` them first"),
                    None => ("connected here only after some branches", "make every branch leave them alike"),
                };
                let message = format!("`{}` and `{}` are {state}", self.name(act.from), self.name(to));
                self.diagnostics.fault("connection", act.span, message).help(help);
            }
            if act.verb != Verb::Send || link != Some(true) {
                known.links.insert(pair, Some(act.verb != Verb::Disconnect));
            }
        }
    }

    /// With `checks`, also judges each choice, `par` and `interruptible` on the way.
    fn firsts(&mut self, flows: &'a [Flow], checks: bool) -> Result<Firsts, Stop> {
        let mut firsts = Firsts::new();
        for flow in flows {
            let mut blocks = Vec::new();
            match flow {
                Flow::Jump(jump) if jump.is_call && self.is_old && checks => {
                    blocks.push(self.firsts(self.bodies[&jump.target], false)?);
                }
                _ => {
                    for block in flow.blocks() {
                        blocks.push(self.firsts(block, checks)?);
                    }
                }
            }
            match flow {
                _ if !checks || self.diagnostics.is_full() => {}
                Flow::Choice { at, branches, .. } if self.is_old => {
                    self.same_roles(*at, branches)?;
                    self.distinct_labels(*at, &blocks);
                }
                Flow::Choice { at, .. } => self.one_informant(*at, &blocks),
                Flow::Par(branches) => self.distinct_interactions(branches)?,
                Flow::Interruptible { body, .. } => {
                    for jump in escapes(body) {
                        let diagnostic =
                            self.diagnostics.fault("reachability", jump.span, "this jumps out of `interruptible`");
                        diagnostic.help("put the loop within the block, or the jump after it");
                    }
                }
                _ => {}
            }
            let acts = flow.acts().iter().filter(|&&act| self.inlined.interactions[act].verb != Verb::Disconnect);
            let received =
                acts.flat_map(|&act| self.inlined.interactions[act].to.iter().map(move |&to| (to, vec![act])));
            let mut own = Firsts::new();
            for (role, acts) in blocks.into_iter().flatten().chain(received).filter(|it| !firsts.contains_key(&it.0)) {
                self.budget.spend(20 + acts.len())?;
                own.entry(role).or_default().extend(acts);
            }
            self.budget.spend(20)?;
            firsts.extend(own);
        }
        Ok(firsts)
    }

    fn one_informant(&mut self, chooser: usize, branches: &[Firsts]) {
        let mut informants: HashMap<usize, &Interaction> = HashMap::new();
        for (&role, acts) in branches.iter().flatten().filter(|first| *first.0 != chooser) {
            let act = &self.inlined.interactions[acts[0]];
            let other = *informants.entry(role).or_insert(act);
            if other.from != act.from {
                let [role, here, there] = [role, act.from, other.from].map(|role| self.name(role));
                let message =
                    format!("`{role}` learns of the choice from `{here}` here, but from `{there}` in another branch");
                let diagnostic =
                    self.diagnostics.fault("choice-subject", act.span, message).related(other.span, "the other branch");
                diagnostic.help(format!(
                    "`{role}` waits for one peer, so its first message must come from the same role in each"
                ));
            }
        }
    }

    fn same_roles(&mut self, chooser: usize, branches: &[Branch]) -> Result<(), Stop> {
        let mut involved = Vec::new();
        for branch in branches {
            let calls = escapes(&branch.flows).into_iter().filter(|jump| jump.is_call);
            let mut roles = BTreeSet::from([chooser]);
            let called: Vec<&[Flow]> = calls.map(|call| self.bodies[&call.target]).collect();
            for flows in [&branch.flows[..]].into_iter().chain(called) {
                self.spend_on(flows)?;
                roles.extend(self.inlined.roles_in(flows));
            }
            involved.push(roles);
        }
        let all: BTreeSet<usize> = involved.iter().flatten().copied().collect();
        for (branch, roles) in branches.iter().zip(&involved) {
            if let Some(&absent) = all.difference(roles).next() {
                let message = format!(
                    "`{}` has a part in another branch of this choice, but none in this one",
                    self.name(absent)
                );
                let diagnostic =
                    self.diagnostics.fault("choice-roles", Span { end: branch.span.start + 1, ..branch.span }, message);
                diagnostic.help("by the rules of Scribble 0.3, all branches involve the same roles");
            }
        }
        Ok(())
    }

    fn spend_on(&mut self, flows: &[Flow]) -> Result<(), Stop> {
        let mut size = 0;
        walk(flows, &mut |_| size += 20);
        self.budget.spend(size)
    }

    fn distinct_labels(&mut self, chooser: usize, branches: &[Firsts]) {
        let (interactions, mut seen) = (&self.inlined.interactions, HashMap::new());
        for (branch, firsts) in branches.iter().enumerate() {
            for (&role, acts) in firsts.iter().filter(|first| *first.0 != chooser) {
                for act in acts.iter().map(|&act| &interactions[act]) {
                    let (other_branch, other) = *seen.entry((role, &act.message.label)).or_insert((branch, act.span));
                    if other_branch != branch && !self.diagnostics.is_full() {
                        let (role, label) = (self.name(role), &act.message.label);
                        let message = format!("`{role}` cannot tell two branches apart: both start with `{label}`");
                        let diagnostic = self.diagnostics.fault("choice-labels", act.span, message);
                        diagnostic.related(other, "the other branch").help("give them different labels");
                    }
                }
            }
        }
    }

    fn distinct_interactions(&mut self, branches: &[Vec<Flow>]) -> Result<(), Stop> {
        let mut seen: HashMap<_, (usize, Span)> = HashMap::new();
        for (branch, flows) in branches.iter().enumerate() {
            self.spend_on(flows)?;
            let mut acts = Vec::new();
            walk(flows, &mut |flow| acts.extend(flow.acts().iter().map(|&act| &self.inlined.interactions[act])));
            for (act, to) in acts.into_iter().flat_map(|act| act.to.iter().map(move |to| (act, to))) {
                match seen.entry((act.from, to, &act.message)) {
                    Entry::Occupied(other) if other.get().0 != branch && !self.diagnostics.is_full() => {
                        let message =
                            format!("`{}` passes between the same roles in two branches of `par`", act.message);
                        self.diagnostics
                            .fault("par-clash", act.span, message)
                            .related(other.get().1, "the other branch");
                    }
                    entry => _ = entry.or_insert((branch, act.span)),
                }
            }
        }
        Ok(())
    }
}
