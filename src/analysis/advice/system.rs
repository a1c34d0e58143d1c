//! Time in locks, time in the kernel, and time in no single place.

use super::blame::on_stacks;
use super::rule::{Advice, Evidence, Kind, whole_percent};
use super::sharing::Sharings;
use crate::analysis::costs::{Tally, under_any};
use crate::analysis::names::matching::c_library_name;
use crate::analysis::names::vocabulary::Name;
use crate::binary::decode;
use crate::binary::derived::without_suffixes;
use crate::model::code::Operation;
use crate::model::ownership::is_language_runtime;
use crate::model::profile::{FunctionKind, LocationId, ModuleKind, NodeId};
use crate::model::units::Unit;

pub fn contention(evidence: &Evidence<'_>, sharings: &Sharings) -> Option<Advice> {
    let (costs, profile) = (evidence.costs, evidence.costs.profile);
    if profile.threads.len() < 2 {
        return None;
    }
    let is_lock =
        |name: &str| ["pthread_mutex_", "pthread_spin_", "pthread_rwlock_"].iter().any(|it| name.starts_with(it));
    let is_waiting = |name: &str| {
        ["lll_lock_", "do_futex"].iter().any(|prefix| name.starts_with(prefix))
            || name.ends_with("_contended")
            || name.ends_with("futex_wake")
    };
    let is_atomic = |location: LocationId| {
        let (function, address) = (&profile[profile[location].function], profile[location].address?);
        let end = function.range.as_ref()?.end.min(address.saturating_add(16));
        Some(
            decode::instructions((evidence.binary)(function.module)?, &(address..end)).first()?.operation
                == Operation::Atomic,
        )
    };
    let hot = costs.leaves().filter(|&(_, weight)| costs.share(weight) >= 0.002).map(|(leaf, _)| leaf);
    let atomics = hot.filter(|&leaf| is_atomic(costs.culprit(leaf)) == Some(true));
    let (private, shared): (Vec<NodeId>, Vec<NodeId>) =
        atomics.partition(|&leaf| sharings.is_uncontended(evidence, costs.culprit(leaf)));
    let under = |test: fn(&str) -> bool| under_any(profile, |it| test(c_library_name(without_suffixes(&it.name))));
    let (mut nodes, in_locks) = (under(is_waiting), under(is_lock));
    let is_in_lock = |leaf: &NodeId| in_locks[leaf.index()];
    // A lock that each thread has for itself is overhead too.
    if !private.iter().any(is_in_lock) || shared.iter().any(is_in_lock) {
        nodes.iter_mut().zip(&in_locks).for_each(|(node, is_in_lock)| *node |= is_in_lock);
    }
    shared.iter().for_each(|leaf| nodes[leaf.index()] = true);
    let locking = costs.series.samples.iter().filter(|sample| nodes[sample.node.index()]);
    let by_thread = locking.map(|sample| (profile[sample.thread].tid, sample.weight)).collect::<Tally<_>>();
    let all = by_thread.sum();
    // One thread's locks are overhead, and not contention.
    let threads =
        Some(by_thread.ranked()).filter(|threads| threads.first().is_some_and(|(_, most)| *most <= 0.9 * all))?.len();
    let remedy = (
        "Give each thread its own data and merge at the end, or shard the lock and hold it for less. Blocked time is not in this profile, so the gain may be larger.",
        "Per-thread copies take memory, and totals lag until merged.",
    );
    let what = format!("in locks and atomic instructions, on {threads} threads");
    on_stacks(evidence, Kind::Contention, nodes, &what, remedy)
}

/// For the kernel's time that no `other` advice explains.
pub fn kernel(evidence: &Evidence<'_>, other: &[Advice]) -> Option<Advice> {
    let is_explained = |node: NodeId| other.iter().any(|advice| advice.is_about(node));
    let (costs, profile) = (evidence.costs, evidence.costs.profile);
    let in_kernel = |node: NodeId| profile.module_at(node).kind == ModuleKind::Kernel;
    let nodes: Vec<bool> = profile.node_ids().map(|node| in_kernel(node) && !is_explained(node)).collect();
    let by_calls = (
        "Ask less of the kernel: make fewer system calls, or move fewer bytes through them.",
        "Batches and kept results take memory.",
    );
    let kernel_cost = costs.sum_where(|node| nodes[node.index()]);
    if costs.share(kernel_cost) >= 0.25 {
        let faulting = evidence.tree.within(Name::handles_a_fault);
        let by_faults = (
            "Touch fresh memory less often: reuse allocations, or ask for huge pages (madvise).",
            "The memory stays resident.",
        );
        let is_faults = costs.sum_where(|node| nodes[node.index()] && faulting[node.index()]) > 0.5 * kernel_cost;
        let (what, remedy) = if is_faults {
            ("in the kernel, mostly handling page faults", by_faults)
        } else {
            ("in the kernel", by_calls)
        };
        return on_stacks(evidence, Kind::Kernel, nodes, what, remedy);
    }
    // This user could not sample the kernel, but the kernel still kept the time.
    let usage = evidence.usage.filter(|usage| {
        usage.cpu_s() >= 0.1
            && usage.system_s >= 0.35 * usage.cpu_s()
            && costs.sum_where(in_kernel) == 0.0
            && other.iter().all(|it| it.kind != Kind::SmallIo)
    })?;
    let share = usage.system_s / usage.cpu_s();
    if costs.series.metric.unit == Unit::Nanoseconds && evidence.unseen_share() == 0.0 {
        // The sampler charged that time to the code that entered the kernel.
        let enters = |node: NodeId| is_language_runtime(&profile.module_at(node).path);
        let nodes: Vec<bool> = profile.node_ids().map(|node| enters(node) && !is_explained(node)).collect();
        let what = format!("in the C library, and the kernel had {} of the CPU time", whole_percent(share));
        return on_stacks(evidence, Kind::Kernel, nodes, &what, by_calls).filter(|advice| advice.share >= 0.5 * share);
    }
    let text = format!(
        "{} of the CPU time was in the kernel ({} page faults), which this user cannot sample, so the line to blame is unknown.",
        whole_percent(share),
        Unit::Count.show((usage.minor_faults + usage.major_faults) as f64)
    );
    let advice =
        "Profile as root or with `profiler: \"pause\"`. Then batch the calls, or reuse memory if faults are many.";
    let function = profile
        .function_ids()
        .find(|&id| profile[id].name == "main")
        .or(evidence.functions.first().map(|row| row.function))?;
    Some(Advice::new(Kind::Kernel, function, share, text, (advice, by_calls.1)))
}

pub fn flat(evidence: &Evidence<'_>) -> Option<Advice> {
    let costs = evidence.costs;
    let first = evidence.functions.first().filter(|row| costs.profile[row.function].kind == FunctionKind::Named)?;
    let hottest_line = evidence.own.lines(costs).first().map_or(0.0, |line| line.cost);
    let share = Some(costs.share(first.own)).filter(|&share| share < 0.1 && costs.share(hottest_line) < 0.15)?;
    let mut left = costs.total / 2.0;
    let for_half = 1 + evidence.functions.iter().position(|row| {
        left -= row.own;
        left <= 0.0
    })?;
    let text = format!(
        "No single target: the hottest function has {}, and half the time is spread over {for_half}.",
        whole_percent(share)
    );
    let remedy = (
        "Look in the call tree for work to avoid altogether, or try whole-program options (LTO, profile-guided optimisation).",
        "Those lengthen the build.",
    );
    Some(Advice { reach: 1.0, ..Advice::new(Kind::FlatProfile, first.function, share, text, remedy) })
}
