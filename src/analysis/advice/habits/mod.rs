//! Slow ways of doing ordinary jobs, each with a well-known cure.

use super::rule::{Advice, Evidence};

pub fn advise(_: &Evidence<'_>) -> Vec<Advice> {
    Vec::new()
}
