//! Go's heap. Its runtime samples allocations itself, and this reads those samples from outside.
//!
//! The linker turns the sampling off in a program that never asks for the profile. So every process of the run is
//! traced, and a Go program has it turned on again before its first instruction.

use std::io;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::time::{Duration, Instant};

use rustc_hash::FxHashMap;
use rustix::process::Signal;

use super::buckets::Buckets;
use crate::process::own::own_command;
use crate::process::plan::Launch;
use crate::process::ptrace::{self, Alarm, Event, Request};
use crate::process::{supervisor, tree};

/// Garbage counts as live until it is collected, which this makes happen when it reaches a tenth of the heap.
const COLLECTION_PERCENT: &str = "10";
const SHORTEST_REST: Duration = Duration::from_millis(2);

pub fn prepare(launch: &mut Launch, interval: u64) {
    launch.append("GODEBUG", ',', &format!("memprofilerate={interval}"));
    launch.env.entry("GOGC".into()).or_insert(COLLECTION_PERCENT.into());
}

/// Starts the supervisor, and follows the run's processes until it leaves.
pub fn record(folder: &Path, interval: u64) -> io::Result<()> {
    let mut command = own_command(supervisor::SUBCOMMAND);
    // SAFETY: the closure makes one system call, and allocates nothing.
    unsafe { command.pre_exec(|| ptrace::send(0, Request::TraceMe)) };
    let supervisor = command.spawn()?.id();
    let (alarm, mut due, mut is_seized) = (Alarm::new(), Instant::now(), false);
    let mut programs: FxHashMap<u32, Buckets> = FxHashMap::default();
    while alarm.sleep(due.saturating_duration_since(Instant::now())) {
        while let Some((tid, event)) = ptrace::poll() {
            let mut signal = 0;
            match event {
                Event::Ended if tid == supervisor => return Ok(()),
                Event::Ended => _ = programs.remove(&tid),
                // Only a process that was seized can be left stopped. It stands still while it changes hands.
                _ if !std::mem::replace(&mut is_seized, true) => {
                    ptrace::send(tid, Request::Detach(libc::SIGSTOP))?;
                    let seized = ptrace::send(tid, Request::SeizeFamily);
                    tree::signal(tid, Signal::CONT);
                    seized?;
                    continue;
                }
                Event::Stopped => {
                    let _ = ptrace::send(tid, Request::Listen);
                    continue;
                }
                Event::Executed => programs.extend(Buckets::turn_on(tid, folder, interval).map(|it| (tid, it))),
                Event::Leaving => programs.remove(&tid).into_iter().for_each(Buckets::finish),
                Event::Signalled(number) => signal = number,
                _ => {}
            }
            let _ = ptrace::send(tid, Request::Continue(signal));
        }
        if Instant::now() >= due {
            let began = Instant::now();
            programs.values_mut().for_each(Buckets::read);
            due = Instant::now() + SHORTEST_REST.max(4 * began.elapsed());
        }
    }
    Ok(())
}
