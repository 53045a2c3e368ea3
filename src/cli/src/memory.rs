//! The memory in use and its limit, so that a check that remembers too much ends with a message and not with a kill.
//!
//! The program's allocator does the counting, through [`count`].

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicIsize, AtomicUsize};

use sysinfo::{Process, ProcessRefreshKind, ProcessesToUpdate};
use tracemon_runtime::display::Bytes;

static USED: AtomicIsize = AtomicIsize::new(0);
static LIMIT: AtomicUsize = AtomicUsize::new(usize::MAX);

/// Adds to the bytes in use, or takes from them. Returns the limit.
pub fn count(bytes: isize) -> usize {
    USED.fetch_add(bytes, Relaxed);
    LIMIT.load(Relaxed)
}

pub fn used() -> usize {
    USED.load(Relaxed).try_into().unwrap_or(0)
}

/// What a search may take by default: three quarters of the machine's memory, or of what the process's cgroup and those
/// above it allow, if that is less.
pub fn for_search() -> u64 {
    let (Ok(mut system), Ok(pid)) = (sysinfo::System::new(), sysinfo::get_current_pid()) else { return FOR_RULES };
    system.refresh_memory();
    system.refresh_processes_specifics(ProcessesToUpdate::Some(&[pid]), false, ProcessRefreshKind::nothing());
    let limits = system.process(pid).and_then(Process::cgroup_limits);
    limits.map_or(system.total_memory(), |limits| limits.total_memory) / 4 * 3
}

/// What the rules of a check may hold by default.
pub fn for_rules() -> u64 {
    for_search().min(FOR_RULES)
}

const FOR_RULES: u64 = 4 << 30;

pub fn set_limit(bytes: u64) {
    LIMIT.store(bytes.try_into().unwrap_or(usize::MAX), Relaxed);
}

/// Asked between chunks, where a check can still end with its report.
pub fn check() -> Result<(), String> {
    let limit = LIMIT.load(Relaxed);
    if used() <= limit {
        return Ok(());
    }
    Err(format!("open obligations and instances take more than the limit of {}; {ADVICE}", Bytes(limit as u64)))
}

pub const ADVICE: &str = "`--max-memory` raises it, and `-> end`, `until` or `within` lets a rule forget";
