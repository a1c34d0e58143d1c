//! Puts a snippet into a harness, and times it.

pub mod batches;
mod compiled;
pub mod scripted;

use super::program::find_program;
use super::recording;
use super::setup::{Experiment, Setup};
use crate::error::{Error, Result};
use crate::gate::workload_checks::{self, Expectation};
use crate::gate::{Observation, Quantity};
use crate::model::notice::Code;
use crate::model::units::{Unit, clip};
use crate::process::control::Control;
use crate::process::machine;
use crate::process::plan::{Launch, Plan};
use crate::profilers::profiler::Profiler;
use crate::profilers::timer::Timer;
use crate::spec::timing::{Language, Microbench};
use crate::store::record::Method;
use crate::store::run::Run;
use crate::store::{Store, files};
use batches::{BATCHES, Batches};
use scripted::{FIRST_CALLS, FirstCalls};

const TIMEOUT_S: f64 = 300.0;

/// A first call that takes this much longer than later ones, as a factor and in nanoseconds, has left them something.
const MUCH_SLOWER: (f64, f64) = (10.0, 1e6);

pub fn set_up(store: &Store, task: &Microbench) -> Result<Setup> {
    let usual = match task.language {
        Language::C => "cc".into(),
        Language::Cpp => "c++".into(),
        Language::Rust => "rustc".into(),
        Language::Python => scripted::usual_python(&store.project),
        Language::Javascript => "node".into(),
    };
    let (argv, cwd) = (vec![task.compiler.clone().unwrap_or(usual)], store.project.clone());
    let compiler =
        Launch { program: find_program(store, "compiler", &argv, &cwd, None)?, argv, cwd, ..Launch::default() };
    let default_name = format!("snippet-{}", &files::sha256(task.code.as_bytes())[..6]);
    let experiment = Box::new(Snippet { task: task.clone(), compiler });
    Ok(Setup { method: Method::Timing, default_name, subject: None, experiment })
}

struct Snippet {
    task: Microbench,
    /// Or the interpreter.
    compiler: Launch,
}

impl Experiment for Snippet {
    fn profiler(&self) -> Option<&dyn Profiler> {
        Some(&Timer)
    }

    fn measure(&mut self, _: &Store, run: &mut Run, control: &Control) -> Result<()> {
        let (folder, is_script) =
            (run.folder.clone(), matches!(self.task.language, Language::Python | Language::Javascript));
        let plan = |launch| Plan { output_folder: Some(folder.clone()), ..Plan::new(launch, TIMEOUT_S) };
        let program = match is_script {
            true => scripted::program(&self.task, self.compiler.clone(), run)?,
            false => compiled::program(&self.task, plan(self.compiler.clone()), run, control)?,
        };
        run.record.captures.extend([BATCHES.into()].into_iter().chain(is_script.then(|| FIRST_CALLS.into())));
        let execution = recording::execute(run, &plan(program), control)?;
        if is_script && execution.exit_code.is_some() && !run.path(FIRST_CALLS).exists() {
            let said = run.secrets.mask(&machine::text(run.path("stderr.txt")));
            return Err(Error::unavailable("The snippet does not run:", format!("\n{}", clip(&said, 3500))));
        }
        Ok(())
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
        let first_calls = FirstCalls::read(run);
        for (variant, field) in
            [(1, "code"), (2, "variant")].into_iter().take(1 + usize::from(self.task.variant.is_some()))
        {
            let later = *batches.cost(variant).nanoseconds;
            let first = first_calls.iter().flat_map(|it| it.nanoseconds.get(variant - 1));
            for &first in first.filter(|&&first| first > MUCH_SLOWER.0 * later + MUCH_SLOWER.1) {
                let [first, later] = [first, later].map(|it| Unit::Nanoseconds.show(it));
                observation.warnings.push(Code::CachedResult.says(format!(
                    "The first call of `{field}` took {first}, and later ones {later}. They owe that to a cache, an import or a compiler, so a program that calls it once gains nothing from them."
                )));
            }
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
