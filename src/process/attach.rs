//! The supervisor's job for a process that is already running: watch it for a while, and never signal it.

use std::sync::mpsc::{self, Receiver};
use std::time::{Duration, Instant};
use std::{io, thread};

use rustix::process::Signal;

use super::events::{ATTACH_LIMIT, Event, FLUSH_LIMIT, listen_for_cancel};
use super::load_end::{self, LoadEnd};
use super::observer::Attached;
use super::plan::Plan;
use super::{machine, reaper, tree};
use crate::model::execution::{Ending, Execution, Usage};

pub(super) fn watch(plan: &Plan, pid: u32) -> io::Result<Execution> {
    let (sender, events) = mpsc::channel();
    listen_for_cancel(&sender)?;
    let ready = sender.clone();
    let notify = move |is_ready| drop(ready.send(Event::ObserverReady(is_ready)));
    // perf follows the children that start later, and must be told of those that exist.
    let targets: Vec<u32> = family(pid).iter().map(|member| member.pid).collect();
    let mut observer = plan.observer.as_ref().map(|it| Attached::start(it, &targets, notify)).transpose()?;
    thread::spawn(move || reaper::next().map(|reaped| sender.send(Event::Reaped(reaped)).is_ok()));

    let mut watch = Watch { pid, events, is_cancelled: false, load_end: None, is_ready: None, observer_end: None };
    if observer.is_some() {
        watch.wait(ATTACH_LIMIT, |watch| watch.is_cancelled || watch.is_ready.is_some());
    }
    let mut execution = Execution { pid, ..Execution::default() };
    if observer.is_none() || watch.is_ready == Some(true) {
        watch.measure(plan, observer.as_mut(), &mut execution);
    }
    let observer_left = watch.observer_end.map(|_| Instant::now());
    if let Some(mut observer) = observer {
        observer.stop();
        let limit = if watch.is_cancelled { Duration::from_secs(1) } else { FLUSH_LIMIT };
        watch.wait(limit, |watch| watch.observer_end.is_some());
        if watch.observer_end.is_none() {
            tree::signal_group(observer.pid, Signal::KILL);
        }
        let (succeeded, cpu_s) = watch.observer_end.unwrap_or_default();
        execution.others_cpu_s = (execution.others_cpu_s - cpu_s).max(0.0);
        observer.report(succeeded && watch.is_ready == Some(true), &mut execution);
    }
    if execution.ending == Ending::Planned && watch.is_ending(observer_left) {
        execution.ending = Ending::Gone;
    }
    if watch.is_cancelled {
        execution.ending = Ending::Cancelled;
    }
    Ok(execution)
}

/// The process, first, and those of its descendants that this user may look into.
fn family(pid: u32) -> Vec<tree::Member> {
    let own_program = std::fs::read_link("/proc/self/exe").ok();
    let is_open = |member: &tree::Member| {
        std::fs::read_link(format!("/proc/{}/exe", member.pid)).is_ok_and(|program| Some(program) != own_program)
    };
    tree::member(pid).into_iter().chain(tree::descendants(pid).into_iter().filter(is_open)).collect()
}

struct Watch {
    pid: u32,
    events: Receiver<Event>,
    is_cancelled: bool,
    load_end: Option<LoadEnd>,
    is_ready: Option<bool>,
    /// Whether it succeeded, and its CPU time.
    observer_end: Option<(bool, f64)>,
}

impl Watch {
    fn wait(&mut self, limit: Duration, done: impl Fn(&Self) -> bool) {
        let deadline = Instant::now() + limit;
        while !done(self) {
            match self.events.recv_timeout(deadline.saturating_duration_since(Instant::now())) {
                Ok(Event::Reaped(reaped)) => self.observer_end = Some((reaped.status.success(), reaped.usage.cpu_s())),
                Ok(Event::ObserverReady(is_ready)) => self.is_ready = Some(is_ready),
                Ok(Event::Cancel) => self.is_cancelled = true,
                Ok(Event::LoadEnded(end)) => self.load_end = Some(end),
                Ok(Event::NoChildrenLeft | Event::Printed) => {}
                Err(_) => return,
            }
        }
    }

    /// False if the process ended first. `last_seen` is kept up, as a process that has gone cannot be asked.
    fn follow(&mut self, until: Instant, last_seen: &mut Option<tree::Member>) -> bool {
        let is_over = |watch: &Self| watch.is_cancelled || watch.load_end.is_some() || watch.observer_end.is_some();
        loop {
            self.wait(until.saturating_duration_since(Instant::now()).min(Duration::from_millis(50)), is_over);
            let Some(member) = tree::member(self.pid) else { return false };
            let has_ended = member.has_ended();
            *last_seen = Some(member);
            if has_ended || is_over(self) || Instant::now() >= until {
                return !has_ended;
            }
        }
    }

    /// Its load, and a perf that leaves with its last thread, may each be seen to end before it is.
    fn is_ending(&mut self, observer_left: Option<Instant>) -> bool {
        let may_end = |watch: &Self| {
            observer_left.is_some_and(|at| at.elapsed() < load_end::GRACE)
                || watch.load_end.is_some_and(|end| end.may_end_too(&family(watch.pid)))
        };
        while !self.is_cancelled && !tree::has_ended(self.pid) && may_end(self) {
            self.wait(load_end::STEP, |watch| watch.is_cancelled);
        }
        (observer_left.is_some() || self.load_end.is_some()) && tree::has_ended(self.pid)
    }

    fn measure(&mut self, plan: &Plan, observer: Option<&mut Attached>, execution: &mut Execution) {
        let (mut last_seen, attached) = (None, Instant::now());
        if let Some(load) = &plan.load {
            let has_time = || attached.elapsed().as_secs_f64() < load.ready_within_s;
            let is_alive = || !tree::has_ended(execution.pid);
            while !load.may_start(false) && has_time() && is_alive() && !self.is_cancelled {
                self.wait(Duration::from_millis(20), |watch| watch.is_cancelled);
            }
            let failure = if is_alive() { Ending::TimedOut } else { Ending::Gone };
            if !*execution.was_ready.insert(load.may_start(false)) {
                return execution.ending = failure;
            }
            load.ask_for();
        }
        let started = Instant::now();
        let after = |seconds: f64| started + Duration::from_secs_f64(seconds);
        if let Some(delay) = plan.delay_s() {
            self.follow(after(delay), &mut last_seen);
            observer.into_iter().for_each(|observer| observer.send("enable"));
        }
        let (before, busy_before, opened) = (family(self.pid), machine::busy_cpu_s(), Instant::now());
        // The load has a limit of its own.
        let seconds = if plan.load.is_some() { u32::MAX.into() } else { plan.duration_s.unwrap_or(plan.timeout_s) };
        let is_alive = self.follow(after(seconds), &mut last_seen);
        plan.load.iter().for_each(|load| load.note_end());
        let wall_s = opened.elapsed().as_secs_f64();
        let now = if is_alive { family(self.pid) } else { Vec::from_iter(last_seen) };
        let gain = |of: fn(&tree::Member) -> f64| {
            (now.iter().map(of).sum::<f64>() - before.iter().map(of).sum::<f64>()).max(0.0)
        };
        execution.ending = if is_alive { Ending::Planned } else { Ending::Gone };
        execution.window =
            Usage { wall_s, user_s: gain(|it| it.user_s), system_s: gain(|it| it.system_s), ..Usage::default() };
        execution.usage = Usage { wall_s: wall_s + (opened - started).as_secs_f64(), ..execution.window };
        execution.others_cpu_s = (machine::busy_cpu_s() - busy_before - execution.window.cpu_s()).max(0.0);
    }
}
