//! A file's declarations. pest has no error recovery, so they are parsed one at a time.

use pest::Parser as _;
use tracemon_grammar::mon::{Parser, Rule};

use super::errors::{self, DECLARATION_WORDS};
use super::node::{Builder, Children, Node, Origin, end_of};
use super::{Declaration, DeclarationKind, Field, Name, Party, Shape, ShapeKind, Test, Type, TypeKind};
use crate::diagnostic::Diagnostics;
use crate::source::Span;

/// The declarations that can be read. Each of the others is reported.
pub(crate) fn parse(file: u32, text: &str, diagnostics: &mut Diagnostics) -> Vec<Declaration> {
    let (mut declarations, mut at) = (Vec::new(), 0);
    while !diagnostics.is_full() {
        let (rest, origin) = (&text[at..], Origin::File(Span { file, start: at as u32, end: at as u32 }));
        let mut nodes = match Parser::parse(Rule::item, rest) {
            Ok(nodes) => nodes,
            Err(error) => {
                let failed_at = errors::report(&error, rest, origin, diagnostics);
                let Some(next) = next_declaration(rest, failed_at) else { break };
                at += next;
                continue;
            }
        };
        let Some(node) = nodes.next().filter(|node| node.as_rule() == Rule::declaration) else { break };
        at += end_of(&nodes.next_back().unwrap_or(node.clone()));
        let mut builder = Builder { origin, diagnostics, depth: 0 };
        let mut build = |before: usize, node: Node, source| {
            let (doc, span) = (doc_comment(&rest[before..node.as_span().start()]), builder.span(&node));
            builder.declaration(Children::of(node).any()).map(|kind| Declaration { kind, doc, span, source })
        };
        let Some(declaration) = build(0, node.clone(), None) else { continue };
        let name = if let DeclarationKind::Source(name) = &declaration.kind { Some(name.span) } else { None };
        declarations.push(declaration);
        let mut end = 0;
        for child in Children::of(node).any().into_inner().filter(|_| name.is_some()) {
            let before = std::mem::replace(&mut end, end_of(&child));
            declarations.extend((child.as_rule() == Rule::in_source).then(|| build(before, child, name)).flatten());
        }
    }
    declarations
}

/// The first line at or after `from` that starts with a declaration's keyword, outside the traces of tests.
fn next_declaration(text: &str, from: usize) -> Option<usize> {
    let (mut at, mut is_in_trace, mut has_begun) = (0, false, false);
    for line in text.split_inclusive('\n') {
        let word = line.split(|c: char| !c.is_ascii_alphanumeric() && c != '_').next().unwrap_or_default();
        if at >= from && has_begun && !is_in_trace && DECLARATION_WORDS.split(' ').any(|own| own == word) {
            return Some(at);
        }
        has_begun |= !crate::source::without_comment(line).trim().is_empty();
        is_in_trace ^= line.matches("\"\"\"").count() % 2 == 1;
        at += line.len();
    }
    None
}

/// The `///` lines in the space before a declaration.
pub(super) fn doc_comment(space: &str) -> String {
    let lines = space.lines().filter_map(|line| line.trim().strip_prefix("///")).filter(|line| !line.starts_with('/'));
    lines.map(|line| line.strip_prefix(' ').unwrap_or(line)).collect::<Vec<_>>().join("\n")
}

impl Builder<'_> {
    pub fn declaration(&mut self, node: Node) -> Option<DeclarationKind> {
        let (rule, mut children) = (node.as_rule(), Children::of(node.clone()));
        Some(match rule {
            Rule::import => DeclarationKind::Use(self.string(children.take(Rule::string))?),
            Rule::constant => {
                DeclarationKind::Const(self.name(children.take(Rule::name)), self.expr(children.take(Rule::expr))?)
            }
            Rule::enumeration => {
                let name = self.name(children.take(Rule::name));
                DeclarationKind::Enum(name, children.all(Rule::name).map(|value| self.name(value)).collect())
            }
            Rule::alias => {
                let name = self.name(children.take(Rule::name));
                match children.optional(Rule::amount) {
                    Some(size) => DeclarationKind::Symmetric(name, self.expr(size)?),
                    None => DeclarationKind::Type(name, self.ty(children.take(Rule::ty))?),
                }
            }
            Rule::format => DeclarationKind::Format(self.name(children.take(Rule::name))),
            Rule::source => DeclarationKind::Source(self.name(children.take(Rule::name))),
            Rule::envelope => DeclarationKind::Envelope(self.name(children.take(Rule::name))),
            Rule::records => DeclarationKind::Records(self.string(children.take(Rule::string))?),
            Rule::reorder => DeclarationKind::Reorder(self.expr(children.take(Rule::amount))?),
            Rule::timestamps => {
                let forms = children.0.clone().filter(|child| matches!(child.as_rule(), Rule::name | Rule::string));
                let forms = self.each(forms, |this, form| match form.as_rule() {
                    Rule::name => Some(Ok(this.name(form))),
                    _ => this.string(form).map(Err),
                });
                let zone = children.optional(Rule::zone).map(|zone| Children::of(zone).take(Rule::string));
                DeclarationKind::Timestamps(forms?, self.maybe(zone, Self::string)?)
            }
            Rule::columns => {
                let columns = children.0.filter(|child| matches!(child.as_rule(), Rule::name | Rule::string));
                DeclarationKind::Columns(self.each(columns, Self::key_name)?)
            }
            Rule::ignore => DeclarationKind::Ignore(self.each(children.all(Rule::template), Self::template)?),
            Rule::continuation => DeclarationKind::Continuation(
                self.each(children.all(Rule::template), Self::template)?,
                children.optional(Rule::k_unprefixed).is_some(),
            ),
            Rule::strict => DeclarationKind::Strict,
            Rule::prefix | Rule::event => {
                let fields = self.each(children.all(Rule::field), Self::field)?;
                let shapes = self.each(children.all(Rule::shape), Self::shape)?;
                let parties = self.each(children.all(Rule::party), Self::party)?;
                match children.optional(Rule::name) {
                    Some(name) => DeclarationKind::Event(self.name(name), fields, parties, shapes),
                    None => DeclarationKind::Prefix(fields, shapes),
                }
            }
            Rule::record => DeclarationKind::Record(
                self.name(children.take(Rule::name)),
                self.each(children.all(Rule::field), Self::field)?,
            ),
            Rule::fragment => DeclarationKind::Fragment(
                self.name(children.take(Rule::name)),
                self.template(children.take(Rule::template))?,
            ),
            Rule::definition => DeclarationKind::Function(self.function(children)?),
            Rule::whole_rule => DeclarationKind::Rule(self.rule(children)?),
            Rule::variable => DeclarationKind::Shared(self.variable(children)?),
            Rule::process => DeclarationKind::Process(self.process(children)?),
            Rule::property => DeclarationKind::Property(self.property(children)?),
            Rule::feature => DeclarationKind::Feature(self.feature(node)?),
            _ => DeclarationKind::Test(self.test(children)?),
        })
    }

    /// A key or a column, which may be in quotes.
    fn key_name(&mut self, node: Node) -> Option<Name> {
        if node.as_rule() == Rule::name {
            return Some(self.name(node));
        }
        self.string(node).map(|string| Name { text: string.text, span: string.span })
    }

    pub fn field(&mut self, node: Node) -> Option<Field> {
        let mut children = Children::of(node);
        let (name, ty) = (self.name(children.any()), self.maybe(children.optional(Rule::ty), Self::ty)?);
        let among = self.maybe(children.optional(Rule::expr), |this, start| {
            this.expr(start).and_then(|start| this.ranged(start, &mut children))
        });
        Some(Field { name, ty, among: among? })
    }

    fn party(&mut self, node: Node) -> Option<Party> {
        let mut names = Children::of(node).all(Rule::name).map(|name| self.name(name));
        Some(Party { name: names.next()?, fields: names.collect() })
    }

    fn shape(&mut self, node: Node) -> Option<Shape> {
        let mut children = Children::of(node);
        let first = children.any();
        let span = self.span(&first);
        let kind = match first.as_rule() {
            Rule::template => ShapeKind::Template(self.template(first)?),
            _ => ShapeKind::Keys(self.each(Children::of(first).all(Rule::key), |this, key| {
                let mut children = key.into_inner();
                Some((this.key_name(children.next()?)?, this.template(children.next_back()?)?))
            })?),
        };
        let fixed = self.each(children.all(Rule::fixed), |this, fixed| {
            let mut children = Children::of(fixed);
            Some((this.name(children.any()), this.expr(children.take(Rule::expr))?))
        })?;
        Some(Shape { kind, fixed, span })
    }

    pub fn ty(&mut self, node: Node) -> Option<Type> {
        let (whole, mut outer) = (self.span(&node), Children::of(node));
        let node = outer.any();
        let (span, rule, mut children) = (self.span(&node), node.as_rule(), Children::of(node));
        let mut parts = self.nested(1, span, |this| this.each(children.all(Rule::ty), Self::ty))?;
        let kind = match rule {
            Rule::range => {
                let low = Box::new(self.expr(children.any())?);
                let is_inclusive = children.any().as_rule() == Rule::through;
                TypeKind::Range { low, high: Box::new(self.expr(children.any())?), is_inclusive }
            }
            Rule::named_type => TypeKind::Named(self.name(children.any()), parts),
            _ if parts.len() == 1 => parts.remove(0).kind,
            _ => TypeKind::Tuple(parts),
        };
        let ty = Type { kind, span };
        Some(if outer.0.next().is_some() { Type { kind: TypeKind::Optional(ty.into()), span: whole } } else { ty })
    }

    fn test(&mut self, mut children: Children) -> Option<Test> {
        let name = self.string(children.take(Rule::string))?.text;
        let failures = self.each(children.all(Rule::failure), |this, failure| {
            let mut children = Children::of(failure);
            let rule = this.name(children.any());
            let source = children.optional(Rule::name).map(|name| this.name(name));
            let line = this.maybe(children.optional(Rule::number), |this, number| {
                let line = number.as_str().parse().ok().filter(|&line| line > 0);
                line.or_else(|| this.fail(this.span(&number), "this is no line number", "lines are counted from 1"))
            })?;
            Some((rule, source, line))
        })?;
        let (trace_span, mut source, mut traces) = (self.span(&children.all(Rule::trace).next()?), None, Vec::new());
        for child in children.0 {
            match child.as_rule() {
                Rule::name => source = Some(self.name(child)),
                Rule::trace => traces.push((source.take(), self.trace(child)?)),
                _ => {}
            }
        }
        Some(Test { name, failures, traces, trace_span })
    }
}
