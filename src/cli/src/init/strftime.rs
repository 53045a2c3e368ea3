//! Derives the strftime formats that a line's timestamp could have, from the text around its time of day.

use std::ops::Range;
use std::sync::LazyLock;

use regex::Regex;
use tracemon_runtime::read::{Lacks, is_stamp_part, zone_named};

use super::pattern;

pub const WEEKDAY: &str = "(?:Mon|Tue|Wed|Thu|Fri|Sat|Sun)";
pub const MONTH: &str = "(?i:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)";
const YEAR: &str = "(?:19|20)[0-9]{2}";

/// The ways to write a date, each with the formats that it may stand for, the likeliest first. In a pattern, `Y` is a
/// year, `N` a number of one or two digits, and `B` and `F` are a month's short and full name.
const DATES: [(&str, &[&str]); 17] = [
    ("Y年N月N日", &["%Y年%m月%d日"]),
    ("Y([-/._ ])N([-/._ ])N", &["%Y${1}%m${2}%d"]),
    ("Y([-/. ])B([-/. ])N", &["%Y${1}%b${2}%d"]),
    (r"N\.( ?)N\.( ?)Y", &["%d.${1}%m.${2}%Y"]),
    ("N([-/])N([-/])Y", &["%m${1}%d${2}%Y", "%d${1}%m${2}%Y"]),
    ("N([-/. ]?)B([-/. ]?)Y", &["%d${1}%b${2}%Y"]),
    (r"N(\.?) F Y", &["%d${1} %B %Y"]),
    ("B +N(,?) Y", &["%b %e${1} %Y"]),
    ("F +N(,?) Y", &["%B %e${1} %Y"]),
    ("N([-/.])N([-/.])N", &["%y${1}%m${2}%d", "%m${1}%d${2}%y", "%d${1}%m${2}%y"]),
    ("N([-/])B([-/])N", &["%d${1}%b${2}%y"]),
    ("Y[0-9]{4}", &["%Y%m%d"]),
    (r"\b[0-9]{6}", &["%y%m%d"]),
    ("B +N", &["%b %e"]),
    ("N([-/ ])B", &["%d${1}%b"]),
    (r"(?:[0-9]{2}([-.])[0-9]{2}|N(/)N)(\.?)", &["%m${1}${2}%d${3}", "%d${1}${2}%m${3}"]),
    // glog has a letter for the level before its date. Without it, four digits are more likely a process id.
    ("^[A-Z][0-9]{4}", &["%m%d"]),
];

/// Where `text` has what looks like a time of day. Without colons, that needs a date before it.
pub fn clocks(text: &str) -> impl Iterator<Item = Range<usize>> {
    let clock = pattern!(format!(
        r"(?x) (?: (?:^|[^0-9A-SU-Za-z.]) ((?:[01]?[0-9]|2[0-4]) : (?:[0-5]?[0-9]:[0-6]?[0-9]|[0-5][0-9]))
                 | (?:[0-9]{{6}}|{YEAR}[-/._][0-9]{{2}}[-/._][0-9]{{2}}|\.{YEAR}) [\ T_-] ([0-9]{{6}}|[0-9]{{2}}[-.][0-9]{{2}}[-.][0-9]{{2}})
                 | ^{YEAR}[0-9]{{4}} ([0-9]{{6}})
               ) (?:[^0-9]|$)"
    ));
    clock.captures_iter(text).filter_map(|found| Some(found.iter().skip(1).flatten().next()?.range()))
}

/// The formats of a stamp in `text` that has its time of day at `clock`: with and without each part around that.
pub fn formats(text: &str, clock: Range<usize>) -> Vec<String> {
    let (before, time, after) = (&text[..clock.start], &text[clock.clone()], &text[clock.end..]);
    let base = match time.chars().find(|c| !c.is_ascii_digit()) {
        Some(':') if time.matches(':').count() == 1 => "%H:%M".into(),
        Some(mark) => format!("%H{mark}%M{mark}%S"),
        None => "%H%M%S".into(),
    };
    let mut dates = dates(before);
    dates.extend((base == "%H:%M:%S").then(String::new));
    let digits = pattern!("^[.,:][0-9]{1,9}").find(after).map_or("", |found| found.as_str());
    let mut fractions = vec![String::new()];
    if base.ends_with('S') {
        fractions.push("%.f".into());
        fractions.extend(digits.get(..1).filter(|mark| *mark != ".").map(|mark| format!("{mark}%f")));
    }
    let mut formats = Vec::new();
    for date in &dates {
        let lacks_year = date.contains("%b") && !date.contains(['Y', 'y']);
        for ending in endings(&after[digits.len()..], lacks_year) {
            let base = if ending.contains("%p") { base.replace('H', "I") } else { base.clone() };
            formats.extend(fractions.iter().map(|fraction| format!("{date}{base}{fraction}{ending}")));
        }
    }
    formats
}

/// The formats of the date that ends `before`, with the marks between it and the time of day.
fn dates(before: &str) -> Vec<String> {
    static PATTERNS: LazyLock<[Regex; DATES.len()]> = LazyLock::new(|| {
        DATES.map(|(date, _)| {
            let date = date.replace('Y', YEAR).replace('N', "[0-9]{1,2}").replace('B', MONTH);
            let date = date.replace('F', &format!("{MONTH}[a-z]*"));
            Regex::new(&format!(r"{date}(?<joint>[-_ \t:,|@/\[\]]{{0,3}}|T| at )$")).expect("a valid pattern")
        })
    });
    let mut dates = Vec::new();
    for (pattern, (_, formats)) in PATTERNS.iter().zip(DATES) {
        let Some(found) = pattern.captures(before) else { continue };
        let joint = pattern!("[ \t]+").replace_all(&found["joint"], " ");
        let weekday = pattern!(format!(r"\b{WEEKDAY}([a-z]*)(,?) +$"))
            .captures(&before[..found.get_match().start()])
            .map(|day| format!("%{}{} ", if day[1].is_empty() { 'a' } else { 'A' }, &day[2]));
        for format in formats {
            let mut date = weekday.clone().unwrap_or_default();
            found.expand(format, &mut date);
            dates.push(date + &joint);
        }
    }
    dates
}

/// The formats of what may follow the seconds: nothing, and then one more each of AM or PM, a zone and a year.
fn endings(mut after: &str, lacks_year: bool) -> Vec<String> {
    let part = pattern!(format!(
        r"^( ?)(?:(?<p>[AP]M|[ap]m)|(?<z>[+-][0-9]{{4}})|(?<Z>[+-][0-9]{{2}}(?::[0-9]{{2}})?|[A-Z][a-z]+(?:/[A-Za-z_]+)+|[A-Z]{{3,5}}|Z)|(?<Y>{YEAR}))\b"
    ));
    let mut endings = vec![String::new()];
    while let Some(found) = part.captures(after) {
        let (last, word) = (&endings[endings.len() - 1], found[0].trim_start());
        let is_new = |letter: &&str| match *letter {
            "Y" => lacks_year && !last.contains('Y'),
            "p" => last.is_empty(),
            _ => !last.contains(['z', 'Z']) && is_zone(word),
        };
        let letter = ["p", "z", "Z", "Y"].into_iter().find(|letter| found.name(letter).is_some());
        let Some(letter) = letter.filter(is_new) else { break };
        endings.push(format!("{last}{}%{letter}", &found[1]));
        after = &after[found[0].len()..];
    }
    endings
}

/// Whether `%Z` reads `word`: an offset, an abbreviation, or the name of a place.
pub fn is_zone(word: &str) -> bool {
    let is_short = pattern!("^(?:[+-][0-9]{2}(?::?[0-9]{2})?|[A-Z]{3,5}|Z)$").is_match(word);
    is_short && is_stamp_part(word.as_bytes()) || word.contains('/') && zone_named(word).is_some()
}

/// The text near the stamp at `place` that looks like a part of it: a date, a year, a time of day, a fraction or an offset.
pub fn left_out(text: &str, place: Range<usize>, lacks: Lacks) -> Option<&str> {
    let (before, stamp, after) = (&text[..place.start], &text[place.clone()], &text[place.end..]);
    let date = pattern!(format!(
        r"(?:^|[^\w./-])([0-9]{{1,4}}[-/.][0-9]{{1,2}}[-/.][0-9]{{2,4}}|{YEAR}[01][0-9][0-3][0-9]|{MONTH}[a-z]*\.? +[0-9]{{1,2}})(?:$|[^\w./-])"
    ));
    let found = if !stamp.contains(':') {
        pattern!(r"^\W{1,3}(?:\S+ +)?([0-9]{1,2}:[0-9]{2}:[0-9]{2})").captures(after).filter(|_| stamp.contains('-'))
    } else {
        let rest = pattern!(r"^([.,:][0-9]+| ?[AaPp]\.?[Mm]\b| ?(?:GMT|UTC)?[+-][0-9]{2}:?[0-9]{2}\b)").captures(after);
        let number = || pattern!(r"(?:^|[^\w.])([0-9]{1,4}[-/.][0-9]{1,3})\W{1,3}$").captures(before);
        let near = &text[..text.floor_char_boundary(place.end + 24)];
        let year = pattern!(format!(r"(?:^|[\s\[(])({YEAR})(?:$|[\s\])年,])"));
        // Further on, such a number is more likely a process id.
        let year = || {
            year.captures(before)
                .or_else(|| year.captures(&after[..after.floor_char_boundary(6)]).filter(|_| !after.starts_with("  ")))
        };
        let full_date = || date.captures(before).filter(|found| pattern!(YEAR).is_match(&found[1]));
        rest.or_else(|| date.captures(near).or_else(number).filter(|_| lacks == Lacks::Date))
            .or_else(|| year().or_else(full_date).filter(|_| lacks != Lacks::Nothing))
    };
    Some(found?.get(1)?.as_str().trim())
}
