//! `doctor`: what works on this machine, and is this binary fit to profile?

use schemars::JsonSchema;
use serde::Deserialize;

use super::schema;
use super::tool::{Effect, Tool, Work, parse};
use crate::experiment::doctor::{Diagnosis, diagnose};
use crate::report::document::Document;

pub const TOOL: Tool = Tool {
    name: "doctor",
    description: "Which profilers work here (each is tried), and how to fix the rest. Given `binary`: is it fit to profile?",
    effect: Effect::Saves,
    input_schema: schema::of_arguments::<Arguments>,
    output_schema: schema::of_result::<Diagnosis>,
    positional: Some("binary"),
    work: Work::Answers(|call, raw| diagnose(call, parse::<Arguments>(raw)?.binary).map(Document::of)),
};

#[derive(Deserialize, JsonSchema)]
struct Arguments {
    /// -
    ///
    /// An executable or library to examine. It is read and not run.
    binary: Option<String>,
}
