//! Reads and writes of a few bytes, each of which pays for a system call.

use super::blame::{self, SMALLEST_SHARE};
use super::rule::{Advice, Confidence, Evidence, Kind, whole_percent};
use crate::analysis::names::vocabulary::Name;
use crate::analysis::time::own_tree::OwnTree;
use crate::analysis::time::own_tree::parts::{Charge, Spot};
use crate::model::execution::Transfers;
use crate::model::profile::{ModuleKind, NodeId};
use crate::model::units::Unit;

/// Copying this much costs less than entering the kernel.
const SMALL_BYTES: f64 = 512.0;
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

pub fn advise(evidence: &Evidence<'_>) -> Option<Advice> {
    let (costs, tree, profile) = (evidence.costs, evidence.tree, evidence.costs.profile);
    let stacks = tree.within(Name::transfers);
    let cost = costs.sum_where(|node| stacks[node.index()]);
    let unseen = evidence.unseen_share();
    let share = unseen + (1.0 - unseen) * costs.share(cost);
    if share < SMALLEST_SHARE || costs.share(cost) < 0.05 {
        return None;
    }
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
    if unseen > 0.1 {
        advice.evidence += &format!(" Another {} of the CPU time was in the kernel, unsampled.", whole_percent(unseen));
    }
    let mut outwards = advice.spots.first().into_iter().flat_map(|&(spot, _)| tree.outwards(spot));
    if let Some((mut place, line)) = outwards.find_map(|spot| spot.line.zip(opening_before(tree, spot))) {
        place.line = line;
        advice.evidence += &format!(" The stream is opened at {}.", (evidence.place)(place));
    }
    advice.spots.iter_mut().for_each(|(_, part)| *part *= share / advice.share);
    Some(Advice { confidence, share, ..advice })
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
