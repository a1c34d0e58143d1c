//! Where the time came or went: one profile of each side, taken after the timed runs.

use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use super::comparison::{Comparison, Sides};
use super::outcome::{Row, STACKS};
use super::side::Side;
use crate::analysis::moved::{Change, Shares, Source, changes, stacks};
use crate::analysis::statistics::median;
use crate::binary::catalog::Search;
use crate::error::{Error, IoContext, Result};
use crate::experiment::cpu_sampler::choice::{AUTO, Choice};
use crate::experiment::smoke;
use crate::experiment::trials::trial;
use crate::model::execution::Usage;
use crate::model::waiting::Clock;
use crate::process::control::Control;
use crate::process::plan::Plan;
use crate::profilers::sampler::Sampling;
use crate::runtimes::expected::language_behind_wrappers;
use crate::spec::timing::Metric;
use crate::store::Store;
use crate::store::run::Run;
use crate::store::sources::SourcePolicy;

/// Each side is profiled until it has enough samples to show the change, within these limits.
const SAMPLES: std::ops::Range<f64> = 60.0..4000.0;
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

impl Comparison {
    /// `Err` inside says why there is no profile.
    pub fn find_changes(
        &self,
        store: &Store,
        run: &Run,
        all: &[Sides],
        scratch: &Path,
        control: &Control,
    ) -> Result<std::result::Result<Vec<Change>, String>> {
        let (rows, size) = (self.outcome.rows(), |row: &&Row<'_>| row.speedup.map_or(0.0, |it| it.estimate.ln().abs()));
        let Some(row) = rows.iter().max_by(|a, b| size(a).total_cmp(&size(b))) else { return Ok(Ok(Vec::new())) };
        if row.case.figures.len() > 1 {
            return Ok(Err(
                "A harness gives each benchmark the same time, whatever it costs. Run only one to see where.".into(),
            ));
        }
        let of = |figure: fn(&Usage) -> f64| {
            typical(&row.case.pairs.iter().map(|(old, new)| (figure(old), figure(new))).collect::<Vec<_>>())
        };
        let (wall, cpu) = (of(|it| it.wall_s), of(Usage::cpu_s));
        let is_waiting =
            self.outcome.metric == Metric::Wall && (wall[0] - wall[1]).abs() > 2.0 * (cpu[0] - cpu[1]).abs();
        let (clock, seconds) = match () {
            _ if self.outcome.harness.is_some() => (Clock::Cpu, typical(&row.figures)),
            _ if is_waiting => (Clock::Wall, wall),
            _ => (Clock::Cpu, cpu),
        };
        let sides = &all[self.outcome.cases.iter().position(|case| std::ptr::eq(case, row.case)).unwrap_or(0)];
        control.enter("profiling both sides");
        let samples = (10.0 / (seconds[0] / seconds[1]).ln().powi(2)).clamp(SAMPLES.start, SAMPLES.end);
        let mut both = Vec::new();
        for (side, plan, wall_s) in [(&self.old, &sides.old, wall[0]), (&self.new, &sides.new, wall[1])] {
            side.enter()?;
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
            match self.profile(store, (side, plan), (sampling, samples), scratch, control) {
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

    fn profile(
        &self,
        store: &Store,
        (side, plan): (&Side, &Plan),
        (sampling, samples): (Sampling, f64),
        scratch: &Path,
        control: &Control,
    ) -> Result<Shares> {
        let broken = |cause: String| Error::unavailable(cause, "Call `doctor`.");
        let mut choice = Choice::new(AUTO, sampling)?;
        while let Some(why) = smoke::test(store, &*choice.sampler, control, true)?.failure {
            choice.fall_back(&why).then_some(()).ok_or(broken(why))?;
        }
        let (sampler, mut shares) = (&choice.sampler, Shares::default());
        // To the policy, the copy is the project.
        let redirect = side.room.as_ref().map(|room| &room.redirect);
        let view = store.for_project(redirect.map_or(&store.project, |it| &it.copy));
        let policy = SourcePolicy::new(&view, &[], Some(&plan.launch.cwd))?;
        let started = Instant::now();
        for _ in 0..MOST_RUNS {
            let folder = tempfile::tempdir_in(scratch).doing("create a folder in", scratch)?;
            let mut plan = Plan { output_folder: Some(folder.path().into()), ..plan.clone() };
            sampler.instrument(&mut plan, folder.path())?;
            let execution = trial(self.prepare.as_ref(), &plan, control)?;
            sampler.convert(folder.path(), &execution, control)?;
            let search = Search { kept: Some(store.objects_folder()), ..Search::default() };
            let profile = sampler.read(folder.path(), &execution, &search)?.map_err(broken)?.profile;
            let source = |(path, _): (PathBuf, _)| Source {
                shown: store.show(redirect.map_or(path.clone(), |it| it.original(&path))),
                lines: side.source(store, &path).split_inclusive(|&byte| byte == b'\n').map(Vec::from).collect(),
            };
            let sources: Vec<_> = policy.own_files(&view, &profile).into_iter().map(|own| own.map(source)).collect();
            shares.add(&profile, &sources);
            if shares.samples as f64 >= samples || started.elapsed() > MOST_TIME {
                break;
            }
        }
        Ok(shares)
    }
}
