//! What a run comes to, in a few words.

use super::codes::capitalised;
use crate::model::units::{Unit, significant};

#[derive(Clone, Copy, Debug, Default, PartialEq, serde::Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Tone {
    Good,
    Warn,
    Bad,
    #[default]
    Plain,
}

/// What a comparison's ratio is about.
#[derive(Clone, Copy, Default)]
pub enum Improvement {
    #[default]
    Speed,
    Memory,
    Figure,
}

impl Improvement {
    /// For better, and for worse.
    pub fn words(self) -> [&'static str; 2] {
        match self {
            Self::Speed => ["faster", "slower"],
            Self::Memory => ["less memory", "more memory"],
            Self::Figure => ["better", "worse"],
        }
    }

    /// `6.17× slower` for 0.162.
    pub fn show(self, ratio: f64) -> String {
        format!("{} {}", times(ratio), self.words()[usize::from(ratio < 1.0)])
    }

    /// `5.8× to 6.6×`, and with the words if it reaches across no change.
    pub fn interval(self, low: f64, high: f64) -> String {
        match (low < 1.0, high < 1.0) {
            (true, true) => format!("{} to {}", times(high), times(low)),
            (false, false) => format!("{} to {}", times(low), times(high)),
            _ => format!("{} to {}", self.show(low), self.show(high)),
        }
    }
}

/// The larger over the smaller.
pub fn times(ratio: f64) -> String {
    let factor = ratio.max(1.0 / ratio);
    format!("{}×", Unit::Count.show(significant(factor, if factor < 1.1 { 4 } else { 3 })))
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Headline {
    pub text: String,
    pub tone: Tone,
}

impl Headline {
    pub fn new(text: impl AsRef<str>, tone: Tone) -> Self {
        Self { text: capitalised(text.as_ref()), tone }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_interval_has_words_only_if_it_reaches_across_no_change() {
        assert_eq!(Improvement::Speed.interval(0.1, 0.2), "5× to 10×");
        assert_eq!(Improvement::Speed.interval(0.8, 1.021), "1.25× slower to 1.021× faster");
    }
}
