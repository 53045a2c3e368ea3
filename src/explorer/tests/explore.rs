//! The explorer alone, on both engines.

use std::sync::atomic::AtomicBool;

use tracemon_compiler::{Variant, compile, files};
use tracemon_explorer::cover::cover;
use tracemon_explorer::found::Status::{Holds, Violated};
use tracemon_explorer::{Engines, Resources, Scope, explore};

const CLOCK: &str = "process Clock {
  var hour: 0..12
  do tick { hour = (hour + 1) % 12 }
}
property in_range { always Clock.hour < 12 }
property morning { always Clock.hour < 6 }
property comes_round { always eventually Clock.hour == 0 }
property stops { eventually always Clock.hour == 0 }";

fn resources(engines: &Engines) -> Resources<'_> {
    static INTERRUPTED: AtomicBool = AtomicBool::new(false);
    Resources {
        threads: 1,
        max_memory: u64::MAX,
        used_memory: || 0,
        engines,
        interrupted: &INTERRUPTED,
        progress: &|_, _, _| {},
    }
}

#[test]
fn invariants_and_liveness_are_decided() {
    for is_compiled in [false, true] {
        let compilation = compile(files::source("f.mon".as_ref(), CLOCK), &mut files::Disk, &[]);
        let engines = Engines::new(Some(is_compiled), None);
        let program = compilation.program.expect("a program");
        let found = explore(program, &compilation.sources, &Scope::default(), &resources(&engines)).expect("a search");
        let statuses: Vec<_> = found.checks.iter().map(|check| check.1).collect();
        assert_eq!((found.states, &statuses[..]), (12, &[Holds, Violated, Holds, Violated][..]));
    }
}

#[test]
fn a_feature_switches_off_only_the_handlers_that_it_makes_impossible() {
    let model = "feature f
        process P {
          var n: 0..10
          do up if n < 3 { n += 1 }
          do without if n == 3 and not f { n = 4 }
          do either if f or n == 4 { n = 5 }
          do with if f { n = 6 }
          do never_without if n == 9 and not f
        }";
    let compilation = compile(files::source("f.mon".as_ref(), model), &mut files::Disk, &[]);
    let (sources, engines) = (&compilation.sources, Engines::new(Some(false), None));
    for (with, untaken) in [(vec![], &["do never_without if n == 9 and not f"][..]), (vec!["f".into()], &[])] {
        let program = compilation.variant(&Variant { with, resized: None }).expect("a program");
        let covered = cover(program.clone(), sources, &resources(&engines)).expect("a search");
        assert_eq!(covered.taken, 3);
        assert_eq!(covered.untaken.iter().map(|handler| &handler.head).collect::<Vec<_>>(), untaken);
        let found = explore(program, sources, &Scope::default(), &resources(&engines)).expect("a search");
        assert_eq!(found.warnings.len(), untaken.len());
    }
}
