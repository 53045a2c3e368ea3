//! A struct for each group, which holds what its rules remember and passes each part the events that it needs.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use codegen::{Impl, Scope};

use super::Writer;
use super::code::{self, block, hot, identifier};
use crate::automata::{EventId, Part, PartKind, RuleGroup};

/// The most pairs of an event and a part that listens to it, in a file, for which each gets code of its own.
const MAX_SPECIALISED: usize = 100;

/// For each event, the fields of the parts that need it.
type Listeners = BTreeMap<EventId, Vec<String>>;

impl Writer<'_> {
    /// The function that checks a trace.
    pub fn run(&self, scope: &mut Scope) {
        let add = |(number, RuleGroup { rules, events, shard_key }): (usize, &RuleGroup)| {
            let events: Vec<usize> = events.iter().map(|event| event.0).collect();
            let sharding = if shard_key.is_some() { "ByKey" } else { "Whole" };
            format!("groups.add({rules:?}, &{events:?}, Sharding::{sharding}, RuleGroup{number}::new);")
        };
        let run = scope.new_fn("run").doc("Checks a trace.").vis("pub").arg("job", "Job").ret("Summary");
        let groups = self.program.groups();
        let lines = [format!("groups.expect({});", groups.len())].into_iter().chain(groups.iter().enumerate().map(add));
        run.line(block("check::run(&Shapes, job, |groups|", lines) + ")");
    }

    /// The decoder's method that picks an event's shard in each group.
    pub fn shard(&self, item: &mut Impl) {
        let mut arms = Vec::new();
        for (number, group) in self.program.groups().into_iter().enumerate() {
            for (event, fields) in group.shard_key.into_iter().flatten() {
                let names = fields.iter().map(|&at| &self.program.events[event.0].fields[at].name);
                let distinct: BTreeSet<_> = names.clone().collect();
                let bindings: String =
                    distinct.iter().map(|name| format!("{}: e_{name}, ", identifier(name))).collect();
                let values = code::tuple(&names.map(|name| format!("e_{name}")).collect::<Vec<_>>());
                let pattern = format!("{} {{ {bindings}.. }}", self.variant(event));
                arms.push(format!("({number}, {pattern}) => Some(check::shard_hash({values})),"));
            }
        }
        if !arms.is_empty() {
            let body = block("match (group, *event)", arms.into_iter().chain(["_ => None,".into()]));
            hot(item, "shard(group: usize; event: &Event) -> Option<u32>", [body]);
        }
    }

    /// A library takes one event at a time, so all its rules are one group.
    pub fn groups(&self, scope: &mut Scope) {
        let parts = self.program.rules.iter().flat_map(|rule| &rule.parts);
        let specialises = parts.map(|part| part.events().len()).sum::<usize>() <= MAX_SPECIALISED;
        if self.is_library {
            return self.group(scope, "Rules", 0..self.program.rules.len(), specialises);
        }
        for (number, group) in self.program.groups().into_iter().enumerate() {
            self.group(scope, &format!("RuleGroup{number}"), group.rules, specialises);
        }
    }

    /// With `specialises`, each event gets an arm of its own, in which rustc can specialise the steps.
    fn group(&self, scope: &mut Scope, name: &str, rules: Range<usize>, specialises: bool) {
        let (mut listeners, mut prefetchers) = (Listeners::new(), Listeners::new());
        let (mut fields, mut large, mut timed, mut all) = (Vec::new(), Vec::new(), Vec::new(), Vec::new());
        let item = scope.new_struct(name).doc("What each rule remembers. One that is not checked is `None`.");
        if self.is_library {
            item.vis("pub");
        }
        for (at, rule) in rules.map(|at| (at, &self.program.rules[at])) {
            for (number, part) in rule.parts.iter().enumerate() {
                let (field, checker) = (format!("{}_{number}", rule.name), checker(part));
                let is_machine = matches!(part.kind, PartKind::Machine(_));
                let inner = if is_machine { String::new() } else { format!("sentence_{number}::") };
                let logic = format!("rule_{}::{inner}Logic", rule.name);
                item.field(&field, format!("Option<{checker}<{logic}>>"));
                fields.push(format!("{field}: chosen[{at}].then(|| {checker}::new(Default::default(), cx)),"));
                let listen = |all: &mut Listeners| {
                    part.events().into_iter().for_each(|event| all.entry(event).or_default().push(field.clone()));
                };
                listen(&mut listeners);
                if is_machine && !rule.key.is_empty() && specialises && !self.is_library {
                    listen(&mut prefetchers);
                    large.push(format!("self.{field}.is_large()"));
                }
                timed.extend(part.can_expire(self.program).then(|| format!("self.{field}.expire(cx);")));
                all.push((at, field));
            }
        }
        let new = scope.new_impl(name).new_fn("new").arg("chosen", "&[bool]").arg("cx", "&mut Context");
        new.ret("Self").line(block("Self", fields));

        let checker = scope.new_impl(name).impl_trait("Checker").associate_type("Event<'a>", "Event<'a>");
        let step = checker.new_fn("step").attr("inline(always)").arg_mut_self();
        step.arg("event", "&Event").arg("cx", "&mut Context");
        step.line(self.calls(&listeners, "step(event, cx)", specialises));
        if !large.is_empty() {
            code::method(checker, "is_large() -> bool", [large.join(" || ")]);
            let prefetch = checker.new_fn("prefetch").attr("inline(always)").arg_mut_self();
            prefetch.arg("event", "&Event").arg("number", "usize").arg("ahead", "Ahead");
            prefetch.line(self.calls(&prefetchers, "prefetch(event, number, ahead)", false));
        }
        let each =
            |line: fn(usize, &str) -> String| all.iter().map(|(rule, field)| line(*rule, field)).collect::<Vec<_>>();
        let finish = each(|_, field| format!("self.{field}.finish(cx);"));
        for (name, body) in [("expire", timed), ("finish", finish)].into_iter().filter(|each| !each.1.is_empty()) {
            checker.new_fn(name).arg_mut_self().arg("cx", "&mut Context").line(body.join("\n"));
        }
        code::method(checker, "survey(survey: &mut Survey)", each(|_, field| format!("self.{field}.survey(survey);")));
        let save = each(|rule, field| format!("memories.save({rule}, &self.{field});"));
        code::method(checker, "save(memories: &mut Memories)", save);
        let load = checker.new_fn("load").arg_mut_self().arg("memories", "&mut Memories").arg("cx", "&mut Context");
        load.line(each(|rule, field| format!("memories.load({rule}, &mut self.{field}, cx);")).join("\n"));
    }

    /// A `match` that makes `call` on each of an event's listeners. Unless kept `apart`, events share what arms they can.
    fn calls(&self, listeners: &Listeners, call: &str, apart: bool) -> String {
        let alike = super::grouped(listeners.keys().copied(), |event| (&listeners[&event], apart.then_some(event)));
        let arm = |((fields, _), events): ((&Vec<String>, _), _)| {
            block(&format!("{} =>", self.any_of(events)), fields.iter().map(|field| format!("self.{field}.{call};")))
        };
        let others = (listeners.len() < self.program.events.len()).then(|| "_ => {}".into());
        block("match *event", alike.into_iter().map(arm).chain(others))
    }
}

/// The runtime's type that runs `part`.
fn checker(part: &Part) -> String {
    part.sentence().map_or("Instanced".into(), |sentence| format!("{:?}", sentence.kind))
}
