//! Counts the memory in use, so that a check that remembers too much ends with a message and not with a kill.

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;
use std::io::Write;
use std::sync::atomic::{AtomicIsize, AtomicUsize, Ordering::Relaxed};

use sysinfo::{Process, ProcessRefreshKind, ProcessesToUpdate};
use tracemon_runtime::check::Bytes;

static USED: AtomicIsize = AtomicIsize::new(0);
static LIMIT: AtomicUsize = AtomicUsize::new(usize::MAX);

thread_local! {
/// What this thread has taken or given back and not yet added to `USED`. An atomic for each block would be felt.
static UNCOUNTED: Cell<isize> = const { Cell::new(0) };
}

const MOST_UNCOUNTED: isize = 64 << 10;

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

/// What the readers' buffers and one chunk's findings may take beyond the limit, before it is too late to be polite.
const SLACK: usize = 256 << 20;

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

const ADVICE: &str = "`--max-memory` raises it, and `-> end`, `until` or `within` lets a rule forget";

struct Counting;

#[global_allocator]
static ALLOCATOR: Counting = Counting;

impl Counting {
    #[inline]
    fn count(bytes: isize) {
        let uncounted = UNCOUNTED.get().saturating_add(bytes);
        if uncounted.abs() < MOST_UNCOUNTED {
            return UNCOUNTED.set(uncounted);
        }
        UNCOUNTED.set(0);
        USED.fetch_add(uncounted, Relaxed);
        let limit = LIMIT.load(Relaxed);
        if used() > limit.saturating_mul(2).saturating_add(SLACK) {
            give_up(format_args!("the check takes more than the limit of {}; {ADVICE}", Bytes(limit as u64)));
        }
    }

    #[inline]
    fn grow(bytes: isize, allocate: impl FnOnce() -> *mut u8) -> *mut u8 {
        Self::count(bytes);
        let block = allocate();
        if block.is_null() {
            give_up(format_args!(
                "out of memory: the system refuses {} in all; nothing is judged",
                Bytes(used() as u64)
            ));
        }
        block
    }
}

/// Ends the process without allocating.
#[cold]
fn give_up(message: std::fmt::Arguments) -> ! {
    LIMIT.store(usize::MAX, Relaxed);
    let _ = writeln!(std::io::stderr(), "error: {message}");
    std::process::exit(2)
}

// SAFETY: every call goes to `System` with its arguments unchanged.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        Self::grow(layout.size() as isize, || unsafe { System.alloc(layout) })
    }

    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        Self::grow(layout.size() as isize, || unsafe { System.alloc_zeroed(layout) })
    }

    unsafe fn realloc(&self, block: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        Self::grow(size as isize - layout.size() as isize, || unsafe { System.realloc(block, layout, size) })
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        Self::count(-(layout.size() as isize));
        unsafe { System.dealloc(block, layout) }
    }
}
