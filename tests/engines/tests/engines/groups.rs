//! Rules that run in different groups.

use fastrand::Rng;
use tracemon_random_tests::rules;
use tracemon_runtime::rules::Tally;

use crate::{How, Monitor, PLAINLY};

#[test]
fn a_rule_finds_among_others_what_it_finds_alone() {
    let (mut split_files, mut found) = (0, 0);
    for (seed, monitor) in Monitor::random("rules").filter(|(_, monitor)| monitor.program.groups().len() > 1) {
        let mut rng = Rng::with_seed(seed);
        for _ in 0..10 {
            let trace = rules::trace(seed, &mut rng);
            // The default skew would depend on the chosen rules.
            let how = How { max_skew: Some(500_000_000), ..PLAINLY };
            let all = monitor.run(&[trace.as_bytes()], how);
            let at_once = all.violations.iter().filter(|each| each.record.is_none());
            assert!(at_once.is_sorted_by_key(|each| each.line.map_or(u64::MAX, |line| line.number())));
            for rule in 0..monitor.program.rules.len() {
                let alone = monitor.run(&[trace.as_bytes()], How { only: Some(rule), ..how });
                let among = all.violations.iter().filter(|each| each.site.rule as usize == rule);
                assert!(among.eq(&alone.violations), "rule {rule} of file {seed} on\n{trace}");
                // A stamp that is too late for one rule casts doubt on all that use the clock.
                let is_affected = all.tallies[rule].is_affected | alone.tallies[rule].is_affected;
                assert_eq!(all.tallies[rule], Tally { is_affected, ..alone.tallies[rule] });
            }
            found += all.violations.len();
        }
        split_files += 1;
    }
    assert!(split_files >= 15 && found > 1000, "{found} violations in {split_files} files");
}

/// Each group has more findings at one record than may wait, and more in one chunk.
#[test]
fn floods_of_violations_keep_their_order() {
    const KEYS: u64 = 700;
    let monitor = Monitor::named("groups").expect("a case");
    assert_eq!(monitor.program.groups().len(), 3);
    // The three lines of a key come a millisecond after those of the key before.
    let lines = |events: [&str; 3], second: u64| -> String {
        let at = |key| events.map(|event| format!("{event},{key},{second}.{key:03}\n")).concat();
        (1..=KEYS).map(at).collect()
    };
    let violations = |trace: String| -> Vec<(u64, u32, u64)> {
        let how = How { open_end: true, max_skew: Some(0), ..PLAINLY };
        let outcome = monitor.check_as(&[trace.as_bytes()], how, &[100, 2000, 5001, 20_000]);
        let number = |line: Option<tracemon_runtime::rules::Line>| line.expect("a line").number();
        outcome.violations.iter().map(|each| (number(each.line), each.site.rule, number(each.since))).collect()
    };
    let (start, opened) = (lines(["a", "b", "c"], 0), |rule: u32, key: u64| 3 * key - 2 + u64::from(rule));

    let stop = 3 * KEYS + 1;
    let late = (0..3).flat_map(|rule| (1..=KEYS).map(move |key| (stop, rule, opened(rule, key))));
    let stopped = (1..=KEYS).map(|_| (stop, 0, stop)).chain((1..=KEYS).map(|key| (stop, 2, opened(2, key))));
    assert_eq!(violations(format!("{start}stop,20\n")), late.chain(stopped).collect::<Vec<_>>());

    // Events of the third rule alone take the clock past the other two's deadlines, one key at a time.
    let ticks: String = (1..=KEYS).map(|key| format!("c,{},10.{key:03}5\n", KEYS + key)).collect();
    let late = (1..=KEYS).flat_map(|key| [0, 1].map(|rule| (3 * KEYS + key, rule, opened(rule, key))));
    assert_eq!(violations(start + &ticks), late.collect::<Vec<_>>());
}
