//! What a program asked of others, as result rows.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::place::Place;
use super::saved::SavedProfile;
use crate::analysis::waiting::operations::Operation;
use crate::model::language::Language;
use crate::model::profile::Profile;
use crate::model::style::{FunctionName, Seconds, Verbatim};
use crate::model::units::significant;
use crate::model::waiting::Clock;
use crate::store::run::Run;

const LONGEST_TEXT: usize = 240;

#[derive(Serialize, Deserialize, JsonSchema)]
pub struct OperationRow {
    /// sql, http, redis or process.
    kind: String,
    /// With `?` for each value.
    text: Verbatim,
    count: usize,
    /// Added up, also where they overlap.
    seconds: Seconds,
    function: Option<FunctionName>,
    #[serde(flatten)]
    place: Place,
}

impl OperationRow {
    pub fn of(saved: &SavedProfile<'_>, operation: &Operation<'_>) -> Self {
        Self {
            kind: operation.subject.kind.name(),
            text: Verbatim(operation.subject.in_brief(LONGEST_TEXT, "…")),
            count: operation.spans.len(),
            seconds: Seconds(significant(operation.time / 1e9, 3)),
            function: operation.at.map(|at| FunctionName(saved.profile[at.function].bare_name().into())),
            place: Place::of(saved, operation.at.map(|at| at.line)),
        }
    }
}

/// For a call that would have had them, so that their absence is not taken for none.
pub fn why_not_recorded(run: &Run, profile: &Profile) -> Option<&'static str> {
    let task = run.spec.task.sampling().filter(|task| task.count_calls || task.clock == Some(Clock::Wall))?;
    let has_agent = profile.runtimes.iter().any(|it| matches!(it.language, Language::Python | Language::JavaScript));
    Some(match profile.journal {
        Some(_) => return None,
        None if !has_agent => {
            "Queries, requests and child processes were not recorded, which works only in Python and Node."
        }
        None if run.spec.pid.is_some() => {
            "Operations and awaits were not recorded, as that needs a `command` and not a `pid`."
        }
        None if task.clock != Some(Clock::Wall) => {
            "Operations were not recorded, as no run was counted. The wall clock has them too."
        }
        None => {
            "Operations and awaits were not recorded. The agent comes by PYTHONPATH or NODE_OPTIONS, which the program did not use."
        }
    })
}
