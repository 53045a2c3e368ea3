//! The symbols of a `.mon` file, with the text for their hovers. The checker says which one each name stands for.

use std::collections::HashMap;

use tracemon_compiler::syntax::{self, Declaration, DeclarationKind, Field, Name, On, Shape, ShapeKind};
use tracemon_compiler::{Declared, Local, Role, Sources, Span, TYPES, files, functions};

use crate::index::{Index, Kind, Symbol, comment_above, excerpt};
use crate::lex::Language::Mon;
use crate::lex::{Class, Token};

pub struct Symbols<'a> {
    sources: &'a Sources,
    pub index: Index,
    /// What could stand at the cursor.
    pub candidates: Vec<Symbol>,
    declared: HashMap<Declared, usize>,
    globals: HashMap<String, usize>,
}

fn built_in(name: &str) -> Symbol {
    let (kind, header) = match (name, functions().iter().find(|function| function.0 == name)) {
        (_, Some(function)) => (Kind::Function, function.1),
        ("any", _) => (Kind::Event, "any one event"),
        ("now", _) => (Kind::Constant, "now: time"),
        ("none", _) => (Kind::Constant, "no value, of a symmetric or an optional type"),
        _ => (if TYPES.contains(&name) { Kind::Type } else { Kind::Keyword }, name),
    };
    Symbol::built_in(name, kind, header)
}

impl<'a> Symbols<'a> {
    pub fn new(declarations: &[Declaration], sources: &'a Sources) -> Self {
        let (index, candidates, declared, globals) = Default::default();
        let mut this = Self { sources, index, candidates, declared, globals };
        let prefixes = declarations.iter().filter_map(|each| match &each.kind {
            DeclarationKind::Prefix(fields, shapes) => Some((each.source, this.fields(fields, Kind::Field, shapes))),
            _ => None,
        });
        let prefixes: HashMap<_, _> = prefixes.collect();
        declarations.iter().for_each(|each| this.declare(each, prefixes.get(&each.source).map_or(&[], Vec::as_slice)));
        let names = tracemon_compiler::names(declarations, sources);
        // In `open(file)`, one word both names a field and binds its value. It counts as the field.
        let (bound, others): (Vec<_>, _) = names.locals.iter().partition(|local| local.role == Role::Bound);
        others.into_iter().for_each(|local| this.local(local));
        let (to_known, to_bound): (Vec<_>, _) = names.references.iter().partition(|it| this.find(&it.1).is_some());
        to_known.into_iter().for_each(|reference| this.mention(reference));
        bound.into_iter().for_each(|local| this.local(local));
        to_bound.into_iter().for_each(|reference| this.mention(reference));
        for candidate in &names.candidates {
            let id = this.find(candidate).filter(|_| this.candidates.iter().all(|other| other.name != candidate.0));
            this.candidates.extend(id.map(|id| this.index.symbols[id].clone()));
        }
        this
    }

    fn find(&mut self, name: &Declared) -> Option<usize> {
        let known = self.declared.get(name).copied();
        known.or_else(|| name.1.is_none().then(|| self.insert(built_in(&name.0))))
    }

    fn mention(&mut self, (span, name): &(Span, Declared)) {
        self.find(name).into_iter().for_each(|id| self.index.mention(*span, id));
    }

    fn insert(&mut self, symbol: Symbol) -> usize {
        *self.declared.entry((symbol.name.clone(), symbol.span)).or_insert_with(|| self.index.add(symbol))
    }

    fn add(&mut self, name: &Name, kind: Kind, header: String, doc: &str) -> usize {
        self.insert(Symbol { name: name.text.clone(), kind, span: Some(name.span), header, doc: doc.into() })
    }

    /// Adds something that starts a line, with the doc comment above it.
    fn add_documented(&mut self, name: &Name, kind: Kind, header: String) {
        self.add(name, kind, header, &comment_above(self.sources, name.span, "///"));
    }

    fn local(&mut self, Local { name, role, ty }: &Local) {
        let (kind, doc) = match role {
            Role::Key => (Kind::Parameter, "Part of the rule's key."),
            Role::Bound => (Kind::Parameter, "Bound to a field by a pattern."),
            Role::Window => (Kind::Parameter, "The window of the sentence."),
            Role::Loop | Role::Sample(_) => (Kind::Parameter, ""),
            Role::Var(_) | Role::Let => (Kind::Variable, ""),
        };
        self.add(name, kind, ty.as_ref().map_or(name.text.clone(), |ty| format!("{}: {ty}", name.text)), doc);
    }

    /// Adds fields or parameters, and the keys of their `shapes`. Returns each field with its type.
    fn fields(&mut self, fields: &[Field], kind: Kind, shapes: &[Shape]) -> Vec<String> {
        for shape in shapes {
            let ShapeKind::Keys(keys) = &shape.kind else { continue };
            keys.iter().for_each(|(key, _)| _ = self.add(key, Kind::Field, key.text.clone(), ""));
        }
        let field = |Field { name, ty, .. }: &Field| {
            let ty =
                ty.as_ref().map_or(if name.text == "time" { "time" } else { "str" }, |ty| self.sources.text(ty.span));
            let header = format!("{}: {ty}", name.text);
            self.add(name, kind, header.clone(), "");
            header
        };
        fields.iter().map(field).collect()
    }

    fn declare(&mut self, Declaration { kind, doc, span, .. }: &Declaration, prefix: &[String]) {
        let end = self.sources.files[span.file as usize].text.floor_char_boundary(span.end as usize) as u32;
        let mut header = excerpt(self.sources, Span { end, ..*span });
        let (name, kind) = match kind {
            DeclarationKind::Source(name) => (name, Kind::Module),
            DeclarationKind::Const(name, _) => (name, Kind::Constant),
            DeclarationKind::Type(name, _) | DeclarationKind::Symmetric(name, _) => (name, Kind::Type),
            DeclarationKind::Enum(name, values) => {
                for value in values {
                    let id = self.add(value, Kind::Value, format!("{}: {}", value.text, name.text), "");
                    self.globals.insert(value.text.clone(), id);
                }
                (name, Kind::Type)
            }
            DeclarationKind::Event(name, fields, _, shapes) => {
                let fields = [&self.fields(fields, Kind::Field, shapes), prefix].concat().join(", ");
                header = format!("event {}({fields})", name.text).replace("()", "");
                for (shape, mark) in shapes.iter().zip("=|||||||".chars()) {
                    header += &format!("\n  {mark} {}", excerpt(self.sources, shape.span));
                }
                (name, Kind::Event)
            }
            DeclarationKind::Fragment(name, _) => (name, Kind::Constant),
            DeclarationKind::Record(name, fields) => {
                self.fields(fields, Kind::Field, &[]);
                (name, Kind::Type)
            }
            DeclarationKind::Function(function) => {
                self.fields(&function.parameters, Kind::Parameter, &[]);
                (&function.name, Kind::Function)
            }
            DeclarationKind::Rule(rule) => (self.machine(rule), Kind::Rule),
            DeclarationKind::Property(property) => (&property.name, Kind::Rule),
            DeclarationKind::Shared(variable) => (&variable.name, Kind::Variable),
            DeclarationKind::Process(process) => {
                self.fields(&process.parameters, Kind::Parameter, &[]);
                (self.machine(&process.machine), Kind::Process)
            }
            DeclarationKind::Feature(feature) => {
                self.fields(&feature.parameters, Kind::Parameter, &[]);
                feature.claims.iter().for_each(|claim| self.declare(claim, prefix));
                (&feature.name, Kind::Feature)
            }
            DeclarationKind::Columns(names) => {
                return names.iter().for_each(|name| _ = self.add(name, Kind::Field, name.text.clone(), ""));
            }
            _ => return,
        };
        let id = self.add(name, kind, header, doc);
        self.globals.insert(name.text.clone(), id);
    }

    /// Adds the variables, states and actions of a machine. Returns its name.
    fn machine<'m>(&mut self, machine: &'m syntax::Rule) -> &'m Name {
        machine.definitions.iter().for_each(|definition| self.declare(definition, &[]));
        for syntax::Variable { name, ty, first } in &machine.variables {
            let declared = excerpt(self.sources, name.span.to(first.as_ref().map_or(ty.span, |first| first.span)));
            self.add_documented(name, Kind::Variable, format!("var {declared}"));
        }
        for syntax::State { name, must_leave, is_final, .. } in &machine.states {
            let marks = [if *must_leave { " must leave" } else { "" }, if *is_final { " final" } else { "" }].concat();
            self.add_documented(name, Kind::State, format!("state {}{marks}", name.text));
        }
        for handler in &machine.handlers {
            let On::Do(name, parameters, _) = &handler.on else { continue };
            self.add_documented(name, Kind::Function, format!("do {}", name.text));
            self.fields(parameters, Kind::Parameter, &[]);
        }
        &machine.name
    }

    /// Adds what the checker does not reach in `file`. A path after `use` or `from` leads to its file. A word that is
    /// spelled like a global is taken for it, which matters after an error. A party that is no process stands for itself.
    pub fn add_from_text(&mut self, file: u32, declarations: &[Declaration]) {
        let Some(source) = self.sources.files.get(file as usize) else { return };
        let mut last = "";
        for Token { text, place, class } in Mon.tokens(&source.text) {
            let span = Span { file, start: place.start as u32, end: place.end as u32 };
            if class == Class::Text && ["use", "from"].contains(&last) {
                let path = text.trim_matches(['"', '\'']);
                let identity = files::source(&files::beside(source, path), "").identity;
                if let Some(used) = self.sources.files.iter().position(|file| file.identity == identity) {
                    let top = Name { text: path.into(), span: Span { file: used as u32, start: 0, end: 0 } };
                    let id = self.add(&top, Kind::Module, identity, "");
                    self.index.mention(span, id);
                }
            } else if let Some(&id) = self.globals.get(text).filter(|_| Mon.keywords().iter().all(|it| it != text)) {
                self.index.mention(span, id);
            }
            last = text;
        }
        for declaration in declarations {
            let DeclarationKind::Event(_, _, parties, _) = &declaration.kind else { continue };
            parties.iter().for_each(|it| _ = self.add(&it.name, Kind::Process, it.name.text.clone(), ""));
        }
    }
}
