//! Samples one run of a command, or a running process.

pub mod choice;
mod counting;
mod sizes;

use std::sync::Arc;

use super::setup::{Call, Experiment, Setup, Subject};
use super::workload::Workload;
use super::{keeping, recording};
use crate::analysis::costs::Costs;
use crate::analysis::names::matching::weigh_claim;
use crate::analysis::time::health;
use crate::analysis::waiting;
use crate::error::{Error, Result};
use crate::gate::{Observation, Quantity, profile_checks};
use crate::model::execution::{Ending, Execution};
use crate::model::language::{Language, RuntimeUse};
use crate::model::notice::Code;
use crate::model::profile::Profile;
use crate::model::units::Unit;
use crate::process::control::Control;
use crate::profilers::perf::{self, sampler::DEFAULT_EVENT};
use crate::profilers::profiler::Profiler;
use crate::profilers::sampler::Sampling;
use crate::spec::profiles::{CpuSampler, SamplingEstimate, TierEstimate};
use crate::spec::{Spec, refuse_any};
use crate::store::Store;
use crate::store::record::Method;
use crate::store::run::Run;
use crate::store::sources::SourcePolicy;
use choice::Choice;
use counting::Sampled;
use sizes::Sizes;

pub fn set_up(store: &Store, spec: &Spec, task: &CpuSampler, subject: Subject) -> Result<Setup> {
    let (task, sizes) = (task.clone(), Sizes::of(task, subject.workload()?)?);
    let workload = subject.workload()?.with_value(task.values.last().copied());
    let subject = Subject::Command(workload.clone().into());
    if task.estimate.seconds.is_none() && workload.pid.is_none() {
        return Err(Error::argument("estimate.seconds", "it is required: the wall time that you expect of one run."));
    }
    let delay_s = task.delay_ms.filter(|&delay| delay > 0).map(|delay| delay as f64 / 1e3);
    if delay_s.zip(workload.duration_s).is_some_and(|(delay, duration)| delay >= duration) {
        return Err(Error::argument(
            "delay_ms",
            "it must be shorter than `duration_s`, which counts from the program's start.",
        ));
    }
    let event = task.event.clone().filter(|event| event != DEFAULT_EVENT);
    let sampling = Sampling {
        is_native_only: event.is_some() || task.profiler.as_deref() == Some(perf::sampler::KIND.name),
        launch: workload.launch.clone(),
        pid: workload.pid,
        clock: task.clock.unwrap_or_default(),
        event,
        frequency: task.frequency,
        stack_bytes: task.stack_bytes,
        keeps_stacks: task.keep_stacks,
        delay_s,
        has_load: workload.load.is_some(),
        records_operations: task.count_calls && workload.load.is_some(),
        estimated_s: task.estimate.seconds.unwrap_or(0.0),
        planned_s: workload.duration_s.map(|duration| duration - delay_s.unwrap_or(0.0)),
        smoke_program: task.smoke_program.as_ref().map(|path| store.resolve(path)),
    };
    check_attachable(&sampling)?;
    let choice = Choice::new(task.profiler.as_deref().unwrap_or(choice::AUTO), sampling.clone())?;
    let for_guests =
        [("estimate.tiers", task.estimate.tiers.is_some()), ("smoke_program", sampling.smoke_program.is_some())];
    if !choice.sampler.sees_guest() {
        refuse_any(
            &for_guests,
            "it is for a Truffle launcher. Leave it out, or set `profiler` to graal if this is one.",
        )?;
    }
    if task.count_calls {
        counting::check(&task, &workload, choice.sampler.sees_guest())?;
    }
    task.estimate.tiers.iter().try_for_each(TierEstimate::validate)?;
    let sources = subject.sources(store, spec)?;
    Setup::new(
        Method::Sampling,
        subject,
        SampledRun {
            choice,
            sampling,
            sources,
            estimate: task.estimate,
            workload,
            sizes,
            runtimes: Vec::new(),
            profile: Arc::default(),
        },
    )
}

/// Node and the JVM give their frames only to an agent that was there from their start.
fn check_attachable(Sampling { launch, pid, is_native_only, .. }: &Sampling) -> Result<()> {
    let Some(pid) = pid.filter(|_| !is_native_only) else { return Ok(()) };
    // One that lists its code for perf needs none.
    let lists_its_code = std::path::Path::new(&format!("/tmp/perf-{pid}.map")).exists()
        || launch.argv.iter().any(|it| it.starts_with("--perf-"));
    let other_way = match Language::of_interpreter(&launch.program.to_string_lossy()).filter(|_| !lists_its_code) {
        Some(Language::JavaScript) => {
            "or save a .cpuprofile from its inspector (`kill -USR1`, then `node inspect -p`)".into()
        }
        Some(Language::Java) => format!(
            "or run `jcmd {pid} JFR.start duration=10s settings=profile filename=app.jfr` (`jcmd {pid} Thread.print` shows a hang)"
        ),
        _ => return Ok(()),
    };
    Err(Error::argument(
        "pid",
        format!(
            "this runtime's frames cannot be read from outside. Start it as `command`, with `duration_s`; {other_way}, and pass the file to `perf_analyzer`. `profiler: \"perf\"` shows only its machine code."
        ),
    ))
}

struct SampledRun {
    choice: Choice,
    sampling: Sampling,
    sources: SourcePolicy,
    estimate: SamplingEstimate,
    workload: Workload,
    sizes: Option<Sizes>,
    /// Those that the profile rests on.
    runtimes: Vec<RuntimeUse>,
    /// As it was kept.
    profile: Arc<Profile>,
}

impl Experiment for SampledRun {
    fn profiler(&self) -> Option<&dyn Profiler> {
        Some(&*self.choice.sampler)
    }

    fn profilers_met(&self) -> Vec<Box<dyn Profiler>> {
        crate::profilers::runtime_tests(self.choice.sampler.name(), &self.runtimes)
    }

    fn fall_back(&mut self, why: &str) -> bool {
        self.choice.fall_back(why)
    }

    fn measure(&mut self, _: &Store, run: &mut Run, control: &Control) -> Result<()> {
        recording::record(&*self.choice.sampler, &self.workload, run, control)?;
        self.sizes.iter_mut().try_for_each(|sizes| sizes.measure(&*self.choice.sampler, run, control))
    }

    fn observe(&mut self, store: &Store, run: &mut Run, observation: &mut Observation) -> Result<()> {
        let (sampler, execution) = (&self.choice.sampler, run.record.execution.clone().unwrap_or_default());
        observation.warnings.extend(self.choice.warning());
        let mut read = recording::read(&**sampler, &self.workload, store, run, observation)?;
        if let Some(sizes) = &self.sizes {
            sizes.observe(&**sampler, run, &mut read.profile, observation)?;
        }
        let profile = keeping::keep(store, run, read, &self.sources, observation)?;
        self.profile = profile.clone();
        let Some(series) = profile.default_series() else {
            return Err(Error::broken(
                Code::NoSamples,
                format!("{} recorded no event. Call `doctor`.", sampler.name()),
            ));
        };
        let costs = Costs::new(&profile, series);
        if let Some(cause) =
            self.why_no_samples(&execution).filter(|_| costs.samples == 0 && observation.stops.is_empty())
        {
            observation.faults.push(Code::NoSamples.says(cause));
        }
        if let Some(seconds) =
            self.estimate.seconds.filter(|_| self.workload.pid.is_none() && execution.was_ready != Some(false))
        {
            observation.compare(&Quantity::new("seconds", Unit::Seconds, seconds, execution.usage.unqueued_s()));
        }
        self.runtimes =
            profile.runtimes.iter().filter(|it| health::share_in(&costs, it.language) >= 0.1).cloned().collect();
        let hot = &self.estimate.hot_functions;
        profile_checks::name_top_functions(observation, &costs);
        // The claim may be about the focus, if the result will be.
        let asked = keeping::focus_of(run, &profile);
        let focused = asked.as_ref().map(|asked| Costs::within(&profile, series, Some(asked))).filter(|it| {
            it.samples >= profile_checks::MINIMUM_SAMPLES
                && weigh_claim(it, hot).share >= weigh_claim(&costs, hot).share
        });
        let claimed = focused.or_else(|| waiting::for_claim(&costs, hot));
        profile_checks::check_claim(observation, claimed.as_ref().unwrap_or(&costs), hot);
        let is_idle = self.workload.load.is_none() && execution.ending == Ending::Planned;
        for stop in observation.stops.iter_mut().filter(|stop| is_idle && stop.code == Code::TooFewSamples) {
            stop.message += " A server needs a `load` to drive it.";
        }
        profile_checks::check_capture(observation, &costs);
        if let Some(tiers) = &self.estimate.tiers {
            tiers.check(observation, &costs);
        }
        if profile.partial {
            profile_checks::explain_early_end(observation, &costs, &execution);
        }
        // A virtual machine's CPU time is also that of its start-up, compiler and collector.
        if profile.wall.is_none() && profile.guest.is_none() && !profile.partial {
            profile_checks::check_coverage(observation, &costs, &execution, &sampler.why_uncovered(&execution.window));
        }
        let is_whole_run =
            execution.ending == Ending::Exited && self.workload.load.is_none() && self.workload.pid.is_none();
        if profile.wall.is_some() && is_whole_run && !profile.partial {
            profile_checks::check_last_look(observation, &costs, execution.window.wall_s);
        }
        let wrapper = self.workload.wrapper().filter(|_| profile.guest.is_none());
        profile_checks::check_wrapper(observation, &costs, wrapper.as_deref());
        recording::check_noise(observation, &execution);
        Ok(())
    }

    fn follow_up(&mut self, call: &Call, run: &mut Run, observation: &mut Observation) -> Result<()> {
        let task = run.spec.task.sampling().filter(|task| task.count_calls);
        let Some((size, execution)) = task.map(|it| it.values.last().copied()).zip(run.record.execution.clone()) else {
            return Ok(());
        };
        let main = Sampled { size, workload: self.workload.clone(), execution: &execution, folder: String::new() };
        let sampled: Vec<_> = [main].into_iter().chain(self.sizes.iter().flat_map(Sizes::others)).collect();
        counting::count(call, run, (&self.profile, &self.sources), &sampled, observation)
    }
}

impl SampledRun {
    /// Why an empty capture means a broken measurement. `None` if the program merely used too little time.
    fn why_no_samples(&self, execution: &Execution) -> Option<String> {
        let wall = Unit::Seconds.show(execution.usage.wall_s);
        if self.sampling.delay_s.is_some_and(|delay| delay >= execution.usage.wall_s) {
            Some(format!("The program ended after {wall}, before `delay_ms` had passed. Shorten the delay."))
        } else if self.choice.sampler.sees_guest() {
            let cause = "The guest program ended before `delay_ms` had passed, counted from the end of the launcher's \
                         start-up. Shorten the delay.";
            let undelayed = "GraalVM's sampler took no samples. Either the guest program ended at once, or the sampler \
                             stalled, as it sometimes does: run it again.";
            Some(if self.sampling.delay_s.is_some() { cause } else { undelayed }.into())
        } else if let Some(event) = self.sampling.event.as_ref().filter(|event| !event.contains("-clock")) {
            Some(format!(
                "{event} never fired, or this user may not see it (kernel events need root). Try another `event`."
            ))
        } else {
            let sampler = &self.choice.sampler;
            (execution.window.user_s * sampler.frequency() >= 30.0).then(|| {
                format!(
                    "{} took no samples in {wall} of work. A setuid program cannot be profiled; otherwise call `doctor`.",
                    sampler.name()
                )
            })
        }
    }
}
