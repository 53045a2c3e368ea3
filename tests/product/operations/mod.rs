//! Checks that run for long, again and again, or as a gate.

mod gates;
mod metrics;
mod reload;
mod rotation;
mod state;

use crate::live::wait_for;

const JOBS: &str = r#"prefix(time) = "{time} "
event started(job: int) = "job {job} started"
event finished(job: int) = "job {job} finished"
rule in_time per job { after started expect finished within 1m }
"#;

#[track_caller]
fn wait_until(mut has_happened: impl FnMut() -> bool) {
    wait_for(|| has_happened().then_some(()));
}
