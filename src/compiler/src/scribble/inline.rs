//! Writes out a protocol's calls. A call that is already being written out, with the same roles and arguments, becomes
//! a jump back to it.

use super::budget::{Budget, Stop};
use super::flow::{Branch, Flow, Inlined, Interaction, Jump, Payload, Signature, Verb, escapes};
use super::modules::{Modules, ProtocolId, last_part, places};
use super::syntax::{Block, Call, Interrupt, Kind, Message, Statement, StatementKind};
use crate::source::Span;
use crate::syntax::Name;

/// The most statements in a protocol, and how deep its blocks and calls may nest.
const MAX_STATEMENTS: usize = 100_000;
const MAX_DEPTH: usize = 300;

#[derive(Clone, PartialEq)]
enum Value {
    Type(Payload),
    Sig(Signature),
}

#[derive(PartialEq)]
struct Instance {
    id: ProtocolId,
    roles: Vec<usize>,
    values: Vec<Value>,
}

struct Frame<'a> {
    instance: Instance,
    /// Where each value is written.
    spans: Vec<Span>,
    /// The loop that a recursive call jumps to.
    head: usize,
    labels: Vec<(&'a str, usize)>,
}

/// What becomes of a message to several receivers.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Multicast {
    Whole,
    /// A message to each, in the order of the text.
    Split,
}

pub(super) fn inline(
    modules: &Modules,
    id: ProtocolId,
    multicast: Multicast,
    budget: &mut Budget,
) -> Result<Inlined, Stop> {
    let protocol = modules.protocol(id);
    let roles: Vec<String> = protocol.roles.iter().map(|role| role.item.text.clone()).collect();
    let unknown = |(kind, name): (Kind, &Name)| match kind {
        Kind::Type => Value::Type(Payload { name: name.text.clone(), ..Payload::default() }),
        Kind::Sig => Value::Sig(Signature { label: name.text.clone(), payload: Vec::new() }),
    };
    let parameters = protocol.parameters.iter().map(|(kind, name)| (*kind, &name.item));
    let (values, spans) = parameters.map(|parameter| (unknown(parameter), parameter.1.span)).unzip();
    let instance = Instance { id, roles: (0..roles.len()).collect(), values };
    let inlined = Inlined { roles, ..Inlined::default() };
    let mut inliner =
        Inliner { modules, multicast, budget, inlined, frames: Vec::new(), is_target: Vec::new(), depth: 0 };
    let flows = inliner.expand(instance, spans)?;
    Ok(Inlined { flows, ..inliner.inlined })
}

struct Inliner<'a> {
    modules: &'a Modules,
    multicast: Multicast,
    budget: &'a mut Budget,
    inlined: Inlined,
    frames: Vec<Frame<'a>>,
    /// For each loop, whether something jumps to it.
    is_target: Vec<bool>,
    depth: usize,
}

impl<'a> Inliner<'a> {
    fn frame(&self) -> &Frame<'a> {
        &self.frames[self.frames.len() - 1]
    }

    fn new_loop(&mut self) -> usize {
        self.is_target.push(false);
        self.is_target.len() - 1
    }

    fn looped(&self, head: usize, body: Vec<Flow>) -> Vec<Flow> {
        if self.is_target[head] { vec![Flow::Loop(head, body)] } else { body }
    }

    fn jump(&mut self, target: usize, is_call: bool, span: Span) -> Vec<Flow> {
        self.is_target[target] = true;
        vec![Flow::Jump(Jump { target, is_call, span })]
    }

    fn expand(&mut self, instance: Instance, spans: Vec<Span>) -> Result<Vec<Flow>, Stop> {
        let (head, protocol) = (self.new_loop(), self.modules.protocol(instance.id));
        self.frames.push(Frame { instance, spans, head, labels: Vec::new() });
        let body = self.block(&protocol.body)?;
        self.frames.pop();
        Ok(self.looped(head, body))
    }

    fn block(&mut self, block: &'a Block) -> Result<Vec<Flow>, Stop> {
        self.inlined.size += block.statements.len();
        self.budget.spend(100 * (block.statements.len() + 1))?;
        if self.depth == MAX_DEPTH {
            return Err(Stop::Limit(format!("its blocks and calls nest deeper than the limit of {MAX_DEPTH} levels")));
        } else if self.inlined.size > MAX_STATEMENTS {
            let what = format!("with its calls written out, it has more than the limit of {MAX_STATEMENTS} statements");
            return Err(Stop::Limit(what));
        }
        self.depth += 1;
        let mut flows = Vec::new();
        for statement in &block.statements {
            flows.extend(self.statement(statement)?);
        }
        self.depth -= 1;
        Ok(flows)
    }

    fn statement(&mut self, statement: &'a Statement) -> Result<Vec<Flow>, Stop> {
        let (span, top) = (statement.span, self.frames.len() - 1);
        let flow = match &statement.kind {
            StatementKind::Transfer { message, from, to } => {
                let groups = to.chunks(if self.multicast == Multicast::Split { 1 } else { to.len() });
                return groups.map(|to| self.act(Verb::Send, Some(message), from, to, span).map(Flow::Act)).collect();
            }
            StatementKind::Connect { message, from, to } => {
                Flow::Act(self.act(Verb::Connect, message.as_ref(), from, std::slice::from_ref(to), span)?)
            }
            StatementKind::Disconnect(one, other) => {
                Flow::Act(self.act(Verb::Disconnect, None, one, std::slice::from_ref(other), span)?)
            }
            StatementKind::Choice { at, branches } => self.choice(at, branches)?,
            StatementKind::Rec { label, body } => {
                let head = self.new_loop();
                self.frames[top].labels.push((&label.text, head));
                let body = self.block(body)?;
                self.frames[top].labels.pop();
                return Ok(self.looped(head, body));
            }
            StatementKind::Continue(label) => {
                let &(_, head) = self.frame().labels.iter().rfind(|known| known.0 == label.text).ok_or(Stop::Name)?;
                return Ok(self.jump(head, false, span));
            }
            StatementKind::Do(call) => return self.call(call, span),
            StatementKind::Par(branches) => self.par(branches)?,
            StatementKind::Interruptible { body, interrupts, .. } => self.interruptible(body, interrupts)?,
        };
        Ok(vec![flow])
    }

    fn choice(&mut self, at: &Name, blocks: &'a [Block]) -> Result<Flow, Stop> {
        let mut branches = Vec::new();
        for block in blocks {
            branches.push(Branch { flows: self.block(block)?, span: block.span });
        }
        Ok(Flow::Choice { at: self.role(at)?, span: at.span, branches })
    }

    fn par(&mut self, blocks: &'a [Block]) -> Result<Flow, Stop> {
        let branches = blocks.iter().map(|block| self.block(block)).collect::<Result<Vec<_>, _>>()?;
        match branches.iter().flat_map(|branch| escapes(branch)).next() {
            Some(jump) => Err(Stop::LeavesPar(jump.span)),
            None => Ok(Flow::Par(branches)),
        }
    }

    fn interruptible(&mut self, body: &'a Block, clauses: &[Interrupt]) -> Result<Flow, Stop> {
        let (body, mut interrupts) = (self.block(body)?, Vec::new());
        let mut involved = self.inlined.roles_in(&body);
        for clause in clauses {
            involved.insert(self.role(&clause.by)?);
        }
        for Interrupt { messages, by, to, span } in clauses {
            for message in messages {
                let act = self.act(Verb::Send, Some(message), by, to, *span)?;
                let Interaction { from, to, .. } = &mut self.inlined.interactions[act];
                if to.is_empty() {
                    to.extend(involved.iter().filter(|role| *role != from));
                }
                self.budget.spend(100 * involved.len())?;
                interrupts.push(act);
            }
        }
        Ok(Flow::Interruptible { body, interrupts })
    }

    fn role(&self, name: &Name) -> Result<usize, Stop> {
        let Instance { id, roles, .. } = &self.frame().instance;
        Ok(roles[self.modules.protocol(*id).role(&name.text).ok_or(Stop::Name)?])
    }

    fn act(
        &mut self,
        verb: Verb,
        message: Option<&Message>,
        from: &Name,
        to: &[Name],
        span: Span,
    ) -> Result<usize, Stop> {
        let (message, label_span) = match message.map(|message| self.value(message)).transpose()? {
            Some((Value::Sig(signature), label_span)) => (signature, label_span),
            Some(_) => return Err(Stop::Name),
            None => (Signature::default(), span),
        };
        let (from, to) = (self.role(from)?, to.iter().map(|role| self.role(role)).collect::<Result<Vec<_>, _>>()?);
        self.budget.spend(message.weight() + 10 * to.len())?;
        self.inlined.interactions.push(Interaction { verb, from, to, message, span, label_span });
        Ok(self.inlined.interactions.len() - 1)
    }

    /// What the name of a parameter, a type or a signature stands for, and where that is written.
    fn named(&self, name: &Name) -> Option<(Value, Span)> {
        let Frame { instance: Instance { id, values, .. }, spans, .. } = self.frame();
        if let Some(at) = self.modules.protocol(*id).parameter(&name.text) {
            return Some((values[at].clone(), spans[at]));
        }
        let (module, external) = self.modules.external(id.module, &name.text)?;
        let own = external.name.text.clone();
        let value = match external.kind {
            Kind::Type => Value::Type(Payload {
                name: own,
                module: Some(module),
                external: Some(external.text.clone()),
                written: String::new(),
            }),
            Kind::Sig => Value::Sig(Signature { label: own, payload: Vec::new() }),
        };
        Some((value, name.span))
    }

    fn value(&mut self, message: &Message) -> Result<(Value, Span), Stop> {
        let Some(elements) = &message.payload else { return self.named(&message.label).ok_or(Stop::Name) };
        let mut payload = Vec::new();
        for element in elements {
            let name = &element.name.text;
            let resolved = match (&element.role, self.named(&element.name)) {
                (Some(role), _) => {
                    let module = self.modules.find(self.frame().instance.id.module, name).map(|id| id.module);
                    Payload { name: format!("{}@{}", last_part(name), role.text), module, ..Payload::default() }
                }
                (None, Some((Value::Type(payload), _))) => payload,
                // Simulation takes modules that were never validated.
                _ => Payload { name: name.clone(), ..Payload::default() },
            };
            let written = match resolved.module.filter(|_| name.contains('.')) {
                Some(module) => format!("{}.{}", self.modules.all[module].name.text, resolved.name),
                None if element.role.is_some() => resolved.name.clone(),
                None => name.clone(),
            };
            self.budget.spend(resolved.weight() + written.len())?;
            payload.push(Payload { written, ..resolved });
        }
        Ok((Value::Sig(Signature { label: message.label.text.clone(), payload }), message.label.span))
    }

    fn call(&mut self, call: &Call, span: Span) -> Result<Vec<Flow>, Stop> {
        let (instance, spans) = self.instance(call)?;
        self.budget.spend(self.frames.len() + 10 * instance.roles.len().pow(2))?;
        match self.frames.iter().find(|frame| frame.instance == instance) {
            Some(frame) => Ok(self.jump(frame.head, true, span)),
            None => self.expand(instance, spans),
        }
    }

    fn instance(&mut self, call: &Call) -> Result<(Instance, Vec<Span>), Stop> {
        let id = self.modules.callee(self.frame().instance.id, call).ok_or(Stop::Name)?;
        let callee = self.modules.protocol(id);
        let roles = call.roles.iter().map(|role| self.role(&role.item)).collect::<Result<Vec<_>, _>>()?;
        let values = call.arguments.iter().map(|argument| self.value(&argument.item)).collect::<Result<Vec<_>, _>>()?;
        let roles = arranged(roles, places(&call.roles, callee.roles.iter()))?;
        let values = arranged(values, places(&call.arguments, callee.parameters.iter().map(|it| &it.1)))?;
        let (values, spans) = values.into_iter().unzip();
        Ok((Instance { id, roles, values }, spans))
    }
}

/// `items`, each at its place.
fn arranged<T>(items: Vec<T>, places: Option<Vec<usize>>) -> Result<Vec<T>, Stop> {
    let mut placed: Vec<(usize, T)> = places.ok_or(Stop::Name)?.into_iter().zip(items).collect();
    placed.sort_by_key(|item| item.0);
    Ok(placed.into_iter().map(|item| item.1).collect())
}
