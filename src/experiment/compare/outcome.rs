//! What a comparison saves: its raw pairs, how the answers compared, and what explains the change.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::analysis::changes::functions::Change;
use crate::analysis::changes::next_targets::NextTarget;
use crate::analysis::changes::operations::OperationChange;
use crate::analysis::changes::schedule;
use crate::analysis::statistics::{self, ERROR_RATE_PER_LOOK, FEWEST_PAIRS, Speedup, USUAL_LOOK, Verdict, typical_at};
use crate::model::execution::Usage;
use crate::model::style::{Gain, Verbatim};
use crate::model::units::significant;
use crate::spec::timing::{Metric, Schedule};

pub const FILE: &str = "pairs.json";
/// The call trees of both sides, if they were profiled.
pub const STACKS: &str = "stacks.json";
/// No usual look has spent any of the error rate yet. Pairs in turn leave it unspent all the same, as their noise can
/// pass the threshold, and equal programs would be called different that often.
const ERROR_RATE_OF_FEW_TOGETHER: f64 = 0.025;

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Outcome {
    pub cases: Vec<Case>,
    /// How the new build's answer differs.
    pub difference: Option<String>,
    /// What was compared.
    pub checked: Vec<String>,
    /// The names of the files among that.
    pub checked_files: Option<String>,
    /// Why that does not show the answer to be the same.
    pub unchecked: Option<String>,
    /// Why the times, though they differ, give no verdict.
    pub withheld: Option<String>,
    /// What a cache does to the times.
    pub cache: Option<String>,
    /// Old, new.
    pub instructions: Option<(f64, f64)>,
    /// The smallest change that counts, as a fraction.
    pub threshold: f64,
    /// The old command and the new, if they give the program different work.
    pub workloads: Option<[String; 2]>,
    pub metric: Metric,
    pub higher_is_better: bool,
    /// The harness whose figures decide. With the metric `wall`, one whose figures cannot be read, so that nothing does.
    pub harness: Option<String>,
    /// The old side's commit, with `revision`.
    pub commit: Option<String>,
    pub edits: Option<Vec<String>>,
    pub changed: Vec<Change>,
    pub operations: Vec<OperationChange>,
    /// Of the new side.
    pub targets: Vec<NextTarget>,
    /// No metric was asked for, so CPU time may stand in for wall time.
    pub may_use_cpu: bool,
    /// As it was asked for.
    pub schedule: Schedule,
    /// Why the two sides may not run at once, or why that would tell nothing.
    pub kept_apart: Option<String>,
    pub first_bad: Option<FirstBad>,
    pub steps: Vec<Step>,
}

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Case {
    pub input: String,
    /// Old and new, run in turn.
    pub pairs: Vec<(Usage, Usage)>,
    /// Those that ran at once, on one core.
    pub together: Vec<(Usage, Usage)>,
    pub figures: Vec<Figures>,
    /// How many each run of a pair made, if a load tool says.
    pub requests: Vec<(f64, f64)>,
}

/// What both sides printed for one benchmark. The name is empty for a `pattern`.
#[derive(Serialize, Deserialize)]
pub struct Figures {
    pub name: String,
    pub pairs: Vec<(f64, f64)>,
}

#[derive(Clone, Serialize, Deserialize, JsonSchema)]
pub struct FirstBad {
    /// `uncommitted` if the working tree's own edits are to blame.
    pub commit: Verbatim,
    pub subject: String,
    /// Of the commit against the one before it.
    pub speedup: Gain,
    /// The commits just before it that could not be measured. Any of them may be the one instead.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub or_skipped: Vec<String>,
}

#[derive(Clone, Serialize, Deserialize, JsonSchema)]
pub struct Step {
    pub commit: Verbatim,
    /// `good`, `bad`, or why it was skipped.
    pub found: String,
    /// Against `revision`.
    pub speedup: Option<Gain>,
}

/// The figures that a verdict rests on.
#[derive(Clone, Copy, PartialEq)]
pub struct Basis {
    pub metric: Metric,
    pub is_together: bool,
}

impl From<Metric> for Basis {
    fn from(metric: Metric) -> Self {
        Self { metric, is_together: false }
    }
}

/// One thing that gets a verdict: an input, or a benchmark on an input.
pub struct Row<'a> {
    pub name: String,
    pub case: &'a Case,
    /// Old, new.
    pub figures: Vec<(f64, f64)>,
    pub speedup: Option<Speedup>,
}

impl Case {
    pub fn walls(&self) -> Vec<(f64, f64)> {
        self.pairs.iter().map(|(old, new)| (old.wall_s, new.wall_s)).collect()
    }

    /// For one run, or for one request where a load tool counts them.
    pub fn costs(&self, of: fn(&Usage) -> f64) -> Vec<(f64, f64)> {
        let requests = self.requests.iter().chain(std::iter::repeat(&(1.0, 1.0)));
        self.pairs.iter().zip(requests).map(|((old, new), counts)| (of(old) / counts.0, of(new) / counts.1)).collect()
    }

    fn figures_by(&self, Basis { metric, is_together }: Basis) -> Vec<(String, Vec<(f64, f64)>)> {
        let figures = match metric {
            _ if is_together => schedule::cpu_times(&self.together),
            Metric::Wall => self.costs(|usage| usage.wall_s),
            Metric::Cpu => self.costs(Usage::cpu_s),
            Metric::Memory => {
                self.pairs.iter().map(|(old, new)| (old.peak_rss_bytes as f64, new.peak_rss_bytes as f64)).collect()
            }
            Metric::Reported => {
                let named = |it: &Figures| [&*self.input, &it.name].join(" ").trim().to_owned();
                return self.figures.iter().map(|it| (named(it), it.pairs.clone())).collect();
            }
        };
        vec![(self.input.clone(), figures)]
    }
}

impl Outcome {
    /// Forgets all that was measured.
    pub fn start(&mut self, inputs: impl Iterator<Item = String>) {
        self.kept_apart = None;
        (self.cases, self.difference) = (inputs.map(|input| Case { input, ..Case::default() }).collect(), None);
    }

    pub fn is_per_request(&self) -> bool {
        self.cases.iter().flat_map(|case| &case.requests).any(|(old, _)| *old > 1.0)
    }

    /// Why CPU time is not all of what the user waits for, if it is not.
    pub fn more_than_cpu(&self) -> Option<&'static str> {
        self.cases.iter().find_map(|case| schedule::more_than_cpu(&case.pairs))
    }

    /// Whether the pairs in turn show that running together changes the programs' speeds.
    pub fn is_overruled(&self) -> bool {
        self.cases.iter().any(|case| schedule::disagree(&case.pairs, &case.together))
    }

    /// The steadiest figures of CPU time.
    pub fn of_cpu(&self) -> Basis {
        let are_enough = self.cases.iter().all(|case| case.together.len() >= FEWEST_PAIRS);
        let is_valid = || self.kept_apart.is_none() && self.more_than_cpu().is_none() && !self.is_overruled();
        Basis { metric: Metric::Cpu, is_together: are_enough && !self.cases.is_empty() && is_valid() }
    }

    pub fn basis(&self) -> Basis {
        let (asked, cpu) = (Basis::from(self.metric), self.of_cpu());
        let is_clear = |basis: Basis| {
            let is_clear = |row: &Row<'_>| row.speedup.is_some_and(|it| it.is_settled(&row.figures, self.threshold));
            self.rows_by(basis).iter().all(is_clear)
        };
        let is_only_crowded = || {
            self.may_use_cpu
                && self.metric == Metric::Wall
                && self.more_than_cpu().is_none()
                && self.cases.iter().any(|case| schedule::is_crowded(&case.pairs))
        };
        if cpu.is_together || (is_only_crowded() && !is_clear(asked)) { cpu } else { asked }
    }

    /// They share the error rate.
    pub fn rows_by(&self, basis: impl Into<Basis>) -> Vec<Row<'_>> {
        let basis @ Basis { metric, .. } = basis.into();
        let all: Vec<_> =
            self.cases.iter().flat_map(|case| case.figures_by(basis).into_iter().map(move |it| (case, it))).collect();
        let is_before_the_looks = basis.is_together && self.counts()[1] < USUAL_LOOK;
        let error_rate = if is_before_the_looks { ERROR_RATE_OF_FEW_TOGETHER } else { ERROR_RATE_PER_LOOK };
        let (error_rate, is_gain) =
            (error_rate / all.len() as f64, metric == Metric::Reported && self.higher_is_better);
        let row = |(case, (name, figures)): (_, (String, Vec<(f64, f64)>))| {
            let costs: Vec<_> =
                figures.iter().map(|&(old, new)| if is_gain { (new, old) } else { (old, new) }).collect();
            Row { name, case, figures, speedup: statistics::speedup(&costs, error_rate) }
        };
        all.into_iter().map(row).collect()
    }

    pub fn rows(&self) -> Vec<Row<'_>> {
        self.rows_by(self.basis())
    }

    /// The old and the new side's figure, in the ratio of the row's speed-up.
    pub fn typical(&self, row: &Row<'_>) -> Option<[f64; 2]> {
        let [worse, better] = typical_at(row.speedup?.estimate, &row.figures);
        Some(if self.higher_is_better { [better, worse] } else { [worse, better] }.map(|it| significant(it, 4)))
    }

    /// The geometric mean over the rows.
    pub fn overall_by(&self, basis: impl Into<Basis>) -> Option<Speedup> {
        let all: Vec<Speedup> = self.rows_by(basis).iter().map(|row| row.speedup).collect::<Option<_>>()?;
        let mean = |part: fn(&Speedup) -> f64| {
            statistics::mean(&all.iter().map(|speedup| part(speedup).ln()).collect::<Vec<_>>()).exp()
        };
        let overall = Speedup { estimate: mean(|s| s.estimate), low: mean(|s| s.low), high: mean(|s| s.high) };
        (self.difference.is_none() && !all.is_empty()).then_some(overall)
    }

    pub fn overall(&self) -> Option<Speedup> {
        self.overall_by(self.basis()).filter(|_| !self.is_blind() && self.withheld.is_none())
    }

    pub fn is_blind(&self) -> bool {
        self.harness.is_some() && self.metric != Metric::Reported
    }

    /// In turn, and together.
    pub fn counts(&self) -> [usize; 2] {
        let least = |count: fn(&Case) -> usize| self.cases.iter().map(count).min().unwrap_or(0);
        [least(|case| case.pairs.len()), least(|case| case.together.len())]
    }

    /// Those that the verdict rests on.
    pub fn pairs(&self) -> usize {
        self.counts()[usize::from(self.of_cpu().is_together)]
    }

    pub fn verdict(&self) -> Verdict {
        let verdicts: Vec<Verdict> =
            self.rows().iter().filter_map(|row| Some(row.speedup?.verdict(self.threshold))).collect();
        let has = |verdict| verdicts.contains(&verdict);
        match () {
            _ if self.difference.is_some() => Verdict::OutputDiffers,
            _ if self.overall().is_none() => Verdict::Inconclusive,
            _ if has(Verdict::Faster) && has(Verdict::Slower) => Verdict::Mixed,
            _ if has(Verdict::Slower) => Verdict::Slower,
            // A change seldom touches all of a harness's benchmarks, and the others seldom settle.
            _ if has(Verdict::Faster) && self.harness.is_some() => Verdict::Faster,
            _ if has(Verdict::Inconclusive) => Verdict::Inconclusive,
            _ if has(Verdict::Faster) => Verdict::Faster,
            _ => Verdict::NoDifference,
        }
    }
}
