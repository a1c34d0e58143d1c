//! A process that we did not start: what it is, and why we may not look into it.

use std::fs;

use procfs_core::process::{Stat, StatFlags};

use super::plan::Launch;
use super::{machine, threads, tree};

fn words(pid: u32, file: &str) -> Vec<String> {
    machine::text(format!("/proc/{pid}/{file}")).split_terminator('\0').map(str::to_owned).collect()
}

pub fn tracer(pid: u32) -> Option<i32> {
    tree::status(pid).map(|status| status.tracerpid).filter(|&tracer| tracer != 0)
}

/// How the process was started. `Err` says why it cannot be watched, and what to do.
pub fn describe(pid: u32) -> Result<Launch, String> {
    if !cfg!(target_os = "linux") {
        return Err("attaching needs Linux. Give the program as `command`.".into());
    }
    let Some(member) = tree::member(pid) else {
        return Err(format!(
            "there is no process {pid} here. It may have ended, or be in another container, which has its own ids."
        ));
    };
    if member.has_ended() {
        return Err(format!("process {pid} has ended, and only waits for its parent. Start it again."));
    }
    if let Some(leader) = tree::status(pid).map(|status| status.tgid).filter(|&leader| leader as u32 != pid) {
        return Err(format!("{pid} is a thread. Give its process, {leader}."));
    }
    // The main thread may have left before the others.
    let found = threads::of_process(pid).into_iter().find_map(|tid| Some((tid, tree::program(tid)?)));
    let (tid, program) = found.ok_or_else(|| why_denied(pid))?;
    let program = program.to_string_lossy().trim_end_matches(" (deleted)").to_owned();
    let argv = Some(words(tid, "cmdline")).filter(|argv| !argv.is_empty()).unwrap_or(vec![program.clone()]);
    let variable = |word: String| word.split_once('=').map(|(name, value)| (name.to_owned(), value.to_owned()));
    Ok(Launch {
        program: program.into(),
        argv,
        cwd: fs::read_link(format!("/proc/{tid}/cwd")).unwrap_or("/".into()),
        env: words(tid, "environ").into_iter().filter_map(variable).collect(),
        stdin: None,
    })
}

/// Names the setting that keeps this user out of the process.
pub fn why_denied(pid: u32) -> String {
    let (user, scope) = (rustix::process::geteuid().as_raw(), machine::ptrace_scope());
    let owner = tree::status(pid).and_then(|it| [it.ruid, it.euid, it.suid].into_iter().find(|&id| id != user));
    let stat = machine::parse::<Stat>(format!("/proc/{pid}/stat"));
    let cause = match (tracer(pid), owner) {
        _ if stat.is_some_and(|it| it.flags & StatFlags::PF_KTHREAD.bits() != 0) => {
            "it is a kernel thread. Give a program's id.".into()
        }
        (Some(tracer), _) => format!("process {tracer}, a debugger or strace, is tracing it. Detach that first."),
        (_, Some(owner)) if user != 0 => {
            format!(
                "its owner is user {owner}, and fermiscope runs as user {user}. Run fermiscope as the owner or as root."
            )
        }
        _ if scope == 3 => "kernel.yama.ptrace_scope is 3, which forbids ptrace until the next boot. Use perf.".into(),
        _ if scope > 0 && user != 0 => format!(
            "kernel.yama.ptrace_scope is {scope}. Allow it with `sudo sysctl kernel.yama.ptrace_scope=0`{}.",
            if scope == 1 { ", or let fermiscope start the program, as `command`" } else { "" }
        ),
        _ => "either a container or sandbox forbids ptrace (start it with `--cap-add SYS_PTRACE`), or the process is \
              not dumpable, as after setuid (run fermiscope as root)."
            .into(),
    };
    format!("process {pid} may not be inspected: {cause}")
}
