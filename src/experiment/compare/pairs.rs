//! Times both sides in randomised pairs, until the question is settled.

use std::time::Instant;

use super::comparison::{Comparison, Input};
use super::outcome::Outcome;
use super::together;
use crate::analysis::statistics::{FEWEST_PAIRS, LOOKS, USUAL_LOOK};
use crate::error::Result;
use crate::model::execution::Execution;
use crate::spec::timing::Schedule;
use crate::store::run::Run;

/// Fewer than the usual number of pairs would save too little of this time to be worth their wider interval.
pub const WORTH_SAVING_S: f64 = 0.5;

/// When to stop.
pub struct Goal<'a> {
    pub pairs: Option<usize>,
    /// For the pairs alone.
    pub budget_s: f64,
    /// It does not end before the usual look in less time than this.
    pub least_s: f64,
    pub is_settled: &'a dyn Fn(&Outcome) -> bool,
}

pub fn has_verdicts(outcome: &Outcome) -> bool {
    outcome.rows().iter().all(|row| row.speedup.is_some_and(|it| it.is_settled(&row.figures, outcome.threshold)))
}

impl Goal<'_> {
    pub fn is_reached(&self, outcome: &Outcome, spent_s: f64) -> bool {
        let (pairs, [in_turn, together]) = (outcome.pairs(), outcome.counts());
        let is_awaited =
            outcome.schedule == Schedule::Together && !outcome.of_cpu().is_together && together::is_next(outcome);
        if let Some(asked) = self.pairs {
            return pairs >= asked && !is_awaited;
        }
        let has_room_for_another = spent_s + spent_s / (in_turn + together).max(1) as f64 <= self.budget_s;
        let is_look = !is_awaited && LOOKS.contains(&pairs) && (self.is_settled)(outcome);
        pairs >= LOOKS[LOOKS.len() - 1]
            || ((is_look || (!has_room_for_another && pairs >= FEWEST_PAIRS))
                && (pairs >= USUAL_LOOK || spent_s >= self.least_s))
    }
}

impl Comparison {
    pub fn run_pairs(&mut self, run: &mut Run, inputs: &mut [Input], goal: &Goal<'_>) -> Result<()> {
        // The untimed runs may have left something in a folder that no reset has met yet.
        [&mut self.old, &mut self.new].into_iter().try_for_each(|side| side.view.start.reset())?;
        self.outcome.kept_apart = self.danger_of_meeting(inputs);
        let (started, mut is_old_first) = (Instant::now(), false);
        while !goal.is_reached(&self.outcome, started.elapsed().as_secs_f64()) {
            self.control.enter(format!("timing pair {}", self.outcome.counts().iter().sum::<usize>() + 1));
            let is_together = together::is_next(&self.outcome);
            // Each two pairs have both orders, so that a gain from going first cannot pass for one of a side.
            is_old_first = if self.outcome.counts()[usize::from(is_together)].is_multiple_of(2) {
                fastrand::bool()
            } else {
                !is_old_first
            };
            for (index, input) in inputs.iter_mut().enumerate() {
                if is_together {
                    self.run_together(index, input, is_old_first)?;
                    continue;
                }
                let old_first = is_old_first.then(|| self.run_old(input)).transpose()?;
                let new = self.new.run(&input.new, &self.control)?;
                let old = old_first.map_or_else(|| self.run_old(input), Ok)?;
                let goes_on = self.accept_ending(input, &new) && self.add_pair(index, input, [&old, &new])?;
                run.record.execution = Some(new);
                if !goes_on {
                    return Ok(());
                }
            }
        }
        Ok(())
    }

    fn run_old(&mut self, input: &mut Input) -> Result<Execution> {
        let old = self.old.run(&input.old, &self.control)?;
        self.require_old(&old)?;
        if let Some(expected) = &mut input.expected.stdout {
            expected.learn(&self.stdout_of(&self.old, &input.old, &old));
        }
        Ok(old)
    }

    /// False if the new side's answer differs.
    fn add_pair(&mut self, index: usize, input: &mut Input, [old, new]: [&Execution; 2]) -> Result<bool> {
        let requests = input.count_requests();
        let mut difference =
            input.served.as_ref().and_then(|it| it.difference()).or_else(|| self.add_figures(index, input));
        if difference.is_none() && input.expected.stdout.is_some() {
            let mut answer = std::mem::take(&mut input.answer);
            answer.stdout = self.stdout_of(&self.new, &input.new, new);
            difference = self.difference(input, &answer, false, [old, new].map(|it| it.usage.wall_s))?;
            input.answer = answer;
        }
        if difference.is_none() {
            self.outcome.cases[index].pairs.push((old.usage, new.usage));
            self.outcome.cases[index].requests.extend(requests);
            input.loads.extend(old.load.iter().zip(&new.load).map(|(old, new)| (old.usage, new.usage)));
        }
        self.outcome.difference = difference;
        Ok(self.outcome.difference.is_none())
    }
}
