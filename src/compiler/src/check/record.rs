//! Records: their types, building one, and reading a field.

use super::Checker;
use super::names::declared;
use crate::automata::{Expr, ExprKind, Parts, Record, Type, Variable};
use crate::syntax::{self, Field, Name};

impl Checker<'_> {
    pub fn record_type(&mut self, name: &Name, fields: &[Field]) -> Option<Type> {
        self.refuse_repeats(fields.iter().map(|field| &field.name), "field");
        let is_in_field = std::mem::take(&mut self.is_in_field);
        let types = self.each(fields, Self::type_of);
        self.is_in_field = is_in_field;
        let record = Record { name: name.text.clone(), fields: fields.iter().map(|it| it.name.text.clone()).collect() };
        let ty = Type::Tuple(Parts { types: types?, record: Some(record.into()) });
        self.refuse_large_type(ty, self.globals.span(&name.text))
    }

    /// Without a type it is a `str`, unless it is called `time`.
    pub fn type_of(&mut self, Field { name, ty, .. }: &Field) -> Option<Type> {
        ty.as_ref().map_or(Some(if name.text == "time" { Type::Time } else { Type::Str }), |ty| self.ty(ty))
    }

    /// `Item(price, count: 1)`.
    pub fn record(&mut self, name: &Name, arguments: &[syntax::Expr]) -> Option<Expr> {
        let ty = self.named_type(name, &[])?;
        let Type::Tuple(Parts { types, record: Some(record) }) = &ty else { return None };
        let help = format!("write `{}: VALUE`", record.fields[0]);
        let given = self.labelled(arguments, "a record's fields go by name", &help)?;
        let field = |(name, ty): (&String, &Type)| Variable { name: name.clone(), ty: ty.clone() };
        let values =
            self.by_name(name, &record.fields.iter().zip(types).map(field).collect::<Vec<_>>(), &given, "field")?;
        let values: Vec<Expr> = values.into_iter().zip(types).map(|(value, ty)| value.within(ty)).collect();
        Some(Expr::new(ty.plain(), ExprKind::Build, values))
    }

    /// The position of a field in a value of type `ty`.
    pub fn field_position(&mut self, ty: &Type, name: &Name) -> Option<usize> {
        let Some(Record { name: owner, fields }) = ty.record() else {
            let message = format!("{} has no fields", self.spelled(ty));
            return self.fail(name.span, message, "a record has them; a tuple's parts are `.0`, `.1` and so on");
        };
        self.refer(name, |this| declared(this.members(owner), &[]));
        let position = fields.iter().position(|field| *field == name.text);
        if position.is_none() {
            let diagnostic = self.error(name.span, format!("`{owner}` has no field `{}`", name.text));
            diagnostic
                .help(format!("its fields are {}", fields.join(", ")))
                .suggest(&name.text, fields.iter().map(String::as_str));
        }
        position
    }

    /// What follows a dot: a field of a record or of a window's event, or a variable of a process.
    pub fn dotted(&mut self, owner: &syntax::Expr, name: &Name) -> Option<Expr> {
        if let Some(event) = self.sampled_event(owner) {
            return self.sampled_field(event, name);
        }
        if self.is_sender(owner) {
            return self.sender_argument(name);
        }
        let is_unknown = |(head, _): (Name, _)| {
            self.scope.find(&head.text).is_none()
                && self.globals.get(&head.text).is_none()
                && head.text.starts_with(char::is_uppercase)
        };
        if self.process_named(owner).is_some() || owner.as_call().is_some_and(is_unknown) {
            return self.member(owner, name);
        }
        let record = self.value(owner)?;
        let at = self.field_position(&record.ty, name)?;
        self.part(record, at, name.span)
    }
}
