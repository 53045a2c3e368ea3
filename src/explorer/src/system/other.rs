//! `--for-any`: the abstract process `other`, and what can be proved beside it. docs/proofs.md has the argument.

use std::collections::BTreeSet;
use std::sync::Mutex;

use tracemon_compiler::automata::{
    Access, Change, Claim, Comparison, Datum, Edge, EnumId, Expr, ExprKind, Kind, Logic, On, Part, Quantifier,
    Question, Slot, Stmt, Target, Type, Variable,
};
use tracemon_compiler::{Program, Sources};

use super::abstraction::Abstraction;
use super::flow::Flow;
use super::{Subject, System, order};
use crate::domain::all_values;
use crate::found::{Place, Status};
use crate::step::pool::StepsByReads;

#[derive(Default)]
pub struct Other {
    /// For each process that `other` can be, its handlers. Each is one block, which starts by choosing the message and
    /// the variables, and has that message's fields as further registers.
    pub handlers: Vec<Vec<Vec<Stmt>>>,
    /// For each event, the checks that it breaks, each with the condition under which it does.
    pub nevers: Vec<Vec<(usize, Expr)>>,
    /// The most values that one violation of a check involves.
    pub witnesses: usize,
    /// The shared variables that the handlers read.
    pub reads: Vec<usize>,
    /// Its steps take long to work out, so all threads and all searches of the system share them.
    pub steps: Mutex<StepsByReads>,
}

/// The type that has `other`, and its value.
pub fn find(program: &Program) -> Option<(EnumId, i64)> {
    let has_other =
        |id: &usize| program.enums[*id].is_symmetric() && program.enums[*id].values.contains(&"other".into());
    (0..program.enums.len()).find(has_other).map(|id| (EnumId(id), program.enums[id].values.len() as i64 - 1))
}

/// Whether the part is a `never` of one event that has the whole key.
fn is_single_never(part: &Part) -> bool {
    let is_whole = part.routes.iter().flat_map(|route| &route.ways).all(|way| way.is_whole());
    is_whole && part.sentence().is_some_and(|sentence| sentence.kind == Kind::Never) && !super::remembers(part)
}

/// Leaves only the checks that a proof can cover.
pub fn keep_provable(system: &mut System) {
    for check in &mut system.checks {
        let is_provable = match check.subject {
            Subject::Rule(rule) => system.program.rules[rule].parts.iter().all(is_single_never),
            Subject::Property(property, _) => system.program.model.properties[property].claim == Claim::Invariant,
        };
        if !is_provable {
            check.at_best.get_or_insert(Status::Unprovable);
        }
    }
}

/// If a type has `other`, makes every expression go each way that it could for the values that it stands for.
pub fn abstract_away(system: &mut System, sources: &Sources) -> Result<(), String> {
    let Some(other) = find(&system.program) else { return Ok(()) };
    let refusal = |place: Place, cause: String| {
        format!(
            "{}: `--for-any {}` cannot be used: {cause}",
            place.shown(sources),
            system.program.enums[other.0.0].name
        )
    };
    let (mut model, flow) = (system.program.model.clone(), Flow::new(system, true));
    let mut abstraction = Other::default();
    let setups = model.processes.iter().map(|process| &process.setup).zip(&system.families);
    for (setup, family) in setups.chain([(&model.setup, &system.families[0])]) {
        if setup.iter().any(|first| first.exprs()[0].asks(|question| question == Question::Either)) {
            return Err(refusal(
                family.place,
                "a proof needs one first state; choose the value in a `do`, and not with `any`".into(),
            ));
        }
    }
    let mut rewriter = Abstraction::new(system, other, &system.program.model.shared, &[]);
    model.setup = rewriter.block(&model.setup);
    rewriter.finish().map_err(|cause| refusal(Place::of(model.processes[0].span, sources), cause))?;
    for (at, process) in model.processes.iter_mut().enumerate() {
        let source = system.process(at);
        let concrete = |on| {
            let mut rewriter = Abstraction::new(system, other, &source.automaton.registers, system.fields(on));
            rewriter.concrete.extend((0..source.parameters.len()).map(|at| ExprKind::Read(Slot::Key(at))));
            rewriter
        };
        let mut rewriter = concrete(&On::End);
        process.setup = rewriter.block(&source.setup);
        rewriter.finish().map_err(|cause| refusal(Place::of(source.span, sources), cause))?;
        let mut handlers = Vec::new();
        for (edge, source_edge) in process.automaton.edges.iter_mut().zip(&source.automaton.edges) {
            if edge.collections().next().is_some() {
                let cause = "a collection may hold `other`; write `do go(m: TYPE) if m in COLLECTION`";
                return Err(refusal(edge.site.into(), cause.into()));
            }
            let mut rewriter = concrete(&source_edge.on);
            edge.guard = source_edge.guard.iter().map(|condition| rewriter.condition(condition)).collect();
            edge.body = rewriter.block(&source_edge.body);
            rewriter.finish().map_err(|cause| refusal(edge.site.into(), cause))?;
            if source.parameters.iter().any(|parameter| parameter.ty == Type::Symmetric(other.0)) {
                let handler = handler(system, &flow, other, at, source_edge);
                handlers.push(handler.map_err(|cause| refusal(edge.site.into(), cause))?);
            }
        }
        abstraction.handlers.push(handlers);
    }
    abstraction.nevers = vec![Vec::new(); system.program.events.len()];
    for part in 0..system.parts.len() {
        let place = system.part(part).site.into();
        add_nevers(system, other, part, &mut abstraction).map_err(|cause| refusal(place, cause))?;
    }
    for property in system.claims().map(|claim| claim.1).collect::<BTreeSet<_>>() {
        let (source, mut rewriter) =
            (&system.program.model.properties[property], Abstraction::new(system, other, &model.shared, &[]));
        rewriter.concrete.extend(
            source
                .feature
                .iter()
                .flat_map(|id| 0..model.features[id.0].parameters.len())
                .map(|at| ExprKind::Read(Slot::Key(at))),
        );
        rewriter.is_check = true;
        let (atom, witnesses) = with_concrete_witnesses(&mut rewriter, &source.atoms[0], true);
        rewriter.finish().map_err(|cause| refusal(Place::of(source.span, sources), cause))?;
        (model.properties[property].atoms, abstraction.witnesses) = (vec![atom], abstraction.witnesses.max(witnesses));
    }
    let exprs: Vec<&Expr> =
        abstraction.handlers.iter().flatten().flat_map(|block| Stmt::all(block)).flat_map(Stmt::exprs).collect();
    abstraction.reads = (0..model.shared.len())
        .filter(|&at| exprs.iter().any(|expr| expr.reads(|slot| slot == Slot::Register(at))))
        .collect();

    for instance in &mut system.instances {
        let axes = system.families[instance.process].arguments.axes.iter().zip(&instance.arguments);
        instance.is_abstract =
            axes.into_iter().any(|(axis, value)| (axis.symmetric, value.int()) == (Some(other.0), other.1));
    }
    system.parts.clear();
    system.is_watched.fill(false);
    (system.program.model, system.other) = (model, Some(abstraction));
    Ok(())
}

/// One handler, as `other` runs it.
fn handler(system: &System, flow: &Flow, other: (EnumId, i64), at: usize, edge: &Edge) -> Result<Vec<Stmt>, String> {
    let (process, shared, enums) = (system.process(at), system.program.model.shared.len(), &system.program.enums);
    let own_keys: Vec<usize> =
        (0..process.parameters.len()).filter(|&at| process.parameters[at].ty == Type::Symmetric(other.0)).collect();
    for statement in Stmt::all(&edge.body) {
        if let Stmt::Assign { slot: Slot::Register(register), path, change } = statement
            && *register < shared
            && !own_keys.iter().all(|&key| is_under(path, change, key))
        {
            let (name, variable) = (&process.name, &process.automaton.registers[*register].name);
            return Err(format!(
                "`{name}` assigns the shared variable `{variable}`, and not under its own key; \
                 make it a map and assign only `{variable}[me]`, or let a single process own it"
            ));
        }
    }
    let start = process.automaton.registers.len();
    let registers: Vec<Variable> = [&process.automaton.registers[..], system.fields(&edge.on)].concat();
    fn moved(block: &[Stmt], start: usize) -> Vec<Stmt> {
        let mut as_register = |expr: &Expr| match expr.kind {
            ExprKind::Read(Slot::Field(at)) => Some(Expr::read(&expr.ty, Slot::Register(start + at))),
            _ => None,
        };
        block
            .iter()
            .map(|each| each.mapped(|expr| expr.replaced(&mut as_register), |inner| moved(inner, start)))
            .collect()
    }
    let guard = Expr::logic(Logic::And, edge.guard.clone());
    let guarded = moved(&[Stmt::If(vec![(guard, edge.body.clone())], Vec::new())], start);
    let is_read = |register| {
        Stmt::all(&guarded)
            .iter()
            .flat_map(|each| each.exprs())
            .any(|expr| expr.reads(|slot| slot == Slot::Register(register)))
    };

    let mut rewriter = Abstraction::new(system, other, &registers, &[]);
    // A first value that was computed from variables may be any, since those have changed.
    let is_kept = |register: usize| {
        let is_computed = process.setup[register - shared].exprs()[0].reads(|slot| matches!(slot, Slot::Register(_)));
        !is_computed
            && !process.automaton.edges.iter().any(|edge| edge.footprint().writes.contains(&Slot::Register(register)))
    };
    let mut block = Vec::new();
    for (register, Variable { ty, .. }) in registers.iter().enumerate().skip(shared) {
        let values = match (register.checked_sub(start), &edge.on) {
            (None, _) if is_kept(register) => {
                block.extend(rewriter.block(&process.setup[register - shared..][..1]));
                continue;
            }
            (Some(_), On::Do(..)) => ty.choices(enums).map(|choices| choices.map(Datum::Int).collect()),
            (Some(field), On::Event(event)) => all_values(ty, enums).or_else(|| flow.field(*event, field)),
            _ => all_values(ty, enums).filter(|_| ty.member().is_none()),
        };
        match values.filter(|_| is_read(register)) {
            Some(values) => block.push(Stmt::set(Slot::Register(register), Expr::either(&ty.plain(), values))),
            None => rewriter.unknown.push(register),
        }
    }
    block.extend(rewriter.block(&guarded));
    rewriter.finish().map(|()| order::shuffled(&block, 0, &registers, &vec![false; system.program.events.len()]))
}

/// Whether an assignment changes only what is stored under the process's parameter `key`.
fn is_under(path: &[Access], change: &Change, key: usize) -> bool {
    fn has_key(expr: &Expr, key: usize) -> bool {
        let is_wrapper = matches!(expr.kind, ExprKind::Within(_) | ExprKind::Build) && expr.ty.member().is_none();
        expr.kind == ExprKind::Read(Slot::Key(key)) || is_wrapper && expr.operands.iter().any(|part| has_key(part, key))
    }
    path.iter().any(|access| matches!(access, Access::Index(index) if has_key(index, key)))
        || !matches!(change, Change::Set(_)) && has_key(change.value(), key)
}

/// A violation of a `never` can be renamed so that the values which it speaks of are concrete. So events in which one
/// of them is `other` need not be looked at.
fn add_nevers(system: &System, other: (EnumId, i64), number: usize, abstraction: &mut Other) -> Result<(), String> {
    let part = system.part(number);
    let Some(sentence) = part.sentence() else { return Ok(()) };
    for edge in &sentence.trigger.edges {
        let (On::Event(event), Target::State(to)) = (&edge.on, edge.to) else { continue };
        let ways = part.routes.iter().filter(|route| route.event == *event).flat_map(|route| &route.ways);
        for way in ways.filter(|_| sentence.trigger.states[to.0].is_accepting) {
            let mut keyed =
                |expr: &Expr| if let ExprKind::Read(Slot::Key(at)) = expr.kind { way.0[at].clone() } else { None };
            let guard: Vec<Expr> = edge.guard.iter().map(|condition| condition.replaced(&mut keyed)).collect();
            let (mut fields, mut named) = (BTreeSet::new(), BTreeSet::new());
            let bound = Stmt::all(&edge.body).into_iter().flat_map(Stmt::exprs).chain(way.0.iter().flatten());
            for expr in guard.iter().chain(bound) {
                let is_named = expr.kind == ExprKind::Compare(Comparison::Equal)
                    && expr.operands[1].as_constant().is_some()
                    && expr.operands[0].operands.is_empty();
                expr.each_slot(&mut |slot| {
                    if let Slot::Field(at) = slot {
                        if is_named {
                            named.insert(at)
                        } else {
                            fields.insert(at)
                        };
                    }
                });
            }
            let declared = &system.program.events[event.0].fields;
            fields.retain(|at| declared[*at].ty == Type::Symmetric(other.0) && !named.contains(at));
            abstraction.witnesses = abstraction.witnesses.max(fields.len());
            let mut rewriter = Abstraction::new(system, other, &[], declared);
            rewriter.is_check = true;
            let reads: Vec<Expr> = fields.iter().map(|&at| Expr::read(&declared[at].ty, Slot::Field(at))).collect();
            let mut conditions: Vec<Expr> = reads.iter().map(|read| not(rewriter.has_other(read))).collect();
            rewriter.concrete.extend(reads.into_iter().map(|read| read.kind));
            conditions.extend(guard.iter().map(|condition| rewriter.condition(condition)));
            rewriter.finish()?;
            let condition = Expr::logic(Logic::And, conditions);
            abstraction.nevers[event.0].push((system.check_of(number), condition));
        }
    }
    Ok(())
}

pub fn not(condition: Expr) -> Expr {
    Expr::new(Type::Bool, ExprKind::Not, [condition])
}

/// An invariant in which the quantifiers whose members are the witnesses of a violation take only concrete ones; and
/// how many such witnesses there are at once. `must_hold` is false under a `not`.
fn with_concrete_witnesses(rewriter: &mut Abstraction, expr: &Expr, must_hold: bool) -> (Expr, usize) {
    match &expr.kind {
        ExprKind::Not => {
            let (inner, witnesses) = with_concrete_witnesses(rewriter, &expr.operands[0], !must_hold);
            (not(inner), witnesses)
        }
        ExprKind::Logic(logic) => {
            let (parts, counts): (Vec<Expr>, Vec<usize>) =
                expr.operands.iter().map(|part| with_concrete_witnesses(rewriter, part, must_hold)).unzip();
            let one_is_enough = (*logic == Logic::And) == must_hold;
            let witnesses =
                if one_is_enough { counts.into_iter().max().unwrap_or(0) } else { counts.into_iter().sum() };
            (Expr::new(Type::Bool, expr.kind.clone(), parts), witnesses)
        }
        ExprKind::Quantified(quantifier, _)
            if *quantifier == if must_hold { Quantifier::All } else { Quantifier::Some } =>
        {
            let Some((over, own)) = rewriter.known_members(&expr.operands[0]) else {
                return (rewriter.condition(expr), 0);
            };
            let (body, witnesses) =
                rewriter.with_local(true, |rewriter| with_concrete_witnesses(rewriter, &expr.operands[1], must_hold));
            (Expr::new(Type::Bool, expr.kind.clone(), [over, body]), own + witnesses)
        }

        _ => (rewriter.condition(expr), 0),
    }
}
