//! Simulates Scribble's traces.
