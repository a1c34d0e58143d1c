//! An event loop is idle for the sake of those that await something, so that time is theirs.

use itertools::Itertools;
use rustc_hash::FxHashMap;

use super::timeline::own_stacks;
use crate::analysis::costs::Amounts;
use crate::model::builder::ProfileBuilder;
use crate::model::journal::{Span, SpanKind};
use crate::model::language::{Chore, Language};
use crate::model::profile::{NodeId, Profile, Sample, Series};
use crate::model::waiting::{Activity, EPOLL, Reason, WALL_OF_ALL, Wait};

/// Of the run. A wait that began this early and never ended is a server's own, or a worker's for tasks that never came.
const BACKGROUND: f64 = 0.5;

/// Tasks that wait at one time share it evenly.
pub fn take_over_idle_time(profile: &mut Profile) {
    let at = profile.series.iter().position(|it| it.metric.name == WALL_OF_ALL);
    let (Some(at), Some(_), Some(_)) = (at, &profile.journal, &profile.wall) else { return };
    let is_own = own_stacks(profile);
    lend_stacks(profile, &is_own);
    let mut by_thread = waits_by_thread(profile, &is_own);
    let (old, mut builder) =
        (std::mem::take(&mut profile.series[at]), ProfileBuilder::extending(std::mem::take(profile)));
    let mut wall = builder.profile.wall.take().unwrap_or_default();
    let awaiting = wall.activities.len() as u32;
    let wait = Wait { reason: Reason::Await, object: String::new(), holder: None, has_timeout: false };
    wall.activities.push(Activity::Blocked(wait));
    let mut series = Series { samples: Vec::new(), activities: Vec::new(), ..old.clone() };
    let mut joined = FxHashMap::default();
    for (&sample, &activity) in old.samples.iter().zip(&old.activities) {
        let function = &builder.profile[builder.profile.function_at(sample.node)];
        let is_polling = wall.activities[activity as usize].wait().is_some_and(|it| it.object == EPOLL);
        // V8's own sampler keeps waking an idle loop, and a synchronous call in Node polls too.
        let is_idle = match function.language {
            Some(Language::JavaScript) => {
                function.bare_name() == Chore::EventLoop.name() || (is_polling && !is_own[sample.node.index()])
            }
            _ => is_polling,
        };
        let waits = by_thread.get_mut(&builder.profile[sample.thread].tid).filter(|_| is_idle);
        let parts =
            waits.map(|it| it.during(sample.time as f64 - sample.weight, sample.time as f64)).unwrap_or_default();
        let sum: f64 = parts.iter().map(|(_, time)| time).sum();
        if sum < sample.weight / 2.0 {
            series.samples.push(sample);
            series.activities.push(activity);
            continue;
        }
        for (stack, time) in parts {
            let node = *joined
                .entry((sample.node, stack))
                .or_insert_with(|| under_launcher(&mut builder, &is_own, sample.node, stack));
            series.samples.push(Sample { node, weight: sample.weight * time / sum, ..sample });
            series.activities.push(awaiting);
        }
    }
    *profile = Profile { wall: Some(wall), ..builder.profile };
    profile.series[at] = series;
}

/// A thread's waits, to be asked about in the order of time.
struct Waits {
    /// The next to start comes last.
    coming: Vec<Span>,
    pending: Vec<Span>,
}

impl Waits {
    fn during(&mut self, from: f64, to: f64) -> Vec<(NodeId, f64)> {
        self.pending.extend(std::iter::from_fn(|| self.coming.pop_if(|it| (it.start as f64) < to)));
        self.pending.retain(|it| it.end as f64 > from);
        self.pending
            .iter()
            .filter_map(|it| Some((it.stack?, to.min(it.end as f64) - from.max(it.start as f64))))
            .ranked()
    }
}

fn waits_by_thread(profile: &Profile, is_own: &[bool]) -> FxHashMap<u32, Waits> {
    let all = profile.journal.iter().flat_map(|it| it.spans_of(SpanKind::Await));
    let own =
        all.filter(|it| it.stack.is_some_and(|stack| is_own[stack.index()])).copied().into_group_map_by(|it| it.tid);
    let waits = |mut spans: Vec<Span>| {
        let is_background = |it: &Span| it.is_open && (it.start as f64) < BACKGROUND * it.end as f64;
        let last = spans.iter().filter(|it| !is_background(it)).map(|it| it.end).max().unwrap_or(0);
        // Once all else has ended, it is what the program hangs in.
        spans.iter_mut().filter(|it| is_background(it)).for_each(|it| it.start = it.start.max(last));
        spans.sort_by_key(|it| std::cmp::Reverse(it.start));
        Waits { coming: spans, pending: Vec::new() }
    };
    own.into_iter().map(|(tid, spans)| (tid, waits(spans))).collect()
}

/// A library may start an operation with none of its caller's frames. That is whoever awaits its end most closely.
fn lend_stacks(profile: &mut Profile, is_own: &[bool]) {
    const FURTHEST_NS: u64 = 2_000_000;
    const NEARLY_ALWAYS: f64 = 0.9;
    let Some(journal) = &mut profile.journal else { return };
    let has_own = |span: &Span| span.stack.is_some_and(|it| is_own[it.index()]);
    let waits =
        journal.spans_of(SpanKind::Await).filter(|it| has_own(it)).copied().sorted_by_key(|it| it.end).collect_vec();
    let lender = |span: &Span| {
        let later = waits[waits.partition_point(|it| it.end < span.end)..].iter();
        let mut near = later.take_while(|it| it.end <= span.end + FURTHEST_NS);
        near.find(|it| it.tid == span.tid && it.start <= span.start)?.stack
    };
    let lacking =
        journal.spans.iter_mut().filter(|it| journal.subjects[it.subject as usize].kind.is_operation() && !has_own(it));
    for spans in lacking.into_group_map_by(|it| it.subject).into_values() {
        let lent = spans.iter().map(|it| lender(it)).collect_vec();
        // Not every await is noted, and the nearest may then be another's. So one that is nearly always it stands for all.
        let (votes, voters) = (lent.iter().flatten().map(|&it| (it, 1.0)).largest(), lent.iter().flatten().count());
        let usual = votes.filter(|(_, votes)| *votes >= NEARLY_ALWAYS * voters as f64).map(|(stack, _)| stack);
        spans.into_iter().zip(lent).for_each(|(span, lent)| span.stack = usual.or(lent).or(span.stack));
    }
}

/// A task's stack, under the user's frames that run its loop.
fn under_launcher(builder: &mut ProfileBuilder, is_own: &[bool], idle: NodeId, task: NodeId) -> NodeId {
    let profile = &builder.profile;
    let is_users = |node: &NodeId| {
        is_own[node.index()]
            && profile[profile[*node].location]
                .source
                .is_some_and(|it| !crate::model::ownership::is_foreign(&profile[it.file]))
    };
    let launcher = profile.stack(idle).find(is_users);
    let frames = profile.stack(task).map(|node| profile[node].location).collect_vec();
    frames.into_iter().rev().fold(launcher, |parent, it| Some(builder.node(parent, it))).unwrap_or(task)
}
