//! What `run --cover` prints.

use std::io::{self, Write};

use serde_json::{Value, json};
use tracemon_compiler::Sources;
use tracemon_explorer::cover::Cover;

use super::{handler_object, handler_text, length, run_object, write_json, write_steps, write_stopped};
use crate::style::{Plain, STRONG, UNSURE, clipped, counted};

pub fn text(
    name: &str,
    Cover { runs, taken, untaken, stopped }: &Cover,
    sources: &Sources,
    out: &mut dyn Write,
) -> io::Result<()> {
    for (run, number) in runs.iter().zip(1..) {
        writeln!(out, "{STRONG}run {number}{STRONG:#}: {}\n", length(run))?;
        write_steps(run, out)?;
        writeln!(out)?;
    }
    if !untaken.is_empty() {
        writeln!(out, "{UNSURE}{}{UNSURE:#}:", if stopped.is_some() { "not taken" } else { "no run takes" })?;
        untaken.iter().try_for_each(|handler| writeln!(out, "  {}", clipped(&handler_text(handler, sources))))?;
        writeln!(out)?;
    }
    write_stopped(stopped, out)?;
    let all = counted((taken + untaken.len()) as u64, "handler");
    writeln!(out, "{}: {} for {taken} of {all}", Plain(name), counted(runs.len() as u64, "run"))
}

pub fn json(
    name: &str,
    Cover { runs, taken, untaken, stopped }: &Cover,
    sources: &Sources,
    out: &mut dyn Write,
) -> io::Result<()> {
    runs.iter().try_for_each(|run| write_json(&run_object(json!({"type": "run"}), run), out))?;
    let untaken: Value = untaken.iter().map(|handler| handler_object(handler, sources)).collect();
    write_json(
        &json!({"type": "summary", "file": name, "runs": runs.len(), "taken": taken, "untaken": untaken, "stopped": stopped}),
        out,
    )
}
