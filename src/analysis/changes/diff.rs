//! Two profiles side by side, in absolute cost. Shares would make an untouched function seem to grow.

use std::collections::BTreeMap;

use statrs::distribution::{ContinuousCDF, Normal};

use crate::analysis::costs::{Costs, FunctionCost};
use crate::model::profile::{FunctionId, Profile};

/// How much a machine's speed commonly differs between two runs.
const DRIFT: f64 = 0.05;

#[derive(Default)]
pub struct Difference {
    pub function: String,
    pub before: f64,
    pub after: f64,
    /// The variance that sampling alone gives the difference.
    variance: f64,
    pub is_within_noise: bool,
}

impl Difference {
    pub fn change(&self) -> f64 {
        self.after - self.before
    }
}

/// What stays the same across builds, whatever had to be added to a name to make it unique in one profile.
fn identity(profile: &Profile, function: FunctionId) -> String {
    let function = &profile[function];
    let unranked = function.name.split(" #").next().unwrap_or_default();
    let short = unranked.trim_end_matches(&format!(" [{}]", profile[function.module].name()));
    if function.full_name.is_empty() { short } else { &function.full_name }.into()
}

/// One cost of each function, the largest change first, and those within noise last.
pub fn differences(
    before: &Costs<'_>,
    after: &Costs<'_>,
    cost_of: impl Fn(&Profile, &FunctionCost) -> f64,
) -> Vec<Difference> {
    let has_module = |profile: &Profile, name: &str| profile.modules.iter().any(|module| module.name() == name);
    let mut rows: BTreeMap<(&str, String), Difference> = BTreeMap::new();
    for (costs, other, is_after) in [(before, after, false), (after, before, true)] {
        for (row, cost) in
            costs.functions().iter().map(|row| (row, cost_of(costs.profile, row))).filter(|it| it.1 != 0.0)
        {
            // A module that only one side has is taken for the same program under another name.
            let module =
                Some(costs.profile.module_of(row.function).name()).filter(|name| has_module(other.profile, name));
            let difference =
                rows.entry((module.unwrap_or_default(), identity(costs.profile, row.function))).or_default();
            difference.function.clone_from(&costs.profile[row.function].name);
            *(if is_after { &mut difference.after } else { &mut difference.before }) += cost;
            if costs.series.sampled {
                difference.variance +=
                    cost * if cost == row.own { cost / row.samples as f64 } else { costs.total / costs.samples as f64 };
            }
        }
    }
    let mut rows: Vec<Difference> = rows.into_values().filter(|row| row.change() != 0.0).collect();
    if before.series.sampled {
        // Among hundreds of functions some would pass any test of their own, so they share a 1% chance of error.
        let deviations = Normal::standard().inverse_cdf(1.0 - 0.005 / rows.len().max(1) as f64);
        let sample = |costs: &Costs<'_>| costs.total / costs.samples.max(1) as f64;
        let least = (10.0 * sample(before).max(sample(after))).max(0.005 * before.total.max(after.total));
        for row in &mut rows {
            let deviation = row.variance.sqrt().hypot(DRIFT * row.before.min(row.after));
            row.is_within_noise = row.change().abs() < (deviations * deviation).max(least);
        }
    }
    rows.sort_by(|a, b| a.is_within_noise.cmp(&b.is_within_noise).then(b.change().abs().total_cmp(&a.change().abs())));
    rows
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::builder::profile_of;

    fn changed(before: &[String], after: &[String]) -> Vec<String> {
        let [before, after] =
            [before, after].map(|stacks| profile_of(&stacks.iter().map(String::as_str).collect::<Vec<_>>()));
        let rows =
            differences(&Costs::new(&before, &before.series[0]), &Costs::new(&after, &after.series[0]), |_, it| it.own);
        rows.into_iter().filter(|row| !row.is_within_noise).map(|row| row.function).collect()
    }

    #[test]
    fn two_draws_from_one_program_differ_in_no_function_and_a_real_change_shows() {
        let mut random = fastrand::Rng::with_seed(1);
        let mut draw = |extra: u32| {
            let mut counts = [0; 200];
            (0..3000).for_each(|_| counts[(200.0 * random.f64().powi(3)) as usize] += 1);
            counts[7] += extra;
            let seen = counts.iter().enumerate().filter(|(_, count)| **count > 0);
            seen.map(|(index, count)| format!("main;f{index} {count}")).collect::<Vec<_>>()
        };
        assert!((0..50).filter(|_| !changed(&draw(0), &draw(0)).is_empty()).count() <= 1);
        assert_eq!(changed(&draw(0), &draw(120)), ["f7"]);
    }
}
