//! From kinds of message to events: their names, their fields' names, and their templates.

use std::collections::BTreeSet;

use super::draft::{Declaration, Field, Occurs, fresh, literal, name_of, quoted};
use super::kind::{Kind, Piece};
use super::token::Sort;
use super::words::{NO_NOUNS, SMALL_WORDS, TELLING_KEYS, is_among};
use super::{is_share, pattern};

/// A hole that has its name.
struct Named<'k> {
    name: String,
    sort: Sort,
    values: &'k BTreeSet<&'k str>,
}

/// An event for each kind, whose one shape is a template. No field gets one of the names that are `taken`.
pub fn events(kinds: &[Kind], taken: &[Field]) -> Vec<Declaration> {
    // A key must have one name in all events, so a hole without a label takes that of one with the same values.
    let mut named = Vec::new();
    for kind in kinds {
        for (at, piece) in kind.pieces.iter().enumerate() {
            if let (Piece::Hole(sort, values), Some(name)) = (piece, label(kind, at)) {
                named.push(Named { name, sort: *sort, values });
            }
        }
    }
    let (mut events, words): (Vec<Declaration>, Vec<_>) = (Vec::new(), kinds.iter().map(naming_words).collect());
    for (kind, own) in kinds.iter().zip(&words) {
        let name = fresh(&event_name(kind, own, &words), |name| events.iter().any(|event| event.name == name));
        let (fields, template) = named_template(kind, taken, &mut named);
        let shape = format!("{}{}", if kind.any_case { "i" } else { "" }, quoted(&template));
        events.push(Declaration { name, fields, shapes: vec![shape] });
    }
    events
}

/// The fields and the template of a kind that stands alone.
pub fn template(kind: &Kind, taken: &[Field]) -> (Vec<Field>, String) {
    named_template(kind, taken, &mut Vec::new())
}

fn named_template<'k>(kind: &'k Kind, taken: &[Field], named: &mut Vec<Named<'k>>) -> (Vec<Field>, String) {
    let (mut fields, mut template) = (Vec::<Field>::new(), String::new());
    let labels: Vec<String> = (0..kind.pieces.len()).filter_map(|at| label(kind, at)).collect();
    let looks = kind.pieces.iter().enumerate().filter_map(|(at, piece)| match piece {
        Piece::Hole(sort, values) if label(kind, at).is_none() => Some(by_looks(kind, at, *sort, values)),
        _ => None,
    });
    let looks: Vec<String> = looks.collect();
    for (at, piece) in kind.pieces.iter().enumerate() {
        let is_taken = |name: &str| taken.iter().chain(&fields).any(|field| field.name == name);
        let is_open =
            |at: Option<usize>| at.and_then(|at| kind.pieces.get(at)).is_some_and(|piece| piece.text().is_none());
        let (name, sort) = match piece {
            Piece::Word(text) | Piece::Mark(text) => {
                template += &literal(text);
                continue;
            }
            Piece::Gap if at + 1 == kind.pieces.len() && template.ends_with(' ') => ("text".into(), Sort::Text),
            Piece::Gap
                if !is_open(at.checked_sub(1))
                    && !is_open(Some(at + 1))
                    && let Some(name) = label(kind, at) =>
            {
                (name, Sort::Text)
            }
            Piece::Hole(Sort::Time, _) if !is_taken("time") => ("time".into(), Sort::Time),
            Piece::Hole(sort, values) if !is_open(at.checked_sub(1)) => {
                let is_free = |name: &str| !is_taken(name) && !labels.iter().any(|label| label == name);
                let name = label(kind, at).unwrap_or_else(|| {
                    let twin = named.iter().find(|other| is_free(&other.name) && hold_the_same(other, *sort, values));
                    let plain = by_looks(kind, at, *sort, values);
                    let has_peer = !is_free(&plain) || looks.iter().filter(|other| **other == plain).count() > 1;
                    let own = by_neighbour(kind, at, *sort, &plain).filter(|_| has_peer).unwrap_or(plain);
                    let name = twin.map_or_else(|| fresh(&own, |name| !is_free(name)), |twin| twin.name.clone());
                    // Numbers are too often alike for a name such as `number2` to be passed on.
                    if sort.type_name().is_none() || name == own && !has_peer {
                        named.push(Named { name: name.clone(), sort: *sort, values });
                    }
                    name
                });
                (name, *sort)
            }
            _ => {
                template += if template.ends_with("{_}") { "" } else { "{_}" };
                continue;
            }
        };
        let name = fresh(&name, is_taken);
        // Before `{_}`, the shortest text would be none.
        let is_unbounded = is_open(Some(at + 1)) && sort.type_name().is_none() && sort != Sort::Text;
        template += &format!("{{{name}{}}}", if is_unbounded { ":/[^ ,]+/" } else { "" });
        let is_optional = sort.type_name().is_some() && matches!(piece, Piece::Hole(_, values) if values.contains("-"));
        fields.push(Field { name, sort, occurs: if is_optional { Occurs::Optional } else { Occurs::Once } });
    }
    (fields, template)
}

/// The name that the message itself gives to the hole at `at`, as in `job 7` and `user="ann"`.
fn label(kind: &Kind, at: usize) -> Option<String> {
    let sort = match kind.pieces[at] {
        Piece::Hole(sort, _) => sort,
        Piece::Gap => Sort::Text,
        _ => return None,
    };
    let marks = kind.pieces[..at]
        .iter()
        .rev()
        .map_while(|piece| if let Piece::Mark(mark) = piece { Some(*mark) } else { None });
    let marks: Vec<&str> = marks.collect();
    let before = kind.pieces[..at - marks.len()].last()?;
    let word = match before {
        Piece::Hole(Sort::Address, _) if sort == Sort::Int && [":", ":]", " ,'"].contains(&&*marks.concat()) => {
            return Some("port".into());
        }
        _ if marks.starts_with(&[" ", "=", " ", ")"]) => return Some("result".into()),
        _ if marks.is_empty() || marks.iter().any(|mark| !" :=#\"'[<".contains(mark)) => return None,
        Piece::Word("is" | "was") => kind.word_before(at - marks.len() - 1)?,
        _ => before.word()?,
    };
    // As in `keys expired: 3`.
    let is_tally = marks.contains(&":") && sort.type_name().is_some() && kind.word_after(at).is_none();
    let is_noun = word.len() > 1
        && !is_among(word, SMALL_WORDS)
        && !is_among(word, NO_NOUNS)
        && (!word.ends_with("ed") && !word.ends_with("ing") || is_tally)
        && !word.contains('-');
    let is_key = marks.contains(&"=");
    let is_quoted = matches!(kind.pieces[..at - marks.len()], [.., Piece::Mark("\"" | "'"), _]);
    // A message's only word says what has happened, as in `open report.txt`.
    let is_verb = kind.words().nth(1).is_none()
        || !word.contains(char::is_lowercase) && (word == last_word(kind) || is_quoted) && !marks.contains(&":");
    let name = name_of(word, "value");
    (is_key || is_noun && !is_verb).then(|| if name == "time" { "time_value".into() } else { name })
}

fn last_word<'a>(kind: &Kind<'a>) -> &'a str {
    kind.words().last().unwrap_or_default()
}

fn hold_the_same(other: &Named, sort: Sort, values: &BTreeSet<&str>) -> bool {
    let shared = values.iter().filter(|value| other.values.contains(**value)).count();
    // Small numbers are alike by chance.
    let is_enough = shared >= if sort.type_name().is_some() { 3 } else { 1 };
    let is_close = match sort.type_name() {
        Some(_) => is_share(shared, 70, values.len().max(other.values.len())),
        None => is_share(shared, 50, values.len().min(other.values.len())),
    };
    // A result may be anything, and its name tells nothing of another hole.
    other.name != "result" && other.sort.type_name() == sort.type_name() && is_enough && is_close
}

/// A name for a hole that has no label.
fn by_looks(kind: &Kind, at: usize, sort: Sort, values: &BTreeSet<&str>) -> String {
    // `job-7` and `job-8` are jobs.
    let stems = values
        .iter()
        .map(|value| Some(pattern!("^([A-Za-z]+)[-_:]?[0-9][-_:0-9]*$").captures(value)?.get(1)?.as_str()));
    let stem = stems.reduce(|one, other| one.filter(|_| one == other)).flatten().filter(|stem| !is_among(stem, "time"));
    let unit = kind.word_after(at).filter(|word| word.ends_with('s') && !is_among(word, SMALL_WORDS));
    let most = |pattern: &regex::Regex| {
        is_share(values.iter().filter(|value| pattern.is_match(value)).count(), 70, values.len())
    };
    let name = match (sort, unit, stem) {
        _ if matches!(kind.pieces[..at], [.., Piece::Mark("HTTP/")]) => "version",
        (Sort::Int | Sort::Float, Some(unit), _) => unit,
        (Sort::Int | Sort::Float, ..) if matches!(kind.pieces[at + 1..], [Piece::Mark("%"), ..]) => "percent",
        (Sort::Id, ..) if most(pattern!("[0-9]{2}:[0-9]{2}:[0-9]{2}")) => "when",
        (Sort::Id, ..) if most(pattern!("^[-0-9]+(/[-0-9]+)+$")) => "numbers",
        (Sort::Name, ..) if kind.word_before(at).is_some_and(|cue| is_among(cue, "by for")) => "user",
        (Sort::Id, _, Some(stem)) => stem,
        (Sort::Id, ..) if most(pattern!(r"^(v?[0-9]+(:[0-9]+)?[.-][0-9]\S*|<none>)$")) => "version",
        (Sort::Id, ..) if most(pattern!(r"^\S+@\S+$")) => "address",
        (Sort::Int | Sort::Float, ..) => "number",
        (Sort::Bool, ..) => "flag",
        (Sort::Duration, ..) => "took",
        (Sort::Time, ..) => "when",
        (Sort::Address, ..) => "address",
        (Sort::Path, ..) => "path",
        (Sort::Name, ..) => "name",
        (Sort::Id, ..) => "id",
        (Sort::Text, ..) => "text",
    };
    name_of(name, "value")
}

/// A name that tells a hole from others that look as `plain` as it does: `removed` in `2 added, 3 removed`, and `to_path`
/// in `from /a to /b`.
fn by_neighbour(kind: &Kind, at: usize, sort: Sort, plain: &str) -> Option<String> {
    let is_full = |word: &&str| word.len() > 1 && !is_among(word, SMALL_WORDS);
    let counted = kind.word_after(at).filter(|word| matches!(sort, Sort::Int | Sort::Float) && is_full(word));
    let start = at - usize::from(matches!(kind.pieces[..at], [.., Piece::Mark("\"" | "'" | "(" | "[")]));
    let before = kind.word_before(start).filter(|word| is_full(word) || is_among(word, "from to into by after before"));
    // In `sent 2 lost 3`, each word goes with the number after it.
    let is_row = before.is_some() && matches!(kind.pieces.get(at + 4), Some(Piece::Hole(..)));
    let name = match counted.filter(|_| !is_row).or(before.filter(is_full)) {
        Some(word) if plain == "number" => word.into(),
        _ => format!("{} {plain}", before?),
    };
    Some(name_of(&name, plain)).filter(|name| name != "time")
}

/// The first words of a kind, and as many more as tell it from the others.
fn event_name(kind: &Kind, own: &[String], all: &[Vec<String>]) -> String {
    let mut len = 2;
    // "job 7 started" is more than "job".
    let leading =
        kind.pieces.iter().map_while(|piece| piece.text().filter(|text| *text == " " || piece.word().is_some()));
    len = len.max(leading.filter(|text| *text != " ").take_while(|word| !is_among(word, SMALL_WORDS)).count().min(3));
    len += usize::from(own.get(len).is_some_and(|word| is_among(word, "in out up down on off")));
    let mut words: Vec<&String> = own.iter().take(len).collect();
    for other in all.iter().filter(|other| *other != own && other.iter().take(len).eq(own.iter().take(len))) {
        if words.iter().all(|word| other.contains(word)) {
            words.extend(own.iter().find(|word| !other.contains(word)));
        }
    }
    name_of(&words.into_iter().cloned().collect::<Vec<_>>().join(" "), "line")
}

fn naming_words(kind: &Kind) -> Vec<String> {
    let is_key = |at: usize| matches!(kind.pieces.get(at + 1), Some(Piece::Mark("=")));
    if kind.is_call() {
        let words = kind.words().take(1).chain(kind.words().skip(1).last().filter(|_| kind.is_broken_off()));
        return words.map(|word| name_of(word, "")).collect();
    }
    let words = kind.pieces.iter().enumerate().filter_map(|(at, piece)| Some((is_key(at), piece.word()?)));
    let is_particle = |word: &str| is_among(word, "in on") && kind.pieces.last().and_then(Piece::word) == Some(word);
    let words: Vec<_> =
        words.filter(|(_, word)| word.len() > 1 && (!is_among(word, SMALL_WORDS) || is_particle(word))).collect();
    let has_plain = words.iter().any(|word| !word.0);
    let mut seen = BTreeSet::new();
    let chosen = words.iter().filter(|(is_key, word)| !is_key || !has_plain && !is_among(word, TELLING_KEYS));
    chosen
        .filter(|(_, word)| seen.insert(word.to_lowercase()))
        .map(|(_, word)| name_of(word, "").trim_end_matches('_').to_string())
        .filter(|word| !word.is_empty())
        .collect()
}
