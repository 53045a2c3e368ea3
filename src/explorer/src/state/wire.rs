// Packed states, and the records in which an engine lists a state's steps.
//
// Generated code includes this file as it is, so it needs nothing but `std`.

#[inline(always)]
pub fn mask(bits: usize) -> u64 {
    if bits >= 64 { !0 } else { (1 << bits) - 1 }
}

/// At most 64 bits, from bit `at` on.
#[inline(always)]
pub fn get(state: &[u64], at: usize, bits: usize) -> u64 {
    if bits == 0 {
        return 0;
    }
    let (word, shift) = (at / 64, at % 64);
    let high = if shift + bits > 64 { state[word + 1] << (64 - shift) } else { 0 };
    (state[word] >> shift | high) & mask(bits)
}

#[inline(always)]
pub fn set(state: &mut [u64], at: usize, bits: usize, value: u64) {
    if bits == 0 {
        return;
    }
    let (word, shift, value) = (at / 64, at % 64, value & mask(bits));
    state[word] = state[word] & !(mask(bits) << shift) | value << shift;
    if shift + bits > 64 {
        state[word + 1] = state[word + 1] & !(mask(bits) >> (64 - shift)) | value >> (64 - shift);
    }
}

/// The shape of a queue. Each slot starts with a tag, which is 0 if it is empty; the full slots come first. It may have
/// less room than the model declares: the search starts again with more when a message finds no slot.
#[derive(Clone, Copy, Debug)]
pub struct Queue {
    pub room: usize,
    pub slot: usize,
    pub tag: usize,
}

impl Queue {
    /// Where the first empty slot of the queue at `at` is.
    #[inline(always)]
    pub fn free(self, state: &[u64], at: usize) -> Option<usize> {
        (0..self.room).map(|place| at + place * self.slot).find(|&slot| get(state, slot, self.tag) == 0)
    }

    /// Moves the newest message, at `slot`, to its place among the sorted ones before it. A slot has at most 64 bits.
    #[inline(always)]
    pub fn sort_in(self, state: &mut [u64], at: usize, mut slot: usize) {
        let message = get(state, slot, self.slot);
        while slot > at && get(state, slot - self.slot, self.slot) > message {
            let before = get(state, slot - self.slot, self.slot);
            set(state, slot, self.slot, before);
            slot -= self.slot;
        }
        set(state, slot, self.slot, message);
    }

    /// Removes the message in the slot at `slot`.
    #[inline(always)]
    pub fn remove(self, state: &mut [u64], at: usize, mut slot: usize) {
        let end = at + self.room * self.slot;
        while slot < end {
            let behind = (end - slot).saturating_sub(self.slot).min(64);
            let moved = get(state, slot + self.slot, behind);
            set(state, slot, (end - slot).min(64), moved);
            slot += 64;
        }
    }
}

/// Whether `sent`, a queue and its room for each message of one step, has more for some queue than that holds.
pub fn overfills(sent: &[(usize, usize)]) -> bool {
    sent.iter().any(|one| sent.iter().filter(|other| *other == one).count() > one.1)
}

/// A record is a header; for a step, the next state; and with `HAS_TRAIL`, a length and that many words.
pub const STEP: u64 = 0;
pub const FAULT: u64 = 1;
/// In place of the edge, the header has the event.
pub const UNHANDLED: u64 = 2;
pub const DEFERRED: u64 = 3;
/// Another outcome of the same step as the record before.
pub const IS_VARIANT: u64 = 4;
pub const HAS_TRAIL: u64 = 8;
/// A message vanishes from a queue of the instance. The header has no edge.
pub const IS_LOSS: u64 = 16;
/// The message stays in its queue, as a duplicate.
pub const IS_KEPT: u64 = 32;

/// The most edges of one process that a header can tell apart.
pub const MAX_EDGES: usize = 1 << 20;

#[inline(always)]
pub fn header(instance: usize, state: usize, edge: usize) -> u64 {
    (state << 6) as u64 | (edge as u64) << 16 | (instance as u64) << 36
}

/// The instance, its state and the edge.
#[inline(always)]
pub fn parts(header: u64) -> (usize, usize, usize) {
    ((header >> 36 & 0x3fff) as usize, (header >> 6 & 0x3ff) as usize, (header >> 16) as usize % MAX_EDGES)
}

/// The bits of a header that say which instance has sent the message.
#[inline(always)]
pub fn sent_by(instance: usize) -> u64 {
    (instance as u64 + 1) << 50
}

#[inline(always)]
pub fn sender(header: u64) -> Option<usize> {
    ((header >> 50) as usize).checked_sub(1)
}

/// A trail has each event that a rule sees, followed by its fields; and each failed `assert`, with its file and line.
pub const ASSERTED: u64 = 1 << 63;

/// The most ways in which one step may go.
pub const MAX_OUTCOMES: usize = 100_000;

/// Makes a step go every way that it can, by running it again with the next answers to its choices.
#[derive(Default)]
pub struct Choices {
    /// Each answer, and how many there are.
    script: Vec<(usize, usize)>,
    used: usize,
}

impl Choices {
    pub fn pick(&mut self, count: usize) -> usize {
        if count == 1 {
            return 0;
        } else if self.is_new() {
            self.script.push((0, count));
        }
        self.used += 1;
        self.script[self.used - 1].0
    }

    /// Takes the member for the next round of a loop out of `left`. After one round of a rotation, `is_rotated` is true
    /// and the rest follow in their order.
    pub fn take<T>(&mut self, left: &mut Vec<T>, is_rotated: &mut Option<bool>) -> Option<T> {
        let picked = if left.is_empty() || *is_rotated == Some(true) { 0 } else { self.pick(left.len()) };
        if *is_rotated == Some(false) {
            left.rotate_left(picked);
            left.reverse();
            *is_rotated = Some(true);
        }
        if is_rotated.is_some() || left.is_empty() { left.pop() } else { Some(left.remove(picked)) }
    }

    /// Whether no earlier run has come this way.
    pub fn is_new(&self) -> bool {
        self.used == self.script.len()
    }

    /// Prepares the next run, if there is one.
    pub fn advance(&mut self) -> bool {
        self.used = 0;
        while let Some((answer, count)) = self.script.pop() {
            if answer + 1 < count {
                self.script.push((answer + 1, count));
                return true;
            }
        }
        false
    }
}

/// A slice with a fixed layout, since the explorer and generated code may come from different versions of rustc.
#[repr(C)]
pub struct Slice<'a, T>(*const T, usize, std::marker::PhantomData<&'a T>);

impl<T> Copy for Slice<'_, T> {}

impl<T> Clone for Slice<'_, T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<'a, T> Slice<'a, T> {
    pub fn new(items: &'a [T]) -> Self {
        Self(items.as_ptr(), items.len(), std::marker::PhantomData)
    }

    pub fn get(self) -> &'a [T] {
        // SAFETY: only `new` makes one, from a slice with this lifetime.
        unsafe { std::slice::from_raw_parts(self.0, self.1) }
    }
}

/// What generated code is given by the explorer. Its slices live until that engine is closed.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Host {
    pub context: *mut u8,
    /// Does the operation with this number on some words. Returns false if that faults.
    pub apply: unsafe extern "C" fn(*mut u8, usize, Slice<i64>, &mut i64) -> bool,
    /// The numbers of the constants that fit in no word.
    pub constants: Slice<'static, i64>,
    /// For each feature with each choice of arguments, whether it is on.
    pub is_on: Slice<'static, bool>,
    /// For each event, whether a rule sees it.
    pub is_watched: Slice<'static, bool>,
    /// For each process, whether a message has found no room in one of its queues. Generated code sets it.
    pub was_full: Slice<'static, std::cell::Cell<bool>>,
}
