//! Stamps that can stand for several moments: those without a year or a date, and local times that occur twice.
//!
//! Such a stamp gets the moment that is nearest to the stamp before. That depends on earlier records, so decoding
//! leaves it open, and the [`Calendar`] settles it in trace order. Unless a zone is given, the years are made up: the
//! first is 2001, and one has a 29 February only if the trace shows it.

use std::ops::Range;
use std::time::SystemTime;

use jiff::civil::Date;
use jiff::tz::{Offset, TimeZone};

use super::stamp::midnight;
use super::{Schema, StampFormat, zone};
use crate::value::{DAY, SECOND};

/// What a timestamp format leaves out.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Lacks {
    #[default]
    Nothing,
    Year,
    Date,
}

/// 1 January 2001.
const FIRST_DAY: i64 = 11_323 * DAY;
/// 29 February, as a day of a leap year from 0.
const LEAP_DAY: i64 = 59;
/// Room for a time of day that a zone has moved by up to two days, either way.
const SLOT: i64 = 5 * DAY;

/// The decoded times that lack a year. As moments they would be in the 1680s, which no log has.
const WITHOUT_YEAR: Range<i64> = -106_000 * DAY..-106_000 * DAY + 366 * SLOT;

/// Packs a day and a time of day into one number, for [`Calendar::place`].
pub(super) fn without_year(month: i8, day: i8, since_midnight: i64) -> Option<i64> {
    let day_of_year = i64::from(Date::new(2000, month, day).ok()?.day_of_year() - 1);
    Some(WITHOUT_YEAR.start + day_of_year * SLOT + 2 * DAY + since_midnight)
}

/// A local time that occurs twice is decoded as this much before its first moment. That puts it before [`NO_CLOCKS`].
const REPEATED: i64 = 100_000 * DAY;
/// 1833, when no clock was put back yet.
const NO_CLOCKS: i64 = -50_000 * DAY;

/// Decodes a `local` time in `zone`, for [`Calendar::place`].
pub(super) fn in_zone(zone: &TimeZone, local: i64) -> i64 {
    let (first, is_repeated) = zone::to_utc(zone, local);
    if is_repeated && (0..NO_CLOCKS + REPEATED).contains(&first) { first - REPEATED } else { first }
}

#[derive(Clone, Copy, Debug)]
struct Year {
    start: i64,
    is_leap: bool,
}

impl Year {
    fn len(self) -> i64 {
        (365 + i64::from(self.is_leap)) * DAY
    }

    fn moment(self, day: i64, since_midnight: i64) -> i64 {
        let day = day - i64::from(day > LEAP_DAY && !self.is_leap);
        self.start.saturating_add(day * DAY + since_midnight)
    }
}

/// Completes the stamps of one trace.
#[derive(Clone, Debug)]
pub struct Calendar {
    lacks: Lacks,
    previous: Option<i64>,
    /// The year of the previous stamp, and the one before it.
    year: Year,
    year_before: Year,
    zone: Option<TimeZone>,
    /// Every year is taken to have a 29 February.
    is_always_leap: bool,
    /// When the trace was last written to. Its first stamp is not after that.
    written: i64,
    /// A moment of another log without years. If there is one, the first stamp is placed near it instead.
    other_log: Option<i64>,
    /// Decoded times from the previous one on that need no new decision, and what must be added to them.
    settled: (Range<i64>, i64),
}

/// What a [`Calendar`] has learnt from its stamps.
#[derive(Clone, Copy, Debug)]
pub(crate) struct SavedCalendar {
    previous: Option<i64>,
    year: Year,
    year_before: Year,
    is_always_leap: bool,
}

crate::stored!(Year { start, is_leap });
crate::stored!(SavedCalendar { previous, year, year_before, is_always_leap });

impl Calendar {
    pub(crate) fn save(&self) -> SavedCalendar {
        let Self { previous, year, year_before, is_always_leap, .. } = *self;
        SavedCalendar { previous, year, year_before, is_always_leap }
    }

    pub(crate) fn restored(self, SavedCalendar { previous, year, year_before, is_always_leap }: SavedCalendar) -> Self {
        Self { previous, year, year_before, is_always_leap, settled: (0..0, 0), ..self }
    }

    /// `written` is the date of the trace's file, if it has one.
    pub fn new(schema: &Schema, written: Option<SystemTime>) -> Self {
        let (lacks, year) = (schema.timestamps.lacks(), Year { start: FIRST_DAY, is_leap: false });
        let zone = match schema.timestamps {
            _ if lacks == Lacks::Date => None,
            StampFormat::Strftime { has_zone: true, .. } => schema.zone.as_ref().map(|_| TimeZone::UTC),
            // Stamps with a year may come between those without, so no year can be made up.
            StampFormat::Several(_) if lacks == Lacks::Year => schema.zone.clone().or(Some(TimeZone::UTC)),
            _ => schema.zone.clone(),
        };
        let written = written.unwrap_or_else(SystemTime::now).duration_since(SystemTime::UNIX_EPOCH);
        let written = written.unwrap_or_default().as_nanos().try_into().unwrap_or(i64::MAX);
        let year_before = Year { start: FIRST_DAY - year.len(), ..year };
        Self {
            lacks,
            previous: None,
            year,
            year_before,
            zone,
            is_always_leap: false,
            written,
            other_log: None,
            settled: (0..0, 0),
        }
    }

    /// One for a log that is merged with those of other sources, whose stamps may have years.
    pub fn with_real_years(self) -> Self {
        Self { zone: self.zone.or((self.lacks == Lacks::Year).then_some(TimeZone::UTC)), ..self }
    }

    /// Has it choose its first year by this moment of another log, if there is one.
    pub fn near(self, other_log: Option<i64>) -> Self {
        Self { other_log, ..self }
    }

    /// The moment of its last stamp, if stamps lack their year.
    pub(crate) fn guessed_moment(&self) -> Option<i64> {
        self.previous.filter(|_| self.lacks == Lacks::Year)
    }

    pub(crate) fn lacks_year(decoded: i64) -> bool {
        WITHOUT_YEAR.contains(&decoded)
    }

    pub fn makes_dates_up(&self) -> bool {
        self.lacks != Lacks::Nothing && self.zone.is_none()
    }

    /// One whose moments only put the stamps of several logs in order, whichever of them shows a 29 February.
    pub fn for_order(self) -> Self {
        let (year, year_before) =
            (Year { is_leap: true, ..self.year }, Year { start: FIRST_DAY - 366 * DAY, is_leap: true });
        Self { year, year_before, is_always_leap: true, ..self }
    }

    #[inline(always)]
    pub fn is_needed(&self) -> bool {
        self.lacks != Lacks::Nothing || self.zone.is_some()
    }

    /// The moment that a decoded time stands for.
    pub fn place(&self, decoded: i64) -> i64 {
        self.clone().advance(decoded)
    }

    /// The moment that a record's stamp stands for. Later ones are placed by it.
    #[inline(always)]
    pub fn advance(&mut self, decoded: i64) -> i64 {
        /// Days and offsets change only at a full quarter of an hour.
        const QUARTER: i64 = 900 * SECOND;
        if !self.settled.0.contains(&decoded) {
            let next_quarter = decoded.saturating_add(QUARTER - decoded.rem_euclid(QUARTER));
            self.settled = (decoded..next_quarter, self.decide(decoded).wrapping_sub(decoded));
        }
        self.settled.0.start = decoded;
        *self.previous.insert(decoded.wrapping_add(self.settled.1))
    }

    fn decide(&mut self, decoded: i64) -> i64 {
        let packed = decoded.wrapping_sub(WITHOUT_YEAR.start);
        let (day, since_midnight) = (packed / SLOT, packed % SLOT - 2 * DAY);
        let repeat_of = |moment| zone::repeat_of(self.zone.as_ref()?, moment);
        let first = match (self.lacks, self.previous, &self.zone) {
            _ if (-REPEATED..NO_CLOCKS).contains(&decoded) && repeat_of(decoded + REPEATED).is_some() => {
                decoded + REPEATED
            }
            (Lacks::Nothing, ..) => return decoded,
            // Of several formats, this one has a year.
            (Lacks::Year, ..) if !Self::lacks_year(decoded) => return decoded,
            (Lacks::Year, _, Some(zone)) => self.in_real_year(zone, day, since_midnight),
            (Lacks::Year, _, None) => return self.advance_in_year(day, since_midnight),
            (Lacks::Date, None, _) => return FIRST_DAY + decoded,
            (Lacks::Date, Some(previous), _) => {
                return previous
                    .saturating_add((decoded.saturating_sub(previous) % DAY + DAY + DAY / 2) % DAY - DAY / 2);
            }
        };
        // A local time that is well behind, in the hour that the clocks repeat in autumn, is from its second run.
        let is_behind = self.previous.is_some_and(|previous| first < previous.saturating_sub(60 * SECOND));
        is_behind.then(|| repeat_of(first)).flatten().unwrap_or(first)
    }

    /// A zone's offset depends on the year, so here it cannot be made up.
    fn in_real_year(&self, zone: &TimeZone, day: i64, since_midnight: i64) -> i64 {
        let known = self.previous.or(self.other_log);
        let near = known.unwrap_or(self.written);
        let this_year = Offset::UTC.to_datetime(zone::timestamp(near)).year();
        let in_year = |year: i16| {
            let first = Date::new(year, 1, 1).ok()?;
            let year = Year { start: midnight(first)?, is_leap: first.in_leap_year() };
            let is_possible = day != LEAP_DAY || year.is_leap || known.is_some();
            is_possible.then(|| zone::to_utc(zone, year.moment(day, since_midnight)).0)
        };
        let moment = match known {
            Some(_) => (this_year - 1..=this_year + 1).filter_map(in_year).min_by_key(|moment| moment.abs_diff(near)),
            None => (0..=this_year + 1).rev().filter_map(in_year).find(|&moment| moment <= near.saturating_add(DAY)),
        };
        moment.unwrap_or(near)
    }

    fn advance_in_year(&mut self, day: i64, since_midnight: i64) -> i64 {
        let ahead = self.previous.map_or(0, |previous| self.year.moment(day, since_midnight).saturating_sub(previous));
        if ahead < -self.year.len() / 2 {
            self.year_before = self.year;
            self.year = Year { start: self.year.start.saturating_add(self.year.len()), is_leap: self.is_always_leap };
        } else if ahead > self.year.len() / 2 {
            self.year = self.year_before;
            let before = Year { is_leap: self.is_always_leap, ..self.year };
            self.year_before = Year { start: before.start.saturating_sub(before.len()), ..before };
        }
        if day == LEAP_DAY && !self.year.is_leap {
            // A late 29 February must not move the March that came before it.
            let is_late = self.previous.is_some_and(|previous| previous >= self.year.moment(LEAP_DAY, 0));
            self.year = Year { start: self.year.start.saturating_sub(i64::from(is_late) * DAY), is_leap: true };
        }
        self.year.moment(day, since_midnight)
    }
}
