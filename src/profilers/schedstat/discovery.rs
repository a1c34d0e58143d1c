//! Finds a process's threads and descendants as they start, cheaply enough to ask every millisecond.

use std::collections::BTreeSet;
use std::fs::File;
use std::os::unix::fs::FileExt;
use std::time::{Duration, Instant};

use crate::process::{machine, threads, tree};

/// Catches what the kernel's newest id does not tell, as under a virtualised /proc/loadavg.
const SCAN_PERIOD: Duration = Duration::from_secs(1);
const MOST_PROBES: u32 = 500;

#[derive(Clone, Copy)]
pub struct Task {
    pub pid: u32,
    pub tid: u32,
}

pub struct Discovery {
    root: u32,
    /// The supervisor, if the root is its child: it then adopts the workload's orphans.
    adopter: Option<u32>,
    processes: BTreeSet<u32>,
    load: Option<File>,
    newest: u32,
    /// An id is given out a moment before /proc shows it, so each gets a second look.
    unseen: Vec<u32>,
    scanned: Instant,
}

/// The process and the parent of a thread. It may be asked of hundreds at each poll, too many to parse all fields.
fn family(tid: u32) -> Option<(u32, u32)> {
    let status = machine::text(format!("/proc/{tid}/status"));
    let field = |key| machine::value_of(&status, key, ':')?.parse().ok();
    field("Tgid").zip(field("PPid"))
}

impl Discovery {
    pub fn new(root: u32) -> Self {
        let adopter =
            family(root).map(|(_, parent)| parent).filter(|&parent| parent == std::os::unix::process::parent_id());
        let (load, processes) = (File::open("/proc/loadavg").ok(), BTreeSet::new());
        let mut discovery =
            Self { root, adopter, processes, load, newest: 0, unseen: Vec::new(), scanned: Instant::now() };
        discovery.newest = discovery.newest_id().unwrap_or(0);
        discovery
    }

    fn newest_id(&self) -> Option<u32> {
        let mut buffer = [0; 128];
        let length = self.load.as_ref()?.read_at(&mut buffer, 0).ok()?;
        str::from_utf8(&buffer[..length]).ok()?.split_whitespace().nth(4)?.parse().ok()
    }

    pub fn all(&mut self) -> Vec<Task> {
        self.scanned = Instant::now();
        let below = tree::descendants(self.adopter.unwrap_or(self.root));
        self.processes = below.iter().map(|member| member.pid).chain([self.root]).collect();
        self.processes.remove(&std::process::id());
        self.processes
            .iter()
            .flat_map(|&pid| threads::of_process(pid).into_iter().map(move |tid| Task { pid, tid }))
            .collect()
    }

    /// The threads that began since the last call, and at times the older ones too.
    pub fn recent(&mut self) -> Vec<Task> {
        let (before, newest) = (self.newest, self.newest_id().unwrap_or(self.newest));
        self.newest = newest;
        if newest.wrapping_sub(before) > MOST_PROBES || self.scanned.elapsed() > SCAN_PERIOD {
            return self.all();
        }
        let mut found = Vec::new();
        for tid in std::mem::take(&mut self.unseen).into_iter().chain(before + 1..=newest) {
            match family(tid) {
                Some((pid, parent))
                    if pid != std::process::id()
                        && (self.processes.contains(&pid)
                            || self.processes.contains(&parent)
                            || self.adopter == Some(parent)) =>
                {
                    self.processes.insert(pid);
                    found.push(Task { pid, tid });
                }
                None if tid > before => self.unseen.push(tid),
                _ => {}
            }
        }
        found
    }
}
