//! The draft for a log of free text.

use super::cell::MAX_CELLS;
use super::draft::{Declaration, Draft, Field};
use super::prefix::Stamped;
use super::read::{Sample, Trial};
use super::stamps::{Finder, MAX_WORDS_BEFORE};
use super::strftime::clocks;
use super::table::{Table, record_start};
use super::token::Sort;
use super::{access, is_share, keyed, kinds, names, pattern, prefix, tally};

/// The prefix is worked out from no more lines than this, spread over the sample.
const MAX_LINES: usize = 5000;

pub fn draft(sample: &Sample) -> Result<Draft, String> {
    let (mut draft, all): (_, Vec<_>) = (Draft::of(sample), sample.lines().collect());
    let mut lines: Vec<&str> = all.iter().map(|line| &**line).collect();
    if (1..lines.len()).contains(&lines.iter().filter(|line| line.trim_ascii_start().starts_with('#')).count()) {
        draft.settings.push("ignore \"#{_}\"".into());
        lines.retain(|line| !line.trim_ascii_start().starts_with('#'));
    }
    let is_indented = |line: &&str| line.starts_with([' ', '\t']);
    let flush: Vec<&str> = lines.iter().copied().filter(|line| !is_indented(line)).collect();
    let starts = if is_share(flush.len(), 5, lines.len()) { &flush } else { &lines };
    let starts: Vec<&str> =
        starts.iter().step_by(starts.len().div_ceil(MAX_LINES)).map(|line| line.trim_ascii_start()).collect();

    let heads = heads(&starts);
    let starts = heads.as_ref().unwrap_or(&starts);
    let with_clock: Vec<&str> = starts.iter().copied().filter(|line| clocks(line).next().is_some()).collect();
    let mut finder = uptime(starts).or_else(|| Finder::best(starts, 40)).or_else(|| Finder::best(&with_clock, 50));
    let mut stamped = finder.as_mut().map_or(Vec::new(), |finder| in_headers(finder, starts, heads.is_some()));
    if !is_share(stamped.len(), 40, starts.len())
        && let Some(mut late) = Finder::of_late_counts(starts)
        && let found = in_headers(&mut late, starts, heads.is_some())
        && is_column(&found, starts.len())
    {
        (finder, stamped) = (Some(late), found);
    }
    finder.iter().for_each(|finder| finder.declare(&mut draft));
    if has_two_counts(&stamped) {
        draft
            .doubts
            .push("lines have two numbers that can be read as a stamp; check that `time` is the log's clock".into());
    }
    draft.prefix = match is_share(stamped.len(), 40, starts.len()) {
        true => access::prefix(starts).or_else(|| prefix::find(&stamped, heads.is_some())),
        false => prefix::find(&starts.iter().map(|&line| (line, None)).collect::<Vec<_>>(), heads.is_some()),
    };

    // The prefix itself says what is left of each line. One that fits few of them is worse than none.
    draft.events = vec![Declaration {
        name: "line".into(),
        fields: vec![Field::new("message", Sort::Text)],
        shapes: vec!["\"{message}\"".into()],
    }];
    let mut records = Trial::run(&draft, sample)?.records;
    if !is_share(records.events.len(), 25, flush.len()) && draft.prefix.take().is_some() {
        records = Trial::run(&draft, sample)?.records;
    }
    let mut messages: Vec<&str> =
        records.events.iter().filter_map(|record| Some(&**record.event.fields.last()?)).collect();
    if let Some(table) = heads.and_then(|_| Table::keyed(&Sample::of(messages.join("\n")))) {
        draft.events.clear();
        return Ok(keyed::draft(&table, draft));
    }
    if records.skipped.iter().any(|record| is_indented(&record.as_str())) {
        draft.remarks.push(
            "// Indented lines are skipped. This would join them to their record, whose template must then end in {_}:"
                .into(),
        );
        draft.remarks.push("// continuation \" {_}\"".into());
    }
    let requests = access::requests(&mut messages, draft.prefix_fields());
    if requests.is_some() || !messages.is_empty() {
        draft.events = names::events(&kinds::find(&messages, finder.as_mut()), draft.prefix_fields());
        draft.events.retain(|event| requests.is_none() || event.name != "request");
        draft.events.splice(..0, requests);
    }
    Ok(draft)
}

/// The lines whose stamp is in their header, each with its place. A stamp that ends its line is part of the message,
/// unless the lines `are_heads` of records. So is one with many words before it, unless it makes a column.
fn in_headers<'a>(finder: &mut Finder, lines: &[&'a str], are_heads: bool) -> Vec<Stamped<'a>> {
    let found = lines.iter().filter_map(|&line| Some((line, finder.find(line)?.0)));
    let found = found.filter(|(line, place)| are_heads || place.end + 2 < line.len());
    let mut found: Vec<Stamped> = found.map(|(line, place)| (line, Some(place))).collect();
    let most = if is_column(&found, lines.len()) { MAX_CELLS } else { MAX_WORDS_BEFORE };
    found.retain(|line| around(line).0.split_ascii_whitespace().count() <= most);
    found
}

/// Whether nearly all of so many `lines` have their stamp after the same number of words, and the messages follow it:
/// more different words stand after the stamps than before them.
fn is_column(found: &[Stamped], lines: usize) -> bool {
    let (before, after): (Vec<&str>, Vec<&str>) = found.iter().map(around).unzip();
    let places = tally(before.iter().map(|text| text.split_ascii_whitespace().count()));
    let variety = |texts: &[&str]| {
        let words = texts.iter().flat_map(|text| text.split_ascii_whitespace());
        tally(words.filter(|word| word.chars().all(char::is_alphabetic))).len()
    };
    places.first().is_some_and(|place| is_share(place.1, 80, lines)) && variety(&after) > variety(&before)
}

/// Whether the stamps are bare numbers, and another count since 1970 follows nearly all of them. Either may be an id.
fn has_two_counts(stamped: &[Stamped]) -> bool {
    let is_bare = |(line, place): &Stamped| place.clone().is_some_and(|place| line[place].parse::<u64>().is_ok());
    let rests: Vec<&str> = stamped.iter().map(|line| around(line).1).collect();
    stamped.iter().all(is_bare) && Finder::of_late_counts(&rests).is_some()
}

/// The text before a line's stamp, and the text after it.
fn around<'a>((line, place): &Stamped<'a>) -> (&'a str, &'a str) {
    place.as_ref().map_or(("", line), |place| (&line[..place.start], &line[place.end..]))
}

/// The text before the record, if nearly every line has the same number of words and then a JSON or logfmt record.
fn heads<'a>(lines: &[&'a str]) -> Option<Vec<&'a str>> {
    let heads: Vec<&str> = lines.iter().filter_map(|line| Some(&line[..record_start(line)?])).collect();
    let (words, count) = *tally(heads.iter().map(|head| head.split_ascii_whitespace().count())).first()?;
    (words > 0 && is_share(count, 90, lines.len())).then_some(heads)
}

/// The seconds since a start, as the kernel and simulators write them: a fraction at the start of each line, never less
/// than the one before.
fn uptime(lines: &[&str]) -> Option<Finder> {
    let number = |line: &&str| {
        let found = pattern!(r"^\[? *([0-9]{1,8}\.[0-9]+)[\]:]?\s+").captures(line)?;
        // Before a time of day, such a number is a month and a day.
        found[1].parse().ok().filter(|_| clocks(line).next().is_none_or(|clock| clock.start != found[0].len()))
    };
    let numbers: Vec<f64> = lines.iter().filter_map(number).collect();
    let rising = numbers.windows(2).filter(|pair| pair[0] <= pair[1]).count();
    is_share(rising, 90, lines.len() - 1).then(|| Finder::of_numbers("seconds", lines))
}
