//! The bounds and assumptions that a verdict rests on.

use tracemon_compiler::automata::Datum;

use super::System;

impl System {
    /// `is_cut` says that some steps lead to no state.
    pub fn notes(&self, uses_fairness: bool, is_cut: bool) -> Vec<(&'static str, String)> {
        let (model, enums) = (&self.program.model, &self.program.enums);
        let process = |at: usize| {
            let (process, count) = (self.process(at), self.families[at].arguments.size());
            let count = if process.parameters.is_empty() { String::new() } else { format!("{count} x ") };
            let has_queues = self.channels.iter().any(|channel| channel.to == at);
            let queue =
                if has_queues { format!(" (queue {}{})", process.room(), process.network) } else { String::new() };
            format!("{count}{}{queue}", process.name)
        };
        let processes = |is_mock| {
            (0..self.families.len()).filter(|&at| self.families[at].is_mock == is_mock).map(process).collect::<Vec<_>>()
        };
        let is_short = |value: &&(String, Datum, _)| value.1.size() <= 10;
        let constants = self.program.constants.iter().filter(is_short);
        let constants = constants.map(|(name, value, ty)| format!("{name} = {:#}", value.shown(ty, enums)));
        let features = model.switches.iter().map(|switch| switch.spelled(&model.features, enums));
        let mut notes = vec![
            ("processes", processes(false).join(", ")),
            ("constants", constants.collect::<Vec<_>>().join(", ")),
            (
                "features",
                features
                    .chain((model.switches.is_empty() && !model.features.is_empty()).then(|| "none is on".into()))
                    .collect::<Vec<_>>()
                    .join(", "),
            ),
        ];
        if let mocks @ [_, ..] = &processes(true)[..] {
            notes.push(("mocks", format!("{}; nothing follows from this for the whole model", mocks.join(", "))));
        }
        if uses_fairness {
            let weak = "weak: in an endless run, a process that can step from some point on does";
            let but = if processes(true).is_empty() { "" } else { ", but a mock need not send" };
            let has_more = model
                .processes
                .iter()
                .any(|it| it.network.is_fair || it.handlers.iter().any(|it| it.fairness.is_some()));
            let more = if has_more { "; and what is declared `fair`" } else { "" };
            notes.push(("fairness", format!("{weak}{but}{more}")));
        }
        if is_cut {
            notes.push(("not checked", "what would follow an unhandled message or a range violation".into()));
        }
        notes.retain(|note| !note.1.is_empty());
        notes
    }
}
