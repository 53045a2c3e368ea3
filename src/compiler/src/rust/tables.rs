//! The obligations and the history of a sentence: how their rows are indexed, and how events find them.

use codegen::{Impl, Scope};
use tracemon_runtime::rules::{Clause, Covered};

use super::code::{self, block, construct, hashed, hot};
use super::expr::Names;
use super::value::Code;
use crate::automata::{Expr, Fact, Index, Lookup, ObligationTable, Pick, Rank, Type};

/// A `match` on the clause, with the lines that `write` gives for each.
fn by_clause(mut write: impl FnMut(Clause) -> Vec<String>) -> [String; 2] {
    let arms = [Clause::Target, Clause::Unless, Clause::Limit]
        .map(|clause| block(&format!("Clause::{clause:?} =>"), write(clause)));
    [block("match clause", arms), "Ok(())".into()]
}

/// `Fact::F0 { v0, v1 }`, as a pattern that binds the values.
fn fact_pattern(number: usize, fact: &Fact) -> String {
    let name = format!("Fact::F{number}");
    construct(&name, (0..fact.values.len()).map(|at| (format!("v{at}"), format!("v{at}"))), &name)
}

/// The kind of a fact and its values, to be hashed.
fn fact_values(number: usize, fact: &Fact) -> String {
    let values = (0..fact.values.len()).map(|at| format!("v{at}"));
    hashed(&[format!("{number}_u32")].into_iter().chain(values).collect::<Vec<_>>())
}

impl Names<'_> {
    /// `kind` tells apart the kinds of row in one table, and is hashed before the values.
    fn hashed(&mut self, kind: Option<usize>, values: &[Expr]) -> String {
        let values = values.iter().map(|value| self.expr(value).compared());
        hashed(&kind.map(|kind| format!("{kind}_u32")).into_iter().chain(values).collect::<Vec<_>>())
    }

    fn ranks(&mut self, ranks: &[Rank]) -> String {
        let rank = |Rank { value, is_reversed, is_inclusive }: &Rank| {
            let kind = match value.ty {
                Type::Str => "text",
                Type::Float => "float",
                _ => "int",
            };
            format!("Rank::{kind}({}, {is_reversed}, {is_inclusive})", self.expr(value).compared())
        };
        let pair: Vec<String> = ranks.iter().map(rank).chain(["Rank::default()".into()]).take(2).collect();
        format!("Rank::attempt(|| Ok([{}]))", pair.join(", "))
    }

    /// Gives a row its key in each of `count` indexes. Beyond its own `indexes`, the key is its kind alone.
    pub fn index_keys(&mut self, kind: Option<usize>, indexes: &[Index], count: usize) -> Vec<String> {
        let mut lines = Vec::new();
        for Index { values, ranks } in indexes.iter().chain(std::iter::repeat(&Index::default())).take(count) {
            lines.push(format!("keys.push({});", self.hashed(kind, values)));
            lines.extend((!ranks.is_empty()).then(|| format!("keys.rank({});", self.ranks(ranks))));
        }
        lines
    }

    /// `test` makes the closure that decides.
    pub fn lookup(&mut self, lookup: &Lookup, kind: Option<usize>, test: impl FnOnce(String) -> String) -> String {
        let (values, test) = (self.hashed(kind, &lookup.values), test(self.all(&lookup.test).unwrap_or("true".into())));
        match lookup.pick {
            pick if !lookup.limits.is_empty() => {
                format!("probe.find(Pick::{pick:?}, {values}, {}, &{test})?;", self.ranks(&lookup.limits))
            }
            Pick::Exact => format!("probe.exact({values}, {test})?;"),
            Pick::All(index) => format!("probe.all({index}, {values}, {test})?;"),
            Pick::Oldest(index) => format!("probe.oldest({index}, {values}, {test})?;"),
            Pick::Newest(index) => format!("probe.newest({index}, {values}, {test})?;"),
        }
    }

    pub fn obligations(&mut self, item: &mut Impl, table: &ObligationTable) {
        let body = by_clause(|clause| {
            let probes = table.probes.iter().enumerate().filter(|(_, probe)| probe.clause == clause);
            self.each_matching(
                probes.map(|(number, probe)| (probe.event, (number, probe))),
                |names, (number, probe)| {
                    let (writer, covered) = (names.writer, Some(Covered::Probe(number)));
                    let test = |test| format!("|(key, bound)| Ok({})", writer.noting(test, covered));
                    let lookup = names.lookup(&probe.lookup, None, test);
                    code::only_if(names.all(&probe.filter), vec![lookup])
                },
            )
        });
        hot(
            item,
            "find_obligations(clause: Clause; event: &Event; now: i64; probe: &mut Probe<(Key, Bound)>) -> Outcome",
            body,
        );
        if !table.indexes.is_empty() {
            let body = self.index_keys(None, &table.indexes, table.indexes.len()).into_iter().chain(["Ok(())".into()]);
            hot(item, "index_obligation(key: &Key; bound: &Bound; keys: &mut IndexKeys) -> Outcome", body);
        }
    }

    /// Makes the registers stand for what [`fact_pattern`] binds.
    fn bind_fact(&mut self, fact: &Fact) {
        self.registers =
            fact.values.iter().enumerate().map(|(at, value)| Code::behind(&format!("v{at}"), &value.ty)).collect();
    }

    fn fact_lookup(&mut self, number: usize, fact: &Fact, lookup: &Lookup, clause: Clause) -> String {
        self.bind_fact(fact);
        let (writer, covered) = (self.writer, (clause == Clause::Unless).then_some(Covered::Revoked));
        let pattern = fact_pattern(number, fact);
        let test = |test| format!("|fact| Ok(matches!(fact, {pattern} if {}))", writer.noting(test, covered));
        self.lookup(lookup, Some(number), test)
    }

    pub fn history(&mut self, scope: &mut Scope, item: &mut Impl, history: &[Fact]) {
        let facts = || history.iter().enumerate();
        let declared = scope
            .new_enum("Fact")
            .vis("pub")
            .doc("What is remembered of earlier events.")
            .derive("Clone, PartialEq, Eq");
        for (number, fact) in facts() {
            let fields =
                fact.values.iter().enumerate().map(|(at, value)| (format!("v{at}"), self.writer.ty(&value.ty)));
            code::variant(declared, &format!("F{number}"), fields).doc(&self.writer.program.events[fact.event.0].name);
        }
        let variant =
            |number, fact: &Fact| (format!("F{number}"), (0..fact.values.len()).map(|at| format!("v{at}")).collect());
        scope.raw(code::stored_enum("Fact", facts().map(|(number, fact)| (number, variant(number, fact)))));
        let each_fact = |body: &mut dyn FnMut(usize, &Fact) -> Vec<String>, subject: &str| {
            let arms =
                facts().map(|(number, fact)| block(&format!("{} =>", fact_pattern(number, fact)), body(number, fact)));
            [block(&format!("match {subject}"), arms.chain(["_ => {}".into()]))]
        };
        let mut hash = |number, fact: &Fact| vec![format!("{}.hash(state);", fact_values(number, fact))];
        hot(scope.new_impl("Fact").impl_trait("Hash"), "hash<H: Hasher>(state: &mut H)", each_fact(&mut hash, "self"));

        let mut body =
            self.each_matching(facts().map(|(number, fact)| (fact.event, (number, fact))), |names, (number, fact)| {
                let name = format!("Fact::F{number}");
                let values: Vec<_> =
                    fact.values.iter().enumerate().map(|(at, value)| (format!("v{at}"), names.owned(value))).collect();
                let note = names.writer.note(Covered::Granted).filter(|_| fact.clause == Clause::Target);
                let remember = format!("remember({});", construct(&name, values, &name));
                code::only_if(names.all(&fact.filter), note.into_iter().chain([remember]).collect())
            });
        body.push("Ok(())".into());
        hot(item, "remember(event: &Event; now: i64; mut remember: impl FnMut(Fact)) -> Outcome", body);

        let revocations = facts()
            .flat_map(|(number, fact)| fact.revocations.iter().map(move |probe| (probe.event, (number, fact, probe))));
        let body = self.each_matching(revocations, |names, (number, fact, probe)| {
            code::only_if(
                names.all(&probe.filter),
                vec![names.fact_lookup(number, fact, &probe.lookup, Clause::Unless)],
            )
        });
        if !body.is_empty() {
            hot(
                item,
                "revoke(event: &Event; now: i64; probe: &mut Probe<Fact>) -> Outcome",
                body.into_iter().chain(["Ok(())".into()]),
            );
        }
        let body = by_clause(|clause| {
            facts()
                .filter(|(_, fact)| fact.clause == clause)
                .map(|(number, fact)| self.fact_lookup(number, fact, &fact.lookup, clause))
                .collect()
        });
        hot(
            item,
            "find_facts(clause: Clause; key: &Key; bound: &Bound; now: i64; probe: &mut Probe<Fact>) -> Outcome",
            body,
        );

        // Every row of a table is in every index, if only under its kind.
        let indexes = history.iter().map(|fact| fact.indexes.len()).max().unwrap_or(0);
        let mut keys = |number, fact: &Fact| {
            self.bind_fact(fact);
            self.index_keys(Some(number), &fact.indexes, indexes)
        };
        if indexes > 0 {
            hot(item, "index_fact(fact: &Fact; keys: &mut IndexKeys)", each_fact(&mut keys, "fact"));
        }
    }
}
