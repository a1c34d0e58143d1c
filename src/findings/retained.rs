//! What keeps the memory, in the result of a heap profile.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::profile::place::Place;
use crate::model::memory::{Keeper, Step};
use crate::model::style::Bytes;
use crate::model::units::Unit;

/// Keepers that have this much more than grew include one that is only large.
const AMBIGUOUS_FACTOR: f64 = 1.5;

#[derive(Serialize, Deserialize, JsonSchema)]
pub struct Row {
    pub bytes: Bytes,
    pub count: u64,
    /// Of the objects that are kept.
    pub r#type: String,
    /// From a root to their keeper. Each step is a name, if it has one, and a type.
    pub path: Vec<String>,
    /// Another way to the same objects. Both must let go of them.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    also_by: Vec<String>,
    #[serde(flatten)]
    pub place: Place,
}

fn place(keeper: &Keeper) -> Place {
    Place::new(keeper.file.clone(), keeper.line)
}

pub fn rows(keepers: &[Keeper]) -> Vec<Row> {
    let shown = |steps: &[Step]| steps[steps.len().saturating_sub(8)..].iter().map(Step::to_string).collect();
    let row = |it: &Keeper| Row {
        bytes: Bytes(it.bytes),
        count: it.count,
        r#type: it.kind.clone(),
        path: shown(&it.path),
        also_by: shown(&it.other_path),
        place: place(it),
    };
    keepers.iter().map(row).collect()
}

/// `grown` is `None` for a heap at one moment.
pub fn sentence(keepers: &[Keeper], grown: Option<u64>) -> Option<String> {
    let keeper = keepers.first()?;
    let holder = keeper.path.iter().rfind(|it| !it.name.is_empty()).map(|it| format!("the `{}` ", it.kind));
    let (objects, verb) = if keeper.count == 1 { ("object", "is") } else { ("objects", "are") };
    let all: u64 = keepers.iter().map(|it| it.bytes).sum();
    let is_ambiguous = keepers.len() > 1 && grown.is_some_and(|grown| all as f64 > AMBIGUOUS_FACTOR * grown as f64);
    Some(format!(
        "{} `{}` {objects}, {}, {verb} kept by {}`{}`{}{}.{} ",
        Unit::Count.show(keeper.count as f64),
        keeper.kind,
        Unit::Bytes.show(keeper.bytes as f64),
        holder.unwrap_or_default(),
        keeper.name(),
        place(keeper).suffix(),
        if keeper.other_path.is_empty() { "" } else { ", and by another path too" },
        if is_ambiguous { " Not all in `retained` grew, and which did is unknown." } else { "" },
    ))
}
