//! The pipeline, what it measures, and one experiment for each way of measuring.

pub mod baseline;
pub mod building;
pub mod choice;
pub mod compare;
pub mod counters;
mod cpu_sampler;
pub mod doctor;
mod execution_counts;
mod import;
pub mod jit_trace;
pub mod jobs;
mod keeping;
mod kept_program;
pub mod latency;
pub mod massif;
pub mod memcheck;
pub mod microbench;
mod perf_analyzer;
pub mod pipeline;
mod program;
mod recording;
mod sanitized;
pub mod setup;
mod smoke;
mod trials;
mod under_valgrind;
mod workload;
