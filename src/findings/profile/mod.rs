//! The result of a profile.

mod accesses;
mod dependency;
mod fields;
pub mod focus;
mod guest;
mod joined;
pub mod naming;
pub mod operations;
mod package_place;
pub mod place;
mod pytest;
mod recommendations;
mod report;
pub mod rows;
pub mod saved;
mod targets;
mod waiting;

use serde_json::json;

use super::answer::Findings;
use super::{baseline, next};
use crate::analysis::advice::rule::{Confidence, Kind};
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
use crate::model::profile::{Calls, FunctionKind};
use crate::model::style::{Cost, Essential, RowCost, RowUnit, Seconds, Share};
use crate::model::units::{Amount, Unit, decimals, significant};
use crate::profilers::sampler::Ability;
use crate::profilers::valgrind::TIME_NOTE;
use crate::report::document::Omitted;
use crate::report::fields::name;
use crate::report::flame;
use crate::spec::profiles::{CpuSampler, LARGEST_STACK_BYTES};
use crate::spec::{Task, as_typed};
use crate::store::Store;
use crate::store::run::Released;
pub use fields::ProfileFields;
use fields::{OtherMetric, ProgramRow};
use focus::Scope;
use guest::TierColumns;
use joined::Joined;
use pytest::PytestPhases;
use rows::LineRow;
use saved::SavedProfile;
use targets::{FrameRow, TargetFields};
use waiting::{Doing, WallFields};

const V8_NOTE: &str =
    "V8 tells no line of a call. It is found in the source, and is the function's first where that is ambiguous.";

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
        total: Cost::of(it.cost),
        percent: Share(costs.percent(it.cost)),
    };
    programs.into_iter().filter(|_| are_many).take(top).map(row).collect()
}

pub fn analyse(store: &Store, run: &Released) -> Result<Findings> {
    let saved = SavedProfile::load(store, run)?;
    let profile = &saved.profile;
    let top = run.spec.options.rows();
    let scope = Scope::of(run, profile, choose_series(profile, run.spec.task.metric())?);
    let (series, costs) = (scope.series, scope.costs(profile));
    let is_whole = costs.focus().is_none();
    let mut functions = costs.functions();
    functions.retain(|row| row.own != 0.0);
    let own = saved.own_code();
    let joined = Joined::load(store, run, &saved)?;
    let shown = &functions[..top.min(functions.len())];
    // The two halves take about as long.
    let (described, (advice, mut targets)) = std::thread::scope(|scope| {
        let name = &run.record.name;
        let describing = scope.spawn(|| {
            let graph = flame::flame_graph(&costs, name);
            (own.lines(&costs), report::details(&saved, &costs, &own, shown), graph)
        });
        let advised = joined.advise(run, &saved, &costs, &own);
        (describing.join(), advised)
    });
    let (lines, details, graph) = described.map_err(|_| Error::internal("writing the report panicked"))?;
    targets.targets.iter_mut().for_each(|targets| targets.0.truncate(top));
    let all_operations = targets.operations.as_ref().map_or(0, Vec::len);
    targets.operations.iter_mut().for_each(|rows| rows.truncate(top));
    // A library's time in what it is asked too often is not the library's fault.
    let is_asked_too_much = advice.rows.iter().any(|row| row.is(Kind::NPlusOne) || row.is(Kind::SlowQuery));
    let (dependency, in_package) =
        dependency::find(run, &saved, &joined, &costs, targets.first()).filter(|_| !is_asked_too_much).unzip();
    let window = run.record.execution.as_ref().map(|execution| execution.window).filter(|_| series.sampled);
    let others = profile.series.iter().filter(|other| !std::ptr::eq(*other, series));
    let mut wall = WallFields::of(&saved, &costs, &own);
    let cut_threads = wall.as_mut().map(|wall| Omitted::cut(name!(WallFields, threads), &mut wall.threads, top));
    let line_row = |row: &LineCost| LineRow {
        doing: Doing::at_line(&costs, &own, row.at.line),
        ..LineRow::of(&saved, &costs, row)
    };
    let imported = run.record.imported.as_ref().and_then(|_| accesses::Imported::of(&saved, &costs));
    let why_no_cause = imported.as_ref().filter(|_| advice.rows.is_empty()).map(|it| it.why_no_cause);
    let fields = ProfileFields {
        metric: series.metric.clone(),
        total: Cost::of(costs.total),
        profiler: run.record.profiler.as_ref().filter(|_| series.sampled).map(|profiler| profiler.name.clone()),
        focus: scope.fields.clone(),
        pytest: PytestPhases::of(&costs).filter(|_| is_whole),
        wall,
        own: targets,
        dependency,
        samples: series.sampled.then_some(costs.samples),
        missed_samples: profile.guest.as_ref().and_then(|guest| guest.missed_samples),
        tiers: TierColumns::of(&costs, costs.tiers()),
        stacks_complete_percent: health::stacks_complete_percent(&costs).map(Share),
        elapsed_s: window.map(|window| Seconds(significant(window.wall_s, 4))),
        running_percent: window
            .filter(|_| profile.wall.is_none() && profile.guest.is_none())
            .map(|window| Share(decimals(health::running_percent(Some(series), &window), 1))),
        overhead_percent: baseline::overhead_percent(store, run).map(Share),
        other_metrics: others
            .map(|other| OtherMetric {
                name: other.metric.name.clone(),
                unit: RowUnit(other.metric.unit),
                sum: RowCost(Amount(if is_whole { other.total() } else { costs.of_series(other).total })),
            })
            .collect(),
        hotspots: joined.hotspots(&saved, &costs, shown),
        lines: lines.iter().take(top).map(line_row).collect(),
        programs: program_rows(&costs, top),
        memory_access_percent: imported.and_then(|it| it.access_percent),
        memory_accesses: if is_whole { accesses::rows(&saved, &own, top) } else { Vec::new() },
        recommendations: Essential(advice.rows),
        dropped: advice.dropped,
        note: (matches!(run.spec.task, Task::ExecutionCounts(_)) && series.metric.name == "Ir")
            .then_some(TIME_NOTE)
            .or(profile.guest.as_ref().map(|_| guest::NOTE))
            .or((health::share_in(&costs, Language::JavaScript) >= 0.5).then_some(V8_NOTE))
            .or(why_no_cause)
            .into_iter()
            .chain(operations::why_not_recorded(run, profile))
            .map(String::from)
            .reduce(|first, second| format!("{first} {second}")),
    };
    let mut sentences = vec![summary(&costs, &functions, &fields, joined.has_samples())];
    sentences.extend(in_package);
    if let Some(phases) = &fields.pytest {
        let lead = fields.own.first().map_or(0.0, |target| *target.frame.percent);
        let leads = phases.outweigh(lead) && !fields.recommendations.iter().any(|row| row.is(Kind::Deadlock));
        sentences.insert(if leads { 0 } else { sentences.len() }, phases.sentence());
    }
    sentences.splice(..0, scope.sentence.clone());
    let mut findings = Findings::new(sentences.join(" "), &fields);
    let sampling = run.spec.task.sampling();
    if profile.partial {
        findings.summary += " The capture ends early, so this is of the run's start only.";
        let rate = window.map(|window| series.sample_count() as f64 / window.cpu_s().max(window.wall_s));
        if let Some((task, rate)) = sampling.zip(rate).filter(|_| next::has_ability(run, Ability::Frequency)) {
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
        Omitted::paged(name!(ProfileFields, hotspots), fields.hotspots.len(), functions.len(), "inspect", view("top")),
        Omitted::paged(name!(ProfileFields, lines), fields.lines.len(), lines.len(), "inspect", view("source")),
    ];
    findings.omitted.extend(fields.own.operations.as_ref().map(|rows| {
        Omitted::paged(name!(TargetFields, operations), rows.len(), all_operations, "inspect", view("operations"))
    }));
    findings.omitted.iter_mut().flat_map(|note| &mut note.arguments).for_each(|it| scope.narrow(it));
    if let Some((cut, all)) = cut_threads.zip(all_threads(profile)) {
        let arguments = json!({"run": run.id(), "view": "threads", "metric": all.metric.name});
        findings.omitted.push(cut.listed_by("inspect", arguments));
    }
    findings.next.extend(next::on_the_wall_clock(run));
    let lost_stacks = run.record.warns(Code::IncompleteStacks) && next::has_ability(run, Ability::StackBytes);
    if let Some(task) = sampling.filter(|task| lost_stacks && task.stack_bytes != Some(LARGEST_STACK_BYTES)) {
        let deeper = CpuSampler { stack_bytes: Some(LARGEST_STACK_BYTES), ..task.clone() };
        findings.next.push(next::repeat(run, Task::CpuSampler(deeper), "Copy more of each stack."));
    }
    findings.next.extend(advice.next);
    findings.next.extend(fields.dependency.as_ref().and_then(|it| it.source_call(&saved, view("source"))));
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
    scope.carry_into(run, &mut findings.next);
    findings.attach(run, "flamegraph", "flamegraph.svg", graph)?;
    findings.report = Some(report::body(&costs, &functions, &details, &fields));
    Ok(findings)
}

fn summary(costs: &Costs<'_>, functions: &[FunctionCost], fields: &ProfileFields, is_joined: bool) -> String {
    let (profile, metric) = (costs.profile, &costs.series.metric);
    let Some(first) = functions.first() else { return "The run has no samples, so nothing can be ranked.".into() };
    if let Some(wall) = &fields.wall {
        let deadlock = fields.recommendations.first().filter(|row| row.is(Kind::Deadlock));
        let costliest = |LineRow { file, line, percent, doing, .. }: &LineRow| {
            format!(" Your costliest line is {file}:{line} ({percent:.1}%{}).", doing.suffix())
        };
        return match (deadlock, fields.lines.first()) {
            (Some(row), _) if *row.confidence == Confidence::Confirmed => format!("Deadlock. {}", row.evidence),
            (Some(row), _) => format!("Probably a deadlock. {}", row.evidence),
            (None, line) => {
                let advice = fields.recommendations.iter().take(2).filter(|row| row.says_more_than_its_wait());
                let advice: String = advice.map(|row| row.in_brief("")).collect();
                wall.summary(costs.total) + &line.map(costliest).unwrap_or_default() + &advice
            }
        };
    }
    if let Some(starting) = fields.recommendations.first().filter(|row| row.is(Kind::ProcessStartup)) {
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
    let few = if costs.samples < crate::gate::profile_checks::MINIMUM_SAMPLES { ", too few to trust" } else { "" };
    let samples = if is_tally {
        let event = if metric.name == "samples" { String::new() } else { format!(" of {}", metric.name) };
        event + few
    } else if costs.series.sampled {
        format!(" ({} samples{few})", Unit::Count.show(costs.samples as f64))
    } else {
        String::new()
    };
    let total = format!("{} {what}{samples}", metric.unit.show(costs.total));
    if let Some(target) = fields.own.first().filter(|_| profile.guest.is_none()) {
        let FrameRow { function, place, percent, .. } = &target.frame;
        let most = Some(place.suffix()).filter(|it| !it.is_empty()).map(|at| format!(", most of all{at}"));
        let whole = if is_joined { "the sampled run's time" } else { &total };
        let callees = if profile.calls == Calls::Flat { "" } else { ", callees included" };
        let lead = format!("`{function}` has {percent:.1}% of {whole}{callees}{}.", most.unwrap_or_default());
        let advice = fields.recommendations.first().filter(|row| !row.is(Kind::FlatProfile));
        return lead + &advice.map_or_else(|| without_advice(fields), |row| row.in_brief(function));
    }
    let whole = format!("{:.1}% of {total}", costs.percent(first.own));
    let lead = match (profile[first.function].kind, profile.module_of(first.function).name()) {
        (FunctionKind::Unnamed, "") => format!("Code without a name has {whole}."),
        (FunctionKind::Unnamed, module) => format!("Code without a name in {module} has {whole}."),
        _ => format!("`{}` has {whole}.", profile[first.function].name),
    };
    if profile.guest.is_some() {
        return lead + &fields.hotspots.first().map(|first| first.tiers.sentence()).unwrap_or_default();
    }
    let hottest = |row: &LineRow| format!(" Your hottest line is {}:{} ({:.1}%).", row.file, row.line, row.percent);
    let hottest = fields.lines.first().filter(|row| *row.percent >= 1.0).map(hottest).unwrap_or_default();
    format!("No function of yours stands out. {lead}{hottest}")
}

fn without_advice(fields: &ProfileFields) -> String {
    match (fields.own.growth.as_deref(), fields.recommendations.is_empty()) {
        (_, false) => " The profile is flat, so no one change will gain much.".into(),
        (Some([]), _) => " No cost was seen to grow faster than the input.".into(),
        _ => String::new(),
    }
}
