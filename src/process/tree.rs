//! A process's descendants, as `/proc` shows them, or the system's list where there is none.

use std::path::PathBuf;

use procfs_core::process::{Stat, StatFlags, Status};
use rustix::param::clock_ticks_per_second;
use rustix::process::{Pid, Signal};

use super::machine::parse;
use super::threads::numbered_entries;

pub struct Member {
    pub pid: u32,
    pub parent: u32,
    pub session: u32,
    pub is_zombie: bool,
    threads: i64,
    /// It was forked, and has started no program since.
    pub is_fork: bool,
    /// With the children that it has waited for.
    pub user_s: f64,
    pub system_s: f64,
    /// Of both kinds, without its children.
    own_s: f64,
    pub page_faults: u64,
}

impl Member {
    /// /proc counts in steps of 10 ms. This adds what the process's own clock has beyond them.
    pub fn exact_user_s(&self) -> f64 {
        let (mut clock, mut now) = (0, libc::timespec { tv_sec: 0, tv_nsec: 0 });
        // SAFETY: each call writes only to the local that it is given.
        #[cfg(target_os = "linux")]
        unsafe {
            if libc::clock_getcpuclockid(self.pid as libc::pid_t, &mut clock) == 0 {
                libc::clock_gettime(clock, &mut now);
            }
        }
        self.user_s + (now.tv_sec as f64 + now.tv_nsec as f64 / 1e9 - self.own_s).max(0.0)
    }

    /// A main thread that has left before the others is a zombie too.
    pub fn has_ended(&self) -> bool {
        self.is_zombie && self.threads <= 1
    }
}

pub fn descendants(root: u32) -> Vec<Member> {
    descendants_except(root, None)
}

/// Without the child `branch` and all below it.
pub fn descendants_except(root: u32, branch: Option<u32>) -> Vec<Member> {
    #[cfg(target_os = "linux")]
    let mut others: Vec<Member> = numbered_entries("/proc").into_iter().filter_map(member).collect();
    #[cfg(not(target_os = "linux"))]
    let mut others = listed(sysinfo::ProcessesToUpdate::All);
    others.retain(|member| Some(member.pid) != branch);
    let mut found: Vec<Member> = others.extract_if(.., |member| member.parent == root).collect();
    let mut next = 0;
    while let Some(parent) = found.get(next).map(|member| member.pid) {
        found.extend(others.extract_if(.., |member| member.parent == parent));
        next += 1;
    }
    found
}

/// Whether a thread runs or is ready to, or only waits for the disk or a tracer.
pub fn is_active(thread: u32) -> bool {
    parse(format!("/proc/{thread}/stat")).is_some_and(|stat: Stat| matches!(stat.state, 'R' | 'D' | 't'))
}

#[cfg(not(target_os = "linux"))]
fn listed(which: sysinfo::ProcessesToUpdate<'_>) -> Vec<Member> {
    let mut system = sysinfo::System::new();
    system.refresh_processes_specifics(which, true, sysinfo::ProcessRefreshKind::nothing().with_cpu().with_memory());
    let member = |process: &sysinfo::Process| {
        let own_s = process.accumulated_cpu_time() as f64 / 1e3;
        Some(Member {
            pid: process.pid().as_u32(),
            parent: process.parent()?.as_u32(),
            session: process.session_id().map_or(0, sysinfo::Pid::as_u32),
            is_zombie: process.status() == sysinfo::ProcessStatus::Zombie,
            threads: 1,
            is_fork: false,
            user_s: own_s,
            system_s: 0.0,
            own_s,
            page_faults: process.memory() / rustix::param::page_size() as u64,
        })
    };
    system.processes().values().filter_map(member).collect()
}

#[cfg(not(target_os = "linux"))]
pub fn member(pid: u32) -> Option<Member> {
    listed(sysinfo::ProcessesToUpdate::Some(&[sysinfo::Pid::from_u32(pid)])).pop()
}

#[cfg(target_os = "linux")]
pub fn member(pid: u32) -> Option<Member> {
    let stat: Stat = parse(format!("/proc/{pid}/stat"))?;
    let seconds = |own: u64, children: i64| (own as f64 + children as f64) / clock_ticks_per_second() as f64;
    Some(Member {
        pid,
        parent: stat.ppid as u32,
        // It is -1 while the process is being removed.
        session: stat.session.try_into().ok()?,
        is_zombie: stat.state == 'Z',
        threads: stat.num_threads,
        is_fork: stat.flags & StatFlags::PF_FORKNOEXEC.bits() != 0,
        page_faults: stat.minflt + stat.majflt,
        own_s: seconds(stat.utime + stat.stime, 0),
        user_s: seconds(stat.utime, stat.cutime),
        system_s: seconds(stat.stime, stat.cstime),
    })
}

pub fn status(id: u32) -> Option<Status> {
    parse(format!("/proc/{id}/status"))
}

/// `None` also if this user may not look into it.
pub fn program(id: u32) -> Option<PathBuf> {
    std::fs::read_link(format!("/proc/{id}/exe")).ok()
}

/// It has gone, or only waits for its parent.
pub fn has_ended(pid: u32) -> bool {
    member(pid).is_none_or(|it| it.has_ended())
}

pub fn signal(pid: u32, signal: Signal) {
    if let Some(pid) = Pid::from_raw(pid as i32) {
        let _ = rustix::process::kill_process(pid, signal);
    }
}

pub fn signal_group(leader: u32, signal: Signal) {
    if let Some(leader) = Pid::from_raw(leader as i32) {
        let _ = rustix::process::kill_process_group(leader, signal);
    }
}
