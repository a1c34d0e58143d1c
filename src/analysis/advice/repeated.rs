//! Sorting, compiling, parsing or constructing that is done again on each call. Samples cannot show that the result
//! is the same each time, so this is only ever suspected.

use super::blame;
use super::rule::{Advice, Evidence, Kind, whole_percent};
use crate::analysis::costs::{Amounts, Tally};
use crate::analysis::names::vocabulary::{Name, Preparation};
use crate::analysis::time::own_tree::OwnTree;
use crate::analysis::time::own_tree::parts::{Charge, Spot};
use crate::model::profile::FunctionId;

const SMALLEST_SHARE: f64 = 0.2;
/// Of the caller's cost. Less than this is a part of its work, and not a preparation that outweighs it.
const SHARE_OF_CALLER: f64 = 0.35;

struct Call {
    from: Spot,
    callee: FunctionId,
    /// The callee's routine, if it is the user's own.
    routine: Option<usize>,
    what: Preparation,
    cost: f64,
}

pub fn advise(evidence: &Evidence<'_>) -> Option<Advice> {
    let (costs, tree) = (evidence.costs, evidence.tree);
    let mut calls = [own_calls(tree), library_calls(tree)].into_iter().flatten().collect::<Vec<Call>>();
    calls.retain(|call| is_needless(tree, call));
    let by_caller = calls.iter().map(|call| ((call.from.branch, call.what), call.cost)).ranked();
    let part_of = |call: &Call| {
        let sum = by_caller.iter().find(|(key, _)| *key == (call.from.branch, call.what));
        sum.map_or(0.0, |(_, cost)| cost / tree.branches[call.from.branch].total)
    };
    calls.retain(|call| part_of(call) >= SHARE_OF_CALLER);
    let (what, cost) = calls.iter().map(|call| (call.what, call.cost)).largest()?;
    calls.retain(|call| call.what == what);
    // Keeping the outermost result saves the inner ones too.
    let callees: Vec<usize> = calls.iter().filter_map(|call| call.routine).collect();
    calls.retain(|call| !tree.outwards(call.from).any(|spot| callees.contains(&tree.branches[spot.branch].routine)));
    calls.sort_by(|a, b| b.cost.total_cmp(&a.cost));
    let call = calls.first().filter(|_| costs.share(cost) >= SMALLEST_SHARE)?;

    let callers: Vec<usize> = calls.iter().map(|call| tree.branches[call.from.branch].routine).collect();
    let mut stacks = tree.within(|name| name.prepares() == Some(what));
    for ((here, in_callee), in_caller) in stacks.iter_mut().zip(tree.under(&callees)).zip(tree.under(&callers)) {
        *here = in_caller && (*here || in_callee);
    }
    let doing = ["sorting", "compiling", "parsing", "constructing"][call.what as usize];
    let what = format!("{doing}, in `{}`", tree.names[call.callee.index()].path);
    let remedy = (
        "If the result is the same from call to call, make it once and keep it, or keep it up to date as its input changes. If the input is new each time, this does not apply.",
        "A kept result takes memory, and must be renewed when its input changes.",
    );
    let spots: Vec<(Spot, f64)> = calls.iter().map(|call| (call.from, call.cost)).collect();
    let mut advice = blame::at_spots(evidence, Kind::RepeatedWork, stacks, &spots, &what, remedy)
        .filter(|it| it.share >= SMALLEST_SHARE)?;
    let call = calls.iter().find(|call| tree.routine(call.from.branch).function == advice.function)?;
    let when = if is_in_a_loop(tree, call) { "in each round of a loop" } else { "on each of its many calls" };
    let part = whole_percent(part_of(call));
    advice.evidence +=
        &format!(" `{}` does that {when}, and it is {part} of its cost.", tree.name(call.from.branch).last());
    Some(advice)
}

fn own_calls(tree: &OwnTree<'_>) -> Vec<Call> {
    let costly = tree.branches.iter().enumerate().filter(|(_, branch)| tree.costs.share(branch.total) >= 0.003);
    let inner = costly.filter(|(index, _)| !tree.is_asked_by_main(*index));
    let calls = inner.filter_map(|(index, branch)| {
        let (callee, what) = (tree.routine(index).function, tree.name(index).prepares()?);
        Some(Call { from: branch.caller?, callee, routine: Some(branch.routine), what, cost: branch.total })
    });
    calls.collect()
}

fn library_calls(tree: &OwnTree<'_>) -> Vec<Call> {
    let kinds: Vec<Option<Preparation>> = tree.names.iter().map(Name::prepares).collect();
    let profile = tree.costs.profile;
    let mut sums = Tally::default();
    for charge in &tree.charges {
        // A sort calls back its comparison, whose cost is then the caller's.
        let Some(leaf) = charge.leaf else { continue };
        let frames = profile.stack(leaf).flat_map(|node| profile[profile[node].location].frames());
        let owner = tree.branches[charge.blamed.branch].routine;
        let beyond = frames
            .take_while(|&(it, source)| source != charge.blamed.line || tree.routine_at(it, source) != Some(owner));
        let foreign = beyond.take(200).filter(|&(it, source)| tree.routine_at(it, source).is_none());
        if let Some((callee, _)) = foreign.filter(|(function, _)| kinds[function.index()].is_some()).last() {
            sums.add((charge.blamed, callee), charge.cost);
        }
    }
    let call = |((from, callee), cost): ((Spot, FunctionId), f64)| {
        Some(Call { from, callee, routine: None, what: kinds[callee.index()]?, cost })
    };
    let on_the_line = |&Charge { blamed: from, leaf, cost, .. }: &Charge| {
        let what = tree.built_ins.get(&leaf?)?.prepares()?;
        Some(Call { from, callee: profile.function_at(leaf?), routine: None, what, cost })
    };
    let named = sums.ranked().into_iter().take_while(|(_, cost)| tree.costs.share(*cost) >= 0.003).filter_map(call);
    named.chain(tree.charges.iter().filter_map(on_the_line)).collect()
}

fn is_in_a_loop(tree: &OwnTree<'_>, call: &Call) -> bool {
    match tree.source_at(call.from) {
        Some((body, line)) if call.routine.is_none() => body.repeats_the_line(line),
        _ => tree.loops_around(call.from) > 0,
    }
}

fn is_needless(tree: &OwnTree<'_>, call: &Call) -> bool {
    let (caller, callee) = (tree.name(call.from.branch), &tree.names[call.callee.index()]);
    let is_constant =
        || tree.source_at(call.from).is_some_and(|(it, line)| it.calls_with_constants(callee.last(), line));
    // In a loop, a function most often prepares one new thing after another.
    let is_once_a_call = !is_in_a_loop(tree, call);
    (tree.branches[call.from.branch].is_repeated || !is_once_a_call)
        && match (call.what, caller.prepares()) {
            (inner, Some(outer)) if inner == outer => false,
            (Preparation::Sorting | Preparation::Compiling, _) => true,
            // A library of parsers calls each of its steps `parse`.
            (Preparation::Parsing, _) if call.routine.is_none() => is_constant(),
            (_, outer) => is_constant() || (outer.is_none() && is_once_a_call && caller.is_query()),
        }
}
