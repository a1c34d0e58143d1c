//! One metric's cost, summed by stack, by address and by function.

pub mod accesses;
mod call_graph;
pub mod call_tree;
pub mod calls;
pub mod counts;
pub mod flame_graph;
pub mod focus;
pub mod lines;
pub mod packages;
pub mod pytest;

use std::hash::Hash;

use itertools::Itertools;
use rustc_hash::{FxBuildHasher, FxHashMap};

use crate::error::{Error, Result};
use crate::model::guest::{GuestCost, Tiers};
use crate::model::profile::*;
use crate::model::units::{clip, percent};
use call_tree::CallTree;
use focus::Focus;

pub struct Costs<'a> {
    pub profile: &'a Profile,
    pub series: &'a Series,
    pub total: f64,
    pub samples: u64,
    /// With the total of the whole series, of which `series` is then a part.
    focus: Option<(&'a Focus, f64)>,
    by_node: Vec<(f64, u64)>,
    ranked: std::sync::OnceLock<Vec<FunctionCost>>,
    guest: FxHashMap<FunctionId, GuestCost>,
}

#[derive(Clone, Copy, Debug)]
pub struct FunctionCost {
    pub function: FunctionId,
    pub own: f64,
    /// With its callees. A recursive function counts once a sample.
    pub total: f64,
    pub samples: u64,
    /// The hottest line of the function's own body.
    pub line: Option<SourceLine>,
}

impl<'a> Costs<'a> {
    pub fn new(profile: &'a Profile, series: &'a Series) -> Self {
        Self::filtered(profile, series, |_| true)
    }

    /// `series` is one of the profile's.
    pub fn within(profile: &'a Profile, series: &'a Series, focus: Option<&'a Focus>) -> Self {
        let Some(focus) = focus else { return Self::new(profile, series) };
        let part = profile.series.iter().zip(&focus.series).find(|(all, _)| std::ptr::eq(*all, series));
        let costs = Self::filtered(profile, part.map_or(series, |(_, part)| part), |it| focus.keeps(it.node));
        Self { focus: Some((focus, series.total())), ..costs }
    }

    /// Another of the profile's series, under the same focus.
    pub fn of_series(&self, series: &'a Series) -> Self {
        Self::within(self.profile, series, self.focus())
    }

    pub fn focus(&self) -> Option<&'a Focus> {
        self.focus.map(|(focus, _)| focus)
    }

    /// Of the whole series, where [`Self::share`] is of the focus.
    pub fn share_of_run(&self, cost: f64) -> f64 {
        let total = self.focus.map_or(self.total, |(_, total)| total);
        if total > 0.0 { cost / total } else { 0.0 }
    }

    pub fn filtered(profile: &'a Profile, series: &'a Series, keep: impl Fn(&Sample) -> bool) -> Self {
        let (mut by_node, mut total, mut samples) = (vec![(0.0, 0u64); profile.nodes.len()], 0.0, 0u64);
        for (sample, multiple) in series.counted().filter(|(sample, _)| keep(sample)) {
            let (weight, count) = &mut by_node[sample.node.index()];
            *weight += sample.weight;
            *count = count.saturating_add(multiple);
            total += sample.weight;
            samples = samples.saturating_add(multiple);
        }
        let mut guest = FxHashMap::<_, GuestCost>::default();
        for (sample, cost) in series.samples.iter().zip(&series.guest).filter(|(sample, _)| keep(sample)) {
            let sum = guest.entry(profile.function_at(sample.node)).or_default();
            sum.tiers += cost.tiers;
            sum.total += cost.total;
        }
        Self { profile, series, total, samples, focus: None, by_node, guest, ranked: Default::default() }
    }

    /// Of a guest function's own cost.
    pub fn tiers_of(&self, function: FunctionId) -> Tiers {
        self.guest.get(&function).map(|cost| cost.tiers).unwrap_or_default()
    }

    pub fn tiers(&self) -> Tiers {
        let mut sum = Tiers::default();
        self.guest.values().for_each(|cost| sum += cost.tiers);
        sum
    }

    /// A function's cost with its callees, where a capture without stacks states it. Otherwise 0.
    pub fn stated_total(&self, function: FunctionId) -> f64 {
        self.guest.get(&function).map_or(0.0, |cost| cost.total.min(self.total))
    }

    pub fn percent(&self, cost: f64) -> f64 {
        percent(cost, self.total)
    }

    pub fn share(&self, cost: f64) -> f64 {
        if self.total > 0.0 { cost / self.total } else { 0.0 }
    }

    /// Every stack that has a cost, by its leaf.
    pub fn leaves(&self) -> impl Iterator<Item = (NodeId, f64)> {
        let costly = self.by_node.iter().enumerate().filter(|(_, (weight, _))| *weight != 0.0);
        costly.map(|(index, &(weight, _))| (NodeId::at(index), weight))
    }

    pub fn tree(&self) -> CallTree {
        CallTree::of(self.profile, self.leaves()).0
    }

    pub fn sum_where(&self, keep: impl Fn(NodeId) -> bool) -> f64 {
        self.leaves().filter(|&(node, _)| keep(node)).fold(0.0, |sum, (_, weight)| sum + weight)
    }

    /// The instruction that a stack's cost is really about: its leaf, corrected for skid.
    pub fn culprit(&self, leaf: NodeId) -> LocationId {
        let location = self.profile[leaf].location;
        self.profile[location].previous.filter(|_| self.series.skids).unwrap_or(location)
    }

    /// Functions with any cost, ranked by their own.
    pub fn functions(&self) -> Vec<FunctionCost> {
        self.ranked.get_or_init(|| self.rank()).clone()
    }

    fn rank(&self) -> Vec<FunctionCost> {
        let profile = self.profile;
        let blank = |function| FunctionCost { function, own: 0.0, total: 0.0, samples: 0, line: None };
        let mut rows: Vec<FunctionCost> = profile.function_ids().map(blank).collect();
        let mut by_line = Tally::default();
        for (node, weight) in self.leaves() {
            let location = &profile[self.culprit(node)];
            rows[location.function.index()].own += weight;
            let samples = &mut rows[location.function.index()].samples;
            *samples = samples.saturating_add(self.by_node[node.index()].1);
            if let Some(line) = location.source {
                by_line.add((location.function, line), weight);
            }
        }
        for (function, line) in by_line.largest_of_each() {
            rows[function.index()].line = Some(line);
        }
        for (row, total) in rows.iter_mut().zip(self.tree().totals(profile.functions.len())) {
            row.total = total.max(self.stated_total(row.function));
        }
        if !self.series.edges.is_empty() && self.series.metric.name != CALLS {
            let own: Vec<f64> = rows.iter().map(|row| row.total).collect();
            for (row, total) in rows.iter_mut().zip(call_graph::totals(profile, &self.series.edges, &own)) {
                row.total = total.min(self.total).max(row.own);
            }
        }
        rows.retain(|row| row.total != 0.0 && profile[row.function].kind != FunctionKind::Marker);
        rows.sort_by(|a, b| {
            let by_cost = b.own.total_cmp(&a.own).then(b.total.total_cmp(&a.total));
            by_cost.then_with(|| profile[a.function].name.cmp(&profile[b.function].name))
        });
        rows
    }
}

/// For each node, the innermost answer that `look` gives on its stack.
pub fn innermost<T: Copy>(profile: &Profile, look: impl Fn(NodeId) -> Option<T>) -> Vec<Option<T>> {
    profile.down_stacks(|node, outer| look(node).or(outer.flatten()))
}

/// For each node, whether any frame on its stack, inlined or not, is of one of the marked functions.
pub fn under(profile: &Profile, marked: &[bool]) -> Vec<bool> {
    let here = |node: NodeId| profile[profile[node].location].frames().any(|(function, _)| marked[function.index()]);
    profile.down_stacks(|node, outer| outer == Some(true) || here(node))
}

/// Likewise of the functions that pass a test.
pub fn under_any(profile: &Profile, test: impl Fn(&Function) -> bool) -> Vec<bool> {
    under(profile, &Vec::from_iter(profile.functions.iter().map(test)))
}

/// Largest first, and in a fixed order on ties.
fn by_rank<K: Ord>(a: &(K, f64), b: &(K, f64)) -> std::cmp::Ordering {
    b.1.total_cmp(&a.1).then_with(|| a.0.cmp(&b.0))
}

/// Sums by key.
pub struct Tally<K>(FxHashMap<K, f64>);

impl<K> Default for Tally<K> {
    fn default() -> Self {
        Self(FxHashMap::default())
    }
}

impl<K: Hash + Ord> Tally<K> {
    pub fn add(&mut self, key: K, amount: f64) {
        *self.0.entry(key).or_default() += amount;
    }

    pub fn sum(&self) -> f64 {
        self.0.values().fold(0.0, |sum, amount| sum + amount)
    }

    pub fn ranked(self) -> Vec<(K, f64)> {
        self.0.into_iter().sorted_by(by_rank).collect()
    }

    /// The ranked sums of each `group`, each under the largest of its keys.
    pub fn ranked_by<G: Hash + Eq>(self, group: impl Fn(&K) -> G) -> Vec<(K, f64)> {
        let mut groups = FxHashMap::default();
        for (key, amount) in self.ranked() {
            groups.entry(group(&key)).or_insert((key, 0.0)).1 += amount;
        }
        groups.into_values().ranked()
    }

    pub fn largest(self) -> Option<(K, f64)> {
        self.0.into_iter().min_by(by_rank)
    }
}

impl<G: Hash + Eq, K: Ord> Tally<(G, K)> {
    /// For each group, the key that [`Self::ranked`] would put first.
    pub fn largest_of_each(self) -> impl Iterator<Item = (G, K)> {
        let groups = self.0.into_iter().map(|((group, key), amount)| (group, (key, amount)));
        let largest = groups.into_grouping_map_with_hasher(FxBuildHasher).min_by(|_, a, b| by_rank(a, b));
        largest.into_iter().map(|(group, (key, _))| (group, key))
    }
}

impl<K: Hash + Ord> FromIterator<(K, f64)> for Tally<K> {
    fn from_iter<I: IntoIterator<Item = (K, f64)>>(amounts: I) -> Self {
        let mut tally = Self::default();
        amounts.into_iter().for_each(|(key, amount)| tally.add(key, amount));
        tally
    }
}

/// Amounts with keys, which are summed as in a [`Tally`].
pub trait Amounts<K: Hash + Ord>: Iterator<Item = (K, f64)> + Sized {
    fn ranked(self) -> Vec<(K, f64)> {
        Tally::from_iter(self).ranked()
    }

    fn largest(self) -> Option<(K, f64)> {
        Tally::from_iter(self).largest()
    }
}

impl<K: Hash + Ord, I: Iterator<Item = (K, f64)>> Amounts<K> for I {}

pub fn choose_series<'a>(profile: &'a Profile, metric: Option<&str>) -> Result<&'a Series> {
    metric.map_or(profile.default_series(), |name| profile.series_named(name)).ok_or_else(|| {
        let names = profile.series.iter().map(|series| &series.metric.name).join(", ");
        let asked = clip(metric.unwrap_or_default(), 60);
        Error::argument("metric", format!("this capture has no {asked:?}. It has: {names}."))
    })
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;
    use crate::model::builder::profile_of;

    #[test]
    fn recursion_counts_once_a_sample() {
        let profile = profile_of(&["main;a;b;a;b 3", "main;a 1", "main;c 6"]);
        let rows = Costs::new(&profile, &profile.series[0]).functions();
        let rows: Vec<_> =
            rows.iter().map(|row| (&*profile[row.function].name, row.own / 1e6, row.total / 1e6)).collect();
        assert_eq!(rows, [("c", 6.0, 6.0), ("b", 3.0, 3.0), ("a", 1.0, 4.0), ("main", 0.0, 10.0)]);
    }

    proptest! {
        #![proptest_config(ProptestConfig { cases: 64, rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn self_costs_sum_to_the_total_and_no_total_exceeds_it(
            stacks in prop::collection::vec("[a-e](;[a-e]){0,8} [1-9]", 1..20)
        ) {
            let profile = profile_of(&stacks.iter().map(String::as_str).collect::<Vec<_>>());
            let costs = Costs::new(&profile, &profile.series[0]);
            let rows = costs.functions();
            prop_assert_eq!(rows.iter().map(|row| row.own).sum::<f64>(), costs.total);
            prop_assert!(rows.iter().all(|row| row.own <= row.total && row.total <= costs.total));
        }
    }
}
