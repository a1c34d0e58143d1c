//! Saves what a run that has ended comes to: its findings, if the gate allows, and its reports.

use super::result::RunResult;
use super::{answer, full_report, result, tool_fields};
use crate::error::{Error, IoContext, Result};
use crate::gate::Status;
use crate::store::record::State;
use crate::store::run::Run;
use crate::store::{Store, files};

/// Reads only what runs have saved, so it can wait until a stop is explained. The record goes last: once it says
/// `done`, everything else is there.
pub fn conclude(store: &Store, run: &mut Run) -> Result<()> {
    run.record.mask(&run.secrets);
    let mut body = None;
    if let Some(released) = run.released() {
        let mut findings = tool_fields::analyse(store, &released)?;
        body = findings.report.take();
        run.write_json(answer::FILE, &findings)?;
    }
    let report = store.secrets().mask(&full_report::render(&run.record, &result::of(store, run)?, body));
    run.write(result::REPORT, report.as_bytes())?;
    if run.record.state == State::Done {
        store.publish_report(&run.record, &report)?;
    }
    run.save()
}

/// Puts the explanation of a stop on record, and releases the analysis.
pub fn resolve(store: &Store, run: &str, explanation: String) -> Result<RunResult> {
    if explanation.trim().is_empty() {
        return Err(Error::argument(
            "explanation",
            "it is empty. Say what the estimate missed, or why the run is right.",
        ));
    }
    let folder = store.find_run("run", run)?.folder;
    // Of two servers that resolve at once, the first explanation stands.
    let lock = files::open_lock(&folder.join(".resolving"))?;
    lock.lock().doing("lock", &folder)?;
    let mut run = Run::open(folder)?;
    match (run.record.state, run.record.gate.status) {
        _ if run.record.failed_to_build() => {
            return Err(Error::argument(
                "run",
                "its build failed, so nothing was measured. Mend the build, and call again.",
            ));
        }
        (State::Done, Status::Stopped) => {
            run.record.gate.status = Status::Explained;
            run.record.warnings.extend(crate::gate::explanation::check(&explanation));
            run.record.gate.explanation = Some(explanation);
            conclude(store, &mut run)?;
        }
        (State::Done, Status::Invalid) => {
            let reason = run.record.gate.reasons.first().map_or("", |reason| &reason.message);
            return Err(Error::argument("run", format!("it is invalid, which no explanation can resolve. {reason}")));
        }
        _ => _ = run.require_released("run")?,
    }
    result::of(store, &run)
}
