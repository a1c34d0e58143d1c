//! Time that rises faster than the input, at the function where the extra factor arises.

use super::pair::{Both, DEVIATIONS, Pair, Rise, sum};
use crate::analysis::costs::Amounts;
use crate::analysis::time::own_tree::OwnTree;
use crate::analysis::time::own_tree::blame::MULTIPLIES;
use crate::analysis::time::own_tree::parts::Spot;

/// A function that spends this part of its cost in its own code does nothing but go through its data.
const ONLY_WALKS: f64 = 0.9;

/// Callees are judged before their callers, and what does not rise in them is judged again there.
pub fn rises(tree: &OwnTree<'_>, pair: &Pair<'_>, calls: &[Option<Both>], own: &[Both]) -> Vec<Rise> {
    let (mut depths, mut branches_of) = (Vec::<usize>::new(), vec![Vec::new(); tree.routines.len()]);
    for (index, branch) in tree.branches.iter().enumerate() {
        depths.push(branch.caller.map_or(0, |caller| depths[caller.branch] + 1));
        branches_of[branch.routine].push(index);
    }
    branches_of.sort_by_cached_key(|branches| std::cmp::Reverse(branches.iter().map(|&it| depths[it]).max()));
    let mut held: Vec<Vec<usize>> = (0..own.len()).map(|branch| vec![branch]).collect();
    let mut is_judged = vec![false; own.len()];
    let mut found: Vec<(Spot, Vec<usize>)> = Vec::new();
    let cost_of = |members: &[usize]| sum(members.iter().map(|&member| own[member]));
    for branches in &branches_of {
        branches.iter().for_each(|&branch| is_judged[branch] = true);
        let all: Vec<usize> = branches.iter().flat_map(|&branch| held[branch].clone()).collect();
        let Some(members) = [all, branches.clone()].into_iter().find(|members| pair.rises(cost_of(members))) else {
            for &branch in branches {
                let mut outer = tree.outwards(Spot { branch, line: None });
                let members = std::mem::take(&mut held[branch]);
                outer.find(|spot| !is_judged[spot.branch]).into_iter().for_each(|it| held[it.branch].extend(&members));
            }
            continue;
        };
        let costliest = branches.iter().map(|&it| (it, cost_of(&held[it])[1])).largest();
        let Some(spot) = costliest.map(|(branch, _)| origin(tree, pair, own, branch, calls)) else {
            continue;
        };
        let routine = tree.branches[spot.branch].routine;
        match found.iter_mut().find(|(known, _)| tree.branches[known.branch].routine == routine) {
            Some((_, known)) => known.extend(members),
            None => found.push((spot, members)),
        }
    }
    let rise = |(spot, members): (Spot, Vec<usize>)| {
        let (costs, mut flags) = (cost_of(&members), vec![false; own.len()]);
        members.iter().for_each(|&member| flags[member] = true);
        Rise { spot, costs, exponent: pair.exponent(costs), members: flags, calls: None }
    };
    found.into_iter().map(rise).collect()
}

/// Where the extra factor arises. If a caller's own lines also run too often, it is the calls that multiply, and not
/// the cost of each. A function without a loop or a library call can only be called too often.
fn origin(tree: &OwnTree<'_>, pair: &Pair<'_>, own: &[Both], branch: usize, calls: &[Option<Both>]) -> Spot {
    let charges = || tree.charges.iter().filter(|charge| charge.blamed.branch == branch);
    let line = charges().map(|it| (it.blamed.line, it.cost)).largest().map(|(line, _)| line);
    let inner = Spot { branch, line: line.unwrap_or(tree.routine(branch).line) };
    let plain: f64 = charges().filter(|it| it.via.is_none() && it.spent == it.blamed).map(|it| it.cost).sum();
    // Its calls are known not to grow too fast, so the cost of each does. But where it only walks, and each call of
    // its caller makes more and more of them, a single one of those is already superlinear.
    if let Some(these) = calls[tree.branches[branch].routine] {
        let multiplies = |caller: &Spot| {
            let those = calls[tree.branches[caller.branch].routine].filter(|it| it[1] > 1.0);
            those.is_some_and(|it| these[1] / it[1] >= MULTIPLIES.max(pair.threshold() * these[0] / it[0]))
        };
        let only_walks = plain >= ONLY_WALKS * tree.branches[branch].total;
        return tree.branches[branch].caller.filter(|it| only_walks && multiplies(it)).unwrap_or(inner);
    }
    let is_bounded = tree.body(branch).is_some_and(|it| !it.may_loop()) && plain > 0.5 * tree.branches[branch].total;
    // Some instructions of an inlined loop are charged to its caller's lines, so those prove nothing.
    let shares_code = tree.routine(branch).is_inlined && tree.loops_around(inner) > 0;
    let callers = tree.outwards(inner).take_while(|_| !shares_code);
    let mut looping = callers
        .filter_map(|it| tree.branches[it.branch].caller)
        .filter(|&spot| tree.loops_around(spot) > 0 || tree.body(spot.branch).is_none());
    let multiplies = |spot: &Spot| {
        let deviations = if tree.loops_around(*spot) > 1 { 0.5 } else { DEVIATIONS };
        own[spot.branch][1] >= 8.0 * pair.one_sample() && pair.factor(own[spot.branch], deviations) >= pair.threshold()
    };
    let nearest = looping.next();
    let outermost = nearest.into_iter().chain(looping).filter(multiplies).last();
    outermost.or(nearest.filter(|_| is_bounded)).unwrap_or(inner)
}
