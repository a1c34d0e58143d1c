//! The views of a profile.

use schemars::JsonSchema;
use serde::Serialize;

use super::query::{Page, Query, View};
use super::{diff, selection};
use crate::analysis::costs::call_tree::Branch;
use crate::analysis::costs::calls::{self, Direction, Neighbour};
use crate::analysis::costs::{Costs, Tally, choose_series};
use crate::error::{Error, Result};
use crate::findings::profile::place::Place;
use crate::findings::profile::rows::{Hotspot, InstructionRow, LineRow};
use crate::findings::profile::saved::SavedProfile;
use crate::gate::profile_checks::DEBUG_INFO_REMEDY;
use crate::model::profile::{Calls, FunctionId, Metric, Sample, ThreadId};
use crate::model::units::{Amount, Unit, decimals, percent};
use crate::report::budget::Omitted;
use crate::store::Store;
use crate::store::run::Released;

/// A branch of the tree that has less than this share of its root is left out.
const THINNEST_BRANCH: f64 = 0.01;

#[derive(Default, Serialize, JsonSchema)]
pub struct Inspection {
    summary: String,
    run: String,
    view: View,
    function: Option<String>,
    metric: Option<Metric>,
    /// After the filters. Percentages are of this.
    total: Amount,
    hotspots: Option<Vec<Hotspot>>,
    callers: Option<Vec<CallRow>>,
    callees: Option<Vec<CallRow>>,
    tree: Option<Vec<TreeRow>>,
    lines: Option<Vec<LineRow>>,
    instructions: Option<Vec<InstructionRow>>,
    threads: Option<Vec<ThreadRow>>,
    timeline: Option<Vec<SliceRow>>,
    #[serde(flatten)]
    diff: Option<diff::Diff>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    omitted: Vec<Omitted>,
}

#[derive(Serialize, JsonSchema)]
pub struct CallRow {
    function: String,
    cost: Amount,
    percent: f64,
    calls: Option<u64>,
    #[serde(flatten)]
    site: Place,
}

#[derive(Serialize, JsonSchema)]
pub struct TreeRow {
    depth: usize,
    function: String,
    total_percent: f64,
    self_percent: f64,
}

#[derive(Serialize, JsonSchema)]
pub struct ThreadRow {
    name: String,
    pid: u32,
    tid: u32,
    cost: Amount,
    percent: f64,
    /// Its hottest.
    function: String,
}

#[derive(Serialize, JsonSchema)]
pub struct SliceRow {
    from_s: f64,
    cost: Amount,
    /// The slice's hottest.
    function: Option<String>,
    function_percent: Option<f64>,
}

pub fn view(store: &Store, run: &Released, query: &Query) -> Result<Inspection> {
    let saved = selection::load(store, run, "run")?;
    let metric = query.metric.as_deref().or(run.spec.task.metric());
    let selected = query.filters.apply(&saved.profile, choose_series(&saved.profile, metric)?, true)?;
    let costs = &selected.costs;
    let view = query.view();
    let size = query.top.unwrap_or(if matches!(view, View::Tree | View::Assembly) { 40 } else { 20 });
    let page = Page { query, offset: query.offset, size };
    let named = query.function.as_deref().map(|name| selection::find_function(costs, name)).transpose()?;
    let function = || {
        named
            .or_else(|| costs.functions().first().map(|row| row.function))
            .ok_or_else(|| Error::argument("function", "the run has no cost to show."))
    };
    let mut out = Inspection {
        run: run.id().into(),
        view,
        metric: Some(costs.series.metric.clone()),
        total: Amount(costs.total),
        ..Inspection::default()
    };
    let viewer = Viewer { saved: &saved, costs, page: &page };
    match view {
        View::Top => viewer.top(named, &mut out),
        View::Callers => viewer.neighbours(function()?, Direction::Callers, &mut out)?,
        View::Callees => viewer.neighbours(function()?, Direction::Callees, &mut out)?,
        View::Tree => viewer.tree(named, &mut out)?,
        View::Source => viewer.source(named, &mut out),
        View::Assembly => viewer.assembly(function()?, &mut out)?,
        View::Threads => viewer.threads(&selected.samples, &mut out),
        View::Timeline => viewer.timeline(&selected.samples, &mut out)?,
        View::Diff => {
            (out.summary, out.diff) =
                diff::view(store, run, costs, &page, &mut out.omitted).map(|(summary, diff)| (summary, Some(diff)))?
        }
    }
    if let Some((asked, found)) =
        query.function.as_ref().zip(named).filter(|(asked, found)| !saved.profile[*found].name.contains(asked.as_str()))
    {
        out.summary += &format!(" ({asked:?} is, or was inlined into, `{}`.)", saved.profile[found].name);
    }
    Ok(out)
}

struct Viewer<'a> {
    saved: &'a SavedProfile<'a>,
    costs: &'a Costs<'a>,
    page: &'a Page<'a>,
}

impl Viewer<'_> {
    fn show(&self, cost: f64) -> String {
        self.costs.series.metric.unit.show(cost)
    }

    fn top(&self, only: Option<FunctionId>, out: &mut Inspection) {
        let mut rows = self.costs.functions();
        rows.retain(|row| only.map_or(row.own != 0.0, |only| only == row.function));
        out.summary = match rows.first() {
            Some(first) => format!(
                "`{}` has {}% of {}.",
                self.saved.name(first.function),
                self.costs.percent(first.own),
                self.show(self.costs.total)
            ),
            None => "Nothing is left after the filters.".into(),
        };
        out.hotspots =
            self.page.cut("hotspots", &rows, &mut out.omitted, |row| Hotspot::of(self.saved, self.costs, row));
    }

    fn neighbours(&self, function: FunctionId, direction: Direction, out: &mut Inspection) -> Result<()> {
        if self.costs.profile.calls == Calls::Flat {
            return Err(Error::argument(
                "view",
                "this run does not record who calls whom. Use `cpu_sampler`, or `execution_counts` with callgrind.",
            ));
        }
        let rows = calls::neighbours(self.costs, function, direction);
        let (field, name) =
            (if direction == Direction::Callers { "callers" } else { "callees" }, self.saved.name(function));
        out.summary = match rows.first() {
            Some(first) => format!(
                "`{name}` has {} {field}, led by `{}` with {}% of all.",
                rows.len(),
                self.saved.name(first.function),
                self.costs.percent(first.cost)
            ),
            None => format!("`{name}` has no {field} in this run."),
        };
        let row = |row: &Neighbour| CallRow {
            function: self.saved.name(row.function),
            cost: Amount(row.cost),
            percent: self.costs.percent(row.cost),
            calls: row.calls,
            site: Place::of(self.saved, row.site),
        };
        let shown = self.page.cut(field, &rows, &mut out.omitted, row);
        *(if direction == Direction::Callers { &mut out.callers } else { &mut out.callees }) = shown;
        out.function = Some(name);
        Ok(())
    }

    fn tree(&self, root: Option<FunctionId>, out: &mut Inspection) -> Result<()> {
        if !self.costs.profile.calls.has_stacks() {
            return Err(Error::argument(
                "view",
                "this run has no whole stacks, so no tree. With callgrind, use `callers` and `callees`.",
            ));
        }
        let tree = self.costs.tree();
        let tree = root.map(|root| tree.below(root)).unwrap_or(tree);
        let whole: f64 = tree.branches.iter().filter(|branch| branch.parent.is_none()).map(|branch| branch.total).sum();
        let rows = tree.walk(whole * THINNEST_BRANCH);
        out.summary =
            format!("The call tree of {}, costliest first, without branches under 1% of it.", self.show(whole));
        out.tree = self.page.cut("tree", &rows, &mut out.omitted, |&(depth, branch): &(usize, &Branch)| TreeRow {
            depth,
            function: self.saved.name(branch.function),
            total_percent: self.costs.percent(branch.total),
            self_percent: self.costs.percent(branch.own),
        });
        Ok(())
    }

    fn source(&self, function: Option<FunctionId>, out: &mut Inspection) {
        let own = self.saved.own_code();
        let rows = function.map_or_else(|| own.lines(self.costs), |function| own.lines_of(self.costs, function));
        out.summary = match rows.first() {
            Some(first) => format!(
                "The hottest line is {}, with {}% of all.",
                self.saved.sources.place(first.at.line),
                self.costs.percent(first.cost)
            ),
            None => format!(
                "No cost falls on a line of your own source. {DEBUG_INFO_REMEDY} If the source has moved, measure with `source_roots`."
            ),
        };
        out.function = function.map(|function| self.saved.name(function));
        out.lines = self.page.cut("lines", &rows, &mut out.omitted, |row| LineRow::of(self.saved, self.costs, row));
    }

    fn assembly(&self, function: FunctionId, out: &mut Inspection) -> Result<()> {
        let name = self.saved.name(function);
        let annotated = self.saved.annotate(self.costs, function).ok_or_else(|| {
            Error::argument("function", format!("this run has no code for `{name}`. That takes `cpu_sampler` or callgrind, on an x86-64 or AArch64 binary outside the kernel."))
        })?;
        let (hottest, length) = (annotated.ranked().first().copied().unwrap_or(0), annotated.code.len());
        let start = self
            .page
            .offset
            .unwrap_or(hottest.saturating_sub(self.page.size / 2).min(length.saturating_sub(self.page.size)));
        let skid = if self.costs.series.skids { ", corrected for skid" } else { "" };
        out.summary = format!(
            "`{name}` from instruction {start} of {length}, with shares of the function{skid}. The hottest is `{}`.",
            annotated.text(hottest)
        );
        let page = Page { offset: Some(start), ..*self.page };
        out.instructions = page.cut("instructions", &(0..length).collect::<Vec<_>>(), &mut out.omitted, |&index| {
            InstructionRow::of(self.saved, &annotated, index)
        });
        out.function = Some(name);
        Ok(())
    }

    fn hottest<'s>(&self, samples: impl Iterator<Item = &'s &'s Sample>) -> Option<(FunctionId, f64)> {
        samples
            .map(|sample| (self.costs.profile.function_at(sample.node), sample.weight))
            .collect::<Tally<_>>()
            .largest()
    }

    fn threads(&self, samples: &[&Sample], out: &mut Inspection) {
        let rows = samples.iter().map(|sample| (sample.thread, sample.weight)).collect::<Tally<_>>().ranked();
        out.summary = format!("{} thread(s) share {}.", rows.len(), self.show(self.costs.total));
        out.threads = self.page.cut("threads", &rows, &mut out.omitted, |&(id, cost): &(ThreadId, f64)| {
            let thread = &self.costs.profile[id];
            let function = self
                .hottest(samples.iter().filter(|sample| sample.thread == id))
                .map(|(function, _)| self.saved.name(function));
            ThreadRow {
                name: thread.name.clone(),
                pid: thread.pid,
                tid: thread.tid,
                cost: Amount(cost),
                percent: self.costs.percent(cost),
                function: function.unwrap_or_default(),
            }
        });
    }

    fn timeline(&self, samples: &[&Sample], out: &mut Inspection) -> Result<()> {
        let times = || samples.iter().map(|sample| sample.time);
        let (start, end) = times().min().zip(times().max()).filter(|(start, end)| start < end).ok_or_else(|| {
            Error::argument("view", "these costs have no times, so no timeline. A `cpu_sampler` run has them, and a `massif` run's own result has its timeline.")
        })?;
        let width = (end - start) / self.page.size as u64 + 1;
        let mut slices = vec![Vec::new(); self.page.size];
        samples.iter().for_each(|&sample| slices[((sample.time - start) / width) as usize].push(sample));
        out.summary = format!(
            "{} in {} slices of {}.",
            self.show(self.costs.total),
            slices.len(),
            Unit::Nanoseconds.show(width as f64)
        );
        let numbered: Vec<_> = slices.iter().zip(0u64..).collect();
        out.timeline = self.page.cut("timeline", &numbered, &mut out.omitted, |&(slice, index)| {
            let (cost, hottest) =
                (slice.iter().fold(0.0, |sum, sample| sum + sample.weight), self.hottest(slice.iter()));
            SliceRow {
                from_s: decimals((start as f64 + index as f64 * width as f64) / 1e9, 4),
                cost: Amount(cost),
                function: hottest.map(|(function, _)| self.saved.name(function)),
                function_percent: hottest.map(|(_, own)| percent(own, cost)),
            }
        });
        Ok(())
    }
}
