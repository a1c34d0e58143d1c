//! How many of a load's requests failed on each side.

use crate::formats::benchmarks::Harness;
use crate::formats::loads::Served;
use crate::model::units::Unit;

/// In standard errors: where the old side fails too, the new side's share must lie this far above.
const CLEARLY_MORE: f64 = 3.0;
/// Headers and rounding move the size of a response by less.
const OTHER_SIZE: f64 = 1.1;

/// The sums over the old side's runs and the new side's.
pub struct Requests {
    harness: Harness,
    sums: [Served; 2],
}

impl Requests {
    pub fn counted_by(harness: Harness) -> Option<Self> {
        harness.is_load().then(|| Self { harness, sums: Default::default() })
    }

    /// Adds what a run of each side printed, and returns how many requests each made.
    pub fn add(&mut self, stdouts: [String; 2]) -> (f64, f64) {
        let runs = stdouts.map(|stdout| self.harness.served(&stdout));
        self.sums.iter_mut().zip(runs).for_each(|(sum, run)| *sum += run);
        (runs[0].requests.max(1.0), runs[1].requests.max(1.0))
    }

    fn failing(&self) -> [f64; 2] {
        self.sums.map(|it| it.failures / it.requests.max(1.0))
    }

    pub fn difference(&self) -> Option<String> {
        let ([old, new], [old_share, new_share]) = (self.sums, self.failing());
        let pooled = (old.failures + new.failures) / (old.requests + new.requests).max(1.0);
        let error = (pooled * (1.0 - pooled) * (1.0 / old.requests.max(1.0) + 1.0 / new.requests.max(1.0))).sqrt();
        (new.failures > 0.0 && (old.failures == 0.0 || new_share - old_share > CLEARLY_MORE * error)).then(|| {
            format!(
                "More requests fail (no answer, or a status other than 2xx): {} counted {} of {} on the new side, and {} of {} on the old.",
                self.harness.name, new.failures, new.requests, old.failures, old.requests
            )
        })
    }

    /// Why the same share of failures does not show the answers to be the same.
    pub fn doubt(&self) -> Option<String> {
        let [old, new] = self.sums.map(|it| it.bytes / it.requests.max(1.0));
        match self.failing() {
            [old, new] if old.min(new) > 0.5 => Some("Most requests fail on both sides.".into()),
            // Its error pages had another size.
            [old, new] if old > new + 0.1 => None,
            _ => (old.max(new) > OTHER_SIZE * old.min(new)).then(|| {
                format!(
                    "A response has {} on the old side, and {} on the new.",
                    Unit::Bytes.show(old),
                    Unit::Bytes.show(new)
                )
            }),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn failures_count_as_a_share_and_beyond_chance() {
        let harness = crate::formats::benchmarks::harness("9 requests in 1.0s, 1KB read\nRequests/sec: 9.0").unwrap();
        let differs = |old: (f64, f64), new: (f64, f64)| {
            let sums = [old, new].map(|(failures, requests)| Served { requests, failures, bytes: 0.0 });
            Requests { harness, sums }.difference().is_some()
        };
        assert!(differs((0.0, 100.0), (1.0, 9000.0)) && differs((10.0, 1000.0), (100.0, 1000.0)));
        assert!(!differs((10.0, 1000.0), (115.0, 10_000.0)) && !differs((10.0, 1000.0), (0.0, 1000.0)));
    }
}
