//! Scribble modules in an editor. Their parser keeps every statement that it can read, so nothing needs recovery.

use std::collections::HashMap;

use tracemon_compiler::scribble::syntax::{self, Message, Protocol, Statement, StatementKind};
use tracemon_compiler::scribble::{self, Modules, Options};
use tracemon_compiler::syntax::Name;
use tracemon_compiler::{Source, Sources, Span};

use super::index::{Index, Kind, Symbol, comment_above, excerpt};
use super::lex::Language::Scribble;
use super::lex::{self, Class};
use super::workspace::{Analysis, Tree, Workspace};

pub fn analyse(source: &Source, workspace: &Workspace) -> Analysis {
    let scribble::Analysis { sources, diagnostics, modules, references, .. } =
        scribble::analyse(source.clone(), &mut &*workspace, &Options::default());
    let mut names = Names { sources: &sources, index: Index::default() };
    modules.all.iter().for_each(|module| names.declare(module));
    for reference in references {
        names.index.symbol_at(reference.to).iter().for_each(|&symbol| names.index.mention(reference.from, symbol));
    }
    modules.all[0].protocols.iter().for_each(|protocol| names.labels(protocol));
    let (index, diagnostics) = (names.index, diagnostics.sorted().into_iter().cloned().collect());
    Analysis { language: Scribble, sources, file: 0, diagnostics, index, tree: Tree::Scribble(modules) }
}

struct Names<'a> {
    sources: &'a Sources,
    index: Index,
}

impl Names<'_> {
    /// `whole` is the declaration, if it may have a comment above it.
    fn add(&mut self, name: &Name, kind: Kind, header: String, whole: Option<Span>) -> usize {
        let doc = whole.map(|whole| comment_above(self.sources, whole, "//")).unwrap_or_default();
        self.index.add(Symbol { name: name.text.clone(), kind, span: Some(name.span), header, doc })
    }

    fn declare(&mut self, module: &syntax::Module) {
        let kind_of = |kind| if kind == syntax::Kind::Type { Kind::Type } else { Kind::Event };
        self.add(&module.name, Kind::Module, format!("module {}", module.name.text), Some(module.name.span));
        for external in &module.externals {
            self.add(&external.name, kind_of(external.kind), excerpt(self.sources, external.span), Some(external.span));
        }
        for protocol in &module.protocols {
            self.add(&protocol.name, Kind::Rule, excerpt(self.sources, protocol.span), Some(protocol.span));
            for (kind, name) in protocol.parameters.iter().flat_map(|(kind, it)| it.names().map(|name| (*kind, name))) {
                self.add(name, kind_of(kind), format!("{kind} {}", name.text), None);
            }
            for name in protocol.roles.iter().flat_map(|role| role.names()) {
                let id = self.add(name, Kind::Process, format!("role {}", name.text), None);
                self.index.symbols[id].doc = format!("A role of `{}`.", protocol.name.text);
            }
            for statement in protocol.body.flattened() {
                if let StatementKind::Rec { label, .. } = &statement.kind {
                    self.add(label, Kind::State, format!("rec {}", label.text), Some(statement.span));
                }
            }
        }
    }

    /// A message's label is declared nowhere, so its first use in a protocol stands for that.
    fn labels(&mut self, protocol: &Protocol) {
        let mut known = HashMap::new();
        for statement in protocol.body.flattened() {
            for Message { label, .. } in messages(statement).into_iter().filter(|message| message.payload.is_some()) {
                let header = || excerpt(self.sources, statement.span);
                let id = *known
                    .entry(&label.text)
                    .or_insert_with(|| self.add(label, Kind::Event, header(), Some(statement.span)));
                self.index.mention(label.span, id);
            }
        }
    }
}

fn messages(statement: &Statement) -> Vec<&Message> {
    match &statement.kind {
        StatementKind::Transfer { message, .. } | StatementKind::Connect { message: Some(message), .. } => {
            vec![message]
        }
        StatementKind::Interruptible { interrupts, .. } => interrupts.iter().flat_map(|it| &it.messages).collect(),
        StatementKind::Do(call) => call.arguments.iter().map(|argument| &argument.item).collect(),
        _ => Vec::new(),
    }
}

/// The words since the last `;` or brace tell what comes next.
pub fn complete(analysis: &Analysis, modules: &Modules, offset: usize) -> Vec<Symbol> {
    let (text, index, module) = (analysis.text(), &analysis.index, &modules.all[0]);
    let start = lex::word_at(text, offset).start;
    let Some(tokens) = Scribble.code(&text[..start]) else { return Vec::new() };
    let words: Vec<&str> = tokens
        .rsplit(|token| [";", "{", "}"].contains(&token.text))
        .take(1)
        .flatten()
        .map(|token| token.text)
        .collect();
    let open = lex::open_brackets(&tokens);
    let symbol =
        |name: &Name| Some(Symbol { name: name.text.clone(), ..index.symbols[index.symbol_at(name.span)?].clone() });
    let keywords =
        |words: &str| words.split(' ').map(|word| Symbol::built_in(word, Kind::Keyword, "")).collect::<Vec<_>>();

    // What the protocol declares, which is all that stands between its name and the next one's.
    let protocols = || module.protocols.iter().map(|protocol| protocol.name.span.start as usize);
    let within = protocols().filter(|&at| at < start).max().unwrap_or(start)
        ..protocols().find(|&at| at >= start).unwrap_or(text.len());
    let own = |kind: Kind| {
        let declared = index.mentions(0).filter(|(span, it)| it.span == Some(*span) && it.kind == kind);
        declared
            .filter(|(span, _)| within.contains(&(span.start as usize)))
            .map(|(_, it)| it.clone())
            .collect::<Vec<_>>()
    };
    // What the module declares, and the members of those that it imports under the names that it has for them.
    let visible = |kind: Kind| {
        let members = |module: &syntax::Module| {
            let names = module.externals.iter().map(|it| &it.name).chain(module.protocols.iter().map(|it| &it.name));
            names.filter_map(symbol).filter(|it| it.kind == kind).collect::<Vec<_>>()
        };
        let imported = module.imports.iter().flat_map(|import| {
            let (all, name) =
                (modules.named(&import.module.text).map(|at| members(&modules.all[at])), &import.visible_name().text);
            all.into_iter().flatten().filter_map(move |it| match &import.member {
                Some(member) => (member.text == it.name).then(|| Symbol { name: name.clone(), ..it }),
                None => Some(Symbol { name: format!("{name}.{}", it.name), ..it }),
            })
        });
        members(module).into_iter().chain(imported).collect::<Vec<_>>()
    };

    // After `Lib.`, the editor replaces only what follows the dot.
    let qualifier = &text[text[..start].trim_end_matches(|c| lex::is_letter(c) || c == '.').len()..start];
    let words = &words[..words.len().saturating_sub(2 * qualifier.matches('.').count())];
    let is_in_list = open.last().is_some_and(|bracket| bracket.text == "(");
    let offers = match words {
        _ if tokens.last().is_some_and(|last| last.class == Class::Text && last.place.end == start) => Vec::new(),
        [] if open.is_empty() => keywords("global local aux explicit module import type data sig"),
        [.., "(" | ","] if open.len() == 1 && is_in_list => keywords("role"),
        [.., "global" | "local"] => keywords("protocol"),
        [.., "aux" | "explicit"] if open.is_empty() => keywords("global"),
        [.., "instantiates"] => visible(Kind::Rule),
        _ if open.iter().all(|bracket| bracket.text != "{") => Vec::new(),
        [] => [
            own(Kind::Event),
            visible(Kind::Event),
            keywords("choice or rec continue do connect disconnect par and interruptible"),
        ]
        .concat(),
        ["choice"] => keywords("at"),
        ["rec"] => Vec::new(),
        ["continue"] => own(Kind::State)
            .into_iter()
            .filter(|it| it.span.is_some_and(|span| (span.start as usize) < start))
            .collect(),
        ["do"] | ["do", _, ":"] => visible(Kind::Rule),
        ["do", ..] if is_in_list => own(Kind::Process),
        ["do", ..] => {
            [Kind::Type, Kind::Event].into_iter().flat_map(|kind| [own(kind), visible(kind)].concat()).collect()
        }
        _ if is_in_list => [own(Kind::Type), visible(Kind::Type)].concat(),
        [.., "from" | "to" | "at" | "by" | "and" | "connect" | "disconnect" | ","] => own(Kind::Process),
        [.., "from" | "connect", _] => keywords("to"),
        ["disconnect", _] => keywords("and"),
        _ if words.contains(&"to") || words.contains(&"at") => Vec::new(),
        _ => keywords("from to connect"),
    };
    let unqualified = |it: Symbol| {
        Some(Symbol { name: it.name.strip_prefix(qualifier).filter(|name| !name.is_empty())?.into(), ..it })
    };
    offers.into_iter().filter_map(unqualified).collect()
}
