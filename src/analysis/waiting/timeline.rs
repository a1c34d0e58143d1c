//! All threads of a wall-clock profile side by side, and who is likely to have ended a wait.
//!
//! The kernel does not tell an ordinary user who woke a thread. But whoever did was running just then.

use itertools::Itertools;
use rustc_hash::FxHashMap;

use super::threads::{Life, defers, lives};
use crate::analysis::costs::Tally;
use crate::model::ownership::{is_foreign, is_interpreter, is_language_runtime};
use crate::model::profile::{FunctionKind, NodeId, Profile, Series};
use crate::model::waiting::{Activity, Reason, WALL_OF_ALL, WallClock};

/// In looks: how far apart two threads may seem to do what they did at one moment.
const SLACK: f64 = 2.5;
/// Of its life. A thread that waits at one place for less is not held up by anyone there, and may only be ending a helper.
const LEAST_FOLLOWED: f64 = 0.1;
/// A process that waits for others for this share of its life is no more than their starter.
const ONLY_STARTS: f64 = 0.8;
/// In nanoseconds, and as a share of the run. A thread cannot be looked at while it ends its process, so on a busy
/// machine the threads that it kills seem to outlive it by up to this.
const UNSEEN_EXIT: (f64, f64) = (1e8, 0.1);

pub struct Timeline<'a> {
    pub profile: &'a Profile,
    pub wall: &'a WallClock,
    pub series: &'a Series,
    pub lives: Vec<Life<'a>>,
    /// By life.
    pub tracks: Vec<Track>,
    /// By node: whether a frame of the user's is on its stack.
    pub is_own: Vec<bool>,
    /// The usual time between two looks.
    pub tick: f64,
    pub end: f64,
}

pub struct Track {
    /// By look: the end of the time that it stands for.
    pub ends: Vec<f64>,
    pub born: f64,
    pub died: f64,
    /// When it was seen to have run, in order.
    pub wakes: Vec<f64>,
    blocked_at: FxHashMap<NodeId, f64>,
    pub has_own_code: bool,
    computes: bool,
    only_starts_others: bool,
}

/// By node. The sources are not known yet, so this goes by where files lie.
pub fn own_stacks(profile: &Profile) -> Vec<bool> {
    let is_own = |node: NodeId| {
        let (location, module) = (&profile[profile[node].location], &profile.module_at(node).path);
        let mut files = location.frames().filter_map(|(_, source)| source).peekable();
        let is_others =
            is_foreign(module) || is_interpreter(module) || is_language_runtime(module) || module.is_empty();
        profile[location.function].kind != FunctionKind::Marker
            && !is_others
            && (files.peek().is_none() || files.any(|it| !is_foreign(&profile[it.file])))
    };
    profile.down_stacks(|node, outer| outer == Some(true) || is_own(node))
}

impl Track {
    fn of(life: &Life<'_>, wakes: Vec<f64>, is_own: &[bool]) -> Self {
        // A look may be recorded late, as when its thread had no CPU to stop on, but never early.
        let mut ends: Vec<f64> = life.looks.iter().map(|(sample, _)| sample.time as f64).collect();
        for at in (1..ends.len()).rev() {
            ends[at - 1] = ends[at - 1].min(ends[at] - life.looks[at].0.weight);
        }
        let blocked = life.looks.iter().filter(|it| it.1.wait().is_some()).map(|(it, _)| (it.node, it.weight));
        Self {
            born: ends[0] - life.looks[0].0.weight,
            died: ends[ends.len() - 1],
            ends,
            wakes,
            blocked_at: Tally::from_iter(blocked).ranked().into_iter().collect(),
            has_own_code: life.looks.iter().any(|(it, _)| is_own[it.node.index()]),
            computes: life.share(|it| it.wait().is_none()) >= 0.5,
            only_starts_others: life.share(|it| defers(it) || it.reason() == Some(Reason::PipeIo)) >= ONLY_STARTS,
        }
    }

    pub fn has_run(&self, from: f64, to: f64) -> bool {
        self.wakes.get(self.wakes.partition_point(|&it| it < from)).is_some_and(|&it| it <= to)
    }
}

impl<'a> Timeline<'a> {
    pub fn of(profile: &'a Profile) -> Option<Self> {
        let (wall, series) = (profile.wall.as_ref()?, profile.series_named(WALL_OF_ALL)?);
        let lives = lives(profile, series);
        let mut wakes: FxHashMap<u32, Vec<f64>> = FxHashMap::default();
        wall.wakes.iter().for_each(|&(tid, time)| wakes.entry(tid).or_default().push(time as f64));
        let is_own = own_stacks(profile);
        let track =
            |life: &Life<'_>| Track::of(life, wakes.get(&life.thread.tid).cloned().unwrap_or_default(), &is_own);
        let weights: Vec<f64> = series.samples.iter().map(|it| it.weight).collect();
        let tick = if weights.is_empty() { 0.0 } else { crate::analysis::statistics::median(&weights) };
        let tracks: Vec<Track> = lives.iter().map(track).collect();
        let end = tracks.iter().map(|track| track.died).fold(0.0, f64::max);
        let mut timeline = Self { profile, wall, series, lives, tracks, is_own, tick: tick.clamp(1e6, 1e7), end };
        timeline.let_main_threads_die_last();
        Some(timeline)
    }

    fn let_main_threads_die_last(&mut self) {
        let deaths = self.lives.iter().zip(&self.tracks).map(|(life, track)| (life.thread.pid, track.died));
        let mut ends = deaths.into_grouping_map().max_by(|_, a, b| a.total_cmp(b));
        ends.insert(self.wall.root, self.end);
        for (life, track) in self.lives.iter().zip(&mut self.tracks).filter(|(life, _)| life.is_main()) {
            let end = ends[&life.thread.pid];
            if end - track.died <= UNSEEN_EXIT.0.max(UNSEEN_EXIT.1 * self.end) {
                track.died = end;
            }
        }
    }

    /// The look that stands for a moment of a life. `None` before and after it, and in time that was not the program's.
    pub fn look_at(&self, life: usize, time: f64) -> Option<usize> {
        let ends = &self.tracks[life].ends;
        let at = ends.partition_point(|&end| end < time);
        // The looks of one tick are a little apart, and their weights do not show it.
        (ends.get(at)? - self.lives[life].looks[at].0.weight - self.tick / 2.0 <= time).then_some(at)
    }

    /// Whether another thread of the program may be what a look waits for.
    pub fn may_await_others(&self, life: usize, look: usize) -> bool {
        let (sample, activity) = self.lives[life].looks[look];
        let is_own = self.is_own[sample.node.index()];
        let is_lasting = || self.tracks[life].blocked_at[&sample.node] >= LEAST_FOLLOWED * self.lives[life].elapsed;
        match activity.reason() {
            Some(Reason::PollIo) => !is_own,
            Some(Reason::PipeIo | Reason::Await) => !is_own || is_lasting(),
            _ => defers(activity) && (!is_own || is_lasting()),
        }
    }

    /// The lives that are equally likely to have ended a wait at `time`. Empty if the wait is better left at its own line.
    pub fn wakers(&self, waiter: usize, look: usize, time: f64) -> Vec<usize> {
        let (life, (sample, activity)) = (&self.lives[waiter], self.lives[waiter].looks[look]);
        let Some(wait) = activity.wait() else { return Vec::new() };
        // Among many threads, a long wait is looked at less often.
        let slack = SLACK * self.tick + life.looks.get(look + 1).map_or(0.0, |next| next.0.weight);
        let is_alive = |other: &usize| (self.tracks[*other].born..self.tracks[*other].died + slack).contains(&time);
        let others = (0..self.lives.len()).filter(|&other| other != waiter).filter(is_alive);
        // A runtime's threads come and go, and would seem to be waited for all along.
        let others = others.filter(|&other| self.tracks[other].has_own_code || !self.tracks[waiter].has_own_code);
        let is_joined =
            |other: &usize| wait.reason == Reason::Join && wait.holder == Some(self.lives[*other].thread.tid);
        if let Some(joined) = others.clone().find(is_joined) {
            return vec![joined];
        }
        let is_for_processes = matches!(wait.reason, Reason::Child | Reason::PipeIo);
        let is_own = self.is_own[sample.node.index()];
        // A process's main thread answers for its end, even if it was last seen waiting for others.
        let has_exited = |other: usize| {
            let theirs = &self.lives[other];
            theirs.is_main() && theirs.thread.pid != life.thread.pid && self.tracks[other].died <= time + slack
        };
        let ended = others.clone().filter(|&other| has_exited(other) && self.tracks[other].has_own_code);
        let ended: Vec<u32> = ended.map(|other| self.lives[other].thread.pid).collect();
        let others = others.filter(|&other| has_exited(other) || !ended.contains(&self.lives[other].thread.pid));
        let rank = |other: usize| {
            let (track, theirs, has_exited) = (&self.tracks[other], &self.lives[other], has_exited(other));
            let is_busy = |at: &usize| has_exited || !defers(theirs.looks[*at].1);
            let busy = [0.0, 0.5, 1.0]
                .into_iter()
                .find_map(|back| self.look_at(other, time - back * slack).filter(is_busy))
                .or(has_exited.then_some(theirs.looks.len() - 1))?;
            let is_own_work = self.is_own[theirs.looks[busy].0.node.index()];
            let has_finished = has_exited || self.look_at(other, time + slack).is_none_or(|at| !is_busy(&at));
            let is_possible = (has_finished
                || (track.has_run(time - slack, time + slack) && wait.reason != Reason::Await))
                && (wait.reason != Reason::Child || theirs.thread.pid != life.thread.pid);
            // The user's line says more than a library's thread, or a child that only waits.
            let says_more = !is_own
                || (is_own_work && (!is_for_processes || track.computes || self.tracks[waiter].only_starts_others));
            let is_working = theirs.looks[busy].1.reason() != Some(Reason::PollIo);
            (is_possible && says_more).then_some((is_own_work, has_exited, is_working, has_finished))
        };
        let ranked: Vec<_> = others.filter_map(|other| Some((rank(other)?, other))).collect();
        let best = ranked.iter().map(|(rank, _)| *rank).max();
        ranked.into_iter().filter(|(rank, _)| Some(*rank) == best).map(|(_, other)| other).collect()
    }

    /// The time of a life in which `test` holds.
    pub fn time_of(&self, life: usize, test: impl Fn(NodeId, &Activity) -> bool) -> f64 {
        self.lives[life]
            .looks
            .iter()
            .filter(|(sample, activity)| test(sample.node, activity))
            .map(|it| it.0.weight)
            .sum()
    }
}
