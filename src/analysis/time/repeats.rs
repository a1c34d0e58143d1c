//! What the calls that only repeat an earlier one cost, and which of them are best to keep.

use super::calls::{CallCounts, Callee, Repeating};
use super::own_tree::OwnTree;
use super::own_tree::parts::Spot;
use crate::analysis::costs::Amounts;
use crate::model::language::Language;
use crate::model::profile::{FunctionId, NodeId};
use crate::model::repeats::Watched;

const SMALLEST_SHARE: f64 = 0.03;
/// Of what a cache in an outer function would save. A cache further in that saves this much is the safer one, as
/// less goes into its key and its result.
const NEARLY_AS_MUCH: f64 = 0.8;
/// One job that is done over and over, and is this much of a run, is most often a benchmark's loop.
const WHOLE_JOB: f64 = 0.75;

pub struct Repeated {
    pub name: String,
    /// `None` for a built-in.
    pub function: Option<FunctionId>,
    pub calls: u64,
    pub seen: Watched,
    /// By node: whether its cost is the function's.
    pub stacks: Vec<bool>,
    /// The user's calls of it, with their cost. The costliest is first.
    pub callers: Vec<(Spot, f64)>,
    pub cost: f64,
    /// It is all that the program does, so a loop may repeat it only to be measured.
    pub is_whole_job: bool,
}

impl Repeated {
    fn of(tree: &OwnTree<'_>, Repeating { callee, calls, seen }: &Repeating) -> Self {
        let (costs, profile) = (tree.costs, tree.costs.profile);
        // By node: the one whose frame made the outermost call, if there is any.
        let entries: Vec<Option<Option<NodeId>>> = profile.down_stacks(|node, outer| match callee {
            Callee::Function(function) => {
                outer.flatten().or((profile.function_at(node) == *function).then_some(profile[node].parent))
            }
            Callee::BuiltIn { lines, .. } => match profile[profile[node].location].source {
                Some(at) => {
                    let mut sites = lines.iter().filter(|site| site.file == at.file);
                    sites.any(|site| tree.source.statement(at).contains(&site.line)).then_some(Some(node))
                }
                None => outer.flatten(),
            },
        });
        let (name, function) = match callee {
            Callee::Function(function) => (tree.names[function.index()].path.clone(), Some(*function)),
            Callee::BuiltIn { name, .. } => (name.clone(), None),
        };
        let caller = |(leaf, cost): (NodeId, f64)| Some((tree.spot_at(entries[leaf.index()]??)?, cost));
        let callers = costs.leaves().filter_map(caller).ranked();
        let cost = costs.sum_where(|node| entries[node.index()].is_some());
        let is_called_by_the_start = |&(spot, _): &(Spot, f64)| tree.routine(spot.branch).calls == Some(1);
        let is_whole_job = seen.distinct == 1
            && function.is_some()
            && costs.share(cost) >= WHOLE_JOB
            && callers.iter().all(is_called_by_the_start);
        let stacks = entries.iter().map(Option::is_some).collect();
        Self { name, function, calls: *calls, seen: *seen, stacks, callers, cost, is_whole_job }
    }

    /// What its repeats cost.
    pub fn waste(&self) -> f64 {
        self.cost * self.seen.share
    }

    /// What is left of the waste once each call looks into a cache, in nanoseconds.
    pub fn saving(&self, language: Option<Language>) -> f64 {
        let lookup_ns = if language == Some(Language::Python) { 100.0 } else { 30.0 };
        (self.waste() - lookup_ns * self.calls as f64).max(0.0)
    }

    /// Whether most of its cost is also the other's.
    fn is_within(&self, other: &Self, tree: &OwnTree<'_>) -> bool {
        tree.costs.sum_where(|node| self.stacks[node.index()] && other.stacks[node.index()]) > 0.5 * self.cost
    }
}

/// The best to keep first. None of them shares its cost with another, but for a whole job, which comes last.
pub fn best(tree: &OwnTree<'_>, counts: &CallCounts) -> Vec<Repeated> {
    let all = counts.repeats.iter().map(|it| Repeated::of(tree, it));
    let (jobs, mut left): (Vec<_>, Vec<_>) = all.partition(|it| it.is_whole_job);
    let job = jobs.into_iter().max_by(|a, b| a.cost.total_cmp(&b.cost));
    if let Some(job) = &job {
        for inner in left.iter_mut().filter(|it| it.is_within(job, tree)) {
            // Only what repeats within one round is the job's own waste.
            let calls_a_round = inner.calls as f64 / job.calls as f64;
            inner.seen.share = inner.seen.share.min(1.0 - inner.seen.distinct as f64 / calls_a_round).max(0.0);
        }
    }
    left.retain(|it| tree.costs.share(it.waste()) >= SMALLEST_SHARE);
    left.sort_by(|a, b| b.waste().total_cmp(&a.waste()));
    let mut chosen = Vec::new();
    while let Some(largest) = left.first() {
        let is_as_good = |it: &Repeated| it.waste() >= NEARLY_AS_MUCH * largest.waste() && it.is_within(largest, tree);
        let depth = |it: &Repeated| it.callers.first().map_or(0, |&(spot, _)| tree.outwards(spot).count());
        let innermost = (0..left.len()).rev().filter(|&it| is_as_good(&left[it])).max_by_key(|&it| depth(&left[it]));
        let pick = left.remove(innermost.unwrap_or(0));
        left.retain(|it| !it.is_within(&pick, tree) && !pick.is_within(it, tree));
        chosen.push(pick);
    }
    chosen.extend(job);
    chosen
}
