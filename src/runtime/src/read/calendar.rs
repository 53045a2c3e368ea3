//! Stamps without a year or without a date.
//!
//! Such a stamp gets the one that puts it nearest to the stamp before. That depends on earlier records, so decoding
//! leaves it open, and the [`Calendar`] settles it in trace order. The years are made up: the first is 2001, and one
//! has a 29 February only if the trace shows it.

use jiff::civil::Date;

use crate::value::DAY;

/// What a timestamp format leaves out.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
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

/// Packs a day and a time of day into one number, for [`Calendar::place`].
pub(super) fn without_year(month: i8, day: i8, since_midnight: i64) -> Option<i64> {
    let day_of_year = i64::from(Date::new(2000, month, day).ok()?.day_of_year() - 1);
    Some(day_of_year * SLOT + 2 * DAY + since_midnight)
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
}

impl Calendar {
    pub fn new(lacks: Lacks) -> Self {
        let year = Year { start: FIRST_DAY, is_leap: false };
        Self { lacks, previous: None, year, year_before: Year { start: FIRST_DAY - year.len(), ..year } }
    }

    #[inline(always)]
    pub fn is_needed(&self) -> bool {
        self.lacks != Lacks::Nothing
    }

    /// Places later stamps by this one, unless there has been one already.
    pub fn start_at(&mut self, decoded: i64) {
        if self.previous.is_none() {
            self.advance(decoded);
        }
    }

    /// The moment that a decoded time stands for.
    pub fn place(&self, decoded: i64) -> i64 {
        self.clone().advance(decoded)
    }

    /// A number by which decoded times can be put in order, whether or not the year turns out to have a 29 February.
    pub fn rank(&self, decoded: i64) -> i64 {
        Self { year: Year { is_leap: true, ..self.year }, ..self.clone() }.advance(decoded)
    }

    /// The moment that a record's stamp stands for. Later ones are placed by it.
    pub fn advance(&mut self, decoded: i64) -> i64 {
        let moment = match (self.lacks, self.previous) {
            (Lacks::Nothing, _) => decoded,
            (Lacks::Date, None) => FIRST_DAY + decoded,
            (Lacks::Date, Some(previous)) => {
                previous.saturating_add((decoded.saturating_sub(previous) % DAY + DAY + DAY / 2) % DAY - DAY / 2)
            }
            (Lacks::Year, _) => self.advance_in_year(decoded / SLOT, decoded % SLOT - 2 * DAY),
        };
        *self.previous.insert(moment)
    }

    fn advance_in_year(&mut self, day: i64, since_midnight: i64) -> i64 {
        let ahead = self.previous.map_or(0, |previous| self.year.moment(day, since_midnight).saturating_sub(previous));
        if ahead < -self.year.len() / 2 {
            self.year_before = self.year;
            self.year = Year { start: self.year.start.saturating_add(self.year.len()), is_leap: false };
        } else if ahead > self.year.len() / 2 {
            self.year = self.year_before;
            self.year_before = Year { start: self.year.start.saturating_sub(365 * DAY), is_leap: false };
        }
        if day == LEAP_DAY && !self.year.is_leap {
            // A late 29 February must not move the March that came before it.
            let is_late = self.previous.is_some_and(|previous| previous >= self.year.moment(LEAP_DAY, 0));
            self.year = Year { start: self.year.start.saturating_sub(i64::from(is_late) * DAY), is_leap: true };
        }
        self.year.moment(day, since_midnight)
    }
}
