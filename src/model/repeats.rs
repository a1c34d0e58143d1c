//! What a counted run saw of a function's arguments and results. No value of the user's is kept.

use serde::{Deserialize, Serialize};

use super::handles::FunctionId;

/// A function that was given the same arguments again, gave the same result, and changed nothing.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Repeat {
    pub function: FunctionId,
    /// The calls whose arguments were looked at, and the different arguments among them.
    pub watched: u64,
    pub distinct: u64,
    /// Of the function's cost, the part in calls whose arguments had come before.
    pub share: f64,
    /// It returns nothing, so there is no result to keep, and the cure is not to call it.
    pub is_procedure: bool,
}
