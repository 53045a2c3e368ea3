//! `over D of E as w assert CONDITION`, and the aggregates that read `w`.

use tracemon_runtime::rules::Aggregate;

use super::Checker;
use super::names::declared;
use super::scope::Role;
use crate::automata::{
    Automaton, Comparison, Edge, EventId, Expr, ExprKind, Kind, MessagePart, Quantifier, Sentence, Slot, Type,
    Variable, Window, position_or_push,
};
use crate::source::Span;
use crate::syntax::{self, Name};

/// The aggregates of the sentence that is being checked.
#[derive(Default)]
pub struct Draft {
    events: Vec<EventId>,
    /// Each with its sample for each of the events.
    aggregates: Vec<(Aggregate, Vec<Expr>)>,
    /// Each is named by its text.
    values: Vec<Variable>,
}

impl Checker<'_> {
    pub fn window(
        &mut self,
        source: &syntax::Sentence,
        trigger: &Automaton,
        name: &Name,
        condition: &syntax::Expr,
    ) -> Option<Sentence> {
        let mut events = Vec::new();
        trigger.edges.iter().filter_map(Edge::event).for_each(|event| _ = position_or_push(&mut events, event));
        self.refuse_hiding(name);
        self.scope.window = Draft { events, ..Draft::default() };
        self.bind(name, None, Role::Window);
        let checked = self.condition(condition);
        let values =
            self.scope.window.values.iter().enumerate().map(|(at, Variable { name, ty })| {
                (&**name, Expr::read(ty, Slot::Register(at)).shown(MessagePart::Value))
            });
        let unmet = self.expected_but(condition, values.collect());
        let message = source.message.as_ref().map_or(Some(unmet), |parts| self.message(parts));
        let Draft { events, aggregates, values } = std::mem::take(&mut self.scope.window);
        let sample = |(at, &event): (usize, &EventId)| {
            (event, aggregates.iter().filter_map(|it| it.1.get(at).cloned()).collect())
        };
        let (samples, aggregates) =
            (events.iter().enumerate().map(sample).collect(), aggregates.iter().map(|it| it.0).collect());
        let window = Window { aggregates, samples, values, condition: checked?, message: message? };
        Some(Sentence { window: Some(window), ..Sentence::new(Kind::Over) })
    }

    pub fn is_window(&self, source: &syntax::Expr) -> bool {
        source.as_name().and_then(|name| self.scope.find(name)).is_some_and(|binding| binding.role == Role::Window)
    }

    /// Whether a call with this `last` argument reads a window.
    pub fn is_aggregate(&self, name: &Name, last: &syntax::Expr) -> bool {
        match &last.kind {
            syntax::ExprKind::ForEach(_, over, _) => self.is_window(over),
            _ => name.text == "len" && self.is_window(last),
        }
    }

    pub fn aggregate_call(&mut self, name: &Name, arguments: &[syntax::Expr], span: Span) -> Option<Expr> {
        let (last, others) = arguments.split_last()?;
        let syntax::ExprKind::ForEach(each, window, body) = &last.kind else {
            self.refer_to_local(&last.as_call()?.0);
            return if others.is_empty() {
                Some(self.aggregate(Aggregate::Len, Vec::new(), Type::Int, span))
            } else {
                self.misused(name, span)
            };
        };
        self.refer_to_local(&window.as_call()?.0);
        let share = match (name.text.as_str(), others) {
            ("percentile", [share]) => self.share(share)?,
            ("mean", []) => {
                let (ty, samples) = self.samples(each, body, |this, body| {
                    this.number(body).map(|it| it.clone().coerced(&Type::Float).unwrap_or(it))
                })?;
                return Some(self.aggregate(
                    if ty == Type::Float { Aggregate::FloatMean } else { Aggregate::Mean },
                    samples,
                    ty,
                    span,
                ));
            }
            ("distinct", []) => {
                let as_text = |value: Expr| {
                    if value.ty == Type::Str || value.ty.is_integral() {
                        value
                    } else {
                        value.shown(MessagePart::Quoted)
                    }
                };
                let (ty, samples) = self.samples(each, body, Self::value)?;
                if ty.any(&|ty| ty.member().is_some()) {
                    return self.fail(
                        body.span,
                        "`distinct` counts single values and tuples of them",
                        "take a part of the collection",
                    );
                }
                return Some(self.aggregate(
                    Aggregate::Distinct,
                    samples.into_iter().map(as_text).collect(),
                    Type::Int,
                    span,
                ));
            }
            ("min" | "max", []) => 0,
            _ => return self.misused(name, span),
        };
        let (ty, samples) = self.samples(each, body, |this, body| this.value(body).map(Expr::needed))?;
        if !matches!(ty, Type::Int | Type::Float | Type::Duration | Type::Time) {
            return self.fail(
                body.span,
                format!("expected a number, a duration or a time, but this is {}", self.spelled(&ty)),
                "`distinct` and `count` take other values",
            );
        }
        let aggregate = match name.text.as_str() {
            "min" => Aggregate::Min(ty == Type::Float),
            "max" => Aggregate::Max(ty == Type::Float),
            _ => Aggregate::Percentile(share, ty == Type::Float),
        };
        Some(self.aggregate(aggregate, samples, ty, span))
    }

    /// A percentage, in parts per million.
    fn share(&mut self, source: &syntax::Expr) -> Option<u32> {
        let percent = self.typed_constant(source, &Type::Float)?.float().get();
        if !(0.0..=100.0).contains(&percent) {
            return self.fail(source.span, "a percentile is from 0 to 100", "the median is 50");
        }
        Some((percent * 1e4).round() as u32)
    }

    pub fn quantified_window(
        &mut self,
        quantifier: Quantifier,
        each: &Name,
        body: &syntax::Expr,
        span: Span,
    ) -> Option<Expr> {
        let (ty, samples) = self.samples(each, body, |this, body| match quantifier {
            Quantifier::Sum => this.number(body),
            _ => Some(Expr::new(Type::Int, ExprKind::If, [this.condition(body)?, Expr::int(1), Expr::int(0)])),
        })?;
        let is_float = ty == Type::Float;
        let total = self.aggregate(if is_float { Aggregate::FloatSum } else { Aggregate::Sum }, samples, ty, span);
        if let (Quantifier::All | Quantifier::Some, ExprKind::Read(Slot::Register(at))) = (quantifier, &total.kind) {
            self.scope.window.values[*at].name =
                format!("the count of those with {}", self.sources.condensed(body.span));
        }
        Some(match quantifier {
            Quantifier::Some => Expr::compare(Comparison::Greater, total, Expr::int(0)),
            Quantifier::All => Expr::equal(total, self.aggregate(Aggregate::Len, Vec::new(), Type::Int, span)),
            _ => total,
        })
    }

    /// `body` for each kind of event in the window. It is worked out when the event comes, so it sees only that and the key.
    fn samples(
        &mut self,
        each: &Name,
        body: &syntax::Expr,
        check: impl Fn(&mut Self, &syntax::Expr) -> Option<Expr>,
    ) -> Option<(Type, Vec<Expr>)> {
        let (names, hidden, locals) =
            (self.scope.names.clone(), self.scope.hidden.len(), std::mem::take(&mut self.scope.locals));
        let others = self.scope.names.extract_if(.., |binding| binding.role != Role::Key);
        self.scope
            .hidden
            .extend(others.map(|binding| (binding, "anew at each event, but an aggregate reads an event only once")));
        self.scope.has_clock = false;
        let checked = self.each(self.scope.window.events.clone(), |this, event| {
            this.scoped(|this| {
                this.bind(each, None, Role::Sample(event));
                Some((check(this, body)?, body.span))
            })
        });
        (self.scope.names, self.scope.locals, self.scope.has_clock) = (names, locals, true);
        self.scope.hidden.truncate(hidden);
        self.unified(checked?)
    }

    /// Reads the value of an aggregate, which is added unless the sentence has it already.
    fn aggregate(&mut self, aggregate: Aggregate, samples: Vec<Expr>, ty: Type, span: Span) -> Expr {
        let window =
            self.scope.names.iter().rfind(|binding| binding.role == Role::Window).map_or("", |binding| &binding.name);
        let name = if aggregate == Aggregate::Len { format!("len({window})") } else { self.sources.condensed(span) };
        let at = position_or_push(&mut self.scope.window.aggregates, (aggregate, samples));
        self.scope.window.values.resize(self.scope.window.aggregates.len(), Variable { name, ty: ty.clone() });
        Expr::read(&ty, Slot::Register(at))
    }

    /// The kind of event that `source` stands for, if it is the variable of an aggregate.
    pub fn sampled_event(&mut self, source: &syntax::Expr) -> Option<EventId> {
        let Role::Sample(event) = self.scope.find(source.as_name()?)?.role else { return None };
        self.refer_to_local(&source.as_call()?.0);
        Some(event)
    }

    pub fn sampled_field(&mut self, event: EventId, name: &Name) -> Option<Expr> {
        self.refer(name, |this| declared(this.members(&this.program.events[event.0].name), &[]));
        let declared = &self.program.events[event.0];
        let Some(at) = declared.fields.iter().position(|field| field.name == name.text) else {
            let diagnostic =
                self.diagnostics.error(name.span, format!("`{}` has no field `{}`", declared.name, name.text));
            diagnostic.suggest(&name.text, declared.fields.iter().map(|field| field.name.as_str()));
            return None;
        };
        self.read_field(event, at, name.span)
    }
}
