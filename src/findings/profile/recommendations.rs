//! Advice as result rows, with the calls that would confirm it.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::place::Place;
use super::saved::SavedProfile;
use crate::analysis::advice::rule::{Advice, Advised, Confidence, Evidence, Kind};
use crate::analysis::machine_code::loops::Pattern;
use crate::analysis::time::own_tree::parts::Routine;
use crate::analysis::waiting::all_threads;
use crate::findings::next;
use crate::model::language::Language::{JavaScript, Python};
use crate::model::notice::NextCall;
use crate::model::style::{ExpectedGain, FunctionName, GainCeiling, Paragraph, Rationale, Term};
use crate::model::units::{name_of, significant};
use crate::model::waiting::Clock;
use crate::spec::memory::{Massif, ModeChoice};
use crate::spec::profiles::ExecutionCounts;
use crate::spec::{Task, as_typed};
use crate::store::run::Run;

#[derive(Serialize, Deserialize, JsonSchema)]
pub struct Recommendation {
    pub kind: Term,
    pub function: FunctionName,
    #[serde(flatten)]
    pub place: Place,
    pattern: Option<Pattern>,
    pub confidence: Term<Confidence>,
    /// A ceiling: the speed-up if the functions with this cost vanished, with all that they call. 1000 means that the samples show no limit.
    max_speedup: GainCeiling,
    /// What the change should gain, where counts or waits allow a forecast.
    expected_speedup: Option<ExpectedGain>,
    pub evidence: String,
    /// For `contention`: what the holder of the lock was doing.
    held_by: Option<Holder>,
    pub advice: Paragraph,
    /// What the change may cost elsewhere.
    tradeoff: String,
}

#[derive(Serialize, Deserialize, JsonSchema)]
pub struct Holder {
    function: FunctionName,
    #[serde(flatten)]
    place: Place,
}

impl Recommendation {
    pub fn says_more_than_its_wait(&self) -> bool {
        ![Kind::Sleeping, Kind::BlockingIo, Kind::CpuStarved, Kind::Contention].into_iter().any(|kind| self.is(kind))
    }

    pub fn is(&self, kind: Kind) -> bool {
        *self.kind == name_of(kind)
    }

    /// `Suspected: hashing`, with the `kind` as its code or in words.
    pub fn finding(&self, kind: &str) -> String {
        format!("{}: {kind}", if *self.confidence == Confidence::Confirmed { "Confirmed" } else { "Suspected" })
    }

    /// For a summary that has just named `target`.
    pub fn in_brief(&self, target: &str) -> String {
        let place = if *self.function == target {
            String::new()
        } else {
            format!(" in `{}`{}", self.function, self.place.suffix())
        };
        format!(" {}{place}.", self.finding(&self.kind))
    }
}

#[derive(Serialize, Deserialize, JsonSchema)]
pub struct Refuted {
    kind: Term,
    function: FunctionName,
    why: Rationale,
}

pub struct Recommended {
    pub rows: Vec<Recommendation>,
    pub dropped: Vec<Refuted>,
    pub next: Vec<NextCall>,
}

/// `run` and `saved` are those of the samples.
pub fn describe(run: &Run, saved: &SavedProfile<'_>, evidence: &Evidence<'_>, advised: &Advised) -> Recommended {
    let (name, is_counted) = (|function| saved.name(function), evidence.calls.is_some());
    // Any cost may be that of too much work, so growth is the first thing to test.
    let may_grow = |advice: &Advice| {
        matches!(advice.kind, Kind::Superlinear | Kind::Searching | Kind::Copying | Kind::Regex | Kind::RepeatedWork)
            && advice.confidence == Confidence::Suspected
    };
    let is_suspect = advised.advice.iter().any(may_grow);
    let growth = next::at_two_sizes(run).filter(|call| is_suspect || call.arguments.get("values").is_some());
    let is_script =
        |it: &Routine| matches!(evidence.tree.names[it.function.index()].language, Some(Python | JavaScript));
    let counting = next::with_counts(run).filter(|_| evidence.tree.routines.iter().any(is_script));
    let mut next: Vec<NextCall> = counting.into_iter().chain(growth).filter(|_| !is_counted).collect();
    for call in
        advised.advice.iter().filter_map(|advice| confirming_call(run, &name(advice.function), advice, evidence))
    {
        if !next.iter().any(|known| known.tool == call.tool && known.arguments == call.arguments) {
            next.push(call);
        }
    }
    let row = |advice: &Advice| Recommendation {
        kind: Term(name_of(advice.kind)),
        function: if advice.spots.is_empty() {
            FunctionName(name(advice.function))
        } else {
            FunctionName(evidence.tree.names[advice.function.index()].path.clone())
        },
        place: Place::of(saved, advice.line),
        pattern: advice.pattern,
        confidence: Term(advice.confidence),
        max_speedup: GainCeiling(advice.max_speedup(evidence)),
        expected_speedup: advice
            .expected_speedup
            .map(|it| ExpectedGain(significant(it.min(advice.max_speedup(evidence)), 2))),
        evidence: advice.evidence.trim_end().into(),
        held_by: advice
            .held_by
            .map(|(function, line)| Holder { function: FunctionName(name(function)), place: Place::of(saved, line) }),
        advice: Paragraph(advice.remedy.0.into()),
        tradeoff: advice.remedy.1.into(),
    };
    let dropped = advised.dropped.iter().map(|dropped| Refuted {
        kind: Term(name_of(dropped.kind)),
        function: FunctionName(name(dropped.function)),
        why: Rationale(dropped.why.clone()),
    });
    Recommended { dropped: dropped.collect(), rows: advised.advice.iter().map(row).collect(), next }
}

fn confirming_call(run: &Run, function: &str, advice: &Advice, evidence: &Evidence<'_>) -> Option<NextCall> {
    let (is_counted, is_managed) =
        (evidence.calls.is_some(), evidence.costs.profile[advice.function].language.is_some());
    let inspect = |mut arguments: serde_json::Value, why: &str| {
        arguments["run"] = run.id().into();
        Some(NextCall::new("inspect", as_typed(arguments), why))
    };
    let ran_whole = run.covers_whole_program();
    let counts = || Task::ExecutionCounts(ExecutionCounts { sampled_run: Some(run.id().into()), ..Default::default() });
    match advice.kind {
        Kind::GarbageCollection => {
            let churn = Massif { mode: Some(ModeChoice::Churn), ..Massif::default() };
            next::same_command(run, Task::Massif(churn), "See which lines allocate the most.")
        }
        Kind::InterpreterBound | Kind::Allocation | Kind::Copying | Kind::Searching if is_managed => {
            inspect(json!({"view": "source", "function": function}), "Read its costly lines.")
        }
        // Valgrind cannot count under Go's runtime.
        Kind::MemoryBound | Kind::BranchMispredict if is_managed => None,
        Kind::InterpreterBound | Kind::OptimizationBarrier | Kind::WarmUp | Kind::Healthy => {
            super::guest::next_call(run, advice.kind, is_counted)
        }
        _ if advice.confidence == Confidence::Confirmed => None,
        Kind::Contention if run.spec.task.sampling().is_some_and(|task| task.clock == Some(Clock::Wall)) => None,
        Kind::Contention | Kind::FalseSharing => {
            inspect(json!({"view": "threads"}), "See how the threads share the work.")
        }
        Kind::Kernel if advice.line.is_some() => {
            inspect(json!({"view": "tree", "function": function}), "See what it asks of the kernel.")
        }
        Kind::Allocation | Kind::Copying | Kind::Searching if ran_whole && !is_counted => next::same_command(
            run,
            counts(),
            "Count the calls, to tell many cheap ones from a few costly ones. It runs about 100 times slower.",
        ),
        Kind::RepeatedWork | Kind::Regex | Kind::Hashing | Kind::Allocation | Kind::Copying | Kind::Searching => {
            inspect(json!({"view": "source", "function": function}), "Read its costly lines.")
        }
        Kind::Superlinear | Kind::SmallIo | Kind::Kernel | Kind::Deadlock | Kind::Sleeping | Kind::BlockingIo => None,
        Kind::NPlusOne | Kind::SlowQuery | Kind::SerialAwaits | Kind::BlockedEventLoop => None,
        Kind::BottleneckStage | Kind::Imbalance => inspect(
            json!({"view": "threads", "metric": all_threads(evidence.costs.profile).map(|it| &it.metric.name)}),
            "See how the threads share the work.",
        ),
        Kind::CpuStarved => {
            next::same_command(run, Task::Latency(Default::default()), "See how long each wait for a CPU is.")
        }
        Kind::FlatProfile => inspect(json!({"view": "tree"}), "Look for a costly subtree."),
        Kind::Startup => inspect(json!({"view": "tree"}), "See which modules take longest to load."),
        Kind::Vectorize | Kind::Misaligned | Kind::BuildFlags => {
            inspect(json!({"view": "assembly", "function": function}), "See the loop's instructions.")
        }
        _ if is_counted => None,
        _ if ran_whole => next::same_command(
            run,
            counts(),
            "Confirm or drop the suspected cause, with exact counts and simulated caches and branches. It runs about 100 times slower.",
        ),
        _ => next::simulation(
            run,
            "Simulate caches and branches. Only a sampled run of a whole program can confirm a cause.",
        ),
    }
}
