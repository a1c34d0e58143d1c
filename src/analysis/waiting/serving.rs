//! The time that counts in a program which was watched for a while, such as a server: that of its threads' work.
//!
//! Nothing ends such a run that could be followed back. So launchers, idle pools and threads that only tick are left out.

use super::threads::defers;
use super::timeline::Timeline;
use crate::analysis::costs::innermost;
use crate::analysis::names::matching::only_starts_the_program;
use crate::model::language::Language;
use crate::model::profile::NodeId;
use crate::model::waiting::{Activity, NEW_CONNECTION, Reason};

/// Of the run: less is no evidence of anything.
const LEAST_SHARE: f64 = 0.02;
/// With fewer looks at work than this, the program is shown as idle as it is.
const FEWEST_BUSY_LOOKS: usize = 50;
const MOST_WAITS_EXAMINED: usize = 20;

/// By life and look: its time, or 0 if it does not count.
pub fn weights(timeline: &Timeline<'_>) -> Vec<Vec<f64>> {
    let (lives, is_idle) = (&timeline.lives, idleness(timeline));
    let is_long = |life: usize, test: &dyn Fn(NodeId, &Activity) -> bool| {
        timeline.time_of(life, test) >= LEAST_SHARE * timeline.end
    };
    let is_stuck = |life: usize| lives[life].parked_on() == Some(Reason::Lock);
    let is_hung = (0..lives.len()).any(|life| lives[life].is_main() && is_stuck(life));
    let is_occupied = |life: usize| is_long(life, &|node, it| !is_idle(node, it));
    let has_own_code = |life: usize| timeline.tracks[life].has_own_code;
    // Without a holder, it may be an idle worker that queues on the lock of its channel.
    let is_held_up = |it: &Activity| it.wait().is_some_and(|it| it.reason == Reason::Lock && it.holder.is_some());
    let works =
        |life| is_long(life, &|_, it| it.wait().is_none() || it.reason() == Some(Reason::Await) || is_held_up(it));
    let was_started_for_a_task = |life: usize| {
        timeline.tracks[life].born > LEAST_SHARE * timeline.end
            && timeline.time_of(life, |node, it| !is_idle(node, it)) > 0.0
    };
    let has_tasks = |life: usize| is_long(life, &is_idle) && is_occupied(life) && !is_stuck(life);
    // Unlike the command's own main thread, it is there for nothing else.
    let is_worker_process =
        |life: usize| lives[life].is_main() && lives[life].thread.pid != timeline.wall.root && is_occupied(life);
    let serves = |life: usize| {
        let is_at_work = works(life) || was_started_for_a_task(life) || has_tasks(life) || is_worker_process(life);
        (is_at_work && has_own_code(life)) || (works(life) && lives[life].is_main()) || (is_hung && is_stuck(life))
    };
    let tiers: [&dyn Fn(usize) -> bool; 6] = [
        &serves,
        &works,
        &|life| is_occupied(life) && has_own_code(life),
        &is_occupied,
        &|life| lives[life].is_main() && has_own_code(life),
        &|_| true,
    ];
    let chosen = tiers.iter().map(|test| Vec::from_iter((0..lives.len()).filter(|&life| test(life))));
    let mut chosen = chosen.into_iter().find(|it| !it.is_empty()).unwrap_or_default();
    let awaited: Vec<usize> = chosen.iter().filter_map(|&life| usual_waker(timeline, life)).collect();
    chosen.extend(awaited.into_iter().filter(|&life| is_occupied(life)));
    chosen.sort_unstable();
    chosen.dedup();
    let busy_looks = chosen.iter().flat_map(|&life| &lives[life].looks).filter(|it| !is_idle(it.0.node, it.1));
    let shows_idleness = busy_looks.count() < FEWEST_BUSY_LOOKS;
    let weights = |life: usize| {
        let counts =
            |node, activity| chosen.binary_search(&life).is_ok() && (shows_idleness || !is_idle(node, activity));
        lives[life].looks.iter().map(|(it, activity)| if counts(it.node, activity) { it.weight } else { 0.0 }).collect()
    };
    (0..lives.len()).map(weights).collect()
}

/// Tells a wait for work from a wait within some.
fn idleness<'a>(timeline: &Timeline<'a>) -> impl Fn(NodeId, &Activity) -> bool + 'a {
    let profile = timeline.profile;
    let function = move |node: NodeId| &profile[profile.function_at(node)];
    // A script's own frames lie above a poll only if it has made a synchronous call.
    let is_in_a_call = innermost(profile, |node| match function(node) {
        it if it.language == Some(Language::JavaScript) && timeline.is_own[node.index()] => {
            Some(!only_starts_the_program(it.bare_name()))
        }
        it if it.language == Some(Language::Python) => {
            profile.module_at(node).path.ends_with("/subprocess.py").then_some(true)
        }
        _ => None,
    });
    // Python's own servers poll their one socket, and so seem to read it.
    let awaits_client = move |leaf: NodeId| {
        let in_python = profile
            .stack(leaf)
            .filter(|&it| profile[profile[it].location].source.is_some() && function(it).language.is_some());
        in_python.take(2).any(|it| function(it).bare_name().ends_with(".serve_forever"))
    };
    move |node, activity| match activity.wait() {
        Some(wait) if wait.reason == Reason::PollIo => is_in_a_call[node.index()] != Some(true),
        Some(wait) if wait.reason == Reason::SocketIo => wait.object == NEW_CONNECTION || awaits_client(node),
        Some(wait) if wait.reason == Reason::Child => is_in_a_call[node.index()] != Some(true),
        _ => defers(activity),
    }
}

/// The one thread that ends most of a life's waits, as a slow stage does for the next.
fn usual_waker(timeline: &Timeline<'_>, life: usize) -> Option<usize> {
    let looks = &timeline.lives[life].looks;
    let ends = (1..looks.len()).filter(|&at| defers(looks[at - 1].1) && !defers(looks[at].1)).take(MOST_WAITS_EXAMINED);
    let wakers: Vec<_> = ends.map(|at| timeline.wakers(life, at - 1, timeline.tracks[life].ends[at - 1])).collect();
    let times = |waker: &usize| wakers.iter().filter(|it| it[..] == [*waker]).count();
    wakers.iter().flatten().copied().find(|waker| 2 * times(waker) > MOST_WAITS_EXAMINED)
}
