//! `tracemon run`.

use std::hash::{BuildHasher, RandomState};

use serde_json::Value;
use tracemon_explorer::cover::cover;
use tracemon_explorer::record::Recorder;
use tracemon_explorer::walk::{End, walk};
use tracemon_runtime::Compiled;

use super::{Features, Model, Search};
use crate::commands::{Failure, Out, Status};
use crate::report::{exploration as report, write_value};
use crate::style::{self, BAD, Plain, counted};

#[derive(clap::Args)]
pub struct Arguments {
    #[command(flatten)]
    model: Model,
    #[command(flatten)]
    features: Features,
    /// The same seed gives the same run [default: a random one]
    #[arg(long, value_name = "N")]
    seed: Option<u64>,
    /// The most steps; check a run that this cuts with `--open-end`
    #[arg(long, value_name = "N", default_value_t = 1000)]
    steps: u64,
    /// In place of a random run, a few that together take every handler that any run can
    #[arg(long, conflicts_with_all = ["seed", "steps"])]
    cover: bool,
    /// With `json`, the steps as data for a test harness
    #[arg(long, value_enum, default_value_t)]
    output: Output,
}

#[derive(Clone, Copy, Default, PartialEq, Eq, clap::ValueEnum)]
enum Output {
    #[default]
    Text,
    Json,
}

pub fn run(arguments: &Arguments, compiled: &'static [Compiled], out: Out) -> Result<Status, Failure> {
    let compilation = arguments.model.load(compiled)?;
    let program = arguments.features.program(&compilation)?;
    let (sources, is_json) = (&compilation.sources, arguments.output == Output::Json);
    if arguments.cover {
        let found = Search::default().run(|resources, _| cover(program, sources, resources))?;
        let write = if is_json { report::cover::json } else { report::cover::text };
        write(&arguments.model.file.to_string_lossy(), &found, sources, out)?;
        return Ok(if found.stopped.is_some() { Status::NothingShown } else { Status::Fine });
    }
    let (recorder, seed) =
        (Recorder::new(&program, None), arguments.seed.unwrap_or_else(|| RandomState::new().hash_one(()) % 1_000_000));
    let (mut steps, mut written, mut first_state, mut sentences) = (0, Ok(()), Value::Null, Vec::new());
    // The data of a long run would not fit into memory, so they come first in the object, as each step is made.
    let opening = if is_json { format!(r#"{{"type":"run","seed":{seed},"data":["#) } else { recorder.opening() };
    let mut opening = opening.as_bytes();
    let end =
        walk(program.clone(), sources, seed, arguments.steps, is_json.then_some(&mut first_state), |number, step| {
            let mut write = || {
                out.write_all(std::mem::take(&mut opening))?;
                if is_json {
                    let (step, comma) = (step.described(), &b","[..usize::from(steps > 0)]);
                    sentences.extend(comma);
                    write_value(&step.to_string().into(), &mut sentences)?;
                    return Ok(out.write_all(comma).and_then(|()| write_value(&step.data, out))?);
                }
                let write = |event| Ok::<_, Failure>(out.write_all(recorder.line(event, number)?.as_bytes())?);
                step.events().iter().try_for_each(write)
            };
            (written, steps) = (write(), number);
            written.is_ok()
        })?;
    written?;
    out.write_all(opening)?;
    if is_json {
        let (ending, message) = match &end {
            End::Finished => ("finished", None),
            End::Cut => ("cut", None),
            End::Failed(finding) => ("failed", Some(format!("{}: {}", finding.heading, finding.message))),
        };
        [&br#"],"steps":["#[..], &sentences, b"]"].into_iter().try_for_each(|part| out.write_all(part))?;
        for (key, value) in [("start", first_state), ("end", ending.into()), ("message", message.into())] {
            write!(out, r#","{key}":"#).and_then(|()| write_value(&value, out))?;
        }
        writeln!(out, "}}")?;
    }
    out.flush()?;
    let (ending, status) = match end {
        End::Finished => ("the run has ended".into(), Status::Fine),
        End::Cut => ("the run could go on, so check it with `--open-end`".into(), Status::Fine),
        End::Failed(finding) => {
            (format!("{BAD}{}{BAD:#}: {}", finding.heading, Plain(finding.message)), Status::Violated)
        }
    };
    style::aside(format_args!("seed {seed}, {}: {ending}", counted(steps, "step")));
    Ok(status)
}
