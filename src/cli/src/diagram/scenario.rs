//! Rules and processes as UML sequence diagrams. `assert` frames what must happen, and `neg` what must not.

use tracemon_compiler::automata::{Party, Process, Rule};
use tracemon_compiler::syntax::{
    self, Atom, Handler, Obligation, On, Pattern, PatternKind, Repeat, Sentence, StmtKind,
};

use super::parties::{self, Parties};
use super::sequence::COLUMNS;
use super::{Item, Label, Panel, Sequence, Spec, Tone, machine, protocol, spelling};

/// One panel for each sentence, or the machine's.
pub fn of_rule(spec: Spec, rule: &Rule) -> Vec<Panel<Sequence>> {
    let (source, parties) = (spec.rule(rule).0, Parties::new(spec));
    let scenario = || Scenario { spec, parties: &parties, key: &source.key, own: None, sequence: Sequence::default() };
    if source.sentences.is_empty() {
        return vec![Panel::of_rule(rule, scenario().machine(source))];
    }
    let panel = |(at, sentence): (usize, &Sentence)| {
        if let Some((analysis, id)) = protocol::followed(spec.sources, sentence) {
            let mut panels = protocol::sequences(&analysis, vec![id]);
            panels[0] = Panel::of_sentence(spec, rule, at, std::mem::take(&mut panels[0].body));
            return panels;
        }
        let mut scenario = scenario();
        scenario.sequence.items = scenario.sentence(sentence);
        vec![Panel::of_sentence(spec, rule, at, scenario.sequence)]
    };
    source.sentences.iter().enumerate().flat_map(panel).collect()
}

pub fn of_process(spec: Spec, process: &Process) -> Panel<Sequence> {
    let (parties, mut sequence) = (Parties::new(spec), Sequence::default());
    let own = spelling::call(&process.name, process.parameters.iter().map(|parameter| parameter.name.clone()));
    sequence.lifeline(own.clone());
    let scenario = Scenario { spec, parties: &parties, key: &[], own: Some((process, own)), sequence };
    Panel::of_process(spec, process, scenario.machine(&spec.process(process).machine))
}

struct Scenario<'a> {
    spec: Spec<'a>,
    parties: &'a Parties,
    key: &'a [syntax::Name],
    /// The process that is drawn, and its lifeline.
    own: Option<(&'a Process, String)>,
    sequence: Sequence,
}

/// The only choice, or an `alt` of several.
fn either(mut choices: Vec<Vec<Item>>) -> Vec<Item> {
    if choices.len() < 2 {
        return choices.pop().unwrap_or_default();
    }
    vec![Item::fragment("alt", choices.into_iter().map(|items| (String::new(), items)))]
}

fn listed(parts: impl IntoIterator<Item = Option<String>>) -> String {
    parts.into_iter().flatten().collect::<Vec<_>>().join(", ")
}

impl Scenario<'_> {
    /// The party, with what the pattern says of the fields that tell which one it is.
    fn lifeline(&self, party: &Party, event: usize, atom: &Atom) -> String {
        let value = |&field: &usize| {
            let name = &self.spec.program.events[event].fields[field].name;
            match atom.arguments.iter().find(|argument| argument.0.text == *name) {
                Some((_, Some(value))) => Some(self.spec.text(value.span)),
                Some((_, None)) => Some(name.clone()),
                None => self.key.iter().find(|key| key.text == *name).map(|_| name.clone()),
            }
        };
        let values: Vec<Option<String>> = party.fields.iter().map(value).collect();
        let is_known = values.iter().any(Option::is_some);
        spelling::call(&party.name, values.into_iter().filter(|_| is_known).map(|value| value.unwrap_or("_".into())))
    }

    fn atom(&mut self, atom: &Atom, shows_condition: bool) -> Vec<Item> {
        let condition = Some(machine::condition(self.spec, atom)).filter(|text| shows_condition && !text.is_empty());
        let lines = [machine::head(self.spec, atom)].into_iter().chain(condition.map(|text| format!("[{text}]")));
        let label = Label::code(lines, COLUMNS);
        let Some(event) = self.spec.event(&atom.event.text) else { return vec![Item::Note(label)] };
        let named =
            |participants: &Vec<Party>| participants.iter().map(|party| self.lifeline(party, event, atom)).collect();
        let mut combinations: Vec<Vec<String>> = match &self.own {
            None => self.parties.all(event).iter().map(named).collect(),
            Some((process, own)) => {
                let sent = parties::sent(self.spec.program).filter(|(id, participants)| {
                    *id == event && participants.get(1).is_some_and(|to| to.name == process.name)
                });
                sent.map(|(_, participants)| vec![self.lifeline(&participants[0], event, atom), own.clone()]).collect()
            }
        };
        combinations.sort();
        combinations.dedup();
        combinations.extend(combinations.is_empty().then(|| self.own.iter().map(|own| own.1.clone()).collect()));
        either(combinations.into_iter().map(|parties| vec![self.sequence.event(parties, label.clone())]).collect())
    }

    fn pattern(&mut self, pattern: &Pattern) -> Vec<Item> {
        match &pattern.kind {
            PatternKind::Event(atom) => self.atom(atom, true),
            PatternKind::Sequence(parts) => parts.iter().flat_map(|part| self.pattern(part)).collect(),
            PatternKind::Choice(parts) => either(parts.iter().map(|part| self.pattern(part)).collect()),
            PatternKind::Repeat(inner, repeat) => {
                let (operator, guard) = match repeat {
                    Repeat::Star => ("loop", "any number of times"),
                    Repeat::Plus => ("loop", "at least once"),
                    Repeat::Optional => ("opt", ""),
                };
                vec![Item::framed(operator, guard, self.pattern(inner))]
            }
            PatternKind::Protocol(..) => Vec::new(),
        }
    }

    fn sentence(&mut self, sentence: &Sentence) -> Vec<Item> {
        let spec = self.spec;
        let within = sentence.within.as_ref().map(|within| format!("within {}", spec.text(within.span)));
        if let Obligation::Require(required) = &sentence.obligation {
            let mut items =
                vec![Item::framed("assert", listed([Some("earlier".into()), within]), self.pattern(required))];
            items
                .extend(sentence.unless.as_ref().map(|unless| Item::framed("neg", "in between", self.pattern(unless))));
            items.extend(self.pattern(&sentence.left));
            return items;
        }
        let mut items = self.pattern(&sentence.left);
        match &sentence.obligation {
            Obligation::Never => return vec![Item::framed("neg", "", items)],
            Obligation::Follows | Obligation::Require(_) => {
                return vec![Item::framed("assert", "in this order", items)];
            }
            Obligation::AtMost(count, window) => {
                let burst = Item::framed("loop", format!("more than {} times", spec.text(count.span)), items);
                return vec![Item::framed("neg", format!("within {}", spec.text(window.span)), vec![burst])];
            }
            Obligation::Over(window, name, condition) => {
                let recent = Item::framed("loop", format!("{}: the last {}", name.text, spec.text(window.span)), items);
                return vec![
                    recent,
                    Item::Note(
                        Label::code([format!("assert {}", spec.text(condition.span))], COLUMNS).toned(Tone::Good),
                    ),
                ];
            }
            Obligation::Immediately(right) => items.push(Item::framed("assert", "at once", self.pattern(right))),
            Obligation::Next(right) => items.push(Item::framed("assert", "next of these events", self.pattern(right))),
            Obligation::Expect(right) => {
                let mut wanted = self.pattern(right);
                if let Some(unless) = &sentence.unless {
                    let cancelled = unless.atoms().into_iter().map(|atom| ("cancels it".into(), self.atom(atom, true)));
                    wanted = vec![Item::fragment("alt", [(String::new(), wanted)].into_iter().chain(cancelled))];
                }
                items.extend(
                    sentence.limit.as_ref().map(|limit| Item::framed("neg", "while it waits", self.pattern(limit))),
                );
                items.push(Item::framed("assert", within.unwrap_or("sooner or later".into()), wanted));
            }
            Obligation::Forbid(right) => {
                let until = sentence.limit.as_ref().map(|_| "until it is lifted".into());
                let guard = Some(listed([within, until])).filter(|guard| !guard.is_empty());
                items.push(Item::framed("neg", guard.unwrap_or("ever after".into()), self.pattern(right)));
                items.extend(sentence.limit.as_ref().map(|limit| Item::framed("opt", "lifts it", self.pattern(limit))));
            }
        }
        items
    }

    /// A loop over the handlers, each with the state that it needs and the one that it leaves.
    fn machine(mut self, source: &syntax::Rule) -> Sequence {
        let handlers: Vec<_> = source.handlers.iter().map(|handler| self.handler(handler, source)).collect();
        let start =
            source.states.first().map(|state| Item::note(format!("starts in {}", state.name.text), Tone::Plain));
        let round = (!handlers.is_empty()).then(|| Item::framed("loop", "", vec![Item::fragment("alt", handlers)]));
        Sequence { items: start.into_iter().chain(round).collect(), ..self.sequence }
    }

    fn handler(&mut self, handler: &Handler, source: &syntax::Rule) -> (String, Vec<Item>) {
        let (trigger, guard) = machine::trigger(self.spec, handler);
        let mut items = match (&handler.on, &self.own) {
            (On::Event(pattern), _) => {
                either(pattern.atoms().iter().map(|atom| self.atom(atom, guard.is_empty())).collect())
            }
            (_, Some(_)) => vec![Item::Action { at: 0, label: Label::code([trigger], COLUMNS) }],
            (_, None) => vec![Item::note(trigger, Tone::Plain)],
        };
        items.extend(self.block(&handler.body));
        if machine::always_fails(handler) {
            items = vec![Item::framed("neg", "", items)];
        }
        items.extend(handler.target.as_ref().map(|target| Item::note(format!("→ {}", target.text), Tone::Plain)));
        let state = handler.state.map(|state| format!("in {}", source.states[state].name.text));
        (listed([state, Some(guard).filter(|guard| !guard.is_empty())]), items)
    }

    /// What a block sends and checks. Its assignments belong to the automaton.
    fn block(&mut self, block: &[syntax::Stmt]) -> Vec<Item> {
        let (spec, mut items) = (self.spec, Vec::new());
        for statement in block {
            match &statement.kind {
                StmtKind::Send(message, to) => {
                    let parties =
                        self.own.iter().map(|own| own.1.clone()).chain(to.iter().map(|to| spec.text(to.span)));
                    items.push(self.sequence.event(parties, Label::code([machine::head(spec, message)], COLUMNS)));
                }
                StmtKind::Assert(condition, _) => {
                    items.push(Item::note(format!("assert {}", spec.text(condition.span)), Tone::Good));
                }
                StmtKind::Call(name, _) => items.extend(self.block(spec.body_of(name))),
                StmtKind::Move(to) => items.push(Item::note(format!("→ {}", to.text), Tone::Plain)),
                StmtKind::Fail(_) | StmtKind::Reject(_) => items.push(Item::note(spec.text(statement.span), Tone::Bad)),
                StmtKind::If(arms, otherwise) => {
                    let arms = arms.iter().map(|(condition, block)| (spec.text(condition.span), block));
                    let mut arms: Vec<_> = arms
                        .chain([("else".into(), otherwise)])
                        .map(|(guard, block)| (guard, self.block(block)))
                        .collect();
                    while arms.pop_if(|arm| arm.1.is_empty()).is_some() {}
                    items.extend(
                        (!arms.is_empty()).then(|| Item::fragment(if arms.len() > 1 { "alt" } else { "opt" }, arms)),
                    );
                }
                StmtKind::Choose(blocks) => {
                    let arms: Vec<_> = blocks.iter().map(|block| ("by choice".into(), self.block(block))).collect();
                    items.extend(arms.iter().any(|arm| !arm.1.is_empty()).then(|| Item::fragment("alt", arms)));
                }
                StmtKind::For(name, members, body) => {
                    let (guard, body) = (format!("{} in {}", name.text, spec.text(members.span)), self.block(body));
                    items.extend((!body.is_empty()).then(|| Item::framed("loop", guard, body)));
                }
                StmtKind::Assign(..) | StmtKind::Let(..) => {}
            }
        }
        items
    }
}
