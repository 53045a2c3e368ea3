//! From text to the syntax tree. What cannot be read is reported and left out, so there is a tree for any text.

use pest::Parser as _;
use pest::iterators::Pair;
use tracemon_grammar::scribble::{Parser, Rule};

use super::syntax::{
    Aliased, Block, Call, Element, External, Import, Interrupt, Kind, Message, Module, OldConstruct, Protocol,
    Statement, StatementKind,
};
use super::{errors, plain};
use crate::diagnostic::Diagnostics;
use crate::source::Span;
use crate::syntax::Name;

/// How deep blocks may nest.
const MAX_DEPTH: usize = 100;
/// The most roles of a protocol, and the most parameters.
const MAX_ROLES: usize = 500;

type Node<'a> = Pair<'a, Rule>;

fn all<'a>(node: &Node<'a>, rule: Rule) -> impl Iterator<Item = Node<'a>> + use<'a> {
    node.clone().into_inner().filter(move |child| child.as_rule() == rule)
}

fn first<'a>(node: &Node<'a>, rule: Rule) -> Option<Node<'a>> {
    all(node, rule).next()
}

fn has(node: &Node, rule: Rule) -> bool {
    first(node, rule).is_some()
}

pub(super) fn parse(file: u32, path: &str, text: &str, diagnostics: &mut Diagnostics) -> Module {
    let start = Span { file, start: 0, end: 0 };
    let (imports, externals, protocols, is_plain, is_whole, old) = Default::default();
    let mut module = Module {
        name: Name { text: String::new(), span: start },
        imports,
        externals,
        protocols,
        is_plain,
        is_whole,
        old,
    };
    let errors = diagnostics.error_count();
    let mut builder = Builder { file, text, diagnostics, has_module_line: false, old: None, at: None, depth: 0 };
    match Parser::parse(Rule::file, text) {
        Ok(nodes) => nodes.for_each(|node| _ = builder.declaration(&node, &mut module)),
        // The grammar matches any text, so this is pest's guard of its stack.
        Err(error) => {
            let at = errors::position(&error) as u32;
            builder.too_deep(Span { file, start: at, end: at });
        }
    }
    plain::complete(&mut module, path);
    if module.name.text.is_empty() && diagnostics.error_count() == errors {
        diagnostics.fault("syntax", start, "the file does not name its module").help("start it with `module NAME;`");
    }
    Module { is_whole: diagnostics.error_count() == errors, ..module }
}

/// A method returns `None` after it has reported why.
struct Builder<'a> {
    file: u32,
    text: &'a str,
    diagnostics: &'a mut Diagnostics,
    has_module_line: bool,
    /// Of the current declaration.
    old: Option<OldConstruct>,
    at: Option<Name>,
    depth: usize,
}

impl Builder<'_> {
    /// Without the space that a rule takes in while it looks for an optional last part.
    fn span(&self, node: &Node) -> Span {
        let mut last = node.clone();
        while let Some(child) = last.clone().into_inner().next_back() {
            last = child;
        }
        Span { file: self.file, start: node.as_span().start() as u32, end: last.as_span().end() as u32 }
    }

    fn fail<T>(&mut self, span: Span, message: &str, help: &str) -> Option<T> {
        self.diagnostics.fault("syntax", span, message).help(help);
        None
    }

    fn too_deep(&mut self, span: Span) {
        let message = format!("this nests deeper than the limit of {MAX_DEPTH} levels");
        self.diagnostics.fault("limit", span, message).help("move the inner part to an `aux` protocol");
    }

    /// Reports why `node` is not a `wanted`.
    fn broken(&mut self, node: &Node, wanted: Rule) {
        let span = self.span(node);
        if self.diagnostics.is_full() {
            // Finding out why would take as long as the line is, each time.
            self.diagnostics.fault("syntax", span, "this cannot be read");
        } else {
            errors::report(wanted, self.text, span, self.diagnostics);
        }
    }

    fn note_old(&mut self, what: &'static str, span: Span) {
        self.old.get_or_insert(OldConstruct { what, span });
    }

    fn names(&self, node: &Node) -> Vec<Name> {
        all(node, Rule::name).map(|name| Name { text: name.as_str().into(), span: self.span(&name) }).collect()
    }

    fn name(&self, node: &Node) -> Option<Name> {
        self.names(node).into_iter().next()
    }

    /// The name within the child of this kind, if there is one.
    fn name_in(&self, node: &Node, rule: Rule) -> Option<Name> {
        self.name(&first(node, rule)?)
    }

    fn path(&self, node: &Node) -> Option<Name> {
        let path = first(node, Rule::path)?;
        let parts: Vec<&str> = all(&path, Rule::name).map(|part| part.as_str()).collect();
        Some(Name { text: parts.join("."), span: self.span(&path) })
    }

    fn aliased<T>(&mut self, node: &Node, item: Option<T>) -> Option<Aliased<T>> {
        let alias = self.name_in(node, Rule::alias);
        alias.iter().for_each(|alias| self.note_old("`as` in a header or a call", alias.span));
        Some(Aliased { item: item?, alias })
    }

    fn aliased_names(&mut self, node: &Node, rule: Rule) -> Vec<Aliased> {
        all(node, rule).filter_map(|each| self.aliased(&each, self.name(&each))).collect()
    }

    fn declaration(&mut self, outer: &Node, module: &mut Module) -> Option<()> {
        if outer.as_rule() != Rule::declaration {
            return (outer.as_rule() != Rule::EOI).then(|| self.broken(outer, Rule::declaration));
        }
        let node = outer.clone().into_inner().next()?;
        let (span, alias) = (self.span(&node), self.name_in(&node, Rule::alias));
        let has_members = !module.externals.is_empty() || !module.protocols.is_empty();
        let is_late = match node.as_rule() {
            Rule::module => has_members || !module.imports.is_empty() || !module.name.text.is_empty(),
            Rule::import | Rule::member_import => has_members,
            Rule::external => !module.protocols.is_empty(),
            _ => false,
        };
        if is_late {
            let help = "a file has one `module` line, then its imports, then its types, then its protocols";
            self.fail::<()>(span, "this declaration comes too late", help);
        }
        match node.as_rule() {
            Rule::module => (module.name, self.has_module_line) = (self.path(&node)?, true),
            Rule::import | Rule::member_import => {
                let member = self.name(&node);
                member.iter().for_each(|_| self.note_old("`from ... import`", span));
                module.imports.push(Import { module: self.path(&node)?, member, alias });
            }
            Rule::external => {
                let mut strings = all(&node, Rule::string).map(|string| string.as_str().trim_matches('"').to_string());
                let (text, origin) = (strings.next()?, strings.next()?);
                let schema = first(&node, Rule::schema)?.as_str().into();
                module.externals.push(External { kind: kind(&node), schema, text, origin, name: alias?, span });
            }
            _ => module.protocols.extend(self.protocol(&node)),
        }
        module.old = module.old.or(self.old.take());
        Some(())
    }

    fn protocol(&mut self, node: &Node) -> Option<Protocol> {
        let mut names = self.names(node).into_iter();
        let (name, at) = (names.next()?, names.next());
        at.iter().for_each(|_| self.note_old("a local protocol", name.span));
        self.at = at.clone();
        let kinds = all(node, Rule::parameter).map(|parameter| kind(&parameter));
        let parameters: Vec<_> = kinds.zip(self.aliased_names(node, Rule::parameter)).collect();
        let roles = self.aliased_names(node, Rule::role);
        if roles.len().max(parameters.len()) > MAX_ROLES {
            let message = format!("a protocol may have at most {MAX_ROLES} roles, and as many parameters");
            self.diagnostics.fault("limit", name.span, message);
            return None;
        }
        let instance = first(node, Rule::call);
        let body = match &instance {
            None => self.block(&first(node, Rule::block)?),
            Some(call) => {
                let span = self.span(call);
                self.note_old("`instantiates`", span);
                Block { statements: vec![Statement { kind: StatementKind::Do(self.call(call, None)?), span }], span }
            }
        };
        let (is_aux, is_explicit, is_instance) =
            (has(node, Rule::k_aux), has(node, Rule::k_explicit), instance.is_some());
        let (old, span) = (self.old, self.span(node));
        Some(Protocol { name, is_aux, is_explicit, at, parameters, roles, body, is_instance, old, span })
    }

    /// The items between a pair of braces.
    fn braced<T>(&mut self, node: &Node, rule: Rule, mut build: impl FnMut(&mut Self, &Node) -> Option<T>) -> Vec<T> {
        let start = node.as_span().start() as u32;
        let opening = Span { file: self.file, start, end: start + 1 };
        if self.depth == MAX_DEPTH {
            self.too_deep(opening);
            return Vec::new();
        }
        let errors = self.diagnostics.error_count();
        all(node, Rule::broken).for_each(|broken| self.broken(&broken, rule));
        self.depth += 1;
        let items = all(node, rule).filter_map(|item| build(self, &item)).collect();
        self.depth -= 1;
        if !has(node, Rule::close_brace) && self.diagnostics.error_count() == errors {
            self.fail::<()>(opening, "this `{` is never closed", "a `}` is missing here, or in a block within");
        }
        items
    }

    fn block(&mut self, node: &Node) -> Block {
        let statements =
            self.braced(node, Rule::statement, |this, each| this.statement(&each.clone().into_inner().next()?));
        Block { statements, span: self.span(node) }
    }

    fn statement(&mut self, node: &Node) -> Option<Statement> {
        let (span, scope) = (self.span(node), self.name_in(node, Rule::scope));
        let keyword = self.span(&node.clone().into_inner().next()?);
        match node.as_rule() {
            Rule::parallel => self.note_old("`par`", keyword),
            Rule::interruptible => self.note_old("`interruptible`", keyword),
            _ => scope.iter().for_each(|scope| self.note_old("a scope name", scope.span)),
        }
        let mut blocks: Vec<Block> = all(node, Rule::block).map(|block| self.block(&block)).collect();
        let kind = match node.as_rule() {
            Rule::choice => StatementKind::Choice { at: self.name(node)?, branches: blocks },
            Rule::recursion => StatementKind::Rec { label: self.name(node)?, body: blocks.pop()? },
            Rule::jump => StatementKind::Continue(self.name(node)?),
            Rule::invocation => StatementKind::Do(self.call(&first(node, Rule::call)?, scope)?),
            Rule::parallel => StatementKind::Par(blocks),
            Rule::interruptible => {
                let Some(with) = first(node, Rule::interrupts) else {
                    return self.fail(keyword, "this block has no `with`", "go on with `with { MESSAGE by ROLE; }`");
                };
                let interrupts = self.braced(&with, Rule::interrupt, Self::interrupt);
                StatementKind::Interruptible { scope, body: blocks.pop()?, interrupts }
            }
            Rule::wrap => {
                let help = "Scribble never gave it a meaning; write the handshake as messages";
                return self.fail(span, "`wrap` is not supported", help);
            }
            _ => self.interaction(node, span)?,
        };
        Some(Statement { kind, span })
    }

    fn interaction(&mut self, node: &Node, span: Span) -> Option<StatementKind> {
        let message = first(node, Rule::message).and_then(|message| self.message(&message));
        if node.as_rule() == Rule::transfer {
            let (from, to) = self.ends(node, span)?;
            to.get(1).iter().for_each(|second| self.note_old("several receivers", second.span));
            return Some(StatementKind::Transfer { message: message?, from, to });
        }
        let mut names = self.names(node).into_iter();
        let (from, to) = match (names.next()?, names.next(), self.at.clone()) {
            (from, Some(to), None) => (from, to),
            (peer, None, Some(own)) if has(node, Rule::k_accept) => (peer, own),
            (peer, None, Some(own)) => (own, peer),
            (.., None) => {
                let help = "write `connect A to B;` or `disconnect A and B;`";
                return self.fail(span, "a global protocol names both ends of a connection", help);
            }
            _ => {
                let help = "write `request B;`, `accept B;` or `disconnect B;`";
                return self.fail(span, "a local protocol names only the other end of a connection", help);
            }
        };
        let is_connect = node.as_rule() == Rule::connect;
        Some(if is_connect {
            StatementKind::Connect { message, from, to }
        } else {
            StatementKind::Disconnect(from, to)
        })
    }

    /// The sender and the receivers.
    fn ends(&mut self, node: &Node, span: Span) -> Option<(Name, Vec<Name>)> {
        let to = first(node, Rule::receivers).map(|receivers| self.names(&receivers));
        match (self.name_in(node, Rule::sender), to, self.at.clone()) {
            (Some(from), Some(to), None) | (None, Some(to), Some(from)) => Some((from, to)),
            (Some(from), None, Some(own)) => Some((from, vec![own])),
            (.., None) => self.fail(span, "a global protocol names both ends of a message", "write `from A to B`"),
            _ => self.fail(span, "a local protocol names only the other end of a message", "write `to B` or `from B`"),
        }
    }

    fn interrupt(&mut self, node: &Node) -> Option<Interrupt> {
        let span = self.span(node);
        let messages = all(node, Rule::message).filter_map(|message| self.message(&message)).collect();
        let (by, to) = match (self.name(node), self.at.is_some()) {
            (Some(by), false) => (by, Vec::new()),
            (None, true) => self.ends(node, span)?,
            (_, true) => return self.fail(span, "`by` is for global protocols", "write `throws` or `catches`"),
            (_, false) => return self.fail(span, "this is for local protocols", "write `MESSAGE by ROLE;`"),
        };
        Some(Interrupt { messages, by, to, span })
    }

    fn call(&mut self, node: &Node, scope: Option<Name>) -> Option<Call> {
        let arguments = all(node, Rule::argument).filter_map(|argument| {
            let message = self.message(&first(&argument, Rule::message)?);
            self.aliased(&argument, message)
        });
        let arguments = arguments.collect();
        Some(Call { scope, target: self.path(node)?, arguments, roles: self.aliased_names(node, Rule::player) })
    }

    fn message(&mut self, node: &Node) -> Option<Message> {
        let span = self.span(node);
        let label = self.name(node).or_else(|| self.path(node)).unwrap_or(Name { text: String::new(), span });
        let mut element = |node: Node| {
            let field = self.name_in(&node, Rule::scope);
            // nuscr has named fields too, and the rules of the new dialect.
            if let Some(field) = field.as_ref().filter(|_| self.has_module_line) {
                self.note_old("a named payload field", field.span);
            }
            Some(Element { field, name: self.path(&node)?, role: self.name(&node) })
        };
        let payload =
            first(node, Rule::payload).map(|list| all(&list, Rule::element).filter_map(&mut element).collect());
        Some(Message { label, payload, span })
    }
}

fn kind(node: &Node) -> Kind {
    if has(node, Rule::k_sig) { Kind::Sig } else { Kind::Type }
}
