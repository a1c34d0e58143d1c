//! Runs both sides at once on one core. The scheduler then hands each the same moments of a noisy machine.

use super::comparison::{Comparison, Input};
use super::outcome::Outcome;
use super::side::{Side, Watched};
use crate::analysis::changes::schedule::cpu_times;
use crate::analysis::statistics::{FEWEST_PAIRS, all_beyond};
use crate::error::Result;
use crate::experiment::workload::went_well;
use crate::model::units::clip;
use crate::process::plan::Plan;
use crate::process::{cores, execute_whole};
use crate::spec::timing::{Metric, Schedule};
use crate::store::kinds;

/// So many run together for each further pair in turn, which may overrule them.
const FOR_EACH_IN_TURN: usize = 8;
/// A change of this size is soon clear in turn, where no shared cache can distort it.
const LARGE_CHANGE: f64 = 1.25;
/// A shorter run gets too few turns on the core for them to even out.
const SHORTEST_S: f64 = 0.02;

/// Whether the next pair is to run together.
pub fn is_next(outcome: &Outcome) -> bool {
    let [in_turn, together] = outcome.counts();
    let all = || outcome.cases.iter().map(|case| cpu_times(&case.pairs));
    let is_wanted = || match outcome.schedule {
        Schedule::InTurn => false,
        Schedule::Together => true,
        Schedule::Auto => {
            (outcome.may_use_cpu || outcome.metric == Metric::Cpu)
                && all().all(|times| times.iter().all(|&(old, new)| old.min(new) >= SHORTEST_S))
                && !all().any(|times| all_beyond(&times, LARGE_CHANGE))
        }
    };
    // The first show whether the program only computes, and whether the change is large.
    in_turn >= FEWEST_PAIRS + together / FOR_EACH_IN_TURN
        && outcome.kept_apart.is_none()
        && outcome.more_than_cpu().is_none()
        && !outcome.is_overruled()
        && is_wanted()
}

/// Something beyond its own view that the run, or its `prepare`, has used and that is not only read.
fn shared_by(side: &Side, run: &Watched) -> Option<String> {
    [&run.prepared, &run.accesses].into_iter().find_map(|accesses| {
        let written = accesses.written.iter().find(|it| side.view.is_outside(it) && !kinds::is_bytecode(it));
        let server = accesses.peers.first().map(|peer| format!("the server at {peer}"));
        accesses.claimed.first().cloned().or(server).or(written.map(|path| path.display().to_string()))
    })
}

impl Comparison {
    /// By the untimed runs. What is not known counts as a danger.
    pub fn danger_of_meeting(&self, inputs: &[Input]) -> Option<String> {
        let runs =
            inputs.iter().flat_map(|input| [&self.old, &self.new].into_iter().zip(input.first_runs.iter().flatten()));
        match runs.filter_map(|(side, run)| shared_by(side, run)).next() {
            _ if !matches!(self.outcome.metric, Metric::Wall | Metric::Cpu) => {
                Some("Only CPU time can be compared that way.".into())
            }
            _ if inputs.iter().any(|input| input.new.has_planned_end()) => {
                Some("The program has a load or a planned end.".into())
            }
            _ if !self.new.view.sandbox.can_watch || cores::present().is_none() => {
                Some("What the program uses cannot be watched here.".into())
            }
            shared => shared.map(|it| format!("They could meet over {}.", clip(&it, 150))),
        }
    }

    /// A pair that goes wrong may owe that to its company, so it is no verdict. The sides are kept apart from then on.
    pub fn run_together(&mut self, index: usize, input: &Input, is_old_first: bool) -> Result<()> {
        let (control, core) = (self.control.clone(), cores::present());
        let mut plans = [self.old.ready(&input.old, &control)?, self.new.ready(&input.new, &control)?]
            .map(|plan| Plan { core, timeout_s: 2.0 * plan.timeout_s, ..plan });
        plans.rotate_left(usize::from(!is_old_first));
        let mut both = std::thread::scope(|scope| {
            let running = plans.each_ref().map(|plan| scope.spawn(|| execute_whole(plan, &control)));
            running.map(|thread| thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)))
        });
        both.rotate_left(usize::from(!is_old_first));
        let [old, new] = both;
        let (old, new) = (old?, new?);
        let [printed_by_old, printed_by_new] = [(&self.old, &input.old, &old), (&self.new, &input.new, &new)]
            .map(|(side, plan, execution)| self.stdout_of(side, plan, execution));
        let is_as_usual =
            [printed_by_old, printed_by_new].iter().all(|it| input.expected.stdout_difference(it).is_none());
        if is_as_usual && went_well(&old, &self.old.workload) && went_well(&new, &self.new.workload) {
            self.outcome.cases[index].together.push((old.usage, new.usage));
        } else {
            self.outcome.kept_apart = Some("A side failed or printed something else when they did.".into());
        }
        Ok(())
    }
}
