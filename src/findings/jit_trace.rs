//! The result of a compiler's log.

use std::cmp::Reverse;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::answer::Findings;
use super::next;
use super::profile::place::Place;
use crate::error::Result;
use crate::experiment::jit_trace::SAVED;
use crate::model::guest::{Compiled, JitLog, PerformanceWarning};
use crate::model::style::{FunctionName, Paragraph, Seconds, Term};
use crate::report::document::Omitted;
use crate::report::fields::{Group, name};
use crate::report::text;
use crate::spec::Task;
use crate::spec::profiles::CpuSampler;
use crate::store::run::Released;

/// Warming up recompiles a function a few times, as it meets new types and branches.
const LOOP_RECOMPILATIONS: u64 = 5;
const SHOWN: usize = 15;

#[derive(Serialize, Deserialize, JsonSchema)]
pub struct Fields {
    /// Those that succeeded.
    compilations: u64,
    failures: u64,
    invalidations: u64,
    deoptimizations: u64,
    /// How many functions are compiled and thrown away again and again.
    deoptimization_loops: usize,
    compile_s: Seconds,
    /// Those in trouble first.
    pub functions: Vec<FunctionRow>,
    /// By kind and place, the most frequent first.
    performance_warnings: Vec<PerformanceWarning>,
    /// One for each kind of trouble.
    advice: Vec<AdviceRow>,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum Status {
    DeoptimizationLoop,
    Failed,
    Compiled,
    /// The log shows no compilation of it.
    Unknown,
}

#[derive(Serialize, Deserialize, JsonSchema)]
pub struct FunctionRow {
    function: FunctionName,
    status: Status,
    /// Of its last compilation.
    tier: Option<u8>,
    compilations: u64,
    failures: u64,
    invalidations: u64,
    deoptimizations: u64,
    #[serde(flatten)]
    place: Place,
    /// Of its last failure, and else of its last invalidation.
    reason: Option<String>,
}

#[derive(Serialize, Deserialize, JsonSchema)]
struct AdviceRow {
    kind: Term,
    advice: Paragraph,
}

fn advice_on(kind: &str) -> Option<AdviceRow> {
    let advice = match kind {
        "deoptimization_loop" => {
            "Something that the compiled code assumes keeps changing: keep types, shapes and globals stable. \
             --engine.TraceTransferToInterpreter and --engine.TraceAssumptions show where."
        }
        "failed" => {
            "Read `reason`. Split a function that is too large; put recursive host code behind @TruffleBoundary."
        }
        "virtual_call" => {
            "Make the receiver a constant (final, @Child, @Cached), or put the call behind @TruffleBoundary."
        }
        "instanceof" => "Test for a final class and not an interface, or cache the exact class.",
        "store" => "Make the location that is written a compile-time constant.",
        "frame_merge" => "Give a frame slot one type on all paths, or clear it before they join.",
        _ => return None,
    };
    Some(AdviceRow { kind: Term(kind.into()), advice: Paragraph(advice.into()) })
}

fn function_row(function: &Compiled) -> FunctionRow {
    let Compiled { compilations, failures, invalidations, deoptimizations, tier, .. } = *function;
    let (reason, (file, line)) = (function.reason.clone(), function.source.clone().unzip());
    let signs = ["Maximum compilation count", "Deopt taken too many times", "deoptimization cycle"];
    let was_given_up = reason.as_ref().is_some_and(|reason| signs.iter().any(|sign| reason.contains(sign)));
    let status = match () {
        _ if function.recompilations >= LOOP_RECOMPILATIONS || was_given_up => Status::DeoptimizationLoop,
        _ if failures > 0 => Status::Failed,
        _ if compilations > 0 => Status::Compiled,
        _ => Status::Unknown,
    };
    let (function, place) = (FunctionName(function.name.clone()), Place::new(file, line));
    FunctionRow { function, status, tier, compilations, failures, invalidations, deoptimizations, place, reason }
}

impl Fields {
    fn of(mut log: JitLog) -> Self {
        let mut functions: Vec<_> = log.functions.iter().map(function_row).collect();
        functions.sort_by_key(|row| (row.status, Reverse(row.compilations + row.invalidations + row.failures)));
        log.warnings.sort_by_key(|warning| Reverse(warning.count));
        let deoptimization_loops = functions.iter().filter(|row| row.status == Status::DeoptimizationLoop).count();
        let mut kinds: Vec<&str> = log.warnings.iter().map(|warning| warning.kind.as_str()).collect();
        kinds.extend((deoptimization_loops > 0).then_some("deoptimization_loop"));
        let failures = log.sum(|it| it.failures);
        kinds.extend((failures > 0).then_some("failed"));
        kinds.sort_unstable();
        kinds.dedup();
        let advice = kinds.into_iter().filter_map(advice_on).collect();
        Self {
            compilations: log.sum(|it| it.compilations),
            failures,
            invalidations: log.sum(|it| it.invalidations),
            deoptimizations: log.sum(|it| it.deoptimizations),
            deoptimization_loops,
            compile_s: Seconds(log.sum(|it| it.compile_ms) as f64 / 1e3),
            functions,
            performance_warnings: log.warnings,
            advice,
        }
    }

    fn summary(&self) -> String {
        let counts = format!(
            "{} compilation(s), {} failure(s), {} invalidation(s) and {} deoptimisation(s).",
            self.compilations, self.failures, self.invalidations, self.deoptimizations
        );
        let verdict = match (self.functions.first(), self.performance_warnings.first()) {
            (Some(row), _) if row.status == Status::DeoptimizationLoop => {
                format!("`{}` is in a deoptimisation loop: it was compiled {} times.", row.function, row.compilations)
            }
            (Some(row), _) if row.status == Status::Failed => format!("A compilation of `{}` failed.", row.function),
            (_, Some(first)) => format!(
                "{} place(s) have performance warnings; the most frequent is {} in `{}`.",
                self.performance_warnings.len(),
                first.kind,
                first.functions.join("`, `")
            ),
            (None, None) => "Nothing was compiled: the run is too short, or the compiler is turned off.".into(),
            _ => "No function failed to compile or keeps being recompiled.".into(),
        };
        format!("{verdict} {counts}")
    }
}

pub fn analyse(run: &Released) -> Result<Findings> {
    let mut fields = Fields::of(run.read_json(SAVED)?);
    let (summary, report) = (fields.summary(), text::of_group(&Group::of(&fields)));
    let omitted = vec![
        Omitted::cut(name!(Fields, functions), &mut fields.functions, SHOWN),
        Omitted::cut(name!(Fields, performance_warnings), &mut fields.performance_warnings, SHOWN),
    ];
    let sampling = CpuSampler { smoke_program: run.spec.task.smoke_program(), ..CpuSampler::default() };
    let next = next::same_command(run, Task::CpuSampler(sampling), "See which of these functions the time is in.");
    Ok(Findings { omitted, next: Vec::from_iter(next), report: Some(report), ..Findings::new(summary, fields) })
}
