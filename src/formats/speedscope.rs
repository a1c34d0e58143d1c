//! speedscope's JSON, which py-spy, pyinstrument, rbspy and dotnet-trace write: stacks with weights, or the times at
//! which frames open and close.
//!
//! ```text
//! {"shared":{"frames":[{"name":"a","file":"a.py","line":3}]},"profiles":[{"type":"sampled","unit":"seconds","samples":[[0]],"weights":[1]}]}
//! ```

use std::path::Path;

use serde::Deserialize;

use super::folded::WEIGHT;
use super::frames::Frames;
use super::v8::cpu::THREAD_TIME;
use super::{text, units};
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
    profiles: Vec<Track>,
}

#[derive(Deserialize)]
struct Shared {
    frames: Vec<Frame>,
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
    samples: Vec<Vec<usize>>,
    weights: Vec<f64>,
    events: Vec<Event>,
}

#[derive(Deserialize)]
struct Event {
    /// `O` or `C`.
    r#type: String,
    frame: usize,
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
    let damaged = |why: String| {
        Error::format(path, format!("this speedscope file is cut short or damaged ({why}). Save it again."))
    };
    let file: File = serde_json::from_slice(&text::read_whole(path)?).map_err(|error| damaged(error.to_string()))?;
    let (mut frames, mut all, mut is_partial) = (Frames::default(), Vec::<Series>::new(), false);
    let mut locate = |it: &Frame| {
        frames.in_source(
            &it.name,
            it.file.as_deref().unwrap_or_default(),
            it.line.and_then(|it| it.try_into().ok()).unwrap_or(0),
        )
    };
    let locations: Vec<LocationId> = file.shared.frames.iter().map(&mut locate).collect();
    let location =
        |index: usize| locations.get(index).copied().ok_or_else(|| damaged(format!("there is no frame {index}")));
    for (tid, track) in (1..).zip(file.profiles) {
        let (thread, (metric, scale)) =
            (frames.builder.thread(Thread { pid: 1, tid, name: track.name }), metric(&track.unit));
        let mut stretches = Vec::new();
        is_partial |= track.samples.len() != track.weights.len();
        for (stack, &weight) in track.samples.iter().zip(&track.weights) {
            stretches.push((
                frames.builder.stack(stack.iter().map(|&it| location(it)).collect::<Result<Vec<_>>>()?),
                weight,
            ));
        }
        let (mut open, mut since) = (None, 0.0);
        for event in &track.events {
            stretches.push((open, event.at - std::mem::replace(&mut since, event.at)));
            open = match event.r#type.as_str() {
                "O" => Some(frames.builder.node(open, location(event.frame)?)),
                _ => open.and_then(|node| frames.builder.profile[node].parent),
            };
        }
        is_partial |= open.is_some();
        let index = all.iter().position(|series| series.metric == metric).unwrap_or(all.len());
        all.extend((index == all.len()).then(|| Series::sampled(metric)));
        all[index].sampled &= track.events.is_empty();
        let sample = |(node, weight): (Option<NodeId>, f64)| {
            Some(Sample { node: node?, thread, time: 0, weight: weight * scale })
        };
        all[index]
            .samples
            .extend(stretches.into_iter().filter(|(_, weight)| *weight > 0.0 && *weight < 1e20).filter_map(sample));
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
