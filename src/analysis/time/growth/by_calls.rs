//! Calls that grow faster than the input, at the nearest caller whose own calls do not. No noise can make or hide these.

use itertools::Itertools;

use super::pair::{Both, Pair, Rise, SMALLEST_SHARE, STEEPEST, sum};
use crate::analysis::costs::Tally;
use crate::analysis::time::calls::CallCounts;
use crate::analysis::time::own_tree::OwnTree;
use crate::analysis::time::own_tree::parts::Spot;
use crate::model::profile::FunctionId;

/// Fewer calls than this may grow by any factor, as a program's set-up decides them.
const FEWEST_CALLS: f64 = 200.0;
/// Counts are of all of a function's paths, and one with less of its cost may not be the one that grows.
const MAIN_PATH: f64 = 0.3;

/// A counted function, on one of its main paths.
struct Callee {
    function: FunctionId,
    calls: Both,
    caller: Spot,
    /// `None` for a library's function.
    branch: Option<usize>,
    cost: f64,
}

/// `calls` are by routine, and `own` is the cost that each branch answers for.
pub fn rises(
    tree: &OwnTree<'_>,
    pair: &Pair<'_>,
    calls: &[Option<Both>],
    counts: [&CallCounts; 2],
    own: &[Both],
) -> Vec<Rise> {
    let calls_of = |branch: usize| calls[tree.branches[branch].routine];
    let exponent = |[small, large]: Both| (large / small).ln() / pair.ratio().ln();
    let grows = |both: &Both| both[1] >= FEWEST_CALLS && both[1] / both[0] >= pair.ratio() * pair.threshold();
    let is_growing =
        |it: &Callee| tree.costs.share(it.cost) >= SMALLEST_SHARE && grows(&it.calls) && exponent(it.calls) < STEEPEST;
    let all = own_callees(tree, calls).into_iter().chain(library_callees(tree, counts));
    let mut rises: Vec<Rise> = Vec::new();
    for callee in all.filter(is_growing).sorted_by(|a, b| b.cost.total_cmp(&a.cost)) {
        let is_new = rises.iter().all(|it| !it.members[callee.branch.unwrap_or(callee.caller.branch)]);
        let is_steady = |spot: &Spot| calls_of(spot.branch).is_some_and(|it| !grows(&it));
        let Some(steady) = tree.outwards(callee.caller).find(is_steady).filter(|_| is_new) else { continue };
        let between = || tree.outwards(callee.caller).take_while(|it| *it != steady);
        // Of the callers that were not counted, a loop is the likeliest to multiply the calls.
        let looping = between().filter(|&it| calls_of(it.branch).is_none() && tree.loops_around(it) > 0);
        let entrance = looping.last().filter(|_| tree.loops_around(steady) < 2).unwrap_or(steady);
        let spot = callee.branch.map_or(entrance, |walk| beyond_entrance(tree, entrance, walk));
        let is_member = |member: usize| {
            tree.outwards(Spot { branch: member, line: None }).any(|it| Some(it.branch) == callee.branch)
                || [spot.branch, entrance.branch].contains(&member)
                || (callee.branch.is_none() && member == callee.caller.branch)
        };
        let position =
            rises.iter().position(|it| tree.branches[it.spot.branch].routine == tree.branches[spot.branch].routine);
        let position = position.unwrap_or_else(|| {
            let (members, calls) = (vec![false; own.len()], Some((callee.function, callee.calls)));
            rises.push(Rise { spot, costs: [0.0; 2], exponent: exponent(callee.calls), members, calls });
            rises.len() - 1
        });
        let Rise { members, costs, .. } = &mut rises[position];
        members.iter_mut().enumerate().for_each(|(member, flag)| *flag |= is_member(member));
        *costs = sum(own.iter().zip(&*members).filter(|it| *it.1).map(|it| *it.0));
    }
    rises
}

/// A function beside a walk that only starts it, with no loop of its own, is a part of that walk.
fn beyond_entrance(tree: &OwnTree<'_>, spot: Spot, walk: usize) -> Spot {
    let is_entrance = |it: &Spot| {
        let has_a_caller = tree.branches[it.branch].caller.is_some_and(|it| tree.branches[it.branch].is_repeated);
        let has_no_loop = tree.body(it.branch).is_some_and(|body| !body.may_loop());
        has_a_caller && has_no_loop && tree.routine(it.branch).file == tree.routine(walk).file
    };
    let is_direct = tree.branches[walk].caller == Some(spot);
    tree.branches[spot.branch].caller.filter(|_| is_direct && is_entrance(&spot)).unwrap_or(spot)
}

fn own_callees(tree: &OwnTree<'_>, calls: &[Option<Both>]) -> Vec<Callee> {
    let callee = |index: usize| {
        let (branch, routine) = (&tree.branches[index], tree.routine(index));
        let (calls, caller, cost) = (calls[branch.routine]?, branch.caller?, branch.total);
        let callee = Callee { function: routine.function, calls, caller, branch: Some(index), cost };
        (cost >= MAIN_PATH * routine.total).then_some(callee)
    };
    (0..tree.branches.len()).filter_map(callee).collect()
}

/// Those that are most of the cost of the user's frame above them, as a rise takes in all of that.
fn library_callees(tree: &OwnTree<'_>, counts: [&CallCounts; 2]) -> Vec<Callee> {
    let profile = tree.costs.profile;
    let (mut by_line, mut by_branch) = (Tally::default(), vec![0.0; tree.branches.len()]);
    for charge in tree.charges.iter().filter(|_| !counts[0].calls.is_empty()) {
        let frames =
            charge.leaf.into_iter().flat_map(|leaf| profile.stack(leaf)).map(|it| &profile[profile[it].location]);
        let foreign = frames.take_while(|it| it.frames().all(|(it, at)| tree.routine_at(it, at).is_none()));
        foreign.map(|it| it.function).unique().for_each(|it| by_line.add((charge.spent, it), charge.cost));
        by_branch[charge.spent.branch] += charge.cost;
    }
    let totals = tree.costs.tree().totals(profile.functions.len());
    let callee = |((caller, function), cost): ((Spot, FunctionId), f64)| {
        let calls = [counts[0].of_function(function)? as f64, counts[1].of_function(function)? as f64];
        let is_main = cost >= MAIN_PATH * totals[function.index()] && cost > 0.5 * by_branch[caller.branch];
        is_main.then_some(Callee { function, calls, caller, branch: None, cost })
    };
    by_line.ranked().into_iter().filter_map(callee).collect()
}
