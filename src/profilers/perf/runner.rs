//! The process that runs `perf record`, and unwinds its samples as they come.
//!
//! If it falls behind, perf waits for it and the kernel counts samples as lost. The program never waits.

use std::fs::File;
use std::io::{self, BufWriter, Write};
use std::os::fd::AsRawFd;
use std::path::Path;
use std::process::{ChildStdin, Command, ExitCode, Stdio};
use std::sync::Arc;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread;
use std::time::Duration;

use crate::formats::perf_data::thinning::{Thinner, batches};
use crate::process::observer::FULL;

pub const SUBCOMMAND: &str = "__unwind";
pub const CONTROL: &str = "fd:0,1";
const LARGEST_CAPTURE: u64 = 8 << 30;
/// Batches of records that may wait while a large binary is loaded. Each has at most one copy of a stack.
const BACKLOG: usize = 1500;
/// perf is woken this often, so that we learn of a binary while it is still there.
const NUDGE: Duration = Duration::from_millis(40);

/// The arguments are the capture's path, and perf's command.
pub fn main() -> ExitCode {
    let words: Vec<String> = std::env::args().skip(2).collect();
    let [capture, program, arguments @ ..] = &words[..] else { return ExitCode::from(2) };
    match run(capture.as_ref(), program, arguments) {
        Ok(true) => ExitCode::SUCCESS,
        Ok(false) => ExitCode::FAILURE,
        Err(error) => {
            eprintln!("{error}");
            ExitCode::FAILURE
        }
    }
}

fn run(capture: &Path, program: &str, arguments: &[String]) -> io::Result<bool> {
    let mut thinner = Thinner::new(BufWriter::with_capacity(256 << 10, File::create(capture)?));
    #[cfg(target_os = "linux")]
    let _anchor = arguments.last().and_then(|pid| anchor(pid.parse().ok()?));
    // perf's stdout now holds the samples, so it answers the supervisor through a copy of ours.
    let answers = rustix::io::dup(io::stdout())?;
    let control = format!("fd:0,{}", answers.as_raw_fd());
    let arguments = arguments.iter().map(|word| if word == CONTROL { &control } else { word });
    let mut perf = Command::new(program).args(arguments).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn()?;
    let (commands, samples) = perf.stdin.take().zip(perf.stdout.take()).ok_or(io::ErrorKind::BrokenPipe)?;
    #[cfg(target_os = "linux")]
    let _ = rustix::pipe::fcntl_setpipe_size(&samples, 1 << 20);
    // It stays open to the end, as perf fails if it closes.
    let commands = Arc::new(commands);
    let relayed = commands.clone();
    thread::spawn(move || relay(&relayed));
    let (sender, records) = mpsc::sync_channel(BACKLOG);
    thread::spawn(move || {
        batches(io::BufReader::with_capacity(1024, samples)).try_for_each(|it| sender.send(it)).is_ok()
    });
    let mut records = records.into_iter().flatten();
    let mut outcome = Ok(());
    while outcome.is_ok()
        && thinner.written < LARGEST_CAPTURE
        && let Some(record) = records.next()
    {
        outcome = thinner.add(record);
    }
    let is_full = thinner.written >= LARGEST_CAPTURE;
    if is_full {
        eprintln!("{FULL}");
    }
    if is_full || outcome.is_err() {
        perf.kill()?;
    }
    thinner.unwinder.rescue_beside(capture);
    let has_succeeded = perf.wait()?.success();
    outcome.and(thinner.finish()).map(|()| has_succeeded || is_full)
}

/// The kernel swaps the events of two threads that have the same ones, so a short thread would end with the timer of
/// the main one. An event that is not inherited keeps them apart.
#[cfg(target_os = "linux")]
fn anchor(pid: u32) -> Option<File> {
    use perf_event_open_sys::bindings::{PERF_COUNT_SW_DUMMY, PERF_TYPE_SOFTWARE, perf_event_attr};
    let mut wanted = perf_event_attr::default();
    (wanted.type_, wanted.config) = (PERF_TYPE_SOFTWARE, PERF_COUNT_SW_DUMMY.into());
    crate::process::perf_event::open(wanted, pid).ok()
}

/// Passes the supervisor's commands on, and stops perf if the supervisor is gone.
fn relay(mut perf: &ChildStdin) -> io::Result<()> {
    let (sender, commands) = mpsc::channel();
    thread::spawn(move || io::stdin().lines().map_while(Result::ok).try_for_each(|line| sender.send(line)).is_ok());
    let mut command = String::new();
    while command != "stop" {
        command = commands
            .recv_timeout(NUDGE)
            .unwrap_or_else(|why| if why == RecvTimeoutError::Timeout { "ping" } else { "stop" }.into());
        perf.write_all(format!("{command}\n").as_bytes())?;
    }
    Ok(())
}
