//! What a block of statements may do, as far as its text tells.

use std::collections::BTreeSet;

use super::{Slot, Stmt};

#[derive(Default)]
pub struct Footprint {
    pub writes: BTreeSet<Slot>,
    /// Whether it has a `send` or an `emit`.
    pub sends: bool,
    /// Whether it has a `->` of its own.
    pub moves: bool,
    /// Whether it has a `fail` or an `assert`.
    pub reports: bool,
}

impl Footprint {
    pub fn of(block: &[Stmt]) -> Self {
        let mut footprint = Self::default();
        for statement in Stmt::all(block) {
            match statement {
                Stmt::Assign { slot, .. } => _ = footprint.writes.insert(*slot),
                Stmt::Send(..) => footprint.sends = true,
                Stmt::Fail(..) | Stmt::Refuse(_) => footprint.reports = true,
                Stmt::Move(_) => footprint.moves = true,
                Stmt::Let(..) | Stmt::If(..) | Stmt::For(..) => {}
            }
        }
        footprint
    }
}
