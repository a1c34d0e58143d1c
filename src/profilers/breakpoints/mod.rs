//! Counts the calls of a few native functions with the processor's breakpoints.

use super::guide::Guide;
use super::sampler::Sampler;
use crate::error::{Error, Result};

/// Each needs a run of its own, and gives a profile whose default series is [`crate::model::profile::CALLS`].
pub fn counters(_: &Guide<'_>) -> Result<Vec<Box<dyn Sampler>>> {
    Err(Error::unavailable("Native calls cannot be counted.", "Use `execution_counts` with `sampled_run`."))
}
