//! Random expressions and statements of every type.

use fastrand::Rng;

use super::pick;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Type {
    Int,
    Float,
    Bool,
    Str,
    Kind,
    Time,
    Duration,
    Pair,
    Ints,
    Texts,
    Pairs,
    Counts,
    Groups,
}

use Type::*;

/// The variables of every random machine: a name, a type, and the rest of the declaration.
pub const VARIABLES: [(&str, Type, &str); 12] = [
    ("n", Int, "int"),
    ("small", Int, "0..4 = 1"),
    ("ratio", Float, "float = 2"),
    ("flag", Bool, "bool"),
    ("word", Str, "str = \"p\""),
    ("last", Time, "time"),
    ("pair", Pair, "(0..=3, str)"),
    ("ints", Ints, "set<int>"),
    ("texts", Texts, "list<str> = [\"q\"]"),
    ("pairs", Pairs, "set<(-1..3, str)>"),
    ("counts", Counts, "map<str, 0..9> = 1"),
    ("groups", Groups, "map<int, set<int>>"),
];

/// For each type, the forms that give it. `{i}` is an int, and so on; `{I}` is an int of which `v` is in sight.
const FORMS: [(Type, &[&str]); 11] = [
    (
        Int,
        &[
            "({i} + {i})",
            "({i} - {i})",
            "({i} * {i})",
            "({i} / {i})",
            "({i} % 3)",
            "-{i}",
            "abs({i})",
            "len({s})",
            "len({S})",
            "len({L})",
            "min({i}, {i}, 2)",
            "max({S})",
            "{p}.0",
            "{C}[{s}]",
            "len({G})",
            "sum(v in {S}: {I})",
            "count(v in {S}: {B})",
            "count(v in {S}: {I} / v > 0)",
            "(if {b} { {i} } else { {i} })",
            "max(v in {S}: {I})",
            "sum(v in {i}..3: {I})",
            "spread({S}, {i})",
            "Item(n: {i}, s: {s}).n",
        ],
    ),
    (Float, &["({f} * {i})", "({i} / {f})", "abs({f} - 1)", "max({f}, {i})", "({d} / {d})", "sum(v in {S}: v * {f})"]),
    (
        Bool,
        &[
            "({i} < {i})",
            "({i} == {i})",
            "({s} != {s})",
            "({s} <= {s})",
            "({f} >= {i})",
            "({k} > {k})",
            "({p} == {p})",
            "({p} < {p})",
            "({t} - {t} < {d})",
            "({b} and {b})",
            "({b} or {b} or {b})",
            "(not {b})",
            "({b} implies {b})",
            "({i} in {S})",
            "({s} not in {L})",
            "({p} in {P})",
            "({s} in {C})",
            "({i} in Small)",
            "({k} in Kind)",
            "({S} == {S})",
            "({L} != [])",
            "contains({s}, {s})",
            "starts_with({s}, {s})",
            "ends_with({s}, \"p\")",
            "all(v in {S}: {B})",
            "some(v in {G}: {B})",
            "matches({s}, '^[pP],? ')",
            "(int({s}) == none)",
            "(Item(s: {s}, n: {i}) < Item(n: 1, s: {s}))",
        ],
    ),
    (
        Str,
        &[
            "({s} + {s})",
            "lower({s})",
            "{p}.1",
            "{L}[{i}]",
            "min({s}, {s})",
            "max({L})",
            "(if {b} { {s} } else { \"Q\" })",
        ],
    ),
    (Kind, &["max({k}, {k})", "min(Kind)"]),
    (Time, &["({t} + {d})", "max({t}, {t})"]),
    (Duration, &["({d} * {i})", "({d} / 2)", "({d} * {f})", "({t} - {t})", "abs({d} - {d})"]),
    (Pair, &["({i}, {s})", "min({P})"]),
    (
        Ints,
        &[
            "{ {i}, {i} }",
            "({S} + {i})",
            "({S} - {i})",
            "union({S}, {S})",
            "intersection({S}, Small)",
            "{G}[{i}]",
            "difference({S}, {S})",
            "filter(v in {S}: {B})",
            "(if {b} { {} } else { {S} })",
        ],
    ),
    (
        Texts,
        &["[{s}, {s}]", "({L} + {s})", "({L} - {s})", "({L} + {L})", "{L}[{i}..]", "{L}[0..={i}]", "split({s}, \" \")"],
    ),
    (Pairs, &["{ {p} }", "({P} + {p})"]),
];

const STATEMENTS: [&str; 26] = [
    "n += {i}",
    "n = {i}",
    "small = {i}",
    "ratio = {f}",
    "flag = {b}",
    "word = {s}",
    "last = {t}",
    "pair = {p}",
    "pair.0 += {i}",
    "ints += {i}",
    "ints -= {i}",
    "ints = {S}",
    "texts += {s}",
    "texts -= {s}",
    "texts[{i}] = {s}",
    "pairs = {P}",
    "pairs += {p}",
    "counts[{s}] += {i}",
    "groups[{i}] += {i}",
    "groups[{i}] = {S}",
    "assert {b}",
    "counts = {}",
    "note({i}, {s})",
    "if {b} { -> end }",
    "let (first, second) = {p}; note(first, second)",
    "fail \"{{{n} {ratio} {flag} {word} {last} {pair} {ints} {texts} {pairs} {counts} {groups} {Kind}}}\"",
];

pub struct Expressions<'r> {
    pub rng: &'r mut Rng,
    /// The names in sight.
    pub names: Vec<(String, Type)>,
}

impl Expressions<'_> {
    pub fn of(&mut self, ty: Type, depth: u32) -> String {
        let forms = FORMS.iter().find(|forms| forms.0 == ty).filter(|_| depth > 0 && self.rng.u8(..3) > 0);
        if let Some((_, forms)) = forms {
            let has_maps = self.names.iter().any(|name| name.1 == Counts);
            let usable: Vec<&str> = forms
                .iter()
                .copied()
                .filter(|form| has_maps || !form.contains("{C}") && !form.contains("{G}"))
                .collect();
            let form = pick(self.rng, &usable);
            return self.fill(form, depth - 1);
        }
        let literals: &[&str] = match ty {
            Int => &["0", "1", "2"],
            Float => &["0.5", "2.0"],
            Bool => &["true", "false"],
            Str => &["\"p\"", "\"q\"", "\"\""],
            Kind => &["Low", "High"],
            Time => &["now"],
            Duration => &["1s", "2500ms"],
            Pair => &["(1, \"p\")"],
            Ints => &["{0, 2}", "Small"],
            Texts => &["[\"p\", \"q\", \"p\"]"],
            Pairs => &["{(0, \"q\")}"],
            Counts | Groups => &[],
        };
        let names: Vec<&str> = self.names.iter().filter(|name| name.1 == ty).map(|name| name.0.as_str()).collect();
        let is_literal = names.is_empty() || !literals.is_empty() && self.rng.u8(..4) == 0;
        pick(self.rng, if is_literal { literals } else { &names }).into()
    }

    fn fill(&mut self, form: &str, depth: u32) -> String {
        let (mut text, mut rest) = (String::new(), form);
        while let Some(c) = rest.chars().next() {
            let hole = rest
                .strip_prefix('{')
                .filter(|after| after.get(1..2) == Some("}"))
                .and_then(|after| "ifbsktdpSLPCGIB".find(&after[..1]));
            let Some(hole) = hole.filter(|_| !form.starts_with("fail")) else {
                text.push(c);
                rest = &rest[1..];
                continue;
            };
            let ty = [Int, Float, Bool, Str, Kind, Time, Duration, Pair, Ints, Texts, Pairs, Counts, Groups, Int, Bool]
                [hole];
            let outer = self.names.len();
            self.names.extend((hole >= 13).then(|| ("v".into(), Int)));
            text += &self.of(ty, depth);
            self.names.truncate(outer);
            rest = &rest[3..];
        }
        text
    }

    pub fn block(&mut self, depth: u32) -> String {
        let outer = self.names.len();
        let statements: Vec<String> = (0..self.rng.usize(1..4)).map(|_| self.statement(depth)).collect();
        self.names.truncate(outer);
        format!("{{ {} }}", statements.join("; "))
    }

    fn statement(&mut self, depth: u32) -> String {
        let name = format!("local{}", self.names.len());
        match self.rng.u8(..if depth > 0 { 9 } else { 6 }) {
            0..6 => {
                let form = pick(self.rng, &STATEMENTS);
                self.fill(form, 2)
            }
            6 => format!(
                "if {} {} else if {} {}",
                self.of(Bool, 2),
                self.block(depth - 1),
                self.of(Bool, 1),
                self.block(0)
            ),
            7 => {
                let (over, member) = pick(self.rng, &[(Ints, Int), (Pairs, Pair), (Counts, Str)]);
                let over = self.of(over, 1);
                self.names.push((name.clone(), member));
                let body = self.block(0);
                self.names.pop();
                format!("for {name} in {over} {body}")
            }
            _ => {
                let ty = pick(self.rng, &[Int, Str, Pair, Ints, Duration, Groups]);
                let value = self.of(ty, 2);
                self.names.push((name.clone(), ty));
                format!("let {name} = {value}")
            }
        }
    }
}
