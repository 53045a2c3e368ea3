//! Time zones: the names that `%Z` reads, and local time in the zone of `--timezone`.

use jiff::Timestamp;
use jiff::tz::{AmbiguousOffset, Offset, TimeZone};

use crate::value::{DAY, SECOND};

/// Which kinds of stamp there have been, as a set.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Zones(pub u8);

impl crate::stored::Stored for Zones {
    fn put(&self, out: &mut Vec<u8>) {
        out.push(self.0);
    }

    fn get(input: &mut &[u8]) -> Option<Self> {
        input.split_off_first().copied().map(Self)
    }
}

impl Zones {
    /// The stamp is one moment wherever it is read.
    pub(super) const KNOWN: Self = Self(1);
    /// It has no zone, and is taken for UTC.
    pub(super) const MISSING: Self = Self(2);
    /// Its zone's name is used in several parts of the world, and the commonest meaning is taken.
    pub(super) const AMBIGUOUS: Self = Self(4);

    #[inline(always)]
    pub fn add(&mut self, more: Self) {
        self.0 |= more.0;
    }

    /// Why these stamps cannot be compared. In one log, those without a zone are taken for UTC beside any others.
    pub fn conflict(self, is_merged: bool) -> Option<&'static str> {
        match (self.0.count_ones(), self.0 & Self::AMBIGUOUS.0) {
            (2.., 1..) => Some(
                "some stamps name a zone such as CST or IST, which has several meanings, and others have another \
                 zone; `--timezone` says which is meant, as in `--timezone America/Chicago`",
            ),
            (2.., _) if is_merged => Some(
                "some stamps have a zone and others have none, so they cannot be put in order; `--timezone` gives \
                 the zone of those without, as in `--timezone Europe/Berlin` or `--timezone UTC`",
            ),
            _ => None,
        }
    }
}

/// The zone that `--timezone` names: one of the IANA database, an offset, or a name with one meaning.
pub fn named(name: &str) -> Option<TimeZone> {
    let fixed = || match offset(name.as_bytes(), 0, None)? {
        (seconds, Zones::KNOWN) => Some(TimeZone::fixed(Offset::from_seconds(seconds).ok()?)),
        _ => None,
    };
    TimeZone::get(name).ok().or_else(fixed)
}

/// The length of the name or the offset that starts `text`.
pub(super) fn name_len(text: &[u8]) -> usize {
    let run = |from: usize, has: fn(&u8) -> bool| from + text[from..].iter().take_while(|byte| has(byte)).count();
    let word = run(0, u8::is_ascii_alphabetic);
    match text[word..] {
        [b'/', b'A'..=b'Z', ..] if word > 0 => run(word, |byte| byte.is_ascii_alphanumeric() || b"/_+-".contains(byte)),
        [b'+' | b'-', b'0'..=b'9', ..] if matches!(&text[..word], b"" | b"UTC" | b"GMT") => {
            let hours = run(word + 1, u8::is_ascii_digit);
            if let [b':', b'0'..=b'9', b'0'..=b'9', ..] = text[hours..] { hours + 3 } else { hours }
        }
        _ => word,
    }
}

/// How many seconds ahead of UTC the zone `name` is at about the time `local`. The user's `own` zone has the first say
/// on what an abbreviation means.
pub(super) fn offset(name: &[u8], local: i64, own: Option<&TimeZone>) -> Option<(i32, Zones)> {
    let in_own = |days: i64| {
        let info = own?.to_offset_info(timestamp(local.saturating_add(days * DAY)));
        (info.abbreviation().as_bytes() == name).then(|| info.offset().seconds())
    };
    let text = str::from_utf8(name).ok()?;
    if let Some(seconds) = numeric(text).or_else(|| [0, -1, 1, -182, 182].into_iter().find_map(in_own)) {
        return Some((seconds, Zones::KNOWN));
    } else if text.contains('/') {
        return Some((offset_at(&TimeZone::get(text).ok()?, local).0, Zones::KNOWN));
    }
    let is_ambiguous = matches!(name, b"CST" | b"CDT" | b"IST" | b"AST" | b"ADT" | b"SST");
    Some((60 * minutes_of(name)?, if is_ambiguous { Zones::AMBIGUOUS } else { Zones::KNOWN }))
}

/// `+02`, `-0330` or `GMT+5:30`, in seconds.
fn numeric(name: &str) -> Option<i32> {
    let signed = name.strip_prefix("UTC").or(name.strip_prefix("GMT")).unwrap_or(name);
    let digits = signed.strip_prefix(['+', '-'])?.replace(':', "");
    let number = i32::from(digits.parse::<u16>().ok()?);
    let (hours, minutes) = if digits.len() > 2 { (number / 100, number % 100) } else { (number, 0) };
    let sign = if signed.starts_with('-') { -1 } else { 1 };
    (hours < 26 && minutes < 60).then_some(sign * (hours * 3600 + minutes * 60))
}

/// How many minutes ahead of UTC an abbreviation is.
pub(super) fn minutes_of(name: &[u8]) -> Option<i32> {
    Some(match name {
        b"SST" => -660,
        b"HST" => -600,
        b"HDT" | b"AKST" => -540,
        b"AKDT" | b"PST" => -480,
        b"PDT" | b"MST" => -420,
        b"MDT" | b"CST" => -360,
        b"CDT" | b"EST" => -300,
        b"EDT" | b"AST" => -240,
        b"NST" => -210,
        b"ADT" | b"BRT" | b"ART" => -180,
        b"NDT" => -150,
        b"UTC" | b"UT" | b"GMT" | b"Z" | b"WET" => 0,
        b"WEST" | b"BST" | b"CET" | b"MET" | b"WAT" => 60,
        b"CEST" | b"MEST" | b"EET" | b"CAT" | b"SAST" => 120,
        b"EEST" | b"MSK" | b"EAT" | b"IDT" => 180,
        b"PKT" => 300,
        b"IST" => 330,
        b"WIB" | b"ICT" => 420,
        b"WITA" | b"HKT" | b"SGT" | b"AWST" => 480,
        b"WIT" | b"JST" | b"KST" => 540,
        b"ACST" => 570,
        b"AEST" | b"ChST" => 600,
        b"ACDT" => 630,
        b"AEDT" => 660,
        b"NZST" => 720,
        b"NZDT" => 780,
        _ => return None,
    })
}

pub(super) fn timestamp(nanos: i64) -> Timestamp {
    Timestamp::from_nanosecond(nanos.into()).expect("jiff's range is wider than ours")
}

fn offsets(zone: &TimeZone, local: i64) -> AmbiguousOffset {
    zone.to_ambiguous_timestamp(Offset::UTC.to_datetime(timestamp(local))).offset()
}

/// The offset in seconds when the clocks of `zone` first show `local`, and whether they show it twice.
fn offset_at(zone: &TimeZone, local: i64) -> (i32, bool) {
    match offsets(zone, local) {
        AmbiguousOffset::Unambiguous { offset } | AmbiguousOffset::Gap { before: offset, .. } => {
            (offset.seconds(), false)
        }
        AmbiguousOffset::Fold { before, .. } => (before.seconds(), true),
    }
}

/// The moment at which the clocks of `zone` first show `local`, and whether they show it twice.
pub(super) fn to_utc(zone: &TimeZone, local: i64) -> (i64, bool) {
    let (seconds, is_repeated) = offset_at(zone, local);
    (local.saturating_sub(i64::from(seconds) * SECOND), is_repeated)
}

/// The later moment at which the clocks of `zone` show the same as at `moment`, because they were put back.
pub(super) fn repeat_of(zone: &TimeZone, moment: i64) -> Option<i64> {
    let offset = zone.to_offset(timestamp(moment));
    match offsets(zone, moment.saturating_add(i64::from(offset.seconds()) * SECOND)) {
        AmbiguousOffset::Fold { before, after } if before == offset => {
            Some(moment.saturating_add(i64::from(before.seconds() - after.seconds()) * SECOND))
        }
        _ => None,
    }
}
