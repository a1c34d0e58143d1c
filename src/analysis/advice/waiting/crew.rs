//! One thread that the others cannot make up for: a slow stage of a pipeline, or the largest part of an uneven split.

use itertools::Itertools;

use super::places::at_line;
use crate::analysis::advice::rule::{Advice, Evidence, Kind, Remedy, whole_percent};
use crate::analysis::waiting::crew::{Crew, Worker};
use crate::model::units::{Unit, significant};

/// A smaller gain is within what two runs differ by.
const LEAST_GAIN: f64 = 1.25;
/// Of the time from its first work to its last. A thread that is busy for less is itself held up.
const STEADY: f64 = 0.6;
/// Of the longest's time. Threads that share a job start within this of each other, and stages also end so.
const TOGETHER: f64 = 0.25;

pub fn advise(evidence: &Evidence<'_>) -> Option<Advice> {
    let crew = evidence.crew?;
    let longest = crew.workers.first().filter(|it| it.is_awaited)?;
    // On the CPU clock, a thread that lacks a core seems idle.
    let had_no_core = evidence.costs.profile.wall.is_none() && crew.workers.len() > evidence.cores;
    (longest.busy >= STEADY * (longest.last - longest.first) || had_no_core).then_some(())?;
    imbalance(evidence, crew, longest).or_else(|| bottleneck(evidence, crew, longest))
}

/// The gain if the longest's phase took `then` in place of `now`.
fn gain(crew: &Crew, longest: &Worker, now: f64, then: f64) -> Option<f64> {
    let outside = (crew.elapsed - (longest.last - longest.first)).max(0.0);
    Some((outside + now) / (outside + then)).filter(|&gain| gain >= LEAST_GAIN)
}

fn starts_with(longest: &Worker, other: &Worker) -> bool {
    (other.first - longest.first).abs() <= TOGETHER * (longest.last - longest.first) && other.overlaps(longest)
}

fn about(evidence: &Evidence<'_>, longest: &Worker, kind: Kind, text: String, remedy: Remedy) -> Advice {
    let stacks = evidence.stacks_of(longest.work.iter().map(|(node, _)| *node));
    let theirs = evidence.costs.series.samples.iter().filter(|it| it.thread == longest.thread);
    let share = evidence.costs.share(theirs.map(|it| it.weight).sum());
    Advice { stacks, ..at_line(longest.job, kind, share, text, remedy) }
}

fn imbalance(evidence: &Evidence<'_>, crew: &Crew, longest: &Worker) -> Option<Advice> {
    let team = crew.workers.iter().filter(|it| it.job.function == longest.job.function && starts_with(longest, it));
    let (size, sum) = (team.clone().count(), team.clone().map(|it| it.busy).sum::<f64>());
    let on_cores = crew.time_on_cores(team.clone());
    let gain = gain(crew, longest, longest.busy.max(on_cores), on_cores.max(sum / size as f64))?;
    let times = team.take(4).map(|it| Unit::Nanoseconds.show(significant(it.busy, 2))).join(", ");
    let text = format!(
        "{size} workers share this job, and one has {} of it: they worked for {times}{}. The run waits for that one.",
        whole_percent(longest.busy / sum),
        if size > 4 { " and less" } else { "" },
    );
    let remedy = (
        "Cut the work into many small pieces, and let each worker take the next when it is free (a queue, schedule(dynamic), a small chunksize). If cost follows position, deal the items out in turn.",
        "Each piece costs a little to hand out, and results come in another order.",
    );
    let advice = about(evidence, longest, Kind::Imbalance, text, remedy);
    Some(Advice { ceiling: Some(gain), expected_speedup: Some(gain), ..advice })
}

fn bottleneck(evidence: &Evidence<'_>, crew: &Crew, longest: &Worker) -> Option<Advice> {
    let span = longest.last - longest.first;
    let is_beside = |it: &&Worker| starts_with(longest, it) && (it.last - longest.last).abs() <= TOGETHER * span;
    let (team, others): (Vec<_>, Vec<_>) =
        crew.workers.iter().filter(is_beside).partition(|it| it.job.function == longest.job.function);
    let next = others.iter().find(|it| it.hands_over)?;
    let on_cores = crew.time_on_cores(team.iter().chain(&others).copied());
    let ceiling = gain(crew, longest, longest.busy.max(on_cores), next.busy)?;
    let (profile, times) = (evidence.costs.profile, (longest.busy / next.busy).ceil());
    let name = |it: &Worker| &evidence.tree.names[it.job.function.index()].path;
    let text = format!(
        "`{}` works for {} of the time that its {} runs, and the next stage in cost, `{}`, for {}. The others wait for it, so a faster one of them gains nothing. It would keep up with them on {} threads.",
        name(longest),
        whole_percent((longest.busy / span).min(1.0)),
        if profile[longest.thread].pid == profile[next.thread].pid { "thread" } else { "process" },
        name(next),
        whole_percent((next.busy / span).min(1.0)),
        times * team.len() as f64,
    );
    let remedy = (
        "Make this stage cheaper, or run it on several threads that take items from its queue.",
        "Several threads finish items in another order.",
    );
    let advice = about(evidence, longest, Kind::BottleneckStage, text, remedy);
    let expected_speedup = gain(crew, longest, longest.busy.max(on_cores), next.busy.max(on_cores));
    Some(Advice { ceiling: Some(ceiling), expected_speedup, ..advice })
}
