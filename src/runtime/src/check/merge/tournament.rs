//! A tournament tree: which of many logs has the earliest record. Unlike a heap it has no branch to mispredict.

/// A timestamp in the high half and a log's number in the low one, so that one comparison decides.
type Entry = i128;

const NONE: Entry = Entry::MAX;

/// The leaves are the second half, and the entry at `n` is the lesser of those at `2n` and `2n + 1`.
pub(super) struct Tournament(Vec<Entry>);

fn entry(stamp: i64, log: usize) -> Entry {
    Entry::from(stamp) << 64 | log as Entry
}

fn parts(entry: Entry) -> (i64, usize) {
    ((entry >> 64) as i64, entry as usize)
}

impl Tournament {
    /// From each log's next timestamp, if it has one.
    pub fn new(stamps: impl ExactSizeIterator<Item = Option<i64>>) -> Self {
        let mut tree = vec![NONE; stamps.len()];
        tree.extend(stamps.enumerate().map(|(log, stamp)| stamp.map_or(NONE, |stamp| entry(stamp, log))));
        (1..tree.len() / 2).rev().for_each(|at| tree[at] = tree[2 * at].min(tree[2 * at + 1]));
        Self(tree)
    }

    /// The earliest timestamp, and the first log that has it.
    #[inline]
    pub fn first(&self) -> Option<(i64, usize)> {
        self.0.get(1).filter(|&&first| first != NONE).copied().map(parts)
    }

    /// Gives a log its next timestamp. Returns what is then [first](Self::first).
    #[inline]
    pub fn set(&mut self, log: usize, stamp: i64) -> (i64, usize) {
        let (mut at, mut least) = (self.0.len() / 2 + log, entry(stamp, log));
        while at > 1 {
            self.0[at] = least;
            let other = self.0[at ^ 1];
            (at, least) = (at / 2, std::hint::select_unpredictable(other < least, other, least));
        }
        self.0[1] = least;
        parts(least)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_first_is_the_least_of_all_logs() {
        assert_eq!(Tournament::new([None, None].into_iter()).first(), None);
        for count in 1..20 {
            let mut stamps: Vec<i64> = (0..count).map(|log| log * 7 % 5 - 2).collect();
            let mut tree = Tournament::new(stamps.iter().copied().map(Some));
            for turn in 0..100 {
                let (stamp, log) = stamps.iter().copied().zip(0..).min().unwrap();
                assert_eq!(tree.first(), Some((stamp, log)));
                stamps[log] += turn * turn % 4 - 1;
                assert_eq!(Some(tree.set(log, stamps[log])), tree.first());
            }
        }
    }
}
