//! Whose time counts, in timelines that are written out.

use itertools::Itertools;

use crate::analysis::costs::Costs;
use crate::model::builder::ProfileBuilder;
use crate::model::profile::*;
use crate::model::units::Unit;
use crate::model::waiting::{Activity, Reason, WALL_OF_ALL, Wait, WallClock};

const TICK: u64 = 1_000_000;

/// A function, what it waits for and whom, and for how many ticks. A name in capitals is in a system's program.
type Step = (&'static str, Option<(Reason, Option<u32>)>, u64);
/// Its process, its id, its birth and its steps.
type Script = (u32, u32, u64, Vec<Step>);

fn runs(function: &'static str, ticks: u64) -> Step {
    (function, None, ticks)
}

fn waits(function: &'static str, reason: Reason, ticks: u64) -> Step {
    (function, Some((reason, None)), ticks)
}

fn joins(tid: u32, ticks: u64) -> Step {
    ("join", Some((Reason::Join, Some(tid))), ticks)
}

/// The functions with 5% or more of the time that counts, in tens of percent.
fn counted(is_open_ended: bool, scripts: Vec<Script>) -> String {
    let (mut builder, mut wall) =
        (ProfileBuilder::default(), WallClock { root: 1, is_open_ended, ..WallClock::default() });
    let mut series = Series::sampled(Metric::new(WALL_OF_ALL, Unit::Nanoseconds));
    for (pid, tid, mut now, steps) in scripts {
        let thread = builder.thread(Thread { pid, tid, name: String::new() });
        for (name, wait, ticks) in steps {
            let module = builder.module(if name == name.to_uppercase() { "/usr/bin/other" } else { "/p/app" });
            let function = builder.function(module, FunctionKind::Named, name);
            let location = builder.location(Location::in_function(function));
            let node = builder.node(None, location);
            let blocked = |(reason, holder)| {
                Activity::Blocked(Wait { reason, object: String::new(), holder, has_timeout: false })
            };
            wall.activities.push(wait.map_or(Activity::Running, blocked));
            for tick in 0..ticks {
                now += 1;
                series.samples.push(Sample { node, thread, time: now * TICK, weight: TICK as f64 });
                series.activities.push(wall.activities.len() as u32 - 1);
                wall.wakes.extend((tick == 0 || wait.is_none()).then_some((tid, now * TICK)));
            }
        }
    }
    let mut profile = Profile { wall: Some(wall), series: vec![series], ..builder.profile };
    super::add_series(&mut profile);
    let costs = Costs::new(&profile, profile.default_series().unwrap());
    let shares =
        costs.functions().into_iter().map(|it| (&profile[it.function].name, (10.0 * costs.share(it.own)).round()));
    shares.filter(|it| it.1 > 0.0).map(|(name, tenths)| format!("{name} {tenths}")).join(", ")
}

fn pipeline() -> Vec<Script> {
    let quick = |name| [waits("queue", Reason::Condition, 10), waits(name, Reason::Sleep, 2)].repeat(50);
    vec![
        (1, 1, 0, quick("write")),
        (1, 2, 0, quick("read")),
        (1, 3, 0, [waits("enrich", Reason::Sleep, 10), runs("enrich", 2)].repeat(50)),
    ]
}

#[test]
fn a_run_waits_for_its_slowest_stage() {
    assert_eq!(counted(false, pipeline()), "enrich 10");
}

#[test]
fn a_run_waits_for_the_last_of_its_threads_in_each_phase() {
    let main = vec![runs("load", 200), joins(2, 100), joins(3, 400), runs("save", 300)];
    let scripts = vec![(1, 1, 0, main), (1, 2, 200, vec![runs("short", 100)]), (1, 3, 200, vec![runs("long", 500)])];
    assert_eq!(counted(false, scripts), "long 5, save 3, load 2");
}

#[test]
fn a_thread_that_only_ticks_until_it_is_stopped_is_not_waited_for() {
    let ticker = (1, 2, 0, [waits("tick", Reason::Sleep, 26)].repeat(20));
    let main = vec![waits("await", Reason::Condition, 500), joins(2, 20)];
    assert_eq!(
        counted(false, vec![(1, 1, 0, main), ticker, (1, 3, 0, vec![waits("work", Reason::SocketIo, 500)])]),
        "work 10"
    );
}

#[test]
fn a_thread_that_is_killed_by_the_exit_is_not_waited_for_though_it_was_seen_last() {
    for beside in [waits("idle", Reason::Condition, 530), waits("tick", Reason::Sleep, 530), runs("spin", 530)] {
        let main = vec![waits("work", Reason::Sleep, 490), runs("EXIT", 10)];
        assert_eq!(counted(false, vec![(1, 1, 0, main.clone()), (1, 2, 0, vec![beside])]), "work 10");
        let launcher = (1, 1, 0, vec![waits("NPM", Reason::PollIo, 531)]);
        assert_eq!(counted(false, vec![launcher, (2, 2, 0, main), (2, 3, 0, vec![beside])]), "work 10");
    }
}

#[test]
fn an_idle_thread_that_was_seen_before_the_main_one_is_not_waited_for() {
    let idle = (1, 2, 0, vec![waits("idle", Reason::Condition, 500)]);
    assert_eq!(counted(false, vec![(1, 1, 200, vec![runs("work", 300)]), idle]), "work 10");
}

#[test]
fn a_thread_that_goes_on_after_the_main_one_is_waited_for() {
    let scripts = vec![(1, 1, 0, vec![runs("short", 300)]), (1, 2, 0, vec![runs("long", 600)])];
    assert_eq!(counted(false, scripts), "long 10");
}

#[test]
fn a_launcher_is_looked_through_and_a_foreign_child_stays_at_the_line_that_waits() {
    let launcher = (1, 1, 0, vec![runs("NPM", 100), waits("NPM", Reason::PollIo, 900)]);
    let program = (2, 2, 100, vec![runs("work", 400), waits("convert", Reason::Child, 500)]);
    assert_eq!(
        counted(false, vec![launcher, program, (3, 3, 500, vec![runs("CONVERT", 500)])]),
        "convert 5, work 4, NPM 1"
    );
}

#[test]
fn a_runtimes_thread_that_is_joined_at_the_exit_does_not_take_the_run() {
    let main = vec![waits("work", Reason::Sleep, 500), ("EXIT", Some((Reason::Join, Some(2))), 10)];
    assert_eq!(counted(false, vec![(1, 1, 0, main), (1, 2, 0, vec![runs("COMPILER", 510)])]), "work 10");
}

#[test]
fn a_server_counts_its_work_and_not_its_launcher_its_idle_pool_or_its_clock() {
    let handler = [waits("next", Reason::Condition, 30), waits("query", Reason::SocketIo, 20)].repeat(10);
    let scripts = vec![
        (1, 1, 0, vec![waits("NPM", Reason::PollIo, 500)]),
        (2, 2, 0, vec![waits("accept", Reason::PollIo, 500)]),
        (2, 3, 0, handler),
        (2, 4, 0, vec![waits("next", Reason::Condition, 500)]),
        (2, 5, 0, [waits("tick", Reason::Sleep, 125)].repeat(4)),
    ];
    assert_eq!(counted(true, scripts), "query 10");
}

#[test]
fn a_pipeline_that_is_watched_for_a_while_has_all_its_stages() {
    assert_eq!(counted(true, pipeline()), "enrich 8, read 1, write 1");
}
