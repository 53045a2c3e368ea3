//! The `tracemon` command, with the monitors that build.rs has compiled.

static MONITORS: &[tracemon_runtime::Compiled] = include!(concat!(env!("OUT_DIR"), "/monitors.rs"));

fn main() -> std::process::ExitCode {
    tracemon::commands::main(MONITORS)
}
