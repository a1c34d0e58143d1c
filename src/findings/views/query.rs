//! What `inspect` is asked.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::error::{Error, Result};
use crate::model::units::Unit;
use crate::report::document::{Document, Omitted};
use crate::spec::as_typed;
use crate::store::Store;
use crate::store::run::Run;

#[derive(Clone, Serialize, Deserialize, JsonSchema)]
pub struct Query {
    /// -
    ///
    /// A run's id, or a benchmark's name for its newest run.
    pub run: String,
    /// -
    ///
    /// Default `top`, or `diff` when `against` is given.
    pub view: Option<View>,
    /// A short or partial name works.
    ///
    /// For `callers`, `callees` and `assembly` the default is the hottest. It narrows `source` and roots `tree`.
    #[schemars(length(min = 1, max = 2000))]
    pub function: Option<String>,
    /// The earlier run, for diff.
    pub against: Option<String>,
    /// -
    ///
    /// One of the run's metrics. Default: its main one.
    pub metric: Option<String>,
    #[serde(flatten)]
    pub filters: Filters,
    /// -
    ///
    /// How many rows to give. Default 20, and 40 for `tree` and `assembly`.
    #[schemars(range(min = 1, max = 10_000))]
    pub top: Option<usize>,
    /// -
    ///
    /// How many rows to skip. `assembly` starts near the hottest instruction by default.
    pub offset: Option<usize>,
}

#[derive(Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum View {
    #[default]
    Top,
    Callers,
    Callees,
    Tree,
    Source,
    Assembly,
    Threads,
    Timeline,
    Operations,
    Diff,
}

#[derive(Clone, Serialize, Deserialize, JsonSchema)]
pub struct Filters {
    /// Keep only stacks through this function.
    #[schemars(length(min = 1, max = 2000))]
    pub focus: Option<String>,
    /// -
    ///
    /// Leave out the stacks through this function.
    #[schemars(length(min = 1, max = 2000))]
    pub ignore: Option<String>,
    /// Name or id.
    pub thread: Option<String>,
    /// -
    ///
    /// Keep only this process.
    pub pid: Option<u32>,
    /// -
    ///
    /// Keep only samples from this many seconds after the first.
    pub from_s: Option<f64>,
    /// -
    ///
    /// Keep only samples up to this many seconds after the first.
    pub to_s: Option<f64>,
    /// Set where `focus` is the run's own, so that a view agrees with the run's result.
    #[serde(skip)]
    pub leaves_out_imports: bool,
}

impl Query {
    pub fn view(&self) -> View {
        self.view.unwrap_or(if self.against.is_some() { View::Diff } else { View::Top })
    }

    /// The run that `against` names. A name finds another run of the same tool.
    pub fn earlier(&self, store: &Store, run: &Run) -> Result<Run> {
        let name = self
            .against
            .as_ref()
            .ok_or_else(|| Error::argument("against", "a diff needs the id of the earlier run."))?;
        store.find_run_where("against", name, |other| other.id() != run.id() && other.spec.task.is_like(&run.spec.task))
    }
}

/// Which rows of a list the call asked for, and what that left out.
pub struct Page<'a> {
    pub query: &'a Query,
    pub offset: usize,
    pub size: usize,
    omitted: Vec<Omitted>,
}

impl<'a> Page<'a> {
    pub fn new(query: &'a Query, usual_size: usize) -> Self {
        Self { query, offset: query.offset.unwrap_or(0), size: query.top.unwrap_or(usual_size), omitted: Vec::new() }
    }

    pub fn note(&mut self, field: &str, shown_until: usize, total: usize) {
        self.omitted.push(Omitted::paged(field, shown_until, total, "inspect", as_typed(json!(self.query))));
    }

    pub fn cut<T, R>(&mut self, field: &str, rows: &[T], convert: impl FnMut(&T) -> R) -> Option<Vec<R>> {
        let start = self.offset.min(rows.len());
        let shown: Vec<R> = rows[start..].iter().take(self.size).map(convert).collect();
        self.note(field, start + shown.len(), rows.len());
        Some(shown)
    }

    pub fn document(self, view: impl Serialize, unit: Unit) -> Document {
        Document { omitted: self.omitted, unit, ..Document::of(view) }
    }
}
