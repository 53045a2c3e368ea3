//! Arguments that go by name: those of a record, a feature or a message.

use super::Checker;
use super::names::declared;
use crate::automata::{Expr, Type, Variable};
use crate::syntax::{self, ExprKind, Name};

/// A label with its value. In the short form there is none, and the label is read as a name.
type Argument<'e> = (Name, Option<&'e syntax::Expr>);

impl Checker<'_> {
    /// The arguments of a call, which must all be `name` or `name: value`. Any other gets this `message` and `help`.
    pub fn labelled<'e>(&mut self, all: &'e [syntax::Expr], message: &str, help: &str) -> Option<Vec<Argument<'e>>> {
        self.each(all, |this, argument| match &argument.kind {
            ExprKind::Labelled(label, value) => Some((label.clone(), Some(&**value))),
            ExprKind::Name(text) => Some((Name { text: text.clone(), span: argument.span }, None)),
            _ => this.fail(argument.span, message, help),
        })
    }

    /// A value for each of `wanted`, in their order.
    pub fn by_name(&mut self, owner: &Name, wanted: &[Variable], given: &[Argument], noun: &str) -> Option<Vec<Expr>> {
        self.refuse_repeats(given.iter().map(|argument| &argument.0), noun);
        given.iter().for_each(|(label, _)| _ = self.refer(label, |this| declared(this.members(&owner.text), &[])));
        let names: Vec<&str> = wanted.iter().map(|each| each.name.as_str()).collect();
        if let Some((unknown, _)) = given.iter().find(|argument| !names.contains(&argument.0.text.as_str())) {
            let message = format!("`{}` has no {noun} `{}` to be given", owner.text, unknown.text);
            let help = names.first().map_or("it takes none".into(), |first| {
                format!("it takes {}; they go by name, as in `{first}: {}`", names.join(", "), unknown.text)
            });
            self.error(unknown.span, message).help(help).suggest(&unknown.text, names);
            return None;
        }
        self.each(wanted, |this, Variable { name, ty }| {
            let Some((label, value)) = given.iter().find(|argument| argument.0.text == *name) else {
                let help = format!("every {noun} needs a value: add `{name}: VALUE`");
                return this.fail(owner.span, format!("`{}` lacks its {noun} `{name}`", owner.text), help);
            };
            let (checked, span) = match value {
                Some(value) => (this.expr(value)?, value.span),
                None => (this.name(label)?, label.span),
            };
            (*ty != Type::Unknown).then(|| this.expect(checked, ty, span))?
        })
    }
}
