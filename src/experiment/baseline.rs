//! Times a command again and again, and keeps what it takes to run this version later.

use std::collections::BTreeSet;
use std::time::{Instant, SystemTime};

use serde::{Deserialize, Serialize};

use super::kept_program::{KeptProgram, Snapshot, is_older};
use super::setup::{Experiment, Setup, Subject};
use super::trials::{self, trial};
use super::workload::{Workload, side_command, went_well};
use crate::analysis::statistics;
use crate::binary::build_facts::BuildFacts;
use crate::binary::shipped::Binary;
use crate::error::Result;
use crate::formats::benchmarks::{self, OWN_FIGURE_REMEDY};
use crate::gate::profile_checks::OPTIMIZATION_REMEDY;
use crate::gate::{Observation, Quantity};
use crate::model::execution::Usage;
use crate::model::notice::Code;
use crate::model::ownership::is_foreign;
use crate::model::units::Unit;
use crate::process::control::Control;
use crate::process::plan::Plan;
use crate::profilers::profiler::Profiler;
use crate::profilers::timer::Timer;
use crate::spec::timing::Baseline;
use crate::store::Store;
use crate::store::record::Method;
use crate::store::run::Run;
use crate::store::tree::files::{Role, Stamp};

pub const TIMINGS: &str = "timings.json";

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Timings {
    pub cases: Vec<Case>,
    pub output_sha256: String,
    pub output_is_stable: bool,
    /// Which of the record's binaries are the user's shared libraries.
    pub libraries: Vec<String>,
}

#[derive(Serialize, Deserialize)]
pub struct Case {
    pub value: Option<u64>,
    pub runs: Vec<Usage>,
}

impl Case {
    pub fn walls(&self) -> Vec<f64> {
        self.runs.iter().map(|usage| usage.wall_s).collect()
    }

    pub fn median_of(&self, figure: fn(&Usage) -> f64) -> f64 {
        statistics::median(&Vec::from_iter(self.runs.iter().map(figure)))
    }
}

pub fn set_up(store: &Store, task: &Baseline, subject: Subject) -> Result<Setup> {
    let workload = subject.workload()?.clone();
    if !task.values.is_empty() {
        workload.check_placeholder()?;
    }
    let prepare = side_command(store, "prepare", task.prepare.as_deref(), &workload)?;
    Setup::new(Method::Timing, subject, Repetition { task: task.clone(), workload, prepare, ..Repetition::default() })
}

#[derive(Default)]
struct Repetition {
    task: Baseline,
    workload: Workload,
    prepare: Option<Plan>,
    timings: Timings,
    /// Why the project could not be kept.
    not_kept: Option<String>,
    /// What the first run left that makes later ones quick.
    cache: Option<String>,
}

impl Repetition {
    fn has_enough(&self, rounds: usize, started: Instant) -> bool {
        let is_stable = || self.timings.cases.iter().all(|case| statistics::relative_error(&case.walls()) < 0.005);
        let spent = started.elapsed().as_secs_f64();
        match self.task.runs {
            Some(runs) => rounds >= runs,
            None => {
                (rounds >= 3 && spent > self.task.budget_s.unwrap_or(10.0))
                    || (rounds >= 10 && is_stable())
                    || rounds >= 1000
            }
        }
    }
}

impl Experiment for Repetition {
    fn profiler(&self) -> Option<&dyn Profiler> {
        Some(&Timer)
    }

    fn measure(&mut self, store: &Store, run: &mut Run, control: &Control) -> Result<()> {
        let began = SystemTime::now();
        let values: Vec<Option<u64>> =
            if self.task.values.is_empty() { vec![None] } else { self.task.values.iter().copied().map(Some).collect() };
        let plans: Vec<Plan> = values.iter().map(|&value| self.workload.with_value(value).plan(&run.folder)).collect();
        self.timings.cases = values.iter().map(|&value| Case { value, runs: Vec::new() }).collect();
        let mut outputs = vec![BTreeSet::new(); plans.len()];
        let first_run = || trials::trace(self.prepare.as_ref(), &plans[plans.len() - 1], &run.folder, control);
        let (traced, snapshot) = Snapshot::around(store, &self.workload.launch.cwd, first_run);
        let (first, found) = traced?;
        outputs[plans.len() - 1].insert(first.answering().stdout.fingerprint());
        self.timings.output_sha256.clone_from(&first.answering().stdout.sha256);
        let build = KeptProgram::keep(store, &self.workload.launch.program, &found, &run.record.inputs, began)?;
        (run.record.binaries, run.record.inputs, self.timings.libraries) =
            (build.binaries, build.inputs, build.libraries);
        let (first_s, mut written) = (first.usage.wall_s, Vec::new());
        match snapshot.and_then(|snapshot| snapshot.finish(store, &self.workload.launch)) {
            Ok(tree) => {
                let outputs = tree.files.iter().filter(|(_, entry)| entry.role == Role::Output);
                written.extend(outputs.map(|(path, entry)| (tree.root.join(path), entry.stamp)));
                run.record.tree = Some(store.keep_tree(tree, &run.record.binaries, &run.secrets)?);
            }
            Err(why) => self.not_kept = Some(why),
        }
        let mut last = first;
        let (started, mut warmups, mut rounds) = (Instant::now(), self.task.warmup.unwrap_or(1).saturating_sub(1), 0);
        // Values take turns, so that a slow minute does not pass for growth.
        'rounds: while went_well(&last, &self.workload) && !self.has_enough(rounds, started) {
            control.enter(format!("timing run {}", rounds + 1));
            for ((plan, case), outputs) in plans.iter().zip(&mut self.timings.cases).zip(&mut outputs) {
                last = trial(self.prepare.as_ref(), plan, control)?;
                if !went_well(&last, &self.workload) {
                    break 'rounds;
                }
                outputs.insert(last.answering().stdout.fingerprint());
                case.runs.extend((warmups == 0).then_some(last.usage));
            }
            (rounds, warmups) = (rounds + usize::from(warmups == 0), warmups.saturating_sub(1));
        }
        // A stop that is explained still needs something to show.
        if let Some(case) = self.timings.cases.last_mut().filter(|case| case.runs.is_empty()) {
            case.runs.push(last.usage);
        }
        let later_s = statistics::median(&self.timings.cases.last().map(Case::walls).unwrap_or_default());
        let left = written.iter().find(|(path, then)| path.metadata().is_ok_and(|it| Stamp::from(&it) == *then));
        self.cache = left.filter(|_| first_s > 2.0 * later_s + 0.05).map(|(path, _)| {
            let [first, later] = [first_s, later_s].map(|it| Unit::Seconds.show(it));
            format!("The untimed first run took {first} and wrote {}, and later ones take {later}. To time the work that this spares them, have `prepare` remove it.", store.show(path))
        });
        self.timings.output_is_stable = outputs.iter().all(|digests| digests.len() <= 1);
        // With `values`, the untimed run may not have written them all.
        run.record.inputs.retain(|input| is_older(store, input, began));
        run.record.execution = Some(last);
        run.record.captures.push(TIMINGS.into());
        run.write_json(TIMINGS, &self.timings)
    }

    fn observe(&mut self, _: &Store, run: &mut Run, observation: &mut Observation) -> Result<()> {
        let walls = self.timings.cases.last().map(Case::walls).unwrap_or_default();
        let median = statistics::median(&walls);
        let unqueued = self.timings.cases.last().map_or(0.0, |case| case.median_of(Usage::unqueued_s));
        observation.compare(&Quantity::new("seconds", Unit::Seconds, self.task.estimate.seconds, unqueued));
        let mut warn = |code: Code, message: String| observation.warnings.push(code.says(message));
        let spread = statistics::robust_deviation(&walls) / median;
        if spread > 0.05 {
            warn(
                Code::Noisy,
                format!(
                    "Runs vary by {:.0}%. Stop other work or use a longer input; `compare` copes, but needs more runs.",
                    100.0 * spread
                ),
            );
        }
        if let count @ 1.. = statistics::outliers(&walls) {
            warn(
                Code::Outliers,
                format!(
                    "{count} of {} runs lie far from the rest. Use the median; if the first were slow, raise `warmup`.",
                    walls.len()
                ),
            );
        }
        self.cache.iter().for_each(|note| warn(Code::CachedResult, note.clone()));
        if let Some(change) = statistics::drift(&walls) {
            warn(
                Code::Drift,
                format!(
                    "Later runs took {:+.0}% longer than earlier ones. If runs leave state behind, reset it with `prepare`.",
                    100.0 * change
                ),
            );
        }
        if let Some(harness) = benchmarks::harness(&trials::stdout_of(&self.workload.plan(&run.folder))) {
            let remedy = if harness.is_read() { "`compare` uses its own figures." } else { OWN_FIGURE_REMEDY };
            let how = if harness.is_load() { "may run for a fixed time" } else { "runs for about a fixed time" };
            warn(
                Code::TimedHarness,
                format!("{} {how}, so these times say little of your code. {remedy}", harness.name),
            );
        } else if !self.timings.output_is_stable {
            warn(Code::OutputVaries, "stdout differs between runs, so `compare` can check only the lines that do not. Print timings on lines of their own.".into());
        }
        if let Some(why) =
            self.not_kept.as_ref().filter(|_| self.workload.interpreter().is_some() || self.workload.is_built)
        {
            warn(
                Code::NotKept,
                format!(
                    "{why}. So `compare` cannot run this version after an edit. Have git ignore the data, or use a smaller folder as the project."
                ),
            );
        }
        let cores = crate::process::machine::cores() as u64;
        if let Some(most) = self.task.values.iter().max().filter(|&&most| self.task.threads && most > cores) {
            warn(
                Code::TooManyThreads,
                format!(
                    "{most} threads have {cores} cores to run on, so the fit takes their wait for a core for serial work. Use values up to {cores}."
                ),
            );
        }
        let program = &self.workload.launch.program;
        if !is_foreign(&program.to_string_lossy())
            && Binary::open(program).is_ok_and(|binary| BuildFacts::examined(&binary).optimized == Some(false))
        {
            warn(Code::UnoptimizedBuild, format!("The program was built without optimisation. {OPTIMIZATION_REMEDY}"));
        }
        Ok(())
    }
}
