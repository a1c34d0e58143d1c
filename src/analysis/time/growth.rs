//! Whose cost rises faster than the input, from profiles at several sizes.

use super::calls::CallCounts;
use super::growing_calls;
use super::own_tree::OwnTree;
use super::own_tree::blame::MULTIPLIES;
use super::own_tree::parts::{Routine, Spot};
use crate::analysis::costs::{Amounts, Costs};
use crate::analysis::names::vocabulary::Name;
use crate::analysis::statistics::median;
use crate::model::profile::{FunctionId, Size};

pub(super) const SMALLEST_SHARE: f64 = 0.05;
/// A smaller size with fewer samples than this says little about any function.
const FEWEST_SAMPLES: u64 = 30;
/// `n log n` stays under the exponent, and most changes in a machine's speed under the factor.
const LEAST_EXPONENT: f64 = 1.25;
const LEAST_FACTOR: f64 = 1.3;
const DEVIATIONS: f64 = 2.5;
/// A steeper rise may be a function that only runs above some size.
pub(super) const STEEPEST: f64 = 3.5;

/// A function that spends this part of its cost in its own code does nothing but go through its data.
const ONLY_WALKS: f64 = 0.9;

/// The two sizes that are compared.
pub struct Pair<'a> {
    pub sizes: [&'a Size; 2],
    pub costs: [Costs<'a>; 2],
    /// For each round of timing, its rise over that of the sampled round. The smallest is first. Their median
    /// counts, and not each size's fastest run: on a slow machine, only the shorter one catches a fast moment.
    rounds: Vec<f64>,
}

/// At the smaller size and at the larger.
pub type Both = [f64; 2];

pub struct Rise {
    pub spot: Spot,
    pub costs: Both,
    pub exponent: f64,
    /// By branch, whether the cost that it answers for is counted here.
    pub members: Vec<bool>,
    /// The function whose calls grow too fast, if counts show one, and those calls.
    pub calls: Option<(FunctionId, Both)>,
}

impl<'a> Pair<'a> {
    pub fn of(costs: &Costs<'a>) -> Option<Self> {
        let profile = costs.profile;
        let with_costs = |size: &'a Size| Some((size, costs.of_series(profile.series_named(&size.series)?)));
        let mut all: Vec<_> = profile.sizes.iter().filter_map(with_costs).collect();
        all.sort_by_key(|(size, _)| size.value);
        let large = all.pop().filter(|(_, costs)| !all.is_empty() && costs.samples >= 2 * FEWEST_SAMPLES)?;
        // The wider the pair, the less a slow moment matters.
        let small = all.iter().position(|(_, costs)| costs.samples >= FEWEST_SAMPLES).unwrap_or(all.len() - 1);
        let small = all.swap_remove(small);
        let repeats = small.0.repeats.iter().zip(&large.0.repeats).map(|(small, large)| large / small);
        let mut rounds: Vec<f64> = repeats.chain([1.0]).collect();
        rounds.sort_by(f64::total_cmp);
        Some(Self { sizes: [small.0, large.0], costs: [small.1, large.1], rounds })
    }

    pub fn ratio(&self) -> f64 {
        self.sizes[1].value as f64 / self.sizes[0].value as f64
    }

    pub fn rounds(&self) -> usize {
        self.rounds.len()
    }

    fn one_sample(&self) -> f64 {
        self.costs[1].total / self.costs[1].samples.max(1) as f64
    }

    /// How much the cost of a unit of input grew, less this many standard deviations of sampling.
    fn factor(&self, costs: Both, deviations: f64) -> f64 {
        let counts = costs.map(|cost| (cost / self.one_sample()).max(1.0));
        // A timer counts the whole of a run exactly, and only a part of it by chance.
        let variance =
            |side: usize| (1.0 - self.costs[side].share_of_run(costs[side]) + 1.0 / counts[side]) / counts[side];
        let rise = counts[1] / counts[0] * median(&self.rounds);
        rise / self.ratio() / (deviations * (variance(0) + variance(1)).sqrt()).exp()
    }

    /// The cost of a unit of input grew at least this much, whatever the noise of sampling.
    fn least_factor(&self, costs: Both) -> f64 {
        self.factor(costs, DEVIATIONS)
    }

    /// The least factor, as all of three rounds or four of five show it.
    pub fn repeatable_factor(&self, costs: Both) -> f64 {
        self.least_factor(costs) * self.rounds[(self.rounds.len() / 2).saturating_sub(1)] / median(&self.rounds)
    }

    pub fn exponent(&self, costs: Both) -> f64 {
        1.0 + self.factor(costs, 0.0).ln() / self.ratio().ln()
    }

    /// The least factor that counts as growth.
    pub fn threshold(&self) -> f64 {
        LEAST_FACTOR.max(self.ratio().powf(LEAST_EXPONENT - 1.0))
    }

    /// False only if the samples rule it out.
    pub fn may_rise(&self, costs: Both) -> bool {
        self.factor(costs, -1.0) >= self.threshold()
    }

    fn rises(&self, costs: Both) -> bool {
        let whole_rises = || self.factor([self.costs[0].total, self.costs[1].total], 0.0) >= self.threshold();
        self.costs[1].share(costs[1]) >= SMALLEST_SHARE
            && self.least_factor(costs) >= self.threshold()
            && ((self.exponent(costs) < STEEPEST && costs[0] > 0.0) || whole_rises())
    }

    /// By branch, the cost that it answers for. Page faults are left out: what one costs depends on the machine's memory.
    pub fn by_branch(&self, tree: &OwnTree<'_>) -> Vec<Both> {
        let mut own = vec![[0.0; 2]; tree.branches.len()];
        let is_fault = tree.within(Name::handles_a_fault);
        for (side, costs) in self.costs.iter().enumerate() {
            let charges =
                tree.charges_of(costs).into_iter().filter(|it| it.leaf.is_none_or(|leaf| !is_fault[leaf.index()]));
            charges.for_each(|charge| own[charge.blamed.branch][side] += charge.cost);
        }
        own
    }
}

pub fn sum(parts: impl Iterator<Item = Both>) -> Both {
    parts.fold([0.0; 2], |sum, part| [sum[0] + part[0], sum[1] + part[1]])
}

/// Costliest first. `counts` are those at the smaller size and at the larger.
pub fn rises(tree: &OwnTree<'_>, pair: &Pair<'_>, counts: [&CallCounts; 2]) -> Vec<Rise> {
    let both = |(small, routine): (Option<u64>, &Routine)| Some([small? as f64, routine.calls? as f64]);
    let calls: Vec<Option<Both>> = tree.calls_by_routine(counts[0]).into_iter().zip(&tree.routines).map(both).collect();
    let mut own = pair.by_branch(tree);
    let mut rises = growing_calls::rises(tree, pair, &calls, counts, &own);
    for (branch, costs) in own.iter_mut().enumerate() {
        *costs = if rises.iter().any(|rise| rise.members[branch]) { [0.0; 2] } else { *costs };
    }
    rises.extend(by_time(tree, pair, &calls, &own));
    rises.sort_by(|a, b| b.costs[1].total_cmp(&a.costs[1]));
    rises
}

/// Callees are judged before their callers, and what does not rise in them is judged again there.
fn by_time(tree: &OwnTree<'_>, pair: &Pair<'_>, calls: &[Option<Both>], own: &[Both]) -> Vec<Rise> {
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

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::builder::profile_of;

    /// The exponent that is found for `n^power`, and whether it counts as growth. One run in six is at half speed.
    fn measure(power: f64, random: &mut fastrand::Rng) -> (f64, bool) {
        let mut slowness = || (1.0 + 0.05 * random.f64()) * if random.u8(..6) == 0 { 2.0 } else { 1.0 };
        let sampled = [slowness(), slowness()];
        let [small, mut large] = [(1.0, sampled[0]), (2f64.powf(power), sampled[1])]
            .map(|(work, slowness)| profile_of(&[&format!("main;work {:.0}", 100.0 * work * slowness)]));
        let names = [crate::model::rewrite::absorb(&mut large, &small, 1).unwrap(), "cpu-clock".into()];
        for ((value, series), sampled) in (1..).zip(names).zip(sampled) {
            let repeats = (0..4).map(|_| slowness() / sampled).collect();
            large.sizes.push(Size { value, series, peak_rss_bytes: 0, repeats });
        }
        let pair = Pair::of(&Costs::new(&large, large.default_series().unwrap())).unwrap();
        let costs = [pair.costs[0].total, pair.costs[1].total];
        (pair.exponent(costs), pair.rises(costs) && pair.repeatable_factor(costs) >= pair.threshold())
    }

    #[test]
    fn slow_moments_seldom_make_growth_or_hide_it() {
        let mut random = fastrand::Rng::with_seed(1);
        for (power, growing) in [(1.0, 0..=1), (2.0, 160..=200)] {
            let found = Vec::from_iter((0..200).map(|_| measure(power, &mut random)));
            let (near, grew) =
                (found.iter().filter(|it| (it.0 - power).abs() < 0.1).count(), found.iter().filter(|it| it.1).count());
            assert!(near >= 180 && growing.contains(&grew), "n^{power}: {near} were near it, and {grew} grew");
        }
    }
}
