//! Any text gives diagnostics that render, or a program that can be generated and run.

#![no_main]

libfuzzer_sys::fuzz_target!(|text: &str| {
    let compiled = tracemon_fuzz::compile(text);
    compiled.diagnostics.render(&compiled.sources, false);
    if let Some(program) = &compiled.program {
        tracemon_compiler::rust::generate(program, &compiled.sources);
        for (_, trace) in program.tests.iter().flat_map(|test| &test.traces) {
            tracemon_fuzz::check(program, trace.as_bytes(), None, 4096);
        }
    }
});
