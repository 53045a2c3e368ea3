//! One event of a pattern: which of its arguments bind, and which compare.

use super::Checker;
use super::key::{Key, key_argument};
use super::names::declared;
use super::scope::{Binding, Role, ScopeKind, Unused};
use crate::automata::construct::Letter;
use crate::automata::{EventId, Expr, MessagePart, Route, Slot, Type, Variable, Way};
use crate::source::Span;
use crate::syntax::{self, Atom, Name, Pattern};

/// What the atoms of one pattern have in common.
#[derive(Clone, Copy)]
pub struct AtomContext<'a> {
    pub key: &'a Key,
    pub routes: &'a [Route],
    /// The event is looked up in a table and not routed, so its guard must always compare the key.
    pub is_probe: bool,
    /// A short form need not be used, since reports show it.
    pub shows_names: bool,
}

/// A letter that binds no register yet, and the names that it binds, which stand for its event's fields.
pub type Alternative = (Letter, Vec<Binding>);

impl Checker<'_> {
    /// The alternatives of one event, or of several joined by `|`.
    pub fn single(&mut self, pattern: &Pattern, context: AtomContext) -> Option<Vec<Alternative>> {
        self.refuse_sequence(pattern)?;
        Some(self.each(pattern.atoms(), |this, atom| this.atom(atom, context))?.concat())
    }

    pub fn refuse_sequence(&mut self, pattern: &Pattern) -> Option<()> {
        if !pattern.is_single() {
            let help = "only `never`, `follows`, `next`, `immediately` and the left side of `after` take sequences";
            return self.fail(pattern.span, "this must be one event, or several joined by `|`", help);
        }
        Some(())
    }

    /// One alternative, or for `any` one for each event.
    pub fn atom(&mut self, atom: &Atom, context: AtomContext) -> Option<Vec<Alternative>> {
        self.refuse_repeats(atom.arguments.iter().map(|argument| &argument.0), "field");
        if !atom.is_any() {
            let event = self.event_of(atom)?;
            if self.shape_counts[event.0] == Some(0)
                && self.program.shapes[self.program.events[event.0].source].events.is_some()
                && self.scope.kind == ScopeKind::Rule
            {
                let message = format!("`{}` has no shape, so no record can be this event", atom.event.text);
                self.diagnostics.warning(atom.event.span, message).help("where one event has a shape, each needs one");
            }
            return Some(vec![self.alternative(atom, event, self.way(context.key, event, Some(atom)), context)?]);
        }
        let seen = context.routes.iter().flat_map(|route| route.ways.iter().map(|way| (route.event, way)));
        let seen = seen.filter(|(_, way)| way.is_whole());
        seen.map(|(event, way)| self.alternative(atom, event, way.clone(), context)).collect()
    }

    fn alternative(&mut self, atom: &Atom, event: EventId, way: Way, context: AtomContext) -> Option<Alternative> {
        self.spend(10, atom.span)?;
        let is_only_way = context.routes.iter().any(|route| route.event == event && route.ways == [way.clone()]);
        let mut guard = Vec::new();
        if context.is_probe || !is_only_way {
            let fields = way.0.iter().enumerate().filter_map(|(at, field)| Some((at, field.clone()?)));
            guard.extend(fields.map(|(at, field)| Expr::equal(field.clone(), Expr::read(&field.ty, Slot::Key(at)))));
        }
        let outer = self.scope.names.len();
        let mut shown = vec![Expr::text(if atom.is_any() { "any event" } else { &atom.event.text })];
        let arguments = self.each(atom.arguments.iter().enumerate(), |this, (at, (field, value))| {
            let is_key = context.key.variables.iter().any(|variable| key_argument(atom, &variable.name) == Some(at));
            let read = this.field(atom, event, field, is_key);
            let compared = this.argument(field, value.as_ref(), read.as_ref(), is_key, context)?;
            shown.push(Expr::text(&format!("{}{}", if at == 0 { "(" } else { ", " }, field.text)));
            match compared.clone().filter(|value| !value.reads_event_or_clock() && !value.can_fail()) {
                Some(value) => shown.extend([Expr::text(": "), value.shown(MessagePart::Quoted)]),
                None => shown
                    .extend(value.iter().map(|value| Expr::text(&format!(": {}", this.sources.condensed(value.span))))),
            }
            let equal = |(value, read): (Expr, Expr)| Some(Expr::equal(read.coerced(&value.ty)?, value));
            guard.extend(compared.filter(|_| !is_key).zip(read.clone()).and_then(equal));
            read
        });
        shown.extend(atom.arguments.first().map(|_| Expr::text(")")));
        let conditions = self.each(&atom.conditions, Self::condition);
        let bound = self.scope.names.split_off(outer);
        shown.extend(
            atom.conditions.iter().map(|each| Expr::text(&format!(" if {}", self.sources.condensed(each.span)))),
        );
        guard.extend(arguments.and(conditions)?.into_iter().flat_map(Expr::conjuncts));
        Some((Letter { event, way, guard, bindings: Vec::new(), shown: Expr::concatenated(shown) }, bound))
    }

    fn field(&mut self, atom: &Atom, event: EventId, name: &Name, is_key: bool) -> Option<Expr> {
        let is_free =
            |field: &&Name| field.text == name.text || atom.arguments.iter().all(|it| it.0.text != field.text);
        self.refer(name, |this| declared(this.members(&atom.event.text).into_iter().filter(is_free), &[]));
        let fields: &[Variable] = if atom.is_any() && !is_key {
            self.program.prefix_fields(event)
        } else {
            &self.program.events[event.0].fields
        };
        if let Some(at) = fields.iter().position(|field| field.name == name.text) {
            return self.read_field(event, at, name.span);
        }
        let names: Vec<&str> = fields.iter().map(|field| field.name.as_str()).collect();
        let diagnostic =
            self.diagnostics.error(name.span, format!("`{}` has no field `{}`", atom.event.text, name.text));
        diagnostic.help(match names[..] {
            _ if atom.is_any() => "`any` has the prefix's fields".into(),
            [] => "it has no fields".into(),
            [first, ..] => {
                format!("its fields are {}; they go by name, as in `{first}: {}`", names.join(", "), name.text)
            }
        });
        diagnostic.suggest(&name.text, names);
        None
    }

    pub fn read_field(&mut self, event: EventId, at: usize, span: Span) -> Option<Expr> {
        let field = self.program.events[event.0].fields[at].clone();
        self.refuse_in_rule(&field, span).map(|()| Expr::read(&field.ty, Slot::Field(at)))
    }

    /// A trace has a message's record or collection only as text.
    pub fn refuse_in_rule(&mut self, Variable { name, ty }: &Variable, span: Span) -> Option<()> {
        if self.scope.kind == ScopeKind::Rule && self.program.is_opaque(ty) {
            let message = format!("`{name}` is a {}, which only a process can read", self.spelled(ty));
            return self.fail(span, message, "a rule must work on logs too; send what it needs in fields of their own");
        }
        Some(())
    }

    /// `value` in the type of `field`, or in its optional type, so that `none` just fails to equal it.
    fn comparable(&mut self, value: Expr, field: &Expr, span: Span) -> Option<Expr> {
        let is_wider = value.ty.is_optional() && field.ty.is_scalar();
        self.expect(value, &if is_wider { Type::Optional(field.ty.clone().into()) } else { field.ty.clone() }, span)
    }

    /// The value that the field must equal, or `None` if the argument binds it.
    fn argument(
        &mut self,
        field: &Name,
        value: Option<&syntax::Expr>,
        read: Option<&Expr>,
        is_key: bool,
        context: AtomContext,
    ) -> Option<Option<Expr>> {
        let (name, is_short) = match value {
            None => (field.clone(), true),
            Some(value) => match value.as_name().filter(|name| !self.is_known(name)) {
                Some(name) => (Name { text: name.into(), span: value.span }, false),
                None if is_key => return self.expr(value).map(Some),
                None => {
                    return self.expr(value).and_then(|checked| self.comparable(checked, read?, value.span)).map(Some);
                }
            },
        };
        if let Some((declared, what)) = self.var_or_const(&name.text) {
            let Name { text, span } = name;
            let diagnostic = self.error(span, format!("`{text}` is also a {what}, so the short form is unclear"));
            diagnostic.related(declared, "declared here");
            diagnostic
                .help(format!("write `{text}: {text}` to compare with it, or `{text}: NEW_NAME` to bind the field"));
            return None;
        }
        if is_short && self.scope.find(&name.text).is_some() {
            let value = self.name(&name)?;
            return if is_key { Some(Some(value)) } else { self.comparable(value, read?, name.span).map(Some) };
        }
        if !is_short {
            self.refer_to_value(&name);
        }
        self.bind(&name, read.cloned(), Role::Bound);
        self.scope.seen.insert(name.text.clone());
        let unused = (!is_short || !context.shows_names).then_some(Unused { name: name.text, is_short });
        self.scope.unused.entry(name.span).or_insert(unused);
        Some(None)
    }
}
