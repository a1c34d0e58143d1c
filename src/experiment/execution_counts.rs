//! Counts calls and instructions, and decides whether sampled time may be joined to them.

use std::time::{SystemTime, UNIX_EPOCH};

use super::setup::{Experiment, Setup, Subject};
use super::workload::Workload;
use super::{guidance, keeping, recording, under_valgrind};
use crate::analysis::costs::{Costs, choose_series};
use crate::binary::catalog::{Image, Origin, Search};
use crate::binary::symbolize::{Symbolized, add_code_details};
use crate::error::{Error, Result};
use crate::gate::{Observation, Quantity, profile_checks};
use crate::model::builder::ProfileBuilder;
use crate::model::language::Language;
use crate::model::notice::Code;
use crate::model::profile::ModuleId;
use crate::model::units::Unit;
use crate::process::control::Control;
use crate::profilers::profiler::Profiler;
use crate::profilers::sampler::{Sampler, Sampling};
use crate::profilers::valgrind::counting::Counter;
use crate::profilers::{COUNTERS, call_counters, graal};
use crate::spec::Spec;
use crate::spec::profiles::{CountEstimate, ExecutionCounts};
use crate::store::Store;
use crate::store::record::{Method, SourceRecord};
use crate::store::run::Run;
use crate::store::sources::SourcePolicy;

const CACHEGRIND: &str = "cachegrind";

pub fn counter_names() -> Vec<&'static str> {
    ["callgrind", CACHEGRIND].into_iter().chain(COUNTERS.iter().map(|kind| kind.name)).collect()
}

pub fn name_sampled_run(store: &Store, task: &mut ExecutionCounts) -> Result<()> {
    if let Some(id) = &mut task.sampled_run {
        *id = store.find_run_where("sampled_run", id, |run| run.spec.task.sampling().is_some())?.id().into();
    }
    Ok(())
}

pub fn set_up(store: &Store, spec: &Spec, task: &ExecutionCounts, subject: Subject) -> Result<Setup> {
    let (estimate, workload) = (task.estimate.clone(), subject.workload()?.clone());
    let smoke_program = task.smoke_program.as_ref().map(|path| store.resolve(path));
    let sampling = Sampling { launch: workload.launch.clone(), smoke_program, ..Sampling::default() };
    let instrumenting = COUNTERS.iter().find(|kind| match &task.profiler {
        Some(name) => name == kind.name,
        // Only Valgrind counts the instructions of Python's interpreter.
        None if kind.name == Language::Python.profiler() && estimate.instructions.is_some() => false,
        None => (kind.suits)(&sampling),
    });
    let is_cachegrind = task.profiler.as_deref() == Some(CACHEGRIND);
    let has_instructions = estimate.instructions.is_some() && instrumenting.is_none();
    if !has_instructions && (estimate.calls.is_empty() || is_cachegrind) {
        return Err(Error::argument(
            "estimate",
            "it needs `instructions` (callgrind, cachegrind) or `calls` (all but cachegrind), like {\"calls\": [{\"function\": \"parse\", \"count\": 1000}]}.",
        ));
    }
    let mut method = if is_cachegrind { Method::Simulation } else { Method::Instrumentation };
    let sampled = task.sampled_run.as_ref().map(|id| store.find_run("sampled_run", id)).transpose()?;
    if let Some(sampled) = &sampled {
        check_joinable(store, sampled, &workload, instrumenting.map(|kind| kind.name))?;
        method = Method::Hybrid;
    }
    let sources = subject.sources(store, spec)?;
    if let Some(kind) = instrumenting {
        let guided = sampled.zip(language_of(kind.name)).map(|(run, it)| guided_counter(store, &run, it, &workload));
        let counter = guided.transpose()?.flatten().map_or_else(|| (kind.prepare)(&sampling), Ok)?;
        return Setup::new(method, subject, Counting { counter, estimate, sources, workload });
    }
    let instead = "Use `cpu_sampler` for where the time goes, and `baseline` with `compare` to prove a gain.";
    under_valgrind::refuse_runtimes(&workload, &[Language::JavaScript, Language::Java, Language::Go], instead)?;
    super::sanitized::refuse(store, &workload, "Valgrind")?;
    let counter = if is_cachegrind { Counter::cachegrind()? } else { Counter::callgrind(task.sampled_run.is_some())? };
    Setup::new(method, subject, Counting { counter, estimate, sources, workload })
}

fn language_of(counter: &str) -> Option<Language> {
    Language::ALL.into_iter().find(|language| language.profiler() == counter)
}

/// One that also watches the sampled run's costly functions.
fn guided_counter(
    store: &Store,
    sampled: &Run,
    language: Language,
    workload: &Workload,
) -> Result<Option<Box<dyn Sampler>>> {
    let profile = sampled.require_released("sampled_run")?.load_profile()?;
    let Some(costs) = profile.work_series().map(|series| Costs::new(&profile, series)) else { return Ok(None) };
    Ok(call_counters(Some(language), &workload.launch, &guidance::guide(store, sampled, &costs))?.pop())
}

/// Time divided by the counts of some other work would be a confident wrong answer.
fn check_joinable(store: &Store, sampled: &Run, workload: &Workload, counter: Option<&str>) -> Result<()> {
    let (counts_guest, counts_script) = (counter == Some(graal::COUNTER.name), counter.and_then(language_of).is_some());
    sampled.require_released("sampled_run")?;
    // A guest program is a file that the command names, and no binary.
    let inputs = if counts_guest { store.input_files(&workload.launch) } else { Vec::new() };
    let (record, now) = (&sampled.record, workload.record(store));
    let is_same_command = record.command.as_ref().is_some_and(|then| {
        (&then.program, &then.argv[1..], &then.cwd, &then.env, &then.stdin_file)
            == (&now.program, &now.argv[1..], &now.cwd, &now.env, &now.stdin_file)
    });
    let is_whole = sampled.covers_whole_program();
    let rebuilt = record
        .binaries
        .iter()
        .filter(|binary| !binary.path.starts_with('['))
        .find(|binary| !store.is_unchanged(&binary.path, &binary.kept));
    let is_edited = |it: &&SourceRecord| it.kept.as_ref().is_some_and(|kept| !store.is_unchanged(&it.path, kept));
    let problem = if sampled.spec.task.sampling().is_none() {
        format!("it is a {} run", record.tool())
    } else if !is_same_command {
        "it ran another command, or with another `cwd`, `env` or `stdin_file`".into()
    } else if record.profiler.as_ref().is_some_and(|profiler| profiler.name == graal::SAMPLER.name) != counts_guest {
        "one sees a guest language's functions and the other machine code".into()
    } else if let Some(input) = record.inputs.iter().find(|input| counts_guest && !inputs.contains(input)) {
        format!("{} has changed since", input.path)
    } else if let Some(source) = record.sources.iter().filter(|_| counts_script).find(is_edited) {
        format!("{} has changed since", source.path)
    } else if !is_whole || workload.duration_s.is_some() {
        "with `delay_ms` or `duration_s` the two runs do different amounts of work".into()
    } else if let Some(binary) = rebuilt {
        format!("{} has changed since", binary.path)
    } else {
        return Ok(());
    };
    Err(Error::argument(
        "sampled_run",
        format!("its time cannot be joined to these counts: {problem}. Sample this very command, whole, first."),
    ))
}

struct Counting<C> {
    counter: C,
    estimate: CountEstimate,
    sources: SourcePolicy,
    workload: Workload,
}

/// By a back end that instruments the program, and needs no Valgrind.
impl Experiment for Counting<Box<dyn Sampler>> {
    fn profiler(&self) -> Option<&dyn Profiler> {
        Some(&*self.counter)
    }

    fn measure(&mut self, _: &Store, run: &mut Run, control: &Control) -> Result<()> {
        recording::record(&*self.counter, &self.workload, run, control)
    }

    fn observe(&mut self, store: &Store, run: &mut Run, observation: &mut Observation) -> Result<()> {
        let read = recording::read(&*self.counter, &self.workload, store, run, observation)?;
        let profile = keeping::keep(store, run, read, &self.sources, observation)?;
        let Some(series) = profile.default_series().filter(|series| series.total() > 0.0) else {
            let why = profile.caveats.first().map_or("Call `doctor`.", |caveat| &caveat.message);
            return Err(Error::broken(Code::NoSamples, format!("{} counted no calls. {why}", self.counter.name())));
        };
        let costs = Costs::new(&profile, series);
        profile_checks::check_calls(observation, &costs, &self.estimate.calls);
        profile_checks::name_top_functions(observation, &costs);
        profile_checks::check_capture(observation, &costs);
        Ok(())
    }
}

impl Counting<Counter> {
    /// Valgrind names only the innermost line at each address. The binaries know who inlined it.
    fn with_binaries(&self, mut builder: ProfileBuilder) -> Symbolized {
        let since_epoch =
            self.sources.recorded_at.and_then(|it| it.duration_since(UNIX_EPOCH).ok()).unwrap_or_default();
        let origin = Origin {
            is_this_machine: true,
            recorded_at: (since_epoch.as_secs() as i64, since_epoch.subsec_nanos().into()),
            ..Origin::default()
        };
        let mut binaries = Vec::new();
        for module in (0..builder.profile.modules.len()).map(ModuleId::at) {
            let image = Image { path: builder.profile[module].path.clone(), ..Image::default() };
            if let Some(binary) =
                (!image.path.contains("vgpreload_")).then(|| Search::default().find(&image, &origin).ok()).flatten()
            {
                add_code_details(&mut builder, module, &binary);
                binaries.push((module, binary));
            }
        }
        crate::binary::names::make_unique(&mut builder.profile);
        Symbolized { profile: builder.profile, binaries }
    }
}

impl Experiment for Counting<Counter> {
    fn profiler(&self) -> Option<&dyn Profiler> {
        Some(&self.counter)
    }

    fn measure(&mut self, _: &Store, run: &mut Run, control: &Control) -> Result<()> {
        if run.spec.task.sampled_run().is_some() {
            run.record.pace = Some(crate::process::pace::measure());
        }
        self.sources.recorded_at = Some(SystemTime::now());
        let plan = self.counter.plan(self.workload.plan(&run.folder), &run.folder);
        under_valgrind::execute(run, &plan, control, |folder, pid| self.counter.captures(folder, pid), |_| ())
    }

    fn observe(&mut self, store: &Store, run: &mut Run, observation: &mut Observation) -> Result<()> {
        let logs = under_valgrind::logs(run);
        under_valgrind::check_finished(run, &logs)?;
        let read = self.with_binaries(Counter::read(&run.folder, &run.record.captures)?);
        let profile = keeping::keep(store, run, read, &self.sources, observation)?;
        let costs = Costs::new(&profile, choose_series(&profile, None)?);
        if let Some(estimated) = self.estimate.instructions {
            observation.compare(&Quantity::new("instructions", Unit::Count, estimated, costs.total));
        }
        if self.counter.counts_calls {
            profile_checks::check_calls(observation, &costs, &self.estimate.calls);
        }
        profile_checks::name_top_functions(observation, &costs);
        profile_checks::check_capture(observation, &costs);
        profile_checks::check_wrapper(observation, &costs, self.workload.wrapper().as_deref());
        under_valgrind::check_build(store, run, &self.workload, observation, &logs)?;
        // Callgrind's addresses let us read the binaries ourselves, if it has got as far as their symbols.
        let has_lines = self.counter.counts_calls && run.record.sources.iter().any(|source| source.kept.is_some());
        if let Some(why) = logs.misreading.as_ref().filter(|_| !has_lines) {
            let message =
                format!("Valgrind could not read some debug information, so names and lines may be missing. {why}");
            observation.warnings.push(Code::NoDebugInfo.says(message));
        }
        if !self.counter.counts_calls && run.record.captures.len() > 1 && self.workload.wrapper().is_none() {
            let message =
                "Cachegrind counts a parent's work again in each child that it forks without exec. Callgrind does not.";
            observation.warnings.push(Code::Overcounted.says(message));
        }
        Ok(())
    }
}
