//! Text that knows its size, and the SVG that it is written to.
//!
//! All text is monospaced, so its width is known without a font. Every text is a [`Label`], which is where control
//! characters are made harmless; each format then has only its own markup to escape.

use std::fmt::Write as _;

use askama::filters::{Html, escape};
use unicode_width::{UnicodeWidthChar, UnicodeWidthStr};

use crate::style::Plain;

pub const STYLE: &str = include_str!("style.css");
/// The advance of the widest font that the style names.
const COLUMN: f64 = 7.25;
pub const LINE: f64 = 16.0;

pub type Point = (f64, f64);

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Tone {
    #[default]
    Plain,
    Faint,
    Good,
    Bad,
}

impl Tone {
    pub fn class(self) -> &'static str {
        ["", "faint", "good", "bad"][self as usize]
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Label {
    pub lines: Vec<String>,
    pub tone: Tone,
    /// For a transition, whether a trace took it, if that is known.
    pub taken: Option<bool>,
}

impl Label {
    pub fn new(text: impl AsRef<str>) -> Self {
        Self::code([text], 56)
    }

    /// Lines whose continuations are indented.
    pub fn code(lines: impl IntoIterator<Item: AsRef<str>>, columns: usize) -> Self {
        Self { lines: lines.into_iter().flat_map(|line| wrap(line.as_ref(), columns, 2)).collect(), ..Self::default() }
    }

    pub fn prose(text: &str, columns: usize) -> Self {
        Self { lines: wrap(&text.replace('\n', " "), columns, 0), ..Self::default() }
    }

    pub fn toned(self, tone: Tone) -> Self {
        Self { tone, ..self }
    }

    /// Marks it as taken or not, by a sign as well as by colour.
    pub fn covered(mut self, taken: Option<bool>) -> Self {
        let Some(is_taken) = taken else { return self };
        for (at, line) in self.lines.iter_mut().enumerate() {
            line.insert_str(0, [["○ ", "● "][usize::from(is_taken)], "  "][at.min(1)]);
        }
        let tone = match self.tone {
            _ if !is_taken => Tone::Faint,
            Tone::Bad => Tone::Bad,
            _ => Tone::Good,
        };
        Self { taken, tone, ..self }
    }

    pub fn width(&self) -> f64 {
        self.lines.iter().map(|line| line.width()).max().unwrap_or(0) as f64 * COLUMN
    }

    pub fn height(&self) -> f64 {
        self.lines.len() as f64 * LINE
    }
}

/// The columns that fit in `width`.
pub fn columns(width: f64) -> usize {
    (width / COLUMN) as usize
}

/// Breaks at spaces, and within a word only if it is longer than a line.
fn wrap(text: &str, columns: usize, hanging: usize) -> Vec<String> {
    let text = Plain(text.replace('\t', " ")).to_string();
    let indent = " ".repeat((text.len() - text.trim_start().len() + hanging).min(columns / 2));
    let (mut lines, mut line) = (Vec::new(), String::new());
    let mut flush = |line: &mut String| lines.push(std::mem::replace(line, indent.clone()).trim_end().to_string());
    let mut before = ' ';
    // A field's name stays with its value.
    for word in text.split_inclusive(|c| std::mem::replace(&mut before, c) != ':' && c == ' ') {
        let len = word.trim_end().width();
        if line.width() + len > columns && len + indent.len() <= columns && len > 0 {
            flush(&mut line);
        }
        for c in word.chars() {
            if c != ' ' && line.width() + c.width().unwrap_or(0) > columns {
                flush(&mut line);
            }
            line.push(c);
        }
    }
    flush(&mut line);
    lines.retain(|line| !line.is_empty());
    lines
}

pub fn escaped(text: &str) -> impl std::fmt::Display {
    let Ok(escaped) = escape(text, Html);
    escaped
}

/// Shapes, and the box around all of them.
#[derive(Default)]
pub struct Canvas {
    body: String,
    corners: Option<(Point, Point)>,
}

impl Canvas {
    fn reach(&mut self, (x, y): Point) {
        let (low, high) = self.corners.unwrap_or(((x, y), (x, y)));
        self.corners = Some(((low.0.min(x), low.1.min(y)), (high.0.max(x), high.1.max(y))));
    }

    pub fn size(&self) -> Point {
        self.corners.map_or((0.0, 0.0), |(low, high)| (high.0 - low.0, high.1 - low.1))
    }

    pub fn rect(&mut self, (x, y): Point, (width, height): Point, radius: f64, class: &str) {
        self.reach((x, y));
        self.reach((x + width, y + height));
        let _ = writeln!(
            self.body,
            r#"<rect class="{}" x="{x:.0}" y="{y:.0}" width="{width:.0}" height="{height:.0}" rx="{radius}"/>"#,
            class.trim()
        );
    }

    pub fn disc(&mut self, (x, y): Point, radius: f64, class: &str) {
        self.rect((x - radius, y - radius), (2.0 * radius, 2.0 * radius), radius, class);
    }

    /// Each point comes after its SVG command, or after a space if it is a further point of the last command.
    pub fn path(&mut self, points: &[(char, Point)], class: &str) {
        let _ = write!(self.body, r#"<path class="{}" d=""#, class.trim());
        for &(command, (x, y)) in points {
            self.reach((x, y));
            let _ = write!(self.body, "{command}{x:.0},{y:.0}");
        }
        self.body.push_str("\"/>\n");
    }

    pub fn polyline(&mut self, points: &[Point], class: &str) {
        let commands = std::iter::once('M').chain(std::iter::repeat('L'));
        self.path(&commands.zip(points.iter().copied()).collect::<Vec<_>>(), class);
    }

    /// An arrowhead whose tip is at the point, and which points along the unit vector.
    pub fn arrowhead(&mut self, (x, y): Point, (dx, dy): Point, tone: Tone) {
        let (x, y) = (x.round_ties_even(), y.round_ties_even());
        let wing = |side: f64| (x - 9.0 * dx + side * dy, y - 9.0 * dy + side * dx);
        self.polyline(&[wing(4.0), (x, y), wing(-4.0)], &format!("solid {}", tone.class()));
    }

    /// Writes `label` with its top left corner at the point.
    pub fn text(&mut self, (x, y): Point, label: &Label, class: &str) {
        let class = format!("{class} {}", label.tone.class());
        let class = if class == " " { String::new() } else { format!(r#" class="{}""#, class.trim()) };
        for (at, line) in label.lines.iter().enumerate() {
            let text = line.trim_start();
            let (left, base) = (x + (line.len() - text.len()) as f64 * COLUMN, y + at as f64 * LINE + 12.0);
            self.reach((x, y));
            self.reach((x + label.width(), y + label.height()));
            let _ = writeln!(self.body, r#"<text{class} x="{left:.0}" y="{base:.0}">{}</text>"#, escaped(text));
        }
    }

    /// Writes `label` on a patch that hides the lines behind it.
    pub fn patch(&mut self, (x, y): Point, label: &Label, class: &str) {
        if !label.lines.is_empty() {
            self.rect((x - 2.0, y), (label.width() + 4.0, label.height()), 0.0, "paper");
            self.text((x, y), label, class);
        }
    }

    /// Draws `other` on top, where it is.
    pub fn overlay(&mut self, other: Canvas) {
        other.corners.into_iter().flat_map(|(low, high)| [low, high]).for_each(|corner| self.reach(corner));
        self.body.push_str(&other.body);
    }

    /// Draws `other` with its top left corner at the point.
    pub fn place(&mut self, other: &Canvas, (x, y): Point) {
        let Some((low, _)) = other.corners else { return };
        self.reach((x, y));
        self.reach((x + other.size().0, y + other.size().1));
        let (dx, dy) = (x - low.0, y - low.1);
        let _ = writeln!(self.body, "<g transform=\"translate({dx:.0},{dy:.0})\">\n{}</g>", other.body);
    }

    /// The `svg` element. In a page, which has [`STYLE`] once, it needs none of its own.
    pub fn finish(&self, title: &str, stands_alone: bool) -> String {
        let margin = if stands_alone { 16.0 } else { 4.0 };
        let (x, y) = self.corners.map_or((0.0, 0.0), |(low, _)| (low.0 - margin, low.1 - margin));
        let (width, height) = ((self.size().0 + 2.0 * margin).ceil(), (self.size().1 + 2.0 * margin).ceil());
        let mut start = Self::default();
        if stands_alone {
            start.body = format!("<style>\n{STYLE}</style>\n");
            start.rect((x, y), (width, height), 0.0, "paper");
        }
        let title = Plain(title).to_string();
        format!(
            "<svg xmlns=\"http://www.w3.org/2000/svg\" class=\"diagram\" role=\"img\" width=\"{width}\" \
             height=\"{height}\" viewBox=\"{x:.0} {y:.0} {width} {height}\">\n<title>{}</title>\n{}{}</svg>\n",
            escaped(&title),
            start.body,
            self.body
        )
    }
}
