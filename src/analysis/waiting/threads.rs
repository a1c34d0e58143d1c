//! Each thread's time, and the threads that wait for each other.

use std::collections::BTreeMap;

use itertools::Itertools;
use rustc_hash::FxBuildHasher;

use crate::analysis::costs::Amounts;
use crate::model::profile::{NodeId, Profile, Sample, Series, Thread, ThreadId};
use crate::model::waiting::{Activity, Reason, WALL, WALL_OF_ALL, Wait};

/// A thread that spends this share of its time blocked at one stack is parked there.
const PARKED: f64 = 0.9;

/// Each sample with what its thread was doing. Empty unless the series is of the wall clock.
pub fn looks<'a>(profile: &'a Profile, series: &'a Series) -> impl Iterator<Item = (&'a Sample, &'a Activity)> {
    let table = profile.wall.as_ref().map_or(&[][..], |wall| &wall.activities);
    series.samples.iter().zip(&series.activities).filter_map(|(sample, &id)| Some((sample, table.get(id as usize)?)))
}

/// The wall-clock series that leaves nothing out.
pub fn all_threads(profile: &Profile) -> Option<&Series> {
    profile.wall.as_ref().and(profile.series_named(WALL_OF_ALL).or(profile.series_named(WALL)))
}

pub fn defers(activity: &Activity) -> bool {
    activity.reason().is_some_and(Reason::defers_to_others)
}

pub struct Life<'a> {
    pub id: ThreadId,
    pub thread: &'a Thread,
    /// In order of time.
    pub looks: Vec<(&'a Sample, &'a Activity)>,
    pub elapsed: f64,
}

pub fn lives<'a>(profile: &'a Profile, series: &'a Series) -> Vec<Life<'a>> {
    let life = |(id, looks): (ThreadId, Vec<(&'a Sample, _)>)| Life {
        id,
        thread: &profile[id],
        elapsed: looks.iter().map(|(sample, _)| sample.weight).sum(),
        looks,
    };
    let by_thread = looks(profile, series).into_group_map_by_with_hasher(|look| look.0.thread, FxBuildHasher);
    by_thread.into_iter().map(life).sorted_by_key(|life| (life.thread.tid, life.id)).collect()
}

impl<'a> Life<'a> {
    pub fn time(&self, test: impl Fn(&Activity) -> bool) -> f64 {
        self.looks.iter().filter(|(_, activity)| test(activity)).fold(0.0, |sum, (sample, _)| sum + sample.weight)
    }

    pub fn share(&self, test: impl Fn(&Activity) -> bool) -> f64 {
        self.time(test) / self.elapsed
    }

    pub fn is_main(&self) -> bool {
        self.thread.pid == self.thread.tid
    }

    /// What it waits for, if it hardly does anything else.
    pub fn parked_on(&self) -> Option<Reason> {
        let waits = self.looks.iter().filter_map(|(sample, it)| Some(((sample.node, it.reason()?), sample.weight)));
        let ((_, reason), time) = waits.largest()?;
        (time >= PARKED * self.elapsed).then_some(reason)
    }

    /// The wait that it was last seen in, and for how long without a change.
    pub fn last_wait(&self) -> Option<LastWait<'a>> {
        let &(last, activity) = self.looks.last()?;
        let same = self.looks.iter().rev().take_while(|(sample, it)| sample.node == last.node && *it == activity);
        let lasted = same.map(|(sample, _)| sample.weight).sum();
        Some(LastWait { tid: self.thread.tid, node: last.node, wait: activity.wait()?, lasted, until: last.time })
    }

    /// Where it was at a moment.
    pub fn at(&self, time: u64) -> Option<(&'a Sample, &'a Activity)> {
        self.looks.get(self.looks.partition_point(|(sample, _)| sample.time < time)).copied()
    }
}

#[derive(Clone, Copy)]
pub struct LastWait<'a> {
    pub tid: u32,
    pub node: NodeId,
    pub wait: &'a Wait,
    pub lasted: f64,
    pub until: u64,
}

/// The waits that had gone on for a good while, with no time-out, when the capture ended.
pub fn endless_waits<'a>(lives: &[Life<'a>]) -> Vec<LastWait<'a>> {
    const GOOD_WHILE_NS: f64 = 1e8;
    let end = lives.iter().filter_map(|life| Some(life.looks.last()?.0.time)).max().unwrap_or(0);
    let is_endless = |it: &LastWait<'_>| {
        !it.wait.has_timeout && it.lasted >= GOOD_WHILE_NS && (end - it.until) as f64 <= 0.02 * end as f64 + 1e7
    };
    lives.iter().filter_map(Life::last_wait).filter(is_endless).collect()
}

/// Threads of which each waits for the next, and the last for the first.
pub fn cycle<'a>(waits: &[LastWait<'a>]) -> Option<Vec<LastWait<'a>>> {
    let by_tid: BTreeMap<u32, LastWait<'a>> = waits.iter().map(|wait| (wait.tid, *wait)).collect();
    let holder_of = |wait: &LastWait<'a>| by_tid.get(&wait.wait.holder?).copied();
    waits.iter().find_map(|first| {
        let chain = || std::iter::successors(Some(*first), holder_of).take(waits.len() + 1);
        Some(chain().take(1 + chain().skip(1).position(|wait| wait.tid == first.tid)?).collect())
    })
}
