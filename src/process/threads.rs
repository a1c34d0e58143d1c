//! Threads as /proc shows them, for the observers that poll it.

use std::sync::LazyLock;
use std::time::Duration;

use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use rustix::time::{ClockId, clock_gettime};

use super::machine;

/// `/proc/TID/schedstat`. They stand still while the thread is blocked.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub struct Counters {
    pub running_ns: u64,
    /// Spent waiting for a CPU.
    pub delay_ns: u64,
    pub timeslices: u64,
}

/// Some kernels lack the file, and some give only zeros.
pub static HAS_COUNTERS: LazyLock<bool> =
    LazyLock::new(|| Counters::parse(&machine::read("/proc/self/schedstat")).is_some_and(|it| it.timeslices > 0));

impl Counters {
    pub fn parse(text: &str) -> Option<Self> {
        let mut numbers = text.split_whitespace().map(|word| word.parse().ok());
        Some(Self { running_ns: numbers.next()??, delay_ns: numbers.next()??, timeslices: numbers.next()?? })
    }
}

pub fn numbered_entries(folder: &str) -> Vec<u32> {
    let entries = std::fs::read_dir(folder).into_iter().flatten().flatten();
    entries.filter_map(|entry| entry.file_name().to_str()?.parse().ok()).collect()
}

pub fn of_process(pid: u32) -> Vec<u32> {
    numbered_entries(&format!("/proc/{pid}/task"))
}

/// An observer keeps files open for each thread.
pub fn raise_file_limit() {
    let files = getrlimit(Resource::Nofile);
    let _ = setrlimit(Resource::Nofile, Rlimit { current: files.maximum, ..files });
}

pub fn own_cpu_time() -> Duration {
    Duration::try_from(clock_gettime(ClockId::ThreadCPUTime)).unwrap_or_default()
}
