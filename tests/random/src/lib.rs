//! Seeded generators of `.mon` files and of traces for them.

mod expr;
pub mod models;
pub mod networks;
pub mod rules;
pub mod templates;

/// One of `choices`.
pub fn pick<T: Copy>(rng: &mut fastrand::Rng, choices: &[T]) -> T {
    choices[rng.usize(..choices.len())]
}
