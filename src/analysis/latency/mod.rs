//! How long do single requests, frames and zones take?

pub mod distribution;
pub mod hitches;
pub mod zones;
