//! `tracemon explore`.

use std::fs;
use std::hash::BuildHasher;
use std::io::Read;
use std::num::NonZeroU64;
use std::path::{Path, PathBuf};

use tracemon_compiler::files::has_extension;
use tracemon_compiler::{Compilation, Resized, Variant};
use tracemon_explorer::found::{Exploration, Kind};
use tracemon_explorer::record::Recorder;
use tracemon_explorer::{self as explorer, Scope};
use tracemon_runtime::Compiled;
use tracemon_runtime::read::Input;

use super::{Features, Model, Search, status};
use crate::commands::{Failure, Out, Status};
use crate::page::model::write_exploration;
use crate::report::exploration;
use crate::style::{self, Plain};

#[derive(clap::Args)]
pub struct Arguments {
    #[command(flatten)]
    model: Model,
    /// Checks only this rule or property; repeatable
    #[arg(long = "rule", value_name = "NAME")]
    rules: Vec<String>,
    #[command(flatten)]
    features: Features,
    /// Checks this process against mocks of the others
    #[arg(long, value_name = "PROCESS", conflicts_with = "for_any")]
    only: Option<String>,
    /// Searches on after a violation
    #[arg(long)]
    all: bool,
    /// Checks only this many seeded random runs, for a model too large to search
    #[arg(long, value_name = "N", conflicts_with = "for_any")]
    random: Option<NonZeroU64>,
    /// Saves the events of a counterexample, for `tracemon check`
    #[arg(long, value_name = "FILE")]
    trace: Option<PathBuf>,
    #[command(flatten)]
    search: Search,
}

pub fn run(arguments: &Arguments, compiled: &'static [Compiled], out: Out) -> Result<Status, Failure> {
    let Arguments { model, rules, features, only, all, random, trace, search } = arguments;
    let compilation = model.load(compiled)?;
    let sources = &compilation.sources;
    trace.as_deref().map_or(Ok(()), refuse_to_overwrite)?;
    // A page that cannot be written is refused before the search.
    search.page.destination(&compilation, [])?;
    let scope = Scope {
        names: rules.clone(),
        only: only.clone(),
        no_reduce: search.no_reduce,
        all: *all,
        random: random.map(NonZeroU64::get),
        ..Scope::default()
    };
    let found = match &search.for_any {
        Some(name) => {
            search.run(|resources, _| explorer::any::prove(&compilation, &features.with, name, &scope, resources))?
        }
        None => {
            let program = features.program(&compilation)?;
            search.run(|resources, _| explorer::explore(program, sources, &scope, resources))?
        }
    };
    let status = status(found.verdict());
    let saved = trace.as_ref().map(|path| save(path, &found, &compilation, arguments));
    let name = model.file.display().to_string();
    let paged = search.page.write(&compilation, &|spec, to| write_exploration(spec, &name, &found, to));
    let written = exploration::write(&name, &found, sources, search.output, out).and_then(|()| out.flush());
    status.after(written)?;
    saved.transpose()?.into_iter().for_each(|notice| style::aside(Plain(notice)));
    paged.map(|()| status)
}

/// `check` can repeat only a rule's violation, so one of those is saved if there is one. Returns what to tell the user.
fn save(path: &Path, found: &Exploration, compilation: &Compilation, arguments: &Arguments) -> Result<String, String> {
    let of_rule = found.findings.iter().find(|finding| finding.heading.kind == Kind::Rule);
    let Some(finding) = of_rule.or(found.findings.first()) else {
        return Ok(format!("nothing is violated, so {} is not written", path.display()));
    };
    // Under `--for-any` the run may have more values than the file declares.
    let resized = arguments.search.for_any.clone().map(|name| Resized { name, size: 200, has_other: false });
    let variant =
        |resized| explorer::any::variant(compilation, &Variant { with: arguments.features.with.clone(), resized });
    let program = variant(resized).or_else(|_| variant(None))?;
    let is_json = ["json", "jsonl", "ndjson"].iter().any(|ending| has_extension(path, ending));
    let text = Recorder::new(&program, is_json.then_some(Input::Json)).trace(finding);
    text.and_then(|text| fs::write(path, text).map_err(|error| error.to_string()))
        .map_err(|cause| format!("cannot write {}: {cause}", path.display()))?;
    let _ = receipt(path).map(|(receipt, content)| {
        fs::create_dir_all(receipt.with_file_name("")).and_then(|()| fs::write(receipt, content))
    });
    let caveat = if of_rule.is_some() { "" } else { "; `check` judges only rules, and will not find that" };
    Ok(format!("{} has the events of the counterexample to {}{caveat}", path.display(), finding.heading))
}

/// The file in the cache that records what `--trace` has written to `path`, and a hash of what `path` holds now. The trace
/// itself cannot carry a mark, since its format is the user's.
fn receipt(path: &Path) -> Option<(PathBuf, String)> {
    let (hasher, mut start) = (foldhash::quality::FixedState::default(), Vec::new());
    fs::File::open(path).ok()?.take(1 << 20).read_to_end(&mut start).ok()?;
    let name = format!("{:016x}", hasher.hash_one(path.canonicalize().ok()?));
    Some((
        super::cache()?.join("traces").join(name),
        format!("{:016x}", hasher.hash_one((start, path.metadata().ok()?.len()))),
    ))
}

/// `--trace` names an input under `draw`, so a user may well name a real log here by mistake.
fn refuse_to_overwrite(path: &Path) -> Result<(), String> {
    let is_ours = || {
        receipt(path).is_some_and(|(receipt, content)| fs::read_to_string(receipt).is_ok_and(|kept| kept == content))
    };
    if path.metadata().is_ok_and(|file| file.is_file() && file.len() > 0) && !is_ours() {
        return Err(format!(
            "`--trace` would overwrite {}, which it has not written; delete it, or name another file",
            path.display()
        ));
    }
    Ok(())
}
