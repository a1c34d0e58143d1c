//! What limits the wall time: where each thread waits, for whom, and what the program asks of others.

mod awaits;
pub mod crew;
pub mod operations;
mod path;
mod serving;
pub mod threads;
mod timeline;

use rustc_hash::FxHashSet;

use crate::analysis::costs::{Costs, under};
use crate::analysis::names::matching::{mark, weigh_claim};
use crate::model::profile::{Metric, Profile, Sample, Series, ThreadId};
use crate::model::waiting::{WALL, WALL_OF_ALL};
pub use threads::{all_threads, looks};
use timeline::Timeline;

/// Adds the [`WALL`] series to a wall-clock profile that has just been read, as its default.
pub fn add_series(profile: &mut Profile) {
    awaits::take_over_idle_time(profile);
    let Some(timeline) = Timeline::of(profile) else { return };
    let weights = match timeline.lives.len() {
        1 if !timeline.wall.is_open_ended => vec![timeline.lives[0].looks.iter().map(|it| it.0.weight).collect()],
        _ if timeline.wall.is_open_ended => serving::weights(&timeline),
        _ => path::weights(&timeline),
    };
    let all = timeline.series;
    let mut series = Series { skids: all.skids, ..Series::sampled(Metric::new(WALL, all.metric.unit)) };
    // A life has its looks in the order of the series.
    let mut by_thread = vec![[].iter(); profile.threads.len()];
    timeline.lives.iter().zip(&weights).for_each(|(life, weights)| by_thread[life.id.index()] = weights.iter());
    for (sample, &activity) in all.samples.iter().zip(&all.activities) {
        if let Some(&weight) = by_thread[sample.thread.index()].next().filter(|&&weight| weight > 0.0) {
            series.samples.push(Sample { weight, ..*sample });
            series.activities.push(activity);
        }
    }
    if series.total() == all.total() {
        profile.series.retain(|series| series.metric.name != WALL_OF_ALL);
    }
    profile.series.insert(0, series);
    profile.default_metric = Some(WALL.into());
}

/// The time of the threads that the `hot` functions run in, if the claim fares better there. A caller cannot know
/// beforehand which threads the run will wait for.
pub fn for_claim<'a>(counted: &Costs<'a>, hot: &[String]) -> Option<Costs<'a>> {
    let (profile, all) = (counted.profile, all_threads(counted.profile)?);
    let is_named = under(profile, &mark(profile, hot));
    let threads: FxHashSet<ThreadId> =
        all.samples.iter().filter(|sample| is_named[sample.node.index()]).map(|sample| sample.thread).collect();
    let theirs = Costs::filtered(profile, all, |sample| threads.contains(&sample.thread));
    let is_enough = theirs.samples >= counted.samples.min(50);
    (is_enough && weigh_claim(&theirs, hot).share > weigh_claim(counted, hot).share).then_some(theirs)
}

#[cfg(test)]
mod tests;
