//! The rows that profile results are made of.

use schemars::JsonSchema;
use serde::Serialize;

use super::guest::TierColumns;
use super::place::Place;
use super::saved::SavedProfile;
use super::waiting::Doing;
use crate::analysis::costs::lines::LineCost;
use crate::analysis::costs::{Costs, FunctionCost};
use crate::analysis::machine_code::annotation::Annotated;
use crate::model::language::Language;
use crate::model::units::{Amount, name_of};

#[derive(Serialize, JsonSchema)]
pub struct Hotspot {
    pub function: String,
    #[serde(rename = "self")]
    pub own: Amount,
    pub self_percent: f64,
    pub total_percent: f64,
    pub samples: Option<u64>,
    pub calls: Option<u64>,
    #[serde(flatten)]
    pub counts: CountColumns,
    #[serde(flatten)]
    pub tiers: TierColumns,
    #[serde(flatten)]
    pub place: Place,
    /// Given where there is no file.
    pub module: Option<String>,
    /// `python`, `javascript` or `java`. Absent for native code, which includes Go.
    pub language: Option<String>,
}

impl Hotspot {
    pub fn of(saved: &SavedProfile<'_>, costs: &Costs<'_>, row: &FunctionCost) -> Self {
        let profile = costs.profile;
        Self {
            function: profile[row.function].name.clone(),
            own: Amount(row.own),
            self_percent: costs.percent(row.own),
            total_percent: costs.percent(row.total),
            samples: costs.series.sampled.then_some(row.samples),
            calls: crate::analysis::costs::calls::calls_by_function(costs)[row.function.index()],
            counts: Default::default(),
            tiers: TierColumns::of(costs, costs.tiers_of(row.function)).unwrap_or_default(),
            place: Place::of(saved, row.line),
            module: Some(profile.module_of(row.function).name().to_owned())
                .filter(|name| row.line.is_none() && !name.is_empty()),
            language: profile[row.function].language.filter(|&it| it != Language::Go).map(name_of),
        }
    }
}

#[derive(Default, Serialize, JsonSchema)]
pub struct CountColumns {
    pub l1_misses: Option<Amount>,
    pub ll_misses: Option<Amount>,
    pub mispredicts: Option<Amount>,
    /// Sampled time with callees, over calls.
    pub ns_per_call: Option<f64>,
    /// Sampled self time, over the function's own instructions.
    pub ns_per_instruction: Option<f64>,
}

#[derive(Serialize, JsonSchema)]
pub struct LineRow {
    pub file: String,
    pub line: u32,
    pub percent: f64,
    pub function: String,
    /// The library or inlined function in which the line spends most of its cost.
    pub via: Option<String>,
    #[serde(flatten)]
    pub doing: Doing,
    /// Empty if the file could not be read.
    pub text: String,
}

impl LineRow {
    pub fn of(saved: &SavedProfile<'_>, costs: &Costs<'_>, row: &LineCost) -> Self {
        Self {
            file: saved.sources.path(row.at.line.file).into(),
            line: row.at.line.line,
            percent: costs.percent(row.cost),
            function: saved.profile[row.at.function].name.clone(),
            via: row.at.via.map(|via| saved.profile[via].name.clone()),
            doing: Default::default(),
            text: saved.sources.text(row.at.line).unwrap_or_default(),
        }
    }
}

#[derive(Serialize, JsonSchema)]
pub struct InstructionRow {
    pub address: String,
    /// Of the function. Absent for none.
    pub percent: Option<f64>,
    #[serde(flatten)]
    pub place: Place,
    pub text: String,
}

impl InstructionRow {
    pub fn of(saved: &SavedProfile<'_>, annotated: &Annotated<'_>, index: usize) -> Self {
        let frames = annotated.location[index]
            .map(|location| saved.profile[location].frames().filter_map(|(_, source)| source).collect::<Vec<_>>());
        let frames = frames.unwrap_or_default();
        let source = frames.iter().find(|source| saved.sources.is_own[source.file.index()]).or(frames.first());
        Self {
            address: format!("{:#x}", annotated.code[index].address),
            percent: (annotated.cost[index] > 0.0)
                .then(|| crate::model::units::percent(annotated.cost[index], annotated.total())),
            place: Place::of(saved, source.copied()),
            text: annotated.text(index),
        }
    }
}
