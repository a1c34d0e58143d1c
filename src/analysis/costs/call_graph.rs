//! Totals from a capture that has calls and no stacks, where recursion would count a cost at every depth.

use petgraph::algo::kosaraju_scc;
use petgraph::graph::DiGraph;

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
    let graph = DiGraph::<(), (), usize>::from_edges(calls);
    let mut cycle_of = Vec::from_iter(0..count);
    // Unlike Tarjan's, this one does not recurse.
    for cycle in kosaraju_scc(&graph) {
        cycle.iter().for_each(|function| cycle_of[function.index()] = cycle[0].index());
    }
    cycle_of
}
