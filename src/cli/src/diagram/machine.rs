//! Machines and processes as UML state machines, in the words of their source.
//!
//! A handler that does not move stands inside its state, as UML's internal transitions do: neither restarts a timer.

use std::ops::Range;

use tracemon_compiler::automata::{self, Part, Process, Stmt, position_or_push};
use tracemon_compiler::syntax::{self, Atom, ExprKind, Handler, On, PatternKind, StmtKind};
use tracemon_runtime::rules::{Covered, Taken};

use super::graph::{Graph, Shape};
use super::{Label, Panel, Spec, Tone, spelling};

/// A longer block is summed up by what it changes.
const MAX_LINES: usize = 8;
const COLUMNS: usize = 52;

pub fn atoms(handler: &Handler) -> Vec<&Atom> {
    match &handler.on {
        On::Event(pattern) | On::Defer(pattern) => pattern.atoms(),
        _ => Vec::new(),
    }
}

/// An event of a pattern, without its condition.
pub fn head(spec: Spec, atom: &Atom) -> String {
    let argument = |(field, value): &(syntax::Name, Option<syntax::Expr>)| match value {
        Some(value) => format!("{}: {}", field.text, spec.text(value.span)),
        None => field.text.clone(),
    };
    spelling::call(&atom.event.text, atom.arguments.iter().map(argument))
}

pub fn condition(spec: Spec, atom: &Atom) -> String {
    let conditions: Vec<String> = atom.conditions.iter().map(|each| spec.text(each.span)).collect();
    if conditions.len() > 1 { format!("({})", conditions.join(") and (")) } else { conditions.concat() }
}

/// What starts a handler, and its guard.
pub fn trigger(spec: Spec, handler: &Handler) -> (String, String) {
    let guard =
        |condition: &Option<syntax::Expr>| condition.as_ref().map(|each| spec.text(each.span)).unwrap_or_default();
    match &handler.on {
        On::Event(pattern) | On::Defer(pattern) => {
            let (atoms, defer) = (pattern.atoms(), if matches!(handler.on, On::Defer(_)) { "defer " } else { "" });
            let shared = condition(spec, atoms[0]);
            if matches!(pattern.kind, PatternKind::Choice(_))
                && atoms.iter().any(|atom| condition(spec, atom) != shared)
            {
                return (format!("{defer}{}", spec.text(pattern.span)), String::new());
            }
            (format!("{defer}{}", atoms.iter().map(|atom| head(spec, atom)).collect::<Vec<_>>().join(" | ")), shared)
        }
        On::Timeout(duration, condition) => (format!("timeout {}", spec.text(duration.span)), guard(condition)),
        On::End(condition) => ("end of the trace".into(), guard(condition)),
        On::Do(name, parameters, condition) => {
            (format!("do {}", spelling::call(&name.text, spelling::fields(spec, parameters))), guard(condition))
        }
    }
}

/// Every statement of `block`, at any depth and in the functions that it calls.
fn statements<'a>(spec: Spec<'a>, block: &'a [syntax::Stmt]) -> Vec<&'a syntax::Stmt> {
    let mut all = Vec::new();
    for statement in block {
        all.push(statement);
        match &statement.kind {
            StmtKind::If(arms, otherwise) => {
                all.extend(arms.iter().map(|arm| &arm.1).chain([otherwise]).flat_map(|block| statements(spec, block)))
            }
            StmtKind::Choose(blocks) => all.extend(blocks.iter().flat_map(|block| statements(spec, block))),
            StmtKind::For(.., body) => all.extend(statements(spec, body)),
            StmtKind::Call(name, _) => all.extend(statements(spec, spec.body_of(name))),
            _ => {}
        }
    }
    all
}

pub fn always_fails(handler: &Handler) -> bool {
    handler.body.iter().any(|statement| matches!(statement.kind, StmtKind::Fail(_)))
}

/// One line for each statement, or several for a long one that has blocks.
fn block(spec: Spec, statements: &[syntax::Stmt], indent: &str) -> Vec<String> {
    let (mut lines, deeper) = (Vec::new(), format!("{indent}  "));
    for statement in statements {
        let whole = format!("{indent}{}", spec.text(statement.span));
        let is_long = whole.len() > COLUMNS - 4 || spec.sources.text(statement.span).contains('\n');
        let blocks: Vec<(String, &Vec<syntax::Stmt>)> = match &statement.kind {
            StmtKind::For(name, members, body) if is_long => {
                vec![(format!("for {} in {}", name.text, spec.text(members.span)), body)]
            }
            StmtKind::Choose(blocks) if is_long => {
                std::iter::once("choose").chain(std::iter::repeat("} or")).map(String::from).zip(blocks).collect()
            }
            StmtKind::If(arms, otherwise) if is_long => {
                let words = std::iter::once("if").chain(std::iter::repeat("} else if"));
                let arms =
                    arms.iter().zip(words).map(|(arm, word)| (format!("{word} {}", spec.text(arm.0.span)), &arm.1));
                arms.chain((!otherwise.is_empty()).then(|| ("} else".into(), otherwise))).collect()
            }
            _ => {
                lines.push(whole);
                continue;
            }
        };
        for (head, body) in blocks {
            lines.push(format!("{indent}{head} {{"));
            lines.extend(block(spec, body, &deeper));
        }
        lines.push(format!("{indent}}}"));
    }
    Label::code(lines, COLUMNS - 4).lines
}

fn summary(spec: Spec, block: &[syntax::Stmt]) -> Vec<String> {
    let (mut changed, mut sent, mut may_fail) = (Vec::new(), Vec::new(), false);
    for statement in statements(spec, block) {
        let (list, name) = match &statement.kind {
            StmtKind::Assign(place, ..) => {
                let mut root = place;
                while let ExprKind::Index(inner, _) | ExprKind::Part(inner, _) | ExprKind::Member(inner, _) = &root.kind
                {
                    root = inner;
                }
                (&mut changed, root.as_name().unwrap_or_default())
            }
            StmtKind::Send(message, _) => (&mut sent, message.event.text.as_str()),
            other => {
                may_fail |= matches!(other, StmtKind::Assert(..) | StmtKind::Fail(_));
                continue;
            }
        };
        position_or_push(list, name);
    }
    let listed = |verb: &str, names: Vec<&str>| (!names.is_empty()).then(|| format!("«{verb} {}»", names.join(", ")));
    [listed("changes", changed), listed("sends", sent), may_fail.then(|| "«may fail»".into())]
        .into_iter()
        .flatten()
        .collect()
}

/// UML's `trigger [guard] / actions`, on one line if that is short.
pub fn transition(trigger: &str, guard: &[String], actions: &[String]) -> Label {
    let mut lines = vec![trigger.to_string()];
    lines.extend(guard.iter().enumerate().map(|(at, test)| {
        format!("  {}{test}{}", if at == 0 { '[' } else { ' ' }, if at + 1 == guard.len() { "]" } else { " and" })
    }));
    lines.extend(
        actions.iter().enumerate().map(|(at, action)| format!("  {} {action}", if at == 0 { '/' } else { ' ' })),
    );
    let joined = lines.iter().map(|line| line.trim()).collect::<Vec<_>>().join(" ");
    if actions.len() < 2 && joined.len() <= 36 {
        return Label::new(joined);
    }
    // A short name stands in front of the rest, and not above it.
    if trigger.len() <= 6 && lines.len() > 1 {
        let beside = |(at, line): (usize, &String)| {
            format!("{:1$}{2}", if at == 0 { trigger } else { "" }, trigger.len(), &line[1..])
        };
        return Label::code(lines[1..].iter().enumerate().map(beside), COLUMNS + trigger.len());
    }
    Label::code(lines, COLUMNS)
}

fn label(spec: Spec, handler: &Handler, number: Option<usize>) -> Label {
    let (mut trigger, guard) = trigger(spec, handler);
    trigger.insert_str(0, &number.map(|number| format!("{number}. ")).unwrap_or_default());
    let mut actions = block(spec, &handler.body, "");
    if actions.len() > MAX_LINES {
        actions = summary(spec, &handler.body);
    }
    transition(&trigger, Some(guard).filter(|guard| !guard.is_empty()).as_slice(), &actions)
        .toned(if always_fails(handler) { Tone::Bad } else { Tone::Plain })
}

/// Whether both could take the same event in the same state, so that their order matters.
fn compete(a: &Handler, b: &Handler) -> bool {
    let are_alike = |a: &Atom, b: &Atom| a.is_any() || b.is_any() || a.event.text == b.event.text;
    a.state.zip(b.state).is_none_or(|(a, b)| a == b)
        && (matches!((&a.on, &b.on), (On::End(_), On::End(_)))
            || atoms(a).iter().any(|a| atoms(b).iter().any(|b| are_alike(a, b))))
}

/// The graph, whose first nodes are the states; and a remark, if handlers are numbered.
fn graph(spec: Spec, source: &syntax::Rule, taken: impl Fn(usize) -> Option<bool>) -> (Graph, String) {
    let mut graph = Graph::default();
    for state in &source.states {
        let name = if state.must_leave { format!("{} (must leave)", state.name.text) } else { state.name.text.clone() };
        graph.add_state(&name, state.is_final);
    }
    if source.states.is_empty() {
        graph.add_state(&source.name.text, false);
    }
    let mut outside = (graph.nodes.len() == 1).then_some(0);
    graph.enter_at(0);
    let (mut exit, mut numbered) = (None, 0);
    for (at, handler) in source.handlers.iter().enumerate() {
        let has_rival = source.handlers.iter().enumerate().any(|(other, rival)| other != at && compete(handler, rival));
        numbered += usize::from(has_rival);
        let label = label(spec, handler, has_rival.then_some(numbered)).covered(taken(at));
        let from = handler.state.unwrap_or_else(|| {
            *outside.get_or_insert_with(|| graph.add(Shape::AnyState, Label::new("in any state").toned(Tone::Faint)))
        });
        let mut connect = |graph: &mut Graph, target: &str, label| {
            let state = source.states.iter().position(|state| state.name.text == target);
            let to = state.unwrap_or_else(|| *exit.get_or_insert_with(|| graph.add(Shape::Exit, Label::default())));
            graph.connect(from, to, label);
        };
        let moves = statements(spec, &handler.body)
            .into_iter()
            .filter_map(|it| if let StmtKind::Move(to) = &it.kind { Some(&*to.text) } else { None });
        for target in moves.collect::<std::collections::BTreeSet<_>>() {
            let number = if has_rival { format!("{numbered}. ") } else { String::new() };
            connect(
                &mut graph,
                target,
                Label::code(
                    [format!("{number}{}", trigger(spec, handler).0), "«as its block decides»".into()],
                    COLUMNS,
                ),
            );
        }
        match &handler.target {
            Some(target) => connect(&mut graph, &target.text, label),
            None => graph.nodes[from].sections[0].push(label),
        }
    }
    (graph, if numbered > 0 { "Of the handlers that fit, the one with the lowest number runs." } else { "" }.into())
}

/// The declarations of the variables.
pub fn variables(spec: Spec, variables: &[syntax::Variable]) -> Vec<String> {
    let declared = |variable: &syntax::Variable| {
        let first = variable.first.as_ref().map(|first| format!(" = {}", spec.text(first.span)));
        format!("{}: {}{}", variable.name.text, spec.text(variable.ty.span), first.unwrap_or_default())
    };
    variables.iter().map(declared).collect()
}

fn caption(spec: Spec, source: &syntax::Rule) -> String {
    if source.variables.is_empty() {
        String::new()
    } else {
        format!("var {}", variables(spec, &source.variables).join("; "))
    }
}

/// The edges that each handler was lowered to: one for each event that it names, or that `any` stands for.
fn edges_of_handlers(source: &syntax::Rule, part: &Part) -> Vec<Range<usize>> {
    let of_any = part.routes.iter().flat_map(|route| &route.ways).filter(|way| way.is_whole()).count();
    let mut end = 0;
    let edges = |handler: &Handler| {
        let count = match atoms(handler) {
            none if none.is_empty() => 1,
            atoms => atoms.iter().map(|atom| if atom.is_any() { of_any } else { 1 }).sum(),
        };
        end += count;
        end - count..end
    };
    source.handlers.iter().map(edges).collect()
}

pub fn of_rule(spec: Spec, rule: &automata::Rule, machine: &automata::Machine, taken: Option<&Taken>) -> Panel<Graph> {
    let source = spec.rule(rule).0;
    let edges = edges_of_handlers(source, &rule.parts[0]);
    let any_taken =
        |edges: Vec<usize>| taken.map(|taken| edges.iter().any(|&edge| taken.count(Covered::Edge(edge)) > 0));
    let (mut graph, remark) = graph(spec, source, |handler| any_taken(edges[handler].clone().collect()));
    let mut violation = None;
    for state in 0..source.states.len() {
        let refusal = |(at, edge): (usize, &automata::Edge)| match (&edge.on, &edge.body[..]) {
            (automata::On::Event(event), [Stmt::Refuse(refusing)]) if refusing.0 == state => {
                Some((at, spec.program.events[event.0].name.as_str()))
            }
            _ => None,
        };
        let (edges, events): (Vec<usize>, Vec<&str>) =
            machine.automaton.edges.iter().enumerate().filter_map(refusal).unzip();
        if !edges.is_empty() {
            let to = *violation.get_or_insert_with(|| super::automaton::violation(&mut graph));
            let label = Label::code([format!("any other {}", events.join(", "))], 30);
            graph.connect(state, to, label.toned(Tone::Bad).covered(any_taken(edges)));
        }
    }
    Panel { caption: caption(spec, source), remark, ..Panel::of_rule(rule, graph) }
}

pub fn of_process(spec: Spec, process: &Process) -> Panel<Graph> {
    let source = &spec.process(process).machine;
    let (graph, remark) = graph(spec, source, |_| None);
    Panel { caption: caption(spec, source), remark, ..Panel::of_process(spec, process, graph) }
}
