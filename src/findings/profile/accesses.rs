//! What an imported capture shows of loads and stores: their share, and the rows of `perf mem`.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::place::Place;
use super::saved::SavedProfile;
use crate::analysis::costs::Costs;
use crate::analysis::costs::accesses::{self, places};
use crate::analysis::costs::lines::OwnCode;
use crate::analysis::machine_code::annotation::cost_of_accesses;
use crate::gate::profile_checks::MINIMUM_SAMPLES;
use crate::model::profile::BinaryState;
use crate::model::style::{FunctionName, Share};
use crate::model::units::{Unit, decimals, name_of, percent};

/// With less of the cost in code that can be read, a share of that part says little of the whole.
const LEAST_READABLE: f64 = 0.5;
/// A third of all instructions access memory, so up to this percentage of the samples there is nothing special.
const USUAL_PERCENT: f64 = 50.0;

/// An imported capture of samples that hold addresses, as a perf.data does.
pub struct Imported {
    pub access_percent: Option<Share>,
    /// For a result without advice.
    pub why_no_cause: &'static str,
}

impl Imported {
    pub fn of(saved: &SavedProfile<'_>, costs: &Costs<'_>) -> Option<Self> {
        let (profile, metric) = (costs.profile, &costs.series.metric);
        let has_addresses = profile.modules.iter().any(|module| module.binary != BinaryState::NotNeeded);
        (has_addresses && costs.series.sampled && profile.wall.is_none()).then_some(())?;
        let (accessing, readable) = cost_of_accesses(costs, |module| saved.binary(module));
        let share = (costs.share(readable) >= LEAST_READABLE).then(|| percent(accessing, readable));
        let why_no_cause = match share {
            _ if costs.samples < MINIMUM_SAMPLES => "No cause can be given: there are too few samples.",
            _ if metric.unit != Unit::Nanoseconds && !metric.base_name().ends_with("cycles") => {
                "No cause can be given: this metric is neither time nor cycles."
            }
            None => {
                "No cause can be given: most samples are in code that could not be read, such as the kernel's, a JIT's or that of a binary which is not in `binaries`."
            }
            Some(share) if share > USUAL_PERCENT && profile.registers.is_empty() => {
                "No cause can be given: most samples are on memory accesses, but the capture has no registers to show whether their data fits in a cache. `cpu_sampler` records them."
            }
            Some(_) => {
                "No cause can be given: no hot loop of yours or library call fits a known one. Samples show where the time goes; `cpu_sampler` and then `execution_counts` can test why."
            }
        };
        Some(Self { access_percent: share.map(Share), why_no_cause })
    }
}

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
