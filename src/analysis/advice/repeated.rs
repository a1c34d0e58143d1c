//! Work that is done again for the same result: seen in a counted run, or suspected from a library's names.

use super::blame::{self, SMALLEST_SHARE};
use super::rule::{Advice, Confidence, Evidence, Kind, Remedy, whole_percent};
use crate::analysis::costs::{Amounts, Tally};
use crate::analysis::names::vocabulary::{Name, Preparation};
use crate::analysis::time::own_tree::OwnTree;
use crate::analysis::time::own_tree::parts::{Charge, Spot};
use crate::analysis::time::repeats::Repeated;
use crate::model::profile::FunctionId;
use crate::model::repeats::Watched;
use crate::model::units::Unit;

const SMALLEST_SUSPECT: f64 = 0.2;
/// Of the caller's cost. Less than this is a part of its work, and not a preparation that outweighs it.
const SHARE_OF_CALLER: f64 = 0.35;
/// Calls below this share add nothing to any sum that matters.
const NEGLIGIBLE: f64 = 0.003;

const KEEP_IT: Remedy = (
    "Keep each result, in a cache by its arguments, or work it out once outside the loop.",
    "A cache takes memory, and its callers share each result, so none may change it. Only some calls were watched.",
);
const KEEP_IT_FURTHER_OUT: Remedy = (
    "Its arguments are alike but are new objects each time, which a cache cannot look up. Keep the result in the caller, by what the arguments are made from, or do without it.",
    KEEP_IT.1,
);
const SKIP_IT: Remedy = (
    "It gives no result, and its repeats change nothing. Call it once for each of these arguments.",
    "Only some calls were watched, so make sure that no other needs it.",
);
const KEEP_IT_IF_THE_SAME: Remedy = (
    "If the result is the same from call to call, make it once and keep it, or keep it up to date as its input changes. If the input is new each time, this does not apply.",
    "A kept result takes memory, and must be renewed when its input changes.",
);

pub fn advise(evidence: &Evidence<'_>) -> Vec<Advice> {
    let is_large = |it: &&Repeated| evidence.costs.share(it.waste()) >= SMALLEST_SHARE;
    let mut advice: Vec<Advice> =
        evidence.repeats.iter().filter(is_large).filter_map(|it| seen(evidence, it)).collect();
    advice.extend(suspected(evidence).filter(|it| !advice.iter().any(|seen| seen.covers(evidence, it))));
    advice
}

fn seen(evidence: &Evidence<'_>, repeated: &Repeated) -> Option<Advice> {
    let (costs, tree, Repeated { name, function, seen, .. }) = (evidence.costs, evidence.tree, repeated);
    let remedy = match seen {
        Watched { is_procedure: true, .. } => SKIP_IT,
        Watched { has_new_arguments: true, .. } => KEEP_IT_FURTHER_OUT,
        _ => KEEP_IT,
    };
    // A result is best kept in the function that makes it, unless that is a library's.
    let branches =
        tree.branches.iter().enumerate().filter(|(index, _)| Some(tree.routine(*index).function) == *function);
    let inside = branches.filter(|_| remedy == KEEP_IT).map(|(index, branch)| (index, branch.total)).largest();
    let inside = inside.map(|(branch, _)| vec![(Spot { branch, line: tree.routine(branch).line }, repeated.cost)]);
    let spots = inside.as_ref().unwrap_or(&repeated.callers);
    let mut advice = blame::at_spots(evidence, Kind::RepeatedWork, repeated.stacks.clone(), spots, "", remedy)?;
    let count = |count: u64| Unit::Count.show(count as f64);
    let watched = if seen.watched < repeated.calls {
        format!("The {} that were watched", count(seen.watched))
    } else {
        "They".into()
    };
    let arguments = if seen.distinct == 1 {
        "the same arguments".into()
    } else {
        format!("{} different arguments", count(seen.distinct))
    };
    let place = repeated
        .callers
        .first()
        .and_then(|(spot, _)| spot.line)
        .map(|line| format!(", most of all from {}", (evidence.place)(line)));
    advice.share = costs.share(repeated.waste());
    advice.evidence = format!(
        "`{name}` was called {} times{}. {watched} had {arguments}. Each repeat that was checked gave the same result and changed nothing. The repeats are {} of the profile.",
        count(repeated.calls),
        place.unwrap_or_default(),
        whole_percent(advice.share)
    );
    if repeated.is_whole_job {
        advice.evidence += " If the loop is there only to be measured, the real program gains nothing from this.";
        advice.is_doubtful = true;
    }
    let saved =
        costs.share(repeated.saving(costs.profile[advice.function].language)) / (1.0 - evidence.service_share());
    let expected_speedup = (costs.series.metric.unit == Unit::Nanoseconds).then(|| 1.0 / (1.0 - saved));
    Some(Advice { confidence: Confidence::Confirmed, expected_speedup, ..advice })
}

struct Call {
    from: Spot,
    callee: FunctionId,
    what: Preparation,
    cost: f64,
}

/// Samples cannot show that a result is the same each time.
fn suspected(evidence: &Evidence<'_>) -> Option<Advice> {
    let (costs, tree) = (evidence.costs, evidence.tree);
    let mut calls: Vec<Call> = library_calls(tree).into_iter().filter_map(|call| needless(tree, call)).collect();
    let by_caller = calls.iter().map(|call| ((call.from.branch, call.what), call.cost)).ranked();
    let part_of = |call: &Call| {
        let sum = by_caller.iter().find(|(key, _)| *key == (call.from.branch, call.what));
        sum.map_or(0.0, |(_, cost)| cost / tree.branches[call.from.branch].total)
    };
    calls.retain(|call| part_of(call) >= SHARE_OF_CALLER);
    let (what, _) = calls.iter().map(|call| (call.what, call.cost)).largest()?;
    calls.retain(|call| call.what == what);
    let call = calls.iter().max_by(|a, b| a.cost.total_cmp(&b.cost))?;

    let callers: Vec<usize> = calls.iter().map(|call| tree.branches[call.from.branch].routine).collect();
    let mut stacks = tree.within(|name| name.prepares() == Some(what));
    stacks.iter_mut().zip(tree.under(&callers)).for_each(|(here, is_in_caller)| *here &= is_in_caller);
    let what = format!("{}, in `{}`", what.in_words(), tree.names[call.callee.index()].path);
    let spots: Vec<(Spot, f64)> = calls.iter().map(|call| (call.from, call.cost)).collect();
    let mut advice =
        blame::at_spots(evidence, Kind::RepeatedWork, stacks, &spots, &what, KEEP_IT_IF_THE_SAME).filter(|it| {
            it.share >= SMALLEST_SUSPECT && costs.share(spots.iter().map(|it| it.1).sum()) >= SMALLEST_SUSPECT
        })?;
    let call = calls.iter().find(|call| tree.routine(call.from.branch).function == advice.function)?;
    let when = if is_in_a_loop(tree, call.from) { "in each round of a loop" } else { "on each of its many calls" };
    let part = whole_percent(part_of(call));
    advice.evidence +=
        &format!(" `{}` does that {when}, and it is {part} of its cost.", tree.name(call.from.branch).last());
    Some(advice)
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
        Some(Call { from, callee, what: kinds[callee.index()]?, cost })
    };
    let on_the_line = |&Charge { blamed: from, leaf, cost, .. }: &Charge| {
        let what = tree.built_ins.get(&leaf?)?.prepares()?;
        Some(Call { from, callee: profile.function_at(leaf?), what, cost })
    };
    let named =
        sums.ranked().into_iter().take_while(|(_, cost)| tree.costs.share(*cost) >= NEGLIGIBLE).filter_map(call);
    named.chain(tree.charges.iter().filter_map(on_the_line)).collect()
}

fn is_in_a_loop(tree: &OwnTree<'_>, spot: Spot) -> bool {
    tree.source_at(spot).is_some_and(|(body, line)| body.repeats_the_line(line))
}

/// The call, at the frame that makes it again and again, if there is a sign that it need not.
fn needless(tree: &OwnTree<'_>, call: Call) -> Option<Call> {
    let is_repeated = |spot: &Spot| tree.branches[spot.branch].is_repeated || is_in_a_loop(tree, *spot);
    // Each frame out from the call, with the name of what it calls.
    let callees =
        [&tree.names[call.callee.index()]].into_iter().chain(tree.outwards(call.from).map(|it| tree.name(it.branch)));
    let mut frames = tree.outwards(call.from).take_while(is_repeated).zip(callees);
    let from = match call.what {
        Preparation::Sorting | Preparation::Compiling => frames.next(),
        // Most of this is of something new each time.
        Preparation::Parsing | Preparation::Opening => frames.take(2).find(|(spot, callee)| {
            tree.source_at(*spot).is_some_and(|(body, line)| body.calls_with_constants(callee.last(), line))
        }),
    };
    from.map(|(from, _)| Call { from, ..call })
}
