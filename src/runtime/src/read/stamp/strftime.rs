//! Timestamps in a strftime format.

use std::ops::Range;

use jiff::civil::DateTime;
use jiff::fmt::strtime::{self, BrokenDownTime};
use jiff::tz::TimeZone;

use super::{Scanned, StampFormat, Stamps, midnight};
use crate::read::calendar::{self, Lacks};
use crate::read::zone::{self, Zones};
use crate::value::{DAY, SECOND, ops};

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
}

impl Stamps {
    #[inline(always)]
    pub(super) fn strftime(&mut self, text: &[u8]) -> Scanned {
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
        if self.notes_precision {
            self.precision = precision(format, &text[..len], &read);
        }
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

/// How much time `stamp` leaves open, which has been `read` in this format. A date alone means the second at midnight.
fn precision(format: &str, stamp: &[u8], read: &BrokenDownTime) -> i64 {
    let Some(nanos) = read.subsec_nanosecond() else {
        return match (read.timestamp().is_some(), read.hour(), read.minute(), read.second()) {
            (false, Some(_), None, None) => 3600 * SECOND,
            (false, _, Some(_), None) => 60 * SECOND,
            _ => SECOND,
        };
    };
    // jiff does not say which digits are the fraction. Its last one is the last digit whose change changes it.
    let worth = |at: usize| {
        let mut changed = stamp.to_vec();
        changed[at] ^= 1;
        Some(parse(format, &changed)?.0.subsec_nanosecond()?.abs_diff(nanos)).filter(|&difference| difference > 0)
    };
    (0..stamp.len()).rev().filter(|&at| stamp[at].is_ascii_digit()).find_map(worth).map_or(SECOND, i64::from)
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

/// The parts of a strftime format before and after its `%Z`, which jiff does not read.
fn around_zone_name(format: &str) -> Option<(&str, &str)> {
    let is_directive = |at: &usize| (at - format[..*at].trim_end_matches('%').len()) % 2 == 1;
    let name = memchr::memchr_iter(b'Z', format.as_bytes()).find(is_directive)?;
    Some((&format[..name - 1], &format[name + 1..]))
}

pub(super) fn with_zone_as(format: &str, zone: &str) -> String {
    around_zone_name(format).map_or(format.into(), |(before, after)| format!("{before}{zone}{after}"))
}

fn has_zone(read: &BrokenDownTime) -> bool {
    read.timestamp().is_some() || read.offset().is_some() || read.iana_time_zone().is_some()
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
