//! What the tools that time code are asked.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::shared::TimeEstimate;

#[derive(Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Baseline {
    pub estimate: TimeEstimate,
    /// -
    ///
    /// How many timed runs. Default: at least 10, until the median is stable to 1%, 1,000 runs, or the time budget.
    #[schemars(range(min = 1, max = 100_000))]
    pub runs: Option<usize>,
    /// -
    ///
    /// Untimed runs first. Default 1, which is also the least: the first shows which programs run.
    #[schemars(range(max = 1000))]
    pub warmup: Option<usize>,
    /// -
    ///
    /// Without `runs`, the time to spend. Default 10. At least 3 runs are made.
    #[schemars(range(min = 0, max = 604800))]
    pub budget_s: Option<f64>,
    /// Untimed command before each run.
    pub prepare: Option<Vec<String>>,
    /// Each replaces {} in command and env; fits the growth.
    ///
    /// The estimate and the main figures are for the last.
    #[serde(default)]
    #[schemars(length(min = 3, max = 20), inner(range(min = 1, max = 1e15)))]
    pub values: Vec<u64>,
    /// -
    ///
    /// The values are numbers of threads: fit Amdahl's law.
    #[serde(default)]
    pub threads: bool,
}

#[derive(Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Compare {
    // The tool declares it, ahead of `command`.
    #[serde(default)]
    #[schemars(skip)]
    pub baseline: String,
    /// A git branch, tag or commit as the old side, instead.
    ///
    /// The new side is the working tree. It needs `command`.
    #[schemars(length(min = 1, max = 1000))]
    pub revision: Option<String>,
    /// Also find the first slower commit.
    #[serde(default)]
    pub bisect: bool,
    pub estimate: SpeedupEstimate,
    /// What decides. Default: wall, or a harness's own figures.
    pub metric: Option<Metric>,
    /// For `reported`: regex whose group 1 is the figure.
    ///
    /// Its last match in stdout counts, or else in stderr. A unit of time after the number is taken into account.
    #[schemars(length(min = 1, max = 1000))]
    pub pattern: Option<String>,
    /// -
    ///
    /// The reported figure is a rate or a score, and no cost.
    #[serde(default)]
    pub higher_is_better: bool,
    /// -
    ///
    /// A fixed number of pairs. Default: until the verdict is clear, 384 pairs, or the time budget.
    #[schemars(range(min = 3, max = 2000))]
    pub runs: Option<usize>,
    /// -
    ///
    /// Without `runs`, the time for the whole call, apart from builds. Default 30. At least 3 pairs are run.
    #[schemars(range(min = 0, max = 604800))]
    pub budget_s: Option<f64>,
    /// -
    ///
    /// `together` runs both sides at once on one core, and compares their CPU times. That is done only where it is safe and
    /// valid, and `auto` (the default) does it for small changes.
    pub schedule: Option<Schedule>,
    /// Smallest change that counts; default 2.
    #[schemars(range(min = 0.1, max = 1000))]
    pub threshold_percent: Option<f64>,
    /// Argument lists to try instead.
    ///
    /// Each replaces all that follows the program, on both sides. Default: the baseline's `values`, if any.
    #[serde(default)]
    #[schemars(length(max = 10))]
    pub inputs: Vec<Vec<String>>,
    /// -
    ///
    /// Set to false to let stdout and the written files differ. The exit status, `files` and `check` still count.
    pub check_output: Option<bool>,
    /// Command that must pass after the new build.
    ///
    /// It adds to the comparison of stdout and of the written files.
    pub check: Option<Vec<String>>,
    /// -
    ///
    /// Untimed command before each run of either side. Default: the baseline's.
    pub prepare: Option<Vec<String>>,
    /// Output files that must match.
    ///
    /// Those that the command writes are compared unasked. Name one to be sure that it is.
    #[serde(default)]
    pub files: Vec<String>,
    /// -
    ///
    /// Also count each side's instructions, with Callgrind. They never decide the verdict.
    #[serde(default)]
    pub instructions: bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Metric {
    #[default]
    Wall,
    Cpu,
    Memory,
    Reported,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Schedule {
    #[default]
    Auto,
    InTurn,
    Together,
}

#[derive(Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct SpeedupEstimate {
    /// Old time over new.
    #[schemars(range(min = 0.000001, max = 1e9))]
    pub speedup: f64,
}

impl Compare {
    pub fn compares_output(&self) -> bool {
        self.check_output != Some(false)
    }

    pub fn budget(&self) -> f64 {
        self.budget_s.unwrap_or(30.0)
    }

    pub fn threshold(&self) -> f64 {
        self.threshold_percent.unwrap_or(2.0) / 100.0
    }
}

#[derive(Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Counters {
    pub estimate: TimeEstimate,
}

#[derive(Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Microbench {
    /// -
    ///
    /// The language of the snippets.
    pub language: Language,
    /// One iteration. Its last value is kept alive; `i` counts.
    pub code: String,
    /// Code to compare with.
    pub variant: Option<String>,
    /// Top-level includes or imports, data and functions.
    #[serde(default)]
    pub setup: String,
    pub estimate: SnippetEstimate,
    /// -
    ///
    /// Default `cc`, `c++`, `rustc`, `node`, or the Python of the project's `.venv` or else `python3`. It runs in the project.
    pub compiler: Option<String>,
    /// Of the compiler or interpreter. Default -O2; for Rust, release.
    pub flags: Option<Vec<String>>,
}

#[derive(Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct SnippetEstimate {
    /// -
    ///
    /// For one iteration of `code`.
    #[schemars(range(min = 0, max = 1e12))]
    pub nanoseconds: f64,
}

#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Language {
    #[default]
    C,
    Cpp,
    Rust,
    Python,
    Javascript,
}
