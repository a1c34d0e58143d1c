//! Records or reads the log of Truffle's compiler.

use super::recording;
use super::setup::{Experiment, Setup, Subject};
use crate::error::{Error, Result};
use crate::formats::graal::compilations;
use crate::formats::{Format, Reader};
use crate::gate::{Observation, Quantity};
use crate::model::guest::JitLog;
use crate::model::notice::Code;
use crate::model::units::Unit;
use crate::process::control::Control;
use crate::profilers::graal::jit::{CAPTURE, JitTracer};
use crate::profilers::graal::launcher::Launcher;
use crate::profilers::profiler::Profiler;
use crate::spec::profiles::{JitEstimate, JitTrace};
use crate::store::Store;
use crate::store::record::Method;
use crate::store::run::Run;

pub const SAVED: &str = "jit.json";

pub fn set_up(store: &Store, task: &JitTrace, subject: Subject) -> Result<Setup> {
    let tracer = match &subject {
        Subject::Command(workload) => {
            let smoke_program = task.smoke_program.as_ref().map(|path| store.resolve(path));
            Some(JitTracer::new(Launcher::new(&workload.launch, smoke_program.as_deref())?))
        }
        Subject::File(import) => {
            let format = Format::recognise(&import.path)?;
            // The log may start late, or share its file with a profile.
            let log = compilations::read(&import.path).unwrap_or_default();
            if log.functions.is_empty() && log.warnings.is_empty() {
                let unknown =
                    "it has no `[engine] opt` or `[engine] perf` line. Record with --engine.TraceCompilation.";
                format.ok_or_else(|| Error::format(&import.path, unknown))?.require(Reader::JitTrace, &import.path)?;
            }
            None
        }
    };
    Setup::new(Method::Instrumentation, subject.clone(), Trace { subject, tracer, estimate: task.estimate.clone() })
}

struct Trace {
    subject: Subject,
    tracer: Option<JitTracer>,
    estimate: Option<JitEstimate>,
}

impl Experiment for Trace {
    fn profiler(&self) -> Option<&dyn Profiler> {
        self.tracer.as_ref().map(|tracer| tracer as _)
    }

    fn measure(&mut self, _: &Store, run: &mut Run, control: &Control) -> Result<()> {
        let Some(tracer) = &self.tracer else { return Ok(()) };
        let mut plan = self.subject.workload()?.plan(&run.folder);
        tracer.instrument(&mut plan, &run.folder, control)?;
        run.record.captures = vec![CAPTURE.into()];
        recording::execute_instrumented(run, &plan, control)
    }

    fn observe(&mut self, _: &Store, run: &mut Run, observation: &mut Observation) -> Result<()> {
        let log = match &self.subject {
            Subject::File(import) => compilations::read(&import.path)?,
            _ if run.path(CAPTURE).exists() => compilations::read(&run.path(CAPTURE))?,
            _ => JitLog::default(),
        };
        // From a launcher that passed its smoke test, silence is an answer.
        if self.profiler().is_none() && log.functions.is_empty() && log.warnings.is_empty() {
            observation.faults.push(Code::NoSamples.says("The log has no compilation or warning. Record it again."));
        }
        if let Some(estimate) = &self.estimate {
            let actual = log.sum(|function| function.compilations) as f64;
            observation.compare(&Quantity::new("compilations", Unit::Count, estimate.compilations, actual));
        }
        run.write_json(SAVED, &log)
    }
}
