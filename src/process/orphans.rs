//! Ends a workload whose supervisor was killed.

use std::os::unix::process::CommandExt;
use std::process::Command;

use rustix::process::{Pid, Signal, WaitOptions};

use super::tree::{self, program};

/// The command's own process dies with ours, even if the server is killed in the same moment.
///
/// This also makes the spawn a real fork. A child that borrowed our memory until its exec would report our peak as its own.
pub(super) fn tie_to_this_process(command: &mut Command) {
    let tie = || {
        #[cfg(target_os = "linux")]
        rustix::process::set_parent_process_death_signal(Some(Signal::KILL))?;
        Ok(())
    };
    // SAFETY: between fork and exec the closure makes one system call, and neither allocates nor takes a lock.
    unsafe { command.pre_exec(tie) };
}

/// Orphans among our descendants then become our children, and not init's.
pub(super) fn adopt() {
    #[cfg(target_os = "linux")]
    let _ = rustix::process::set_child_subreaper(Some(rustix::process::getpid()));
}

/// Kills what a dead supervisor left to us. Our other children are supervisors, or helpers in our own session.
pub(super) fn end_adopted() {
    let own = std::process::id();
    let session = tree::member(own).map(|member| member.session);
    let is_adopted = |member: &tree::Member| {
        let is_supervisor = member.session == member.pid && (member.is_zombie || program(member.pid) == program(own));
        member.parent == own && Some(member.session) != session && !is_supervisor
    };
    // The children of each one that dies are ours next.
    while let Some(orphan) = tree::descendants(own).into_iter().find(is_adopted) {
        tree::descendants(orphan.pid).iter().for_each(|member| tree::signal(member.pid, Signal::KILL));
        let pid = Pid::from_raw(orphan.pid as i32);
        if pid.is_none_or(|pid| rustix::process::kill_process(pid, Signal::KILL).is_err())
            || rustix::process::waitpid(pid, WaitOptions::empty()).is_err()
        {
            return;
        }
    }
}
