//! Sampled loads and stores, by the user's line that made them.

use std::collections::BTreeMap;

use super::lines::{OwnCode, OwnLine};
use crate::model::accesses::Level;
use crate::model::profile::{FunctionId, Profile};

#[derive(Clone, Copy, Default)]
pub struct Sum {
    pub samples: u64,
    pub cycles: f64,
}

pub struct Place {
    pub function: FunctionId,
    pub line: Option<OwnLine>,
    pub by_level: BTreeMap<Level, Sum>,
}

impl Place {
    pub fn sum(&self, keep: impl Fn(Level) -> bool) -> Sum {
        let kept = self.by_level.iter().filter(|(level, _)| keep(**level));
        kept.fold(Sum::default(), |sum, (_, part)| Sum {
            samples: sum.samples + part.samples,
            cycles: sum.cycles + part.cycles,
        })
    }

    pub fn all(&self) -> Sum {
        self.sum(|_| true)
    }
}

/// Ranked by their summed latency. These events are precise, so there is no skid to correct.
pub fn places(profile: &Profile, own: &OwnCode<'_>) -> Vec<Place> {
    let mut places = BTreeMap::new();
    for accesses in &profile.accesses {
        let line = own.on_stack(accesses.node, profile[accesses.node].location);
        let function = line.map_or(profile.function_at(accesses.node), |at| at.function);
        let place = places.entry((function, line.map(|at| at.line))).or_insert(Place {
            function,
            line,
            by_level: BTreeMap::new(),
        });
        let sum = place.by_level.entry(accesses.level).or_default();
        (sum.samples, sum.cycles) = (sum.samples + accesses.samples, sum.cycles + accesses.cycles as f64);
    }
    let mut places: Vec<Place> = places.into_values().collect();
    places.sort_by(|a, b| b.all().cycles.total_cmp(&a.all().cycles).then(b.all().samples.cmp(&a.all().samples)));
    places
}
