//! Any text, as a `.scr` file, gives diagnostics that render and projections that read back; and each of its protocols
//! gives automata and a rule, or an error.

#![no_main]

use tracemon_compiler::scribble::{self, Options};
use tracemon_compiler::{Loader, Source};

/// Has the one file `M.scr`.
struct OneFile<'a>(&'a str);

fn source(path: &str, text: &str) -> Source {
    Source { path: path.into(), identity: path.into(), text: text.into() }
}

impl Loader for OneFile<'_> {
    fn load(&mut self, _from: &Source, path: &str) -> Result<Source, String> {
        if path == "M.scr" { Ok(source(path, self.0)) } else { Err("there is no such file".into()) }
    }
}

libfuzzer_sys::fuzz_target!(|text: &str| {
    let analysis = scribble::analyse(source("M.scr", text), &mut OneFile(text), &Options::default());
    analysis.diagnostics.render(&analysis.sources, false);
    let is_valid = !analysis.diagnostics.has_errors();
    for projection in analysis.projections().filter(|_| analysis.module().is_whole) {
        let local = source(&scribble::module_file(&projection.module), &projection.text);
        let local = scribble::analyse(local, &mut OneFile(text), &Options::default());
        let errors = local.diagnostics.render(&local.sources, false);
        assert!(!is_valid || errors.is_empty() && scribble::is_projection(&projection.text, &projection), "{errors}");
    }
    for id in analysis.modules.protocols(0) {
        for diagnostics in [analysis.machines(id).err(), analysis.monitors(id).err()].into_iter().flatten() {
            assert!(!diagnostics.render(&analysis.sources, false).is_empty());
        }
        let name = &analysis.modules.protocol(id).name.text;
        let rules = format!("event m event n rule r {{ follows protocol {name} from \"M.scr\" }}");
        let compiled = tracemon_compiler::compile(source("f.mon", &rules), &mut OneFile(text), &[]);
        compiled.diagnostics.render(&compiled.sources, false);
        compiled.program.map(|program| tracemon_compiler::rust::generate(&program, &compiled.sources));
    }
});
