//! The tools that work on saved runs.

use schemars::JsonSchema;
use serde::Deserialize;

use super::schema::{joined, of_arguments, of_result, optional};
use super::tool::{Effect, Tool, Work, parse};
use crate::error::Error;
use crate::experiment::pipeline;
use crate::findings::conclusion::resolve;
use crate::findings::export::{self, Exported, Format};
use crate::findings::listing::{Listing, list};
use crate::findings::result::{self, RunResult, Summary};
use crate::findings::views::query::Query;
use crate::findings::views::{self, latency, profile};
use crate::report::document::Document;

pub const INSPECT: Tool = Tool {
    name: "inspect",
    description: "Drill into a saved run, or diff it against another. Runs nothing.",
    effect: Effect::Saves,
    input_schema: of_arguments::<Query>,
    output_schema: || {
        let (of_times, of_profile) = (optional::<latency::Inspection>(), optional::<profile::Inspection>());
        joined([of_result::<Summary>(), optional::<RunResult>(), of_times, of_profile])
    },
    positional: Some("run"),
    work: Work::Answers(|call, raw| {
        let query: Query = parse(raw)?;
        result::unless_held(&call.store, &query.run, |run| views::view(&call.store, run, query.clone()))
    }),
};

pub const RESOLVE_GATE: Tool = Tool {
    name: "resolve_gate",
    description: "Put on record why a stopped run is right after all, and get its analysis. No new run is needed.",
    effect: Effect::Saves,
    input_schema: of_arguments::<ResolveArguments>,
    output_schema: of_result::<RunResult>,
    positional: Some("run"),
    work: Work::Answers(|call, raw| {
        let ResolveArguments { run, explanation } = parse(raw)?;
        Ok(resolve(&call.store, &run, explanation)?.document())
    }),
};

#[derive(Deserialize, JsonSchema)]
struct ResolveArguments {
    /// -
    ///
    /// The stopped run's id.
    run: String,
    /// What your estimate missed.
    #[schemars(length(max = 2000))]
    explanation: String,
}

pub const RUNS: Tool = Tool {
    name: "runs",
    description: "List saved runs, how good the estimates were, and unexplained stops. Given `run`, wait for it and return its result, or cancel it.",
    effect: Effect::MayCancel,
    input_schema: of_arguments::<RunsArguments>,
    output_schema: || joined([of_result::<Listing>(), optional::<RunResult>()]),
    positional: Some("run"),
    work: Work::Answers(|call, raw| {
        let RunsArguments { run, wait_s, cancel, offset } = parse(raw)?;
        match run {
            Some(run) => Ok(result::of(&call.store, &pipeline::wait_for(call, &run, wait_s, cancel)?)?.document()),
            None if cancel => Err(Error::argument("run", "`cancel` needs the id of the run to end.")),
            None => Ok(list(&call.store, offset)),
        }
    }),
};

#[derive(Deserialize, JsonSchema)]
struct RunsArguments {
    /// -
    ///
    /// A run's id, or a benchmark's name for its newest run.
    run: Option<String>,
    /// Default 45.
    ///
    /// How long to wait for a run that is still going.
    #[schemars(range(min = 0, max = 604800))]
    wait_s: Option<f64>,
    /// -
    ///
    /// Ends the run, whichever server started it.
    #[serde(default)]
    cancel: bool,
    /// -
    ///
    /// How many runs of the list to skip.
    #[serde(default)]
    offset: usize,
}

pub const EXPORT: Tool = Tool {
    name: "export",
    description: "Write a saved run to a file for a person or another viewer, and return its path.",
    effect: Effect::Saves,
    input_schema: of_arguments::<ExportArguments>,
    output_schema: || joined([of_result::<Summary>(), optional::<RunResult>(), optional::<Exported>()]),
    positional: Some("run"),
    work: Work::Answers(|call, raw| {
        let ExportArguments { run, format, metric } = parse(raw)?;
        result::unless_held(&call.store, &run, |run| export::write(&call.store, run, format, metric).map(Document::of))
    }),
};

#[derive(Deserialize, JsonSchema)]
struct ExportArguments {
    /// -
    ///
    /// A run's id, or a benchmark's name for its newest run.
    run: String,
    /// -
    ///
    /// `html` is a page and `markdown` a summary for a pull request, of any run. `svg` is a flame graph, and `firefox` is for the Firefox Profiler.
    format: Format,
    /// -
    ///
    /// One of the run's metrics. Default: its main one.
    metric: Option<String>,
}
