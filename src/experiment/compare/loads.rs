//! Whether a load runs for a fixed time, so that its time tells nothing.

use super::comparison::{Comparison, Input, Which};
use crate::analysis::statistics::{self, Verdict, median};
use crate::error::Result;
use crate::model::execution::Usage;
use crate::model::notice::Code;
use crate::process::plan::Plan;
use crate::spec::timing::Metric;

/// The load has waited for this many times more answers on one side.
const MORE_WORK: f64 = 1.5;
/// The later ones are run only while the work differs and the times do too, which other work on the machine can cause.
const TRIAL_PAIRS: std::ops::Range<usize> = 3..10;
const FEWEST_WAITS: f64 = 8.0;

/// A load waits once for each answer, so this tells its amount of work, whatever it prints.
fn waits(load: &Usage) -> f64 {
    (load.voluntary_switches as f64).max(FEWEST_WAITS)
}

/// The typical ratio of the larger amount to the smaller.
fn work_ratio(loads: &[(Usage, Usage)]) -> f64 {
    median(&loads.iter().map(|(old, new)| (waits(old) / waits(new)).ln()).collect::<Vec<_>>()).abs().exp()
}

/// Whether it does much more work on one side, in much the same time.
fn runs_for_a_fixed_time(loads: &[(Usage, Usage)]) -> bool {
    // Other work on the machine only ever adds to a set time.
    let (old, new) =
        loads.iter().fold((f64::MAX, f64::MAX), |it, (old, new)| (it.0.min(old.wall_s), it.1.min(new.wall_s)));
    let work = work_ratio(loads);
    work > MORE_WORK && (old / new).max(new / old) < work.powf(0.15).min(1.25)
}

impl Comparison {
    /// By a few plain pairs, as a watched load also waits for each of its own calls.
    pub fn shows_a_fixed_time(&mut self, input: &Input) -> Result<bool> {
        let mut loads = Vec::new();
        for pair in (0..TRIAL_PAIRS.end).filter(|_| input.old.load.is_some()) {
            if pair >= TRIAL_PAIRS.start && (work_ratio(&loads) <= MORE_WORK || runs_for_a_fixed_time(&loads)) {
                break;
            }
            let mut usage = |which, plan: &Plan| {
                let (control, side) = (self.control.clone(), self.side_mut(which));
                let plan = Plan { output_folder: None, ..plan.clone() };
                side.view.start.reset()?;
                side.run(&plan, &control).map(|execution| execution.load.map(|load| load.usage))
            };
            loads.extend(usage(Which::Old, &input.old)?.zip(usage(Which::New, &input.new)?));
        }
        Ok(runs_for_a_fixed_time(&loads))
    }

    pub fn give_up_on_load(&mut self) {
        self.outcome.harness = Some("the load".into());
        self.warnings.push(Code::TimedHarness.says(
            "The load takes the same time on both sides, whatever work it gets done. Give a `pattern` for the rate that it prints, with `higher_is_better`, or have it send a fixed number of requests.",
        ));
    }

    /// After the pairs, which can show a smaller difference in its work than one pair does.
    pub fn check_load(&mut self, inputs: &[Input]) {
        let is_fixed = |input: &Input| {
            let [walls, work] = [|it: &Usage| it.wall_s, waits].map(|figure| {
                let pairs: Vec<_> = input.loads.iter().map(|(old, new)| (figure(old), figure(new))).collect();
                statistics::speedup(&pairs, 0.01).map(|it| it.verdict(0.03))
            });
            let does_other_work = matches!(work, Some(Verdict::Faster | Verdict::Slower));
            let prints_figures = input.expected.stdout.as_ref().is_some_and(|it| it.varies());
            let is_timed_by_wall = self.outcome.metric == Metric::Wall;
            runs_for_a_fixed_time(&input.loads)
                || (walls == Some(Verdict::NoDifference) && (does_other_work || (prints_figures && is_timed_by_wall)))
        };
        let needs_time = self.reader.is_none() && self.outcome.metric != Metric::Memory;
        if needs_time && inputs.iter().any(|input| input.served.is_none() && !input.loads.is_empty() && is_fixed(input))
        {
            self.give_up_on_load();
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each pair has the seconds and the waits of the old side's load, and then of the new side's.
    fn is_fixed(pairs: &[[(f64, u64); 2]]) -> bool {
        let usage = |(wall_s, voluntary_switches)| Usage { wall_s, voluntary_switches, ..Usage::default() };
        runs_for_a_fixed_time(&pairs.iter().map(|it| (usage(it[0]), usage(it[1]))).collect::<Vec<_>>())
    }

    #[test]
    fn runs_that_other_work_stretched_hide_no_fixed_time() {
        assert!(is_fixed(&[[(0.52, 14), (0.33, 120)], [(0.34, 13), (0.47, 95)], [(0.49, 14), (0.35, 118)]]));
        assert!(!is_fixed(&[[(0.52, 14), (0.33, 120)], [(0.50, 13), (0.47, 95)], [(0.49, 14), (0.35, 118)]]));
        assert!(!is_fixed(&[[(0.33, 100), (0.33, 120)]; 3]));
    }
}
