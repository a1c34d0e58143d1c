//! The result of a comparison.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::answer::{Findings, Outline};
use super::next;
use crate::analysis::changes::functions::Change;
use crate::analysis::statistics::{Speedup, Verdict, median};
use crate::error::Result;
use crate::experiment::compare::outcome::{self, FirstBad, Outcome, Row, Step};
use crate::model::execution::Usage;
use crate::model::notice::{Code, Notice};
use crate::model::style::{BestGain, Bytes, CpuGain, Gain, Percent, Seconds, Share, Term, Verbatim, WorstGain};
use crate::model::units::{Amount, Unit, clip, decimals, percent, significant};
use crate::report::document;
use crate::report::fields::{name, names};
use crate::report::wording::cells::Wording;
use crate::report::wording::codes::capitalised;
use crate::report::wording::verdict::{Headline, Improvement, Tone};
use crate::spec::Task;
use crate::spec::timing::{Compare, Metric};
use crate::store::run::Released;

#[derive(Serialize, Deserialize, JsonSchema)]
pub struct Fields {
    pub verdict: Term<Verdict>,
    #[serde(flatten)]
    interval: Option<Interval>,
    /// Old CPU time over new, whatever decides the verdict. Under a load tool that counts requests, for one request.
    cpu_speedup: Option<CpuGain>,
    /// What the verdict and `speedup` are about: `wall`, `cpu`, `memory` or `reported`.
    #[schemars(with = "String")]
    decided_by: Option<Metric>,
    /// The benchmark harness or load tool whose figures must decide.
    harness: Option<String>,
    /// With `bisect`.
    pub first_bad: Option<FirstBad>,
    /// Where the time came or went, the largest change first.
    pub changed: Option<Vec<Change>>,
    /// The files that differ between the sides.
    pub edits: Option<Verbatim<Vec<String>>>,
    /// The run that the old side comes from.
    pub baseline: Option<String>,
    /// The commit that `revision` named.
    pub old_commit: Option<String>,
    /// `faster` and `slower` need a change of at least this; `no_difference` needs the interval inside it.
    threshold_percent: Share,
    pairs: usize,
    /// About how many pairs would settle an inconclusive result.
    runs_needed: Option<usize>,
    /// Of the largest input's peak resident memory.
    memory_change_percent: Option<Percent>,
    /// What had to be the same on both sides.
    checked: Vec<String>,
    /// Why that does not show the answer to be the same.
    unchecked: Option<String>,
    difference: Option<String>,
    /// With the warning `different_workload`, like `new_command`.
    pub old_command: Option<String>,
    pub new_command: Option<String>,
    /// One row for each input, or for each benchmark of a harness.
    inputs: Vec<InputRow>,
    /// Each commit that `bisect` tried.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    bisection: Vec<Step>,
    instructions: Option<Instructions>,
}

#[derive(Serialize, Deserialize, JsonSchema)]
pub struct Interval {
    /// Old time over new. With several inputs, their geometric mean. Absent if the output differs.
    pub speedup: Gain,
    pub speedup_low: WorstGain,
    pub speedup_high: BestGain,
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
struct InputRow {
    input: String,
    verdict: Term<Verdict>,
    #[serde(flatten)]
    interval: Interval,
    /// A run's wall time. With the metric `cpu` its CPU time, and under a harness or a load tool one iteration's or request's.
    old_s: Seconds,
    new_s: Seconds,
    /// What `pattern` found. A time is in seconds.
    old_reported: Option<f64>,
    new_reported: Option<f64>,
    old_rss_bytes: Bytes,
    new_rss_bytes: Bytes,
}

#[derive(Serialize, Deserialize, JsonSchema)]
struct Instructions {
    old: Amount,
    new: Amount,
    change_percent: Percent,
}

fn row(outcome: &Outcome, Row { name, case, figures, speedup }: &Row<'_>) -> Option<InputRow> {
    let typical = |figure: fn(&(Usage, Usage)) -> f64| median(&case.pairs.iter().map(figure).collect::<Vec<_>>());
    let (found, has_pattern) = ((*speedup)?, outcome.metric == Metric::Reported && outcome.harness.is_none());
    let (worse, better) = found.typical(figures);
    let (old, new) = if outcome.higher_is_better { (better, worse) } else { (worse, better) };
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

pub fn analyse(run: &Released, task: &Compare) -> Result<Findings> {
    let outcome: Outcome = run.read_json(outcome::FILE)?;
    let (threshold, overall, verdict, pairs) =
        (outcome.threshold, outcome.overall(), outcome.verdict(), outcome.pairs());
    let (rows, cpu) = (if overall.is_some() { outcome.rows() } else { Vec::new() }, outcome.overall_by(Metric::Cpu));
    let cpu = cpu.filter(|_| overall.is_some());
    let inputs: Vec<InputRow> = rows.iter().filter_map(|it| row(&outcome, it)).collect();
    let open = rows.iter().filter_map(|row| row.speedup).filter(|it| it.verdict(threshold) == Verdict::Inconclusive);
    let largest = inputs.iter().max_by_key(|row| *row.old_rss_bytes);
    let (old_command, new_command) = outcome.workloads.clone().map(<(_, _)>::from).unzip();
    let fields = Fields {
        old_command,
        new_command,
        verdict: Term(verdict),
        interval: overall.map(Interval::from),
        cpu_speedup: cpu.map(|it| CpuGain(significant(it.estimate, 4))),
        decided_by: Some(outcome.metric),
        harness: outcome.harness.clone(),
        first_bad: outcome.first_bad.clone(),
        changed: Some(outcome.changed.clone()),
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
    };
    let is_clear = |it: &Speedup| matches!(it.verdict(threshold), Verdict::Faster | Verdict::Slower);
    let clear_cpu = cpu.filter(|it| verdict == Verdict::Inconclusive && outcome.metric == Metric::Wall && is_clear(it));
    let caveat = outcome.workloads.as_ref().map(|[old, new]| match old == new {
        true => "The two sides ran different workloads: a file that the command names has changed. ".into(),
        false => format!("The two sides ran different workloads: `{}` and `{}`. ", clip(old, 150), clip(new, 150)),
    });
    let mut findings = Findings::new(summary(&fields, &outcome, clear_cpu, &caveat.unwrap_or_default()), &fields);
    let again = |task, why| next::repeat(run, Task::Compare(task), why);
    let on_cpu = Compare { metric: Some(Metric::Cpu), ..task.clone() };
    findings.next.extend(clear_cpu.map(|_| again(on_cpu, "Let CPU time decide, which other work disturbs less.")));
    let settling = fields.runs_needed.filter(|&needed| needed <= 2000);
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
    Ok(findings)
}

impl Fields {
    fn improvement(&self) -> Improvement {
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
        ];
        let wording = Wording { improvement: self.improvement(), ..Wording::default() };
        Outline { headline: Some(self.headline(warnings)), outcome, wording, tables }
    }
}

fn interval_in_words(gain: Improvement, interval: &Interval, pairs: usize) -> String {
    format!("(95% interval {}, {pairs} pairs)", gain.interval(*interval.speedup_low, *interval.speedup_high))
}

fn summary(fields: &Fields, outcome: &Outcome, clear_cpu: Option<Speedup>, caveat: &str) -> String {
    let cache = outcome.cache.as_ref().map(|note| format!("{note} ")).unwrap_or_default();
    let Some(interval) = &fields.interval else {
        return match (&fields.difference, &fields.harness) {
            (None, _) if outcome.withheld.is_some() => {
                format!("Inconclusive: {} {cache}", outcome.withheld.as_deref().unwrap_or_default()).trim_end().into()
            }
            (Some(difference), _) => {
                format!("The new build gives another answer, so its speed means nothing. {caveat}{difference}")
            }
            (_, Some(harness)) if outcome.metric != Metric::Reported => {
                format!(
                    "Inconclusive: {harness} runs for about a fixed time, so only its own figure can tell. Give a `pattern` for it."
                )
            }
            _ => "Inconclusive: too few pairs were completed for an interval.".into(),
        };
    };
    let by = match (outcome.metric, &fields.harness) {
        (Metric::Wall, _) if outcome.is_per_request() => " for each request".into(),
        (Metric::Cpu, _) if outcome.is_per_request() => " in CPU time for each request".into(),
        (Metric::Wall, _) => String::new(),
        (Metric::Cpu, _) => " in CPU time".into(),
        (Metric::Memory, _) => " at the peak".into(),
        (Metric::Reported, Some(harness)) => format!(" by the figures of {harness}"),
        (Metric::Reported, None) => " in the reported figure".into(),
    };
    let gain = fields.improvement();
    let [better, worse] = gain.words();
    let figures = format!("{}{by} {}", gain.show(*interval.speedup), interval_in_words(gain, interval, fields.pairs));
    // Without a verdict, the middle of the interval would claim too much.
    let range = || {
        let [low, high] = [*interval.speedup_low, *interval.speedup_high].map(|ratio| gain.show(ratio));
        format!("between {low} and {high}{by} (95% interval, {} pairs)", fields.pairs)
    };
    let with = |verdict| fields.inputs.iter().filter(move |row| *row.verdict == verdict);
    let named = |verdict| {
        let names = with(verdict).map(|row| format!("{:?} ({})", row.input, gain.show(*row.interval.speedup)));
        clip(&names.collect::<Vec<_>>().join(", "), 300)
    };
    let is_partial = |verdict| with(verdict).count() < fields.inputs.len();
    let lead = match *fields.verdict {
        Verdict::Faster if fields.harness.is_some() && is_partial(Verdict::Faster) => {
            let open = Some(with(Verdict::Inconclusive).count()).filter(|&count| count > 0);
            let open = open.map(|count| format!(", with {count} inconclusive")).unwrap_or_default();
            format!("{} on {}{open}; overall {figures}.", capitalised(better), named(Verdict::Faster))
        }
        Verdict::Slower if fields.inputs.len() > 1 => {
            format!("{} on {}; overall {figures}.", capitalised(worse), named(Verdict::Slower))
        }
        Verdict::Faster | Verdict::Slower => format!("{figures}."),
        Verdict::Mixed => {
            format!("Mixed: {better} on {}, and {worse} on {}.", named(Verdict::Faster), named(Verdict::Slower))
        }
        Verdict::NoDifference => format!("No difference of {}% or more: {}.", fields.threshold_percent, range()),
        _ => format!("Inconclusive: {}; about {} pairs would settle it.", range(), fields.runs_needed.unwrap_or(0)),
    };
    let cpu = clear_cpu.map(|cpu| {
        let interval = interval_in_words(Improvement::Speed, &cpu.into(), fields.pairs);
        format!("In CPU time it is {} {interval}. ", Improvement::Speed.show(cpu.estimate))
    });
    let lead = match fields.unchecked.as_ref().filter(|_| *fields.verdict == Verdict::Faster) {
        Some(why) => {
            format!("{}, but its answer could not be checked. {why} Give `check`.", lead.trim_end_matches('.'))
        }
        None => lead,
    };
    let with_names = |check: &String| match &outcome.checked_files {
        Some(names) if check == "files" => format!("files ({names})"),
        _ => check.clone(),
    };
    let checked = fields.checked.iter().map(with_names).collect::<Vec<_>>().join(", ");
    format!("{lead} {caveat}{cache}{}{}Checked: {checked}.", cpu.unwrap_or_default(), cause(fields))
}

fn cause(fields: &Fields) -> String {
    let commit = fields.first_bad.as_ref().map(|bad| {
        let others = match bad.or_skipped.len() {
            0 => String::new(),
            count => format!(", or one of the {count} before it that could not be measured"),
        };
        format!("It came with {} ({:?}){others}. ", &bad.commit[..bad.commit.len().min(12)], clip(&bad.subject, 80))
    });
    let place = fields.changed.iter().flatten().next().map(|Change { function, old_s, new_s, .. }| {
        let [old, new] = [**old_s, **new_s].map(|it| if it > 0.0 { Unit::Seconds.show(it) } else { "nothing".into() });
        format!("`{}` went from {old} to {new}. ", clip(function, 100))
    });
    commit.into_iter().chain(place).collect()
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
