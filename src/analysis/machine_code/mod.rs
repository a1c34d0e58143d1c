//! What do a hot function's instructions do?

pub mod annotation;
pub mod loops;
pub mod recurrence;
pub mod search;
