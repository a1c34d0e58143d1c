//! The text of `perf script`: a line for each sample, then its call chain, innermost first, and a blank line.

mod line;
mod stacks;
#[cfg(test)]
mod tests;

use std::fmt::Write;
use std::path::Path;

use rustc_hash::FxHashMap;

use super::text;
use crate::error::Result;
use crate::model::profile::*;
use crate::model::units::Unit;
use line::{Header, is_frame};
use stacks::Stacks;

/// More than any recording has. Each one costs memory in every analysis.
const MOST_EVENTS: usize = 4096;

pub fn recognises(head: &str) -> bool {
    let (mut previous, mut flat_samples, mut is_all_comment) = ("", 0, true);
    for line in head.lines().filter(|line| !line.starts_with('#')) {
        let header = Header::parse(line);
        let is_chain = is_frame(line) && (line.starts_with('\t') || !Header::parse(previous).event.is_empty());
        let names_code = |frame: &str| frame.contains(|c: char| !c.is_ascii_hexdigit() && !" .,-".contains(c));
        let is_flat =
            header.frame().is_some_and(|frame| frame.find(' ').is_some_and(|end| end >= 6) && names_code(frame));
        flat_samples = if is_flat { flat_samples + 1 } else { 0 };
        let has_object = || line.contains(" (/") || line.contains(" ([");
        let is_padded = || {
            line.strip_prefix('\t')
                .is_some_and(|it| it.get(..16).is_some_and(|it| super::printed_frames::is_hex(it.trim_start())))
        };
        if header.is_unmistakable()
            || (is_chain && (has_object() || is_padded()))
            || (is_flat && (has_object() || !header.event.is_empty() || flat_samples == 3))
        {
            return true;
        }
        is_all_comment &= line.trim().is_empty();
        previous = line;
    }
    is_all_comment && head.contains("# captured on") && !head.contains("# Overhead")
}

pub fn read(path: &Path) -> Result<Profile> {
    let mut reader = Reader::default();
    text::each_line(path, |line| reader.add(line))?;
    Ok(reader.finish())
}

/// A line that may start a sample. Unless it is sure, only frames can show that it does.
#[derive(Default)]
struct Start {
    command: String,
    ids: (u32, u32),
    event: String,
    time: u64,
    period: Option<u64>,
    is_open: bool,
    is_sure: bool,
}

#[derive(Default)]
struct Reader {
    stacks: Stacks,
    start: Start,
    /// The sample's frames are on lines of their own.
    is_in_chain: bool,
    has_chains: bool,
    series: Vec<Series>,
    series_by_event: FxHashMap<String, usize>,
    threads: FxHashMap<String, ThreadId>,
    thread_key: String,
    /// The last line, if nothing could be made of it.
    stray: String,
    lost_samples: u64,
}

impl Reader {
    fn add(&mut self, line: &str) {
        let continues = self.is_in_chain || (self.start.is_open && self.stacks.is_empty());
        if self.is_in_chain && self.stacks.push_known(line) {
            return;
        }
        self.stray.clear();
        if line.trim_start().is_empty() {
            return self.end_sample();
        }
        if line.starts_with('\t') {
            return self.add_to_chain(line);
        }
        if line.starts_with("# ") {
            return;
        }
        let header = Header::parse(line);
        if header.event.starts_with("PERF_RECORD_") || header.rest.trim_start().starts_with("PERF_RECORD_") {
            let lost = line
                .split_once("PERF_RECORD_LOST")
                .and_then(|(_, rest)| rest.split_once("lost"))
                .map(|(_, count)| count.trim_matches([' ', ':']));
            self.lost_samples = self.lost_samples.saturating_add(lost.and_then(|it| it.parse().ok()).unwrap_or(0));
            return self.end_sample();
        }
        let is_stamped = header.time.is_some() || (header.ids.is_some() && !header.event.is_empty());
        let follows_header = self.start.is_sure || !self.start.event.is_empty();
        if continues && follows_header && !header.is_unmistakable() && header.time.is_none() && is_frame(line) {
            return self.add_to_chain(line);
        }
        let frame = header.frame();
        if frame.is_none() && !is_stamped && !self.stacks.is_empty() {
            if !self.stacks.add_source(line) {
                self.stray.push_str(line);
            }
            return;
        }
        self.end_sample();
        self.begin_sample(&header);
        match frame {
            Some(frame) => self.stacks.push_flat(frame),
            None if !self.start.is_sure => self.stray.push_str(line),
            None => {}
        }
    }

    fn begin_sample(&mut self, header: &Header<'_>) {
        let start = &mut self.start;
        header.command.clone_into(&mut start.command);
        header.event.clone_into(&mut start.event);
        (start.ids, start.time, start.period) =
            (header.ids.unwrap_or_default(), header.time.unwrap_or(0), header.period);
        let is_like_others = || {
            header.ids.is_some()
                && (header.time.is_some() || !header.event.is_empty())
                && self.series_by_event.contains_key(header.event)
        };
        (start.is_open, start.is_sure) = (true, header.is_unmistakable() || is_like_others());
    }

    fn add_to_chain(&mut self, line: &str) {
        if !self.is_in_chain {
            if !self.start.is_sure && !is_frame(line) {
                return;
            }
            if !self.start.is_open {
                self.begin_sample(&Header::default());
            }
            // What looked like a frame on the sample's own line was a data address.
            self.stacks.clear();
            (self.is_in_chain, self.has_chains) = (true, true);
        }
        self.stacks.push(line);
    }

    fn end_sample(&mut self) {
        let is_sample = self.start.is_sure || !self.stacks.is_empty();
        (self.start.is_open, self.start.is_sure, self.is_in_chain) = (false, false, false);
        let Some(index) = is_sample.then(|| self.series_index()).flatten() else { return self.stacks.clear() };
        let Start { command, ids: (pid, tid), time, period, .. } = &self.start;
        self.thread_key.clear();
        _ = write!(self.thread_key, "{pid}/{tid} {command}");
        let thread = self.threads.get(&self.thread_key).copied().unwrap_or_else(|| {
            let thread = self.stacks.frames.builder.thread(Thread { pid: *pid, tid: *tid, name: command.clone() });
            self.threads.insert(self.thread_key.clone(), thread);
            thread
        });
        let sample = Sample { node: self.stacks.take(), thread, time: *time, weight: period.unwrap_or(1) as f64 };
        self.series[index].samples.push(sample);
    }

    fn series_index(&mut self) -> Option<usize> {
        let Start { event, period, .. } = &self.start;
        if let Some(&index) = self.series_by_event.get(event) {
            return Some(index);
        }
        let unnamed = if period.is_some() { "period" } else { "samples" };
        let mut metric = Metric::new(if event.is_empty() { unnamed } else { event }, Unit::Count);
        if period.is_some()
            && [metric.base_name(), event.split('/').next()?].iter().any(|it| matches!(*it, "cpu-clock" | "task-clock"))
        {
            metric.unit = Unit::Nanoseconds;
        }
        let index = Some(self.series.len()).filter(|&count| count < MOST_EVENTS)?;
        self.series.push(Series::sampled(metric));
        self.series_by_event.insert(event.clone(), index);
        Some(index)
    }

    fn finish(mut self) -> Profile {
        let stray = self.stray.trim_start();
        let is_cut_header = |thread: &Thread| {
            let rest = stray.strip_prefix(&thread.name).map(str::trim_start);
            rest.is_some_and(|rest| thread.tid > 0 && rest.starts_with(&thread.pid.to_string()))
        };
        let lacks_frames = self.start.is_sure && self.stacks.is_empty() && self.stacks.has_seen_frames();
        let partial = self.stacks.drop_cut_frame()
            || lacks_frames
            || self.stacks.frames.builder.profile.threads.iter().any(is_cut_header);
        self.start.is_sure &= !partial;
        self.end_sample();
        // Beside named events, these are frames that have lost their sample's line.
        if let Some(&nameless) = self.series_by_event.get("").filter(|_| self.series.len() > 1) {
            self.series.remove(nameless);
        }
        let first = self.series.iter().flat_map(|series| &series.samples).map(|sample| sample.time).min().unwrap_or(0);
        self.series.iter_mut().flat_map(|series| &mut series.samples).for_each(|sample| sample.time -= first);
        let calls = if self.has_chains { Calls::Stacks } else { Calls::Flat };
        Profile { lost_samples: self.lost_samples, ..self.stacks.frames.finish_with(calls, self.series, partial) }
    }
}
