//! What each name in the declarations of a `.mon` file stands for.
//!
//! The checker resolves names too, but only in a file without syntax errors, and it gives up on a sentence at its first
//! mistake. This walk judges nothing: a name that it cannot resolve is just left out.

use std::collections::HashMap;

use tracemon_compiler::syntax::{
    self, Declaration, DeclarationKind, Field, Name, Shape, ShapeKind, Template, TypeKind,
};
use tracemon_compiler::{Sources, Span, TYPES, files, functions};

use super::recovery::{CURSOR, Chunk};
use crate::index::{Index, Kind, Symbol, comment_above, excerpt};
use crate::lex::Language::Mon;
use crate::lex::{Class, Token, is_letter};

pub struct Names<'a> {
    pub sources: &'a Sources,
    pub index: Index,
    /// What could stand where [`CURSOR`] does.
    pub offers: Vec<Symbol>,
    globals: HashMap<String, Vec<usize>>,
    /// The fields of an event, the parameters of a feature, and all that a process declares.
    pub members: HashMap<usize, Vec<usize>>,
    pub types: HashMap<usize, String>,
    /// The local names in scope. Later ones hide earlier ones.
    pub scope: Vec<usize>,
}

impl<'a> Names<'a> {
    pub fn walk(declarations: &[Declaration], sources: &'a Sources) -> Self {
        let (index, offers, globals, members, types, scope) = Default::default();
        let mut names = Self { sources, index, offers, globals, members, types, scope };
        let prefix = declarations.iter().find_map(|each| match &each.kind {
            DeclarationKind::Prefix(fields, _) => Some(names.fields(fields, Kind::Field)),
            _ => None,
        });
        let prefix = prefix.unwrap_or_default();
        declarations.iter().for_each(|declaration| names.declare(declaration, &prefix));
        let any = names.global(Symbol::built_in("any", Kind::Event, "any one event"));
        names.members.insert(any, prefix);
        let values = [("now", "now: time"), ("none", "no value of a symmetric type")];
        let built_in = values.map(|(name, header)| Symbol::built_in(name, Kind::Constant, header)).into_iter();
        let built_in = built_in.chain(TYPES.map(|name| Symbol::built_in(name, Kind::Type, name)));
        built_in
            .chain(functions().into_iter().map(|(name, usage)| Symbol::built_in(name, Kind::Function, usage)))
            .for_each(|it| _ = names.global(it));
        declarations.iter().for_each(|declaration| names.visit(declaration));
        names
    }

    /// The source of `span`, which in a mended declaration may lie beyond the file.
    pub fn text(&self, span: Span) -> String {
        if self.is_in_file(span) { excerpt(self.sources, span) } else { String::new() }
    }

    fn is_in_file(&self, span: Span) -> bool {
        self.sources.files[span.file as usize].text.get(span.start as usize..span.end as usize).is_some()
    }

    pub fn add(&mut self, name: &Name, kind: Kind, header: String) -> usize {
        let span = Some(name.span).filter(|&span| self.is_in_file(span));
        self.index.add(Symbol { name: name.text.clone(), kind, span, header, doc: String::new() })
    }

    /// Adds something that starts a line, with the doc comment above it.
    pub fn add_documented(&mut self, name: &Name, kind: Kind, header: String) -> usize {
        let id = self.add(name, kind, header);
        self.index.symbols[id].doc = comment_above(self.sources, name.span, "///");
        id
    }

    pub fn add_typed(&mut self, name: &Name, kind: Kind, ty: Option<String>) -> usize {
        let id = self.add(name, kind, ty.as_ref().map_or(name.text.clone(), |ty| format!("{}: {ty}", name.text)));
        self.types.extend(ty.map(|ty| (id, ty)));
        id
    }

    fn global(&mut self, symbol: Symbol) -> usize {
        let id = self.index.add(symbol);
        self.publish(id)
    }

    fn publish(&mut self, id: usize) -> usize {
        self.globals.entry(self.index.symbols[id].name.clone()).or_default().push(id);
        id
    }

    pub fn fields(&mut self, fields: &[Field], kind: Kind) -> Vec<usize> {
        let field = |Field { name, ty }: &Field| {
            let ty =
                ty.as_ref().map_or(if name.text == "time" { "time" } else { "str" }.into(), |ty| self.text(ty.span));
            self.add_typed(name, kind, Some(ty))
        };
        fields.iter().map(field).collect()
    }

    fn declare(&mut self, Declaration { kind, doc, span }: &Declaration, prefix: &[usize]) {
        let mut members = Vec::new();
        let (name, sort) = match kind {
            DeclarationKind::Const(name, _) => (name, Kind::Constant),
            DeclarationKind::Type(name, _) | DeclarationKind::Symmetric(name, _) => (name, Kind::Type),
            DeclarationKind::Enum(name, values) => {
                for value in values {
                    let id = self.add_typed(value, Kind::Value, Some(name.text.clone()));
                    self.publish(id);
                }
                (name, Kind::Type)
            }
            DeclarationKind::Event(name, fields, ..) => {
                members = [self.fields(fields, Kind::Field), prefix.into()].concat();
                (name, Kind::Event)
            }
            DeclarationKind::Rule(rule) => (&rule.name, Kind::Rule),
            DeclarationKind::Property(property) => (&property.name, Kind::Rule),
            DeclarationKind::Shared(variable) => (&variable.name, Kind::Variable),
            DeclarationKind::Process(process) => {
                members = [self.fields(&process.parameters, Kind::Parameter), self.parts(&process.machine)].concat();
                (&process.machine.name, Kind::Process)
            }
            DeclarationKind::Feature(feature) => {
                members = self.fields(&feature.parameters, Kind::Parameter);
                feature.claims.iter().for_each(|claim| self.declare(claim, prefix));
                (&feature.name, Kind::Feature)
            }
            _ => return,
        };
        let text = &self.sources.files[span.file as usize].text;
        let mut header = self.text(Span { end: text.floor_char_boundary(span.end as usize) as u32, ..*span });
        if let DeclarationKind::Event(.., shapes) = kind {
            // With every field and its type, the prefix's too.
            let fields: Vec<&str> = members.iter().map(|&field| &*self.index.symbols[field].header).collect();
            let shapes = shapes
                .iter()
                .take(8)
                .enumerate()
                .map(|(at, it)| format!("\n  {} {}", if at == 0 { '=' } else { '|' }, self.text(it.span)));
            header = format!("event {}({}){}", name.text, fields.join(", "), shapes.collect::<String>()).replacen(
                "()",
                "",
                usize::from(fields.is_empty()),
            );
        }
        let id = self.add(name, sort, header);
        self.index.symbols[id].doc = doc.clone();
        self.members.insert(id, members);
        self.publish(id);
    }

    /// The variables and the states of a machine.
    pub fn parts(&mut self, machine: &syntax::Rule) -> Vec<usize> {
        let mut parts = Vec::new();
        for syntax::Variable { name, ty, first } in &machine.variables {
            let (ty, first) = (self.text(ty.span), first.as_ref().map(|first| format!(" = {}", self.text(first.span))));
            parts.push(self.add_documented(
                name,
                Kind::Variable,
                format!("var {}: {ty}{}", name.text, first.unwrap_or_default()),
            ));
            self.types.insert(self.index.symbols.len() - 1, ty);
        }
        for syntax::State { name, must_leave, is_final } in &machine.states {
            let marks = [if *must_leave { " must leave" } else { "" }, if *is_final { " final" } else { "" }].concat();
            parts.push(self.add_documented(name, Kind::State, format!("state {}{marks}", name.text)));
        }
        parts
    }

    /// Resolves `name` among the `local` symbols, the last first, and then among the global ones of these `kinds`.
    pub fn resolve(&mut self, name: &Name, local: &[usize], kinds: &[Kind]) -> Option<usize> {
        let symbols = &self.index.symbols;
        if name.text == CURSOR {
            let mut globals: Vec<usize> =
                self.globals.values().flatten().copied().filter(|&id| kinds.contains(&symbols[id].kind)).collect();
            // A declared type is the set of its values; a built-in one is no value.
            globals.retain(|&id| kinds == [Kind::Type] || symbols[id].kind != Kind::Type || symbols[id].span.is_some());
            globals.sort_by_key(|&id| (kinds.iter().position(|kind| *kind == symbols[id].kind), id));
            for symbol in local.iter().chain(&globals).map(|&id| &symbols[id]).filter(|symbol| symbol.name != CURSOR) {
                if self.offers.iter().all(|other| other.name != symbol.name) {
                    self.offers.push(symbol.clone());
                }
            }
            return None;
        }
        let global = || self.globals.get(&name.text)?.iter().find(|&&id| kinds.contains(&symbols[id].kind));
        let id = *local.iter().rfind(|&&id| symbols[id].name == name.text).or_else(global)?;
        self.index.mention(name.span, id);
        Some(id)
    }

    /// Those members of a symbol that are of these `kinds`.
    pub fn members_of(&self, owner: Option<usize>, kinds: &[Kind]) -> Vec<usize> {
        let members = owner.and_then(|owner| self.members.get(&owner)).into_iter().flatten().copied();
        members.filter(|&id| kinds.contains(&self.index.symbols[id].kind)).collect()
    }

    fn visit(&mut self, declaration: &Declaration) {
        let outer = self.scope.len();
        match &declaration.kind {
            DeclarationKind::Const(_, value) | DeclarationKind::Symmetric(_, value) => self.expr(value),
            DeclarationKind::Type(_, ty) => self.ty(ty),
            DeclarationKind::Prefix(fields, shapes) => self.shapes(fields, shapes),
            DeclarationKind::Event(name, fields, parties, shapes) => {
                let all = self.members_of(self.index.symbol_at(name.span), &[Kind::Field]);
                for party in parties {
                    if self.resolve(&party.name, &[], &[Kind::Process]).is_none() {
                        self.add(&party.name, Kind::Process, party.name.text.clone());
                    }
                    party.fields.iter().for_each(|field| _ = self.resolve(field, &all, &[]));
                }
                self.shapes(fields, shapes);
            }
            DeclarationKind::Format(name) => self.choice(name, &["text", "json", "csv"]),
            DeclarationKind::TimestampUnit(name) => self.choice(name, &["seconds", "millis", "micros", "nanos"]),
            DeclarationKind::Columns(names) => {
                names.iter().for_each(|name| _ = self.add(name, Kind::Field, name.text.clone()))
            }
            DeclarationKind::Test(test) => {
                test.failures.iter().for_each(|(rule, _)| _ = self.resolve(rule, &[], &[Kind::Rule]))
            }
            DeclarationKind::Shared(variable) => self.variable(variable),
            DeclarationKind::Rule(rule) => self.rule(rule),
            DeclarationKind::Property(property) => self.expr(&property.formula),
            DeclarationKind::Process(process) => {
                let owner = self.index.symbol_at(process.machine.name.span);
                self.field_types(&process.parameters);
                process.queue.iter().for_each(|queue| self.expr(queue));
                self.scope.extend(self.members_of(owner, &[Kind::Parameter]));
                self.machine(&process.machine, &self.members_of(owner, &[Kind::Variable, Kind::State]));
            }
            DeclarationKind::Feature(feature) => {
                self.field_types(&feature.parameters);
                self.scope.extend(self.members_of(self.index.symbol_at(feature.name.span), &[Kind::Parameter]));
                feature.condition.iter().for_each(|condition| self.expr(condition));
                feature.claims.iter().for_each(|claim| self.visit(claim));
            }
            _ => {}
        }
        self.scope.truncate(outer);
    }

    pub fn choice(&mut self, name: &Name, words: &[&str]) {
        let words: Vec<usize> =
            words.iter().map(|word| self.index.add(Symbol::built_in(word, Kind::Keyword, word))).collect();
        self.resolve(name, &words, &[]);
    }

    pub fn field_types(&mut self, fields: &[Field]) {
        fields.iter().flat_map(|field| &field.ty).for_each(|ty| self.ty(ty));
    }

    pub fn ty(&mut self, ty: &syntax::Type) {
        match &ty.kind {
            TypeKind::Named(name, parts) => {
                self.resolve(name, &[], &[Kind::Type]);
                parts.iter().for_each(|part| self.ty(part));
            }
            TypeKind::Range { low, high, .. } => [low, high].iter().for_each(|bound| self.expr(bound)),
            TypeKind::Tuple(parts) => parts.iter().for_each(|part| self.ty(part)),
        }
    }

    fn shapes(&mut self, fields: &[Field], shapes: &[Shape]) {
        self.field_types(fields);
        let own: Vec<usize> = fields.iter().filter_map(|field| self.index.symbol_at(field.name.span)).collect();
        for shape in shapes {
            match &shape.kind {
                ShapeKind::Template(template) => self.template(template, &own),
                ShapeKind::Keys(keys) => {
                    for (key, template) in keys {
                        self.add(key, Kind::Field, key.text.clone());
                        self.template(template, &own);
                    }
                }
            }
            for (field, value) in &shape.fixed {
                self.resolve(field, &own, &[]);
                self.expr(value);
            }
        }
    }

    fn template(&mut self, Template { text: string, .. }: &Template, fields: &[usize]) {
        let (text, mut at) = (&string.text, 0);
        while let Some(open) = text[at..].find('{').map(|found| at + found + 1) {
            let end = text.len() - text[open..].trim_start_matches(is_letter).len();
            self.resolve(&Name { text: text[open..end].into(), span: string.span_of(open, end) }, fields, &[]);
            at = match &text[end..] {
                rest if rest.starts_with(":/") => rest.find("/}").map_or(text.len(), |close| end + close),
                rest => end + usize::from(end == open && rest.starts_with('{')),
            };
        }
    }

    /// In what could not be mended, a word that is spelled like a global name is taken for it.
    pub fn guess(&mut self, file: u32, broken: &[Chunk]) {
        for chunk in broken {
            for Token { text, place, .. } in Mon.tokens(chunk.text).filter(|token| token.class == Class::Word) {
                let span =
                    Span { file, start: (chunk.start + place.start) as u32, end: (chunk.start + place.end) as u32 };
                self.globals.get(text).iter().for_each(|ids| self.index.mention(span, ids[0]));
            }
        }
    }

    /// The paths after `use` and `from`, which the tree no longer has, lead to their files.
    pub fn used_files(&mut self, file: u32) {
        let Some(source) = self.sources.files.get(file as usize) else { return };
        let tokens: Vec<Token> = Mon.tokens(&source.text).collect();
        for pair in
            tokens.windows(2).filter(|pair| ["use", "from"].contains(&pair[0].text) && pair[1].class == Class::Text)
        {
            let path = pair[1].text.trim_matches(['"', '\'']);
            let identity = files::source(&files::beside(source, path), "").identity;
            if let Some(used) = self.sources.files.iter().position(|file| file.identity == identity) {
                let top = Span { file: used as u32, start: 0, end: 0 };
                let id = self.add(&Name { text: path.into(), span: top }, Kind::Module, identity);
                self.index.mention(Span { file, start: pair[1].place.start as u32, end: pair[1].place.end as u32 }, id);
            }
        }
    }
}
