//! `cpu_sampler`: where does the time go?

use std::time::SystemTime;

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;

use super::pipeline::{self, Experiment, Request, result};
use super::profile::{self, ProfileFields, ProfileOptions};
use super::workload::{Labels, RunArguments, Workload};
use super::{Call, Effect, Measuring, Tool, parse, schema};
use crate::analysis::costs::Costs;
use crate::binary::catalog::Search;
use crate::error::{Error, Result};
use crate::formats::Format;
use crate::gate::{Observation, Quantity, profile_checks};
use crate::model::execution::{Ending, Execution};
use crate::model::notice::Code;
use crate::model::profile::Metric;
use crate::model::units::Unit;
use crate::process::control::Control;
use crate::profilers::Profiler;
use crate::profilers::perf::{self, Perf, Sampling};
use crate::store::Store;
use crate::store::record::Method;
use crate::store::run::Run;
use crate::store::sources::SourcePolicy;

const CAPTURE: &str = "perf.data";

pub const TOOL: Tool = Tool {
    name: "cpu_sampler",
    description: "Where does the CPU time go? Runs a command once under a sampling profiler, with all its threads and \
                  children, and returns the hot functions, your own hot lines and advice.",
    effect: Effect::RunsCommands,
    input_schema: schema::of_arguments::<Arguments>,
    output_schema: result::schema_with::<ProfileFields>,
    positional: None,
    measuring: Some(Measuring {
        example_estimate: r#"{"seconds": 2, "hot_functions": ["parse"]}"#,
        analyse: profile::analyse,
    }),
    call,
};

#[derive(Deserialize, JsonSchema)]
struct Arguments {
    /// argv; no shell.
    #[schemars(length(min = 1))]
    command: Vec<String>,
    estimate: Estimate,
    /// -
    ///
    /// The back end. `auto` is perf.
    #[serde(rename = "profiler")]
    _profiler: Option<ProfilerChoice>,
    /// -
    ///
    /// What is sampled: time on a CPU.
    #[serde(rename = "clock")]
    _clock: Option<Clock>,
    /// Skip this much warm-up.
    #[schemars(range(max = 604_800_000))]
    delay_ms: Option<u64>,
    /// Samples a second.
    ///
    /// Default 999, and less for a long run, to keep the capture small.
    #[schemars(range(min = 1, max = 50_000))]
    frequency: Option<u32>,
    /// perf event; default cpu-clock.
    ///
    /// Several may be given, with commas between them.
    #[schemars(length(min = 1, max = 500))]
    event: Option<String>,
    /// -
    ///
    /// How much of the stack each sample copies. Default 32768. Raise it if stacks are incomplete.
    #[schemars(range(min = 512, max = perf::LARGEST_STACK_BYTES))]
    stack_bytes: Option<u32>,
    #[serde(flatten)]
    options: ProfileOptions,
    #[serde(flatten)]
    run: RunArguments,
    #[serde(flatten)]
    labels: Labels,
}

#[derive(Deserialize, JsonSchema)]
struct Estimate {
    /// Wall time of one run.
    #[schemars(range(min = 0, max = 1e9))]
    seconds: f64,
    /// Expected to take half the time; [] if no idea.
    #[schemars(length(max = 5), inner(length(min = 1, max = 500)))]
    hot_functions: Vec<String>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum ProfilerChoice {
    Auto,
    Perf,
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum Clock {
    Cpu,
}

/// About 10,000 samples a thread tell shares to within a point, and more only fill the disk. But an estimate may be
/// far too high, so only a planned duration lowers the rate all the way.
fn default_frequency(estimated_s: f64, planned_s: Option<f64>) -> u32 {
    match planned_s {
        Some(seconds) => (10_000.0 / seconds).clamp(99.0, 999.0) as u32 | 1,
        None if estimated_s > 200.0 => 249,
        None if estimated_s > 20.0 => 499,
        None => 999,
    }
}

fn call(call: &Call, raw: Value) -> Result<Value> {
    let arguments: Arguments = parse(&raw)?;
    let workload = Workload::new(&call.store, &arguments.command, &arguments.run)?;
    let delay_s = arguments.delay_ms.filter(|&delay| delay > 0).map(|delay| delay as f64 / 1e3);
    if delay_s.zip(workload.duration_s).is_some_and(|(delay, duration)| delay >= duration) {
        return Err(Error::argument(
            "delay_ms",
            "it must be shorter than `duration_s`, which counts from the program's start.",
        ));
    }
    let planned_s = workload.duration_s.map(|duration| duration - delay_s.unwrap_or(0.0));
    let sampling = Sampling {
        event: arguments.event.unwrap_or(perf::DEFAULT_EVENT.into()),
        frequency: arguments.frequency.unwrap_or(default_frequency(arguments.estimate.seconds, planned_s)),
        stack_bytes: arguments.stack_bytes.unwrap_or(perf::DEFAULT_STACK_BYTES),
        delay_s,
    };
    let sources = SourcePolicy::new(&call.store, &arguments.options.source_roots, false)?;
    let sampler =
        Sampler { perf: Perf::locate()?, sampling, sources, estimate: arguments.estimate, workload: workload.clone() };
    let default_name = workload.default_name();
    let request = Request {
        tool: &TOOL,
        method: Method::Sampling,
        arguments: raw,
        labels: arguments.labels,
        default_name,
        workload: Some(workload),
    };
    pipeline::start(call, request, sampler)
}

struct Sampler {
    perf: Perf,
    sampling: Sampling,
    sources: SourcePolicy,
    estimate: Estimate,
    workload: Workload,
}

impl Experiment for Sampler {
    fn profiler(&self) -> Option<&dyn Profiler> {
        Some(&self.perf)
    }

    fn measure(&mut self, _: &Store, run: &mut Run, control: &Control) -> Result<()> {
        let observer = self.perf.record(&self.sampling, &run.path(CAPTURE));
        let mut argv = observer.argv.clone();
        let plan = crate::process::plan::Plan { observer: Some(observer), ..self.workload.plan(&run.folder) };
        run.record.captures.push(CAPTURE.into());
        run.save()?;
        let execution = pipeline::execute(run, &plan, control)?;
        argv.extend(["-p".into(), execution.pid.to_string()]);
        run.record.profiler.get_or_insert_default().argv = argv;
        match &execution.observer_failure {
            Some(messages) if messages.contains("No space left") => Err(Error::disk_full(&run.path(CAPTURE))),
            Some(messages) if self.sampling.event != perf::DEFAULT_EVENT && perf::rejects_event(messages) => {
                Err(Error::argument(
                    "event",
                    format!(
                        "perf cannot sample {:?} on this machine. `perf list` shows what it can; cpu-clock and page-faults need no hardware counters.",
                        self.sampling.event
                    ),
                ))
            }
            _ => Ok(()),
        }
    }

    fn observe(&mut self, store: &Store, run: &mut Run, observation: &mut Observation) -> Result<()> {
        let execution = run.record.execution.clone().unwrap_or_default();
        // A perf that we had to kill after a time-out has still left a readable part.
        if let Some(messages) = execution.observer_failure.as_ref().filter(|_| execution.ending != Ending::TimedOut) {
            observation.faults.push(Code::ProfilerFailed.says(self.perf.explain(messages)));
            return Ok(());
        }
        let search = Search { kept: Some(store.objects_folder()), ..Search::default() };
        let read = match Format::PerfData.read_profile(&run.path(CAPTURE), &search) {
            Ok(read) => read,
            Err(error) => {
                observation.faults.push(Code::ProfilerFailed.says(format!("perf left no readable capture. {error}")));
                return Ok(());
            }
        };
        let profile = profile::keep(store, run, read, &self.sources, SystemTime::now(), observation)?;
        let Some(series) = profile.default_series() else {
            observation.faults.push(Code::NoSamples.says("perf recorded no event. Call `doctor`."));
            return Ok(());
        };
        let costs = Costs::new(&profile, series);
        if let Some(cause) =
            self.why_no_samples(&execution).filter(|_| costs.samples == 0 && observation.stops.is_empty())
        {
            observation.faults.push(Code::NoSamples.says(cause));
        }
        observation.compare(&Quantity::new("seconds", Unit::Seconds, self.estimate.seconds, execution.usage.wall_s));
        profile_checks::name_top_functions(observation, &costs);
        profile_checks::check_claim(observation, &costs, &self.estimate.hot_functions);
        profile_checks::check_capture(observation, &costs);
        profile_checks::check_coverage(observation, &costs, &execution.window, self.perf.sees_kernel);
        profile_checks::check_wrapper(observation, &costs, self.workload.wrapper().as_deref());
        pipeline::check_noise(observation, &execution);
        let asked = Metric::new(&self.sampling.event, Unit::Count);
        if series.metric.unit == Unit::Nanoseconds && !asked.name.contains("-clock") {
            observation.warnings.push(Code::EventSubstituted.says(format!(
                "This machine cannot count {}, so perf sampled {} instead. Use `execution_counts` for simulated counts.",
                asked.name, series.metric.name
            )));
        }
        Ok(())
    }
}

impl Sampler {
    /// Why an empty capture means a broken measurement. `None` if the program merely used too little time.
    fn why_no_samples(&self, execution: &Execution) -> Option<String> {
        let wall = Unit::Seconds.show(execution.usage.wall_s);
        if self.sampling.delay_s.is_some_and(|delay| delay >= execution.usage.wall_s) {
            Some(format!("The program ended after {wall}, before `delay_ms` had passed. Shorten the delay."))
        } else if !self.sampling.event.contains("-clock") {
            Some(format!(
                "{} never fired, or this user may not see it (kernel events need root). Try another `event`.",
                self.sampling.event
            ))
        } else {
            let due = execution.window.user_s * f64::from(self.sampling.frequency);
            (due >= 30.0).then(|| format!("perf took no samples in {wall} of work. A setuid program cannot be profiled; otherwise call `doctor`."))
        }
    }
}
