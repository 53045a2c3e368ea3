//! What the reader of a trace must know about the shapes: which keys they need, and how they read them.

use std::collections::BTreeSet;

use tracemon_runtime::read::{Form, field};
use tracemon_runtime::template::Regex;

use crate::automata::{Fill, Piece, Program, Shape, Type, Variable};

pub fn complete(program: &mut Program, prefixes: &[Shape], shapes: &[Shape]) {
    program.outline.has_stamps = program.events.iter().flat_map(|event| &event.fields).any(Variable::is_stamp);
    let schema = &mut program.outline.schema;
    schema.has_prefix = !prefixes.is_empty();
    if let Form::Plain(_) = schema.form {
        let fields: BTreeSet<&str> = program.events.iter().flat_map(|event| &event.fields).map(|f| &*f.name).collect();
        let others = fields.into_iter().filter(|name| *name != "event");
        schema.keys = ["event"].into_iter().chain(others).map(String::from).collect();
    } else {
        let (before, own): (BTreeSet<_>, BTreeSet<_>) =
            (prefixes.iter().map(Shape::keys).collect(), shapes.iter().map(Shape::keys).collect());
        let before = if before.is_empty() { BTreeSet::from([BTreeSet::new()]) } else { before };
        schema.key_sets =
            before.iter().flat_map(|before| own.iter().map(|own| before.union(own).copied().collect())).collect();
    }
    if schema.has_continuation {
        let multiline = shapes.iter().filter(|shape| ends_in_multiline_regex(shape));
        schema.multiline_events = multiline.filter_map(|shape| Some(shape.event?.0)).collect();
    }
    program.outline.schema.integer_keys = integer_keys(program, prefixes.iter().chain(shapes));
}

fn ends_in_multiline_regex(shape: &Shape) -> bool {
    matches!(&shape.pieces[..], [.., Piece::Regex { pattern, any_case, .. }, Piece::End]
        if Regex::checked(pattern, *any_case).takes_line_feeds())
}

/// What a use of a key needs of a number's text. Of several uses, the greatest counts.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Need {
    AnySpelling,
    Integer,
    AsWritten,
}

fn integer_keys<'a>(program: &Program, shapes: impl Iterator<Item = &'a Shape>) -> Vec<usize> {
    let keys = &program.outline.schema.keys;
    let mut needs = vec![Need::AnySpelling; keys.len()];
    let mut note = |key: usize, need: Need| needs[key] = needs[key].max(need);
    let of_field = |field: &Variable| match field.ty {
        Type::Int | Type::Range(..) => Need::Integer,
        Type::Float => Need::AnySpelling,
        _ => Need::AsWritten,
    };
    if let Form::Plain(_) = program.outline.schema.form {
        for field in program.events.iter().flat_map(|event| &event.fields) {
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
    (0..keys.len()).filter(|&key| needs[key] == Need::Integer).collect()
}
