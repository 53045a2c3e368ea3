//! Features: their tests, `--with`, and the rules of those that are on.

use super::Checker;
use super::globals::Global;
use super::process::MAX_CHOICES;
use super::scope::{Binding, Role, Scope, ScopeKind};
use crate::automata::{Datum, Expr, ExprKind, Feature, FeatureId, Question, Slot, Switch, Type, Variable};
use crate::diagnostic::did_you_mean;
use crate::eval;
use crate::source::Span;
use crate::syntax::{self, Declaration, DeclarationKind, Name};

impl<'a> Checker<'a> {
    pub fn declare_feature(&mut self, source: &syntax::Feature, declaration: &Declaration) {
        self.scope = Scope::default();
        let parameters = self.parameters(&source.parameters, MAX_CHOICES);
        self.bind_parameters(&source.parameters, &parameters, Slot::Key);
        let condition = self.each(&source.condition, Self::condition).unwrap_or_default();
        let names = source.claims.iter().filter_map(|claim| match &claim.kind {
            DeclarationKind::Rule(syntax::Rule { name, .. })
            | DeclarationKind::Property(syntax::Property { name, .. }) => Some(name),
            _ => None,
        });
        self.refuse_repeats(names, "name");
        let (name, doc, span) = (source.name.text.clone(), declaration.doc.clone(), declaration.span);
        self.program.model.features.push(Feature { name, doc, span, parameters, condition });
    }

    /// Whether a feature is on. The name of a process, which is no value, is refused here too.
    pub fn feature_test(&mut self, name: &Name, arguments: &[syntax::Expr], span: Span) -> Option<Expr> {
        let Some(&Global::Feature(id)) = self.globals.get(&name.text) else {
            let help =
                format!("a property can read `{0}.variable`, and test `{0} in State`", self.sources.condensed(span));
            return self.fail(span, "a process is no value", help);
        };
        if !matches!(self.scope.kind, ScopeKind::Process | ScopeKind::Property) {
            return self.fail(
                span,
                "only a process or a property can test a feature",
                "put the rule inside the feature",
            );
        }
        let given = self.labelled(arguments, "a feature's arguments go by name", "write `PARAMETER: VALUE`")?;
        let parameters = self.program.model.features[id.0].parameters.clone();
        let values = self.by_name(name, &parameters, &given, "parameter")?;
        Some(Expr::new(Type::Bool, ExprKind::Ask(Question::IsOn(id)), values))
    }

    /// Adds the rules of the features that are on. The others' are checked with some arguments, and dropped.
    pub fn check_features(&mut self) {
        let sources: Vec<&'a syntax::Feature> = self
            .declarations
            .iter()
            .filter_map(|each| if let DeclarationKind::Feature(feature) = &each.kind { Some(feature) } else { None })
            .collect();
        let own = self.program.rules.len();
        for (at, source) in sources.iter().enumerate().filter(|_| self.variant.with.is_empty()) {
            let parameters = &self.program.model.features[at].parameters;
            let last = |each: &Variable| Some(Datum::Int(*each.ty.choices(&self.program.enums)?.end()));
            if let Some(arguments) = parameters.iter().map(last).collect() {
                self.feature_rules(source, &Switch { feature: FeatureId(at), arguments }, 0);
            }
        }
        self.program.rules.truncate(own);
        self.program.outline.rules.truncate(own);
        for text in &self.variant.with {
            match self.switch(text) {
                Ok(switch) if self.program.model.switches.contains(&switch) => {}
                Ok(switch) => {
                    self.feature_rules(sources[switch.feature.0], &switch, self.program.model.switches.len());
                    self.program.model.switches.push(switch);
                }
                Err(help) => {
                    let message = format!("`--with {text}` turns no feature on");
                    self.diagnostics.error_in(&self.sources.files[0].path, message).help(help);
                }
            }
        }
    }

    fn feature_rules(&mut self, source: &'a syntax::Feature, switch: &Switch, number: usize) {
        let parameters = &self.program.model.features[switch.feature.0].parameters;
        let constant = |((source, parameter), value): ((&syntax::Field, &Variable), &Datum)| Binding {
            name: parameter.name.clone(),
            value: Some(Expr::constant(parameter.ty.plain(), value.clone())),
            role: Role::Key,
            origins: vec![source.name.span],
        };
        let given: Vec<Binding> =
            source.parameters.iter().zip(parameters).zip(&switch.arguments).map(constant).collect();
        for claim in &source.claims {
            if let DeclarationKind::Rule(rule) = &claim.kind {
                self.check_rule(rule, claim, Some(number), given.clone());
            }
        }
    }

    /// Reads `forward(0, 1)`, or says what is wrong with it.
    fn switch(&self, text: &str) -> Result<Switch, String> {
        let (features, enums) = (&self.program.model.features, &self.program.enums);
        let (name, arguments) =
            text.trim().strip_suffix(')').and_then(|call| call.split_once('(')).unwrap_or((text, ""));
        let names = || features.iter().map(|feature| feature.name.as_str());
        let Some(at) = names().position(|known| known == name.trim()) else {
            let all = if features.is_empty() { "none".into() } else { names().collect::<Vec<_>>().join(", ") };
            return Err(did_you_mean(name.trim(), names()).unwrap_or(format!("the file has {all}")));
        };
        let Feature { name, parameters, condition, .. } = &features[at];
        let words: Vec<&str> = arguments.split(',').map(str::trim).filter(|word| !word.is_empty()).collect();
        if words.len() != parameters.len() {
            let names: Vec<&str> = parameters.iter().map(|each| each.name.as_str()).collect();
            return Err(format!("write it as `{name}({})`, with a value for each name", names.join(", ")));
        }
        let argument = |(word, Variable { name, ty }): (&&str, &Variable)| {
            let word =
                word.strip_prefix(name).and_then(|rest| rest.trim_start().strip_prefix(':')).unwrap_or(word).trim();
            let choices = ty.choices(enums).ok_or("its parameters have errors")?;
            let spelled = |value: i64| Datum::Int(value).shown(ty, enums).to_string();
            let none = matches!(ty, Type::Symmetric(_)).then_some(0);
            let (first, last) = (spelled(*choices.start()), spelled(*choices.end()));
            let value =
                choices.chain(none).find(|&value| spelled(value) == word && (word != "other" || none.is_none()));
            value.map(Datum::Int).ok_or(format!("`{name}` goes from {first} to {last}"))
        };
        let arguments: Vec<Datum> = words.iter().zip(parameters).map(argument).collect::<Result<_, String>>()?;
        if !eval::all_hold(condition, &arguments) {
            return Err(format!("these arguments do not meet the condition of `{name}`"));
        }
        Ok(Switch { feature: FeatureId(at), arguments })
    }
}
