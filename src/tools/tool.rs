//! What a tool declares, and the way from its arguments to its result.

use schemars::JsonSchema;
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::{arguments, schema};
use crate::error::{Error, Result, catch_panic};
use crate::experiment::choice::{Choice, choose};
use crate::experiment::pipeline;
use crate::experiment::setup::Call;
use crate::findings::conclusion::conclude;
use crate::findings::result::{self, RunResult};
use crate::model::units::clip;
use crate::report::document::Document;
use crate::spec::shared::Shared;
use crate::spec::{Spec, Written};
use crate::store::secrets::Secrets;

/// What calling a tool may do to the user's machine.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Effect {
    /// Anything at all: it runs the caller's command.
    RunsCommands,
    /// Ends a run on request.
    MayCancel,
    /// Adds files to the outputs folder.
    Saves,
}

pub struct Tool {
    pub name: &'static str,
    pub description: &'static str,
    pub effect: Effect,
    pub input_schema: fn() -> Value,
    pub output_schema: fn() -> Value,
    /// The argument that the command line takes without a flag.
    pub positional: Option<&'static str>,
    pub(super) work: Work,
}

pub(super) enum Work {
    /// Its arguments are a `Spec`. The example is JSON, shown to a caller who gave no estimate.
    MakesRuns {
        example_estimate: &'static str,
    },
    Answers(fn(&Call, &Value) -> Result<Document>),
}

impl Tool {
    /// One that makes runs. Its result has the fields of an `F`, unless the gate holds them.
    pub(super) const fn measuring<F: JsonSchema>(example_estimate: &'static str) -> Self {
        Self {
            name: "",
            description: "",
            effect: Effect::RunsCommands,
            input_schema: schema::of_arguments::<Shared>,
            output_schema: || schema::joined([schema::of_result::<RunResult>(), schema::optional::<F>()]),
            positional: None,
            work: Work::MakesRuns { example_estimate },
        }
    }

    /// `None` for a tool that makes no runs.
    pub fn example_estimate(&self) -> Option<&'static str> {
        if let Work::MakesRuns { example_estimate } = self.work { Some(example_estimate) } else { None }
    }

    /// The whole result. A front end fits it to its own budget.
    pub fn call(&self, call: &Call, mut arguments: Value) -> Result<Document> {
        let call = &Call { store: call.store.for_project(&call.store.project), ..call.clone() };
        let mut secrets = Secrets::in_arguments(&arguments);
        secrets.merge(call.store.secrets().clone());
        let outcome = catch_panic(|| {
            let schema = (self.input_schema)();
            arguments::check(&schema, &mut arguments, "")?;
            let needs_estimate = schema::is_required(&schema, "estimate")
                || ["command", "pid"].iter().any(|key| arguments.get(key).is_some());
            match self.work {
                Work::Answers(answer) => answer(call, &arguments),
                Work::MakesRuns { example_estimate } if needs_estimate && arguments.get("estimate").is_none() => {
                    Err(missing_estimate(example_estimate, &arguments))
                }
                Work::MakesRuns { .. } => measure(call, self.name, arguments),
            }
        });
        Ok(result::masked(&call.store, outcome.map_err(|error| error.reworded(|text| secrets.mask(text)))?))
    }
}

fn measure(call: &Call, tool: &str, arguments: Value) -> Result<Document> {
    let written = Written { tool: tool.into(), estimate: arguments.get("estimate").cloned(), arguments };
    let mut spec = Spec::read(&written).map_err(bad_arguments)?;
    let run = match choose(&call.store, &mut spec)? {
        Choice::Measure(start) => pipeline::start(call, &spec, *start, conclude)?,
        Choice::Held(run) => *run,
    };
    Ok(result::of(&call.store, &run)?.document())
}

fn missing_estimate(example: &str, arguments: &Value) -> Error {
    let given = ["command", "pid", "baseline", "revision"]
        .iter()
        .filter_map(|key| Some(format!("\"{key}\": {}, ", arguments.get(key)?)));
    Error::argument(
        "estimate",
        format!(
            "a run needs a Fermi estimate first, so nothing was started. Work out what you expect (amount of work x \
             cost of each) and call again with your own figures, like {{{}\"estimate\": {example}}}.",
            clip(&given.collect::<String>(), 600)
        ),
    )
}

pub(super) fn parse<T: DeserializeOwned>(arguments: &Value) -> Result<T> {
    T::deserialize(arguments).map_err(bad_arguments)
}

fn bad_arguments(error: serde_json::Error) -> Error {
    Error::argument("arguments", error.to_string())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::process::control::Control;
    use crate::store::Store;

    #[test]
    fn a_panic_becomes_an_error() {
        let broken = Tool { work: Work::Answers(|_, _| panic!("boom")), ..crate::tools::saved_runs::RUNS };
        let call =
            Call { store: Store::locate(None, None).unwrap(), control: Control::default(), may_leave_running: true };
        assert!(broken.call(&call, serde_json::json!({})).err().unwrap().to_string().contains("boom"));
    }
}
