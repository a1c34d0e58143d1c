//! Which sections one run's page has, and in what order.

use std::path::PathBuf;

use super::change::Change;
use super::code::{self, Named};
use super::{commands, lead};
use crate::analysis::costs::{Costs, choose_series};
use crate::error::{Error, Result};
use crate::experiment::baseline::{TIMINGS, Timings};
use crate::experiment::massif::HISTORY;
use crate::findings::profile::rows::Hotspot;
use crate::findings::profile::saved::SavedProfile;
use crate::findings::profile::{ProfileFields, focus};
use crate::findings::result::{self, RunResult, masked};
use crate::findings::tool_fields::ToolFields;
use crate::findings::{compare, full_report, latency, massif, memcheck};
use crate::model::profile::{Metric, SourceLine};
use crate::model::style::Printed;
use crate::model::units::Unit;
use crate::report::document::Document;
use crate::report::fields::{Content, Group, name, names};
use crate::report::html::anchors::Anchors;
use crate::report::html::charts::{Chart, heap, timings};
use crate::report::html::site::Links;
use crate::report::html::{Block, Flame, Listing, RunPage};
use crate::spec::Task;
use crate::store::run::{Released, Run};
use crate::store::{Store, files};

pub const FILE: &str = "report.html";
/// The table has this many by their own cost, and as many with their callees.
const FUNCTIONS: usize = 50;

/// What a page shows beyond the result. A run that the gate holds has none of it.
#[derive(Default)]
struct Details {
    /// Of the flame graph, the hotspots and the listings.
    metric: Option<Metric>,
    flame: Option<Flame>,
    /// With the number of functions that are left out.
    hotspots: Option<(Vec<Group>, usize)>,
    source: Vec<Listing>,
    assembly: Vec<Listing>,
    heap: Option<Chart>,
    timings: Vec<Chart>,
    change: Option<Change>,
}

pub fn write(store: &Store, run: &Run, links: &Links<'_>, metric: Option<&str>) -> Result<PathBuf> {
    if metric.is_some() && !run.has_profile() {
        return Err(Error::argument("metric", format!("a {} run has no metrics. Leave it out.", run.record.tool())));
    }
    let result = result::of(store, run)?;
    let mut document = masked(store, result.document());
    let (whole, saved) = (document.fields.clone(), document.fields.remove(name!(RunResult, saved)));
    let mut in_lead = names!(RunResult: summary, run, state, tool, name, method, gate, warnings);
    in_lead.extend([name!(compare::Fields, verdict), name!(memcheck::Fields, verdict)]);
    document.fields.remove_all(&in_lead);
    let mut page = RunPage::new(lead::of(store, run, &result), links, result.outline().wording, document);
    page.outputs = Some(store.show(&store.root)).filter(|folder| folder != crate::store::USUAL_ROOT);

    page.titles = titles();
    let (mut details, tool) = (Details::default(), result.findings.as_ref());
    let gather = |run: Released| {
        details.add_timings(store, &run).and_then(|()| details.add_profile(store, &run, tool, &whole, metric))
    };
    match run.released().map_or(Ok(()), gather) {
        // The result is saved apart, and is still worth a page.
        Err(error) if metric.is_none() => page.problem = Some(error.to_string()),
        other => other?,
    }
    add_sections(&mut page, tool, details);

    let record = &run.record;
    // The commands have a place of their own, and a run that is held has its output in its result.
    let execution = record.execution.as_ref().filter(|_| run.released().is_some());
    let measurement = full_report::measurement(record, false)
        .with("fermiscope", &record.fermiscope_version)
        .with("stdout_tail", execution.map(|execution| Printed(&execution.stdout.tail)))
        .with("stderr_tail", execution.map(|execution| Printed(&execution.stderr.tail)));
    let measurement = masked(store, Document::of(measurement)).fields.with("saved_files", saved);
    let path = run.path(&metric.map_or(FILE.into(), |metric| format!("report-{}.html", files::safe_name(metric))));
    files::write(&path, page.finish(commands::all(run), &measurement)?.as_bytes())?;
    Ok(path)
}

fn titles() -> Vec<(&'static str, &'static str, &'static str)> {
    let targets = "Your own functions, the best place first, with the cost under each.";
    let path = "Your own frames along the costliest path, from the outside in.";
    let changed =
        "From a profile of each side, taken apart from the timed runs. Its shares are scaled to their typical time.";
    vec![
        (name!(ProfileFields, focus), "Focus", "The part of the run that all other shares are of."),
        (name!(ProfileFields, pytest), "Phases of pytest", ""),
        (name!(ProfileFields, dependency), "In an installed package", ""),
        (name!(ProfileFields, own.targets), "Where to change it", targets),
        (name!(ProfileFields, own.hot_path), "Hot path", path),
        (name!(ProfileFields, own.repeats), "Repeated calls", "How often each function got the same arguments again."),
        (name!(ProfileFields, own.operations), "Queries and requests", "Grouped by their text, without its values."),
        (name!(massif::Fields, retained), "Who keeps the memory", "The paths from a root to the objects that stay."),
        (name!(ProfileFields, lines), "Hot lines", ""),
        (name!(compare::Fields, changed), "Where the time moved", changed),
        (name!(compare::Fields, since_first_baseline), "Since the first baseline", ""),
        (name!(compare::Fields, first_bad), "The first slower commit", ""),
    ]
}

fn add_sections(page: &mut RunPage<'_>, tool: Option<&ToolFields>, details: Details) {
    page.anchors = details.change.as_ref().map_or_else(|| Anchors::of(&details.source), Change::anchors);
    // What answers the question comes before the figures and charts that explain it.
    let advice = names!(ProfileFields: focus, pytest, own.targets, dependency, own.hot_path, recommendations);
    let evidence = [names!(ProfileFields: own.repeats, own.operations), names!(massif::Fields: retained)].concat();
    let answers = [advice, evidence, names!(memcheck::Fields: crash, errors, leak_sites)].concat();
    // A comparison's targets are only its next step.
    answers.into_iter().filter(|_| details.change.is_none()).for_each(|it| page.field(it));
    match (tool, details.change) {
        (Some(ToolFields::Compare(fields)), Some(change)) => change.add_to(page, fields),
        (Some(ToolFields::Profile(fields)), _) => {
            let metric = page.rest.fields.0.iter_mut().filter(|field| field.name == name!(ProfileFields, metric));
            metric.for_each(|field| field.content = Content::Text(fields.metric.name.clone()));
        }
        _ => {}
    }
    page.figures();
    let note = "Straight lines join the snapshots that name their sites, so a brief peak may lie above them.";
    page.add("heap", "Heap over time", note, details.heap.map(Block::Chart));
    let note = "Each dot is one run, and the line is the median. The axis need not start at zero.";
    page.add("timings", "Timed runs", note, details.timings.into_iter().map(Block::Chart));
    if let Some(ToolFields::Latency(fields)) = tool {
        page.rest.fields.remove(name!(latency::Fields, histogram));
        let note = "How many times fell in each range. Ranges may differ in width.";
        page.add("histogram", "Distribution", note, fields.chart().map(Block::Chart));
    }
    if details.hotspots.is_none() {
        page.other_fields();
    }
    let mut shares = String::new();
    if let Some(Metric { name, unit }) = &details.metric {
        let note = format!("Callers are above their callees, and width is the share of `{name}`.");
        page.add("flame", "Flame graph", &note, details.flame.map(Block::Flame));
        if let (Some((rows, left_out)), Some(ToolFields::Profile(fields))) = (&details.hotspots, tool) {
            let mut title = format!("Hotspots of {name}");
            if fields.metric.name == *name {
                page.rest.fields.remove(name!(ProfileFields, hotspots));
                title = "Hotspots".into();
            }
            let mut note = format!("Self is a function's own `{name}`, and total includes its callees.");
            note.extend(
                (*left_out > 0).then(|| format!(" `inspect` has {} more.", Unit::Count.show(*left_out as f64))),
            );
            page.rows("hotspots", &title, &note, &Vec::from_iter(rows), *unit);
        }
        page.field(name!(ProfileFields, lines));
        shares =
            format!(" Shares are of all `{name}`. One in brackets is spent in your functions that the line calls.");
    }
    page.listings("source", "Source", &format!("The lines as they were at the run.{shares}"), details.source);
    let note = "The hottest functions. Shares are of each function's own cost.";
    page.listings("assembly", "Assembly", note, details.assembly);
}

impl Details {
    fn add_timings(&mut self, store: &Store, run: &Released) -> Result<()> {
        for case in run.read_json_if_saved::<Timings>(TIMINGS)?.unwrap_or_default().cases {
            let title = case.value.map(|value| format!("Size {value}")).unwrap_or_default();
            self.timings.extend(timings::runs(&title, &case.walls()));
        }
        if let Task::Compare(task) = &run.spec.task {
            self.change = Some(Change::of(store, run, task)?);
        }
        Ok(())
    }

    /// `shown` is the whole result, whose places get their source listed.
    fn add_profile(
        &mut self,
        store: &Store,
        run: &Released,
        tool: Option<&ToolFields>,
        shown: &Group,
        metric: Option<&str>,
    ) -> Result<()> {
        if !run.has_profile() {
            return Ok(());
        }
        let saved = SavedProfile::load(store, run)?;
        self.heap = run.read_json_if_saved(HISTORY)?.and_then(|it| massif::layers(&saved, &it)).as_ref().map(heap::of);
        let mut named = Named::new(&saved, shown, tool);
        if saved.profile.series.is_empty() && metric.is_none() {
            self.source = code::source(&saved, None, &named);
            return Ok(());
        }
        // Memory runs have sites instead of hotspots, and their addresses are only those of calls.
        let profile = if let Some(ToolFields::Profile(fields)) = tool { Some(fields) } else { None };
        let series = choose_series(&saved.profile, metric.or(profile.map(|fields| &*fields.metric.name)))?;
        let is_focused = profile.is_some_and(|fields| fields.focus.is_some());
        let focus = focus::asked(run).filter(|_| is_focused).map(|name| focus::on(&saved.profile, name));
        let costs = Costs::within(&saved.profile, series, focus.as_ref());
        self.metric = Some(series.metric.clone());
        if let Some(fields) = profile {
            let hotspots = hotspots(store, &saved, &costs, fields);
            hotspots.0.iter().for_each(|row| named.add_all_in(row));
            self.hotspots = Some(hotspots);
            self.assembly = code::assembly(&saved, &costs);
        }
        let place = |at: SourceLine| (saved.sources.path(at.file).to_owned(), at.line);
        self.flame = Flame::of(&costs, &saved.sources.is_own, place);
        self.flame.iter().flat_map(Flame::places).for_each(|(file, line)| named.add(&file, line));
        self.source = code::source(&saved, Some(&costs), &named);
        Ok(())
    }
}

/// The result's own rows if it has this metric, then more. Also counts the functions that are left out.
fn hotspots(store: &Store, saved: &SavedProfile<'_>, costs: &Costs<'_>, result: &ProfileFields) -> (Vec<Group>, usize) {
    let mut rows = if result.metric.name == costs.series.metric.name { result.hotspots.clone() } else { Vec::new() };
    let by_own = costs.functions();
    let mut by_total = by_own.clone();
    by_total.sort_by(|a, b| b.total.total_cmp(&a.total));
    for row in by_own.iter().take(FUNCTIONS).chain(by_total.iter().take(FUNCTIONS)) {
        if !rows.iter().any(|known| *known.function == saved.profile[row.function].name) {
            rows.push(Hotspot::of(saved, costs, row));
        }
    }
    (rows.iter().map(|row| masked(store, Document::of(row)).fields).collect(), by_own.len().saturating_sub(rows.len()))
}
