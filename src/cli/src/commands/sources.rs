//! Which of a file's sources each trace is a log of.

use std::path::{Path, PathBuf};

use indicatif::ProgressBar;
use tracemon_compiler::{Program, did_you_mean};
use tracemon_interpreter::Shapes;
use tracemon_runtime::read::{Chunk, Form, Next, Schema, Scratch, decode};

use super::reading::Reading;
use crate::input::Trace;

/// How many chunks of a trace are read to tell its source.
const CHUNKS_TRIED: usize = 8;

impl Reading {
    /// The source and the path that an argument gives: `NAME=PATH`, or the path of a trace that fits only one source.
    pub fn source_of<'p>(&self, program: &'p Program, argument: &Path) -> Result<(&'p Schema, PathBuf), String> {
        let sources = &program.outline.sources;
        let names = || sources.iter().map(|schema| schema.name.as_str());
        let named = argument.to_str().and_then(|text| text.split_once('=')).filter(|_| !sources[0].name.is_empty());
        match (named, named.and_then(|(name, _)| names().position(|known| known == name))) {
            (Some((_, path)), Some(source)) => return Ok((&sources[source], path.into())),
            (Some((name, _)), _) if !argument.exists() && !name.contains(std::path::is_separator) => {
                let hint = did_you_mean(name, names())
                    .unwrap_or(format!("there are {}", names().collect::<Vec<_>>().join(", ")));
                return Err(format!("there is no source `{name}`; {hint}"));
            }
            _ if sources.len() == 1 => return Ok((&sources[0], argument.into())),
            _ => {}
        }
        let (shown, shapes) = (argument.display(), Shapes::new(program));
        let advice = format!("name its source, as in `{}={shown}`", sources[0].name);
        if argument.is_dir() {
            return Err(format!("{shown} is a folder; give the logs in it"));
        } else if argument == Path::new("-")
            || !argument.metadata().map_err(|error| format!("cannot read {shown}: {error}"))?.is_file()
        {
            return Err(format!("{shown} can be read only once, so {advice}"));
        }
        if argument.metadata().is_ok_and(|file| file.len() == 0) {
            return Err(format!("{shown} is empty, so {advice}"));
        }
        let fits: Vec<(u8, &Schema)> =
            sources.iter().map(|schema| (self.fit(program, &shapes, schema, argument), schema)).collect();
        let best = fits.iter().map(|fit| fit.0).max().filter(|&best| best > 0);
        match fits.iter().filter(|fit| Some(fit.0) == best).map(|fit| fit.1).collect::<Vec<_>>()[..] {
            [only] => Ok((only, argument.into())),
            [] => Err(format!("{shown} fits none of the sources; {advice}, to see why")),
            [first, second, ..] => Err(format!("{shown} fits both `{}` and `{}`; {advice}", first.name, second.name)),
        }
    }

    /// 2 if the start of the trace has an event of this source, 1 if it has only its prefix, and otherwise 0.
    fn fit(&self, program: &Program, shapes: &Shapes, schema: &Schema, path: &Path) -> u8 {
        let Ok((trace, stream)) = Trace::open(path, schema, &ProgressBar::hidden()) else { return 0 };
        let (mut reader, mut chunk, mut scratch) =
            (self.reader(program, &trace, stream), Chunk::default(), Scratch::new(schema, &()));
        let mut fit = 0;
        for _ in 0..CHUNKS_TRIED {
            let Ok(Next::Records(format)) = reader.next(shapes, &mut chunk) else { break };
            let batch = decode(shapes, &*format, &chunk, &mut scratch);
            if batch.events() > 0 {
                return 2;
            }
            fit |= u8::from(batch.has_familiar && batch.problems.is_empty() && !matches!(schema.form, Form::Plain(_)));
        }
        fit
    }
}

/// Refuses a check in which a chosen rule would see nothing of a source that it needs.
pub fn refuse_missing(program: &Program, chosen: &[bool], is_given: impl Fn(usize) -> bool) -> Result<(), String> {
    let rules = program.outline.rules.iter().zip(chosen).filter(|(_, chosen)| **chosen).map(|(rule, _)| rule);
    let mut needs =
        rules.flat_map(|rule| rule.seen_events.iter().map(move |&event| (rule, program.events[event].source)));
    let Some((rule, source)) = needs.find(|need| !is_given(need.1)) else { return Ok(()) };
    let (rule, source) = (&rule.name, &program.outline.sources[source].name);
    Err(format!(
        "the rule `{rule}` needs the source `{source}`, which has no trace; add `{source}=TRACE`, or choose other rules with `--rule`"
    ))
}
