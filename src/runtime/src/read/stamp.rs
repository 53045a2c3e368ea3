//! Timestamps in a trace: ISO 8601, numbers, and strftime formats.

use std::fmt;
use std::ops::Range;

use jiff::civil::{Date, DateTime};
use jiff::fmt::strtime::{self, BrokenDownTime};
use jiff::tz::TimeZone;

use super::Schema;
use super::calendar::{self, Lacks};
use super::zone::{self, Zones};
use crate::template;
use crate::value::{DAY, SECOND, ops};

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
    /// Checks a strftime format by writing a moment in it and reading that back.
    pub fn strftime(format: &str) -> Result<Self, String> {
        let moment = TimeZone::UTC.to_timestamp(DateTime::constant(2013, 11, 22, 16, 45, 56, 123_456_789));
        let moment = BrokenDownTime::from(moment.map_err(|error| error.to_string())?);
        let numeric = with_zone_as(format, "%z");
        let sample = strtime::format(&numeric, moment).map_err(|error| error.to_string())?;
        let read = strtime::parse(&numeric, &sample).map_err(|error| error.to_string())?;
        let has_date = read.timestamp().is_some() || read.to_date().is_ok();
        let lacks = match (read.year(), read.month(), read.day(), read.hour()) {
            _ if has_date => Lacks::Nothing,
            (None, Some(_), Some(_), _) => Lacks::Year,
            (None, None, None, Some(_)) if read.day_of_year().is_none() => Lacks::Date,
            _ => return Err("it must give a date, a month and a day, or only the time of day".into()),
        };
        if read.hour().is_some_and(|hour| hour != 16) {
            return Err("a 12-hour clock needs `%p` beside it".into());
        }
        read.to_time().map_err(|error| error.to_string())?;
        Ok(Self::Strftime { format: format.into(), lacks, has_zone: has_zone(&read) })
    }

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

/// The parts of a strftime format before and after its `%Z`, which jiff does not read.
fn around_zone_name(format: &str) -> Option<(&str, &str)> {
    let is_directive = |at: &usize| (at - format[..*at].trim_end_matches('%').len()) % 2 == 1;
    let name = memchr::memchr_iter(b'Z', format.as_bytes()).find(is_directive)?;
    Some((&format[..name - 1], &format[name + 1..]))
}

fn with_zone_as(format: &str, zone: &str) -> String {
    around_zone_name(format).map_or(format.into(), |(before, after)| format!("{before}{zone}{after}"))
}

fn has_zone(read: &BrokenDownTime) -> bool {
    read.timestamp().is_some() || read.offset().is_some() || read.iana_time_zone().is_some()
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
        time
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
        if self.notes_precision {
            self.precision = precision(&text[at..end], self.format.unit().unwrap_or(SECOND));
        }
        Some((Stamp { text: &text[at..end], value }, end))
    }

    #[inline(never)]
    fn any_alternative(&mut self, text: &[u8], at: usize) -> Scanned {
        let scan = |each: &mut Self| {
            (each.is_table, each.refuses_small_numbers) = (self.is_table, true);
            each.scan(text, at).map(|(stamp, end)| (stamp.value, end, each.kind))
        };
        let found = self.alternatives.iter_mut().rev().filter_map(scan);
        let (value, end, kind) = found.max_by_key(|(value, end, _)| (value.is_some(), *end))?;
        self.kind = kind;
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
        self.zone.as_ref().map_or(time, |zone| Some(zone::to_utc(zone, time?)))
    }

    #[inline(always)]
    fn strftime(&mut self, text: &[u8]) -> Scanned {
        let (last, value) = &self.last;
        if !last.is_empty() && text.get(..last.len()).is_some_and(|start| ops::same(start, last)) {
            return Some((*value, last.len() - 1));
        }
        self.in_same_second(text).or_else(|| self.new_strftime(text))
    }

    /// Reads a stamp that differs from the last only in the digits of its fraction.
    fn in_same_second(&self, text: &[u8]) -> Scanned {
        let ((digits, second), last) = (self.last_fraction.as_ref()?, &self.last.0);
        let text = text.get(..last.len())?;
        let is_alike = ops::same(&text[..digits.start], &last[..digits.start])
            && ops::same(&text[digits.end..], &last[digits.end..]);
        let nanos = is_alike.then(|| nanos_of(&text[digits.clone()]))??;
        Some((second.checked_add(nanos), last.len() - 1))
    }

    fn new_strftime(&mut self, text: &[u8]) -> Scanned {
        let StampFormat::Strftime { ref format, lacks, has_zone } = self.format else { return None };
        let Some((read, name, len)) = parse(format, text) else {
            // Ones are valid in every numeric field, so if they are read, only the numbers were wrong.
            let ones: Vec<u8> = text.iter().map(|&byte| if byte.is_ascii_digit() { b'1' } else { byte }).collect();
            return parse(format, &ones).map(|(.., len)| (None, len));
        };
        let nanos = read.subsec_nanosecond().filter(|_| read.timestamp().is_none() && len < text.len()).map(i64::from);
        let fraction = nanos.and_then(|nanos| Some((fraction_in(&text[..len], nanos, format)?, nanos)));
        let mut value = moment(&read, lacks);
        if !name.is_empty() {
            // Without a date, any recent one shows which names the user's zone has.
            let local = value.filter(|_| lacks == Lacks::Nothing).unwrap_or(20_000 * DAY);
            let offset = zone::offset(name, local, self.zone.as_ref());
            self.kind = offset.map_or(Zones::KNOWN, |offset| offset.1);
            value = value.zip(offset).and_then(|(local, offset)| local.checked_sub(i64::from(offset.0) * SECOND));
        } else if !has_zone && lacks == Lacks::Nothing {
            value = self.local(value);
        } else if !has_zone {
            self.kind = if self.zone.is_some() { Zones::KNOWN } else { Zones::MISSING };
        }
        self.last.1 = value;
        text.get(..len + 1).unwrap_or_default().clone_into(&mut self.last.0);
        self.last_fraction = fraction.and_then(|(digits, nanos)| Some((digits, value?.checked_sub(nanos)?)));
        Some((value, len))
    }
}

/// What up to nine digits after a decimal point are worth.
fn nanos_of(digits: &[u8]) -> Option<i64> {
    let count =
        digits.iter().try_fold(0, |sum, &digit| digit.is_ascii_digit().then(|| 10 * sum + i64::from(digit - b'0')));
    Some(count? * 10_i64.pow(9 - digits.len() as u32))
}

/// Where `stamp` has the digits that have given these `nanos`, if `format` sets them apart and no others could have.
fn fraction_in(stamp: &[u8], nanos: i64, format: &str) -> Option<Range<usize>> {
    let (before, after) = format.rsplit_once('f')?;
    let before = before.trim_end_matches(['3', '6', '9']);
    let is_apart = ["%.", ".%", ",%", ":%"].iter().any(|start| before.ends_with(start))
        && (!after.starts_with(|c: char| c == '%' || c.is_ascii_digit())
            || ["%z", "%:z", "%Z"].iter().any(|zone| after.starts_with(zone)));
    let mut end = 0;
    let runs = stamp.split(|byte| !byte.is_ascii_digit()).map(|run| {
        end += run.len() + 1;
        end - 1 - run.len()..end - 1
    });
    let mut fitting = runs.filter(|run| (1..=9).contains(&run.len()) && nanos_of(&stamp[run.clone()]) == Some(nanos));
    fitting.next().filter(|_| is_apart && nanos > 0 && fitting.next().is_none())
}

/// How much time a stamp leaves open. `unit` is what it counts if it is a number.
#[inline(never)]
fn precision(text: &[u8], unit: i64) -> i64 {
    let with_fraction = |rest: &[u8], unit: i64| {
        let digits = rest.iter().skip(1).take_while(|byte| byte.is_ascii_digit()).count();
        let is_fraction = matches!(rest, [b'.' | b',' | b':', ..]);
        if is_fraction { (unit / 10_i64.pow(digits.min(9) as u32)).max(1) } else { unit }
    };
    // In `01/Jan/2027:00:13:58`, the first colon is not within the time of day.
    let starts_hour = |colon: &usize| *colon < 3 || !text[colon - 3].is_ascii_digit();
    let mut colons = text.iter().enumerate().filter(|each| *each.1 == b':').map(|each| each.0);
    match colons.find(starts_hour).map(|colon| &text[colon..]) {
        Some([_, _, _, b':', _, _, rest @ ..]) => with_fraction(rest, SECOND),
        Some(_) => 60 * SECOND,
        None => text.iter().rposition(|&byte| byte == b'.').map_or(unit, |point| with_fraction(&text[point..], unit)),
    }
}

/// The stamp that starts `text`, the zone that its `%Z` names, and its length.
fn parse<'a>(format: &str, text: &'a [u8]) -> Option<(BrokenDownTime, &'a [u8], usize)> {
    let Some((before, after)) = around_zone_name(format) else {
        return BrokenDownTime::parse_prefix(format, text).ok().map(|(read, len)| (read, &[][..], len));
    };
    let (read, start) = BrokenDownTime::parse_prefix(before, text).ok()?;
    let name = Some(&text[start..start + zone::name_len(&text[start..])]).filter(|name| !name.is_empty())?;
    if after.is_empty() {
        return Some((read, name, start + name.len()));
    }
    let marked = [&text[..start], b"Z", &text[start + name.len()..]].concat();
    let (read, len) = BrokenDownTime::parse_prefix(format!("{before}Z{after}"), marked).ok()?;
    Some((read, name, len + name.len() - 1))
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

fn moment(read: &BrokenDownTime, lacks: Lacks) -> Option<i64> {
    if read.timestamp().is_some() || read.offset().is_none() && read.iana_time_zone().is_some() {
        let stamp = read.timestamp().or_else(|| Some(read.to_zoned_datetime().ok()?.timestamp()))?;
        return stamp.as_nanosecond().try_into().ok();
    }
    let time = read.to_time().ok()?;
    let seconds = i64::from(time.hour()) * 3600 + i64::from(time.minute()) * 60 + i64::from(time.second());
    let zone = read.offset().map_or(0, |offset| i64::from(offset.seconds()));
    let since_midnight = (seconds - zone) * SECOND + i64::from(time.subsec_nanosecond());
    match lacks {
        Lacks::Nothing => midnight(read.to_date().ok()?)?.checked_add(since_midnight),
        Lacks::Year => calendar::without_year(read.month()?, read.day()?, since_midnight),
        Lacks::Date => Some(since_midnight),
    }
}

/// A stamp that is a number. The start of a date in some other format is none, though it is digits.
#[inline(always)]
fn number(text: &[u8], at: usize, unit: i64) -> Scanned {
    let (value, end) = scaled(text, at, unit)?;
    match text[end..] {
        [b'-' | b'/' | b':' | b'.', b'0'..=b'9', ..] => {
            other_date(text, at).map(|end| (None, end)).or(Some((value, end)))
        }
        [b'e' | b'E', _, ..] => with_exponent(text, at, end, unit).or(Some((value, end))),
        [b' ' | b'-' | b'/', b'A'..=b'Z', ..] if end - at <= 4 => {
            day_and_month(text, end).map(|end| (None, end)).or(Some((value, end)))
        }
        _ => Some((value, end)),
    }
}

/// The end of the month's name, if one follows the mark at `mark` and has a number after it, as in `1 Mar 2026`.
#[cold]
fn day_and_month(text: &[u8], mark: usize) -> Option<usize> {
    let end = mark + 1 + text[mark + 1..].iter().take_while(|byte| byte.is_ascii_alphabetic()).count();
    let has_number = matches!(text[end..], [next, b'0'..=b'9', ..] if next == text[mark]);
    (has_number && is_month(&text[mark + 1..end])).then_some(end)
}

/// Whether a number is a date without marks: `20260301`, or `260301` if a time of day comes `after` it. Read as
/// seconds, a day would pass in one.
#[inline(always)]
fn is_basic_date(number: &[u8], after: &[u8]) -> bool {
    let is_date = |format: &str, text: &[u8]| strtime::parse(format, text).is_ok_and(|read| read.to_date().is_ok());
    let is_time = |format: &str| BrokenDownTime::parse_prefix(format, after).is_ok_and(|(_, len)| len > 6);
    match (number, after) {
        ([b'1', b'9', b'7'..=b'9', _, _, _, _, _, rest @ ..] | [b'2', b'0', _, _, _, _, _, _, rest @ ..], _) => {
            matches!(rest, [] | [b'.', ..]) && is_date("%Y%m%d", &number[..8])
        }
        ([_, _, b'0' | b'1', _, b'0'..=b'3', _], [b' ', b'0'..=b'2', ..]) => {
            is_date("%y%m%d", number) && (is_time(" %H%M%S") || is_time(" %H:%M:%S"))
        }
        _ => false,
    }
}

/// Whether `text` is a date of this century as a spreadsheet stores it. Read as seconds, every deadline would be met.
/// A clock's fraction has at most six digits, or nine.
#[inline]
fn is_day_number(text: &[u8]) -> bool {
    matches!(text.len(), 13 | 14 | 16..) && text[5] == b'.' && (&b"36526"[..]..b"73051").contains(&&text[..5])
}

/// The end of three short numbers with one mark between them, as in `01/02/2024` or `12:30:00`.
#[cold]
fn other_date(text: &[u8], at: usize) -> Option<usize> {
    let digits = |at: usize| Some(at + text[at..].iter().take_while(|byte| byte.is_ascii_digit()).count());
    let group = |at: usize| digits(at).filter(|end| (at + 1..=at + 4).contains(end));
    let first = group(at)?;
    let second = group(first + 1).filter(|&end| text.get(end) == text.get(first))?;
    group(second + 1)
}

/// As JSON writers give a large float: `1.7e9`. The digits before the exponent end at `mark`.
#[cold]
fn with_exponent(text: &[u8], at: usize, mark: usize, unit: i64) -> Scanned {
    let (exponent, end) = template::int(text, mark + 1)?;
    let mantissa = String::from_utf8_lossy(&text[at..mark]);
    let places = mantissa.split_once('.').map_or(0, |(_, fraction)| fraction.len() as i64);
    let nanos = || {
        let shift = super::field::digits("", exponent).ok()?.checked_sub(places)?;
        let power = 10i128.checked_pow(shift.unsigned_abs().try_into().ok()?)?;
        let scaled = mantissa.replace('.', "").parse::<i128>().ok()?.checked_mul(unit.into())?;
        (if shift < 0 { scaled / power } else { scaled.checked_mul(power)? }).try_into().ok()
    };
    Some((nanos(), end))
}

/// A decimal number of `unit`s, in nanoseconds.
#[inline(always)]
pub(super) fn scaled(text: &[u8], at: usize, unit: i64) -> Scanned {
    let (whole, end) = template::int(text, at)?;
    let nanos = super::field::digits("", whole).ok().and_then(|whole| whole.checked_mul(unit));
    if text.get(end) != Some(&b'.') {
        return Some((nanos, end));
    }
    let (part, end) = fraction(text, end, unit);
    Some((nanos.and_then(|nanos| nanos.checked_add(if text[at] == b'-' { -part } else { part })), end))
}

/// The digits after the point at `point`, as a part of `unit`, and their end. A point without digits is not taken.
#[inline]
fn fraction(text: &[u8], point: usize, unit: i64) -> (i64, usize) {
    let digits = text[point + 1..].iter().take_while(|byte| byte.is_ascii_digit()).count();
    let (mut part, mut place) = (0, unit);
    for digit in &text[point + 1..point + 1 + digits] {
        place /= 10;
        part += i64::from(digit - b'0') * place;
    }
    (part, if digits == 0 { point } else { point + 1 + digits })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_stamp_reads_the_same_whatever_came_before_it() {
        let cases = [
            ("%d.%m.%Y %H:%M:%S%.f", "13.0#.2026 10:00:0#.0#"),
            ("%H:%M:%S,%f %d.%m.%Y", "10:00:00,0# 1#.0#.2026"),
            ("%b %d %T%.f%:z", "Mar 0# 10:00:00.##+0#:00"),
            ("%F %H%M%S%f", "2026-0#-01 1000000#"),
            ("%F %T%.f %Z", "2026-03-01 10:00:00.#0# UTC"),
        ];
        let mut reused = 0;
        for (format, pattern) in cases {
            let format = StampFormat::strftime(format).unwrap();
            let text = |number: usize| {
                let digits = [number % 3, number / 3 % 3, number / 9].map(|digit| ["0", "3", "x"][digit]);
                pattern.split('#').zip(digits.into_iter().chain([""])).flat_map(<[&str; 2]>::from).collect::<String>()
                    + " "
            };
            for (before, own) in (0..27).flat_map(|before| (0..27).map(move |own| (text(before), text(own)))) {
                let read = |stamps: &mut Stamps| stamps.scan(own.as_bytes(), 0).map(|(stamp, end)| (stamp.value, end));
                let mut stamps = Stamps::new(format.clone());
                stamps.scan(before.as_bytes(), 0);
                reused += usize::from(stamps.in_same_second(own.as_bytes()).is_some());
                assert_eq!(read(&mut stamps), read(&mut Stamps::new(format.clone())), "{own} after {before}");
            }
        }
        assert!(reused > 10);
    }
}
