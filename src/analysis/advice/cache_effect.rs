//! Whether a rise is more than the same work getting slower because its data has left a cache.

use super::rule::Evidence;
use crate::analysis::costs::{Amounts, Costs, Tally};
use crate::analysis::machine_code::annotation::Annotated;
use crate::analysis::machine_code::loops::{Loop, Pattern};
use crate::analysis::machine_code::search::follows_a_counter;
use crate::analysis::time::growth::{Pair, Rise};
use crate::model::language::{Chore, Language};
use crate::model::pace::Pace;
use crate::model::profile::NodeId;

/// Peak memory that grew by less than this share says nothing of the data's size.
const LEAST_GROWTH: f64 = 0.1;
/// Less than this share of a cost may only be the echo of the loads beside it.
const LEAST_STEADY_SHARE: f64 = 0.25;
/// A larger slowdown is the edge of a cache, whose height changes severalfold with what else the machine is doing.
const LARGEST_STEADY_SLOWDOWN: f64 = 3.0;

/// How an instruction depends on the caches, from least to most.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Loads {
    Nothing,
    Stream,
    Scattered,
}

/// A cost, by [`Loads`].
type Parts = [f64; 3];

pub struct CacheEffect {
    /// The most that caches can have slowed the rise's work.
    pub largest: f64,
    /// How much the part of it that waits for no scattered load rose, beyond what caches do to a stream.
    pub steady_rise: f64,
}

impl CacheEffect {
    pub fn cannot_explain(&self, factor: f64) -> bool {
        self.largest <= LARGEST_STEADY_SLOWDOWN && factor >= self.largest
    }
}

pub fn of(evidence: &Evidence<'_>, pair: &Pair<'_>, rise: &Rise) -> CacheEffect {
    let slowdown = |bytes: f64| evidence.pace.load_in(bytes) / evidence.pace.load_in(bytes / pair.ratio());
    let [small, large] = pair.sizes.map(|size| size.peak_rss_bytes as f64);
    let data = (large - small >= LEAST_GROWTH * large).then(|| (large - small) / (1.0 - 1.0 / pair.ratio()));
    // Prefetching hides most of a stream's misses. Scattered loads may favour any part of the data.
    let streamed = data.map_or(1.0, slowdown).powf(0.25);
    let sizes = (0..2 * Pace::DATA_SIZES).map(|step| Pace::SMALLEST_DATA as f64 * 2f64.powf(step as f64 / 2.0));
    let scattered = sizes.filter(|&bytes| bytes <= 2.0 * large).map(slowdown).fold(1.0, f64::max);

    let [before, after] = [0, 1].map(|side| parts(evidence, &pair.costs[side], rise));
    let all: f64 = after.iter().sum();
    let steady = [before[0] + before[1], after[0] + after[1] / streamed];
    CacheEffect {
        largest: all / (steady[1] + after[2] / scattered).max(f64::MIN_POSITIVE),
        steady_rise: if steady[1] >= LEAST_STEADY_SHARE * all { pair.repeatable_factor(steady) } else { 0.0 },
    }
}

fn parts(evidence: &Evidence<'_>, costs: &Costs<'_>, rise: &Rise) -> Parts {
    let charges = evidence.tree.charges_of(costs);
    let members = charges.iter().filter(|charge| rise.members[charge.blamed.branch]);
    let leaves: rustc_hash::FxHashMap<NodeId, f64> = members.filter_map(|it| Some((it.leaf?, it.cost))).collect();
    let functions = leaves.iter().map(|(&leaf, &cost)| (costs.profile.function_at(leaf), cost)).collect::<Tally<_>>();
    let (all, mut parts) = (functions.sum(), Parts::default());
    for (function, mut cost) in functions.ranked() {
        let name = &evidence.tree.names[function.index()];
        // Most of a Python statement's time is the interpreter's, which the data's size does not change.
        let is_interpreted = name.language == Some(Language::Python) && !name.is(Chore::GarbageCollection);
        let by_built_in = |(leaf, _): &(&NodeId, &f64)| {
            costs.profile.function_at(**leaf) == function
                && evidence.tree.built_ins.get(leaf).is_some_and(|it| it.copies() || it.scans_a_list())
        };
        let is_built_in = leaves.iter().filter(by_built_in).map(|(_, cost)| cost).sum::<f64>() > 0.8 * cost;
        let is_stream = name.copies() || name.measures_text() || is_interpreted || is_built_in;
        let elf = (evidence.binary)(costs.profile[function].module).filter(|_| !is_stream && cost >= 0.02 * all);
        if let Some(annotated) = elf.and_then(|elf| Annotated::new(costs, function, elf)) {
            let here = annotated.leaves.iter().filter(|(leaf, ..)| leaves.contains_key(leaf));
            for (index, part) in here.map(|it| (it.1, it.2)).ranked().into_iter().take(60) {
                parts[waits_for(evidence, &annotated, index) as usize] += part;
                cost -= part;
            }
        }
        parts[if is_stream { Loads::Stream } else { Loads::Scattered } as usize] += cost.max(0.0);
    }
    parts
}

fn waits_for(evidence: &Evidence<'_>, annotated: &Annotated<'_>, index: usize) -> Loads {
    let cycle = annotated.graph.loop_around(&annotated.code, index);
    let loads = |cycle: &Loop<'_>, index: usize| match cycle.pattern(index) {
        None | Some(Pattern::Fixed) => Loads::Nothing,
        Some(Pattern::Sequential) => Loads::Stream,
        Some(Pattern::Indexed) if follows_a_counter(cycle, index) => Loads::Stream,
        Some(Pattern::PointerChase) if annotated.follows_neighbours(evidence.costs, index) => Loads::Stream,
        _ => Loads::Scattered,
    };
    // A sample at the start of a block could not be moved back to the instruction that it is about.
    let has_arrived = annotated.arrivals[index] > 0.5 * annotated.cost[index];
    match cycle {
        Some(cycle) if has_arrived => cycle.body.iter().map(|&it| loads(&cycle, it)).max().unwrap_or(Loads::Nothing),
        Some(cycle) => loads(&cycle, index),
        None if has_arrived || annotated.code[index].memory.is_some() => Loads::Scattered,
        None => Loads::Nothing,
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn no_rise_is_beyond_the_edge_of_a_cache() {
        let cannot_explain = |largest, factor| super::CacheEffect { largest, steady_rise: 0.0 }.cannot_explain(factor);
        assert!(cannot_explain(1.5, 3.0) && !cannot_explain(1.5, 1.4));
        assert!(!cannot_explain(5.0, 8.0));
    }
}
