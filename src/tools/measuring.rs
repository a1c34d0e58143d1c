//! The tools that make runs. Their arguments are the parts of a [`Spec`](crate::spec::Spec).

use schemars::JsonSchema;
use serde_json::{Value, json};

use super::schema::{joined, of_arguments as of, one_argument, required};
use super::tool::{Effect, Tool};
use crate::experiment::choice::{counter_names, heap_profiler_names, sampler_names};
use crate::findings::profile::ProfileFields;
use crate::findings::{baseline, compare, counters, jit_trace, latency, massif, memcheck, microbench};
use crate::spec::latency::Latency;
use crate::spec::memory::{Massif, Memcheck};
use crate::spec::profiles::{CpuSampler, ExecutionCounts, JitTrace, PerfAnalyzer};
use crate::spec::shared::{Labels, LoadArguments, ProfileOptions, Shared};
use crate::spec::timing::{Baseline, Compare, Counters, Microbench};

/// The highest that Linux allows.
const LARGEST_PID: u32 = 1 << 22;

fn command(needs_a_word: bool) -> Value {
    let bounds = if needs_a_word { json!({"minItems": 1}) } else { json!({}) };
    one_argument::<Vec<String>>("command", "argv; no shell.", bounds)
}

fn pid(description: &str) -> Value {
    one_argument::<u32>("pid", description, json!({"minimum": 1, "maximum": LARGEST_PID}))
}

fn file(description: &str) -> Value {
    one_argument::<String>("file", description, json!({}))
}

/// Only the registry of back ends knows the choices of a task's `profiler`.
fn with_profilers<T: JsonSchema>(names: Vec<&str>) -> Value {
    let mut schema = of::<T>();
    schema["properties"]["profiler"]["enum"] = names.into();
    schema
}

pub const CPU_SAMPLER: Tool = Tool {
    name: "cpu_sampler",
    description: "Where does the time go? Samples one run of a command, or a running pid, with all threads and \
                  children. Returns which of your functions to change, the hot lines and advice. With `values` it repeats the command at each size, and with `count_calls` to count.",
    input_schema: || {
        let pid = pid(
            "Attach for duration_s or load.\n\nThe process and its children get no signal and keep running. A call that a pause cut short for good is the warning `call_interrupted`.",
        );
        let task = with_profilers::<CpuSampler>(sampler_names());
        joined([command(true), pid, task, of::<ProfileOptions>(), of::<Shared>(), of::<LoadArguments>()])
    },
    ..Tool::measuring::<ProfileFields>(r#"{"seconds": 2, "hot_functions": ["parse"]}"#)
};

pub const PERF_ANALYZER: Tool = Tool {
    name: "perf_analyzer",
    description: "What does this existing capture say? Reads perf.data, perf script, folded stacks, pprof, Callgrind, gprof, xctrace, GraalVM and more, and returns the same analysis as cpu_sampler. Runs nothing.",
    positional: Some("file"),
    effect: Effect::Saves,
    input_schema: || {
        let file = file("-\n\nThe capture. Its format is told from its content.");
        joined([required(file), of::<PerfAnalyzer>(), of::<ProfileOptions>(), of::<Labels>()])
    },
    ..Tool::measuring::<ProfileFields>(r#"{"hot_functions": ["parse"]}"#)
};

pub const MEMCHECK: Tool = Tool {
    name: "memcheck",
    description: "Which memory errors, leaks and races, at which line of yours? Runs a command under Valgrind (about 25x \
                  slower, or 90x with helgrind), or natively if it is a sanitized build, or reads their output as `file`. \
                  It starts over if a wrapper turns out to run such a build.",
    positional: Some("file"),
    input_schema: || {
        let file = file(
            "-\n\nExisting output of `valgrind --xml=yes`, a sanitizer, `leaks` or Instruments' Leaks, instead of `command`.",
        );
        joined([command(false), file, of::<Memcheck>(), of::<ProfileOptions>(), of::<Shared>(), of::<LoadArguments>()])
    },
    ..Tool::measuring::<memcheck::Fields>(r#"{"errors": 0, "leaked_bytes": 4096}"#)
};

pub const MASSIF: Tool = Tool {
    name: "massif",
    description: "What holds the heap, and what grows? Runs a command once (native code up to 40x slower, or \
                  120x for churn), or reads a `file`. Mode churn ranks lines by allocations made.",
    positional: Some("file"),
    input_schema: || {
        let file = file(
            "-\n\nExisting output of Massif, DHAT, heaptrack, gperftools, jemalloc or Instruments, a .heapprofile or a .heapsnapshot, instead of `command`.",
        );
        let task = with_profilers::<Massif>(heap_profiler_names());
        joined([command(false), file, task, of::<ProfileOptions>(), of::<Shared>(), of::<LoadArguments>()])
    },
    ..Tool::measuring::<massif::Fields>(r#"{"peak_bytes": 50000000}"#)
};

pub const BASELINE: Tool = Tool {
    name: "baseline",
    description: "How long does it take? Repeats any command and keeps this version for `compare`. Call it before you change anything.",
    input_schema: || joined([required(command(true)), of::<Baseline>(), of::<Shared>(), of::<LoadArguments>()]),
    ..Tool::measuring::<baseline::Fields>(r#"{"seconds": 0.5}"#)
};

pub const COMPARE: Tool = Tool {
    name: "compare",
    description: "Did my change help, and is it still right? Repeats a baseline's version, or a git revision, and the \
                  present one in random pairs. Checks the output, and returns the speed-up with a 95% interval, and where.",
    positional: Some("baseline"),
    input_schema: || {
        let baseline = one_argument::<String>("baseline", "Its run id or name.", json!({}));
        let about = "Default: the baseline's.\n\nThe other shared arguments default to the baseline's too.";
        let command = one_argument::<Vec<String>>("command", about, json!({}));
        joined([baseline, command, of::<Compare>(), of::<Shared>(), of::<LoadArguments>()])
    },
    ..Tool::measuring::<compare::Fields>(r#"{"speedup": 1.3}"#)
};

pub const EXECUTION_COUNTS: Tool = Tool {
    name: "execution_counts",
    description: "How often does it run, miss, mispredict? Exact calls and instructions under Valgrind (20-100x slower); for Python and Node, calls and repeats. \
                  With `sampled_run`, gives time per call and confirms or drops suspected causes.",
    input_schema: || {
        let task = with_profilers::<ExecutionCounts>(counter_names());
        joined([required(command(true)), task, of::<ProfileOptions>(), of::<Shared>()])
    },
    ..Tool::measuring::<ProfileFields>(r#"{"instructions": 2000000000}"#)
};

pub const COUNTERS: Tool = Tool {
    name: "counters",
    description: "What does perf stat say? Runs a command once: CPU time, faults, switches and, if the hardware counts them, IPC and misses.",
    input_schema: || {
        let pid = pid("-\n\nCount a running process instead, for `duration_s` or under `load`.");
        joined([command(true), pid, of::<Counters>(), of::<Shared>(), of::<LoadArguments>()])
    },
    ..Tool::measuring::<counters::Fields>(r#"{"seconds": 2}"#)
};

pub const MICROBENCH: Tool = Tool {
    name: "microbench",
    description: "What does this one expression cost? Repeats a C, C++, Rust, Python or JavaScript snippet, or two against each other. `setup` can import your code.",
    input_schema: || joined([of::<Microbench>(), of::<Labels>()]),
    ..Tool::measuring::<microbench::Fields>(r#"{"nanoseconds": 20}"#)
};

pub const LATENCY: Tool = Tool {
    name: "latency",
    description: "How slow are the slowest? Percentiles, failures and the worst items of a `file` of request or frame \
                  times, of a `command`'s Tracy frames and zones, or of its or a `pid`'s waits for a CPU.",
    positional: Some("file"),
    input_schema: || {
        let pid = pid("-\n\nA running process to watch for `duration_s`, instead of `command`.");
        let file = file(
            "CSV, JSON, a number a line, or .tracy.\n\nWith `duration_s`, the time in which its items happened, it has a throughput even without timestamps.",
        );
        joined([command(false), pid, file, of::<Latency>(), of::<Shared>()])
    },
    ..Tool::measuring::<latency::Fields>(r#"{"p50_ms": 0.1}"#)
};

pub const JIT_TRACE: Tool = Tool {
    name: "jit_trace",
    description: "Why does GraalVM not compile it? Compilations, failures, deoptimisation loops and performance \
                  warnings, from a Truffle launcher's `command` or a log `file`.",
    positional: Some("file"),
    input_schema: || {
        let file = file("-\n\nA log of TraceCompilation or TracePerformanceWarnings.");
        joined([command(false), file, of::<JitTrace>(), of::<Shared>()])
    },
    ..Tool::measuring::<jit_trace::Fields>(r#"{"compilations": 20}"#)
};
