//! Random rules on random traces.

use fastrand::Rng;
use tracemon_random_tests::rules;

use crate::Monitor;

const TRACES: usize = 60;

#[test]
fn the_engines_agree() {
    let (mut rules, mut violated, mut errors) = (0, 0, 0);
    for (seed, monitor) in Monitor::random("rules") {
        let (mut rng, mut counts) = (Rng::with_seed(seed), vec![0; monitor.program.rules.len()]);
        for _ in 0..TRACES {
            let trace = rules::trace(seed, &mut rng);
            let outcome = monitor.check(&[trace.as_bytes()], rng.u8(..4) == 0, &[rng.usize(1..100)]);
            outcome.violations.iter().for_each(|violation| counts[violation.site.rule as usize] += 1);
            errors += outcome.errors.iter().filter(|error| error.site.is_some()).count();
        }
        rules += counts.len();
        violated += counts.iter().filter(|&&count| count > 0).count();
    }
    // Agreement on rules that nothing breaks would show little.
    assert!(
        rules >= 200 && violated * 4 > rules * 3 && errors > 100,
        "{violated} of {rules} rules broken, {errors} errors"
    );
}
