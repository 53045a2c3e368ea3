//! OpenTelemetry's JSON files. A span gives two records, and a span event or a log record gives one.

use std::ops::Range;

use bumpalo::Bump;

use super::format::{Format, Records, Tests, whole_lines};
use super::json::{self, Scan, Scanner};
use super::keyed::{self, Values};
use super::lines::Lines;
use super::paths::{Keys, Node, UNWANTED};
use super::{Schema, Unreadable, field, json_records};
use crate::template::trim;

#[derive(Debug)]
pub(super) struct Otlp {
    keys: Keys,
    key_count: usize,
    /// Each document is one line.
    has_lines: bool,
}

/// A record, with the place of its object in the document.
type Row<'a> = (Range<usize>, Values<'a>);

/// What a span, a span event or a log record says beside its attributes.
#[derive(Clone, Copy, Default)]
struct Header<'a> {
    name: Option<&'a [u8]>,
    trace_id: Option<&'a [u8]>,
    span_id: Option<&'a [u8]>,
    parent_span_id: Option<&'a [u8]>,
    start: Option<&'a [u8]>,
    end: Option<&'a [u8]>,
    time: Option<&'a [u8]>,
    observed: Option<&'a [u8]>,
    kind: Option<&'a [u8]>,
    status: Option<&'a [u8]>,
    severity: Option<&'a [u8]>,
}

/// The word for a value of an enum, which is written as its number or as a name such as `STATUS_CODE_OK`.
fn word(words: &[&'static str], value: Option<&[u8]>) -> Option<&'static [u8]> {
    let name = value.unwrap_or(b"0").rsplit(|&byte| byte == b'_').next()?;
    let is_it =
        |(number, word): &(usize, &&str)| name == [b'0' + *number as u8] || name.eq_ignore_ascii_case(word.as_bytes());
    words.iter().enumerate().find(is_it).map(|found| found.1.as_bytes())
}

fn inherit<'a>(rows: &mut [Row<'a>], outer: &Values<'a>) {
    for (_, own) in rows {
        own.cells.iter_mut().zip(&outer.cells).for_each(|(own, outer)| *own = own.or(*outer));
        let known = own.elements.len();
        for element in &outer.elements {
            own.elements.extend(own.elements[..known].iter().all(|it| it.key != element.key).then(|| element.clone()));
        }
        own.near_keys.extend(&outer.near_keys);
    }
}

impl<'a> Scanner<'a, '_> {
    fn skip(&mut self, at: usize) -> Scan {
        Ok(self.value(at, &UNWANTED, 0)?.1)
    }

    /// As [`Self::items`], but `null` is an empty list.
    fn list(&mut self, at: usize, item: impl FnMut(&mut Self, usize, usize) -> Scan) -> Scan {
        if self.mark(at, b'n').is_some() { self.skip(at) } else { self.items(at, item) }
    }

    /// Calls `item` for each element of the list under `name`, in the object at `at`.
    fn list_in(&mut self, at: usize, name: &[u8], mut item: impl FnMut(&mut Self, usize, usize) -> Scan) -> Scan {
        self.members(at, |this, key, at| if key == name { this.list(at, &mut item) } else { this.skip(at) })
    }

    fn attribute(&mut self, at: usize, outer: &Node) -> Scan {
        let (mut key, mut value) = (None, None);
        let end = self.members(at, |this, name, at| {
            let (text, end) = this.value(at, &UNWANTED, 0)?;
            match name {
                b"key" => key = text.and_then(|key| this.keys.find(outer, key)),
                b"value" => value = text.map(|_| at),
                _ => {}
            }
            Ok(end)
        })?;
        match key.zip(value) {
            Some(((node, true), at)) => self.any_value(at, node).map(|_| end),
            Some(((node, false), at)) => self.in_other_case(|this| this.any_value(at, node)).map(|_| end),
            None => Ok(end),
        }
    }

    fn any_value(&mut self, at: usize, node: &Node) -> Scan {
        self.members(at, |this, name, at| {
            let end = match name {
                b"arrayValue" => this.list_in(at, b"values", |this, position, at| {
                    this.element(node, position, |this, node| this.any_value(at, node))?
                        .map_or_else(|| this.skip(at), Ok)
                })?,
                b"kvlistValue" => this.list_in(at, b"values", |this, _, at| this.attribute(at, node))?,
                _ => return this.wanted(at, node, 0),
            };
            this.store(node, Some(&this.text[at..end]));
            Ok(end)
        })
    }

    fn node(&self, name: &str) -> Option<&Node> {
        self.keys.find(&self.keys.0[0], name.as_bytes()).filter(|found| found.1).map(|found| found.0)
    }

    fn set(&self, values: &mut Values<'a>, name: &str, value: Option<&'a [u8]>) {
        if let Some(key) = self.node(name).and_then(|node| node.cell).filter(|_| value.is_some()) {
            values.cells[key] = value;
        }
    }

    /// Runs `scan`, and returns the values that it has stored.
    fn apart(&mut self, scan: impl FnOnce(&mut Self) -> Scan) -> Scan<(Values<'a>, usize)> {
        let empty = Values::empty(self.values.cells.len());
        let outer = std::mem::replace(self.values, empty);
        let end = scan(self);
        Ok((std::mem::replace(self.values, outer), end?))
    }

    /// Adds the rows of a span; or with a `phase`, the row of a span event or of a log record.
    fn entry(&mut self, at: usize, phase: Option<&'static str>, rows: &mut Vec<Row<'a>>) -> Scan {
        let (start, first, mut header, keys) = (self.skip_space(at), rows.len(), Header::default(), self.keys);
        let (mut values, end) = self.apart(|this| {
            this.members(at, |this, name, at| {
                let place = match name {
                    b"attributes" => return this.list(at, |this, _, at| this.attribute(at, &keys.0[0])),
                    b"events" if phase.is_none() => {
                        return this.list(at, |this, _, at| this.entry(at, Some("event"), rows));
                    }
                    b"body" if this.mark(at, b'{').is_some() => {
                        let node = keys.find(&keys.0[0], name).map_or(&UNWANTED, |found| found.0);
                        return this.any_value(at, node);
                    }
                    b"status" if this.mark(at, b'{').is_some() => {
                        return this.members(at, |this, name, at| {
                            let (value, end) = this.value(at, &UNWANTED, 0)?;
                            header.status = if name == b"code" { value } else { header.status };
                            Ok(end)
                        });
                    }
                    b"name" | b"eventName" => &mut header.name,
                    b"traceId" => &mut header.trace_id,
                    b"spanId" => &mut header.span_id,
                    b"parentSpanId" => &mut header.parent_span_id,
                    b"startTimeUnixNano" => &mut header.start,
                    b"endTimeUnixNano" => &mut header.end,
                    b"timeUnixNano" => &mut header.time,
                    b"observedTimeUnixNano" => &mut header.observed,
                    b"kind" => &mut header.kind,
                    b"severityText" => &mut header.severity,
                    _ => return this.skip(at),
                };
                let (value, end) = this.value(at, &UNWANTED, 0)?;
                *place = value.filter(|value| !value.is_empty());
                Ok(end)
            })
        })?;
        let Header { name, trace_id, span_id, parent_span_id, severity, .. } = header;
        for (key, value) in [("trace_id", trace_id), ("span_id", span_id), ("parent_span_id", parent_span_id)] {
            self.set(&mut values, key, value);
        }
        inherit(&mut rows[first..], &values);
        self.set(&mut values, "name", name);
        let mut row = |this: &Self, mut values: Values<'a>, phase: &'static str, time, position: Option<usize>| {
            this.set(&mut values, "phase", Some(phase.as_bytes()));
            this.set(&mut values, "time", time);
            rows.insert(position.unwrap_or(rows.len()), (start..end, values));
        };
        if let Some(phase) = phase {
            self.set(&mut values, "severity", severity);
            row(self, values, phase, header.time.filter(|time| *time != b"0").or(header.observed), None);
            return Ok(end);
        }
        let nanos = |time: Option<&[u8]>| field::int("", time?).ok();
        let duration = self.node("duration").and_then(|_| nanos(header.end)?.checked_sub(nanos(header.start)?));
        self.set(
            &mut values,
            "duration",
            duration.map(|it| &*self.arena.alloc_slice_copy(format!("{it}ns").as_bytes())),
        );
        self.set(&mut values, "status", word(&["unset", "ok", "error"], header.status));
        let kinds = ["unspecified", "internal", "server", "client", "producer", "consumer"];
        self.set(&mut values, "kind", word(&kinds, header.kind));
        row(self, values.clone(), "start", header.start, Some(first));
        row(self, values, "end", header.end, None);
        Ok(end)
    }

    fn resource(&mut self, at: usize, rows: &mut Vec<Row<'a>>) -> Scan {
        let (first, keys) = (rows.len(), self.keys);
        let (values, end) = self.apart(|this| {
            this.members(at, |this, name, at| match name {
                b"resource" if this.mark(at, b'{').is_some() => {
                    this.list_in(at, b"attributes", |this, _, at| this.attribute(at, &keys.0[0]))
                }
                b"scopeSpans" | b"scopeLogs" => {
                    let (list, phase) =
                        if name == b"scopeSpans" { ("spans", None) } else { ("logRecords", Some("log")) };
                    this.list(at, |this, _, at| {
                        this.list_in(at, list.as_bytes(), |this, _, at| this.entry(at, phase, rows))
                    })
                }
                b"schemaUrl" | b"resource" => this.skip(at),
                _ => Err((at, "`resource`, `scopeSpans` or `scopeLogs` before the value")),
            })
        })?;
        inherit(&mut rows[first..], &values);
        Ok(end)
    }
}

impl Otlp {
    pub fn new(schema: &Schema, has_lines: bool) -> Self {
        Self { keys: Keys::new(schema), key_count: schema.keys.len(), has_lines }
    }

    fn rows<'a>(&self, document: &'a [u8], arena: &'a Bump) -> Result<Vec<Row<'a>>, Unreadable> {
        let (mut rows, mut values, mut is_other) = (Vec::new(), Values::empty(self.key_count), false);
        let mut scanner = Scanner::new(document, &self.keys, &mut values, arena);
        let end = scanner.members(0, |this, name, at| match name {
            b"resourceSpans" | b"resourceLogs" => this.list(at, |this, _, at| this.resource(at, &mut rows)),
            _ => {
                is_other |= name != b"resourceMetrics";
                this.skip(at)
            }
        });
        match end.map(|end| scanner.skip_space(end)) {
            Err((at, wanted)) => Err(json::no_json(document, at, wanted)),
            Ok(end) if end < document.len() => Err(json::no_json(document, end, "the end of the record")),
            _ if is_other && rows.is_empty() => {
                Err(Unreadable::new("the record is no OTLP: it has neither `resourceSpans` nor `resourceLogs`"))
            }
            _ => Ok(rows),
        }
    }

    fn add<'a>(&self, records: &mut dyn Records<'a>, first_line: usize, place: Range<usize>) {
        let source = records.source();
        let (document, mut last) = (&source.chunk[place.clone()], (0, first_line));
        let rows = match self.rows(document, source.reading.arena) {
            Ok(rows) => rows,
            Err(problem) => return records.add_no_event(first_line, place, Some(problem)),
        };
        for (own, values) in rows {
            let feeds = |range| if self.has_lines { 0 } else { memchr::memchr_iter(b'\n', &document[range]).count() };
            let line =
                if own.start < last.0 { last.1 - feeds(own.start..last.0) } else { last.1 + feeds(last.0..own.start) };
            (records.source().values, last) = (values, (own.start, line));
            keyed::add_read(records, Ok(()), line, place.start + own.start..place.start + own.end);
        }
    }
}

impl Format for Otlp {
    fn read<'a>(&self, lines: Lines<'a>, records: &mut dyn Records<'a>) {
        if !self.has_lines {
            return json_records::for_each_object(records, |records, line, place| self.add(records, line, place));
        }
        for line in lines {
            if !trim(line.text).is_empty() && !records.ignores(trim(line.text)) {
                self.add(records, line.number, line.start..line.end());
            }
        }
    }

    fn whole_len(&self, text: &[u8], _tests: Tests, _is_silent: bool) -> usize {
        if self.has_lines { whole_lines(text).len() } else { json_records::whole_objects_len(text) }
    }

    fn excerpt_end(&self, text: &[u8], start: usize) -> Option<usize> {
        json_records::record_end(text, start)
    }

    /// The record is a span, which is shown as at its end.
    fn read_values<'a>(&self, record: &'a [u8], values: &mut Values<'a>, arena: &'a Bump) -> bool {
        let mut rows = Vec::new();
        _ = Scanner::new(record, &self.keys, values, arena).entry(0, None, &mut rows);
        rows.pop().map(|row| *values = row.1).is_some()
    }
}
