//! The supervisor's job for a command: follow it to its end, or end it, and leave nothing behind.

use std::fs::{DirEntry, File};
use std::io::{self, Write};
use std::ops::Range;
use std::os::unix::process::ExitStatusExt;
use std::path::Path;
use std::process::ChildStdin;
use std::sync::mpsc::Receiver;
use std::time::{Duration, Instant};

use rustix::process::Signal;

use super::events::{ATTACH_LIMIT, Channel, Event, FLUSH_LIMIT};
use super::load_end::{self, LoadEnd};
use super::observer::Attached;
use super::plan::{Load, Plan};
use super::readiness::Start;
use super::reaper::{self, Reaped};
use super::threads::own_cpu_time;
use super::{machine, tree};
use crate::model::execution::{Ending, Execution, Usage};

/// From a cancel or a time-out to SIGKILL. Users are promised that nothing is left after 3 s.
const ABORT_GRACE: Duration = Duration::from_millis(1600);
/// How long profilers inside the program have to notice a planned end, and to save.
const FAREWELL: Range<Duration> = Duration::from_millis(100)..Duration::from_secs(5);
/// To list the machine's sockets takes milliseconds, and a server that is starting needs the cores.
const REST_FACTOR: u32 = 6;

#[derive(Default)]
pub struct State {
    pub cancelled: bool,
    workload_ended: Option<Instant>,
    no_children_left: bool,
    pub observer_ready: Option<bool>,
    pub observer_succeeded: Option<bool>,
    observer_cpu_s: f64,
    has_printed: bool,
    pub load_end: Option<LoadEnd>,
}

pub struct Watch<'a> {
    pub plan: &'a Plan,
    events: Receiver<Event>,
    pub execution: Execution,
    pub started: Instant,
    pub busy_before: f64,
    pub observer: Option<Attached>,
    pub state: State,
}

impl<'a> Watch<'a> {
    /// Starts the observer on `pid` and the `others`, and from then on collects each child that ends.
    pub fn start(plan: &'a Plan, (sender, events): Channel, pid: u32, others: &[u32]) -> io::Result<Self> {
        let (ready, targets) = (sender.clone(), [&[pid], others].concat());
        let notify = move |is_ready| drop(ready.send(Event::ObserverReady(is_ready)));
        let observer = plan.observer.as_ref().map(|it| Attached::start(it, &targets, notify)).transpose()?;
        std::thread::spawn(move || {
            std::iter::from_fn(reaper::next).for_each(|reaped| _ = sender.send(Event::Reaped(reaped)));
            let _ = sender.send(Event::NoChildrenLeft);
        });
        let (execution, state) = (Execution { pid, ..Execution::default() }, State::default());
        Ok(Self { plan, events, execution, started: Instant::now(), busy_before: 0.0, observer, state })
    }

    /// False if it fails, or a cancel comes first.
    pub fn wait_for_observer(&mut self) -> bool {
        self.wait_until(self.started + ATTACH_LIMIT, |state| state.cancelled || state.observer_ready.is_some());
        !self.state.cancelled && self.state.observer_ready == Some(true)
    }

    /// Unless a cancel comes first.
    pub fn rest(&mut self, time: Duration) {
        self.wait_until(Instant::now() + time, |state| state.cancelled);
    }

    /// Handles events until `done` holds or `deadline` passes, and says whether it held.
    pub fn wait_until(&mut self, deadline: Instant, done: impl Fn(&State) -> bool) -> bool {
        while !done(&self.state) {
            match self.events.recv_timeout(deadline.saturating_duration_since(Instant::now())) {
                Ok(Event::Reaped(reaped)) => self.note(&reaped),
                Ok(Event::NoChildrenLeft) => self.state.no_children_left = true,
                Ok(Event::ObserverReady(ready)) => self.state.observer_ready = Some(ready),
                Ok(Event::Printed) => self.state.has_printed = true,
                Ok(Event::LoadEnded(end)) => self.state.load_end = Some(end),
                Ok(Event::Cancel) => self.state.cancelled = true,
                Err(_) => return false,
            }
        }
        true
    }

    fn note(&mut self, reaped: &Reaped) {
        if self.is_observer(reaped.pid) {
            self.state.observer_succeeded = Some(reaped.status.success());
            self.state.observer_cpu_s = reaped.usage.cpu_s();
            return;
        }
        reaper::add(&mut self.execution.usage, &reaped.usage);
        if reaped.pid == self.execution.pid {
            (self.execution.exit_code, self.execution.signal) = (reaped.status.code(), reaped.status.signal());
            self.state.workload_ended = Some(reaped.at);
            let Usage { first_thread_s, queued_s, .. } = reaped.usage;
            self.execution.usage = Usage { first_thread_s, queued_s, ..self.execution.usage };
        }
    }

    fn is_observer(&self, pid: u32) -> bool {
        self.observer.as_ref().is_some_and(|observer| observer.pid == pid)
    }

    /// The workload's processes. A perf that is a wrapper script has descendants of its own.
    fn members(&self) -> Vec<tree::Member> {
        tree::descendants_except(std::process::id(), self.observer.as_ref().map(|observer| observer.pid))
    }

    /// Lets a held workload go once the observer records. False if it must not start.
    pub fn release(&mut self, hold: Option<ChildStdin>) -> bool {
        let Some(mut hold) = hold else { return true };
        if !self.wait_for_observer() {
            return false;
        }
        self.busy_before = machine::busy_cpu_s();
        self.started = Instant::now();
        serde_json::to_vec(&self.plan.launch).is_ok_and(|launch| hold.write_all(&launch).is_ok())
    }

    fn used_so_far(&self) -> Usage {
        let mut used = Usage { wall_s: self.started.elapsed().as_secs_f64(), ..self.execution.usage };
        for member in if self.state.no_children_left { Vec::new() } else { self.members() } {
            used.user_s += member.exact_user_s();
            used.system_s += member.system_s;
        }
        used
    }

    /// Returns what was used before the profiler began.
    fn follow(&mut self) -> Usage {
        let started = self.started;
        let after = |seconds: f64| started + Duration::from_secs_f64(seconds);
        let planned = self.plan.duration_s.filter(|&duration| duration <= self.plan.timeout_s);
        let deadline = after(planned.unwrap_or(self.plan.timeout_s));
        let over = |state: &State| {
            state.cancelled || state.workload_ended.is_some() || state.observer_succeeded == Some(false)
        };
        let mut skipped = Usage::default();
        if let Some(delay) = self.plan.delay_s() {
            self.wait_until(after(delay).min(deadline), over);
            self.observer.iter_mut().for_each(|observer| observer.send("enable"));
            skipped = self.used_so_far();
        }
        self.wait_until(deadline, over);
        // A server that put itself in the background runs on until its planned end.
        let mut in_background = planned.is_some() && self.execution.exit_code == Some(0);
        while in_background && !self.state.cancelled && Instant::now() < deadline {
            in_background = !self.members().is_empty();
            if in_background {
                self.state.workload_ended = None;
                self.wait_until(deadline.min(Instant::now() + Duration::from_millis(100)), |state| state.cancelled);
            } else {
                self.state.workload_ended.get_or_insert_with(Instant::now);
            }
        }
        skipped
    }

    /// False if the deadline or the run's end comes first. A server may have put itself in the background.
    fn serve_until(&mut self, deadline: Option<Instant>, step: Duration, done: impl Fn(&State) -> bool) -> bool {
        loop {
            let has_left = self.state.workload_ended.is_some();
            let is_gone = has_left && (self.execution.exit_code != Some(0) || self.members().is_empty());
            if is_gone || self.state.cancelled || self.state.observer_succeeded == Some(false) {
                return false;
            }
            let (spent, is_done) = (own_cpu_time(), done(&self.state));
            if is_done || deadline.is_some_and(|deadline| Instant::now() >= deadline) {
                return is_done;
            }
            self.wait_until(Instant::now() + step.max((own_cpu_time() - spent) * REST_FACTOR), |state| {
                state.cancelled || state.load_end.is_some() || state.workload_ended.is_some() != has_left
            });
        }
    }

    /// A server may listen before its workers have loaded their code. False if it ends meanwhile.
    fn let_it_start(&mut self, limit: Instant) -> bool {
        let (limit, mut start) = (limit.min(Instant::now() + Start::LONGEST), Start::default());
        while Instant::now() < limit && !start.is_over(&self.members()) {
            let due = Instant::now() + Start::STEP;
            if !self.serve_until(None, Start::STEP, |_| Instant::now() >= due) {
                return false;
            }
        }
        true
    }

    /// As [`Self::follow`], for a server.
    fn serve(&mut self, load: &Load) -> Usage {
        let (limit, step) = (self.started + Duration::from_secs_f64(load.ready_within_s), Duration::from_millis(5));
        let is_ready = self.serve_until(Some(limit), step, |state| load.may_start(state.has_printed));
        let is_ready = is_ready && self.let_it_start(limit);
        self.execution.was_ready = Some(is_ready);
        let mut skipped = self.used_so_far();
        if is_ready {
            load.ask_for();
            if let Some(delay) = self.plan.delay_s().filter(|&delay| delay > 0.0) {
                self.serve_until(Some(Instant::now() + Duration::from_secs_f64(delay)), step, |state| {
                    state.load_end.is_some()
                });
                skipped = self.used_so_far();
            }
            self.observer.iter_mut().for_each(|observer| observer.send("enable"));
            self.serve_until(None, Duration::from_millis(100), |state| state.load_end.is_some());
            load.note_end();
        }
        self.note_background();
        skipped
    }

    /// A server that put itself in the background has not ended with its command.
    fn note_background(&mut self) {
        if self.execution.exit_code == Some(0) {
            self.state.workload_ended = self.members().iter().all(tree::Member::has_ended).then(Instant::now);
        }
    }

    fn ends_with_its_load(&mut self) -> bool {
        let Some(end) = self.state.load_end else { return false };
        while !self.state.cancelled && self.state.workload_ended.is_none() && end.may_end_too(&self.members()) {
            self.rest(load_end::STEP);
            self.note_background();
        }
        if self.execution.status().is_none() && tree::has_ended(self.execution.pid) {
            self.wait_until(Instant::now() + load_end::GRACE, |state| state.workload_ended.is_some());
        }
        self.note_background();
        self.state.workload_ended.is_some()
    }

    pub fn run(&mut self) {
        let (plan, started) = (self.plan, self.started);
        let skipped = if let Some(load) = &plan.load { self.serve(load) } else { self.follow() };
        let is_planned =
            self.state.load_end.is_some() || plan.duration_s.is_some_and(|duration| duration <= plan.timeout_s);
        self.execution.ending = match self.state.workload_ended {
            _ if self.state.cancelled => Ending::Cancelled,
            Some(_) => Ending::Exited,
            None if self.state.observer_succeeded == Some(false) => Ending::Abandoned,
            None if is_planned => Ending::Planned,
            None => Ending::TimedOut,
        };
        self.observer.iter_mut().for_each(Attached::stop);
        let wall_s = self.state.workload_ended.unwrap_or_else(Instant::now).duration_since(started).as_secs_f64();
        // The usual case, in which nothing is left, then needs no scan of /proc.
        self.wait_until(Instant::now() + Duration::from_millis(2), |state| state.no_children_left);
        let mut used = self.used_so_far();
        self.execution.usage.wall_s = wall_s;
        self.execution.others_cpu_s = machine::busy_cpu_s() - self.busy_before - used.cpu_s();
        if self.execution.ending == Ending::Planned && self.ends_with_its_load() {
            // It may have left /proc while its use was read.
            (self.execution.ending, used) = (Ending::Exited, self.used_so_far());
        }
        self.execution.window = Usage {
            wall_s: (wall_s - skipped.wall_s).max(0.0),
            user_s: (used.user_s - skipped.user_s).max(0.0),
            system_s: (used.system_s - skipped.system_s).max(0.0),
            ..used
        };
    }

    fn signal_workload(&self, signal: Signal) -> usize {
        let members = self.members();
        members.iter().for_each(|member| tree::signal(member.pid, signal));
        if members.is_empty() && self.execution.status().is_none() {
            // Without /proc, the process group is all that we can reach.
            tree::signal_group(self.execution.pid, signal);
        }
        members.iter().filter(|member| !member.is_zombie).count()
    }

    fn let_profilers_save(&mut self, folder: &Path) {
        let (began, _) = (Instant::now(), File::create(folder.join("ending")));
        let is_unsaved = |entry: DirEntry| entry.file_name().to_string_lossy().starts_with("unsaved");
        let is_saving = || folder.read_dir().is_ok_and(|entries| entries.flatten().any(is_unsaved));
        while began.elapsed() < FAREWELL.start || (began.elapsed() < FAREWELL.end && is_saving()) {
            if self.wait_until(Instant::now() + Duration::from_millis(10), |state| {
                state.cancelled || state.no_children_left
            }) {
                break;
            }
        }
    }

    /// Gentle signals first, as SIGKILL leaves a profiler no time to write its capture.
    fn end_workload(&mut self) {
        let began = Instant::now();
        let patient = matches!(self.execution.ending, Ending::Planned | Ending::Exited);
        let grace = if patient { Duration::from_secs_f64(self.plan.grace_s) } else { ABORT_GRACE };
        let alive = self.signal_workload(Signal::TERM);
        if self.execution.ending == Ending::Exited {
            self.execution.leftovers = alive;
        }
        self.signal_workload(Signal::CONT);
        let interrupted = |state: &State| state.no_children_left || (patient && state.cancelled);
        if !self.wait_until(began + (grace / 2).min(Duration::from_secs(5)), interrupted) {
            // Fatal, hardly ever handled, and one on which Valgrind still writes its results.
            self.signal_workload(Signal::VTALARM);
            self.wait_until(began + grace, interrupted);
        }
    }

    pub fn finish(mut self) -> Execution {
        if let Some(folder) = self.plan.farewell_folder.as_ref().filter(|_| self.execution.ending == Ending::Planned) {
            self.let_profilers_save(folder);
        }
        if !self.state.no_children_left {
            self.end_workload();
        }
        let began = Instant::now();
        let hurried = matches!(self.execution.ending, Ending::TimedOut | Ending::NotStarted);
        while !self.state.no_children_left && began.elapsed() < FLUSH_LIMIT + Duration::from_secs(1) {
            self.signal_workload(Signal::KILL);
            let limit = if hurried || self.state.cancelled { Duration::from_millis(700) } else { FLUSH_LIMIT };
            if let Some(observer) = self.observer.as_ref().filter(|_| began.elapsed() > limit) {
                tree::signal_group(observer.pid, Signal::KILL);
            }
            self.wait_until(Instant::now() + Duration::from_millis(20), |state| state.no_children_left);
        }
        self.conclude()
    }

    /// Once the observer has ended.
    pub fn conclude(mut self) -> Execution {
        if self.state.cancelled {
            self.execution.ending = Ending::Cancelled;
        }
        self.execution.others_cpu_s = (self.execution.others_cpu_s - self.state.observer_cpu_s).max(0.0);
        let worked = self.state.observer_ready == Some(true) && self.state.observer_succeeded == Some(true);
        if let Some(observer) = self.observer {
            observer.report(worked, &mut self.execution);
        }
        self.execution
    }
}
