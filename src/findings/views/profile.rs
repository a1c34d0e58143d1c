//! The views of a profile.

use schemars::JsonSchema;
use serde::Serialize;

use super::query::{Filters, Page, Query, View};
use super::{diff, package_source, selection};
use crate::analysis::costs::calls::{self, Direction, Neighbour};
use crate::analysis::costs::focus::Focus;
use crate::analysis::costs::{Amounts, Costs, choose_series};
use crate::analysis::names::matching::mark;
use crate::analysis::waiting::operations;
use crate::error::{Error, Result};
use crate::findings::profile::naming::candidates;
use crate::findings::profile::operations::OperationRow;
use crate::findings::profile::place::Place;
use crate::findings::profile::rows::{Hotspot, InstructionRow, LineRow};
use crate::findings::profile::saved::SavedProfile;
use crate::gate::profile_checks::DEBUG_INFO_REMEDY;
use crate::model::profile::{Calls, FunctionId, Metric, Sample};
use crate::model::style::{Cost, Depth, FunctionName, Id, Printed, Seconds, Share, Verbatim};
use crate::model::units::{Unit, decimals, percent};
use crate::report::document::{Document, Omitted};
use crate::report::fields::name;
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
    total: Cost,
    hotspots: Option<Vec<Hotspot>>,
    callers: Option<Vec<CallRow>>,
    callees: Option<Vec<CallRow>>,
    tree: Option<Vec<TreeRow>>,
    lines: Option<Vec<LineRow>>,
    /// Of a function in an installed package: its numbered lines, as they were at the run.
    source: Option<Printed>,
    instructions: Option<Vec<InstructionRow>>,
    threads: Option<Vec<ThreadRow>>,
    timeline: Option<Vec<SliceRow>>,
    operations: Option<Vec<OperationRow>>,
    #[serde(flatten)]
    diff: Option<diff::Diff>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    omitted: Vec<Omitted>,
}

#[derive(Serialize, JsonSchema)]
pub struct CallRow {
    function: FunctionName,
    cost: Cost,
    percent: Share,
    calls: Option<u64>,
    #[serde(flatten)]
    site: Place,
    /// For a caller that itself runs under the function: the way from the outer call to the inner. Its cost is also in the row of the outer call's caller.
    way: Option<Verbatim>,
}

#[derive(Serialize, JsonSchema)]
pub struct TreeRow {
    depth: Depth,
    function: FunctionName,
    total_percent: Share,
    self_percent: Share,
}

#[derive(Serialize, JsonSchema)]
pub struct ThreadRow {
    name: String,
    pid: Id,
    tid: Id,
    cost: Cost,
    percent: Share,
    /// Its hottest.
    function: FunctionName,
}

#[derive(Serialize, JsonSchema)]
pub struct SliceRow {
    from_s: Seconds,
    cost: Cost,
    /// The slice's hottest.
    function: Option<FunctionName>,
    function_percent: Option<Share>,
}

pub fn view(store: &Store, run: &Released, query: &Query) -> Result<Document> {
    let saved = selection::load(store, run, "run")?;
    let metric = query.metric.as_deref().or(run.spec.task.metric());
    let selected = query.filters.apply(&saved.profile, choose_series(&saved.profile, metric)?, true)?;
    let costs = &selected.costs;
    let view = query.view();
    let page = Page::new(query, if matches!(view, View::Tree | View::Assembly) { 40 } else { 20 });
    let named = query.function.as_deref().map(|name| selection::find_function(costs, name)).transpose()?;
    let function = || {
        named
            .or_else(|| costs.functions().first().map(|row| row.function))
            .ok_or_else(|| Error::argument("function", "the run has no cost to show."))
    };
    let out = Inspection {
        run: run.id().into(),
        view,
        metric: Some(costs.series.metric.clone()),
        total: Cost::of(costs.total),
        ..Inspection::default()
    };
    let mut viewer = Viewer { saved: &saved, costs, page, out };
    match view {
        View::Top => viewer.top(named),
        View::Callers => viewer.neighbours(function()?, Direction::Callers)?,
        View::Callees => viewer.neighbours(function()?, Direction::Callees)?,
        View::Tree => viewer.tree(named)?,
        View::Source => viewer.source(named),
        View::Assembly => viewer.assembly(function()?)?,
        View::Threads => viewer.threads(&selected.samples),
        View::Timeline => viewer.timeline(&selected.samples)?,
        View::Operations => viewer.operations()?,
        View::Diff => {
            let (summary, diff) = diff::view(store, run, costs, &mut viewer.page)?;
            (viewer.out.summary, viewer.out.diff) = (summary, Some(diff));
        }
    }
    let is_renamed = |(asked, found): &(&String, FunctionId)| !saved.profile[*found].name.contains(asked.as_str());
    if let Some((asked, found)) =
        query.function.as_ref().zip(named.filter(|_| viewer.out.source.is_none())).filter(is_renamed)
    {
        viewer.out.summary += &format!(" ({asked:?} is, or was inlined into, `{}`.)", saved.profile[found].name);
    }
    if query.filters.leaves_out_imports {
        viewer.out.summary += " Any imports under `focus` are left out.";
    }
    Ok(viewer.page.document(viewer.out, costs.series.metric.unit))
}

struct Viewer<'a> {
    saved: &'a SavedProfile<'a>,
    costs: &'a Costs<'a>,
    page: Page<'a>,
    out: Inspection,
}

impl Viewer<'_> {
    fn show(&self, cost: f64) -> String {
        self.costs.series.metric.unit.show(cost)
    }

    fn top(&mut self, only: Option<FunctionId>) {
        let mut rows = self.costs.functions();
        rows.retain(|row| only.map_or(row.own != 0.0, |only| only == row.function));
        self.out.summary = match rows.first() {
            Some(first) => format!(
                "`{}` has {}% of {}.",
                self.saved.name(first.function),
                self.costs.percent(first.own),
                self.show(self.costs.total)
            ),
            None => "Nothing is left after the filters.".into(),
        };
        self.out.hotspots =
            self.page.cut(name!(Inspection, hotspots), &rows, |row| Hotspot::of(self.saved, self.costs, row));
    }

    fn operations(&mut self) -> Result<()> {
        let Filters { focus, ignore, thread, pid, from_s, to_s, leaves_out_imports } = &self.page.query.filters;
        let times = from_s.or(*to_s).is_some();
        if (focus.is_some() && !leaves_out_imports) || ignore.is_some() || thread.is_some() || pid.is_some() || times {
            return Err(Error::argument(
                "view",
                "operations are not samples, and cannot be filtered. Leave the filters out.",
            ));
        }
        let profile = self.costs.profile;
        let marked = focus.as_ref().map(|name| Focus::under(profile, &mark(profile, std::slice::from_ref(name))));
        let costs = Costs::within(profile, self.costs.series, marked.as_ref());
        let all = operations::of(&costs, &self.saved.own_code()).ok_or_else(|| {
            Error::argument(
                "view",
                "this run has none recorded. Sample Python or Node with `count_calls`, or on the wall clock.",
            )
        })?;
        let count = Unit::Count.show(all.iter().map(|it| it.spans.len() as f64).sum());
        self.out.summary = format!("{count} operations, in {} groups by their text and line.", all.len());
        self.out.operations = self.page.cut(name!(Inspection, operations), &all, |it| OperationRow::of(self.saved, it));
        Ok(())
    }

    fn neighbours(&mut self, function: FunctionId, direction: Direction) -> Result<()> {
        if self.costs.profile.calls == Calls::Flat {
            return Err(Error::argument(
                "view",
                "this run does not record who calls whom. Use `cpu_sampler`, or `execution_counts` with callgrind.",
            ));
        }
        let rows = calls::neighbours(self.costs, function, direction);
        let name = self.saved.name(function);
        let (field, list) = match direction {
            Direction::Callers => (name!(Inspection, callers), &mut self.out.callers),
            Direction::Callees => (name!(Inspection, callees), &mut self.out.callees),
        };
        let with_share = |row: &Neighbour| {
            format!("`{}` with {}% of all", self.saved.name(row.function), self.costs.percent(row.cost))
        };
        self.out.summary = match &rows[..] {
            [] => format!("`{name}` has no {field} in this run."),
            [only] => format!("`{name}` has one {}, {}.", field.trim_end_matches('s'), with_share(only)),
            [first, ..] => format!("`{name}` has {} {field}, led by {}.", rows.len(), with_share(first)),
        };
        let inner: Vec<String> = rows.iter().filter(|row| !row.way.is_empty()).take(3).map(with_share).collect();
        if !inner.is_empty() {
            self.out.summary += &format!(" It also runs inside itself, called by {}.", inner.join(", and "));
        }
        *list = self.page.cut(field, &rows, |row| CallRow {
            function: FunctionName(self.saved.name(row.function)),
            cost: Cost::of(row.cost),
            percent: Share(self.costs.percent(row.cost)),
            calls: row.calls,
            site: Place::of(self.saved, row.site),
            way: way_text(self.saved, &row.way).map(Verbatim),
        });
        self.out.function = Some(name);
        Ok(())
    }

    fn tree(&mut self, root: Option<FunctionId>) -> Result<()> {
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
        self.out.summary =
            format!("The call tree of {}, costliest first, without branches under 1% of it.", self.show(whole));
        self.out.tree = self.page.cut(name!(Inspection, tree), &rows, |&(depth, branch)| TreeRow {
            depth: Depth(depth),
            function: FunctionName(self.saved.name(branch.function)),
            total_percent: Share(self.costs.percent(branch.total)),
            self_percent: Share(self.costs.percent(branch.own)),
        });
        Ok(())
    }

    fn source(&mut self, function: Option<FunctionId>) {
        let own = self.saved.own_code();
        let rows = function.map_or_else(|| own.lines(self.costs), |function| own.lines_of(self.costs, function));
        let marked = self.page.query.function.as_ref().map(|name| candidates(&self.saved.profile, name));
        let is_wanted = function.is_some() || rows.is_empty();
        let in_package = is_wanted.then(|| package_source::lines(self.saved, self.costs, marked.as_deref()));
        let in_package = in_package.filter(|rows| !rows.is_empty());
        let hottest_in_package = in_package.as_ref().and_then(|rows| rows.first()).map(|row| row.at);
        self.out.source = hottest_in_package.and_then(|at| package_source::listing(self.saved, at.line)).map(Printed);
        let (rows, function) = (in_package.unwrap_or(rows), hottest_in_package.map(|at| at.function).or(function));
        self.out.summary = match rows.first() {
            Some(first) => format!(
                "The hottest line is {}, with {}% of all.",
                self.saved.sources.place(first.at.line),
                self.costs.percent(first.cost)
            ),
            None => format!(
                "No cost falls on a line of your own source. {DEBUG_INFO_REMEDY} If the source has moved, measure with `source_roots`."
            ),
        };
        self.out.function = function.map(|function| self.saved.name(function));
        self.out.lines = self.page.cut(name!(Inspection, lines), &rows, |row| LineRow::of(self.saved, self.costs, row));
    }

    fn assembly(&mut self, function: FunctionId) -> Result<()> {
        let name = self.saved.name(function);
        let annotated = self.saved.annotate(self.costs, function).ok_or_else(|| {
            Error::argument("function", format!("this run has no code for `{name}`. That takes `cpu_sampler` or callgrind, on an x86-64 or AArch64 binary outside the kernel."))
        })?;
        let (hottest, length) = (annotated.ranked().first().copied().unwrap_or(0), annotated.code.len());
        let around_hottest = hottest.saturating_sub(self.page.size / 2).min(length.saturating_sub(self.page.size));
        let start = self.page.query.offset.unwrap_or(around_hottest);
        let skid = if self.costs.series.skids { ", corrected for skid" } else { "" };
        self.out.summary = format!(
            "`{name}` from instruction {start} of {length}, with shares of the function{skid}. The hottest is `{}`.",
            annotated.text(hottest)
        );
        self.page.offset = start;
        let row = |&index: &usize| InstructionRow::of(self.saved, &annotated, index);
        self.out.instructions = self.page.cut(name!(Inspection, instructions), &Vec::from_iter(0..length), row);
        self.out.function = Some(name);
        Ok(())
    }

    fn threads(&mut self, samples: &[&Sample]) {
        let rows = samples.iter().map(|sample| (sample.thread, sample.weight)).ranked();
        self.out.summary = format!("{} thread(s) share {}.", rows.len(), self.show(self.costs.total));
        self.out.threads = self.page.cut(name!(Inspection, threads), &rows, |&(id, cost)| {
            let thread = &self.costs.profile[id];
            let hottest = hottest(self.costs, samples.iter().filter(|sample| sample.thread == id));
            ThreadRow {
                name: thread.name.clone(),
                pid: Id(thread.pid),
                tid: Id(thread.tid),
                cost: Cost::of(cost),
                percent: Share(self.costs.percent(cost)),
                function: FunctionName(hottest.map(|(function, _)| self.saved.name(function)).unwrap_or_default()),
            }
        });
    }

    fn timeline(&mut self, samples: &[&Sample]) -> Result<()> {
        let times = || samples.iter().map(|sample| sample.time);
        let (start, end) = times().min().zip(times().max()).filter(|(start, end)| start < end).ok_or_else(|| {
            Error::argument("view", "these costs have no times, so no timeline. A `cpu_sampler` run has them, and a `massif` run's own result has its timeline.")
        })?;
        let width = (end - start) / self.page.size as u64 + 1;
        let mut slices = vec![Vec::new(); self.page.size];
        samples.iter().for_each(|&sample| slices[((sample.time - start) / width) as usize].push(sample));
        self.out.summary = format!(
            "{} in {} slices of {}.",
            self.show(self.costs.total),
            slices.len(),
            Unit::Nanoseconds.show(width as f64)
        );
        let numbered: Vec<_> = slices.iter().zip(0u64..).collect();
        self.out.timeline = self.page.cut(name!(Inspection, timeline), &numbered, |&(slice, index)| {
            let (cost, hottest) =
                (slice.iter().fold(0.0, |sum, sample| sum + sample.weight), hottest(self.costs, slice.iter()));
            SliceRow {
                from_s: Seconds(decimals((start as f64 + index as f64 * width as f64) / 1e9, 4)),
                cost: Cost::of(cost),
                function: hottest.map(|(function, _)| FunctionName(self.saved.name(function))),
                function_percent: hottest.map(|(_, own)| Share(percent(own, cost))),
            }
        });
        Ok(())
    }
}

/// `visit > enter > collect > visit`
fn way_text(saved: &SavedProfile<'_>, way: &[FunctionId]) -> Option<String> {
    const AT_EACH_END: usize = 4;
    let mut names: Vec<String> = way.iter().map(|&function| saved.name(function)).collect();
    if names.len() > 2 * AT_EACH_END + 1 {
        names.splice(AT_EACH_END..way.len() - AT_EACH_END, ["...".into()]);
    }
    (!names.is_empty()).then(|| names.join(" > "))
}

fn hottest<'s>(costs: &Costs<'_>, samples: impl Iterator<Item = &'s &'s Sample>) -> Option<(FunctionId, f64)> {
    samples.map(|sample| (costs.profile.function_at(sample.node), sample.weight)).largest()
}
