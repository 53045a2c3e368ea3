//! Each role's local module as text, in the layout of Scribble 0.3.
//!
//! It works on the syntax, since a projection keeps the calls, names and types that the automata have lost.

use std::collections::{HashMap, HashSet};
use std::fmt::Write as _;

use super::Analysis;
use super::modules::{Modules, ProtocolId, played};
use super::parse::parse;
use super::syntax::{Aliased, Block, Call, External, Interrupt, Module, Protocol, Statement, StatementKind, listed};
use crate::diagnostic::Diagnostics;
use crate::syntax::Name;

#[derive(Clone)]
pub struct Projection {
    pub role: String,
    /// The local module's full name.
    pub module: String,
    pub text: String,
}

impl Analysis {
    /// A local module for each role that a global protocol of the file declares.
    pub fn projections(&self) -> impl Iterator<Item = Projection> {
        let (mut seen, protocols) = (HashSet::new(), &self.module().protocols);
        let roles = protocols.iter().filter(|protocol| protocol.at.is_none()).flat_map(|protocol| &protocol.roles);
        roles.filter(move |role| seen.insert(&role.item.text)).map(|role| {
            let declares =
                |&id: &ProtocolId| self.modules.protocol(id).roles.iter().any(|it| it.item.text == role.item.text);
            self.modules.projection(&Vec::from_iter(self.modules.protocols(0).filter(declares)), &role.item.text)
        })
    }

    /// The local module of one protocol at one role, and then those of the protocols that it calls.
    pub fn projections_from(&self, id: ProtocolId, role: &str) -> Vec<Projection> {
        let (mut wanted, mut seen, mut next) = (vec![(id, role)], HashSet::from([(id, role)]), 0);
        while let Some(&(id, role)) = wanted.get(next) {
            let calls = self.modules.protocol(id).calls();
            wanted
                .extend(calls.filter_map(|call| self.modules.played_in(id, role, call)).filter(|&it| seen.insert(it)));
            next += 1;
        }
        let mut homes = HashSet::new();
        let firsts = wanted.iter().filter(|(id, role)| homes.insert((id.module, role)));
        let project = |&(first, role): &(ProtocolId, &str)| {
            let protocols = self.modules.protocols(first.module).filter(|&id| seen.contains(&(id, role)));
            self.modules.projection(&Vec::from_iter(protocols), role)
        };
        firsts.map(project).collect()
    }
}

impl Modules {
    /// The protocol that `call` goes to, and the role that it gives to `role`.
    fn played_in(&self, caller: ProtocolId, role: &str, call: &Call) -> Option<(ProtocolId, &str)> {
        let callee = self.callee(caller, call)?;
        Some((callee, &played(self.protocol(caller), role, call, self.protocol(callee))?.item.text))
    }

    /// Of some protocols of one module.
    fn projection(&self, protocols: &[ProtocolId], role: &str) -> Projection {
        let source = &self.all[protocols.first().map_or(0, |id| id.module)];
        let module = format!("{}_{role}", source.name.text);
        let printers =
            protocols.iter().map(|&id| Printer { protocol: self.protocol(id), role, global: Some((self, id)) });
        Projection { role: role.into(), text: text(&module, source, printers), module }
    }
}

/// Whether `existing` can be what an earlier run wrote in the place of `projection`. A file that someone has commented
/// or laid out anew is theirs.
pub fn is_projection(existing: &str, Projection { role, module, .. }: &Projection) -> bool {
    let source = parse(0, "", existing, &mut Diagnostics::default());
    let printers = source.protocols.iter().map(|protocol| Printer { protocol, role, global: None });
    source.is_whole && !source.protocols.is_empty() && text(module, &source, printers).trim() == existing.trim()
}

fn text<'a>(name: &str, source: &Module, printers: impl Iterator<Item = Printer<'a>>) -> String {
    let imports = source.imports.iter().map(|import| match &import.member {
        Some(member) => format!("from {} import {}{};\n", import.module.text, member.text, alias(&import.alias)),
        None => format!("import {}{};\n", import.module.text, alias(&import.alias)),
    });
    let externals = source.externals.iter().map(|External { kind, schema, text, origin, name, .. }| {
        format!("{kind} <{schema}> \"{text}\" from \"{origin}\" as {};\n", name.text)
    });
    let sections = [format!("module {name};\n"), imports.collect(), externals.collect()].into_iter();
    Vec::from_iter(sections.chain(printers.map(Printer::protocol)).filter(|section| !section.is_empty())).join("\n")
}

fn alias(alias: &Option<Name>) -> String {
    alias.as_ref().map_or(String::new(), |alias| format!(" as {}", alias.text))
}

fn aliased(name: &Aliased) -> String {
    name.item.text.clone() + &alias(&name.alias)
}

fn angled(items: String) -> String {
    if items.is_empty() { items } else { format!("<{items}>") }
}

/// A local statement.
#[derive(Clone, PartialEq, Eq, Hash)]
enum Line {
    Simple(String),
    /// What comes before the first block, the keyword between two, and the blocks.
    Blocks(String, &'static str, Vec<Vec<Line>>),
}

fn write(lines: &[Line], depth: usize, text: &mut String) {
    let tabs = "\t".repeat(depth);
    for line in lines {
        match line {
            Line::Simple(line) => _ = writeln!(text, "{tabs}{line};"),
            Line::Blocks(head, keyword, blocks) => {
                for (at, block) in blocks.iter().enumerate() {
                    let _ = if at == 0 {
                        writeln!(text, "{tabs}{head} {{")
                    } else {
                        writeln!(text, "{tabs}}} {keyword} {{")
                    };
                    write(block, depth + 1, text);
                }
                let _ = writeln!(text, "{tabs}}}");
            }
        }
    }
}

/// Beyond this depth, branches that start alike are left as they are.
const MAX_MERGES: usize = 40;

/// The choice among `branches`, with what they have in common in front of it.
fn merged(head: &str, branches: Vec<Vec<Line>>, depth: usize) -> Vec<Line> {
    let opened = |branch: Vec<Line>| match &branch[..] {
        [Line::Blocks(inner, _, nested)] if inner == head => nested.clone(),
        _ => vec![branch],
    };
    let mut branches: Vec<Vec<Line>> = branches.into_iter().flat_map(opened).collect();
    let Some(first) = branches.first() else { return Vec::new() };
    let is_common = |(at, line): &(usize, &Line)| branches.iter().all(|branch| branch.get(*at) == Some(line));
    let mut lines: Vec<Line> = first.iter().enumerate().take_while(is_common).map(|it| it.1.clone()).collect();
    branches.iter_mut().for_each(|branch| _ = branch.drain(..lines.len()));
    if branches.iter().all(Vec::is_empty) {
        return lines;
    }
    let (mut groups, mut numbers) = (Vec::new(), HashMap::new());
    for (at, branch) in branches.into_iter().enumerate() {
        let key = (branch.first().cloned(), if depth < MAX_MERGES { 0 } else { at });
        let number = *numbers.entry(key).or_insert(groups.len());
        groups.resize_with(groups.len().max(number + 1), Vec::new);
        groups[number].push(branch);
    }
    let group =
        |mut group: Vec<Vec<Line>>| if group.len() == 1 { group.remove(0) } else { merged(head, group, depth + 1) };
    lines.push(Line::Blocks(head.into(), "or", groups.into_iter().map(group).collect()));
    lines
}

#[derive(Clone, Copy)]
struct Printer<'a> {
    protocol: &'a Protocol,
    role: &'a str,
    /// `None` prints a local protocol as it is.
    global: Option<(&'a Modules, ProtocolId)>,
}

impl Printer<'_> {
    fn is_own(self, name: &Name) -> bool {
        self.protocol.role(&name.text).is_some_and(|at| self.protocol.roles[at].is(self.role))
    }

    fn protocol(self) -> String {
        let Protocol { name, parameters, roles, body, is_instance, .. } = self.protocol;
        let parameters = angled(listed(parameters.iter().map(|(kind, name)| format!("{kind} {}", aliased(name)))));
        let roles = listed(roles.iter().map(|role| format!("role {}", aliased(role))));
        let head = format!("local protocol {} at {}{parameters}({roles})", name.text, self.role);
        let line = match self.protocol.calls().next().filter(|_| *is_instance).and_then(|call| self.call(call)) {
            Some(call) => Line::Simple(format!("{head} instantiates {call}")),
            None => Line::Blocks(head, "", vec![self.block(body)]),
        };
        let mut text = String::new();
        write(&[line], 0, &mut text);
        text
    }

    fn block(self, block: &Block) -> Vec<Line> {
        block.statements.iter().flat_map(|statement| self.statement(statement).unwrap_or_default()).collect()
    }

    fn statement(self, statement: &Statement) -> Option<Vec<Line>> {
        let blocks = || statement.blocks().iter().map(|block| self.block(block)).collect::<Vec<_>>();
        let is_involved = || statement.flattened().iter().flat_map(|it| it.roles()).any(|role| self.is_own(role));
        let is_kept = || self.global.is_none() || is_involved() || jumps_out(statement, &mut Vec::new());
        let line = match &statement.kind {
            StatementKind::Transfer { message, from, to } => {
                Line::Simple(format!("{message} {}", self.ends(from, to)?))
            }
            StatementKind::Connect { message, from, to } => {
                let message = message.as_ref().map_or(String::new(), |message| format!("{message} "));
                let verb = if self.is_own(from) { "request" } else { "accept" };
                Line::Simple(format!("{message}{verb} {}", self.peer(from, to)?))
            }
            StatementKind::Disconnect(one, other) => Line::Simple(format!("disconnect {}", self.peer(one, other)?)),
            StatementKind::Continue(label) => Line::Simple(format!("continue {}", label.text)),
            StatementKind::Do(call) => {
                let scope = call.scope.as_ref().map_or(String::new(), |scope| format!("{}: ", scope.text));
                Line::Simple(format!("do {scope}{}", self.call(call)?))
            }
            StatementKind::Choice { at, branches } => {
                let head = format!("choice at {}", at.text);
                if self.global.is_some() {
                    // A branch that is empty for everyone stays: it makes the others optional.
                    let kept = blocks()
                        .into_iter()
                        .zip(branches)
                        .filter(|(own, all)| !own.is_empty() || all.statements.is_empty());
                    return Some(merged(&head, kept.map(|branch| branch.0).collect(), 0));
                }
                Line::Blocks(head, "or", blocks())
            }
            _ if !is_kept() => return None,
            StatementKind::Rec { label, .. } => Line::Blocks(format!("rec {}", label.text), "", blocks()),
            StatementKind::Par(_) => Line::Blocks("par".into(), "and", blocks()),
            StatementKind::Interruptible { scope, body, interrupts } => {
                let scope = scope.as_ref().map_or(String::new(), |scope| format!(" {}:", scope.text));
                let blocks = vec![self.block(body), self.interrupts(statement, interrupts)];
                Line::Blocks(format!("interruptible{scope}"), "with", blocks)
            }
        };
        Some(vec![line])
    }

    fn peer<'n>(self, one: &'n Name, other: &'n Name) -> Option<&'n str> {
        [(one, other), (other, one)].into_iter().find(|ends| self.is_own(ends.0)).map(|ends| &*ends.1.text)
    }

    fn ends(self, from: &Name, to: &[Name]) -> Option<String> {
        if self.is_own(from) {
            return Some(format!("to {}", listed(to.iter().map(|role| &role.text))));
        }
        to.iter().any(|role| self.is_own(role)).then(|| format!("from {}", from.text))
    }

    fn interrupts(self, whole: &Statement, interrupts: &[Interrupt]) -> Vec<Line> {
        let (own, others): (Vec<_>, Vec<_>) = interrupts.iter().partition(|interrupt| self.is_own(&interrupt.by));
        let involved: HashSet<&str> =
            whole.flattened().iter().flat_map(|it| it.roles()).map(|role| &*role.text).collect();
        let is_receiver =
            |role: &&Aliased| !role.is(self.role) && role.names().any(|name| involved.contains(&*name.text));
        let to = match own.first().filter(|_| self.global.is_none()) {
            Some(throw) => listed(throw.to.iter().map(|role| &role.text)),
            None => listed(self.protocol.roles.iter().filter(is_receiver).map(|role| &role.item.text)),
        };
        let thrown = listed(own.iter().flat_map(|interrupt| &interrupt.messages));
        let throws = (!own.is_empty() && !to.is_empty()).then(|| format!("throws {thrown} to {to}"));
        let catches = others.iter().map(|it| format!("catches {} from {}", listed(&it.messages), it.by.text));
        throws.into_iter().chain(catches).map(Line::Simple).collect()
    }

    fn call(self, call: &Call) -> Option<String> {
        let own = call.roles.iter().find(|role| self.is_own(&role.item));
        let target = match (self.global, call.target.text.rsplit_once('.')) {
            (None, _) => call.target.text.clone(),
            (Some(_), None) => own.map(|_| call.target.text.clone())?,
            (Some((modules, id)), Some((module, name))) => {
                let given = own?.alias.as_ref().map_or(self.role, |alias| &alias.text);
                format!("{module}_{}.{name}", modules.played_in(id, self.role, call).map_or(given, |callee| callee.1))
            }
        };
        let arguments = angled(listed(call.arguments.iter().map(|it| format!("{}{}", it.item, alias(&it.alias)))));
        Some(format!("{target}{arguments}({})", listed(call.roles.iter().map(aliased))))
    }
}

/// Whether a `continue` within `statement` goes to a loop that is neither within it nor among `inner`.
fn jumps_out<'a>(statement: &'a Statement, inner: &mut Vec<&'a str>) -> bool {
    let outer = inner.len();
    match &statement.kind {
        StatementKind::Continue(label) => return !inner.contains(&&*label.text),
        StatementKind::Rec { label, .. } => inner.push(&label.text),
        _ => {}
    }
    let found = statement.blocks().iter().flat_map(|block| &block.statements).any(|each| jumps_out(each, inner));
    inner.truncate(outer);
    found
}
