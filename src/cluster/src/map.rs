//! Decodes one range, and packs its events for the shards.

use tracemon_interpreter::Event;
use tracemon_runtime::check::cluster::Contents;
use tracemon_runtime::read::{Audits, Batch, Chunk, Hidden, Item, Next, Reader, Scratch, decode};

pub use crate::block::Origin;
use crate::block::{Block, Ending, Entry, Problem, Writer};
use crate::stamps::Picker;
use crate::{Plan, wire};

/// A piece ends once its blocks have this many bytes on average, or once it stands for this much text.
const BLOCK_BYTES: usize = 256 << 10;
const MOST_TEXT: usize = 64 << 20;

/// Takes a block, after the number of its shard and that of its piece.
pub type Emit<'e> = &'e mut dyn FnMut(usize, usize, &[u8]);

#[derive(Default)]
struct Piece {
    number: usize,
    text_len: usize,
    line_feeds: u32,
    items: u32,
    contents: Contents,
    problems: Vec<Problem>,
    stamps: Writer,
    /// For each shard.
    events: Vec<Writer>,
}

struct Packer<'m> {
    plan: &'m Plan<'m>,
    origin: Origin,
    /// `None` if no stamp matters.
    picker: Option<Picker>,
    piece: Piece,
}

/// Decodes all that `reader` has. Each shard gets a block of each piece, even an empty one, so that it can count lines.
pub fn run(plan: &Plan, audits: &dyn Audits, origin: Origin, mut reader: Reader, emit: Emit) {
    let ((is_used, is_watched), has_calendar) = (plan.terms.needs_clock(), reader.calendar().is_needed());
    let picker = (is_watched || has_calendar).then(|| Picker::new(plan.program.events.len(), is_used, has_calendar));
    let mut packer = Packer { plan, origin, picker, piece: Piece::new(plan, 0) };
    let (mut chunk, mut scratch) = (Chunk::default(), Scratch::new(reader.schema, audits));
    let ending = loop {
        match reader.next(&plan.shapes, &mut chunk) {
            Ok(Next::Records(format)) if format.has_time_points() => {
                break Ending::Failure(0, "the file turns out to be a MonPoly log; add `--input monpoly`".into());
            }
            Ok(Next::Records(format)) => {
                packer.add(&decode(&plan.shapes, &*format, &chunk, &mut scratch), chunk.text().len());
                if packer.is_full() {
                    packer.flush(Ending::More, emit);
                }
            }
            Ok(Next::Silence | Next::End) if reader.is_within_record() => break Ending::WrongCut,
            Ok(Next::Silence | Next::End) => break Ending::Done,
            Err(error) => break Ending::Failure(error.lines_ahead, error.message),
        }
    };
    packer.flush(ending, emit);
}

impl Piece {
    fn new(plan: &Plan, number: usize) -> Self {
        let contents = Contents { seen: vec![false; plan.program.events.len()], ..Contents::default() };
        Self { number, contents, events: (0..plan.shards).map(|_| Writer::default()).collect(), ..Self::default() }
    }

    fn count(&mut self, batch: &Batch<Event>, text_len: usize) {
        let contents = &mut self.contents;
        contents.records += batch.records();
        contents.events += batch.events();
        contents.skipped += batch.skipped.len() as u64;
        contents.seen.iter_mut().zip(&*batch.seen).for_each(|(ever, here)| *ever |= here);
        contents.hidden.extend(batch.hidden.iter().map(|&it| Hidden { line: self.line_feeds + it.line, ..it }));
        contents.has_familiar |= batch.has_familiar && batch.records() > 0;
        contents.zones.add(batch.zones);
        self.text_len += text_len;
        self.line_feeds += batch.line_feeds as u32;
        self.items += batch.items.len() as u32;
    }
}

impl Packer<'_> {
    fn add(&mut self, batch: &Batch<Event>, text_len: usize) {
        let Self { plan, origin, picker, piece } = self;
        let (items, lines) = (piece.items, piece.line_feeds);
        let entry = |position: usize| {
            let Item { line, stamp, ref event, .. } = batch.items[position];
            Entry { item: items + position as u32, line: lines + line, stamp, kind: event.as_ref().map(|it| it.kind) }
        };

        let mut picked = picker.as_mut().map(|picker| picker.pick(&batch.items)).unwrap_or_default();
        for (position, problem) in &batch.problems {
            let (affects, message) = (problem.affects().clone(), problem.message().into());
            piece.problems.push(Problem { item: entry(*position).item, affects, message });
            picked.push(*position);
        }
        picked.sort();
        picked.dedup();
        picked.into_iter().for_each(|position| piece.stamps.entry(&plan.layout, entry(position)));

        // For each shard, the last item that it has got. Several rules may send it the same.
        let mut last_sent = vec![usize::MAX; plan.shards];
        for (position, item) in batch.items.iter().enumerate() {
            let Some(event) = &item.event else { continue };
            for (_, shard) in plan.route(event, origin.log, lines + item.line) {
                if std::mem::replace(&mut last_sent[shard], position) != position {
                    piece.events[shard].entry(&plan.layout, entry(position));
                    piece.events[shard].fields(&plan.layout, event);
                }
            }
        }
        piece.count(batch, text_len);
    }

    fn do_all_need_stamps(&self) -> bool {
        self.picker.as_ref().is_some_and(|picker| picker.wants_every_stamp || picker.has_calendar)
    }

    fn is_full(&self) -> bool {
        let Piece { events, stamps, problems, text_len, .. } = &self.piece;
        let stamps = stamps.bytes.len() * if self.do_all_need_stamps() { events.len() } else { 1 };
        let problems: usize = problems.iter().map(|problem| problem.message.len()).sum();
        let bytes = events.iter().map(|events| events.bytes.len()).sum::<usize>() + stamps + problems;
        bytes >= BLOCK_BYTES * events.len() || *text_len >= MOST_TEXT
    }

    fn flush(&mut self, ending: Ending, emit: Emit) {
        let next = Piece::new(self.plan, self.piece.number + 1);
        let Piece { number, line_feeds, items, mut contents, mut problems, stamps, events, .. } =
            std::mem::replace(&mut self.piece, next);
        for (shard, events) in events.iter().enumerate() {
            let block = Block {
                shard,
                origin: self.origin,
                piece: number,
                line_feeds,
                items,
                ending: ending.clone(),
                contents: std::mem::take(&mut contents),
                problems: std::mem::take(&mut problems),
                stamps: if shard == 0 || self.do_all_need_stamps() { &stamps.bytes } else { &[] },
                events: &events.bytes,
            };
            emit(shard, number, &wire::encode(&block));
        }
    }
}
