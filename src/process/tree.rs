//! A process's descendants, as `/proc` shows them.

use std::fs;

use rustix::process::{Pid, Signal};

pub struct Member {
    pub pid: u32,
    pub parent: u32,
    pub session: u32,
    pub is_zombie: bool,
    threads: u32,
    /// It was forked, and has started no program since.
    pub is_fork: bool,
    /// With the children that it has waited for.
    pub user_s: f64,
    pub system_s: f64,
    /// Of both kinds, without its children.
    own_s: f64,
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
    let pids = fs::read_dir("/proc").into_iter().flatten().flatten();
    let mut others: Vec<Member> = pids.filter_map(|entry| member(entry.file_name().to_str()?.parse().ok()?)).collect();
    let mut found: Vec<Member> = others.extract_if(.., |member| member.parent == root).collect();
    let mut next = 0;
    while let Some(parent) = found.get(next).map(|member| member.pid) {
        found.extend(others.extract_if(.., |member| member.parent == parent));
        next += 1;
    }
    found
}

/// The name in brackets may hold anything, so fields count from its end.
fn stat_after_name(id: u32) -> Option<String> {
    let mut stat = fs::read(format!("/proc/{id}/stat")).ok()?;
    String::from_utf8(stat.split_off(memchr::memrchr(b')', &stat)? + 1)).ok()
}

/// Whether a thread runs or is ready to, or only waits for the disk or a tracer.
pub fn is_active(thread: u32) -> bool {
    stat_after_name(thread).is_some_and(|stat| stat.trim_start().starts_with(['R', 'D', 't']))
}

pub fn member(pid: u32) -> Option<Member> {
    const FORKED_WITHOUT_EXEC: u64 = 0x40;
    let stat = stat_after_name(pid)?;
    let fields: Vec<&str> = stat.split_whitespace().collect();
    let ticks = |index: usize| fields.get(index)?.parse::<f64>().ok();
    let per_second = rustix::param::clock_ticks_per_second() as f64;
    Some(Member {
        pid,
        parent: fields.get(1)?.parse().ok()?,
        session: fields.get(3)?.parse().ok()?,
        is_zombie: fields[0] == "Z",
        threads: fields.get(17)?.parse().ok()?,
        is_fork: fields.get(6)?.parse::<u64>().ok()? & FORKED_WITHOUT_EXEC != 0,
        own_s: (ticks(11)? + ticks(12)?) / per_second,
        user_s: (ticks(11)? + ticks(13)?) / per_second,
        system_s: (ticks(12)? + ticks(14)?) / per_second,
    })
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
