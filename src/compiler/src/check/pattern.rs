//! Patterns: which names are in scope after each part, and the registers that hold them.

use super::Checker;
use super::atom::AtomContext;
use super::scope::Binding;
use crate::automata::construct::{self, Goal, MAX_EDGES, Regular};
use crate::automata::{Automaton, Expr, ExprKind, Slot, Variable};
use crate::source::Span;
use crate::syntax::{Conversation, Pattern, PatternKind, Repeat};

/// What is wanted of a pattern's match.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Purpose {
    /// The names that are in scope at its end.
    Names,
    /// Only whether events keep to it.
    Language,
    Shortest,
}

impl Checker<'_> {
    /// The automaton of `pattern`. For [`Purpose::Names`], also the registers of the names that are then in scope,
    /// which from now on are read as [`Slot::Bound`].
    pub fn automaton(
        &mut self,
        pattern: &Pattern,
        context: AtomContext,
        purpose: Purpose,
    ) -> Option<(Automaton, Vec<usize>)> {
        if let PatternKind::Protocol(.., conversation) = &pattern.kind {
            return self.protocol(conversation, context, pattern.span).map(|automaton| (automaton, Vec::new()));
        }
        let (outer, mut registers, mut bound) = (self.scope.names.len(), Vec::new(), Vec::new());
        let regular = self.regular(pattern, context, &mut registers)?;
        if purpose == Purpose::Names {
            for kind in self.scope.names[outer..].iter_mut().filter_map(|name| Some(&mut name.value.as_mut()?.kind)) {
                if let ExprKind::Read(Slot::Register(register)) = *kind {
                    *kind = ExprKind::Read(Slot::Bound(bound.len()));
                    bound.push(register);
                }
            }
        }
        let goal = if purpose == Purpose::Shortest { Goal::Shortest } else { Goal::Values(&bound) };
        let Some(automaton) = construct::automaton(&regular, registers, goal, self.site(pattern.span)) else {
            let message = format!("this pattern's automaton is larger than the limit of {MAX_EDGES} edges");
            return self.fail(
                pattern.span,
                message,
                "split it into several sentences, or count with a `var` in a machine",
            );
        };
        self.spend(10 * automaton.edges.len(), pattern.span)?;
        Some((automaton, bound))
    }

    fn protocol(&mut self, conversation: &Conversation, context: AtomContext, span: Span) -> Option<Automaton> {
        // Loading the protocol has failed, and has said why. Only an editor checks such a file.
        conversation.nodes.first()?;
        let letters = self.each(&conversation.atoms, |this, atom| Some(this.atom(atom, context)?.pop()?.0))?;
        let (nodes, letters) = (conversation.nodes.clone(), Vec::from_iter(&letters));
        let automaton = construct::from_nodes(nodes, &letters, Vec::new(), Goal::Values(&[]), self.site(span));
        self.spend(10 * automaton.edges.len(), span).map(|()| automaton)
    }

    fn regular(&mut self, pattern: &Pattern, context: AtomContext, registers: &mut Vec<Variable>) -> Option<Regular> {
        let outer = self.scope.names.len();
        Some(match &pattern.kind {
            PatternKind::Event(atom) => {
                let (mut letters, mut names) = (Vec::new(), Vec::new());
                for (mut letter, mut bound) in self.atom(atom, context)? {
                    letter.bindings =
                        bound.iter_mut().filter_map(|binding| into_register(binding, registers)).collect();
                    letters.push(letter);
                    names = bound;
                }
                self.scope.names.extend(names);
                Regular::Any(letters)
            }
            PatternKind::Sequence(parts) => Regular::Sequence(
                parts.iter().map(|part| self.regular(part, context, registers)).collect::<Option<_>>()?,
            ),
            PatternKind::Choice(parts) => {
                let alternatives = self.each(parts, |this, part| {
                    let regular = this.regular(part, context, registers);
                    regular.zip(Some(this.scope.names.split_off(outer)))
                });
                let (parts, names): (Vec<_>, Vec<_>) = alternatives?.into_iter().unzip();
                let common = self.scope.common(&names);
                self.scope.names.extend(common);
                Regular::Choice(parts)
            }
            PatternKind::Protocol(..) => unreachable!("the grammar makes a protocol the whole of a pattern"),
            PatternKind::Repeat(inner, repeat) => {
                let inner = self.regular(inner, context, registers)?;
                if *repeat != Repeat::Plus {
                    self.scope.hide_from(outer, "under `*` or `?`, which may match no event");
                }
                Regular::Repeat(Box::new(inner), *repeat)
            }
        })
    }
}

/// Makes `binding` read a register, and returns that with the field that fills it. Names that are spelled and typed
/// alike share one: no two of them are in scope at once.
fn into_register(binding: &mut Binding, registers: &mut Vec<Variable>) -> Option<(usize, Expr)> {
    let value = binding.value.as_mut()?;
    let variable = Variable { name: binding.name.clone(), ty: value.ty.clone() };
    let register = crate::automata::position_or_push(registers, variable);
    Some((register, std::mem::replace(value, Expr::read(&value.ty, Slot::Register(register)))))
}
