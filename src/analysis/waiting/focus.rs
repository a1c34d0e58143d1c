//! Picks the threads whose time is the program's time, so that idle ones cannot drown them.
//!
//! A program takes as long as its main thread. Only when that just waits for others do they stand in for it.

use rustc_hash::FxHashSet;

use super::threads::{Life, lives};
use crate::analysis::costs::{Costs, under};
use crate::analysis::names::matching::{mark, weigh_claim};
use crate::model::profile::{Metric, Profile, Series, ThreadId};
use crate::model::waiting::{Activity, Reason, WALL, WALL_OF_ALL, WallClock};

/// A main thread that waits for others for this share of its time is no more than their starter.
const DEFERRING: f64 = 0.8;
/// Of the run: a thread that is runnable for less is no evidence of work.
const WORKING: f64 = 0.02;

fn defers(activity: &Activity) -> bool {
    activity.reason().is_some_and(Reason::defers_to_others)
}

/// Adds the [`WALL`] series to a wall-clock profile, as its default.
pub fn add_series(profile: &mut Profile) {
    add_series_of(profile, |_| true);
}

/// Of the processes that `counts` chooses by their ids.
pub fn add_series_of(profile: &mut Profile, counts: impl Fn(u32) -> bool) {
    let (Some(wall), Some(all)) = (&profile.wall, profile.series_named(WALL_OF_ALL)) else { return };
    let mut lives = lives(profile, all);
    lives.retain(|life| counts(life.thread.pid));
    let chosen = choose(wall, &lives);
    let mut series = Series { sampled: true, skids: all.skids, ..Series::exact(Metric::new(WALL, all.metric.unit)) };
    for (sample, &activity) in all.samples.iter().zip(&all.activities) {
        // A worker that waits for its next task holds nothing up.
        let is_idle = || wall.activities.get(activity as usize).is_some_and(defers);
        if chosen.whole.contains(&sample.thread) || (chosen.when_busy.contains(&sample.thread) && !is_idle()) {
            series.samples.push(*sample);
            series.activities.push(activity);
        }
    }
    if series.samples.len() == all.samples.len() {
        profile.series.retain(|series| series.metric.name != WALL_OF_ALL);
    }
    profile.series.insert(0, series);
    profile.default_metric = Some(WALL.into());
}

/// The time of the threads that the `hot` functions run in, if the claim fares better there. A caller cannot know
/// beforehand which threads will be counted.
pub fn for_claim<'a>(counted: &Costs<'a>, hot: &[String]) -> Option<Costs<'a>> {
    let (profile, all) = (counted.profile, super::all_threads(counted.profile)?);
    let is_named = under(profile, &mark(profile, hot));
    let threads: FxHashSet<ThreadId> =
        all.samples.iter().filter(|sample| is_named[sample.node.index()]).map(|sample| sample.thread).collect();
    let theirs = Costs::filtered(profile, all, |sample| threads.contains(&sample.thread));
    let is_enough = theirs.samples >= counted.samples.min(50);
    (is_enough && weigh_claim(&theirs, hot).share > weigh_claim(counted, hot).share).then_some(theirs)
}

#[derive(Default)]
struct Chosen {
    whole: FxHashSet<ThreadId>,
    when_busy: FxHashSet<ThreadId>,
}

fn choose(wall: &WallClock, lives: &[Life<'_>]) -> Chosen {
    let span = lives.iter().map(|life| life.elapsed).fold(0.0, f64::max);
    let awaits_child = |life: &Life<'_>| life.share(|it| it.reason() == Some(Reason::Child)) >= DEFERRING;
    let mains = || lives.iter().filter(|life| life.is_main());
    let root = mains().find(|life| life.thread.pid == wall.root).filter(|root| root.elapsed >= 0.5 * span);
    let mut chosen = Chosen::default();
    let mut add_process = |main: &Life<'_>, with_children: bool| {
        let is_kin = |life: &&Life<'_>| life.id != main.id && (with_children || life.thread.pid == main.thread.pid);
        let kin: Vec<&Life<'_>> = lives.iter().filter(is_kin).collect();
        let others = stand_ins(main, &kin, span, wall.is_open_ended);
        chosen.whole.extend(others.is_empty().then_some(main.id));
        let is_stuck = |life: &Life<'_>| life.parked_on() == Some(Reason::Lock);
        if is_stuck(main) {
            chosen.whole.extend(kin.iter().filter(|life| is_stuck(life)).map(|life| life.id));
        }
        chosen.when_busy.extend(others);
    };
    match root {
        Some(root) if !awaits_child(root) || mains().all(awaits_child) => add_process(root, true),
        // A shell or launcher, or a server that went into the background.
        _ => mains().filter(|main| !awaits_child(main)).for_each(|main| add_process(main, false)),
    }
    let is_counted = |life: &&Life<'_>| chosen.whole.contains(&life.id) || chosen.when_busy.contains(&life.id);
    if lives.iter().filter(is_counted).map(|life| life.elapsed).sum::<f64>() < 0.1 * span {
        chosen.whole.extend(lives.iter().map(|life| life.id));
    }
    chosen
}

/// Empty if `main` speaks for itself.
fn stand_ins(main: &Life<'_>, others: &[&Life<'_>], span: f64, is_open_ended: bool) -> Vec<ThreadId> {
    let works = |life: &Life<'_>| life.time(|it| it.wait().is_none()) >= WORKING * span;
    let awaits_lock = |life: &Life<'_>| life.share(|it| it.reason() == Some(Reason::Lock)) >= 0.5;
    // Without a holder, it may be an idle worker that queues on the lock of its channel.
    let awaits_held_lock = |life: &Life<'_>| {
        awaits_lock(life) && life.looks.iter().any(|(_, it)| it.wait().is_some_and(|it| it.holder.is_some()))
    };
    let is_any_working = others.iter().any(|life| works(life));
    let those = |test: &dyn Fn(&Life<'_>) -> bool| -> Vec<ThreadId> {
        others.iter().filter(|life| test(life) && life.share(defers) < 1.0).map(|life| life.id).collect()
    };
    if main.share(defers) < DEFERRING && main.elapsed >= 0.5 * others.iter().map(|it| it.elapsed).fold(0.0, f64::max) {
        // A server's main thread may only accept connections, or tick.
        let is_spare = is_open_ended && !works(main) && main.parked_on().is_some_and(|reason| reason != Reason::Lock);
        return if is_spare { those(&|life| works(life) || awaits_held_lock(life)) } else { Vec::new() };
    }
    let joined: FxHashSet<u32> = main.looks.iter().filter_map(|(_, activity)| activity.wait()?.holder).collect();
    let is_joined = |life: &Life<'_>| joined.contains(&life.thread.tid) && life.share(defers) < 0.98;
    let busy = those(&|life| {
        is_joined(life)
            || works(life)
            || awaits_held_lock(life)
            || (!is_any_working && awaits_lock(life))
            || life.parked_on().is_none()
    });
    if busy.is_empty() { those(&|life| life.share(defers) < DEFERRING) } else { busy }
}
