//! The tools, and the registry through which both front ends call them.

mod arguments;
mod doctor;
pub mod measuring;
pub mod reference;
mod saved_runs;
pub mod schema;
pub mod tool;

use crate::error::{Error, Result};
use tool::Tool;

pub const TOOLS: &[&Tool] = &[
    &measuring::CPU_SAMPLER,
    &measuring::PERF_ANALYZER,
    &measuring::MEMCHECK,
    &measuring::MASSIF,
    &measuring::BASELINE,
    &measuring::COMPARE,
    &measuring::EXECUTION_COUNTS,
    &measuring::COUNTERS,
    &measuring::MICROBENCH,
    &measuring::LATENCY,
    &measuring::JIT_TRACE,
    &saved_runs::INSPECT,
    &saved_runs::RESOLVE_GATE,
    &saved_runs::RUNS,
    &saved_runs::EXPORT,
    &doctor::TOOL,
];

pub fn find(name: &str) -> Result<&'static Tool> {
    TOOLS.iter().copied().find(|tool| tool.name == name).ok_or_else(|| {
        let names: Vec<&str> = TOOLS.iter().map(|tool| tool.name).collect();
        Error::unavailable(
            format!("There is no tool {:?}.", crate::model::units::clip(name, 60)),
            format!("The tools are {}.", names.join(", ")),
        )
    })
}
