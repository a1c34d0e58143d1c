//! The supervisor's handle on an attached observer, steered through perf's `--control` protocol.

use std::io::{self, Read, Write};
use std::os::unix::process::CommandExt;
use std::process::{ChildStdin, Command, Stdio};
use std::thread::{self, JoinHandle};

use super::drain::{Drain, drain};
use super::own::own_command;
use super::plan::Observer;
use crate::model::execution::Execution;

/// What perf says at `--max-size`, before it leaves with success.
pub const FULL: &str = "size limit reached";

pub struct Attached {
    pub pid: u32,
    ends_on_interrupt: bool,
    commands: Option<ChildStdin>,
    /// Whether the capture is full, and how its messages start.
    messages: JoinHandle<(bool, String)>,
}

impl Attached {
    /// Calls `ready` with true once perf is recording, or with false if it ends first.
    pub fn start(observer: &Observer, targets: &[u32], ready: impl FnOnce(bool) + Send + 'static) -> io::Result<Self> {
        let (program, arguments) = observer.argv.split_first().ok_or(io::ErrorKind::InvalidInput)?;
        let mut command = observer.runner.first().map_or_else(|| Command::new(program), |runner| own_command(runner));
        if let [_, settings @ ..] = &observer.runner[..] {
            command.args(settings).arg(program);
        }
        let mut child = command
            .args(arguments)
            .args(["-p", &targets.iter().map(u32::to_string).collect::<Vec<_>>().join(",")])
            // The user's ~/.perfconfig and language must not change what is recorded or how failures read.
            .envs([("PERF_CONFIG", "/dev/null"), ("LC_ALL", "C"), ("DEBUGINFOD_URLS", "")])
            .process_group(0)
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .spawn()?;
        let (mut acks, stderr) = child.stdout.take().zip(child.stderr.take()).ok_or(io::ErrorKind::BrokenPipe)?;
        thread::spawn(move || {
            let mut first = [0; 3];
            ready(acks.read_exact(&mut first).is_ok() && &first == b"ack");
            let _ = io::copy(&mut acks, &mut io::sink());
        });
        let messages = thread::spawn(move || {
            // perf names the problem first and then prints its usage.
            let (mut stderr, mut head) = (stderr, Vec::new());
            let _ = stderr.by_ref().take(1500).read_to_end(&mut head);
            let rest = drain(stderr, Drain { expected: Some(FULL.into()), ..Drain::default() });
            let head = String::from_utf8_lossy(&head).into_owned();
            (head.contains(FULL) || rest.has_expected, head)
        });
        let (pid, commands) = (child.id(), child.stdin.take());
        let mut attached = Self { pid, ends_on_interrupt: observer.ends_on_interrupt, commands, messages };
        attached.send("ping");
        Ok(attached)
    }

    pub fn send(&mut self, command: &str) {
        // A perf that has already left has nothing to be told.
        let _ = self.commands.as_mut().map(|pipe| pipe.write_all(format!("{command}\n").as_bytes()));
    }

    pub fn stop(&mut self) {
        if self.ends_on_interrupt {
            super::tree::signal_group(self.pid, rustix::process::Signal::INT);
        } else {
            self.send("stop");
        }
    }

    /// Once it has ended.
    pub fn report(self, has_worked: bool, execution: &mut Execution) {
        let (is_full, messages) = self.messages.join().unwrap_or_default();
        (execution.capture_is_full, execution.observer_failure) = (is_full, (!has_worked).then_some(messages));
    }
}
