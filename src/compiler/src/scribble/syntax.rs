//! The syntax tree of a `.scr` file, for both dialects.
//!
//! A local protocol has the same statements as a global one: where its text leaves out its own role, the tree has the
//! name from `at`. A name with dots is one [`Name`].

use std::fmt;

use crate::source::Span;
use crate::syntax::Name;

#[derive(Clone)]
pub struct Module {
    /// Its text is empty if the file should declare one and does not.
    pub name: Name,
    /// It has only global protocols and no `module` line, as nuscr's files do. Its name and its types are implied.
    pub is_plain: bool,
    pub imports: Vec<Import>,
    pub externals: Vec<External>,
    pub protocols: Vec<Protocol>,
    /// Nothing has been left out for a syntax error.
    pub is_whole: bool,
    pub old: Option<OldConstruct>,
}

/// The first use of something that only Scribble 0.3 has.
#[derive(Clone, Copy)]
pub struct OldConstruct {
    /// As in "it uses `par`".
    pub what: &'static str,
    pub span: Span,
}

/// `import MODULE`, or `from MODULE import MEMBER`.
#[derive(Clone)]
pub struct Import {
    pub module: Name,
    pub member: Option<Name>,
    pub alias: Option<Name>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    /// A payload type.
    Type,
    /// A whole message.
    Sig,
}

/// `type <SCHEMA> "TEXT" from "ORIGIN" as NAME;`, or the same with `sig`.
#[derive(Clone)]
pub struct External {
    pub kind: Kind,
    pub schema: String,
    pub text: String,
    pub origin: String,
    pub name: Name,
    pub span: Span,
}

#[derive(Clone)]
pub struct Protocol {
    pub name: Name,
    pub is_aux: bool,
    pub is_explicit: bool,
    /// The role of a local protocol.
    pub at: Option<Name>,
    pub parameters: Vec<(Kind, Aliased)>,
    pub roles: Vec<Aliased>,
    /// For `instantiates`, the one call.
    pub body: Block,
    pub is_instance: bool,
    pub old: Option<OldConstruct>,
    pub span: Span,
}

/// `ITEM as ALIAS`. In a header both names stand for the same; in a call the alias is the callee's name for the item.
#[derive(Clone)]
pub struct Aliased<T = Name> {
    pub item: T,
    pub alias: Option<Name>,
}

#[derive(Clone, Default)]
pub struct Block {
    pub statements: Vec<Statement>,
    pub span: Span,
}

#[derive(Clone)]
pub struct Statement {
    pub kind: StatementKind,
    pub span: Span,
}

#[derive(Clone)]
pub enum StatementKind {
    Transfer { message: Message, from: Name, to: Vec<Name> },
    Connect { message: Option<Message>, from: Name, to: Name },
    Disconnect(Name, Name),
    Choice { at: Name, branches: Vec<Block> },
    Rec { label: Name, body: Block },
    Continue(Name),
    Do(Call),
    Par(Vec<Block>),
    Interruptible { scope: Option<Name>, body: Block, interrupts: Vec<Interrupt> },
}

#[derive(Clone)]
pub struct Interrupt {
    pub messages: Vec<Message>,
    pub by: Name,
    /// Empty in a global protocol, where it goes to all the other roles of the block.
    pub to: Vec<Name>,
    pub span: Span,
}

#[derive(Clone)]
pub struct Call {
    pub scope: Option<Name>,
    pub target: Name,
    pub arguments: Vec<Aliased<Message>>,
    pub roles: Vec<Aliased>,
}

/// `LABEL(PAYLOAD)`, whose label may be empty; or the name of a signature, or as an argument that of a type.
#[derive(Clone)]
pub struct Message {
    pub label: Name,
    pub payload: Option<Vec<Element>>,
    pub span: Span,
}

/// `FIELD:TYPE`, or the delegation `PROTOCOL@ROLE`.
#[derive(Clone)]
pub struct Element {
    pub field: Option<Name>,
    pub name: Name,
    pub role: Option<Name>,
}

impl Import {
    /// The name by which the importing module knows it.
    pub fn visible_name(&self) -> &Name {
        self.alias.as_ref().or(self.member.as_ref()).unwrap_or(&self.module)
    }
}

impl Aliased {
    pub fn names(&self) -> impl Iterator<Item = &Name> + Clone {
        [&self.item].into_iter().chain(self.alias.iter().filter(|alias| alias.text != self.item.text))
    }

    pub fn is(&self, name: &str) -> bool {
        self.names().any(|own| own.text == name)
    }
}

impl Protocol {
    /// The position in the header of the role that `name` stands for.
    pub fn role(&self, name: &str) -> Option<usize> {
        self.roles.iter().position(|role| role.is(name))
    }

    pub fn parameter(&self, name: &str) -> Option<usize> {
        self.parameters.iter().position(|parameter| parameter.1.is(name))
    }

    pub fn calls(&self) -> impl Iterator<Item = &Call> {
        let statements = self.body.flattened().into_iter();
        statements.filter_map(|statement| if let StatementKind::Do(call) = &statement.kind { Some(call) } else { None })
    }
}

impl Block {
    /// Its statements at every depth, in the order of the text.
    pub fn flattened(&self) -> Vec<&Statement> {
        self.statements.iter().flat_map(Statement::flattened).collect()
    }
}

impl Statement {
    /// Itself, and all the statements within it.
    pub fn flattened(&self) -> Vec<&Statement> {
        [self].into_iter().chain(self.blocks().iter().flat_map(Block::flattened)).collect()
    }

    pub fn blocks(&self) -> &[Block] {
        match &self.kind {
            StatementKind::Choice { branches, .. } | StatementKind::Par(branches) => branches,
            StatementKind::Rec { body, .. } | StatementKind::Interruptible { body, .. } => std::slice::from_ref(body),
            _ => &[],
        }
    }

    /// The roles that it names, outside its blocks.
    pub fn roles(&self) -> Vec<&Name> {
        match &self.kind {
            StatementKind::Transfer { from, to, .. } => [from].into_iter().chain(to).collect(),
            StatementKind::Connect { from, to, .. } | StatementKind::Disconnect(from, to) => vec![from, to],
            StatementKind::Choice { at, .. } => vec![at],
            StatementKind::Do(call) => call.roles.iter().map(|role| &role.item).collect(),
            StatementKind::Interruptible { interrupts, .. } => {
                interrupts.iter().flat_map(|interrupt| [&interrupt.by].into_iter().chain(&interrupt.to)).collect()
            }
            StatementKind::Rec { .. } | StatementKind::Continue(_) | StatementKind::Par(_) => Vec::new(),
        }
    }
}

/// `items` with commas between them, and no space: the layout of a projection.
pub(super) fn listed(items: impl IntoIterator<Item: fmt::Display>) -> String {
    items.into_iter().map(|item| item.to_string()).collect::<Vec<_>>().join(",")
}

impl fmt::Display for Kind {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(if *self == Self::Type { "type" } else { "sig" })
    }
}

impl fmt::Display for Message {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.label.text)?;
        self.payload.iter().try_for_each(|payload| write!(f, "({})", listed(payload)))
    }
}

impl fmt::Display for Element {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        self.field.iter().try_for_each(|field| write!(f, "{}:", field.text))?;
        f.write_str(&self.name.text)?;
        self.role.iter().try_for_each(|role| write!(f, "@{}", role.text))
    }
}
