//! Black-box tests: the real binary, through MCP or its command line, with real profilers on programs whose
//! answer is known.
#![allow(clippy::unwrap_used)]

mod bad_input;
mod command_line;
mod doctor;
mod documentation;
mod gate;
mod perf_analyzer;
mod processes;
mod protocol;
mod sampler;
mod store;
mod support;
