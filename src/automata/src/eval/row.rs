//! The values of a key, of bound names, of registers or of a fact.
//!
//! Rows are made, hashed and dropped for nearly every event, and most hold one or two integers. So the first two
//! integers are stored in the row itself, without tags. All other values are in a box, which is recycled.

use std::hash::{Hash, Hasher};

use tracemon_runtime::value::{Outcome, Spares};

use super::word::Leaf;
use super::{Env, Scope, Value};
use crate::{Datum, Expr, Type, Variable};

const WORDS: usize = 2;
/// A recycled box keeps the memory of its texts, up to this length.
const LONGEST_KEPT: usize = 4096;

/// Which value is where is up to a [`Layout`].
#[derive(Clone, Debug, Default, Eq)]
pub struct Row {
    pub(super) words: [i64; WORDS],
    boxed: Boxed,
}

/// It is never empty.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[allow(clippy::box_collection)]
struct Boxed(Option<Box<Vec<Datum>>>);

thread_local! {
    #[allow(clippy::box_collection)]
    static SPARES: Spares<Box<Vec<Datum>>> = const { Spares::new() };
}

impl Drop for Boxed {
    #[inline(always)]
    fn drop(&mut self) {
        #[inline(never)]
        #[allow(clippy::box_collection)]
        fn recycle(values: Box<Vec<Datum>>) {
            let is_small = |value: &Datum| match value {
                Datum::Str(text) => text.len() <= LONGEST_KEPT,
                other => matches!(other, Datum::Int(_) | Datum::Float(_)),
            };
            if values.iter().all(is_small) {
                Spares::keep(&SPARES, values);
            }
        }
        if let Some(values) = self.0.take() {
            recycle(values);
        }
    }
}

impl Row {
    pub const EMPTY: &Self = &Self { words: [0; WORDS], boxed: Boxed(None) };

    /// A row in the layout that [`Layout::boxed`] gives.
    pub fn boxed(values: impl IntoIterator<Item = Datum>) -> Self {
        let values: Vec<Datum> = values.into_iter().collect();
        Self { words: [0; WORDS], boxed: Boxed((!values.is_empty()).then(|| Box::new(values))) }
    }

    /// The row of one integer.
    #[inline(always)]
    pub fn word(word: i64) -> Self {
        Self { words: [word, 0], boxed: Boxed(None) }
    }

    /// A copy, if that takes no memory.
    #[inline(always)]
    pub fn copied(&self) -> Option<Self> {
        self.boxed.0.is_none().then(|| Self { words: self.words, boxed: Boxed(None) })
    }

    /// The values in the box: all of them, for a row made with [`Self::boxed`].
    #[inline(always)]
    pub fn values(&self) -> &[Datum] {
        self.boxed.0.as_deref().map_or(&[], Vec::as_slice)
    }

    #[inline(always)]
    pub fn values_mut(&mut self) -> &mut [Datum] {
        self.boxed.0.as_deref_mut().map_or(&mut [], Vec::as_mut_slice)
    }

    /// Adds a local variable.
    pub(super) fn push(&mut self, value: Datum) {
        let spare = || Spares::take(&SPARES, |_| true).map(|mut spare| (spare.clear(), spare).1);
        self.boxed.0.get_or_insert_with(|| spare().unwrap_or_default()).push(value);
    }

    /// Drops the local variables after the first `len` values in the box.
    pub(super) fn truncate(&mut self, len: usize) {
        match &mut self.boxed.0 {
            Some(values) if len > 0 => values.truncate(len),
            _ => self.boxed = Boxed(None),
        }
    }
}

impl PartialEq for Row {
    #[inline(always)]
    fn eq(&self, other: &Self) -> bool {
        #[inline(never)]
        fn same(a: &[Datum], b: &[Datum]) -> bool {
            a == b
        }
        let [a, b] = [self, other].map(|row| row.words);
        a[0] == b[0]
            && a[1] == b[1]
            && (self.boxed.0.is_none() && other.boxed.0.is_none() || same(self.values(), other.values()))
    }
}

impl Hash for Row {
    #[inline(always)]
    fn hash<H: Hasher>(&self, state: &mut H) {
        let [first, second] = self.words;
        state.write_i64(first);
        state.write_i64(self.boxed.0.as_deref().map_or(second, |values| second.wrapping_add(digest(values))));
    }
}

/// A hash of `values`. If they went into the caller's hasher, that could not stay in registers.
#[inline(never)]
fn digest(values: &[Datum]) -> i64 {
    use std::hash::BuildHasher;
    static STATE: std::sync::LazyLock<foldhash::fast::RandomState> = std::sync::LazyLock::new(Default::default);
    let mut state = STATE.build_hasher();
    for value in values {
        if let Datum::Str(text) = value { text.hash(&mut state) } else { value.hash(&mut state) }
    }
    state.finish() as i64
}

/// Where one value of a row is.
#[derive(Clone, Copy)]
pub(super) enum Cell {
    /// The first word, or with `true` the second.
    Word(bool),
    Boxed(usize),
}

/// The place of each value in a row.
#[derive(Clone, Default)]
pub struct Layout {
    pub(super) cells: Vec<Cell>,
    /// How many are in the box.
    pub(super) boxed: usize,
}

impl Layout {
    pub fn new<'t>(types: impl IntoIterator<Item = &'t Type>) -> Self {
        let mut layout = Self::default();
        for ty in types {
            match layout.cells.len() - layout.boxed {
                words @ ..WORDS if ty.is_integral() => layout.cells.push(Cell::Word(words == 1)),
                _ => layout.push_boxed(),
            }
        }
        layout
    }

    pub fn of(variables: &[Variable]) -> Self {
        Self::new(variables.iter().map(|variable| &variable.ty))
    }

    /// So many values, all in the box and in order.
    pub fn boxed(len: usize) -> Self {
        Self { cells: (0..len).map(Cell::Boxed).collect(), boxed: len }
    }

    pub(super) fn push_boxed(&mut self) {
        self.cells.push(Cell::Boxed(self.boxed));
        self.boxed += 1;
    }

    /// The row of these values. Like a [`NewRow`], it has no box if none of the values in that `matters`.
    pub fn row(&self, values: &[Datum], matters: impl Fn(usize) -> bool) -> Row {
        let (cells, is_boxed) = (|| self.cells.iter().zip(values), |cell: &Cell| matches!(cell, Cell::Boxed(_)));
        let has_box = self.cells.iter().enumerate().any(|(at, cell)| is_boxed(cell) && matters(at));
        let mut row = Row::boxed(cells().filter(|(cell, _)| has_box && is_boxed(cell)).map(|each| each.1.clone()));
        for (cell, value) in cells() {
            if let Cell::Word(second) = *cell {
                row.words[usize::from(second)] = value.int();
            }
        }
        row
    }

    /// The values of `row`, in order.
    pub fn values(&self, row: &Row) -> impl Iterator<Item = Datum> {
        self.cells.iter().map(|cell| match *cell {
            Cell::Word(second) => Datum::Int(row.words[usize::from(second)]),
            Cell::Boxed(at) => row.values().get(at).cloned().unwrap_or_default(),
        })
    }
}

/// Prepared expressions whose values make a row.
#[derive(Default)]
pub struct NewRow {
    /// The words that are copied from somewhere. The others start as 0.
    words: [Leaf; WORDS],
    /// All other values, in the order of evaluation.
    others: Box<[(Cell, Value)]>,
    boxed: usize,
    is_empty: bool,
}

impl Scope<'_> {
    /// Prepares a row in `layout`. A value that is `None` does not matter, and is always the same.
    pub fn row<'e>(&self, layout: &Layout, values: impl IntoIterator<Item = Option<&'e Expr>>) -> NewRow {
        let (mut words, mut others, mut boxed) = ([Leaf::default(); WORDS], Vec::new(), 0);
        for (&cell, expr) in layout.cells.iter().zip(values) {
            match (cell, expr, expr.and_then(|expr| self.leaf(expr))) {
                (Cell::Word(_), None, _) => {}
                (Cell::Word(second), _, Some(leaf)) => words[usize::from(second)] = leaf,
                (_, expr, _) => {
                    others.push((cell, expr.map_or(Value::constant(Datum::Int(0)), |expr| self.value(expr))))
                }
            }
            boxed = if matches!(cell, Cell::Boxed(_)) && expr.is_some() { layout.boxed } else { boxed };
        }
        others.retain(|(cell, _)| boxed > 0 || matches!(cell, Cell::Word(_)));
        NewRow { words, others: others.into(), boxed, is_empty: layout.cells.is_empty() }
    }

    /// Prepares a row of all these values, in the layout that their types give.
    pub fn row_of(&self, values: &[Expr]) -> NewRow {
        self.row(&Layout::new(values.iter().map(|value| &value.ty)), values.iter().map(Some))
    }
}

impl NewRow {
    #[inline(always)]
    pub fn get(&self, env: &Env, registers: &Row) -> Outcome<Row> {
        if self.is_empty {
            return Ok(Row::default());
        }
        let mut words = [self.words[0].get(env, registers), self.words[1].get(env, registers)];
        if self.others.is_empty() {
            return Ok(Row { words, boxed: Boxed(None) });
        }
        // The copies let the caller keep its own values in registers.
        let mut copy = words;
        let boxed = self.get_others(&{ *env }, registers, &mut copy)?;
        words = copy;
        Ok(Row { words, boxed })
    }

    #[inline(never)]
    fn get_others(&self, env: &Env, registers: &Row, words: &mut [i64; WORDS]) -> Outcome<Boxed> {
        let spare = || Spares::take(&SPARES, |spare| spare.len() == self.boxed);
        let new = || Box::new(vec![Datum::Int(0); self.boxed]);
        let mut boxed = Boxed((self.boxed > 0).then(|| spare().unwrap_or_else(new)));
        for (cell, value) in &self.others {
            match (*cell, &mut boxed.0) {
                (Cell::Boxed(at), Some(values)) => value.store(env, registers, &mut values[at])?,
                (Cell::Word(second), _) => words[usize::from(second)] = value.int(env, registers)?,
                (Cell::Boxed(_), None) => unreachable!("a box for the boxed values"),
            }
        }
        Ok(boxed)
    }
}
