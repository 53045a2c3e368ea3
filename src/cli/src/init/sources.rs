//! The draft for several logs: a `source` for each, the field that they share, and a rule across two of them.

use std::collections::{BTreeMap, HashMap};

use tracemon_compiler::automata::Type;
use tracemon_runtime::read::Zones;
use tracemon_runtime::value::{DAY, SECOND, Value};

use super::draft::{fresh, name_of, remark};
use super::read::{Event, Record, compiled};
use super::rule::{commented, rounded_up};
use super::{ADVICE, Log, is_share, tally};

pub fn write(mut logs: Vec<Log>, warnings: &mut Vec<String>) -> Result<String, String> {
    if let Some(log) = logs.iter().find(|log| !log.draft.has_clock()) {
        return Err(format!("several logs are merged by their stamps, but none were found in {}", log.trace.name));
    }
    let names = name_all(&mut logs);
    let mut zones = Zones::default();
    logs.iter().for_each(|log| zones.add(log.trial.records.zones));
    let conflict = zones.conflict(true);
    warnings.extend(conflict.iter().map(|conflict| format!("for `tracemon check`: {conflict}")));

    let traces = names.iter().zip(&logs).map(|(name, log)| format!(" {name}={}", remark(&log.trace.name)));
    let zone = if conflict.is_some() { " --timezone ZONE" } else { "" };
    let mut text = format!(
        "// A first draft for {} logs, with a source for each and its events.\n{ADVICE}// To check them: tracemon check FILE{}{zone}\n",
        logs.len(),
        traces.collect::<String>()
    );
    for (name, log) in names.iter().zip(&logs) {
        let body = log.draft.explained(&log.trial);
        let body: String =
            body.trim_start().lines().map(|line| format!("  {line}").trim_end().to_string() + "\n").collect();
        text += &format!("\n// For {}\nsource {name} {{\n{body}}}\n", log.summary());
    }
    compiled(text.clone()).map_err(|cause| format!("cannot make one draft for these logs: {cause}"))?;

    let fields: Vec<Vec<Values>> = logs.iter().map(Values::all_of).collect();
    let pairs = (0..logs.len()).flat_map(|second| (0..second).map(move |first| [first, second]));
    let mut shared: Vec<_> =
        pairs.filter_map(|pair| Some((pair, most_shared(&fields[pair[0]], &fields[pair[1]])?))).collect();
    shared.sort_by_key(|(_, (count, _))| std::cmp::Reverse(*count));
    let said = shared.iter().map(|([first, second], (count, [one, other]))| {
        format!(
            "`{}` of {} and `{}` of {} share {count} values.\n",
            one.name, names[*first], other.name, names[*second]
        )
    });
    let mut advice: String = said.collect();
    match shared.first() {
        Some((pair, (_, fields))) => advice += &rule(pair.map(|at| &logs[at]), *fields).unwrap_or_default(),
        None => {
            advice += "No field has the same values in two of the samples. A rule across logs needs one as its key."
        }
    }
    Ok(text + &commented(&advice))
}

/// Names each source after its file, and gives events of different sources different names.
fn name_all(logs: &mut [Log]) -> Vec<String> {
    let mut sources: Vec<String> = Vec::new();
    for log in logs.iter() {
        let name = name_of(log.trace.origin.split('.').next().unwrap_or_default(), "log");
        sources.push(fresh(&name, |name| sources.iter().any(|other| other == name)));
    }
    let all = tally(logs.iter().flat_map(|log| &log.draft.events).map(|event| event.name.clone()));
    let mut taken: HashMap<String, usize> = all.into_iter().collect();
    for (source, log) in sources.iter().zip(logs) {
        for event in &mut log.draft.events {
            if taken[&event.name] > 1 {
                event.name = fresh(&format!("{source}_{}", event.name), |name| taken.contains_key(name));
                taken.insert(event.name.clone(), 1);
            }
        }
    }
    sources
}

/// A field of one log that could be a key, with the records that have each of its values.
struct Values<'l> {
    name: &'l str,
    is_number: bool,
    records: BTreeMap<&'l str, Vec<&'l Record<Event>>>,
}

impl<'l> Values<'l> {
    fn all_of(log: &'l Log) -> Vec<Self> {
        let mut all = BTreeMap::<_, BTreeMap<_, Vec<_>>>::new();
        for record in &log.trial.records.events {
            for (field, value) in log.trial.program.events[record.event.kind].fields.iter().zip(&record.event.fields) {
                if matches!(field.ty, Type::Int | Type::Str) && !["", "-"].contains(&&**value) {
                    let own = all.entry((field.name.as_str(), field.ty == Type::Int)).or_default();
                    own.entry(value.as_str()).or_default().push(record);
                }
            }
        }
        all.into_iter().map(|((name, is_number), records)| Self { name, is_number, records }).collect()
    }
}

/// The field of each log with which the two share the most values, and how many those are.
fn most_shared<'v, 'l>(first: &'v [Values<'l>], second: &'v [Values<'l>]) -> Option<(usize, [&'v Values<'l>; 2])> {
    let pairs = first.iter().flat_map(|one| second.iter().map(move |other| [one, other]));
    let counted = pairs.filter(|[one, other]| one.is_number == other.is_number).filter_map(|[one, other]| {
        let count = one.records.keys().filter(|value| other.records.contains_key(*value)).count();
        let sizes = [one.records.len(), other.records.len()];
        // Numbers are alike by chance, unless nearly all of both are.
        let is_enough = match one.is_number && one.name != other.name {
            true => count >= 3 && is_share(count, 70, sizes[0].max(sizes[1])),
            false => count >= 2 && is_share(count, 30, sizes[0].min(sizes[1])),
        };
        is_enough.then_some((count, [one, other]))
    });
    counted.max_by_key(|(count, [one, other])| (*count, !one.is_number, one.name == other.name))
}

/// A rule that holds the two kinds of event together that most often have the same value.
fn rule(logs: [&Log; 2], fields: [&Values; 2]) -> Option<String> {
    let mut pairs = BTreeMap::<[usize; 2], Vec<[i64; 2]>>::new();
    for (value, ones) in &fields[0].records {
        let firsts = |records: &[&Record<Event>]| -> BTreeMap<usize, i64> {
            records.iter().rev().filter_map(|record| Some((record.event.kind, record.stamp?))).collect()
        };
        let others = firsts(fields[1].records.get(value).map_or(&[], |records| records));
        for (kind, stamp) in firsts(ones) {
            others.iter().for_each(|(&other, &at)| pairs.entry([kind, other]).or_default().push([stamp, at]));
        }
    }
    let (kinds, stamps) = pairs.into_iter().rev().max_by_key(|(_, stamps)| stamps.len())?;
    // A stamp without a fraction may stand for any moment of its second.
    let end = |stamp: i64| if stamp % SECOND == 0 { stamp.saturating_add(SECOND - 1) } else { stamp };
    // Whole days do not count, since a stamp that lacks its year has been given any.
    let lead = |[one, other]: &[i64; 2]| (end(*other) % DAY - end(*one) % DAY + DAY / 2).rem_euclid(DAY) - DAY / 2;
    let opener = usize::from(stamps.iter().map(|pair| lead(pair).signum()).sum::<i64>() < 0);
    let mut gaps: Vec<i64> = stamps.iter().map(|pair| lead(pair).abs()).collect();
    gaps.sort_unstable();
    let (key, name) = (fields[opener].name, |side: usize| &logs[side].draft.events[kinds[side]].name);
    let (closer, field) = (name(1 - opener), fields[1 - opener].name);
    let argument = if field == key { String::new() } else { format!("({field}: {key})") };
    // Logs in different zones would give a deadline of hours.
    let usual = gaps[gaps.len() * 9 / 10];
    let within = (usual < 900 * SECOND).then(|| format!(" within {}", Value::Duration(rounded_up(usual))));
    let sentence = format!("after {} expect {closer}{argument}{}", name(opener), within.unwrap_or_default());
    Some(format!(
        "A rule to start from, which the samples suggest.\n\nrule {closer}_follows per {key} {{\n  {sentence}\n}}"
    ))
}
