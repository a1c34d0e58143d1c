//! Gathers what one run's page shows.

use std::path::PathBuf;

use serde_json::{Value, json};

use super::code::{self, Named};
use super::{change, commands};
use crate::analysis::costs::{Costs, choose_series};
use crate::error::{Error, Result};
use crate::experiment::baseline::{TIMINGS, Timings};
use crate::experiment::massif::HISTORY;
use crate::findings::answer::to_json;
use crate::findings::profile::rows::Hotspot;
use crate::findings::profile::saved::SavedProfile;
use crate::findings::{full_report, massif, result};
use crate::model::profile::SourceLine;
use crate::report::budget;
use crate::report::html::charts::{heap, timings};
use crate::report::html::site::Links;
use crate::report::html::{self, Details, Flame, Hotspots, Measurement};
use crate::report::wording::lead::Heading;
use crate::spec::Task;
use crate::store::run::{Released, Run};
use crate::store::{Store, files};

pub const FILE: &str = "report.html";
/// The table has this many by their own cost, and as many with their callees.
const FUNCTIONS: usize = 50;

pub fn heading(run: &Run) -> Heading<'_> {
    let record = &run.record;
    Heading { question: record.question.as_deref(), started_at: &record.started_at, estimate: record.estimate() }
}

/// The run's own result, fit to be shown to anyone.
pub fn shown_result(store: &Store, run: &Run) -> Result<Value> {
    Ok(budget::whole(masked(store, result::of(store, run)?)))
}

fn masked(store: &Store, mut fields: Value) -> Value {
    store.secrets().mask_fields(&mut fields);
    fields
}

pub fn write(store: &Store, run: &Run, links: &Links<'_>, metric: Option<&str>) -> Result<PathBuf> {
    if metric.is_some() && !run.has_profile() {
        return Err(Error::argument("metric", format!("a {} run has no metrics. Leave it out.", run.record.tool())));
    }
    let result = shown_result(store, run)?;
    let mut details = Details::default();
    if let Some(run) = run.released() {
        match add_timings(store, &run, &mut details)
            .and_then(|()| add_profile(store, &run, &result, metric, &mut details))
        {
            // The result is saved apart, and is still worth a page.
            Err(error) if metric.is_none() => details.problem = Some(error.to_string()),
            other => other?,
        }
    }
    let path = run.path(&metric.map_or(FILE.into(), |metric| format!("report-{}.html", files::safe_name(metric))));
    files::write(&path, html::page(&heading(run), links, &result, details, measurement(store, run))?.as_bytes())?;
    Ok(path)
}

fn measurement(store: &Store, run: &Run) -> Measurement {
    let record = &run.record;
    let mut fields = full_report::measurement(record);
    // The commands say these.
    for key in ["command", "cwd"] {
        fields[key] = Value::Null;
    }
    fields["fermiscope"] = json!(record.fermiscope_version);
    // A run that is held has these in its result.
    if let Some(execution) = record.execution.as_ref().filter(|_| run.released().is_some()) {
        fields["stdout_tail"] = json!(execution.stdout.tail);
        fields["stderr_tail"] = json!(execution.stderr.tail);
    }
    Measurement {
        commands: commands::all(run),
        fields: masked(store, fields).as_object().cloned().unwrap_or_default(),
        outputs: Some(store.show(&store.root)).filter(|folder| folder != crate::store::USUAL_ROOT),
    }
}

fn add_timings(store: &Store, run: &Released, details: &mut Details) -> Result<()> {
    for case in run.read_json_if_saved::<Timings>(TIMINGS)?.unwrap_or_default().cases {
        let title = case.value.map(|value| format!("Size {value}")).unwrap_or_default();
        details.timings.extend(timings::runs(&title, &case.walls()));
    }
    if let Task::Compare(task) = &run.spec.task {
        details.change = Some(change::of(store, run, task)?);
    }
    Ok(())
}

fn add_profile(
    store: &Store,
    run: &Released,
    result: &Value,
    metric: Option<&str>,
    details: &mut Details,
) -> Result<()> {
    if !run.has_profile() {
        return Ok(());
    }
    let saved = SavedProfile::load(store, run)?;
    if run.path(HISTORY).exists() {
        details.heap = massif::layers(&saved, &run.read_json(HISTORY)?).as_ref().map(heap::of);
    }
    let mut named = Named::new(&saved, result);
    if saved.profile.series.is_empty() && metric.is_none() {
        details.source = code::source(&saved, None, &named);
        return Ok(());
    }
    let series = choose_series(&saved.profile, metric.or(result["metric"]["name"].as_str()))?;
    let costs = Costs::new(&saved.profile, series);
    details.metric = Some(series.metric.clone());
    // Memory runs have sites instead, and their addresses are only those of calls.
    if result.get("hotspots").is_some() {
        let hotspots = hotspots(&saved, &costs, result)?;
        hotspots.rows.iter().for_each(|row| named.add_all_in(row));
        details.hotspots = Some(hotspots);
        details.assembly = code::assembly(&saved, &costs);
    }
    let place = |at: SourceLine| (saved.sources.path(at.file).to_owned(), at.line);
    details.flame = Flame::of(&costs, &saved.sources.is_own, place);
    details.flame.iter().flat_map(Flame::places).for_each(|(file, line)| named.add(&file, line));
    details.source = code::source(&saved, Some(&costs), &named);
    Ok(())
}

/// The result's own rows, then more.
fn hotspots(saved: &SavedProfile<'_>, costs: &Costs<'_>, result: &Value) -> Result<Hotspots> {
    let extends_result = result["metric"]["name"] == *costs.series.metric.name;
    let mut rows = result["hotspots"].as_array().filter(|_| extends_result).cloned().unwrap_or_default();
    let by_own = costs.functions();
    let mut by_total = by_own.clone();
    by_total.sort_by(|a, b| b.total.total_cmp(&a.total));
    for row in by_own.iter().take(FUNCTIONS).chain(by_total.iter().take(FUNCTIONS)) {
        if !rows.iter().any(|known| known["function"] == *saved.profile[row.function].name) {
            rows.push(to_json(Hotspot::of(saved, costs, row))?);
        }
    }
    Ok(Hotspots { left_out: by_own.len().saturating_sub(rows.len()), rows, extends_result })
}
