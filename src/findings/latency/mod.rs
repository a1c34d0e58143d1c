//! What a latency run's saved times say.

pub mod rows;
pub mod zones;

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::answer::Findings;
use crate::analysis::latency::distribution::{self, Bounds, Distribution, PERCENTILES};
use crate::error::Result;
use crate::experiment::latency::saved::load;
use crate::model::items::Items;
use crate::model::notice::NextCall;
use crate::model::style::{Milliseconds, PerSecond, Share, ms};
use crate::model::times::{Series, Times};
use crate::model::units::{Unit, clip, decimals, percent, significant};
use crate::model::zones::Zones;
use crate::report::document::Omitted;
use crate::report::fields::name;
use crate::report::html::charts::{Chart, histogram};
use crate::spec::latency::Latency;
use crate::store::Store;
use crate::store::run::Released;
use rows::{GroupRow, SlowRow, Spread, ThreadRow};
use zones::{FrameRow, ZoneRow};

const ROWS: usize = 10;
const FRAMES: usize = 5;

#[derive(Default, Serialize, Deserialize, JsonSchema)]
pub struct Fields {
    /// Which column, unit and outcomes were used.
    read_as: String,
    #[serde(flatten)]
    spread: Spread,
    mean_ms: Option<Milliseconds>,
    /// Items a second, failed ones too. Absent unless timestamps or a duration give it.
    throughput: Option<PerSecond>,
    /// Those that have a time are in the percentiles. Absent if the outcomes are unknown.
    failures: Option<usize>,
    /// The percentiles without the failures.
    successful: Option<Spread>,
    /// The commonest kinds.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    failure_kinds: Vec<FailureRow>,
    /// Of the time in which the threads wanted a CPU, the share that they waited for one.
    waiting_percent: Option<Share>,
    /// The share of waits that were measured singly. Each of the others counts as the mean of its poll.
    exact_percent: Option<Share>,
    /// Where each percentile must lie, however the waits within a poll differed.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    bounds: Vec<BoundRow>,
    budget_ms: Option<Milliseconds>,
    /// How many items took longer than `budget_ms`.
    over_budget: Option<usize>,
    /// Tracy's frames that are over the budget or twice the median, with what made each slow.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub worst_frames: Vec<FrameRow>,
    /// Of all zones together.
    zone_instances: Option<u64>,
    /// By self time; for an export, by the times that it holds.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    zones: Vec<ZoneRow>,
    /// Limits on what the figures mean.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    note: String,
    /// Each bucket includes its start and not its end.
    pub histogram: Vec<BucketRow>,
    slowest: Vec<SlowRow>,
    /// Where a file holds several, such as hyperfine's commands. The figures above are of the first.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    series: Vec<GroupRow>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    by_label: Vec<GroupRow>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    by_thread: Vec<ThreadRow>,
}

#[derive(Serialize, Deserialize, JsonSchema)]
struct FailureRow {
    kind: String,
    count: usize,
}

#[derive(Serialize, Deserialize, JsonSchema)]
struct BoundRow {
    quantile: String,
    low_ms: Milliseconds,
    high_ms: Milliseconds,
}

#[derive(Serialize, Deserialize, JsonSchema)]
pub struct BucketRow {
    from_ms: Milliseconds,
    to_ms: Milliseconds,
    count: u64,
}

impl Fields {
    pub fn chart(&self) -> Option<Chart> {
        let buckets = Vec::from_iter(self.histogram.iter().map(|row| (*row.from_ms, *row.to_ms, row.count as f64)));
        let marks = [("p50", self.spread.p50_ms), ("p90", self.spread.p90_ms), ("p99", self.spread.p99_ms)];
        histogram::of(&buckets, &marks, self.budget_ms)
    }
}

fn show(ns: f64) -> String {
    Unit::Nanoseconds.show(ns)
}

pub fn analyse(store: &Store, run: &Released, task: &Latency) -> Result<Findings> {
    let times = load(run)?;
    let main = &times.series[0];
    let items = &main.items;
    let (slowest, with_a_time) = distribution::slowest(items.iter(), 0, ROWS);
    // In a block, so that only one sorted copy of the times is held at once.
    let (spread, timed, percentiles, buckets) = {
        let all = Distribution::of(items.iter());
        let spread = Spread::new(&all, items.iter().map(|item| u64::from(item.count)).sum());
        let buckets = if all.count() > 0 { all.histogram() } else { Vec::new() };
        (spread, all.count(), PERCENTILES.map(|(name, fraction)| (name, all.quantile(fraction))), buckets)
    };
    let median_ns = percentiles[0].1;
    let mut fields = Fields {
        read_as: times.read_as.clone(),
        mean_ms: (timed > 0).then(|| ms(items.iter().filter_map(|item| item.ns).sum::<f64>() / timed as f64)),
        throughput: main.span_ns.map(|span| PerSecond(significant(1e9 * spread.count as f64 / span, 4))),
        spread,
        histogram: Vec::from_iter(buckets.iter().map(|bucket| BucketRow {
            from_ms: Milliseconds(significant(bucket.from / 1e6, 12)),
            to_ms: Milliseconds(significant(bucket.to / 1e6, 12)),
            count: bucket.count,
        })),
        slowest: slowest.iter().map(|item| SlowRow::new(&times, item)).collect(),
        by_label: Some(rows::by_label(&times, items.iter())).filter(|rows| rows.len() > 1).unwrap_or_default(),
        by_thread: rows::by_thread(&times, items.iter()),
        ..Fields::default()
    };
    let mut summary = format!("{} {}", Unit::Count.show(fields.spread.count as f64), times.noun);
    // Zones have rows of their own.
    let listed = times.zones.as_ref().map_or(times.series.len(), |zones| zones.frame_sets);
    if listed > 1 {
        summary += &format!(" of `{}` (1 of {listed} `series`)", clip(&main.name, 80));
        let row = |series: &Series| GroupRow::new(&times, &series.name, series.items.iter());
        fields.series = times.series.iter().take(listed).map(row).collect();
    } else if listed == 0 {
        summary += &format!(" of `{}`", clip(&main.name, 80));
    }
    if timed > 0 {
        let figures = percentiles.map(|(name, ns)| format!("{name} {}", show(ns)));
        summary += &format!(": {}", figures.join(", "));
    }
    summary += if (1..100).contains(&timed) { " (too few for a p99). " } else { ". " };
    let mut notes = Vec::from_iter(match timed {
        1..10 => Some("With under 10 times, p90 and p99 are just the maximum.".to_owned()),
        10..100 => Some("With under 100 times, p99 is just the maximum.".into()),
        100..1000 => Some(format!("Only {} time(s) lie beyond p99, so it is rough.", timed / 100)),
        _ => None,
    });
    let for_frames = (times.zones.is_some() && listed > 0).then_some(zones::DEFAULT_BUDGET_MS);
    fields.budget_ms = task.budget_ms.or(for_frames).filter(|_| timed > 0).map(Milliseconds);
    if let Some(Milliseconds(budget_ms)) = fields.budget_ms {
        let over = items.iter().filter(|item| item.mean_ns().is_some_and(|ns| ns > 1e6 * budget_ms)).count();
        let is_given = task.budget_ms.is_some();
        fields.over_budget = Some(over);
        summary += &format!("{over} over the {}budget of {budget_ms} ms. ", if is_given { "" } else { "default " });
        if (median_ns / 1e6 - budget_ms).abs() < 0.03 * budget_ms {
            notes.push("The median is at the budget, as under vsync, so jitter alone puts many over it. Raise `budget_ms` a little.".into());
        }
    }
    let view = |view: &str| json!({"run": run.id(), "view": view});
    let mut omitted = Vec::new();
    let ending = if let Some(zones) = &times.zones {
        if timed == 0 {
            (summary, fields.spread.count) = (String::new(), zones::instances(zones));
        }
        notes.extend(zones.notes.iter().cloned());
        let sentence = add_zones(store, zones, items, median_ns, &mut fields);
        omitted.push(first_page(name!(Fields, worst_frames), &mut fields.worst_frames, FRAMES, view("top")));
        omitted.push(first_page(name!(Fields, zones), &mut fields.zones, ROWS, view("source")));
        sentence
    } else if times.threads.is_empty() {
        add_failures(&times, items, &mut fields, &mut notes)
    } else {
        add_scheduling(&times, items, &mut fields, &mut notes)
    };
    summary += &ending;
    fields.note = notes.join(" ");

    omitted.extend([
        Omitted::paged(name!(Fields, slowest), fields.slowest.len(), with_a_time, "inspect", view("top")),
        first_page(name!(Fields, by_label), &mut fields.by_label, ROWS, view("threads")),
        first_page(name!(Fields, by_thread), &mut fields.by_thread, ROWS, view("threads")),
    ]);
    let earlier = store.find_run_where("against", &run.record.name, |other| {
        other.spec.task.is_like(&run.spec.task)
            && other.record.method == run.record.method
            && other.record.command.is_some() == run.record.command.is_some()
            && other.id() < run.id()
            && other.released().is_some()
    });
    let diff = earlier.ok().map(|earlier| {
        let arguments = json!({"run": run.id(), "view": "diff", "against": earlier.id()});
        NextCall::new("inspect", arguments, "Compare each percentile with the last run of this name.")
    });
    Ok(Findings { omitted, next: diff.into_iter().collect(), ..Findings::new(summary.trim_end().into(), &fields) })
}

/// Keeps the first of the `rows`, and says how `inspect` gives the next.
fn first_page<T>(field: &str, rows: &mut Vec<T>, size: usize, view: Value) -> Omitted {
    let total = rows.len();
    rows.truncate(size);
    Omitted::paged(field, rows.len(), total, "inspect", view)
}

/// Returns the summary's last sentence.
fn add_zones(store: &Store, zones: &Zones, items: &Items, median_ns: f64, fields: &mut Fields) -> String {
    fields.zone_instances = Some(zones::instances(zones));
    fields.zones = zones.zones.iter().map(|zone| ZoneRow::new(store, zone)).collect();
    fields.slowest.truncate(FRAMES);
    let limit_ns = fields.budget_ms.map_or(f64::INFINITY, |ms| 1e6 * *ms).min(2.0 * median_ns);
    let slow = zones::blamed(zones, items).filter(|(item, _)| item.ns > Some(limit_ns));
    fields.worst_frames = slow.map(|(item, blame)| FrameRow::new(store, &item, blame, median_ns)).collect();
    match fields.worst_frames.first() {
        // Where the usual frame is too slow, the usual costs matter more than the worst frame.
        Some(worst) if fields.budget_ms.is_some_and(|ms| median_ns <= 1.03e6 * *ms) => {
            format!("The worst is {}.", worst.describe())
        }
        _ => zones::describe(zones),
    }
}

/// Returns the summary's second sentence.
fn add_failures(times: &Times, items: &Items, fields: &mut Fields, notes: &mut Vec<String>) -> String {
    let mut kinds = BTreeMap::new();
    items.iter().filter_map(|item| item.failure).for_each(|kind| *kinds.entry(kind).or_insert(0) += 1);
    let failures: usize = kinds.values().sum();
    fields.failures = times.failures(failures);
    fields.failure_kinds =
        kinds.into_iter().map(|(kind, count)| FailureRow { kind: times.text(kind).into(), count }).collect();
    fields.failure_kinds.sort_by_key(|row| std::cmp::Reverse(row.count));
    fields.failure_kinds.truncate(5);
    if fields.throughput.is_none() {
        notes.push(
            "Throughput is unknown: it needs `duration_s`, or a timestamp in each row over a long enough stretch."
                .into(),
        );
    }
    let untimed = items.iter().filter(|item| item.failure.is_some() && item.ns.is_none()).count();
    if failures > untimed {
        fields.successful = Some(Spread::of(items.iter().filter(|item| item.failure.is_none())));
    }
    let failed = format!("{failures} failed ({}%)", significant(100.0 * failures as f64 / items.len() as f64, 3));
    match untimed {
        _ if failures == 0 && times.records_failures => "None failed.".into(),
        _ if failures == 0 => {
            notes.push("Failures are unknown, as not every item has an outcome that could be read.".into());
            String::new()
        }
        0 => format!("{failed}, and their times are in the percentiles."),
        _ if untimed == failures => {
            format!("{failed}; they have no time and are not in the percentiles, so the tail may be worse.")
        }
        _ => {
            format!("{failed}: {} are in the percentiles, and {untimed} have no time and are not.", failures - untimed)
        }
    }
}

/// Returns the summary's second sentence.
fn add_scheduling(times: &Times, items: &Items, fields: &mut Fields, notes: &mut Vec<String>) -> String {
    if items.is_empty() {
        return "No thread was given a CPU anew: each was blocked, kept its core, or was starved throughout.".into();
    }
    let waiting_ns: f64 = items.iter().filter_map(|item| item.ns).sum();
    let share = percent(waiting_ns, waiting_ns + times.threads.iter().map(|thread| thread.running_ns).sum::<f64>());
    let exact = items.iter().filter(|item| item.count == 1).count();
    let exact_percent = percent(exact as f64, fields.spread.count as f64);
    (fields.waiting_percent, fields.exact_percent) = (Some(Share(share)), Some(Share(exact_percent)));
    let mut sentence =
        format!("The threads waited {}, {}% of the time that they wanted a CPU", show(waiting_ns), decimals(share, 1));
    if exact < items.len() {
        let Bounds { low, high, .. } = Bounds::of(items.iter());
        let row = |(name, at): (&str, f64)| BoundRow {
            quantile: name.into(),
            low_ms: ms(low.quantile(at)),
            high_ms: ms(high.quantile(at)),
        };
        fields.bounds = PERCENTILES.map(row).into();
        notes.push("Waits that fell within one poll count as their mean, which flattens the tail. `bounds` has the limits, and the totals are exact.".into());
        if exact_percent < 90.0 {
            let limits = [0.99, 1.0].map(|at| show(high.quantile(at)));
            sentence += &format!(
                "; only {}% of the waits were timed singly, so p99 may be up to {} and max {}",
                decimals(exact_percent, 1),
                limits[0],
                limits[1]
            );
        }
    }
    sentence + "."
}
