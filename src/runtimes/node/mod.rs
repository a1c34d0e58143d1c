//! Node. V8 knows its own frames best, so an agent in each thread has it sample them.

use std::io::BufRead;
use std::path::Path;

use rustc_hash::{FxHashMap, FxHashSet};
use serde::{Deserialize, Serialize};

use super::calls::CountedCalls;
use super::runtime::{Runtime, SmokeProgram};
use super::sightings::{Sighting, Sightings};
use crate::error::{Error, IoContext, Result};
use crate::formats::v8::cpu::{CpuProfile, Seen};
use crate::formats::v8::dialects::Dialect;
use crate::formats::v8::heap::HeapProfile;
use crate::formats::v8::scripts::Scripts;
use crate::formats::v8::tree::{self, CallFrame};
use crate::model::builder::ProfileBuilder;
use crate::model::language::{Chore, Language};
use crate::model::memory::{Heap, HeapSnapshot};
use crate::model::ownership::is_agents;
use crate::model::profile::{FunctionId, Module, Profile};
use crate::model::repeats::Watched;
use crate::process::plan::Plan;

const AGENT: &str = "fermiscope-agent.cjs";
/// What it loads.
const MODULES: [(&str, &str); 10] = [
    ("audit", include_str!("agent/fermiscope-audit.cjs")),
    ("awaits", include_str!("agent/fermiscope-awaits.cjs")),
    ("built-ins", include_str!("agent/fermiscope-built-ins.cjs")),
    ("counter", include_str!("agent/fermiscope-counter.cjs")),
    ("digest", include_str!("agent/fermiscope-digest.cjs")),
    ("inspector", include_str!("agent/fermiscope-inspector.cjs")),
    ("journal", include_str!("agent/fermiscope-journal.cjs")),
    ("operations", include_str!("agent/fermiscope-operations.cjs")),
    ("walks", include_str!("agent/fermiscope-walks.cjs")),
    ("watch", include_str!("agent/fermiscope-watch.cjs")),
];
/// Each thread's file is `node-PID-TID.jsonl`.
pub const PREFIX: &str = "node-";
pub const MICROBENCH: &str = include_str!("microbench.cjs");
pub const SAMPLER_THREAD: &str = "v8:ProfEvntProc";
/// What libuv's pool does for a program has no JavaScript frames.
pub const POOL_WORK: [&str; 4] = ["uv__fs_work", "uv__queue_work", "ThreadPoolWork", "uv__getaddrinfo"];

pub const RUNTIME: Runtime = Runtime {
    command: "node",
    version_argument: "--version",
    starters: &["npm", "npx", "yarn", "pnpm"],
    chores: &[
        (
            Chore::GarbageCollection,
            &[
                "Scaveng",
                "Marking",
                "Sweep",
                "MarkCompact",
                "Evacuat",
                "CollectGarbage",
                "PointersUpdating",
                "Unmapper",
            ],
        ),
        (Chore::Compilation, &["compiler::", "maglev::", "baseline::", "Compiler::", "CompilationJob"]),
    ],
    smoke: SmokeProgram {
        file: "smoke.cjs",
        bytes: include_bytes!("smoke.cjs"),
        arguments: &["smoke.cjs"],
        env: &[("NODE_OPTIONS", "")],
    },
};

#[derive(Clone, Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Settings {
    pub period_us: u32,
    /// 0 for a profile of time.
    pub heap_interval: u64,
    pub counts_all_allocations: bool,
    pub first_walk_bytes: u64,
    pub has_planned_end: bool,
    pub records_operations: bool,
    pub records_awaits: bool,
    /// In place of a profile.
    pub counting: Option<Counting>,
}

#[derive(Clone, Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Counting {
    /// The functions whose arguments to watch, and for how long at a time.
    pub watched: Vec<CallFrame>,
    pub burst_ms: f64,
}

/// Puts the agent in `folder`, where it will write too, and has every Node of the run load it.
pub fn add_agent(plan: &mut Plan, folder: &Path, settings: Settings) -> Result<()> {
    let mut settings = serde_json::to_value(Settings { has_planned_end: plan.has_planned_end(), ..settings })
        .map_err(Error::internal)?;
    settings["folder"] = folder.to_string_lossy().into();
    let path = folder.join(AGENT);
    std::fs::write(&path, include_str!("agent/fermiscope-agent.cjs").replacen("SETTINGS", &settings.to_string(), 1))
        .doing("write", &path)?;
    for (name, source) in MODULES {
        std::fs::write(folder.join(format!("fermiscope-{name}.cjs")), source).doing("write", folder)?;
    }
    plan.launch.append("NODE_OPTIONS", ' ', &format!("--require={}", serde_json::Value::from(path.to_string_lossy())));
    plan.farewell_folder = Some(folder.into());
    Ok(())
}

pub fn is_addon(module: &Module) -> bool {
    module.path.ends_with(".node")
}

/// A line of the agent's.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Part {
    profile: Option<CpuProfile>,
    heap: Option<HeapProfile>,
    /// Of the heap, in milliseconds.
    time: f64,
    scripts: FxHashMap<String, String>,
    buffer_bytes: u64,
    kept_buffer_bytes: u64,
    used_bytes: u64,
    /// When the agent began and ended its start and its saving, in milliseconds.
    busy: Vec<(f64, f64)>,
    /// The thread is the agent's own.
    is_helper: bool,
    /// The thread has begun to count, and `functions` follow if it lives to its end.
    is_counting: bool,
    functions: Option<Vec<CountedFunction>>,
    repeats: Vec<WatchedFunction>,
}

#[derive(Deserialize)]
struct CountedFunction {
    frame: CallFrame,
    calls: u64,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct WatchedFunction {
    /// For a built-in, the place of its call.
    frame: CallFrame,
    built_in: Option<String>,
    #[serde(default)]
    calls: u64,
    #[serde(flatten)]
    seen: Watched,
}

/// Visits the parts that are scripts, or those that are not. The last line of a file may have been cut short.
fn read_parts(
    folder: &Path,
    files: &[String],
    wants_scripts: bool,
    mut visit: impl FnMut((u32, u32), Part),
) -> Result<()> {
    for name in files {
        let ids = name.strip_prefix(PREFIX).and_then(|it| it.strip_suffix(".jsonl")?.split_once('-'));
        let Some(ids) = ids.and_then(|(pid, tid)| pid.parse().ok().zip(tid.parse().ok())) else { continue };
        let path = folder.join(name);
        for line in crate::formats::text::open(&path)?.split(b'\n') {
            let line = line.doing("read", &path)?;
            let is_wanted = line.starts_with(b"{\"scripts\"") == wants_scripts;
            let part = is_wanted.then(|| crate::formats::json::parse(&path, "log", &line[..]));
            part.into_iter().flatten().for_each(|part| visit(ids, part));
        }
    }
    Ok(())
}

/// They come after the parts that need them.
pub fn compiled_scripts(folder: &Path, files: &[String]) -> Result<Scripts> {
    let mut scripts = Scripts::default();
    read_parts(folder, files, true, |_, part| scripts.compiled.extend(part.scripts)).map(|()| scripts)
}

/// Visits each part with its process and thread.
fn each_part(folder: &Path, files: &[String], mut visit: impl FnMut((u32, u32), Part, &mut Scripts)) -> Result<()> {
    let mut scripts = compiled_scripts(folder, files)?;
    read_parts(folder, files, false, |ids, part| visit(ids, part, &mut scripts))
}

pub fn add_sightings(
    builder: &mut ProfileBuilder,
    folder: &Path,
    files: &[String],
    sightings: &mut Sightings,
) -> Result<()> {
    each_part(folder, files, |(_, tid), part, scripts| {
        sightings.helpers.extend(part.is_helper.then_some(tid));
        sightings
            .in_agent
            .entry(tid)
            .or_default()
            .extend(part.busy.iter().map(|(from, to)| (from * 1e6) as u64..(to * 1e6) as u64));
        let add = |Seen { time, stack, call, is_marked }: Seen<'_>| {
            sightings.add(
                tid,
                Sighting { time, stack, is_profilers: is_marked, may_be_in_addon: call.frame.url.is_empty() },
            );
        };
        part.profile.unwrap_or_default().each_sample(Dialect::Node, builder, scripts, is_agents, add);
    })
}

/// These functions of a sampled profile, at their places in the code as it ran.
pub fn frames_of(
    sampled: &Profile,
    functions: &[FunctionId],
    folder: &Path,
    files: &[String],
) -> Result<Vec<CallFrame>> {
    let identity = |profile: &Profile, id: FunctionId| {
        (profile[id].bare_name().to_owned(), profile.module_of(id).path.clone(), profile[id].first_line)
    };
    let wanted: Vec<_> = functions.iter().map(|&function| identity(sampled, function)).collect();
    let (mut builder, mut seen, mut frames) = (ProfileBuilder::default(), FxHashSet::default(), Vec::new());
    each_part(folder, files, |_, part, scripts| {
        for frame in part.profile.unwrap_or_default().frames().filter(|it| it.has_source() && seen.insert(it.clone())) {
            let location = tree::location(&mut builder, scripts, &frame, None);
            let is_wanted = wanted.contains(&identity(&builder.profile, builder.profile[location].function));
            frames.extend(is_wanted.then_some(frame));
        }
    })?;
    Ok(frames)
}

/// Also gives the number of threads that were killed before they could save their counts.
pub fn calls(folder: &Path, files: &[String]) -> Result<(Profile, usize)> {
    let (mut counted, mut unsaved, mut built_ins) = (CountedCalls::default(), 0usize, FxHashMap::default());
    each_part(folder, files, |thread, part, scripts| {
        unsaved = (unsaved + usize::from(part.is_counting)).saturating_sub(part.functions.is_some().into());
        for CountedFunction { frame, calls } in part.functions.into_iter().flatten() {
            let start = tree::location(&mut counted.builder, scripts, &frame, None);
            counted.add_calls(start, calls);
        }
        for WatchedFunction { frame, built_in, calls, seen } in part.repeats {
            let place = tree::location(&mut counted.builder, scripts, &frame, None);
            let start = built_in.map(|name| counted.builder.built_in(Language::JavaScript, &name));
            built_ins.extend(start.map(|start| ((start, thread), calls)));
            counted.add_repeat(start.unwrap_or(place), start.map(|_| place), seen);
        }
    })?;
    built_ins.into_iter().for_each(|((start, _), calls)| counted.add_calls(start, calls));
    Ok((counted.finish(), unsaved))
}

/// One for each thread.
pub fn heaps(builder: &mut ProfileBuilder, folder: &Path, files: &[String], settings: &Settings) -> Result<Vec<Heap>> {
    let (mut heaps, mut settled) = (std::collections::BTreeMap::new(), tree::SettledSites::default());
    each_part(folder, files, |thread, part, scripts| {
        let Some(holders) = part.heap.map(|heap| heap.holders(builder, scripts, &mut settled, is_agents)) else {
            return;
        };
        let empty = || Heap { time_unit: "ns".into(), interval: settings.heap_interval, ..Heap::default() };
        let (heap, time) = (heaps.entry(thread).or_insert_with(empty), (part.time * 1e6) as u64);
        heap.buffer_bytes = heap.buffer_bytes.max(part.buffer_bytes);
        heap.kept_buffer_bytes = heap.kept_buffer_bytes.max(part.kept_buffer_bytes);
        if settings.counts_all_allocations {
            heap.allocated = holders.iter().map(|&(stack, bytes)| (stack, bytes, None)).collect();
            let unattributed = builder.chore(Language::JavaScript, Chore::Other);
            heap.snapshots.push(HeapSnapshot::of(time, vec![(builder.node(None, unattributed), part.used_bytes)]));
        } else {
            heap.snapshots.insert(heap.snapshots.partition_point(|it| it.time < time), HeapSnapshot::of(time, holders));
        }
    })?;
    Ok(heaps.into_values().collect())
}
