//! The result of a comparison, and the calls that follow from it.

mod result;
mod summary;

use super::answer::Findings;
use super::next;
use crate::analysis::statistics::{Speedup, Verdict};
use crate::error::Result;
use crate::experiment::baseline::{TIMINGS, Timings};
use crate::experiment::compare::outcome::{self, Outcome};
use crate::model::execution::Usage;
use crate::model::notice::NextCall;
use crate::model::style::Gain;
use crate::model::units::significant;
use crate::spec::timing::{Baseline, Compare, Metric};
use crate::spec::{Spec, Task};
use crate::store::Store;
use crate::store::run::{Released, Run};
use result::SinceFirst;
pub use result::{Fields, Interval};
use summary::{MOST_PAIRS, summary};

pub fn analyse(store: &Store, run: &Released, task: &Compare) -> Result<Findings> {
    let outcome: Outcome = run.read_json(outcome::FILE)?;
    let (mut fields, verdict) = (Fields::of(&outcome, task), outcome.verdict());
    let baseline = task.revision.is_none().then(|| store.find_run("baseline", &task.baseline).ok()).flatten();
    let is_gain_in_time = verdict == Verdict::Faster && matches!(outcome.metric, Metric::Wall | Metric::Cpu);
    let gain = outcome.overall().filter(|_| is_gain_in_time && outcome.workloads.is_none());
    fields.since_first_baseline = baseline.as_ref().zip(gain).and_then(|(it, gain)| since_first(store, it, gain));

    let is_clear = |it: &Speedup| matches!(it.verdict(outcome.threshold), Verdict::Faster | Verdict::Slower);
    let is_wall_unclear = verdict == Verdict::Inconclusive && outcome.basis().metric == Metric::Wall;
    let clear_cpu = outcome.overall().and(outcome.overall_by(Metric::Cpu)).filter(|it| is_wall_unclear && is_clear(it));
    let mut findings = Findings::new(summary(&fields, &outcome, clear_cpu), &fields);
    let again = |task, why| next::repeat(run, Task::Compare(task), why);
    let on_cpu = Compare { metric: Some(Metric::Cpu), ..task.clone() };
    findings.next.extend(clear_cpu.map(|_| again(on_cpu, "Let CPU time decide, which other work disturbs less.")));
    let settling = fields.runs_needed.filter(|&needed| needed <= MOST_PAIRS);
    findings.next.extend(
        settling.map(|it| again(Compare { runs: Some(it.max(12)), ..task.clone() }, "Run enough pairs to settle it.")),
    );
    if outcome.is_blind() {
        let reported = Compare { metric: Some(Metric::Reported), ..task.clone() };
        findings.next.push(again(reported, "Compare the figure that the harness prints.").needing("pattern"));
    }
    if task.revision.is_some() && !task.bisect && verdict == Verdict::Slower {
        findings.next.push(again(Compare { bisect: true, ..task.clone() }, "Find the first commit that is slower."));
    }
    if verdict == Verdict::Faster && outcome.metric != Metric::Memory {
        findings.next.extend(going_on(run, task, baseline.as_ref()));
    }
    Ok(findings)
}

/// The times of two baselines were taken at different moments, so this is an estimate and no proof.
fn since_first(store: &Store, baseline: &Run, gain: Speedup) -> Option<SinceFirst> {
    let seconds = |run: &Run| {
        let timings: Timings = run.released()?.read_json(TIMINGS).ok()?;
        Some(timings.cases.last()?.median_of(Usage::unqueued_s)).filter(|&it| it > 0.0)
    };
    let work = |run: &Run| {
        let spec = run.spec.at_last_value();
        (run.record.name.clone(), spec.command, spec.run.env, spec.run.stdin_file)
    };
    let is_alike = |run: &Run| matches!(run.spec.task, Task::Baseline(_)) && work(run) == work(baseline);
    let (first, first_s) = store.runs().filter(is_alike).filter_map(|it| seconds(&it).map(|s| (it, s))).last()?;
    let speedup = Gain(significant(gain.estimate * first_s / seconds(baseline)?, 3));
    Some(SinceFirst { baseline: first.id().into(), speedup })
}

/// The calls that start the next round, on the new side's command.
fn going_on(run: &Run, task: &Compare, baseline: Option<&Run>) -> Vec<NextCall> {
    let (mut new, mut kept) = (run.spec.clone(), Baseline::default());
    if let Some(Run { spec: Spec { task: Task::Baseline(old), command, run: given, .. }, .. }) = baseline {
        (new.command, new.run) = (run.spec.command.clone().or(command.clone()), run.spec.run.or(given));
        kept = Baseline { estimate: Default::default(), ..old.clone() };
    }
    new.labels.name = Some(run.record.name.clone());
    kept.prepare = task.prepare.clone().or(kept.prepare);
    // Its secrets are those of the call that gave the command.
    let origin = baseline.filter(|_| run.spec.command.is_none()).unwrap_or(run);
    let call = |task, why| next::on_command_of(origin, &new, task, why);
    let profile =
        kept.values.is_empty().then(|| call(Task::CpuSampler(Default::default()), "Get advice on what is left."));
    let keep = call(Task::Baseline(kept), "Keep this version, so that the next change is set against it.");
    profile.flatten().into_iter().chain(keep).collect()
}
