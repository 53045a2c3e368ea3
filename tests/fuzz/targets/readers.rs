//! Any bytes can be read as each kind of trace, and where a chunk ends makes no difference.

#![no_main]

use std::sync::LazyLock;

use tracemon_compiler::Program;
use tracemon_fuzz::{check, compile};
use tracemon_runtime::read::Input;

const FILES: [(&str, Option<Input>); 9] = [
    (include_str!("../../engines/cases/reading-text.mon"), None),
    (include_str!("../../engines/cases/reading-csv.mon"), None),
    (include_str!("../../engines/cases/reading-json.mon"), None),
    (include_str!("../../engines/cases/reading-plain.mon"), None),
    (include_str!("../../engines/cases/reading-plain.mon"), Some(Input::Monpoly)),
    (include_str!("../../engines/cases/csv-columns.mon"), None),
    (include_str!("../../engines/cases/time-no-year.mon"), None),
    (include_str!("../../engines/cases/time-no-date.mon"), None),
    (include_str!("../../engines/cases/template-backtracks.mon"), None),
];

static PROGRAMS: LazyLock<[Program; 9]> = LazyLock::new(|| FILES.map(|file| compile(file.0).program.expect("a case")));

libfuzzer_sys::fuzz_target!(|trace: &[u8]| {
    for (program, (text, input)) in PROGRAMS.iter().zip(FILES) {
        assert_eq!(
            check(program, trace, input, 4096),
            check(program, trace, input, 1 + trace.len() % 5),
            "{:?}",
            text.lines().next()
        );
    }
});
