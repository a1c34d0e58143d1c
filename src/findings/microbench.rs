//! The result of timing a snippet.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::answer::Findings;
use crate::analysis::statistics::{self, Verdict};
use crate::error::{Error, Result};
use crate::experiment::microbench::batches::{BATCHES, Batches, Cost};
use crate::model::style::{BestGain, Gain, Nanoseconds, WorstGain};
use crate::model::units::{Unit, decimals, significant};
use crate::spec::timing::Microbench;
use crate::store::run::Released;

/// Where code happens to lie in memory moves so small a loop by a few percent.
const THRESHOLD: f64 = 0.05;

#[derive(Serialize, Deserialize, JsonSchema)]
pub struct Fields {
    #[serde(flatten)]
    code: Cost,
    variant: Option<Cost>,
    #[serde(flatten)]
    comparison: Option<Comparison>,
    /// The empty loop, which was subtracted. Real work partly overlaps it, so this is also the error.
    harness_ns: Nanoseconds,
    batches: usize,
    /// Hit by a context switch.
    dropped_batches: usize,
}

#[derive(Serialize, Deserialize, JsonSchema)]
struct Comparison {
    /// Of `variant`, against `code`, with a threshold of 5%.
    variant_is: Verdict,
    speedup: Gain,
    speedup_low: WorstGain,
    speedup_high: BestGain,
}

pub fn analyse(run: &Released, task: &Microbench) -> Result<Findings> {
    let batches = Batches::read(run)
        .ok_or_else(|| Error::format(&run.path(BATCHES), "it holds no timings. Make the run again."))?;
    let (mut code, mut variant) = (batches.cost(1), task.variant.as_ref().map(|_| batches.cost(2)));
    let pairs: Vec<(f64, f64)> =
        batches.rounds.iter().map(|round| (round[1].0 - round[0].0, round[2].0 - round[0].0)).collect();
    let are_real = !code.optimized_away && variant.as_ref().is_some_and(|variant| !variant.optimized_away);
    let comparison = statistics::speedup(&pairs, 0.05).filter(|_| are_real).map(|found| {
        let (before, after) = found.typical(&pairs);
        code.set(before);
        if let Some(variant) = &mut variant {
            variant.set(after);
        }
        let ratio = |ratio| significant(ratio, 3);
        Comparison {
            variant_is: found.verdict(THRESHOLD),
            speedup: Gain(ratio(found.estimate)),
            speedup_low: WorstGain(ratio(found.low)),
            speedup_high: BestGain(ratio(found.high)),
        }
    });
    let describe = |cost: &Cost| {
        if cost.optimized_away {
            "costs nothing measurable: it was optimised away, or hides in a cycle".into()
        } else {
            format!("takes {}", Unit::Nanoseconds.show(*cost.nanoseconds))
        }
    };
    let second = variant.as_ref().map(|variant| format!(" `variant` {}.", describe(variant))).unwrap_or_default();
    let summary = format!("`code` {}.{second}", describe(&code));
    let harness_ns = Nanoseconds(decimals(batches.harness_ns(), 2));
    let (dropped_batches, batches) = (batches.dropped, batches.rounds.len());
    Ok(Findings::new(summary, Fields { code, variant, comparison, harness_ns, batches, dropped_batches }))
}
