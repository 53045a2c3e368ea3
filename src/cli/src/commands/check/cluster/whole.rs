//! A check that cannot be divided. One worker copies the files to its own disk, and checks them as the command does.

use std::collections::HashMap;
use std::path::{Component, Path, PathBuf};
use std::{fs, io};

use serde::{Deserialize, Serialize};
use tracemon_runtime::read::Form;

use super::reads::Reads;
use super::{File, Job, Loaded};
use crate::commands::check::Rules;
use crate::commands::logs::{check_all, each_check};
use crate::commands::{Failure, Out, Status, exit_status};
use crate::input::Stream;
use crate::style;

/// What the command would have printed, and its exit status.
#[derive(Serialize, Deserialize)]
pub struct Printed {
    pub output: Vec<u8>,
    pub messages: String,
    pub status: u8,
}

/// Why no trace of these rules can be divided, if that is so.
pub fn cause(Loaded { arguments, monitor, .. }: &Loaded) -> Option<&'static str> {
    let first = &monitor.program.outline.sources[0];
    if arguments.logs.merge || !first.name.is_empty() {
        Some("its logs are merged by time")
    } else if first.reorder.is_some() {
        Some("its records are sorted by time")
    } else {
        (first.form == Form::Pcap).then_some("tshark must see all of a capture")
    }
}

pub fn check(job: &Job, loaded: &Loaded, reads: &mut Reads) -> Result<Printed, String> {
    let cannot_copy = |error: io::Error| format!("cannot copy the traces to an executor's disk: {error}");
    let folder = tempfile::tempdir().map_err(cannot_copy)?;
    let (mut names, mut given) = (HashMap::new(), Vec::new());
    for file in &job.files {
        let path = copy(file, folder.path(), reads.stream()?).map_err(cannot_copy)?.display().to_string();
        if let Some(other) = names.insert(path.clone(), &file.name).filter(|other| **other != file.name) {
            return Err(format!("{other} and {} are too alike to be checked together", file.name));
        }
        given.push(PathBuf::from(file.source.as_ref().map_or(path.clone(), |source| format!("{source}={path}"))));
    }
    let mut output = Vec::new();
    let (status, messages) =
        style::holding_asides(|| exit_status(check_copies(loaded, &given, &names, &mut output), &mut output));
    let messages = names.iter().fold(messages, |text, (path, name)| text.replace(path, name));
    Ok(Printed { output, messages, status })
}

/// The copy keeps the file's folders and its date, since rotations and the year of a stamp are inferred from those.
fn copy(file: &File, folder: &Path, mut bytes: Stream) -> io::Result<PathBuf> {
    let parts = Path::new(&file.name).components().filter(|part| matches!(part, Component::Normal(_)));
    let path = folder.join(parts.collect::<PathBuf>());
    fs::create_dir_all(path.parent().unwrap_or(folder))?;
    let mut copy = fs::File::create(&path)?;
    io::copy(&mut bytes, &mut copy)?;
    copy.set_modified(file.written()).map(|()| path)
}

fn check_copies(
    loaded: &Loaded,
    given: &[PathBuf],
    names: &HashMap<String, &String>,
    out: Out,
) -> Result<Status, Failure> {
    let Loaded { arguments, monitor, chosen } = loaded;
    let paths = arguments.logs.paths(&monitor.program, given, chosen)?;
    let (logs, merges) = arguments.logs.sorted(&monitor.program, &paths)?;
    let rules = Rules::new(monitor, chosen);
    check_all(arguments.output, &mut each_check(&logs, merges), out, |logs, suites, out| {
        let mut opened = arguments.logs.open(logs)?;
        opened.progress.finish_and_clear();
        for trace in &mut opened.traces {
            trace.name = names.get(&trace.name).map_or(&trace.name, |it| it).clone();
        }
        arguments.check_opened(&rules, opened, suites, &mut None, out)
    })
}
