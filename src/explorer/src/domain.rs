//! Types with few values, numbered in ascending order.

use std::collections::BTreeSet;

use smallvec::SmallVec;
use tracemon_compiler::automata::{Datum, Enum, EnumId, Type, Variable};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Axis {
    pub low: i64,
    pub size: usize,
    pub symmetric: Option<EnumId>,
}

impl Axis {
    /// With `none`, if the type has it.
    pub fn of(ty: &Type, enums: &[Enum]) -> Option<Self> {
        let symmetric = if let Type::Symmetric(id) = ty { Some(*id) } else { None };
        let (low, high) = ty.choices(enums)?.into_inner();
        let low = if symmetric.is_some() { 0 } else { low };
        Some(Self { low, size: usize::try_from(high.abs_diff(low)).ok()?.checked_add(1)?, symmetric })
    }
}

/// The values of a scalar type, or of a tuple of them.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Domain {
    pub axes: Vec<Axis>,
    pub is_tuple: bool,
}

impl Domain {
    /// `None` if the type has more than `most` values.
    pub fn of(ty: &Type, enums: &[Enum], most: usize) -> Option<Self> {
        let parts = if let Type::Tuple(parts) = ty { &parts[..] } else { std::slice::from_ref(ty) };
        let axes: Vec<Axis> = parts.iter().map(|part| Axis::of(part, enums)).collect::<Option<_>>()?;
        axes.iter().try_fold(1_usize, |size, axis| size.checked_mul(axis.size)).filter(|&size| size <= most)?;
        Some(Self { axes, is_tuple: matches!(ty, Type::Tuple(_)) })
    }

    /// The choices of arguments. They have no `none`, unless it is asked for.
    pub fn of_parameters(parameters: &[Variable], enums: &[Enum], with_none: bool) -> Self {
        let axes = parameters.iter().filter_map(|parameter| Axis::of(&parameter.ty, enums));
        let narrowed = |axis: Axis| match axis.symmetric {
            Some(_) if !with_none => Axis { low: 1, size: axis.size - 1, ..axis },
            _ => axis,
        };
        Self { axes: axes.map(narrowed).collect(), is_tuple: true }
    }

    pub fn size(&self) -> usize {
        self.axes.iter().map(|axis| axis.size).product()
    }

    /// For each axis, how far apart the ranks of its neighbouring values are.
    pub fn strides(&self) -> Vec<usize> {
        (0..self.axes.len()).map(|at| self.axes[at + 1..].iter().map(|axis| axis.size).product()).collect()
    }

    pub fn rank_of(&self, parts: &[Datum]) -> Option<usize> {
        self.axes.iter().zip(parts).try_fold(0, |rank, (axis, part)| {
            let place = usize::try_from(part.int().checked_sub(axis.low)?).ok().filter(|&place| place < axis.size)?;
            Some(rank * axis.size + place)
        })
    }

    pub fn rank(&self, value: &Datum) -> Option<usize> {
        self.rank_of(if self.is_tuple { value.parts() } else { std::slice::from_ref(value) })
    }

    pub fn parts(&self, mut rank: usize) -> SmallVec<[Datum; 2]> {
        let mut parts = SmallVec::new();
        for axis in self.axes.iter().rev() {
            parts.push(Datum::Int(axis.low + (rank % axis.size) as i64));
            rank /= axis.size;
        }
        parts.reverse();
        parts
    }

    pub fn member(&self, rank: usize) -> Datum {
        if self.is_tuple { Datum::tuple(self.parts(rank)) } else { Datum::Int(self.axes[0].low + rank as i64) }
    }

    pub fn members(&self) -> impl Iterator<Item = Datum> {
        (0..self.size()).map(|rank| self.member(rank))
    }

    /// The set whose members' ranks are the bits of `word`.
    pub fn set(&self, word: u64) -> Datum {
        let ranks = (0..self.size()).filter(|rank| word >> rank & 1 == 1);
        Datum::Set(Box::new(ranks.map(|rank| self.member(rank)).collect()))
    }

    pub fn bits(&self, set: &Datum) -> Option<u64> {
        set.members().try_fold(0, |word, member| Some(word | 1 << self.rank(member)?))
    }
}

/// Every value of a scalar, a tuple or a set, if there are not too many to try.
pub fn all_values(ty: &Type, enums: &[Enum]) -> Option<BTreeSet<Datum>> {
    const MOST_BITS: usize = 12;
    Some(match ty {
        Type::Set(member) => {
            let members = Domain::of(member, enums, MOST_BITS)?;
            (0..1 << members.size()).map(|word| members.set(word)).collect()
        }
        _ => Domain::of(ty, enums, 1 << MOST_BITS)?.members().collect(),
    })
}
