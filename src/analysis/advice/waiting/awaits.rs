//! Awaits that could overlap and do not, and calls that keep an event loop from its other tasks.

use itertools::Itertools;
use rustc_hash::FxHashMap;

use super::places::{at_line, loop_around};
use crate::analysis::advice::blame::SMALLEST_SHARE;
use crate::analysis::advice::rule::{Advice, Evidence, Kind, gain_from, whole_percent};
use crate::analysis::costs::Amounts;
use crate::analysis::costs::lines::OwnLine;
use crate::analysis::source::body::Body;
use crate::analysis::statistics::median;
use crate::analysis::waiting::looks;
use crate::analysis::waiting::operations::{occupied, own_lines};
use crate::model::journal::{Span, SpanKind};
use crate::model::profile::Sample;
use crate::model::units::{Unit, significant};
use crate::model::waiting::Reason;

const FEWEST_AWAITS: usize = 4;
/// Of their time. The edges of two awaits that follow each other can seem to overlap.
const IN_TURN: f64 = 0.9;
/// Each end of a wait is known to within this.
const RESOLUTION_NS: f64 = 2e6;

/// Of many equal waits, one always seems longer.
fn longest(waits: &[&Span]) -> f64 {
    let lengths = waits.iter().map(|it| it.length()).collect_vec();
    lengths.iter().fold(median(&lengths), |most, length| most.max(length - 2.0 * RESOLUTION_NS))
}

pub fn serial(evidence: &Evidence<'_>) -> Option<Advice> {
    let Evidence { costs, own, .. } = evidence;
    let (profile, mut known) = (costs.profile, FxHashMap::default());
    let mut loop_of = |stack| {
        let find = || own_lines(profile, own, stack).find_map(|at| Some((at, loop_around(evidence, at)?)));
        let is_free = |(at, body): (OwnLine, &Body)| body.awaits_each_item(at.line.line).then_some(at);
        *known.entry(stack).or_insert_with(|| find().and_then(is_free))
    };
    let awaiting = looks(profile, costs.series).filter(|(_, it)| it.reason() == Some(Reason::Await));
    let in_loops = awaiting.filter_map(|(it, _)| Some((loop_of(it.node)?, it))).collect_vec();
    let waits = profile
        .journal
        .as_ref()?
        .spans_of(SpanKind::Await)
        .filter_map(|it| Some((loop_of(it.stack?)?.line, it)))
        .into_group_map();
    let advice = |(at, time): (OwnLine, f64)| {
        let by_unit = waits.get(&at.line)?.iter().copied().into_group_map_by(|it| (it.tid, it.unit));
        let sum = |spans: &[&Span]| spans.iter().map(|it| it.length()).sum::<f64>();
        let is_in_turn = |spans: &&Vec<&Span>| {
            spans.len() >= FEWEST_AWAITS && occupied(spans.iter().copied()) >= IN_TURN * sum(spans)
        };
        let in_turn = by_unit.values().filter(is_in_turn).collect_vec();
        let (all, serial) = (sum(&waits[&at.line]), in_turn.iter().map(|it| sum(it)).sum::<f64>());
        let share = Some(costs.share(time) * serial / all).filter(|&share| share >= SMALLEST_SHARE)?;
        let count = in_turn.iter().map(|it| it.len()).sum::<usize>();
        let text = format!(
            "{} of the time is spent in this loop's awaits. {} were seen, of {} each, and none began before the last had ended.",
            whole_percent(share),
            Unit::Count.show(count as f64),
            Unit::Nanoseconds.show(significant(serial / count as f64, 2)),
        );
        let remedy = (
            "If no item needs another's result, start them all and then await them together (asyncio.gather, Promise.all). If the wait paces the loop, leave it.",
            "The other side gets them all at once, so limit how many are under way.",
        );
        let left = in_turn.iter().map(|it| longest(it)).sum::<f64>() / serial;
        let stacks = evidence.stacks_of(in_loops.iter().filter(|it| it.0 == at).map(|it| it.1.node));
        let expected_speedup = Some(gain_from(share, left));
        Some(Advice { stacks, expected_speedup, ..at_line(at, Kind::SerialAwaits, share, text, remedy) })
    };
    in_loops.iter().map(|(at, sample)| (*at, sample.weight)).ranked().into_iter().find_map(advice)
}

pub fn blocked_loop(evidence: &Evidence<'_>) -> Option<Advice> {
    let Evidence { costs, own, .. } = evidence;
    let (profile, journal) = (costs.profile, costs.profile.journal.as_ref()?);
    // It does harm only if others wait for their turn meanwhile, as a server's clients may at any time.
    let mut waits = journal.spans_of(SpanKind::Await).peekable();
    let mut awaited_until: FxHashMap<u32, u64> = FxHashMap::default();
    let delays_others = |hold: &&Span| {
        for wait in waits.peeking_take_while(|it| it.start <= hold.start) {
            let until = awaited_until.entry(wait.tid).or_default();
            *until = wait.end.max(*until);
        }
        evidence.is_open_ended || awaited_until.get(&hold.tid).is_some_and(|&end| hold.start.midpoint(hold.end) < end)
    };
    let holds = journal.spans_of(SpanKind::Hold).filter(delays_others).into_group_map_by(|it| it.tid);
    let hold_of = |sample: &Sample| {
        let (holds, time) = (holds.get(&profile[sample.thread].tid)?, sample.middle());
        holds[..holds.partition_point(|it| it.start <= time)].last().filter(|it| time < it.end)
    };
    let in_calls = looks(profile, costs.series).filter(|(_, it)| it.reason() != Some(Reason::Await));
    let held = in_calls
        .filter_map(|(it, activity)| Some((own.charged(costs, it.node)?, it, activity, hold_of(it)?)))
        .collect_vec();
    let (line, time) = held.iter().map(|(at, sample, ..)| (at.line, sample.weight)).largest()?;
    let (share, here) = (costs.share(time), held.iter().filter(|it| it.0.line == line));
    let lengths = here.clone().map(|it| it.3).unique_by(|it| (it.tid, it.start)).map(|it| it.length()).collect_vec();
    (share >= SMALLEST_SHARE).then_some(())?;
    let computes = here.clone().filter(|it| it.2.wait().is_none()).map(|it| it.1.weight).sum::<f64>() > time / 2.0;
    let text = format!(
        "This line {} while the event loop can serve nothing else: {} times, usually for {} and at most for {}. That is {} of the time.",
        if computes { "computes" } else { "makes a synchronous call" },
        lengths.len(),
        Unit::Nanoseconds.show(significant(median(&lengths), 2)),
        Unit::Nanoseconds.show(significant(lengths.iter().copied().fold(0.0, f64::max), 2)),
        whole_percent(share),
    );
    let cure = match computes {
        true => "Move the work to another process or a worker thread, or do less of it.",
        false => "Use the call's asynchronous form and await it, or run it in a thread (asyncio.to_thread).",
    };
    let advice = at_line(
        here.clone().next()?.0,
        Kind::BlockedEventLoop,
        share,
        text,
        (cure, "It helps the others that wait, and not the one request."),
    );
    Some(Advice { stacks: evidence.stacks_of(here.map(|it| it.1.node)), ..advice })
}
