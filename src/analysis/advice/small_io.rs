//! Reads and writes of a few bytes, and questions to the kernel, each of which pays for a system call.

use rustc_hash::FxHashMap;

use super::blame::{self, SMALLEST_SHARE};
use super::rule::{Advice, Confidence, Evidence, Kind, Remedy, whole_percent};
use crate::analysis::costs::Amounts;
use crate::analysis::names::vocabulary::Name;
use crate::analysis::time::own_tree::OwnTree;
use crate::analysis::time::own_tree::parts::{Charge, Spot};
use crate::model::execution::Transfers;
use crate::model::language::Chore;
use crate::model::profile::{ModuleKind, NodeId};
use crate::model::units::Unit;

/// Copying this much costs less than entering the kernel.
const SMALL_BYTES: f64 = 512.0;
const LEAST_SEEN_SHARE: f64 = 0.05;
/// Of a line's time in system calls. The rest of a cheap call is the way in and out.
const LEAST_NAMED_PART: f64 = 0.3;
const FEWEST_CALLS: u64 = 5_000;
/// Names in the kernel that move data or make room for it, and so grow with the bytes and not with the calls.
const MOVES_DATA: [&str; 9] = ["copy", "movs", "stos", "clear", "memset", "zero", "alloc", "fault", "chacha"];
const OPENINGS: [&str; 9] = [
    "File::open",
    "File::create",
    ".open(",
    " open(",
    "fdopen(",
    "fopen(",
    "TcpStream::connect",
    "stdout()",
    "stderr()",
];

pub const ASK_ONCE: Remedy = (
    "If the answer does not change, ask once and keep it. For the files of a folder, use what its listing already tells.",
    "A kept answer misses a later change.",
);

pub fn advise(evidence: &Evidence<'_>) -> impl Iterator<Item = Advice> {
    transfers(evidence).into_iter().chain(questions(evidence))
}

/// Of these system calls, if they matter. The kernel's time that this user cannot sample is taken to be theirs.
fn share_of(evidence: &Evidence<'_>, cost: f64) -> Option<f64> {
    let (seen, unseen) = (evidence.costs.share(cost), evidence.unseen_share());
    Some(unseen + (1.0 - unseen) * seen).filter(|&share| share >= SMALLEST_SHARE && seen >= LEAST_SEEN_SHARE)
}

fn with_share(evidence: &Evidence<'_>, mut advice: Advice, share: f64) -> Advice {
    let unseen = evidence.unseen_share();
    if unseen > 0.1 {
        advice.evidence += &format!(" Another {} of the CPU time was in the kernel, unsampled.", whole_percent(unseen));
    }
    advice.spots.iter_mut().for_each(|(_, part)| *part *= share / advice.share);
    Advice { share, ..advice }
}

fn questions(evidence: &Evidence<'_>) -> Option<Advice> {
    let (costs, tree) = (evidence.costs, evidence.tree);
    let (mut stacks, entering) = (tree.within(Name::asks_the_kernel), tree.within(Name::enters_the_kernel));
    let importing = tree.within(|name| name.is(Chore::Import));
    let asked: FxHashMap<Spot, f64> = blame::spots(evidence, &stacks, |it| it.spent).into_iter().collect();
    // The way into the kernel and out has no call's name, so it goes by the line.
    let is_asking = |(spot, all): &(Spot, f64)| asked.get(spot).is_some_and(|part| *part >= LEAST_NAMED_PART * all);
    let asking = Vec::from_iter(blame::spots(evidence, &entering, |it| it.spent).into_iter().filter(is_asking));
    for node in costs.profile.node_ids() {
        let (spot, index) = (tree.spot_at(node), node.index());
        let is_on_the_way = entering[index] && asking.iter().any(|it| Some(it.0) == spot);
        // The source is read last, as it takes longest.
        stacks[index] =
            !importing[index] && (stacks[index] || is_on_the_way) && spot.is_some_and(|it| tree.runs_repeatedly(it));
    }
    let share = share_of(evidence, costs.sum_where(|node| stacks[node.index()]))?;
    let frames = |leaf| costs.profile.stack(leaf).map(|it| &tree.names[costs.profile.function_at(it).index()]);
    let call = |(leaf, cost)| Some((&frames(leaf).filter(|it| it.asks_the_kernel()).last()?.path, cost));
    let (call, _) = costs.leaves().filter(|(leaf, _)| stacks[leaf.index()]).filter_map(call).largest()?;
    let what = format!("in system calls that move no data, most of all `{call}`");
    let spots = blame::spots(evidence, &stacks, |charge| charge.blamed);
    Some(with_share(evidence, blame::at_spots(evidence, Kind::SmallIo, stacks, &spots, &what, ASK_ONCE)?, share))
}

fn transfers(evidence: &Evidence<'_>) -> Option<Advice> {
    let (costs, tree, profile) = (evidence.costs, evidence.tree, evidence.costs.profile);
    let stacks = tree.within(Name::transfers);
    let cost = costs.sum_where(|node| stacks[node.index()]);
    let share = share_of(evidence, cost)?;
    let counted = evidence.usage.map(|usage| [("reads", usage.reads), ("writes", usage.writes)]).unwrap_or_default();
    let counted: Vec<(&str, Transfers)> = counted.into_iter().filter(|(_, it)| it.calls >= FEWEST_CALLS).collect();
    let bytes_each = |it: &Transfers| it.bytes as f64 / it.calls as f64;
    let describe = |(noun, it): &(&str, Transfers)| {
        let (calls, each) = (Unit::Count.show(it.calls as f64), Unit::Bytes.show(bytes_each(it).round()));
        format!("{calls} {noun} of {each} each")
    };
    let small: Vec<String> = counted.iter().filter(|(_, it)| bytes_each(it) < SMALL_BYTES).map(describe).collect();
    let (confidence, figures) = if small.is_empty() {
        // The kernel does not count a socket's `send` and `recv`, and an imported capture has no counts.
        let name = |node: NodeId| &profile[profile.function_at(node)].name;
        let in_kernel = |node: NodeId| profile.module_at(node).kind == ModuleKind::Kernel;
        let moves =
            |node: NodeId| profile.stack(node).take(4).any(|it| MOVES_DATA.iter().any(|part| name(it).contains(part)));
        let uncounted = tree.within(|name| {
            name.transfers() && (evidence.usage.is_none_or(|it| it.reads.calls == 0) || name.uses_a_socket())
        });
        let fixed = costs.sum_where(|node| uncounted[node.index()] && in_kernel(node) && !moves(node));
        let text = " Little of that moves data, so the calls are probably small.";
        (fixed >= 0.7 * cost).then(|| (Confidence::Suspected, text.to_owned()))?
    } else {
        (Confidence::Confirmed, format!(" The kernel counted {}.", small.join(" and ")))
    };
    let spots = blame::spots(evidence, &stacks, |charge| place_for_a_buffer(tree, charge).unwrap_or(charge.blamed));
    let remedy = (
        "Put a buffer between the code and the stream where it is opened (BufReader, BufWriter, stdio), or move whole blocks, and do not flush after each item.",
        "Buffered output appears later, and is lost in a crash unless it is flushed.",
    );
    let mut advice = blame::at_spots(evidence, Kind::SmallIo, stacks, &spots, "in calls that read or write", remedy)?;
    advice.evidence += &figures;
    let mut advice = with_share(evidence, advice, share);
    let mut outwards = advice.spots.first().into_iter().flat_map(|&(spot, _)| tree.outwards(spot));
    if let Some((mut place, line)) = outwards.find_map(|spot| spot.line.zip(opening_before(tree, spot))) {
        place.line = line;
        advice.evidence += &format!(" The stream is opened at {}.", (evidence.place)(place));
    }
    Some(Advice { confidence, ..advice })
}

fn opening_before(tree: &OwnTree<'_>, spot: Spot) -> Option<u32> {
    let (body, line) = tree.source_at(spot)?;
    let mut before = body.statements().take_while(|(number, _)| *number <= line);
    before.find(|(_, code)| OPENINGS.iter().any(|it| code.contains(it))).map(|(number, _)| number)
}

/// Where the stream is opened, or where a library is handed it. But a loop that makes the system call itself must
/// change itself.
fn place_for_a_buffer(tree: &OwnTree<'_>, charge: &Charge) -> Option<Spot> {
    let is_direct = charge.via.is_some_and(|via| tree.names[via.index()].transfers());
    let is_handed_it = |spot: Spot| {
        let is_elsewhere = |caller: &Spot| tree.routine(caller.branch).file != tree.routine(spot.branch).file;
        tree.branches[spot.branch].caller.filter(is_elsewhere).is_some_and(|it| opening_before(tree, it).is_some())
    };
    let mut inside = tree.outwards(charge.blamed).take_while(|it| !is_direct && !tree.starts_the_program(it.branch));
    inside.find(|&it| opening_before(tree, it).is_some() || is_handed_it(it))
}
