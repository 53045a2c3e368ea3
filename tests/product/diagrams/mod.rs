//! `draw` and `--report`.
