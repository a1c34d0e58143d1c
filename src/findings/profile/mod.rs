//! The result of a profile.

mod accesses;
mod guest;
mod joined;
pub mod place;
mod recommendations;
mod report;
pub mod rows;
pub mod saved;
mod targets;
mod waiting;

use schemars::JsonSchema;
use serde::Serialize;
use serde_json::json;

use super::answer::Findings;
use super::{baseline, next};
use crate::analysis::advice::rule::Confidence;
use crate::analysis::costs::lines::LineCost;
use crate::analysis::costs::{Costs, FunctionCost, choose_series};
use crate::analysis::time::health;
use crate::analysis::waiting::all_threads;
use crate::error::{Error, Result};
use crate::formats::folded::WEIGHT;
use crate::formats::macos_sample::NON_IDLE;
use crate::formats::v8::cpu::THREAD_TIME;
use crate::model::guest::GUEST_TIME;
use crate::model::language::Language;
use crate::model::notice::{Code, NextCall};
use crate::model::ownership::is_language_runtime;
use crate::model::profile::{Calls, FunctionKind, Metric};
use crate::model::units::{Amount, Unit, decimals, significant};
use crate::profilers::valgrind::TIME_NOTE;
use crate::report::budget::Omitted;
use crate::report::flame;
use crate::spec::profiles::{CpuSampler, LARGEST_STACK_BYTES};
use crate::spec::{Task, as_typed};
use crate::store::Store;
use crate::store::run::Released;
use guest::TierColumns;
use joined::Joined;
use recommendations::{Recommendation, Refuted};
use rows::{Hotspot, LineRow};
use saved::SavedProfile;
use targets::{FrameRow, TargetFields};
use waiting::{Doing, WallFields};

const V8_NOTE: &str =
    "V8 tells no line of a call. It is found in the source, and is the function's first where that is ambiguous.";

#[derive(Serialize, JsonSchema)]
pub struct ProfileFields {
    /// What `total` and each `self` measure. Time is in nanoseconds.
    metric: Metric,
    total: Amount,
    /// The back end that sampled.
    profiler: Option<String>,
    samples: Option<u64>,
    /// Samples that a guest language's sampler was due to take and did not.
    missed_samples: Option<u64>,
    /// How a guest language's whole cost divides between the interpreter and compiled code.
    tiers: Option<TierColumns>,
    /// The share of the cost whose stack reaches the root of its thread.
    stacks_complete_percent: Option<f64>,
    elapsed_s: Option<f64>,
    /// The share of wall time in which at least one thread was on a CPU.
    running_percent: Option<f64>,
    /// How much longer this run took than the median of a `baseline` of the same command and build.
    overhead_percent: Option<f64>,
    /// The capture's other events, for `metric`.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    other_metrics: Vec<OtherMetric>,
    #[serde(flatten)]
    wall: Option<WallFields>,
    #[serde(flatten)]
    own: TargetFields,
    /// Functions by their own cost. `line` is the hottest in the function's body.
    hotspots: Vec<Hotspot>,
    /// Cost charged to the innermost line of your own source, through inlining and libraries.
    lines: Vec<LineRow>,
    /// Where many processes ran: the cost of each program. The part of it that no sample has is apportioned from the CPU time that the kernel accounted.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    programs: Vec<ProgramRow>,
    /// From `perf mem`: the lines whose loads and stores took longest.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    memory_accesses: Vec<accesses::AccessRow>,
    recommendations: Vec<Recommendation>,
    /// Suspicions that counts, or another size of input, refuted.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    dropped: Vec<Refuted>,
    note: Option<&'static str>,
}

#[derive(Serialize, JsonSchema)]
struct ProgramRow {
    program: String,
    processes: usize,
    total: Amount,
    percent: f64,
}

fn program_rows(costs: &Costs<'_>, top: usize) -> Vec<ProgramRow> {
    const MANY: usize = 10;
    let programs = if costs.series.sampled && costs.profile.threads.len() >= MANY {
        health::by_program(costs)
    } else {
        Vec::new()
    };
    let are_many = programs.iter().map(|it| it.processes).sum::<usize>() >= MANY;
    let row = |it: health::Program<'_>| ProgramRow {
        program: it.name.into(),
        processes: it.processes,
        total: Amount(it.cost),
        percent: costs.percent(it.cost),
    };
    programs.into_iter().filter(|_| are_many).take(top).map(row).collect()
}

#[derive(Serialize, JsonSchema)]
struct OtherMetric {
    name: String,
    unit: Unit,
    sum: Amount,
}

pub fn analyse(store: &Store, run: &Released) -> Result<Findings> {
    let saved = SavedProfile::load(store, run)?;
    let profile = &saved.profile;
    let top = run.spec.options.rows();
    let series = choose_series(profile, run.spec.task.metric())?;
    let costs = Costs::new(profile, series);
    let mut functions = costs.functions();
    functions.retain(|row| row.own != 0.0);
    let own = saved.own_code();
    let joined = Joined::load(store, run, &saved)?;
    let shown = &functions[..top.min(functions.len())];
    // The two halves take about as long.
    let (described, (advice, mut targets)) = std::thread::scope(|scope| {
        let name = &run.record.name;
        let describing = scope.spawn(|| {
            let picture = flame::flame_graph(&costs, name);
            (own.lines(&costs), report::details(&saved, &costs, &own, shown), picture)
        });
        let advised = joined.advise(run, &saved, &costs, &own);
        (describing.join(), advised)
    });
    let (lines, details, picture) = described.map_err(|_| Error::internal("writing the report panicked"))?;
    targets.targets.truncate(top);
    let window = run.record.execution.as_ref().map(|execution| execution.window).filter(|_| series.sampled);
    let others = profile.series.iter().filter(|other| !std::ptr::eq(*other, series));
    let mut wall = WallFields::of(&saved, &costs, &own);
    let thread_groups = wall.as_ref().map_or(0, |wall| wall.threads.len());
    wall.iter_mut().for_each(|wall| wall.threads.truncate(top));
    let line_row = |row: &LineCost| LineRow {
        doing: Doing::at_line(&costs, &own, row.at.line),
        ..LineRow::of(&saved, &costs, row)
    };
    let fields = ProfileFields {
        metric: series.metric.clone(),
        total: Amount(costs.total),
        profiler: run.record.profiler.as_ref().filter(|_| series.sampled).map(|profiler| profiler.name.clone()),
        wall,
        own: targets,
        samples: series.sampled.then_some(costs.samples),
        missed_samples: profile.guest.as_ref().and_then(|guest| guest.missed_samples),
        tiers: TierColumns::of(&costs, costs.tiers()),
        stacks_complete_percent: health::stacks_complete_percent(&costs),
        elapsed_s: window.map(|window| significant(window.wall_s, 4)),
        running_percent: window
            .filter(|_| profile.wall.is_none() && profile.guest.is_none())
            .map(|window| decimals(health::running_percent(Some(series), &window), 1)),
        overhead_percent: baseline::overhead_percent(store, run),
        other_metrics: others
            .map(|other| OtherMetric {
                name: other.metric.name.clone(),
                unit: other.metric.unit,
                sum: Amount(other.total()),
            })
            .collect(),
        hotspots: joined.hotspots(&saved, &costs, shown),
        lines: lines.iter().take(top).map(line_row).collect(),
        programs: program_rows(&costs, top),
        memory_accesses: accesses::rows(&saved, &own, top),
        recommendations: advice.rows,
        dropped: advice.dropped,
        note: (matches!(run.spec.task, Task::ExecutionCounts(_)) && series.metric.name == "Ir")
            .then_some(TIME_NOTE)
            .or(profile.guest.as_ref().map(|_| guest::NOTE))
            .or((health::share_in(&costs, Language::JavaScript) >= 0.5).then_some(V8_NOTE)),
    };
    let mut findings = Findings::new(summary(&costs, &functions, &fields, joined.has_samples()), &fields)?;
    let sampling = run.spec.task.sampling();
    if profile.partial {
        findings.summary += " The capture ends early, so this is of the run's start only.";
        let rate = window.map(|window| costs.samples as f64 / window.cpu_s().max(window.wall_s));
        if let Some((task, rate)) = sampling.zip(rate).filter(|_| next::abilities(run).frequency) {
            // At this rate the whole run would have half as many samples as filled the capture.
            let slower = CpuSampler { frequency: Some((rate / 2.0).clamp(1.0, 999.0) as u32 | 1), ..task.clone() };
            findings.next.push(next::repeat(run, Task::CpuSampler(slower), "Record the whole run, at a lower rate."));
        }
    }
    if sampling.is_some_and(|task| !task.values.is_empty()) && fields.own.growth.is_none() {
        findings.summary += " Growth is unknown: each size needs a whole run, and the largest at least 60 samples.";
    }
    if joined.lacks_samples {
        findings.summary += " Its `sampled_run` has been deleted, so there are counts and no times.";
    }
    let view = |view: &str| as_typed(json!({"run": run.id(), "view": view, "metric": run.spec.task.metric()}));
    findings.omitted = vec![
        Omitted::paged("hotspots", fields.hotspots.len(), functions.len(), "inspect", view("top")),
        Omitted::paged("lines", fields.lines.len(), lines.len(), "inspect", view("source")),
    ];
    if let Some((wall, all)) = fields.wall.as_ref().zip(all_threads(profile)) {
        let arguments = json!({"run": run.id(), "view": "threads", "metric": all.metric.name});
        findings.omitted.push(Omitted::listed_by("threads", thread_groups - wall.threads.len(), "inspect", arguments));
    }
    findings.next.extend(next::on_the_wall_clock(run));
    let lost_stacks = run.record.warns(Code::IncompleteStacks) && next::abilities(run).stack_bytes;
    if let Some(task) = sampling.filter(|task| lost_stacks && task.stack_bytes != Some(LARGEST_STACK_BYTES)) {
        let deeper = CpuSampler { stack_bytes: Some(LARGEST_STACK_BYTES), ..task.clone() };
        findings.next.push(next::repeat(run, Task::CpuSampler(deeper), "Copy more of each stack."));
    }
    findings.next.extend(advice.next);
    if let Some(first) =
        functions.first().filter(|first| profile[first.function].range.is_some() && fields.wall.is_none())
    {
        // Nobody can change the C library's instructions, only their own calls of it.
        let is_library = is_language_runtime(&profile.module_of(first.function).path);
        let (name, why) = if is_library {
            ("callers", "See who calls the hottest function.")
        } else {
            ("assembly", "See the hottest function's instructions.")
        };
        let mut arguments = view(name);
        arguments["function"] = profile[first.function].name.clone().into();
        if !findings.next.iter().any(|call| call.arguments == arguments) {
            findings.next.push(NextCall::new("inspect", arguments, why));
        }
    }
    findings.attach(run, "flamegraph", "flamegraph.svg", picture)?;
    findings.report = Some(report::body(&costs, shown, &details, &findings.fields));
    Ok(findings)
}

fn summary(costs: &Costs<'_>, functions: &[FunctionCost], fields: &ProfileFields, is_joined: bool) -> String {
    let (profile, metric) = (costs.profile, &costs.series.metric);
    let Some(first) = functions.first() else { return "The run has no samples, so nothing can be ranked.".into() };
    if let Some(wall) = &fields.wall {
        let deadlock = fields.recommendations.first().filter(|row| row.kind == "deadlock");
        return match (deadlock, fields.lines.first()) {
            (Some(row), _) if row.confidence == Confidence::Confirmed => format!("Deadlock. {}", row.evidence),
            (Some(row), _) => format!("Probably a deadlock. {}", row.evidence),
            (None, Some(LineRow { file, line, percent, doing, .. })) => {
                format!(
                    "{} Your costliest line is {file}:{line} ({percent:.1}%{}).",
                    wall.summary(costs.total),
                    doing.suffix()
                )
            }
            (None, None) => wall.summary(costs.total),
        };
    }
    if let Some(starting) = fields.recommendations.first().filter(|row| row.kind == "process_startup") {
        return format!("Starting processes is itself the cost. {}", starting.evidence);
    }
    let is_tally = costs.series.sampled && metric.unit == Unit::Count && costs.total == costs.samples as f64;
    let what = match metric.base_name() {
        // The capture does not say how many events a sample stands for.
        _ if is_tally => "samples",
        "cpu-clock" | "task-clock" | "cpu" | "CPU Time" if metric.unit == Unit::Nanoseconds => "of CPU time",
        NON_IDLE => "of thread time outside idle waits",
        WEIGHT => "in all, of a unit that the capture does not state",
        GUEST_TIME => "of guest time",
        THREAD_TIME => "of thread time",
        "time" => "in all",
        "Ir" => "instructions",
        _ => &metric.name,
    };
    let few = if costs.series.sampled && costs.samples < crate::gate::profile_checks::MINIMUM_SAMPLES {
        ", too few to trust"
    } else {
        ""
    };
    let samples = if is_tally {
        let event = if metric.name == "samples" { String::new() } else { format!(" of {}", metric.name) };
        event + few
    } else if costs.series.sampled {
        format!(" ({} samples{few})", Unit::Count.show(costs.samples as f64))
    } else {
        String::new()
    };
    let total = format!("{} {what}{samples}", metric.unit.show(costs.total));
    if let Some(target) = fields.own.targets.first().filter(|_| profile.guest.is_none()) {
        let FrameRow { function, place, percent } = &target.frame;
        let most = Some(place.suffix()).filter(|it| !it.is_empty()).map(|at| format!(", most of all{at}"));
        let whole = if is_joined { "the sampled run's time" } else { &total };
        let callees = if profile.calls == Calls::Flat { "" } else { ", callees included" };
        let lead = format!("`{function}` has {percent:.1}% of {whole}{callees}{}.", most.unwrap_or_default());
        let advice = fields.recommendations.first().filter(|row| row.kind != "flat_profile");
        return lead + &advice.map_or_else(|| without_advice(fields), |row| row.in_brief(function));
    }
    let whole = format!("{:.1}% of {total}", costs.percent(first.own));
    let lead = match profile[first.function].kind {
        FunctionKind::Unnamed if profile.module_of(first.function).name().is_empty() => {
            format!("Code without a name has {whole}.")
        }
        FunctionKind::Unnamed => {
            format!("Code without a name in {} has {whole}.", profile.module_of(first.function).name())
        }
        _ => format!("`{}` has {whole}.", profile[first.function].name),
    };
    if profile.guest.is_some() {
        return lead + &fields.hotspots.first().map(|first| first.tiers.sentence()).unwrap_or_default();
    }
    match fields.lines.first() {
        Some(line) => format!(
            "No function of yours stands out. {lead} Your hottest line is {}:{} ({:.1}%).",
            line.file, line.line, line.percent
        ),
        None => format!("No function of yours stands out. {lead}"),
    }
}

fn without_advice(fields: &ProfileFields) -> String {
    match (fields.own.growth.as_deref(), fields.recommendations.is_empty()) {
        (_, false) => " The profile is flat, so no one change will gain much.".into(),
        (Some([]), _) => " No cost was seen to grow faster than the input.".into(),
        _ => String::new(),
    }
}
