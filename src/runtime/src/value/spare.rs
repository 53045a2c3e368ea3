//! Vectors whose memory is used again, for values that come and go with each event.

use std::cell::RefCell;
use std::ops::RangeInclusive;
use std::thread::LocalKey;

/// More than one event lets go of, mostly.
const MOST_SPARES: usize = 16;
/// Beyond this many bytes, filling a vector costs more than allocating it.
const MOST_BYTES: usize = 4096;

/// One thread's spare vectors.
pub struct Spares<T>(RefCell<Vec<Vec<T>>>);

impl<T> Spares<T> {
    pub const fn new() -> Self {
        Self(RefCell::new(Vec::new()))
    }

    /// An empty vector whose capacity is in `room`.
    #[inline(always)]
    pub fn take(spares: &'static LocalKey<Self>, room: RangeInclusive<usize>) -> Vec<T> {
        let fitting = |spares: &Self| {
            let mut spares = spares.0.borrow_mut();
            let at = spares.iter().rposition(|spare| room.contains(&spare.capacity()))?;
            Some(spares.swap_remove(at))
        };
        spares.try_with(fitting).ok().flatten().unwrap_or_else(|| Vec::with_capacity(*room.start()))
    }

    /// Takes the memory of `used`. When there are enough spares, it takes the place of one that was not wanted.
    #[inline(always)]
    pub fn keep(spares: &'static LocalKey<Self>, mut used: Vec<T>) {
        if used.capacity() * size_of::<T>() <= MOST_BYTES {
            used.clear();
            _ = spares.try_with(|spares| {
                let mut spares = spares.0.borrow_mut();
                if spares.len() == MOST_SPARES {
                    spares.remove(0);
                }
                spares.push(used);
            });
        }
    }
}

impl<T> Default for Spares<T> {
    fn default() -> Self {
        Self::new()
    }
}
