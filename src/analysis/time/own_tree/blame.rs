//! Which frame answers for a cost: the one that spent it, or a caller that asks for it too often.

use super::OwnTree;
use super::parts::Spot;
use crate::analysis::source::body::Body;
use crate::model::language::Language;
use crate::model::units::Unit;

/// A call this cheap has little inside it to gain: a few dozen statements. It can only be made less often.
const CHEAP_CALL_NS: f64 = 300.0;
const CHEAP_PYTHON_CALL_NS: f64 = 10_000.0;
/// So many calls for each of a caller's own show that the work multiplies there.
pub const MULTIPLIES: f64 = 8.0;

impl OwnTree<'_> {
    /// `is_call`: the cost is that of a call into a library.
    pub(super) fn answering(&self, spent: Spot, is_call: bool) -> Spot {
        let by_source = if is_call { spent } else { self.beyond_helpers(spent) };
        self.multiplier_of(by_source).unwrap_or(by_source)
    }

    /// A function without a loop or a call of its own can only be slow by being called often, and so can one that
    /// only passes such a call on.
    fn beyond_helpers(&self, spent: Spot) -> Spot {
        let is_helper = |spot: &Spot| {
            let (branch, is_inlined) = (&self.branches[spot.branch], self.routine(spot.branch).is_inlined);
            let is_bounded =
                |body: &Body| !body.may_loop() && (is_inlined || spot.branch != spent.branch || !body.makes_calls());
            // What the start of the program asks for is its job.
            let has_a_caller = branch.caller.is_some_and(|it| is_inlined || !self.starts_the_program(it.branch));
            branch.is_repeated && has_a_caller && self.body(spot.branch).is_some_and(is_bounded)
        };
        self.outwards(spent).find(|spot| !is_helper(spot)).unwrap_or(spent)
    }

    /// For a cheap call: the nearest caller whose own calls are not cheap, if the calls multiply there.
    fn multiplier_of(&self, spot: Spot) -> Option<Spot> {
        let outermost_cheap = self.outwards(spot).take_while(|it| self.is_cheap(it.branch) == Some(true)).last()?;
        let caller = self.branches[outermost_cheap.branch].caller?;
        let [inner, outer] = [outermost_cheap, caller].map(|it| self.routine(it.branch).calls);
        (outer? > 1 && inner? as f64 >= MULTIPLIES * outer? as f64).then_some(caller)
    }

    /// `None` if its calls were not counted.
    pub fn is_cheap(&self, branch: usize) -> Option<bool> {
        let is_python = self.name(branch).language == Some(Language::Python);
        self.ns_a_call(branch).map(|ns| ns < if is_python { CHEAP_PYTHON_CALL_NS } else { CHEAP_CALL_NS })
    }

    /// With all that it calls.
    pub fn ns_a_call(&self, branch: usize) -> Option<f64> {
        let routine = self.routine(branch);
        routine
            .calls
            .filter(|_| self.costs.series.metric.unit == Unit::Nanoseconds)
            .map(|calls| routine.cost_of_calls / calls as f64)
    }

    /// Its routine's calls, shared out among that routine's branches by their cost.
    pub fn calls_of(&self, branch: usize) -> Option<f64> {
        let routine = self.routine(branch);
        Some(routine.calls? as f64 * (self.branches[branch].total / routine.cost_of_calls).min(1.0))
    }
}
