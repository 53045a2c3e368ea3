//! Prefetching: the rows that coming events will need are loaded into the cache while earlier events are checked.

/// How far ahead of the current event another is. An event is prefetched at each distance, and each time follows
/// one more pointer: the bucket, its first row, and the second.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Ahead {
    Far = 36,
    Middle = 18,
    Near = 8,
}

impl Ahead {
    pub const ALL: [Self; 3] = [Self::Far, Self::Middle, Self::Near];
}

/// The hashes of the coming events, so that each is computed once for all three distances.
#[derive(Default)]
pub(super) struct Lookahead(Option<Box<[Hashes; 64]>>);

/// Only speed depends on these, so one that an event does not set may keep the value of an earlier event.
#[derive(Clone, Copy, Default)]
pub(super) struct Hashes {
    pub key: u64,
    /// An index, and the hash of that part of the key.
    pub part: (usize, u64),
}

impl Lookahead {
    /// `number` counts the events.
    #[inline(always)]
    pub fn at(&mut self, number: usize) -> &mut Hashes {
        let all = self.0.get_or_insert_with(|| Box::new([Hashes::default(); _]));
        &mut all[number % all.len()]
    }
}

/// Fetches for writing. What another core wrote last would otherwise cross twice: to be read, and then to be owned.
#[inline(always)]
pub(crate) fn prefetch<T>(_address: *const T) {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: a prefetch neither reads nor writes, whatever the address. Processors without this one pass over it.
    unsafe {
        std::arch::asm!("prefetchw [{}]", in(reg) _address, options(nostack, readonly, preserves_flags))
    }
}

/// Fetches both ends of an item. `number` may be beyond the last, which spares a branch that could not be predicted.
#[inline(always)]
pub(super) fn prefetch_nth<T>(all: &[T], number: u32) {
    let item = all.as_ptr().wrapping_add((number as usize).min(all.len()));
    prefetch(item);
    prefetch(item.wrapping_add(1).wrapping_byte_sub(1));
}

/// The item with this `number`, or else the last, again without a branch.
#[inline(always)]
pub(super) fn nth_or_last<T>(all: &[T], number: u32) -> Option<&T> {
    all.get((number as usize).min(all.len().wrapping_sub(1)))
}
