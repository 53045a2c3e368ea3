//! Stamps that are out of order.

use crate::reading::{assert_refuses, check};

/// A stamp, a key, and the line.
type Record = (u32, u32, String);

/// Each violation as its rule and the record that it is about, with the number of pending obligations.
fn judged(records: &[Record]) -> (Vec<(u32, &str)>, Vec<u64>) {
    let outcome = check("late-stamps", &[records.iter().map(|record| &*record.2).collect::<String>().as_bytes()]);
    assert_eq!(outcome.errors, []);
    let about = |violation: &tracemon_runtime::rules::Violation| {
        let line = if violation.site.rule == 0 { violation.since } else { violation.line };
        (violation.site.rule, &*records[line.expect("a line").number() as usize - 1].2)
    };
    let mut found: Vec<_> = outcome.violations.iter().map(about).collect();
    found.sort();
    (found, outcome.tallies.iter().map(|tally| tally.pending).collect())
}

#[test]
fn records_of_other_keys_that_overtake_within_the_skew_change_nothing() {
    let mut violations = [0; 4];
    for seed in 0..40 {
        let (mut random, mut stamp) = (fastrand::Rng::with_seed(seed), 0);
        let mut record = |number| {
            stamp += random.u32(..7);
            let (name, key) = (["a", "a", "a", "b", "b", "c", "d"][random.usize(..7)], random.u32(..12));
            (stamp, key, format!("{name},{stamp},{key},{number}\n"))
        };
        let sorted: Vec<Record> = (0..300).map(&mut record).collect();
        let delays: Vec<u32> = (0..12).map(|_| random.u32(..=10)).collect();
        let mut delayed = sorted.clone();
        delayed.sort_by_key(|(stamp, key, _)| stamp + delays[*key as usize]);
        let expected = judged(&sorted);
        assert_eq!(judged(&delayed), expected, "seed {seed}");
        expected.0.iter().for_each(|(rule, _)| violations[*rule as usize] += 1);
    }
    assert!(violations.iter().all(|&count| count > 40), "{violations:?}");
}

#[test]
fn a_deadline_that_is_confirmed_later_keeps_its_record() {
    let outcome = check("late-stamps", &[b"a,0,1\ntick,101\ntick,111\n"]);
    let [violation] = &outcome.violations[..] else { panic!("{outcome:?}") };
    assert_eq!(violation.record.as_deref(), Some(&b"tick,101"[..]));
    assert_eq!(violation.message, "expected b within 100s, but 101s have passed");
}

#[test]
fn a_lone_stamp_far_ahead_is_the_one_at_fault() {
    assert_refuses("late-stamps", "a,0,1\ntick,900000\na,1,2\na,2,3\n", 2, "ahead of that at");
    assert_refuses("late-stamps", "a,0,1\ntick,200\na,150,2\n", 3, "behind that at");
}
