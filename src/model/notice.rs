//! Coded messages: why the gate stopped, and what to be wary of.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Code {
    // The gate stops.
    WorkloadFailed,
    TimedOut,
    OutputMissing,
    EstimateMissed,
    HotFunctionsMissed,
    TooFewSamples,
    BuildFailed,
    LoadFailed,
    NeverReady,
    // The measurement is invalid.
    SmokeFailed,
    NoSamples,
    ProfilerFailed,
    NothingIntercepted,
    // Warnings.
    EstimateOff,
    UnexpectedHotspot,
    UnoptimizedBuild,
    NoDebugInfo,
    MostlyWaiting,
    IncompleteStacks,
    LostSamples,
    LowCoverage,
    WrapperProcess,
    BinaryChanged,
    BinaryMissing,
    Noisy,
    Partial,
    ErrorOutput,
    LeftoverProcesses,
    EventSubstituted,
    SourceChanged,
    Overcounted,
    Outliers,
    Drift,
    OutputVaries,
    MachineChanged,
    FlagsChanged,
    SameBinary,
    OptimizedAway,
    SeveralProcesses,
    MissingTimes,
    UnknownOutcome,
    EstimateUnchecked,
    EndedEarly,
    ProfilerFallback,
    BlindSpot,
    CallInterrupted,
    AmbiguousNames,
    NetworkExposure,
    DifferentWorkload,
    ThinExplanation,
    NoShell,
    InterpreterOnly,
    TimedHarness,
    NotKept,
    TooManyThreads,
    DependenciesDiffer,
    NotProfiled,
    NoFirstBad,
    SanitizedBuild,
    SourceMissing,
    ValgrindLimit,
    SharedState,
    CachedResult,
    NotCounted,
    OverBudget,
    /// Saved by a later release.
    #[serde(other)]
    Unknown,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Notice {
    // A plain string in the schema, so that a new code never fails a client's validation.
    #[schemars(with = "String")]
    pub code: Code,
    pub message: String,
}

impl Code {
    pub fn says(self, message: impl Into<String>) -> Notice {
        Notice { code: self, message: message.into() }
    }
}

/// A call that works as written, once the caller adds what `needs` lists.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct NextCall {
    pub tool: String,
    #[schemars(with = "serde_json::Map<String, Value>")]
    pub arguments: Value,
    pub why: String,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub needs: Vec<String>,
}

impl NextCall {
    pub fn new(tool: &str, arguments: Value, why: impl Into<String>) -> Self {
        Self { tool: tool.into(), arguments, why: why.into(), needs: Vec::new() }
    }

    pub fn needing(mut self, argument: impl Into<String>) -> Self {
        self.needs.push(argument.into());
        self
    }
}
