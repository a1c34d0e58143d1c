//! Who calls a function, and whom it calls.

use rustc_hash::FxHashMap;

use super::{Costs, Tally};
use crate::model::profile::{CALLS, FunctionId, LocationId, SourceLine};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Direction {
    Callers,
    Callees,
}

pub struct Neighbour {
    pub function: FunctionId,
    /// What passes through these calls, with all that they call.
    pub cost: f64,
    /// Where the capture counts them.
    pub calls: Option<u64>,
    /// The costliest call site.
    pub site: Option<SourceLine>,
}

/// Ranked by cost. On a recursive stack, callers are those of the outermost frame and callees those of the
/// innermost, so that nothing counts twice.
pub fn neighbours(costs: &Costs<'_>, function: FunctionId, direction: Direction) -> Vec<Neighbour> {
    let profile = costs.profile;
    let mut by_site: Tally<(FunctionId, LocationId)> = Tally::default();
    let mut calls: FxHashMap<FunctionId, u64> = FxHashMap::default();
    let other_end = |site: LocationId, callee: FunctionId| match (direction, profile[site].function) {
        (Direction::Callers, caller) => (callee == function).then_some(caller),
        (Direction::Callees, caller) => (caller == function).then_some(callee),
    };
    for edge in &costs.series.edges {
        if let Some(other) = other_end(edge.call_site, edge.callee) {
            let is_counted_already = other == function || (edge.reenters && direction == Direction::Callers);
            by_site.add((other, edge.call_site), if is_counted_already { 0.0 } else { edge.weight });
            *calls.entry(other).or_default() += edge.calls;
        }
    }
    let crossing = profile.down_stacks(|node, outer: Option<Option<(FunctionId, LocationId)>>| {
        let (site, callee) = (profile[profile[node].parent?].location, profile.function_at(node));
        let here = other_end(site, callee).filter(|&other| other != function).map(|other| (other, site));
        match direction {
            Direction::Callers => outer?.or(here),
            Direction::Callees => here.or(outer?).filter(|_| callee != function),
        }
    });
    for (leaf, weight) in costs.leaves() {
        crossing[leaf.index()].into_iter().for_each(|key| by_site.add(key, weight));
    }
    let row = |((function, site), cost): ((FunctionId, LocationId), f64)| Neighbour {
        function,
        cost,
        calls: calls.get(&function).copied(),
        site: profile[site].source,
    };
    by_site.ranked_by(|&(other, _)| other).into_iter().map(row).collect()
}

/// How often each function was called, where the capture says.
pub fn calls_by_function(costs: &Costs<'_>) -> Vec<Option<u64>> {
    let profile = costs.profile;
    let mut calls = vec![None; profile.functions.len()];
    let mut add = |function: FunctionId, count: u64| {
        let sum = calls[function.index()].get_or_insert(0u64);
        *sum = sum.saturating_add(count);
    };
    match profile.series.iter().find(|series| series.metric.name == CALLS) {
        Some(series) => series.samples.iter().for_each(|it| add(profile.function_at(it.node), it.weight as u64)),
        None => costs.series.edges.iter().for_each(|edge| add(edge.callee, edge.calls)),
    }
    calls
}

/// How often the marked functions were called, in a capture that counts calls.
pub fn call_count(costs: &Costs<'_>, marked: &[bool]) -> u64 {
    let counts = calls_by_function(costs).into_iter().zip(marked);
    counts.filter_map(|(calls, &is_marked)| calls.filter(|_| is_marked)).fold(0, u64::saturating_add)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::builder::profile_of;

    #[test]
    fn a_recursive_stack_counts_once() {
        let profile = profile_of(&["main;f;g;f;h 3", "main;f;g;f 2", "main;k;f;g 1"]);
        let costs = Costs::new(&profile, &profile.series[0]);
        let named = |direction| {
            let rows = neighbours(&costs, FunctionId::at(1), direction);
            rows.iter().map(|row| (&*profile[row.function].name, row.cost / 1e6)).collect::<Vec<_>>()
        };
        assert_eq!(named(Direction::Callers), [("main", 5.0), ("k", 1.0)]);
        assert_eq!(named(Direction::Callees), [("h", 3.0), ("g", 1.0)]);
    }
}
