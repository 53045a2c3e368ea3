//! The names of a file: what each one is, and where it is mentioned.

use std::collections::BTreeMap;

use tracemon_compiler::{Sources, Span};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Event,
    Field,
    /// A rule, a property or a protocol.
    Rule,
    /// A state, or the label of a loop.
    State,
    /// A process or a role.
    Process,
    Feature,
    Function,
    Type,
    Value,
    Constant,
    Variable,
    /// A key, a parameter, or a name that a pattern has bound.
    Parameter,
    /// A file or a module.
    Module,
    Keyword,
}

impl Kind {
    /// The protocol's `CompletionItemKind`.
    pub fn completion_kind(self) -> u8 {
        match self {
            Self::Rule | Self::Feature | Self::Function => 3,
            Self::Field => 5,
            Self::Variable | Self::Parameter => 6,
            Self::Process => 7,
            Self::Module => 9,
            Self::Keyword => 14,
            Self::State | Self::Value => 20,
            Self::Constant => 21,
            Self::Type => 22,
            Self::Event => 23,
        }
    }
}

#[derive(Clone, Debug)]
pub struct Symbol {
    pub name: String,
    pub kind: Kind,
    /// Its name where it is declared. What is built in has none.
    pub span: Option<Span>,
    /// Its declaration, with its type.
    pub header: String,
    pub doc: String,
}

impl Symbol {
    pub fn built_in(name: &str, kind: Kind, header: &str) -> Self {
        Self { name: name.into(), kind, span: None, header: header.into(), doc: String::new() }
    }
}

#[derive(Default)]
pub struct Index {
    pub symbols: Vec<Symbol>,
    /// The position among the symbols of what each name stands for.
    mentions: BTreeMap<Span, usize>,
}

impl Index {
    /// Adds a symbol, and its declaration as a mention.
    pub fn add(&mut self, symbol: Symbol) -> usize {
        symbol.span.iter().for_each(|&span| self.mention(span, self.symbols.len()));
        self.symbols.push(symbol);
        self.symbols.len() - 1
    }

    /// Of two mentions in one place, the first counts.
    pub fn mention(&mut self, span: Span, symbol: usize) {
        if span.start < span.end {
            self.mentions.entry(span).or_insert(symbol);
        }
    }

    /// The symbol that is mentioned exactly there.
    pub fn symbol_at(&self, span: Span) -> Option<usize> {
        self.mentions.get(&span).copied()
    }

    pub fn mentions(&self, file: u32) -> impl Iterator<Item = (Span, &Symbol)> {
        let start = |file| Span { file, start: 0, end: 0 };
        self.mentions.range(start(file)..start(file + 1)).map(|(span, symbol)| (*span, &self.symbols[*symbol]))
    }

    /// The name that the cursor is in, or just after.
    pub fn at(&self, file: u32, offset: usize) -> Option<(Span, &Symbol)> {
        self.mentions(file).filter(|(span, _)| (span.start as usize..=span.end as usize).contains(&offset)).last()
    }
}

/// The text of the lines that start with `mark`, just above the one on which `span` starts; unless that line starts
/// with something else, to which they belong.
pub fn comment_above(sources: &Sources, span: Span, mark: &str) -> String {
    let before =
        sources.files[span.file as usize].text.get(..span.start as usize).and_then(|text| text.rsplit('\n').next());
    if before.is_none_or(|before| before.split_whitespace().count() > 1) {
        return String::new();
    }
    let lines = (1..sources.line(span)).rev().map(|line| sources.line_text(span.file, line));
    let mut lines: Vec<&str> = lines.map_while(|line| line.trim().strip_prefix(mark)).collect();
    lines.reverse();
    lines.iter().map(|line| line.trim_start_matches('/').trim()).collect::<Vec<_>>().join("\n")
}

/// A declaration's text, or as much of its start as a hover should show.
pub fn excerpt(sources: &Sources, span: Span) -> String {
    const MOST: (usize, usize) = (12, 2000);
    let text = sources.text(span);
    let lines: Vec<&str> = text[..text.floor_char_boundary(MOST.1)].lines().take(MOST.0).collect();
    let shown = lines.join("\n");
    if shown.len() < text.trim_end().len() { shown + "\n  ..." } else { shown }
}
