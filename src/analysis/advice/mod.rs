//! Recommendations, each with its evidence. Doing less comes before doing it faster.
//!
//! Timer samples say where time goes and not why, so on their own they only make a cause suspected. It is confirmed
//! by a second measurement that could have refuted it: another size of input, or counts.

mod blame;
mod cache_effect;
mod habits;
mod hardware;
mod hot_code;
pub mod hot_path;
mod library;
mod managed;
mod order;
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

use order::{MOST_ADVICE, put_in_order};
use rule::{Advice, Advised, Evidence, Kind};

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
        add_waits(evidence, &mut advised.advice);
    } else {
        advised.advice = waiting::advise(evidence);
    }
    advised.advice.iter_mut().for_each(|advice| managed::translate(evidence, advice));
    advised
}

/// What a CPU profile shows of them. Operations that need not happen explain their library's work, so they lead.
fn add_waits(evidence: &Evidence<'_>, advice: &mut Vec<Advice>) {
    let operations = waiting::operations::advise(evidence);
    advice.retain(|it| !operations.iter().any(|operation| operation.covers(evidence, it)));
    let largest =
        advice.first().map_or(0.0, |it| it.share * evidence.costs.total / waiting::operations::whole(evidence));
    let (leading, rest): (Vec<_>, Vec<_>) = operations.into_iter().partition(|it| it.share >= largest);
    let lead = advice.iter().take_while(|it| it.kind.reason().is_some()).count().min(1);
    advice.splice(lead..lead, rest.into_iter().chain(waiting::crew::advise(evidence)));
    advice.splice(..0, leading);
    let has_others = advice.len() > 1;
    advice.retain(|it| it.kind != Kind::FlatProfile || !has_others);
    advice.truncate(MOST_ADVICE);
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
    advice.extend(repeated::advise(evidence).into_iter().chain(small_io::advise(evidence)));
    let sharings = sharing::Sharings::of(evidence);
    advice.extend([sharings.advise(evidence), system::contention(evidence, &sharings)].into_iter().flatten());
    advice.extend(library::advise(evidence));
    advice.extend(
        [managed::collisions(evidence), managed::garbage_collection(evidence), managed::stack_growth(evidence)]
            .into_iter()
            .flatten(),
    );
    advice.extend(system::kernel(evidence, advice));
    if let Some((pair, rises)) = evidence.growth {
        superlinear::measure(evidence, pair, rises, advised);
    }
    habits::advise(evidence, &mut advised.advice);
    put_in_order(evidence, &mut advised.advice);
    advised
        .advice
        .extend(managed::interpreted(evidence, &advised.advice).filter(|_| advised.advice.len() < MOST_ADVICE));
    if advised.advice.is_empty() {
        advised.advice.extend(system::flat(evidence));
    }
}

#[cfg(test)]
mod tests;
