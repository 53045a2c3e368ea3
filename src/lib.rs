//! The inside of the `tracemon` command. It is a library so that tests can build the same command with other monitors
//! compiled in; it is no stable interface.

pub mod audit;
pub mod commands;
mod diagram;
pub mod explorer;
mod init;
mod input;
pub mod interpreter;
mod lsp;
mod memory;
mod page;
mod report;
mod scribble;
