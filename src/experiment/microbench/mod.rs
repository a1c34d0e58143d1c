//! Compiles a snippet into a harness, and times it.

pub mod batches;

use super::program::find_program;
use super::recording;
use super::setup::{Experiment, Setup};
use crate::error::{Error, Result};
use crate::gate::workload_checks::{self, Expectation};
use crate::gate::{Observation, Quantity};
use crate::model::notice::Code;
use crate::model::units::{Unit, clip};
use crate::process;
use crate::process::control::Control;
use crate::process::plan::{Launch, Plan};
use crate::profilers::profiler::Profiler;
use crate::profilers::timer::Timer;
use crate::spec::timing::{Language, Microbench};
use crate::store::record::Method;
use crate::store::run::Run;
use crate::store::{Store, files};
use batches::{BATCHES, Batches};

const TIMEOUT_S: f64 = 300.0;

pub fn set_up(store: &Store, task: &Microbench) -> Result<Setup> {
    let (compiler, source, flags) = match task.language {
        Language::C => ("cc", "bench.c", "-O2"),
        Language::Cpp => ("c++", "bench.cpp", "-O2"),
        Language::Rust => ("rustc", "bench.rs", "-Copt-level=3"),
    };
    let argv = vec![task.compiler.clone().unwrap_or(compiler.into())];
    let cwd = store.project.clone();
    let compiler =
        Launch { program: find_program(store, "compiler", &argv, &cwd, None)?, argv, cwd, ..Launch::default() };
    let flags = task.flags.clone().unwrap_or(vec![flags.into()]);
    let default_name = format!("snippet-{}", &files::sha256(task.code.as_bytes())[..6]);
    let experiment = Box::new(Snippet { task: task.clone(), compiler, flags, source });
    Ok(Setup { method: Method::Timing, default_name, subject: None, experiment })
}

struct Snippet {
    task: Microbench,
    compiler: Launch,
    flags: Vec<String>,
    source: &'static str,
}

impl Snippet {
    fn program_text(&self) -> String {
        let Microbench { language, setup, code, variant, .. } = &self.task;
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
        match self.task.language {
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
            let said = process::machine::text(run.path("stderr.txt"));
            return Err(Error::unavailable("The snippet does not compile:", format!("\n{}", clip(&said, 3500))));
        }
        run.record.captures.push(BATCHES.into());
        recording::execute(run, &timing, control).map(drop)
    }

    fn observe(&mut self, _: &Store, run: &mut Run, observation: &mut Observation) -> Result<()> {
        let execution = run.record.execution.clone().unwrap_or_default();
        workload_checks::check_outcome(
            observation,
            &execution,
            &Expectation { exit: Some(0), output: None, timeout_s: TIMEOUT_S },
        );
        let Some(batches) = Batches::read(run) else {
            let cause =
                format!("The snippet {} before it was timed. Fix it, or make it shorter.", execution.describe_exit());
            return Err(Error::broken(Code::NoSamples, cause));
        };
        observation.compare(&Quantity::new(
            "nanoseconds",
            Unit::Nanoseconds,
            self.task.estimate.nanoseconds,
            *batches.cost(1).nanoseconds,
        ));
        for (variant, field) in
            [(1, "code"), (2, "variant")].into_iter().take(1 + usize::from(self.task.variant.is_some()))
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
