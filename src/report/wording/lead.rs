//! What a run's page leads with: the question, the verdict, the answer, the warnings and the gate's record.

use serde_json::Value;

use super::cells::{Wording, label};
use super::codes::{capitalised, words};
use super::prose::{Span, prose};
use super::verdict::{Headline, times};
use crate::model::notice::Code;
use crate::model::style::Style;
use crate::model::units::{Amount, clip, decimals, name_of};
use crate::report::fields::{Content, Group};

#[derive(Default)]
pub struct Lead {
    pub question: Option<String>,
    pub run: String,
    pub tool: String,
    /// What kind of run it is, in words.
    pub kind: &'static str,
    pub name: String,
    pub method: String,
    pub started: String,
    pub headline: Option<Headline>,
    pub summary: Vec<Span>,
    /// The gate's status, or the state of a run that did not end. Never good: it says nothing of what the run found.
    pub status: Headline,
    /// The run has no analysis, so the gate's record is all that there is to read.
    pub is_held: bool,
    /// It waits for an explanation.
    pub is_stopped: bool,
    pub smoke: &'static str,
    pub reasons: Vec<Notice>,
    pub warnings: Vec<Notice>,
    pub checks: Vec<Check>,
    pub estimate: Option<String>,
    pub explanation: Option<String>,
}

pub struct Notice {
    pub title: String,
    pub message: Vec<Span>,
}

impl Notice {
    pub fn new(code: Code, message: &str) -> Self {
        Self { title: capitalised(&words(&name_of(code))), message: prose(message) }
    }
}

pub struct Check {
    pub name: String,
    pub estimated: String,
    pub actual: String,
    pub miss: String,
    /// As the gate counts it.
    pub factor: f64,
    /// Where the measurement lies on a scale from 30 times under the estimate to 30 times over, in percent.
    pub position: f64,
}

/// The check that the named functions have at least some share.
const HOT_FUNCTIONS: &str = "hot_functions_percent";

/// Saved runs hold their estimates and checks by these names alone, so the names never change.
fn style_of_estimated(name: &str) -> Style {
    match name {
        "seconds" => Style::Seconds,
        "p50_ms" => Style::Milliseconds,
        "nanoseconds" => Style::Nanoseconds,
        "peak_bytes" | "leaked_bytes" => Style::Bytes,
        "speedup" => Style::Gain,
        HOT_FUNCTIONS | "tiers.t0" | "tiers.t1" | "tiers.t2" => Style::Percent,
        _ => Style::Plain,
    }
}

pub fn estimate_in_words(wording: Wording, estimate: &Value) -> String {
    let mut figures = Group::of(estimate);
    figures.0.iter_mut().for_each(|field| field.style = style_of_estimated(&field.name));
    wording.text(Style::Plain, &Content::Group(figures))
}

/// The two figures' own ratio. The gate's `factor` is another where one of them is under its floor.
fn miss(name: &str, estimated: f64, actual: f64, factor: f64) -> String {
    let ratio = actual / estimated;
    let direction = if ratio < 1.0 { "lower" } else { "higher" };
    match ratio.max(1.0 / ratio) {
        _ if estimated == actual || (factor <= 1.0 && name == HOT_FUNCTIONS) => "no miss".into(),
        _ if actual == 0.0 => "none found".into(),
        _ if estimated == 0.0 => "none expected".into(),
        real if real < factor * 1.02 => format!("{} {direction}", times(ratio)),
        _ => format!("{} {direction}, which counts as {} for so small a figure", times(ratio), times(factor)),
    }
}

impl Check {
    pub fn new(wording: Wording, name: &str, estimated: Amount, actual: Amount, factor: f64) -> Self {
        let style = style_of_estimated(name);
        let [estimated, actual] = [estimated, actual].map(|Amount(amount)| decimals(amount, 3));
        let show = |amount| wording.figure(style, amount);
        let distance = factor.clamp(1.0, 30.0).log(30.0) * if actual < estimated { -50.0 } else { 50.0 };
        let miss = miss(name, estimated, actual, factor);
        let (name, estimated) = match style {
            _ if name == HOT_FUNCTIONS => ("named functions' share".into(), format!("≥ {}", show(estimated))),
            Style::Seconds | Style::Nanoseconds => ("time".into(), show(estimated)),
            _ if name.contains(' ') => (clip(name, 200), show(estimated)),
            _ => (label(name, style), show(estimated)),
        };
        Self { name, estimated, actual: show(actual), miss, factor, position: 50.0 + distance }
    }
}

impl Lead {
    pub fn title(&self) -> &str {
        self.question.as_ref().unwrap_or(&self.name)
    }

    pub fn worst_miss(&self) -> f64 {
        self.checks.iter().map(|check| check.factor).fold(0.0, f64::max)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    impl Lead {
        /// Of a run that passed the gate on a noisy machine.
        pub fn example(kind: &'static str, summary: &str, checks: Vec<Check>) -> Self {
            let status = Headline { text: "passed".into(), ..Headline::default() };
            let (summary, warnings) = (prose(summary), vec![Notice::new(Code::Noisy, "Other work ran.")]);
            Self { run: "x".into(), name: "app".into(), kind, summary, status, warnings, checks, ..Self::default() }
        }
    }

    #[test]
    fn a_miss_is_the_ratio_of_the_figures_beside_it() {
        assert_eq!(miss("seconds", 1.0, 0.25, 4.0), "4× lower");
        assert_eq!(miss("seconds", 0.1, 0.00137, 10.0), "73× lower, which counts as 10× for so small a figure");
        assert_eq!(miss("hot_functions_percent", 50.0, 80.0, 1.0), "no miss");
        assert_eq!(miss("errors", 0.0, 7.0, 7.0), "none expected");
    }
}
