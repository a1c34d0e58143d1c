//! A run's result in any state. This is the one place where analysis is let out or withheld.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::Serialize;
use serde_json::json;

use super::answer::{Findings, Outline};
use super::next::{has_ability, on_the_wall_clock, repeat};
use super::tool_fields::{self, ToolFields};
use crate::error::Result;
use crate::gate::{Gate, Status};
use crate::model::notice::{Code, NextCall, Notice};
use crate::model::style::Exact;
use crate::model::style::{Printed, Seconds, Verbatim};
use crate::model::units::significant;
use crate::process::plan::OUTPUT_FILES;
use crate::profilers::sampler::Ability;
use crate::report::document::{Document, Omitted, Outcome};
use crate::report::fields::{Group, names};
use crate::report::wording::prose::first_sentence;
use crate::spec::Task;
use crate::spec::profiles::CpuSampler;
use crate::store::Store;
use crate::store::record::{Method, State};
use crate::store::run::{Released, Run};
use crate::store::secrets::withheld;

pub const REPORT: &str = "report.txt";
const REPORT_KEY: &str = "report";

#[derive(Serialize, JsonSchema)]
pub struct RunResult {
    /// The answer, in a sentence or two.
    pub summary: String,
    pub run: String,
    pub state: State,
    pub tool: String,
    pub name: String,
    pub method: Method,
    pub gate: Gate,
    pub warnings: Vec<Notice>,
    /// With a stop: the program's exit status, or 128 plus the signal that killed it.
    // Skipped here, so that a finding of this name keeps its own place.
    #[serde(skip_serializing_if = "Option::is_none")]
    exit_status: Option<i32>,
    #[serde(skip_serializing_if = "String::is_empty")]
    stdout_tail: Printed,
    #[serde(skip_serializing_if = "String::is_empty")]
    stderr_tail: Printed,
    #[serde(skip_serializing_if = "Option::is_none")]
    load: Option<LoadOutcome>,
    /// With a stop: the names of the top functions.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    top_functions: Verbatim<Vec<String>>,
    #[serde(flatten)]
    #[schemars(skip)]
    pub findings: Option<ToolFields>,
    /// Paths of the run's files: `report`, `raw`, `record`, `stdout` and others.
    pub saved: BTreeMap<String, Exact>,
    next: Vec<NextCall>,
    /// What was cut to keep the result small.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    omitted: Vec<Omitted>,
}

/// How the load's last run went.
#[derive(Serialize, JsonSchema)]
struct LoadOutcome {
    exit_status: Option<i32>,
    elapsed_s: Seconds,
    stdout_tail: Printed,
    #[serde(skip_serializing_if = "String::is_empty")]
    stderr_tail: Printed,
}

/// All that is sure to be in the result, which for a run that the gate holds is that run's own.
#[derive(Serialize, JsonSchema)]
pub struct Summary {
    summary: String,
    run: String,
}

/// What `read` makes of the run with this id or name, or the run's own result if the gate has not released it.
pub fn unless_held(store: &Store, id: &str, read: impl FnOnce(&Released) -> Result<Document>) -> Result<Document> {
    let run = store.find_run("run", id)?;
    run.released().map_or_else(|| Ok(of(store, &run)?.document()), |released| read(&released))
}

/// Fit to be shown to anyone.
pub fn masked(store: &Store, mut document: Document) -> Document {
    document.change_texts(&mut |text, _| *text = store.secrets().mask(text));
    document
}

impl RunResult {
    pub fn outline(&self) -> Outline {
        self.findings.as_ref().map(|fields| fields.outline(&self.warnings)).unwrap_or_default()
    }

    pub fn document(&self) -> Document {
        let (Outline { outcome, wording, .. }, mut fields) = (self.outline(), Group::of(self));
        fields.remove_all(&names!(Self: next, omitted));
        let outcome = match (self.state, self.gate.status) {
            (State::Failed | State::Cancelled, _) => Outcome::Failed,
            (_, Status::Stopped | Status::Invalid) => Outcome::HeldByGate,
            _ => outcome,
        };
        let report = self.saved.get(REPORT_KEY).map(|path| path.to_string());
        let (next, omitted) = (Some(self.next.clone()), self.omitted.clone());
        Document { fields, unit: wording.unit, next, omitted, outcome, report }
    }
}

pub fn of(store: &Store, run: &Run) -> Result<RunResult> {
    let record = &run.record;
    let released = run.released();
    let mut findings = match &released {
        Some(released) => tool_fields::read(released)?,
        None => without_analysis(store, run),
    };
    if record.gate.status == Status::Explained {
        findings.summary += " The gate stopped this run, and the stop was explained.";
    }
    findings.next.iter_mut().for_each(withheld::leave_to_caller);
    let execution = record.execution.as_ref().filter(|_| released.is_none());
    let is_stopped = record.gate.status == Status::Stopped;
    Ok(RunResult {
        summary: findings.summary,
        run: record.run.clone(),
        state: record.state,
        tool: record.tool().into(),
        name: record.name.clone(),
        method: record.method,
        gate: record.gate.clone(),
        warnings: record.warnings.clone(),
        exit_status: execution.and_then(|execution| execution.status()),
        stdout_tail: Printed(execution.map(|execution| execution.stdout.tail.clone()).unwrap_or_default()),
        stderr_tail: Printed(execution.map(|execution| execution.stderr.tail.clone()).unwrap_or_default()),
        load: record.execution.as_ref().and_then(|execution| execution.load.as_ref()).map(|load| LoadOutcome {
            exit_status: load.status(),
            elapsed_s: Seconds(significant(load.usage.wall_s, 4)),
            stdout_tail: Printed(load.stdout.tail.clone()),
            stderr_tail: Printed(load.stderr.tail.clone()),
        }),
        top_functions: Verbatim(if is_stopped { record.top_functions.clone() } else { Vec::new() }),
        findings: findings.fields,
        saved: saved_files(store, run, findings.files),
        next: findings.next,
        omitted: findings.omitted,
    })
}

fn saved_files(store: &Store, run: &Run, mut names: BTreeMap<String, String>) -> BTreeMap<String, Exact> {
    names.insert("record".into(), "run.json".into());
    if run.record.state == State::Done || run.path(REPORT).exists() {
        names.insert(REPORT_KEY.into(), REPORT.into());
    }
    for (stream, name) in OUTPUT_FILES {
        if run.path(name).metadata().is_ok_and(|file| file.len() > 0) {
            names.insert(stream.into(), name.into());
        }
    }
    names.extend(run.record.failed_to_build().then(|| ("build".into(), crate::experiment::building::LOG.into())));
    names.extend(run.record.captures.first().map(|name| ("raw".into(), name.clone())));
    let mut paths: BTreeMap<_, _> =
        names.into_iter().map(|(key, name)| (key, Exact(store.show(run.path(&name))))).collect();
    if let Some(imported) = &run.record.imported {
        paths.entry("raw".into()).or_insert(Exact(imported.path.clone()));
    }
    paths
}

fn without_analysis(store: &Store, run: &Run) -> Findings<Option<ToolFields>> {
    let record = &run.record;
    let this_run = json!({"run": run.id()});
    let has = |code: Code| record.gate.reasons.iter().any(|reason| reason.code == code);
    let reason = record.gate.reasons.first().map_or("", |reason| first_sentence(&reason.message));
    let (summary, next) = match (record.state, record.gate.status) {
        (State::Running, _) => (
            "The run goes on for as long as this server does. Fetch it with `runs`.".into(),
            vec![NextCall::new("runs", this_run, "Wait for the result.")],
        ),
        (State::Cancelled, _) => {
            let reader = match run.spec.task {
                Task::Memcheck(_) | Task::Massif(_) => Some(record.tool()),
                Task::CpuSampler(_) | Task::ExecutionCounts(_) => Some("perf_analyzer"),
                _ => None,
            };
            let file = record.captures.first().map(|name| json!({"file": store.show(run.path(name))}));
            let read = |(reader, file)| NextCall::new(reader, file, "Read what was captured before the cancel.");
            let ending =
                if run.spec.pid.is_some() { ". The process runs on" } else { ", and its processes were ended" };
            (format!("The run was cancelled{ending}."), Vec::from_iter(reader.zip(file).map(read)))
        }
        (State::Failed, _) => (format!("The run failed. {}", record.error.as_deref().unwrap_or_default()), Vec::new()),
        _ if record.failed_to_build() => (
            format!("{reason} Nothing was measured."),
            vec![repeat(run, run.spec.task.clone(), "Mend the build, and call again.")],
        ),
        (State::Done, Status::Stopped) => {
            let lacks_only_samples =
                has(Code::TooFewSamples) && record.gate.reasons.len() == 1 && has_ability(run, Ability::Frequency);
            let faster = run.spec.task.sampling().filter(|_| lacks_only_samples);
            let faster = faster.map(|task| Task::CpuSampler(CpuSampler { frequency: Some(9999), ..task.clone() }));
            let why = "If the run is right and the estimate was wrong, say why to get the analysis.";
            let resolve = NextCall::new("resolve_gate", this_run, why).needing("explanation");
            let waits = on_the_wall_clock(run).or_else(|| super::massif::with_heaptrack(run));
            let may_repeat = record.command.is_some() && (waits.is_none() || faster.is_none());
            let why = "If the run is wrong, fix the cause and measure again.";
            let again = may_repeat.then(|| repeat(run, faster.unwrap_or(run.spec.task.clone()), why));
            let summary = format!("The gate stopped this run and withholds its analysis. {reason}");
            (summary, waits.into_iter().chain([resolve]).chain(again).collect())
        }
        (State::Done, _) => {
            let doctor = NextCall::new("doctor", json!({}), "See what works on this machine.");
            (
                format!("The measurement is invalid, so there is no analysis. {reason}"),
                Vec::from_iter((has(Code::SmokeFailed) || has(Code::ProfilerFailed)).then_some(doctor)),
            )
        }
    };
    Findings { summary, next, ..Findings::default() }
}
