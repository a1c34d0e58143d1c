//! Java's numbers, kept as objects.

use super::charges::{is_among, on_charges};
use super::known;
use crate::analysis::advice::rule::{Advice, Evidence, Kind, Remedy, whole_percent};
use crate::analysis::costs::Amounts;
use crate::analysis::time::own_tree::parts::Charge;

/// Lower than for other causes, as the compiler charges part of a box to the line itself and the collector has more.
const SMALLEST_SHARE: f64 = 0.05;
/// Where a collection takes longer than this for each unit of boxing, it is slow for another reason.
const MOST_IN_COLLECTIONS: f64 = 6.0;

pub const PRIMITIVES: Remedy = (
    "Avoid boxing: declare `long` and `int` in place of `Long` and `Integer`, and keep numbers in arrays or in a collection of primitives. In a map, update a mutable holder such as a `long[1]`.",
    "A primitive cannot be null, and an array is as large as the range of its keys.",
);

pub fn advise(evidence: &Evidence<'_>) -> Option<Advice> {
    let (charges, parsing) = (&evidence.tree.charges, known::NUMBER_PARSING.stacks(evidence));
    let boxes = |it: &Charge| {
        known::BOXING.is_called(evidence, it) && !parsing.as_ref().is_some_and(|stacks| is_among(it, stacks))
    };
    let stores = |it: &Charge| known::COLLECTIONS.is_called(evidence, it);
    let by_line =
        |test: &dyn Fn(&Charge) -> bool| charges.iter().filter(|it| test(it)).map(|it| (it.spent, it.cost)).ranked();
    let (boxing, mut storing) = (by_line(&boxes), by_line(&stores));
    storing.retain(|&(spot, cost)| boxing.iter().any(|it| it.0 == spot && cost <= MOST_IN_COLLECTIONS * it.1));
    let place = |it: &Charge| {
        Some(it.spent).filter(|&spot| boxes(it) || (stores(it) && storing.iter().any(|line| line.0 == spot)))
    };
    let what = if storing.is_empty() { "boxing numbers" } else { "boxing numbers and keeping them in collections" };
    let mut advice = on_charges(evidence, Kind::Allocation, what, PRIMITIVES, place)?;
    if !storing.is_empty() {
        let share = evidence.costs.share(boxing.iter().map(|it| it.1).sum());
        advice.evidence += &format!(" The boxes themselves have {}.", whole_percent(share));
    }
    (advice.share >= SMALLEST_SHARE).then_some(advice)
}
