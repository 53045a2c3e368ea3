//! Checks that every name is declared, once, and as the right kind of thing.

use std::collections::HashMap;

use super::modules::{Modules, ProtocolId, last_part, places};
use super::syntax::{Aliased, Block, Call, Kind, Message, Protocol, Statement, StatementKind};
use crate::diagnostic::{Diagnostic, Diagnostics};
use crate::source::Span;
use crate::syntax::Name;

/// A use of a name, and the name in its declaration.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Reference {
    pub from: Span,
    pub to: Span,
}

pub(super) struct Names<'a> {
    pub modules: &'a Modules,
    pub diagnostics: &'a mut Diagnostics,
    pub references: &'a mut Vec<Reference>,
}

impl<'a> Names<'a> {
    pub fn check(&mut self, module: usize, is_old: bool) {
        let source = &self.modules.all[module];
        let short = Name { text: last_part(&source.name.text).into(), span: source.name.span };
        let own = [&source.name].into_iter().chain((short.text != source.name.text).then_some(&short));
        let (members, whole): (Vec<_>, Vec<_>) = source.imports.iter().partition(|import| import.member.is_some());
        self.distinct(own.chain(whole.iter().map(|import| import.visible_name())), "module name");
        let members = members.iter().map(|import| import.visible_name());
        let externals = members.clone().chain(source.externals.iter().map(|external| &external.name));
        let protocols = source.protocols.iter().map(|protocol| &protocol.name);
        if is_old {
            self.distinct(externals.chain(protocols), "name");
        } else {
            self.distinct(externals, "name");
            self.distinct(protocols, "protocol");
        }

        for import in &source.imports {
            let Some(from) = self.modules.named(&import.module.text) else { continue };
            self.refer(&import.module, &self.modules.all[from].name);
            let Some(member) = &import.member else { continue };
            let name = &import.visible_name().text;
            let protocol = || self.modules.find(module, name).map(|id| &self.modules.protocol(id).name);
            match self.modules.external(module, name).map(|found| &found.1.name).or_else(protocol) {
                Some(declared) => self.refer(member, declared),
                None => _ = self.unbound(member, format!("`{}` has no member `{}`", import.module.text, member.text)),
            }
        }
        for id in self.modules.protocols(module) {
            let protocol = self.modules.protocol(id);
            Body { names: self, id, protocol, labels: Vec::new(), once: Default::default() }.check(is_old);
        }
    }

    fn refer(&mut self, name: &Name, declared: &Name) {
        self.references.push(Reference { from: name.span, to: declared.span });
    }

    fn unbound(&mut self, name: &Name, message: String) -> &mut Diagnostic {
        self.diagnostics.fault("unbound-name", name.span, message)
    }

    /// Each suggestion reads all the names, so with errors beyond counting none is made.
    fn suggestions(&self) -> usize {
        if self.diagnostics.is_full() { 0 } else { 1000 }
    }

    fn distinct<'n>(&mut self, names: impl IntoIterator<Item = &'n Name>, what: &str) {
        let mut firsts: HashMap<&str, Span> = HashMap::new();
        for Name { text, span } in names {
            let first = *firsts.entry(text).or_insert(*span);
            if first != *span {
                let message = format!("the {what} `{text}` stands twice");
                self.diagnostics.fault("duplicate-name", *span, message).related(first, "first here");
            }
        }
    }
}

struct Body<'a, 'n> {
    names: &'n mut Names<'a>,
    id: ProtocolId,
    protocol: &'a Protocol,
    /// The loops around the current statement.
    labels: Vec<&'a Name>,
    /// The loop labels, scope names and payload fields, each of which the old dialect allows once in a protocol.
    once: [Vec<&'a Name>; 3],
}

impl<'a> Body<'a, '_> {
    fn check(mut self, is_old: bool) {
        let (protocol, module) = (self.protocol, &self.names.modules.all[self.id.module]);
        let parameters = protocol.parameters.iter().flat_map(|parameter| parameter.1.names());
        self.names.distinct(protocol.roles.iter().flat_map(Aliased::names), "role");
        self.names.distinct(parameters.clone(), "parameter");
        self.block(&protocol.body);
        if let Some(at) = &protocol.at {
            self.role(at);
            if !module.name.text.ends_with(&format!("_{}", at.text)) {
                let message =
                    format!("a local protocol at `{0}` belongs in a module whose name ends in `_{0}`", at.text);
                self.names
                    .diagnostics
                    .fault("module-name", at.span, message)
                    .related(module.name.span, "it is in this one");
            }
        }
        if protocol.at.is_some() != module.protocols[0].at.is_some() {
            let message = "a module holds global protocols or local ones, not both";
            let diagnostic = self.names.diagnostics.fault("module-name", protocol.name.span, message);
            diagnostic.related(module.protocols[0].name.span, "the other kind");
        }
        if !is_old {
            return;
        }
        // Projection repeats and merges statements, so a local protocol is not held to this.
        for (names, what) in self.once.iter().zip(["loop label", "scope name", "payload field"]) {
            self.names.distinct(names.iter().copied().filter(|_| protocol.at.is_none()), what);
        }
        for name in parameters {
            let import = || module.imports.iter().map(|it| it.visible_name()).find(|it| it.text == name.text);
            let external = self.names.modules.external(self.id.module, &name.text);
            let other = import().or(external.map(|found| &found.1.name));
            self.names.distinct(other.into_iter().chain([name]), "name");
        }
    }

    fn block(&mut self, block: &'a Block) {
        block.statements.iter().for_each(|statement| self.statement(statement));
    }

    fn statement(&mut self, statement: &'a Statement) {
        statement.roles().into_iter().for_each(|role| self.role(role));
        let outer = self.labels.len();
        match &statement.kind {
            StatementKind::Transfer { message, from, to } => {
                self.message(message, Some(Kind::Sig));
                self.ends(from, to);
            }
            StatementKind::Connect { message, from, to } => {
                message.iter().for_each(|message| _ = self.message(message, Some(Kind::Sig)));
                self.ends(from, std::slice::from_ref(to));
            }
            StatementKind::Disconnect(one, other) => self.ends(one, std::slice::from_ref(other)),
            StatementKind::Rec { label, .. } => {
                self.labels.push(label);
                self.once[0].push(label);
            }
            StatementKind::Continue(label) => match self.labels.iter().rfind(|known| known.text == label.text) {
                Some(declared) => self.names.refer(label, declared),
                None => {
                    let diagnostic = self.names.unbound(label, format!("there is no `rec {}` around this", label.text));
                    diagnostic.suggest(&label.text, self.labels.iter().map(|known| known.text.as_str()));
                }
            },
            StatementKind::Do(call) => self.call(call, statement.span),
            StatementKind::Interruptible { scope, interrupts, .. } => {
                self.once[1].extend(scope);
                for interrupt in interrupts {
                    interrupt.messages.iter().for_each(|message| _ = self.message(message, Some(Kind::Sig)));
                    self.ends(&interrupt.by, &interrupt.to);
                }
            }
            StatementKind::Choice { .. } | StatementKind::Par(_) => {}
        }
        statement.blocks().iter().for_each(|block| self.block(block));
        self.labels.truncate(outer);
    }

    fn role(&mut self, name: &Name) {
        self.role_of(self.protocol, name);
    }

    fn role_of(&mut self, protocol: &Protocol, name: &Name) {
        let mut declared = protocol.roles.iter().flat_map(Aliased::names);
        let known = declared.clone().take(self.names.suggestions()).map(|role| role.text.as_str());
        match declared.find(|role| role.text == name.text) {
            Some(declared) if declared.span == name.span => {}
            Some(declared) => self.names.refer(name, declared),
            None => {
                let diagnostic =
                    self.names.unbound(name, format!("`{}` has no role `{}`", protocol.name.text, name.text));
                diagnostic.help(format!("add `role {}` to its header", name.text)).suggest(&name.text, known);
            }
        }
    }

    /// `names`, each spelled as the header's first name for its role.
    fn unaliased<'r>(&self, names: impl IntoIterator<Item = &'r Name>) -> Vec<Name> {
        let own = |name: &'r Name| self.protocol.role(&name.text).map(|at| self.protocol.roles[at].item.text.clone());
        names.into_iter().map(|name| Name { text: own(name).unwrap_or(name.text.clone()), span: name.span }).collect()
    }

    fn ends(&mut self, from: &Name, to: &[Name]) {
        let (sender, receivers) = (self.unaliased([from]).remove(0), self.unaliased(to));
        self.names.distinct(&receivers, "receiver");
        for receiver in receivers.iter().filter(|receiver| receiver.text == sender.text) {
            // In a local protocol one of the two is the name in the header.
            let span = sender.span.max(receiver.span);
            self.names.diagnostics.fault("self-message", span, format!("`{}` is at both ends of this", sender.text));
        }
    }

    /// What `message` is, if that is known.
    fn message(&mut self, message: &'a Message, wanted: Option<Kind>) -> Option<Kind> {
        let Some(payload) = &message.payload else { return self.external(&message.label, wanted) };
        for element in payload {
            self.once[2].extend(&element.field);
            let Some(role) = &element.role else {
                self.external(&element.name, Some(Kind::Type));
                continue;
            };
            // A projection keeps a delegation as it is, but not the protocol that it names.
            if self.protocol.at.is_none() {
                let found = self.names.modules.find(self.id.module, &element.name.text);
                self.resolved(&element.name, found).inspect(|protocol| self.role_of(protocol, role));
            }
        }
        Some(Kind::Sig)
    }

    fn external(&mut self, name: &Name, wanted: Option<Kind>) -> Option<Kind> {
        let (modules, parameters) = (self.names.modules, &self.protocol.parameters);
        let parameter = self.protocol.parameter(&name.text).map(|at| (parameters[at].0, &parameters[at].1.item));
        let declared = || modules.external(self.id.module, &name.text).map(|(_, it)| (it.kind, &it.name));
        let Some((kind, declared)) = parameter.or_else(declared) else {
            let text = &name.text;
            let (what, help) = match wanted {
                Some(Kind::Sig) => ("signature", format!("a message with no payload is written `{text}()`")),
                _ => (
                    "type",
                    format!("none is built in; declare it, as in `type <java> \"...\" from \"...\" as {text};`"),
                ),
            };
            let known = modules.all[self.id.module].externals.iter().map(|it| &it.name);
            let known = known.chain(parameters.iter().map(|it| &it.1.item)).take(self.names.suggestions());
            let diagnostic = self.names.unbound(name, format!("there is no {what} `{text}`"));
            diagnostic.help(help).suggest(text, known.map(|it| it.text.as_str()));
            return None;
        };
        self.names.refer(name, declared);
        if wanted.is_some_and(|wanted| wanted != kind) {
            let what = if kind == Kind::Type {
                "a type, so it cannot be a message"
            } else {
                "a signature, so it cannot be a payload"
            };
            let diagnostic =
                self.names.diagnostics.fault("wrong-kind", name.span, format!("`{}` is {what}", name.text));
            diagnostic.related(declared.span, "declared here");
        }
        Some(kind)
    }

    fn resolved(&mut self, name: &Name, found: Option<ProtocolId>) -> Option<&'a Protocol> {
        let modules = self.names.modules;
        let Some(protocol) = found.map(|id| modules.protocol(id)) else {
            let known = modules.all[self.id.module].protocols.iter().take(self.names.suggestions());
            let diagnostic = self.names.unbound(name, format!("there is no protocol `{}`", name.text));
            diagnostic.help(if self.protocol.at.is_some() {
                "the module of the role that this call plays, or the global module, must be there too"
            } else {
                "another module's protocol needs an `import`, and that module's full name or alias in front"
            });
            diagnostic.suggest(&name.text, known.map(|protocol| protocol.name.text.as_str()));
            return None;
        };
        self.names.refer(name, &protocol.name);
        Some(protocol)
    }

    fn call(&mut self, call: &'a Call, span: Span) {
        self.once[1].extend(&call.scope);
        self.names.distinct(&self.unaliased(call.roles.iter().map(|role| &role.item)), "role");
        let kinds: Vec<_> = call.arguments.iter().map(|argument| self.message(&argument.item, None)).collect();
        let Some(callee) = self.resolved(&call.target, self.names.modules.callee(self.id, call)) else { return };
        if self.protocol.is_instance && callee.is_instance {
            let message = format!("`{}` has no body, so it cannot be instantiated", callee.name.text);
            self.names.unbound(&call.target, message).related(callee.name.span, "declared here");
        }
        self.bind(&call.roles, callee.roles.iter().collect(), callee, "role", span);
        let parameters = callee.parameters.iter().map(|parameter| &parameter.1).collect();
        let places = self.bind(&call.arguments, parameters, callee, "parameter", span).unwrap_or_default();
        for ((argument, kind), (wanted, parameter)) in
            call.arguments.iter().zip(kinds).zip(places.into_iter().map(|at| &callee.parameters[at]))
        {
            if kind.is_some_and(|kind| kind != *wanted) {
                let what = if *wanted == Kind::Type { "a type, not a message" } else { "a message, not a type" };
                let message = format!("`{}` takes {what}", parameter.item.text);
                let diagnostic = self.names.diagnostics.fault("do-arg-kind", argument.item.span, message);
                diagnostic.related(parameter.item.span, "declared here");
            }
        }
    }

    /// The [`places`] of `given`, or a report of why they have none.
    fn bind<T>(
        &mut self,
        given: &[Aliased<T>],
        declared: Vec<&Aliased>,
        callee: &Protocol,
        what: &str,
        span: Span,
    ) -> Option<Vec<usize>> {
        let found = places(given, declared.iter().copied());
        let (name, count) = (&callee.name.text, declared.len());
        let mut aliases = given.iter().filter_map(|item| item.alias.as_ref());
        let diagnostic = match aliases.find(|alias| declared.iter().all(|it| !it.is(&alias.text))) {
            _ if found.is_some() => return found,
            Some(alias) => self.names.unbound(alias, format!("`{name}` has no {what} `{}`", alias.text)),
            None if given.len() == count => {
                self.names.diagnostics.fault("duplicate-name", span, format!("this gives one {what} of `{name}` twice"))
            }
            None => {
                let plural = if count == 1 { "" } else { "s" };
                let message = format!("`{name}` has {count} {what}{plural}, but this gives {}", given.len());
                self.names.diagnostics.fault("do-arity", span, message)
            }
        };
        diagnostic.related(callee.name.span, "declared here");
        None
    }
}
