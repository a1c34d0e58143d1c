//! Causes in what a program waits for.

mod awaits;
pub mod crew;
mod locks;
pub mod operations;
mod places;

use super::rule::{Advice, Confidence, Evidence, Kind};
use crate::analysis::waiting::all_threads;
use crate::analysis::waiting::threads::lives;
use crate::model::waiting::{Activity, Reason};
use places::blame;

/// On the wall clock, the most particular first.
pub fn advise(evidence: &Evidence<'_>) -> Vec<Advice> {
    let profile = evidence.costs.profile;
    let lives = all_threads(profile).map(|all| lives(profile, all)).unwrap_or_default();
    let deadlock = locks::deadlock(evidence, &lives);
    if deadlock.as_ref().is_some_and(|advice| advice.confidence == Confidence::Confirmed) {
        return deadlock.into_iter().collect();
    }
    let mut advice = operations::advise(evidence);
    advice.extend(deadlock.or_else(|| locks::contention(evidence, &lives)));
    advice.extend([awaits::blocked_loop(evidence), crew::advise(evidence)].into_iter().flatten());
    let add_unless_explained = |advice: &mut Vec<Advice>, more: Option<Advice>| {
        advice.extend(more.filter(|more| !advice.iter().any(|known| known.covers(evidence, more))));
    };
    add_unless_explained(&mut advice, awaits::serial(evidence));
    let has_other_cause = !advice.is_empty();
    general(evidence).into_iter().for_each(|more| add_unless_explained(&mut advice, more));
    let is_sure = |advice: &Advice| advice.confidence == Confidence::Confirmed;
    // Work that need not happen takes its wait for a CPU with it.
    let is_last = |it: &Advice| it.kind == Kind::CpuStarved && has_other_cause;
    advice.sort_by(|a, b| {
        is_last(a).cmp(&is_last(b)).then(is_sure(b).cmp(&is_sure(a))).then(b.share.total_cmp(&a.share))
    });
    advice.truncate(super::order::MOST_ADVICE);
    advice
}

fn general(evidence: &Evidence<'_>) -> [Option<Advice>; 3] {
    let starved = blame(
        evidence,
        (Kind::CpuStarved, "ready to run and waiting for a CPU"),
        |it| *it == Activity::WaitingForCpu,
        "Use no more busy threads than cores, and check for other load, a narrow affinity or a container's CPU quota.",
        "Fewer threads overlap less of their I/O.",
    );
    let sleeping = blame(
        evidence,
        (Kind::Sleeping, "asleep"),
        |it| it.reason() == Some(Reason::Sleep),
        "If the sleep polls or backs off, wait for the event itself (a condition, a descriptor). If it paces the program, leave it.",
        "Whoever causes the event must then signal it.",
    );
    let io = blame(
        evidence,
        (Kind::BlockingIo, "blocked on I/O"),
        |it| matches!(it.reason(), Some(Reason::FileIo | Reason::SocketIo | Reason::PipeIo)),
        "Batch small requests, overlap them with other work, or cache their results. If the other end is slow, profile that.",
        "Batches delay their first item, and overlap needs care with order.",
    );
    // A wait for a CPU shares its stacks with the work, and is never explained by that.
    [starved.map(|it| Advice { stacks: Vec::new(), ..it }), sleeping, io]
}
