//! Writes one process's [`heap_log`].

use std::fs::File;
use std::io::{BufWriter, Write};
use std::path::Path;

use crate::formats::heap_log;
use crate::model::language::Language;
use crate::model::units::name_of;
use crate::process::machine::monotonic_ns;

/// Snapshots grow further apart, by one part in this many of the process's age. A new peak gets one at once.
const SPACING: u64 = 16;
const PEAK_STEP: f64 = 1.03;

pub struct HeapWriter {
    file: BufWriter<File>,
    stacks: u64,
    live: u64,
    peak: u64,
    started: u64,
    due: u64,
    /// The time that our own work has taken from the process, which is left out of its clock.
    pub paused_ns: u64,
}

impl HeapWriter {
    /// A process that starts another program gets another file.
    pub fn create(folder: &Path, pid: u32, language: Language) -> Option<Self> {
        let file = (0..100)
            .find_map(|number| File::create_new(folder.join(format!("{}{pid}-{number}.log", heap_log::PREFIX))).ok())?;
        let mut writer = Self {
            file: BufWriter::new(file),
            stacks: 0,
            live: 0,
            peak: 0,
            started: monotonic_ns(),
            due: 0,
            paused_ns: 0,
        };
        writer.line(&format!("{}{}", heap_log::MAGIC, name_of(language)));
        Some(writer)
    }

    /// A full disk shows when the run's files are collected.
    fn line(&mut self, text: &str) {
        let _ = writeln!(self.file, "{text}");
    }

    /// From the file, function and line of each frame, innermost first. Returns its id.
    pub fn stack<'a>(&mut self, frames: impl Iterator<Item = (&'a str, &'a str, u32)>) -> u64 {
        let clean = |text: &str| text.replace(['\t', '\n', '\r'], " ");
        let fields: String =
            frames.map(|(file, name, line)| format!("\t\t{}\t{}\t{line}", clean(file), clean(name))).collect();
        self.stacks += 1;
        self.line(&format!("S\t{}{fields}", self.stacks));
        self.stacks
    }

    /// `samples` of blocks of one `size`, taken at this `interval`. Returns the bytes that they stand for.
    pub fn allocated(&mut self, stack: u64, samples: u64, size: u64, interval: u64) -> u64 {
        let (bytes, blocks) = scaled(samples, size, interval);
        self.live = self.live.saturating_add(bytes);
        self.line(&format!("+\t{stack}\t{bytes}\t{blocks}\t{interval}"));
        bytes
    }

    pub fn freed(&mut self, stack: u64, samples: u64, size: u64, interval: u64) -> u64 {
        let (bytes, _) = scaled(samples, size, interval);
        self.live = self.live.saturating_sub(bytes);
        self.line(&format!("-\t{stack}\t{bytes}"));
        bytes
    }

    fn now(&self) -> u64 {
        monotonic_ns().saturating_sub(self.paused_ns).max(self.started)
    }

    pub fn snapshot_if_due(&mut self) {
        if self.now() >= self.due || self.live as f64 > PEAK_STEP * self.peak as f64 {
            self.snapshot();
        }
    }

    pub fn snapshot(&mut self) {
        let now = self.now();
        (self.peak, self.due) = (self.peak.max(self.live), now + (now - self.started) / SPACING);
        self.line(&format!("@\t{now}"));
    }
}

/// The bytes and the blocks that samples of blocks of this size stand for.
fn scaled(samples: u64, size: u64, interval: u64) -> (u64, u64) {
    let blocks = -1.0 / (-(size.max(1) as f64) / interval as f64).exp_m1();
    (samples.saturating_mul((blocks * size as f64) as u64), (samples as f64 * blocks).round() as u64)
}
