//! Timing statistics. They are rank-based, because one disturbed run must not move a verdict.

pub mod scaling;

use itertools::Itertools;
use statrs::distribution::{ContinuousCDF, Normal, StudentsT};

fn sorted(values: &[f64]) -> Vec<f64> {
    values.iter().copied().sorted_by(f64::total_cmp).collect()
}

/// 0 for no values.
pub fn quantile(values: &[f64], fraction: f64) -> f64 {
    let sorted = sorted(values);
    let position = fraction * sorted.len().saturating_sub(1) as f64;
    let at = |index: f64| sorted.get(index as usize).copied().unwrap_or(0.0);
    at(position.floor()) + (at(position.ceil()) - at(position.floor())) * position.fract()
}

pub fn median(values: &[f64]) -> f64 {
    quantile(values, 0.5)
}

/// Two of the values that hold the true median between them with a chance of 95%. Of under nine, the least and the most.
pub fn median_interval(values: &[f64]) -> Option<(f64, f64)> {
    let (sorted, count) = (sorted(values), values.len() as f64);
    let skip = ((count - 1.0 - 1.96 * count.sqrt()) / 2.0).max(0.0) as usize;
    Some((*sorted.get(skip)?, sorted[sorted.len() - 1 - skip]))
}

pub fn mean(values: &[f64]) -> f64 {
    values.iter().sum::<f64>() / values.len().max(1) as f64
}

pub fn standard_deviation(values: &[f64]) -> f64 {
    let mean = mean(values);
    (values.iter().map(|value| (value - mean).powi(2)).sum::<f64>() / (values.len().max(2) - 1) as f64).sqrt()
}

/// Like the standard deviation for normal values, but blind to outliers.
pub fn robust_deviation(values: &[f64]) -> f64 {
    let middle = median(values);
    1.4826 * median(&values.iter().map(|value| (value - middle).abs()).collect::<Vec<_>>())
}

/// The standard error of the median, over the median.
pub fn relative_error(values: &[f64]) -> f64 {
    1.253 * robust_deviation(values) / (values.len() as f64).sqrt() / median(values)
}

pub fn outliers(values: &[f64]) -> usize {
    let (middle, deviation) = (median(values), robust_deviation(values));
    values.iter().filter(|&&value| (value - middle).abs() > (5.0 * deviation).max(0.1 * middle)).count()
}

/// How much slower the second half is than the first, if by more than 3% and by more than noise.
pub fn drift(values: &[f64]) -> Option<f64> {
    let (early, late) = values.split_at(values.len() / 2);
    let change = median(late) / median(early) - 1.0;
    (early.len() >= 5 && change.abs() > (4.0 * relative_error(early).hypot(relative_error(late))).max(0.03))
        .then_some(change)
}

#[derive(Clone, Copy, Debug)]
pub struct Speedup {
    pub estimate: f64,
    pub low: f64,
    pub high: f64,
}

/// How many of the smallest Walsh averages lie outside a Wilcoxon interval. `None` if there are too few pairs.
fn excluded(pairs: usize, error_rate: f64) -> Option<usize> {
    let sums = pairs * (pairs + 1) / 2;
    if pairs > 60 {
        let deviation = (sums as f64 * (2 * pairs + 1) as f64 / 12.0).sqrt();
        return Some(
            (sums as f64 / 2.0 - Normal::standard().inverse_cdf(1.0 - error_rate / 2.0) * deviation - 0.5) as usize,
        );
    }
    // The chance of each rank sum, when each rank is as likely to be positive as not.
    let mut chance = vec![0.0; sums + 1];
    chance[0] = 1.0;
    for rank in 1..=pairs {
        for sum in (0..=sums).rev() {
            chance[sum] = (chance[sum] + sum.checked_sub(rank).map_or(0.0, |rest| chance[rest])) / 2.0;
        }
    }
    let tails = chance.iter().scan(0.0, |tail, chance| {
        *tail += chance;
        Some(*tail)
    });
    tails.take_while(|&tail| tail <= error_rate / 2.0).count().checked_sub(1)
}

/// The Hodges-Lehmann estimate of before over after, with its signed-rank interval. That holds for any noise that
/// treats the two sides of a pair alike, which running them in random order ensures. Pairs that are too few
/// for it get Student's interval. `None` for under three.
pub fn speedup(pairs: &[(f64, f64)], error_rate: f64) -> Option<Speedup> {
    let logs = logs(pairs);
    let Some(skip) = excluded(logs.len(), error_rate) else { return by_few(&logs, error_rate) };
    let averages = logs.iter().enumerate().flat_map(|(index, a)| logs[index..].iter().map(move |b| (a + b) / 2.0));
    let averages = averages.sorted_by(f64::total_cmp).collect_vec();
    Some(Speedup {
        estimate: median(&averages).exp(),
        low: averages[skip].exp(),
        high: averages[averages.len() - 1 - skip].exp(),
    })
}

/// Stands for a figure of 0, which has no ratio.
const TINY: f64 = 1e-12;

fn logs(pairs: &[(f64, f64)]) -> Vec<f64> {
    pairs.iter().map(|(before, after)| (before.max(TINY) / after.max(TINY)).ln()).collect()
}

fn by_few(logs: &[f64], error_rate: f64) -> Option<Speedup> {
    let count = Some(logs.len()).filter(|&count| count >= FEWEST_PAIRS)? as f64;
    let deviations = StudentsT::new(0.0, 1.0, count - 1.0).ok()?.inverse_cdf(1.0 - error_rate / 2.0);
    let (middle, width) = (mean(logs), deviations * standard_deviation(logs).max(LEAST_SCATTER) / count.sqrt());
    Some(Speedup { estimate: middle.exp(), low: (middle - width).exp(), high: (middle + width).exp() })
}

/// Whether each pair shows a change of at least `factor`, and all in one direction.
pub fn all_beyond(pairs: &[(f64, f64)], factor: f64) -> bool {
    [1.0, -1.0].iter().any(|sign| logs(pairs).iter().all(|log| sign * log >= factor.ln()))
}

pub const FEWEST_PAIRS: usize = 3;
/// A few pairs may agree by luck, so they are taken to scatter by at least this.
const LEAST_SCATTER: f64 = 0.005;
/// Noise next to never makes this much of a change in each of several pairs, in random order.
const PLAIN_CHANGE: f64 = 1.5;
/// The numbers of pairs at which a comparison may stop. Each of the six from `USUAL_LOOK` on spends an equal part of the
/// error rate, and a stop for lack of time takes the place of the next look, so the interval holds wherever it ends.
/// The earlier ones are so much wider that they add next to nothing.
pub const LOOKS: [usize; 10] = [FEWEST_PAIRS, 4, 6, 8, USUAL_LOOK, 24, 48, 96, 192, 384];
pub const USUAL_LOOK: usize = 12;
pub const ERROR_RATE_PER_LOOK: f64 = 0.05 / 6.0;
/// A difference needs this much evidence to end a comparison early. Equal programs are then called different about once
/// in a hundred, however noisy the machine is.
const ERROR_RATE_TO_END_EARLY: f64 = 0.001;

#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize, schemars::JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Verdict {
    Faster,
    Slower,
    NoDifference,
    Inconclusive,
    OutputDiffers,
    /// Faster on one input and slower on another.
    Mixed,
}

/// Typical figures before and after, in this ratio. On a machine whose speed varies, each side's own median could come
/// from another moment, and their ratio would contradict the pairs'.
pub fn typical_at(ratio: f64, pairs: &[(f64, f64)]) -> [f64; 2] {
    let levels = pairs.iter().map(|(before, after)| (before.max(TINY) * after.max(TINY)).sqrt());
    let level = median(&levels.collect_vec());
    [level * ratio.sqrt(), level / ratio.sqrt()]
}

/// The same, in the median ratio of the pairs.
pub fn typical(pairs: &[(f64, f64)]) -> [f64; 2] {
    typical_at(median(&logs(pairs)).exp(), pairs)
}

impl Speedup {
    /// `threshold` is the smallest change that matters, as a fraction.
    pub fn verdict(&self, threshold: f64) -> Verdict {
        let limit = 1.0 + threshold;
        match self {
            _ if self.low > 1.0 && self.estimate >= limit => Verdict::Faster,
            _ if self.high < 1.0 && self.estimate <= 1.0 / limit => Verdict::Slower,
            _ if self.low > 1.0 / limit && self.high < limit => Verdict::NoDifference,
            _ => Verdict::Inconclusive,
        }
    }

    /// Whether a comparison that could go on may end with this estimate of `pairs`.
    pub fn is_settled(&self, pairs: &[(f64, f64)], threshold: f64) -> bool {
        match self.verdict(threshold) {
            Verdict::Inconclusive => false,
            Verdict::NoDifference => true,
            _ if all_beyond(pairs, PLAIN_CHANGE) => true,
            _ => speedup(pairs, ERROR_RATE_TO_END_EARLY).is_some_and(|it| it.low > 1.0 || it.high < 1.0),
        }
    }

    /// About how many pairs would settle it, if the estimate is right. The interval narrows with their root.
    pub fn pairs_to_settle(&self, pairs: usize, threshold: f64) -> usize {
        let (effect, limit) = (self.estimate.ln().abs(), threshold.ln_1p());
        let needed_width = if effect >= limit { effect } else { (limit - effect).max(limit / 4.0) };
        let narrowing = (self.high / self.low).ln() / 2.0 / needed_width;
        // The interval of a few pairs is wide for their fewness too, and soon loses that.
        let of_few = if pairs < 8 { (pairs as f64 / 8.0).powi(2) } else { 1.0 };
        (1.5 * pairs as f64 * (of_few * narrowing.powi(2)).max(1.0)).min(1e6) as usize
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Skewed noise with spikes, on a machine that drifts.
    fn pairs(random: &mut fastrand::Rng, count: usize, speedup: f64) -> Vec<(f64, f64)> {
        let mut noise = || 1.0 - 0.05 * (1.0 - random.f64()).ln() + if random.f64() < 0.1 { random.f64() } else { 0.0 };
        (0..count)
            .map(|index| 1.0 + index as f64 / 200.0)
            .map(|drift| (speedup * drift * noise(), drift * noise()))
            .collect()
    }

    #[test]
    fn intervals_cover_the_truth_as_often_as_they_claim() {
        let mut random = fastrand::Rng::with_seed(1);
        for count in [10, 30, 70] {
            let covers = |_: &u32| {
                speedup(&pairs(&mut random, count, 1.2), 0.05)
                    .is_some_and(|found| (found.low..=found.high).contains(&1.2))
            };
            let covered = (0..300).filter(covers).count();
            assert!((276..=296).contains(&covered), "{covered} of 300 with {count} pairs");
        }
    }

    #[test]
    fn stopping_early_keeps_the_error_rate_and_finds_a_real_gain() {
        let mut random = fastrand::Rng::with_seed(2);
        let mut called_different = |truth: f64, threshold: f64| {
            let all = pairs(&mut random, 96, truth);
            let look = |count: usize| {
                let found = speedup(&all[..count], ERROR_RATE_PER_LOOK)?;
                (count == all.len() || found.is_settled(&all[..count], threshold)).then(|| found.verdict(threshold))
            };
            matches!(LOOKS.into_iter().find_map(look), Some(Verdict::Faster | Verdict::Slower))
        };
        // Without a threshold to hide behind, as on a machine whose noise dwarfs it.
        let false_alarms = (0..1000).filter(|_| called_different(1.0, 0.0)).count();
        assert!(false_alarms <= 15, "{false_alarms}");
        assert!((0..40).filter(|_| called_different(1.05, 0.02)).count() >= 36);
    }

    #[test]
    fn typical_times_agree_with_the_speedup_where_the_medians_do_not() {
        // The machine halves its speed in the middle of the middle pair.
        let pairs = [vec![(60.0, 10.0); 7], vec![(60.0, 20.0)], vec![(120.0, 20.0); 7]].concat();
        let found = speedup(&pairs, 0.05).unwrap();
        let [before, after] = typical_at(found.estimate, &pairs);
        assert!(
            (found.estimate - 6.0).abs() < 1e-9
                && (before / after - 6.0).abs() < 1e-9
                && (60.0..=120.0).contains(&before)
        );
    }

    #[test]
    fn the_exact_table_and_its_limit() {
        assert_eq!([excluded(5, 0.05), excluded(10, 0.05), excluded(20, 0.01)], [None, Some(8), Some(37)]);
    }

    #[test]
    fn outliers_and_drift_are_told_from_jitter() {
        let steady: Vec<f64> = (0..20).map(|index| 1.0 + f64::from(index % 3) / 100.0).collect();
        let warming: Vec<f64> =
            steady.iter().zip(0..).map(|(time, index)| if index < 10 { *time } else { time * 1.2 }).collect();
        assert!(outliers(&steady) == 0 && drift(&steady).is_none() && drift(&warming).is_some());
        assert_eq!(outliers(&[steady, vec![3.0]].concat()), 1);
    }
}
