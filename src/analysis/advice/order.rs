//! Which advice to try first. Work that should not happen needs no tuning, and where one cause lies within another,
//! the outer one is the cure.

use super::rule::{Advice, Confidence, Evidence, Kind};

pub const MOST_ADVICE: usize = 4;
/// A cause of this size makes the tuning of any loop pointless.
const DOMINANT_SHARE: f64 = 0.5;

/// What a share of the profile is worth, by how much of it the cure removes. Waste that was measured goes nearly
/// whole, most other costs only shrink, and the kernel's time is mostly the work itself.
const MEASURED_WASTE: f64 = 3.0;
const LIKELY_WASTE: f64 = 1.5;
const KERNELS_WORK: f64 = 0.5;

fn worth(advice: &Advice) -> f64 {
    advice.share
        * match (advice.kind, advice.confidence) {
            (Kind::Superlinear | Kind::RepeatedWork, Confidence::Confirmed) => MEASURED_WASTE,
            (Kind::RepeatedWork | Kind::SmallIo | Kind::Regex | Kind::Superlinear, _) => LIKELY_WASTE,
            (Kind::Kernel, _) => KERNELS_WORK,
            _ => 1.0,
        }
}

pub fn put_in_order(evidence: &Evidence<'_>, advice: &mut Vec<Advice>) {
    let (mut tuning, mut causes): (Vec<_>, Vec<_>) = advice.drain(..).partition(|it| it.kind.is_about_hardware());
    // The kernel's time, as for a first touch of memory, says nothing against tuning a loop.
    let is_avoidable = |tune: &Advice| {
        causes.iter().filter(|cause| !cause.is_doubtful).any(|cause| {
            let is_beside = cause.line.is_some() && cause.line == tune.line;
            cause.covers(evidence, tune) || (cause.kind != Kind::Kernel && (is_beside || cause.share >= DOMINANT_SHARE))
        })
    };
    tuning.retain(|tune| !is_avoidable(tune));
    // Garbage is made by whatever else is done too often.
    let has_other_cause = causes.iter().any(|it| it.kind != Kind::GarbageCollection && it.kind.reason().is_some());
    let comes_late = |it: &Advice| (it.is_doubtful, it.kind == Kind::GarbageCollection && has_other_cause);
    causes.sort_by(|a, b| comes_late(a).cmp(&comes_late(b)).then(worth(b).total_cmp(&worth(a))));
    tuning.sort_by(|a, b| (b.confidence as u8).cmp(&(a.confidence as u8)).then(b.share.total_cmp(&a.share)));
    advice.extend(causes.into_iter().chain(tuning).take(MOST_ADVICE));
}
