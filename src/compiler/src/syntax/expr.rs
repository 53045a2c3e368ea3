//! Expressions. The grammar gives a flat chain of operators, and precedence climbing makes the tree.

use std::collections::VecDeque;

use pest::Parser as _;
use tracemon_grammar::mon::{Parser, Rule};

use super::node::{Builder, Children, Node, Origin};
use super::{Arithmetic, Comparison, Expr, ExprKind, Logic, Name, Quantifier};
use crate::diagnostic::Diagnostics;
use crate::source::Span;

/// Parses the value of a `--set`. Its spans point at nothing.
pub(crate) fn parse_expr(text: &str) -> Option<Expr> {
    let node = Parser::parse(Rule::whole_expr, text).ok()?.next()?;
    Builder { origin: Origin::File(Span::default()), diagnostics: &mut Diagnostics::default(), depth: 0 }.expr(node)
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Level {
    Implies,
    Until,
    Or,
    And,
    Not,
    Comparison,
    Sum,
    Product,
    Sign,
}

impl Level {
    fn of(operator: &str) -> Self {
        match operator {
            "implies" => Self::Implies,
            "until" => Self::Until,
            "or" | "||" => Self::Or,
            "and" | "&&" => Self::And,
            "+" | "-" => Self::Sum,
            "*" | "/" | "%" => Self::Product,
            _ => Self::Comparison,
        }
    }

    /// The loosest operator that the right operand may hold.
    fn right(self) -> Self {
        match self {
            Self::Implies | Self::Until => self,
            Self::Or => Self::And,
            Self::And | Self::Not => Self::Not,
            Self::Comparison => Self::Sum,
            Self::Sum => Self::Product,
            Self::Product | Self::Sign => Self::Sign,
        }
    }
}

/// Prefixes, primaries, suffixes and operators, in source order.
type Tokens<'a> = VecDeque<Node<'a>>;

impl Builder<'_> {
    /// An `expr`, an `amount` or a `formula`.
    pub fn expr(&mut self, node: Node) -> Option<Expr> {
        let mut tokens = Tokens::new();
        for child in node.into_inner() {
            match child.as_rule() {
                Rule::operand | Rule::factor | Rule::temporal_operand => tokens.extend(child.into_inner()),
                _ => tokens.push_back(child),
            }
        }
        self.climb(&mut tokens, Level::Implies)
    }

    fn climb(&mut self, tokens: &mut Tokens, loosest: Level) -> Option<Expr> {
        let (span, depth) = (self.span(tokens.front()?), self.depth);
        let built = self.nested(1, span, |this| this.chain(tokens, loosest));
        self.depth = depth;
        built
    }

    /// Each operator of a chain puts the operands before it a level deeper, which `climb` takes back afterwards.
    fn chain(&mut self, tokens: &mut Tokens, loosest: Level) -> Option<Expr> {
        let mut left = self.operand(tokens)?;
        let mut last_level = None;
        while let Some(operator) = tokens.pop_front_if(|operator| Level::of(operator.as_str()) >= loosest) {
            let (symbol, at) = (operator.as_str(), self.span(&operator));
            let level = Level::of(symbol);
            let is_repeat = last_level.replace(level) == Some(level);
            if let "&&" | "||" = symbol {
                let help = format!("write `{}`", if symbol == "&&" { "and" } else { "or" });
                return self.fail(at, format!("there is no operator `{symbol}`"), help);
            } else if is_repeat && level == Level::Comparison {
                return self.fail(at, "comparisons do not chain", "join them with `and`");
            }
            let right = self.climb(tokens, level.right())?;
            let span = left.span.to(right.span);
            if is_repeat && let ExprKind::Logic(_, operands) = &mut left.kind {
                operands.push(right);
                left.span = span;
                continue;
            }
            self.depth += 1;
            left = Expr { kind: binary(symbol, left, right, span), span };
        }
        Some(left)
    }

    fn operand(&mut self, tokens: &mut Tokens) -> Option<Expr> {
        let first = tokens.pop_front()?;
        let span = self.span(&first);
        let (level, wrap): (_, fn(_) -> _) = match first.as_rule() {
            Rule::k_not => (Level::Not, ExprKind::Not),
            Rule::temporal => {
                let is_bare = tokens.len() > 1;
                let inner = self.climb(tokens, Level::Implies)?;
                return self.temporal(&first, inner, is_bare);
            }
            Rule::minus => match tokens.pop_front_if(|next| next.as_rule() == Rule::number) {
                Some(number) => {
                    return Some(Expr { span: span.to(self.span(&number)), kind: self.number(number, "-")? })
                        .and_then(|number| self.suffixes(number, tokens));
                }
                None => (Level::Sign, ExprKind::Negate),
            },
            _ => return self.primary(first).and_then(|primary| self.suffixes(primary, tokens)),
        };
        let inner = self.climb(tokens, level)?;
        Some(Expr { span: span.to(inner.span), kind: wrap(Box::new(inner)) })
    }

    pub fn suffixes(&mut self, base: Expr, tokens: &mut Tokens) -> Option<Expr> {
        let is_suffix = |next: &mut Node| matches!(next.as_rule(), Rule::index | Rule::part | Rule::dotted);
        let Some(suffix) = tokens.pop_front_if(is_suffix) else {
            return Some(base);
        };
        let span = base.span.to(self.span(&suffix));
        let kind = match suffix.as_rule() {
            Rule::part => ExprKind::Part(Box::new(base), suffix.as_str()[1..].parse().unwrap_or(usize::MAX)),
            Rule::dotted => {
                ExprKind::Member(Box::new(base), Name { text: suffix.as_str()[1..].into(), span: self.span(&suffix) })
            }
            _ => ExprKind::Index(Box::new(base), Box::new(self.index(suffix)?)),
        };
        self.nested(1, span, |this| this.suffixes(Expr { kind, span }, tokens))
    }

    /// What stands in the brackets: a value, or a range that may lack one end.
    fn index(&mut self, node: Node) -> Option<Expr> {
        let (span, mut children) = (self.span(&node), Children::of(node));
        let start =
            self.maybe(children.optional(Rule::expr), Self::expr)?.unwrap_or(Expr { kind: ExprKind::Int(0), span });
        if children.optional(Rule::up_to).is_some() {
            return Some(Expr { kind: ExprKind::Range(start.into(), None), span });
        }
        self.ranged(start, &mut children)
    }

    /// `start`, or the range from it if `children` has an end for that.
    pub fn ranged(&mut self, start: Expr, children: &mut Children) -> Option<Expr> {
        let Some(mut rest) = children.optional(Rule::range_end).map(Children::of) else { return Some(start) };
        let (is_inclusive, mut end) = (rest.any().as_rule() == Rule::through, self.expr(rest.any())?);
        if is_inclusive {
            let (span, one) = (end.span, Expr { kind: ExprKind::Int(1), span: end.span });
            end = Expr { kind: ExprKind::Arithmetic(Arithmetic::Add, end.into(), one.into()), span };
        }
        Some(Expr { span: start.span.to(end.span), kind: ExprKind::Range(start.into(), Some(end.into())) })
    }

    pub fn primary(&mut self, node: Node) -> Option<Expr> {
        let (span, mut children) = (self.span(&node), Children::of(node.clone()));
        let kind = match node.as_rule() {
            Rule::number | Rule::duration => self.number(node, "")?,
            Rule::boolean => ExprKind::Bool(node.as_str() == "true"),
            Rule::string => ExprKind::Str(self.string(node)?.text),
            Rule::name => ExprKind::Name(node.as_str().into()),
            Rule::choice => {
                let mut parts = self.each(children.all(Rule::expr), Self::expr)?;
                if let Some(other) = children.optional(Rule::choice) {
                    parts.push(self.nested(1, span, |this| this.primary(other))?);
                }
                ExprKind::If(parts.try_into().ok()?)
            }
            Rule::quantifier | Rule::temporal_quantifier => {
                let quantifier = match children.any().as_str() {
                    "all" => Quantifier::All,
                    "some" => Quantifier::Some,
                    "sum" => Quantifier::Sum,
                    _ => Quantifier::Count,
                };
                let name = self.name(children.take(Rule::name));
                let start = self.expr(children.take(Rule::expr))?;
                let (over, body) = (self.ranged(start, &mut children)?, self.expr(children.0.nth(1)?)?);
                ExprKind::Quantified(quantifier, name, Box::new(over), Box::new(body))
            }
            Rule::call => ExprKind::Call(self.name(children.any()), self.arguments(children)?),
            rule => {
                let mut values = self.each(children.all(Rule::expr).chain(children.all(Rule::formula)), Self::expr)?;
                match rule {
                    Rule::set => ExprKind::Set(values),
                    Rule::list => ExprKind::List(values),
                    _ if values.len() == 1 => values.remove(0).kind,
                    _ => ExprKind::Tuple(values),
                }
            }
        };
        Some(Expr { kind, span })
    }

    fn arguments(&mut self, children: Children) -> Option<Vec<Expr>> {
        let (mut arguments, mut label) = (Vec::new(), None);
        for child in children.0 {
            match child.as_rule() {
                Rule::label => label = Some(self.name(child)),
                Rule::expr => {
                    let value = self.expr(child)?;
                    arguments.push(match label.take() {
                        Some(label) => {
                            Expr { span: label.span.to(value.span), kind: ExprKind::Labelled(label, Box::new(value)) }
                        }
                        None => value,
                    });
                }
                Rule::for_each => {
                    let (head, mut rest) = (arguments.pop()?, Children::of(child));
                    let parts = if let ExprKind::In(member, over) = head.kind {
                        member.as_call().filter(|it| it.1.is_empty()).map(|it| it.0).zip(Some(*over))
                    } else {
                        None
                    };
                    let Some((name, start)) = parts else {
                        return self.fail(
                            head.span,
                            "expected a name and a collection before `:`",
                            "write it as in `max(x in xs: x.size)`",
                        );
                    };
                    let (over, body) = (self.ranged(start, &mut rest)?, self.expr(rest.take(Rule::expr))?);
                    arguments.push(Expr {
                        span: head.span.to(body.span),
                        kind: ExprKind::ForEach(name, over.into(), body.into()),
                    });
                }
                _ => {}
            }
        }
        Some(arguments)
    }
}

fn binary(symbol: &str, left: Expr, right: Expr, span: Span) -> ExprKind {
    if let "and" | "or" = symbol {
        return ExprKind::Logic(if symbol == "and" { Logic::And } else { Logic::Or }, vec![left, right]);
    }
    let (left, right) = (Box::new(left), Box::new(right));
    if let Some(comparison) = Comparison::ALL.into_iter().find(|each| each.symbol() == symbol) {
        ExprKind::Compare(comparison, left, right)
    } else if let Some(arithmetic) = Arithmetic::ALL.into_iter().find(|each| each.symbol() == symbol) {
        ExprKind::Arithmetic(arithmetic, left, right)
    } else if symbol == "implies" {
        ExprKind::Implies(left, right)
    } else if symbol == "until" {
        ExprKind::Until(left, right)
    } else if symbol == "in" {
        ExprKind::In(left, right)
    } else {
        ExprKind::Not(Box::new(Expr { kind: ExprKind::In(left, right), span }))
    }
}
