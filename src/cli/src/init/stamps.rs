//! Which format a log's timestamps have and where they stand, and the checks of that guess.

use std::cmp::Reverse;
use std::collections::HashSet;
use std::ops::Range;

use tracemon_runtime::read::{Calendar, Lacks, Schema, StampFormat, Stamps};
use tracemon_runtime::value::SECOND;

use super::draft::{Draft, quoted, remark};
use super::strftime::{clocks, formats, left_out};
use super::{is_share, pattern, tally};

const UNITS: [(&str, i64); 3] = [("millis", 1_000_000), ("micros", 1000), ("nanos", 1)];
/// A stamp starts within this many bytes of its line's start.
const MAX_START: usize = 200;
/// A stamp that has more words before it is part of the message.
pub const MAX_WORDS_BEFORE: usize = 4;
/// How many texts the formats are derived from, and first tried on.
const PROBES: usize = 24;

/// Finds the stamps of one format.
pub struct Finder {
    stamps: Stamps,
    /// The format as `timestamps` gives it.
    setting: String,
    /// How many times of day a line has before its stamp.
    skipped: usize,
    numbers: Numbers,
    /// Another format that reads the sample just as well.
    rival: Option<String>,
    pub fit: Fit,
}

/// Which bare numbers are stamps.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
enum Numbers {
    /// A date of this century, at the start of a line or after a key. Further on it is more likely a size or an id.
    #[default]
    Leading,
    /// A date of this century, in any place.
    Recent,
    Any,
}

/// What a format makes of the sample.
#[derive(Default)]
pub struct Fit {
    /// The stamps, in the order of the log.
    values: Vec<i64>,
    /// How many bytes they have. Those of a stamp with a date count twice, so that a time of day alone cannot win.
    weight: usize,
    /// What most lines have near their stamp that looks like a part of it.
    left_out: Option<String>,
}

impl Fit {
    /// How many steps from one stamp to the next go forward, less those that go back.
    pub fn progress(&self) -> i64 {
        self.values.windows(2).map(|pair| pair[1].cmp(&pair[0]) as i64).sum()
    }

    fn span(&self) -> u64 {
        self.values.iter().max().zip(self.values.iter().min()).map_or(0, |(last, first)| last.abs_diff(*first))
    }

    /// Why these stamps are no clock of the log. Threads write a little out of order, so small steps back do not count.
    pub fn fault(&self) -> Option<String> {
        let back = self.values.windows(2).filter(|pair| pair[0].saturating_sub(pair[1]) > SECOND).count();
        if is_share(back, 10, self.values.len()) {
            return Some(format!("{back} of {} stamps are earlier than the one before", self.values.len()));
        }
        (self.values.len() >= 5 && self.span() == 0).then(|| "all records have the same stamp".into())
    }
}

impl Finder {
    fn new(format: StampFormat, setting: &str) -> Self {
        let (skipped, numbers, rival, fit) = Default::default();
        Self { stamps: Stamps::new(format), setting: setting.into(), skipped, numbers, rival, fit }
    }

    /// For a clock that starts anywhere.
    pub fn of_numbers(unit: &str, texts: &[&str]) -> Self {
        let (name, nanos) = UNITS.into_iter().find(|each| each.0 == unit).unwrap_or(("seconds", SECOND));
        Self { numbers: Numbers::Any, ..Self::new(StampFormat::Scaled(nanos), name) }.tried_on(texts)
    }

    /// The counts since 1970 that nearly all of `texts` have, however far from their start.
    pub fn of_late_counts(texts: &[&str]) -> Option<Self> {
        let units = [("seconds", SECOND)].into_iter().chain(UNITS);
        let all = units.map(|(name, nanos)| Self::new(StampFormat::Scaled(nanos), name));
        let mut all = all.map(|finder| Self { numbers: Numbers::Recent, ..finder }.tried_on(texts));
        all.find(|each| is_share(each.fit.values.len(), 90, texts.len()))
    }

    /// The stamps that at least `percent` of `texts` have. Where a text has several, it takes the first, unless a later
    /// one moves with the log much better.
    pub fn best(texts: &[&str], percent: usize) -> Option<Self> {
        let all = (0..3).filter_map(|skipped| Some(Self::best_after(skipped, texts)?.with_second_format(texts)));
        let all: Vec<Self> = all.filter(|each| is_share(each.fit.values.len(), percent, texts.len())).collect();
        let most = all.iter().map(|each| each.fit.progress()).max()?;
        all.into_iter().find(|each| each.fit.progress() >= most.min(most / 2 + 1))
    }

    /// The format that reads the most of `texts`, after `skipped` times of day.
    fn best_after(skipped: usize, texts: &[&str]) -> Option<Self> {
        let probes: Vec<&str> = texts.iter().copied().step_by(texts.len().div_ceil(PROBES).max(1)).collect();
        let mut seen = HashSet::new();
        let derived = probes.iter().filter_map(|text| Some(formats(text, clocks(head(text)).nth(skipped)?))).flatten();
        let derived = derived.filter(|format| seen.insert(format.clone()));
        let derived = derived.filter_map(|text| Some(Self::new(StampFormat::strftime(&text).ok()?, &quoted(&text))));
        let units = UNITS.map(|(name, nanos)| Self::new(StampFormat::Scaled(nanos), name));
        let all = [Self::new(StampFormat::Standard, "iso")].into_iter().chain(units).chain(derived);
        let mut all: Vec<Self> = all.map(|finder| Self { skipped, ..finder }.tried_on(&probes)).collect();

        // A few probes may lack the fraction, or the day above 12, that tells two formats apart.
        all.retain(|each| each.fit.weight > 0);
        all.sort_by_key(|each| Reverse(each.fit.weight));
        let mut finalists: Vec<Self> = all.into_iter().take(6).map(|finder| finder.tried_on(texts)).collect();
        finalists.sort_by_key(|each| (Reverse(each.fit.weight), each.fit.span()));
        let mut finalists = finalists.into_iter();
        let best = finalists.next()?;
        let rival = finalists.find(|other| other.fit.weight == best.fit.weight && other.fit.values != best.fit.values);
        Some(Self { rival: rival.map(|rival| rival.setting), ..best })
    }

    /// Adds the format of the texts that start with a stamp in another, as after a change of a logger's settings.
    fn with_second_format(mut self, texts: &[&str]) -> Self {
        let rest: Vec<&str> = texts.iter().copied().filter(|text| self.find(text).is_none()).collect();
        let Some(mut second) = Self::best_after(self.skipped, &rest) else { return self };
        let leading = rest.iter().filter(|text| second.find(text).is_some_and(|found| found.0.start <= 1)).count();
        let formats = [&self, &second].map(|each| each.stamps.format().clone());
        let is_date = |format: &StampFormat| format.lacks() != Lacks::Date && !matches!(format, StampFormat::Scaled(_));
        if !is_share(leading, 5, texts.len()) || !formats.iter().all(is_date) {
            return self;
        }
        let both = Self::new(StampFormat::Several(formats.into()), &format!("{} | {}", self.setting, second.setting));
        Self { skipped: self.skipped, rival: self.rival.or(second.rival), ..both }.tried_on(texts)
    }

    fn tried_on(mut self, texts: &[&str]) -> Self {
        let found: Vec<_> = texts.iter().filter_map(|&text| Some((text, self.find(text)?))).collect();
        let stamps: Vec<&str> = found.iter().map(|(text, (place, _))| &text[place.clone()]).collect();
        if has_unpadded_fractions(&stamps) {
            return Self { fit: Fit::default(), ..self };
        }
        let schema = Schema { timestamps: self.stamps.format().clone(), ..Schema::default() };
        let (mut calendar, lacks) = (Calendar::new(&schema, None), schema.timestamps.lacks());
        let near = found.iter().take(PROBES).filter_map(|(text, (place, _))| left_out(text, place.clone(), lacks));
        let near: Vec<&str> = near.collect();
        self.fit = Fit {
            values: found.iter().map(|(_, (_, value))| calendar.advance(*value)).collect(),
            weight: stamps.iter().map(|stamp| stamp.len()).sum::<usize>() * if self.has_date() { 2 } else { 1 },
            left_out: is_share(near.len(), 50, found.len().min(PROBES)).then(|| remark(near[0])),
        };
        self
    }

    /// The place and the value of the stamp in `text`.
    pub fn find(&mut self, text: &str) -> Option<(Range<usize>, i64)> {
        let mut clocks = clocks(head(text));
        let from = if self.skipped == 0 { 0 } else { clocks.nth(self.skipped - 1)?.end };
        let to = match clocks.next() {
            Some(clock) => clock.start + 1,
            None if matches!(self.stamps.format(), StampFormat::Strftime { .. }) => return None,
            None => head(text).len(),
        };
        let found = (from..to).find_map(|at| self.at(text, at).map(|(end, value)| (at..end, value)))?;
        (self.skipped == 0 || text[..found.0.start].split_ascii_whitespace().count() <= MAX_WORDS_BEFORE)
            .then_some(found)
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
        let (is_partial, is_strftime) =
            (format.lacks() != Lacks::Nothing, matches!(format, StampFormat::Strftime { .. }));
        let (stamp, end) = self.stamps.scan(bytes, at)?;
        let value =
            stamp.value.filter(|_| text.is_char_boundary(end) && !bytes.get(end).is_some_and(u8::is_ascii_digit))?;
        let is_recent = (1_000_000_000 * SECOND..2_500_000_000 * SECOND).contains(&value);
        let is_plausible = match stamp.text {
            _ if is_partial => true,
            // A year of two digits is no year 25.
            _ if is_strftime => value > 0,
            _ if stamp.text.contains(&b':') => true,
            [_, _, _, _, b'-', ..] => at <= 1,
            _ => match self.numbers {
                Numbers::Leading => is_recent && (at < 16 || bytes[at - 1] == b'='),
                Numbers::Recent => is_recent,
                Numbers::Any => true,
            },
        };
        is_plausible.then_some((end, value))
    }

    pub fn has_date(&self) -> bool {
        self.stamps.format().lacks() != Lacks::Date
    }

    /// Declares the format, and says what speaks against it.
    pub fn declare(&self, draft: &mut Draft) {
        let Self { setting, rival, fit, .. } = self;
        let rival = rival.as_ref().map(|rival| format!("the dates can be read as {setting} or as {rival}"));
        let left_out = fit.left_out.as_ref().map(|part| format!("`{part}` is not read as a part of the stamp"));
        draft.doubts.extend(rival.into_iter().chain(left_out).map(|doubt| doubt + "; check the line `timestamps`"));
        let guess = "a bare number within the line is read as the stamp, and may be an id".to_string();
        let guess = (self.numbers == Numbers::Recent).then_some(guess);
        draft.doubts.extend(fit.fault().or(guess).map(|fault| fault + "; check that `time` is the log's clock"));
        draft.settings.extend((setting != "iso").then(|| format!("timestamps {setting}")));
    }
}

fn head(text: &str) -> &str {
    &text[..text.floor_char_boundary(MAX_START)]
}

/// Whether the digits after the seconds are a count without leading zeros, so that `:5` is 5 ms and not half a second.
/// A true fraction varies in width only because it drops the zeros at its end.
fn has_unpadded_fractions(stamps: &[&str]) -> bool {
    let fraction = pattern!("(?:^|[^0-9])[0-9]{1,2}:[0-9]{1,2}:[0-9]{1,2}[.,:]([0-9]+)");
    let all: Vec<&str> = stamps.iter().filter_map(|stamp| Some(fraction.captures(stamp)?.get(1)?.as_str())).collect();
    let widths = tally(all.iter().map(|digits| digits.len()));
    let has = |test: fn(&str) -> bool| all.iter().any(|digits| digits.len() > 1 && test(digits));
    widths.len() > 1
        && widths.iter().any(|(width, _)| width % 3 != 0)
        && has(|digits| digits.ends_with('0'))
        && !has(|digits| digits.starts_with('0'))
}
