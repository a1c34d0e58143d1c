//! The fields of a comparison's result.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::analysis::changes::functions::Change;
use crate::analysis::changes::next_targets::NextTarget;
use crate::analysis::changes::operations::OperationChange;
use crate::analysis::statistics::{Speedup, Verdict, median};
use crate::experiment::compare::outcome::{FirstBad, Outcome, Row, Step};
use crate::findings::answer::Outline;
use crate::model::execution::Usage;
use crate::model::notice::{Code, Notice};
use crate::model::style::{BestGain, Bytes, CpuGain, Gain, Percent, Seconds, Share, Term, Verbatim, WorstGain};
use crate::model::units::{Amount, decimals, percent, significant};
use crate::report::document;
use crate::report::fields::{name, names};
use crate::report::wording::cells::Wording;
use crate::report::wording::verdict::{Headline, Improvement, Tone};
use crate::spec::timing::{Compare, Metric, Schedule};

#[derive(Serialize, Deserialize, JsonSchema)]
pub struct Fields {
    pub verdict: Term<Verdict>,
    #[serde(flatten)]
    pub(super) interval: Option<Interval>,
    /// Old CPU time over new, whatever decides the verdict. Under a load tool that counts requests, for one request.
    pub(super) cpu_speedup: Option<CpuGain>,
    /// What the verdict and `speedup` are about: `wall`, `cpu`, `memory` or `reported`.
    #[schemars(with = "String")]
    pub(super) decided_by: Option<Metric>,
    /// `together` if the verdict rests on pairs that ran at once on one core, and otherwise `in_turn`.
    #[schemars(with = "String")]
    pub(super) schedule: Option<Term<Schedule>>,
    /// The benchmark harness or load tool whose figures must decide.
    pub(super) harness: Option<String>,
    /// With `bisect`.
    pub first_bad: Option<FirstBad>,
    /// Where the time came or went, the largest change first.
    pub changed: Option<Vec<Change>>,
    /// In Python and Node: how many queries, requests, Redis commands and child processes each side made.
    pub operations: Option<Vec<OperationChange>>,
    /// After `faster`: where the new side spends its time, as in a profile, and what is left to gain there.
    pub targets: Option<Vec<NextTarget>>,
    /// After `faster`: the gain over the benchmark's first baseline. Its earlier steps go by stored times, so it is rough.
    pub since_first_baseline: Option<SinceFirst>,
    /// The files that differ between the sides.
    pub edits: Option<Verbatim<Vec<String>>>,
    /// The run that the old side comes from.
    pub baseline: Option<String>,
    /// The commit that `revision` named.
    pub old_commit: Option<String>,
    /// `faster` and `slower` need a change of at least this; `no_difference` needs the interval inside it.
    pub(super) threshold_percent: Share,
    pub(super) pairs: usize,
    /// About how many pairs would settle an inconclusive result.
    pub(super) runs_needed: Option<usize>,
    /// Of the largest input's peak resident memory.
    pub(super) memory_change_percent: Option<Percent>,
    /// What had to be the same on both sides.
    pub(super) checked: Vec<String>,
    /// Why that does not show the answer to be the same.
    pub(super) unchecked: Option<String>,
    pub(super) difference: Option<String>,
    /// With the warning `different_workload`, like `new_command`.
    pub old_command: Option<String>,
    pub new_command: Option<String>,
    /// One row for each input, or for each benchmark of a harness.
    pub(super) inputs: Vec<InputRow>,
    /// Each commit that `bisect` tried.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(super) bisection: Vec<Step>,
    pub(super) instructions: Option<Instructions>,
}

#[derive(Serialize, Deserialize, JsonSchema)]
pub struct Interval {
    /// Old time over new. With several inputs, their geometric mean. Absent if the output differs.
    pub speedup: Gain,
    pub speedup_low: WorstGain,
    pub speedup_high: BestGain,
}

#[derive(Serialize, Deserialize, JsonSchema)]
pub struct SinceFirst {
    pub baseline: String,
    pub speedup: Gain,
}

impl From<Speedup> for Interval {
    fn from(found: Speedup) -> Self {
        Self {
            speedup: Gain(significant(found.estimate, 4)),
            speedup_low: WorstGain(significant(found.low, 4)),
            speedup_high: BestGain(significant(found.high, 4)),
        }
    }
}

#[derive(Serialize, Deserialize, JsonSchema)]
pub struct InputRow {
    pub(super) input: String,
    pub(super) verdict: Term<Verdict>,
    #[serde(flatten)]
    pub(super) interval: Interval,
    /// A run's wall time. With the metric `cpu` its CPU time, and under a harness or a load tool one iteration's or request's.
    pub(super) old_s: Seconds,
    pub(super) new_s: Seconds,
    /// What `pattern` found. A time is in seconds.
    pub(super) old_reported: Option<f64>,
    pub(super) new_reported: Option<f64>,
    pub(super) old_rss_bytes: Bytes,
    pub(super) new_rss_bytes: Bytes,
}

#[derive(Serialize, Deserialize, JsonSchema)]
pub struct Instructions {
    old: Amount,
    new: Amount,
    change_percent: Percent,
}

fn row(outcome: &Outcome, row @ Row { name, case, speedup, .. }: &Row<'_>) -> Option<InputRow> {
    let typical = |figure: fn(&(Usage, Usage)) -> f64| median(&case.pairs.iter().map(figure).collect::<Vec<_>>());
    let (found, has_pattern) = ((*speedup)?, outcome.metric == Metric::Reported && outcome.harness.is_none());
    let [old, new] = outcome.typical(row)?;
    let is_time = !has_pattern && outcome.metric != Metric::Memory;
    let (old_s, new_s) = if is_time { (old, new) } else { (typical(|it| it.0.wall_s), typical(|it| it.1.wall_s)) };
    Some(InputRow {
        input: name.clone(),
        verdict: Term(found.verdict(outcome.threshold)),
        interval: found.into(),
        old_s: Seconds(significant(old_s, 4)),
        new_s: Seconds(significant(new_s, 4)),
        old_reported: has_pattern.then(|| significant(old, 4)),
        new_reported: has_pattern.then(|| significant(new, 4)),
        old_rss_bytes: Bytes(typical(|pair| pair.0.peak_rss_bytes as f64) as u64),
        new_rss_bytes: Bytes(typical(|pair| pair.1.peak_rss_bytes as f64) as u64),
    })
}

impl Fields {
    pub(super) fn of(outcome: &Outcome, task: &Compare) -> Self {
        let (threshold, overall, verdict, pairs) =
            (outcome.threshold, outcome.overall(), outcome.verdict(), outcome.pairs());
        let (rows, cpu) =
            (if overall.is_some() { outcome.rows() } else { Vec::new() }, outcome.overall_by(outcome.of_cpu()));
        let cpu = cpu.filter(|_| overall.is_some());
        let inputs: Vec<InputRow> = rows.iter().filter_map(|it| row(outcome, it)).collect();
        let open =
            rows.iter().filter_map(|row| row.speedup).filter(|it| it.verdict(threshold) == Verdict::Inconclusive);
        let largest = inputs.iter().max_by_key(|row| *row.old_rss_bytes);
        let (old_command, new_command) = outcome.workloads.clone().map(<(_, _)>::from).unzip();
        Self {
            old_command,
            new_command,
            verdict: Term(verdict),
            interval: overall.map(Interval::from),
            cpu_speedup: cpu.map(|it| CpuGain(significant(it.estimate, 4))),
            decided_by: Some(outcome.basis().metric),
            schedule: Some(Term(if outcome.basis().is_together { Schedule::Together } else { Schedule::InTurn })),
            targets: Some(outcome.targets.clone()).filter(|it| verdict == Verdict::Faster && !it.is_empty()),
            since_first_baseline: None,
            harness: outcome.harness.clone(),
            first_bad: outcome.first_bad.clone(),
            changed: Some(outcome.changed.clone()),
            operations: Some(outcome.operations.clone()).filter(|it| !it.is_empty()),
            edits: outcome.edits.clone().map(Verbatim),
            baseline: Some(task.baseline.clone()).filter(|id| !id.is_empty()),
            old_commit: outcome.commit.clone(),
            threshold_percent: Share(decimals(100.0 * threshold, 2)),
            pairs,
            runs_needed: open
                .map(|it| it.pairs_to_settle(pairs, threshold))
                .max()
                .filter(|_| verdict == Verdict::Inconclusive),
            memory_change_percent: largest
                .map(|row| (*row.old_rss_bytes as f64, *row.new_rss_bytes as f64))
                .map(|(old, new)| Percent(decimals(percent(new - old, old), 1))),
            checked: outcome.checked.clone(),
            unchecked: outcome.unchecked.clone().filter(|_| overall.is_some()),
            difference: outcome.difference.clone(),
            instructions: outcome.instructions.map(|(old, new)| Instructions {
                old: Amount(old),
                new: Amount(new),
                change_percent: Percent(percent(new - old, old)),
            }),
            inputs,
            bisection: outcome.steps.clone(),
        }
    }

    pub(super) fn improvement(&self) -> Improvement {
        match self.decided_by {
            Some(Metric::Memory) => Improvement::Memory,
            Some(Metric::Reported) if self.harness.is_none() => Improvement::Figure,
            _ => Improvement::Speed,
        }
    }

    fn headline(&self, warnings: &[Notice]) -> Headline {
        let (gain, ratio) = (self.improvement(), self.interval.as_ref().map_or(1.0, |interval| *interval.speedup));
        let [better, worse] = gain.words();
        let clock = if self.decided_by == Some(Metric::Cpu) { " in CPU time" } else { "" };
        let (text, tone) = match *self.verdict {
            Verdict::Faster if self.unchecked.is_some() => (format!("{better}, with its answer unchecked"), Tone::Warn),
            Verdict::Faster if ratio > 1.0 => (gain.show(ratio) + clock, Tone::Good),
            Verdict::Slower if ratio < 1.0 => (gain.show(ratio) + clock, Tone::Bad),
            // The mean over several inputs points the other way.
            Verdict::Faster => (format!("{better} in part"), Tone::Good),
            Verdict::Slower => (format!("{worse} in part"), Tone::Bad),
            Verdict::Mixed => (format!("partly {better}, partly {worse}"), Tone::Bad),
            Verdict::OutputDiffers => ("the output differs".into(), Tone::Bad),
            Verdict::NoDifference => ("no difference".into(), Tone::Plain),
            Verdict::Inconclusive => ("inconclusive".into(), Tone::Warn),
        };
        match warnings.iter().any(|warning| warning.code == Code::DifferentWorkload) {
            true => Headline::new(text + ", on a different workload", Tone::Warn),
            false => Headline::new(text, tone),
        }
    }

    pub fn outline(&self, warnings: &[Notice]) -> Outline {
        let outcome = match *self.verdict {
            Verdict::Slower | Verdict::Mixed | Verdict::OutputDiffers => document::Outcome::FoundFaults,
            Verdict::Faster if self.unchecked.is_some() => document::Outcome::Inconclusive,
            Verdict::Inconclusive => document::Outcome::Inconclusive,
            Verdict::Faster | Verdict::NoDifference => document::Outcome::Done,
        };
        let inputs = names!(InputRow: input, old_s, new_s, old_reported, new_reported, interval.speedup, verdict);
        let tables = vec![
            (name!(Self, first_bad), names!(FirstBad: commit, subject, speedup)),
            (name!(Self, inputs), inputs),
            (name!(Self, changed), Vec::new()),
            (name!(Self, targets), names!(NextTarget: function, file, line, percent, max_speedup)),
        ];
        let wording = Wording { improvement: self.improvement(), ..Wording::default() };
        Outline { headline: Some(self.headline(warnings)), outcome, wording, tables }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_headline_says_which_way_and_how_far() {
        let elsewhere = [Code::DifferentWorkload.says("")];
        for (verdict, speedup, decided_by, warnings, text, tone) in [
            ("slower", 0.162, "wall", &[][..], "6.17× slower", Tone::Bad),
            ("slower", 1.4, "wall", &[], "Slower in part", Tone::Bad),
            ("faster", 2.0, "memory", &[], "2× less memory", Tone::Good),
            ("faster", 4.0, "wall", &elsewhere, "4× faster, on a different workload", Tone::Warn),
            ("inconclusive", 1.3, "wall", &[], "Inconclusive", Tone::Warn),
        ] {
            let saved = serde_json::json!({
                "verdict": verdict, "speedup": speedup, "speedup_low": 0.1, "speedup_high": 5, "decided_by": decided_by,
                "threshold_percent": 2, "pairs": 8, "checked": [], "inputs": [],
            });
            assert_eq!(Fields::deserialize(saved).unwrap().headline(warnings), Headline::new(text, tone));
        }
    }
}
