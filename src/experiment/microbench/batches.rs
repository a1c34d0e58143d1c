//! A snippet's timed batches.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::analysis::statistics::{median, quantile};
use crate::model::style::{BareNanoseconds, Nanoseconds};
use crate::model::units::{decimals, significant};
use crate::process::machine::read;
use crate::store::run::Run;

pub const BATCHES: &str = "batches.txt";

/// Nanoseconds and ticks for one iteration, of the empty loop, the code and the variant.
type Round = [(f64, f64); 3];

pub struct Batches {
    pub rounds: Vec<Round>,
    pub dropped: usize,
    pub keeps_disturbed: bool,
}

#[derive(Serialize, Deserialize, JsonSchema)]
pub struct Cost {
    /// For one iteration, less the empty loop.
    pub nanoseconds: BareNanoseconds,
    /// The 10th and 90th percentile of the batches.
    low_ns: Nanoseconds,
    high_ns: Nanoseconds,
    /// Of the timestamp counter, which runs at a fixed rate: these are not core cycles. Only for compiled code.
    ticks: Option<f64>,
    /// In Python and JavaScript, before any cache is warm. That of `code` comes first.
    pub first_call_ns: Option<Nanoseconds>,
    pub optimized_away: bool,
}

fn round(value: f64) -> f64 {
    decimals(significant(value.max(0.0), 3), 2)
}

impl Cost {
    pub fn set(&mut self, nanoseconds: f64) {
        self.ticks = self.ticks.map(|ticks| round(ticks * nanoseconds / *self.nanoseconds));
        self.nanoseconds.0 = round(nanoseconds);
        (self.low_ns.0, self.high_ns.0) = (self.low_ns.min(*self.nanoseconds), self.high_ns.max(*self.nanoseconds));
    }
}

impl Batches {
    pub fn read(run: &Run) -> Option<Self> {
        let numbers: Vec<f64> =
            read(run.path(BATCHES)).split_whitespace().map(str::parse).collect::<std::result::Result<_, _>>().ok()?;
        let parse = |lines: &[f64]| {
            let mut round = Round::default();
            lines.chunks(5).for_each(|line| round[(line[0] as usize).min(2)] = (line[2] / line[1], line[3] / line[1]));
            (round, lines.chunks(5).all(|line| line[4] == 0.0))
        };
        let all: Vec<(Round, bool)> = numbers.chunks_exact(15).map(parse).collect();
        let keeps_disturbed = all.iter().filter(|(_, is_quiet)| *is_quiet).count() < all.len().min(10);
        let rounds: Vec<Round> =
            all.iter().filter(|(_, is_quiet)| *is_quiet || keeps_disturbed).map(|(round, _)| *round).collect();
        (!rounds.is_empty()).then(|| Self { dropped: all.len() - rounds.len(), rounds, keeps_disturbed })
    }

    pub fn harness_ns(&self) -> f64 {
        median(&self.rounds.iter().map(|round| round[0].0).collect::<Vec<_>>())
    }

    pub fn cost(&self, variant: usize) -> Cost {
        let net: Vec<f64> = self.rounds.iter().map(|round| round[variant].0 - round[0].0).collect();
        let ticks: Vec<f64> = self.rounds.iter().map(|round| round[variant].1 - round[0].1).collect();
        Cost {
            nanoseconds: BareNanoseconds(round(median(&net))),
            low_ns: Nanoseconds(round(quantile(&net, 0.1))),
            high_ns: Nanoseconds(round(quantile(&net, 0.9))),
            ticks: self.rounds.iter().any(|round| round[variant].1 > 0.0).then(|| round(median(&ticks))),
            first_call_ns: None,
            optimized_away: median(&net) < 0.6 * self.harness_ns(),
        }
    }
}
