//! Event counts for any piece of code, from a simulator or from hardware events.

use rustc_hash::FxHashMap;

use crate::binary::names::plain;
use crate::model::profile::{FunctionId, LocationId, Profile};

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Counts {
    pub instructions: f64,
    /// Data accesses that miss the first level, and the last.
    pub l1_misses: f64,
    pub ll_misses: f64,
    pub branches: f64,
    pub mispredicts: f64,
}

impl Counts {
    fn field(&mut self, event: &str) -> Option<&mut f64> {
        Some(match event {
            "Ir" | "instructions" => &mut self.instructions,
            "D1mr" | "D1mw" | "L1-dcache-load-misses" => &mut self.l1_misses,
            "DLmr" | "DLmw" | "cache-misses" | "LLC-load-misses" => &mut self.ll_misses,
            "Bc" | "branches" | "branch-instructions" => &mut self.branches,
            "Bcm" | "branch-misses" => &mut self.mispredicts,
            _ => return None,
        })
    }
}

impl std::iter::Sum for Counts {
    fn sum<I: Iterator<Item = Self>>(parts: I) -> Self {
        parts.fold(Self::default(), |a, b| Self {
            instructions: a.instructions + b.instructions,
            l1_misses: a.l1_misses + b.l1_misses,
            ll_misses: a.ll_misses + b.ll_misses,
            branches: a.branches + b.branches,
            mispredicts: a.mispredicts + b.mispredicts,
        })
    }
}

/// How two captures of one program name the same code.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Key {
    Address(String, u64),
    /// Function, file name and line, where the counts have no addresses.
    Line(String, String, u32),
}

pub struct CountTable {
    /// Real events, as opposed to simulated ones.
    pub is_measured: bool,
    pub has_cache: bool,
    pub has_branches: bool,
    pub by_address: bool,
    by_key: FxHashMap<Key, Counts>,
    by_function: Vec<Counts>,
}

fn each_count(profile: &Profile, mut visit: impl FnMut(LocationId, Counts)) {
    for series in &profile.series {
        let event = series.metric.base_name();
        for sample in &series.samples {
            let mut counts = Counts::default();
            let Some(count) = counts.field(event) else { break };
            *count = sample.weight;
            let location = profile[sample.node].location;
            visit(profile[location].previous.filter(|_| series.skids).unwrap_or(location), counts);
        }
    }
}

impl CountTable {
    pub fn of(profile: &Profile) -> Self {
        let mut counted = Counts::default();
        for series in &profile.series {
            counted.field(series.metric.base_name()).into_iter().for_each(|count| *count = 1.0);
        }
        let mut table = Self {
            is_measured: profile.series.iter().any(|series| series.sampled),
            has_cache: counted.ll_misses + counted.l1_misses > 0.0,
            has_branches: counted.mispredicts > 0.0,
            by_address: profile.locations.iter().any(|location| location.address.is_some()),
            by_key: FxHashMap::default(),
            by_function: vec![Counts::default(); profile.functions.len()],
        };
        each_count(profile, |location, counts| {
            let whole = &mut table.by_function[profile[location].function.index()];
            *whole = [*whole, counts].into_iter().sum();
        });
        table
    }

    /// Also fills in [`Self::at`], which is slow, and of use only beside sampled time.
    pub fn with_places(mut self, profile: &Profile) -> Self {
        if !self.can_judge() {
            return self;
        }
        let mut by_location = vec![Counts::default(); profile.locations.len()];
        each_count(profile, |at, counts| by_location[at.index()] = [by_location[at.index()], counts].into_iter().sum());
        for (index, counts) in by_location.into_iter().enumerate().filter(|(_, counts)| *counts != Counts::default()) {
            if let Some(key) = self.key(profile, LocationId::at(index)) {
                let sum = self.by_key.entry(key).or_default();
                *sum = [*sum, counts].into_iter().sum();
            }
        }
        self
    }

    pub fn can_judge(&self) -> bool {
        self.has_cache || self.has_branches
    }

    /// The key under which this table would hold a location of any profile.
    pub fn key(&self, profile: &Profile, location: LocationId) -> Option<Key> {
        let location = &profile[location];
        if self.by_address {
            return Some(Key::Address(profile.module_of(location.function).name().into(), location.address?));
        }
        let source = location.frames().next()?.1?;
        Some(Key::Line(
            plain(&profile[location.function].name),
            profile[source.file].rsplit('/').next()?.into(),
            source.line,
        ))
    }

    pub fn at(&self, key: &Key) -> Counts {
        self.by_key.get(key).copied().unwrap_or_default()
    }

    /// For a function of the profile that the table was made from.
    pub fn of_function(&self, function: FunctionId) -> Counts {
        self.by_function[function.index()]
    }
}
