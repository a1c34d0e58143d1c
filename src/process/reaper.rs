//! Collects every child that ends, with its resource use.

use std::io;
use std::os::unix::process::ExitStatusExt;
use std::process::ExitStatus;
use std::time::Instant;

use procfs_core::process::{Io, Schedstat};
use rustix::io::{Errno, retry_on_intr};

use super::machine::parse;
use crate::model::execution::{Transfers, Usage};

pub struct Reaped {
    pub pid: u32,
    pub status: ExitStatus,
    /// With the descendants that it waited for.
    pub usage: Usage,
    pub at: Instant,
}

/// Blocks until a child ends. `None` means that there are none left.
pub fn next() -> Option<Reaped> {
    let pid = retry_on_intr(next_ended).ok()?;
    let at = Instant::now();
    let scheduled = parse(format!("/proc/{pid}/schedstat"));
    let [on_cpu, queued] = scheduled.map_or([0; 2], |it: Schedstat| [it.sum_exec_runtime, it.run_delay]);
    // Only root may read an ended process's counts, but they are added to ours as it is collected.
    let before = own_transfers();
    let (pid, status, used) = collect(pid).ok()?;
    let after = own_transfers();
    let [read, written, reads, writes] = std::array::from_fn(|index| after[index].saturating_sub(before[index]));
    let seconds = |time: libc::timeval| time.tv_sec as f64 + time.tv_usec as f64 / 1e6;
    let rss_unit = if cfg!(target_os = "macos") { 1 } else { 1024 };
    let usage = Usage {
        wall_s: 0.0,
        user_s: seconds(used.ru_utime),
        system_s: seconds(used.ru_stime),
        peak_rss_bytes: used.ru_maxrss as u64 * rss_unit,
        minor_faults: used.ru_minflt as u64,
        major_faults: used.ru_majflt as u64,
        voluntary_switches: used.ru_nvcsw as u64,
        involuntary_switches: used.ru_nivcsw as u64,
        reads: Transfers { calls: reads, bytes: read },
        writes: Transfers { calls: writes, bytes: written },
        first_thread_s: on_cpu as f64 / 1e9,
        queued_s: queued as f64 / 1e9,
    };
    Some(Reaped { pid, status: ExitStatus::from_raw(status), usage, at })
}

/// Bytes read, bytes written, and the calls of each.
fn own_transfers() -> [u64; 4] {
    parse("/proc/self/io").map_or([0; 4], |it: Io| [it.rchar, it.wchar, it.syscr, it.syscw])
}

/// A child that has ended. It stays in /proc until it is collected.
fn next_ended() -> rustix::io::Result<i32> {
    // SAFETY: zero is a valid `siginfo_t`, `waitid` writes only to it, and on success it holds a child's id.
    unsafe {
        let mut ended: libc::siginfo_t = std::mem::zeroed();
        match libc::waitid(libc::P_ALL, 0, &mut ended, libc::WEXITED | libc::WNOWAIT) {
            0 => Ok(ended.si_pid()),
            _ => Err(Errno::from_io_error(&io::Error::last_os_error()).unwrap_or(Errno::CHILD)),
        }
    }
}

fn collect(pid: i32) -> io::Result<(u32, i32, libc::rusage)> {
    let mut status = 0;
    // SAFETY: `rusage` holds only integers, so zero is a valid value, and `wait4` writes only to these two locals.
    let (pid, used) = unsafe {
        let mut used: libc::rusage = std::mem::zeroed();
        (libc::wait4(pid, &mut status, 0, &mut used), used)
    };
    u32::try_from(pid).map(|pid| (pid, status, used)).map_err(|_| io::Error::last_os_error())
}

pub fn add(sum: &mut Usage, part: &Usage) {
    sum.user_s += part.user_s;
    sum.system_s += part.system_s;
    sum.peak_rss_bytes = sum.peak_rss_bytes.max(part.peak_rss_bytes);
    sum.minor_faults += part.minor_faults;
    sum.major_faults += part.major_faults;
    sum.voluntary_switches += part.voluntary_switches;
    sum.involuntary_switches += part.involuntary_switches;
    for (sum, part) in [(&mut sum.reads, part.reads), (&mut sum.writes, part.writes)] {
        *sum = Transfers { calls: sum.calls + part.calls, bytes: sum.bytes + part.bytes };
    }
}
