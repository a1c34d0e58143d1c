//! The result of a heap profile.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::answer::Findings;
use super::profile::place::Site;
use super::profile::saved::SavedProfile;
use super::{next, retained};
use crate::analysis::costs::{Costs, Tally};
use crate::analysis::heap::history::History;
use crate::analysis::heap::sites::{SiteKey, site_key};
use crate::error::Result;
use crate::experiment::massif::{HISTORY, OVERVIEW, Overview, ProcessSummary};
use crate::model::language::Language;
use crate::model::memory::{HeapSnapshot, HeapSource};
use crate::model::notice::{Code, NextCall};
use crate::model::profile::NodeId;
use crate::model::style::{Bytes, Id, Percent, Share};
use crate::model::units::{Unit, decimals, percent};
use crate::profilers::valgrind::TIME_NOTE;
use crate::report::document::Omitted;
use crate::report::fields::{Group, name, names};
use crate::report::markdown::Table;
use crate::report::text::{self, heading};
use crate::report::{chart, flame};
use crate::spec::Task;
use crate::spec::memory::Massif;
use crate::store::Store;
use crate::store::run::{Released, Run};

const SLOW_S: f64 = 5.0;
const TIMELINE_POINTS: u64 = 10;

#[derive(Default, Serialize, Deserialize, JsonSchema)]
pub struct Fields {
    /// What the bytes are: allocated, live and resident bytes differ.
    quantity: String,
    /// The largest useful heap of any snapshot.
    peak_bytes: Bytes,
    /// The allocator's headers and padding at the peak.
    overhead_bytes: Option<Bytes>,
    peak_stack_bytes: Option<Bytes>,
    /// Live at exit. For a `file` or `pages`, in the last snapshot.
    end_bytes: Bytes,
    allocations: Option<u64>,
    allocated_bytes: Option<Bytes>,
    /// What keeps the objects that grew, in Python and Node. For a `.heapsnapshot`, its largest keepers.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(super) retained: Vec<retained::Row>,
    /// Who holds the peak. In mode `churn`: who allocates most often, and the bytes over the whole run.
    sites: Vec<SiteRow>,
    /// The sites that keep rising, with what they gained.
    growth: Vec<SiteRow>,
    /// Who allocates most often, and the bytes over the whole run, where one run gives that too.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    churn: Vec<SiteRow>,
    live_at_end: Vec<SiteRow>,
    /// Each process, if there are several. The other fields are of the first, which is the largest.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    processes: Vec<ProcessRow>,
    /// The largest heap in each tenth of the run.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    timeline: Vec<Moment>,
    note: String,
}

#[derive(Serialize, Deserialize, JsonSchema)]
struct SiteRow {
    bytes: Bytes,
    allocations: Option<u64>,
    /// The allocations from stacks whose blocks live for under 10,000 instructions on average (10 µs in a file of the dhat crate). Under heaptrack, those
    /// that are freed before anything else is allocated.
    short_lived_percent: Option<Share>,
    #[serde(flatten)]
    site: Site,
}

fn site_row(saved: &SavedProfile<'_>, (stack, bytes): (NodeId, u64)) -> SiteRow {
    SiteRow { bytes: Bytes(bytes), allocations: None, short_lived_percent: None, site: Site::of(saved, stack) }
}

#[derive(Serialize, Deserialize, JsonSchema)]
struct ProcessRow {
    pid: Id,
    program: String,
    peak_bytes: Bytes,
    /// Its first row of `sites`.
    site: Option<SiteRow>,
    /// Its first row of `growth`.
    growing: Option<SiteRow>,
    /// Pass it as `file` for all of them.
    raw: String,
}

#[derive(Serialize, Deserialize, JsonSchema)]
struct Moment {
    at_percent: Percent,
    bytes: Bytes,
}

/// A metric's sum for each line, with one of the line's stacks.
fn by_site(saved: &SavedProfile<'_>, metric: &str) -> BTreeMap<SiteKey, (NodeId, u64)> {
    let mut sites = BTreeMap::new();
    for sample in saved.profile.series_named(metric).iter().flat_map(|series| &series.samples) {
        let (_, sum) = sites.entry(site_key(&saved.profile, sample.node)).or_insert((sample.node, 0u64));
        *sum = sum.saturating_add(sample.weight as u64);
    }
    sites
}

fn rows(saved: &SavedProfile<'_>, metric: &str) -> Vec<SiteRow> {
    let mut rows: Vec<SiteRow> = by_site(saved, metric).into_values().map(|it| site_row(saved, it)).collect();
    rows.sort_by_key(|row| std::cmp::Reverse(*row.bytes));
    rows
}

fn process_rows(store: &Store, run: &Released, saved: &SavedProfile<'_>, overview: &Overview) -> Vec<ProcessRow> {
    let row = |process: &ProcessSummary| ProcessRow {
        pid: Id(process.pid),
        program: store.show(&process.program),
        peak_bytes: Bytes(process.peak_bytes),
        site: process.site.map(|it| site_row(saved, it)),
        growing: process.growing.map(|it| site_row(saved, it)),
        raw: store.show(run.path(&process.capture)),
    };
    overview.processes.iter().filter(|_| overview.processes.len() > 1).map(row).collect()
}

/// For a run that Valgrind has made slow.
pub fn with_heaptrack(run: &Run) -> Option<NextCall> {
    let Task::Massif(task) = &run.spec.task else { return None };
    let is_valgrinds =
        ["massif", "dhat"].contains(&&*run.record.profiler.as_ref()?.name) && !task.stacks && !task.pages;
    let is_slow = run.record.execution.as_ref()?.usage.cpu_s() >= SLOW_S;
    let task = Task::Massif(Massif { profiler: Some("heaptrack".into()), ..Massif::default() });
    let why = "heaptrack is quicker, and gives the peak, growth and churn in one run.";
    (is_valgrinds && is_slow).then(|| next::repeat(run, task, why))
}

pub fn analyse(store: &Store, run: &Released) -> Result<Findings> {
    let saved = SavedProfile::load(store, run)?;
    let history: Option<History> = run.read_json_if_saved(HISTORY)?;
    let overview: Overview = run.read_json_if_saved(OVERVIEW)?.unwrap_or_default();
    let (mut summary, mut fields) = match &history {
        Some(history) => heap(&saved, history, &overview, run.record.warns(Code::InterpreterOnly)),
        None => churn(&saved, &overview),
    };
    let language = sampled_language(&saved).filter(|_| run.record.imported.is_none());
    if language == Some(Language::Go) && !run.spec.run.env.contains_key("GOGC") {
        fields.note += " GOGC was 10 for this run. With Go's default of 100, garbage can nearly double the peak.";
    }
    if matches!(language, Some(Language::Python | Language::JavaScript))
        && fields.retained.is_empty()
        && !fields.growth.is_empty()
    {
        fields.note += " No one keeper of what grew was found: it is spread out, small, or held by native code.";
    }
    fields.processes = process_rows(store, run, &saved, &overview);
    if let Some((largest, others)) = fields.processes.split_first() {
        let growing = others.iter().find_map(|process| Some((process.pid, process.growing.as_ref()?.site.label())));
        let growing =
            growing.map(|(pid, site)| format!(" In process {pid}, {site} keeps growing.")).unwrap_or_default();
        summary +=
            &format!(" That is {}, the largest of {} processes.{growing}", largest.program, fields.processes.len());
    }
    let lists = names!(Fields: retained, sites, growth, churn, live_at_end, timeline, processes);
    let report = heading("Allocation sites") + &text::of_group(&Group::of(&fields).pick(&lists));
    let top = run.spec.options.rows();
    let main = &saved.profile.series[0];
    let cuts = [
        (name!(Fields, sites), &mut fields.sites, main.metric.name.as_str(), top),
        (name!(Fields, growth), &mut fields.growth, "growth_bytes", top),
        (name!(Fields, churn), &mut fields.churn, "allocations", top.div_ceil(2)),
        (name!(Fields, live_at_end), &mut fields.live_at_end, "end_bytes", top.div_ceil(2)),
    ];
    let omitted = cuts.map(|(field, rows, metric, kept)| {
        Omitted::cut(field, rows, kept)
            .listed_by("inspect", json!({"run": run.id(), "view": "source", "metric": metric}))
    });
    let mut findings = Findings { omitted: omitted.into(), report: Some(report), ..Findings::new(summary, &fields) };
    findings.next.extend(with_heaptrack(run));
    let graph = flame::flame_graph(&Costs::new(&saved.profile, main), &main.metric.name);
    findings.attach(run, "flamegraph", "flamegraph.svg", graph)?;
    let (layers, title) = (history.and_then(|it| layers(&saved, &it)), format!("Live heap of {}", run.record.name));
    findings.attach(run, "chart", "heap.svg", layers.map(|layers| chart::stacked(&title, &layers)))?;
    Ok(findings)
}

pub fn tables() -> Vec<Table> {
    let held = || names!(SiteRow: site.function, site.place.file, site.place.line, bytes);
    let churned = [held(), names!(SiteRow: allocations)].concat();
    let kept = names!(retained::Row: r#type, count, bytes, place.file, place.line);
    vec![
        (name!(Fields, retained), kept),
        (name!(Fields, sites), held()),
        (name!(Fields, growth), held()),
        (name!(Fields, churn), churned),
    ]
}

/// Valgrind gives no frame a language.
fn sampled_language(saved: &SavedProfile<'_>) -> Option<Language> {
    saved.profile.functions.iter().find_map(|function| function.language)
}

fn note(language: Option<Language>, overview: &Overview) -> String {
    let limits = match language {
        None if overview.is_sampled => "Sizes are those of the allocator's blocks, which it rounds up.",
        None => {
            return match overview.source {
                HeapSource::Snapshots | HeapSource::Dhat => TIME_NOTE,
                HeapSource::Heaptrack => "Every allocation is counted. heaptrack slows the program in proportion to them.",
                HeapSource::Gperftools => "The heap is seen each time it has risen by 2% of the estimate, so the peak can be that much higher.",
                HeapSource::Moment => "The file shows one moment, which need not be the peak or the end.",
            }
            .into();
        }
        Some(Language::Python) => "They include what C extensions take from malloc, but not mapped memory.",
        Some(Language::JavaScript) => {
            "V8 tells functions and no lines, so a line is where its function starts, or makes a call. It can count an array twice if its elements were moved."
        }
        Some(Language::Java) => "Direct buffers and native memory are not included.",
        Some(Language::Go) if overview.source == HeapSource::Moment => "They are those of the last garbage collection.",
        Some(Language::Go) => "They include garbage until it is collected, at most about a tenth of the heap.",
    };
    format!("The figures are estimates from sampled allocations, so a small site is imprecise or missing. {limits}")
}

fn total(saved: &SavedProfile<'_>, metric: &str) -> Option<u64> {
    saved.profile.series_named(metric).map(|series| series.total() as u64)
}

/// One sampled block of 100 bytes can stand for thousands of allocations, so a count needs this many samples.
const FEWEST_SAMPLES: u64 = 4;

/// The sites that allocate most often, and the count of all allocations if that is known.
fn churn_rows(saved: &SavedProfile<'_>, overview: &Overview) -> (Vec<SiteRow>, Option<u64>) {
    let (bytes, brief) = (by_site(saved, "allocated_bytes"), by_site(saved, "short_lived"));
    let (counts, has) = (by_site(saved, "allocations"), |metric: &str| saved.profile.series_named(metric).is_some());
    let row = |(key, (stack, bytes)): (SiteKey, (NodeId, u64))| {
        let [allocations, brief] = [&counts, &brief].map(|sums| sums.get(&key).map_or(0, |site| site.1));
        SiteRow {
            allocations: has("allocations").then_some(allocations),
            short_lived_percent: has("short_lived").then(|| Share(percent(brief as f64, allocations as f64))),
            ..site_row(saved, (stack, bytes))
        }
    };
    let mut all = counts.iter().map(|(&key, &(stack, _))| (key, (stack, 0))).collect::<BTreeMap<_, _>>();
    all.extend(bytes);
    let mut sites: Vec<SiteRow> = all.into_iter().map(row).collect();
    for row in sites.iter_mut().filter(|row| *row.bytes < FEWEST_SAMPLES.saturating_mul(overview.interval)) {
        row.allocations = None;
    }
    sites.sort_by_key(|row| std::cmp::Reverse((row.allocations, *row.bytes)));
    let counted = sites.iter().filter_map(|row| row.allocations).fold(0, u64::saturating_add);
    (sites, total(saved, "allocations").filter(|&all| counted >= all / 2))
}

fn churn(saved: &SavedProfile<'_>, overview: &Overview) -> (String, Fields) {
    let (sites, allocations) = churn_rows(saved, overview);
    let peak = if total(saved, "allocations").is_some() { "" } else { "`peak_bytes` is the heap in use at the end. " };
    let total = |metric: &str| total(saved, metric).unwrap_or(0);
    let count = |count: u64| Unit::Count.show(count as f64);
    let size = |bytes: u64| Unit::Bytes.show(bytes as f64);
    let most = sites.first().map(|row| match row.allocations.filter(|_| allocations.is_some()) {
        Some(allocations) => format!(" {} makes {} of them.", row.site.label(), count(allocations)),
        None => format!(" {} allocates {} of that.", row.site.label(), size(*row.bytes)),
    });
    let (most, all) = (most.unwrap_or_default(), size(total("allocated_bytes")));
    let sampled = sampled_language(saved);
    let summary = match (allocations, sampled.is_some() || overview.is_sampled) {
        (Some(calls), false) => format!("{} allocations, of {all} in all.{most}", count(calls)),
        (Some(calls), true) => format!("About {} allocations, of {all} in all.{most}", count(calls)),
        (None, _) => format!("About {all} is allocated in all.{most}"),
    };
    let fields = Fields {
        quantity: "In `sites`, bytes allocated over the whole run, freed or not. Elsewhere, live heap bytes. Neither is resident memory.".into(),
        peak_bytes: Bytes(total("peak_bytes")),
        end_bytes: Bytes(total("end_bytes")),
        allocations,
        allocated_bytes: Some(Bytes(total("allocated_bytes"))),
        sites,
        live_at_end: rows(saved, "end_bytes"),
        note: format!("This mode does not look for growth. {peak}{}", note(sampled, overview)),
        ..Fields::default()
    };
    (summary, fields)
}

fn position(history: &History, snapshot: &HeapSnapshot) -> f64 {
    snapshot.time as f64 / history.snapshots.iter().map(|snapshot| snapshot.time).max().unwrap_or(0).max(1) as f64
}

fn heap(saved: &SavedProfile<'_>, history: &History, overview: &Overview, is_bare: bool) -> (String, Fields) {
    let (peak, bytes) = (history.peak(), |bytes: u64| Unit::Bytes.show(bytes as f64));
    let mut slices: BTreeMap<u64, &HeapSnapshot> = BTreeMap::new();
    for snapshot in &history.snapshots {
        let slice = ((position(history, snapshot) * TIMELINE_POINTS as f64) as u64).min(TIMELINE_POINTS - 1);
        slices
            .entry(slice)
            .and_modify(|largest| *largest = if snapshot.heap > largest.heap { snapshot } else { largest })
            .or_insert(snapshot);
    }
    let sampled = sampled_language(saved).filter(|_| history.interval > 0);
    let described = history.largest_detailed().map_or(0, |snapshot| snapshot.heap);
    let caveat = match described {
        0 if peak.heap > 0 => "The capture has no detailed snapshot, so the holders are unknown. ".into(),
        _ if described < peak.heap => {
            format!("`sites` are those of the largest detailed snapshot, of {}. ", bytes(described))
        }
        _ => String::new(),
    };
    let quantity = match history.counts_pages {
        true => "Mapped bytes, touched or not: code, stacks and heap. Not resident memory.",
        false => "Live heap bytes, as the program asked for them. Not the total allocated, and not resident memory.",
    };
    let (churn, allocations) = churn_rows(saved, overview);
    let stacks = history.snapshots.iter().map(|snapshot| snapshot.stacks).max();
    let fields = Fields {
        quantity: quantity.into(),
        peak_bytes: Bytes(peak.heap),
        overhead_bytes: Some(peak.overhead).filter(|&bytes| bytes > 0).map(Bytes),
        peak_stack_bytes: stacks.filter(|&bytes| bytes > 0).map(Bytes),
        end_bytes: Bytes(history.snapshots.last().map_or(0, |last| last.heap)),
        retained: retained::rows(&history.keepers),
        sites: rows(saved, "peak_bytes"),
        growth: rows(saved, "growth_bytes"),
        churn,
        allocations,
        allocated_bytes: total(saved, "allocated_bytes").map(Bytes),
        live_at_end: rows(saved, "end_bytes"),
        timeline: slices
            .values()
            .map(|snapshot| Moment {
                at_percent: Percent(decimals(100.0 * position(history, snapshot), 0)),
                bytes: Bytes(snapshot.heap),
            })
            .collect(),
        note: caveat + &note(sampled, overview),
        ..Fields::default()
    };
    let holder =
        fields.sites.first().filter(|_| history.keepers.is_empty()).map(|row| {
            format!(", {:.0}% of it from {}", percent(*row.bytes as f64, described as f64), row.site.label())
        });
    let rising = match fields.growth.first() {
        Some(row) => format!("{} keeps growing, by {}.", row.site.label(), bytes(*row.bytes)),
        None if overview.source == HeapSource::Moment && !history.keepers.is_empty() => {
            "To see what grew, set two snapshots side by side with `inspect`.".into()
        }
        None if is_bare => "The program's own functions cannot be seen in it.".into(),
        None if history.buffer_bytes > peak.heap / 4 => "No site in it keeps growing.".into(),
        None if history.is_too_sparse_for_growth() => "There are too few snapshots to show growth.".into(),
        None => "No site keeps growing.".into(),
    };
    let about = if history.interval > 0 { "about " } else { "" };
    let reaches = if overview.source == HeapSource::Moment { "holds" } else { "peaks at" };
    let busiest = fields.churn.first().and_then(|row| {
        let [own, all] = [row.allocations?, fields.allocations?].map(|count| Unit::Count.show(count as f64));
        Some(format!(" {} makes {own} of {about}{all} allocations.", row.site.label()))
    });
    let buffers = (history.buffer_bytes > peak.heap / 4).then(|| {
        format!(
            " Buffers outside the heap reach another {}, and V8 cannot say which lines allocate them.",
            bytes(history.buffer_bytes)
        )
    });
    (
        format!(
            "{}The heap {reaches} {about}{}{}. {rising}{}",
            retained::sentence(&history.keepers, total(saved, "growth_bytes").filter(|&it| it > 0)).unwrap_or_default(),
            bytes(peak.heap),
            holder.unwrap_or_default(),
            buffers.or(busiest).unwrap_or_default()
        ),
        fields,
    )
}

/// The largest and the growing sites over time. `None` when there is nothing to draw.
pub fn layers(saved: &SavedProfile<'_>, history: &History) -> Option<chart::Layers> {
    let tracks = history.tracks(&saved.profile);
    let rising: Vec<SiteKey> =
        history.growth(&saved.profile).iter().take(3).map(|&(stack, _)| site_key(&saved.profile, stack)).collect();
    let mut chosen = tracks
        .iter()
        .map(|(key, track)| (*key, track.bytes.iter().max().copied().unwrap_or(0) as f64))
        .collect::<Tally<_>>()
        .ranked();
    // A growing site is drawn however small it is, and on top, where its slope shows.
    chosen.sort_by_key(|(key, _)| !rising.contains(key));
    chosen.truncate(chart::MOST_LAYERS - 1);
    chosen.sort_by_key(|(key, _)| rising.contains(key));
    let layer = |(key, _): &(SiteKey, f64)| {
        (Site::of(saved, tracks[key].stack).label(), tracks[key].bytes.iter().map(|&bytes| bytes as f64).collect())
    };
    let mut layers: Vec<(String, Vec<f64>)> = chosen.iter().map(layer).collect();
    let rest = |(at, snapshot): (usize, &HeapSnapshot)| {
        (snapshot.heap as f64 - layers.iter().map(|(_, values)| values[at]).sum::<f64>()).max(0.0)
    };
    layers.push(("all others".into(), history.detailed().enumerate().map(rest).collect()));
    let positions: Vec<f64> = history.detailed().map(|snapshot| position(history, snapshot)).collect();
    let clock = match history.time_unit.as_str() {
        "i" => "instructions executed",
        "B" => "bytes allocated and freed",
        "ns" => "time",
        _ => "time under Valgrind",
    };
    (positions.len() > 1 && !chosen.is_empty()).then(|| chart::Layers {
        axis: format!("share of the run, in {clock}"),
        positions,
        layers,
    })
}
