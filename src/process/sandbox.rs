//! The system calls of profilers that a sandbox around this process denies.

use std::process::ExitCode;
use std::sync::LazyLock;

use super::own::own_command;
use super::tree;

pub const SUBCOMMAND: &str = "__denied";

#[derive(Clone, Copy, Debug, Default)]
pub struct Denied {
    pub perf: bool,
    pub ptrace: bool,
}

/// A filter may kill whoever makes such a call, so a process of its own tries each.
pub static DENIED: LazyLock<Denied> = LazyLock::new(|| {
    let has_filter = tree::status(std::process::id()).is_some_and(|it| it.seccomp != Some(0));
    let fails = |call| own_command(SUBCOMMAND).arg(call).output().is_ok_and(|it| !it.status.success());
    Denied { perf: has_filter && fails("perf"), ptrace: has_filter && fails("ptrace") }
});

/// Makes a call with arguments that the kernel refuses for a reason of its own, unless a filter is there first.
pub fn main(call: &str) -> ExitCode {
    #[cfg(target_os = "linux")]
    {
        let (number, first, refusals) = match call {
            "perf" => (libc::SYS_perf_event_open, 0, [libc::EFAULT, libc::EACCES]),
            _ => (libc::SYS_ptrace, libc::PTRACE_SEIZE as usize, [libc::ESRCH; 2]),
        };
        // SAFETY: the pointers are null, and there is no process 0 to seize.
        unsafe { libc::syscall(number, first, 0usize, 0usize, 0usize, 0usize) };
        if !refusals.contains(&std::io::Error::last_os_error().raw_os_error().unwrap_or(0)) {
            return ExitCode::FAILURE;
        }
    }
    let _ = call;
    ExitCode::SUCCESS
}
