//! A running interpreter's stacks, read from outside by py-spy, which refuses versions that it does not know.

use std::fs::File;
use std::os::unix::fs::FileExt;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::PathBuf;

use py_spy::config::{LineNo, LockingStrategy};
use py_spy::{Config, PythonSpy, StackTrace};
use rustc_hash::FxHashMap;

use crate::model::language::PythonFrame;

/// Other threads run on while their stacks are read, and may spoil a reading.
const TRIES: usize = 3;

pub struct Interpreter {
    spy: PythonSpy,
    cwd: PathBuf,
    /// The last reading of all threads, and the tick that it is from.
    all: (u64, Vec<StackTrace>),
    /// By pthread and thread id: whether they are one thread.
    identities: FxHashMap<(u64, u32), bool>,
    /// Readings in a row that failed.
    pub failures: u32,
}

/// py-spy can panic on memory that changes as it reads.
fn guarded<T, E: ToString>(read: impl FnOnce() -> Result<T, E>) -> Result<T, String> {
    catch_unwind(AssertUnwindSafe(read)).map_err(|_| "py-spy panicked")?.map_err(|error| error.to_string())
}

impl Interpreter {
    /// `Err` also while the interpreter is still starting.
    pub fn attach(pid: u32) -> Result<Self, String> {
        let (blocking, lineno) = (LockingStrategy::NonBlocking, LineNo::LastInstruction);
        let config = Config { blocking, lineno, collect_thread_names: false, ..Config::default() };
        let spy = guarded(|| PythonSpy::new(pid as py_spy::Pid, &config))?;
        let cwd = std::fs::read_link(format!("/proc/{pid}/cwd")).unwrap_or_default();
        Ok(Self { spy, cwd, all: (u64::MAX, Vec::new()), identities: FxHashMap::default(), failures: 0 })
    }

    /// Innermost first, of a thread that is paused. Empty if it runs no Python.
    pub fn paused_stack(&mut self, tid: u32) -> Vec<PythonFrame> {
        // It most often holds the GIL, and then no other thread need be read.
        let holder = self.read(true);
        self.stack_among(&holder, tid).unwrap_or_else(|| {
            let all = self.read(false);
            self.stack_among(&all, tid).unwrap_or_default()
        })
    }

    /// Likewise of a blocked thread. One reading serves all those of a tick.
    pub fn blocked_stack(&mut self, tid: u32, tick: u64) -> Vec<PythonFrame> {
        let all = if self.all.0 == tick { std::mem::take(&mut self.all.1) } else { self.read(false) };
        let stack = self.stack_among(&all, tid).unwrap_or_default();
        self.all = (tick, all);
        stack
    }

    fn read(&mut self, only_the_holder: bool) -> Vec<StackTrace> {
        self.spy.config.gil_only = only_the_holder;
        let traces = (0..TRIES).find_map(|_| guarded(|| self.spy.get_stack_traces()).ok());
        self.failures = if traces.is_some() { 0 } else { self.failures + 1 };
        traces.unwrap_or_default()
    }

    fn stack_among(&mut self, traces: &[StackTrace], tid: u32) -> Option<Vec<PythonFrame>> {
        let trace = traces.iter().find(|trace| self.is_thread(trace, tid))?;
        let has_old_names = (self.spy.version.major, self.spy.version.minor) < (3, 11);
        let has_shims = (self.spy.version.major, self.spy.version.minor) >= (3, 12);
        let frame = |frame: &py_spy::Frame| {
            let is_file = !frame.filename.starts_with('<');
            let file = if is_file { self.cwd.join(&frame.filename) } else { PathBuf::from(&frame.filename) };
            let is_entry = has_old_names || if has_shims { frame.is_shim_entry } else { frame.is_entry };
            let (name, file, line) = (frame.name.clone(), file.to_string_lossy().into(), frame.line.max(0) as u32);
            PythonFrame { name, file, line, is_entry, lacks_scopes: has_old_names }
        };
        Some(trace.frames.iter().map(frame).collect())
    }

    /// Before 3.11 Python knows only the C library's record of a thread, which holds its id somewhere near its start.
    fn is_thread(&mut self, trace: &StackTrace, tid: u32) -> bool {
        if trace.os_thread_id == Some(tid.into()) {
            return true;
        }
        let holds_the_id = || {
            let mut record = [0; 768];
            let memory = File::open(format!("/proc/{tid}/mem"));
            memory.and_then(|memory| memory.read_at(&mut record, trace.thread_id)).is_ok()
                && record.as_chunks::<4>().0.contains(&tid.to_ne_bytes())
        };
        // After a fork, some versions keep the parent's id.
        (trace.os_thread_id.is_none() || tid == self.spy.pid as u32)
            && *self.identities.entry((trace.thread_id, tid)).or_insert_with(holds_the_id)
    }
}
