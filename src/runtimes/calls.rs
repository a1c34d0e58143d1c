//! Makes a profile of what an agent has counted.

use rustc_hash::FxHashSet;

use crate::model::builder::ProfileBuilder;
use crate::model::profile::*;
use crate::model::repeats::{Repeat, Watched};
use crate::model::units::Unit;

#[derive(Default)]
pub struct CountedCalls {
    pub builder: ProfileBuilder,
    calls: Vec<(NodeId, u64)>,
    ruled_out: FxHashSet<FunctionId>,
}

impl CountedCalls {
    pub fn add_calls(&mut self, start: LocationId, calls: u64) {
        self.calls.push((self.builder.node(None, start), calls));
    }

    pub fn add_repeat(&mut self, start: LocationId, site: Option<LocationId>, seen: Watched) {
        let Profile { locations, repeats, .. } = &mut self.builder.profile;
        let function = locations[start.index()].function;
        match repeats.iter_mut().find(|it| (it.function, it.site) == (function, site)) {
            Some(known) => known.seen = known.seen.and(seen),
            None => repeats.push(Repeat { function, site, seen }),
        }
    }

    /// What one process has seen to change something is no repeat in any.
    pub fn rule_out(&mut self, start: LocationId) {
        self.ruled_out.insert(self.builder.profile[start].function);
    }

    pub fn finish(mut self) -> Profile {
        self.builder.thread(Thread::default());
        let mut profile = self.builder.profile;
        profile.repeats.retain(|repeat| !self.ruled_out.contains(&repeat.function));
        profile.series.push(Series::of_sums(Metric::new(CALLS, Unit::Count), self.calls));
        crate::binary::names::make_unique(&mut profile);
        profile
    }
}
