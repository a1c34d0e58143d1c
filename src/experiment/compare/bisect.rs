//! Finds the first commit that is slower.

use super::comparison::Comparison;
use super::outcome::{Basis, FirstBad, Outcome, Step};
use super::pairs::Goal;
use super::side::{Side, SideMaker};
use super::views::versions::Versions;
use crate::analysis::statistics::{Speedup, Verdict};
use crate::error::{Error, Result};
use crate::model::style::{Gain, Verbatim};
use crate::model::units::{Unit, clip, significant};
use crate::process::plan::Plan;
use crate::spec::timing::Metric;
use crate::store::git::{Commit, Repository};
use crate::store::run::Run;

/// A step that stays unclear may take this many budgets.
pub const PATIENCE: f64 = 3.0;

pub struct Bisection<'a> {
    pub run: &'a mut Run,
    pub versions: &'a Versions,
    pub prepare: Option<&'a Plan>,
    /// With `revision` as its old side. Its new side is replaced by each commit in turn.
    pub comparison: &'a mut Comparison,
    pub steps: Vec<Step>,
}

/// The row that slowed down the most, by the steadiest metric that shows it.
#[derive(Clone)]
pub struct Regression {
    pub metric: Metric,
    row: String,
    speedup: f64,
}

impl Regression {
    pub fn of(outcome: &Outcome) -> Option<Self> {
        let worst = |basis @ Basis { metric, .. }| {
            let rows = outcome.rows_by(basis).into_iter().filter_map(|row| Some((row.speedup?, row.name)));
            let slower = rows.filter(|(speedup, _)| speedup.verdict(outcome.threshold) == Verdict::Slower);
            slower
                .map(|(it, row)| Self { metric, row, speedup: it.estimate })
                .min_by(|a, b| a.speedup.total_cmp(&b.speedup))
        };
        let asked = worst(outcome.basis())?;
        let is_as_large = |cpu: &Self| asked.metric == Metric::Wall && cpu.speedup.ln() < 0.7 * asked.speedup.ln();
        worst(outcome.of_cpu()).filter(is_as_large).or(Some(asked))
    }

    fn measured(&self, outcome: &Outcome) -> Option<Speedup> {
        let basis = if self.metric == Metric::Cpu { outcome.of_cpu() } else { self.metric.into() };
        outcome.rows_by(basis).into_iter().find(|row| row.name == self.row)?.speedup
    }

    /// Whether `found` is nearer to the regression than to no change.
    pub fn is_nearer(&self, found: Speedup) -> bool {
        found.estimate < self.speedup.sqrt()
    }

    /// Whether `found` has most of the regression. `None` while that is unclear.
    pub fn is_in(&self, found: Speedup) -> Option<bool> {
        // A commit is judged by the far side of its interval, with some room for the error in the whole.
        let part = |fraction: f64| self.speedup.powf(fraction);
        match self.is_nearer(found) {
            true => (found.high < part(0.15)).then_some(true),
            false => (found.low > part(0.7)).then_some(false),
        }
    }
}

/// `Err` is why a commit cannot be measured.
type Tried<T> = std::result::Result<T, String>;

impl Bisection<'_> {
    /// `None` is the working tree.
    fn side(&self, name: &'static str, commit: Option<&Commit>) -> Result<Tried<Side>> {
        let (Comparison { store, control, given, old, .. }, versions) = (&*self.comparison, self.versions);
        let maker = SideMaker { store, run: self.run, control, prepare: self.prepare };
        let version =
            commit.map_or_else(|| versions.working_tree(), |it| versions.commit(store, &it.id).map(|it| it.0));
        match version.and_then(|version| maker.make(name, (versions, version), given, Some(old))) {
            Err(Error::BuildFailed { .. }) => Ok(Err("does not build".into())),
            Err(Error::Argument { problem, .. }) => Ok(Err(clip(&problem, 80))),
            other => other.map(Ok),
        }
    }

    fn time(&mut self, regression: &Regression, is_settled: &dyn Fn(Speedup) -> bool) -> Result<Tried<Speedup>> {
        let comparison = &mut *self.comparison;
        let mut warmed = comparison.warm_up(self.run)?;
        let is_settled = |outcome: &Outcome| regression.measured(outcome).is_none_or(is_settled);
        let goal =
            Goal { pairs: None, budget_s: PATIENCE * comparison.task.budget(), least_s: 0.0, is_settled: &is_settled };
        if warmed.goes_on {
            comparison.run_pairs(self.run, &mut warmed.inputs, &goal)?;
        }
        let found = regression.measured(&comparison.outcome).filter(|_| comparison.outcome.difference.is_none());
        Ok(found.ok_or("fails or gives another answer".into()))
    }

    /// Whether the commit has the regression.
    fn judge(&mut self, commit: &Commit, regression: &Regression) -> Result<Option<bool>> {
        let found = match self.side("new", Some(commit))? {
            Ok(side) => {
                self.comparison.new = side;
                self.time(regression, &|found| regression.is_in(found).is_some())?
            }
            Err(why) => Err(why),
        };
        let is_bad = found.as_ref().map(|found| regression.is_nearer(*found));
        self.steps.push(Step {
            commit: Verbatim(commit.short_id().into()),
            found: is_bad
                .map_or_else(|why| format!("skipped: {why}"), |is_bad| if is_bad { "bad" } else { "good" }.into()),
            speedup: found.as_ref().ok().map(|found| Gain(significant(found.estimate, 3))),
        });
        Ok(is_bad.ok())
    }

    /// Sets `after` against `before`, and leaves the old side as it was.
    fn confirm(
        &mut self,
        before: Option<&Commit>,
        after: Option<&Commit>,
        regression: &Regression,
    ) -> Result<Option<Speedup>> {
        let (Ok(before), Ok(after)) = (self.side("old", before)?, self.side("new", after)?) else { return Ok(None) };
        let (first, threshold) =
            (std::mem::replace(&mut self.comparison.old, before), self.comparison.outcome.threshold);
        self.comparison.new = after;
        let is_slower = |found: Speedup| found.verdict(threshold) == Verdict::Slower;
        let is_settled = |found: Speedup| {
            is_slower(found)
                || found.verdict(threshold) != Verdict::Inconclusive
                || found.low > regression.speedup.powf(0.3)
        };
        let found = self.time(regression, &is_settled)?;
        self.comparison.old = first;
        // Slower by a trifle is not what was looked for.
        Ok(found.ok().filter(|&found| is_slower(found) && found.estimate < regression.speedup.powf(0.3)))
    }

    /// `whole` is the outcome of `revision` against the working tree. `Err` says why no commit is named.
    pub fn find(&mut self, repository: &Repository, revision: &Commit, whole: &Outcome) -> Result<Tried<FirstBad>> {
        let Some(regression) = Regression::of(whole) else {
            return Ok(Err("The working tree is not shown to be slower.".into()));
        };
        let mut line = history(repository, revision, "HEAD")?;
        if line.len() == 1 {
            line[0] = Some(repository.commit("HEAD")?);
        }
        if let Some(start) = line[0].as_ref().filter(|start| start.id != revision.id)
            && self.judge(start, &regression)? == Some(true)
        {
            return Ok(Err(format!(
                "{}, where the two part, is as slow. So the revision has gained speed that this branch lacks: merge it, or bisect from that commit.",
                start.short_id()
            )));
        }
        if self.comparison.store.git_state(&repository.root).is_none_or(|it| it.dirty)
            || self.versions.has_untracked_code()
            || line.len() == 1
        {
            line.push(None);
        }
        // Noise can send one step the wrong way. The last check then fails, and the search is made again.
        for _ in 0..2 {
            if let Some(found) = self.search(repository, &line, &regression)? {
                return Ok(Ok(found));
            }
        }
        let whole = Unit::Ratio.show(1.0 / regression.speedup);
        Ok(Err(format!(
            "No one commit could be shown to bring much of the {whole} slow-down. It may have come in small steps: read `bisection`, or raise `budget_s`."
        )))
    }

    fn search(
        &mut self,
        repository: &Repository,
        line: &[Option<Commit>],
        regression: &Regression,
    ) -> Result<Option<FirstBad>> {
        let (good, bad) = narrow(line, |commit| self.judge(commit, regression))?;
        let Some(found) = self.confirm(line[good].as_ref(), line[bad].as_ref(), regression)? else { return Ok(None) };
        if let Some((merge, before)) =
            line[bad].as_ref().filter(|it| it.is_merge && bad == good + 1).zip(line[good].as_ref())
        {
            let mut branch = history(repository, before, &format!("{}^2", merge.id))?;
            branch.push(Some(Commit { is_merge: false, ..merge.clone() }));
            if let Some(inner) = self.search(repository, &branch, regression)? {
                return Ok(Some(inner));
            }
        }
        let uncommitted = || ("uncommitted".into(), "The working tree's own edits".into());
        let (commit, subject) =
            line[bad].clone().map_or_else(uncommitted, |it| (it.id, self.run.secrets.mask(&it.subject)));
        let or_skipped = line[good + 1..bad].iter().flatten().map(|it| it.short_id().into()).collect();
        let speedup = Gain(significant(found.estimate, 3));
        Ok(Some(FirstBad { commit: Verbatim(commit), subject, speedup, or_skipped }))
    }
}

/// `line` starts with a good version and ends with a bad one. Returns the last good and the first bad.
pub fn narrow<T>(line: &[Option<T>], mut is_bad: impl FnMut(&T) -> Result<Option<bool>>) -> Result<(usize, usize)> {
    let (mut good, mut bad, mut skipped) = (0, line.len() - 1, Vec::new());
    loop {
        let open = (good + 1..bad).filter(|at| !skipped.contains(at));
        let middle = open.min_by_key(|at| (2 * at).abs_diff(good + bad));
        let Some((at, commit)) = middle.and_then(|at| Some((at, line[at].as_ref()?))) else { return Ok((good, bad)) };
        match is_bad(commit)? {
            Some(true) => bad = at,
            Some(false) => good = at,
            None => skipped.push(at),
        }
    }
}

/// The commits up to `last` that `first` lacks, behind the one that they start from.
fn history(repository: &Repository, first: &Commit, last: &str) -> Result<Vec<Option<Commit>>> {
    let commits = repository.commits_between(&first.id, last)?;
    let start = commits.first().and_then(|it| repository.commit(&format!("{}^", it.id)).ok()).unwrap_or(first.clone());
    Ok([start].into_iter().chain(commits).map(Some).collect())
}
