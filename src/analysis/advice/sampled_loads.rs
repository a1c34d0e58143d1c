//! Causes that `perf mem` shows directly: the hardware says where each sampled load was served, and how slowly.

use super::rule::{Advice, Advised, Confidence, Evidence, Kind, whole_percent};
use crate::analysis::costs::accesses::{Place, places};
use crate::model::accesses::Level;
use crate::model::profile::FunctionKind;

const SMALLEST_SHARE: f64 = 0.15;
const FEWEST_SAMPLES: u64 = 20;

/// A measured cause replaces the suspicion of one in the same function.
pub fn advise(evidence: &Evidence<'_>, advised: &mut Advised) {
    let profile = evidence.costs.profile;
    let places = places(profile, evidence.own);
    let all_cycles: f64 = places.iter().map(|place| place.all().cycles).sum();
    let matters = |place: &&Place| {
        let sum = place.all();
        sum.samples >= FEWEST_SAMPLES
            && sum.cycles > SMALLEST_SHARE * all_cycles
            && profile[place.function].kind != FunctionKind::Unnamed
    };
    for advice in places.iter().filter(matters).filter_map(|place| judge(place, all_cycles)) {
        advised.advice.retain(|it| {
            (it.kind, it.function, it.confidence) != (advice.kind, advice.function, Confidence::Suspected)
        });
        advised.advice.push(advice);
    }
}

fn judge(place: &Place, all_cycles: f64) -> Option<Advice> {
    let (all, shared) = (place.all(), place.sum(|level| level == Level::OtherCore));
    let far = place.sum(|level| matches!(level, Level::LastCache | Level::Memory));
    let (kind, part, source, advice, tradeoff) = if shared.cycles >= 0.3 * all.cycles {
        (
            Kind::Contention,
            shared,
            "cache lines that another core had changed",
            "Give each thread its own copy of this data, or pad what different threads write to separate cache lines.",
            "Copies and padding take memory.",
        )
    } else {
        (
            Kind::MemoryBound,
            Some(far).filter(|far| far.cycles >= 0.5 * all.cycles)?,
            "the last-level cache or memory",
            "Read this data in order, prefetch it a few accesses ahead, or make it smaller.",
            "A new layout can slow other readers, and prefetches add instructions.",
        )
    };
    let share = all.cycles / all_cycles;
    let evidence = format!(
        "Its {} sampled accesses took {:.0} cycles each, {} of all sampled latency. {} of that was for {source}. Loads \
         overlap, so the gain may be far below the ceiling.",
        all.samples,
        all.cycles / all.samples as f64,
        whole_percent(share),
        whole_percent(part.cycles / all.cycles)
    );
    let advice = Advice::new(kind, place.function, share, evidence, (advice, tradeoff));
    Some(Advice { line: place.line.map(|at| at.line), confidence: Confidence::Confirmed, ..advice })
}
