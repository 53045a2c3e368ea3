//! The queues that have been too full for some step. A verdict covers only the runs that fit in them.

use std::collections::BTreeMap;

/// By the name of the receiving process, with the size that it declares.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct FullQueues(pub BTreeMap<String, Option<usize>>);

impl FullQueues {
    pub fn add(&mut self, more: &Self) {
        self.0.extend(more.0.clone());
    }

    /// Whether runs were left out for a bound that nobody has chosen.
    pub fn has_undeclared(&self) -> bool {
        self.0.values().any(Option::is_none)
    }

    /// Names those without a declared size, and says what to do.
    pub fn undeclared(&self) -> Option<String> {
        let names: Vec<&str> = self.0.iter().filter(|queue| queue.1.is_none()).map(|queue| &**queue.0).collect();
        let advice = "write `queue N`, or `queue 1` to accept the default";
        (!names.is_empty()).then(|| {
            format!(
                "no size is declared for the queues of {}, and a full one held a step back; {advice}",
                names.join(", ")
            )
        })
    }

    pub fn notes(&self) -> impl Iterator<Item = (&'static str, String)> {
        let declared: Vec<String> =
            self.0.iter().filter_map(|(name, size)| Some(format!("{name} (queue {})", (*size)?))).collect();
        let declared =
            (!declared.is_empty()).then(|| format!("{}; longer ones would allow more runs", declared.join(", ")));
        declared.map(|note| ("full queues", note)).into_iter().chain(self.undeclared().map(|note| ("incomplete", note)))
    }
}
