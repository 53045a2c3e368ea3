//! `tracemon run`.

use std::hash::{BuildHasher, RandomState};

use tracemon_explorer::record::Recorder;
use tracemon_explorer::walk::{End, walk};
use tracemon_runtime::Compiled;

use super::{Features, Model};
use crate::commands::{Failure, Out, Status};
use crate::style::{self, BAD, Plain, counted};

#[derive(clap::Args)]
pub struct Arguments {
    #[command(flatten)]
    model: Model,
    #[command(flatten)]
    features: Features,
    /// The same seed gives the same run [default: one by chance]
    #[arg(long, value_name = "N")]
    seed: Option<u64>,
    /// The most steps; check a run that this cuts with `--open-end`
    #[arg(long, value_name = "N", default_value_t = 1000)]
    steps: u64,
}

pub fn run(arguments: &Arguments, compiled: &'static [Compiled], out: Out) -> Result<Status, Failure> {
    let compilation = arguments.model.load(compiled)?;
    let program = arguments.features.program(&compilation)?;
    let (recorder, seed) =
        (Recorder::new(&program, None), arguments.seed.unwrap_or_else(|| RandomState::new().hash_one(()) % 1_000_000));
    out.write_all(recorder.opening().as_bytes())?;
    let (mut steps, mut written) = (0, Ok(()));
    let end = walk(program.clone(), &compilation.sources, seed, arguments.steps, |number, step| {
        steps = number;
        written = step
            .events
            .iter()
            .try_for_each(|event| Ok::<_, Failure>(out.write_all(recorder.line(event, number)?.as_bytes())?));
        written.is_ok()
    })?;
    written?;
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
