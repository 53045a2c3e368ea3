//! Resolves names, checks types, and lowers the syntax tree to automata.
//!
//! A method that returns `None` has reported why, or depends on something that was reported before. Checking goes on
//! with the next declaration, sentence or statement, so that one run finds many errors and none twice.

mod argument;
mod atom;
mod call;
mod choice;
mod constant;
mod expr;
mod feature;
mod fragment;
mod function;
mod globals;
mod key;
mod machine;
mod names;
mod operator;
mod pattern;
mod process;
mod property;
mod reading;
mod record;
mod rule;
mod schema;
mod scope;
mod sender;
mod sentence;
mod shapes;
mod statement;
mod symmetric;
mod template;
mod test;
mod types;
mod window;

pub use call::functions;
use globals::Globals;
pub use names::{CURSOR, Declared, Local, Names};
pub use scope::Role;
use scope::Scope;
use tracemon_runtime::rules::Site;
pub use types::BUILT_IN as TYPES;

use crate::automata::{Datum, Fill, Program, Type, Variable};
use crate::diagnostic::{Diagnostic, Diagnostics};
use crate::source::{Sources, Span};
use crate::syntax::{self, Declaration, DeclarationKind};
use crate::{Setting, Variant};

struct Checker<'a> {
    declarations: &'a [Declaration],
    sources: &'a Sources,
    /// Only for an editor.
    names: Option<&'a mut Names>,
    diagnostics: &'a mut Diagnostics,
    program: Program,
    globals: Globals<'a>,
    scope: Scope,
    /// For each event, its shapes' number, or `None` if its fields could not be checked.
    shape_counts: Vec<Option<usize>>,
    /// How many more nodes the automata may have. Choices, `any` and constants multiply what the source spells out.
    nodes_left: usize,
    /// The source whose declarations are being checked.
    source: usize,
    /// Some type has been written with `?`.
    has_optional: bool,
    /// A field's type is being checked, which alone can be `hex`.
    is_in_field: bool,
    /// How many type names are being resolved, one within the other.
    alias_depth: usize,
    variant: &'a Variant,
    /// Each place where a constant is read.
    constant_uses: Vec<syntax::Name>,
    /// The names of the functions, or of the fragments, that are being written out, one within the other.
    expanding: Vec<Span>,
    /// The names of the functions that have been called.
    called: std::collections::BTreeSet<Span>,
    /// How many expressions and blocks are being checked, one within the other.
    depth: usize,
    /// A field of a symmetric type takes any word in a template. See [`check_reading`].
    reads_names: bool,
}

/// The most expression nodes in all the automata of a file.
const MAX_NODES: usize = 1_000_000;

pub(crate) fn check(
    declarations: &[Declaration],
    sources: &Sources,
    settings: &[Setting],
    variant: &Variant,
    diagnostics: &mut Diagnostics,
    names: Option<&mut Names>,
) -> Option<Program> {
    let mut checker = Checker { names, ..Checker::new(declarations, sources, variant, diagnostics) };
    checker.check_events(settings);
    checker.check_model();
    for declaration in declarations {
        match &declaration.kind {
            _ if checker.diagnostics.is_full() => break,
            DeclarationKind::Rule(rule) => checker.check_rule(rule, declaration, None, Vec::new()),
            DeclarationKind::Test(test) => checker.check_test(test, declaration),
            _ => {}
        }
    }
    checker.check_features();
    checker.check_uncalled_globals();
    let is_whole = !checker.diagnostics.has_errors();
    checker.refuse_uses_of_size();
    is_whole.then_some(checker.program)
}

/// Checks only the events and their shapes, and turns each field of a symmetric type into a `str` of one word.
pub(crate) fn check_reading(declarations: &[Declaration], sources: &Sources, settings: &[Setting]) -> Option<Program> {
    let (variant, mut diagnostics) = (Variant::default(), Diagnostics::default());
    let mut checker = Checker { reads_names: true, ..Checker::new(declarations, sources, &variant, &mut diagnostics) };
    checker.check_events(settings);
    let mut program = checker.program;
    let is_name = |field: &Variable| matches!(field.ty, Type::Symmetric(_));
    for shapes in &mut program.shapes {
        for shape in shapes.prefix.iter_mut().chain(&mut shapes.events).flat_map(|(_, all)| all) {
            let fields = shape.event.map_or(&shapes.prefix_fields[..], |event| {
                &program.events[event.0].fields[shapes.prefix_fields.len()..]
            });
            // No other value of such a type has a literal.
            let fixed = shape
                .fills
                .iter_mut()
                .zip(fields)
                .filter(|(fill, field)| matches!(fill, Fill::Fixed(_)) && is_name(field));
            fixed.for_each(|(fill, _)| *fill = Fill::Fixed(Datum::text(b"none")));
        }
    }
    let fields = program.events.iter_mut().flat_map(|event| &mut event.fields);
    let fields = fields.chain(program.shapes.iter_mut().flat_map(|shapes| &mut shapes.prefix_fields));
    fields.filter(|field| is_name(field)).for_each(|field| field.ty = Type::Str);
    (!diagnostics.has_errors()).then_some(program)
}

impl<'a> Checker<'a> {
    fn new(
        declarations: &'a [Declaration],
        sources: &'a Sources,
        variant: &'a Variant,
        diagnostics: &'a mut Diagnostics,
    ) -> Self {
        Checker {
            declarations,
            sources,
            names: None,
            diagnostics,
            program: Program::default(),
            globals: Globals::default(),
            scope: Scope::default(),
            shape_counts: Vec::new(),
            alias_depth: 0,
            variant,
            constant_uses: Vec::new(),
            expanding: Vec::new(),
            called: Default::default(),
            depth: 0,
            source: 0,
            has_optional: false,
            is_in_field: false,
            nodes_left: MAX_NODES,
            reads_names: false,
        }
    }

    /// All that it takes to read a trace.
    fn check_events(&mut self, settings: &[Setting]) {
        self.declare();
        self.define_constants(settings);
        self.check_shapes();
    }

    fn error(&mut self, span: Span, message: impl Into<String>) -> &mut Diagnostic {
        self.diagnostics.error(span, message)
    }

    fn fail<T>(&mut self, span: Span, message: impl Into<String>, help: impl Into<String>) -> Option<T> {
        self.error(span, message).help(help);
        None
    }

    fn spelled(&self, ty: &Type) -> String {
        ty.spelled(&self.program.enums)
    }

    /// A place in the rule that is being checked.
    fn site(&self, span: Span) -> Site {
        Site { rule: self.program.rules.len() as u32, file: span.file, line: self.sources.line(span) }
    }

    /// Counts `nodes` towards the limit on the size of the automata.
    fn spend(&mut self, nodes: usize, span: Span) -> Option<()> {
        if self.nodes_left > nodes {
            self.nodes_left -= nodes;
            return Some(());
        }
        if std::mem::take(&mut self.nodes_left) > 0 {
            let message = format!("the rules have grown past the limit of {MAX_NODES} nodes");
            self.error(span, message).help("`any` and `|` repeat what follows them for each event, and a call repeats its function; split the file");
        }
        None
    }

    /// Checks each of `items`, also after one has failed.
    fn each<T, U>(
        &mut self,
        items: impl IntoIterator<Item = T>,
        mut check: impl FnMut(&mut Self, T) -> Option<U>,
    ) -> Option<Vec<U>> {
        let (mut all, mut has_failed) = (Vec::new(), false);
        for item in items {
            match check(self, item) {
                Some(checked) => all.push(checked),
                None => has_failed = true,
            }
        }
        if has_failed { None } else { Some(all) }
    }

    /// Reports each name that stands twice among `names`.
    fn refuse_repeats<'n>(&mut self, names: impl IntoIterator<Item = &'n syntax::Name>, what: &str) {
        let mut seen = std::collections::HashMap::new();
        for name in names {
            if let Some(first) = seen.insert(&name.text, name.span) {
                self.error(name.span, format!("{what} `{}` stands here twice", name.text)).related(first, "first here");
            }
        }
    }
}
