//! The aggregates of a window, against a plain recomputation.

use crate::Monitor;

/// A second, a key, an int and a number of eighths, whose sums are exact as floats.
type Sample = (u32, u32, i64, i64);

fn recomputed(window: &[Sample]) -> String {
    let (mut ints, mut floats): (Vec<i64>, Vec<f64>) = window.iter().map(|it| (it.2, it.3 as f64 / 8.0)).unzip();
    ints.sort();
    floats.sort_by(f64::total_cmp);
    let (len, sum, rank) =
        (ints.len(), floats.iter().sum::<f64>() + 0.0, |percent: usize| (percent * ints.len()).div_ceil(100) - 1);
    let counts = [
        len,
        ints.iter().filter(|&&n| n > 0).count(),
        ints.chunk_by(i64::eq).count(),
        floats.chunk_by(f64::eq).count(),
    ];
    let of_ints = [ints.iter().sum(), ints[0], ints[len - 1], ints[rank(50)]];
    format!("{counts:?} {of_ints:?} {:?}", [sum, sum / len as f64, floats[0], floats[len - 1], floats[rank(90)]])
}

#[test]
fn each_aggregate_is_what_its_window_gives() {
    let monitor = Monitor::named("aggregates").expect("a case");
    for seed in 0..20 {
        let (mut random, mut second) = (fastrand::Rng::with_seed(seed), 0);
        let sample = |_| {
            second += [0, 0, 0, 0, 1, 1, 2, 12][random.usize(..7 + seed as usize % 2)];
            (second, random.u32(..2), random.i64(-5..20), random.i64(-40..40))
        };
        let samples: Vec<Sample> = (0..200).map(sample).collect();
        let line = |(at, (second, key, n, eighths)): (usize, &Sample)| {
            format!("e,{second},{key},{n},{},{}\n", *eighths as f64 / 8.0, at % 2 == 0)
        };
        let found = monitor
            .check(&[samples.iter().enumerate().map(line).collect::<String>().as_bytes()], false, &[50])
            .violations;
        assert!(found.len() > 30);
        for violation in found {
            let before = &samples[..violation.line.expect("a line").number() as usize];
            let (now, key, ..) = before[before.len() - 1];
            let window: Vec<Sample> = before.iter().copied().filter(|it| it.1 == key && now - it.0 < 10).collect();
            assert_eq!(violation.message, recomputed(&window), "seed {seed}");
        }
    }
}

#[test]
fn a_float_leaves_no_trace_in_a_sum() {
    let trace = b"e,0,0,0,1e20,true\ne,5,0,0,0.1,true\ne,6,0,0,0.2,true\ne,7,0,0,0.3,true\ne,10,0,0,0,false\n";
    let found = Monitor::named("aggregates").expect("a case").check(&[trace], false, &[]).violations;
    assert!(found[0].message.contains("[0.6, 0.15, "), "{found:?}");
}
