//! Timestamps in a trace: ISO 8601, numbers, and strftime formats.

mod number;
mod strftime;

use std::fmt;
use std::ops::Range;

use jiff::civil::Date;
use jiff::fmt::strtime;
use jiff::tz::TimeZone;
pub(super) use number::scaled;
use number::{fraction, is_basic_date, is_day_number, number};
use strftime::with_zone_as;

use super::Schema;
use super::calendar::{self, Lacks};
use super::zone::{self, Zones};
use crate::value::{DAY, SECOND};

/// No stamp is longer, so that looking for one at every position of a line stays linear.
const LONGEST: usize = 96;

/// The numbers that may be a date without marks, such as `20260301`.
pub(super) const BASIC_DATES: Range<i64> = 19_700_101..21_000_000;

/// The precision of an ISO stamp, by how many bytes it has between its minute and its zone.
const ISO_PRECISIONS: [i64; 14] =
    [60 * SECOND, 0, 0, SECOND, 0, 100_000_000, 10_000_000, 1_000_000, 100_000, 10_000, 1000, 100, 10, 1];

/// What `timestamps` declares.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum StampFormat {
    /// ISO 8601, or a number of seconds.
    #[default]
    Standard,
    /// A number of units, each of this many nanoseconds.
    Scaled(i64),
    Strftime {
        format: String,
        lacks: Lacks,
        has_zone: bool,
    },
    /// Of these, the one that reads the most.
    Several(Vec<StampFormat>),
}

impl StampFormat {
    /// The nanoseconds that a stamp which is a number counts in, if it may be one.
    #[inline(always)]
    pub(super) fn unit(&self) -> Option<i64> {
        match self {
            Self::Standard => Some(SECOND),
            Self::Scaled(unit) => Some(*unit),
            Self::Strftime { .. } | Self::Several(_) => None,
        }
    }

    /// A moment, as near as this format can give it.
    pub fn written(&self, nanos: i64) -> String {
        let moment = jiff::Timestamp::from_nanosecond(nanos.into()).unwrap_or_default();
        match self {
            Self::Standard => format!("{moment:.*}", if nanos % 1_000_000 == 0 { 3 } else { 9 }),
            Self::Scaled(unit) if nanos % unit == 0 => (nanos / unit).to_string(),
            Self::Scaled(unit) => (nanos as f64 / *unit as f64).to_string(),
            Self::Strftime { format, .. } => strtime::format(with_zone_as(format, "UTC"), moment).unwrap_or_default(),
            Self::Several(all) => all[0].written(nanos),
        }
    }

    pub fn lacks(&self) -> Lacks {
        match self {
            Self::Strftime { lacks, .. } => *lacks,
            Self::Several(all) => all.iter().map(Self::lacks).max().unwrap_or_default(),
            _ => Lacks::Nothing,
        }
    }
}

impl fmt::Display for StampFormat {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Standard => f.write_str("an ISO 8601 time or a number of seconds (`timestamps` sets another format)"),
            Self::Scaled(_) => f.write_str("a time given as a number"),
            Self::Strftime { format, .. } => write!(f, "a time in the format {format:?}"),
            Self::Several(_) => f.write_str("a time in any of the formats of `timestamps`"),
        }
    }
}

/// Text that is shaped like a timestamp.
#[derive(Clone, Copy, Debug, Default)]
pub struct Stamp<'a> {
    pub text: &'a [u8],
    /// Nanoseconds since the epoch, or what [`super::Calendar`] makes into those; `None` for an impossible time.
    pub value: Option<i64>,
}

/// Reads stamps. Neighbouring lines mostly share a date, and often the whole stamp, so it remembers the last.
#[derive(Clone, Debug)]
pub struct Stamps {
    format: StampFormat,
    /// The zone of stamps that have none.
    pub(super) zone: Option<TimeZone>,
    /// The trace is CSV, and may have been through a spreadsheet.
    pub(super) is_table: bool,
    /// The trace is MonPoly's, where a number is a count even if it looks like a date.
    pub(super) is_monpoly: bool,
    /// The kind of the last stamp, and its end in the text.
    pub(super) kind: Zones,
    pub(super) end: usize,
    /// Whether each stamp is to set `precision`: how much time it leaves open, such as a second.
    pub(crate) notes_precision: bool,
    pub(super) precision: i64,
    /// A number of seconds is a stamp only if it is large enough to count from 1970.
    pub(super) refuses_small_numbers: bool,
    /// One for each of several formats.
    alternatives: Vec<Stamps>,
    /// The last ISO date, and its midnight.
    date: ([u8; 10], Option<i64>),
    /// The last strftime stamp with the byte after it, and its value.
    last: (Vec<u8>, Option<i64>),
    /// Where that has the digits of its fraction of a second, if that is known; and its value without them.
    last_fraction: Option<(Range<usize>, i64)>,
}

/// A value, if the text was a possible one, and the position after it.
type Scanned = Option<(Option<i64>, usize)>;

impl Stamps {
    pub fn new(format: StampFormat) -> Self {
        let (date, last) = ((*b"1970-01-01", Some(0)), (Vec::new(), None));
        let alternatives = if let StampFormat::Several(all) = &format {
            all.iter().cloned().map(Self::new).collect()
        } else {
            Vec::new()
        };
        let (zone, is_table, is_monpoly, end, notes_precision, refuses_small_numbers) = Default::default();
        let (kind, precision) = (Zones::KNOWN, 1);
        Self {
            format,
            zone,
            is_table,
            is_monpoly,
            kind,
            end,
            notes_precision,
            precision,
            refuses_small_numbers,
            alternatives,
            date,
            last,
            last_fraction: None,
        }
    }

    /// With the source's format and zone.
    pub fn of(schema: &Schema) -> Self {
        let mut stamps = Self { zone: schema.zone.clone(), ..Self::new(schema.timestamps.clone()) };
        stamps.alternatives.iter_mut().for_each(|each| each.zone.clone_from(&schema.zone));
        stamps
    }

    /// What a stamp that is a whole number counts, if that is all there is to reading it.
    #[inline(always)]
    pub(super) fn unit(&self) -> Option<i64> {
        self.format.unit()
    }

    /// Takes `time`, which a container runtime has written, for the last stamp.
    pub fn of_envelope(&mut self, time: i64) -> i64 {
        (self.kind, self.precision) = (Zones::KNOWN, 1);
        // A stamp that is the same as the last one would not set those again.
        self.last.0.clear();
        self.last_fraction = None;
        time
    }

    /// Makes the stamp that is all of `text` the last one again, after other times have been read.
    pub fn recall(&mut self, text: &[u8]) {
        let end = self.end;
        self.scan(text.trim_ascii(), 0);
        self.end = end;
    }

    pub fn format(&self) -> &StampFormat {
        &self.format
    }

    /// The longest stamp that starts at `at`, and its end.
    #[inline(always)]
    pub fn scan<'a>(&mut self, text: &'a [u8], at: usize) -> Option<(Stamp<'a>, usize)> {
        let window = &text[..text.len().min(at + LONGEST)];
        let (value, end) = match self.format {
            StampFormat::Standard if window.get(at + 4) == Some(&b'-') => {
                if let Some((value, end)) = self.iso(window, at) {
                    self.end = end;
                    return Some((Stamp { text: &text[at..end], value }, end));
                }
                number(window, at, SECOND)
            }
            StampFormat::Standard => {
                let (value, end) = number(window, at, SECOND)?;
                if self.refuses_small_numbers && value.is_some_and(|nanos| nanos < 100_000_000 * SECOND) {
                    return None;
                }
                let is_date = self.is_table && is_day_number(&window[at..end])
                    || !self.is_monpoly && is_basic_date(&window[at..end], &window[end..]);
                self.kind = Zones::KNOWN;
                Some((value.filter(|_| !is_date), end))
            }
            StampFormat::Scaled(unit) => number(window, at, unit),
            StampFormat::Strftime { .. } => self.strftime(&window[at..]).map(|(value, len)| (value, at + len)),
            StampFormat::Several(_) => self.any_alternative(window, at),
        }?;
        self.end = end;
        if let Some(unit) = self.format.unit().filter(|_| self.notes_precision) {
            self.precision = number::precision(&text[at..end], unit);
        }
        Some((Stamp { text: &text[at..end], value }, end))
    }

    #[inline(never)]
    fn any_alternative(&mut self, text: &[u8], at: usize) -> Scanned {
        let scan = |each: &mut Self| {
            (each.is_table, each.notes_precision, each.refuses_small_numbers) =
                (self.is_table, self.notes_precision, true);
            each.scan(text, at).map(|(stamp, end)| (stamp.value, end, (each.kind, each.precision)))
        };
        let found = self.alternatives.iter_mut().rev().filter_map(scan);
        let (value, end, traits) = found.max_by_key(|(value, end, _)| (value.is_some(), *end))?;
        (self.kind, self.precision) = traits;
        Some((value, end))
    }

    /// The stamps that start at `at`, one for each call: the longest, then without its zone, then without its
    /// fraction. `end` starts as `None`.
    #[inline(always)]
    pub fn each<'a>(&mut self, text: &'a [u8], at: usize, end: &mut Option<usize>) -> Option<(Stamp<'a>, usize)> {
        let found = match *end {
            None => self.scan(text, at)?,
            Some(longer) => self.shorter(text, at, longer)?,
        };
        *end = Some(found.1);
        Some(found)
    }

    fn shorter<'a>(&mut self, text: &'a [u8], at: usize, longer: usize) -> Option<(Stamp<'a>, usize)> {
        let is_in_iso_date = |cut: usize| text[cut] == b'-' && cut < at + 10;
        let mut cuts = (at + 1..longer).rev().filter(|&cut| b".,+-Zz".contains(&text[cut]) && !is_in_iso_date(cut));
        cuts.find_map(|cut| self.scan(&text[..cut], at).filter(|found| found.1 == cut))
    }

    fn iso(&mut self, text: &[u8], at: usize) -> Scanned {
        let two = |at: usize| match *text.get(at..at + 2)? {
            [tens @ b'0'..=b'9', ones @ b'0'..=b'9'] => Some(i64::from(tens - b'0') * 10 + i64::from(ones - b'0')),
            _ => None,
        };
        let two_after = |mark: u8, at: usize| two(at + 1).filter(|_| text[at] == mark);
        let date: [u8; 10] = *text[at..].first_chunk()?;
        if date != self.date.0 {
            let (year, month, day) =
                (two(at)? * 100 + two(at + 2)?, two_after(b'-', at + 4)?, two_after(b'-', at + 7)?);
            self.date = (date, Date::new(year as i16, month as i8, day as i8).ok().and_then(midnight));
        }
        if !matches!(text[at + 10..], [b'T' | b't' | b' ', _, _, b':', ..]) {
            // A date alone is midnight, unless a time of day in some other form follows.
            let mut after = text[at + 10..].iter().skip_while(|byte| b"Tt _-".contains(byte));
            let has_time = after.find(|byte| !byte.is_ascii_digit()).is_some_and(|byte| b":.".contains(byte));
            self.precision = SECOND;
            return (!has_time || text.len() == at + 11).then(|| (self.local(self.date.1), at + 10));
        }
        let (hour, minute, mut end) = (two(at + 11)?, two_after(b':', at + 13)?, at + 16);
        let (mut second, mut nanos) = (0, 0);
        if let Some(found) = two_after(b':', end) {
            (second, end) = (found, end + 3);
            if matches!(text.get(end), Some(b'.' | b',')) {
                (nanos, end) = fraction(text, end, SECOND);
            }
        }
        let (mut zone_hours, mut zone_minutes, mut zone_sign, zone_start) = (0, 0, 1, end);
        match (text.get(end), two(end + 1)) {
            (Some(b'Z' | b'z'), _) => end += 1,
            (Some(&sign @ (b'+' | b'-')), Some(hours)) => {
                (zone_hours, zone_sign, end) = (hours, if sign == b'-' { -1 } else { 1 }, end + 3);
                let minutes = two_after(b':', end).map(|found| (found, end + 3));
                (zone_minutes, end) = minutes.or_else(|| Some((two(end)?, end + 2))).unwrap_or((0, end));
            }
            _ => {}
        }
        let is_possible = hour < 24 && minute < 60 && second <= 60 && zone_hours < 26 && zone_minutes < 60;
        let minutes = hour * 60 + minute - zone_sign * (zone_hours * 60 + zone_minutes);
        let since_midnight = (minutes * 60 + second.min(59)) * SECOND + nanos;
        let value = self.date.1.filter(|_| is_possible).and_then(|day| day.checked_add(since_midnight));
        (self.kind, self.precision) = (Zones::KNOWN, ISO_PRECISIONS[(zone_start - at - 16).min(13)]);
        Some((if end == zone_start { self.local(value) } else { value }, end))
    }

    /// The moment of a stamp that has a date and no zone.
    #[inline(always)]
    fn local(&mut self, time: Option<i64>) -> Option<i64> {
        self.kind = if self.zone.is_some() { Zones::KNOWN } else { Zones::MISSING };
        self.zone.as_ref().map_or(time, |zone| Some(calendar::in_zone(zone, time?)))
    }
}

/// Why a text that is shaped like a stamp has no value.
#[cold]
pub(super) fn problem(text: &[u8]) -> &'static str {
    let is_unknown_zone = |word: &[u8]| word.len() > 2 && word.iter().all(u8::is_ascii_uppercase) && !is_part(word);
    if is_day_number(text) {
        "looks like a spreadsheet's count of days; save the column as text, or if it does count seconds, write `timestamps seconds`"
    } else if is_basic_date(text, b" 000000") {
        "looks like a date; give its format, as in `timestamps \"%Y%m%d %H:%M:%S\"`, or if it does count seconds, write `timestamps seconds`"
    } else if str::from_utf8(text).is_ok_and(|text| text.parse::<f64>().is_ok()) {
        "is too large for a time; if it counts a smaller unit, write `timestamps millis`, `micros` or `nanos`"
    } else if text.split(|&byte| byte == b' ').any(is_unknown_zone) {
        "names an unknown zone; give the place that uses this name with `--timezone`, or else write the name itself in \
         place of `%Z` and add its offset, as in `timestamps \"%F %T GET\" in \"+04:00\"`"
    } else {
        "is an impossible date or time, or in another format than the file's `timestamps`"
    }
}

/// Whether `word` could be one of the words of a timestamp: a number, an offset, a zone, a month or a half of the day.
#[inline]
pub fn is_part(word: &[u8]) -> bool {
    match word {
        [b'0'..=b'9', ..] | [b'+' | b'-', b'0'..=b'9', ..] | b"AM" | b"PM" | b"am" | b"pm" => true,
        [b'A'..=b'Z', ..] => is_month(word) || zone::minutes_of(word).is_some(),
        _ => false,
    }
}

fn is_month(word: &[u8]) -> bool {
    const MONTHS: [&str; 12] = [
        "january",
        "february",
        "march",
        "april",
        "may",
        "june",
        "july",
        "august",
        "september",
        "october",
        "november",
        "december",
    ];
    let is_name = |month: &str| [&month[..3], month].iter().any(|name| name.as_bytes().eq_ignore_ascii_case(word));
    MONTHS.into_iter().any(is_name)
}

pub(super) fn midnight(date: Date) -> Option<i64> {
    (date.duration_since(Date::constant(1970, 1, 1)).as_secs() / 86_400).checked_mul(DAY)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_stamp_is_as_precise_as_its_last_digit() {
        const MILLI: i64 = SECOND / 1000;
        let written = |format| StampFormat::strftime(format).unwrap();
        let several = StampFormat::Several(vec![StampFormat::Standard, StampFormat::Scaled(MILLI)]);
        let cases = [
            (written("%Y%m%dT%H%M%S%.f%:z"), "20260301T100005.120+00:00", MILLI),
            (written("%Y%m%d%H%M%S%3f"), "20260301100005000", MILLI),
            (written("%F %-H:%-M:%-S%.f"), "2026-03-01 10:0:5.1", 100 * MILLI),
            (written("%F %T%.f"), "2026-03-01 10:00:05", SECOND),
            (written("%Y:%m:%d %H:%M:%S"), "2026:03:01 10:00:05", SECOND),
            (written("%F-%H.%M.%S"), "2026-03-01-10.00.05", SECOND),
            (written("%Y%m%d%H%M"), "202603011000", 60 * SECOND),
            (written("%F %H"), "2026-03-01 10", 3600 * SECOND),
            (written("%d.%m.%Y"), "01.03.2026", SECOND),
            (written("%s"), "1772359205", SECOND),
            (StampFormat::Standard, "1772359205120e-3", MILLI),
            (StampFormat::Standard, "1.772359205e9", SECOND),
            (StampFormat::Standard, "1.7e9", SECOND),
            (StampFormat::Scaled(MILLI), "1772359205120.0", MILLI / 10),
            (several.clone(), "1772359205120", MILLI),
            (several, "2026-03-01T10:00+00:00", 60 * SECOND),
        ];
        for (format, text, precision) in cases {
            let mut stamps = Stamps { notes_precision: true, ..Stamps::new(format) };
            assert_eq!(stamps.scan(text.as_bytes(), 0).map(|found| found.1), Some(text.len()), "{text}");
            assert_eq!(stamps.precision, precision, "{text}");
        }
    }
}
