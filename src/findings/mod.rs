//! From a saved run to its result, its report, its views and its exports. All but a stop need a released run.

pub mod answer;
pub mod baseline;
pub mod compare;
pub mod conclusion;
pub mod counters;
pub mod export;
mod full_report;
pub mod jit_trace;
pub mod latency;
pub mod listing;
pub mod massif;
pub mod memcheck;
pub mod microbench;
mod next;
pub mod profile;
pub mod result;
mod retained;
mod tool_fields;
pub mod views;
