//! What a sampled run tells the runs that count its calls.

use std::path::PathBuf;

use crate::model::profile::{FunctionId, Profile};

pub struct Guide<'a> {
    pub profile: &'a Profile,
    /// Where its captures are.
    pub folder: PathBuf,
    /// The targets and then the hot path from the inside out, for a counter that cannot count everything.
    pub leading: Vec<FunctionId>,
    /// Those whose arguments are worth watching, the costliest first.
    pub costly: Vec<FunctionId>,
    /// How long the run took.
    pub wall_s: f64,
}
