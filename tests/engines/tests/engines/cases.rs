//! The `test` blocks of every file in cases/.

use crate::{How, MONITORS, Monitor, PLAINLY};

pub fn paths() -> Vec<std::path::PathBuf> {
    tracemon_compiler::files::mon_files("cases".as_ref()).expect("the cases")
}

#[test]
fn every_case_passes_on_both_engines() {
    for engine in ["compiled", "interpreted"] {
        for case in paths() {
            let (arguments, mut out) =
                (["tracemon", "test", "--engine", engine, case.to_str().expect("a path")], Vec::new());
            let status = tracemon_cli::commands::run(arguments, MONITORS, &mut out);
            let out = String::from_utf8_lossy(&out);
            assert!(status == 0 && !out.starts_with("0 passed"), "{}, {engine}:\n{out}", case.display());
        }
    }
}

#[test]
fn no_case_depends_on_where_a_chunk_ends() {
    let monitors: Vec<Monitor> = Monitor::cases().collect();
    assert!(monitors.len() > 50);
    for monitor in monitors {
        for test in &monitor.program.tests {
            let (sources, traces): (Vec<usize>, Vec<&[u8]>) =
                test.traces.iter().map(|it| (it.0, it.1.as_bytes())).unzip();
            monitor.check_as(
                &traces,
                How { sources: &sources, ..PLAINLY },
                &Vec::from_iter(1..traces[0].len().min(40)),
            );
        }
    }
}
