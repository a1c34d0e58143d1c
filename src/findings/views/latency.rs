//! The views of a `latency` run.

use std::collections::HashSet;

use schemars::JsonSchema;
use serde::Serialize;

use super::query::{Filters, Page, Query, View};
use crate::analysis::latency::distribution::{self, Bounds, Distribution, PERCENTILES};
use crate::error::{Error, Result};
use crate::experiment::latency::saved::load;
use crate::findings::latency::rows::{self, GroupRow, SlowRow, ThreadRow};
use crate::findings::latency::zones::{self, FrameRow, ZoneRow};
use crate::model::items::Item;
use crate::model::style::{Milliseconds, Percent, Term, ms};
use crate::model::times::{Series, Thread, Times};
use crate::model::units::{Unit, clip, percent};
use crate::report::document::{Document, Omitted};
use crate::report::fields::name;
use crate::store::Store;
use crate::store::run::Released;

#[derive(Default, Serialize, JsonSchema)]
pub struct Inspection {
    summary: String,
    run: String,
    view: View,
    against: Option<String>,
    /// For a diff of two latency runs.
    percentiles: Option<Vec<Change>>,
    /// Both sides of a diff of latency runs.
    sides: Option<Vec<GroupRow>>,
    /// The `top` view of a latency run.
    slowest: Option<Vec<SlowRow>>,
    /// The `top` view of Tracy's main frames.
    worst_frames: Option<Vec<FrameRow>>,
    /// The `source` view of a Tracy run.
    zones: Option<Vec<ZoneRow>>,
    /// The `threads` view of a file of times.
    by_label: Option<Vec<GroupRow>>,
    /// The `threads` view of scheduling delay.
    by_thread: Option<Vec<ThreadRow>>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    omitted: Vec<Omitted>,
}

#[derive(Serialize, JsonSchema)]
struct Change {
    quantile: String,
    before_ms: Milliseconds,
    after_ms: Milliseconds,
    change_percent: Option<Percent>,
    /// `faster` or `slower` only if the two 95% intervals do not overlap. A maximum is always `inconclusive`.
    verdict: Term<Verdict>,
}

#[derive(Clone, Copy, PartialEq, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum Verdict {
    Faster,
    Slower,
    WithinNoise,
    Inconclusive,
}

/// The name of the first argument that was given.
fn first_given<const N: usize>(arguments: [(&'static str, bool); N]) -> Option<&'static str> {
    arguments.into_iter().find_map(|(name, is_given)| is_given.then_some(name))
}

pub fn view(store: &Store, run: &Released, query: &Query) -> Result<Document> {
    let Filters { focus, ignore, thread, from_s, to_s, .. } = &query.filters;
    let window = first_given([("from_s", from_s.is_some()), ("to_s", to_s.is_some())]);
    if let Some(name) =
        first_given([("function", query.function.is_some()), ("focus", focus.is_some()), ("ignore", ignore.is_some())])
    {
        return Err(Error::argument(name, "a latency run has times and no stacks. `cpu_sampler` records those."));
    }
    let times = load(run)?;
    let series = choose(&times, query.metric.as_deref(), "metric")?;
    let passes = select(&times, series, &query.filters)?;
    let items = series.items.iter().filter(&passes);
    let view = query.view();
    let mut page = Page::new(query, 20);
    let mut out = Inspection { run: run.id().into(), view, ..Inspection::default() };
    match view {
        View::Source if times.zones.is_some() => {
            if let Some(name) =
                first_given([("metric", query.metric.is_some()), ("thread", thread.is_some())]).or(window)
            {
                return Err(Error::argument(
                    name,
                    "the zones' figures are of the whole run. Use `top`, with a zone as `metric`.",
                ));
            }
            let all = times.zones.as_ref().map_or(&[][..], |zones| &zones.zones);
            out.summary = format!("{} zone(s), the costliest first.", all.len());
            out.zones = page.cut(name!(Inspection, zones), all, |zone| ZoneRow::new(store, zone));
        }
        View::Top => {
            if let Some(found) =
                times.zones.as_ref().filter(|zones| zones.frame_sets > 0 && series.name == times.series[0].name)
            {
                let median_ns = Distribution::of(series.items.iter()).quantile(0.5);
                let frames: Vec<_> = zones::blamed(found, &series.items).filter(|(item, _)| passes(item)).collect();
                out.worst_frames = page.cut(name!(Inspection, worst_frames), &frames, |(item, blame)| {
                    FrameRow::new(store, item, blame, median_ns)
                });
            }
            let (slowest, total) = distribution::slowest(items, page.offset, page.size);
            let shown_until = page.offset.min(total) + slowest.len();
            out.summary = format!("The slowest of the {} in `{}`.", times.noun, clip(&series.name, 80));
            out.slowest = Some(slowest.iter().map(|item| SlowRow::new(&times, item)).collect());
            page.note(name!(Inspection, slowest), shown_until, total);
        }
        View::Threads if !times.threads.is_empty() => {
            if let Some(name) = window {
                return Err(Error::argument(
                    name,
                    "a thread's running time is known only for the whole run. Use `top`.",
                ));
            }
            let mut threads = rows::by_thread(&times, items.clone());
            let is_whole = items.count() == series.items.len();
            threads.retain(|row| row.spread.count > 0 || is_whole);
            out.summary = format!("{} thread(s), the one that waited longest for a CPU first.", threads.len());
            out.by_thread = page.cut(name!(Inspection, by_thread), &threads, Clone::clone);
        }
        View::Threads => {
            let labels = rows::by_label(&times, items);
            let about = match times.zones {
                Some(_) => "With a zone as `metric`, the labels are threads.",
                None => "This run has no threads.",
            };
            out.summary = format!("{about} Its {} have {} label(s), the worst p99 first.", times.noun, labels.len());
            out.by_label = page.cut(name!(Inspection, by_label), &labels, Clone::clone);
        }
        View::Diff => {
            let earlier = query.earlier(store, run)?;
            let earlier = earlier.require_released("against")?;
            let before = earlier.spec.task.is_like(&run.spec.task).then(|| load(&earlier)).transpose()?;
            let before = before.filter(|before| before.threads.is_empty() == times.threads.is_empty());
            let before = before.ok_or_else(|| {
                Error::argument("against", "that run measured something else. Diff runs of one kind.")
            })?;
            let old = choose(&before, query.metric.as_deref(), "against")?;
            diff([(&before, old, &select(&before, old, &query.filters)?), (&times, series, &passes)], &mut out)?;
            out.against = Some(earlier.id().into());
        }
        _ => {
            return Err(Error::argument(
                "view",
                "a latency run has times, and no stacks or code. Its views are `top` (the slowest items; narrow it with \
                 `from_s` and `to_s`), `threads` and `diff`. For where the time goes, use `cpu_sampler`.",
            ));
        }
    }
    Ok(page.document(out, Unit::Count))
}

fn choose<'a>(times: &'a Times, name: Option<&str>, field: &str) -> Result<&'a Series> {
    times.series.iter().find(|series| name.is_none_or(|name| name == series.name)).ok_or_else(|| {
        let names: Vec<String> = times.series.iter().map(|series| format!("{:?}", series.name)).collect();
        Error::argument(field, format!("that run's metrics are {}.", clip(&names.join(", "), 600)))
    })
}

type Filter<'a> = Box<dyn Fn(&Item) -> bool + 'a>;

fn select<'a>(times: &'a Times, series: &Series, filters: &'a Filters) -> Result<Filter<'a>> {
    let of_threads = |is_wanted: &dyn Fn(&Thread) -> bool, name: Option<&'a str>| -> Filter<'a> {
        let labels: HashSet<_> =
            times.threads.iter().filter(|thread| is_wanted(thread)).map(|thread| thread.label).collect();
        Box::new(move |item| item.label.is_some_and(|label| labels.contains(&label) || Some(times.text(label)) == name))
    };
    let named = |name: &'a str| of_threads(&|thread| thread.name == name || thread.tid.to_string() == name, Some(name));
    let within = |from_s: f64, to_s: f64| -> Filter<'a> {
        Box::new(move |item| item.at_ns.is_some_and(|at| (1e9 * from_s..=1e9 * to_s).contains(&at)))
    };
    let all = [
        ("thread", filters.thread.as_deref().map(named)),
        ("pid", filters.pid.map(|pid| of_threads(&|thread| thread.pid == pid, None))),
        ("from_s", filters.from_s.map(|from_s| within(from_s, f64::INFINITY))),
        ("to_s", filters.to_s.map(|to_s| within(f64::NEG_INFINITY, to_s))),
    ];
    let mut passes: Filter = Box::new(|_| true);
    for (name, filter) in all.into_iter().filter_map(|(name, filter)| Some((name, filter?))) {
        passes = Box::new(move |item| passes(item) && filter(item));
        if !series.items.iter().any(|item| passes(&item)) {
            return Err(Error::argument(
                name,
                "no item passes it. The `top` view shows the labels and moments that the run has.",
            ));
        }
    }
    Ok(passes)
}

fn diff(sides: [(&Times, &Series, &Filter); 2], out: &mut Inspection) -> Result<()> {
    // Each side's percentiles and intervals, so that only one side's times are sorted at once.
    let [before, after] = sides.map(|(_, series, passes)| {
        let items = series.items.iter().filter(passes);
        let percentiles = Some(Distribution::of(items.clone()))
            .filter(|all| all.count() > 0)
            .map(|all| PERCENTILES.map(|(_, at)| all.quantile(at)))?;
        let bounds = Bounds::of(items);
        Some((percentiles, PERCENTILES.map(|(_, at)| bounds.interval(at))))
    });
    let (before, after) =
        before.zip(after).ok_or_else(|| Error::argument("against", "one of the runs has no times to compare."))?;
    let changes: [Change; 4] = std::array::from_fn(|index| {
        let (name, old, new) = (PERCENTILES[index].0, before.1[index], after.1[index]);
        let verdict = match () {
            _ if new.1 < old.0 => Verdict::Faster,
            _ if new.0 > old.1 => Verdict::Slower,
            _ if old.1.is_finite() && new.1.is_finite() => Verdict::WithinNoise,
            _ => Verdict::Inconclusive,
        };
        let (old, new) = (before.0[index], after.0[index]);
        let change_percent = (old > 0.0).then(|| Percent(percent(new - old, old)));
        Change { quantile: name.into(), before_ms: ms(old), after_ms: ms(new), change_percent, verdict: Term(verdict) }
    });
    let describe = |change: &Change| {
        let [old, new] = [change.before_ms, change.after_ms].map(|ms| Unit::Nanoseconds.show(1e6 * *ms));
        let verdict = ["faster", "slower", "within noise", "too few items to tell"][*change.verdict as usize];
        format!("{} {old} to {new} ({verdict})", change.quantile)
    };
    out.summary = changes[..3].iter().map(describe).collect::<Vec<_>>().join(", ");
    let [old, new] = [("before", sides[0]), ("after", sides[1])].map(|(side, (times, series, passes))| {
        GroupRow::new(times, &format!("{side}: {}", series.name), series.items.iter().filter(passes))
    });
    if old.failures.max(new.failures) > Some(0) {
        let share = |side: &GroupRow| side.failures.map(|failures| format!("{failures} of {}", side.spread.count));
        let [old, new] = [&old, &new].map(|side| share(side).unwrap_or("unknown".into()));
        out.summary += &format!("; failures, which can flatter the percentiles, went from {old} to {new}");
    }
    out.summary += ". This allows for chance within each run, and not for a machine or load that changed between them.";
    (out.percentiles, out.sides) = (Some(changes.into()), Some(vec![old, new]));
    Ok(())
}
