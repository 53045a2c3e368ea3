//! Sequence diagrams. Every fragment spans all lifelines, so the layout is one pass for the columns and one down the rows.

use tracemon_compiler::automata::position_or_push;

use super::canvas::{Canvas, LINE, Label, Tone};

/// How far a fragment lies within the one around it.
const INSET: f64 = 10.0;
/// How far an arrow from a lifeline to itself stands out.
const LOOP: f64 = 28.0;
/// The columns of a message's label.
pub const COLUMNS: usize = 44;

#[derive(Default)]
pub struct Sequence {
    pub lifelines: Vec<String>,
    pub items: Vec<Item>,
}

pub enum Item {
    Message {
        from: usize,
        to: usize,
        label: Label,
    },
    /// Something that one party does alone.
    Action {
        at: usize,
        label: Label,
    },
    /// A remark across all lifelines.
    Note(Label),
    Fragment(Fragment),
    /// UML's `ref`: what another diagram shows.
    Reference(Label),
    /// What stands in the margin beside the next item: a line of a trace, or the number of a step.
    Margin(Label),
}

pub struct Fragment {
    /// As UML names it: `alt`, `opt`, `loop`, `par`, `seq`, `break`, `assert` or `neg`.
    pub operator: &'static str,
    /// Each has a guard, which may be empty.
    pub operands: Vec<(Label, Vec<Item>)>,
}

impl Item {
    pub fn note(text: impl AsRef<str>, tone: Tone) -> Self {
        Self::Note(Label::new(text).toned(tone))
    }

    pub fn margin(text: &str, tone: Tone) -> Self {
        Self::Margin(Label::new(text).toned(if tone == Tone::Bad { tone } else { Tone::Faint }))
    }

    pub fn fragment(operator: &'static str, operands: impl IntoIterator<Item = (String, Vec<Item>)>) -> Self {
        let guard = |text: String| if text.is_empty() { Label::default() } else { Label::new(format!("[{text}]")) };
        let operands = operands.into_iter().map(|(text, items)| (guard(text), items)).collect();
        Self::Fragment(Fragment { operator, operands })
    }

    pub fn framed(operator: &'static str, guard: impl Into<String>, items: Vec<Item>) -> Self {
        Self::fragment(operator, [(guard.into(), items)])
    }
}

impl Fragment {
    pub fn tone(&self) -> Tone {
        match self.operator {
            "neg" => Tone::Bad,
            "assert" => Tone::Good,
            _ => Tone::Plain,
        }
    }
}

fn tab_width(operator: &str) -> f64 {
    Label::new(operator).width() + 22.0
}

/// The horizontal room that the items need.
#[derive(Default)]
struct Needs {
    /// Two lifelines, and the least distance between them.
    spans: Vec<(usize, usize, f64)>,
    /// For each lifeline, the room on its left and on its right.
    sides: Vec<(f64, f64)>,
    /// The least width of the whole.
    width: f64,
    depth: f64,
}

impl Needs {
    fn add(&mut self, items: &[Item], depth: f64) {
        self.depth = self.depth.max(depth);
        for item in items {
            match item {
                Item::Message { from, to, label } if from == to => {
                    self.sides[*to].1 = self.sides[*to].1.max(LOOP + 8.0 + label.width());
                }
                Item::Message { from, to, label } => {
                    self.spans.push((*from.min(to), *from.max(to), label.width() + 32.0))
                }
                Item::Action { at, label } => {
                    let (half, side) = (label.width() / 2.0 + 8.0, &mut self.sides[*at]);
                    *side = (side.0.max(half), side.1.max(half));
                }
                Item::Note(label) => self.width = self.width.max(label.width() + 16.0),
                Item::Reference(label) => self.width = self.width.max(tab_width("ref") + label.width() + 12.0),
                Item::Margin(_) => {}
                Item::Fragment(fragment) => {
                    for (guard, items) in &fragment.operands {
                        self.width = self.width.max(tab_width(fragment.operator) + guard.width());
                        self.add(items, depth + 1.0);
                    }
                }
            }
        }
    }
}

struct Drawing {
    /// Behind the lifelines, and in front of them.
    frames: Canvas,
    front: Canvas,
    columns: Vec<f64>,
    /// The extent of all that is no frame.
    left: f64,
    right: f64,
    y: f64,
}

impl Sequence {
    /// The lifeline of that name, which is added if need be.
    pub fn lifeline(&mut self, name: String) -> usize {
        position_or_push(&mut self.lifelines, name)
    }

    /// An event at one party, or from one to another.
    pub fn event(&mut self, parties: impl IntoIterator<Item = String>, label: Label) -> Item {
        let lifelines: Vec<usize> = parties.into_iter().map(|party| self.lifeline(party)).collect();
        match lifelines[..] {
            [from, to] => Item::Message { from, to, label },
            [at] => Item::Action { at, label },
            _ => Item::Action { at: self.lifeline(super::parties::NOBODY.into()), label },
        }
    }

    pub fn draw(&self) -> Canvas {
        let heads: Vec<Label> = self.lifelines.iter().map(|name| Label::code([name], 28)).collect();
        let half = |head: &Label| (head.width() / 2.0 + 12.0).max(36.0);
        let mut needs =
            Needs { sides: heads.iter().map(|head| (half(head), half(head))).collect(), ..Needs::default() };
        needs.add(&self.items, 0.0);
        let mut columns: Vec<f64> = Vec::new();
        for (at, head) in heads.iter().enumerate() {
            let beside = at.checked_sub(1).map_or(0.0, |last| {
                columns[last] + 20.0 + (half(&heads[last]) + half(head)).max(needs.sides[last].1).max(needs.sides[at].0)
            });
            let spanned = needs.spans.iter().filter(|span| span.1 == at).map(|span| columns[span.0] + span.2);
            columns.push(spanned.fold(beside, f64::max).round());
        }
        let left = -needs.sides.first().map_or(0.0, |side| side.0);
        let right = columns.last().zip(needs.sides.last()).map_or(0.0, |(x, side)| x + side.1);
        let spare = (needs.width - (right - left)).max(0.0) / 2.0;
        let top = heads.iter().map(Label::height).fold(0.0, f64::max) + 16.0;
        let (frames, front) = Default::default();
        let mut drawing = Drawing { frames, front, columns, left: left - spare, right: right + spare, y: top + 14.0 };
        drawing.items(&self.items, needs.depth, needs.depth);

        let mut canvas = drawing.frames;
        for (head, &x) in heads.iter().zip(&drawing.columns) {
            canvas.polyline(&[(x, top), (x, drawing.y + 4.0)], "life");
            canvas.rect((x - half(head), 0.0), (2.0 * half(head), top), 0.0, "box");
            canvas.text((x - head.width() / 2.0, (top - head.height()) / 2.0), head, "strong");
        }
        canvas.overlay(drawing.front);
        canvas
    }
}

impl Drawing {
    /// `levels` of fragments may still lie within these items, of `all` levels.
    fn items(&mut self, items: &[Item], levels: f64, all: f64) {
        for item in items {
            match item {
                Item::Message { from, to, label } => self.message(self.columns[*from], self.columns[*to], label),
                Item::Action { at, label } => self.boxed(self.columns[*at], label, 6.0, "box"),
                Item::Note(label) if label.tone == Tone::Faint => {
                    self.front.patch(((self.left + self.right - label.width()) / 2.0, self.y), label, "");
                    self.y += label.height() + 8.0;
                }
                Item::Note(label) => self.boxed((self.left + self.right) / 2.0, label, 0.0, "note"),
                Item::Margin(label) => {
                    self.front.text((self.left - all * INSET - 12.0 - label.width(), self.y + 3.0), label, "");
                }
                Item::Fragment(fragment) => self.fragment(fragment, levels, all),
                Item::Reference(label) => {
                    let (corner, size) = ((self.left, self.y), (self.right - self.left, label.height() + 4.0));
                    self.front.rect(corner, size, 0.0, "paper");
                    self.front.rect(corner, size, 0.0, "frame");
                    let after = self.tab(self.left, "ref", Tone::Plain);
                    self.front.text((after + 4.0, self.y + 2.0), label, "");
                    self.y += size.1 + 8.0;
                }
            }
        }
    }

    fn message(&mut self, from: f64, to: f64, label: &Label) {
        let weight = if label.tone == Tone::Bad { "strong" } else { "" };
        let class = format!("line {} {weight}", label.tone.class());
        if from == to {
            let (top, bottom) = (self.y + 3.0, self.y + label.height().max(LINE) + 3.0);
            self.front
                .polyline(&[(from, top), (from + LOOP, top), (from + LOOP, bottom), (from + 4.0, bottom)], &class);
            self.front.arrowhead((from, bottom), (-1.0, 0.0), label.tone);
            self.front.text((from + LOOP + 8.0, top), label, weight);
            self.y = bottom + 14.0;
            return;
        }
        let (y, direction) = (self.y + label.height() + 4.0, (to - from).signum());
        self.front.patch(((from + to - label.width()) / 2.0, self.y), label, weight);
        self.front.polyline(&[(from, y), (to - 4.0 * direction, y)], &class);
        self.front.arrowhead((to, y), (direction, 0.0), label.tone);
        self.y = y + 12.0;
    }

    fn boxed(&mut self, centre: f64, label: &Label, radius: f64, class: &str) {
        let (left, class) = (centre - label.width() / 2.0, format!("{class} {}", label.tone.class()));
        self.front.rect((left - 8.0, self.y), (label.width() + 16.0, label.height() + 6.0), radius, &class);
        self.front.text((left, self.y + 3.0), label, "");
        self.y += label.height() + 15.0;
    }

    /// Draws the name of a frame in its corner, and returns where that ends.
    fn tab(&mut self, left: f64, operator: &str, tone: Tone) -> f64 {
        let (top, right, foot) = (self.y, left + tab_width(operator) - 4.0, self.y + LINE + 4.0);
        let tab = [(left, top), (right, top), (right, foot - 6.0), (right - 6.0, foot), (left, foot), (left, top)];
        self.front.polyline(&tab, &format!("tab {}", tone.class()));
        self.front.text((left + 6.0, top + 2.0), &Label::new(operator).toned(tone), "strong");
        right + 4.0
    }

    fn fragment(&mut self, fragment: &Fragment, levels: f64, all: f64) {
        let (left, right, top, tone) =
            (self.left - levels * INSET, self.right + levels * INSET, self.y, fragment.tone());
        let corner = self.tab(left, fragment.operator, tone);
        for (at, (guard, items)) in fragment.operands.iter().enumerate() {
            if at > 0 {
                self.frames.polyline(&[(left, self.y), (right, self.y)], "frame dashed");
            }
            self.front.patch((if at == 0 { corner + 4.0 } else { left + 8.0 }, self.y + 3.0), guard, "");
            self.y += guard.height().max(if at == 0 { LINE } else { 0.0 }) + 10.0;
            self.items(items, levels - 1.0, all);
        }
        self.frames.rect((left, top), (right - left, self.y - top), 0.0, &format!("frame {}", tone.class()));
        self.y += 10.0;
    }
}
