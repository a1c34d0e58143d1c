//! speedscope's JSON, which py-spy, pyinstrument, rbspy and dotnet-trace write: stacks with weights, or the times at
//! which frames open and close.
//!
//! ```text
//! {"shared":{"frames":[{"name":"a","file":"a.py","line":3}]},"profiles":[{"type":"sampled","unit":"seconds","samples":[[0]],"weights":[1]}]}
//! ```

use std::path::Path;

use rustc_hash::FxHashMap;
use serde::Deserialize;

use super::folded::WEIGHT;
use super::frames::Frames;
use super::json::{self, Gathers, PerFrame, PerSample, TooMany};
use super::limits::MOST_JSON_SAMPLES;
use super::units;
use super::v8::cpu::THREAD_TIME;
use crate::error::{Error, Result};
use crate::model::profile::*;
use crate::model::units::Unit;

pub fn recognises(head: &str) -> bool {
    let has = |text: &str| head.contains(text);
    head.trim_start().starts_with('{')
        && (has("speedscope.app/file-format") || (has("\"profiles\"") && has("\"startValue\"")))
}

#[derive(Deserialize)]
struct File {
    shared: Shared,
    #[serde(deserialize_with = "json::gather")]
    profiles: Tracks,
}

#[derive(Default)]
struct Tracks {
    all: Vec<Track>,
    items: usize,
}

impl Gathers for Tracks {
    type Item = Track;

    fn take(&mut self, track: Track) -> std::result::Result<(), TooMany> {
        self.items += track.samples.leaves.len().max(track.samples.calls.len()) + track.events.0.len() + 1;
        self.all.push(track);
        json::within(self.items, MOST_JSON_SAMPLES)
    }
}

/// The stacks as a tree, since each sample repeats its callers.
#[derive(Default)]
struct Stacks {
    /// The caller, which comes first, and the frame. Calls count from 1, and 0 is none.
    calls: Vec<(u32, u32)>,
    numbers: FxHashMap<(u32, u32), u32>,
    leaves: Vec<u32>,
}

impl Gathers for Stacks {
    type Item = PerFrame<u32>;

    fn take(&mut self, stack: Self::Item) -> std::result::Result<(), TooMany> {
        let leaf = stack.0.into_iter().fold(0, |caller, frame| {
            *self.numbers.entry((caller, frame)).or_insert_with(|| {
                self.calls.push((caller, frame));
                self.calls.len() as u32
            })
        });
        self.leaves.push(leaf);
        json::within(self.leaves.len().max(self.calls.len()), MOST_JSON_SAMPLES)
    }
}

#[derive(Deserialize)]
struct Shared {
    frames: PerFrame<Frame>,
}

#[derive(Deserialize)]
struct Frame {
    name: String,
    file: Option<String>,
    line: Option<i64>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Track {
    name: String,
    unit: String,
    #[serde(deserialize_with = "json::gather")]
    samples: Stacks,
    weights: PerSample<f64>,
    events: PerSample<Event>,
}

#[derive(Deserialize)]
struct Event {
    /// `O` or `C`.
    r#type: char,
    frame: u32,
    at: f64,
}

fn metric(unit: &str) -> (Metric, f64) {
    match units::named(unit) {
        Some((Unit::Bytes, scale)) => (Metric::new("bytes", Unit::Bytes), scale),
        Some((unit, scale)) => (Metric::new(THREAD_TIME, unit), scale),
        None => (Metric::new(WEIGHT, Unit::Count), 1.0),
    }
}

pub fn read(path: &Path) -> Result<Profile> {
    let file: File = json::read(path, "speedscope file")?;
    let (mut frames, mut all, mut is_partial) = (Frames::default(), Vec::<Series>::new(), false);
    let mut locate = |it: &Frame| {
        frames.in_source(
            &it.name,
            it.file.as_deref().unwrap_or_default(),
            it.line.and_then(|it| it.try_into().ok()).unwrap_or(0),
        )
    };
    let locations: Vec<LocationId> = file.shared.frames.0.iter().map(&mut locate).collect();
    let location = |index: u32| {
        let problem = || Error::format(path, format!("this speedscope file has no frame {index}. Save it again."));
        locations.get(index as usize).copied().ok_or_else(problem)
    };
    for (tid, Track { name, unit, samples, weights, events }) in (1..).zip(file.profiles.all) {
        let (thread, (metric, scale)) = (frames.builder.thread(Thread { pid: 1, tid, name }), metric(&unit));
        let index = all.iter().position(|series| series.metric == metric).unwrap_or(all.len());
        all.extend((index == all.len()).then(|| Series::sampled(metric)));
        all[index].sampled &= events.0.is_empty();
        let mut add = |node: Option<NodeId>, weight: f64| {
            let node = node.filter(|_| weight > 0.0 && weight < 1e20);
            all[index].samples.extend(node.map(|node| Sample { node, thread, time: 0, weight: weight * scale }));
        };
        is_partial |= samples.leaves.len() != weights.0.len();
        let mut nodes = vec![None];
        for (caller, frame) in samples.calls {
            nodes.push(Some(frames.builder.node(nodes[caller as usize], location(frame)?)));
        }
        samples.leaves.into_iter().zip(weights.0).for_each(|(leaf, weight)| add(nodes[leaf as usize], weight));
        let (mut open, mut since) = (None, 0.0);
        for event in events.0 {
            add(open, event.at - std::mem::replace(&mut since, event.at));
            open = match event.r#type {
                'O' => Some(frames.builder.node(open, location(event.frame)?)),
                _ => open.and_then(|node| frames.builder.profile[node].parent),
            };
        }
        is_partial |= open.is_some();
    }
    Ok(frames.finish_with(Calls::ReportedStacks, all, is_partial))
}

#[cfg(test)]
mod tests {
    #[test]
    fn samples_and_events_are_read_in_their_units() {
        insta::assert_snapshot!(crate::formats::tests::outline_of(
            "speedscope",
            include_str!("../../fuzz/inputs/speedscope/seed")
        ));
    }
}
