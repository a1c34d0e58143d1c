//! Puts the cost of some stacks on the user's frames.

use super::rule::{Advice, Evidence, Kind, Remedy, whole_percent};
use crate::analysis::costs::Amounts;
use crate::analysis::names::matching::only_starts_the_program;
use crate::analysis::time::own_tree::parts::{Charge, Spot};
use crate::model::profile::{FunctionKind, NodeId};

pub const SMALLEST_SHARE: f64 = 0.15;
/// Of a cause's cost. A place with less is not worth a mention.
const LEAST_PART: f64 = 0.1;
const MOSTLY: f64 = 0.6;
/// Part of what a function costs is charged to the lines that call it.
const WITH_ITS_CALLS: f64 = 1.03;

/// The cost of these stacks, by the frame that answers for it.
pub fn spots(evidence: &Evidence<'_>, stacks: &[bool], place: impl Fn(&Charge) -> Spot) -> Vec<(Spot, f64)> {
    let charges = evidence.tree.charges.iter().filter(|it| it.leaf.is_some_and(|leaf| stacks[leaf.index()]));
    charges.map(|charge| (place(charge), charge.cost)).ranked()
}

/// Where a cause is spread over the callees of one function, and is most of what that does, it is that function's.
pub fn gathered(evidence: &Evidence<'_>, spots: Vec<(Spot, f64)>) -> Vec<(Spot, f64)> {
    let tree = evidence.tree;
    let Some((first, most)) = spots.iter().map(|&(spot, cost)| (spot.branch, cost)).largest() else { return spots };
    let Some(caller) = tree.branches[first].caller.map(|it| it.branch) else { return spots };
    let at_caller = |spot: Spot| tree.outwards(spot).find(|it| it.branch == caller);
    let under: f64 = spots.iter().filter(|(spot, _)| at_caller(*spot).is_some()).map(|(_, cost)| cost).sum();
    if !tree.branches[caller].is_repeated || under < (most / MOSTLY).max(MOSTLY * tree.branches[caller].total) {
        return spots;
    }
    spots.into_iter().map(|(spot, cost)| (at_caller(spot).unwrap_or(spot), cost)).ranked()
}

/// Advice on the cost of `stacks`, if that is large enough. `what` ends the sentence "40% of the profile is".
pub fn on_stacks(evidence: &Evidence<'_>, kind: Kind, stacks: Vec<bool>, what: &str, remedy: Remedy) -> Option<Advice> {
    let spots = spots(evidence, &stacks, |charge| evidence.tree.beyond_protocols(charge.blamed));
    at_spots(evidence, kind, stacks, &spots, what, remedy).filter(|advice| advice.share >= SMALLEST_SHARE)
}

/// At the costliest line of the function that has the most of `spots`.
pub fn at_spots(
    evidence: &Evidence<'_>,
    kind: Kind,
    stacks: Vec<bool>,
    spots: &[(Spot, f64)],
    what: &str,
    remedy: Remedy,
) -> Option<Advice> {
    let (costs, tree) = (evidence.costs, evidence.tree);
    let cost = costs.sum_where(|node| stacks[node.index()]);
    let routine_of = |spot: &Spot| tree.branches[spot.branch].routine;
    let routines = spots.iter().map(|(spot, cost)| (routine_of(spot), *cost)).ranked();
    let lines = spots.iter().map(|(spot, cost)| ((routine_of(spot), spot.line), *cost)).ranked();
    let listed = lines.iter().take(3).filter(|(_, part)| *part >= LEAST_PART * cost).filter_map(|((_, line), part)| {
        Some(format!("{} from {}", whole_percent(costs.share(*part)), (evidence.place)((*line)?)))
    });
    let listed = listed.collect::<Vec<_>>().join(", ");
    let colon = if listed.is_empty() { "" } else { ": " };
    let text = format!("{} of the profile is {what}{colon}{listed}.", whole_percent(costs.share(cost)));
    let Some(&(first, _)) = routines.first().filter(|_| cost > 0.0) else {
        let named = |leaf: NodeId| {
            Some(evidence.own.nearest_function(leaf)).filter(|&it| costs.profile[it].kind == FunctionKind::Named)
        };
        let leaves = costs.leaves().filter(|(leaf, _)| stacks[leaf.index()]);
        let (function, _) = leaves.filter_map(|(leaf, cost)| Some((named(leaf)?, cost))).largest()?;
        return Some(Advice { stacks, ..Advice::new(kind, function, costs.share(cost), text, remedy) });
    };
    let place = |&(routine, cost): &(usize, f64)| {
        let (place, _) = lines.iter().find(|((it, _), _)| *it == routine)?;
        Some((spots.iter().find(|(spot, _)| (routine_of(spot), spot.line) == *place)?.0, costs.share(cost)))
    };
    let spots: Vec<(Spot, f64)> = routines.iter().take(3).filter_map(place).collect();
    // `main` has the whole program under it, which no cure removes.
    let starts = only_starts_the_program(&tree.names[tree.routines[first].function.index()].path);
    let involved = if starts { vec![] } else { vec![first] };
    let (is_under, at_the_line) = (tree.under(&involved), spots.first()?.0);
    let is_there =
        |node: NodeId| tree.spot_at(node).is_some_and(|spot| tree.outwards(spot).any(|it| it == at_the_line));
    let reach = costs.sum_where(|node| stacks[node.index()] || is_under[node.index()] || is_there(node));
    let advice = Advice::new(kind, tree.routines[first].function, costs.share(cost), text, remedy);
    Some(Advice {
        line: spots.first()?.0.line,
        spots,
        reach: costs.share(reach.max(tree.cost_under(&involved))) * WITH_ITS_CALLS,
        stacks,
        ..advice
    })
}
