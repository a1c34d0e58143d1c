//! How the time of a pytest suite divides.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::analysis::costs::{Costs, pytest};
use crate::model::style::Share;

/// With less in all its phases, pytest is not what the command is about.
const LEAST_SHARE: f64 = 0.05;

#[derive(Serialize, Deserialize, JsonSchema)]
pub struct PytestPhases {
    /// Finding and importing the tests, and making their cases.
    collection_percent: Share,
    /// Setting up and tearing down.
    fixtures_percent: Share,
    tests_percent: Share,
    /// Start-up, reports and exit, and any other threads and processes.
    other_percent: Share,
}

impl PytestPhases {
    pub fn of(costs: &Costs<'_>) -> Option<Self> {
        let phases = pytest::phases(costs);
        let ([collection_percent, fixtures_percent, tests_percent], all) =
            (phases.map(|cost| Share(costs.percent(cost))), phases.iter().sum());
        let other_percent = Share(costs.percent(costs.total - all));
        (costs.share(all) >= LEAST_SHARE).then_some(Self {
            collection_percent,
            fixtures_percent,
            tests_percent,
            other_percent,
        })
    }

    /// Whether a part outside the tests has more than this.
    pub fn outweigh(&self, percent: f64) -> bool {
        [self.collection_percent, self.fixtures_percent, self.other_percent].iter().any(|part| **part > percent)
    }

    pub fn sentence(&self) -> String {
        format!(
            "Under pytest, {:.0}% is collection, {:.0}% fixtures, {:.0}% the tests and {:.0}% the rest (start-up, reports, other threads and processes).",
            self.collection_percent, self.fixtures_percent, self.tests_percent, self.other_percent
        )
    }
}
