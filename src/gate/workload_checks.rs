//! Did the command do the work that was meant, undisturbed?

use super::Observation;
use crate::model::execution::{Ending, Execution};
use crate::model::notice::{Code, Notice};
use crate::model::units::{Unit, clip, significant};

#[derive(Clone, Debug, Default)]
pub struct Expectation {
    /// `None` where any exit is part of the result.
    pub exit: Option<i32>,
    pub output: Option<String>,
    pub timeout_s: f64,
}

pub fn check_outcome(observation: &mut Observation, execution: &Execution, expected: &Expectation) {
    if execution.was_ready == Some(false) && execution.ending != Ending::Abandoned {
        return observation.stops.push(Code::NeverReady.says(why_never_ready(execution)));
    }
    let failed = expected.exit.filter(|&exit| execution.ending == Ending::Exited && execution.status() != Some(exit));
    if let Some(exit) = failed {
        observation.stops.push(Code::WorkloadFailed.says(format!(
            "The program {} after {}, where status {exit} was expected. Read its output and fix the command, or \
             set `expect_exit` if that is right.",
            execution.describe_exit(),
            Unit::Seconds.show(execution.usage.wall_s)
        )));
    }
    if let Some(load) = &execution.load {
        let stop = check_load(execution, load, failed.is_some());
        if stop.is_none() && failed.is_none() && execution.ending == Ending::Exited {
            let message =
                "The server ended before its load did. Unless the load told it to, check that it did not crash.";
            observation.warnings.push(Code::EndedEarly.says(message));
        }
        observation.stops.extend(stop);
    }
    if execution.ending == Ending::TimedOut {
        observation.stops.push(Code::TimedOut.says(format!(
            "The program was still running at `timeout_s` ({} s) and was ended. Raise it, use a smaller input, or \
             give a server `duration_s`.",
            expected.timeout_s
        )));
    }
    if execution.ending == Ending::Gone && execution.load.is_none() {
        observation.warnings.push(Code::EndedEarly.says(format!(
            "The process ended after {}, before `duration_s`, and its exit status is unknown. Check that it did not crash.",
            Unit::Seconds.show(execution.usage.wall_s)
        )));
    }
    if let Some(text) = expected.output.as_ref().filter(|_| !execution.stdout.has_expected) {
        observation.stops.push(Code::OutputMissing.says(format!(
            "stdout does not contain {:?}, so the program may not have finished its work. Read its output.",
            clip(text, 100)
        )));
    }
    let (answering, which) = (execution.answering(), if execution.load.is_some() { "load" } else { "program" });
    if let Some(line) = error_line(&answering.stderr.tail).filter(|_| answering.status() == Some(0)) {
        observation.warnings.push(Code::ErrorOutput.says(format!(
            "The {which} exited with 0 but wrote {:?} to stderr, so it may have skipped work. Set `expect_output` \
             to text that only a full run prints.",
            clip(line, 120)
        )));
    }
    if execution.leftovers > 0 {
        observation.warnings.push(Code::LeftoverProcesses.says(format!(
            "{} process(es) outlived the command and were ended, so their later work is missing. Make the command \
             wait for them, or give `duration_s`.",
            execution.leftovers
        )));
    }
}

fn why_never_ready(server: &Execution) -> String {
    match server.ending {
        Ending::Exited => {
            format!("The server {} before it was ready, so the load never started. Read its output.", server.describe_exit())
        }
        Ending::Gone => "The process ended before it was ready, so the load never started.".into(),
        _ => "The server did not get ready in time, so the load never started. Check `ready_port`, or that it prints and \
              flushes `ready_output`. If it is only slow to start, give a `timeout_s` that allows for that."
            .into(),
    }
}

/// `is_blamed`: the server's failure is a stop already.
fn check_load(server: &Execution, load: &Execution, is_blamed: bool) -> Option<Notice> {
    let has_ended_first = matches!(server.ending, Ending::Exited | Ending::Gone);
    Some(match load.ending {
        Ending::Exited if load.status() == Some(0) && load.leftovers > 0 => Code::LoadFailed.says(format!(
            "The load left {} process(es) running, which were ended unfinished. Make it wait for them.",
            load.leftovers
        )),
        Ending::Exited if load.status() == Some(0) && server.ending != Ending::Gone => return None,
        Ending::Planned if !has_ended_first => return None,
        _ if is_blamed || server.ending == Ending::Abandoned => return None,
        _ if has_ended_first => Code::WorkloadFailed.says("The server ended while the load was running. Read the output of both."),
        Ending::TimedOut => Code::TimedOut.says(
            "The load was still running at `timeout_s` and was ended. Raise it, or give an endless load `duration_s`.",
        ),
        _ => Code::LoadFailed.says(format!(
            "The load {} after {}. Read its output and the server's. If it started too soon, give `ready_port` or `ready_output`.",
            load.describe_exit(),
            Unit::Seconds.show(load.usage.wall_s)
        )),
    })
}

/// For a command that failed, if one of its words means something only to a shell.
pub fn shell_hint(argv: &[String]) -> Option<String> {
    let is_for_a_shell = |word: &&String| {
        let redirection = word.trim_start_matches(['1', '2', '&']);
        !word.contains(' ')
            && (matches!(word.as_str(), "~" | "|" | "||" | "&&" | "&" | ";")
                || redirection.starts_with(['>', '<'])
                || word.starts_with("~/")
                || word.contains("=~/")
                || word
                    .strip_prefix('$')
                    .is_some_and(|name| name.starts_with(|c: char| c.is_ascii_uppercase() || "{(".contains(c)))
                || word.contains("*."))
    };
    Some(format!(
        "There is no shell, so the program got {:?} as an argument. Write paths in full and use `stdin_file`, or run \
         [\"sh\", \"-c\", \"...\"].",
        clip(argv.iter().skip(1).find(is_for_a_shell)?, 60)
    ))
}

pub fn check_shell_words(
    observation: &mut Observation,
    execution: &Execution,
    expected: &Expectation,
    argv: &[String],
) {
    let has_failed = execution.ending == Ending::Exited && execution.status() != Some(expected.exit.unwrap_or(0));
    let Some(hint) = shell_hint(argv).filter(|_| has_failed || !observation.stops.is_empty()) else { return };
    match observation.stops.first_mut() {
        Some(stop) => stop.message += &format!(" {hint}"),
        None => observation.warnings.push(Code::NoShell.says(hint)),
    }
}

/// Node's permission model ends a program that is told to load our agent, which it could not run anyway.
pub fn check_agent_was_allowed(observation: &mut Observation, execution: &Execution) {
    let said = &execution.stderr.tail;
    let is_by_model = said.contains("ERR_ACCESS_DENIED") && said.contains("/fermiscope-");
    if is_by_model
        || observation.warnings.iter().any(|it| it.message.contains("Access to this API has been restricted"))
    {
        observation.stops.clear();
        observation.faults = vec![Code::ProfilerFailed.says(
            "Node's permission model denies the inspector, which every profiler of Node needs. The program is not at \
             fault. Measure it without `--permission` (or `--experimental-permission`) and the `--allow-` flags.",
        )];
    }
}

fn error_line(stderr: &str) -> Option<&str> {
    stderr.lines().find(|line| {
        let line = line.to_lowercase();
        ["error:", "error ", "fatal", "panicked at", "exception", "usage:", "no such file", "cannot open"]
            .iter()
            .any(|sign| line.contains(sign))
    })
}

pub fn check_noise(observation: &mut Observation, others_cpu_s: f64, wall_s: f64, cores: usize) {
    let busy_cores = (others_cpu_s / wall_s).min(cores as f64);
    // The kernel counts in ticks of 10 ms, which says little about a shorter run.
    if wall_s >= 0.2 && busy_cores > (0.4 * cores as f64).max(0.4) {
        observation.warnings.push(Code::Noisy.says(format!(
            "Other work kept {} of {cores} cores busy, so times may be inflated. Stop it and run again before you \
             trust small differences.",
            significant(busy_cores, 2)
        )));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn noise_is_judged_against_the_size_of_the_machine() {
        let warns = |others_cpu_s, cores| {
            let mut observation = Observation::default();
            check_noise(&mut observation, others_cpu_s, 1.0, cores);
            !observation.warnings.is_empty()
        };
        assert_eq!([warns(0.1, 2), warns(1.0, 2), warns(1.0, 16)], [false, true, false]);
        let mut observation = Observation::default();
        check_noise(&mut observation, 5.2, 1.0, 2);
        assert!(observation.warnings[0].message.starts_with("Other work kept 2 of 2 cores busy"));
    }
}
