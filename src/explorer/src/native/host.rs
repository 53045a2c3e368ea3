//! The explorer's side of generated code.
//!
//! Generated code computes with words. For a value that fits in none, such as a text or a list, it has a number, and
//! asks for each operation on it here. The one evaluator does that once, and the answer is kept.

use std::cell::Cell;
use std::sync::Arc;

use foldhash::HashMap;
use smallvec::SmallVec;
use tracemon_compiler::automata::{Datum, Enum, Expr, Stmt};
use tracemon_compiler::eval::{Block, Env, Row, Scope, Value};

use super::rustc::Library;
use crate::Space;
use crate::domain::Domain;
use crate::state::coding::{Coding, Values};
use crate::state::wire::{Host, Slice};

/// The answers that one thread keeps.
const MAX_ANSWERS: usize = 1 << 20;

/// What a word of generated code stands for.
#[derive(Clone, PartialEq, Eq)]
pub enum Form {
    Int,
    /// As `Int`, but in generated code it is a `bool`.
    Bool,
    Bits(Domain),
    /// A tuple, as its rank. Any other tuple has none, and asking for it is a fault.
    Ranked(Domain),
    Handle,
}

impl Form {
    fn value(&self, word: i64, values: &Values) -> Datum {
        match self {
            Self::Int | Self::Bool => Datum::Int(word),
            Self::Bits(members) => members.set(word as u64),
            Self::Ranked(domain) => domain.member(word as usize),
            Self::Handle => Datum::clone(&values.get(word as u64)),
        }
    }

    fn word(&self, value: &Datum, values: &Values) -> Option<i64> {
        Some(match self {
            Self::Int | Self::Bool => value.int(),
            Self::Bits(members) => members.bits(value)? as i64,
            Self::Ranked(domain) => domain.rank(value)? as i64,
            Self::Handle => values.number(value) as i64,
        })
    }
}

/// Expressions and statements read the inputs as their keys.
#[derive(Clone, PartialEq, Eq)]
pub enum Work {
    Evaluate(Expr),
    /// It changes the first input, as its only register.
    Assign(Stmt),
    /// The member of a collection at a place.
    Nth,
    /// The words are the bits of a map.
    Read(Coding),
}

#[derive(Clone, PartialEq, Eq)]
pub struct Operation {
    pub work: Work,
    pub inputs: Vec<Form>,
    pub output: Form,
}

/// An operation, prepared for the evaluator.
pub enum Callback {
    Evaluate(Value),
    Assign(Block),
    Nth,
    Read(Coding),
}

impl Operation {
    pub fn prepare(self, enums: &[Enum]) -> (Callback, Self) {
        let scope = Scope::boxed(enums, self.inputs.len(), 1);
        let callback = match &self.work {
            Work::Evaluate(expr) => Callback::Evaluate(scope.value(expr)),
            Work::Assign(statement) => Callback::Assign(scope.block(std::slice::from_ref(statement))),
            Work::Nth => Callback::Nth,
            Work::Read(coding) => Callback::Read(coding.clone()),
        };
        (callback, self)
    }
}

fn answer((callback, operation): &(Callback, Operation), words: &[i64], values: &Values) -> Option<i64> {
    let key = &Row::boxed(operation.inputs.iter().zip(words).map(|(form, &word)| form.value(word, values)));
    let (env, inputs) = (Env { key, ..Env::EMPTY }, key.values());
    let value = match callback {
        Callback::Evaluate(value) => value.owned(&env, Row::EMPTY).ok()?,
        Callback::Assign(block) => {
            let mut changed = Row::boxed([inputs[0].clone()]);
            block.run(&env, &mut changed, &mut ()).ok()?;
            std::mem::take(&mut changed.values_mut()[0])
        }
        Callback::Nth => inputs[0].members().nth(inputs[1].int() as usize)?.clone(),
        Callback::Read(coding) => coding.read(&words.iter().map(|&word| word as u64).collect::<Vec<_>>(), 0, values),
    };
    operation.output.word(&value, values)
}

/// A model's generated code, with what it refers to by number.
pub struct Native {
    pub library: Arc<Library>,
    pub operations: Vec<(Callback, Operation)>,
    pub constants: Vec<i64>,
}

struct Context<'a> {
    native: &'a Native,
    space: &'a Space<'a>,
    answers: HashMap<(usize, SmallVec<[i64; 3]>), Option<i64>>,
}

/// # Safety
/// `context` is that of an [`Engine`], and nothing else uses it meanwhile.
unsafe extern "C" fn apply(context: *mut u8, operation: usize, words: Slice<i64>, result: &mut i64) -> bool {
    // SAFETY: the caller says so.
    let (Context { native, space, answers }, words) = (unsafe { &mut *context.cast::<Context>() }, words.get());
    if answers.len() == MAX_ANSWERS {
        answers.clear();
    }
    let known = answers
        .entry((operation, words.into()))
        .or_insert_with(|| answer(&native.operations[operation], words, &space.values));
    known.map(|word| *result = word).is_some()
}

/// One thread's instance of generated code.
pub struct Engine<'a> {
    library: &'a Library,
    engine: *mut u8,
    context: *mut Context<'a>,
    words: usize,
    instances: usize,
    was_full: Vec<Cell<bool>>,
}

// SAFETY: it owns what its pointers lead to, and all else that they reach is `Sync`.
unsafe impl Send for Engine<'_> {}

impl<'a> Engine<'a> {
    pub fn new(space: &'a Space<'a>) -> Option<Self> {
        /// # Safety
        /// The result is not used after `items` is gone.
        unsafe fn lent<T>(items: &[T]) -> Slice<'static, T> {
            // SAFETY: the caller says so.
            Slice::new(unsafe { &*std::ptr::from_ref(items) })
        }
        let (native, system) = (space.native.as_ref()?, space.system);
        let context = Box::into_raw(Box::new(Context { native, space, answers: HashMap::default() }));
        let was_full = vec![Cell::new(false); system.families.len()];
        // SAFETY: the slices belong to `space` or to this engine, and `drop` closes the generated code before they go.
        let engine = unsafe {
            let (constants, is_on, is_watched) =
                (lent(&native.constants), lent(&system.is_on), lent(&system.is_watched));
            let host = Host { context: context.cast(), apply, constants, is_on, is_watched, was_full: lent(&was_full) };
            (native.library.open)(host)
        };
        Some(Self {
            library: &native.library,
            engine,
            context,
            words: space.layout.model_words,
            instances: system.instances.len(),
            was_full,
        })
    }

    /// For each process, whether a message has found no room in one of its queues.
    pub fn was_full(&self) -> &[Cell<bool>] {
        &self.was_full
    }

    /// The records of the steps of the `wanted` instances, unless the interpreter must make them.
    #[inline]
    pub fn expand(&mut self, state: &[u64], wanted: &[bool]) -> Option<&[u64]> {
        let (mut records, wanted) = (Slice::new(&[]), wanted[..self.instances].as_ptr());
        // SAFETY: the library was generated from this space's layout, so it reads `words` words and a flag for each
        // instance. The records stay until the next call, which needs `self` again.
        unsafe { (self.library.expand)(self.engine, state[..self.words].as_ptr(), wanted, &mut records) }
            .then(|| records.get())
    }

    #[inline]
    pub fn label(&mut self, state: &[u64], property: usize, arguments: &[Datum]) -> Option<u64> {
        let (mut key, mut atoms) = (SmallVec::<[i64; 4]>::new(), 0);
        arguments.iter().for_each(|argument| key.push(argument.int()));
        // SAFETY: the library was generated from this space's layout, so it reads `words` words.
        unsafe {
            (self.library.label)(self.engine, state[..self.words].as_ptr(), property, Slice::new(&key), &mut atoms)
        }
        .then_some(atoms)
    }
}

impl Drop for Engine<'_> {
    fn drop(&mut self) {
        // SAFETY: `new` has made both, and nothing uses them after this.
        unsafe {
            (self.library.close)(self.engine);
            drop(Box::from_raw(self.context));
        }
    }
}
