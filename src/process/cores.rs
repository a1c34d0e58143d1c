//! Keeps a program on one core.

use std::os::unix::process::CommandExt;
use std::process::Command;

/// The one that runs this thread, which the scheduler has just found the best. `None` where none can be chosen.
pub fn present() -> Option<usize> {
    #[cfg(target_os = "linux")]
    return Some(rustix::thread::sched_getcpu());
    #[cfg(not(target_os = "linux"))]
    None
}

#[cfg(target_os = "linux")]
pub(super) fn confine(command: &mut Command, core: usize) {
    let mut cores = rustix::thread::CpuSet::new();
    cores.set(core);
    let confine = move || Ok(rustix::thread::sched_setaffinity(None, &cores)?);
    // SAFETY: between fork and exec the closure makes one system call, and neither allocates nor takes a lock.
    unsafe { command.pre_exec(confine) };
}

#[cfg(not(target_os = "linux"))]
pub(super) fn confine(_: &mut Command, _: usize) {}
