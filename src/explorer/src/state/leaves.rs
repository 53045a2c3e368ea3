//! A state as a renaming sees it: small pieces that move with the symmetric values that they stand under.

use smallvec::SmallVec;
use tracemon_compiler::automata::{EnumId, Type};

use super::coding::Coding;
use super::{Cell, Layout};
use crate::domain::Domain;
use crate::system::System;

/// The values of all symmetric types, `none`s included, are numbered in one row.
pub type Name = u16;

#[derive(Clone)]
pub enum Content {
    Plain,
    /// A symmetric value, with the name of its type's `none`.
    Symmetric(Name),
    /// The number of a value, which may have symmetric ones within it; among the memories of this part, if it has one.
    Nested(Box<Coding>, Type, Option<usize>),
}

#[derive(Clone)]
pub struct Leaf {
    pub at: usize,
    pub bits: usize,
    /// The values that it stands under, each with the bits by which it moves if that one is renamed to the next.
    pub under: SmallVec<[(Name, u32); 2]>,
    /// The same for all the leaves that it can be moved to.
    pub family: u64,
    pub content: Content,
}

/// A bit of the state, and what it stands under.
#[derive(Clone, Default)]
struct Spot {
    at: usize,
    under: SmallVec<[(Name, u32); 2]>,
}

struct Collector<'a> {
    nones: &'a [Name],
    leaves: Vec<Leaf>,
}

/// The leaves that some renaming can change. `nones` has, for each enum that is symmetric, the name of its `none`.
pub fn leaves(system: &System, layout: &Layout, nones: &[Name]) -> Vec<Leaf> {
    let mut collector = Collector { nones, leaves: Vec::new() };
    layout.shared.iter().for_each(|cell| collector.cell(&Spot::default(), cell, None));
    for (block, family) in layout.blocks.iter().zip(&system.families) {
        for number in 0..family.arguments.size() {
            let start = Spot { at: block.start(number), ..Spot::default() };
            let spot = collector.under(start, &family.arguments, number, block.stride);
            collector.add(&spot, 0, block.state_bits, Content::Plain);
            block.own.iter().for_each(|cell| collector.cell(&spot, cell, None));
        }
    }
    for (queues, channel) in layout.channels.iter().zip(&system.channels) {
        let [senders, receivers] = [channel.from, channel.to].map(|process| &system.families[process].arguments);
        let size = queues.shape.room * queues.shape.slot;
        for (pair, &(receiver, sender)) in channel.pairs.iter().enumerate() {
            let spot = Spot { at: queues.queue(pair), ..Spot::default() };
            let spot = collector.under(spot, receivers, receiver, senders.size() * size);
            let mut spot = collector.under(spot, senders, sender, size);
            for _ in 0..queues.shape.room {
                let plain = queues.symmetric.first().map_or(queues.shape.slot, |cell| cell.at);
                (0..plain).step_by(64).for_each(|at| collector.add(&spot, at, (plain - at).min(64), Content::Plain));
                queues.symmetric.iter().for_each(|cell| collector.cell(&spot, cell, None));
                spot.at += queues.shape.slot;
            }
        }
    }
    layout.parts.iter().enumerate().for_each(|(part, cell)| collector.cell(&Spot::default(), cell, Some(part)));
    collector.leaves
}

impl Collector<'_> {
    fn none(&self, id: EnumId) -> Name {
        self.nones[id.0]
    }

    /// `spot`, as the place of member `rank` of `domain` in a row of places that are `stride` apart.
    fn under(&self, mut spot: Spot, domain: &Domain, rank: usize, stride: usize) -> Spot {
        for ((axis, step), value) in domain.axes.iter().zip(domain.strides()).zip(domain.parts(rank)) {
            if let Some(id) = axis.symmetric.filter(|_| value.int() != 0) {
                spot.under.push((self.none(id) + value.int() as Name, (step * stride) as u32));
            }
        }
        spot
    }

    fn add(&mut self, spot: &Spot, offset: usize, bits: usize, content: Content) {
        if bits > 0 && !(spot.under.is_empty() && matches!(content, Content::Plain)) {
            let (at, under) = (spot.at + offset, spot.under.clone());
            let back =
                |family: u64, &(name, stride): &(Name, u32)| family.wrapping_sub(u64::from(name) * u64::from(stride));
            let family = under.iter().fold(at as u64, back).wrapping_add((under.len() as u64) << 40);
            self.leaves.push(Leaf { at, bits, under, family, content });
        }
    }

    fn cell(&mut self, spot: &Spot, Cell { at, coding }: &Cell, part: Option<usize>) {
        let row = |rank: usize, domain: &Domain, stride: usize, this: &Self| {
            this.under(Spot { at: spot.at + at + rank * stride, ..spot.clone() }, domain, rank, stride)
        };
        match coding {
            Coding::Number { bits, symmetric: Some(id), .. } => {
                self.add(spot, *at, *bits, Content::Symmetric(self.none(*id)))
            }
            Coding::Handle { bits, ty, .. } if ty.has_symmetric() || !spot.under.is_empty() => {
                self.add(spot, *at, *bits, Content::Nested(Box::new(coding.clone()), ty.clone(), part));
            }
            Coding::Bits(members) if members.axes.iter().any(|axis| axis.symmetric.is_some()) => {
                (0..members.size()).for_each(|rank| self.add(&row(rank, members, 1, self), 0, 1, Content::Plain));
            }
            Coding::Table { keys, value, .. } => {
                let inner = Cell { at: 0, coding: Coding::clone(value) };
                (0..keys.size()).for_each(|rank| self.cell(&row(rank, keys, value.bits(), self), &inner, part));
            }
            _ => self.add(spot, *at, coding.bits(), Content::Plain),
        }
    }
}
