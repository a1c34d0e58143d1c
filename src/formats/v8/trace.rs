//! A trace of Chrome's Performance panel, or of Node. Each thread's CPU profile comes in pieces, among other events.
//!
//! ```text
//! {"traceEvents":[{"name":"Profile","pid":7,"tid":7,"id":"0x1","args":{"data":{"startTime":5}}},
//!   {"name":"ProfileChunk","pid":7,"id":"0x1","args":{"data":{"cpuProfile":{"nodes":[…],"samples":[2]},"timeDeltas":[106],"lines":[3]}}}]}
//! ```

use std::collections::BTreeMap;
use std::marker::PhantomData;
use std::path::Path;

use rustc_hash::FxHashMap;
use serde::de::{IgnoredAny, MapAccess, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer};
use serde_json::Value;
use serde_json::value::RawValue;

use super::cpu::{self, CpuProfile};
use super::tree::Tick;
use crate::error::{Error, Result};
use crate::formats::json::{self, Gathers, TooMany};
use crate::formats::limits::{MOST_JSON_FRAMES, MOST_JSON_SAMPLES};
use crate::model::profile::{Profile, Thread};

pub fn recognises(head: &str) -> bool {
    let has = |text: &&str| head.contains(text);
    let signs = ["v8.cpu_profiler", "devtools.timeline", "\"CrRendererMain\"", "\"DevTools\"", "\"ProfileChunk\""];
    head.trim_start().starts_with(['{', '[']) && ["\"ph\"", "\"traceEvents\""].iter().any(has) && signs.iter().any(has)
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Event {
    name: String,
    pid: Value,
    tid: Value,
    id: Value,
    /// It may come before `name`, which says what it is.
    args: Option<Box<RawValue>>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Arguments {
    name: String,
    data: Piece,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Piece {
    start_time: f64,
    cpu_profile: CpuProfile,
    time_deltas: Vec<f64>,
    /// By sample, from 1.
    lines: Vec<u32>,
}

#[derive(Default)]
struct Track {
    tid: u32,
    profile: CpuProfile,
    /// By node and line.
    ticks: BTreeMap<(u64, u32), u64>,
}

#[derive(Default)]
struct Trace {
    /// By process and the profile's id. The pieces are written by another thread than the one that was sampled.
    tracks: BTreeMap<(u32, String), Track>,
    thread_names: FxHashMap<(u32, u32), String>,
    nodes: usize,
    samples: usize,
    has_lost_a_piece: bool,
}

impl Gathers for Trace {
    type Item = Event;

    fn take(&mut self, event: Event) -> std::result::Result<(), TooMany> {
        let wanted =
            event.args.filter(|_| ["Profile", "ProfileChunk", "CpuProfile", "thread_name"].contains(&&*event.name));
        let Some(parsed) = wanted.map(|it| serde_json::from_str::<Arguments>(it.get())) else { return Ok(()) };
        self.has_lost_a_piece |= parsed.is_err() && event.name == "ProfileChunk";
        let Ok(Arguments { name, data }) = parsed else { return Ok(()) };
        let [pid, tid] = [&event.pid, &event.tid].map(|it| it.as_u64().unwrap_or(0) as u32);
        if event.name == "thread_name" {
            self.thread_names.insert((pid, tid), name);
            return Ok(());
        }
        let id = if event.id.is_null() { &event.tid } else { &event.id };
        let (track, piece) = (self.tracks.entry((pid, id.to_string())).or_default(), data.cpu_profile);
        if event.name != "ProfileChunk" {
            (track.tid, track.profile.start_time) = (tid, data.start_time.max(piece.start_time));
        }
        for (&node, line) in piece.samples.0.iter().zip(data.lines).filter(|(_, line)| *line > 0) {
            *track.ticks.entry((node, line)).or_default() += 1;
        }
        self.nodes += piece.nodes.0.len();
        self.samples += piece.samples.0.len();
        track.profile.nodes.0.extend(piece.nodes.0);
        track.profile.samples.0.extend(piece.samples.0);
        track.profile.time_deltas.0.extend(data.time_deltas.into_iter().chain(piece.time_deltas.0));
        json::within(self.nodes, MOST_JSON_FRAMES).and(json::within(self.samples, MOST_JSON_SAMPLES))
    }
}

// The list of events is the whole file, or its `traceEvents`.
impl<'de> Deserialize<'de> for Trace {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> std::result::Result<Self, D::Error> {
        deserializer.deserialize_any(Self::default())
    }
}

impl<'de> Visitor<'de> for Trace {
    type Value = Self;

    fn expecting(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        formatter.write_str("a list of events")
    }

    fn visit_seq<A: SeqAccess<'de>>(self, events: A) -> std::result::Result<Self, A::Error> {
        json::Each(PhantomData).visit_seq(events)
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut fields: A) -> std::result::Result<Self, A::Error> {
        while let Some(key) = fields.next_key::<String>()? {
            if key == "traceEvents" {
                self = fields.next_value()?;
            } else {
                fields.next_value::<IgnoredAny>()?;
            }
        }
        Ok(self)
    }
}

pub fn read(path: &Path) -> Result<Profile> {
    let mut trace: Trace = json::read(path, "Chrome trace")?;
    if trace.samples == 0 {
        let problem = "this Chrome trace has no samples of JavaScript. Record with them on, or with the category \
                       `disabled-by-default-v8.cpu_profiler`.";
        return Err(Error::format(path, problem));
    }
    let thread = |((pid, _), Track { tid, mut profile, ticks }): ((u32, String), Track)| {
        for node in &mut profile.nodes.0 {
            let own = ticks.range((node.id, 0)..=(node.id, u32::MAX));
            node.position_ticks.extend(own.map(|(&(_, line), &ticks)| Tick { line, ticks }));
        }
        Ok((Thread { pid, tid, name: trace.thread_names.remove(&(pid, tid)).unwrap_or_default() }, profile))
    };
    Ok(Profile { partial: trace.has_lost_a_piece, ..cpu::join(trace.tracks.into_iter().map(thread))? })
}
