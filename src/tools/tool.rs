//! What a tool declares, and the way from its arguments to its result.

use schemars::JsonSchema;
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::{arguments, schema};
use crate::error::{Error, Result, catch_panic};
use crate::experiment::choice::{Choice, choose};
use crate::experiment::pipeline::{self, Call};
use crate::findings::conclusion::conclude;
use crate::findings::result::{self, RunResult};
use crate::model::units::clip;
use crate::spec::Spec;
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
    /// For tools that make runs. It is JSON, shown to a caller who gave none.
    pub example_estimate: Option<&'static str>,
    pub(super) call: fn(&Call, Value) -> Result<Value>,
}

impl Tool {
    /// One that makes runs. Its arguments are an `A`, and its result has the fields of an `F` unless the gate holds them.
    pub(super) const fn measuring<A: DeserializeOwned + JsonSchema + Into<Spec>, F: JsonSchema>(
        example: &'static str,
    ) -> Self {
        Self {
            name: "",
            description: "",
            effect: Effect::RunsCommands,
            input_schema: schema::of_arguments::<A>,
            output_schema: || schema::with_optional(schema::of_result::<RunResult>(), &schema::of_result::<F>()),
            positional: None,
            example_estimate: Some(example),
            call: |call, raw| measure(call, parse::<A>(&raw)?.into()),
        }
    }

    /// The whole result. A front end fits it to its own budget.
    pub fn call(&self, call: &Call, mut arguments: Value) -> Result<Value> {
        let call = &Call { store: call.store.for_project(&call.store.project), ..call.clone() };
        let mut secrets = Secrets::in_arguments(&arguments);
        secrets.merge(call.store.secrets().clone());
        let outcome = catch_panic(|| {
            let schema = (self.input_schema)();
            arguments::check(&schema, &mut arguments, "")?;
            let needs_estimate = schema::is_required(&schema, "estimate")
                || ["command", "pid"].iter().any(|key| arguments.get(key).is_some());
            if let Some(example) =
                self.example_estimate.filter(|_| needs_estimate && arguments.get("estimate").is_none())
            {
                return Err(missing_estimate(example, &arguments));
            }
            (self.call)(call, arguments)
        });
        let mut result = outcome.map_err(|error| error.reworded(|text| secrets.mask(text)))?;
        call.store.secrets().mask_fields(&mut result);
        Ok(result)
    }
}

fn measure(call: &Call, mut spec: Spec) -> Result<Value> {
    let run = match choose(&call.store, &mut spec)? {
        Choice::Measure(start) => pipeline::start(call, &spec, *start, conclude)?,
        Choice::Held(run) => *run,
    };
    result::of(&call.store, &run)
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
    T::deserialize(arguments).map_err(|error| Error::argument("arguments", error.to_string()))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::process::control::Control;
    use crate::store::Store;

    #[test]
    fn a_panic_becomes_an_error() {
        let broken = Tool { call: |_, _| panic!("boom"), ..crate::tools::runs::TOOL };
        let call =
            Call { store: Store::locate(None, None).unwrap(), control: Control::default(), may_leave_running: true };
        assert!(broken.call(&call, serde_json::json!({})).unwrap_err().to_string().contains("boom"));
    }
}
