//! The part of a run that is asked about.

use crate::model::language::Chore;
use crate::model::profile::{FunctionId, NodeId, Profile, Series};

/// Where a stack is, as seen from some functions.
#[derive(Clone, Copy, PartialEq)]
pub enum Standing {
    Outside,
    /// Under this one of them, which is the outermost.
    Under(FunctionId),
    /// In an import that happens under them. One that they happen to run in does not count.
    Importing,
}

/// By node. `marked` is by function.
pub fn standings(profile: &Profile, marked: &[bool]) -> Vec<Standing> {
    let step = |outer: Standing, function: FunctionId| match outer {
        Standing::Outside if marked[function.index()] => Standing::Under(function),
        Standing::Under(_) if is_import(profile, function) && !marked[function.index()] => Standing::Importing,
        _ => outer,
    };
    profile.down_stacks(|node, outer| {
        let frames = profile[profile[node].location].frames().rev();
        frames.map(|(function, _)| function).fold(outer.unwrap_or(Standing::Outside), step)
    })
}

pub(super) fn is_import(profile: &Profile, function: FunctionId) -> bool {
    profile[function].name.starts_with(Chore::Import.name())
}

/// Some of a profile's stacks. It has a copy of each series with only their samples, so that code which reads the
/// samples of a [`Costs`](super::Costs) cannot see more than its sums hold.
pub struct Focus {
    /// By node, as the leaf of a sample.
    keeps: Vec<bool>,
    /// In the order of the profile's.
    pub(super) series: Vec<Series>,
}

impl Focus {
    /// All that runs under the marked functions, but for imports.
    pub fn under(profile: &Profile, marked: &[bool]) -> Self {
        let standings = standings(profile, marked);
        Self::on(profile, |node| matches!(standings[node.index()], Standing::Under(_)))
    }

    pub fn on(profile: &Profile, keep: impl Fn(NodeId) -> bool) -> Self {
        let mut keeps = vec![false; profile.nodes.len()];
        profile.series.iter().flat_map(|series| &series.samples).for_each(|sample| keeps[sample.node.index()] = true);
        profile.node_ids().for_each(|node| keeps[node.index()] = keeps[node.index()] && keep(node));
        let narrow = |all: &Series| {
            let is_kept: Vec<bool> = all.samples.iter().map(|sample| keeps[sample.node.index()]).collect();
            Series {
                metric: all.metric.clone(),
                samples: chosen(&all.samples, &is_kept),
                edges: Vec::new(),
                activities: chosen(&all.activities, &is_kept),
                multiples: chosen(&all.multiples, &is_kept),
                guest: chosen(&all.guest, &is_kept),
                ..*all
            }
        };
        Self { series: profile.series.iter().map(narrow).collect(), keeps }
    }

    pub fn keeps(&self, node: NodeId) -> bool {
        self.keeps[node.index()]
    }
}

fn chosen<T: Clone>(all: &[T], is_kept: &[bool]) -> Vec<T> {
    all.iter().zip(is_kept).filter(|(_, is_kept)| **is_kept).map(|(item, _)| item.clone()).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::analysis::costs::Costs;
    use crate::model::builder::profile_of;

    #[test]
    fn imports_under_the_function_are_left_out_and_those_around_it_are_not() {
        let mut profile = profile_of(&["main;set_up 5", "main;f;g 3", "main;f;[import];f 7", "main;[import];f 1"]);
        let other = crate::model::rewrite::absorb(&mut profile, &profile_of(&["main;set_up 4", "main;f 2"]), 1);
        let focus = Focus::under(&profile, &Vec::from_iter(profile.functions.iter().map(|it| it.name == "f")));
        let costs = Costs::within(&profile, &profile.series[0], Some(&focus));
        assert_eq!((costs.samples, costs.series.samples.len(), costs.share_of_run(costs.total)), (4, 4, 0.25));
        assert_eq!(costs.of_series(profile.series_named(&other.unwrap()).unwrap()).samples, 2);
    }
}
