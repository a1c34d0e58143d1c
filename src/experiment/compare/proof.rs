//! The steps of a comparison: make both sides, time them, and explain the change.

use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use super::bisect::{Bisection, PATIENCE};
use super::comparison::{Comparison, Input, OUTPUT};
use super::origin::{BothSides, Origin};
use super::outcome::{self, Outcome};
use super::pairs::{Goal, WORTH_SAVING_S, has_verdicts};
use super::reader::Reader;
use super::side::{Side, SideMaker};
use super::{differences, edits, old_build};
use crate::analysis::statistics::Verdict;
use crate::error::{Error, IoContext, Result};
use crate::experiment::baseline::Timings;
use crate::experiment::setup::Experiment;
use crate::experiment::smoke;
use crate::experiment::trials::stdout_of;
use crate::experiment::workload::{Workload, went_well};
use crate::formats::test_runners;
use crate::gate::{Observation, Quantity};
use crate::model::execution::Usage;
use crate::model::notice::{Code, Notice};
use crate::model::units::{Unit, clip};
use crate::process::control::Control;
use crate::process::plan::{OUTPUT_FILES, Plan};
use crate::profilers::profiler::Profiler;
use crate::profilers::timer::Timer;
use crate::profilers::valgrind::counting::Counter;
use crate::spec::timing::{Compare, Metric};
use crate::store::run::Run;
use crate::store::tree::files::Tree;
use crate::store::{Store, files};

/// A shorter run needs a higher rate of samples, and costs little to make again.
const WORTH_PROFILING_AT_ONCE_S: f64 = 0.25;
/// Of the budget, and in seconds: for what follows the pairs.
const RESERVE: (f64, f64) = (0.03, 0.3);

pub struct Proof {
    pub task: Compare,
    pub origin: Origin,
    /// As it was given.
    pub new: Workload,
    pub prepare: Option<Plan>,
    pub check: Option<Plan>,
    pub counter: Option<Counter>,
    pub reader: Option<Reader>,
    pub concluded: Option<(Outcome, Vec<Notice>)>,
}

impl Proof {
    fn baseline(&self) -> Option<&old_build::Kept> {
        if let Origin::Baseline(kept) = &self.origin { Some(kept) } else { None }
    }

    fn blank_outcome(&self) -> Outcome {
        Outcome {
            threshold: self.task.threshold(),
            metric: if self.reader.is_some() { Metric::Reported } else { self.task.metric.unwrap_or_default() },
            higher_is_better: self.task.higher_is_better,
            may_use_cpu: self.task.metric.is_none(),
            schedule: self.task.schedule.unwrap_or_default(),
            ..Outcome::default()
        }
    }

    fn comparison(&self, store: &Store, control: &Control, [old, new]: [Side; 2], began: Instant) -> Comparison {
        let timings = self.baseline().map(|kept| &kept.timings);
        let is_plain = self.reader.is_none()
            && self.task.metric != Some(Metric::Memory)
            && self.task.inputs.is_empty()
            && self.new.load.is_none();
        let is_long = |it: &&Timings| matches!(&it.cases[..], [case] if case.median_of(Usage::cpu_s) >= WORTH_PROFILING_AT_ONCE_S);
        let digest = |it: &Timings| it.output_is_stable.then(|| it.output_sha256.clone());
        let real = |path: PathBuf| files::in_real_folder(&path).unwrap_or(path);
        Comparison {
            store: store.clone(),
            control: control.clone(),
            task: self.task.clone(),
            given: self.new.clone(),
            values: timings.map_or(vec![None], |it| it.cases.iter().map(|case| case.value).collect()),
            check: self.check.clone(),
            files: self.task.files.iter().map(|it| real(store.resolve(it))).collect(),
            reader: self.reader.clone(),
            env: Default::default(),
            deadline: began + old.build_time + new.build_time + Duration::from_secs_f64(self.task.budget()),
            profiles_first_runs: timings.filter(|_| is_plain).filter(is_long).map(digest),
            first_profiles: [None, None],
            outcome: self.blank_outcome(),
            warnings: Vec::new(),
            old,
            new,
        }
    }

    /// The words of `prepare`, `check`, `load` and `inputs`.
    fn other_words(&self) -> Vec<String> {
        let untimed = self.prepare.iter().chain(&self.check).map(|plan| &plan.launch);
        let commands = untimed.chain(self.new.load.iter().map(|load| &load.launch)).map(|launch| &launch.argv);
        commands.chain(&self.task.inputs).flatten().cloned().collect()
    }

    fn time_for_pairs(&self, it: &Comparison, inputs: &[Input]) -> f64 {
        let first_runs = inputs.iter().take(1).flat_map(|input| input.first_runs.iter().flatten());
        let to_profile = first_runs.zip(&it.first_profiles).filter(|(_, profile)| profile.is_none());
        let profiling_s: f64 = to_profile.map(|(run, _)| 1.2 * run.execution.usage.wall_s + RESERVE.1).sum();
        let left_s = it.deadline.saturating_duration_since(Instant::now()).as_secs_f64();
        left_s - profiling_s - RESERVE.0 * self.task.budget() - RESERVE.1
    }

    fn over_budget(&self, it: &Comparison) -> Option<Notice> {
        let (budget, over) = (self.task.budget(), it.deadline.elapsed().as_secs_f64());
        let [allowed, took] = [budget, budget + over].map(|seconds| Unit::Seconds.show(seconds));
        (self.task.runs.is_none() && over > 0.1 * budget + 1.0).then(|| Code::OverBudget.says(format!(
            "A run is too long for a `budget_s` of {allowed}. The untimed runs and the fewest pairs took {took}. Use a smaller input, or allow more."
        )))
    }

    fn time(&self, it: &mut Comparison, run: &mut Run) -> Result<Vec<Input>> {
        let mut warmed = it.warm_up(run)?;
        if warmed.goes_on {
            let budget_s =
                if self.task.bisect { PATIENCE * self.task.budget() } else { self.time_for_pairs(it, &warmed.inputs) };
            it.run_pairs(
                run,
                &mut warmed.inputs,
                &Goal { pairs: self.task.runs, budget_s, least_s: WORTH_SAVING_S, is_settled: &has_verdicts },
            )?;
        }
        it.check_undisturbed(&warmed.inputs)?;
        let is_steady = |input: &Input| {
            // With a test runner's times in it, the old side's stdout need not be the baseline's, byte for byte.
            let stdout = stdout_of(&input.old);
            input.expected.stdout.as_ref().is_some_and(|it| !it.varies())
                && test_runners::without_times(&stdout) == stdout
        };
        let is_repeatable = self.reader.is_none() && self.task.inputs.is_empty() && warmed.inputs.iter().all(is_steady);
        if let Some(kept) = self.baseline().filter(|_| is_repeatable) {
            old_build::check_output(&kept.timings, &warmed.old_sha256)?;
        }
        it.list_checks(&warmed.inputs);
        if it.outcome.difference.is_none() {
            it.check_load(&warmed.inputs);
        }
        Ok(warmed.inputs)
    }

    /// Withholds a verdict that the times alone would give, where they cannot mean it.
    fn doubt(&self, it: &mut Comparison, inputs: &[Input], present: &Tree, edits: Option<&[PathBuf]>) -> Result<()> {
        let old = self.baseline().map_or(&self.new, |kept| &kept.workload);
        let has_same_commands = old.is_same_command(&self.new) && old.launch.stdin == self.new.launch.stdin;
        if has_same_commands && it.ran_the_same(inputs, edits)? {
            it.warnings.push(Code::SameBinary.says(
                "Both sides run the same code on the same data. If you meant to test a change, rebuild first or give `build`, and check that it lies within the project.",
            ));
            if matches!(it.outcome.verdict(), Verdict::Faster | Verdict::Slower | Verdict::Mixed) {
                it.outcome.withheld = Some(
                    "both sides ran the same code on the same data, so their times differ for another reason.".into(),
                );
            }
        }
        let modified = |path: &PathBuf| files::modified(&present.root.join(path));
        it.warn_of_caches(inputs, edits.iter().copied().flatten().filter_map(modified).max());
        Ok(())
    }

    /// Of each side, as a second view of the comparison.
    fn count_instructions(&self, it: &mut Comparison, input: &Input) -> Result<Option<(f64, f64)>> {
        let Some(counter) = self.counter.as_ref().filter(|_| it.outcome.difference.is_none()) else {
            return Ok(None);
        };
        if smoke::test(&it.store, counter, &it.control, true)?.failure.is_some() {
            return Ok(None);
        }
        let count = |side: &mut Side, plan: &Plan| {
            let folder = side.folder("counts")?;
            let counted =
                side.run(&counter.plan(Plan { output_folder: None, ..plan.clone() }, &folder), &it.control)?;
            let profile = Counter::read(&folder, &counter.captures(&folder, counted.pid))?.profile;
            let total = profile.default_series().map(|series| series.total());
            Ok::<_, Error>(total.filter(|_| went_well(&counted, &side.workload)))
        };
        Ok(count(&mut it.old, &input.old)?.zip(count(&mut it.new, &input.new)?))
    }

    /// What a clear verdict comes with.
    fn explain(&self, it: &mut Comparison, run: &Run, inputs: &[Input]) -> Result<()> {
        it.outcome.instructions = self.count_instructions(it, &inputs[0])?;
        let has_changed = matches!(it.outcome.verdict(), Verdict::Faster | Verdict::Slower | Verdict::Mixed);
        if has_changed && it.outcome.metric != Metric::Memory {
            match it.find_changes(run, inputs)? {
                Ok(changes) => it.outcome.changed = changes,
                Err(why) => it.warnings.push(
                    Code::NotProfiled.says(format!("The verdict holds, but `changed` is empty. {}", clip(&why, 400))),
                ),
            }
        }
        Ok(())
    }
}

/// What the side's last run printed, as if it had run in the project.
fn save_output(side: &Side, run: &mut Run) -> Result<()> {
    let paths = &side.view.paths;
    for (_, name) in OUTPUT_FILES {
        if let Ok(bytes) = std::fs::read(paths.place.join(OUTPUT).join(name)) {
            let folder = run.folder.join(Path::new(name).parent().unwrap_or("".as_ref()));
            files::create_folder(&folder).doing("create", &folder)?;
            run.write(name, &paths.text_in_project(&bytes))?;
            run.secrets.mask_file(&run.path(name)).doing("write", &run.path(name))?;
        }
    }
    run.record.execution.iter_mut().flat_map(|it| it.tails_mut()).for_each(|tail| *tail = paths.shown(tail));
    Ok(())
}

impl Experiment for Proof {
    fn profiler(&self) -> Option<&dyn Profiler> {
        Some(&Timer)
    }

    fn measure(&mut self, store: &Store, run: &mut Run, control: &Control) -> Result<()> {
        let (maker, began) = (SideMaker { store, run, control, prepare: self.prepare.as_ref() }, Instant::now());
        let BothSides { old, new, versions, edits } = self.origin.make_sides(maker, &self.new, &self.other_words())?;
        // A commit or a build may have files with secrets that the project lacks.
        if matches!(self.origin, Origin::Revision(..)) || old.workload.is_built {
            run.learn_secrets(&old.view.paths.copy);
        }
        let diffs = edits::read(store, [&old, &new], edits.as_deref().unwrap_or_default(), &run.secrets);
        if !diffs.is_empty() {
            run.write_json(edits::FILE, &diffs)?;
        }
        let given = [self.baseline().map_or(&self.new, |kept| &kept.workload), &self.new];
        let workloads = differences::workloads(store, &run.secrets, [&old, &new], given);
        let mut warnings =
            differences::warnings(self.baseline().map(|kept| &kept.machine), [&old, &new], edits.is_some());
        let mut it = self.comparison(store, control, [old, new], began);
        let inputs = self.time(&mut it, run)?;
        warnings.extend(self.over_budget(&it).filter(|_| !self.task.bisect && it.outcome.pairs() > 0));
        save_output(&it.new, run)?;
        self.doubt(&mut it, &inputs, &versions.present, edits.as_deref())?;
        warnings.extend(it.shared_state(&inputs, &diffs).into_iter().chain(differences::since_start(
            &it.new,
            &inputs,
            &versions.present,
        )));
        if self.task.bisect {
            it.deadline = Instant::now() + Duration::from_secs_f64(self.task.budget());
        }
        self.explain(&mut it, run, &inputs)?;
        warnings.append(&mut it.warnings);
        let next = Outcome { metric: it.outcome.metric, harness: it.outcome.harness.clone(), ..self.blank_outcome() };
        let mut outcome = Outcome { workloads, ..std::mem::replace(&mut it.outcome, next) };
        outcome.difference = outcome.difference.map(|text| run.secrets.mask(text.trim_end()));
        outcome.edits =
            edits.map(|edits| edits.iter().map(|path| store.show(versions.present.root.join(path))).collect());
        if let Origin::Revision(repository, commit) = &self.origin {
            outcome.commit = Some(commit.id.clone());
            warnings.extend(
                outcome.edits.as_deref().filter(|_| self.new.build.is_none()).and_then(differences::of_dependencies),
            );
            if self.task.bisect {
                let execution = run.record.execution.clone();
                let (versions, prepare, comparison) = (&versions, self.prepare.as_ref(), &mut it);
                let mut bisection = Bisection { run, versions, prepare, comparison, steps: Vec::new() };
                let found = bisection.find(repository, commit, &outcome)?;
                outcome.steps = bisection.steps;
                outcome.first_bad = found.map_err(|why| warnings.push(Code::NoFirstBad.says(why))).ok();
                run.record.execution = execution;
            }
        }
        run.record.captures.push(outcome::FILE.into());
        run.write_json(outcome::FILE, &outcome)?;
        self.concluded = Some((outcome, warnings));
        Ok(())
    }

    fn observe(&mut self, _: &Store, _: &mut Run, observation: &mut Observation) -> Result<()> {
        let (outcome, mut warnings) = self.concluded.take().unwrap_or_default();
        if let Some([old, new]) = &outcome.workloads {
            let sides = match old == new {
                true => format!("A file that `{}` names has changed.", clip(old, 300)),
                false => format!("The old side ran `{}` and the new one `{}`.", clip(old, 300), clip(new, 300)),
            };
            observation.warnings.push(Code::DifferentWorkload.says(format!(
                "{sides} Unless that is your change, the speed-up is not the code's: give both the same work."
            )));
        }
        observation.warnings.append(&mut warnings);
        // A load that fails only on the new side is a verdict, and no stop.
        observation.stops.retain(|stop| stop.code != Code::LoadFailed || outcome.difference.is_none());
        // Under a harness, the estimate may be of one benchmark.
        let (estimate, rows) = (self.task.estimate.speedup, outcome.rows());
        let benchmarks = rows.iter().filter_map(|row| row.speedup).filter(|_| outcome.harness.is_some());
        let miss = |found: &f64| (found / estimate).ln().abs();
        let all = outcome.overall().into_iter().flat_map(|overall| benchmarks.clone().chain([overall]));
        if let Some(found) = all.map(|it| it.estimate).min_by(|a, b| miss(a).total_cmp(&miss(b))) {
            observation.compare(&Quantity::new("speedup", Unit::Ratio, estimate, found));
        }
        Ok(())
    }
}
