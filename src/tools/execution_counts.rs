//! `execution_counts`: how often does it run, miss, mispredict?

use std::time::{SystemTime, UNIX_EPOCH};

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;

use super::pipeline::{self, Experiment, Request, result};
use super::profile::{self, ProfileFields, ProfileOptions};
use super::workload::{Labels, RunArguments, Workload};
use super::{Call, Effect, Measuring, Tool, parse, schema, under_valgrind};
use crate::analysis::{calls::call_count, costs::Costs, matching};
use crate::binary::catalog::{Image, Origin, Search};
use crate::binary::collector::Symbolized;
use crate::binary::symbolize::add_code_details;
use crate::error::{Error, Result};
use crate::gate::{Observation, Quantity, profile_checks};
use crate::model::builder::ProfileBuilder;
use crate::model::execution::Ending;
use crate::model::notice::Code;
use crate::model::profile::ModuleId;
use crate::model::units::Unit;
use crate::process::control::Control;
use crate::profilers::Profiler;
use crate::profilers::valgrind::counting::Counter;
use crate::store::Store;
use crate::store::record::Method;
use crate::store::run::Run;
use crate::store::sources::SourcePolicy;

pub const TOOL: Tool = Tool {
    name: "execution_counts",
    description: "How often does it run, miss, mispredict? Exact calls and instructions under Valgrind (20-100x slower). \
                  With `sampled_run`, gives time per call and confirms or drops suspected causes.",
    effect: Effect::RunsCommands,
    input_schema: schema::of_arguments::<Arguments>,
    output_schema: result::schema_with::<ProfileFields>,
    positional: None,
    measuring: Some(Measuring { example_estimate: r#"{"instructions": 2000000000}"#, analyse: profile::analyse }),
    call,
};

#[derive(Deserialize, JsonSchema)]
struct Arguments {
    /// argv; no shell.
    #[schemars(length(min = 1))]
    command: Vec<String>,
    /// Either or both.
    estimate: Estimate,
    /// -
    ///
    /// `callgrind` (the default) counts calls, and simulates caches and branches when given `sampled_run`.
    /// `cachegrind` always simulates, and counts no calls.
    profiler: Option<ProfilerChoice>,
    /// A cpu_sampler run of the same command and build.
    sampled_run: Option<String>,
    #[serde(flatten)]
    options: ProfileOptions,
    #[serde(flatten)]
    run: RunArguments,
    #[serde(flatten)]
    labels: Labels,
}

#[derive(Deserialize, JsonSchema)]
struct Estimate {
    /// -
    ///
    /// Instructions executed by the whole program.
    #[schemars(range(min = 0, max = 1e18))]
    instructions: Option<f64>,
    /// -
    ///
    /// How often some functions are called.
    #[serde(default)]
    #[schemars(length(max = 10))]
    calls: Vec<CallEstimate>,
}

#[derive(Deserialize, JsonSchema)]
struct CallEstimate {
    #[schemars(length(min = 1, max = 500))]
    function: String,
    #[schemars(range(min = 0, max = 1e18))]
    count: f64,
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum ProfilerChoice {
    Callgrind,
    Cachegrind,
}

fn call(call: &Call, mut raw: Value) -> Result<Value> {
    let arguments: Arguments = parse(&raw)?;
    let store = &call.store;
    let workload = Workload::new(store, &arguments.command, &arguments.run)?;
    let (counter, mut method) = match arguments.profiler {
        Some(ProfilerChoice::Cachegrind) => (Counter::cachegrind()?, Method::Simulation),
        _ => (Counter::callgrind(arguments.sampled_run.is_some())?, Method::Instrumentation),
    };
    let estimate = arguments.estimate;
    if estimate.instructions.is_none() && (estimate.calls.is_empty() || !counter.counts_calls) {
        return Err(Error::argument(
            "estimate",
            "it needs `instructions`, or with callgrind `calls`, like {\"calls\": [{\"function\": \"parse\", \"count\": 1000}]}.",
        ));
    }
    if let Some(id) = &arguments.sampled_run {
        let sampled = store.find_run_where("sampled_run", id, |record| record.tool == "cpu_sampler")?;
        check_joinable(store, &sampled, &workload)?;
        // A name would mean another run tomorrow.
        (raw["sampled_run"], method) = (sampled.id().into(), Method::Hybrid);
    }
    let sources = SourcePolicy::new(store, &arguments.options.source_roots, false)?;
    let default_name = workload.default_name();
    let counting = Counting { counter, estimate, sources, workload: workload.clone(), started: SystemTime::now() };
    pipeline::start(
        call,
        Request {
            tool: &TOOL,
            method,
            arguments: raw,
            labels: arguments.labels,
            default_name,
            workload: Some(workload),
        },
        counting,
    )
}

/// Time divided by the counts of some other work would be a confident wrong answer.
fn check_joinable(store: &Store, sampled: &Run, workload: &Workload) -> Result<()> {
    result::require_released(sampled, "sampled_run")?;
    let (record, now) = (&sampled.record, workload.record(store));
    let is_same_command = record.command.as_ref().is_some_and(|then| {
        (&then.program, &then.argv[1..], &then.cwd, &then.env, &then.stdin_file)
            == (&now.program, &now.argv[1..], &now.cwd, &now.env, &now.stdin_file)
    });
    let is_whole = record.execution.as_ref().is_some_and(|execution| execution.ending == Ending::Exited)
        && record.arguments["delay_ms"].as_u64().unwrap_or(0) == 0;
    let rebuilt = record
        .binaries
        .iter()
        .filter(|binary| !binary.path.starts_with('['))
        .find(|binary| !store.is_unchanged(binary));
    let problem = if record.tool != "cpu_sampler" {
        format!("it is a {} run", record.tool)
    } else if !is_same_command {
        "it ran another command, or with another `cwd`, `env` or `stdin_file`".into()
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

struct Counting {
    counter: Counter,
    estimate: Estimate,
    sources: SourcePolicy,
    workload: Workload,
    started: SystemTime,
}

impl Counting {
    /// Valgrind names only the innermost line at each address. The binaries know who inlined it.
    fn with_binaries(&self, mut builder: ProfileBuilder) -> Symbolized {
        let since_epoch = self.started.duration_since(UNIX_EPOCH).unwrap_or_default();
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
        Symbolized { profile: builder.profile, binaries }
    }
}

impl Experiment for Counting {
    fn profiler(&self) -> Option<&dyn Profiler> {
        Some(&self.counter)
    }

    fn measure(&mut self, _: &Store, run: &mut Run, control: &Control) -> Result<()> {
        self.started = SystemTime::now();
        let plan = self.counter.plan(self.workload.plan(&run.folder), &run.folder);
        under_valgrind::execute(run, &plan, control, |folder, pid| self.counter.captures(folder, pid))
    }

    fn observe(&mut self, store: &Store, run: &mut Run, observation: &mut Observation) -> Result<()> {
        let Some(logs) = under_valgrind::check_finished(run, observation) else { return Ok(()) };
        let read = self.with_binaries(Counter::read(&run.folder, &run.record.captures)?);
        let profile = profile::keep(store, run, read, &self.sources, self.started, observation)?;
        let costs = Costs::new(&profile, profile::choose_series(&profile, None)?);
        if let Some(estimated) = self.estimate.instructions {
            observation.compare(&Quantity::new("instructions", Unit::Count, estimated, costs.total));
        }
        for estimate in self.estimate.calls.iter().filter(|_| self.counter.counts_calls) {
            let marked = matching::mark_calls(&profile, &estimate.function);
            let name = format!(
                "calls of {}{}",
                estimate.function,
                if marked.contains(&true) { "" } else { " (never called: inlined or misspelt?)" }
            );
            observation.compare(&Quantity::new(name, Unit::Count, estimate.count, call_count(&costs, &marked) as f64));
        }
        profile_checks::name_top_functions(observation, &costs);
        profile_checks::check_capture(observation, &costs);
        profile_checks::check_wrapper(observation, &costs, self.workload.wrapper().as_deref());
        under_valgrind::check_build(store, run, &self.workload, observation, &logs)?;
        if !self.counter.counts_calls && run.record.captures.len() > 1 && self.workload.wrapper().is_none() {
            let message =
                "Cachegrind counts a parent's work again in each child that it forks without exec. Callgrind does not.";
            observation.warnings.push(Code::Overcounted.says(message));
        }
        Ok(())
    }
}
