//! What `explore` has found, for people and for scripts.
