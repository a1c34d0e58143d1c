//! Where time came or went between two versions of a program, by the user's own functions.

use std::collections::{BTreeMap, BTreeSet};

use itertools::Itertools;
use rustc_hash::FxHashMap;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::next_targets::{self, NextTarget};
use super::operations::Counts;
use super::stacks::{self, MovedStacks, Stacks, Version};
use crate::analysis::costs::flame_graph;
use crate::analysis::costs::lines::OwnCode;
use crate::analysis::costs::{Costs, under_any};
use crate::analysis::names::vocabulary::Name;
use crate::analysis::time::own_tree::OwnTree;
use crate::analysis::time::own_tree::parts::Spot;
use crate::analysis::waiting;
use crate::binary::names::{plain, plain_of};
use crate::model::ownership::is_language_runtime;
use crate::model::profile::{FileId, FunctionId, FunctionKind, NodeId, Profile, Series, SourceLine};
use crate::model::style::{FileName, FunctionName, LineNumber, Seconds};
use crate::model::text::Text;
use crate::model::units::{clip, significant};

const MOST_ROWS: usize = 5;

#[derive(Clone, Serialize, Deserialize, JsonSchema)]
pub struct Change {
    /// `f + g` if either version folded their identical code into one.
    pub function: FunctionName,
    pub file: Option<FileName>,
    /// Its costliest line, in the new version if it has any cost there.
    pub line: Option<LineNumber>,
    /// In the function and the libraries that it calls, for one run. Under a harness, for one iteration.
    pub old_s: Seconds,
    pub new_s: Seconds,
}

/// One of the user's own files, as it is in the version that was profiled.
pub struct Source {
    pub shown: String,
    pub text: Text,
}

/// What the figure that is to be explained covers.
#[derive(Clone, Copy)]
pub enum Scope<'a> {
    Whole,
    /// A run of this many seconds, of which the threads that count may fill only a part.
    Elapsed(f64),
    /// What a harness times, which it runs in a function whose name holds this.
    Iterations(&'a str),
}

impl Scope<'_> {
    fn costs<'a>(self, profile: &'a Profile, series: &'a Series, in_own_code: &[bool]) -> Costs<'a> {
        let Self::Iterations(name) = self else { return Costs::new(profile, series) };
        let is_timed = under_any(profile, |it| it.name.contains(name));
        let tests: [&dyn Fn(usize) -> bool; 2] = [&|at| is_timed[at] && in_own_code[at], &|at| in_own_code[at]];
        let mut narrowed = tests.iter().map(|test| Costs::filtered(profile, series, |it| test(it.node.index())));
        narrowed.find(|costs| costs.samples > 0).unwrap_or_else(|| Costs::new(profile, series))
    }
}

/// By node: whether its stack has a line of the user's.
fn in_own_code(profile: &Profile, is_own: &[bool]) -> Vec<bool> {
    let own = OwnCode::new(profile, is_own);
    profile.node_ids().map(|node| own.on_stack(node, profile[node].location).is_some()).collect()
}

/// A function's name and file.
type Key = (String, Option<String>);

/// One version's cost by function and file.
#[derive(Default)]
pub struct Shares {
    functions: BTreeMap<Key, Share>,
    /// The names that share one piece of code.
    folded: BTreeSet<BTreeSet<String>>,
    stacks: Stacks,
    total: f64,
    /// The seconds of each run that was profiled on the wall clock.
    elapsed: Vec<f64>,
    pub samples: u64,
    /// Of the profile with the most samples, and those.
    pub targets: (Vec<NextTarget>, u64),
    /// Of the last profile.
    pub operations: Option<Counts>,
    /// Of the user's files.
    pub texts: BTreeMap<String, Vec<u8>>,
}

#[derive(Default)]
struct Share {
    cost: f64,
    by_line: BTreeMap<u32, f64>,
}

impl Shares {
    /// `sources` is by file.
    pub fn add(&mut self, profile: &mut Profile, sources: &[Option<Source>], scope: Scope<'_>) {
        let is_own = Vec::from_iter(sources.iter().map(Option::is_some));
        waiting::add_series(profile);
        let (profile, in_own_code) = (&*profile, in_own_code(profile, &is_own));
        let Some(series) = profile.default_series() else { return };
        let costs = scope.costs(profile, series, &in_own_code);
        let has_own_code = costs.sum_where(|leaf| in_own_code[leaf.index()]) > 0.0;
        let (own, names) = (OwnCode::new(profile, &is_own), Name::of_all(profile));
        self.operations = Counts::of(&costs, &own);
        let text = |file: FileId| Some(&sources[file.index()].as_ref()?.text);
        let tree = OwnTree::new(&costs, &own, &names, &text);
        if costs.samples > self.targets.1 {
            let path_of = |file: FileId| Some(sources[file.index()].as_ref()?.shown.clone());
            self.targets = (next_targets::of(&tree, path_of), costs.samples);
        }
        // Not the tree's own blame, which rests on the samples and so could differ between the versions.
        let is_getter = |spot: &Spot| {
            tree.routine(spot.branch).is_inlined && tree.body(spot.branch).is_some_and(|it| !it.may_loop())
        };
        let answering = |spent| tree.outwards(spent).find(|spot| !is_getter(spot)).unwrap_or(spent);
        let spots: FxHashMap<_, _> =
            tree.charges.iter().filter_map(|it| Some((it.leaf?, answering(it.spent)))).collect();
        let may_be_own = |node: NodeId| {
            let location = &profile[profile[node].location];
            location.source.is_none() || is_language_runtime(&profile.module_of(location.function).path)
        };
        // The rest is a launcher's, an idle pool's, or the start of a runtime. Without lines, any of it may be the user's.
        let is_listed =
            |leaf: NodeId| in_own_code[leaf.index()] || (!has_own_code && profile.stack(leaf).all(may_be_own));
        for (leaf, cost) in costs.leaves().filter(|(leaf, _)| is_listed(*leaf)) {
            let spot = spots.get(&leaf);
            let routine = spot.map(|spot| tree.routine(spot.branch));
            let name = lasting_name(profile, routine.map_or_else(|| own.nearest_function(leaf), |it| it.function));
            let file = routine.and_then(|it| sources[it.file?.index()].as_ref()).map(|it| it.shown.clone());
            let share = self.functions.entry((name, file)).or_default();
            share.cost += cost;
            if let Some(at) = spot.and_then(|spot| spot.line) {
                *share.by_line.entry(at.line).or_default() += cost;
            }
        }
        if let Some(tree) = flame_graph::with_lines(&costs, &is_own) {
            let place = |at: SourceLine| Some((sources[at.file.index()].as_ref()?.shown.clone(), at.line));
            self.stacks.add(&tree, |function| lasting_name(profile, function), place);
        }
        self.texts.extend(sources.iter().flatten().map(|it| (it.shown.clone(), it.text.to_vec())));
        let folded = profile.functions.iter().filter(|it| !it.aliases.is_empty());
        self.folded.extend(folded.map(|it| it.aliases.iter().cloned().chain([plain_of(it)]).collect()));
        let elapsed = if let Scope::Elapsed(seconds) = scope { Some(seconds) } else { None };
        let total = costs.total.max(elapsed.unwrap_or(0.0) * 1e9);
        self.elapsed.extend(elapsed);
        self.stacks.total += total - costs.total;
        (self.total, self.samples) = (self.total + total, self.samples + costs.samples);
    }

    fn time_of(&self, keys: &[&Key], whole: f64) -> (f64, f64) {
        let costs = keys.iter().filter_map(|&key| self.functions.get(key));
        stacks::time_of(costs.fold(0.0, |sum, it| sum + it.cost / self.total), whole, self.samples)
    }

    /// The part of a typical run that stands for what the profiled ones took longer. It may all have gone to one function.
    fn delay_s(&self, typical_s: f64) -> f64 {
        let (profiled_s, expected_s) = (self.elapsed.iter().sum::<f64>(), self.elapsed.len() as f64 * typical_s);
        if profiled_s > expected_s { typical_s * (1.0 - expected_s / profiled_s) } else { 0.0 }
    }

    /// The costliest of `keys` here, with its costliest line.
    fn place_of<'a>(&self, keys: &[&'a Key]) -> Option<(&'a Key, Option<u32>)> {
        let shares = keys.iter().filter_map(|&key| Some((key, self.functions.get(key)?)));
        let (key, share) = shares.max_by(|a, b| a.1.cost.total_cmp(&b.1.cost))?;
        Some((key, share.by_line.iter().max_by(|a, b| a.1.total_cmp(b.1)).map(|(line, _)| *line)))
    }
}

/// Each function alone, except that those which either version folded can only be compared together.
fn comparable(both: [&Shares; 2]) -> Vec<Vec<&Key>> {
    let keys: BTreeSet<&Key> = both.iter().flat_map(|side| side.functions.keys()).collect();
    let mut groups: Vec<Vec<&Key>> = keys.into_iter().map(|key| vec![key]).collect();
    for names in both.iter().flat_map(|side| &side.folded) {
        let is_folded = |group: &mut Vec<&Key>| group.iter().any(|(name, _)| names.contains(&plain(name)));
        let joined = groups.extract_if(.., is_folded).flatten().collect();
        groups.push(joined);
    }
    groups
}

/// An address means nothing in another build.
fn lasting_name(profile: &Profile, function: FunctionId) -> String {
    match profile[function].kind {
        FunctionKind::Unnamed => format!("[unnamed code in {}]", profile.module_of(function).name()),
        _ => profile[function].bare_name().into(),
    }
}

pub fn stacks(both: [&Shares; 2], seconds: [f64; 2]) -> MovedStacks {
    MovedStacks::of([0, 1].map(|at| Version {
        stacks: &both[at].stacks,
        seconds: seconds[at],
        samples: both[at].samples,
    }))
}

/// The largest first. `seconds` is what each version typically takes, as one profiled run may meet a slow moment.
pub fn changes([old, new]: [&Shares; 2], seconds: [f64; 2]) -> Vec<Change> {
    let row = |keys: Vec<&Key>| {
        let ((old_s, old_variance), (new_s, new_variance)) =
            (old.time_of(&keys, seconds[0]), new.time_of(&keys, seconds[1]));
        let least = (3.0 * (old_variance + new_variance).sqrt()).max(0.05 * (seconds[0] - seconds[1]).abs());
        let ((_, file), line) = new.place_of(&keys).or_else(|| old.place_of(&keys))?;
        ((old_s - new_s).abs() > least).then(|| Change {
            function: match &keys[..] {
                [(name, _)] => FunctionName(name.clone()),
                _ => FunctionName(clip(&keys.iter().map(|(name, _)| name).join(" + "), 200)),
            },
            file: file.clone().map(FileName),
            line: line.map(LineNumber),
            old_s: Seconds(significant(old_s, 3)),
            new_s: Seconds(significant(new_s, 3)),
        })
    };
    let size = |it: &Change| (*it.old_s - *it.new_s).abs();
    let is_beyond_delay =
        |it: &Change| size(it) > if *it.old_s > *it.new_s { old.delay_s(seconds[0]) } else { new.delay_s(seconds[1]) };
    let mut rows = comparable([old, new]).into_iter().filter_map(row).sorted_by(|a, b| size(b).total_cmp(&size(a)));
    // The timed runs have shown that something moved, so the largest needs no more proof.
    rows.next().into_iter().chain(rows.filter(is_beyond_delay)).take(MOST_ROWS).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::builder::profile_of;

    fn shares(stacks: &[&str]) -> Shares {
        let (mut profile, mut shares) = (profile_of(stacks), Shares::default());
        let source =
            |file: &String| (file == "a.c").then(|| Source { shown: file.clone(), text: Text::new(Vec::new()) });
        let sources: Vec<_> = profile.files.iter().map(source).collect();
        shares.add(&mut profile, &sources, Scope::Whole);
        shares
    }

    #[test]
    fn a_function_that_may_only_have_met_a_slow_moment_is_not_listed() {
        let listed = [0.7, 0.85].map(|profiled_s| {
            let old = shares(&["fetch@a.c:3 6000", "start@a.c:6 1000"]);
            let new = shares(&["fetch@a.c:3 900", "start@a.c:6 100"]);
            changes([&Shares { elapsed: vec![profiled_s], ..old }, &new], [0.7, 0.1]).len()
        });
        assert_eq!(listed, [2, 1]);
    }

    #[test]
    fn a_library_counts_for_its_caller_and_an_untouched_function_is_not_listed() {
        let old = shares(&["main@a.c:9;find@a.c:3;strcmp@lib.c:1 600", "main@a.c:10;print@a.c:6 200"]);
        let new = shares(&["main@a.c:9;find@a.c:4 50", "main@a.c:10;print@a.c:6 200"]);
        let rows: Vec<_> = changes([&old, &new], [0.8, 0.25])
            .into_iter()
            .map(|it| (it.function.0, it.line.map(|line| *line), *it.old_s, *it.new_s))
            .collect();
        assert_eq!(rows, [("find".into(), Some(4), 0.6, 0.05)]);
    }
}
