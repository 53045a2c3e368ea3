//! Where in a trace a rule's violations fall.

use crate::report::style::{Count, counted};

const BINS: usize = 128;
/// The size of a strip, in its own units.
const WIDTH: u64 = 1000;
const HEIGHT: u64 = 20;
const NARROWEST: u64 = 7;

/// Counts by line. The length of the trace is not known yet, so the bins double whenever a line is beyond them.
pub struct Histogram {
    bins: [u64; BINS],
    lines_per_bin: u64,
    last_line: u64,
    at_end: u64,
}

pub struct Strip {
    pub bars: Vec<Bar>,
    pub start: String,
    pub end: String,
}

pub struct Bar {
    pub left: u64,
    pub width: u64,
    pub height: u64,
    pub title: String,
}

impl Default for Histogram {
    fn default() -> Self {
        Self { bins: [0; BINS], lines_per_bin: 1, last_line: 1, at_end: 0 }
    }
}

impl Histogram {
    /// Counts a violation at that line, or at the end.
    pub fn add(&mut self, line: Option<u64>) {
        let Some(line) = line else { return self.at_end += 1 };
        while line > self.lines_per_bin * BINS as u64 {
            self.bins = std::array::from_fn(|at| self.bins.get(2 * at..2 * at + 2).map_or(0, |pair| pair.iter().sum()));
            self.lines_per_bin *= 2;
        }
        self.bins[((line - 1) / self.lines_per_bin) as usize] += 1;
        self.last_line = self.last_line.max(line);
    }

    pub fn strip(&self, name: &str, lines: u64) -> Strip {
        let (lines, most) = (lines.max(self.last_line), self.bins.iter().fold(self.at_end, |a, &b| a.max(b)));
        let bar = |first: u64, last: u64, count: u64, place: String| {
            let left = ((first - 1) * WIDTH / lines).min(WIDTH - NARROWEST);
            let (width, height) = ((last * WIDTH / lines - left).max(NARROWEST), (count * HEIGHT / most).max(5));
            Bar { left, width, height, title: format!("{} at {place}", counted(count, "violation")) }
        };
        let of_bin = |(at, &count): (usize, &u64)| {
            let (first, last) = (at as u64 * self.lines_per_bin + 1, ((at as u64 + 1) * self.lines_per_bin).min(lines));
            let place = if first == last {
                format!("line {}", Count(first))
            } else {
                format!("lines {} to {}", Count(first), Count(last))
            };
            bar(first, last, count, place)
        };
        let mut bars: Vec<Bar> = self.bins.iter().enumerate().filter(|bin| *bin.1 > 0).map(of_bin).collect();
        bars.extend((self.at_end > 0).then(|| bar(lines + 1, lines, self.at_end, "the end".into())));
        Strip { bars, start: name.into(), end: counted(lines, "line") }
    }
}
