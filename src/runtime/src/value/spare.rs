//! Memory that is used again, for values that come and go with each event.

use std::cell::RefCell;
use std::thread::LocalKey;

/// More than one event lets go of, mostly.
const MOST: usize = 16;

/// What one thread has let go of lately.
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

    /// When there are enough, `used` takes the place of one that has not been wanted.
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
