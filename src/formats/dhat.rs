//! DHAT's JSON: for each stack, what was allocated, copied or counted there over the whole run.
//!
//! ```json
//! {"dhatFileVersion": 2, "pps": [{"tb": 64000, "tbk": 1000, "tl": 52000, "gb": 64, "eb": 0, "fs": [1]}],
//!  "ftbl": ["[root]", "0x109151: main (/p/app.c:20)"]}
//! ```

use std::io::BufRead;
use std::path::Path;

use serde::Deserialize;

use super::frames::Frames;
use super::valgrind_frames::Described;
use crate::error::{Error, Result};
use crate::model::memory::{Heap, HeapSnapshot, HeapSource};
use crate::model::profile::{Calls, Metric, NodeId, Profile, Series};
use crate::model::units::Unit;

/// In instructions: about as long as a few calls take.
pub const SHORT_LIFE: f64 = 10_000.0;

pub fn recognises(head: &str) -> bool {
    head.contains("\"dhatFileVersion\"")
}

/// Its other modes say nothing of the heap.
pub fn is_of_heap(head: &str) -> bool {
    let mode = head.split_once("\"mode\"").and_then(|(_, rest)| rest.split('"').nth(1));
    recognises(head) && mode.is_none_or(|mode| mode.ends_with("heap"))
}

#[derive(Deserialize)]
struct Document {
    #[serde(default)]
    mode: String,
    /// Valgrind's is instructions, and that of Rust's crate microseconds.
    #[serde(rename = "tu")]
    time_unit: Option<String>,
    /// What its writer takes for a short life, in that unit.
    #[serde(rename = "tuth")]
    short_life: Option<f64>,
    pps: Vec<Point>,
    ftbl: Vec<String>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Point {
    #[serde(rename = "tb")]
    bytes: f64,
    #[serde(rename = "tbk")]
    blocks: f64,
    #[serde(rename = "tl")]
    lifetimes: Option<f64>,
    #[serde(rename = "gb")]
    bytes_at_peak: f64,
    #[serde(rename = "eb")]
    bytes_at_end: f64,
    #[serde(rename = "ebk")]
    blocks_at_end: f64,
    #[serde(rename = "fs")]
    frames: Vec<usize>,
}

impl Document {
    fn read(path: &Path, input: impl BufRead) -> Result<Self> {
        serde_json::from_reader(input).map_err(|error| {
            Error::format(
                path,
                format!("this DHAT file is truncated or damaged ({error}), so nothing can be read. Record it again."),
            )
        })
    }

    fn stacks(&self, frames: &mut Frames) -> Vec<NodeId> {
        let mut known = vec![None; self.ftbl.len()];
        let stack_of = |point: &Point| {
            let mut stack = Vec::new();
            for (index, text) in point.frames.iter().filter_map(|&index| Some((index, self.ftbl.get(index)?))) {
                stack.extend(&*known[index].get_or_insert_with(|| frames.of_valgrind(Described::parse(text))));
            }
            frames.stack(&stack)
        };
        self.pps.iter().map(stack_of).collect()
    }
}

pub fn read_events(path: &Path) -> Result<Profile> {
    let (document, mut frames) = (Document::read(path, super::text::open(path)?)?, Frames::default());
    let stacks = document.stacks(&mut frames);
    let series = |name: &str, unit, amount: fn(&Point) -> f64| {
        let sums = stacks.iter().zip(&document.pps).map(|(&node, point)| (node, amount(point) as u64));
        Series::of_sums(Metric::new(name, unit), sums.collect())
    };
    let (amount, unit, count) = if document.mode == "copy" {
        ("copied_bytes", Unit::Bytes, "copies")
    } else {
        ("units", Unit::Count, "events")
    };
    let series = vec![series(amount, unit, |it| it.bytes), series(count, Unit::Count, |it| it.blocks)];
    Ok(Profile { series, calls: Calls::ReportedStacks, ..frames.finish() })
}

pub fn read(path: &Path, input: impl BufRead, frames: &mut Frames) -> Result<Heap> {
    let document = Document::read(path, input)?;
    let counts_instructions = document.time_unit.as_ref().is_none_or(|unit| unit.starts_with("instr"));
    let short_life = document.short_life.filter(|_| !counts_instructions).unwrap_or(SHORT_LIFE);
    let (mut allocated, mut short_lived, mut at_peak, mut at_end) = (Vec::new(), Vec::new(), Vec::new(), Vec::new());
    for (point, node) in document.pps.iter().zip(document.stacks(frames)) {
        let is_brief = point.lifetimes.is_some_and(|sum| sum <= short_life * point.blocks);
        let amount = |value: f64| Some((node, value as u64)).filter(|&(_, amount)| amount > 0);
        allocated.push((node, point.bytes as u64, Some(point.blocks as u64)));
        short_lived.extend(amount(point.blocks - point.blocks_at_end).filter(|_| is_brief));
        at_peak.extend(amount(point.bytes_at_peak));
        at_end.extend(amount(point.bytes_at_end));
    }
    let snapshots = vec![HeapSnapshot::of(0, at_peak), HeapSnapshot::of(1, at_end)];
    Ok(Heap { source: HeapSource::Dhat, snapshots, allocated, short_lived: Some(short_lived), ..Heap::default() })
}
