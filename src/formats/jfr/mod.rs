//! Java Flight Recorder's files: their samples of running code, of native calls and of allocations.

pub mod chunk;

use std::path::Path;

use rustc_hash::FxHashMap;

use super::frames::Frames;
use super::packed;
use crate::binary::hotspot::{class_and_file, is_glue};
use crate::error::{Error, Result};
use crate::model::builder::{Managed, ProfileBuilder};
use crate::model::language::Language;
use crate::model::notice::Code;
use crate::model::profile::*;
use crate::model::units::Unit;
use chunk::{Chunk, Value};

/// Each event with its metric. The first that a file has is its default.
const EVENTS: [(&str, &str, Unit); 5] = [
    ("jdk.CPUTimeSample", "cpu-samples", Unit::Count),
    ("jdk.ExecutionSample", "samples", Unit::Count),
    ("profiler.WallClockSample", "wall-samples", Unit::Count),
    ("jdk.NativeMethodSample", "native-samples", Unit::Count),
    ("jdk.ObjectAllocationSample", "allocated_bytes", Unit::Bytes),
];

const WALL: usize = 2;

fn stack(builder: &mut ProfileBuilder, chunk: &Chunk, event: &Value) -> Option<NodeId> {
    let Value::List(frames) = chunk.get(event, &["stackTrace", "frames"])? else { return None };
    let is_cut = chunk.number(event, &["stackTrace", "truncated"]) > Some(0);
    let marker = is_cut.then(|| builder.lost_callers());
    let locate = |frame: &Value| {
        let internal = chunk.text(frame, &["method", "type", "name", "string"])?;
        // JFR does not record a class's source file.
        let (class, file) =
            class_and_file(internal, &format!("{}.java", internal.rsplit('/').next()?.split('$').next()?));
        let name = format!("{class}.{}", chunk.text(frame, &["method", "name", "string"])?);
        let line = chunk.number(frame, &["lineNumber"]).filter(|&line| line < 1 << 24).unwrap_or(0) as u32;
        (!is_glue(&class)).then(|| {
            builder.frame(Managed { language: Language::Java, name: &name, file: &file, line, first_line: None })
        })
    };
    let locations: Vec<LocationId> = marker.into_iter().chain(frames.iter().rev().filter_map(locate)).collect();
    builder.stack(locations)
}

pub fn read(path: &Path) -> Result<Profile> {
    let bytes = packed::whole(path)?;
    let (mut frames, mut rest, mut whole) = (Frames::default(), &bytes[..], 0);
    let mut is_async_profilers = false;
    let mut series = EVENTS.map(|(_, name, unit)| Series::sampled(Metric::new(name, unit)));
    while let Some(chunk) = Chunk::read(&mut rest, &EVENTS.map(|(event, ..)| event)) {
        let mut stacks: FxHashMap<Option<u64>, Option<NodeId>> = FxHashMap::default();
        for (index, event) in &chunk.events {
            let known = stacks.entry(chunk.number(event, &["stackTrace"]));
            let Some(node) = *known.or_insert_with(|| stack(&mut frames.builder, &chunk, event)) else { continue };
            let of = chunk.get(event, &["sampledThread"]).or(chunk.get(event, &["eventThread"])).unwrap_or(event);
            let (tid, name) = (
                chunk.number(of, &["osThreadId"]).unwrap_or(0) as u32,
                chunk.text(of, &["javaName"]).unwrap_or_default().into(),
            );
            let (thread, time) = (
                frames.builder.thread(Thread { pid: 0, tid, name }),
                chunk.nanoseconds(chunk.number(event, &["startTime"]).unwrap_or(0)),
            );
            // async-profiler's older versions write the samples of the wall clock among those of running code.
            let state = chunk.text(event, &["state", "name"]);
            is_async_profilers |= state.is_some_and(|it| it != "STATE_RUNNABLE");
            let index = if state == Some("STATE_SLEEPING") { WALL } else { *index };
            let weight = chunk.number(event, &["weight"]).or(chunk.number(event, &["samples"])).unwrap_or(1) as f64;
            series[index].samples.push(Sample { node, thread, time, weight });
        }
        whole = bytes.len() - rest.len();
    }
    if whole == 0 {
        return Err(Error::format(
            path,
            "this recording is cut short, unfinished or from before JDK 8u262. Save it again with `jcmd PID JFR.dump`.",
        ));
    }
    let mut series: Vec<Series> = series.into_iter().filter(|series| !series.samples.is_empty()).collect();
    let start = series.iter().flat_map(|series| &series.samples).map(|sample| sample.time).min().unwrap_or(0);
    series.iter_mut().flat_map(|series| &mut series.samples).for_each(|sample| sample.time -= start);
    let profile = &mut frames.builder.profile;
    profile.default_metric = series.first().map(|series| series.metric.name.clone());
    profile.caveats.extend((profile.default_metric.as_deref() == Some(EVENTS[1].1) && !is_async_profilers).then(|| Code::BlindSpot.says(
        "Before JDK 25, JFR drops nearly all samples in array copies, mathematics and the JVM itself, so code that spends its time there is missing. `cpu_sampler` sees it.",
    )));
    Ok(frames.finish_with(Calls::ReportedStacks, series, whole < bytes.len()))
}

#[cfg(test)]
mod tests {
    #[test]
    fn samples_get_their_methods_lines_and_threads() {
        let outline = crate::formats::tests::outline_of("JFR", include_bytes!("../../../fuzz/inputs/jfr/seed"));
        insta::assert_snapshot!(outline);
    }

    #[test]
    fn samples_of_the_wall_clock_are_kept_apart() {
        let totals = |name: &str| {
            let profile =
                super::read(format!("{}/fuzz/inputs/jfr/{name}", env!("CARGO_MANIFEST_DIR")).as_ref()).unwrap();
            let total = |it: &super::Series| {
                format!("{} {}", it.samples.iter().map(|it| it.weight).sum::<f64>(), it.metric.name)
            };
            Vec::from_iter(profile.series.iter().map(total))
        };
        assert_eq!(totals("cpu-and-sleep"), ["100 samples", "900 wall-samples"]);
        assert_eq!(totals("wall"), ["400 wall-samples"]);
    }
}
