//! What a run comes to, in a few words.

use serde::Deserialize;

use super::codes::{capitalised, words};
use crate::model::notice::{Code, Notice};
use crate::model::units::{Unit, significant};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Tone {
    Good,
    Warn,
    Bad,
    Plain,
}

impl std::fmt::Display for Tone {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        out.write_str(&format!("{self:?}").to_lowercase())
    }
}

/// What a comparison's ratio is about.
#[derive(Clone, Copy, Default)]
pub enum Gain {
    #[default]
    Speed,
    Memory,
    Figure,
}

impl Gain {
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

/// The fields of a result that decide its headline.
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Judgement {
    verdict: Option<String>,
    speedup: Option<f64>,
    decided_by: Option<String>,
    harness: Option<String>,
    unchecked: Option<serde::de::IgnoredAny>,
    errors: Vec<Finding>,
    leak_sites: Vec<Finding>,
    warnings: Vec<Notice>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Finding {
    kind: String,
    doubt: Option<String>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Headline {
    pub text: String,
    pub tone: Tone,
}

impl Headline {
    /// For a run without analysis. `status` is the gate's, or the state of a run that did not end.
    pub fn of_held(status: &str) -> Option<Self> {
        let (text, tone) = match status {
            "passed" | "explained" | "ungated" => return None,
            "stopped" => ("Stopped by the gate".into(), Tone::Warn),
            "invalid" => ("Invalid measurement".into(), Tone::Bad),
            "running" | "cancelled" => (capitalised(status), Tone::Plain),
            other => (capitalised(other), Tone::Bad),
        };
        Some(Self { text, tone })
    }
}

impl Judgement {
    pub fn gain(&self) -> Gain {
        match self.decided_by.as_deref() {
            Some("memory") => Gain::Memory,
            Some("reported") if self.harness.is_none() => Gain::Figure,
            _ => Gain::Speed,
        }
    }

    /// `None` for a tool that gives no verdict.
    pub fn headline(&self) -> Option<Headline> {
        let (gain, ratio) = (self.gain(), self.speedup.unwrap_or(1.0));
        let clock = if self.decided_by.as_deref() == Some("cpu") { " in CPU time" } else { "" };
        let (text, tone) = match self.verdict.as_deref()? {
            "faster" if self.unchecked.is_some() => {
                (format!("{}, with its answer unchecked", gain.words()[0]), Tone::Warn)
            }
            "faster" if ratio > 1.0 => (gain.show(ratio) + clock, Tone::Good),
            "slower" if ratio < 1.0 => (gain.show(ratio) + clock, Tone::Bad),
            // The mean over several inputs points the other way.
            "faster" => (format!("{} in part", gain.words()[0]), Tone::Good),
            "slower" => (format!("{} in part", gain.words()[1]), Tone::Bad),
            "mixed" => (format!("partly {}", gain.words().join(", partly ")), Tone::Bad),
            "output_differs" => ("the output differs".into(), Tone::Bad),
            "no_difference" => ("no difference".into(), Tone::Plain),
            "errors" => (self.faults(), Tone::Bad),
            "clean" => ("no fault found".into(), Tone::Good),
            "incomplete" => ("the check is incomplete".into(), Tone::Warn),
            other => (words(other), Tone::Warn),
        };
        Some(match self.warnings.iter().any(|warning| warning.code == Code::DifferentWorkload) {
            true => Headline { text: capitalised(&text) + ", on a different workload", tone: Tone::Warn },
            false => Headline { text: capitalised(&text), tone },
        })
    }

    fn faults(&self) -> String {
        let errors = self.errors.iter().filter(|it| it.doubt.is_none()).map(|it| words(&it.kind));
        let leak = self.leak_sites.iter().find(|it| it.kind == "definite").map(|_| "memory leak".into());
        let mut kinds: Vec<String> = errors.chain(leak).collect();
        kinds.dedup();
        match &kinds[..] {
            [] => "faults found".into(),
            [first, second, _, _, ..] => format!("found: {first}, {second} and {} more kinds", kinds.len() - 2),
            all => format!("found: {}", all.join(", ")),
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_headline_says_which_way_and_how_far() {
        let elsewhere = [json!({"code": "different_workload", "message": ""})];
        for (result, text, tone) in [
            (json!({"verdict": "slower", "speedup": 0.162}), "6.17× slower", Tone::Bad),
            (json!({"verdict": "slower", "speedup": 1.4}), "Slower in part", Tone::Bad),
            (json!({"verdict": "faster", "speedup": 2, "decided_by": "memory"}), "2× less memory", Tone::Good),
            (
                json!({"verdict": "faster", "speedup": 4, "warnings": elsewhere}),
                "4× faster, on a different workload",
                Tone::Warn,
            ),
            (json!({"verdict": "inconclusive", "speedup": 1.3}), "Inconclusive", Tone::Warn),
            (
                json!({"verdict": "errors", "errors": [{"kind": "InvalidRead"}], "leak_sites": [{"kind": "definite"}]}),
                "Found: invalid read, memory leak",
                Tone::Bad,
            ),
        ] {
            assert_eq!(Judgement::deserialize(result).unwrap().headline(), Some(Headline { text: text.into(), tone }));
        }
        assert_eq!(Gain::Speed.interval(0.1, 0.2), "5× to 10×");
        assert_eq!(Gain::Speed.interval(0.8, 1.021), "1.25× slower to 1.021× faster");
    }
}
