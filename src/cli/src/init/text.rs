//! The draft for a log of free text.

use super::draft::{Declaration, Draft, Field};
use super::read::{Sample, Trial};
use super::stamps::Finder;
use super::token::Sort;
use super::{is_share, kinds, names, pattern, prefix, stamps};

/// The prefix is worked out from no more lines than this, spread over the sample.
const MAX_LINES: usize = 5000;

pub fn draft(sample: &Sample) -> Result<Draft, String> {
    let (mut draft, all): (_, Vec<_>) = (Draft::default(), sample.lines().collect());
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

    let with_clock: Vec<&str> = starts.iter().copied().filter(|line| stamps::clock().is_match(line)).collect();
    let mut finder = uptime(&starts).or_else(|| Finder::best(&starts, 40)).or_else(|| Finder::best(&with_clock, 50));
    finder.iter().for_each(|finder| finder.declare(&mut draft));
    let places = starts.iter().map(|&line| (line, finder.as_mut().and_then(|finder| Some(finder.find(line)?.0))));
    // A stamp that ends its line, or has many words before it, is part of the message.
    let leads = |(line, place): &(&str, Option<std::ops::Range<usize>>)| {
        place.as_ref().is_some_and(|place| {
            place.end + 2 < line.len() && line[..place.start].split_ascii_whitespace().count() <= 4
        })
    };
    let stamped: Vec<_> = places.filter(leads).collect();
    let is_access_log = starts.iter().filter(|line| pattern!(r#"^\S+ \S+ \S+ \[[^\]]+\] ""#).is_match(line)).count();
    draft.prefix = match is_share(stamped.len(), 40, starts.len()) {
        true if is_share(is_access_log, 90, stamped.len()) => {
            Some(declared("", &ACCESS_PREFIX, "\"{client} {_} {user} [{time}] \""))
        }
        true => prefix::find(&stamped),
        false => prefix::find(&starts.iter().map(|&line| (line, None)).collect::<Vec<_>>()),
    };

    // The prefix itself says what is left of each line. One that fits few of them is worse than none.
    draft.events = vec![declared("line", &[("message", Sort::Text)], "\"{message}\"")];
    let mut records = Trial::run(&draft, sample)?.records;
    if !is_share(records.events.len(), 25, flush.len()) && draft.prefix.take().is_some() {
        records = Trial::run(&draft, sample)?.records;
    }
    if records.skipped.iter().any(|record| is_indented(&record.as_str())) {
        draft.remarks.push(
            "// Indented lines are skipped. This would join them to their record, whose template must then end in {_}:"
                .into(),
        );
        draft.remarks.push("// continuation \" {_}\"".into());
    }
    let mut messages: Vec<&str> =
        records.events.iter().filter_map(|record| Some(&**record.event.fields.last()?)).collect();
    let requests = requests(&mut messages);
    if requests.is_some() || !messages.is_empty() {
        draft.events = names::events(&kinds::find(&messages, finder.as_mut()), draft.prefix_fields());
        draft.events.retain(|event| requests.is_none() || event.name != "request");
        draft.events.splice(..0, requests);
    }
    Ok(draft)
}

const ACCESS_PREFIX: [(&str, Sort); 3] = [("time", Sort::Time), ("client", Sort::Text), ("user", Sort::Text)];

fn declared(name: &str, fields: &[(&str, Sort)], shape: &str) -> Declaration {
    let fields = fields.iter().map(|&(name, sort)| Field { name: name.into(), sort }).collect();
    Declaration { name: name.into(), fields, shapes: vec![shape.into()], ..Declaration::default() }
}

/// The seconds since a start, as the kernel and simulators write them: a fraction at the start of each line, never less
/// than the one before.
fn uptime(lines: &[&str]) -> Option<Finder> {
    let numbers =
        lines.iter().filter_map(|line| pattern!(r"^\[? *([0-9]{1,8}\.[0-9]+)[\]:]?\s").captures(line)?[1].parse().ok());
    let numbers: Vec<f64> = numbers.collect();
    let rising = numbers.windows(2).filter(|pair| pair[0] <= pair[1]).count();
    is_share(rising, 90, lines.len() - 1).then(|| Finder::of_numbers("seconds"))
}

/// Takes the requests of a web server's access log out of `messages`. Their parts have names that no line spells out.
fn requests(messages: &mut Vec<&str>) -> Option<Declaration> {
    let request = pattern!(r#"^"[A-Z]+ \S+ HTTP/[0-9.]+" [0-9]{3} [-0-9]"#);
    if !is_share(messages.iter().filter(|message| request.is_match(message)).count(), 50, messages.len()) {
        return None;
    }
    messages.retain(|message| !request.is_match(message));
    let fields = [("method", Sort::Text), ("path", Sort::Text), ("status", Sort::Int), ("bytes", Sort::Int)];
    let mut event = declared("request", &fields, r#"'"{method} {path} HTTP/{_}" {status} {bytes}{_}'"#);
    event.shapes.push(r#"'"{method} {path} HTTP/{_}" {status} -{_}' with bytes = 0"#.into());
    Some(event)
}
