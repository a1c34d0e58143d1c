//! The `diff` view.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::Serialize;

use super::query::Page;
use super::selection;
use crate::analysis::changes::diff::{Difference, differences};
use crate::analysis::costs::{Costs, FunctionCost};
use crate::analysis::names::matching::only_starts_the_program;
use crate::error::{Error, Result};
use crate::model::profile::{Calls, Profile};
use crate::model::style::{Cost, Exact, FunctionName};
use crate::report::fields::name;
use crate::report::flame;
use crate::store::Store;
use crate::store::run::Released;

#[derive(Serialize, JsonSchema)]
pub struct Diff {
    against: String,
    /// The total in `against`.
    before: Cost,
    after: Cost,
    /// Each function's own cost, the largest change first.
    changes: Vec<Change>,
    /// The same with all that each function calls. Changes within noise, and frames that only start the program, are left out.
    total_changes: Vec<Change>,
    /// The costliest functions that have no cost any more.
    vanished: Vec<String>,
    appeared: Vec<String>,
    saved: BTreeMap<String, Exact>,
}

#[derive(Serialize, JsonSchema)]
struct Change {
    function: FunctionName,
    before: Cost,
    after: Cost,
    change: Cost,
    /// Sampling alone could give a change of this size.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    within_noise: bool,
}

fn total_beyond_start_up(profile: &Profile, row: &FunctionCost) -> f64 {
    if only_starts_the_program(&profile[row.function].name) { 0.0 } else { row.total }
}

/// Also returns the summary.
pub fn view(store: &Store, run: &Released, after: &Costs<'_>, page: &mut Page<'_>) -> Result<(String, Diff)> {
    let earlier = page.query.earlier(store, run)?;
    let earlier = earlier.require_released("against")?;
    let saved = selection::load(store, &earlier, "against")?;
    let metric = &after.series.metric;
    let series = saved.profile.series_named(metric.base_name()).filter(|series| series.metric.unit == metric.unit);
    let series = series.ok_or_else(|| {
        Error::argument("against", format!("that run did not measure {}. Diff runs of one kind.", metric.name))
    })?;
    let before = page.query.filters.apply(&saved.profile, series, false)?.costs;
    let rows = differences(&before, after, |_, row| row.own);
    let mut totals = differences(&before, after, total_beyond_start_up);
    totals.retain(|row| !row.is_within_noise);

    let show = |cost: f64| metric.unit.show(cost);
    let largest = match rows.iter().find(|row| !row.is_within_noise) {
        Some(row) => format!("most of all in `{}` ({} to {})", row.function, show(row.before), show(row.after)),
        None if rows.is_empty() => "and no function changed".into(),
        None => "and no function changed by more than sampling noise".into(),
    };
    let caveat = if series.sampled { " One run of each is no proof of a gain: use `compare`." } else { "" };
    let summary =
        format!("{} went from {} to {}, {largest}.{caveat}", metric.base_name(), show(before.total), show(after.total));
    let mut files = BTreeMap::new();
    let graph = (after.profile.calls != Calls::Edges)
        .then(|| flame::differential(&before, after, &format!("{} against {}", run.id(), earlier.id())));
    if let Some(svg) = graph.flatten() {
        let name = format!("diff-{}.svg", crate::store::files::safe_name(earlier.id()));
        // Reading a run must not need the right to write to it.
        if run.write(&name, &svg).is_ok() {
            files.insert("flamegraph".into(), Exact(store.show(run.path(&name))));
        }
    }
    let names = |is_gone: fn(&Difference) -> bool| {
        rows.iter()
            .filter(|row| is_gone(row) && !row.is_within_noise)
            .take(10)
            .map(|row| row.function.clone())
            .collect()
    };
    let change = |row: &Difference| Change {
        function: FunctionName(row.function.clone()),
        before: Cost::of(row.before),
        after: Cost::of(row.after),
        change: Cost::of(row.change()),
        within_noise: row.is_within_noise,
    };
    let diff = Diff {
        against: earlier.id().into(),
        before: Cost::of(before.total),
        after: Cost::of(after.total),
        changes: page.cut(name!(Diff, changes), &rows, change).unwrap_or_default(),
        total_changes: page.cut(name!(Diff, total_changes), &totals, change).unwrap_or_default(),
        vanished: names(|row| row.after == 0.0),
        appeared: names(|row| row.before == 0.0),
        saved: files,
    };
    Ok((summary, diff))
}
