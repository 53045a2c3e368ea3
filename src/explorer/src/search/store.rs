//! The states seen so far, whole, in the order of their arrival.

/// A table of states. A slot has some bits of the hash, and in the others the state's number plus one; so a state
/// costs its own words and five to eleven bytes.
pub struct Table {
    words: usize,
    states: Vec<u64>,
    slots: Vec<u32>,
    len: usize,
}

#[inline(always)]
pub fn hash(state: &[u64]) -> u64 {
    hash_of(state.iter().copied())
}

#[inline(always)]
pub fn hash_of(words: impl Iterator<Item = u64>) -> u64 {
    let fold = |hash: u64, word: u64| {
        let product = u128::from(hash ^ word) * 0x9e37_79b9_7f4a_7c15;
        product as u64 ^ (product >> 64) as u64
    };
    fold(words.fold(0x243f_6a88_85a3_08d3, fold), 0)
}

/// `a == b`, without a call for a word or two.
#[inline(always)]
pub fn same(a: &[u64], b: &[u64]) -> bool {
    a.iter().zip(b).fold(0, |differences, (a, b)| differences | (a ^ b)) == 0
}

impl Table {
    /// The most states that a table takes.
    pub const MOST: usize = 3 << 29;

    pub fn new(words: usize) -> Self {
        Self { words, states: Vec::new(), slots: vec![0; 16], len: 0 }
    }

    pub fn len(&self) -> usize {
        self.len
    }

    pub fn state(&self, number: usize) -> &[u64] {
        self.states(number..number + 1)
    }

    pub fn states(&self, numbers: std::ops::Range<usize>) -> &[u64] {
        &self.states[numbers.start * self.words..numbers.end * self.words]
    }

    /// The state's number, or else the slot where it would go.
    #[inline(always)]
    pub fn find(&self, hash: u64, state: &[u64]) -> Result<usize, usize> {
        let mask = self.slots.len() - 1;
        let mut at = hash as usize & mask;
        loop {
            let slot = self.slots[at] as usize;
            if slot == 0 {
                return Err(at);
            } else if (slot ^ hash as u32 as usize) & !mask == 0 {
                let number = (slot & mask) - 1;
                if same(&self.states[number * state.len()..][..state.len()], state) {
                    return Ok(number);
                }
            }
            at = (at + 1) & mask;
        }
    }

    /// Returns the state's number.
    #[inline(always)]
    pub fn insert(&mut self, hash: u64, state: &[u64]) -> usize {
        self.find(hash, state).unwrap_or_else(|slot| {
            if self.states.len() == self.states.capacity() {
                // Doubling would count for twice what is in use.
                self.states.reserve_exact((self.len / 8 + 16) * self.words);
            }
            self.states.extend_from_slice(state);
            self.len += 1;
            self.slots[slot] = hash as u32 & !(self.slots.len() - 1) as u32 | self.len as u32;
            if 4 * self.len > 3 * self.slots.len() {
                self.grow();
            }
            self.len - 1
        })
    }

    #[inline(never)]
    fn grow(&mut self) {
        let mask = 2 * std::mem::take(&mut self.slots).len() - 1;
        self.slots = vec![0; mask + 1];
        for (number, state) in self.states.chunks_exact(self.words).enumerate() {
            let hash = hash(state);
            let mut at = hash as usize & mask;
            while self.slots[at] != 0 {
                at = (at + 1) & mask;
            }
            self.slots[at] = hash as u32 & !mask as u32 | (number + 1) as u32;
        }
    }

    /// Inserts states of `words` words, each after its hash.
    ///
    /// Most are there already. Their slots are read first, and then the states that those point to, each in a loop
    /// without a branch, so that the processor waits for memory for many of them at once.
    #[inline(always)]
    pub fn insert_all(&mut self, batch: &[u64], words: usize) {
        const AT_ONCE: usize = 128;
        const NEAR: usize = 4;
        for entries in batch.chunks(AT_ONCE * (words + 1)) {
            let (mask, mut numbers, mut unknown) = (self.slots.len() - 1, [0; AT_ONCE], 0);
            let each = || entries.chunks_exact(words + 1);
            std::hint::black_box(each().fold(0, |sum, entry| sum ^ self.slots[entry[0] as usize & mask]));
            for (entry, number) in each().zip(&mut numbers) {
                // Only in a slot with the same bits of the hash do they cancel, so that is the least.
                let near = self.slots[(entry[0] as usize & mask).min(mask + 1 - NEAR)..].first_chunk::<NEAR>();
                let least = near
                    .into_iter()
                    .flatten()
                    .fold(u32::MAX, |least, slot| least.min(slot ^ entry[0] as u32 & !mask as u32));
                *number = least.wrapping_sub(1).min(self.len.saturating_sub(1) as u32) as usize;
            }
            for (at, entry) in each().enumerate() {
                let is_known = self
                    .states
                    .get(numbers[at] * words..(numbers[at] + 1) * words)
                    .is_some_and(|known| same(known, &entry[1..]));
                numbers[unknown] = at;
                unknown += usize::from(!is_known);
            }
            for entry in numbers[..unknown].iter().map(|at| &entries[at * (words + 1)..][..words + 1]) {
                self.insert(entry[0], &entry[1..]);
            }
        }
    }
}

/// The states are spread over this many tables, so that threads seldom want the same one, and none is large to grow.
pub const SHARDS: usize = 64;

pub fn shard_of(hash: u64) -> usize {
    (hash >> (64 - SHARDS.ilog2())) as usize
}

pub struct Shard {
    pub table: Table,
    /// Each depth that it has states of, with the number after its last.
    pub depths: Vec<(u32, u32)>,
}

impl Shard {
    /// Whether no depth up to this one has `state`.
    pub fn is_beyond(&self, state: &[u64], depth: usize) -> bool {
        self.table.find(hash(state), state).ok().and_then(|number| self.depth_of(number)).is_none_or(|own| own > depth)
    }

    /// The depth of a state, unless it was found after the last depth was closed.
    pub fn depth_of(&self, number: usize) -> Option<usize> {
        self.depths.get(self.depths.partition_point(|depth| depth.1 as usize <= number)).map(|depth| depth.0 as usize)
    }
}
