//! Which format a log's timestamps have, and where they stand.

use std::cmp::Reverse;
use std::ops::Range;

use tracemon_runtime::read::{Lacks, StampFormat, Stamps};
use tracemon_runtime::value::SECOND;

use super::draft::{Draft, quoted};
use super::{is_share, pattern};

/// What may stand before the time of day. Of formats that read a sample equally well, the earlier wins.
const DATES: [&str; 23] = [
    "%Y-%m-%d ",
    "%Y/%m/%d ",
    "%Y.%m.%d ",
    "%Y-%m-%d_",
    "%Y/%m/%d-",
    "%Y%m%d ",
    "%Y%m%d-",
    "%d/%b/%Y:",
    "%d/%b/%Y ",
    "%d-%b-%Y ",
    "%d %b %Y ",
    "%a, %d %b %Y ",
    "%b %e, %Y ",
    "%b %e %Y ",
    "%m/%d/%Y ",
    "%d/%m/%Y ",
    "%d.%m.%Y ",
    "%d-%m-%Y ",
    "%y/%m/%d ",
    "%b %e ",
    "%m-%d ",
    "%m%d ",
    "",
];
const TIMES: [&str; 7] =
    ["%H:%M:%S", "%H:%M:%S%.f", "%H:%M:%S,%f", "%H:%M:%S %z", "%H:%M:%S%.f %z", "%I:%M:%S %p", "%H:%M"];
const WHOLE: [&str; 5] =
    ["%a %b %e %H:%M:%S %Y", "%a %b %e %H:%M:%S%.f %Y", "%Y%m%dT%H%M%S", "%m/%d/%y %H:%M:%S", "%m/%d/%Y %I:%M %p"];
const UNITS: [(&str, i64); 3] = [("millis", 1_000_000), ("micros", 1000), ("nanos", 1)];

/// A stamp starts within this many bytes of its line's start, and no further than that before its time of day.
const REACH: (usize, usize) = (200, 24);
/// How many texts every format is tried on.
const PROBES: usize = 24;

/// Finds the stamps of one format.
pub struct Finder {
    stamps: Stamps,
    /// What `timestamps` must say, unless it is the default.
    setting: Option<String>,
    /// Any number is a stamp, and not only one that is a date of this century.
    takes_any_number: bool,
    /// Another format that reads the sample just as well.
    rival: Option<String>,
}

impl Finder {
    fn new(format: StampFormat, setting: Option<String>) -> Self {
        Self { stamps: Stamps::new(format), setting, takes_any_number: false, rival: None }
    }

    /// For a clock that starts anywhere.
    pub fn of_numbers(unit: &str) -> Self {
        let finder = match UNITS.iter().find(|each| each.0 == unit) {
            Some(&(name, nanos)) => Self::new(StampFormat::Scaled(nanos), Some(name.into())),
            None => Self::new(StampFormat::Scaled(SECOND), Some("seconds".into())),
        };
        Self { takes_any_number: true, ..finder }
    }

    /// The format that reads the most of the most `texts`, if at least `percent` of them have a stamp.
    pub fn best(texts: &[&str], percent: usize) -> Option<Self> {
        let formats =
            DATES.iter().flat_map(|date| TIMES.map(|time| format!("{date}{time}"))).chain(WHOLE.map(From::from));
        let probes: Vec<&str> = texts.iter().copied().step_by(texts.len().div_ceil(PROBES).max(1)).collect();
        let has_clock = probes.iter().any(|text| clock().is_match(text));
        let formats = formats.filter(|format| has_clock && format != "%H:%M");
        let formats =
            formats.filter_map(|text| Some(Self::new(StampFormat::strftime(&text).ok()?, Some(quoted(&text)))));
        let units = UNITS.map(|(name, nanos)| Self::new(StampFormat::Scaled(nanos), Some(name.into())));
        let all = [Self::new(StampFormat::Standard, None)].into_iter().chain(units).chain(formats);
        let scored: Vec<_> = all.map(|mut finder| (finder.score(&probes).0, finder)).collect();

        // A few probes may lack the fraction, or the day above 12, that tells two formats apart.
        let most = scored.iter().map(|each| each.0).max().filter(|most| most.0 > 0)?;
        let finalists = scored.into_iter().filter(|each| each.0 == most).take(4);
        let mut finalists: Vec<_> = finalists.map(|(_, mut finder)| (finder.score(texts), finder)).collect();
        finalists.sort_by_key(|((read, span), _)| (Reverse(*read), span.end.abs_diff(span.start)));
        let mut finalists = finalists.into_iter();
        let ((read, span), mut best) = finalists.next()?;
        best.rival = finalists.find(|(other, _)| other.0 == read && other.1 != span).and_then(|rival| rival.1.setting);
        is_share(read.0, percent, texts.len()).then_some(best)
    }

    /// How many texts have a stamp and how many bytes those have; and the least and the greatest stamp.
    fn score(&mut self, texts: &[&str]) -> ((usize, usize), Range<i64>) {
        let found: Vec<_> = texts.iter().filter_map(|text| self.find(text)).collect();
        let values = || found.iter().map(|each| each.1);
        let span = values().min().unwrap_or(0)..values().max().unwrap_or(0);
        ((found.len(), found.iter().map(|each| each.0.len()).sum()), span)
    }

    /// The place and the value of the first stamp in `text`.
    pub fn find(&mut self, text: &str) -> Option<(Range<usize>, i64)> {
        let head = &text[..text.floor_char_boundary(REACH.0)];
        let starts = match self.stamps.format() {
            StampFormat::Strftime { .. } => {
                let time = clock().find(head)?.start();
                time.saturating_sub(REACH.1)..time + 1
            }
            _ => 0..head.len(),
        };
        starts.into_iter().find_map(|at| self.at(text, at).map(|(end, value)| (at..end, value)))
    }

    /// The end and the value of the stamp that starts at `at`.
    pub fn at(&mut self, text: &str, at: usize) -> Option<(usize, i64)> {
        let (bytes, format) = (text.as_bytes(), self.stamps.format());
        let is_apart = match bytes[..at] {
            // glog puts a letter for the level just before the date.
            [b'A'..=b'Z'] => bytes.get(at)?.is_ascii_digit() && format.lacks() == Lacks::Year,
            [.., b'0'..=b'9', b':' | b'.' | b'-' | b'/'] => false,
            [.., last] => !last.is_ascii_alphanumeric(),
            [] => true,
        };
        if !is_apart || !bytes.get(at)?.is_ascii_alphanumeric() {
            return None;
        }
        let is_strftime = matches!(format, StampFormat::Strftime { .. });
        let (stamp, end) = self.stamps.scan(bytes, at)?;
        let value =
            stamp.value.filter(|_| text.is_char_boundary(end) && !bytes.get(end).is_some_and(u8::is_ascii_digit))?;
        let is_recent = (1_000_000_000 * SECOND..2_500_000_000 * SECOND).contains(&value);
        let is_plausible = match stamp.text {
            // A year of two digits is no year 25.
            _ if is_strftime => self.stamps.format().lacks() != Lacks::Nothing || value > 0,
            [_, _, _, _, b'-', ..] => stamp.text.contains(&b':') || end - at == text.len(),
            // A number further on in a line is more likely a size or an id.
            _ => self.takes_any_number || is_recent && (at < 16 || bytes[at - 1] == b'='),
        };
        is_plausible.then_some((end, value))
    }

    pub fn has_date(&self) -> bool {
        self.stamps.format().lacks() != Lacks::Date
    }

    /// Declares the format.
    pub fn declare(&self, draft: &mut Draft) {
        if let Some((own, rival)) = self.setting.as_ref().zip(self.rival.as_ref()) {
            draft.settings.push(format!("// Check this: the sample's dates can also be read as {rival}."));
            draft.doubt = Some(format!("the dates can be read as {own} or as {rival}; check the line `timestamps`"));
        }
        draft.settings.extend(self.setting.as_ref().map(|setting| format!("timestamps {setting}")));
    }
}

/// What looks like a time of day.
pub fn clock() -> &'static regex::Regex {
    pattern!("[0-9]{1,2}:[0-9]{2}|T[0-9]{6}")
}
