//! The rows that profile results are made of.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::guest::TierColumns;
use super::place::Place;
use super::saved::SavedProfile;
use super::waiting::Doing;
use crate::analysis::costs::lines::LineCost;
use crate::analysis::costs::{Costs, FunctionCost};
use crate::analysis::machine_code::annotation::Annotated;
use crate::model::language::Language;
use crate::model::style::{Cost, FileName, FunctionName, LineNumber, Share, SourceText, Verbatim};
use crate::model::units::{Amount, name_of};

#[derive(Clone, Serialize, Deserialize, JsonSchema)]
pub struct Hotspot {
    pub function: FunctionName,
    #[serde(rename = "self")]
    pub own: Cost,
    pub self_percent: Share,
    pub total_percent: Share,
    pub samples: Option<u64>,
    pub calls: Option<u64>,
    #[serde(flatten)]
    pub counts: CountColumns,
    #[serde(flatten)]
    pub tiers: TierColumns,
    #[serde(flatten)]
    pub place: Place,
    /// Given where there is no file.
    pub module: Option<Verbatim>,
    /// `python`, `javascript` or `java`. Absent for native code, which includes Go.
    pub language: Option<String>,
}

impl Hotspot {
    pub fn of(saved: &SavedProfile<'_>, costs: &Costs<'_>, row: &FunctionCost) -> Self {
        let profile = costs.profile;
        Self {
            function: FunctionName(profile[row.function].name.clone()),
            own: Cost::of(row.own),
            self_percent: Share(costs.percent(row.own)),
            total_percent: Share(costs.percent(row.total)),
            samples: costs.series.sampled.then_some(row.samples),
            calls: crate::analysis::costs::calls::calls_by_function(costs)[row.function.index()],
            counts: Default::default(),
            tiers: TierColumns::of(costs, costs.tiers_of(row.function)).unwrap_or_default(),
            place: Place::of(saved, row.line),
            module: Some(profile.module_of(row.function).name().to_owned())
                .filter(|name| row.line.is_none() && !name.is_empty())
                .map(Verbatim),
            language: profile[row.function].language.filter(|&it| it != Language::Go).map(name_of),
        }
    }
}

#[derive(Clone, Default, Serialize, Deserialize, JsonSchema)]
pub struct CountColumns {
    pub l1_misses: Option<Amount>,
    pub ll_misses: Option<Amount>,
    pub mispredicts: Option<Amount>,
    /// Sampled time with callees, over calls.
    pub ns_per_call: Option<f64>,
    /// Sampled self time, over the function's own instructions.
    pub ns_per_instruction: Option<f64>,
}

#[derive(Serialize, Deserialize, JsonSchema)]
pub struct LineRow {
    pub file: FileName,
    pub line: LineNumber,
    pub percent: Share,
    pub function: FunctionName,
    /// The library or inlined function in which the line spends most of its cost.
    pub via: Option<Verbatim>,
    #[serde(flatten)]
    pub doing: Doing,
    /// Empty if the file could not be read.
    pub text: SourceText,
}

impl LineRow {
    pub fn of(saved: &SavedProfile<'_>, costs: &Costs<'_>, row: &LineCost) -> Self {
        Self {
            file: FileName(saved.sources.path(row.at.line.file).into()),
            line: LineNumber(row.at.line.line),
            percent: Share(costs.percent(row.cost)),
            function: FunctionName(saved.profile[row.at.function].name.clone()),
            via: row.at.via.map(|via| Verbatim(saved.profile[via].name.clone())),
            doing: Default::default(),
            text: SourceText(saved.sources.text(row.at.line).unwrap_or_default()),
        }
    }
}

#[derive(Serialize, Deserialize, JsonSchema)]
pub struct InstructionRow {
    pub address: String,
    /// Of the function. Absent for none.
    pub percent: Option<Share>,
    #[serde(flatten)]
    pub place: Place,
    pub text: SourceText,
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
                .then(|| Share(crate::model::units::percent(annotated.cost[index], annotated.total()))),
            place: Place::of(saved, source.copied()),
            text: SourceText(annotated.text(index)),
        }
    }
}
