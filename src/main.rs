//! The `tracemon` command, with the monitors that build.rs has compiled.

mod allocator;

include!(concat!(env!("OUT_DIR"), "/monitors.rs"));

fn main() -> std::process::ExitCode {
    tracemon_cli::commands::main(MONITORS)
}
