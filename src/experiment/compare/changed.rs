//! Where the time came or went: one profile of each side, taken after the timed runs.

use std::path::PathBuf;
use std::time::{Duration, Instant};

use super::comparison::{Comparison, Input, Which};
use super::outcome::{Row, STACKS};
use super::reader::Reader;
use crate::analysis::changes::functions::{Change, Scope, Shares, Source, changes, stacks};
use crate::analysis::statistics::{median, speedup};
use crate::binary::catalog::Search;
use crate::error::{Error, Result};
use crate::experiment::cpu_sampler::choice::{AUTO, Choice};
use crate::experiment::smoke;
use crate::model::execution::Usage;
use crate::model::waiting::Clock;
use crate::process::plan::Plan;
use crate::profilers::sampler::Sampling;
use crate::runtimes::expected::language_behind_wrappers;
use crate::spec::timing::Metric;
use crate::store::run::Run;
use crate::store::sources::SourcePolicy;

/// Each side is profiled until it has enough samples to show the change, within these limits.
const SAMPLES: std::ops::Range<f64> = 60.0..4000.0;
/// A run that changes by less has changed by a few samples.
const LEAST_EXPLAINED_S: f64 = 0.005;
const MOST_RUNS: usize = 10;
const MOST_TIME: Duration = Duration::from_secs(5);

/// Each side's typical figure, in the ratio of their pairs.
fn typical(pairs: &[(f64, f64)]) -> [f64; 2] {
    let over = |figure: fn(f64, f64) -> f64| {
        median(&pairs.iter().map(|&(old, new)| figure(old.max(1e-12), new.max(1e-12)).sqrt()).collect::<Vec<_>>())
    };
    let (level, spread) = (over(|old, new| old * new), over(|old, new| old / new));
    [level * spread, level / spread]
}

/// By more than noise, which would else be profiled at length.
fn has_moved(seconds: &[(f64, f64)]) -> bool {
    let [old, new] = typical(seconds);
    let is_clear = speedup(seconds, 0.02).is_some_and(|it| it.low > 1.0 || it.high < 1.0);
    is_clear && (old - new).abs() > LEAST_EXPLAINED_S
}

impl Comparison {
    /// `Err` inside says why there is no profile.
    pub fn find_changes(&mut self, run: &Run, inputs: &[Input]) -> Result<std::result::Result<Vec<Change>, String>> {
        let (rows, size) = (self.outcome.rows(), |row: &&Row<'_>| row.speedup.map_or(0.0, |it| it.estimate.ln().abs()));
        let Some(row) = rows.iter().max_by(|a, b| size(a).total_cmp(&size(b))) else { return Ok(Ok(Vec::new())) };
        let is_per_request = self.outcome.is_per_request();
        let harness =
            if let Some(Reader::Harness(it)) = &self.reader { Some(*it).filter(|it| !it.is_load()) } else { None };
        if row.case.figures.len() > 1 && harness.is_some() {
            return Ok(Err(
                "A harness gives each benchmark the same time, whatever it costs. Run only one to see where.".into(),
            ));
        }
        let (wall, cpu) = (typical(&row.case.costs(|it| it.wall_s)), typical(&row.case.costs(Usage::cpu_s)));
        let time_has_moved = || has_moved(&row.case.walls()) || has_moved(&row.case.costs(Usage::cpu_s));
        if matches!(self.reader, Some(Reader::Pattern(_))) && !is_per_request && !time_has_moved() {
            return Ok(Err(
                "The figure has changed and the run's own time has not, so no profile can explain it.".into()
            ));
        }
        let is_elapsed =
            self.outcome.metric == Metric::Wall || (is_per_request && self.outcome.metric == Metric::Reported);
        let (clock, seconds) = match () {
            _ if harness.is_some() => (Clock::Cpu, typical(&row.figures)),
            _ if is_elapsed && (wall[0] - wall[1]).abs() > 2.0 * (cpu[0] - cpu[1]).abs() => (Clock::Wall, wall),
            _ => (Clock::Cpu, cpu),
        };
        let input = &inputs[self.outcome.cases.iter().position(|case| std::ptr::eq(case, row.case)).unwrap_or(0)];
        let (run_s, iteration) = (typical(&row.case.walls()), harness.map(|it| it.iteration));
        self.control.enter("profiling both sides");
        let samples = (10.0 / (seconds[0] / seconds[1]).ln().powi(2)).clamp(SAMPLES.start, SAMPLES.end);
        let mut both = Vec::new();
        for (which, plan, wall_s) in [(Which::Old, &input.old, run_s[0]), (Which::New, &input.new, run_s[1])] {
            // A runtime's own sampler would slow the program down at such a rate.
            let can_be_fast = clock == Clock::Cpu && language_behind_wrappers(&plan.launch).is_none();
            let frequency = can_be_fast.then(|| (samples / wall_s).clamp(999.0, 9999.0) as u32 | 1);
            let sampling = Sampling {
                launch: plan.launch.clone(),
                has_load: plan.load.is_some(),
                clock,
                frequency,
                estimated_s: wall_s,
                ..Sampling::default()
            };
            match self.profile(which, plan, (sampling, samples), iteration) {
                Ok(shares) => both.push(shares),
                Err(Error::Cancelled) => return Err(Error::Cancelled),
                Err(error) => return Ok(Err(error.to_string())),
            }
        }
        run.write_json(STACKS, &stacks([&both[0], &both[1]], seconds))?;
        let found = Some(changes([&both[0], &both[1]], seconds)).filter(|rows| !rows.is_empty());
        Ok(found
            .ok_or("No one function moved by more than the noise of the profiles. A larger input may show one.".into()))
    }

    /// `iteration` names the function in which a harness runs what it times.
    fn profile(
        &mut self,
        which: Which,
        plan: &Plan,
        (sampling, samples): (Sampling, f64),
        iteration: Option<&str>,
    ) -> Result<Shares> {
        let broken = |cause: String| Error::unavailable(cause, "Call `doctor`.");
        let (store, control, clock) = (self.store.clone(), self.control.clone(), sampling.clock);
        let mut choice = Choice::new(AUTO, sampling)?;
        while let Some(why) = smoke::test(&store, &*choice.sampler, &control, true)?.failure {
            choice.fall_back(&why).then_some(()).ok_or(broken(why))?;
        }
        let (sampler, mut shares, side) = (&choice.sampler, Shares::default(), self.side_mut(which));
        // To the policy, the copy is the project.
        let paths = side.view.paths.clone();
        let as_project = store.for_project(&paths.copy);
        let policy = SourcePolicy::new(&as_project, &[], Some(&plan.launch.cwd))?;
        let started = Instant::now();
        for _ in 0..MOST_RUNS {
            let folder = side.folder("profile")?;
            let mut plan = Plan { output_folder: Some(folder.clone()), ..plan.clone() };
            sampler.instrument(&mut plan, &folder)?;
            let execution = side.run(&plan, &control)?;
            sampler.convert(&folder, &execution, &control)?;
            sampler.take_faults().map_or(Ok(()), |fault| Err(broken(fault.message)))?;
            let search = Search { kept: Some(store.objects_folder()), ..Search::default() };
            let mut profile = sampler.read(&folder, &execution, &search)?.map_err(broken)?.profile;
            // A program that was built in the project, or that is reached by its path, names the files there.
            profile.files.iter_mut().for_each(|file| *file = paths.in_copy(file.as_ref()).to_string_lossy().into());
            let source = |(path, _): (PathBuf, _)| Source {
                shown: store.show(paths.in_project(&path)),
                text: std::fs::read(Some(path).filter(|it| it.is_file()).unwrap_or_default()).unwrap_or_default(),
            };
            let sources: Vec<_> =
                policy.own_files(&as_project, &profile).into_iter().map(|own| own.map(source)).collect();
            let scope = match iteration {
                Some(name) => Scope::Iterations(name),
                None if clock == Clock::Wall => Scope::Elapsed(execution.usage.wall_s),
                None => Scope::Whole,
            };
            shares.add(&mut profile, &sources, scope);
            if shares.samples as f64 >= samples || started.elapsed() > MOST_TIME {
                break;
            }
        }
        Ok(shares)
    }
}
