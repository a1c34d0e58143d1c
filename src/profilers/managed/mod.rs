//! The profilers of Python, JavaScript, Java and Go.

pub mod counter;
pub mod cpu_prof;
#[cfg(target_os = "linux")]
pub mod heap;
#[cfg(target_os = "linux")]
pub mod known_answers;
#[cfg(target_os = "linux")]
pub mod sampler;
mod smoke_program;
