//! Waits for locks: who holds them meanwhile, and whether they will ever end.

use itertools::Itertools;

use super::places::{advice_at, blame, place_of};
use crate::analysis::advice::rule::{Advice, Confidence, Evidence, Kind, whole_percent};
use crate::analysis::costs::Amounts;
use crate::analysis::waiting::looks;
use crate::analysis::waiting::threads::{LastWait, Life, cycle, endless_waits};
use crate::model::language::Chore;
use crate::model::profile::{FunctionId, NodeId, Profile, Sample};
use crate::model::waiting::{Activity, Reason};

/// Of the wait. A holder that was at one place for less does no one thing.
const LEAST_EXPLAINED: f64 = 0.3;
/// Threads are looked at one after another, so two can seem to be under a lock that is changing hands.
const EXCLUSIVE: f64 = 0.8;
const MOST_MOMENTS: usize = 500;

fn is_lock(activity: &Activity) -> bool {
    activity.reason() == Some(Reason::Lock)
}

fn is_for_gil(profile: &Profile, leaf: NodeId) -> bool {
    profile[profile.function_at(leaf)].bare_name() == Chore::WaitForGil.name()
}

/// A moment of a wait, and a look at the holder then.
type Held<'a> = (&'a Sample, (&'a Sample, &'a Activity));

pub fn contention(evidence: &Evidence<'_>, lives: &[Life<'_>]) -> Option<Advice> {
    let mut advice = blame(
        evidence,
        (Kind::Contention, "waiting for a lock"),
        is_lock,
        "Hold the lock for less: move slow work and I/O out from under it, or give each thread its own data.",
        "Finer locks are harder to keep in order.",
    )?;
    let Evidence { costs, own, .. } = evidence;
    let for_gil = costs.sum_where(|node| advice.is_about(node) && is_for_gil(costs.profile, node));
    if costs.share(for_gil) > advice.share / 2.0 {
        advice.evidence += " Most of that is for the GIL, as only one thread can run Python at a time.";
        advice.remedy = (
            "Use processes in place of threads, or fewer threads.",
            "Processes share no objects, and take more memory.",
        );
        return Some(advice);
    }
    let line_of = |node: NodeId| own.charged(costs, node).map(|at| at.line);
    let waits = looks(costs.profile, costs.series)
        .filter(|(it, activity)| is_lock(activity) && line_of(it.node) == advice.line)
        .collect_vec();
    let waits = waits.iter().copied().step_by(waits.len().div_ceil(MOST_MOMENTS).max(1)).collect_vec();
    let named = |&(sample, activity): &(_, &Activity)| {
        let holder = lives.iter().find(|life| Some(life.thread.tid) == activity.wait().and_then(|it| it.holder))?;
        Some((sample, holder.at(Sample::middle(sample))?))
    };
    let named: Vec<Held<'_>> = waits.iter().filter_map(named).collect();
    let is_named = 2 * named.len() >= waits.len();
    let held = if is_named { named } else { likely_holders(evidence, lives, &advice, &waits) };
    let places = held.iter().map(|(wait, (there, _))| (place_of(evidence, there.node), wait.weight));
    let whole: f64 = waits.iter().map(|(it, _)| it.weight).sum();
    let Some((place, time)) = places.largest().filter(|(_, time)| *time >= LEAST_EXPLAINED * whole) else {
        return Some(advice);
    };
    let (_, (there, activity)) = held.iter().find(|(_, (there, _))| place_of(evidence, there.node) == place)?;
    let doing = activity.reason().map_or("running".into(), |reason| format!("blocked: {}", reason.name()));
    let holder =
        if is_named { "the lock's holder" } else { "one thread at a time, and so probably the lock's holder," };
    advice.evidence +=
        &format!(" For {} of that wait, {holder} was at {place} ({doing}).", whole_percent(time / whole));
    let at = own.charged(costs, there.node);
    advice.held_by =
        Some((at.map_or_else(|| own.nearest_function(there.node), |at| at.function), at.map(|at| at.line)));
    advice.confidence = if is_named { Confidence::Confirmed } else { Confidence::Suspected };
    // With nothing slow under the lock, each thread takes as long as its own work does.
    advice.expected_speedup = evidence.crew.map(|crew| {
        let longest = crew.workers[0].busy.max(crew.time_on_cores(crew.workers.iter()));
        let (first, last) =
            crew.workers.iter().fold((f64::MAX, 0.0), |(first, last), it| (it.first.min(first), it.last.max(last)));
        crew.elapsed / (crew.elapsed - (last - first) + longest)
    });
    advice.ceiling = advice.expected_speedup.map(|gain| gain.max(1.0 / (1.0 - advice.share).max(0.001)));
    Some(advice)
}

/// Most locks do not say who holds them. But past the line that takes one, there is only ever one thread.
fn likely_holders<'a>(
    evidence: &Evidence<'_>,
    lives: &[Life<'a>],
    advice: &Advice,
    waits: &[(&'a Sample, &Activity)],
) -> Vec<Held<'a>> {
    let profile = evidence.costs.profile;
    let frames = |node: NodeId| profile.stack(node).flat_map(|it| profile[profile[it].location].frames());
    let name = |function: FunctionId| &evidence.tree.names[function.index()].path;
    let line_in_it = |node: NodeId| frames(node).find(|(function, _)| name(*function) == name(advice.function))?.1;
    let inside = |&(wait, _): &(&'a Sample, _)| {
        let others = lives
            .iter()
            .filter_map(|life| life.at(wait.middle()).filter(|(it, _)| it.time as f64 - it.weight <= wait.time as f64));
        let others = others.filter(|(_, activity)| !is_lock(activity));
        others
            .filter_map(|look| Some((line_in_it(look.0.node)?, look)))
            .into_group_map()
            .into_iter()
            .map(move |(line, looks)| (line, (wait, looks)))
    };
    let by_line = waits.iter().filter(|(it, _)| !is_for_gil(profile, it.node)).flat_map(inside).into_group_map();
    let alone = |moments: Vec<(&'a Sample, Vec<_>)>| {
        let alone =
            moments.iter().filter(|(_, looks)| looks.len() == 1).map(|(wait, looks)| (*wait, looks[0])).collect_vec();
        (alone.len() as f64 >= EXCLUSIVE * moments.len() as f64).then_some(alone)
    };
    by_line.into_iter().sorted_by_key(|(line, _)| *line).filter_map(|(_, moments)| alone(moments)).flatten().collect()
}

pub fn deadlock(evidence: &Evidence<'_>, lives: &[Life<'_>]) -> Option<Advice> {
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
