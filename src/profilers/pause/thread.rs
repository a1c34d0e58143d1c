//! One watched thread: where its time since the last look went.

use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;
use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal, kill_process};

use super::goroutines::STEPS_OF_A_WAIT;
use super::repair::{self, Outcome, Remainder};
use super::sink::Sink;
use super::waits::Blocked;
use crate::formats::pause::{Disturbance, Look, Record};
use crate::model::code::Arch;
use crate::process::machine;
use crate::process::mailbox::Post;
use crate::process::ptrace::{self, Event, Request};
use crate::process::threads::{Counters, HAS_COUNTERS};
use crate::runtimes::node::SAMPLER_THREAD;

/// A thread blocked for longer is checked only for having run, so its wait for a CPU on waking counts as blocked.
const LONG_BLOCKED: u64 = 250_000_000;
/// In a crowd, a blocked thread is looked at just often enough to time its wait to one part in this many.
const PRECISION: u64 = 16;
const NAME_LIFETIME: u64 = 50_000_000;
/// The CPU time after which a thread should have posted a sample, and the same if it is known that it can. One system call can take long.
const SILENCE: (u64, u64) = (30_000_000, 1_000_000_000);
const STOPS_WITHIN: Duration = Duration::from_millis(50);

/// A file of /proc that is read many times.
#[derive(Default)]
struct Probe {
    path: String,
    /// Absent if we are out of descriptors.
    file: Option<File>,
}

impl Probe {
    fn new(pid: u32, tid: u32, name: &str) -> Self {
        let path = format!("/proc/{pid}/task/{tid}/{name}");
        Self { file: File::open(&path).ok(), path }
    }

    fn read<T>(&self, parse: impl FnOnce(&str) -> T) -> io::Result<T> {
        let mut buffer = [0; 256];
        let length = match &self.file {
            Some(file) => file.read_at(&mut buffer, 0)?,
            None => File::open(&self.path)?.read_at(&mut buffer, 0)?,
        };
        Ok(parse(&String::from_utf8_lossy(&buffer[..length])))
    }
}

#[derive(Default)]
enum Trace {
    #[default]
    Free,
    /// It stops when it next has a CPU, just where it was when we asked. Holds the time owed to that look.
    Asked(u64),
    /// It cannot be paused again until the call returns, and stays at this look's stack.
    Finishing(Remainder, Box<Look>),
}

struct Sleep {
    call: Blocked,
    since: u64,
    /// Time that is not in the capture yet.
    owed: u64,
    has_holder: bool,
    /// The id that its look was recorded under.
    recorded_as: Option<u32>,
}

#[derive(Default)]
pub struct Thread {
    pub pid: u32,
    tid: u32,
    schedstat: Probe,
    syscall: Probe,
    stat: Probe,
    counters: Option<Counters>,
    trace: Trace,
    sleep: Option<Sleep>,
    name: String,
    named_at: Option<u64>,
    unlooked: u64,
    /// Its CPU time since it last posted a sample, and whether it ever has.
    unposted: u64,
    has_posted: bool,
    /// Its count of CPU time when `unposted` last grew.
    counted_ns: Option<u64>,
    /// Whether it can post. That is asked once in each silence, as an exec may have changed it.
    is_hooked: Option<bool>,
}

impl Thread {
    pub fn new(pid: u32, tid: u32) -> Self {
        let [schedstat, syscall, stat] = ["schedstat", "syscall", "stat"].map(|name| Probe::new(pid, tid, name));
        Self { pid, tid, schedstat, syscall, stat, ..Self::default() }
    }

    pub fn is_main(&self) -> bool {
        self.pid == self.tid
    }

    pub fn is_traced(&self) -> bool {
        !matches!(self.trace, Trace::Free)
    }

    pub fn is_finishing(&self) -> bool {
        matches!(self.trace, Trace::Finishing(..))
    }

    /// `None` on a kernel that does not keep them.
    fn read_counters(&self) -> Option<Counters> {
        self.schedstat.read(Counters::parse).ok().flatten().filter(|_| *HAS_COUNTERS)
    }

    /// The letter of its state, or `None` if it has ended. Also records a change of name.
    fn read_state(&mut self, time: u64, sink: &mut Sink) -> Option<char> {
        let parse = |text: &str| {
            let (name, rest) = text.split_once('(')?.1.rsplit_once(") ")?;
            Some((name.to_owned(), rest.chars().next()?))
        };
        let (name, state) = self.stat.read(parse).ok()??;
        self.named_at = Some(time);
        if name != self.name {
            self.name.clone_from(&name);
            sink.write(Record::Name { tid: self.tid, name });
        }
        Some(state).filter(|state| !matches!(state, 'Z' | 'X'))
    }

    /// Charges `elapsed` to whatever the thread is doing. `None` if it has ended.
    pub fn look(&mut self, time: u64, elapsed: u64, is_crowded: bool, sink: &mut Sink) -> Option<()> {
        self.unlooked += elapsed;
        if is_crowded && self.sleep.as_ref().is_some_and(|sleep| self.unlooked < (time - sleep.since) / PRECISION) {
            return Some(());
        }
        let elapsed = std::mem::take(&mut self.unlooked);
        let counters = self.read_counters();
        let has_not_run = counters.is_some() && counters == self.counters;
        let sleep = self.sleep.as_ref().filter(|_| has_not_run);
        let call = match sleep.filter(|sleep| is_crowded || time - sleep.since > LONG_BLOCKED) {
            Some(sleep) => Ok(Some(sleep.call)),
            None => self.syscall.read(Blocked::parse),
        };
        if let Some(sleep) =
            self.sleep.as_mut().filter(|it| has_not_run && matches!(call, Ok(Some(call)) if call == it.call))
        {
            sleep.owed += elapsed;
            if sleep.owed >= time / STEPS_OF_A_WAIT {
                self.settle(time, sink);
            }
            return Some(());
        }
        self.settle(time, sink);
        self.sleep = None;
        let is_named = self.named_at.is_some_and(|at| time - at < NAME_LIFETIME);
        let state = if is_named && matches!(call, Ok(None)) { 'R' } else { self.read_state(time, sink)? };
        match (call, &mut self.trace) {
            (Ok(Some(_)), Trace::Asked(owed)) if state != 'D' => *owed += elapsed,
            (Ok(Some(call)), trace) if call.pc != 0 && (state != 't' || matches!(trace, Trace::Free)) => {
                self.counters = counters;
                self.record_blocked(call, matches!(state, 'T' | 't') && !self.is_traced(), time, elapsed, sink);
            }
            // It is on its way out.
            (Ok(Some(call)), _) if call.pc == 0 => {}
            (_, Trace::Asked(owed)) => *owed += elapsed,
            (Err(_), _) if state != 'R' && sink.settings.signals.is_some() => {}
            (Err(_), _) if state != 'R' => sink.unseen(self.blank(time, elapsed), true),
            (_, Trace::Finishing(_, last)) => {
                let Look { pc, registers, stack, python, .. } = *last.clone();
                sink.record(Look { pc, registers, stack, python, ..self.runnable(time, elapsed) });
            }
            (_, Trace::Free) if sink.settings.signals.is_some() => self.expect_post(time, elapsed, sink),
            (_, Trace::Free) => match ptrace::send(self.tid, Request::Seize) {
                Ok(()) => {
                    let _ = ptrace::send(self.tid, Request::Interrupt);
                    self.trace = Trace::Asked(elapsed);
                }
                Err(_) => {
                    self.read_state(time, sink)?;
                    sink.unseen(self.runnable(time, elapsed), false);
                }
            },
        }
        Some(())
    }

    /// It has posted no sample for too long, and so is sampled from outside.
    pub fn is_silent(&self) -> bool {
        self.unposted > if self.is_hooked == Some(true) { SILENCE.1 } else { SILENCE.0 }
    }

    fn expect_post(&mut self, time: u64, elapsed: u64, sink: &mut Sink) {
        // Not `elapsed`, of which it may have spent all waiting for a CPU.
        let running = match self.read_counters() {
            Some(Counters { running_ns: now, .. }) => now.saturating_sub(self.counted_ns.replace(now).unwrap_or(now)),
            None => elapsed,
        };
        let mut look = Look { running, ..self.blank(time, running) };
        self.unposted += running;
        let may_stop = sink.settings.signals.as_ref().is_some_and(|it| it.may_stop_go);
        if self.is_silent() && self.is_hooked.is_none() {
            self.is_hooked = Some(self.can_post(sink));
        }
        if !self.is_silent() || running == 0 {
            return;
        }
        if may_stop && sink.census.running_go().contains(&self.pid) && self.stop_and_copy(&mut look, sink) {
            sink.record(look);
        } else if let Some(frames) = sink.python_stack(self.pid, self.tid).filter(|it| !it.is_empty()) {
            look.python = Some(sink.number(frames));
            sink.record(look);
        } else if machine::read(format!("/proc/{}/comm", self.tid)) == SAMPLER_THREAD {
            // It runs for moments between the ticks, and its time is not the program's.
            self.unposted = 0;
        } else {
            sink.unseen(look, false);
        }
    }

    /// Then its silence comes from a long system call, or from running between the ticks. Go handles the signal itself.
    fn can_post(&self, sink: &Sink) -> bool {
        let [maps, status] = ["maps", "status"].map(|name| machine::text(format!("/proc/{}/{name}", self.tid)));
        let field = |name: &str| machine::value_of(&status, name, ':');
        let blocked = field("SigBlk").and_then(|mask| u64::from_str_radix(&mask, 16).ok());
        // Our own handler blocks the signal too.
        let takes_signal = self.has_posted || blocked.is_some_and(|mask| mask >> (libc::SIGURG - 1) & 1 == 0);
        let has_library =
            sink.settings.signals.as_ref().is_some_and(|it| maps.contains(&*it.library.to_string_lossy()));
        // A process has no mappings left while the kernel frees its memory.
        let is_exiting = maps.is_empty() && field("VmSize").is_none();
        is_exiting || (takes_signal && has_library && !sink.census.running_go().contains(&self.pid))
    }

    /// /proc shows where a stopped thread is, and Go's stacks unwind from that alone.
    fn stop_and_copy(&self, look: &mut Look, sink: &Sink) -> bool {
        let send = |signal| Pid::from_raw(self.pid as i32).map(|pid| kill_process(pid, signal));
        send(Signal::STOP);
        let asked = Instant::now();
        let mut readings = std::iter::repeat_with(|| (std::thread::yield_now(), self.syscall.read(Blocked::parse)).1)
            .map_while(|it| it.ok().filter(|_| asked.elapsed() < STOPS_WITHIN));
        if let Some(call) = readings.find_map(|it| it) {
            (look.pc, look.registers[usize::from(Arch::HOST.stack_pointer())]) = (call.pc, call.sp);
            look.stack = ptrace::memory(self.tid, call.sp, sink.settings.stack_bytes as usize);
        }
        send(Signal::CONT);
        look.pc != 0
    }

    /// Every microsecond until its release is the program's loss.
    pub fn on_post(&mut self, post: &Post, time: u64, sink: &mut Sink) {
        let ([cpu_ns, pc, ..], registers) = (post.words, std::array::from_fn(|at| post.words[2 + at]));
        let stack = ptrace::memory(
            self.tid,
            registers[usize::from(Arch::HOST.stack_pointer())],
            sink.settings.stack_bytes as usize,
        );
        let python = sink.python_stack(self.pid, self.tid);
        // A short process is gone before we could ask again.
        let is_new = !std::mem::replace(&mut self.has_posted, true);
        is_new.then(|| sink.describe(self.pid, self.tid, pc, time));
        if self.named_at.is_none() {
            self.read_state(time, sink);
        }
        if post.release() {
            let running = if self.is_silent() { cpu_ns.saturating_sub(self.unposted) } else { cpu_ns };
            let python = python.map(|frames| sink.number(frames));
            sink.record(Look { running, pc, registers, stack, python, ..self.blank(time, running) });
        }
        (self.unposted, self.counted_ns, self.is_hooked) = (0, None, None);
    }

    fn blank(&self, time: u64, elapsed: u64) -> Look {
        Look { time, pid: self.pid, tid: self.tid, elapsed, ..Look::default() }
    }

    /// Splits the time as the kernel has split this thread's since its last look.
    fn runnable(&mut self, time: u64, elapsed: u64) -> Look {
        let now = self.read_counters();
        let before = std::mem::replace(&mut self.counters, now).unwrap_or_default();
        let now = now.unwrap_or_default();
        let (running, queued) =
            (now.running_ns.saturating_sub(before.running_ns), now.delay_ns.saturating_sub(before.delay_ns));
        let share = if queued == 0 { 1.0 } else { running as f64 / (running + queued) as f64 };
        Look { running: (elapsed as f64 * share) as u64, ..self.blank(time, elapsed) }
    }

    fn record_blocked(&mut self, call: Blocked, is_stopped: bool, time: u64, elapsed: u64, sink: &mut Sink) {
        let (mut has_holder, mut recorded_as) = (false, None);
        // A pool's workers are charged to the line that waits for them.
        let may_await_workers =
            call.is_on_futex() && self.is_main() && sink.census.runs_python(self.pid) && sink.family.has_several();
        if sink.settings.is_wall || (may_await_workers && !sink.settings.only_python) {
            let stack = ptrace::memory(self.tid, call.sp, sink.settings.stack_bytes as usize);
            let wait = call.wait(self.pid, self.tid, is_stopped);
            has_holder = wait.holder.is_some();
            let mut look = Look { wait: Some(wait), pc: call.pc, stack, ..self.blank(time, elapsed) };
            look.registers[usize::from(Arch::HOST.stack_pointer())] = call.sp;
            let python = sink.python_stack(self.pid, self.tid);
            look.python = python.map(|frames| sink.number(frames));
            recorded_as = sink.record(look);
        }
        self.sleep = Some(Sleep { call, since: time, owed: 0, has_holder, recorded_as });
    }

    /// Records the time owed to an unchanged wait.
    pub fn settle(&mut self, time: u64, sink: &mut Sink) {
        if let Some(sleep) = self.sleep.as_mut().filter(|sleep| sleep.owed > 0 && sink.settings.is_wall)
            && let Some(tid) = sleep.recorded_as
        {
            sink.catch_up(self.pid, self.tid, time);
            // A lock can change hands while this thread sleeps on.
            let holder = sleep.has_holder.then(|| sleep.call.holder(self.pid, self.tid)).flatten();
            sink.write(Record::Still { time, tid, elapsed: std::mem::take(&mut sleep.owed), holder });
        }
    }

    /// The thread has stopped for us, and every microsecond until its release is the program's loss.
    pub fn on_stop(&mut self, event: Event, time: u64, sink: &mut Sink) {
        let tid = self.tid;
        let owed = match std::mem::take(&mut self.trace) {
            Trace::Asked(owed) => owed,
            Trace::Finishing(remainder, last) => {
                return self.go_on(remainder.advance(tid, event, sink.is_leaving), event, &last, sink);
            }
            Trace::Free => return release(tid, event),
        };
        let mut look = self.runnable(time, owed);
        let raw = match ptrace::registers(tid) {
            Ok(raw) => raw,
            Err(error) => {
                release(tid, event);
                if error.kind() == io::ErrorKind::Unsupported {
                    sink.disturbed(Disturbance::ThirtyTwoBit);
                }
                return sink.unseen(look, false);
            }
        };
        let registers = ptrace::for_unwinding(&raw);
        let sp = registers.general[usize::from(Arch::HOST.stack_pointer())];
        (look.pc, look.registers) = (registers.pc, registers.general);
        look.stack = ptrace::memory(tid, sp, sink.settings.stack_bytes as usize);
        let python = sink.python_stack(self.pid, tid);
        self.go_on(repair::interrupted_call(tid, &raw, event), event, &look, sink);
        look.python = python.map(|frames| sink.number(frames));
        if let Trace::Finishing(_, last) = &mut self.trace {
            last.python.clone_from(&look.python);
        }
        sink.record(look);
    }

    /// Has its stack read again at the next look, even if it has not moved.
    pub fn forget_wait(&mut self, time: u64, sink: &mut Sink) {
        self.settle(time, sink);
        self.sleep = None;
    }

    fn go_on(&mut self, outcome: Outcome, event: Event, look: &Look, sink: &mut Sink) {
        match outcome {
            Outcome::Finishing(remainder) => self.trace = Trace::Finishing(remainder, look.clone().into()),
            Outcome::Intact => release(self.tid, event),
            Outcome::Shortened(call) => {
                release(self.tid, event);
                sink.disturbed(Disturbance::Shortened { call: repair::name_of(call), was_unfinished: sink.is_leaving });
            }
        }
    }
}

pub fn release(tid: u32, event: Event) {
    let _ = ptrace::send(tid, Request::Detach(if let Event::Signalled(signal) = event { signal } else { 0 }));
}
