//! `.cpuprofile`: a call tree, and the node of each sample with its time in microseconds.
//!
//! ```text
//! {"nodes":[{"id":1,"callFrame":{"functionName":"(root)",…},"children":[2]},…],"startTime":5,"samples":[2],"timeDeltas":[1060]}
//! ```

use std::path::{Path, PathBuf};

use rustc_hash::FxHashMap;
use serde::Deserialize;

use super::dialects::{self, Dialect};
use super::scripts::Scripts;
use super::tree::{self, Call, Node, Stacker};
use crate::error::Result;
use crate::formats::frames::Frames;
use crate::formats::json::{self, PerFrame, PerSample};
use crate::model::builder::ProfileBuilder;
use crate::model::notice::Code;
use crate::model::ownership::is_agents_wrapper;
use crate::model::profile::*;
use crate::model::units::{Unit, percent};

pub fn recognises(head: &str) -> bool {
    let has = |key: &str| head.contains(key);
    head.trim_start().starts_with('{')
        && has("\"functionName\"")
        && (has("\"nodes\"") || has("\"head\""))
        && !has("\"selfSize\"")
        && !has("\"traceEvents\"")
}

/// V8 samples a thread whether it runs or is blocked in a call.
pub const THREAD_TIME: &str = "thread-time";

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct CpuProfile {
    pub(super) nodes: PerFrame<Node>,
    head: Option<Node>,
    pub(super) start_time: f64,
    pub(super) samples: PerSample<u64>,
    pub(super) time_deltas: PerSample<f64>,
    timestamps: PerSample<f64>,
}

pub struct Seen<'a> {
    /// In nanoseconds, on Linux those of the monotonic clock.
    pub time: u64,
    pub stack: NodeId,
    pub call: &'a Call,
    /// The script of one of its frames passed the caller's test.
    pub is_marked: bool,
}

impl CpuProfile {
    pub fn frames(self) -> impl Iterator<Item = tree::CallFrame> {
        self.nodes.0.into_iter().filter_map(|node| node.call_frame)
    }

    /// Visits the samples in the order of time.
    pub fn each_sample(
        self,
        dialect: Dialect,
        builder: &mut ProfileBuilder,
        scripts: &mut Scripts,
        marks: impl Fn(&str) -> bool,
        mut visit: impl FnMut(Seen<'_>),
    ) {
        let mut calls = tree::flatten(self.head.into_iter().chain(self.nodes.0).collect());
        tree::bypass(&mut calls, is_agents_wrapper);
        if dialect == Dialect::Deno {
            dialects::restore_denos_lines(&mut calls);
        }
        let by_id: FxHashMap<u64, usize> = calls.iter().enumerate().map(|(index, call)| (call.id, index)).collect();
        let sums = self
            .time_deltas
            .0
            .into_iter()
            .scan(self.start_time, |time, delta| Some(std::mem::replace(time, *time + delta) + delta));
        let times = sums.chain(self.timestamps.0).map(|microseconds| (microseconds * 1e3) as u64);
        let mut samples: Vec<(u64, usize)> =
            times.zip(self.samples.0).filter_map(|(time, id)| Some((time, *by_id.get(&id)?))).collect();
        samples.sort_by_key(|&(time, _)| time);
        if dialect == Dialect::Bun {
            let stacks = dialects::buns_stacks(builder, scripts, &calls);
            let unplaced =
                samples.iter().filter(|(_, it)| calls[*it].frame.line_number < 0 && calls[*it].frame.has_source());
            let share = percent(unplaced.count() as f64, samples.len() as f64);
            builder.profile.caveats.extend((share >= 10.0).then(|| {
                Code::BlindSpot.says(format!(
                    "Bun gave the function and no line for {share:.0}% of its samples, so these are at their function's first line."
                ))
            }));
            let seen = |(time, index): (u64, usize)| Seen {
                time,
                stack: stacks[index],
                call: &calls[index],
                is_marked: false,
            };
            return samples.into_iter().map(seen).for_each(visit);
        }
        let is_marked = tree::under(&calls, marks);
        let (mut stacker, mut seen, mut stacks) =
            (Stacker::new(builder, scripts, &calls, None), vec![0; calls.len()], FxHashMap::default());
        for (time, index) in samples {
            // A native function has no frame, so its time seems to be that of our wrapper around it.
            if let Some(caller) = calls[index].parent.filter(|_| is_agents_wrapper(&calls[index].frame.url)) {
                visit(Seen {
                    time,
                    stack: stacker.leaf(caller, None),
                    call: &calls[caller],
                    is_marked: is_marked[caller],
                });
                continue;
            }
            let line = line_of(&calls[index], seen[index]);
            seen[index] += 1;
            let stack = *stacks.entry((index, line)).or_insert_with(|| stacker.leaf(index, line));
            visit(Seen { time, stack, call: &calls[index], is_marked: is_marked[index] });
        }
    }
}

/// V8 counts a function's samples by line, and does not say which was where. So they take turns, evenly mixed.
fn line_of(call: &Call, turn: u64) -> Option<u32> {
    const PRIME: u128 = 2_654_435_761;
    let all = call.ticks.iter().map(|it| u128::from(it.ticks)).sum();
    let mut place = (u128::from(turn) * PRIME).checked_rem(all)?;
    let is_here = |tick: &&tree::Tick| place.checked_sub(tick.ticks.into()).map(|rest| place = rest).is_none();
    call.ticks.iter().find(is_here).map(|tick| tick.line)
}

pub fn read(path: &Path) -> Result<Profile> {
    read_threads(&[path.into()])
}

/// A file for each thread.
pub fn read_threads(paths: &[PathBuf]) -> Result<Profile> {
    join((0..).zip(paths).map(|(tid, path)| Ok((Thread { tid, ..Thread::default() }, json::read(path, "cpuprofile")?))))
}

pub(super) fn join(threads: impl Iterator<Item = Result<(Thread, CpuProfile)>>) -> Result<Profile> {
    let (mut frames, mut scripts) = (Frames::default(), Scripts::default());
    let mut series = [THREAD_TIME, "idle"].map(|name| Series::sampled(Metric::new(name, Unit::Nanoseconds)));
    for each in threads {
        let (thread, profile) = each?;
        let (thread, dialect) = (frames.builder.thread(thread), Dialect::of(&profile.nodes.0, profile.start_time));
        // A sample lasts until the next, and the last one as long as the mean.
        let (mut open, mut count, mut span) = (None::<(usize, Sample)>, 0, 0);
        profile.each_sample(
            dialect,
            &mut frames.builder,
            &mut scripts,
            |_| false,
            |seen| {
                let sample = Sample { node: seen.stack, thread, time: seen.time, weight: 0.0 };
                let is_idle = seen.call.frame.function_name == "(idle)";
                if let Some((index, earlier)) = open.replace((is_idle.into(), sample)) {
                    series[index].samples.push(Sample { weight: (seen.time - earlier.time) as f64, ..earlier });
                    (count, span) = (count + 1, span + (seen.time - earlier.time));
                }
            },
        );
        if let Some((index, last)) = open {
            series[index].samples.push(Sample { weight: (span / count.max(1)) as f64, ..last });
        }
    }
    let start = series.iter().flat_map(|it| &it.samples).map(|it| it.time).min().unwrap_or(0);
    series.iter_mut().flat_map(|it| &mut it.samples).for_each(|sample| sample.time -= start);
    frames.builder.profile.default_metric = Some(THREAD_TIME.into());
    let [busy, idle] = series;
    let series = [busy].into_iter().chain(Some(idle).filter(|it| !it.samples.is_empty())).collect();
    Ok(frames.finish_with(Calls::ReportedStacks, series, false))
}
