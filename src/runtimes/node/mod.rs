//! Node. V8 knows its own frames best, so an agent in each thread has it sample them.

use std::io::BufRead;
use std::path::Path;

use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use super::runtime::{Runtime, SmokeProgram};
use super::sightings::{Sighting, Sightings};
use crate::error::{Error, IoContext, Result};
use crate::formats::v8::cpu::{CpuProfile, Seen};
use crate::formats::v8::heap::HeapProfile;
use crate::formats::v8::scripts::Scripts;
use crate::formats::v8::tree;
use crate::model::builder::ProfileBuilder;
use crate::model::language::{Chore, Language};
use crate::model::memory::{Heap, HeapSnapshot};
use crate::model::profile::Module;
use crate::process::plan::Plan;

const AGENT: &str = "fermiscope-agent.cjs";
/// Each thread's file is `node-PID-TID.jsonl`.
pub const PREFIX: &str = "node-";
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

#[derive(Clone, Copy, Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Settings {
    pub period_us: u32,
    /// 0 for a profile of time.
    pub heap_interval: u64,
    pub counts_all_allocations: bool,
    pub has_planned_end: bool,
}

/// Puts the agent in `folder`, where it will write too, and has every Node of the run load it.
pub fn add_agent(plan: &mut Plan, folder: &Path, settings: Settings) -> Result<()> {
    let mut settings = serde_json::to_value(Settings { has_planned_end: plan.has_planned_end(), ..settings })
        .map_err(Error::internal)?;
    settings["folder"] = folder.to_string_lossy().into();
    let path = folder.join(AGENT);
    std::fs::write(&path, include_str!("agent.cjs").replacen("SETTINGS", &settings.to_string(), 1))
        .doing("write", &path)?;
    plan.launch.append("NODE_OPTIONS", ' ', &format!("--require={}", serde_json::Value::from(path.to_string_lossy())));
    plan.farewell_folder = Some(folder.into());
    Ok(())
}

pub fn is_addon(module: &Module) -> bool {
    module.path.ends_with(".node")
}

fn is_agent(url: &str) -> bool {
    url.ends_with(AGENT)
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
    used_bytes: u64,
    /// The thread is the agent's own.
    is_helper: bool,
}

/// Visits each part with its process and thread. The last line of a file may have been cut short.
fn each_part(folder: &Path, files: &[String], mut visit: impl FnMut((u32, u32), Part, &mut Scripts)) -> Result<()> {
    let mut scripts = Scripts::default();
    // The scripts come last in a file, and a worker that was killed has none of its own.
    for wants_scripts in [true, false] {
        for name in files {
            let ids = name.strip_prefix(PREFIX).and_then(|it| it.strip_suffix(".jsonl")?.split_once('-'));
            let Some(ids) = ids.and_then(|(pid, tid)| pid.parse().ok().zip(tid.parse().ok())) else { continue };
            let path = folder.join(name);
            for line in crate::formats::text::open(&path)?.split(b'\n') {
                let line = line.doing("read", &path)?;
                match (line.starts_with(b"{\"scripts\"") == wants_scripts).then(|| tree::parse::<Part>(&path, &line)) {
                    Some(Ok(part)) if wants_scripts => scripts.compiled.extend(part.scripts),
                    Some(Ok(part)) => visit(ids, part, &mut scripts),
                    _ => {}
                }
            }
        }
    }
    Ok(())
}

pub fn add_sightings(
    builder: &mut ProfileBuilder,
    folder: &Path,
    files: &[String],
    sightings: &mut Sightings,
) -> Result<()> {
    each_part(folder, files, |(_, tid), part, scripts| {
        sightings.helpers.extend(part.is_helper.then_some(tid));
        let add = |Seen { time, stack, call, is_marked }: Seen<'_>| {
            sightings.add(
                tid,
                Sighting { time, stack, is_profilers: is_marked, may_be_in_addon: call.frame.url.is_empty() },
            );
        };
        part.profile.unwrap_or_default().each_sample(builder, scripts, is_agent, add);
    })
}

/// One for each thread.
pub fn heaps(builder: &mut ProfileBuilder, folder: &Path, files: &[String], settings: &Settings) -> Result<Vec<Heap>> {
    let mut heaps = std::collections::BTreeMap::new();
    each_part(folder, files, |thread, part, scripts| {
        let Some(holders) = part.heap.map(|heap| heap.holders(builder, scripts, is_agent)) else { return };
        let empty = || Heap { time_unit: "ns".into(), interval: settings.heap_interval, ..Heap::default() };
        let (heap, time) = (heaps.entry(thread).or_insert_with(empty), (part.time * 1e6) as u64);
        heap.buffer_bytes = heap.buffer_bytes.max(part.buffer_bytes);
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
