//! What a counted run saw of a function's arguments and results. No value of the user's is kept.

use serde::{Deserialize, Serialize};

use super::handles::{FunctionId, LocationId};

/// A function that was given the same arguments again, gave the same result, and changed nothing.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Repeat {
    pub function: FunctionId,
    /// For a built-in, which is no frame of a sampled profile: the line whose calls these are.
    pub site: Option<LocationId>,
    pub seen: Watched,
}

#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Watched {
    /// The calls whose arguments were looked at, and the different arguments among them.
    pub watched: u64,
    pub distinct: u64,
    /// Of the function's cost, the part in calls whose arguments had come before.
    pub share: f64,
    /// It returns nothing, so there is no result to keep, and the cure is not to call it.
    pub is_procedure: bool,
    /// Most repeats had an object that was only like the earlier one, and that a map would not take for the same key.
    pub has_new_arguments: bool,
}

impl Watched {
    /// With that of another process, which would have a cache of its own.
    pub fn and(self, other: Self) -> Self {
        let watched = self.watched.saturating_add(other.watched);
        let repeats = self.share * self.watched as f64 + other.share * other.watched as f64;
        Self {
            watched,
            distinct: self.distinct.saturating_add(other.distinct),
            share: repeats / watched.max(1) as f64,
            is_procedure: self.is_procedure && other.is_procedure,
            has_new_arguments: self.has_new_arguments || other.has_new_arguments,
        }
    }
}
