//! What helps to write rules: `init`, the language server, editor grammars, completions and the manual page.

mod init;
mod library;
mod neovim;
mod server;
mod shell;

/// Whether an outside program is there. A test that needs it is passed over without it, but not in CI.
fn is_installed(program: &str) -> bool {
    let is_there = std::process::Command::new(program).arg("--version").output().is_ok();
    assert!(is_there || std::env::var_os("CI").is_none(), "{program} is not installed");
    is_there
}
