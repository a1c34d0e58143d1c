//! The supervisor process: reads a [`Plan`] on stdin, runs it, and writes an [`Execution`] on stdout.

use std::fs::File;
use std::io;
use std::os::unix::process::CommandExt;
use std::process::{ExitCode, Stdio};
use std::sync::mpsc;
use std::thread;
use std::time::{Duration, Instant};

use super::drain::{Drain, drain};
use super::guard::{self, settings::Guard};
use super::own::own_command;
use super::plan::Plan;
use super::watch::Watch;
use super::{cores, events, hold, machine, orphans};
use crate::model::execution::Execution;

pub const SUBCOMMAND: &str = "__supervise";

pub fn main() -> ExitCode {
    // Away from the terminal, Ctrl-C reaches only our parent, which then ends the run in good order.
    let _ = rustix::process::setsid();
    orphans::adopt();
    let mut line = String::new();
    let _ = io::stdin().read_line(&mut line);
    let Ok(plan) = serde_json::from_str::<Plan>(&line) else { return ExitCode::from(2) };
    let outcome = enter_guard(&plan).and_then(|_watcher| {
        let outcome = plan.attach_to.map_or_else(|| supervise(&plan), |pid| super::attach::watch(&plan, pid));
        outcome.map_err(|error| {
            let hint = if error.kind() == io::ErrorKind::NotFound { " (or the interpreter that it names)" } else { "" };
            format!("Cannot start {}{hint}: {error}.", plan.launch.program.display())
        })
    });
    if serde_json::to_writer(io::stdout(), &outcome).is_ok() { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}

/// What it returns must be kept until the run has ended.
fn enter_guard(plan: &Plan) -> Result<impl Sized + use<>, String> {
    let enter =
        |it: &Guard| guard::enter(it).map_err(|error| format!("{} cannot be used: {error}.", it.barrier.name()));
    plan.guard.as_ref().map(enter).transpose()
}

fn supervise(plan: &Plan) -> io::Result<Execution> {
    let (sender, events) = events::channel()?;
    let start_drain = |name: &str, expected: Option<String>, with_sha256: bool| -> io::Result<_> {
        let file = plan.output_folder.as_ref().map(|folder| File::create(folder.join(name))).transpose()?;
        let awaited = plan.load.as_ref().and_then(|load| Some((load.ready_output.clone()?, sender.clone())));
        let asked = Drain { file, expected, hidden: plan.hidden_output.clone(), awaited, with_sha256 };
        let ((reader, writer), (done, output)) = (io::pipe()?, mpsc::channel());
        thread::spawn(move || done.send(drain(reader, asked)).is_ok());
        Ok((output, writer))
    };
    let (stdout, stdout_end) = start_drain("stdout.txt", plan.expect_output.clone(), plan.digests_stdout)?;
    let (stderr, stderr_end) = start_drain("stderr.txt", None, false)?;
    let mut command = if plan.observer.is_some() {
        let mut held = own_command(hold::SUBCOMMAND);
        held.stdin(Stdio::piped());
        held
    } else {
        plan.launch.command()?
    };
    orphans::tie_to_this_process(&mut command);
    command.process_group(0).stdout(stdout_end).stderr(stderr_end);
    plan.core.into_iter().for_each(|core| cores::confine(&mut command, core));
    let busy_before = machine::busy_cpu_s();
    let started = Instant::now();
    let mut child = command.spawn()?;
    drop(command);

    let mut watch = Watch::start(plan, (sender, events), child.id(), &[])?;
    (watch.started, watch.busy_before) = (started, busy_before);
    if watch.release(child.stdin.take()) {
        watch.run();
    }
    let mut execution = watch.finish();
    // Only a process outside our tree can still hold these pipes.
    execution.stdout = stdout.recv_timeout(Duration::from_secs(1)).unwrap_or_default();
    execution.stderr = stderr.recv_timeout(Duration::from_secs(1)).unwrap_or_default();
    Ok(execution)
}
