//! Where in a trace a rule's violations fall.

use crate::report::findings::Histogram;
use crate::style::{Count, counted};

/// The size of a strip, in its own units.
const WIDTH: u64 = 1000;
const HEIGHT: u64 = 20;
const NARROWEST: u64 = 7;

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

impl Strip {
    pub fn new(histogram: &Histogram, name: &str, lines: u64) -> Self {
        let (lines, most) =
            (lines.max(histogram.last_line), histogram.bins.iter().fold(histogram.at_end, |a, &b| a.max(b)));
        let bar = |first: u64, last: u64, count: u64, place: String| {
            let left = ((first - 1) * WIDTH / lines).min(WIDTH - NARROWEST);
            let (width, height) = ((last * WIDTH / lines - left).max(NARROWEST), (count * HEIGHT / most).max(5));
            Bar { left, width, height, title: format!("{} at {place}", counted(count, "violation")) }
        };
        let of_bin = |(at, &count): (usize, &u64)| {
            let (first, last) =
                (at as u64 * histogram.lines_per_bin + 1, ((at as u64 + 1) * histogram.lines_per_bin).min(lines));
            let place = if first == last {
                format!("line {}", Count(first))
            } else {
                format!("lines {} to {}", Count(first), Count(last))
            };
            bar(first, last, count, place)
        };
        let mut bars: Vec<Bar> = histogram.bins.iter().enumerate().filter(|bin| *bin.1 > 0).map(of_bin).collect();
        bars.extend((histogram.at_end > 0).then(|| bar(lines + 1, lines, histogram.at_end, "the end".into())));
        Self { bars, start: name.into(), end: counted(lines, "line") }
    }
}
