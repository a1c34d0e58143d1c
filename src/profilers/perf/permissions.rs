//! What the kernel lets this user do with perf.

use std::path::Path;

use procfs_core::process::Status;
use rustix::process::{Resource, getrlimit};

use crate::process::machine::{online_cores, parse, read};

const CAP_IPC_LOCK: u32 = 14;
const CAP_SYS_ADMIN: u32 = 21;
const CAP_PERFMON: u32 = 38;

pub fn paranoia() -> i32 {
    read("/proc/sys/kernel/perf_event_paranoid").parse().unwrap_or(2)
}

fn has_capability(number: u32) -> bool {
    // Root in a user namespace has every capability, and none that counts here.
    let is_real = read("/proc/self/uid_map").split_whitespace().nth(2).is_none_or(|count| count == "4294967295");
    is_real && parse("/proc/self/status").is_some_and(|status: Status| status.capeff >> number & 1 == 1)
}

/// Those that `setcap` has given a program. They follow a word of flags, in two halves with a word between.
fn granted_to(program: &Path) -> u64 {
    let mut value = [0u8; 24];
    let _ = rustix::fs::getxattr(program, "security.capability", &mut value);
    let [_, low, _, high, ..] =
        std::array::from_fn::<_, 6, _>(|at| u64::from(u32::from_le_bytes(value.as_chunks().0[at])));
    let is_barred = parse("/proc/self/status").is_some_and(|status: Status| status.nonewprivs == Some(1));
    if is_barred { 0 } else { high << 32 | low }
}

pub fn may_sample_kernel(perf: &Path) -> bool {
    let is_held = |number: u32| has_capability(number) || granted_to(perf) >> number & 1 == 1;
    paranoia() <= 1 || is_held(CAP_PERFMON) || is_held(CAP_SYS_ADMIN)
}

/// Linux 5.12 and later.
pub fn kernel_reports_build_ids() -> bool {
    let release = read("/proc/sys/kernel/osrelease");
    let version: Vec<u32> = release.split(['.', '-']).take(2).filter_map(|part| part.parse().ok()).collect();
    version.as_slice() >= [5, 12].as_slice()
}

/// For each CPU's ring buffer. perf's default holds only 16 stack copies, so a busy machine would lose some.
pub fn buffer_pages() -> u64 {
    const WANTED: u64 = 8 << 20;
    let (page, cores) = (rustix::param::page_size() as u64, online_cores() as u64);
    let free = read("/proc/sys/kernel/perf_event_mlock_kb").parse::<u64>().unwrap_or(516) << 10;
    let lockable = getrlimit(Resource::Memlock).current.filter(|_| !has_capability(CAP_IPC_LOCK)).unwrap_or(256 << 20);
    // The free allowance is shared with this user's other recordings, so it is the floor and not added.
    let pages = ((lockable / cores).max(free) / page).saturating_sub(1).clamp(1, WANTED / page);
    1 << pages.ilog2()
}

pub fn remedy() -> String {
    match paranoia() {
        level @ 3.. => format!(
            "kernel.perf_event_paranoid is {level}: allow profiling of your own programs with `sudo sysctl kernel.perf_event_paranoid=2`."
        ),
        _ => "A sandbox probably forbids perf_event_open: start the container with `--cap-add PERFMON` (or SYS_ADMIN)."
            .into(),
    }
}
