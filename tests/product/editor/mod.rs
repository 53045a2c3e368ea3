//! `lsp`, `init` and the other commands for setting up.
