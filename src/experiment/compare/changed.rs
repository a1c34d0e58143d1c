//! Where the time came or went, by a profile of each side.

use std::time::{Duration, Instant};

use itertools::Itertools;

use super::comparison::{Comparison, Input, Which};
use super::edits;
use super::outcome::{Row, STACKS};
use super::profiling::Recorder;
use super::reader::Reader;
use crate::analysis::changes::functions::{Change, Shares, changes, stacks};
use crate::analysis::changes::operations;
use crate::analysis::statistics::{speedup, typical};
use crate::error::{Error, Result};
use crate::model::execution::Usage;
use crate::model::waiting::Clock;
use crate::process::machine;
use crate::process::plan::{LOAD_FOLDER, Plan};
use crate::profilers::sampler::Sampling;
use crate::runtimes::expected::language_behind_wrappers;
use crate::spec::timing::Metric;
use crate::store::run::Run;

/// Each side is profiled until it has enough samples to show the change, within these limits.
const SAMPLES: std::ops::Range<f64> = 60.0..4000.0;
/// A run that changes by less has changed by a few samples.
const LEAST_EXPLAINED_S: f64 = 0.005;
const MOST_RUNS: usize = 10;
const MOST_TIME: Duration = Duration::from_secs(5);
/// A run this short is profiled once even if the budget is spent.
const AFFORDABLE_S: f64 = 0.5;
/// A first run that took more CPU time than this, as a factor and in seconds, did work that later ones are spared.
const AS_TYPICAL: (f64, f64) = (1.3, 0.1);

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
        let is_by_cpu = self.outcome.basis().metric == Metric::Cpu;
        let wall = typical(&row.case.costs(|it| it.wall_s));
        let cpu = typical(&if is_by_cpu { row.figures.clone() } else { row.case.costs(Usage::cpu_s) });
        let time_has_moved = || has_moved(&row.case.walls()) || has_moved(&row.case.costs(Usage::cpu_s));
        if matches!(self.reader, Some(Reader::Pattern(_))) && !is_per_request && !time_has_moved() {
            return Ok(Err(
                "The figure has changed and the run's own time has not, so no profile can explain it.".into()
            ));
        }
        let is_elapsed = (self.outcome.metric == Metric::Wall && !is_by_cpu)
            || (is_per_request && self.outcome.metric == Metric::Reported);
        let (clock, seconds) = match () {
            _ if harness.is_some() => (Clock::Cpu, typical(&row.figures)),
            _ if is_elapsed && (wall[0] - wall[1]).abs() > 2.0 * (cpu[0] - cpu[1]).abs() => (Clock::Wall, wall),
            _ => (Clock::Cpu, cpu),
        };
        let input = &inputs[self.outcome.cases.iter().position(|case| std::ptr::eq(case, row.case)).unwrap_or(0)];
        let (run_s, iteration) = (typical(&row.case.walls()), harness.map(|it| it.iteration));
        self.control.enter("profiling both sides");
        let samples = (10.0 / (seconds[0] / seconds[1]).ln().powi(2)).clamp(SAMPLES.start, SAMPLES.end);
        let (mut both, is_plain) = (Vec::new(), clock == Clock::Cpu && harness.is_none() && !is_per_request);
        let mut requests = [1.0; 2];
        for (at, (which, plan)) in [(Which::Old, &input.old), (Which::New, &input.new)].into_iter().enumerate() {
            let is_typical = |usage: Usage| is_plain && usage.cpu_s() <= AS_TYPICAL.0 * cpu[at] + AS_TYPICAL.1;
            let first = self.first_profiles[at].take().filter(|it| is_typical(it.execution.usage));
            let (wall_s, mut shares) = (run_s[at], Shares::default());
            // If it cannot be read, the runs that follow take its place.
            first.into_iter().for_each(|it| _ = it.add_to(&mut shares, &self.store, self.side(which), None));
            // The old side leaves the new one its part of the time.
            let left = self.deadline.saturating_duration_since(Instant::now());
            let until = Instant::now() + MOST_TIME.min(if which == Which::Old { left / 2 } else { left });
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
            let wants_more = |shares: &Shares| {
                let fits = Instant::now() + Duration::from_secs_f64(wall_s + AFFORDABLE_S / 2.0) <= until;
                (shares.samples as f64) < samples && (fits || (shares.samples == 0 && wall_s <= AFFORDABLE_S))
            };
            if shares.samples == 0 && !wants_more(&shares) {
                return Ok(Err("No time was left to profile both sides. Raise `budget_s`.".into()));
            }
            match self.profile(which, (plan, sampling), iteration, &mut shares, wants_more) {
                Ok(served) => {
                    both.push(shares);
                    requests[at] = served;
                }
                Err(Error::Cancelled) => return Err(Error::Cancelled),
                Err(error) => return Ok(Err(error.to_string())),
            }
        }
        let (moved, found) = (stacks([&both[0], &both[1]], seconds), changes([&both[0], &both[1]], seconds));
        run.write_json(STACKS, &moved)?;
        let of_rows = found.iter().filter_map(|it| Some((it.file.clone()?.0, it.line?.0)));
        let widest = moved.frames.iter().sorted_by(|a, b| b.width_s.total_cmp(&a.width_s));
        let places = of_rows.chain(widest.filter_map(|it| it.place.clone()));
        run.write_json(edits::PASSAGES, &edits::passages(places, &both[1].texts, &run.secrets))?;
        // A harness repeats its work as often as it likes.
        if let ([Some(old), Some(new)], None) =
            ([0, 1].map(|at| both[at].operations.as_ref().filter(|_| requests[at] > 0.0)), harness)
        {
            self.outcome.operations = operations::changes([(old, requests[0]), (new, requests[1])]);
        }
        self.outcome.targets = both[1].targets.0.clone();
        let found = Some(found).filter(|rows| !rows.is_empty());
        Ok(found
            .ok_or("No one function moved by more than the noise of the profiles. A larger input may show one.".into()))
    }

    /// `iteration` names the function in which a harness runs what it times. Returns the requests of the last run, if a
    /// load tool counts them, and else 1.
    fn profile(
        &mut self,
        which: Which,
        (plan, sampling): (&Plan, Sampling),
        iteration: Option<&str>,
        shares: &mut Shares,
        wants_more: impl Fn(&Shares) -> bool,
    ) -> Result<f64> {
        let (store, control, mut requests) = (self.store.clone(), self.control.clone(), 1.0);
        let load_tool =
            if let Some(Reader::Harness(it)) = &self.reader { Some(*it).filter(|it| it.is_load()) } else { None };
        for _ in 0..MOST_RUNS {
            if !wants_more(shares) {
                break;
            }
            let (side, recorder) = (self.side_mut(which), Recorder::new(&store, sampling.clone(), &control)?);
            let folder = side.folder("profile")?;
            let plan = recorder.instrument(&Plan { output_folder: Some(folder.clone()), ..plan.clone() }, &folder)?;
            let execution = side.run(&plan, &control)?;
            requests = load_tool
                .map_or(1.0, |it| it.served(&machine::text(folder.join(LOAD_FOLDER).join("stdout.txt"))).requests);
            recorder.finish(folder, execution, &control)?.add_to(shares, &store, side, iteration)?;
        }
        Ok(requests)
    }
}
