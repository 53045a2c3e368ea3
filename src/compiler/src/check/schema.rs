//! What the reader of a trace must know about the shapes: which keys they need, and how they read them.

use std::collections::BTreeSet;

use tracemon_runtime::read::{Derived, ElementKeys, Form, Schema, field};
use tracemon_runtime::template::Regex;

use crate::automata::{Fill, Matcher, Piece, Program, Shape, Type, Variable};

/// Whether `key` is a path with `[]`.
pub fn is_any_element(schema: &Schema, key: usize) -> bool {
    schema.form.has_paths() && schema.keys[key].contains("[]") && !schema.is_derived(key)
}

/// Adds the shapes of a source to the program.
pub fn complete(program: &mut Program, source: usize, prefixes: Vec<Shape>, shapes: Vec<Shape>) {
    let (schema, events) = (&mut program.outline.sources[source], || program.events.iter());
    schema.events =
        events().map(|event| if event.source == source { event.name.clone() } else { String::new() }).collect();
    schema.has_prefix = !prefixes.is_empty();
    schema.reads_envelope =
        prefixes.iter().chain(&shapes).flat_map(|shape| &shape.fills).any(|fill| matches!(fill, Fill::Envelope));
    if let Form::Plain(_) = schema.form {
        let fields = events().filter(|event| event.source == source).flat_map(|event| &event.fields);
        let others =
            fields.map(|field| &*field.name).collect::<BTreeSet<_>>().into_iter().filter(|name| *name != "event");
        schema.keys = ["event"].into_iter().chain(others).map(String::from).collect();
    } else {
        let parts = |key: usize| match schema.derived.iter().find(|each| each.0 == key) {
            Some((_, Derived::Joined(parts))) => parts.clone(),
            _ => vec![key],
        };
        let needs = |shape: &Shape| shape.keys().into_iter().flat_map(parts).collect::<BTreeSet<_>>();
        let (before, own): (BTreeSet<_>, BTreeSet<_>) =
            (prefixes.iter().map(needs).collect(), shapes.iter().map(needs).collect());
        let before = if before.is_empty() { BTreeSet::from([BTreeSet::new()]) } else { before };
        schema.key_sets =
            before.iter().flat_map(|before| own.iter().map(|own| before.union(own).copied().collect())).collect();
    }
    schema.element_keys = shapes.iter().filter_map(|shape| element_keys(schema, shape)).collect();
    schema.element_keys.dedup_by(|later, first| {
        let is_same = (later.event, &later.keys) == (first.event, &first.keys);
        first.is_captured |= is_same && later.is_captured;
        is_same
    });
    if schema.has_continuation {
        let multiline = shapes.iter().filter(|shape| ends_in_multiline_regex(shape));
        schema.multiline_events = multiline.filter_map(|shape| Some(shape.event?.0)).collect();
    }
    let is_tested = |key: Option<usize>| {
        if schema.joins_unprefixed { key.is_none() } else { key.is_some() && key == schema.prefix_key() }
    };
    let tested: Vec<Vec<Piece>> =
        prefixes.iter().flat_map(Shape::templates).filter(|each| is_tested(each.0)).map(|each| each.1.into()).collect();
    program.shapes[source].prefix_test = (!tested.is_empty()).then(|| Matcher::new(&tested));

    let needs = needs(program, source, prefixes.iter().chain(&shapes));
    let with_need = |wanted: Need| (0..needs.len()).filter(|&key| needs[key] == wanted).collect();
    let schema = &mut program.outline.sources[source];
    (schema.integer_keys, schema.boolean_keys) = (with_need(Need::Integer), with_need(Need::Boolean));
    let with_matcher =
        |shapes: Vec<Shape>| (!shapes.is_empty()).then(|| (Matcher::new(shapes.iter().map(|s| &s.pieces)), shapes));
    (program.shapes[source].prefix, program.shapes[source].events) = (with_matcher(prefixes), with_matcher(shapes));
}

fn element_keys(schema: &Schema, shape: &Shape) -> Option<ElementKeys> {
    let keys: Vec<usize> = shape.keys().into_iter().filter(|&key| is_any_element(schema, key)).collect();
    let captures = |(key, pieces): (Option<usize>, &[Piece])| {
        key.is_some_and(|key| keys.contains(&key)) && pieces.iter().any(Piece::captures)
    };
    let is_captured = shape.templates().any(captures)
        || shape.fills.iter().any(|fill| matches!(fill, Fill::Key(key) if keys.contains(key)));
    (!keys.is_empty()).then_some(ElementKeys { event: shape.event?.0, keys, is_captured })
}

fn ends_in_multiline_regex(shape: &Shape) -> bool {
    matches!(&shape.pieces[..], [.., Piece::Regex { pattern, any_case, .. }, Piece::End]
        if Regex::checked(pattern, *any_case).takes_line_feeds())
}

/// What a use of a key needs of a value's text. Of several uses, the greatest counts.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Need {
    AnySpelling,
    Integer,
    Boolean,
    AsWritten,
}

fn needs<'a>(program: &Program, source: usize, shapes: impl Iterator<Item = &'a Shape>) -> Vec<Need> {
    let Schema { keys, form, .. } = &program.outline.sources[source];
    let mut needs = vec![Need::AnySpelling; keys.len()];
    let mut note = |key: usize, need: Need| needs[key] = needs[key].max(need);
    let of_field = |field: &Variable| match field.ty.required() {
        Type::Int | Type::Range(..) => Need::Integer,
        Type::Float => Need::AnySpelling,
        Type::Bool => Need::Boolean,
        _ => Need::AsWritten,
    };
    if let Form::Plain(_) = form {
        for field in program.events.iter().filter(|event| event.source == source).flat_map(|event| &event.fields) {
            keys[1..].binary_search(&field.name).into_iter().for_each(|at| note(at + 1, of_field(field)));
        }
    }
    for shape in shapes {
        for (key, template) in shape.templates() {
            let need = match template {
                [Piece::Int, Piece::End] => Need::Integer,
                [Piece::Literal { bytes, .. }, Piece::End]
                    if field::int("", bytes).is_ok() && !bytes.contains(&b'.') =>
                {
                    Need::Integer
                }
                [Piece::Literal { bytes, .. }, Piece::End] if field::bool("", bytes, true).is_ok() => Need::Boolean,
                [Piece::Words { words, .. }, Piece::End] if *words == field::BOOL => Need::Boolean,
                [Piece::Regex { pattern, .. }, Piece::End] if pattern == field::FLOAT => Need::AnySpelling,
                [Piece::Rest { captures: false }, Piece::End] => Need::AnySpelling,
                _ => Need::AsWritten,
            };
            key.into_iter().for_each(|key| note(key, need));
        }
        for (fill, field) in shape.fills.iter().zip(program.own_fields(shape)) {
            if let Fill::Key(key) = *fill {
                note(key, of_field(field));
            }
        }
    }
    needs
}
