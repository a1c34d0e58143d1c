//! What the recorder is told, and the capture that it writes.

use std::fs::File;
use std::path::PathBuf;
use std::rc::Rc;
use std::time::Duration;

use rustc_hash::{FxHashMap, FxHashSet};
use serde::{Deserialize, Serialize};

use super::family::Family;
use super::goroutines::GoPrograms;
use crate::formats::pause::writer::Writer;
use crate::formats::pause::{Disturbance, Look, Record};
use crate::model::language::PythonFrame;
use crate::model::waiting::{Reason, Wait};
use crate::process::running;
use crate::runtimes::census::Census;
use crate::runtimes::python::interpreter::Stack;
use crate::runtimes::python::scopes::Scopes;

const SILENT: &str = "they took no signal of ours: the program is linked statically, has lost LD_PRELOAD, or blocks \
                      SIGURG. `profiler: \"pause\"` sees them, where ptrace is allowed.";

/// What the recorder is told, as its one argument.
#[derive(Serialize, Deserialize)]
pub struct Settings {
    pub capture: PathBuf,
    pub pid: Option<u32>,
    pub is_wall: bool,
    pub frequency: u32,
    pub stack_bytes: u32,
    pub keeps_stacks: bool,
    /// Only while this file exists is there anything to sample.
    pub load_marker: Option<PathBuf>,
    pub delay_s: f64,
    pub duration_s: Option<f64>,
    /// Beside perf, which samples all else.
    pub only_python: bool,
    pub may_hurry_perf: bool,
    /// In place of ptrace.
    pub signals: Option<Signals>,
}

#[derive(Serialize, Deserialize)]
pub struct Signals {
    pub library: PathBuf,
    pub tick: Duration,
    /// A Go program takes no library, and bears being stopped for a moment.
    pub may_stop_go: bool,
}

/// The capture.
pub(super) struct Sink {
    pub settings: Settings,
    pub family: Family,
    pub census: Census,
    go: GoPrograms,
    python_frames: FxHashMap<Rc<PythonFrame>, u32>,
    pub writer: Writer,
    pub has_failed: bool,
    has_denial: bool,
    disturbances: FxHashSet<Disturbance>,
    /// Of the latest look.
    time: u64,
    /// Every thread must now be released.
    pub is_leaving: bool,
}

impl Sink {
    pub fn new(settings: Settings, family: Family, file: File) -> Self {
        let mut scopes = Scopes::default();
        let name = move |frame: &PythonFrame| scopes.qualified(frame);
        Self {
            writer: Writer::start(file, settings.capture.clone(), settings.keeps_stacks, name),
            settings,
            family,
            census: Census::default(),
            go: GoPrograms::default(),
            python_frames: FxHashMap::default(),
            has_failed: false,
            has_denial: false,
            disturbances: FxHashSet::default(),
            time: 0,
            is_leaving: false,
        }
    }

    pub fn write(&mut self, record: Record) {
        self.has_failed |= !self.writer.write(record);
    }

    /// A tick's looks share its time, but a paused thread's is later. None may seem older than the mappings it needs.
    fn in_order(&mut self, time: u64) -> u64 {
        self.time = time.max(self.time + 1);
        self.time
    }

    /// Of a thread. Returns the id that it was recorded under, if it was.
    pub fn record(&mut self, look: Look) -> Option<u32> {
        let (thread, tid) = (look.tid, self.go.id_of(&look)?);
        self.record_through(thread, Look { tid, ..look });
        Some(tid)
    }

    fn record_through(&mut self, thread: u32, mut look: Look) {
        look.time = self.describe(look.pid, thread, look.pc, look.time);
        self.write(Record::Look(look.into()));
    }

    /// Records the mappings that a look at `pc` needs, and returns the time for it.
    pub fn describe(&mut self, pid: u32, thread: u32, pc: u64, time: u64) -> u64 {
        let time = self.in_order(time);
        self.family.describe(pid, thread, pc, time).into_iter().for_each(|record| self.write(record));
        time
    }

    /// With `is_last`, it only records what is owed.
    pub fn look_at_goroutines(&mut self, time: u64, elapsed: u64, is_last: bool) {
        let pids = if is_last || !self.settings.is_wall { Vec::new() } else { self.census.running_go() };
        for record in self.go.look(&pids, time, elapsed, self.settings.stack_bytes.into()) {
            match record {
                Record::Look(look) => self.record_through(look.pid, *look),
                other => self.write(other),
            }
        }
    }

    /// `None` outside a Python process.
    pub fn python_stack(&mut self, pid: u32, tid: u32) -> Option<Stack> {
        self.census.runs_python(pid).then(|| self.census.interpreter(pid).map(|it| it.stack(tid)).unwrap_or_default())
    }

    /// Records those of the frames that are new.
    pub fn number(&mut self, frames: Stack) -> Vec<u32> {
        let mut number = |frame: Rc<PythonFrame>| {
            let fresh = self.python_frames.len() as u32;
            let number = *self.python_frames.entry(frame.clone()).or_insert(fresh);
            if number == fresh {
                self.write(Record::PythonFrame(Rc::unwrap_or_clone(frame)));
            }
            number
        };
        frames.into_iter().map(&mut number).collect()
    }

    /// A thread that stays blocked is not looked at again, but its callers may be in a library that is new to us.
    pub fn catch_up(&mut self, pid: u32, tid: u32, time: u64) {
        let time = self.in_order(time);
        self.family.catch_up(pid, tid, time).into_iter().for_each(|record| self.write(record));
    }

    pub fn disturbed(&mut self, how: Disturbance) {
        if self.disturbances.insert(how.clone()) {
            self.write(Record::Disturbed(how));
        }
    }

    /// Time whose stack we may not read stays visible, as unknown.
    pub fn unseen(&mut self, look: Look, is_blocked: bool) {
        if !std::mem::replace(&mut self.has_denial, true) {
            let why = if self.settings.signals.is_some() { SILENT.into() } else { running::why_denied(look.pid) };
            self.write(Record::Denied(why));
        }
        let wait =
            is_blocked.then(|| Wait { reason: Reason::Other, object: String::new(), holder: None, has_timeout: false });
        if self.settings.is_wall || !is_blocked {
            self.write(Record::Look(Look { wait, ..look }.into()));
        }
    }
}
