//! How the threads and processes of a run that ended by itself shared its work, on either clock.

use std::collections::BTreeSet;

use itertools::Itertools;

use super::threads::{all_threads, defers};
use crate::analysis::costs::lines::{OwnCode, OwnLine};
use crate::analysis::costs::{Amounts, Costs, Tally};
use crate::model::language::Language;
use crate::model::profile::{NodeId, Sample, ThreadId};
use crate::model::units::Unit;
use crate::model::waiting::{Activity, Reason};

/// Of the run: a thread with less is not worth a thought.
const LEAST_SHARE: f64 = 0.02;
/// A thread that waits for others this often is fed by them, or feeds them.
const MANY_HANDOVERS: usize = 5;
/// They spin while they wait for their team.
const SPINNING_LIBRARIES: [&str; 3] = ["libgomp", "libomp", "libiomp"];

pub struct Crew {
    pub workers: Vec<Worker>,
    pub elapsed: f64,
    cores: f64,
}

pub struct Worker {
    pub thread: ThreadId,
    /// Its own time in the user's code, by stack: neither waits for others, nor for locks or a CPU.
    pub work: Vec<(NodeId, f64)>,
    pub busy: f64,
    /// The part of that on a CPU.
    pub running: f64,
    pub first: f64,
    pub last: f64,
    /// The costliest line of its costliest function.
    pub job: OwnLine,
    /// It takes turns with others. A CPU profile cannot tell, and takes it for granted.
    pub hands_over: bool,
    /// The run waited for it.
    pub is_awaited: bool,
    /// In Python its process, of whose threads only one can run at a time.
    interpreter: Option<u32>,
}

impl Crew {
    /// `None` unless several worked at one time.
    pub fn of(costs: &Costs<'_>, own: &OwnCode<'_>, cores: usize) -> Option<Self> {
        let profile = costs.profile;
        let series = all_threads(profile).unwrap_or(costs.series);
        (series.sampled && series.metric.unit == Unit::Nanoseconds && costs.focus().is_none()).then_some(())?;
        let activity = |at: usize| {
            let known = series.activities.get(at).and_then(|&it| profile.wall.as_ref()?.activities.get(it as usize));
            known.unwrap_or(&Activity::Running)
        };
        let elapsed = series.samples.iter().map(|it| it.time).max()? as f64;
        let awaited = costs.series.samples.iter().map(|it| (it.thread, it.weight)).ranked();
        let worker = |(thread, looks): (ThreadId, Vec<(&Sample, &Activity)>)| {
            let is_work = |(sample, activity): &&(&Sample, &Activity)| {
                let module = profile.module_at(sample.node).name();
                let is_held_up = activity.reason() == Some(Reason::Lock) || **activity == Activity::WaitingForCpu;
                let spins = SPINNING_LIBRARIES.iter().any(|it| module.starts_with(it));
                !(is_held_up || spins || defers(activity)) && own.charged(costs, sample.node).is_some()
            };
            let working = looks.iter().filter(is_work).collect_vec();
            let work = working.iter().map(|(it, _)| (it.node, it.weight)).ranked();
            let lines: Tally<_> =
                work.iter().filter_map(|&(node, time)| Some((own.charged(costs, node)?, time))).collect();
            let (job, _) = *lines.ranked_by(|it| it.function).first()?;
            let handovers = looks.iter().tuple_windows().filter(|((_, before), (_, after))| {
                defers(before) && !defers(after) && before.wait().is_some_and(|it| !it.has_timeout)
            });
            Some(Worker {
                thread,
                busy: work.iter().map(|(_, time)| time).sum(),
                running: working.iter().filter(|it| it.1.wait().is_none()).map(|it| it.0.weight).sum(),
                first: working.iter().map(|it| it.0.time as f64 - it.0.weight).fold(f64::MAX, f64::min),
                last: working.iter().map(|it| it.0.time as f64).fold(0.0, f64::max),
                work,
                job,
                hands_over: profile.wall.is_none() || handovers.count() >= MANY_HANDOVERS,
                is_awaited: awaited.iter().any(|&(it, time)| it == thread && costs.share(time) >= LEAST_SHARE),
                interpreter: (profile[job.function].language == Some(Language::Python)).then_some(profile[thread].pid),
            })
        };
        let by_thread =
            series.samples.iter().enumerate().map(|(at, it)| (it, activity(at))).into_group_map_by(|it| it.0.thread);
        let all = (by_thread.len() > 1).then_some(by_thread)?.into_iter().filter_map(worker);
        let workers = all
            .filter(|it| it.busy >= LEAST_SHARE * elapsed)
            .sorted_by(|a, b| b.busy.total_cmp(&a.busy).then(a.thread.cmp(&b.thread)))
            .collect_vec();
        let overlap = workers.iter().skip(1).any(|it| it.overlaps(&workers[0]));
        overlap.then_some(Self { workers, elapsed, cores: cores.max(1) as f64 })
    }

    /// The least time in which the cores can do what these compute.
    pub fn time_on_cores<'w>(&self, workers: impl Iterator<Item = &'w Worker> + Clone) -> f64 {
        let interpreters = workers.clone().map(|it| it.interpreter).collect::<Option<BTreeSet<_>>>();
        workers.map(|it| it.running).sum::<f64>()
            / interpreters.map_or(self.cores, |it| self.cores.min(it.len() as f64))
    }

    /// The most that the run can gain if these stacks cost nothing, as each thread must still do the rest of its work.
    pub fn ceiling(&self, is_removed: impl Fn(NodeId) -> bool) -> f64 {
        // One that only sleeps beside the others is stopped whenever they are done.
        let needed = self.workers.iter().filter(|it| it.is_awaited || it.hands_over || it.running >= it.busy / 2.0);
        let rest =
            |it: &Worker| it.work.iter().filter(|(node, _)| !is_removed(*node)).map(|(_, time)| time).sum::<f64>();
        (self.elapsed / needed.map(rest).fold(1.0, f64::max)).max(1.0)
    }
}

impl Worker {
    pub fn overlaps(&self, other: &Self) -> bool {
        self.last.min(other.last) - self.first.max(other.first) >= (self.last - self.first) / 2.0
    }
}
