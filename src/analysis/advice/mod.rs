//! Recommendations, each with its evidence. Doing less comes before doing it faster.
//!
//! Timer samples say where time goes and not why, so on their own they only make a cause suspected. It is confirmed
//! by a second measurement that could have refuted it: another size of input, or counts.

mod blame;
mod cache_effect;
mod habits;
mod hardware;
mod hot_code;
mod library;
mod managed;
mod repeated;
pub mod rule;
mod sampled_loads;
mod sharing;
mod small_io;
mod starting;
mod superlinear;
mod system;
pub mod targets;
mod tiers;
mod vectors;
mod waiting;

use rule::{Advice, Advised, Confidence, Evidence, Kind};

const MOST_ADVICE: usize = 4;

pub fn advise(evidence: &Evidence<'_>) -> Advised {
    let mut advised = Advised::default();
    if evidence.costs.series.sampled && evidence.costs.samples < 50 {
        return advised;
    }
    if evidence.nanoseconds_per_unit().is_none() {
        sampled_loads::advise(evidence, &mut advised);
    } else if let Some(guest) = &evidence.costs.profile.guest {
        // The other rules know machine code and the C library, and a guest's `malloc` is neither.
        advised.advice = tiers::advise(evidence, guest);
    } else if evidence.costs.series.activities.is_empty() {
        advise_on_work(evidence, &mut advised);
    } else {
        advised.advice = waiting::advise(evidence);
        let is_sure = |advice: &Advice| advice.confidence == Confidence::Confirmed;
        advised.advice.sort_by(|a, b| is_sure(b).cmp(&is_sure(a)).then(b.share.total_cmp(&a.share)));
    }
    advised.advice.iter_mut().for_each(|advice| managed::translate(evidence, advice));
    advised
}

fn advise_on_work(evidence: &Evidence<'_>, advised: &mut Advised) {
    advised.advice.extend(starting::advise(evidence));
    if advised.advice.iter().any(|advice| advice.share >= 0.5) {
        return;
    }
    let functions = hot_code::hot_functions(evidence);
    let regions = hot_code::loops(evidence, &functions);
    let (scans, others): (Vec<_>, Vec<_>) = regions.iter().partition(|region| region.is_a_scan(evidence));
    for region in others.into_iter().filter(|region| region.is_own(evidence)) {
        let is_explained = hardware::judge(evidence, region, advised);
        if region.is_dominant(evidence) {
            advised.advice.extend(vectors::misaligned(evidence, region));
            advised.advice.extend(vectors::vectorize(evidence, region).filter(|_| !is_explained));
        }
    }
    sampled_loads::advise(evidence, advised);
    let advice = &mut advised.advice;
    advice.extend(superlinear::from_scans(evidence, &scans).or_else(|| superlinear::from_calls(evidence)));
    advice.extend([repeated::advise(evidence), small_io::advise(evidence)].into_iter().flatten());
    let sharings = sharing::Sharings::of(evidence);
    advice.extend([sharings.advise(evidence), system::contention(evidence, &sharings)].into_iter().flatten());
    advice.extend(library::advise(evidence));
    advice.extend(habits::advise(evidence));
    advice.extend([managed::collisions(evidence), managed::garbage_collection(evidence)].into_iter().flatten());
    advice.extend(system::kernel(evidence, advice));
    if let Some((pair, rises)) = evidence.growth {
        superlinear::measure(evidence, pair, rises, advised);
    }
    put_in_order(evidence, &mut advised.advice);
    advised
        .advice
        .extend(managed::interpreted(evidence, &advised.advice).filter(|_| advised.advice.len() < MOST_ADVICE));
    if advised.advice.is_empty() {
        advised.advice.extend(system::flat(evidence));
    }
}

/// Work that should not happen needs no tuning. And where one cause lies within another, the outer one is the cure.
fn put_in_order(evidence: &Evidence<'_>, advice: &mut Vec<Advice>) {
    let (tuning, mut causes): (Vec<_>, Vec<_>) = advice.drain(..).partition(|it| it.kind.is_about_hardware());
    // The kernel's time, as for a first touch of memory, says nothing against tuning a loop.
    let dominates = |cause: &Advice| cause.share >= 0.5 && cause.kind != Kind::Kernel;
    let is_beside =
        |cause: &Advice, tune: &Advice| cause.line.is_some() && cause.line == tune.line && cause.kind != Kind::Kernel;
    let is_avoidable =
        |tune: &Advice| causes.iter().any(|it| it.covers(evidence, tune) || dominates(it) || is_beside(it, tune));
    let mut tuning: Vec<Advice> = tuning.into_iter().filter(|tune| !is_avoidable(tune)).collect();
    let weight = |it: &Advice| match (it.kind, it.confidence) {
        (Kind::Superlinear, Confidence::Confirmed) => 3.0 * it.share,
        (Kind::RepeatedWork | Kind::SmallIo | Kind::Regex | Kind::Superlinear, _) => 1.5 * it.share,
        (Kind::Kernel, _) => 0.5 * it.share,
        // Whatever else allocates or copies is what makes the garbage.
        (Kind::GarbageCollection, _) if it.spots.is_empty() => 0.3 * it.share,
        _ => it.share,
    };
    causes.sort_by(|a, b| weight(b).total_cmp(&weight(a)));
    tuning.sort_by(|a, b| (b.confidence as u8).cmp(&(a.confidence as u8)).then(b.share.total_cmp(&a.share)));
    advice.extend(causes.into_iter().chain(tuning).take(MOST_ADVICE));
}

#[cfg(test)]
mod tests;
