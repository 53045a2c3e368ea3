//! Random models whose processes share little, so that partial-order reduction has much to skip and much to get wrong.

use fastrand::Rng;

use super::models::{chosen, some_of};

/// `PEER` stands for any process, and `SELF` for the key that the process has in the shared map.
const STATEMENTS: [&str; 16] = [
    "n = [[0|1|1 - n]]",
    "n = 1 - n",
    "send [[a|b]](v: [[n|0|1]]) to PEER",
    "send [[a|b]](v: [[n|0|1]]) to PEER",
    "send a(v: n) to PEER",
    "send a(v: 0) to PEER; [[|||send b(v: n) to PEER]]",
    "if n == [[0|1]] { send b(v: n) to PEER }",
    "choose { n = 1 } or { [[|send a(v: 1) to PEER|-> B]] }",
    "[[x = 1 - x|x = n|n = x|y = n|n = y|y = 1]]",
    "[[m[SELF] = n|m[SELF] = 1|n = m[0] |n = m[n] |m[n] = 1]]",
    "emit [[c|d]]",
    "[[||assert n == 0 or x == 0|n += x]]",
    "-> [[A|B|C]]",
    "",
    "",
    "",
];

const CONDITIONS: [&str; 3] =
    ["", "[[| if n == 0| if n == 1]]", "[[|| if x == 1| if x == y| if m[SELF] == 0| if m[1] == n]]"];
const ATOMS: [&str; 3] = ["[[x|y|m[0] |m[1] ]] == [[0|1]]", "PEER.n == [[0|1]]", "PEER in [[A|B|C]]"];

const PROPERTIES: [&str; 10] = [
    "always not (ATOM and ATOM)",
    "always not (ATOM and ATOM and ATOM)",
    "possibly ATOM and ATOM and ATOM",
    "eventually ATOM",
    "eventually (ATOM or ATOM)",
    "always eventually ATOM",
    "eventually always ATOM",
    "always (ATOM implies eventually ATOM)",
    "(always eventually ATOM) implies (always eventually ATOM)",
    "not ((ATOM) until (ATOM and ATOM))",
];

const RULES: [&str; 5] = [
    "after [[a|c]] expect [[b|d]]",
    "after c forbid d",
    "before [[d|b]] require [[c|a]]",
    "never c, [[d|c]], [[c|d]]",
    "never b(v: 1)",
];

/// Puts what `value` gives in place of each `word`, anew for each.
fn filled(rng: &mut Rng, text: &str, word: &str, value: impl Fn(&mut Rng) -> String) -> String {
    let mut pieces = text.split(word);
    let first = pieces.next().unwrap_or_default().to_string();
    pieces.fold(first, |all, piece| all + &value(rng) + piece)
}

fn handler(rng: &mut Rng, head: &str, target: &str, is_fair: bool) -> String {
    let fairness = if is_fair { chosen(rng, "[[||fair |strongly fair ]]") } else { String::new() };
    let (condition, block) = (some_of(rng, &CONDITIONS, 1..2, ""), some_of(rng, &STATEMENTS, 0..3, "; "));
    let reply = if head.starts_with("on") { "[[|||||send b(v: 0) to sender; ]]" } else { "" };
    let text = chosen(rng, &format!("{fairness}{head}{condition}{target} {{ {reply}n = n; {block} }}\n"));
    text.replace("; ;", ";")
}

/// Three to five processes with states, queues of every kind, and a few rules and properties.
pub fn model(seed: u64) -> String {
    let rng = &mut Rng::with_seed(seed);
    let (count, has_twins, is_fair, is_faulty) =
        (rng.usize(3..5), rng.u8(..4) == 0, rng.u8(..3) == 0, rng.u8(..3) == 0);
    let mut text = chosen(
        rng,
        "type T = symmetric 2\nevent a(v: 0..2)\nevent b(v: 0..2)\nevent c\nevent d\n\
         var x: 0..2\nvar y: 0..2[[||||| = any]]\nvar m: map<0..3, 0..2>\n",
    );
    for number in 0..count {
        let faults = if is_faulty { "[[|| lossy]][[||| duplicating]][[|| unordered]]" } else { "" };
        let fair = if is_fair { "[[|| fair]]" } else { "" };
        let queue = if rng.u8(..12) == 0 { String::new() } else { format!(" queue [[1|1|2|2|3|6]]{faults}{fair}") };
        let parameter = if has_twins && number == 0 { "(me: T)" } else { "" };
        let mut process = format!("process P{number}{parameter}{queue} {{\n  var n: 0..2\n");
        for (state, later) in [("A", "[[B|B|B|C|C|C|A]]"), ("B", "[[C|C|C|C|C|B|A]]"), ("C", "[[C|A]]")] {
            process += &format!("  state {state} [[|||||||||||must leave ]][[final|final|final|final|final|]] {{\n");
            for _ in 0..if state == "C" { rng.u8(..8) / 7 } else { rng.u8(1..6) / 2 } {
                let head = if rng.u8(..8) == 0 { "do go(k in {n, 1})" } else { "do go" };
                process += &handler(rng, head, &format!(" -> {later}"), is_fair);
            }
            process += "[[|||||||defer a\n|defer a OR b\n|defer b if n == 0\n|defer a if x == 0\n]]";
            for _ in 0..rng.u8(..3) {
                process += &handler(rng, "on [[a|b]]", &format!(" -> {later}"), is_fair);
            }
            process += "  }\n";
        }
        process += if rng.u8(..20) == 0 { "}\n" } else { "  on a OR b\n}\n" };
        let peers = [(number + 1) % count, (number + 1) % count, rng.usize(..count)];
        let peers = peers.map(|peer| if has_twins { peer.max(1) } else { peer });
        let process = chosen(rng, &process).replace("SELF", &(number % 3).to_string()).replace("OR", "|");
        text += &filled(rng, &process, "PEER", |rng| format!("P{}", peers[rng.usize(..3)]));
    }
    for number in 0..rng.usize(..3) {
        let formula = some_of(rng, &PROPERTIES, 1..2, "");
        let formula = filled(rng, &formula, "ATOM", |rng| format!("({})", some_of(rng, &ATOMS, 1..2, "")));
        let formula = filled(rng, &formula, "PEER", |rng| format!("P{}", rng.usize(usize::from(has_twins)..count)));
        text += &format!("property p{number} {{ {formula} }}\n");
    }
    if rng.u8(..3) == 0 {
        text += &format!("rule r {{ {} }}\n", some_of(rng, &RULES, 1..2, ""));
    }
    text
}
