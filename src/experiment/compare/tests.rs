//! The verdicts, the stopping rule and the search for a commit, on timings from a seeded machine.

use super::bisect::{Regression, narrow};
use super::outcome::{Case, Outcome};
use super::pairs::{Goal, WORTH_SAVING_S, has_verdicts};
use super::together;
use crate::analysis::changes::schedule::more_than_cpu;
use crate::analysis::statistics::Verdict;
use crate::model::execution::Usage;
use crate::spec::timing::{Metric, Schedule};

/// Its speed changes for a while now and then, and one run in ten also waits for a core.
struct Machine {
    random: fastrand::Rng,
    slowness: f64,
    schedule: Schedule,
    /// By side: how long it sleeps, and how much longer it computes when it shares its caches.
    sleep_s: [f64; 2],
    crowding: [f64; 2],
}

impl Machine {
    fn new(seed: u64) -> Self {
        let random = fastrand::Rng::with_seed(seed);
        Self { random, slowness: 1.0, schedule: Schedule::InTurn, sleep_s: [0.0; 2], crowding: [1.0; 2] }
    }

    fn speed(&mut self) -> f64 {
        if self.random.f64() < 0.05 {
            self.slowness = 1.0 + self.random.f64();
        }
        self.slowness * (1.0 + 0.06 * self.random.f64())
    }

    fn run(&mut self, seconds: f64, side: usize) -> Usage {
        let user_s = seconds * self.speed();
        let queued_s = if self.random.f64() < 0.1 { user_s * self.random.f64() } else { 0.0 };
        let wall_s = user_s + queued_s + self.sleep_s[side];
        Usage { user_s, wall_s, queued_s, first_thread_s: user_s, voluntary_switches: 2, ..Usage::default() }
    }

    fn run_together(&mut self, seconds: [f64; 2]) -> (Usage, Usage) {
        let speed = self.speed();
        let user_s = [0, 1].map(|side| seconds[side] * speed * self.crowding[side] * (1.0 + 0.02 * self.random.f64()));
        user_s.map(|own_s| Usage { user_s: own_s, wall_s: (user_s[0] + user_s[1]) / 2.0, ..Usage::default() }).into()
    }

    /// For each input, the true seconds of the old side and of the new.
    fn compare(&mut self, inputs: &[[f64; 2]], goal: &Goal<'_>) -> Outcome {
        let mut outcome = Outcome { threshold: 0.02, may_use_cpu: true, schedule: self.schedule, ..Outcome::default() };
        let mut spent_s = 0.0;
        outcome.start(inputs.iter().map(|it| format!("{it:?}")));
        while !goal.is_reached(&outcome, spent_s) {
            let is_together = together::is_next(&outcome);
            for (case, &[old, new]) in outcome.cases.iter_mut().zip(inputs) {
                let pair =
                    if is_together { self.run_together([old, new]) } else { (self.run(old, 0), self.run(new, 1)) };
                spent_s += pair.0.wall_s + pair.1.wall_s;
                if is_together { &mut case.together } else { &mut case.pairs }.push(pair);
            }
        }
        outcome
    }

    fn choosing(seed: u64) -> Self {
        Self { schedule: Schedule::Auto, ..Self::new(seed) }
    }
}

const USUAL: Goal<'static> = Goal { pairs: None, budget_s: 30.0, least_s: WORTH_SAVING_S, is_settled: &has_verdicts };

#[test]
fn each_truth_gets_its_verdict_and_a_large_change_gets_it_at_the_first_look() {
    let mut machine = Machine::new(1);
    for (inputs, verdict, most_pairs) in [
        (&[[1.0, 0.5]][..], Verdict::Faster, 4),
        (&[[0.1, 0.3]], Verdict::Slower, 4),
        (&[[0.3, 0.1], [0.1, 0.3]], Verdict::Mixed, 6),
        (&[[0.003, 0.001]], Verdict::Faster, 12),
        (&[[0.11, 0.1]], Verdict::Faster, 96),
        (&[[0.02, 0.02]], Verdict::NoDifference, 192),
    ] {
        let outcome = machine.compare(inputs, &USUAL);
        assert!(outcome.verdict() == verdict && outcome.pairs() <= most_pairs, "{inputs:?}: {}", outcome.pairs());
    }
    // Past the budget, it ends as soon as there is an interval.
    assert_eq!(machine.compare(&[[9.0, 9.0]], &USUAL).pairs(), 3);
    assert_eq!(machine.compare(&[[0.3, 0.1]], &Goal { pairs: Some(30), ..USUAL }).pairs(), 30);
    let spent_s = |outcome: Outcome| outcome.cases[0].walls().iter().map(|(old, new)| old + new).sum::<f64>();
    let never_settled = Goal { is_settled: &|_| false, ..USUAL };
    assert!((25.0..31.0).contains(&spent_s(machine.compare(&[[0.5, 0.5]], &never_settled))));
}

#[test]
fn together_settles_what_pairs_in_turn_cannot_within_the_budget() {
    // At the machine's mean speed, a run takes a second.
    let count = |mut machine: Machine, old: f64, verdict: Verdict| {
        (0..100).filter(|_| machine.compare(&[[0.67 * old, 0.67]], &USUAL).verdict() == verdict).count()
    };
    assert!(
        count(Machine::choosing(4), 1.03, Verdict::Faster) >= 90 && count(Machine::new(4), 1.03, Verdict::Faster) < 70
    );
    assert!(count(Machine::choosing(5), 1.0, Verdict::NoDifference) >= 90);
    assert_eq!(
        count(Machine::choosing(6), 1.0, Verdict::Faster) + count(Machine::choosing(6), 1.0, Verdict::Slower),
        0
    );
}

#[test]
fn a_gain_from_caches_or_from_less_waiting_is_left_to_the_pairs_in_turn() {
    let covered = |mut machine: Machine, times: [f64; 2], truth: f64| {
        let covers = |outcome: Outcome| outcome.overall().is_some_and(|it| (it.low..=it.high).contains(&truth));
        (0..100).filter(|_| covers(machine.compare(&[times], &USUAL))).count()
    };
    // On one core, the new side loses all that it has gained.
    let times = covered(Machine { crowding: [1.0, 1.2], ..Machine::choosing(7) }, [0.6, 0.5], 1.2);
    assert!(times >= 90, "{times}");
    let mut sleeping = Machine { sleep_s: [0.02, 0.0], ..Machine::choosing(8) };
    let outcome = sleeping.compare(&[[0.5, 0.5]], &USUAL);
    assert!(outcome.basis().metric == Metric::Wall && outcome.cases[0].together.is_empty());
    // A tenth of the work has moved to a second thread.
    let run = |first_thread_s| Usage { user_s: 1.0, first_thread_s, wall_s: first_thread_s, ..Usage::default() };
    assert!(more_than_cpu(&[(run(1.0), run(0.9))]).is_some() && more_than_cpu(&[(run(0.91), run(0.9))]).is_none());
}

#[test]
fn cpu_time_decides_only_where_other_work_blurs_the_wall_time_of_a_program_that_never_waits() {
    let decider = |queued_s: [f64; 4], sleep_s: f64, may_use_cpu: bool| {
        let run = |user_s: f64, queued_s: f64| {
            let wall_s = user_s + queued_s + sleep_s;
            Usage { user_s, wall_s, queued_s, first_thread_s: user_s, voluntary_switches: 2, ..Usage::default() }
        };
        let pairs = Vec::from_iter((0..12).map(|at| (run(1.1, queued_s[at % 4]), run(1.0, queued_s[(at + 1) % 4]))));
        let cases = vec![Case { pairs, ..Case::default() }];
        Outcome { cases, threshold: 0.02, may_use_cpu, ..Outcome::default() }.basis().metric
    };
    let crowded = [0.0, 0.9, 0.1, 0.7];
    assert_eq!(decider(crowded, 0.0, true), Metric::Cpu);
    assert_eq!(
        [decider([0.05; 4], 0.0, true), decider(crowded, 0.2, true), decider(crowded, 0.0, false)],
        [Metric::Wall; 3]
    );
}

#[test]
fn equal_programs_are_seldom_called_different() {
    for mut machine in [Machine::new(2), Machine::choosing(2)] {
        let verdicts = (0..300).map(|_| machine.compare(&[[0.2, 0.2]], &USUAL).verdict());
        assert!(verdicts.filter(|it| matches!(it, Verdict::Faster | Verdict::Slower)).count() <= 3);
    }
}

#[test]
fn a_regression_of_a_tenth_is_traced_to_its_commit_past_one_that_does_not_build() {
    let (mut machine, line) = (Machine::choosing(3), Vec::from_iter((0..30).map(Some)));
    for culprit in 1..30 {
        let broken = (culprit + 7) % 30;
        let seconds = |commit: usize| [0.05, if commit < culprit { 0.05 } else { 0.055 }];
        let regression = Regression::of(&machine.compare(&[seconds(29)], &USUAL)).unwrap();
        assert_eq!(regression.metric, Metric::Cpu);
        let judge = |&commit: &usize| {
            let found = |outcome: &Outcome| outcome.overall_by(outcome.of_cpu());
            let is_settled = |outcome: &Outcome| found(outcome).is_some_and(|it| regression.is_in(it).is_some());
            let outcome = machine.compare(&[seconds(commit)], &Goal { is_settled: &is_settled, least_s: 0.0, ..USUAL });
            Ok(found(&outcome).filter(|_| commit != broken).map(|it| regression.is_nearer(it)))
        };
        assert_eq!(narrow(&line, judge).unwrap(), (culprit - 1, culprit));
    }
}
