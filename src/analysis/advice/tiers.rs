//! Whether a guest language's hot functions run as well-compiled code.

use itertools::Itertools;

use super::rule::{Advice, Confidence, Evidence, Kind, whole_percent};
use crate::analysis::costs::FunctionCost;
use crate::model::guest::Guest;
use crate::model::units::Unit;

const SMALLEST_SHARE: f64 = 0.1;
const FEWEST_SAMPLES: u64 = 20;
/// Even a healthy function is interpreted for about this long, while the compiler itself warms up.
const WARM_UP_S: f64 = 2.0;

const COMPILE: (&str, &str) = (
    "Find out with `jit_trace` whether its compilation fails, is thrown away again and again, or never starts. If it \
     compiles late and stays, sample again with `delay_ms`.",
    "Lower compilation thresholds cost start-up time.",
);
const TURN_ON: (&str, &str) = ("Take --engine.Compilation=false out of the command.", "Compiling takes CPU time.");
const WAIT: (&str, &str) = (
    "Run it for ten seconds or more and skip the start with `delay_ms`, before you judge the compiler.",
    "If real runs are this short, the interpreter's time is what their users see.",
);
const UNBLOCK: (&str, &str) = (
    "Look with `jit_trace` for a failed tier-2 compilation, repeated invalidation or performance warnings. Keep types \
     stable, and split a very large function.",
    "Tier 2 takes longer to compile.",
);
const DO_LESS: (&str, &str) = (
    "The compiler has done its part. Call it less often or give it less to do: `execution_counts` tells which.",
    "A cache or another algorithm may cost memory.",
);

/// Faults first, then by cost.
pub fn advise(evidence: &Evidence<'_>, guest: &Guest) -> Vec<Advice> {
    let is_hot = |row: &&FunctionCost| evidence.costs.share(row.own) >= SMALLEST_SHARE && row.samples >= FEWEST_SAMPLES;
    let advice = evidence.functions.iter().filter(is_hot).filter_map(|row| judge(evidence, guest, row));
    advice.sorted_by_key(|advice| advice.kind == Kind::Healthy).take(3).collect()
}

fn judge(evidence: &Evidence<'_>, guest: &Guest, row: &FunctionCost) -> Option<Advice> {
    let costs = evidence.costs;
    let tiers = costs.tiers_of(row.function).scaled_to(1.0)?;
    let is_tiered = tiers.untiered == 0.0;
    let is_stuck = is_tiered && tiers.t1 > 0.3 && tiers.t2 < tiers.t1;
    let (kind, part, remedy) = match () {
        _ if tiers.t0 > 0.3 && guest.compiler_off => (Kind::InterpreterBound, tiers.t0, TURN_ON),
        _ if (tiers.t0 > 0.3 || is_stuck) && guest.ran_s < WARM_UP_S => (Kind::WarmUp, tiers.t0 + tiers.t1, WAIT),
        _ if tiers.t0 > 0.3 => (Kind::InterpreterBound, tiers.t0, COMPILE),
        _ if is_stuck => (Kind::OptimizationBarrier, tiers.t1, UNBLOCK),
        _ if tiers.t2 > 0.8 && tiers.t0 < 0.1 => (Kind::Healthy, 1.0, DO_LESS),
        _ => return None,
    };
    let [own, t0, t1, t2] = [costs.share(row.own), tiers.t0, tiers.t1, tiers.t2].map(whole_percent);
    let compiled = if is_tiered { format!(", {t1} in tier 1 and {t2} in tier 2") } else { String::new() };
    let why = match kind {
        Kind::WarmUp => ", which is too short to have warmed up",
        _ if guest.compiler_off => ", with the compiler turned off",
        _ => "",
    };
    let ran = Unit::Seconds.show(guest.ran_s);
    let leaf = costs.leaves().map(|(leaf, _)| leaf).find(|&leaf| costs.profile.function_at(leaf) == row.function);
    let text = format!("It has {own} of the time, {t0} of that interpreted{compiled}. The guest ran for {ran}{why}.");
    Some(Advice {
        line: leaf.and_then(|leaf| evidence.own.at(costs.culprit(leaf))).map(|at| at.line),
        confidence: if guest.compiler_off { Confidence::Confirmed } else { Confidence::Suspected },
        ..Advice::new(kind, row.function, part * costs.share(row.own), text, remedy)
    })
}
