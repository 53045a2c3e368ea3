//! The inside of a rule: sentences, patterns, states, handlers and statements.

use tracemon_grammar::mon::Rule;

use super::declaration::doc_comment;
use super::node::{Builder, Children, Node, end_of};
use super::{
    Arithmetic, Atom, Declaration, Expr, ExprKind, Function, Handler, Obligation, On, Pattern, PatternKind, Repeat,
    Sentence, State, Stmt, StmtKind, Variable,
};
use crate::automata::Fairness;

impl Builder<'_> {
    pub fn rule(&mut self, mut children: Children) -> Option<super::Rule> {
        let name = self.name(children.take(Rule::name));
        let key = children.optional(Rule::per).into_iter().flat_map(|per| Children::of(per).all(Rule::name));
        let key = key.map(|name| self.name(name)).collect();
        let (definitions, sentences, variables, states, handlers) = Default::default();
        let (mut rule, mut last_end, mut is_whole) =
            (super::Rule { name, key, definitions, sentences, variables, states, handlers }, None, true);
        for child in children.0 {
            let before = last_end.replace(end_of(&child)).map(|end| &child.get_input()[end..child.as_span().start()]);
            if let Rule::member | Rule::piece = child.as_rule() {
                is_whole &= self.member(Children::of(child).any(), before.unwrap_or_default(), &mut rule).is_some();
            }
        }
        is_whole.then_some(rule)
    }

    /// `space` is what stands before it.
    fn member(&mut self, node: Node, space: &str, rule: &mut super::Rule) -> Option<()> {
        let mut children = Children::of(node.clone());
        match node.as_rule() {
            Rule::constant | Rule::definition => {
                let (doc, span) = (doc_comment(space), self.span(&node));
                rule.definitions.push(Declaration { kind: self.declaration(node)?, doc, span, source: None });
            }
            Rule::variable => rule.variables.push(self.variable(children)?),
            Rule::state => {
                let (name, state) = (self.name(children.take(Rule::name)), Some(rule.states.len()));
                let mark = children.optional(Rule::must_leave);
                let (must_leave, is_final) = (mark.is_some(), children.optional(Rule::k_final).is_some());
                let message =
                    self.maybe(mark.and_then(|mark| Children::of(mark).optional(Rule::otherwise)), Self::message)?;
                rule.states.push(State { name, must_leave, message, is_final });
                rule.handlers.extend(self.each(children.all(Rule::handler), |this, node| this.handler(node, state))?);
            }
            Rule::handler => rule.handlers.push(self.handler(node, None)?),
            _ => {
                let (sentence, message) = (self.sentence(children.any()), self.maybe(children.0.next(), Self::message));
                rule.sentences.push(Sentence { message: message?, ..sentence? });
            }
        }
        Some(())
    }

    pub fn variable(&mut self, mut children: Children) -> Option<Variable> {
        let (name, ty) = (self.name(children.take(Rule::name)), self.ty(children.take(Rule::ty))?);
        Some(Variable { name, ty, first: self.maybe(children.optional(Rule::expr), Self::expr)? })
    }

    pub fn function(&mut self, mut children: Children) -> Option<Function> {
        let (name, parameters) =
            (self.name(children.take(Rule::name)), self.each(children.all(Rule::field), Self::field)?);
        let Some(ty) = children.optional(Rule::ty) else {
            return Some(Function { name, parameters, body: self.block(children.take(Rule::block))?, result: None });
        };
        let (ty, body) = (self.ty(ty)?, self.each(children.all(Rule::binding), Self::statement)?);
        Some(Function { name, parameters, body, result: Some((ty, self.expr(children.take(Rule::expr))?)) })
    }

    fn sentence(&mut self, node: Node) -> Option<Sentence> {
        let (span, kind, mut children) = (self.span(&node), node.as_rule(), Children::of(node));
        let mut amounts = self.each(children.all(Rule::amount), Self::expr)?;
        let is_each = children.optional(Rule::k_each).is_some();
        let left = match children.optional(Rule::protocol) {
            Some(protocol) => self.protocol(protocol)?,
            None => self.pattern(children.take(Rule::pattern))?,
        };
        let kind = if kind == Rule::after {
            let right = children.any();
            children = Children::of(right.clone());
            right.as_rule()
        } else {
            kind
        };
        let obligation = match (kind, self.maybe(children.optional(Rule::pattern), Self::pattern)?) {
            (Rule::next, Some(right)) => Obligation::Next(right),
            (Rule::immediately, Some(right)) => Obligation::Immediately(right),
            (Rule::expect, Some(right)) => Obligation::Expect(right),
            (Rule::forbid, Some(right)) => Obligation::Forbid(right),
            (_, Some(right)) => Obligation::Require(right),
            (Rule::over, None) => Obligation::Over(
                amounts.pop()?,
                self.name(children.take(Rule::name)),
                self.expr(children.take(Rule::expr))?,
            ),
            (Rule::never, None) => Obligation::Never,
            (Rule::follows, None) => Obligation::Follows,
            (_, None) => {
                <[Expr; 2]>::try_from(amounts).map(|[count, window]| Obligation::AtMost(count, window)).ok()?
            }
        };
        let mut clause = |rule| children.optional(rule).and_then(|clause| clause.into_inner().next_back());
        let within = self.maybe(clause(Rule::within), Self::expr)?;
        let limit = self.maybe(clause(Rule::by).or_else(|| clause(Rule::until)), Self::pattern)?;
        Some(Sentence {
            left,
            obligation,
            within,
            limit,
            is_each,
            message: None,
            unless: self.maybe(clause(Rule::unless), Self::pattern)?,
            span,
        })
    }

    fn protocol(&mut self, node: Node) -> Option<Pattern> {
        let (span, mut children) = (self.span(&node), Children::of(node));
        let name = self.name(children.take(Rule::name));
        let path = self.string(children.take(Rule::string))?;
        Some(Pattern { kind: PatternKind::Protocol(name, path, Default::default()), span })
    }

    fn pattern(&mut self, node: Node) -> Option<Pattern> {
        let (span, children) = (self.span(&node), Children::of(node));
        let is_choice = children.all(Rule::bar).next().is_some();
        if is_choice && children.all(Rule::comma).next().is_some() {
            return self.fail(span, "mixing `,` and `|` needs parentheses", "write `a, (b | c)` or `(a, b) | c`");
        }
        let mut conditions = children.all(Rule::term).flat_map(|term| Children::of(term).all(Rule::condition));
        if let Some(condition) = conditions.next().filter(|_| is_choice) {
            let help = "write `(a | b) if ...` to test both events, or `a | (b if ...)` to test one";
            return self.fail(self.span(&condition), "a condition beside `|` needs parentheses", help);
        }
        let mut terms = self.nested(1, span, |this| this.each(children.all(Rule::term), Self::term))?;
        Some(match terms.len() {
            1 => terms.remove(0),
            _ if is_choice => Pattern { kind: PatternKind::Choice(terms), span },
            _ => Pattern { kind: PatternKind::Sequence(terms), span },
        })
    }

    fn term(&mut self, node: Node) -> Option<Pattern> {
        let (span, mut children) = (self.span(&node), Children::of(node));
        let mut pattern = match children.optional(Rule::pattern) {
            Some(inner) => Pattern { span, ..self.pattern(inner)? },
            None => Pattern { kind: PatternKind::Event(self.atom(children.any())?), span },
        };
        let suffixes: Vec<Node> = children.0.filter(|child| child.as_rule() != Rule::close_paren).collect();
        match &suffixes[..] {
            [] => {}
            [repeat] if repeat.as_rule() == Rule::repeat => {
                let repeat = match repeat.as_str() {
                    "*" => Repeat::Star,
                    "+" => Repeat::Plus,
                    _ => Repeat::Optional,
                };
                pattern = Pattern { kind: PatternKind::Repeat(Box::new(pattern), repeat), span };
            }
            [condition] if pattern.is_single() => add_condition(&mut pattern, &self.condition(condition.clone())?),
            [condition] => {
                let help = "put it after the event that it tests; it can read the names bound before";
                return self.fail(
                    self.span(condition),
                    "a condition follows one event, or a choice of single events",
                    help,
                );
            }
            [_, second, ..] => {
                let message = "a condition or a repeat beside another needs parentheses";
                return self.fail(self.span(second), message, "write `(a(x) if x > 0)*`");
            }
        }
        Some(pattern)
    }

    pub fn condition(&mut self, node: Node) -> Option<Expr> {
        self.expr(Children::of(node).take(Rule::expr))
    }

    fn atom(&mut self, node: Node) -> Option<Atom> {
        let (span, mut children) = (self.span(&node), Children::of(node));
        let event = self.name(children.any());
        let arguments = self.each(children.all(Rule::argument), |this, argument| {
            let mut children = Children::of(argument);
            Some((this.name(children.any()), this.maybe(children.optional(Rule::expr), Self::expr)?))
        })?;
        Some(Atom { event, arguments, conditions: Vec::new(), span })
    }

    fn handler(&mut self, node: Node, state: Option<usize>) -> Option<Handler> {
        let mut children = Children::of(node);
        let fairness = children.optional(Rule::fairness).map(|words| {
            if Children::of(words).optional(Rule::k_strongly).is_some() { Fairness::Strong } else { Fairness::Weak }
        });
        let is_stale = children.optional(Rule::k_stale).is_some();
        let (keyword, trigger) = (children.any(), children.any());
        let (span, mut parts) = (self.span(&keyword).to(self.span(&trigger)), Children::of(trigger.clone()));
        let on = match trigger.as_rule() {
            Rule::pattern if keyword.as_rule() == Rule::k_defer => On::Defer(self.pattern(trigger)?),
            Rule::pattern => On::Event(self.pattern(trigger)?),
            Rule::action => {
                let (name, parameters) = (self.name(parts.any()), self.each(parts.all(Rule::parameter), Self::field)?);
                On::Do(name, parameters, self.maybe(parts.optional(Rule::condition), Self::condition)?)
            }
            _ => {
                let duration = self.maybe(parts.optional(Rule::amount), Self::expr)?;
                let condition = self.maybe(parts.optional(Rule::condition), Self::condition)?;
                duration.map_or(On::End(condition.clone()), |duration| On::Timeout(duration, condition))
            }
        };
        let target = children.optional(Rule::target).map(|target| self.name(Children::of(target).take(Rule::name)));
        let body = self.maybe(children.optional(Rule::block), Self::block)?.unwrap_or_default();
        Some(Handler { state, on, target, body, fairness, is_stale, span })
    }

    fn block(&mut self, node: Node) -> Option<Vec<Stmt>> {
        let statements = Children::of(node.clone()).all(Rule::statement).map(|statement| Children::of(statement).any());
        self.nested(1, self.span(&node), |this| this.each(statements, Self::statement))
    }

    fn statement(&mut self, node: Node) -> Option<Stmt> {
        let (span, rule, mut children) = (self.span(&node), node.as_rule(), Children::of(node.clone()));
        let kind = match rule {
            Rule::assign => {
                let mut tokens = children.0.collect::<std::collections::VecDeque<_>>();
                let name = self.primary(tokens.pop_front()?)?;
                let place = self.suffixes(name, &mut tokens)?;
                let operator = Arithmetic::ALL.into_iter().find(|each| tokens[0].as_str().starts_with(each.symbol()));
                StmtKind::Assign(place, operator, self.expr(tokens.pop_back()?)?)
            }
            Rule::binding => StmtKind::Let(
                children.all(Rule::name).map(|name| self.name(name)).collect(),
                self.expr(children.take(Rule::expr))?,
            ),
            Rule::target => StmtKind::Move(self.name(children.take(Rule::name))),
            Rule::call => {
                let ExprKind::Call(name, arguments) = self.primary(node)?.kind else { unreachable!("a call") };
                StmtKind::Call(name, arguments)
            }
            Rule::branch => {
                let conditions = self.each(children.all(Rule::expr), Self::expr)?;
                // Each `else if` is a level to rustc.
                let blocks =
                    self.nested(conditions.len() / 4, span, |this| this.each(children.all(Rule::block), Self::block));
                let mut blocks = blocks?.into_iter();
                StmtKind::If(conditions.into_iter().zip(blocks.by_ref()).collect(), blocks.next().unwrap_or_default())
            }
            Rule::for_loop => {
                let (name, start) = (self.name(children.take(Rule::name)), self.expr(children.take(Rule::expr))?);
                let over = self.ranged(start, &mut children)?;
                StmtKind::For(name, over, self.block(children.take(Rule::block))?)
            }
            Rule::choosing => {
                let levels = children.all(Rule::block).count() / 4;
                StmtKind::Choose(self.nested(levels, span, |this| this.each(children.all(Rule::block), Self::block))?)
            }
            Rule::assertion => {
                let condition = self.expr(children.take(Rule::expr))?;
                StmtKind::Assert(condition, self.maybe(children.optional(Rule::string).map(|_| node), Self::message)?)
            }
            Rule::sending | Rule::emitting => {
                let message = self.atom(children.take(Rule::atom))?;
                StmtKind::Send(message, self.maybe(children.0.next_back(), Self::primary)?)
            }
            _ if children.optional(Rule::k_reject).is_some() => StmtKind::Reject(self.message(node)?),
            _ => StmtKind::Fail(self.message(node)?),
        };
        Some(Stmt { kind, span })
    }
}

fn add_condition(pattern: &mut Pattern, condition: &Expr) {
    match &mut pattern.kind {
        PatternKind::Event(atom) => atom.conditions.push(condition.clone()),
        PatternKind::Choice(parts) => parts.iter_mut().for_each(|part| add_condition(part, condition)),
        PatternKind::Sequence(_) | PatternKind::Repeat(..) | PatternKind::Protocol(..) => {}
    }
}
