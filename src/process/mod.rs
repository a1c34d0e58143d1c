//! Running other programs: supervised, drained, limited and cleaned up.
//!
//! A workload is never our own child. Each run gets a supervisor, a fresh copy of this binary that is small (so
//! that peak memory is the workload's own), adopts every orphan, and ends the whole tree when its stdin closes.
//! That holds even when the server dies of `kill -9`. If the supervisor does, the server inherits the tree and ends it.

mod attach;
pub mod control;
pub mod cores;
mod drain;
mod events;
pub mod guard;
pub mod hold;
pub mod intercept;
mod load_end;
pub mod machine;
#[cfg(target_os = "linux")]
pub mod mailbox;
mod meanwhile;
pub mod memory;
pub mod observer;
pub mod opened;
mod orphans;
pub mod own;
pub mod pace;
#[cfg(target_os = "linux")]
pub mod perf_event;
pub mod plan;
#[cfg(target_os = "linux")]
pub mod ptrace;
mod readiness;
mod reaper;
pub mod running;
pub mod sandbox;
mod supervised;
pub mod supervisor;
pub mod threads;
pub mod tree;
mod watch;

use std::process::{Command, Stdio};

use crate::error::{Error, Result};
use crate::model::execution::{Ending, Execution};
use control::Control;
pub use meanwhile::meanwhile;
use own::own_command;
use plan::Plan;
pub use supervised::execute;

/// For a [`Plan::ancestor`]: starts the supervisor, on the pipes that were meant for it.
pub fn start_supervisor() -> std::io::Result<u32> {
    Ok(own_command(supervisor::SUBCOMMAND).spawn()?.id())
}

/// Like [`execute`], for steps whose result is of no use once cancelled.
pub fn execute_whole(plan: &Plan, control: &Control) -> Result<Execution> {
    let execution = execute(plan, control)?;
    if execution.ending == Ending::Cancelled { Err(Error::Cancelled) } else { Ok(execution) }
}

/// The standard output of a quick helper command, if it succeeds.
pub fn output_of(command: &mut Command) -> Option<String> {
    let output = command.stdin(Stdio::null()).output().ok().filter(|output| output.status.success())?;
    Some(String::from_utf8_lossy(&output.stdout).trim().to_owned())
}
