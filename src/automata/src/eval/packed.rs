//! The fields of a model's message. A [`Field`] has only a word and bytes, so a record or a collection is packed into those.

use smallvec::SmallVec;
use tracemon_runtime::value::{Float, Map};

use super::Field;
use crate::Datum;

/// The word of a packed field. That of an optional `int` may be the same, but its text is one byte.
const PACKED: i64 = i64::MIN;

/// Values, and what their fields borrow.
pub struct Fields<'a>(&'a [Datum], Vec<Vec<u8>>);

fn is_packed(value: &Datum) -> bool {
    !matches!(value, Datum::Int(_) | Datum::Float(_) | Datum::Str(_))
}

impl<'a> Fields<'a> {
    pub fn new(values: &'a [Datum]) -> Self {
        let packed = values.iter().filter(|value| is_packed(value)).map(|value| {
            let mut bytes = Vec::new();
            pack(value, &mut bytes);
            bytes
        });
        Self(values, packed.collect())
    }

    pub fn get(&self) -> SmallVec<[Field<'_>; 8]> {
        let mut packed = self.1.iter().map(|text| Field { word: PACKED, text });
        self.0
            .iter()
            .map(|value| is_packed(value).then(|| packed.next()).flatten().unwrap_or_else(|| Field::of(value)))
            .collect()
    }
}

/// A letter for the kind, a word with the number or the length, and then what is in it.
fn pack(value: &Datum, out: &mut Vec<u8>) {
    let (kind, word, inner): (u8, i64, Vec<&Datum>) = match value {
        Datum::Int(number) => (b'i', *number, Vec::new()),
        Datum::Float(number) => (b'f', number.get().to_bits() as i64, Vec::new()),
        Datum::Str(text) => (b'"', text.len() as i64, Vec::new()),
        Datum::Tuple(parts) => (b'(', parts.len() as i64, parts.iter().collect()),
        Datum::Set(set) => (b'{', set.len() as i64, set.iter().collect()),
        Datum::List(list) => (b'[', list.len() as i64, list.iter().collect()),
        Datum::Map(map) => (
            b'm',
            map.len() as i64,
            [map.first_value()].into_iter().chain(map.entries().flat_map(<[_; 2]>::from)).collect(),
        ),
    };
    out.extend([kind].into_iter().chain(word.to_le_bytes()));
    if let Datum::Str(text) = value {
        out.extend_from_slice(text);
    }
    inner.into_iter().for_each(|each| pack(each, out));
}

#[inline]
pub(super) fn unpacked(Field { word, mut text }: Field) -> Option<Datum> {
    if word == PACKED { unpack(&mut text) } else { None }
}

fn unpack(bytes: &mut &[u8]) -> Option<Datum> {
    let (kind, word) = (*bytes.split_off_first()?, i64::from_le_bytes(bytes.split_off(..8)?.try_into().ok()?));
    let mut inner = || (0..word).map(|_| unpack(bytes)).collect::<Option<Vec<_>>>();
    Some(match kind {
        b'i' => Datum::Int(word),
        b'f' => Datum::Float(Float::new(f64::from_bits(word as u64))?),
        b'(' => Datum::tuple(inner()?),
        b'{' => Datum::Set(Box::new(inner()?.into_iter().collect())),
        b'[' => Datum::List(Box::new(inner()?.into_iter().collect())),
        b'"' => Datum::text(bytes.split_off(..word as usize)?),
        _ => {
            let mut map = Map::new(unpack(bytes)?);
            for _ in 0..word {
                map.set(unpack(bytes)?, unpack(bytes)?);
            }
            Datum::Map(Box::new(map))
        }
    })
}
