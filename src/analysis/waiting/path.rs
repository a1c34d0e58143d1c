//! The chain of who waits for whom, in a program that ran to its end.
//!
//! It is followed backwards from that end. It stays with a thread until that waits for another, and then goes on with
//! the one that ended the wait. Where several may have, they share it.

use super::threads::defers;
use super::timeline::Timeline;

const STEPS: f64 = 20_000.0;
const SHORTEST_STEP_NS: f64 = 1e5;
/// A chain of more waits than this, at one moment, is taken for a circle.
const MOST_HOPS: usize = 8;
/// A smaller part of the chain is not split again.
const LEAST_PART: f64 = 0.01;

/// By life and look: the time for which the run waited for it.
pub fn weights(timeline: &Timeline<'_>) -> Vec<Vec<f64>> {
    let Timeline { lives, tracks, .. } = timeline;
    let mut weights: Vec<Vec<f64>> = lives.iter().map(|life| vec![0.0; life.looks.len()]).collect();
    let mut walk = Walk { timeline, parts: Vec::new(), unexplained: vec![None; lives.len()] };
    let (start, end) = (tracks.iter().map(|track| track.born).fold(f64::MAX, f64::min), timeline.end);
    let step = ((end - start) / STEPS).max(SHORTEST_STEP_NS);
    for time in (0..).map(|count| end - (f64::from(count) + 0.5) * step).take_while(|&time| time > start) {
        walk.go_to(time);
        for &(life, part) in &walk.parts {
            timeline.look_at(life, time).into_iter().for_each(|look| weights[life][look] += part * step);
        }
    }
    weights
}

struct Walk<'a> {
    timeline: &'a Timeline<'a>,
    /// The lives that the chain is with, and their parts of it.
    parts: Vec<(usize, f64)>,
    /// By life: a look at a wait that nobody seems to have ended, and how far back that wait is known to reach.
    unexplained: Vec<Option<(usize, f64)>>,
}

impl Walk<'_> {
    fn go_to(&mut self, time: f64) {
        let tracks = &self.timeline.tracks;
        // The idle time of a runtime's own thread is not recorded.
        let is_there = |life: usize| tracks[life].has_own_code || self.timeline.look_at(life, time).is_some();
        self.parts.retain(|&(life, _)| time > tracks[life].born && is_there(life));
        let orphaned = 1.0 - self.parts.iter().map(|(_, part)| part).sum::<f64>();
        if orphaned > 1e-6 {
            self.parts.extend(self.starter(time).map(|life| (life, orphaned)));
        }
        for _ in 0..MOST_HOPS {
            let mut moved: Vec<(usize, f64)> = Vec::new();
            let mut has_moved = false;
            for (life, part) in std::mem::take(&mut self.parts) {
                let mut wakers = self.wakers(life, time);
                has_moved |= !wakers.is_empty();
                wakers.truncate(((part / LEAST_PART) as usize).max(1));
                wakers.extend(wakers.is_empty().then_some(life));
                for &waker in &wakers {
                    match moved.iter_mut().find(|(known, _)| *known == waker) {
                        Some((_, sum)) => *sum += part / wakers.len() as f64,
                        None => moved.push((waker, part / wakers.len() as f64)),
                    }
                }
            }
            self.parts = moved;
            if !has_moved {
                break;
            }
        }
    }

    /// Where the chain ends, and where it goes on before a thread's birth: the command's own thread while that lives.
    fn starter(&self, time: f64) -> Option<usize> {
        let Timeline { lives, tracks, wall, tick, .. } = self.timeline;
        let alive = (0..lives.len()).filter(|&it| tracks[it].born < time && time <= tracks[it].died + tick);
        let has_own_code = |life: usize| {
            let look = self.timeline.look_at(life, time);
            look.is_some_and(|look| self.timeline.is_own[lives[life].looks[look].0.node.index()])
        };
        // One that only waits for others may do so for good.
        let is_waiting =
            |it: usize| self.timeline.look_at(it, time).is_some_and(|look| defers(lives[it].looks[look].1));
        alive
            .filter(|&it| lives[it].thread.tid == wall.root || !is_waiting(it))
            .min_by_key(|&it| (lives[it].thread.tid != wall.root, !has_own_code(it), !lives[it].is_main()))
    }

    fn wakers(&mut self, life: usize, time: f64) -> Vec<usize> {
        let timeline = self.timeline;
        let Some(look) = timeline.look_at(life, time).filter(|&look| timeline.may_await_others(life, look)) else {
            return Vec::new();
        };
        let (looks, track) = (&timeline.lives[life].looks, &timeline.tracks[life]);
        let is_the_same_wait = self.unexplained[life].is_some_and(|(later, reach)| {
            looks[later].0.node == looks[look].0.node && !track.has_run(track.ends[look] + 1.0, reach)
        });
        // A launcher's wait says nothing, so anyone is better.
        let is_settled = is_the_same_wait
            && (timeline.is_own[looks[look].0.node.index()] || self.unexplained[life].is_some_and(|it| it.0 == look));
        let wakers = if is_settled { Vec::new() } else { timeline.wakers(life, look, time) };
        self.unexplained[life] = wakers.is_empty().then_some((look, track.ends[look]));
        wakers
    }
}
