//! The border between code that is compiled once and code that is compiled for each `.mon` file. It is crossed once
//! for each chunk, so the call through a trait object costs nothing that matters.

use std::sync::{Arc, Mutex, MutexGuard};

use super::judge::Judge;
use crate::read::{Decoder, Layout, LineTests, NO_STAMP, Schema, Scratch, decode};
use crate::rules::{Checker, Context};

/// Runs what it is given with the judge, once every earlier chunk has been judged.
pub(super) type Turn<'t> = &'t mut dyn FnMut(&mut dyn FnMut(&mut Judge));

pub(super) trait Engine: Sync {
    fn schema(&self) -> &Schema;

    fn line_tests(&self) -> &dyn LineTests;

    /// Decodes `text`, and judges it in its `turn`.
    fn check(&self, layout: &Arc<Layout>, text: &[u8], scratch: &mut Scratch, turn: Turn);

    /// Where each record of `text` that has a stamp starts, with the stamp; and the number of all records.
    fn stamps(&self, layout: &Layout, text: &[u8], scratch: &mut Scratch) -> (Vec<(usize, i64)>, u64);

    fn expire(&self, cx: &mut Context);

    fn finish(&self, cx: &mut Context);
}

pub(super) struct Running<'a, D, C> {
    decoder: &'a D,
    schema: &'a Schema,
    rules: Mutex<C>,
}

impl<'a, D, C> Running<'a, D, C> {
    pub fn new(decoder: &'a D, schema: &'a Schema, rules: C) -> Self {
        Self { decoder, schema, rules: Mutex::new(rules) }
    }

    fn rules(&self) -> MutexGuard<'_, C> {
        self.rules.lock().expect("no rule panics")
    }
}

impl<D, C> Engine for Running<'_, D, C>
where
    D: Decoder,
    C: for<'a> Checker<Event<'a> = D::Event<'a>> + Send,
{
    fn schema(&self) -> &Schema {
        self.schema
    }

    fn line_tests(&self) -> &dyn LineTests {
        self.decoder
    }

    fn check(&self, layout: &Arc<Layout>, text: &[u8], scratch: &mut Scratch, turn: Turn) {
        let mut batch = decode(self.decoder, self.schema, layout, text, scratch);
        turn(&mut |judge| judge.batch(self.decoder, &mut *self.rules(), &mut batch, layout, text));
    }

    fn stamps(&self, layout: &Layout, text: &[u8], scratch: &mut Scratch) -> (Vec<(usize, i64)>, u64) {
        let batch = decode(self.decoder, self.schema, layout, text, scratch);
        let stamped = batch.items.iter().filter(|item| item.stamp != NO_STAMP);
        (stamped.map(|item| (item.start as usize, item.stamp)).collect(), batch.records())
    }

    fn expire(&self, cx: &mut Context) {
        self.rules().expire(cx);
    }

    fn finish(&self, cx: &mut Context) {
        self.rules().finish(cx);
    }
}
