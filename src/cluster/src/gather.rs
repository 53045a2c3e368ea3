//! Merges what the shards have found in one log.

use tracemon_runtime::check::Summary;
pub use tracemon_runtime::check::cluster::Ordered;
use tracemon_runtime::check::cluster::in_order;

use crate::Plan;
use crate::reduce::{Findings, Start, Totals};
use crate::wire::Damaged;

/// The result for one log.
pub struct Gathered {
    pub summary: Summary,
    pub findings: Vec<Ordered>,
    pub starts: Vec<Start>,
}

/// `totals` are those of all shards for a log with this number of `ranges`. `batches` are all of its findings if `is_complete`, and
/// otherwise the first of each shard.
pub fn log(
    plan: &Plan,
    ranges: usize,
    mut totals: Vec<Totals>,
    mut batches: Vec<Findings>,
    is_complete: bool,
) -> Result<Gathered, Damaged> {
    totals.sort_by_key(|it| it.shard);
    let has_all = |it: &Totals| it.ranges == ranges || it.summary.is_cut_short;
    if !totals.iter().map(|it| it.shard).eq(0..plan.shards) || !totals.iter().all(has_all) {
        return Err(Damaged);
    }
    let Totals { mut summary, starts, .. } = totals.remove(0);
    for other in totals {
        summary.errors += other.summary.errors;
        for (sum, own) in summary.tallies.iter_mut().zip(other.summary.tallies) {
            (sum.violations, sum.pending) = (sum.violations + own.violations, sum.pending + own.pending);
            (sum.exercised, sum.is_affected) = (sum.exercised || own.exercised, sum.is_affected || own.is_affected);
        }
    }

    batches.sort_by_key(|it| (it.shard, it.before));
    let placed: Vec<_> = batches.into_iter().flat_map(|batch| batch.all).map(|finding| finding.0).collect();
    let count = placed.len() as u64;
    if is_complete && count != findings_in(&summary) {
        return Err(Damaged);
    }
    let groups = plan.program.groups();
    let groups: Vec<usize> = groups.iter().enumerate().flat_map(|(at, it)| it.rules.clone().map(move |_| at)).collect();
    let findings = in_order(placed, &groups);
    // Several shards can meet the same fault at one moment, and it counts once.
    summary.errors -= count - findings.len() as u64;
    Ok(Gathered { summary, findings, starts })
}

/// How many violations and errors `summary` has counted.
pub fn findings_in(summary: &Summary) -> u64 {
    summary.errors + summary.tallies.iter().map(|tally| tally.violations).sum::<u64>()
}
