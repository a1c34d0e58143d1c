//! The rows of a `perf mem` capture's loads and stores.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::place::Place;
use super::saved::SavedProfile;
use crate::analysis::costs::accesses::{self, places};
use crate::analysis::costs::lines::OwnCode;
use crate::model::style::{FunctionName, Share};
use crate::model::units::{decimals, name_of, percent};

#[derive(Serialize, Deserialize, JsonSchema)]
pub struct AccessRow {
    function: FunctionName,
    #[serde(flatten)]
    place: Place,
    samples: u64,
    /// Of the latency of all sampled accesses.
    latency_percent: Share,
    mean_cycles: f64,
    /// Shares of its samples: l1, fill_buffer, l2, last_cache, memory, other_core or unknown.
    served_by: String,
}

pub fn rows(saved: &SavedProfile<'_>, own: &OwnCode<'_>, top: usize) -> Vec<AccessRow> {
    let places = places(&saved.profile, own);
    let all_cycles = places.iter().map(|place| place.all().cycles).sum();
    let row = |place: &accesses::Place| {
        let all = place.all();
        let share = |(level, part): (_, &accesses::Sum)| {
            format!("{} {:.0}%", name_of(level), percent(part.samples as f64, all.samples as f64))
        };
        AccessRow {
            function: FunctionName(saved.name(place.function)),
            place: Place::of(saved, place.line.map(|at| at.line)),
            samples: all.samples,
            latency_percent: Share(percent(all.cycles, all_cycles)),
            mean_cycles: decimals(all.cycles / all.samples as f64, 1),
            served_by: place.by_level.iter().map(share).collect::<Vec<_>>().join(", "),
        }
    };
    places.iter().take(top).map(row).collect()
}
