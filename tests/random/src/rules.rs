//! Random rule files over one set of events, in each of the four ways to read them.

use fastrand::Rng;

use super::expr::{Expressions, Type, VARIABLES};
use super::pick;

const RULES: usize = 8;

/// Each event with its fields beside `time`. The few values of each make equal ones common.
const EVENTS: [(&str, &[(&str, Type)]); 5] = [
    ("a", &[("x", Type::Int), ("y", Type::Int), ("s", Type::Str)]),
    ("b", &[("x", Type::Int), ("y", Type::Int), ("k", Type::Kind)]),
    ("c", &[("s", Type::Str), ("x", Type::Int)]),
    ("d", &[("y", Type::Int), ("f", Type::Float)]),
    ("e", &[]),
];

#[derive(Clone, Copy, PartialEq, Eq)]
enum Format {
    Plain,
    Text,
    Json,
    Csv,
}

fn format_of(seed: u64) -> Format {
    [Format::Plain, Format::Text, Format::Json, Format::Csv][seed as usize % 4]
}

/// A file of rules. Those that the compiler refuses, by `is_valid`, are drawn again.
pub fn file(seed: u64, is_valid: impl Fn(&str) -> bool) -> String {
    let (mut rng, header) = (Rng::with_seed(seed), header(format_of(seed)));
    let mut text = header.clone();
    for number in 0..RULES {
        // The kind is drawn first, so that kinds which are often refused are as common as the others.
        let kind = rng.u8(..13);
        let mut drawn = (0..1000).map(|_| rule(&mut rng, number, kind));
        text += &drawn.find(|rule| is_valid(&format!("{header}{rule}"))).expect("a valid rule");
    }
    text
}

fn header(format: Format) -> String {
    let mut text = String::from("enum Kind { Low, High }\ntype Small = 0..3\nignore \"#{_}\"\n");
    text += "record Item { n: 0..=2, s }\n";
    text += "fn spread(all: set<int>, by: int) -> int { let v = len(all); sum(w in all: w * by) - v }\n";
    text += match format {
        Format::Plain => "",
        Format::Text => "timestamps \"%M:%S %H\"\nprefix(time) = \"[{time}] \"\ncontinuation \" +{_}\"\n",
        Format::Json => "format json\nprefix(time) = { \"at.time\": \"{time}\" }\n",
        Format::Csv => "format csv\nprefix(time) = {}\n",
    };
    for (name, fields) in EVENTS {
        let declared = fields.iter().map(|(field, ty)| match ty {
            Type::Int => format!("{field}: int"),
            Type::Kind => format!("{field}: Kind"),
            Type::Float => format!("{field}: float"),
            _ => field.to_string(),
        });
        let declared = (format == Format::Plain).then(|| "time".into()).into_iter().chain(declared);
        let holes: String = fields.iter().map(|(field, _)| format!(" {field}={{{field}}}")).collect();
        let shape = match format {
            Format::Plain => String::new(),
            Format::Text => format!(" = \"{name}{holes}\""),
            Format::Json | Format::Csv => format!(" = {{ op: \"{name}\" }}"),
        };
        text += &format!("event {name}({}){shape}\n", declared.collect::<Vec<_>>().join(", "));
    }
    text
}

/// A trace for the file with this seed. Some of its records are no event, or unreadable, or late.
pub fn trace(file_seed: u64, rng: &mut Rng) -> String {
    let (format, mut clock) = (format_of(file_seed), 0);
    let mut text = String::from(if format == Format::Csv { "time,op,x,y,s,k,f\n" } else { "" });
    for _ in 0..rng.usize(1..40) {
        clock += pick(rng, &[0, 0, 1, 1, 2, 4]);
        let (time, (name, fields)) = (clock - u32::from(clock > 0 && rng.u8(..30) == 0), pick(rng, &EVENTS));
        let name = if rng.u8(..20) == 0 { "other" } else { name };
        let mut value = |ty| match ty {
            Type::Int if rng.u8(..100) == 0 => pick(rng, &["99999999999999999999", "9223372036854775807"]),
            Type::Int => pick(rng, &["0", "1", "2"]),
            Type::Kind => pick(rng, &["Low", "High"]),
            Type::Float => pick(rng, &["0.5", "2"]),
            _ => pick(rng, &["p", "q", "P, a text that is too long to be stored in place"]),
        };
        let values: Vec<(&str, &str)> = fields.iter().map(|&(field, ty)| (field, value(ty))).collect();
        let each = |show: &dyn Fn(&str, &str) -> String| {
            values.iter().map(|(field, value)| show(field, value)).collect::<String>()
        };
        let cell = |column| {
            values.iter().find(|value| value.0 == column).map_or(",".into(), |value| format!(",\"{}\"", value.1))
        };
        text += &match format {
            Format::Plain => format!(
                "{name},{time}{}",
                each(&|_, value| if value.len() > 20 { format!(",\"{value}\"") } else { format!(",{value}") })
            ),
            Format::Text => format!(
                "[{:02}:{:02} 07] {name}{}",
                time / 60,
                time % 60,
                each(&|field, value| format!(" {field}={value}"))
            ),
            Format::Json => format!(
                "{{\"at\":{{\"time\":{time}}},\"op\":\"{name}\"{}}}",
                each(&|field, value| format!(",\"{field}\":\"{value}\""))
            ),
            Format::Csv => format!("{time},{name}{}", ["x", "y", "s", "k", "f"].map(cell).concat()),
        };
        text += pick(rng, &["\n", "\n", "\n", "\n", "\n", "\n", "\n", "\r\n", "\n\n", "\n# comment\n"]);
        text += if format == Format::Text && rng.u8(..20) == 0 { " + more\n" } else { "" };
    }
    text
}

fn rule(rng: &mut Rng, number: usize, kind: u8) -> String {
    let key: &[&str] = pick(rng, &[&[][..], &[], &["x"], &["x"], &["x", "y"], &["s", "x"]]);
    let names = key.iter().map(|&name| (name.into(), if name == "s" { Type::Str } else { Type::Int })).collect();
    let mut writer = Expressions { rng, names };
    let body = match kind {
        0..10 if writer.rng.u8(..4) == 0 => {
            format!("{}\n  {}", writer.sentence(kind), writer.sentence((kind + 3) % 10))
        }
        0..10 => writer.sentence(kind),
        _ => writer.machine(),
    };
    format!("\nrule r{number}{}{} {{\n  {body}\n}}\n", if key.is_empty() { "" } else { " per " }, key.join(", "))
}

impl Expressions<'_> {
    fn maybe(&mut self, write: impl FnOnce(&mut Self) -> String) -> String {
        let outer = self.names.len();
        let text = if self.rng.bool() { write(self) } else { String::new() };
        self.names.truncate(outer);
        text
    }

    fn atom(&mut self) -> String {
        if self.rng.u8(..12) == 0 {
            return "any".into();
        }
        let ((event, fields), mut arguments) = (pick(self.rng, &EVENTS), Vec::new());
        for &(field, ty) in fields {
            match self.rng.u8(..8) {
                0 | 1 => {
                    arguments.push(field.into());
                    self.names.push((field.into(), ty));
                }
                2 => arguments.push(format!("{field}: {}", self.of(ty, 0))),
                3 if self.rng.bool() => arguments.push(format!("{field}: {}", self.of(ty, 1))),
                _ => {}
            }
        }
        let atom = format!("{event}({})", arguments.join(", "));
        if self.rng.u8(..4) == 0 { format!("({atom} if {})", self.of(Type::Bool, 2)) } else { atom }
    }

    fn choice(&mut self, mut part: impl FnMut(&mut Self) -> String) -> String {
        let outer = self.names.len();
        let first = part(self);
        self.names.truncate(outer);
        format!("({first} | {})", part(self))
    }

    fn single(&mut self) -> String {
        if self.rng.u8(..4) == 0 { self.choice(Self::atom) } else { self.atom() }
    }

    /// An event of a clause, whose names nothing after it sees.
    fn clause(&mut self) -> String {
        let outer = self.names.len();
        let text = self.single();
        self.names.truncate(outer);
        text
    }

    fn pattern(&mut self, depth: u32) -> String {
        match self.rng.u8(..if depth > 0 { 7 } else { 1 }) {
            0 | 1 => self.atom(),
            2..5 => format!("({}, {})", self.pattern(depth - 1), self.pattern(depth - 1)),
            5 => self.choice(|this| this.pattern(depth - 1)),
            _ => format!("({}){}", self.pattern(depth - 1), pick(self.rng, &["*", "+", "?"])),
        }
    }

    fn duration(&mut self) -> String {
        if self.rng.u8(..4) == 0 {
            format!("1s * {}", self.of(Type::Int, 0))
        } else {
            format!("{}s", self.rng.u8(1..6))
        }
    }

    fn sentence(&mut self, kind: u8) -> String {
        let outer = self.names.len();
        let within = |this: &mut Self| this.maybe(|this| format!(" within {}", this.duration()));
        let clause = |this: &mut Self, word: &str| this.maybe(|this| format!(" {word} {}", this.clause()));
        let text = match kind {
            0 => format!("never {}", self.pattern(2)),
            1 => format!("after {} next {}", self.pattern(1), self.pattern(2)),
            2 => format!("after {} immediately {}", self.pattern(1), self.pattern(1)),
            3 => format!(
                "after {} expect {}{}{}{}",
                self.pattern(1),
                self.clause(),
                within(self),
                clause(self, "by"),
                clause(self, "unless")
            ),
            4 => format!("after {} forbid {}{}{}", self.pattern(1), self.clause(), within(self), clause(self, "until")),
            5 => {
                format!("before {} require {}{}{}", self.single(), self.clause(), within(self), clause(self, "unless"))
            }
            6 => format!("at most {} {} per {}", self.rng.u8(..3), self.clause(), self.duration()),
            7 => format!(
                "after each {} expect {}{}{}",
                self.single(),
                self.clause(),
                within(self),
                clause(self, "unless")
            ),
            8 => {
                let aggregate = pick(
                    self.rng,
                    &[
                        "len(w)",
                        "count(r in w: r.x > 0)",
                        "distinct(r in w: r.x)",
                        "percentile(60, r in w: r.x)",
                        "mean(r in w: r.x)",
                    ],
                );
                format!(
                    "over {}s of {} as w assert {aggregate} < {}",
                    self.rng.u8(1..6),
                    self.single(),
                    self.of(Type::Int, 1)
                )
            }
            _ => format!("follows ({}){}", self.pattern(2), pick(self.rng, &["*", "*", ""])),
        };
        let message =
            if self.rng.u8(..4) == 0 { format!(" else \"got {{{}}}\"", self.of(Type::Int, 0)) } else { String::new() };
        self.names.truncate(outer);
        text + &message
    }

    fn machine(&mut self) -> String {
        let mut lines: Vec<String> = VARIABLES.iter().map(|(name, _, rest)| format!("var {name}: {rest}")).collect();
        lines.push(format!("var start: int = {}", self.of(Type::Int, 0)));
        lines.push("fn note(by: int, text) { n += by; texts += text; if n > 3 { -> end } }".into());
        self.names.extend(VARIABLES.map(|(name, ty, _)| (name.into(), ty)));
        let states = self.rng.usize(..4);
        for state in 0..states {
            let handlers: Vec<String> = (0..self.rng.usize(1..3)).map(|_| self.handler(states)).collect();
            lines.push(format!(
                "state S{state}{} {{\n    {}\n  }}",
                pick(self.rng, &["", "", "", " must leave", " must leave else \"left with {n}\""]),
                handlers.join("\n    ")
            ));
        }
        lines.extend((0..self.rng.usize(1..4)).map(|_| self.handler(states)));
        lines.join("\n  ")
    }

    fn handler(&mut self, states: usize) -> String {
        let outer = self.names.len();
        let on = match self.rng.u8(..8) {
            0 => format!("timeout {}", self.duration()),
            1 => format!("end{}", self.maybe(|this| format!(" if {}", this.of(Type::Bool, 1)))),
            _ => self.single(),
        };
        let target = self.maybe(|this| {
            this.rng.usize(..=states).checked_sub(1).map_or(" -> end".into(), |state| format!(" -> S{state}"))
        });
        let bound: Vec<String> = self.names[outer..].iter().map(|name| format!("{{{}}}", name.0)).collect();
        let mut block = self.block(1);
        if !bound.is_empty() {
            block.insert_str(1, &format!(" assert {}, \"{}\";", self.of(Type::Bool, 1), bound.join(" ")));
        }
        self.names.truncate(outer);
        format!("on {on}{target} {block}")
    }
}
