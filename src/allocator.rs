//! The system's allocator, which also counts the memory in use and ends a process that is far beyond its limit.

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;
use std::io::Write;

use tracemon_cli::memory::{self, ADVICE, used};
use tracemon_runtime::display::Bytes;

thread_local! {
    /// What this thread has allocated or freed and not yet counted. An atomic operation for each block would be slow.
    static UNCOUNTED: Cell<isize> = const { Cell::new(0) };
}

const MOST_UNCOUNTED: isize = 64 << 10;
/// What the readers' buffers and one chunk's findings may take beyond the limit, before it is too late to be polite.
const SLACK: usize = 256 << 20;

struct Counting;

#[global_allocator]
static ALLOCATOR: Counting = Counting;

impl Counting {
    #[inline]
    fn count(bytes: isize) {
        // Unlike `get` and `set`, `try_with` is inlined.
        _ = UNCOUNTED.try_with(|uncounted| {
            uncounted.set(uncounted.get().saturating_add(bytes));
            if uncounted.get().abs() >= MOST_UNCOUNTED {
                Self::settle(uncounted.take());
            }
        });
    }

    #[cold]
    fn settle(uncounted: isize) {
        let limit = memory::count(uncounted);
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
    memory::set_limit(u64::MAX);
    let _ = writeln!(std::io::stderr(), "error: {message}");
    std::process::exit(2)
}

// SAFETY: every call goes to `System` with its arguments unchanged.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        // SAFETY: the caller keeps the contract of this method, which is also that of `System`.
        Self::grow(layout.size() as isize, || unsafe { System.alloc(layout) })
    }

    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        // SAFETY: the caller keeps the contract of this method, which is also that of `System`.
        Self::grow(layout.size() as isize, || unsafe { System.alloc_zeroed(layout) })
    }

    unsafe fn realloc(&self, block: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        // SAFETY: the caller keeps the contract of this method, which is also that of `System`.
        Self::grow(size as isize - layout.size() as isize, || unsafe { System.realloc(block, layout, size) })
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        Self::count(-(layout.size() as isize));
        // SAFETY: the caller keeps the contract of this method, which is also that of `System`.
        unsafe { System.dealloc(block, layout) }
    }
}
