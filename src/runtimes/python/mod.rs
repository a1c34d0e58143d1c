//! CPython. Its frames are read from outside, and merged with the native ones.

pub mod counts;
#[cfg(target_os = "linux")]
pub mod heap;
#[cfg(target_os = "linux")]
pub mod interpreter;
mod native;
mod pools;
pub mod probes;
pub mod scopes;
pub mod stacks;

use super::runtime::{Runtime, SmokeProgram};

pub const MICROBENCH: &str = include_str!("microbench.py");

pub const RUNTIME: Runtime = Runtime {
    command: "python3",
    version_argument: "--version",
    starters: &["uv", "uvx", "pytest", "poetry"],
    chores: &[],
    smoke: SmokeProgram { file: "smoke.py", bytes: include_bytes!("smoke.py"), arguments: &["smoke.py"], env: &[] },
};
