//! Gathers what a run's page, its summary and the index lead with.

use crate::findings::answer::Outline;
use crate::findings::result::RunResult;
use crate::findings::tool_fields::ToolFields;
use crate::gate::{self, Smoke, Status};
use crate::model::notice;
use crate::model::units::{clip, name_of};
use crate::report::wording::codes::words;
use crate::report::wording::lead::{Check, Lead, Notice, estimate_in_words};
use crate::report::wording::prose::prose;
use crate::report::wording::verdict::{Headline, Tone};
use crate::spec::Task;
use crate::store::Store;
use crate::store::record::State;
use crate::store::run::Run;

fn kind(task: &Task) -> &'static str {
    match task {
        Task::CpuSampler(_) => "Profile",
        Task::PerfAnalyzer(_) => "Imported profile",
        Task::Memcheck(_) => "Memory check",
        Task::Massif(_) => "Heap profile",
        Task::Baseline(_) => "Baseline",
        Task::Compare(_) => "Comparison",
        Task::ExecutionCounts(_) => "Execution counts",
        Task::Counters(_) => "Counters",
        Task::Microbench(_) => "Microbench",
        Task::Latency(_) => "Latency",
        Task::JitTrace(_) => "JIT trace",
    }
}

pub fn of(store: &Store, run: &Run, result: &RunResult) -> Lead {
    let (record, gate, mask) = (&run.record, &run.record.gate, |text: &str| store.secrets().mask(text));
    let Outline { headline, wording, .. } = result.outline();
    let status = if record.state == State::Done { name_of(gate.status) } else { name_of(record.state) };
    let (held, tone) = match (record.state, gate.status) {
        (State::Done, Status::Passed | Status::Ungated) => (None, Tone::Plain),
        (State::Done, Status::Explained) => (None, Tone::Warn),
        (State::Done, Status::Stopped) => (Some("Stopped by the gate"), Tone::Warn),
        (State::Done, Status::Invalid) => (Some("Invalid measurement"), Tone::Bad),
        (State::Running | State::Cancelled, _) => (Some(&*status), Tone::Plain),
        (State::Done, Status::Pending) | (State::Failed, _) => (Some(&*status), Tone::Bad),
    };
    let summary = match &result.findings {
        Some(ToolFields::Profile(fields)) => fields.in_words(&result.summary),
        _ => result.summary.clone(),
    };
    let notices = |all: &[notice::Notice]| all.iter().map(|it| Notice::new(it.code, &mask(&it.message))).collect();
    let check = |it: &gate::Check| Check::new(wording, &mask(&it.name), it.estimated, it.actual, it.factor);
    Lead {
        question: record.question.as_ref().filter(|question| !question.trim().is_empty()).map(|it| clip(it, 2000)),
        run: record.run.clone(),
        tool: record.tool().into(),
        kind: kind(&run.spec.task),
        name: clip(&mask(&record.name), 2000),
        method: name_of(record.method),
        started: record.started_at.replace('T', " ").replace('Z', " UTC"),
        headline: held.map(|text| Headline::new(text, tone)).or(headline),
        summary: prose(&mask(&summary)),
        status: Headline { text: words(&status), tone },
        is_held: held.is_some(),
        is_stopped: (record.state, gate.status) == (State::Done, Status::Stopped),
        smoke: match gate.smoke {
            Smoke::Passed => "The smoke test passed.",
            Smoke::Cached => "An earlier smoke test still holds.",
            Smoke::Failed => "The smoke test failed.",
            Smoke::NotRun => "No smoke test was run.",
        },
        reasons: notices(&gate.reasons),
        warnings: notices(&record.warnings),
        checks: gate.checks.iter().map(check).collect(),
        estimate: record.estimate().map(|estimate| estimate_in_words(wording, estimate)),
        explanation: gate.explanation.as_deref().map(mask),
    }
}
