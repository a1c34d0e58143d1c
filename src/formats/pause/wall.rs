//! Makes the wall-clock series from what each look found.

use rustc_hash::FxHashMap;

use crate::model::builder::intern;
use crate::model::profile::{Metric, NodeId, Profile, Sample, Series};
use crate::model::units::Unit;
use crate::model::waiting::{self, Activity, Reason, Wait, WallClock};

pub fn add_series(profile: &mut Profile, mut wall: WallClock, looks: Vec<(Sample, Activity)>) {
    let mut series = Series { skids: true, ..Series::sampled(Metric::new(waiting::WALL_OF_ALL, Unit::Nanoseconds)) };
    let mut index: FxHashMap<Activity, u32> = FxHashMap::default();
    let mut reasons: FxHashMap<NodeId, Reason> = FxHashMap::default();
    for (sample, mut activity) in looks.into_iter().filter(|(sample, _)| sample.weight > 0.0) {
        if let Activity::Blocked(wait @ Wait { reason: Reason::Lock, holder: None, .. }) = &mut activity {
            wait.reason = *reasons.entry(sample.node).or_insert_with(|| reason_for_futex(profile, sample.node));
        }
        series.samples.push(sample);
        series.activities.push(intern(&mut index, &mut wall.activities, activity, |at| at as u32));
    }
    profile.series.push(series);
    profile.default_metric = Some(waiting::WALL_OF_ALL.into());
    profile.wall = Some(wall);
}

fn reason_for_futex(profile: &Profile, leaf: NodeId) -> Reason {
    let is_join =
        |name: &str| ["pthread_join", "pthread_clockjoin", "pthread_timedjoin"].iter().any(|it| name.contains(it));
    // musl, and glibc from 2.43, wait for a word of their own and not for the thread's id.
    if profile.stack(leaf).take(8).any(|node| is_join(&profile[profile.function_at(node)].name)) {
        Reason::Join
    } else if awaits_condition(profile, leaf) {
        Reason::Condition
    } else {
        Reason::Lock
    }
}

/// To the kernel a lock and a condition are both a futex. The innermost frame that names either tells them apart.
///
/// Locks park threads too, and debug information shows that as calls inlined into the lock's function. So parking
/// decides only in a function that names neither.
fn awaits_condition(profile: &Profile, leaf: NodeId) -> bool {
    profile.stack(leaf).take(12).find_map(|node| {
        let names = profile[profile[node].location].frames().map(|(function, _)| profile[function].name.as_str());
        judge(&names.collect::<Vec<_>>())
    }) == Some(true)
}

/// `names` are a function's inlined calls, innermost first, and then itself.
fn judge(names: &[&str]) -> Option<bool> {
    const LOCKS: [&str; 5] = ["mutex", "rwlock", "lll_lock", "acquire_lock", "call_once"];
    const CONDITIONS: [&str; 11] = [
        "cond_",
        "condvar",
        "condition",
        "barrier",
        "future",
        "atomic_futex",
        "notesleep",
        "gomp_",
        "sem_wait",
        "sem_timedwait",
        "sem_clockwait",
    ];
    let has_any = |name: &str, signs: &[&str]| signs.iter().any(|sign| has_word(name, sign));
    let named = names.iter().find(|name| has_any(name, &LOCKS) || has_any(name, &CONDITIONS));
    // Every kind of wait passes through this crate.
    let is_plumbing = names.last()?.contains("parking_lot_core");
    named
        .map(|name| !has_any(name, &LOCKS))
        .or_else(|| (!is_plumbing && names.iter().any(|name| has_word(name, "park"))).then_some(true))
}

/// Whether a word of `name` starts with `sign`, so that `second_pass` is no `cond_`.
fn has_word(name: &str, sign: &str) -> bool {
    let bytes = name.as_bytes();
    let starts_word = |at: usize| at == 0 || bytes[at].is_ascii_uppercase() || !bytes[at - 1].is_ascii_alphabetic();
    name.to_ascii_lowercase().match_indices(sign).any(|(at, _)| starts_word(at))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_frame_is_judged_alike_with_its_inlined_calls_and_without() {
        const PARK: &str = "parking_lot_core::parking_lot::park";
        for (function, verdict) in [
            ("parking_lot::raw_mutex::RawMutex::lock_slow", Some(false)),
            ("dashmap::lock::RawRwLock::lock_exclusive_slow", Some(false)),
            ("parking_lot::once::Once::call_once_slow", Some(false)),
            ("parking_lot::condvar::Condvar::wait_until_internal", Some(true)),
            ("std::thread::park", Some(true)),
            (PARK, None),
        ] {
            for names in [&[function][..], &[PARK, function], &["futex_wait", "park", function]] {
                assert_eq!(judge(names), verdict, "{names:?}");
            }
        }
        assert_eq!([judge(&["second_pass"]), judge(&["spark"])], [None, None]);
    }
}
