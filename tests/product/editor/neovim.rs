//! The language server under a real client, with the set-up that the manual gives.

use std::path::Path;
use std::process::Command;

use crate::{Folder, finish, read};

#[test]
#[ignore = "needs Neovim"]
fn an_editing_session() {
    let manual = read("docs/editors.md");
    let set_up = manual.split("```").find_map(|block| block.strip_prefix("lua\n")).expect("a set-up");
    let folder = Folder::with(&[
        ("init.lua", set_up.as_bytes()),
        ("session.lua", include_bytes!("session.lua")),
        ("job events.mon", b"event finished(job: int)\n/// A job begins.\nevent started(job: int, user)\n"),
        (
            "jobs.mon",
            "use \"job events.mon\"\r\nrule r per job { after started(user: \"\u{1f600}\") expect finishd }\r\n"
                .as_bytes(),
        ),
        ("Ping.scr", b"module Ping;\nglobal protocol P(role A, role B) {\n  ping() from A to C;\n}\n"),
    ]);
    let own = Path::new(env!("CARGO_BIN_EXE_tracemon")).parent().expect("a folder").into();
    let path = [own]
        .into_iter()
        .chain(std::env::split_paths(&std::env::var_os("PATH").unwrap_or_default()).collect::<Vec<_>>());
    let mut nvim = Command::new("nvim");
    nvim.args(["--headless", "-n", "-i", "NONE", "-u", "init.lua", "-c", "luafile session.lua"])
        .current_dir(folder.path(""));
    nvim.env("PATH", std::env::join_paths(path).expect("a PATH"));
    nvim.envs(["XDG_CACHE_HOME", "XDG_STATE_HOME"].map(|name| (name, folder.path("state"))));
    let ran = finish(&mut nvim, b"");
    assert!(ran.out.ends_with("end: ok\n"), "{ran}");
    insta::assert_snapshot!(ran.out);
}
