//! The syntax tree of a `.mon` file.

mod declaration;
mod errors;
mod expr;
mod literal;
mod model;
mod node;
mod rule;

pub(crate) use declaration::parse;
pub(crate) use expr::parse_expr;
pub use model::{Feature, Process, Property, Temporal};
pub(crate) use node::MAX_DEPTH;

use crate::automata::construct::Node;
pub use crate::automata::construct::Repeat;
use crate::automata::{Arithmetic, Comparison, Logic, Quantifier};
use crate::source::Span;

#[derive(Clone)]
pub struct Name {
    pub text: String,
    pub span: Span,
}

/// A string, with its escapes undone.
#[derive(Clone)]
pub struct Str {
    pub text: String,
    pub span: Span,
    /// A position in `text` for each further byte that the source has there: a backslash, or the gap between two strings.
    escapes: Vec<usize>,
}

impl Str {
    /// Where `text[start..end]` stands in the source.
    pub fn span_of(&self, start: usize, end: usize) -> Span {
        let place = |at: usize| self.span.start + (1 + at + self.escapes.partition_point(|&escape| escape < at)) as u32;
        Span { file: self.span.file, start: place(start), end: place(end) }
    }
}

#[derive(Clone)]
pub struct Declaration {
    pub kind: DeclarationKind,
    pub doc: String,
    pub span: Span,
    /// The name of the `source` that it stands in.
    pub source: Option<Span>,
}

#[derive(Clone)]
pub enum DeclarationKind {
    Use(Str),
    Const(Name, Expr),
    Enum(Name, Vec<Name>),
    Type(Name, Type),
    /// `type NAME = symmetric SIZE`.
    Symmetric(Name, Expr),
    /// What it holds comes after it, as declarations of their own.
    Source(Name),
    Format(Name),
    Envelope(Name),
    Records(Str),
    Reorder(Expr),
    Prefix(Vec<Field>, Vec<Shape>),
    /// Each is a word or a strftime format. Then the zone.
    Timestamps(Vec<Result<Name, Str>>, Option<Str>),
    Columns(Vec<Name>),
    Ignore(Vec<Template>),
    /// With whether `unprefixed` is among them.
    Continuation(Vec<Template>, bool),
    Strict,
    /// Its parties are none, the one that it is `at`, or those that it goes `from` and `to`.
    Event(Name, Vec<Field>, Vec<Party>, Vec<Shape>),
    Record(Name, Vec<Field>),
    Fragment(Name, Template),
    Function(Function),
    Rule(Rule),
    Test(Test),
    Shared(Variable),
    Process(Process),
    Property(Property),
    Feature(Feature),
}

#[derive(Clone)]
pub struct Function {
    pub name: Name,
    pub parameters: Vec<Field>,
    /// With a result, these are all `let`s.
    pub body: Vec<Stmt>,
    pub result: Option<(Type, Expr)>,
}

/// Someone who has a part in an event, and the fields that say which one.
#[derive(Clone)]
pub struct Party {
    pub name: Name,
    pub fields: Vec<Name>,
}

#[derive(Clone)]
pub struct Field {
    pub name: Name,
    pub ty: Option<Type>,
    /// For a parameter of a `do`: the collection after `in`.
    pub among: Option<Expr>,
}

#[derive(Clone)]
pub struct Type {
    pub kind: TypeKind,
    pub span: Span,
}

#[derive(Clone)]
pub enum TypeKind {
    Named(Name, Vec<Type>),
    Range { low: Box<Expr>, high: Box<Expr>, is_inclusive: bool },
    Tuple(Vec<Type>),
    Optional(Box<Type>),
}

#[derive(Clone)]
pub struct Template {
    pub text: Str,
    pub any_case: bool,
}

#[derive(Clone)]
pub struct Shape {
    pub kind: ShapeKind,
    /// What `with` fixes.
    pub fixed: Vec<(Name, Expr)>,
    pub span: Span,
}

#[derive(Clone)]
pub enum ShapeKind {
    Template(Template),
    /// Keys or columns. A number or a boolean is the template that spells it.
    Keys(Vec<(Name, Template)>),
}

#[derive(Clone)]
pub struct Test {
    pub name: String,
    /// Empty for `holds`. Each has a rule, perhaps a source, and a line or else the end.
    pub failures: Vec<(Name, Option<Name>, Option<u64>)>,
    /// Each may name its source.
    pub traces: Vec<(Option<Name>, String)>,
    /// The first one's opening quotes.
    pub trace_span: Span,
}

#[derive(Clone)]
pub struct Rule {
    pub name: Name,
    pub key: Vec<Name>,
    /// Its own constants and functions.
    pub definitions: Vec<Declaration>,
    pub sentences: Vec<Sentence>,
    pub variables: Vec<Variable>,
    pub states: Vec<State>,
    /// Those inside and outside states, from top to bottom.
    pub handlers: Vec<Handler>,
}

#[derive(Clone)]
pub struct Sentence {
    /// The first pattern.
    pub left: Pattern,
    pub obligation: Obligation,
    pub within: Option<Expr>,
    /// `by` or `until`.
    pub limit: Option<Pattern>,
    pub unless: Option<Pattern>,
    /// `after each`.
    pub is_each: bool,
    /// What `else` gives.
    pub message: Option<Vec<MessagePart>>,
    pub span: Span,
}

#[derive(Clone)]
pub enum Obligation {
    Never,
    Follows,
    Next(Pattern),
    Immediately(Pattern),
    Expect(Pattern),
    Forbid(Pattern),
    Require(Pattern),
    /// N and D.
    AtMost(Expr, Expr),
    /// The length of the window, its name, and the condition.
    Over(Expr, Name, Expr),
}

impl Sentence {
    pub fn patterns(&self) -> impl Iterator<Item = &Pattern> {
        let right = match &self.obligation {
            Obligation::Next(p)
            | Obligation::Immediately(p)
            | Obligation::Expect(p)
            | Obligation::Forbid(p)
            | Obligation::Require(p) => Some(p),
            Obligation::Never | Obligation::Follows | Obligation::AtMost(..) | Obligation::Over(..) => None,
        };
        [&self.left].into_iter().chain(right).chain(&self.limit).chain(&self.unless)
    }

    pub fn atoms(&self) -> Vec<&Atom> {
        self.patterns().flat_map(Pattern::atoms).collect()
    }
}

#[derive(Clone)]
pub struct Pattern {
    pub kind: PatternKind,
    pub span: Span,
}

#[derive(Clone)]
pub enum PatternKind {
    Event(Atom),
    Sequence(Vec<Pattern>),
    Choice(Vec<Pattern>),
    Repeat(Box<Pattern>, Repeat),
    /// `protocol NAME from "PATH"`, which is the whole of a `follows`; and once that file is loaded, what it allows.
    Protocol(Name, Str, Conversation),
}

/// One event in a pattern.
#[derive(Clone)]
pub struct Atom {
    pub event: Name,
    /// A field, and its value unless it is the short form.
    pub arguments: Vec<(Name, Option<Expr>)>,
    /// Its own condition, then those of the choices around it.
    pub conditions: Vec<Expr>,
    pub span: Span,
}

impl Atom {
    pub fn is_any(&self) -> bool {
        self.event.text == "any"
    }
}

impl Pattern {
    /// Every event of the pattern, from left to right.
    pub fn atoms(&self) -> Vec<&Atom> {
        match &self.kind {
            PatternKind::Event(atom) => vec![atom],
            PatternKind::Sequence(parts) | PatternKind::Choice(parts) => parts.iter().flat_map(Self::atoms).collect(),
            PatternKind::Repeat(inner, _) => inner.atoms(),
            PatternKind::Protocol(.., conversation) => conversation.atoms.iter().collect(),
        }
    }

    /// Whether it is one event, or several joined by `|`.
    pub fn is_single(&self) -> bool {
        match &self.kind {
            PatternKind::Event(_) => true,
            PatternKind::Choice(parts) => parts.iter().all(Self::is_single),
            PatternKind::Sequence(_) | PatternKind::Repeat(..) | PatternKind::Protocol(..) => false,
        }
    }
}

#[derive(Clone)]
pub struct Variable {
    pub name: Name,
    pub ty: Type,
    pub first: Option<Expr>,
}

#[derive(Clone)]
pub struct State {
    pub name: Name,
    pub must_leave: bool,
    /// What its `else` gives.
    pub message: Option<Vec<MessagePart>>,
    pub is_final: bool,
}

#[derive(Clone)]
pub struct Handler {
    /// The state that it stands in.
    pub state: Option<usize>,
    pub on: On,
    pub target: Option<Name>,
    pub body: Vec<Stmt>,
    pub fairness: Option<crate::automata::Fairness>,
    /// It is marked `stale`.
    pub is_stale: bool,
    /// From `on` to the end of the condition.
    pub span: Span,
}

impl Handler {
    pub fn atoms(&self) -> Vec<&Atom> {
        if let On::Event(pattern) | On::Defer(pattern) = &self.on { pattern.atoms() } else { Vec::new() }
    }
}

#[derive(Clone)]
pub enum On {
    Event(Pattern),
    /// The duration, and a condition.
    Timeout(Expr, Option<Expr>),
    End(Option<Expr>),
    Defer(Pattern),
    /// A name, parameters and a condition.
    Do(Name, Vec<Field>, Option<Expr>),
}

#[derive(Clone)]
pub struct Stmt {
    pub kind: StmtKind,
    pub span: Span,
}

#[derive(Clone)]
pub enum StmtKind {
    /// A place; `Add` for `+=` and `Subtract` for `-=`; and a value.
    Assign(Expr, Option<Arithmetic>, Expr),
    /// Several names take the parts of a tuple.
    Let(Vec<Name>, Expr),
    If(Vec<(Expr, Vec<Stmt>)>, Vec<Stmt>),
    For(Name, Expr, Vec<Stmt>),
    /// Any one of the blocks runs.
    Choose(Vec<Vec<Stmt>>),
    Assert(Expr, Option<Vec<MessagePart>>),
    Fail(Vec<MessagePart>),
    /// The trace cannot be judged.
    Reject(Vec<MessagePart>),
    /// A message and, but for `emit`, the process that it goes to.
    Send(Atom, Option<Expr>),
    Call(Name, Vec<Expr>),
    /// `-> STATE`.
    Move(Name),
}

#[derive(Clone)]
pub enum MessagePart {
    Text(String),
    Value(Expr),
}

#[derive(Clone)]
pub struct Expr {
    pub kind: ExprKind,
    pub span: Span,
}

#[derive(Clone)]
pub enum ExprKind {
    Int(i64),
    Float(f64),
    Duration(i64),
    Bool(bool),
    Str(String),
    Name(String),
    Not(Box<Expr>),
    Negate(Box<Expr>),
    /// A chain of `and`, or of `or`.
    Logic(Logic, Vec<Expr>),
    Implies(Box<Expr>, Box<Expr>),
    Compare(Comparison, Box<Expr>, Box<Expr>),
    In(Box<Expr>, Box<Expr>),
    Arithmetic(Arithmetic, Box<Expr>, Box<Expr>),
    Index(Box<Expr>, Box<Expr>),
    Part(Box<Expr>, usize),
    If(Box<[Expr; 3]>),
    Quantified(Quantifier, Name, Box<Expr>, Box<Expr>),
    Call(Name, Vec<Expr>),
    /// `name: value`, among the arguments of a call.
    Labelled(Name, Box<Expr>),
    /// `x in xs: body`, among the arguments of a call.
    ForEach(Name, Box<Expr>, Box<Expr>),
    /// From the first up to the second, which is left out. Only a slice may have no end.
    Range(Box<Expr>, Option<Box<Expr>>),
    /// A process and one of its variables, or a record and one of its fields.
    Member(Box<Expr>, Name),
    Temporal(Temporal, Box<Expr>),
    Until(Box<Expr>, Box<Expr>),
    Tuple(Vec<Expr>),
    Set(Vec<Expr>),
    List(Vec<Expr>),
}

impl Expr {
    pub fn as_name(&self) -> Option<&str> {
        if let ExprKind::Name(name) = &self.kind { Some(name) } else { None }
    }

    /// A name with its arguments, if it has any.
    pub fn as_call(&self) -> Option<(Name, &[Expr])> {
        match &self.kind {
            ExprKind::Name(name) => Some((Name { text: name.clone(), span: self.span }, &[])),
            ExprKind::Call(name, arguments) => Some((name.clone(), arguments)),
            _ => None,
        }
    }
}

/// The orders in which a log may show the messages of a Scribble protocol, as an automaton.
#[derive(Clone, Default)]
pub struct Conversation {
    /// The event of each label. Their spans are in the `.scr` file.
    pub atoms: Vec<Atom>,
    /// Their letters are positions among the atoms. There are none if the protocol could not be loaded.
    pub(crate) nodes: Vec<Node>,
}
