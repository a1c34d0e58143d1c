//! The costs at two sizes, and whether one rises faster than the input.

use crate::analysis::costs::Costs;
use crate::analysis::names::vocabulary::Name;
use crate::analysis::statistics::median;
use crate::analysis::time::own_tree::OwnTree;
use crate::analysis::time::own_tree::parts::Spot;
use crate::model::profile::{FunctionId, Size};

pub(super) const SMALLEST_SHARE: f64 = 0.05;
/// A smaller size with fewer samples than this says little about any function.
const FEWEST_SAMPLES: u64 = 30;
/// `n log n` stays under the exponent, and most changes in a machine's speed under the factor.
const LEAST_EXPONENT: f64 = 1.25;
const LEAST_FACTOR: f64 = 1.3;
pub(super) const DEVIATIONS: f64 = 2.5;
/// A steeper rise may be a function that only runs above some size.
pub(super) const STEEPEST: f64 = 3.5;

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

    pub(super) fn one_sample(&self) -> f64 {
        self.costs[1].total / self.costs[1].samples.max(1) as f64
    }

    /// How much the cost of a unit of input grew, less this many standard deviations of sampling.
    pub(super) fn factor(&self, costs: Both, deviations: f64) -> f64 {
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

    pub(super) fn rises(&self, costs: Both) -> bool {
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
