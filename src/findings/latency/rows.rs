//! The rows of a latency result, which `inspect` shares.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::analysis::latency::distribution::{self, Distribution, Group};
use crate::model::items::{Item, TextId};
use crate::model::style::{Id, Milliseconds, Seconds, Share, ms};
use crate::model::times::Times;
use crate::model::units::{clip, decimals, percent};

/// Percentiles are by nearest rank, and absent if no item has a time.
#[derive(Clone, Default, Serialize, Deserialize, JsonSchema)]
pub struct Spread {
    /// All items, the failed ones too.
    pub count: u64,
    pub p50_ms: Option<Milliseconds>,
    pub p90_ms: Option<Milliseconds>,
    pub p99_ms: Option<Milliseconds>,
    pub max_ms: Option<Milliseconds>,
}

impl Spread {
    pub fn of(items: impl Iterator<Item = Item> + Clone) -> Self {
        Self::new(&Distribution::of(items.clone()), items.map(|item| u64::from(item.count)).sum())
    }

    pub fn new(all: &Distribution, count: u64) -> Self {
        let [p50_ms, p90_ms, p99_ms, max_ms] =
            [0.5, 0.9, 0.99, 1.0].map(|fraction| (all.count() > 0).then(|| ms(all.quantile(fraction))));
        Self { count, p50_ms, p90_ms, p99_ms, max_ms }
    }
}

#[derive(Clone, Serialize, Deserialize, JsonSchema)]
pub struct GroupRow {
    pub name: String,
    #[serde(flatten)]
    pub spread: Spread,
    /// Absent if the outcomes are unknown.
    pub failures: Option<usize>,
}

impl GroupRow {
    pub fn new(times: &Times, name: &str, items: impl Iterator<Item = Item> + Clone) -> Self {
        let failures = times.failures(items.clone().filter(|item| item.failure.is_some()).count());
        Self { name: clip(name, 120), spread: Spread::of(items), failures }
    }
}

#[derive(Clone, Serialize, Deserialize, JsonSchema)]
pub struct ThreadRow {
    pub name: String,
    pub tid: Id,
    pid: Id,
    #[serde(flatten)]
    pub spread: Spread,
    pub waiting_ms: Milliseconds,
    running_ms: Milliseconds,
    /// Of the time in which it wanted a CPU.
    pub waiting_percent: Share,
}

#[derive(Clone, Serialize, Deserialize, JsonSchema)]
pub struct SlowRow {
    time_ms: Milliseconds,
    /// Its line in the file, or its place in a JSON list.
    row: Option<u32>,
    /// Since the first item, or the start of the run.
    at_s: Option<Seconds>,
    /// The time is the mean of this many waits that fell within one poll.
    mean_of: Option<u32>,
    label: Option<String>,
    failure: Option<String>,
}

impl SlowRow {
    pub fn new(times: &Times, item: &Item) -> Self {
        let text = |id: Option<TextId>| id.map(|id| times.text(id).to_owned());
        Self {
            time_ms: ms(item.mean_ns().unwrap_or(0.0)),
            row: item.row,
            at_s: item.at_ns.map(|ns| Seconds(decimals(ns / 1e9, 3))),
            mean_of: (item.count > 1).then_some(item.count),
            label: text(item.label),
            failure: text(item.failure),
        }
    }
}

/// The worst tail first. Empty for threads, which have rows of their own.
pub fn by_label(times: &Times, items: impl Iterator<Item = Item> + Clone) -> Vec<GroupRow> {
    let row = |(label, group): (TextId, Group)| GroupRow {
        name: clip(times.text(label), 120),
        spread: Spread::new(&group.times, group.count),
        failures: times.failures(group.failures),
    };
    let mut rows = if times.threads.is_empty() {
        distribution::by_label(items).into_iter().map(row).collect()
    } else {
        Vec::new()
    };
    let tail = |row: &GroupRow| row.spread.p99_ms.map_or(f64::INFINITY, |ms| *ms);
    rows.sort_by(|a, b| tail(b).total_cmp(&tail(a)));
    rows
}

/// The thread that waited longest first.
pub fn by_thread(times: &Times, items: impl Iterator<Item = Item> + Clone) -> Vec<ThreadRow> {
    let mut groups = if times.threads.is_empty() { return Vec::new() } else { distribution::by_label(items) };
    let mut rows = Vec::from_iter(times.threads.iter().map(|thread| {
        let Group { times: waits, count, total_ns: waiting_ns, .. } = groups.remove(&thread.label).unwrap_or_default();
        ThreadRow {
            name: thread.name.clone(),
            tid: Id(thread.tid),
            pid: Id(thread.pid),
            spread: Spread::new(&waits, count),
            waiting_ms: Milliseconds(decimals(waiting_ns / 1e6, 3)),
            running_ms: Milliseconds(decimals(thread.running_ns / 1e6, 3)),
            waiting_percent: Share(percent(waiting_ns, waiting_ns + thread.running_ns)),
        }
    }));
    rows.sort_by(|a, b| b.waiting_ms.total_cmp(&a.waiting_ms));
    rows
}
