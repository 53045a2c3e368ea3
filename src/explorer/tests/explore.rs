//! The explorer alone, on both engines.

use std::sync::atomic::AtomicBool;

use tracemon_compiler::{compile, files};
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

#[test]
fn invariants_and_liveness_are_decided() {
    for is_compiled in [false, true] {
        let compilation = compile(files::source("f.mon".as_ref(), CLOCK), &mut files::Disk, &[]);
        let resources = Resources {
            threads: 1,
            max_memory: u64::MAX,
            used_memory: || 0,
            engines: &Engines::new(Some(is_compiled), None),
            interrupted: &AtomicBool::new(false),
            progress: &|_, _, _| {},
        };
        let program = compilation.program.expect("a program");
        let found = explore(program, &compilation.sources, &Scope::default(), &resources).expect("a search");
        let statuses: Vec<_> = found.checks.iter().map(|check| check.1).collect();
        assert_eq!((found.states, &statuses[..]), (12, &[Holds, Violated, Holds, Violated][..]));
    }
}
