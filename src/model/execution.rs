//! What happened when a command ran.

use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Execution {
    pub pid: u32,
    pub ending: Ending,
    pub exit_code: Option<i32>,
    pub signal: Option<i32>,
    pub usage: Usage,
    /// The part of the run that a profiler watched: after the delay and before a planned end.
    pub window: Usage,
    /// CPU time that other processes, or the hypervisor, took meanwhile.
    pub others_cpu_s: f64,
    /// Descendants that outlived the command and were ended.
    pub leftovers: usize,
    pub stdout: Output,
    pub stderr: Output,
    /// What the attached profiler said, if it failed.
    pub observer_failure: Option<String>,
    /// The attached profiler stopped at the limit on its capture's size.
    pub capture_is_full: bool,
    /// Of a server that was to get a load.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub was_ready: Option<bool>,
    /// With one, the times in `usage` are the load's wall time and the server's CPU time meanwhile.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub load: Option<Box<Execution>>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Ending {
    #[default]
    NotStarted,
    Exited,
    /// Ended by us at `duration_s`.
    Planned,
    /// A process that we had attached to ended before that, with a status that only its parent knows.
    Gone,
    /// Ended by us, because the attached profiler had died.
    Abandoned,
    TimedOut,
    Cancelled,
}

#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Usage {
    pub wall_s: f64,
    pub user_s: f64,
    pub system_s: f64,
    /// Of the largest process.
    pub peak_rss_bytes: u64,
    pub minor_faults: u64,
    pub major_faults: u64,
    pub voluntary_switches: u64,
    pub involuntary_switches: u64,
    /// Of the processes that have ended, on Linux. A socket's `send` and `recv` are not counted.
    pub reads: Transfers,
    pub writes: Transfers,
    /// Of the command's first thread: its time on a CPU, and its wait for one. 0 where the kernel does not tell.
    pub first_thread_s: f64,
    pub queued_s: f64,
}

#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Transfers {
    pub calls: u64,
    pub bytes: u64,
}

impl Usage {
    pub fn cpu_s(&self) -> f64 {
        self.user_s + self.system_s
    }

    /// The wall time that other work on the machine has not added. A wait for its own threads' cores is its own.
    pub fn unqueued_s(&self) -> f64 {
        let behind_others = (self.queued_s - (self.cpu_s() - self.first_thread_s).max(0.0)).max(0.0);
        // Its other threads may have worked while the first was queued, and no machine does that work in less.
        let on_all_cores = self.cpu_s() / std::thread::available_parallelism().map_or(1, usize::from) as f64;
        (self.wall_s - behind_others).max(self.first_thread_s.max(on_all_cores).min(self.wall_s))
    }
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Output {
    pub bytes: u64,
    pub crc32: u32,
    /// Only of a run that measured nothing.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub sha256: String,
    pub tail: String,
    /// Whether it held the text that the caller expected.
    pub has_expected: bool,
    pub disk_full: bool,
}

impl Output {
    /// The same for the same bytes, and for others only by a chance of one in four billion.
    pub fn fingerprint(&self) -> (u64, u32) {
        (self.bytes, self.crc32)
    }
}

impl Execution {
    /// The exit status as a shell shows it: 128 plus the number of a fatal signal.
    pub fn status(&self) -> Option<i32> {
        self.exit_code.or(self.signal.map(|signal| 128 + signal))
    }

    /// How long it was ready to run and had no core. The kernel tells that only of a first thread that has ended, so for
    /// the others this is the most that it can have been.
    pub fn wait_for_cores_s(&self) -> f64 {
        const LONGEST_TURN_S: f64 = 0.025;
        let Usage { queued_s, involuntary_switches, .. } = self.window;
        let at_most =
            self.others_cpu_s.min(involuntary_switches.max(self.usage.involuntary_switches) as f64 * LONGEST_TURN_S);
        if self.knows_wait_for_cores() { queued_s } else { at_most }
    }

    pub fn knows_wait_for_cores(&self) -> bool {
        self.window.first_thread_s >= 0.8 * self.window.cpu_s()
    }

    /// The one whose output is the run's answer.
    pub fn answering(&self) -> &Self {
        self.load.as_deref().unwrap_or(self)
    }

    /// The ends of what it and its load printed.
    pub fn tails_mut(&mut self) -> impl Iterator<Item = &mut String> {
        let of_load = self.load.iter_mut().flat_map(|load| [&mut load.stdout.tail, &mut load.stderr.tail]);
        of_load.chain([&mut self.stdout.tail, &mut self.stderr.tail])
    }

    /// The end of what was written to stderr by the one that failed.
    pub fn complaint(&self) -> &str {
        &if self.ending == Ending::Planned { self.answering() } else { self }.stderr.tail
    }

    pub fn describe_exit(&self) -> String {
        match (self.exit_code, self.signal) {
            _ if self.was_ready == Some(false) && self.ending == Ending::TimedOut => "never got ready".into(),
            _ if self.load.is_some() && self.ending == Ending::Planned => {
                format!("served a load that {}", self.answering().describe_exit())
            }
            (Some(code), _) => format!("exited with status {code}"),
            (_, Some(signal)) => match signal_hook::low_level::signal_name(signal) {
                Some(name) => format!("was killed by {name}"),
                None => format!("was killed by signal {signal}"),
            },
            _ => "did not run".into(),
        }
    }
}
