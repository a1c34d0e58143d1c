//! What the agents in Python and Node note of a program's operations and awaits.
//!
//! Their own files hold the user's values, and so never leave the temporary folder. A run keeps [`CAPTURE`].

mod address;
mod log;
mod statement;

use std::fs::{self, File};
use std::io::BufReader;
use std::ops::Range;
use std::path::Path;

use itertools::Itertools;

use super::hooks::Hooks;
use super::node;
use super::python::scopes::Scopes;
use crate::error::{Error, IoContext, Result};
use crate::formats::frames::in_language;
use crate::formats::v8::scripts::Position;
use crate::formats::v8::tree::{self, CallFrame};
use crate::model::builder::ProfileBuilder;
use crate::model::journal::{Journal, Span, SpanKind};
use crate::model::language::{Language, OVERHEAD, PythonFrame};
use crate::model::profile::Profile;
pub use log::Log;

pub const CAPTURE: &str = "operations.data";

/// Takes the values out of what the agents wrote, and moves the rest into a run's folder. Without agents there is no file.
pub fn collect(hooks: &Hooks, into: &Path) -> Result<()> {
    let (mut log, mut has_any) = (Log::default(), false);
    for entry in hooks.folder.read_dir().doing("read", &hooks.folder)?.flatten() {
        let is_of = |runtime: &str| entry.file_name().to_string_lossy().starts_with(&format!("journal-{runtime}-"));
        let Some(language) = Language::ALL.into_iter().find(|it| is_of(it.profiler())) else { continue };
        let path = entry.path();
        File::open(&path).and_then(|file| log.add(BufReader::new(file), language)).doing("read", &path)?;
        fs::remove_file(&path).doing("remove", &path)?;
        has_any = true;
    }
    if !has_any {
        return Ok(());
    }
    let path = into.join(CAPTURE);
    fs::write(&path, rmp_serde::to_vec(&log.without_values()).map_err(Error::internal)?).doing("write", &path)
}

/// Gives a profile the journal that is in `folder`, if any. Only what lies within `window`, on the monotonic clock, is
/// kept. `node_files` are those that the same run has left there.
pub fn add_to(profile: Profile, folder: &Path, node_files: &[String], window: Option<Range<u64>>) -> Result<Profile> {
    let path = folder.join(CAPTURE);
    if !path.exists() {
        return Ok(profile);
    }
    let log: log::Cleaned = rmp_serde::from_slice(&fs::read(&path).doing("read", &path)?).map_err(Error::internal)?;
    let zero = profile.monotonic_zero.unwrap_or(0);
    let sampled = profile.series.iter().filter_map(|it| Some(zero + it.samples.last()?.time));
    let last = sampled.chain(log.spans.iter().map(|it| it.end)).max().unwrap_or(0);
    let window = window.unwrap_or(0..last + 1);
    let (mut builder, mut scopes) = (ProfileBuilder::extending(profile), Scopes::default());
    let (mut scripts, mut stacks) = (node::compiled_scripts(folder, node_files)?, vec![None; log.stacks.len()]);
    let mut locate = |builder: &mut ProfileBuilder, frame: &log::Frame| {
        let log::Frame { language, name, file, at, start } = frame.clone();
        if language == Language::Python {
            let lacks_scopes = !name.contains('.');
            let frame = PythonFrame { name, file, line: at.0.max(1), is_entry: false, lacks_scopes };
            return in_language(builder, language, &scopes.qualified(&frame), &frame.file, frame.line);
        }
        let (line_number, column_number) = (i64::from(start.0) - 1, i64::from(start.1) - 1);
        let at = Position { line: at.0.saturating_sub(1), column: at.1.saturating_sub(1) };
        let frame = CallFrame { function_name: name, url: file, line_number, column_number };
        tree::location(builder, &mut scripts, &frame, Some(at))
    };
    let mut journal = Journal { subjects: log.subjects, spans: Vec::new() };
    for span in log.spans {
        let (is_open, is_operation) = (span.end == 0, journal.subjects[span.subject as usize].kind.is_operation());
        let end = if is_open { window.end } else { span.end };
        if span.start >= window.end || (if is_operation { span.start } else { end }) < window.start {
            continue;
        }
        let stack = *stacks[span.stack].get_or_insert_with(|| {
            let mut frames: Vec<_> = log.stacks[span.stack].iter().rev().map(|it| locate(&mut builder, it)).collect();
            // The import system is one frame.
            frames.dedup();
            builder.stack(frames)
        });
        let [start, end] = [span.start, end.min(window.end)].map(|time| time.saturating_sub(zero));
        journal.spans.push(Span { subject: span.subject, stack, tid: span.tid, unit: span.unit, start, end, is_open });
    }
    journal.spans.sort_by_key(|span| span.start);
    let mut profile = Profile { journal: Some(journal), ..builder.profile };
    place_native_calls(&mut profile);
    crate::binary::names::make_unique(&mut profile);
    Ok(profile)
}

/// V8 cannot tell the line that has called SQLite through our wrapper, and the journal can.
fn place_native_calls(profile: &mut Profile) {
    let Some(journal) = &profile.journal else { return };
    let is_in_node =
        |it: &&Span| it.stack.is_some_and(|it| profile[profile.function_at(it)].language == Some(Language::JavaScript));
    let by_thread = journal.spans_of(SpanKind::Sqlite).filter(is_in_node).into_group_map_by(|it| it.tid);
    for sample in profile.series.iter_mut().filter(|it| it.metric.name != OVERHEAD).flat_map(|it| &mut it.samples) {
        let Some(spans) = by_thread.get(&profile.threads[sample.thread.index()].tid) else { continue };
        let span = spans[..spans.partition_point(|it| it.start <= sample.time)].last();
        sample.node = span.filter(|it| sample.time < it.end).and_then(|it| it.stack).unwrap_or(sample.node);
    }
}
