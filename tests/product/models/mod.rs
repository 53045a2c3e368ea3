//! `explore`, `run` and `interactions`.
