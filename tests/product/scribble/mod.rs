//! Scribble's commands.
