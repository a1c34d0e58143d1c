//! The call trees of two versions laid over each other, for a differential flame graph.

use std::collections::BTreeMap;

use itertools::Itertools;
use serde::{Deserialize, Serialize};

use crate::analysis::costs::call_tree::CallTree;
use crate::analysis::costs::flame_graph::{DEEPEST, MOST_FRAMES, NARROWEST_SHARE};
use crate::model::profile::{FunctionId, SourceLine};
use crate::model::units::{clip, significant};

/// A file as it is shown, and a line.
type Place = (String, u32);

/// One version's cost by the names on a stack, over any number of profiles.
#[derive(Default)]
pub struct Stacks {
    /// At the root, this includes time that no stack accounts for.
    pub total: f64,
    callees: BTreeMap<String, Stacks>,
    place: Option<Place>,
}

#[derive(Serialize, Deserialize)]
pub struct MovedStacks {
    /// The whole program first, and each frame before its callees.
    pub frames: Vec<MovedFrame>,
}

#[derive(Serialize, Deserialize)]
pub struct MovedFrame {
    pub depth: usize,
    pub name: String,
    pub old_s: f64,
    pub new_s: f64,
    /// Each function's own time on the side where that is larger, so that what vanished and what appeared both show.
    pub width_s: f64,
    /// The change is more than sampling alone would give.
    pub is_clear: bool,
    /// In the new version.
    pub place: Option<Place>,
}

/// What a version typically takes, and how many samples its stacks rest on.
#[derive(Clone, Copy)]
pub struct Version<'a> {
    pub stacks: &'a Stacks,
    pub seconds: f64,
    pub samples: u64,
}

/// A share's part of `whole`, and the variance that sampling gives it.
pub fn time_of(share: f64, whole: f64, samples: u64) -> (f64, f64) {
    let count = samples.max(1) as f64;
    (share * whole, whole * whole * (share * (1.0 - share) + 1.0 / count) / count)
}

impl Stacks {
    pub fn add(
        &mut self,
        tree: &CallTree,
        name: impl Fn(FunctionId) -> String,
        place: impl Fn(SourceLine) -> Option<Place>,
    ) {
        let total: f64 = tree.branches.iter().map(|branch| branch.own).sum();
        self.total += total;
        let mut path: Vec<String> = Vec::new();
        for (depth, branch) in tree.walk(total * NARROWEST_SHARE).into_iter().filter(|(depth, _)| *depth < DEEPEST) {
            path.truncate(depth);
            path.push(clip(&name(branch.function), 200));
            let here = path.iter().fold(&mut *self, |caller, name| caller.callees.entry(name.clone()).or_default());
            here.total += branch.total;
            here.place = here.place.take().or_else(|| place(branch.line?));
        }
    }
}

impl MovedStacks {
    pub fn of(versions: [Version<'_>; 2]) -> Self {
        let mut frames = overlay("all", 0, versions.map(|it| Some(it.stacks)), &versions);
        let mut narrowest = NARROWEST_SHARE * frames[0].width_s;
        while frames.len() > MOST_FRAMES {
            narrowest *= 1.5;
            frames.retain(|frame| frame.width_s >= narrowest);
        }
        for frame in &mut frames {
            [frame.old_s, frame.new_s] = [frame.old_s, frame.new_s].map(|seconds| significant(seconds, 3));
        }
        Self { frames }
    }
}

/// A frame and all below it, the widest callee first.
fn overlay(name: &str, depth: usize, sides: [Option<&Stacks>; 2], versions: &[Version<'_>; 2]) -> Vec<MovedFrame> {
    let names = sides.iter().flatten().flat_map(|side| side.callees.keys()).sorted().dedup();
    let callee = |name: &String| overlay(name, depth + 1, sides.map(|side| side?.callees.get(name)), versions);
    let callees = names.map(callee).sorted_by(|a, b| b[0].width_s.total_cmp(&a[0].width_s)).collect_vec();
    let [(old_s, old_variance), (new_s, new_variance)] = [0, 1].map(|side| {
        let Version { stacks, seconds, samples } = versions[side];
        time_of(sides[side].map_or(0.0, |it| it.total / stacks.total.max(f64::MIN_POSITIVE)), seconds, samples)
    });
    let below = |part: fn(&MovedFrame) -> f64| callees.iter().map(|frames| part(&frames[0])).sum::<f64>();
    let own = (old_s - below(|it| it.old_s)).max(new_s - below(|it| it.new_s)).max(0.0);
    let frame = MovedFrame {
        depth,
        name: name.into(),
        old_s,
        new_s,
        width_s: own + below(|it| it.width_s),
        is_clear: (old_s - new_s).abs() > 3.0 * (old_variance + new_variance).sqrt(),
        place: sides[1].and_then(|it| it.place.clone()),
    };
    [frame].into_iter().chain(callees.into_iter().flatten()).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::analysis::costs::Costs;
    use crate::model::builder::profile_of;

    #[test]
    fn what_vanished_and_what_appeared_both_have_a_width() {
        let [old, new] = [["main;scan 600", "main;print 200"], ["main;hash 50", "main;print 200"]].map(|lines| {
            let (profile, mut stacks) = (profile_of(&lines), Stacks::default());
            stacks.add(&Costs::new(&profile, &profile.series[0]).tree(), |it| profile[it].name.clone(), |_| None);
            stacks
        });
        let moved = MovedStacks::of([
            Version { stacks: &old, seconds: 0.8, samples: 800 },
            Version { stacks: &new, seconds: 0.25, samples: 250 },
        ]);
        let rows: Vec<_> = moved.frames.iter().map(|it| (&*it.name, significant(it.width_s, 3), it.is_clear)).collect();
        assert_eq!(rows[1..], [("main", 0.85, true), ("scan", 0.6, true), ("print", 0.2, false), ("hash", 0.05, true)]);
    }
}
