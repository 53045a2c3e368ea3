//! Named pieces of template.

use super::Checker;
use super::globals::Global;
use super::template::{Draft, Use};
use crate::automata::Piece;
use crate::source::Span;
use crate::syntax::{Name, Template};

const MAX_DEPTH: usize = 20;
/// No expression that compiles is longer, and fragments within fragments could double its length at each step.
const MAX_PATTERN: usize = 100_000;

impl<'a> Checker<'a> {
    /// Runs `expand` on the template of the fragment `name`.
    pub fn in_fragment<T>(
        &mut self,
        name: &Name,
        expand: impl FnOnce(&mut Self, &'a Template) -> Option<T>,
    ) -> Option<T> {
        let Global::Fragment(template) =
            self.global(name, "fragment", |global| matches!(global, Global::Fragment(_)))?
        else {
            return None;
        };
        let own = self.globals.span(&name.text);
        if self.expanding.contains(&own) {
            return self.fail(
                name.span,
                format!("the fragment `{}` is made of itself", name.text),
                "repeat with a regular expression",
            );
        } else if self.expanding.len() >= MAX_DEPTH {
            return self.fail(
                name.span,
                format!("fragments lead to each other more than {MAX_DEPTH} deep"),
                "join some of them",
            );
        }
        self.spend(1 + template.text.text.len(), name.span)?;
        self.expanding.push(own);
        let expanded = expand(self, template);
        self.expanding.pop();
        expanded
    }

    pub fn is_fragment(&self, name: &str) -> bool {
        matches!(self.globals.get(name), Some(Global::Fragment(_)))
    }

    /// A regular expression for what the fragment matches.
    pub fn fragment_pattern(&mut self, name: &Name) -> Option<String> {
        let mut draft = Draft::new(&[], &[]);
        self.in_fragment(name, |this, template| this.pieces(template, template.any_case, Use::Pattern, &mut draft))?;
        let group = |pattern: &str, any_case: bool| format!("(?{}:{pattern})", if any_case { "i" } else { "" });
        let piece = |piece: &Piece| match piece {
            Piece::Literal { bytes, any_case } => {
                group(&regex_syntax::escape(&String::from_utf8_lossy(bytes)), *any_case)
            }
            Piece::Blanks { .. } => "[ \\t]+".into(),
            Piece::Regex { pattern, any_case, .. } => {
                let inner = pattern.strip_prefix('^').unwrap_or(pattern);
                group(inner.strip_suffix('$').filter(|rest| !rest.ends_with('\\')).unwrap_or(inner), *any_case)
            }
            _ => "(?s:.*?)".into(),
        };
        self.short_enough(draft.pieces.iter().map(piece).collect(), name.span)
    }

    /// `pattern`, with the expression of each fragment that it has as `{NAME}`.
    pub fn with_fragments(&mut self, pattern: &str, span: Span) -> Option<String> {
        let mut parts = pattern.split('{');
        let mut expanded = parts.next().unwrap_or_default().to_owned();
        for part in parts {
            // `\{`, and the braces of `\p{Greek}`, `\x{e9}` and `\b{start}`, belong to the expression.
            let is_escape = ["\\", "\\p", "\\P", "\\x", "\\u", "\\U"].iter().any(|escape| expanded.ends_with(escape))
                || expanded.ends_with("\\b") && ["start}", "end}"].iter().any(|word| part.starts_with(word));
            match part.split_once('}').filter(|(name, _)| !is_escape && self.is_fragment(name)) {
                Some((name, rest)) => {
                    expanded += &format!("(?:{}){rest}", self.fragment_pattern(&Name { text: name.into(), span })?)
                }
                None => expanded += &format!("{{{part}"),
            }
        }
        self.short_enough(expanded, span)
    }

    fn short_enough(&mut self, pattern: String, span: Span) -> Option<String> {
        if pattern.len() > MAX_PATTERN {
            return self.fail(
                span,
                "with its fragments, this regular expression is too long",
                "let `{_}` stand for what no rule needs",
            );
        }
        Some(pattern)
    }
}
