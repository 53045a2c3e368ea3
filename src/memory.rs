//! Counts the memory in use, so that a check that remembers too much ends with a message and not with a kill.

use std::alloc::{GlobalAlloc, Layout, System};
use std::io::Write;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use tracemon_runtime::check::Bytes;

static USED: AtomicUsize = AtomicUsize::new(0);
static LIMIT: AtomicUsize = AtomicUsize::new(usize::MAX);

/// What the readers' buffers and one chunk's findings may take beyond the limit, before it is too late to be polite.
const SLACK: usize = 256 << 20;

pub fn set_limit(bytes: u64) {
    LIMIT.store(bytes.try_into().unwrap_or(usize::MAX), Relaxed);
}

/// Asked between chunks, where a check can still end with its report.
pub fn check() -> Result<(), String> {
    let limit = LIMIT.load(Relaxed);
    if USED.load(Relaxed) <= limit {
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
    fn grow(bytes: usize, allocate: impl FnOnce() -> *mut u8) -> *mut u8 {
        let (used, limit) = (USED.fetch_add(bytes, Relaxed).saturating_add(bytes), LIMIT.load(Relaxed));
        if used > limit.saturating_mul(2).saturating_add(SLACK) {
            give_up(format_args!("the check takes more than the limit of {}; {ADVICE}", Bytes(limit as u64)));
        }
        let block = allocate();
        if block.is_null() {
            give_up(format_args!(
                "out of memory: the system refuses {} in all; the trace is not judged",
                Bytes(used as u64)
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
        Self::grow(layout.size(), || unsafe { System.alloc(layout) })
    }

    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        Self::grow(layout.size(), || unsafe { System.alloc_zeroed(layout) })
    }

    unsafe fn realloc(&self, block: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        USED.fetch_sub(layout.size(), Relaxed);
        Self::grow(size, || unsafe { System.realloc(block, layout, size) })
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        USED.fetch_sub(layout.size(), Relaxed);
        unsafe { System.dealloc(block, layout) }
    }
}
