//! How data travels between the steps: in postcard's format.
//!
//! The runtime does not depend on serde, so its types are described here. Each description fails to compile once its
//! type gains a field.

use postcard::ser_flavors::Flavor;
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use tracemon_runtime::check::cluster::{Contents, Placed};
use tracemon_runtime::check::{Sample, Saved, Summary};
use tracemon_runtime::read::{Affects, Hidden, Zones};
use tracemon_runtime::rules::{Line, Site, Survey, Tally, TraceError, Violation};
use tracemon_runtime::value::{Float, Text, Value};

/// What a step has been given is not what the step before has made.
#[derive(Debug)]
pub struct Damaged;

impl From<Damaged> for String {
    fn from(_: Damaged) -> Self {
        "the cluster has lost, repeated or damaged some of the job's data; nothing is judged".into()
    }
}

struct Appending<'v>(&'v mut Vec<u8>);

impl Flavor for Appending<'_> {
    type Output = ();

    #[inline(always)]
    fn try_push(&mut self, byte: u8) -> postcard::Result<()> {
        self.0.push(byte);
        Ok(())
    }

    #[inline(always)]
    fn try_extend(&mut self, bytes: &[u8]) -> postcard::Result<()> {
        // Most numbers take one byte, for which a call to copy memory would be slow.
        match bytes {
            [byte] => self.0.push(*byte),
            _ => self.0.extend_from_slice(bytes),
        }
        Ok(())
    }

    fn finalize(self) -> postcard::Result<()> {
        Ok(())
    }
}

#[inline(always)]
pub(crate) fn append(value: &impl Serialize, bytes: &mut Vec<u8>) {
    postcard::serialize_with_flavor(value, Appending(bytes)).expect("each sequence has a known length");
}

pub fn encode(value: &impl Serialize) -> Vec<u8> {
    let mut bytes = Vec::new();
    append(value, &mut bytes);
    bytes
}

/// Takes a value from the start of `bytes`.
#[inline(always)]
pub(crate) fn take<'b, T: Deserialize<'b>>(bytes: &mut &'b [u8]) -> Result<T, Damaged> {
    let (value, rest) = postcard::take_from_bytes(bytes).map_err(|_| Damaged)?;
    *bytes = rest;
    Ok(value)
}

pub fn decode<'b, T: Deserialize<'b>>(mut bytes: &'b [u8]) -> Result<T, Damaged> {
    take(&mut bytes)
}

/// Declares a module for `#[serde(with)]`, which writes a value of one type as one of another.
macro_rules! through {
    ($name:ident: $own:ty => $other:ty, $there:expr, $back:expr) => {
        pub(crate) mod $name {
            use super::*;

            pub fn serialize<S: Serializer>(value: &$own, to: S) -> Result<S::Ok, S::Error> {
                let there: fn(&$own) -> $other = $there;
                there(value).serialize(to)
            }

            pub fn deserialize<'de, D: Deserializer<'de>>(from: D) -> Result<$own, D::Error> {
                let back: fn($other) -> $own = $back;
                <$other>::deserialize(from).map(back)
            }
        }
    };
}

type SiteParts = (u32, u32, u32);

fn parts(Site { rule, file, line }: Site) -> SiteParts {
    (rule, file, line)
}

fn site_of((rule, file, line): SiteParts) -> Site {
    Site { rule, file, line }
}

#[derive(Serialize, Deserialize)]
struct Member(#[serde(with = "ValueDef")] Value);

type Named = Vec<(String, Member)>;

through!(site: Site => SiteParts, |it| parts(*it), site_of);
through!(any_site: Option<Site> => Option<SiteParts>, |it| it.map(parts), |it| it.map(site_of));
through!(precedence: (Site, u64, u64) => (SiteParts, u64, u64), |it| (parts(it.0), it.1, it.2), |it| (site_of(it.0), it.1, it.2));
through!(line: Line => (usize, u64), |it| (it.trace(), it.number()), |(trace, number)| Line::new(trace, number));
through!(any_line: Option<Line> => Option<(usize, u64)>,
    |it| it.map(|line| (line.trace(), line.number())),
    |it| it.map(|(trace, number)| Line::new(trace, number)));
through!(float: Float => f64, |it| it.get(), |it| Float::new(it).unwrap_or_default());
through!(text: Text => Vec<u8>, |it| it.to_vec(), |it| Text::new(&it));
through!(members: Vec<Value> => Vec<Member>,
    |all| all.iter().cloned().map(Member).collect(),
    |all| all.into_iter().map(|it| it.0).collect());
through!(named: Vec<(String, Value)> => Named,
    |all| all.iter().cloned().map(|(name, value)| (name, Member(value))).collect(),
    |all| all.into_iter().map(|(name, value)| (name, value.0)).collect());
through!(entries: Vec<(Value, Value)> => Vec<(Member, Member)>,
    |all| all.iter().cloned().map(|(key, value)| (Member(key), Member(value))).collect(),
    |all| all.into_iter().map(|(key, value)| (key.0, value.0)).collect());
through!(zones: Zones => u8, |it| it.0, Zones);
through!(hidden: Vec<Hidden<u32>> => Vec<(u32, usize, usize)>,
    |all| all.iter().map(|it| (it.line, it.event, it.taker)).collect(),
    |all| all.into_iter().map(|(line, event, taker)| Hidden { line, event, taker }).collect());
through!(tallies: Vec<Tally> => Vec<(bool, u64, u64, bool)>,
    |all| all.iter().map(|it| (it.exercised, it.violations, it.pending, it.is_affected)).collect(),
    |all| all.into_iter().map(|it| Tally { exercised: it.0, violations: it.1, pending: it.2, is_affected: it.3, ..Tally::default() }).collect());

#[derive(Serialize, Deserialize)]
#[serde(remote = "Value")]
enum ValueDef {
    Int(i64),
    Float(#[serde(with = "float")] Float),
    Bool(bool),
    Str(#[serde(with = "text")] Text),
    Word(String),
    Time(i64),
    Duration(i64),
    Tuple(#[serde(with = "members")] Vec<Value>),
    Record(String, #[serde(with = "named")] Vec<(String, Value)>),
    Set(#[serde(with = "members")] Vec<Value>),
    List(#[serde(with = "members")] Vec<Value>),
    Map(#[serde(with = "entries")] Vec<(Value, Value)>),
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "Violation")]
struct ViolationDef {
    #[serde(with = "site")]
    site: Site,
    #[serde(with = "any_line")]
    line: Option<Line>,
    record: Option<Box<[u8]>>,
    in_silence: bool,
    time: Option<i64>,
    due: Option<i64>,
    #[serde(with = "any_line")]
    since: Option<Line>,
    since_record: Option<Box<[u8]>>,
    #[serde(with = "any_line")]
    concurrent: Option<Line>,
    #[serde(with = "named")]
    key: Vec<(String, Value)>,
    message: String,
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "Affects")]
pub(crate) enum AffectsDef {
    All,
    Rule(usize),
    Events(Vec<usize>),
    Clock,
    Order,
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "TraceError")]
struct TraceErrorDef {
    #[serde(with = "any_line")]
    line: Option<Line>,
    #[serde(with = "any_site")]
    site: Option<Site>,
    is_fatal: bool,
    /// Only a saved state needs it.
    #[serde(skip)]
    is_in_header: bool,
    #[serde(with = "AffectsDef")]
    affects: Affects,
    #[serde(with = "any_line")]
    other: Option<Line>,
    message: String,
}

type Found = Result<Violation, TraceError>;

#[derive(Serialize, Deserialize)]
#[serde(remote = "Found")]
enum FoundDef {
    Ok(#[serde(with = "ViolationDef")] Violation),
    Err(#[serde(with = "TraceErrorDef")] TraceError),
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "Placed")]
struct PlacedDef {
    item: u64,
    #[serde(with = "any_line")]
    line: Option<Line>,
    phase: u8,
    turn: (u32, u64),
    #[serde(with = "precedence")]
    precedence: (Site, u64, u64),
    #[serde(with = "FoundDef")]
    found: Found,
}

#[derive(Serialize, Deserialize)]
pub struct Finding(#[serde(with = "PlacedDef")] pub Placed);

#[derive(Serialize, Deserialize)]
#[serde(remote = "Contents")]
pub(crate) struct ContentsDef {
    records: u64,
    events: u64,
    skipped: u64,
    seen: Vec<bool>,
    #[serde(with = "hidden")]
    hidden: Vec<Hidden<u32>>,
    has_familiar: bool,
    #[serde(with = "zones")]
    zones: Zones,
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "Summary")]
pub(crate) struct SummaryDef {
    records: u64,
    events: u64,
    skipped: u64,
    errors: u64,
    is_cut_short: bool,
    has_familiar_record: bool,
    seen: Vec<bool>,
    #[serde(with = "tallies")]
    tallies: Vec<Tally>,
    /// A shard has none.
    #[serde(skip)]
    samples: Vec<Sample>,
    #[serde(skip)]
    now: Option<i64>,
    #[serde(skip)]
    span: Option<(i64, i64)>,
    #[serde(skip)]
    year_of: Option<i64>,
    #[serde(skip)]
    offsets: Vec<(Line, u64)>,
    #[serde(skip)]
    survey: Option<Survey>,
    #[serde(skip)]
    saved: Option<Saved>,
}
