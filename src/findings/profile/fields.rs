//! The fields of a profile's result.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::accesses::AccessRow;
use super::dependency::Dependency;
use super::focus::FocusFields;
use super::guest::TierColumns;
use super::pytest::PytestPhases;
use super::recommendations::{Recommendation, Refuted};
use super::rows::{Hotspot, LineRow};
use super::targets::{FrameRow, Growth, TargetFields};
use super::waiting::WallFields;
use crate::findings::answer::Outline;
use crate::model::profile::Metric;
use crate::model::style::{Cost, Essential, RowCost, RowUnit, Seconds, Share};
use crate::report::fields::{name, names};
use crate::report::wording::cells::Wording;
use crate::report::wording::codes::words;

#[derive(Serialize, Deserialize, JsonSchema)]
pub struct ProfileFields {
    /// What `total` and each `self` measure. Time is in nanoseconds.
    pub metric: Metric,
    pub total: Cost,
    /// The back end that sampled.
    pub profiler: Option<String>,
    pub samples: Option<u64>,
    /// Samples that a guest language's sampler was due to take and did not.
    pub missed_samples: Option<u64>,
    /// How a guest language's whole cost divides between the interpreter and compiled code.
    pub tiers: Option<TierColumns>,
    /// The share of the cost whose stack reaches the root of its thread.
    pub stacks_complete_percent: Option<Share>,
    pub elapsed_s: Option<Seconds>,
    /// The share of wall time in which at least one thread was on a CPU.
    pub running_percent: Option<Share>,
    /// How much longer this run took than the median of a `baseline` of the same command and build.
    pub overhead_percent: Option<Share>,
    /// The capture's other events, for `metric`.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub other_metrics: Vec<OtherMetric>,
    /// The part of the run that `total` and every share are of. Absent if that is the whole run.
    pub focus: Option<FocusFields>,
    /// How the time of a pytest suite divides.
    pub pytest: Option<PytestPhases>,
    #[serde(flatten)]
    pub wall: Option<WallFields>,
    #[serde(flatten)]
    pub own: TargetFields,
    /// The place to change in an installed package that has most of the first target's cost. Without a target of 10%, most of the profile's.
    pub dependency: Option<Dependency>,
    /// Functions by their own cost. `line` is the hottest in the function's body.
    pub hotspots: Vec<Hotspot>,
    /// Cost charged to the innermost line of your own source, through inlining and libraries.
    pub lines: Vec<LineRow>,
    /// Where many processes ran: the cost of each program. The part of it that no sample has is apportioned from the CPU time that the kernel accounted.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub programs: Vec<ProgramRow>,
    /// For an imported perf.data: of the cost in code that could be read, the share on instructions that access memory.
    pub memory_access_percent: Option<Share>,
    /// From `perf mem`: the lines whose loads and stores took longest.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub memory_accesses: Vec<AccessRow>,
    pub recommendations: Essential<Vec<Recommendation>>,
    /// Suspicions that counts, or another size of input, refuted.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub dropped: Vec<Refuted>,
    pub note: Option<String>,
}

#[derive(Serialize, Deserialize, JsonSchema)]
pub struct ProgramRow {
    pub program: String,
    pub processes: usize,
    pub total: Cost,
    pub percent: Share,
}

#[derive(Serialize, Deserialize, JsonSchema)]
pub struct OtherMetric {
    pub name: String,
    pub unit: RowUnit,
    pub sum: RowCost,
}

impl ProfileFields {
    pub fn outline(&self) -> Outline {
        let hotspots = names!(Hotspot: function, place.file, place.line, self_percent, total_percent);
        let tables = [
            Some((name!(Self, own.targets), names!(FrameRow: function, place.file, place.line, percent))),
            Some((name!(Self, recommendations), names!(Recommendation: kind, confidence, function, advice))),
            self.own.first().is_none().then_some((name!(Self, hotspots), hotspots)),
            Some((
                name!(Self, own.growth),
                names!(Growth: frame.function, frame.place.file, frame.place.line, exponent),
            )),
        ];
        let wording = Wording { unit: self.metric.unit, ..Wording::default() };
        Outline { wording, tables: tables.into_iter().flatten().collect(), ..Outline::default() }
    }

    /// The saved `summary` names the first recommendation by its code, and people read that in words.
    pub fn in_words(&self, summary: &str) -> String {
        let Some(first) = self.recommendations.first() else { return summary.into() };
        summary.replace(&first.finding(&first.kind), &first.finding(&words(&first.kind)))
    }
}
