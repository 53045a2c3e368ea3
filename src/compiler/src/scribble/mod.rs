//! Scribble protocols.
