// What the steps of every model are made of. This file is part of generated code, and of nothing else.

type State = [u64; WORDS];

impl Host {
    fn apply(self, operation: usize, words: &[i64]) -> Option<i64> {
        let mut result = 0;
        // SAFETY: the explorer has paired the function with this context, and one thread uses both.
        unsafe { (self.apply)(self.context, operation, Slice::new(words), &mut result) }.then_some(result)
    }

    /// A whole map, which the explorer makes one value of.
    fn table(self, operation: usize, s: &[u64], at: usize, bits: usize) -> Option<i64> {
        let words = (0..bits).step_by(64).map(|from| get(s, at + from, (bits - from).min(64)) as i64);
        self.apply(operation, &words.collect::<Vec<_>>())
    }

    fn members(self, operation: usize, collection: i64) -> impl Iterator<Item = i64> {
        (0..).map_while(move |place| self.apply(operation, &[collection, place]))
    }

    fn constant(self, number: usize) -> i64 {
        self.constants.get()[number]
    }

    fn is_on(self, start: usize, rank: Option<usize>) -> bool {
        rank.map_or(false, |rank| self.is_on.get()[start + rank])
    }

    fn is_watched(self, event: usize) -> bool {
        self.is_watched.get()[event]
    }

    /// It is written only once, since another thread's flags may share its cache line.
    fn note_full(self, process: usize) {
        if !self.was_full.get()[process].get() {
            self.was_full.get()[process].set(true);
        }
    }
}

/// The place of `value` among `size` values from `low` on.
#[inline(always)]
fn rank(value: i64, low: i64, size: usize) -> Option<usize> {
    Some(value.wrapping_sub(low) as u64).filter(|&place| place < size as u64).map(|place| place as usize)
}

/// The place of a pair whose second part has `size` values.
#[inline(always)]
fn pair(first: Option<usize>, second: Option<usize>, size: usize) -> Option<usize> {
    Some(first? * size + second?)
}

#[inline(always)]
fn bit(rank: Option<usize>) -> u64 {
    rank.map_or(0, |rank| 1 << rank)
}

/// The number of the sender among the `count` instances from `first` on, if it is one of them.
#[inline(always)]
fn sender_among(origin: u64, first: usize, count: usize) -> Option<usize> {
    sender(origin)?.checked_sub(first).filter(|&number| number < count)
}

/// The members of a set, whose bit 0 stands for `low`.
#[inline(always)]
fn ones(mut set: u64, low: i64) -> impl Iterator<Item = i64> {
    std::iter::from_fn(move || {
        let member = (set != 0).then(|| low + set.trailing_zeros() as i64);
        set &= set.wrapping_sub(1);
        member
    })
}

/// The runtime's operations on integers, without the messages of their faults.
mod ops {
    macro_rules! checked {
        ($($name:ident = $method:ident),*) => {
            $(#[inline(always)]
            pub fn $name(a: i64, b: i64) -> Option<i64> {
                a.$method(b)
            })*
        };
    }

    checked!(add = checked_add, subtract = checked_sub, multiply = checked_mul, divide = checked_div);

    #[inline(always)]
    pub fn remainder(a: i64, b: i64) -> Option<i64> {
        (b != 0).then(|| a.wrapping_rem(b))
    }

    #[inline(always)]
    pub fn abs(a: i64) -> Option<i64> {
        a.checked_abs()
    }

    #[inline(always)]
    pub fn within(value: i64, low: i64, high: i64) -> Option<i64> {
        (low <= value && value <= high).then_some(value)
    }
}

/// Gives `?` something to return from.
#[inline(always)]
fn attempt<T>(work: impl FnOnce() -> Option<T>) -> Option<T> {
    work()
}

#[derive(Default)]
struct Firing {
    header: u64,
    ways: usize,
    is_faulty: bool,
    is_blocked: bool,
}

pub struct Engine {
    host: Host,
    out: Vec<u64>,
    trail: Vec<u64>,
    sent: Vec<(usize, usize)>,
    choices: Choices,
    /// A value does not fit, or a step has too many ways. The interpreter will know what to do.
    gives_up: bool,
}

impl Engine {
    /// Stores a word that may have outgrown its bits.
    #[inline(always)]
    fn put(&mut self, s: &mut [u64], at: usize, bits: usize, word: u64) {
        self.gives_up |= word > mask(bits);
        set(s, at, bits, word);
    }

    /// Records the step, unless a queue had no room for it.
    #[inline(always)]
    fn finish(&mut self, step: &mut Firing, next: &State, has_trail: bool, has_sent: bool) {
        if !step.is_blocked || has_sent && overfills(&self.sent) {
            let is_lost = step.is_faulty || step.is_blocked;
            let has_trail = has_trail && !self.trail.is_empty();
            self.out.push(step.header | if is_lost { FAULT } else { STEP } | if has_trail { HAS_TRAIL } else { 0 });
            if !is_lost {
                self.out.extend_from_slice(next);
            }
            if has_trail {
                self.out.push(self.trail.len() as u64);
                self.out.extend_from_slice(&self.trail);
            }
            step.header |= IS_VARIANT;
        }
        if has_trail {
            self.trail.clear();
        }
        if has_sent {
            self.sent.clear();
        }
    }

    /// Whether the step has another way to go.
    fn again(&mut self, step: &mut Firing) -> bool {
        *step = Firing { header: step.header, ways: step.ways + 1, ..Firing::default() };
        let has_more = self.choices.advance();
        if has_more && step.ways == MAX_OUTCOMES {
            (self.choices, self.gives_up) = (Choices::default(), true);
        }
        has_more && step.ways < MAX_OUTCOMES
    }
}

#[no_mangle]
pub extern "C" fn tracemon_open(host: Host) -> Box<Engine> {
    let (out, trail, sent, choices, gives_up) = Default::default();
    Box::new(Engine { host, out, trail, sent, choices, gives_up })
}

#[no_mangle]
pub extern "C" fn tracemon_close(_engine: Box<Engine>) {}

#[no_mangle]
pub extern "C" fn tracemon_expand<'e>(
    engine: &'e mut Engine,
    state: &State,
    wanted: &[bool; INSTANCES],
    records: &mut Slice<'e, u64>,
) -> bool {
    engine.out.clear();
    engine.gives_up = false;
    engine.expand(&{ *state }, wanted);
    *records = Slice::new(&engine.out);
    !engine.gives_up
}

#[no_mangle]
pub extern "C" fn tracemon_label(
    engine: &Engine,
    state: &State,
    property: usize,
    key: Slice<i64>,
    atoms: &mut u64,
) -> bool {
    label(engine.host, state, property, |at| key.get()[at]).map(|label| *atoms = label).is_some()
}
