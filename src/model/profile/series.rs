//! What was measured at a profile's stacks. Like the rest of it, these structs only ever gain fields at their end.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::model::guest::GuestCost;
use crate::model::handles::{FunctionId, LocationId, NodeId, ThreadId};
use crate::model::units::Unit;

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Metric {
    pub name: String,
    pub unit: Unit,
}

impl Metric {
    pub fn new(name: impl Into<String>, unit: Unit) -> Self {
        Self { name: name.into(), unit }
    }

    /// The name without perf's PMU and modifiers: `cycles` for `cpu_core/cycles:u/pp`.
    pub fn base_name(&self) -> &str {
        let name = self.name.split('/').nth(1).unwrap_or(&self.name);
        match name.rsplit_once(':') {
            Some((base, modifiers)) if modifiers.chars().all(|c| "ukhIGHpPSDWeb".contains(c)) => base,
            _ => name,
        }
    }
}

/// All that was measured of one metric.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Series {
    pub metric: Metric,
    /// Each entry of `samples` is one statistical sample, not an exact sum.
    pub sampled: bool,
    /// Samples land on the instruction after the one that they are about.
    pub skids: bool,
    pub samples: Vec<Sample>,
    pub edges: Vec<Edge>,
    /// On the wall clock: for each sample, an index into the wall clock's table.
    #[serde(default)]
    pub activities: Vec<u32>,
    /// Where the capture has added its samples up: for each entry, how many it stands for.
    #[serde(default)]
    pub multiples: Vec<u64>,
    /// In a guest language's profile: one for each entry.
    #[serde(default)]
    pub guest: Vec<GuestCost>,
}

impl Series {
    pub fn exact(metric: Metric) -> Self {
        Self { metric, ..Self::default() }
    }

    /// From stacks with their sums, in a capture that has one thread and no clock.
    pub fn of_sums(metric: Metric, sums: Vec<(NodeId, u64)>) -> Self {
        let sample = |(node, sum): (NodeId, u64)| Sample { node, thread: ThreadId::at(0), time: 0, weight: sum as f64 };
        Self { samples: sums.into_iter().map(sample).collect(), ..Self::exact(metric) }
    }

    pub fn sampled(metric: Metric) -> Self {
        Self { sampled: true, ..Self::exact(metric) }
    }

    /// Adds `count` samples as one entry. A series gets all its entries this way, or none.
    pub fn push_many(&mut self, node: NodeId, thread: ThreadId, weight: f64, count: u64) {
        self.samples.push(Sample { node, thread, time: 0, weight });
        self.multiples.push(count);
    }

    /// Each entry, with the number of samples that it stands for.
    pub fn counted(&self) -> impl Iterator<Item = (&Sample, u64)> {
        self.samples.iter().zip(self.multiples.iter().copied().chain(std::iter::repeat(1)))
    }

    pub fn sample_count(&self) -> u64 {
        self.counted().fold(0, |sum, (_, count)| sum.saturating_add(count))
    }

    pub fn total(&self) -> f64 {
        self.samples.iter().fold(0.0, |sum, sample| sum + sample.weight)
    }
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Sample {
    pub node: NodeId,
    pub thread: ThreadId,
    /// Nanoseconds since the first sample; 0 throughout when the capture has no clock.
    pub time: u64,
    pub weight: f64,
}

impl Sample {
    /// Of the time that it stands for, as a sample of a long wait is taken at its end.
    pub fn middle(&self) -> u64 {
        self.time.saturating_sub(self.weight as u64 / 2)
    }
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Edge {
    pub call_site: LocationId,
    pub callee: FunctionId,
    pub calls: u64,
    /// The callee's cost, with its own callees', over these calls.
    pub weight: f64,
    /// The callee was already running, so `weight` is part of an earlier call's.
    #[serde(default)]
    pub reenters: bool,
    /// The address that is called.
    #[serde(skip)]
    pub target: Option<u64>,
}
