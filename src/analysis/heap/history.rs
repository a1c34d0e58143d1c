//! The heap over time, with each block charged to the user's own frame.

use std::collections::BTreeMap;

use itertools::Itertools;
use serde::{Deserialize, Serialize};

use super::growing_sites;
use super::sites::{Blame, SiteKey, site_key};
use crate::analysis::costs::Amounts;
use crate::model::language::Chore;
use crate::model::memory::{Heap, HeapSnapshot, Keeper};
use crate::model::profile::{Metric, NodeId, Profile, Series};
use crate::model::units::Unit;

const FEWEST_SNAPSHOTS: usize = 5;

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct History {
    pub snapshots: Vec<HeapSnapshot>,
    pub time_unit: String,
    pub counts_pages: bool,
    /// As in [`Heap`].
    pub interval: u64,
    pub buffer_bytes: u64,
    pub keepers: Vec<Keeper>,
}

/// One line's live bytes in each detailed snapshot.
pub struct Track {
    pub stack: NodeId,
    pub bytes: Vec<u64>,
}

impl History {
    pub fn new(profile: &Profile, heap: Heap, blame: &Blame<'_>) -> Self {
        let mut snapshots = heap.snapshots;
        let start = snapshots.first().filter(|_| heap.interval > 0).map_or(0, |first| first.time);
        snapshots.iter_mut().for_each(|snapshot| snapshot.time = snapshot.time.saturating_sub(start));
        let mut blamed = vec![None; profile.nodes.len()];
        for holders in snapshots.iter_mut().filter_map(|snapshot| snapshot.holders.as_mut()) {
            let charged = holders.iter().map(|&(stack, bytes)| {
                (*blamed[stack.index()].get_or_insert_with(|| blame.allocation(stack)), bytes as f64)
            });
            *holders = charged.ranked().into_iter().map(|(stack, bytes)| (stack, bytes as u64)).collect();
        }
        let Heap { time_unit, options, interval, buffer_bytes, keepers, .. } = heap;
        Self {
            snapshots,
            time_unit,
            counts_pages: options.contains("--pages-as-heap=yes"),
            interval,
            buffer_bytes,
            keepers,
        }
    }

    /// The one marked `peak` is not always the largest. Of equals, one with details.
    pub fn peak(&self) -> HeapSnapshot {
        self.snapshots
            .iter()
            .rev()
            .max_by_key(|snapshot| (snapshot.heap, snapshot.holders.is_some()))
            .cloned()
            .unwrap_or_default()
    }

    pub fn detailed(&self) -> impl DoubleEndedIterator<Item = &HeapSnapshot> {
        self.snapshots.iter().filter(|snapshot| snapshot.holders.is_some() || snapshot.heap == 0)
    }

    pub fn largest_detailed(&self) -> Option<&HeapSnapshot> {
        self.detailed().rev().max_by_key(|snapshot| snapshot.heap)
    }

    pub fn tracks(&self, profile: &Profile) -> BTreeMap<SiteKey, Track> {
        let count = self.detailed().count();
        let mut tracks: BTreeMap<SiteKey, Track> = BTreeMap::new();
        for (index, snapshot) in self.detailed().enumerate() {
            for &(stack, bytes) in snapshot.holders.iter().flatten() {
                let track =
                    tracks.entry(site_key(profile, stack)).or_insert_with(|| Track { stack, bytes: vec![0; count] });
                track.bytes[index] = track.bytes[index].saturating_add(bytes);
            }
        }
        tracks
    }

    /// The sites that keep rising, each with its gain, largest first.
    pub fn growth(&self, profile: &Profile) -> Vec<(NodeId, u64)> {
        let rise = |track: Track| {
            let history: Vec<(u64, u64)> = self.detailed().map(|snapshot| snapshot.time).zip(track.bytes).collect();
            // A site of steady size has more samples at one time than at another.
            let most = history.iter().map(|&(_, bytes)| bytes).max().unwrap_or(0);
            let by_chance = 5.0 * (most as f64 * self.interval as f64).sqrt();
            growing_sites::rise(&history)
                .filter(|&gained| gained as f64 > by_chance)
                .map(|gained| (track.stack, gained))
        };
        let is_programs = |track: &Track| profile.module_at(track.stack).path != Chore::MODULE;
        let rising = self.tracks(profile).into_values().filter(is_programs).filter_map(rise);
        rising.sorted_by_key(|&(_, gained)| std::cmp::Reverse(gained)).collect()
    }

    /// Snapshots from after the heap was released cannot show growth, unless they cover nearly all of the run.
    pub fn is_too_sparse_for_growth(&self) -> bool {
        let snapshots: Vec<&HeapSnapshot> = self.detailed().collect();
        let (Some(largest), Some(last)) = (self.largest_detailed(), snapshots.last()) else { return true };
        let released = snapshots.iter().rposition(|it| it.heap >= largest.heap / 2).map_or(0, |held| held + 1);
        let is_early = snapshots.get(released).is_some_and(|it| it.time < last.time / 10);
        (if is_early { snapshots.len() } else { released }) < FEWEST_SNAPSHOTS
    }

    pub fn series(&self, profile: &Profile) -> Vec<Series> {
        let growth = Series::of_sums(Metric::new("growth_bytes", Unit::Bytes), self.growth(profile));
        vec![held_in("peak_bytes", self.largest_detailed()), growth, held_in("end_bytes", self.snapshots.last())]
    }
}

/// The sum of heaps that share a clock. Each holds what its latest snapshot shows, until its last.
pub fn together(heaps: Vec<Heap>) -> Heap {
    const MOST_SNAPSHOTS: usize = 1000;
    let peaks = heaps.iter().filter_map(|heap| heap.snapshots.iter().max_by_key(|it| it.heap)).map(|it| it.time);
    let times = heaps.iter().flat_map(|heap| &heap.snapshots).map(|it| it.time).sorted_unstable();
    let step = times.len().div_ceil(MOST_SNAPSHOTS).max(1);
    let at = |time: u64| {
        let living = heaps.iter().filter(|heap| heap.snapshots.last().is_some_and(|last| last.time >= time));
        let latest =
            living.filter_map(|heap| heap.snapshots[..heap.snapshots.partition_point(|it| it.time <= time)].last());
        HeapSnapshot::of(time, latest.flat_map(|it| it.holders.iter().flatten().copied()).collect())
    };
    Heap {
        snapshots: times.rev().step_by(step).chain(peaks).sorted().dedup().map(at).collect(),
        time_unit: "ns".into(),
        is_cut_short: heaps.iter().any(|heap| heap.is_cut_short),
        interval: heaps.iter().map(|heap| heap.interval).max().unwrap_or(0),
        buffer_bytes: heaps.iter().map(|heap| heap.buffer_bytes).sum(),
        kept_buffer_bytes: heaps.iter().map(|heap| heap.kept_buffer_bytes).sum(),
        allocated: heaps.into_iter().flat_map(|heap| heap.allocated).collect(),
        ..Heap::default()
    }
}

/// What was allocated over the whole run, as far as the heap tells.
pub fn churn_series(heap: &Heap) -> Vec<Series> {
    let counts: Vec<_> = heap.allocated.iter().filter_map(|&(stack, _, blocks)| Some((stack, blocks?))).collect();
    let all = [
        ("allocations", Unit::Count, Some(counts).filter(|it| !it.is_empty() || heap.short_lived.is_some())),
        (
            "allocated_bytes",
            Unit::Bytes,
            Some(heap.allocated.iter().map(|&(stack, bytes, _)| (stack, bytes)).collect()),
        ),
        ("short_lived", Unit::Count, heap.short_lived.clone()),
    ];
    all.into_iter().filter_map(|(name, unit, sums)| Some(Series::of_sums(Metric::new(name, unit), sums?))).collect()
}

pub fn peak_and_end_series(heap: &Heap) -> [Series; 2] {
    let peak = heap.snapshots.iter().max_by_key(|it| it.heap);
    [held_in("peak_bytes", peak), held_in("end_bytes", heap.snapshots.last())]
}

fn held_in(metric: &str, snapshot: Option<&HeapSnapshot>) -> Series {
    Series::of_sums(Metric::new(metric, Unit::Bytes), snapshot.and_then(|it| it.holders.clone()).unwrap_or_default())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn is_too_sparse(heaps: &[u64]) -> bool {
        let snapshot = |(&heap, time)| HeapSnapshot { heap, ..HeapSnapshot::of(time, Vec::new()) };
        History { snapshots: heaps.iter().zip(0..).map(snapshot).collect(), ..History::default() }
            .is_too_sparse_for_growth()
    }

    #[test]
    fn snapshots_of_a_released_heap_do_not_rule_out_growth() {
        assert!(is_too_sparse(&[100, 150, 200, 18, 17, 20]), "three rises, then the end");
        assert!(is_too_sparse(&[]) && is_too_sparse(&[100; 4]));
        assert!(!is_too_sparse(&[100, 100, 100, 100, 100, 1]), "a steady heap");
        assert!(!is_too_sparse(&[[0, 900].as_slice(), &[10; 40]].concat()), "a buffer at the start of a long run");
    }
}
