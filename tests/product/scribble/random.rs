//! Seeded protocols that mostly get as far as the bounded check, and there meet every verdict.

struct Writer {
    seed: u64,
    roles: usize,
    /// With few, branches start alike.
    labels: usize,
    is_explicit: bool,
    loops: usize,
}

impl Writer {
    fn below(&mut self, bound: usize) -> usize {
        self.seed = self.seed.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
        (self.seed >> 33) as usize % bound
    }

    fn exchange(&mut self, from: usize, to: usize) -> String {
        let (message, end) = (format!("m{}()", self.below(self.labels)), format!("disconnect R{from} and R{to};"));
        match (self.is_explicit, self.below(2)) {
            (true, 0) => format!("{message} connect R{from} to R{to}; {end}"),
            (true, _) => format!("connect R{from} to R{to}; {message} from R{from} to R{to}; {end}"),
            _ => format!("{message} from R{from} to R{to};"),
        }
    }

    /// Most go between the first two roles, so that the others are often left out of a loop.
    fn message(&mut self, from: usize, informed: &mut Vec<usize>) -> String {
        let to =
            if from < 2 && self.below(3) > 0 { 1 - from } else { (from + 1 + self.below(self.roles - 1)) % self.roles };
        informed.push(to);
        self.exchange(from, to)
    }

    fn choice(&mut self, depth: usize, chooser: usize, may_jump: bool) -> String {
        let peer = usize::from(chooser == 0);
        let branches = (0..2 + self.below(4) / 3).map(|_| {
            let first = match self.below(30) {
                0 => return "{ }".into(),
                1..4 => self.message(chooser, &mut Vec::new()),
                _ => self.exchange(chooser, peer),
            };
            let rest =
                if self.below(5) == 0 { String::new() } else { self.block(depth, vec![chooser, peer], may_jump) };
            format!("{{ {first} {rest} }}")
        });
        format!("choice at R{chooser} {}", Vec::from_iter(branches).join(" or "))
    }

    fn block(&mut self, depth: usize, mut informed: Vec<usize>, may_jump: bool) -> String {
        let (mut text, length) = (String::new(), 1 + self.below(2));
        for at in 1..=length {
            let (actor, is_last) = (informed[self.below(informed.len())], at == length);
            text += &match self.below(if depth == 0 { 5 } else { 12 }) {
                0 | 1 if may_jump && is_last => format!("continue X{};", self.below(self.loops)),
                2 if is_last => format!("rec Y {{ {} continue Y; }}", self.message(actor, &mut informed)),
                0..5 => self.message(actor, &mut informed),
                5..10 => self.choice(depth - 1, actor, may_jump && is_last),
                _ => {
                    self.loops += 1;
                    let body = self.choice(depth - 1, actor, is_last);
                    self.loops -= 1;
                    format!("rec X{} {{ {body} }}", self.loops)
                }
            };
        }
        text
    }
}

pub fn module(seed: u64) -> String {
    let (roles, labels) = ([2, 3, 3, 4][seed as usize % 4], [3, 20, 1000][seed as usize % 3]);
    let mut writer = Writer { seed, roles, labels, is_explicit: seed.is_multiple_of(7), loops: 1 };
    let (is_endless, is_followed) = (writer.below(4) == 0, writer.below(4) == 0);
    let first = if writer.below(2) == 0 { writer.message(roles - 1, &mut Vec::new()) } else { String::new() };
    let body = writer.choice(2, 0, !is_endless) + if is_endless { " continue X0;" } else { "" };
    let last = if is_followed { writer.message(roles - 1, &mut Vec::new()) } else { String::new() };
    let header = Vec::from_iter((0..roles).map(|role| format!("role R{role}"))).join(", ");
    let modifier = if writer.is_explicit { "explicit" } else { "" };
    format!("module M; {modifier} global protocol P({header}) {{ rec X0 {{ {first} {body} }} {last} }}")
}

/// A loop in which R1 feeds R2, and which R0 ends. With room in its queue, R2 can fall behind and hear of the end early.
pub fn race(seed: u64) -> String {
    let mut writer = Writer { seed, roles: 3, labels: [2, 20][seed as usize % 2], is_explicit: false, loops: 1 };
    let mut messages = |most: usize, ends: &[(usize, usize)]| {
        let count = 1 + writer.below(most);
        let mut message = || {
            let (from, to) = ends[writer.below(ends.len())];
            writer.exchange(from, to)
        };
        String::from_iter((0..count).map(|_| message()))
    };
    let (fed, last) = (messages(4, &[(1, 2), (1, 2), (1, 2), (1, 2), (2, 1), (2, 0)]), messages(2, &[(0, 2), (1, 2)]));
    format!(
        "module M; global protocol P(role R0, role R1, role R2) {{ rec X {{ {fed} sent() from R1 to R0;
        choice at R0 {{ again() from R0 to R1; continue X; }} or {{ stop() from R0 to R1; {last} }} }} }}"
    )
}
