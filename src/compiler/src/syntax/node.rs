//! A thin layer over pest's pairs, and the state of turning them into the syntax tree.

use pest::iterators::{Pair, Pairs};
use tracemon_grammar::mon::Rule;

use super::{Name, Str};
use crate::diagnostic::Diagnostics;
use crate::source::Span;

/// How deep expressions, patterns, types and blocks may nest. Every later pass recurses this deep, and so does rustc.
pub const MAX_DEPTH: usize = 100;

pub(super) type Node<'a> = Pair<'a, Rule>;

/// The children of a node, taken from left to right.
pub(super) struct Children<'a>(pub Pairs<'a, Rule>);

impl<'a> Children<'a> {
    pub fn of(node: Node<'a>) -> Self {
        Self(node.into_inner())
    }

    /// The next child of this kind, if there is one. Those before it are passed over.
    pub fn optional(&mut self, rule: Rule) -> Option<Node<'a>> {
        let mut ahead = self.0.clone();
        let found = ahead.find(|child| child.as_rule() == rule)?;
        self.0 = ahead;
        Some(found)
    }

    /// The next child of a kind that the grammar guarantees.
    pub fn take(&mut self, rule: Rule) -> Node<'a> {
        self.optional(rule).unwrap_or_else(|| unreachable!("the grammar puts a {rule:?} here"))
    }

    /// The next child, of whatever kind, that the grammar guarantees.
    pub fn any(&mut self) -> Node<'a> {
        self.0.next().unwrap_or_else(|| unreachable!("the grammar puts a child here"))
    }

    /// All the remaining children of this kind.
    pub fn all(&self, rule: Rule) -> impl Iterator<Item = Node<'a>> + use<'a> {
        self.0.clone().filter(move |child| child.as_rule() == rule)
    }
}

/// Where the text that pest was given stands in the source.
#[derive(Clone, Copy)]
pub(super) enum Origin<'a> {
    /// From this place on.
    File(Span),
    /// In a string, from this position of its text on.
    Message(&'a Str, usize),
}

impl Origin<'_> {
    pub fn span(self, start: usize, end: usize) -> Span {
        match self {
            Self::File(base) => Span { start: base.start + start as u32, end: base.start + end as u32, ..base },
            Self::Message(string, base) => string.span_of(base + start, base + end),
        }
    }
}

/// Builds the tree. A method that returns `None` has reported why.
pub(super) struct Builder<'a> {
    pub origin: Origin<'a>,
    pub diagnostics: &'a mut Diagnostics,
    pub depth: usize,
}

impl Builder<'_> {
    /// From the node's first token to its last.
    pub fn span(&self, node: &Node) -> Span {
        self.origin.span(node.as_span().start(), end_of(node))
    }

    pub fn name(&mut self, node: Node) -> Name {
        /// Reports pad names into columns, and Rust's formatting refuses very wide ones.
        const LONGEST: usize = 1000;
        if node.as_str().len() > LONGEST {
            self.diagnostics.error(self.span(&node), format!("a name may have at most {LONGEST} characters"));
        }
        Name { text: node.as_str().into(), span: self.span(&node) }
    }

    pub fn fail<T>(&mut self, span: Span, message: impl Into<String>, help: impl Into<String>) -> Option<T> {
        self.diagnostics.error(span, message).help(help);
        None
    }

    /// Builds something `levels` deeper.
    pub fn nested<T>(&mut self, levels: usize, span: Span, build: impl FnOnce(&mut Self) -> Option<T>) -> Option<T> {
        if self.depth + levels > MAX_DEPTH {
            too_deep(Span { end: span.start, ..span }, self.diagnostics);
            return None;
        }
        self.depth += levels;
        let built = build(self);
        self.depth -= levels;
        built
    }

    pub fn each<'n, T>(
        &mut self,
        nodes: impl Iterator<Item = Node<'n>>,
        mut build: impl FnMut(&mut Self, Node<'n>) -> Option<T>,
    ) -> Option<Vec<T>> {
        let mut all = Vec::new();
        for node in nodes {
            all.push(build(self, node)?);
        }
        Some(all)
    }

    /// Builds the node, if there is one.
    pub fn maybe<'n, T>(
        &mut self,
        node: Option<Node<'n>>,
        build: impl FnOnce(&mut Self, Node<'n>) -> Option<T>,
    ) -> Option<Option<T>> {
        node.map_or(Some(None), |node| build(self, node).map(Some))
    }
}

/// The end of the node's last token. The node's own end may take in the space after that.
pub(super) fn end_of(node: &Node) -> usize {
    let last = std::iter::successors(Some(node.clone()), |node| node.clone().into_inner().next_back()).last();
    last.map_or(0, |last| last.as_span().end())
}

pub(super) fn too_deep(span: Span, diagnostics: &mut Diagnostics) {
    let message = format!("this nests deeper than the limit of {MAX_DEPTH} levels");
    diagnostics
        .error(span, message)
        .help("name the inner parts with `let` or `const`; each `+` or `*` of a chain is a level");
}
