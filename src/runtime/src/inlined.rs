//! Stand-ins for library code that each event would otherwise call.
//!
//! Generated code is compiled in many small units, so that an edit rebuilds quickly. Only what is marked `#[inline]` is
//! inlined across those, and `BuildHasher::hash_one` and the destructors of vectors are not.

use std::hash::{BuildHasher, Hash, Hasher};
use std::mem::ManuallyDrop;
use std::ops::{Deref, DerefMut};

use smallvec::{Array, SmallVec};

#[inline(always)]
#[allow(clippy::manual_hash_one)]
pub(crate) fn hash_one(state: &impl BuildHasher, values: impl Hash) -> u64 {
    let mut hasher = state.build_hasher();
    values.hash(&mut hasher);
    hasher.finish()
}

/// A small vector whose destructor is called only if there is something to free.
pub(crate) struct Few<A: Array>(ManuallyDrop<SmallVec<A>>);

impl<A: Array> Default for Few<A> {
    #[inline(always)]
    fn default() -> Self {
        Self(ManuallyDrop::new(SmallVec::new()))
    }
}

impl<A: Array> Drop for Few<A> {
    #[inline(always)]
    fn drop(&mut self) {
        #[cold]
        #[inline(never)]
        fn free<A: Array>(all: &mut SmallVec<A>) {
            *all = SmallVec::new();
        }
        if self.0.spilled() || std::mem::needs_drop::<A::Item>() && !self.0.is_empty() {
            free(&mut self.0);
        }
    }
}

impl<A: Array> Deref for Few<A> {
    type Target = SmallVec<A>;

    #[inline(always)]
    fn deref(&self) -> &SmallVec<A> {
        &self.0
    }
}

impl<A: Array> DerefMut for Few<A> {
    #[inline(always)]
    fn deref_mut(&mut self) -> &mut SmallVec<A> {
        &mut self.0
    }
}
