//! Random templates, each with the regular expression that should mean the same, and lines that nearly match them.

use fastrand::Rng;

use super::pick;

const PER_FILE: u64 = 12;

/// A piece of a template, in which `@` is its field's name; the field's type; the regular expression, with a group
/// for the field; and texts that it matches.
type Piece = (&'static str, &'static str, &'static str, &'static [&'static str]);

const PIECES: [Piece; 19] = [
    ("a", "", "a", &["a", "A"]),
    ("ab", "", "ab", &["ab"]),
    (":", "", ":", &[":"]),
    ("{{", "", r"\{", &["{"]),
    ("é", "", "é", &["é", "É"]),
    (" ", "", "[ \t]+", &[" ", " \t", "   "]),
    (" ", "", "[ \t]+", &[" "]),
    ("{_}", "", ".*?", &["", "a", "a b", "1:"]),
    ("{@}", "str", "(.*?)", &["", "b", "ab a", "12", ": :"]),
    ("{@}", "str", "(.*?)", &["a", "é"]),
    // An int takes all its digits, which a regular expression can say only by what comes after them.
    ("{@}:", "int", "([+-]?[0-9]+):", &["0:", "-12:", "+7:"]),
    ("{@}b", "int", "([+-]?[0-9]+)b", &["3b", "007b"]),
    ("{@}", "bool", "(false|true)", &["true", "false"]),
    ("{@}", "Word", "(abb|ab|b)", &["ab", "abb", "b"]),
    ("{@:/[a-b]+/}", "str", "([a-b]+)", &["a", "abba"]),
    (r"{@:/\S*/}", "str", r"(\S*)", &["", "aé", "1:b"]),
    ("{@:/(a|ab)(:|b:)??/}", "str", "((?:a|ab)(?::|b:)??)", &["a", "ab:", "abb:"]),
    (r"{@:/(\d{1,2} ?){2,}/}", "str", r"((?:\d{1,2} ?){2,})", &["11", "1 22 3"]),
    (r"{_:/\b(a*|b)*\w/}", "", r"\b(?:a*|b)*\w", &["a", "abab", "é"]),
];

pub struct Template {
    pieces: Vec<Piece>,
    any_case: bool,
}

impl Template {
    pub fn new(seed: u64) -> Self {
        let mut rng = Rng::with_seed(seed);
        let mut pieces: Vec<Piece> = (0..rng.usize(1..7)).map(|_| pick(&mut rng, &PIECES)).collect();
        pieces.dedup_by(|a, b| a.0 == " " && b.0 == " ");
        // Lines are trimmed, so both ends are marked.
        pieces.insert(
            0,
            pick(&mut rng, &[("<", "", "<", &["<"][..]), ("<a", "", "<a", &["<a"]), ("[", "", r"\[", &["["])]),
        );
        pieces.push((">", "", ">", &[">"]));
        Self { pieces, any_case: rng.u8(..4) == 0 }
    }

    /// The types of its fields.
    pub fn fields(&self) -> impl Iterator<Item = &'static str> {
        self.pieces.iter().map(|piece| piece.1).filter(|ty| !ty.is_empty())
    }

    pub fn regex(&self) -> String {
        format!(
            "{}^{}$",
            if self.any_case { "(?i)" } else { "" },
            self.pieces.iter().map(|piece| piece.2).collect::<String>()
        )
    }

    /// A line made of texts for its pieces, of which a few may be wrong.
    pub fn line(&self, rng: &mut Rng) -> String {
        let last = self.pieces.len() - 1;
        let text = |(at, piece): (usize, &Piece)| {
            let piece = if at % last != 0 && rng.u8(..8) == 0 { pick(rng, &PIECES) } else { *piece };
            pick(rng, piece.3)
        };
        self.pieces.iter().enumerate().map(text).collect()
    }

    /// The event, and a rule that reports each of its records with all its fields.
    fn declared(&self, number: u64) -> String {
        let mut names = (0..).map(|field| format!("f{field}"));
        let text: String = self
            .pieces
            .iter()
            .map(|piece| {
                if piece.1.is_empty() {
                    piece.0.into()
                } else {
                    piece.0.replace('@', &names.next().unwrap_or_default())
                }
            })
            .collect();
        let list = |show: &dyn Fn(usize, &str) -> String| {
            self.fields().enumerate().map(|(at, ty)| show(at, ty)).collect::<Vec<_>>().join(", ")
        };
        let (fields, names) = (list(&|at, ty| format!("f{at}: {ty}")), list(&|at, _| format!("f{at}")));
        format!(
            "event e{number}({fields}) = {}'{text}'\nrule r{number} {{ never e{number}({names}) }}\n",
            if self.any_case { "i" } else { "" }
        )
    }
}

pub fn templates(seed: u64) -> Vec<Template> {
    (0..PER_FILE).map(|number| Template::new(seed * PER_FILE + number)).collect()
}

pub fn file(seed: u64) -> String {
    let events: String = templates(seed).iter().zip(0..).map(|(template, number)| template.declared(number)).collect();
    format!("enum Word {{ b, ab, abb }}\n{events}")
}
