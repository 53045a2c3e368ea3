//! The `test` blocks of a file.

use tracemon_runtime::rules::Line;

use super::Checker;
use super::globals::Global;
use super::names::declared;
use crate::automata::Test;
use crate::syntax::{self, Declaration, Name};

impl Checker<'_> {
    pub fn check_test(&mut self, test: &syntax::Test, declaration: &Declaration) {
        let mut traces = self.each(&test.traces, |this, (name, text)| {
            let source = match name {
                Some(name) => this.source_named(name)?,
                None if declaration.source.is_some() || this.program.shapes.len() == 1 => this.source_of(declaration),
                None => {
                    let help = format!(
                        "put its name before the quotes, as in `{} \"\"\"`",
                        this.program.outline.sources[0].name
                    );
                    return this.fail(test.trace_span, "a trace of this test does not say which source it is", help);
                }
            };
            Some((source, text.clone()))
        });
        // Their order decides between equal timestamps.
        traces.iter_mut().for_each(|traces| traces.sort_by_key(|trace| trace.0));
        let failures = self.each(&test.failures, |this, (rule, source, line)| {
            let Global::Rule(number) = this.global(rule, "rule", |global| matches!(global, Global::Rule(_)))? else {
                return None;
            };
            let (wanted, traces) = (source.as_ref().map(|name| this.source_named(name)), traces.as_ref()?);
            let Some(line) = line else { return Some((number, None)) };
            let wanted = wanted.map_or(Some(None), |wanted| wanted.map(Some))?;
            let fitting: Vec<usize> =
                (0..traces.len()).filter(|&at| wanted.is_none_or(|it| it == traces[at].0)).collect();
            let [trace] = fitting[..] else {
                let (span, help) =
                    (source.as_ref().unwrap_or(rule).span, "name a source that has one trace here, as in `at app:1`");
                return this.fail(span, "this does not say in which of the test's traces the line is", help);
            };
            Some((number, Some(Line::new(trace, *line))))
        });
        let (name, span) = (test.name.clone(), test.trace_span);
        self.program.tests.extend(failures.zip(traces).map(|(failures, traces)| Test { name, failures, traces, span }));
    }

    fn source_named(&mut self, name: &Name) -> Option<usize> {
        let all = self.source_names();
        self.refer(name, |_| declared(all.iter().copied(), &[]));
        let found = all.iter().position(|each| each.text == name.text);
        if found.is_none() {
            let names = all.iter().map(|each| each.text.as_str());
            self.error(name.span, format!("there is no source `{}`", name.text)).suggest(&name.text, names);
        }
        found
    }
}
