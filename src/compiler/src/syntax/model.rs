//! Processes, properties and features.

use tracemon_grammar::mon::Rule;

use super::declaration::doc_comment;
use super::node::{Builder, Children, Node, end_of};
use super::{Declaration, Expr, ExprKind, Field, Name};
use crate::automata::Network;

#[derive(Clone)]
pub struct Process {
    /// Its name, variables, states and handlers. It has no key and no sentences.
    pub machine: super::Rule,
    pub parameters: Vec<Field>,
    pub queue: Option<Expr>,
    pub network: Network,
}

#[derive(Clone)]
pub struct Property {
    pub name: Name,
    pub formula: Expr,
}

#[derive(Clone)]
pub struct Feature {
    pub name: Name,
    pub parameters: Vec<Field>,
    pub condition: Option<Expr>,
    /// Its rules and properties.
    pub claims: Vec<Declaration>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Temporal {
    Always,
    Eventually,
    Possibly,
}

impl Expr {
    /// Whether it speaks of more than one state.
    pub fn is_temporal(&self) -> bool {
        match &self.kind {
            ExprKind::Temporal(..) | ExprKind::Until(..) => true,
            ExprKind::Not(inner) | ExprKind::Quantified(.., inner) => inner.is_temporal(),
            ExprKind::Logic(_, operands) => operands.iter().any(Self::is_temporal),
            ExprKind::Implies(premise, conclusion) => premise.is_temporal() || conclusion.is_temporal(),
            _ => false,
        }
    }
}

impl Builder<'_> {
    pub(super) fn process(&mut self, children: Children) -> Option<Process> {
        let parameters = self.each(children.all(Rule::field), Self::field);
        let queue = children.all(Rule::queue).next().map(|queue| Children::of(queue).take(Rule::amount));
        let has = |word| children.all(Rule::queue).any(|queue| Children::of(queue).all(word).next().is_some());
        let network = Network {
            is_lossy: has(Rule::k_lossy),
            is_duplicating: has(Rule::k_duplicating),
            is_unordered: has(Rule::k_unordered),
            is_fair: has(Rule::k_fair),
        };
        let (queue, machine) = (self.maybe(queue, Self::expr), self.rule(children));
        Some(Process { machine: machine?, parameters: parameters?, queue: queue?, network })
    }

    pub(super) fn property(&mut self, mut children: Children) -> Option<Property> {
        Some(Property { name: self.name(children.take(Rule::name)), formula: self.expr(children.take(Rule::formula))? })
    }

    pub(super) fn feature(&mut self, node: Node) -> Option<Feature> {
        let mut children = Children::of(node.clone());
        let name = self.name(children.take(Rule::name));
        let parameters = self.each(children.all(Rule::field), Self::field)?;
        let condition = self.maybe(children.optional(Rule::condition), Self::condition)?;
        let (mut claims, mut last_end) = (Vec::new(), node.as_span().start());
        for child in children.0 {
            let space = &node.get_input()[std::mem::replace(&mut last_end, end_of(&child))..child.as_span().start()];
            if child.as_rule() == Rule::claim {
                let (doc, span) = (doc_comment(space), self.span(&child));
                let kind = self.declaration(Children::of(child).any())?;
                claims.push(Declaration { kind, doc, span, source: None });
            }
        }
        Some(Feature { name, parameters, condition, claims })
    }

    /// `always`, `eventually` or `possibly` takes all that follows it. Other tools bind it tightly, so where the two
    /// readings differ and ours is the weaker, the writer must choose.
    pub(super) fn temporal(&mut self, word: &Node, inner: Expr, is_bare: bool) -> Option<Expr> {
        let span = self.span(word);
        let temporal = match word.as_str() {
            "always" => Temporal::Always,
            "eventually" => Temporal::Eventually,
            _ => Temporal::Possibly,
        };
        let is_unclear = match &inner.kind {
            ExprKind::Logic(logic, operands) => {
                operands[1..].iter().any(Expr::is_temporal)
                    && (temporal, *logic) != (Temporal::Always, crate::automata::Logic::And)
            }
            ExprKind::Implies(_, conclusion) => conclusion.is_temporal() && temporal != Temporal::Always,
            _ => false,
        };
        if is_bare && is_unclear {
            let word = word.as_str();
            let help =
                format!("write `({word} a) or ...` or `{word} (a or ...)`, and likewise with `and` and `implies`");
            return self.fail(span, format!("it is unclear how far this `{word}` reaches"), help);
        }
        Some(Expr { span: span.to(inner.span), kind: ExprKind::Temporal(temporal, Box::new(inner)) })
    }
}
