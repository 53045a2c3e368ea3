//! How values are written into a saved state. docs/state-format.md describes the bytes; they must not change within a version.

use std::collections::VecDeque;

use crate::value::{Float, List, Map, Set, Text};

const MAGIC: &[u8] = b"tracemon state\n";
const VERSION: u32 = 1;

/// A value that can be written as bytes and read again.
pub trait Stored: Sized {
    fn put(&self, out: &mut Vec<u8>);

    /// Takes one from the start of `input`. `None` if those bytes are no such value.
    fn get(input: &mut &[u8]) -> Option<Self>;
}

/// Why bytes are no state that can be resumed.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum StateError {
    /// They do not start as a state does.
    NoState,
    /// They have been cut off or changed.
    Damaged,
    /// A later release has saved them, in this version of the format.
    Newer(u32),
    /// They were saved with rules that mean something else.
    OtherRules,
}

impl std::fmt::Display for StateError {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        match self {
            Self::NoState => f.write_str("it is no state of this kind"),
            Self::Damaged => f.write_str("it is damaged"),
            Self::Newer(version) => write!(f, "it has format version {version}, and this release reads only {VERSION}"),
            Self::OtherRules => f.write_str("it was saved with other rules"),
        }
    }
}

impl std::error::Error for StateError {}

/// Who has saved a state.
#[derive(Clone, Copy)]
pub enum Owner {
    Command = 1,
    Library = 2,
}

/// A hash that is the same in every release and on every machine.
pub fn stable_hash(bytes: &[u8]) -> u64 {
    xxhash_rust::xxh3::xxh3_64(bytes)
}

/// `value`, between a header and a checksum.
pub fn seal(owner: Owner, value: &impl Stored) -> Vec<u8> {
    let mut out = [MAGIC, &VERSION.to_le_bytes(), &[owner as u8]].concat();
    value.put(&mut out);
    out.extend(stable_hash(&out).to_le_bytes());
    out
}

pub fn unseal<T: Stored>(owner: Owner, bytes: &[u8]) -> Result<T, StateError> {
    let no_header = if MAGIC.starts_with(bytes) { StateError::Damaged } else { StateError::NoState };
    let (version, rest) = bytes.strip_prefix(MAGIC).ok_or(no_header)?.split_first_chunk().ok_or(StateError::Damaged)?;
    let (rest, checksum) = rest.split_last_chunk().ok_or(StateError::Damaged)?;
    let is_whole = stable_hash(&bytes[..bytes.len() - checksum.len()]) == u64::from_le_bytes(*checksum);
    match (u32::from_le_bytes(*version), rest) {
        (newer, _) if newer > VERSION => Err(StateError::Newer(newer)),
        (VERSION, [saver, ..]) if is_whole && *saver != owner as u8 => Err(StateError::NoState),
        (VERSION, [_, body @ ..]) if is_whole => {
            let mut input = body;
            T::get(&mut input).filter(|_| input.is_empty()).ok_or(StateError::Damaged)
        }
        _ => Err(StateError::Damaged),
    }
}

/// Implements [`Stored`]: for a struct, as these fields in this order; for an enum, as a variant's number and its fields.
#[doc(hidden)]
#[macro_export]
macro_rules! stored {
    (enum $name:ident { $($number:literal $variant:ident { $($field:ident),* })* }) => {
        impl $crate::stored::Stored for $name {
            fn put(&self, out: &mut ::std::vec::Vec<u8>) {
                match self {
                    $(Self::$variant { $($field),* } => {
                        <i64 as $crate::stored::Stored>::put(&$number, out);
                        $($crate::stored::Stored::put($field, out);)*
                    })*
                }
            }

            fn get(input: &mut &[u8]) -> ::std::option::Option<Self> {
                match <i64 as $crate::stored::Stored>::get(input)? {
                    $($number => Some(Self::$variant { $($field: $crate::stored::Stored::get(input)?),* }),)*
                    _ => None,
                }
            }
        }
    };
    ($name:ident { $($field:ident),* $(,)? }) => {
        impl $crate::stored::Stored for $name {
            fn put(&self, out: &mut ::std::vec::Vec<u8>) {
                $($crate::stored::Stored::put(&self.$field, out);)*
            }

            fn get(input: &mut &[u8]) -> ::std::option::Option<Self> {
                Some(Self { $($field: $crate::stored::Stored::get(input)?),* })
            }
        }
    };
}

/// LEB128.
impl Stored for u64 {
    fn put(&self, out: &mut Vec<u8>) {
        let mut rest = *self;
        while rest >= 0x80 {
            out.push(rest as u8 | 0x80);
            rest >>= 7;
        }
        out.push(rest as u8);
    }

    fn get(input: &mut &[u8]) -> Option<Self> {
        let mut value = 0;
        for shift in (0..64).step_by(7) {
            let byte = *input.split_off_first()?;
            value |= u64::from(byte & 0x7f) << shift;
            if byte < 0x80 {
                return Some(value);
            }
        }
        None
    }
}

/// Implements [`Stored`] for a type by way of another.
macro_rules! stored_as {
    ($($own:ty => $other:ty: $to:expr, $from:expr;)*) => {$(
        impl Stored for $own {
            fn put(&self, out: &mut Vec<u8>) {
                <$other>::put(&$to(self), out);
            }

            fn get(input: &mut &[u8]) -> Option<Self> {
                $from(<$other>::get(input)?)
            }
        }
    )*};
}

stored_as! {
    i64 => u64: |&it: &i64| (it << 1 ^ it >> 63) as u64, |it: u64| Some((it >> 1) as i64 ^ -((it & 1) as i64));
    u32 => u64: |&it: &u32| it.into(), |it: u64| it.try_into().ok();
    usize => u64: |&it: &usize| it as u64, |it: u64| it.try_into().ok();
    bool => i64: |&it: &bool| it.into(), |it: i64| Some(it != 0);
    Float => u64: |it: &Float| it.get().to_bits(), |it: u64| Float::new(f64::from_bits(it));
}

fn put_bytes(bytes: &[u8], out: &mut Vec<u8>) {
    bytes.len().put(out);
    out.extend(bytes);
}

fn get_bytes<'i>(input: &mut &'i [u8]) -> Option<&'i [u8]> {
    let len = usize::get(input)?;
    input.split_off(..len)
}

macro_rules! stored_as_bytes {
    ($($own:ty: $from:expr;)*) => {$(
        impl Stored for $own {
            fn put(&self, out: &mut Vec<u8>) {
                put_bytes(self.as_ref(), out);
            }

            fn get(input: &mut &[u8]) -> Option<Self> {
                $from(get_bytes(input)?)
            }
        }
    )*};
}

stored_as_bytes! {
    Vec<u8>: |it: &[u8]| Some(it.into());
    Box<[u8]>: |it: &[u8]| Some(it.into());
    Text: |it| Some(Text::new(it));
    String: |it| str::from_utf8(it).ok().map(String::from);
}

/// Writes how many there are, and then each.
pub fn put_all<T>(len: usize, all: impl IntoIterator<Item = T>, out: &mut Vec<u8>, put: impl Fn(T, &mut Vec<u8>)) {
    len.put(out);
    all.into_iter().for_each(|each| put(each, out));
}

/// It is a loop, since collecting into an `Option` is much code to compile again for each type.
pub fn get_all<T, C: FromIterator<T>>(input: &mut &[u8], get: impl Fn(&mut &[u8]) -> Option<T>) -> Option<C> {
    let mut all = Vec::new();
    for _ in 0..usize::get(input)? {
        all.push(get(input)?);
    }
    Some(all.into_iter().collect())
}

macro_rules! stored_as_members {
    ($($own:ident $(: $bound:ident)?),*) => {$(
        impl<T: Stored $(+ $bound)?> Stored for $own<T> {
            fn put(&self, out: &mut Vec<u8>) {
                put_all(self.len(), self.iter(), out, T::put);
            }

            fn get(input: &mut &[u8]) -> Option<Self> {
                get_all(input, T::get)
            }
        }
    )*};
}

stored_as_members!(Vec, VecDeque, List, Set: Ord);

impl<T: Stored> Stored for Option<T> {
    fn put(&self, out: &mut Vec<u8>) {
        put_all(self.iter().len(), self, out, T::put);
    }

    fn get(input: &mut &[u8]) -> Option<Self> {
        if usize::get(input)? == 0 { Some(None) } else { T::get(input).map(Some) }
    }
}

impl<K: Stored + Ord, V: Stored + Clone + PartialEq> Stored for Map<K, V> {
    fn put(&self, out: &mut Vec<u8>) {
        self.first_value().put(out);
        put_all(self.len(), self.entries(), out, |(key, value), out| (key.put(out), value.put(out)).0);
    }

    fn get(input: &mut &[u8]) -> Option<Self> {
        let mut map = Self::new(V::get(input)?);
        Vec::<(K, V)>::get(input)?.into_iter().for_each(|(key, value)| map.set(key, value));
        Some(map)
    }
}

macro_rules! stored_as_parts {
    ($($first:ident $($rest:ident)*)?) => {
        #[allow(non_snake_case, unused_variables)]
        impl<$($first: Stored, $($rest: Stored),*)?> Stored for ($($first, $($rest),*)?) {
            fn put(&self, out: &mut Vec<u8>) {
                let ($($first, $($rest),*)?) = self;
                $($first.put(out); $($rest.put(out);)*)?
            }

            fn get(input: &mut &[u8]) -> Option<Self> {
                Some(($($first::get(input)?, $($rest::get(input)?),*)?))
            }
        }
        $(stored_as_parts!($($rest)*);)?
    };
}

stored_as_parts!(A B C D E F G H I J K L);

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_change_and_every_cut_is_refused() {
        let value = (vec![i64::MIN, -1, 0, 300, i64::MAX], Some("é".to_string()), u64::MAX);
        let bytes = seal(Owner::Command, &value);
        let open = |bytes: &[u8]| unseal::<(Vec<i64>, Option<String>, u64)>(Owner::Command, bytes);
        assert_eq!(open(&bytes), Ok(value));
        for at in 0..bytes.len() {
            assert_eq!(open(&bytes[..at]), Err(StateError::Damaged));
            assert!(open(&[&bytes[..at], &[bytes[at] ^ 4], &bytes[at + 1..]].concat()).is_err());
        }
        assert_eq!(open(&[MAGIC, &[2, 0, 0, 0], &[0; 9]].concat()), Err(StateError::Newer(2)));
        assert_eq!(unseal::<u64>(Owner::Library, &bytes), Err(StateError::NoState));
    }
}
