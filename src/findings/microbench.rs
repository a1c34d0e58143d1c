//! The result of timing a snippet.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::answer::Findings;
use super::compare::Interval;
use crate::analysis::statistics::{self, Verdict, typical_at};
use crate::error::{Error, Result};
use crate::experiment::microbench::batches::{BATCHES, Batches, Cost};
use crate::experiment::microbench::scripted::FirstCalls;
use crate::model::style::Nanoseconds;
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
    /// In Python and JavaScript: whether `code` and `variant` gave equal values. If not, they are not compared.
    values_equal: Option<bool>,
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
    #[serde(flatten)]
    interval: Option<Interval>,
}

pub fn analyse(run: &Released, task: &Microbench) -> Result<Findings> {
    let batches = Batches::read(run)
        .ok_or_else(|| Error::format(&run.path(BATCHES), "it holds no timings. Make the run again."))?;
    let (mut code, mut variant) = (batches.cost(1), task.variant.as_ref().map(|_| batches.cost(2)));
    let first_calls = FirstCalls::read(run);
    for (cost, &first) in
        [&mut code].into_iter().chain(&mut variant).zip(first_calls.iter().flat_map(|it| &it.nanoseconds))
    {
        cost.first_call_ns = Some(Nanoseconds(significant(first, 3)));
    }
    let values_equal = first_calls.as_ref().and_then(|it| it.are_equal);
    let pairs: Vec<(f64, f64)> =
        batches.rounds.iter().map(|round| (round[1].0 - round[0].0, round[2].0 - round[0].0)).collect();
    let are_real = !code.optimized_away && variant.as_ref().is_some_and(|variant| !variant.optimized_away);
    let comparison = statistics::speedup(&pairs, 0.05).filter(|_| are_real).map(|found| {
        let [before, after] = typical_at(found.estimate, &pairs);
        code.set(before);
        if let Some(variant) = &mut variant {
            variant.set(after);
        }
        Comparison { variant_is: found.verdict(THRESHOLD), interval: Some(found.into()) }
    });
    let differing = Comparison { variant_is: Verdict::OutputDiffers, interval: None };
    let comparison = if values_equal == Some(false) { Some(differing) } else { comparison };
    let describe = |cost: &Cost| {
        if cost.optimized_away {
            "costs nothing measurable: it was optimised away, or hides in a cycle".into()
        } else {
            let first = cost.first_call_ns.map(|it| format!(" (its first call {})", Unit::Nanoseconds.show(*it)));
            format!("takes {}{}", Unit::Nanoseconds.show(*cost.nanoseconds), first.unwrap_or_default())
        }
    };
    let second = variant.as_ref().map(|variant| format!(" `variant` {}.", describe(variant))).unwrap_or_default();
    let values = match values_equal {
        Some(false) => "`code` and `variant` give different values, so their speeds are not compared. ",
        None if first_calls.is_some() && variant.is_some() => "They end with no values that can be compared. ",
        _ => "",
    };
    let summary = format!("{values}`code` {}.{second}", describe(&code));
    let harness_ns = Nanoseconds(decimals(batches.harness_ns(), 2));
    let (dropped_batches, batches) = (batches.dropped, batches.rounds.len());
    Ok(Findings::new(summary, Fields { code, variant, comparison, values_equal, harness_ns, batches, dropped_batches }))
}
