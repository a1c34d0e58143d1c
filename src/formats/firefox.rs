//! The Firefox Profiler's processed format, as `export` and samply write it: tables of columns, for each thread.

use std::path::Path;

use serde::{Deserialize, Serialize};

use super::frames::Frames;
use super::json;
use super::v8::cpu::THREAD_TIME;
use crate::error::{Error, Result};
use crate::model::profile::*;
use crate::model::units::Unit;

pub fn recognises(head: &str) -> bool {
    head.trim_start().starts_with('{') && head.contains("\"preprocessedProfileVersion\"")
}

/// What our export adds, as the format knows only whole weights of time and bytes.
#[derive(Serialize, Deserialize)]
pub struct Weights {
    pub metric: Metric,
    /// What a weight of 1 stands for.
    pub step: f64,
    pub is_sampled: bool,
}

#[derive(Deserialize)]
struct File {
    meta: Meta,
    threads: Vec<Track>,
    #[serde(default)]
    libs: Vec<Library>,
    #[serde(default)]
    shared: Tables,
    fermiscope: Option<Weights>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Library {
    name: String,
    path: String,
}

#[derive(Deserialize)]
struct Meta {
    /// In milliseconds.
    interval: f64,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Tables {
    string_array: Vec<String>,
    stack_table: Columns,
    frame_table: Columns,
    func_table: Columns,
    resource_table: Resources,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Columns {
    prefix: Vec<Option<usize>>,
    frame: Vec<usize>,
    func: Vec<usize>,
    line: Vec<Option<u32>>,
    name: Vec<usize>,
    file_name: Vec<Option<usize>>,
    /// -1 is none.
    resource: Vec<Option<i64>>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Resources {
    lib: Vec<Option<i64>>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Track {
    name: String,
    samples: Samples,
    #[serde(flatten)]
    tables: Tables,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Samples {
    stack: Vec<Option<usize>>,
    weight: Option<Vec<f64>>,
    weight_type: String,
}

/// By row of the stack table. Later versions share the strings, or all tables, among the threads.
fn stacks(frames: &mut Frames, own: &Tables, shared: &Tables, libraries: &[Library]) -> Option<Vec<NodeId>> {
    let strings = if own.string_array.is_empty() { &shared.string_array } else { &own.string_array };
    let Tables { stack_table, frame_table, func_table, resource_table, .. } =
        if own.stack_table.frame.is_empty() { shared } else { own };
    let mut nodes = Vec::new();
    for (row, &frame) in stack_table.frame.iter().enumerate() {
        let function = *frame_table.func.get(frame)?;
        let file = func_table.file_name.get(function).and_then(|&it| strings.get(it?)).map_or("", String::as_str);
        let cell = |column: &[Option<i64>], row: usize| usize::try_from((*column.get(row)?)?).ok();
        let library = cell(&func_table.resource, function).and_then(|it| libraries.get(cell(&resource_table.lib, it)?));
        let name = strings.get(*func_table.name.get(function)?)?;
        let line = frame_table.line.get(frame).and_then(|&it| it).unwrap_or(0);
        let location = match library {
            Some(it) => frames.printed(if it.path.is_empty() { &it.name } else { &it.path }, name, (file, line)),
            None => frames.in_source(name, file, line),
        };
        let parent = match *stack_table.prefix.get(row)? {
            Some(prefix) => Some(*nodes.get(prefix)?),
            None => None,
        };
        nodes.push(frames.builder.node(parent, location));
    }
    Some(nodes)
}

pub fn read(path: &Path) -> Result<Profile> {
    let file: File = json::read(path, "Firefox profile")?;
    let of_time = |step| Weights { metric: Metric::new(THREAD_TIME, Unit::Nanoseconds), step, is_sampled: true };
    let Weights { metric, step, is_sampled } =
        file.fermiscope.unwrap_or(match file.threads.first().map(|it| &*it.samples.weight_type) {
            Some("bytes") => Weights { metric: Metric::new("bytes", Unit::Bytes), step: 1.0, is_sampled: false },
            Some("tracing-ms") => Weights { is_sampled: false, ..of_time(1e6) },
            _ => of_time(file.meta.interval * 1e6),
        });
    let (mut frames, mut series, mut nodes) =
        (Frames::default(), Series { sampled: is_sampled, ..Series::exact(metric) }, Vec::new());
    for (tid, Track { name, samples, tables }) in (1..).zip(file.threads) {
        if tid == 1 || file.shared.stack_table.frame.is_empty() {
            nodes = stacks(&mut frames, &tables, &file.shared, &file.libs).ok_or_else(|| {
                Error::format(
                    path,
                    "this Firefox profile has tables that fermiscope does not read. Save it in another format.",
                )
            })?;
        }
        let thread = frames.builder.thread(Thread { pid: 1, tid, name });
        let weights = samples.weight.into_iter().flatten().chain(std::iter::repeat(1.0)).map(|weight| weight * step);
        let sample =
            |(stack, weight): (Option<usize>, f64)| Some(Sample { node: *nodes.get(stack?)?, thread, time: 0, weight });
        series.samples.extend(
            samples.stack.into_iter().zip(weights).filter(|(_, it)| *it > 0.0 && *it < 1e30).filter_map(sample),
        );
    }
    Ok(frames.finish_with(Calls::ReportedStacks, vec![series], false))
}

#[cfg(test)]
mod tests {
    #[test]
    fn code_without_a_name_counts_for_its_library() {
        let text = include_str!("../../fuzz/inputs/firefox-profiler/unnamed");
        insta::assert_snapshot!(crate::formats::tests::outline_of("Firefox Profiler", text));
    }

    #[test]
    fn weights_count_in_intervals() {
        insta::assert_snapshot!(crate::formats::tests::outline_of(
            "Firefox Profiler",
            include_str!("../../fuzz/inputs/firefox-profiler/seed")
        ));
    }
}
