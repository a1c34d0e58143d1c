//! What the tools that profile code are asked.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::model::waiting::Clock;

/// The most that perf will copy.
pub const LARGEST_STACK_BYTES: u32 = 65528;

#[derive(Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct CpuSampler {
    pub estimate: SamplingEstimate,
    /// Input sizes for {}; finds what grows too fast.
    ///
    /// The command runs once at each, and at no other size. If noise could decide the answer, it runs up to 4 more times at each.
    /// The estimate and the main figures are for the last.
    #[serde(default)]
    #[schemars(length(min = 2, max = 20), inner(range(min = 1, max = 1e15)))]
    pub values: Vec<u64>,
    /// Run it again to count calls and find repeated work.
    ///
    /// Time comes from the sampled run and counts from a further one, which must print the same. Native code may need
    /// several. With `values`, it counts at each size. In Python and Node it also records `operations`, and with `load`
    /// only those.
    #[serde(default)]
    pub count_calls: bool,
    /// Analyse only what runs under this function.
    #[schemars(length(min = 1, max = 500))]
    pub focus: Option<String>,
    /// -
    ///
    /// The back end. `auto` is `graal` for a Truffle launcher, and else perf, or one that is built in: `signal` for Python, `pause` for the wall clock, and either where perf cannot work. `perf` by name shows an interpreter as native code.
    pub profiler: Option<String>,
    /// wall shows waits, queries and hangs too.
    ///
    /// Default: cpu.
    pub clock: Option<Clock>,
    /// Skip this much warm-up.
    #[schemars(range(max = 604_800_000))]
    pub delay_ms: Option<u64>,
    /// Samples a second.
    ///
    /// Default 999 (499 for `pause`, the kernel's tick for `signal`), and less for a long run, to keep the capture small.
    #[schemars(range(min = 1, max = 50_000))]
    pub frequency: Option<u32>,
    /// perf event; default cpu-clock.
    ///
    /// Several may be given, with commas between them.
    #[schemars(length(min = 1, max = 500))]
    pub event: Option<String>,
    /// -
    ///
    /// How much of the stack each sample copies. Default 32768. Raise it if stacks are incomplete.
    #[schemars(range(min = 512, max = LARGEST_STACK_BYTES))]
    pub stack_bytes: Option<u32>,
    /// -
    ///
    /// Keep the copies of the stack in the raw capture, and not just the call chains. It is then about 100 times as
    /// large, and as sensitive as a core dump.
    #[serde(default)]
    pub keep_stacks: bool,
    /// -
    ///
    /// For `graal` on a language without a built-in smoke test: a program that calls `known_hot` 100 times and spends
    /// about a second there.
    pub smoke_program: Option<String>,
}

#[derive(Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct SamplingEstimate {
    /// Wall time of one run.
    ///
    /// Not needed with `pid`.
    #[schemars(range(min = 0, max = 1e9))]
    pub seconds: Option<f64>,
    /// Expected to take half the time; [] if no idea.
    #[schemars(length(max = 5), inner(length(min = 1, max = 500)))]
    pub hot_functions: Vec<String>,
    /// GraalVM: % of time; t0 is interpreted.
    pub tiers: Option<TierEstimate>,
}

#[derive(Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct TierEstimate {
    #[schemars(range(min = 0, max = 100))]
    pub t0: Option<f64>,
    #[schemars(range(min = 0, max = 100))]
    pub t1: Option<f64>,
    #[schemars(range(min = 0, max = 100))]
    pub t2: Option<f64>,
}

#[derive(Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct PerfAnalyzer {
    pub estimate: Option<CaptureEstimate>,
    /// Event to rank by.
    ///
    /// Default: the one with the most samples. Modifiers like `:pp` may be left out.
    pub metric: Option<String>,
    /// Files or folders with the recorded binaries.
    ///
    /// Debug files too. One whose build id differs from the capture's is never used.
    #[serde(default)]
    pub binaries: Vec<String>,
}

#[derive(Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct CaptureEstimate {
    /// -
    ///
    /// The time from the first sample to the last.
    #[schemars(range(min = 0, max = 1e9))]
    pub seconds: Option<f64>,
    /// -
    ///
    /// The functions expected to take half the time.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 5), inner(length(min = 1, max = 500)))]
    pub hot_functions: Vec<String>,
}

#[derive(Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct ExecutionCounts {
    /// Either or both.
    pub estimate: CountEstimate,
    /// -
    ///
    /// `callgrind` (the default) counts calls, and simulates caches and branches when given `sampled_run`.
    /// `cachegrind` always simulates, and counts no calls. The others count only calls.
    pub profiler: Option<String>,
    /// A cpu_sampler run of the same command and build.
    pub sampled_run: Option<String>,
    /// -
    ///
    /// As for `cpu_sampler`.
    pub smoke_program: Option<String>,
}

#[derive(Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct CountEstimate {
    /// -
    ///
    /// Instructions executed by the whole program.
    #[schemars(range(min = 0, max = 1e18))]
    pub instructions: Option<f64>,
    /// -
    ///
    /// How often some functions are called.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 10))]
    pub calls: Vec<CallEstimate>,
}

#[derive(Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct CallEstimate {
    #[schemars(length(min = 1, max = 500))]
    pub function: String,
    #[schemars(range(min = 0, max = 1e18))]
    pub count: f64,
}

#[derive(Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct JitTrace {
    /// Needed with command.
    pub estimate: Option<JitEstimate>,
    /// -
    ///
    /// As for `cpu_sampler`.
    pub smoke_program: Option<String>,
}

#[derive(Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct JitEstimate {
    /// -
    ///
    /// Successful compilations: about two for each hot function, one for each tier.
    #[schemars(range(min = 0, max = 1e9))]
    pub compilations: f64,
}
