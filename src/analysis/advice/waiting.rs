//! Causes that a wall-clock profile shows: deadlock, locks, a shortage of CPUs, sleeping and blocking I/O.

use super::rule::{Advice, Confidence, Evidence, Kind, Remedy, whole_percent};
use crate::analysis::costs::{Amounts, Tally};
use crate::analysis::waiting::threads::{LastWait, Life, cycle, endless_waits, lives};
use crate::analysis::waiting::{all_threads, looks};
use crate::model::profile::NodeId;
use crate::model::waiting::{Activity, Reason};

const SMALLEST_SHARE: f64 = 0.15;

pub fn advise(evidence: &Evidence<'_>) -> Vec<Advice> {
    let profile = evidence.costs.profile;
    let lives = all_threads(profile).map(|all| lives(profile, all)).unwrap_or_default();
    let deadlock = deadlock(evidence, &lives);
    if deadlock.as_ref().is_some_and(|advice| advice.confidence == Confidence::Confirmed) {
        return deadlock.into_iter().collect();
    }
    let is_io = |it: &Activity| matches!(it.reason(), Some(Reason::FileIo | Reason::SocketIo | Reason::PipeIo));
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
        is_io,
        "Batch small requests, overlap them with other work, or cache their results. If the other end is slow, profile that.",
        "Batches delay their first item, and overlap needs care with order.",
    );
    [deadlock.or_else(|| contention(evidence, &lives)), starved, sleeping, io].into_iter().flatten().collect()
}

fn advice_at(evidence: &Evidence<'_>, node: NodeId, kind: Kind, share: f64, text: String, remedy: Remedy) -> Advice {
    let line = evidence.own.charged(evidence.costs, node);
    let function = line.map_or_else(|| evidence.own.nearest_function(node), |at| at.function);
    Advice { line: line.map(|at| at.line), ..Advice::new(kind, function, share, text, remedy) }
}

fn place_of(evidence: &Evidence<'_>, node: NodeId) -> String {
    let profile = evidence.costs.profile;
    let by_name = || format!("`{}`", profile[evidence.own.nearest_function(node)].name);
    evidence.own.charged(evidence.costs, node).map_or_else(by_name, |at| (evidence.place)(at.line))
}

/// Advice on the time in which `test` holds, at the place that has most of it.
fn blame(
    evidence: &Evidence<'_>,
    (kind, what): (Kind, &str),
    test: impl Fn(&Activity) -> bool,
    advice: &'static str,
    tradeoff: &'static str,
) -> Option<Advice> {
    let costs = evidence.costs;
    let found = looks(costs.profile, costs.series).filter(|(_, activity)| test(activity));
    let by_stack = found.map(|(sample, _)| (sample.node, sample.weight)).collect::<Tally<_>>();
    let share = Some(costs.share(by_stack.sum())).filter(|&share| share >= SMALLEST_SHARE)?;
    let by_stack = by_stack.ranked();
    let places = by_stack.iter().map(|&(node, time)| (place_of(evidence, node), time)).ranked();
    let (node, _) = *by_stack.iter().find(|(node, _)| place_of(evidence, *node) == places[0].0)?;
    let listed = places.iter().take(3).filter(|(_, time)| costs.share(*time) >= 0.1 * share);
    let describe = |(place, time): &(String, f64)| match costs.share(*time) {
        part if part >= 0.97 * share => format!(" at {place}"),
        part => format!(", {} at {place}", whole_percent(part)),
    };
    let listed: Vec<String> = listed.map(describe).collect();
    // The wait is measured. Whether it can be avoided is not, so it stays suspected.
    let text = format!("{} of the time is spent {what}{}.", whole_percent(share), listed.concat());
    Some(advice_at(evidence, node, kind, share, text, (advice, tradeoff)))
}

fn contention(evidence: &Evidence<'_>, lives: &[Life<'_>]) -> Option<Advice> {
    let is_lock = |it: &Activity| it.reason() == Some(Reason::Lock);
    let mut advice = blame(
        evidence,
        (Kind::Contention, "waiting for a lock"),
        is_lock,
        "Hold the lock for less: move slow work and I/O out from under it, or give each thread its own data.",
        "Finer locks are harder to keep in order.",
    )?;
    let costs = evidence.costs;
    let holder_then = |(sample, activity): (&crate::model::profile::Sample, &Activity)| {
        let holder = activity.wait().filter(|_| is_lock(activity))?.holder?;
        let (there, _) = lives.iter().find(|life| life.thread.tid == holder)?.at(sample.time)?;
        Some((there.node, sample.weight))
    };
    let by_stack = looks(costs.profile, costs.series).filter_map(holder_then).ranked();
    let places = by_stack.into_iter().map(|(node, time)| (place_of(evidence, node), time));
    if let Some((place, time)) = places.largest().filter(|(_, time)| costs.share(*time) >= 0.3 * advice.share) {
        let part = whole_percent(costs.share(time) / advice.share);
        advice.evidence += &format!(" For {part} of that wait, the lock's holder was at {place}.");
        advice.confidence = Confidence::Confirmed;
    }
    Some(advice)
}

fn deadlock(evidence: &Evidence<'_>, lives: &[Life<'_>]) -> Option<Advice> {
    let endless = endless_waits(lives);
    let (waits, confidence, verdict) = match cycle(&endless) {
        Some(cycle) => (cycle, Confidence::Confirmed, "None of them can go on."),
        None => {
            // Rust's and Go's locks do not record a holder.
            let is_stuck = |it: &&LastWait<'_>| it.wait.reason == Reason::Lock && it.wait.holder.is_none();
            let stuck: Vec<LastWait<'_>> = endless.iter().filter(is_stuck).copied().collect();
            let end = stuck.first()?.until;
            let can_act = |life: &Life<'_>| {
                let waits_for_others =
                    |it: &LastWait<'_>| it.wait.reason == Reason::Lock || it.wait.reason.defers_to_others();
                life.at(end - end / 50).is_some()
                    && !endless.iter().any(|it| it.tid == life.thread.tid && waits_for_others(it))
            };
            let locks: std::collections::BTreeSet<&str> = stuck.iter().map(|it| it.wait.object.as_str()).collect();
            let is_lasting = stuck.iter().all(|it| it.lasted >= 0.5 * end as f64);
            // The workers of an idle pool queue on the lock of its channel, and hold nothing up.
            let counted = || looks(evidence.costs.profile, evidence.costs.series);
            let on_locks: f64 =
                counted().filter(|(_, it)| it.reason() == Some(Reason::Lock)).map(|(it, _)| it.weight).sum();
            let holds_up = evidence.costs.share(on_locks) >= 0.5;
            if !is_lasting || !holds_up || (locks.len() < 2 && lives.iter().any(can_act)) {
                return None;
            }
            (
                stuck,
                Confidence::Suspected,
                "The waits had no time-out and never ended, but these locks do not say who holds them.",
            )
        }
    };
    let describe = |it: &LastWait<'_>| {
        let holder = match (it.wait.reason, it.wait.holder) {
            (Reason::Join, Some(holder)) => format!("thread {holder} to end"),
            (_, Some(holder)) => format!("{}, which thread {holder} holds", it.wait.object),
            (_, None) => it.wait.object.clone(),
        };
        format!("Thread {} waits at {} for {holder}. ", it.tid, place_of(evidence, it.node))
    };
    let more = waits.get(4..).filter(|rest| !rest.is_empty()).map(|rest| format!("So do {} more. ", rest.len()));
    let text = waits.iter().take(4).map(describe).chain(more).collect::<String>() + verdict;
    let remedy = (
        "Take the locks in one order everywhere, or take them together, and never again while holding them.",
        "A fixed order may mean holding a lock for longer.",
    );
    Some(Advice { confidence, ..advice_at(evidence, waits[0].node, Kind::Deadlock, 1.0, text, remedy) })
}
