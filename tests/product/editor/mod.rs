//! What helps to write rules: `init`, the language server, editor grammars, completions and the manual page.

mod init;
mod library;
mod neovim;
mod server;
mod shell;
