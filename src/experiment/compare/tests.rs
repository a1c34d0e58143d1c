//! The verdicts, the stopping rule and the search for a commit, on timings from a seeded machine.

use super::bisect::{Regression, narrow};
use super::outcome::Outcome;
use super::pairs::{Goal, has_verdicts};
use crate::analysis::statistics::Verdict;
use crate::model::execution::Usage;
use crate::spec::timing::Metric;

/// Its speed changes for a while now and then, and one run in ten also waits for a core.
struct Machine {
    random: fastrand::Rng,
    slowness: f64,
}

impl Machine {
    fn new(seed: u64) -> Self {
        Self { random: fastrand::Rng::with_seed(seed), slowness: 1.0 }
    }

    fn run(&mut self, seconds: f64) -> Usage {
        if self.random.f64() < 0.05 {
            self.slowness = 1.0 + self.random.f64();
        }
        let user_s = seconds * self.slowness * (1.0 + 0.06 * self.random.f64());
        let waited = if self.random.f64() < 0.1 { self.random.f64() } else { 0.0 };
        Usage { user_s, wall_s: user_s * (1.0 + waited), ..Usage::default() }
    }

    /// For each input, the true seconds of the old side and of the new.
    fn compare(&mut self, inputs: &[[f64; 2]], goal: &Goal<'_>) -> Outcome {
        let (mut outcome, mut spent_s) = (Outcome { threshold: 0.02, ..Outcome::default() }, 0.0);
        outcome.start(inputs.iter().map(|it| format!("{it:?}")));
        while !goal.is_reached(&outcome, spent_s) {
            for (case, &[old, new]) in outcome.cases.iter_mut().zip(inputs) {
                let pair = (self.run(old), self.run(new));
                spent_s += pair.0.wall_s + pair.1.wall_s;
                case.pairs.push(pair);
            }
        }
        outcome
    }
}

const USUAL: Goal<'static> = Goal { pairs: None, budget_s: 30.0, is_settled: &has_verdicts };

#[test]
fn each_truth_gets_its_verdict_and_a_large_change_gets_it_at_the_first_look() {
    let mut machine = Machine::new(1);
    for (inputs, verdict, most_pairs) in [
        (&[[0.3, 0.1]][..], Verdict::Faster, 12),
        (&[[0.1, 0.3]], Verdict::Slower, 12),
        (&[[0.3, 0.1], [0.1, 0.3]], Verdict::Mixed, 12),
        (&[[0.11, 0.1]], Verdict::Faster, 96),
        (&[[0.02, 0.02]], Verdict::NoDifference, 192),
    ] {
        let outcome = machine.compare(inputs, &USUAL);
        assert!(outcome.verdict() == verdict && outcome.pairs() <= most_pairs, "{inputs:?}: {}", outcome.pairs());
    }
    // Past the budget, it ends as soon as there is an interval.
    assert_eq!(machine.compare(&[[9.0, 9.0]], &USUAL).pairs(), 8);
    assert_eq!(machine.compare(&[[0.3, 0.1]], &Goal { pairs: Some(30), ..USUAL }).pairs(), 30);
    assert_eq!(machine.compare(&[[0.3, 0.1]], &Goal { pairs: Some(7), ..USUAL }).verdict(), Verdict::Inconclusive);
}

#[test]
fn equal_programs_are_seldom_called_different() {
    let mut machine = Machine::new(2);
    let verdicts = (0..300).map(|_| machine.compare(&[[0.2, 0.2]], &USUAL).verdict());
    assert!(verdicts.filter(|it| matches!(it, Verdict::Faster | Verdict::Slower)).count() <= 3);
}

#[test]
fn a_regression_of_a_tenth_is_traced_to_its_commit_past_one_that_does_not_build() {
    let (mut machine, line) = (Machine::new(3), Vec::from_iter((0..30).map(Some)));
    for culprit in 1..30 {
        let broken = (culprit + 7) % 30;
        let seconds = |commit: usize| [0.05, if commit < culprit { 0.05 } else { 0.055 }];
        let regression = Regression::of(&machine.compare(&[seconds(29)], &USUAL)).unwrap();
        assert_eq!(regression.metric, Metric::Cpu);
        let judge = |&commit: &usize| {
            let found = |outcome: &Outcome| outcome.overall_by(Metric::Cpu);
            let is_settled = |outcome: &Outcome| found(outcome).is_some_and(|it| regression.is_in(it).is_some());
            let outcome = machine.compare(&[seconds(commit)], &Goal { is_settled: &is_settled, ..USUAL });
            Ok(found(&outcome).filter(|_| commit != broken).map(|it| regression.is_nearer(it)))
        };
        assert_eq!(narrow(&line, judge).unwrap(), (culprit - 1, culprit));
    }
}
