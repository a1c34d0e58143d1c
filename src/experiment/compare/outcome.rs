//! What a comparison saves: its raw pairs, how the answers compared, and what explains the change.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::analysis::changes::functions::Change;
use crate::analysis::statistics::{self, ERROR_RATE_PER_LOOK, Speedup, Verdict};
use crate::model::execution::Usage;
use crate::model::style::{Gain, Verbatim};
use crate::spec::timing::Metric;

pub const FILE: &str = "pairs.json";
/// The call trees of both sides, if they were profiled.
pub const STACKS: &str = "stacks.json";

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
    pub first_bad: Option<FirstBad>,
    pub steps: Vec<Step>,
}

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Case {
    pub input: String,
    /// Old, new.
    pub pairs: Vec<(Usage, Usage)>,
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

    fn figures_by(&self, metric: Metric) -> Vec<(String, Vec<(f64, f64)>)> {
        let figures = match metric {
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
        (self.cases, self.difference) = (inputs.map(|input| Case { input, ..Case::default() }).collect(), None);
    }

    pub fn is_per_request(&self) -> bool {
        self.cases.iter().flat_map(|case| &case.requests).any(|(old, _)| *old > 1.0)
    }

    /// They share the error rate.
    pub fn rows_by(&self, metric: Metric) -> Vec<Row<'_>> {
        let all: Vec<_> =
            self.cases.iter().flat_map(|case| case.figures_by(metric).into_iter().map(move |it| (case, it))).collect();
        let (error_rate, is_gain) =
            (ERROR_RATE_PER_LOOK / all.len() as f64, metric == Metric::Reported && self.higher_is_better);
        let row = |(case, (name, figures)): (_, (String, Vec<(f64, f64)>))| {
            let costs: Vec<_> =
                figures.iter().map(|&(old, new)| if is_gain { (new, old) } else { (old, new) }).collect();
            Row { name, case, figures, speedup: statistics::speedup(&costs, error_rate) }
        };
        all.into_iter().map(row).collect()
    }

    pub fn rows(&self) -> Vec<Row<'_>> {
        self.rows_by(self.metric)
    }

    /// The geometric mean over the rows.
    pub fn overall_by(&self, metric: Metric) -> Option<Speedup> {
        let all: Vec<Speedup> = self.rows_by(metric).iter().map(|row| row.speedup).collect::<Option<_>>()?;
        let mean = |part: fn(&Speedup) -> f64| {
            statistics::mean(&all.iter().map(|speedup| part(speedup).ln()).collect::<Vec<_>>()).exp()
        };
        let overall = Speedup { estimate: mean(|s| s.estimate), low: mean(|s| s.low), high: mean(|s| s.high) };
        (self.difference.is_none() && !all.is_empty()).then_some(overall)
    }

    pub fn overall(&self) -> Option<Speedup> {
        self.overall_by(self.metric).filter(|_| !self.is_blind() && self.withheld.is_none())
    }

    pub fn is_blind(&self) -> bool {
        self.harness.is_some() && self.metric != Metric::Reported
    }

    pub fn pairs(&self) -> usize {
        self.cases.iter().map(|case| case.pairs.len()).min().unwrap_or(0)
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
