//! The Fermi gate's rules. They are pure: the pipeline gathers an [`Observation`] and acts on the verdict.

pub mod explanation;
pub mod profile_checks;
pub mod released;
mod runtime_checks;
pub mod tiers;
pub mod track_record;
pub mod workload_checks;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::model::notice::{Code, Notice};
use crate::model::units::{Amount, Unit, significant};

const STOP_FACTOR: f64 = 10.0;
const WARN_FACTOR: f64 = 3.0;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Status {
    /// The run has not got as far as validation.
    #[default]
    Pending,
    Passed,
    Stopped,
    Explained,
    Invalid,
    Ungated,
}

impl Status {
    pub fn releases_analysis(self) -> bool {
        matches!(self, Self::Passed | Self::Explained | Self::Ungated)
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Smoke {
    #[default]
    NotRun,
    Passed,
    /// An earlier pass still holds.
    Cached,
    Failed,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
pub struct Gate {
    pub status: Status,
    pub reasons: Vec<Notice>,
    pub smoke: Smoke,
    /// Each estimate beside what was measured.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub checks: Vec<Check>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub explanation: Option<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Check {
    pub name: String,
    pub estimated: Amount,
    pub actual: Amount,
    /// The larger over the smaller, after floors.
    pub factor: f64,
}

/// An estimated figure and its measurement.
pub struct Quantity {
    pub name: String,
    pub unit: Unit,
    pub estimated: f64,
    pub actual: f64,
}

impl Quantity {
    pub fn new(name: impl Into<String>, unit: Unit, estimated: f64, actual: f64) -> Self {
        Self { name: name.into(), unit, estimated, actual }
    }

    fn floor(&self) -> f64 {
        match self.unit {
            Unit::Seconds => 0.01,
            Unit::Bytes => 1024.0,
            Unit::Count => 1.0,
            Unit::Nanoseconds => 0.2,
            Unit::Ratio => 0.001,
        }
    }

    fn factor(&self) -> f64 {
        self.estimated.max(self.actual).max(self.floor()) / self.estimated.min(self.actual).max(self.floor())
    }

    /// The two figures' own ratio, and the gate's where a floor makes that another.
    fn miss(&self) -> String {
        let (counted, floor) = (Unit::Ratio.show(self.factor()), self.unit.show(self.floor()));
        match self.estimated.min(self.actual) {
            least if least >= self.floor() => format!(", {counted} off"),
            least => {
                let real = (least > 0.0).then(|| Unit::Ratio.show(self.estimated.max(self.actual) / least));
                let real = real.map(|real| format!(", {real} off")).unwrap_or_default();
                format!("{real} (the gate counts anything under {floor} as {floor}, and so this as {counted})")
            }
        }
    }

    fn check(&self) -> Check {
        let actual = if self.actual.fract() == 0.0 { self.actual } else { significant(self.actual, 4) };
        Check {
            name: self.name.clone(),
            estimated: Amount(self.estimated),
            actual: Amount(actual),
            factor: significant(self.factor(), 3),
        }
    }

    fn describe(&self) -> String {
        let (estimated, actual) = (self.unit.show(self.estimated), self.unit.show(self.actual));
        let cause = match (self.unit, self.actual < self.estimated) {
            (Unit::Ratio, _) => "The change does not do what you believed: check that the right build ran.",
            (_, true) => {
                "The program probably did less than you think: check its arguments, input and output for an early exit."
            }
            (Unit::Seconds, false) => "Check for a debug build, a larger input than you meant, or waiting.",
            (_, false) => "The program does more than you think: check the input's size and your arithmetic.",
        };
        format!("`{}` was estimated at {estimated} and measured at {actual}{}. {cause}", self.name, self.miss())
    }
}

/// Everything that validation needs to know about a finished measurement.
#[derive(Default)]
pub struct Observation {
    pub checks: Vec<Check>,
    /// The measurement itself is broken.
    pub faults: Vec<Notice>,
    pub stops: Vec<Notice>,
    pub warnings: Vec<Notice>,
    /// Shown with a stop, by name only.
    pub top_functions: Vec<String>,
}

impl Observation {
    pub fn broken(fault: Notice) -> Self {
        Self { faults: vec![fault], ..Self::default() }
    }

    /// A program that failed often leaves no capture, and that is then the thing to mend. So its stop is said first.
    pub fn after_first_stop(&self, cause: &str) -> String {
        self.stops.first().map_or(cause.into(), |stop| format!("{} {cause}", stop.message))
    }

    pub fn compare(&mut self, quantity: &Quantity) {
        let Check { estimated, actual, .. } = quantity.check();
        self.compare_as(quantity, (estimated.0, actual.0), quantity.describe());
    }

    /// For a quantity with a floor or a unit of its own: `shown` is the estimate and the actual as the caller knows them.
    pub fn compare_as(&mut self, quantity: &Quantity, shown: (f64, f64), miss: String) {
        self.checks.push(Check { estimated: Amount(shown.0), actual: Amount(shown.1), ..quantity.check() });
        if quantity.factor() > STOP_FACTOR {
            self.stops.push(Code::EstimateMissed.says(miss));
        } else if quantity.factor() > WARN_FACTOR {
            self.warnings.push(Code::EstimateOff.says(miss));
        }
    }

    /// For errors and leaks. Finding more than expected is a result; finding none where some were expected stops.
    pub fn compare_faults(&mut self, quantity: &Quantity) {
        if quantity.actual >= quantity.estimated {
            self.checks.push(quantity.check());
        } else if quantity.actual == 0.0 {
            self.checks.push(quantity.check());
            self.stops.push(Code::EstimateMissed.says(format!(
                "`{}` was estimated at {}, and none were found. Check that this input reaches the faulty code, \
                 and that the compiler did not remove it.",
                quantity.name,
                quantity.unit.show(quantity.estimated)
            )));
        } else {
            self.compare(quantity);
        }
    }

    /// Whether a broken profiler could explain the outcome, so that an old smoke test is no longer proof.
    pub fn doubts_the_profiler(&self) -> bool {
        let codes = [
            Code::EstimateMissed,
            Code::HotFunctionsMissed,
            Code::NoSamples,
            Code::ProfilerFailed,
            Code::NothingIntercepted,
        ];
        self.faults.iter().chain(&self.stops).any(|notice| codes.contains(&notice.code))
    }

    pub fn verdict(&self, has_estimate: bool, smoke: Smoke) -> Gate {
        let (status, reasons) = if !self.faults.is_empty() {
            (Status::Invalid, self.faults.clone())
        } else if !has_estimate {
            (Status::Ungated, Vec::new())
        } else if self.stops.is_empty() {
            (Status::Passed, Vec::new())
        } else {
            (Status::Stopped, self.stops.clone())
        };
        Gate { status, reasons, smoke, checks: self.checks.clone(), explanation: None }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn codes(observation: &Observation) -> Vec<Code> {
        observation.stops.iter().chain(&observation.warnings).map(|notice| notice.code).collect()
    }

    #[test]
    fn the_bands_are_three_and_ten_times_above_the_floors() {
        for (unit, estimated, actual, expected) in [
            (Unit::Seconds, 1.0, 3.0, None),
            (Unit::Seconds, 1.0, 3.1, Some(Code::EstimateOff)),
            (Unit::Seconds, 10.0, 1.0, Some(Code::EstimateOff)),
            (Unit::Seconds, 1.0, 10.1, Some(Code::EstimateMissed)),
            (Unit::Seconds, 1.0, 0.09, Some(Code::EstimateMissed)),
            (Unit::Seconds, 0.00001, 0.02, None),
            (Unit::Bytes, 0.0, 2000.0, None),
            (Unit::Count, 0.0, 11.0, Some(Code::EstimateMissed)),
        ] {
            let mut observation = Observation::default();
            observation.compare(&Quantity::new("it", unit, estimated, actual));
            assert_eq!(codes(&observation), Vec::from_iter(expected), "{estimated} against {actual}");
        }
    }

    #[test]
    fn a_miss_is_stated_as_the_ratio_of_its_own_figures() {
        assert_eq!(Quantity::new("it", Unit::Seconds, 1.0, 10.2).miss(), ", 10.2x off");
        assert_eq!(
            Quantity::new("it", Unit::Seconds, 0.1, 0.00137).miss(),
            ", 73x off (the gate counts anything under 10 ms as 10 ms, and so this as 10x)"
        );
    }

    #[test]
    fn more_faults_than_expected_never_stop_and_none_always_do() {
        for (estimated, actual, expected) in
            [(0.0, 500.0, None), (0.0, 0.0, None), (1.0, 0.0, Some(Code::EstimateMissed))]
        {
            let mut observation = Observation::default();
            observation.compare_faults(&Quantity::new("errors", Unit::Count, estimated, actual));
            assert_eq!(codes(&observation), Vec::from_iter(expected));
        }
    }
}
