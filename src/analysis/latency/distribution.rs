//! Percentiles of times, and how far they can be trusted.

use std::collections::BTreeMap;
use std::rc::Rc;

use rustc_hash::FxHashMap;
use statrs::distribution::{Binomial, DiscreteCDF};

use crate::model::items::{Item, TextId};

pub const PERCENTILES: [(&str, f64); 4] = [("p50", 0.5), ("p90", 0.9), ("p99", 0.99), ("max", 1.0)];

#[derive(Default)]
pub struct Distribution {
    /// The times of one item each, rising.
    singles: Vec<f64>,
    /// Each time of several items, rising, with the number of such items up to and including it.
    steps: Vec<(f64, u64)>,
}

pub struct Bucket {
    pub from: f64,
    pub to: f64,
    pub count: u64,
}

impl Distribution {
    fn new(weighted: impl Iterator<Item = (f64, u64)>) -> Self {
        let mut all = Self::with_room(weighted.size_hint().1.unwrap_or(0));
        weighted.for_each(|(time, weight)| all.add(time, weight));
        all.order();
        all
    }

    /// Growing would hold two copies at once, whereas room that is never written takes no memory.
    fn with_room(times: usize) -> Self {
        Self { singles: Vec::with_capacity(times), steps: Vec::new() }
    }

    fn add(&mut self, time: f64, weight: u64) {
        match weight {
            0 => {}
            1 => self.singles.push(time),
            _ => self.steps.push((time, weight)),
        }
    }

    /// Once, after the last [`Self::add`].
    fn order(&mut self) {
        self.singles.sort_unstable_by(f64::total_cmp);
        self.steps.sort_unstable_by(|a, b| a.0.total_cmp(&b.0));
        let mut so_far = 0;
        for (_, weight) in &mut self.steps {
            so_far += *weight;
            *weight = so_far;
        }
    }

    /// Times that are known only as a sum each count as their mean.
    pub fn of(items: impl IntoIterator<Item = Item>) -> Self {
        Self::new(items.into_iter().filter_map(|item| Some((item.mean_ns()?, item.count.into()))))
    }

    pub fn of_times(times: impl Iterator<Item = f64>) -> Self {
        Self::new(times.map(|ns| (ns, 1)))
    }

    pub fn count(&self) -> u64 {
        self.count_while(|_| true)
    }

    /// From the shortest time on.
    fn count_while(&self, holds: impl Fn(f64) -> bool) -> u64 {
        let steps = &self.steps[..self.steps.partition_point(|step| holds(step.0))];
        self.singles.partition_point(|&time| holds(time)) as u64 + steps.last().map_or(0, |step| step.1)
    }

    /// The `rank`-th shortest time, from 1.
    fn at_rank(&self, rank: u64) -> Option<f64> {
        let is_before = |time: f64| self.count_while(|other| other <= time) < rank;
        let single = self.singles.get(self.singles.partition_point(|&time| is_before(time))).copied();
        let step = self.steps.get(self.steps.partition_point(|step| is_before(step.0))).map(|step| step.0);
        single.into_iter().chain(step).reduce(f64::min)
    }

    /// By nearest rank, so it is a time that occurred. 0 for no items.
    pub fn quantile(&self, fraction: f64) -> f64 {
        // Rounding must not lift a whole rank to the next.
        self.at_rank((fraction * self.count() as f64 * (1.0 - 1e-12)).ceil() as u64).unwrap_or(0.0)
    }

    /// About a dozen buckets at most, with round edges: equal steps for a narrow range, else growing ones.
    pub fn histogram(&self) -> Vec<Bucket> {
        let (least, most) = (self.quantile(0.0), self.quantile(1.0));
        if least == most {
            return vec![Bucket { from: least, to: most, count: self.count() }];
        }
        let round = |steps: &'static [f64]| {
            (-3..20).flat_map(move |power| steps.iter().map(move |step| step * 10f64.powi(power)))
        };
        let mut edges: Vec<f64> = if most <= 10.0 * least {
            let step = round(&[1.0, 2.0, 5.0]).find(|step| step * 10.0 >= most - least).unwrap_or(most);
            (0..13).map(|index| ((least / step).floor() + f64::from(index)) * step).collect()
        } else {
            let smallest = self.at_rank(self.count_while(|time| time <= 0.0) + 1).unwrap_or(most);
            let steps: &[f64] = match most / smallest {
                ..=3e3 => &[1.0, 2.0, 5.0],
                ..=3e5 => &[1.0, 3.0],
                _ => &[1.0],
            };
            let first = round(steps).take_while(|&edge| edge <= smallest).last().unwrap_or(0.0);
            let zero = (least < first || first == 0.0).then_some(0.0);
            zero.into_iter().chain(round(steps).filter(|&edge| edge >= first)).collect()
        };
        edges.truncate(edges.partition_point(|&edge| edge <= most) + 1);
        let count = |pair: &[f64]| self.count_while(|time| time < pair[1]) - self.count_while(|time| time < pair[0]);
        edges.windows(2).map(|pair| Bucket { from: pair[0], to: pair[1], count: count(pair) }).collect()
    }
}

/// A page of the items that have a time, the slowest first and equals in their own order, and how many have one.
pub fn slowest(items: impl Iterator<Item = Item> + Clone, offset: usize, size: usize) -> (Vec<Item>, usize) {
    let all = Distribution::of_times(items.clone().filter_map(|item| item.mean_ns()));
    let (total, rest) = (all.singles.len(), &all.singles[..all.singles.len().saturating_sub(offset)]);
    let times = &rest[rest.len().saturating_sub(size)..];
    let (Some(&least), Some(&most)) = (times.first(), times.last()) else { return (Vec::new(), total) };
    let on_earlier_pages = all.count_while(|time| time <= most) as usize - rest.len();
    let (mut of_most, mut of_least, mut page) = (0, 0, Vec::new());
    for (ns, item) in items.filter_map(|item| Some((item.mean_ns()?, item))) {
        of_most += usize::from(ns == most);
        if (least..=most).contains(&ns) && (ns < most || of_most > on_earlier_pages) {
            of_least += usize::from(ns == least);
            page.extend((ns > least || of_least <= size).then_some((ns, item)));
        }
    }
    page.sort_by(|a, b| b.0.total_cmp(&a.0));
    (page.into_iter().take(size).map(|(_, item)| item).collect(), total)
}

/// The lowest and highest that each percentile can be, however the sums were split. For exact items they are equal.
pub struct Bounds {
    pub low: Rc<Distribution>,
    pub high: Rc<Distribution>,
    /// A sum is one observation, however many times it holds.
    observations: u64,
}

impl Bounds {
    pub fn of(items: impl Iterator<Item = Item> + Clone) -> Self {
        if items.clone().all(|item| item.count == 1) {
            let exact = Rc::new(Distribution::of(items));
            return Self { observations: exact.count(), low: exact.clone(), high: exact };
        }
        let sums = || items.clone().filter_map(|item| Some((item.ns?, u64::from(item.count.max(1)))));
        // The longest of a sum's times is at least their mean, and the k-th longest is at most a k-th of the sum.
        let low = sums().flat_map(|(sum, count)| [(sum / count as f64, 1), (0.0, count - 1)]);
        let high = sums().flat_map(|(sum, count)| {
            let ranks = (0..=count.ilog2()).map(|power| 1u64 << power);
            ranks.map(move |rank| (sum / rank as f64, rank.min(count + 1 - rank)))
        });
        let (low, high) = (Distribution::new(low).into(), Distribution::new(high).into());
        Self { low, high, observations: sums().count() as u64 }
    }

    /// Holds the true percentile at least 95% of the time, for independent items of any distribution. Where there are
    /// too few items to close it, it starts at 0 or ends at infinity.
    pub fn interval(&self, fraction: f64) -> (f64, f64) {
        let count = self.observations as f64;
        let (mean, deviation) = (count * fraction, (count * fraction * (1.0 - fraction)).sqrt());
        // How many items lie below the true percentile is binomial.
        let (fewest, most) = match Binomial::new(fraction, self.observations) {
            Ok(below) if deviation < 10.0 => {
                let start = (mean - 6.0 * deviation - 6.0).max(0.0) as u64;
                let reaching = |chance| {
                    (start..self.observations).find(|&items| below.cdf(items) >= chance).map_or(count, |it| it as f64)
                };
                (reaching(0.025), reaching(0.975))
            }
            _ => ((mean - 1.96 * deviation).floor(), (mean + 1.96 * deviation).ceil()),
        };
        (
            if fewest < 1.0 { 0.0 } else { self.low.quantile(fewest / count) },
            if most >= count { f64::INFINITY } else { self.high.quantile((most + 1.0) / count) },
        )
    }
}

/// The items of one label.
#[derive(Default)]
pub struct Group {
    pub times: Distribution,
    /// Also those without a time.
    pub count: u64,
    pub failures: usize,
    pub total_ns: f64,
}

pub fn by_label(items: impl Iterator<Item = Item> + Clone) -> BTreeMap<TextId, Group> {
    let labelled = items.filter_map(|item| Some((item.label?, item)));
    let mut sizes = FxHashMap::default();
    labelled.clone().for_each(|(label, _)| *sizes.entry(label).or_insert(0) += 1);
    let sized = |(label, size)| (label, Group { times: Distribution::with_room(size), ..Group::default() });
    let mut groups: FxHashMap<_, _> = sizes.into_iter().map(sized).collect();
    for (label, item) in labelled {
        let group = groups.entry(label).or_default();
        item.mean_ns().into_iter().for_each(|ns| group.times.add(ns, item.count.into()));
        group.count += u64::from(item.count);
        group.failures += usize::from(item.failure.is_some());
        group.total_ns += item.ns.unwrap_or(0.0);
    }
    groups.values_mut().for_each(|group| group.times.order());
    groups.into_iter().collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn exact(times: impl IntoIterator<Item = f64>) -> std::vec::IntoIter<Item> {
        Vec::from_iter(times.into_iter().map(|ns| Item { ns: Some(ns), ..Item::default() })).into_iter()
    }

    #[test]
    fn percentiles_are_times_that_occurred() {
        let all = Distribution::of(exact((1..=100).rev().map(f64::from)));
        assert_eq!([0.0, 0.07, 0.5, 0.9, 0.99, 1.0].map(|at| all.quantile(at)), [1.0, 7.0, 50.0, 90.0, 99.0, 100.0]);
    }

    #[test]
    fn pages_of_the_slowest_join_up_across_equal_times() {
        let mut random = fastrand::Rng::with_seed(4);
        let item = |row| Item { ns: Some(random.u8(0..6).into()), row: Some(row), ..Item::default() };
        let mut items: Vec<Item> = (0..50).map(item).collect();
        let pages = (0..9).flat_map(|page| slowest(items.iter().copied(), 7 * page, 7).0);
        let paged: Vec<_> = pages.map(|item| item.row).collect();
        items.sort_by(|a, b| b.ns.partial_cmp(&a.ns).unwrap());
        assert_eq!(paged, items.iter().map(|item| item.row).collect::<Vec<_>>());
    }

    #[test]
    fn a_histogram_is_small_and_holds_every_item() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..300 {
            let (scale, spread) = (10f64.powi(random.i32(0..9)), random.f64() * random.f64() * 18.0);
            let zeros = vec![0.0; random.usize(0..2)];
            let items = exact((0..50).map(|_| (scale * (spread * random.f64()).exp()).round()).chain(zeros));
            let buckets = Distribution::of(items.clone()).histogram();
            assert!(buckets.len() <= 15);
            assert_eq!(buckets.iter().map(|bucket| bucket.count).sum::<u64>(), items.len() as u64);
        }
    }

    #[test]
    fn bounds_hold_the_percentiles_of_times_that_were_summed() {
        let mut random = fastrand::Rng::with_seed(2);
        let groups: Vec<Vec<f64>> =
            (0..200).map(|_| (0..random.usize(1..12)).map(|_| random.f64().powi(6)).collect()).collect();
        let sum =
            |times: &Vec<f64>| Item { ns: Some(times.iter().sum()), count: times.len() as u32, ..Item::default() };
        let bounds = Bounds::of(groups.iter().map(sum));
        let truth = Distribution::of(exact(groups.concat()));
        assert_eq!([bounds.low.count(), bounds.high.count()], [truth.count(); 2]);
        for (_, at) in PERCENTILES {
            assert!((bounds.low.quantile(at)..=bounds.high.quantile(at)).contains(&truth.quantile(at)));
        }
    }

    #[test]
    fn intervals_cover_the_truth_and_stay_open_without_enough_items() {
        let mut random = fastrand::Rng::with_seed(3);
        for (count, at) in [(30, 0.5), (100, 0.9), (500, 0.5), (800, 0.99)] {
            let covers = |_: &u32| {
                let (low, high) = Bounds::of(exact((0..count).map(|_| random.f64()))).interval(at);
                (low..=high).contains(&at)
            };
            let covered = (0..300).filter(covers).count();
            assert!((276..=298).contains(&covered), "{covered} of 300 for {at} of {count}");
        }
        assert_eq!(Bounds::of(exact((0..300).map(f64::from))).interval(0.99).1, f64::INFINITY);
    }
}
