//! The fields of a log's events as the model's values.
//!
//! A symmetric value takes a log's name when that first appears. Which of the unnamed values it is does not matter: nothing has
//! told them apart yet, so whatever fits with one fits with any other.

use std::collections::BTreeMap;

use tracemon_compiler::automata::{Datum, Enum, Program, Type};
use tracemon_interpreter::Event;
use tracemon_runtime::value::Text;

use crate::system::System;

/// By enum, the value of each name.
pub struct Names(Vec<BTreeMap<String, i64>>);

fn without_whitespace(text: &[u8]) -> Datum {
    Datum::text(&text.iter().copied().filter(|byte| !byte.is_ascii_whitespace()).collect::<Vec<u8>>())
}

/// A value of the model, as it is compared with a log's.
pub fn comparable(program: &Program, value: &Datum, ty: &Type) -> Datum {
    if program.is_opaque(ty) {
        without_whitespace(value.shown(ty, &program.enums).to_string().as_bytes())
    } else {
        value.clone()
    }
}

/// Such a value, for a person.
pub fn shown(system: &System, value: &Datum, ty: &Type) -> String {
    if system.program.is_opaque(ty) {
        Text::new(value.bytes()).to_string()
    } else {
        format!("{:#}", value.shown(ty, system.shown_enums()))
    }
}

impl Names {
    /// `none`, and the values that a feature names, keep the model's words.
    pub fn new(system: &System) -> Self {
        let fixed = |(id, declared): (usize, &Enum)| {
            let values =
                (0..declared.values.len() as i64).filter(|&value| value == 0 || system.named.contains(&(id, value)));
            values.map(|value| (declared.values[value as usize].clone(), value)).collect()
        };
        Self(system.program.enums.iter().enumerate().map(fixed).collect())
    }

    /// The `compared` fields of a record. The error is that it has one name too many.
    pub fn fields(&mut self, system: &System, event: &Event, compared: &[usize]) -> Result<Vec<Datum>, String> {
        let value = |&at: &usize| match (&system.program.events[event.kind].fields[at].ty, event.fields[at]) {
            (Type::Symmetric(id), field) => {
                let (names, Enum { name, values }) = (&mut self.0[id.0], &system.program.enums[id.0]);
                let own = Text::new(field.text).to_string();
                let unnamed = || (1..values.len() as i64).filter(|value| names.values().all(|named| named != value));
                let same = || unnamed().find(|&value| values[value as usize] == own);
                let value = names.get(&own).copied().or_else(same).or_else(|| unnamed().next()).ok_or_else(|| {
                    format!("`{own}` is one value too many for `{name}`, which has {} in the model", values.len() - 1)
                })?;
                Ok(Datum::Int(*names.entry(own).or_insert(value)))
            }
            (ty, field) if system.program.is_opaque(ty) => Ok(without_whitespace(field.text)),
            (ty, field) => Ok(field.to_datum(ty)),
        };
        compared.iter().map(value).collect()
    }

    /// The model's enums with the log's names. A value without one keeps its number, unless that could mislead.
    pub fn spellings(&self, system: &System) -> Vec<Enum> {
        let spelled = |(declared, names): (&Enum, &BTreeMap<String, i64>)| {
            let is_same = names.iter().all(|(name, &value)| declared.values[value as usize] == *name);
            let word = |(value, own): (usize, &String)| match names.iter().find(|name| *name.1 == value as i64) {
                Some((name, _)) => name.clone(),
                None if is_same => own.clone(),
                None => format!("unnamed#{own}"),
            };
            Enum { name: declared.name.clone(), values: declared.values.iter().enumerate().map(word).collect() }
        };
        system.program.enums.iter().zip(&self.0).map(spelled).collect()
    }
}
