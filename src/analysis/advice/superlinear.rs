//! Cost that grows faster than the input: measured from several sizes, or suspected from one.

use super::blame::{self, SMALLEST_SHARE};
use super::cache_effect;
use super::hot_code::Region;
use super::library::SEARCH_REMEDY;
use super::rule::{Advice, Advised, Confidence, Dropped, Evidence, Kind, Remedy};
use crate::analysis::machine_code::loops::Pattern;
use crate::analysis::names::vocabulary::Name;
use crate::analysis::time::growth::{Pair, Rise, sum};
use crate::analysis::time::own_tree::parts::Spot;
use crate::model::units::{Unit, decimals};

/// A machine's speed seldom differs by the first factor, nor by the second just when its caches do their worst.
const NOISE_OF_ONE_RUN: (f64, f64) = (1.6, 1.3);
const NOISE_OF_REPEATS: (f64, f64) = (1.4, 1.15);
const SMALLEST_SUSPECT: f64 = 0.25;

const REMEDY: Remedy = (
    "Stop going through everything for each item: keep an index, a position or a running result, or use a container in which this operation is cheap.",
    "What is kept takes memory, and must be kept up to date.",
);

/// Loops that look through data, and that run for long each time.
pub fn from_scans(evidence: &Evidence<'_>, scans: &[&Region<'_>]) -> Option<Advice> {
    let is_long = |region: &&&Region<'_>| {
        let in_scans: f64 =
            scans.iter().filter(|it| it.annotated.function == region.annotated.function).map(|it| it.cost).sum();
        in_scans >= 0.75 * region.annotated.total()
    };
    let long: Vec<&&Region<'_>> = scans.iter().filter(is_long).collect();
    let largest = long.iter().max_by(|a, b| a.cost.total_cmp(&b.cost))?;
    let mut stacks = vec![false; evidence.costs.profile.nodes.len()];
    long.iter().flat_map(|region| region.leaves()).for_each(|(leaf, _)| stacks[leaf.index()] = true);
    let is_list = largest.members.iter().any(|&index| largest.cycle.pattern(index) == Some(Pattern::PointerChase));
    let what = if is_list { "in a loop that walks a linked list" } else { "in a loop that searches an array" };
    let pattern = Some(if is_list { Pattern::PointerChase } else { Pattern::Sequential });
    suspect(evidence, stacks, what, 2).map(|advice| Advice { pattern, ..advice })
}

/// Library calls that go through a whole array or string.
pub fn from_calls(evidence: &Evidence<'_>) -> Option<Advice> {
    let tree = evidence.tree;
    let (mut shifting, in_shift) = (tree.within(Name::copies), tree.within(Name::shifts));
    let by_hand =
        |spot: Spot| tree.source_at(spot).is_some_and(|(it, line)| it.calls_on(line).any(|it| it.contains("memmove")));
    let growing = tree.within(Name::allocates);
    for (leaf, spot) in tree.charges.iter().filter_map(|it| Some((it.leaf?.index(), it.spent))) {
        shifting[leaf] = shifting[leaf] && !growing[leaf] && (in_shift[leaf] || by_hand(spot));
    }
    suspect(evidence, shifting, "moving an array's elements, to add or remove one", 1)
        .or_else(|| suspect(evidence, tree.within(Name::scans_a_list), "going through a list for a value", 1))
        .or_else(|| suspect(evidence, tree.within(Name::measures_text), "going through strings from their start", 1))
}

/// `loops` is how many must be around the line, in a function that is not itself called again and again.
fn suspect(evidence: &Evidence<'_>, stacks: Vec<bool>, what: &str, loops: usize) -> Option<Advice> {
    let (costs, tree) = (evidence.costs, evidence.tree);
    let is_repeated = |spot: Spot| tree.branches[spot.branch].is_repeated || tree.loops_around(spot) >= loops;
    let repeated = blame::spots(evidence, &stacks, |charge| charge.spent).into_iter().filter(|it| is_repeated(it.0));
    (costs.share(repeated.map(|(_, cost)| cost).sum()) >= SMALLEST_SUSPECT).then_some(())?;
    let mut advice = blame::on_stacks(evidence, Kind::Superlinear, stacks, what, REMEDY)?;
    advice.evidence +=
        " It is done again and again. If both its length and its repeats grow with the input, the time is quadratic.";
    Some(advice)
}

/// Profiles at two sizes confirm or drop what one alone made suspected.
pub fn measure(evidence: &Evidence<'_>, pair: &Pair<'_>, rises: &[Rise], advised: &mut Advised) {
    let (tree, all) = (evidence.tree, std::mem::take(&mut advised.advice));
    let (suspects, others): (Vec<_>, Vec<_>) = all.into_iter().partition(|advice| advice.kind == Kind::Superlinear);
    advised.advice = others;
    let found = from_rises(evidence, pair, rises, &advised.advice);
    let by_branch = pair.by_branch(tree);
    for suspect in suspects.into_iter().filter(|it| found.as_ref().is_none_or(|found| !found.covers(evidence, it))) {
        let Some(&(spot, _)) = suspect.spots.first() else { continue };
        let routine = tree.branches[spot.branch].routine;
        let costs = sum(tree.branches.iter().zip(&by_branch).filter(|it| it.0.routine == routine).map(|it| *it.1));
        if pair.may_rise(costs) {
            advised.advice.push(suspect);
            continue;
        }
        let why = format!("It grew as n^{}: {}", decimals(pair.exponent(costs), 1), steps(evidence, pair, costs));
        advised.dropped.push(Dropped { kind: Kind::Superlinear, function: suspect.function, why });
        // A loop that searches data of a fixed size is still a search.
        if suspect.pattern.is_some() {
            advised.advice.push(Advice { kind: Kind::Searching, remedy: SEARCH_REMEDY, ..suspect });
        }
    }
    advised.advice.extend(found);
}

fn steps(evidence: &Evidence<'_>, pair: &Pair<'_>, costs: [f64; 2]) -> String {
    let [small, large] = costs.map(|cost| evidence.costs.series.metric.unit.show(cost));
    let corrected = match pair.rounds() {
        1 => String::new(),
        rounds => format!(" The exponent is the median of {rounds} rounds of timing."),
    };
    format!("from {small} at {} to {large} at {}.{corrected}", pair.sizes[0].value, pair.sizes[1].value)
}

fn from_rises(evidence: &Evidence<'_>, pair: &Pair<'_>, rises: &[Rise], others: &[Advice]) -> Option<Advice> {
    let (costs, tree, first) = (evidence.costs, evidence.tree, rises.first()?);
    let mut stacks = vec![false; costs.profile.nodes.len()];
    let mut spots: Vec<(Spot, f64)> = rises.iter().map(|rise| (rise.spot, 0.0)).collect();
    for charge in &tree.charges {
        if let Some((index, leaf)) = rises.iter().position(|it| it.members[charge.blamed.branch]).zip(charge.leaf) {
            (stacks[leaf.index()], spots[index].1) = (true, spots[index].1 + charge.cost);
        }
    }
    let is_large = pair.costs[1].share(rises.iter().map(|rise| rise.costs[1]).sum()) >= SMALLEST_SHARE;
    let what = "work that grows faster than the input";
    let spots = blame::gathered(evidence, spots);
    let mut advice = blame::at_spots(evidence, Kind::Superlinear, stacks, &spots, what, REMEDY).filter(|_| is_large)?;
    let name = &tree.name(first.spot.branch).path;
    if let Some((callee, calls)) = first.calls {
        let (callee, [small, large]) = (&tree.names[callee.index()].path, calls.map(|it| Unit::Count.show(it)));
        advice.evidence += &format!(
            " The calls of `{callee}` grew as n^{}, from {small} at {} to {large} at {}. Those of `{name}`, which leads to them, did not.",
            decimals(first.exponent, 1),
            pair.sizes[0].value,
            pair.sizes[1].value
        );
        return Some(Advice { confidence: Confidence::Confirmed, ..advice });
    }
    advice.evidence +=
        &format!(" `{name}` grew as n^{}: {}", decimals(first.exponent, 1), steps(evidence, pair, first.costs));
    let caches = cache_effect::of(evidence, pair, first);
    let (by_noise, margin) = if pair.rounds() > 1 { NOISE_OF_REPEATS } else { NOISE_OF_ONE_RUN };
    let (factor, needed) = (pair.repeatable_factor(first.costs), by_noise.max(pair.threshold()));
    if factor >= needed && (caches.cannot_explain(factor / margin) || caches.steady_rise >= needed) {
        return Some(Advice { confidence: Confidence::Confirmed, ..advice });
    }
    advice.evidence += &if caches.largest > 1.2 {
        let factor = Unit::Count.show(decimals(caches.largest, 1));
        format!(
            " But larger data could be {factor} times slower to load here. Sizes that all fit in a cache, or are much further apart, would tell."
        )
    } else {
        " But a change in the machine's speed could do that. Try sizes that are further apart.".into()
    };
    let is_memory = |other: &Advice| other.kind == Kind::MemoryBound && advice.covers(evidence, other);
    (factor > caches.largest || !others.iter().any(is_memory)).then_some(advice)
}
