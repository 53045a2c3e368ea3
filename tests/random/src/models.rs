//! Random models.

use fastrand::Rng;

use super::expr::{Expressions, Type, VARIABLES};
use super::pick;

/// `text`, with each `[[a|b]]` in it replaced by one of its choices.
pub(crate) fn chosen(rng: &mut Rng, text: &str) -> String {
    let mut pieces = text.split("[[");
    let first = pieces.next().unwrap_or_default().to_string();
    pieces
        .filter_map(|piece| piece.split_once("]]"))
        .fold(first, |all, (choices, rest)| all + pick(rng, &choices.split('|').collect::<Vec<_>>()) + rest)
}

pub(crate) fn some_of(rng: &mut Rng, forms: &[&str], counts: std::ops::Range<usize>, separator: &str) -> String {
    let drawn: Vec<String> = (0..rng.usize(counts))
        .map(|_| {
            let form = pick(rng, forms);
            chosen(rng, form)
        })
        .collect();
    drawn.join(separator)
}

/// Statements on the types that a model stores in place, and not by number.
const PACKED: [&str; 14] = [
    "grid[[[x|n|small|1]] ][[[Low|High]] ] [[=|+=|-=]] [[x|n|100|grid[x][Low] * 70]]",
    "n = grid[[[x|n|small]] ][High] + len(grid) + len(grid[x])",
    "marks [[+=|-=]] ([[x|n|small]], [[Low|High]])",
    "flag = ([[x|n]], Low) in marks",
    "for mark in marks { n += mark.0; if mark in marks - (x, High) { marks -= mark } }",
    "for key in grid { ints += key }",
    "ints = [[union|intersection]](ints, [[Small|{x}|groups[x] |{-1, 70}]])",
    "flag = ints [[==|!=]] [[Small|groups[1] |{x, 1}|ints - x|{9}]]",
    "kinds = [[kinds + Low|kinds - High|{max(Low, High)}|if flag { Kind } else { kinds }]]",
    "n = count(kind in kinds: kind > Low) + sum(key in groups: len(groups[key]))",
    "let copy = [[ints|groups[x] ]]; copy += x; ints = copy",
    "send note(x: [[x|n|200 * n]], s: [[word|\"p\"]], f: ratio) to Sink([[0|x|n]])",
    "send note(x, s: word + \"!\", f: 0.5) to Sink(1); send tick to Sink([[0|1]])",
    "emit note(x: n, s: word, f: ratio * 2)",
];

/// A model that computes with values of every type, for a few steps.
pub fn values(seed: u64, is_valid: impl Fn(&str) -> bool) -> String {
    let mut rng = Rng::with_seed(seed);
    let declared = VARIABLES.map(|(name, _, rest)| match name {
        "ints" => chosen(&mut rng, "set<[[int|Small|-2..5]]>"),
        "groups" => chosen(&mut rng, "map<[[int|-1..4]], set<[[int|Small]]>>"),
        _ => rest.into(),
    });
    let variables: String =
        VARIABLES.iter().zip(declared).map(|(each, ty)| format!("  var {}: {ty}\n", each.0)).collect();
    let file = |handlers: &str| {
        format!(
            "enum Kind {{ Low, High }}\ntype Small = 0..3\nevent note(x: int, s, f: float)\nevent tick\nvar fuel: 0..=3 = 3\n\
             process Maker {{\n{variables}  var grid: map<Small, map<Kind, int>> = 1\n  var marks: set<(Small, Kind)>\n  \
             var kinds: set<Kind>\n{handlers}}}\n\
             process Sink(me: 0..2) queue 2 {{\n  var heard: list<str>\n  defer note(x) if x == me\n  \
             on note(s, f) if f / len(s) < 4 {{ heard += s }}\n  on tick\n}}\n\
             rule fresh {{ after note(x, s) forbid note(x, s) }}\n\
             property modest {{ always Maker.n < 5 or Sink(Maker.small).heard == [] }}\n"
        )
    };
    let mut handlers = String::new();
    for number in 0..8 {
        let mut drawn = (0..1000).map(|_| {
            let packed = some_of(&mut rng, &PACKED, 1..3, "; ");
            let names = VARIABLES.iter().map(|each| (each.0.into(), each.1)).chain([("x".into(), Type::Int)]).collect();
            let mut writer = Expressions { rng: &mut rng, names };
            let (guard, block) = (writer.of(Type::Bool, 1), writer.block(1));
            let text = format!("  do d{number}(x: 0..2) if fuel > 0 and ({guard} or x == 0) {{ fuel -= 1; {packed}; if true {block} }}\n");
            text.replace("now", "last")
        });
        handlers += &drawn.find(|handler| is_valid(&file(handler))).expect("a valid handler");
    }
    file(&handlers)
}

const CLIENT: [&str; 9] = [
    "send [[ask|tell]](from: me, about: [[me|c|peer]]) to Server",
    "send poke(from: me) to Client(c)",
    "peer = [[c|none|me]]",
    "flagged [[+=|-=]] me",
    "level[me] = [[0|1|level[c] |(level[me] + 1) % 2]]",
    "emit saw(by: me, what: [[c|peer|holder]])",
    "if [[c == me|c != peer|c in flagged|holder == me]] { emit alarm(by: me) }",
    "if [[len(flagged) > 2|flagged == C|level[c] == 1|some(o in C: o != me and o in flagged)]] { emit alarm(by: c) }",
    "if special(at: [[me|c]]) { peer = me }",
];

const SERVER: [&str; 11] = [
    "holder = [[a|b|none]]",
    "if holder == [[none|a|b]] { holder = a; send grant(to: a) to Client(a) }",
    "if holder == a { holder = none }",
    "known [[+=|-=]] [[a|b]]",
    "if [[a != b|a not in known|a == holder|all(o in known: o == a)]] { send grant(to: [[a|b]]) to Client(a) }",
    "for o in known - none { send poke(from: a) to Client(o) }",
    "for o in [[known|flagged]] { holder = o }",
    "for o in [[C|known]] { if o != a { emit saw(by: a, what: o) } }",
    "tally = 0; for o in [[known|flagged]] { tally = min(tally + 1, 4) }",
    "tally = min(count(o in C: level[o] == 1), 4)",
    "if [[tally == 4|len(known) > 3|count(o in flagged: o in known) == 2]] { emit alarm(by: a) }",
];

const INVARIANTS: [&str; 8] = [
    "all(a in C: all(b in C: a == b or not (Client(a) in Busy and Client(b) in Busy)))",
    "all(a in C: Client(a) in Busy implies [[holder == a|a in flagged|a in Server.known|holder != none]])",
    "not some(a in C: Client(a).peer [[==|!=]] [[a|holder]] and level[a] == 1)",
    "holder == none or [[holder in Server.known|Client(holder) in Idle|level[holder] == 0]]",
    "[[len(flagged)|Server.tally|len(Server.known)|count(a in C: Client(a) in Busy)]] < [[2|3|4|5]]",
    "some(a in C: [[a not in flagged|Client(a) in Idle|a != holder]])",
    "all(a in flagged: [[level[a] == 0|Client(a).peer != a|some(b in C: b != a and b in flagged)]])",
    "all(a in C: level[a] == 0) or all(b in C: Client(b).peer [[==|!=]] none)",
];

const NEVERS: [&str; 4] = [
    "never alarm[[|(by)]]",
    "never saw(by, what) if by [[==|!=]] what",
    "never saw([[what: none|by, what: none]]) | poke(from: none)",
    "never [[ask|tell]](from, about) if from != about and about != none",
];

const REMEMBERING: [&str; 5] = [
    "after ask(from) [[expect|forbid]] grant(to: from)",
    "before grant(to) require tell(from: to) unless [[ask(about: to)|poke(from) if from != to]]",
    "never saw(by, what), saw(by: what)",
    "after tell(from) next [[grant(to: from)|tell(about: from)]]",
    "var seen: set<C>; var last: C; on saw(what) { assert what != last or len(seen) < 2; seen += what; last = what }",
];

/// Clients of the symmetric type `C` and a server. With `is_provable`, it keeps within what `--for-any` allows.
pub fn protocol(seed: u64, is_provable: bool) -> String {
    let rng = &mut Rng::with_seed(seed);
    let conditions = ["true", "c != me", "peer == none", "me not in flagged", "holder [[==|!=]] me", "level[me] == 0"];
    let mut text = String::from(
        "const N = 3\ntype C = symmetric N\nevent ask(from: C, about: C)\nevent tell(from: C, about: C)\n\
         event grant(to: C)\nevent poke(from: C)\nevent saw(by: C, what: C)\nevent alarm(by: C)\n\
         var holder: C\nvar flagged: set<C>\nvar level: map<C, 0..2>\nfeature special(at: C)\n",
    );
    let [start, granted, finish, poked] = [1..3, 0..2, 0..2, 0..2].map(|counts| some_of(rng, &CLIENT, counts, "; "));
    let [asked, told] = [1..3, 1..3].map(|counts| some_of(rng, &SERVER, counts, "; "));
    let (condition, ending) = (some_of(rng, &conditions, 1..2, ""), chosen(rng, "[[Done|Done|Done|Idle]]"));
    text += &format!(
        "process Client(me: C) queue 1 {{\n  var peer: C\n  \
         state Idle final {{ do start(c: C) if {condition} -> Waiting {{ {start}; send ask(from: me, about: me) to Server }} }}\n  \
         state Waiting {{ on grant(to: c) -> Busy {{ let own = c; {granted} }} }}\n  \
         state Busy {{ do finish -> {ending} {{ let c = me; {finish}; send tell(from: me, about: peer) to Server }} }}\n  \
         state Done final\n  on poke(from: c) {{ let own = c; {poked} }}\n  {}\n}}\n\
         process Server queue 2 {{\n  var known: set<C>\n  var tally: 0..=4\n  {}\n  \
         on ask(from: a, about: b) {{ let own = (a, b); {asked}; {} }}\n  \
         on tell(from: a, about: b) {{ let own = (a, b); {told} }}\n}}\n",
        chosen(rng, "[[on grant|on grant|defer grant|]]"),
        chosen(rng, "[[|defer ask if holder != none]]"),
        chosen(
            rng,
            "[[|if holder == none { holder = a; send grant(to: a) to Client(a) }|send grant(to: a) to Client(a)]]"
        ),
    );
    text = text.replace("; ;", ";");
    text.extend(
        (0..4).map(|number| format!("property p{number} {{ always {} }}\n", some_of(rng, &INVARIANTS, 1..2, ""))),
    );
    text.extend((0..3).map(|number| format!("rule n{number} {{ {} }}\n", rule(rng, &NEVERS))));
    if !is_provable {
        text += &format!(
            "rule r {{ {} }}\nproperty can {{ possibly not ({}) }}\n",
            rule(rng, &REMEMBERING),
            some_of(rng, &INVARIANTS, 1..2, "")
        );
    }
    text
}

fn rule(rng: &mut Rng, forms: &[&str]) -> String {
    some_of(rng, forms, 1..2, "")
}

/// A small model with temporal properties `f0`, `f1` and so on: as a `.mon` file, and in Promela.
pub fn temporal(seed: u64, formulas: usize) -> [String; 2] {
    let rng = &mut Rng::with_seed(seed);
    let mut texts = ["var x: 0..3\nvar y: 0..3\nvar z: 0..3\n".to_string(), "byte x, y, z;\n".into()];
    for process in 0..rng.usize(2..4) {
        texts[0] += &format!("process P{process} {{\n");
        texts[1] += &format!("active proctype P{process}() {{\n  do\n");
        for _ in 0..rng.usize(1..4) {
            let guard = chosen(rng, "[[x|y|z]] [[==|!=|<=]] [[0|0|1|2|x|y]]");
            let effect = chosen(rng, "[[x|y|z]] = [[0|1|2|(x + 1) % 3|(y + 1) % 3|(z + x + 1) % 3]]");
            texts[0] += &format!("  do step if {guard} {{ {effect} }}\n");
            texts[1] += &format!("  :: d_step {{ {guard} -> {effect} }}\n");
        }
        texts[0] += "}\n";
        texts[1] += "  od\n}\n";
    }
    for number in 0..formulas {
        let [ours, theirs] = formula(rng, 3);
        texts[0] += &format!("property f{number} {{ {ours} }}\n");
        texts[1] += &format!("ltl f{number} {{ {theirs} }}\n");
    }
    texts
}

/// A small model with `fair` handlers and temporal properties. Its twin has none, and says the same with a premise in
/// each property, about a variable that tells which handler has run last.
pub fn fair(seed: u64, formulas: usize) -> [String; 2] {
    let (rng, mut premises) = (&mut Rng::with_seed(seed), vec!["true".to_string()]);
    let mut texts = [(); 2].map(|()| "var x: 0..3\nvar y: 0..3\nvar z: 0..3\nvar last: 0..9\n".to_string());
    for process in 0..2 {
        texts.iter_mut().for_each(|text| *text += &format!("process P{process} {{\n"));
        for number in (1..4).map(|own| 3 * process + own) {
            let guard = chosen(rng, "[[x|y|z]] [[==|!=|<=]] [[0|0|1|2|x|y]]");
            let effect = chosen(rng, "[[x|y|z]] = [[0|1|2|(x + 1) % 3|(y + 1) % 3|(z + x + 1) % 3]]");
            let (word, ready) =
                pick(rng, &[("", ""), ("fair", "eventually always"), ("strongly fair", "always eventually")]);
            texts[0] += &format!("  {word} do step if {guard} {{ {effect} }}\n");
            texts[1] += &format!("  do step if {guard} {{ {effect}; last = {number} }}\n");
            premises.extend(
                (!word.is_empty()).then(|| format!("(not ({ready} {guard}) or (always eventually last == {number}))")),
            );
        }
        texts.iter_mut().for_each(|text| *text += "}\n");
    }
    for number in 0..formulas {
        let [claim, _] = formula(rng, 2);
        texts[0] += &format!("property f{number} {{ {claim} }}\n");
        texts[1] += &format!("property f{number} {{ not ({}) or {claim} }}\n", premises.join(" and "));
    }
    texts
}

fn formula(rng: &mut Rng, depth: u32) -> [String; 2] {
    let unary = [
        ["always", "[]"],
        ["eventually", "<>"],
        ["not", "!"],
        ["always eventually", "[]<>"],
        ["eventually always", "<>[]"],
    ];
    let binary = [["until", "U"], ["and", "&&"], ["or", "||"], ["implies", "->"]];
    match rng.u8(..if depth > 0 { 7 } else { 1 }) {
        0 if depth < 3 => {
            let atom = chosen(rng, "([[x|y|z]] [[==|!=]] [[0|1|2|y]])");
            [atom.clone(), atom]
        }
        0..4 => {
            let (word, inner) = (pick(rng, &unary), formula(rng, depth - 1));
            [0, 1].map(|at| format!("({} {})", word[at], inner[at]))
        }
        _ => {
            let (word, left, right) = (pick(rng, &binary), formula(rng, depth - 1), formula(rng, depth - 1));
            [0, 1].map(|at| format!("({} {} {})", left[at], word[at], right[at]))
        }
    }
}
