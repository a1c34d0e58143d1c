//! Counts one run with `perf stat`.

use super::recording;
use super::setup::{Experiment, Setup, Subject};
use super::workload::Workload;
use crate::error::Result;
use crate::formats::perf_stat;
use crate::gate::{Observation, Quantity};
use crate::model::notice::Code;
use crate::model::units::Unit;
use crate::process::control::Control;
use crate::process::machine::read;
use crate::profilers::perf::Perf;
use crate::profilers::perf::stat::Stat;
use crate::profilers::profiler::Profiler;
use crate::spec::timing::Counters;
use crate::store::Store;
use crate::store::record::Method;
use crate::store::run::Run;

pub const CAPTURE: &str = "stat.csv";

pub fn set_up(task: &Counters, subject: Subject) -> Result<Setup> {
    let (seconds, workload) = (task.estimate.seconds, subject.workload()?.clone());
    Setup::new(Method::Timing, subject, Counting { stat: Stat(Perf::locate()?), seconds, workload })
}

struct Counting {
    stat: Stat,
    seconds: f64,
    workload: Workload,
}

impl Experiment for Counting {
    fn profiler(&self) -> Option<&dyn Profiler> {
        Some(&self.stat)
    }

    fn measure(&mut self, _: &Store, run: &mut Run, control: &Control) -> Result<()> {
        recording::watch(
            &self.workload,
            self.stat.observer(&run.path(CAPTURE), self.workload.load.is_some()),
            CAPTURE,
            run,
            control,
        )
    }

    fn observe(&mut self, _: &Store, run: &mut Run, observation: &mut Observation) -> Result<()> {
        let execution = run.record.execution.clone().unwrap_or_default();
        if !perf_stat::read(&read(run.path(CAPTURE))).contains_key("task-clock")
            && (execution.was_ready.is_none() || observation.stops.is_empty())
        {
            observation.faults.push(
                Code::ProfilerFailed
                    .says(self.stat.0.explain(execution.observer_failure.as_deref().unwrap_or_default())),
            );
        }
        observation.compare(&Quantity::new("seconds", Unit::Seconds, self.seconds, execution.usage.unqueued_s()));
        recording::check_noise(observation, &execution);
        Ok(())
    }
}
