//! A pool of allocations for each thread, for values that are made and dropped with each event.

use std::cell::RefCell;
use std::thread::LocalKey;

/// One event seldom frees more than this many.
const MOST: usize = 16;

/// The allocations that one thread has freed lately.
pub struct Spares<T>(RefCell<Vec<T>>);

impl<T> Spares<T> {
    pub const fn new() -> Self {
        Self(RefCell::new(Vec::new()))
    }

    /// The latest that `fits`.
    #[inline(always)]
    pub fn take(spares: &'static LocalKey<Self>, fits: impl Fn(&T) -> bool) -> Option<T> {
        let take = |spares: &Self| {
            let mut spares = spares.0.borrow_mut();
            let at = spares.iter().rposition(fits)?;
            Some(spares.swap_remove(at))
        };
        spares.try_with(take).ok()?
    }

    /// Adds `used` to the pool. If that is full, its first entry is dropped.
    #[inline(always)]
    pub fn keep(spares: &'static LocalKey<Self>, used: T) {
        _ = spares.try_with(|spares| {
            let mut spares = spares.0.borrow_mut();
            if spares.len() == MOST {
                spares.remove(0);
            }
            spares.push(used);
        });
    }
}

impl<T> Default for Spares<T> {
    fn default() -> Self {
        Self::new()
    }
}
