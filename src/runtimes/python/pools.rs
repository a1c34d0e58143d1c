//! A forked worker has the frames of the line that made its pool. Its work belongs to the call that waits for it.

use rustc_hash::FxHashMap;

use crate::model::builder::ProfileBuilder;
use crate::model::ownership::is_foreign;
use crate::model::profile::{NodeId, Profile, Sample};
use crate::model::waiting::{BLOCKED, CPU, WALL_OF_ALL};

/// What a pool's processes and helping threads run, by the end of its file's path and its name.
const SERVANTS: [(&str, &str); 5] = [
    ("multiprocessing/pool.py", "worker"),
    ("multiprocessing/pool.py", "Pool._handle_tasks"),
    ("multiprocessing/pool.py", "Pool._handle_results"),
    ("concurrent/futures/process.py", "_process_worker"),
    ("concurrent/futures/process.py", "_ExecutorManagerThread.run"),
];
const WAITING_FILES: [&str; 2] = ["multiprocessing/pool.py", "concurrent/futures/_base.py"];
/// A worker that has yet to reach its loop is inside the pool's call of this, and waits for nobody.
const FORKING_FILE: &str = "multiprocessing/popen_fork.py";

/// Of the samples on a CPU. Those of a worker's waits only lose the frames.
pub fn charge_to_callers(builder: &mut ProfileBuilder) {
    let profile = &builder.profile;
    let is_servant = |node: NodeId| {
        let (path, name) = (&profile.module_at(node).path, profile[profile.function_at(node)].bare_name());
        SERVANTS.iter().any(|(file, function)| name == *function && path.ends_with(file))
    };
    let servants: Vec<Option<NodeId>> =
        profile.down_stacks(|node, outer| outer.flatten().or(is_servant(node).then_some(node)));
    let callers = if servants.iter().any(Option::is_some) { waiting_callers(profile, &servants) } else { Vec::new() };
    let (mut all, mut moved) = (std::mem::take(&mut builder.profile.series), FxHashMap::default());
    all.retain(|series| series.metric.name != BLOCKED);
    for series in &mut all {
        for sample in &mut series.samples {
            let Some(servant) = servants[sample.node.index()] else { continue };
            let latest = callers[..callers.partition_point(|(time, _)| *time <= sample.time)].last();
            let caller = latest.filter(|_| series.metric.name == CPU).and_then(|(_, caller)| *caller);
            sample.node = *moved.entry((caller, sample.node)).or_insert_with(|| {
                let profile = &builder.profile;
                let inner = profile.stack(sample.node).take_while(|&node| node >= servant);
                let frames: Vec<_> = inner.map(|node| profile[node].location).collect();
                frames.into_iter().rev().fold(caller, |parent, it| Some(builder.node(parent, it))).unwrap_or(servant)
            });
        }
    }
    builder.profile.series = all;
}

/// From each time on: the user's call that waits for a pool, if the thread that last did so still does.
fn waiting_callers(profile: &Profile, servants: &[Option<NodeId>]) -> Vec<(u64, Option<NodeId>)> {
    let caller_of = |leaf: NodeId| {
        let is_own = |node: &NodeId| {
            profile[profile.function_at(*node)].language.is_some() && !is_foreign(&profile.module_at(*node).path)
        };
        let is_in = |file: &&str| {
            profile.stack(leaf).take_while(|it| !is_own(it)).any(|node| profile.module_at(node).path.ends_with(file))
        };
        profile.stack(leaf).find(is_own).filter(|_| WAITING_FILES.iter().any(is_in) && !is_in(&FORKING_FILE))
    };
    let seen = profile.series.iter().filter(|it| [BLOCKED, CPU, WALL_OF_ALL].contains(&&*it.metric.name));
    let mut looks: Vec<&Sample> =
        seen.flat_map(|it| &it.samples).filter(|it| servants[it.node.index()].is_none()).collect();
    looks.sort_by_key(|it| it.time);
    let (mut callers, mut waiter) = (Vec::new(), None);
    for look in looks {
        let caller = caller_of(look.node);
        if caller.is_some() || waiter == Some(look.thread) {
            waiter = Some(look.thread);
            callers.push((look.time, caller));
        }
    }
    callers
}
