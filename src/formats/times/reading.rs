//! What every reader of times is told, and gives back.

use super::cells::{Decimal, TimeUnit};
use crate::model::notice::Notice;
use crate::model::times::Times;
use crate::model::units::clip;

/// What the caller says about the file.
#[derive(Clone, Default)]
pub struct Hints {
    pub column: Option<String>,
    pub unit: Option<TimeUnit>,
    pub decimal: Option<Decimal>,
}

#[derive(Default)]
pub struct Parsed {
    pub times: Times,
    pub warnings: Vec<Notice>,
}

/// `Err` names the problem and what settles it.
pub type Reading<T> = std::result::Result<T, String>;

pub fn listed<T: AsRef<str>>(names: impl IntoIterator<Item = T>) -> String {
    clip(&names.into_iter().map(|name| format!("{:?}", clip(name.as_ref(), 60))).collect::<Vec<_>>().join(", "), 700)
}
