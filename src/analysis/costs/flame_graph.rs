//! The call tree that a flame graph draws.

use rustc_hash::FxHashMap;

use super::call_tree::{Branch, CallTree};
use super::lines::OwnCode;
use super::{Amounts, Costs, Tally};
use crate::model::profile::{CALLS, Calls, FunctionId, Profile, SourceLine};

/// About a quarter of a pixel, so that a zoom still has something to reveal.
pub const NARROWEST_SHARE: f64 = 0.0002;
pub const DEEPEST: usize = 200;
pub const MOST_FRAMES: usize = 4000;
pub const APPORTIONED: &str = "The capture has calls and no whole stacks. Where a function has several callers, \
    what lies below it is shared out in proportion, which is an estimate.";

/// By function: whether any of its own lines is the user's.
pub fn users_functions(profile: &Profile, is_own: &[bool]) -> Vec<bool> {
    let mut is_users = vec![false; profile.functions.len()];
    for (function, line) in profile.locations.iter().flat_map(|location| location.frames()) {
        is_users[function.index()] |= line.is_some_and(|line| is_own[line.file.index()]);
    }
    is_users
}

fn has_costly_calls(costs: &Costs<'_>) -> bool {
    costs.profile.calls == Calls::Edges && costs.series.metric.name != CALLS && !costs.series.edges.is_empty()
}

pub fn tree(costs: &Costs<'_>) -> CallTree {
    if has_costly_calls(costs) { apportioned(costs, &|_| false) } else { costs.tree() }
}

/// `is_own` is by file. `None` if the capture does not say who calls whom.
pub fn with_lines(costs: &Costs<'_>, is_own: &[bool]) -> Option<CallTree> {
    let profile = costs.profile;
    if !profile.calls.has_stacks() {
        return has_costly_calls(costs).then(|| apportioned(costs, &|line| is_own[line.file.index()]));
    }
    let (mut tree, branch_of) = CallTree::with_inlined(profile, costs.leaves(), |line| is_own[line.file.index()]);
    let own = OwnCode::new(profile, is_own);
    let (mut by_line, mut totals) = (Tally::default(), vec![0.0; profile.nodes.len()]);
    for (leaf, cost) in costs.leaves() {
        totals[leaf.index()] = cost;
        own.charged(costs, leaf).into_iter().for_each(|at| by_line.add((branch_of[leaf.index()], at.line), cost));
    }
    for node in profile.node_ids().rev() {
        let total = totals[node.index()];
        if let Some(parent) = profile[node].parent.filter(|_| total != 0.0) {
            totals[parent.index()] += total;
            if let Some(call) = own.on_stack(parent, profile[parent].location) {
                by_line.add((branch_of[parent.index()], call.line), total);
            }
        }
    }
    for (branch, line) in by_line.largest_of_each() {
        tree.branches[branch].line = Some(line);
    }
    Some(tree)
}

/// What one function spends on another, or on itself if there is none, at one line.
type Spending = ((Option<FunctionId>, Option<SourceLine>), f64);

/// From calls alone: each function's cost on a path is divided as its cost over the whole run is.
fn apportioned(costs: &Costs<'_>, is_own: &dyn Fn(SourceLine) -> bool) -> CallTree {
    let profile = costs.profile;
    let mut spent: FxHashMap<FunctionId, Tally<_>> = FxHashMap::default();
    let mut uncalled: Tally<FunctionId> = costs.functions().iter().map(|row| (row.function, row.total)).collect();
    let own_costs = costs.leaves().map(|(leaf, cost)| (profile[leaf].location, None, cost));
    let calls = costs.series.edges.iter().map(|edge| (edge.call_site, Some(edge.callee), edge.weight));
    for (location, callee, cost) in own_costs.chain(calls).filter(|(.., cost)| *cost > 0.0) {
        let (location, function) = (&profile[location], profile[location].function);
        let line = location.frames().filter_map(|(_, line)| line).find(|&line| is_own(line));
        if callee != Some(function) {
            spent.entry(function).or_default().add((callee, line), cost);
            callee.into_iter().for_each(|callee| uncalled.add(callee, -cost));
        }
    }
    let spent: FxHashMap<FunctionId, Vec<Spending>> = spent.into_iter().map(|(key, it)| (key, it.ranked())).collect();
    let roots: Vec<_> = uncalled.ranked().into_iter().filter(|(_, cost)| *cost > 0.0).collect();
    let scale = (costs.total / roots.iter().map(|(_, cost)| cost).sum::<f64>()).min(1.0);
    let branch = |function, parent, cost, line| Branch { function, parent, own: cost, total: cost, line };
    let mut branches = Vec::from_iter(roots.into_iter().map(|(root, cost)| branch(root, None, cost * scale, None)));
    let mut next = 0;
    while let Some(&Branch { function, total, line: called_from, .. }) = branches.get(next) {
        let path: Vec<FunctionId> =
            std::iter::successors(Some(next), |&at| branches[at].parent).map(|at| branches[at].function).collect();
        // The cost of a call back into the path is already in it.
        let is_new = |((callee, _), _): &&Spending| callee.is_none_or(|callee| !path.contains(&callee));
        let parts = || spent.get(&function).into_iter().flatten().filter(is_new);
        let line = parts().find_map(|((_, line), _)| *line).or(called_from);
        let scale = total / parts().map(|(_, cost)| cost).sum::<f64>();
        let callees = parts().filter_map(|((callee, _), cost)| Some(((*callee)?, cost * scale)));
        let is_drawn = |(_, cost): &(FunctionId, f64)| *cost >= costs.total * NARROWEST_SHARE && path.len() < DEEPEST;
        for (callee, cost) in callees.ranked().into_iter().take_while(is_drawn) {
            let call = parts().find(|((called, _), _)| *called == Some(callee)).and_then(|((_, line), _)| *line);
            branches.push(branch(callee, Some(next), cost, call.or(called_from)));
            branches[next].own -= cost;
        }
        branches[next].line = line;
        next += 1;
    }
    CallTree { branches }
}

/// The cost at or under each of the user's lines, counting a line once on a stack.
pub fn line_totals(costs: &Costs<'_>, is_own: &[bool]) -> FxHashMap<SourceLine, f64> {
    let profile = costs.profile;
    let (mut totals, mut children) = (vec![0.0; profile.nodes.len()], vec![Vec::new(); profile.nodes.len()]);
    let mut pending = Vec::new();
    costs.leaves().for_each(|(leaf, cost)| totals[leaf.index()] = cost);
    for node in profile.node_ids().rev() {
        match profile[node].parent {
            _ if totals[node.index()] == 0.0 => {}
            Some(parent) => {
                totals[parent.index()] += totals[node.index()];
                children[parent.index()].push(node);
            }
            None => pending.push((node, true)),
        }
    }
    let (mut by_line, mut open) = (FxHashMap::<SourceLine, f64>::default(), FxHashMap::<SourceLine, i32>::default());
    while let Some((node, is_entered)) = pending.pop() {
        let lines = profile[profile[node].location].frames().filter_map(|(_, line)| line);
        for line in lines.filter(|line| is_own[line.file.index()]) {
            let frames = open.entry(line).or_default();
            *frames += if is_entered { 1 } else { -1 };
            if is_entered && *frames == 1 {
                *by_line.entry(line).or_default() += totals[node.index()];
            }
        }
        if is_entered {
            pending.push((node, false));
            pending.extend(children[node.index()].iter().map(|&child| (child, true)));
        }
    }
    by_line
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::builder::profile_of;

    #[test]
    fn a_frame_has_its_costliest_line_and_a_library_has_its_callers() {
        let profile =
            profile_of(&["main@a.c:9;f@a.c:3;f@a.c:3;copy@lib.c:1 6", "main@a.c:9;f@a.c:4 2", "main@a.c:10 1"]);
        let (costs, is_own) =
            (Costs::new(&profile, &profile.series[0]), Vec::from_iter(profile.files.iter().map(|it| it == "a.c")));
        let tree = with_lines(&costs, &is_own).unwrap();
        let lines: Vec<_> =
            tree.walk(0.0).iter().map(|(_, it)| (&*profile[it.function].name, it.line.unwrap().line)).collect();
        assert_eq!(lines, [("main", 9), ("f", 3), ("f", 3), ("copy", 3)]);
        let totals: std::collections::BTreeMap<_, _> =
            line_totals(&costs, &is_own).into_iter().map(|(at, cost)| (at.line, cost / 1e6)).collect();
        assert_eq!(Vec::from_iter(totals), [(3, 6.0), (4, 2.0), (9, 8.0), (10, 1.0)]);
    }
}
