//! `microbench`: what does this one loop cost?

mod findings;

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;

use super::pipeline::{self, Experiment, Request, result};
use super::workload::{Labels, find_program};
use super::{Call, Effect, Measuring, Tool, parse, schema};
use crate::bench::timer::Timer;
use crate::error::{Error, Result};
use crate::gate::workload_checks::{self, Expectation};
use crate::gate::{Observation, Quantity};
use crate::model::notice::Code;
use crate::model::units::{Unit, clip};
use crate::process::control::Control;
use crate::process::plan::{Launch, Plan};
use crate::process::{self};
use crate::profilers::Profiler;
use crate::store::record::Method;
use crate::store::run::Run;
use crate::store::{Store, files};
use findings::{BATCHES, Batches};

const TIMEOUT_S: f64 = 300.0;

pub const TOOL: Tool = Tool {
    name: "microbench",
    description: "What does this one expression cost? Compiles and repeats a C, C++ or Rust snippet, or two against each other.",
    effect: Effect::RunsCommands,
    input_schema: schema::of_arguments::<Arguments>,
    output_schema: result::schema_with::<findings::Fields>,
    positional: None,
    measuring: Some(Measuring { example_estimate: r#"{"nanoseconds": 20}"#, analyse: findings::analyse }),
    call,
};

#[derive(Deserialize, JsonSchema)]
struct Arguments {
    /// -
    ///
    /// The language of the snippets.
    language: Language,
    /// One iteration. Its last value is kept alive; `i` counts.
    code: String,
    /// Code to compare with.
    variant: Option<String>,
    /// Top-level includes, data and functions.
    #[serde(default)]
    setup: String,
    estimate: Estimate,
    /// -
    ///
    /// Default `cc`, `c++` or `rustc`. It runs in the project.
    compiler: Option<String>,
    /// Default -O2; for Rust, release.
    flags: Option<Vec<String>>,
    #[serde(flatten)]
    labels: Labels,
}

#[derive(Deserialize, JsonSchema)]
struct Estimate {
    /// -
    ///
    /// For one iteration of `code`.
    #[schemars(range(min = 0, max = 1e12))]
    nanoseconds: f64,
}

#[derive(Clone, Copy, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum Language {
    C,
    Cpp,
    Rust,
}

fn call(call: &Call, raw: Value) -> Result<Value> {
    let arguments: Arguments = parse(&raw)?;
    let (compiler, source, flags) = match arguments.language {
        Language::C => ("cc", "bench.c", "-O2"),
        Language::Cpp => ("c++", "bench.cpp", "-O2"),
        Language::Rust => ("rustc", "bench.rs", "-Copt-level=3"),
    };
    let argv = vec![arguments.compiler.clone().unwrap_or(compiler.into())];
    let cwd = call.store.project.clone();
    let compiler =
        Launch { program: find_program(&call.store, "compiler", &argv, &cwd, None)?, argv, cwd, ..Launch::default() };
    let flags = arguments.flags.clone().unwrap_or(vec![flags.into()]);
    let (labels, default_name) =
        (arguments.labels.clone(), format!("snippet-{}", &files::sha256(arguments.code.as_bytes())[..6]));
    let request = Request { tool: &TOOL, method: Method::Timing, arguments: raw, labels, default_name, workload: None };
    pipeline::start(call, request, Snippet { arguments, compiler, flags, source })
}

struct Snippet {
    arguments: Arguments,
    compiler: Launch,
    flags: Vec<String>,
    source: &'static str,
}

impl Snippet {
    fn program_text(&self) -> String {
        let Arguments { language, setup, code, variant, .. } = &self.arguments;
        let template =
            if *language == Language::Rust { include_str!("harness.rs.txt") } else { include_str!("harness.c") };
        // In one pass, so that the user's text is never searched for a marker.
        let fill = |part| match part {
            "0" => setup,
            "1" => code.trim_end().trim_end_matches(';'),
            "2" => variant.as_deref().unwrap_or("i").trim_end().trim_end_matches(';'),
            text => text,
        };
        template.split('@').map(fill).collect()
    }
}

impl Experiment for Snippet {
    fn profiler(&self) -> Option<&dyn Profiler> {
        Some(&Timer)
    }

    fn measure(&mut self, _: &Store, run: &mut Run, control: &Control) -> Result<()> {
        run.write(self.source, self.program_text().as_bytes())?;
        let path = |name: &str| run.path(name).to_string_lossy().into_owned();
        let mut compile = self.compiler.clone();
        compile.argv.extend([path(self.source), "-o".into(), path("bench")].into_iter().chain(self.flags.clone()));
        match self.arguments.language {
            Language::Rust if !self.flags.iter().any(|flag| flag.starts_with("--edition")) => {
                compile.argv.push("--edition=2021".into())
            }
            Language::Rust => {}
            // The project's own headers.
            _ => compile.argv.extend(["-I.".into(), "-lm".into()]),
        }
        let launch =
            Launch { program: run.path("bench"), argv: vec![path("bench"), path(BATCHES)], ..self.compiler.clone() };
        let plan = |launch| Plan { output_folder: Some(run.folder.clone()), ..Plan::new(launch, TIMEOUT_S) };
        let (building, timing) = (plan(compile), plan(launch));
        run.record.profiler.get_or_insert_default().argv.clone_from(&building.launch.argv);
        if process::execute_whole(&building, control)?.exit_code != Some(0) {
            let said = String::from_utf8_lossy(&std::fs::read(run.path("stderr.txt")).unwrap_or_default()).into_owned();
            return Err(Error::unavailable("The snippet does not compile:", format!("\n{}", clip(&said, 3500))));
        }
        run.record.captures.push(BATCHES.into());
        pipeline::execute(run, &timing, control).map(drop)
    }

    fn observe(&mut self, _: &Store, run: &mut Run, observation: &mut Observation) -> Result<()> {
        let execution = run.record.execution.clone().unwrap_or_default();
        workload_checks::check_outcome(
            observation,
            &execution,
            &Expectation { exit: Some(0), output: None, timeout_s: TIMEOUT_S },
        );
        let Some(batches) = Batches::read(run) else {
            observation.faults.push(Code::NoSamples.says(format!(
                "The snippet {} before it was timed. Fix it, or make it shorter.",
                execution.describe_exit()
            )));
            return Ok(());
        };
        observation.compare(&Quantity::new(
            "nanoseconds",
            Unit::Nanoseconds,
            self.arguments.estimate.nanoseconds,
            batches.cost(1).nanoseconds,
        ));
        for (variant, field) in
            [(1, "code"), (2, "variant")].into_iter().take(1 + usize::from(self.arguments.variant.is_some()))
        {
            if batches.cost(variant).optimized_away {
                observation.warnings.push(Code::OptimizedAway.says(format!(
                    "`{field}` costs no more than the empty loop: the compiler removed it, or it hides in a cycle. Make its value depend on `i` and on all the work."
                )));
            }
        }
        if batches.keeps_disturbed {
            observation.warnings.push(Code::Noisy.says("Nearly every batch was hit by a context switch, so all were kept. Time something this long with `baseline`."));
        }
        Ok(())
    }
}
