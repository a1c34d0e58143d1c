//! What a tool answers. JSON, text, Markdown and pages are all made from it, so they cannot disagree.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::fields::Group;
use crate::model::notice::NextCall;
use crate::model::style::Style;
use crate::model::units::Unit;

#[derive(Clone, Default)]
pub struct Document {
    /// The first is the summary.
    pub fields: Group,
    /// Of the fields that are a `Cost`.
    pub unit: Unit,
    /// Only a run's result has this list.
    pub next: Option<Vec<NextCall>>,
    /// Also for lists that are whole, in case the budget cuts them.
    pub omitted: Vec<Omitted>,
    pub outcome: Outcome,
    /// The path of the run's full report.
    pub report: Option<String>,
}

/// What a script should make of a result. The number is the exit status of the command line.
#[derive(Clone, Copy, Default)]
pub enum Outcome {
    #[default]
    Done = 0,
    Failed = 1,
    HeldByGate = 3,
    /// Memory errors, or a regression.
    FoundFaults = 4,
    Inconclusive = 5,
}

impl Document {
    /// Of a struct that starts with its summary.
    pub fn of(result: impl Serialize) -> Self {
        Self { fields: Group::of(result), ..Self::default() }
    }

    /// The notes of the lists that lack rows.
    pub fn cuts(&self) -> Vec<&Omitted> {
        self.omitted.iter().filter(|note| note.count > 0).collect()
    }

    pub fn to_json(&self) -> Value {
        let cuts = Some(self.cuts()).filter(|cuts| !cuts.is_empty());
        json!(self.fields.clone().with("next", &self.next).with("omitted", cuts))
    }

    pub fn change_texts(&mut self, change: &mut dyn FnMut(&mut String, Style)) {
        self.fields.change_texts(change);
        let mut all_arguments: Vec<_> = self.omitted.iter_mut().filter_map(|note| note.arguments.as_mut()).collect();
        for NextCall { arguments, why, needs, .. } in self.next.iter_mut().flatten() {
            needs.iter_mut().chain([why]).for_each(|text| change(text, Style::Plain));
            all_arguments.push(arguments);
        }
        for arguments in all_arguments {
            let mut members = Group::of(&*arguments);
            members.change_texts(&mut |text, _| change(text, Style::Exact));
            *arguments = json!(members);
        }
    }
}

/// Rows of a list that are not in the result.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Omitted {
    pub field: String,
    pub count: usize,
    /// The call that gets them. Without one, they are in the saved report.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub tool: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<serde_json::Map<String, Value>>")]
    pub arguments: Option<Value>,
}

impl Omitted {
    pub fn new(field: &str, count: usize) -> Self {
        Self { field: field.into(), count, tool: None, arguments: None }
    }

    /// Keeps the first of the `rows`.
    pub fn cut<T>(field: &str, rows: &mut Vec<T>, kept: usize) -> Self {
        Self::new(field, rows.split_off(kept.min(rows.len())).len())
    }

    /// For a call that lists the rows in another form, from the first.
    pub fn listed_by(self, tool: &str, arguments: Value) -> Self {
        Self { tool: Some(tool.into()), arguments: Some(arguments), ..self }
    }

    /// `arguments` get the `offset` of the first row that was left out.
    pub fn paged(field: &str, shown_until: usize, total: usize, tool: &str, mut arguments: Value) -> Self {
        arguments["offset"] = shown_until.into();
        Self::new(field, total.saturating_sub(shown_until)).listed_by(tool, arguments)
    }

    /// Counts more rows as left out, so that the next page starts earlier.
    pub fn add(&mut self, rows: usize) {
        self.count += rows;
        if let Some(offset) = self.arguments.as_mut().and_then(|arguments| arguments.get_mut("offset")) {
            *offset = offset.as_u64().unwrap_or(0).saturating_sub(rows as u64).into();
        }
    }

    pub fn call(&self) -> Option<(&str, &Value)> {
        self.tool.as_deref().zip(self.arguments.as_ref())
    }
}
