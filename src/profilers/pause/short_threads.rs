//! Speeds perf up for a program whose threads end before their first sample is due.
//!
//! Each thread starts perf's timer anew. Each sample carries its period, so the profile stays true through the change.

use std::os::fd::AsRawFd;

use rustc_hash::FxHashSet;
use rustix::process::{Pid, PidfdFlags, PidfdGetfdFlags, pidfd_getfd, pidfd_open};

use crate::model::ownership::is_perf;
use crate::process::{threads, tree};

const SHORT_PERIOD_NS: u64 = 100_000;
/// Of the last 16 scans, so many must each have met a thread that no other scan did.
const TELLING_SCANS: u32 = 5;
const PERF_EVENT_IOC_PERIOD: u32 = 0x4008_2404;

#[derive(Default)]
pub struct ShortThreads {
    known: FxHashSet<u32>,
    newest: Vec<u32>,
    /// A bit for each scan.
    met: u16,
}

impl ShortThreads {
    /// True once it has done its job.
    pub fn scan(&mut self, pids: &[u32]) -> bool {
        let present = pids.iter().flat_map(|&pid| threads::of_process(pid).into_iter().filter(move |&tid| tid != pid));
        let present: FxHashSet<u32> = present.collect();
        self.met = self.met << 1 | u16::from(self.newest.iter().any(|tid| !present.contains(tid)));
        self.newest = present.difference(&self.known).copied().collect();
        self.known = present;
        let are_many = self.met.count_ones() >= TELLING_SCANS;
        // One that the workload runs is not ours to change, and ours starts before any such.
        let runs_perf = |pid: &u32| tree::program(*pid).is_some_and(|it| is_perf(&it));
        are_many.then(|| pids.iter().copied().filter(runs_perf).min().and_then(shorten_period));
        are_many
    }
}

fn shorten_period(perf: u32) -> Option<()> {
    let process = pidfd_open(Pid::from_raw(perf as i32)?, PidfdFlags::empty()).ok()?;
    for number in threads::numbered_entries(&format!("/proc/{perf}/fd")) {
        if std::fs::read_link(format!("/proc/{perf}/fd/{number}"))
            .is_ok_and(|it| it.ends_with("anon_inode:[perf_event]"))
        {
            let event = pidfd_getfd(&process, number as i32, PidfdGetfdFlags::empty()).ok()?;
            // SAFETY: the request only reads the number that it is pointed to.
            unsafe { libc::ioctl(event.as_raw_fd(), PERF_EVENT_IOC_PERIOD as _, &SHORT_PERIOD_NS) };
        }
    }
    Some(())
}
