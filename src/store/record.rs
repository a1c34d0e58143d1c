//! `run.json`: the full record of one measurement.
//!
//! Saved runs must open for ever. Fields are only added, and each has a default.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::secrets::Secrets;
use super::secrets::withheld::Withheld;
use crate::binary::build_facts::BuildFacts;
use crate::gate::Gate;
use crate::model::execution::Execution;
use crate::model::notice::{Code, Notice};
use crate::model::pace::Pace;
use crate::process::machine::Machine;
use crate::spec::Written;

pub use crate::model::profile::Method;

pub const FORMAT_VERSION: u32 = 1;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum State {
    #[default]
    Running,
    Done,
    Failed,
    Cancelled,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Record {
    pub format_version: u32,
    pub fermiscope_version: String,
    pub run: String,
    pub name: String,
    pub question: Option<String>,
    pub method: Method,
    pub state: State,
    /// Why the state is `failed`.
    pub error: Option<String>,
    pub started_at: String,
    pub gate: Gate,
    pub warnings: Vec<Notice>,
    pub top_functions: Vec<String>,
    /// With its secrets masked. Outside the store it is a [`Spec`](crate::spec::Spec).
    #[serde(flatten)]
    pub(super) call: Written,
    /// Where that is masked.
    pub(super) withheld: Option<Vec<Withheld>>,
    pub command: Option<CommandRecord>,
    pub profiler: Option<ProfilerRecord>,
    pub execution: Option<Execution>,
    /// The raw captures in the run's folder, the main one first.
    pub captures: Vec<String>,
    /// The capture that was read, if this run made none.
    pub imported: Option<FileRecord>,
    pub inputs: Vec<FileRecord>,
    pub binaries: Vec<BinaryRecord>,
    pub sources: Vec<SourceRecord>,
    /// The few files of installed packages that have much of the cost. They are not the user's own.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub package_sources: Vec<SourceRecord>,
    /// The project as a baseline kept it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tree: Option<TreeRecord>,
    pub git: Option<GitRecord>,
    pub machine: Machine,
    /// Measured only for a run whose analysis needs it.
    pub pace: Option<Pace>,
}

impl Record {
    /// For showing, like the estimate.
    pub fn tool(&self) -> &str {
        &self.call.tool
    }

    pub fn estimate(&self) -> Option<&Value> {
        self.call.estimate.as_ref()
    }

    pub fn warns(&self, code: Code) -> bool {
        self.warnings.iter().any(|warning| warning.code == code)
    }

    pub fn failed_to_build(&self) -> bool {
        self.gate.reasons.iter().any(|reason| reason.code == Code::BuildFailed)
    }

    /// Masks all that can quote the caller or the program. Paths stay, as they must still open.
    pub fn mask(&mut self, secrets: &Secrets) {
        let notices = self.gate.reasons.iter_mut().chain(&mut self.warnings).map(|notice| &mut notice.message);
        let said = self.execution.iter_mut().flat_map(Execution::tails_mut);
        let variables = self.command.iter_mut().flat_map(|command| command.env.values_mut());
        let notes = [&mut self.question, &mut self.error, &mut self.gate.explanation].into_iter().flatten();
        notices.chain(said).chain(variables).chain(notes).for_each(|text| *text = secrets.mask(text));
        let commands = self.command.iter_mut().map(|command| &mut command.argv);
        for argv in commands.chain(self.profiler.iter_mut().map(|profiler| &mut profiler.argv)) {
            *argv = secrets.mask_words(argv);
        }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct CommandRecord {
    pub argv: Vec<String>,
    pub program: String,
    pub cwd: String,
    pub env: BTreeMap<String, String>,
    /// The variables of `env` that look like secrets, by name only.
    pub secret_env: Vec<String>,
    pub stdin_file: Option<String>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct ProfilerRecord {
    pub name: String,
    pub version: String,
    pub argv: Vec<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct FileRecord {
    pub path: String,
    pub bytes: u64,
    /// Absent for a file too large to read twice.
    pub sha256: Option<String>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct BinaryRecord {
    pub path: String,
    /// Names under `objects/`.
    pub kept: String,
    pub kept_debug: Option<String>,
    #[serde(flatten)]
    pub build: BuildFacts,
}

/// A file of source.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct SourceRecord {
    /// As the debug information has it.
    pub recorded: String,
    pub path: String,
    /// Its name under `objects/`, if its text could be read.
    pub kept: Option<String>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct GitRecord {
    /// Absent before the first commit.
    pub commit: Option<String>,
    pub dirty: bool,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct TreeRecord {
    pub root: String,
    /// Names under `objects/`, like `packs`.
    pub listings: Vec<String>,
    pub packs: Vec<String>,
}
