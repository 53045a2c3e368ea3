//! From the values of a record with keys to its events.

use std::ops::{ControlFlow, Range};

use bumpalo::Bump;
use smallvec::SmallVec;

use super::format::Records;
use super::{Decoded, Derived, NearKey, Schema, Unreadable, field};

/// The most choices of elements that one shape is tried on, in one record.
const MAX_CHOICES: usize = 1_000_000;

/// For each array around a value, outermost first: a number for the array's path, and one for the element.
pub type Nesting = SmallVec<[(u32, u32); 2]>;

/// One value of a path with `[]`.
#[derive(Clone)]
pub struct Element<'a> {
    pub key: usize,
    pub value: &'a [u8],
    pub nesting: Nesting,
}

/// What a record has for [`Schema::keys`].
#[derive(Clone)]
pub struct Values<'a> {
    /// For each key.
    pub cells: Vec<Option<&'a [u8]>>,
    pub near_keys: Vec<(usize, NearKey<'a>)>,
    pub elements: Vec<Element<'a>>,
}

impl<'a> Values<'a> {
    pub fn new(schema: &Schema) -> Self {
        Self::empty(schema.keys.len())
    }

    pub fn empty(keys: usize) -> Self {
        Self { cells: vec![None; keys], near_keys: Vec::new(), elements: Vec::new() }
    }

    #[inline(always)]
    pub fn clear(&mut self) {
        self.cells.fill(None);
        self.near_keys.clear();
        self.elements.clear();
    }

    pub fn derive(&mut self, schema: &Schema, arena: &'a Bump) {
        for (key, derived) in &schema.derived {
            self.cells[*key] = match derived {
                Derived::Prefix => continue,
                Derived::Joined(parts) => {
                    let parts = parts.iter().map(|&part| self.cells[part].map(<[u8]>::trim_ascii));
                    parts
                        .collect::<Option<SmallVec<[_; 2]>>>()
                        .map(|parts| &*arena.alloc_slice_copy(&parts.join(&b' ')))
                }
                Derived::List(of) => {
                    let own = self.elements.iter().filter(|element| element.key == *of);
                    Some(field::packed(own.map(|element| element.value), arena))
                }
            };
        }
    }
}

/// Adds the events of the record whose values are in the source. See [`Records`] for the result.
#[inline(always)]
pub(super) fn add(records: &mut dyn Records, line: usize, start: usize) -> Decoded<()> {
    let source = records.source();
    if !source.schema.derived.is_empty() {
        source.values.derive(source.schema, source.reading.arena);
    }
    if !source.values.elements.is_empty() && add_elements(records, line, start)? {
        return Ok(Some(()));
    }
    Ok(records.add_cells(line, start, None)?.map(drop))
}

/// The same, and adds a record that is no event too. `read` is how reading its values went.
#[inline(always)]
pub(super) fn add_read(records: &mut dyn Records, read: Result<(), Unreadable>, line: usize, place: Range<usize>) {
    match read.and_then(|()| add(records, line, place.start)) {
        Ok(Some(())) => {}
        other => records.add_no_event(line, place, other.err()),
    }
}

/// Tries the shapes with `[]` that come before the one which the record fits as a whole. Returns whether any has fitted.
fn add_elements(records: &mut dyn Records, line: usize, start: usize) -> Result<bool, Unreadable> {
    let (schema, whole) = (records.source().schema, records.add_cells(line, start, Some(usize::MAX)));
    let (elements, mut last) = (std::mem::take(&mut records.source().values.elements), None);
    let is_earlier = |event: usize| !matches!(whole, Ok(Some(kind)) if kind <= event);
    for shape in schema.element_keys.iter().filter(|shape| is_earlier(shape.event)) {
        if last == Some(shape.event) && !shape.is_captured {
            continue;
        }
        let of_key = |&key: &usize| elements.iter().filter(|element| element.key == key).collect();
        let choices: Vec<Vec<&Element>> = shape.keys.iter().map(of_key).collect();
        let ended = each_choice(&choices, &mut Vec::new(), &mut { MAX_CHOICES }, &mut |chosen| {
            let cells = &mut records.source().values.cells;
            shape.keys.iter().zip(chosen).for_each(|(&key, element)| cells[key] = element.map(|it| it.value));
            match records.add_cells(line, start, Some(shape.event)) {
                Ok(Some(kind)) if kind == shape.event => {
                    last = Some(kind);
                    if shape.is_captured { ControlFlow::Continue(()) } else { ControlFlow::Break(None) }
                }
                Err(problem) if whole.as_ref().err() != Some(&problem) => ControlFlow::Break(Some(problem)),
                _ => ControlFlow::Continue(()),
            }
        });
        shape.keys.iter().for_each(|&key| records.source().values.cells[key] = None);
        ended.break_value().flatten().map_or(Ok(()), Err)?;
    }
    records.source().values.elements = elements;
    Ok(last.is_some())
}

type Ended = ControlFlow<Option<Unreadable>>;

/// Shows `visit` each way to choose a value for every key, such that paths through one array agree on the element. A key
/// that has no value there gets `None`.
fn each_choice<'e, 'a>(
    choices: &[Vec<&'e Element<'a>>],
    chosen: &mut Vec<Option<&'e Element<'a>>>,
    left: &mut usize,
    visit: &mut dyn FnMut(&[Option<&'e Element<'a>>]) -> Ended,
) -> Ended {
    let Some(own) = choices.get(chosen.len()) else { return visit(chosen) };
    let agree = |a: &Element, b: &Element| a.nesting.iter().zip(&b.nesting).all(|(a, b)| a.0 != b.0 || a.1 == b.1);
    // The values are in the order of their outermost elements, so those of one element can be found by bisection.
    let outermost =
        |other: &&Element| Some(other.nesting[0]).filter(|it| own.first().is_some_and(|own| own.nesting[0].0 == it.0));
    let near = chosen.iter().flatten().find_map(outermost).map_or(&own[..], |outer| {
        &own[own.partition_point(|it| it.nesting[0] < outer)..own.partition_point(|it| it.nesting[0] <= outer)]
    });
    let Some(rest) = left.checked_sub(near.len()) else {
        let message = format!("the record's arrays give more than the limit of {MAX_CHOICES} choices of elements");
        return ControlFlow::Break(Some(Unreadable::new(message)));
    };
    *left = rest;
    let fits = |element: &&Element| chosen.iter().flatten().all(|other| agree(element, other));
    let fitting: SmallVec<[_; 4]> = near.iter().copied().filter(fits).map(Some).collect();
    for &element in if fitting.is_empty() { &[None] } else { &fitting[..] } {
        chosen.push(element);
        each_choice(choices, chosen, left, visit)?;
        chosen.pop();
    }
    ControlFlow::Continue(())
}
