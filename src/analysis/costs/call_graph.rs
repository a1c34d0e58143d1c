//! Totals from a capture that has calls and no stacks, where recursion would count a cost at every depth.

use crate::model::profile::{Edge, Profile};

/// Each function's cost with its callees, given that without them.
pub fn totals(profile: &Profile, edges: &[Edge], own: &[f64]) -> Vec<f64> {
    let ends = |edge: &Edge| (profile[edge.call_site].function.index(), edge.callee.index());
    let cycle_of = cycles(own.len(), edges.iter().map(ends));
    let (mut totals, mut of_cycle) = (own.to_vec(), vec![0.0; own.len()]);
    own.iter().zip(&cycle_of).for_each(|(cost, &cycle)| of_cycle[cycle] += cost);
    for (edge, (caller, callee)) in edges.iter().map(|edge| (edge, ends(edge))).filter(|(_, (from, to))| from != to) {
        totals[caller] += edge.weight;
        totals[callee] -= if edge.reenters { edge.weight } else { 0.0 };
        of_cycle[cycle_of[caller]] += if cycle_of[caller] == cycle_of[callee] { 0.0 } else { edge.weight };
    }
    // Only Callgrind says which calls reenter. Elsewhere, no function costs more than its whole cycle.
    totals.iter().zip(&cycle_of).map(|(total, &cycle)| total.min(of_cycle[cycle])).collect()
}

/// For each function, one that stands for all that it both calls and is called by, however indirectly.
fn cycles(count: usize, calls: impl Iterator<Item = (usize, usize)>) -> Vec<usize> {
    let (mut callees, mut callers) = (vec![Vec::new(); count], vec![Vec::new(); count]);
    for (caller, callee) in calls {
        callees[caller].push(callee);
        callers[callee].push(caller);
    }
    // Kosaraju's two passes.
    let (mut finished, mut is_seen) = (Vec::new(), vec![false; count]);
    for start in 0..count {
        let mut path = Vec::from_iter((!std::mem::replace(&mut is_seen[start], true)).then_some(start));
        while let Some(&function) = path.last() {
            match callees[function].pop() {
                Some(next) => path.extend((!std::mem::replace(&mut is_seen[next], true)).then_some(next)),
                None => finished.extend(path.pop()),
            }
        }
    }
    let mut cycle_of = vec![usize::MAX; count];
    for &first in finished.iter().rev() {
        let mut pending = vec![first];
        while let Some(function) = pending.pop() {
            if cycle_of[function] == usize::MAX {
                cycle_of[function] = first;
                pending.append(&mut callers[function]);
            }
        }
    }
    cycle_of
}
