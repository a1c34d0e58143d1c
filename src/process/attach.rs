//! The supervisor's job for a process that is already running: watch it for a while, and never signal it.

use std::io;
use std::time::{Duration, Instant};

use rustix::process::Signal;

use super::events::{self, FLUSH_LIMIT};
use super::plan::Plan;
use super::watch::{State, Watch};
use super::{load_end, machine, tree};
use crate::model::execution::{Ending, Execution, Usage};

pub(super) fn watch(plan: &Plan, pid: u32) -> io::Result<Execution> {
    // perf follows the children that start later, and must be told of those that exist.
    let children: Vec<u32> = family(pid).iter().map(|member| member.pid).filter(|&it| it != pid).collect();
    let mut watch = Watch::start(plan, events::channel()?, pid, &children)?;
    if watch.observer.is_none() || watch.wait_for_observer() {
        measure(&mut watch);
    }
    let observer_left = watch.state.observer_succeeded.map(|_| Instant::now());
    if let Some(observer) = &mut watch.observer {
        observer.stop();
        let (group, limit) = (observer.pid, if watch.state.cancelled { Duration::from_secs(1) } else { FLUSH_LIMIT });
        if !watch.wait_until(Instant::now() + limit, |state| state.observer_succeeded.is_some()) {
            tree::signal_group(group, Signal::KILL);
        }
    }
    if watch.execution.ending == Ending::Planned && is_ending(&mut watch, observer_left) {
        watch.execution.ending = Ending::Gone;
    }
    Ok(watch.conclude())
}

/// The process, first, and those of its descendants that this user may look into.
fn family(pid: u32) -> Vec<tree::Member> {
    let own_program = tree::program(std::process::id());
    let is_open = |member: &tree::Member| tree::program(member.pid).is_some_and(|it| Some(it) != own_program);
    tree::member(pid).into_iter().chain(tree::descendants(pid).into_iter().filter(is_open)).collect()
}

/// False if the process ended first. `last_seen` is kept up, as a process that has gone cannot be asked.
fn follow(watch: &mut Watch, until: Instant, last_seen: &mut Option<tree::Member>) -> bool {
    let is_over = |state: &State| state.cancelled || state.load_end.is_some() || state.observer_succeeded.is_some();
    loop {
        let is_over = watch.wait_until(until.min(Instant::now() + Duration::from_millis(50)), is_over);
        let Some(member) = tree::member(watch.execution.pid) else { return false };
        let has_ended = last_seen.insert(member).has_ended();
        if has_ended || is_over || Instant::now() >= until {
            return !has_ended;
        }
    }
}

/// Its load, and a perf that leaves with its last thread, may each be seen to end before it is.
fn is_ending(watch: &mut Watch, observer_left: Option<Instant>) -> bool {
    let pid = watch.execution.pid;
    let may_end = |state: &State| {
        observer_left.is_some_and(|at| at.elapsed() < load_end::GRACE)
            || state.load_end.is_some_and(|end| end.may_end_too(&family(pid)))
    };
    while !watch.state.cancelled && !tree::has_ended(pid) && may_end(&watch.state) {
        watch.rest(load_end::STEP);
    }
    (observer_left.is_some() || watch.state.load_end.is_some()) && tree::has_ended(pid)
}

fn measure(watch: &mut Watch) {
    let (plan, pid, attached) = (watch.plan, watch.execution.pid, Instant::now());
    if let Some(load) = &plan.load {
        let has_time = || attached.elapsed().as_secs_f64() < load.ready_within_s;
        while !load.may_start(false) && has_time() && !tree::has_ended(pid) && !watch.state.cancelled {
            watch.rest(Duration::from_millis(20));
        }
        let failure = if tree::has_ended(pid) { Ending::Gone } else { Ending::TimedOut };
        if !*watch.execution.was_ready.insert(load.may_start(false)) {
            return watch.execution.ending = failure;
        }
        load.ask_for();
    }
    let (mut last_seen, started) = (None, Instant::now());
    let after = |seconds: f64| started + Duration::from_secs_f64(seconds);
    if let Some(delay) = plan.delay_s() {
        follow(watch, after(delay), &mut last_seen);
        watch.observer.iter_mut().for_each(|observer| observer.send("enable"));
    }
    let (before, busy_before, opened) = (family(pid), machine::busy_cpu_s(), Instant::now());
    // The load has a limit of its own.
    let seconds = if plan.load.is_some() { u32::MAX.into() } else { plan.duration_s.unwrap_or(plan.timeout_s) };
    let is_alive = follow(watch, after(seconds), &mut last_seen);
    plan.load.iter().for_each(|load| load.note_end());
    let wall_s = opened.elapsed().as_secs_f64();
    let now = if is_alive { family(pid) } else { Vec::from_iter(last_seen) };
    let gain =
        |of: fn(&tree::Member) -> f64| (now.iter().map(of).sum::<f64>() - before.iter().map(of).sum::<f64>()).max(0.0);
    let execution = &mut watch.execution;
    execution.ending = if is_alive { Ending::Planned } else { Ending::Gone };
    execution.window =
        Usage { wall_s, user_s: gain(|it| it.user_s), system_s: gain(|it| it.system_s), ..Usage::default() };
    execution.usage = Usage { wall_s: wall_s + (opened - started).as_secs_f64(), ..execution.window };
    execution.others_cpu_s = machine::busy_cpu_s() - busy_before - execution.window.cpu_s();
}
