//! The aggregates of `over`, and its condition.

use codegen::Impl;
use tracemon_runtime::rules::Aggregate;

use super::code::{block, hot};
use super::expr::Names;
use super::value::Code;
use crate::automata::{Expr, Type, Variable, Window};

impl Names<'_> {
    pub fn window(&mut self, item: &mut Impl, window: &Window) {
        let aggregates: Vec<String> = window.aggregates.iter().map(|each| format!("Aggregate::{each:?}")).collect();
        hot(item, "aggregates() -> &[Aggregate]", [format!("&[{}]", aggregates.join(", "))]);
        let sampled = || window.aggregates.iter().filter(|each| **each != Aggregate::Len);
        let samples = window.samples.iter().map(|(event, values)| (*event, values));
        let body = self.each_matching(samples, |names, values| {
            sampled().zip(values).map(|(it, value)| names.sample(*it, value)).collect()
        });
        hot(
            item,
            "sample(key: &Key; event: &Event; sample: &mut Sample) -> Outcome",
            body.into_iter().chain(["Ok(())".into()]),
        );

        let value = |(at, Variable { ty, .. }): (usize, &Variable)| match ty {
            Type::Float => Code::place(format!("Float::literal(f64::from_bits(values[{at}] as u64))"), ty),
            _ => Code::place(format!("values[{at}]"), ty),
        };
        self.registers = window.values.iter().enumerate().map(value).collect();
        let body = [
            block(&format!("if {}", self.expr(&window.condition).tight()), ["return Ok(None);"]),
            format!("Ok(Some(if is_shown {{ {} }} else {{ String::new() }}))", self.message(&window.message)),
        ];
        hot(
            item,
            "judge(key: &Key; bound: &Bound; values: &[i64]; now: i64; is_shown: bool) -> Outcome<Option<String>>",
            body,
        );
    }

    fn sample(&mut self, aggregate: Aggregate, value: &Expr) -> String {
        let code = self.expr(value);
        match value.ty {
            Type::Str => format!("sample.text({});", code.borrowed()),
            _ if aggregate == Aggregate::Distinct => format!("sample.text(&({} as i64).to_le_bytes());", code.tight()),
            Type::Float => format!("sample.float({})?;", code.text),
            _ => format!("sample.int({});", code.text),
        }
    }
}
