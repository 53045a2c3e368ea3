//! Boxes and arrows: automata and class diagrams.
//!
//! dagre places the boxes and the labels in rows. The arrows are routed here: straight down through each row, and
//! bending only in the gaps between rows, so that none can cross a box or a label.

use std::collections::BTreeMap;

use dagre::layout::types::LabelPos;
use dagre::{EdgeLabel, LayoutOptions, NodeLabel};

use super::canvas::{Canvas, LINE, Label, Point, Tone};

/// The layout takes seconds beyond these, and nobody could read the result.
const MAX_NODES: usize = 100;
const MAX_ARROWS: usize = 200;

const PADDING: f64 = 10.0;
/// How far an arrow from a box to itself stands out.
const LOOP: f64 = 34.0;
const BETWEEN_LABELS: f64 = 5.0;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Shape {
    Entry,
    Exit,
    State,
    Accepting,
    /// It stands for every state.
    AnyState,
    Class,
}

pub struct Node {
    pub shape: Shape,
    pub name: Label,
    /// The compartments below the name.
    pub sections: Vec<Vec<Label>>,
    /// How many arrows join it to other boxes. It is wide enough for them all.
    degree: usize,
}

#[derive(Default)]
pub struct Arrow {
    pub from: usize,
    pub to: usize,
    /// One for each transition between the two.
    pub labels: Vec<Label>,
    /// An association's multiplicities, at `from` and at `to`.
    pub ends: Option<[String; 2]>,
    pub goes_both_ways: bool,
}

#[derive(Default)]
pub struct Graph {
    pub nodes: Vec<Node>,
    pub arrows: Vec<Arrow>,
    between: BTreeMap<(usize, usize), usize>,
}

fn size(labels: &[Label]) -> Point {
    let height: f64 = labels.iter().map(|label| label.height() + BETWEEN_LABELS).sum();
    (labels.iter().map(Label::width).fold(0.0, f64::max), (height - BETWEEN_LABELS).max(0.0))
}

fn write(labels: &[Label], (x, mut y): Point, canvas: &mut Canvas) {
    for label in labels {
        canvas.text((x, y), label, "");
        y += label.height() + BETWEEN_LABELS;
    }
}

impl Node {
    pub fn compartments(&self) -> impl Iterator<Item = &Vec<Label>> {
        self.sections.iter().filter(|section| !section.is_empty())
    }

    fn size(&self) -> Point {
        if matches!(self.shape, Shape::Entry | Shape::Exit) {
            return (18.0, 18.0);
        }
        let head =
            ((self.name.width() + 2.0 * PADDING).max(56.0).max(16.0 * self.degree as f64), self.name.height() + 18.0);
        let (width, height) = self
            .compartments()
            .map(|section| size(section))
            .fold(head, |all, one| (all.0.max(one.0), all.1 + one.1 + 14.0));
        (width + 2.0 * PADDING, height)
    }

    fn draw(&self, centre: Point, canvas: &mut Canvas) {
        let (width, height) = self.size();
        let (left, mut y) = (centre.0 - width / 2.0, centre.1 - height / 2.0);
        let class = format!("box {}", self.name.tone.class());
        match self.shape {
            Shape::Entry => return canvas.disc(centre, 8.0, "solid"),
            Shape::Exit => {
                canvas.disc(centre, 9.0, "line");
                return canvas.disc(centre, 5.0, "solid");
            }
            Shape::Class => canvas.rect((left, y), (width, height), 0.0, &class),
            Shape::AnyState => canvas.rect((left, y), (width, height), 10.0, "box faint dashed"),
            Shape::State => canvas.rect((left, y), (width, height), 10.0, &class),
            Shape::Accepting => {
                canvas.rect((left, y), (width, height), 10.0, &class);
                canvas.rect((left + 3.0, y + 3.0), (width - 6.0, height - 6.0), 7.0, &class);
            }
        }
        canvas.text((centre.0 - self.name.width() / 2.0, y + 9.0), &self.name, "strong");
        y += self.name.height() + 18.0;
        for section in self.compartments() {
            canvas.polyline(&[(left, y), (left + width, y)], "divider");
            write(section, (left + PADDING, y + 7.0), canvas);
            y += size(section).1 + 14.0;
        }
    }
}

impl Arrow {
    pub fn tone(&self) -> Tone {
        let has = |tone| self.labels.iter().any(|label| label.tone == tone);
        let only = |tone| has(tone) && self.labels.iter().all(|label| label.tone == tone || label.tone == Tone::Faint);
        match () {
            () if has(Tone::Good) => Tone::Good,
            () if only(Tone::Bad) => Tone::Bad,
            () if only(Tone::Faint) => Tone::Faint,
            () => Tone::Plain,
        }
    }

    fn class(&self) -> String {
        let taken = self.labels.iter().map(|label| label.taken.map_or(1, |is_taken| 2 * usize::from(is_taken))).max();
        format!("line {} {}", self.tone().class(), ["dashed", "", "strong"][taken.unwrap_or(1)])
    }

    fn draw_loop(&self, (right, y): Point, height: f64, canvas: &mut Canvas) {
        let half = (height / 2.0 - 8.0).min(16.0);
        let (start, end, far) = ((right, y - half), (right, y + half), right + LOOP);
        canvas.path(
            &[('M', start), ('C', (far, start.1)), (' ', (far, end.1)), (' ', (right + 6.0, end.1))],
            &self.class(),
        );
        canvas.arrowhead(end, (-1.0, 0.0), self.tone());
        write(&self.labels, (far, y - size(&self.labels).1 / 2.0), canvas);
        for (text, top) in self.ends.iter().flatten().zip([start.1 - LINE - 2.0, end.1 + 5.0]) {
            canvas.text((right + 4.0, top), &Label::new(text), "");
        }
    }

    /// The room that a loop takes beside its box.
    fn loop_size(&self) -> Point {
        let (width, height) = size(&self.labels);
        (LOOP + width, height.max(if self.ends.is_some() { 80.0 } else { 0.0 }))
    }
}

/// Where dagre has put things.
struct Layout {
    centres: Vec<Point>,
    /// Each arrow that joins two boxes, with the centre of its label and its point in each row between the boxes.
    routes: Vec<(usize, Point, Vec<Point>)>,
    /// Half the height of the row at each level.
    rows: BTreeMap<i64, f64>,
}

impl Graph {
    pub fn add(&mut self, shape: Shape, name: Label) -> usize {
        self.nodes.push(Node { shape, name, sections: vec![Vec::new()], degree: 0 });
        self.nodes.len() - 1
    }

    pub fn add_state(&mut self, name: &str, is_accepting: bool) -> usize {
        self.add(if is_accepting { Shape::Accepting } else { Shape::State }, Label::new(name))
    }

    /// Adds a transition. Those between the same two boxes share an arrow.
    pub fn connect(&mut self, from: usize, to: usize, label: Label) {
        let at = *self.between.entry((from, to)).or_insert(self.arrows.len());
        if at == self.arrows.len() {
            self.join(Arrow { from, to, ..Arrow::default() });
        }
        self.arrows[at].labels.push(label);
    }

    pub fn join(&mut self, arrow: Arrow) {
        // A multiplicity needs the room of three arrows.
        let room = usize::from(arrow.from != arrow.to) * if arrow.ends.is_some() { 3 } else { 1 };
        [arrow.from, arrow.to].into_iter().for_each(|end| self.nodes[end].degree += room);
        self.arrows.push(arrow);
    }

    pub fn enter_at(&mut self, state: usize) {
        let from = self.add(Shape::Entry, Label::default());
        self.join(Arrow { from, to: state, ..Arrow::default() });
    }

    /// Whether each transition that can be covered was.
    pub fn coverage(&self) -> impl Iterator<Item = bool> {
        let inside = self.nodes.iter().flat_map(|node| node.sections.iter().flatten());
        inside.chain(self.arrows.iter().flat_map(|arrow| &arrow.labels)).filter_map(|label| label.taken)
    }

    fn lay_out(&self) -> Layout {
        let mut graph = dagre::graph::Graph::with_options(dagre::graph::GraphOptions {
            directed: true,
            multigraph: true,
            compound: false,
        });
        // Cycles are broken by a search from the first node, which should be where the automaton starts.
        let mut order: Vec<usize> = (0..self.nodes.len()).collect();
        order.sort_by_key(|&at| self.nodes[at].shape != Shape::Entry);
        let name = |node: usize| format!("n{:04}", order.iter().position(|&each| each == node).unwrap_or_default());
        let stubs = if self.arrows.iter().any(|arrow| arrow.ends.is_some()) { 2.0 * LINE + 12.0 } else { 0.0 };
        for &at in &order {
            let (width, height) = self.nodes[at].size();
            let own = self.arrows.iter().find(|arrow| arrow.from == at && arrow.to == at);
            let beside = own.map_or((0.0, 0.0), Arrow::loop_size);
            let (width, height) = (width + 2.0 * beside.0, height.max(beside.1) + stubs);
            graph.set_node(name(at), Some(NodeLabel { width, height, ..NodeLabel::default() }));
        }
        let joining = || self.arrows.iter().enumerate().filter(|(_, arrow)| arrow.from != arrow.to);
        for (_, arrow) in joining() {
            let (width, height) = size(&arrow.labels);
            let label = EdgeLabel {
                width: width + 10.0,
                height: height + 8.0,
                labelpos: LabelPos::Center,
                ..EdgeLabel::default()
            };
            graph.set_edge(name(arrow.from), name(arrow.to), Some(label), None);
        }
        let ranksep = (40.0 + 4.0 * self.arrows.len() as f64).clamp(52.0, 130.0);
        dagre::layout(&mut graph, Some(LayoutOptions { nodesep: 36.0, edgesep: 22.0, ranksep, ..Default::default() }));

        let mut layout = Layout { centres: Vec::new(), routes: Vec::new(), rows: BTreeMap::new() };
        let mut note = |y: f64, height: f64| {
            let half = layout.rows.entry(y.round() as i64).or_default();
            *half = half.max(height / 2.0);
        };
        for node in (0..self.nodes.len()).filter_map(|at| graph.node(&name(at))) {
            layout.centres.push((node.x.unwrap_or_default(), node.y.unwrap_or_default()));
            note(node.y.unwrap_or_default(), node.height);
        }
        for (at, arrow) in joining() {
            let Some(edge) = graph.edge(&name(arrow.from), &name(arrow.to), None) else { continue };
            let inner = edge.points.get(1..edge.points.len().saturating_sub(1)).unwrap_or_default();
            let points: Vec<Point> = inner.iter().map(|point| (point.x, point.y)).collect();
            let label = edge.x.zip(edge.y).or(points.get(points.len() / 2).copied()).unwrap_or_default();
            note(label.1, edge.height);
            layout.routes.push((at, label, points));
        }
        layout
    }

    /// Where each route meets its two boxes: in line with its next point if there is room, and else evenly spread.
    fn ports(&self, layout: &Layout) -> Vec<[Point; 2]> {
        let mut sides: BTreeMap<(usize, bool), Vec<_>> = BTreeMap::new();
        for (number, (at, _, points)) in layout.routes.iter().enumerate() {
            let Arrow { from, to, .. } = self.arrows[*at];
            for (end, (node, near)) in [(from, points.first()), (to, points.last())].into_iter().enumerate() {
                let near = near.copied().unwrap_or(layout.centres[from + to - node]);
                sides.entry((node, near.1 > layout.centres[node].1)).or_default().push((near.0, number, end));
            }
        }
        let mut ports = vec![[(0.0, 0.0); 2]; layout.routes.len()];
        for ((node, is_below), mut ends) in sides {
            let ((x, y), (width, height)) = (layout.centres[node], self.nodes[node].size());
            let (reach, y) =
                ((width / 2.0 - 14.0).max(0.0), if is_below { y + height / 2.0 } else { y - height / 2.0 });
            ends.sort_by(|a, b| a.0.total_cmp(&b.0));
            let mut places: Vec<f64> = ends.iter().map(|end| end.0.clamp(x - reach, x + reach)).collect();
            let room = if self.nodes[node].shape == Shape::Class { 48.0 } else { 14.0 };
            if places.windows(2).any(|pair| pair[1] - pair[0] < room) {
                let step = 2.0 * reach / (ends.len() - 1) as f64;
                places = (0..ends.len()).map(|at| x - reach + at as f64 * step).collect();
            }
            ends.iter().zip(places).for_each(|(&(_, route, end), x)| ports[route][end] = (x, y));
        }
        ports
    }

    pub fn draw(&self) -> Result<Canvas, String> {
        if self.nodes.len() > MAX_NODES || self.arrows.len() > MAX_ARROWS {
            return Err(format!(
                "it has {} boxes and {} arrows, and the limits for SVG are {MAX_NODES} and {MAX_ARROWS}; \
                 `draw --output dot` has none",
                self.nodes.len(),
                self.arrows.len()
            ));
        }
        let (layout, mut canvas, mut labels) = (self.lay_out(), Canvas::default(), Canvas::default());
        let half = |y: f64| layout.rows.get(&(y.round() as i64)).copied().unwrap_or(0.0);
        for ((at, centre, points), [start, end]) in layout.routes.iter().zip(self.ports(&layout)) {
            let arrow = &self.arrows[*at];
            let (first, last) = (layout.centres[arrow.from].1, layout.centres[arrow.to].1);
            let down = (last - first).signum();
            let (mut x, mut y) = (start.0, first + down * half(first));
            let mut path = vec![('M', start), ('L', (x, y))];
            for (number, &(next, level)) in points.iter().chain([&(end.0, last)]).enumerate() {
                let is_last = number == points.len();
                // The arrowhead needs a straight piece.
                let entry = level - down * half(level).max(if is_last { (level - end.1).abs() + 8.0 } else { 0.0 });
                let (middle, exit) =
                    ((y + entry) / 2.0, if is_last { end.1 - down * 4.0 } else { level + down * half(level) });
                path.extend([('C', (x, middle)), (' ', (next, middle)), (' ', (next, entry)), ('L', (next, exit))]);
                (x, y) = (next, exit);
            }
            canvas.path(&path, &arrow.class());
            canvas.arrowhead(end, (0.0, down), arrow.tone());
            if arrow.goes_both_ways {
                canvas.arrowhead(start, (0.0, -down), arrow.tone());
            }
            for (text, ((x, y), outwards)) in arrow.ends.iter().flatten().zip([(start, down), (end, -down)]) {
                labels.text((x + 8.0, y + outwards * 12.0 - LINE / 2.0), &Label::new(text), "");
            }
            let (width, height) = size(&arrow.labels);
            if width > 0.0 {
                let corner = (centre.0 - width / 2.0, centre.1 - height / 2.0);
                labels.rect((corner.0 - 5.0, corner.1 - 3.0), (width + 10.0, height + 6.0), 4.0, "chip");
                write(&arrow.labels, corner, &mut labels);
            }
        }
        for arrow in self.arrows.iter().filter(|arrow| arrow.from == arrow.to) {
            let ((x, y), (width, height)) = (layout.centres[arrow.from], self.nodes[arrow.from].size());
            arrow.draw_loop((x + width / 2.0, y), height, &mut canvas);
        }
        self.nodes.iter().zip(&layout.centres).for_each(|(node, &centre)| node.draw(centre, &mut canvas));
        canvas.overlay(labels);
        Ok(canvas)
    }
}
