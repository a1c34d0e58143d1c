//! Where a runtime's own sampler saw each thread, and when.

use rustc_hash::FxHashMap;

use crate::model::profile::NodeId;

/// A thread that waits for a CPU is not seen until it has one again, and has not moved meanwhile.
const REACH: u64 = 50_000_000;

#[derive(Clone, Copy)]
pub struct Sighting {
    /// On the monotonic clock.
    pub time: u64,
    pub stack: NodeId,
    /// It was running our agent.
    pub is_profilers: bool,
    pub may_be_in_addon: bool,
}

#[derive(Default)]
pub struct Sightings {
    by_thread: FxHashMap<u32, Vec<Sighting>>,
    /// The threads that our agents started.
    pub helpers: Vec<u32>,
    /// By thread: when it ran our agent, outside the times that its runtime sampled.
    pub in_agent: FxHashMap<u32, Vec<std::ops::Range<u64>>>,
}

impl Sightings {
    pub fn add(&mut self, tid: u32, sighting: Sighting) {
        let all = self.by_thread.entry(tid).or_default();
        all.insert(all.partition_point(|it| it.time <= sighting.time), sighting);
    }

    /// The times of its first and last.
    pub fn span(&self, tid: u32) -> Option<(u64, u64)> {
        let all = self.by_thread.get(&tid)?;
        Some((all.first()?.time, all.last()?.time))
    }

    pub fn nearest(&self, tid: u32, time: u64, fits: impl Fn(&Sighting) -> bool) -> Option<Sighting> {
        let all = self.by_thread.get(&tid)?;
        let (before, after) = all.split_at(all.partition_point(|it| it.time <= time));
        let is_near = |it: &&Sighting| it.time.abs_diff(time) <= REACH;
        let before = before.iter().rev().take_while(is_near).find(|it| fits(it));
        let after = after.iter().take_while(is_near).find(|it| fits(it));
        before.into_iter().chain(after).min_by_key(|it| it.time.abs_diff(time)).copied()
    }
}
