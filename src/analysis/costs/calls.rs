//! Who calls a function, and whom it calls.

use rustc_hash::FxHashMap;

use super::{Costs, Tally};
use crate::model::profile::{CALLS, FunctionId, LocationId, NodeId, Profile, SourceLine};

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
    /// For a caller that mostly runs under the function itself: the frames from the outer call to the inner one.
    pub way: Vec<FunctionId>,
}

/// Ranked by cost. On a recursive stack, callees are those of the innermost frame, and each different caller counts
/// once.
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
    let call_into = |node: NodeId| {
        let site = profile[profile[node].parent?].location;
        other_end(site, profile.function_at(node)).filter(|&other| other != function).map(|other| (other, site))
    };
    let mut ways = FxHashMap::default();
    if direction == Direction::Callers {
        let mut by_call = Tally::default();
        for (node, weight) in first_calls(costs, |node| Some(call_into(node)?.0)) {
            let Some((caller, site)) = call_into(node) else { continue };
            by_site.add((caller, site), weight);
            by_call.add((caller, way_into(profile, node)), weight);
        }
        ways.extend(by_call.largest_of_each());
    } else {
        let last_call = profile.down_stacks(|node, outer: Option<Option<(FunctionId, LocationId)>>| {
            call_into(node).or(outer?).filter(|_| profile.function_at(node) != function)
        });
        for (leaf, weight) in costs.leaves() {
            last_call[leaf.index()].into_iter().for_each(|key| by_site.add(key, weight));
        }
    }
    let row = |((function, site), cost): ((FunctionId, LocationId), f64)| Neighbour {
        function,
        cost,
        calls: calls.get(&function).copied(),
        site: profile[site].source,
        way: ways.remove(&function).unwrap_or_default(),
    };
    let mut rows: Vec<Neighbour> = by_site.ranked_by(|&(other, _)| other).into_iter().map(row).collect();
    rows.sort_by(|a, b| b.cost.total_cmp(&a.cost).then(b.way.is_empty().cmp(&a.way.is_empty())));
    rows
}

/// Each node that has a `caller` which no node before it on its stack has, with all the cost under it.
fn first_calls(costs: &Costs<'_>, caller: impl Fn(NodeId) -> Option<FunctionId>) -> Vec<(NodeId, f64)> {
    // A stack's calls form a list, from the inside out. It is no longer than the number of callers.
    let mut calls: Vec<(NodeId, Option<usize>)> = Vec::new();
    let last_call = costs.profile.down_stacks(|node, outer: Option<Option<usize>>| {
        let (outer, here) = (outer.flatten(), caller(node));
        let mut earlier = std::iter::successors(outer, |&call| calls[call].1);
        if here.is_none() || earlier.any(|call| caller(calls[call].0) == here) {
            return outer;
        }
        calls.push((node, outer));
        Some(calls.len() - 1)
    });
    let mut totals = vec![0.0; calls.len()];
    for (leaf, weight) in costs.leaves() {
        std::iter::successors(last_call[leaf.index()], |&call| calls[call].1).for_each(|call| totals[call] += weight);
    }
    calls.into_iter().map(|(node, _)| node).zip(totals).filter(|(_, total)| *total != 0.0).collect()
}

/// From the nearest outer frame of the node's function to the node. Empty if there is none.
fn way_into(profile: &Profile, node: NodeId) -> Vec<FunctionId> {
    let outwards = || profile.stack(node).map(|it| profile.function_at(it));
    let length = outwards().skip(1).position(|it| it == profile.function_at(node)).map_or(0, |between| between + 2);
    let mut way: Vec<FunctionId> = outwards().take(length).collect();
    way.reverse();
    way.dedup();
    way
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
        let profile = profile_of(&["main;f;g;f;h 3", "main;f;g;f;g;f 2", "main;k;f;g 1"]);
        let costs = Costs::new(&profile, &profile.series[0]);
        let named = |direction| {
            let rows = neighbours(&costs, FunctionId::at(1), direction);
            rows.iter().map(|row| (&*profile[row.function].name, row.cost / 1e6)).collect::<Vec<_>>()
        };
        assert_eq!(named(Direction::Callers), [("main", 5.0), ("g", 5.0), ("k", 1.0)]);
        assert_eq!(named(Direction::Callees), [("h", 3.0), ("g", 1.0)]);
    }
}
