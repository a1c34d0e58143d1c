//! fermiscope makes a coding agent a trustworthy performance engineer.
//!
//! Its interfaces are the MCP tools and the command line. The library's only public item is their entry point.

// Elsewhere the recorders that need Linux are left out, and what only they use goes unused.
#![cfg_attr(not(target_os = "linux"), allow(unused))]
// Much that only the Linux profilers use is portable, and so is not behind `cfg` itself.
#![cfg_attr(not(target_os = "linux"), allow(dead_code))]

mod analysis;
mod binary;
mod cli;
mod error;
mod experiment;
mod findings;
mod formats;
#[cfg(any(fuzzing, test, clippy))]
pub mod fuzzing;
mod gate;
mod mcp;
mod model;
mod process;
mod profilers;
mod report;
mod runtimes;
mod skills;
mod spec;
mod store;
mod tools;

use std::process::ExitCode;

/// Runs the program that this process's arguments ask for.
///
/// Call it from `main` and do nothing before it: fermiscope starts copies of its own executable as helpers.
pub fn main() -> ExitCode {
    let word = |index| std::env::args_os().nth(index).and_then(|word| word.into_string().ok()).unwrap_or_default();
    match word(1).as_str() {
        process::supervisor::SUBCOMMAND => process::supervisor::main(),
        process::hold::SUBCOMMAND => process::hold::main(),
        process::intercept::SUBCOMMAND => process::intercept::main(),
        profilers::perf::runner::SUBCOMMAND => profilers::perf::runner::main(),
        profilers::smoke_workloads::SUBCOMMAND => profilers::smoke_workloads::main(&word(2)),
        #[cfg(target_os = "linux")]
        profilers::schedstat::SUBCOMMAND => profilers::schedstat::poller::main(),
        process::sandbox::SUBCOMMAND => process::sandbox::main(&word(2)),
        #[cfg(target_os = "linux")]
        profilers::pause::SUBCOMMAND => profilers::pause::main(&word(2)),
        #[cfg(target_os = "linux")]
        profilers::breakpoints::SUBCOMMAND => profilers::breakpoints::main(&word(2)),
        #[cfg(target_os = "linux")]
        profilers::managed::heap::SUBCOMMAND => profilers::managed::heap::main(&word(2)),
        _ => cli::main(),
    }
}
