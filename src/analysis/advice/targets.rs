//! The user's own functions where a change would pay most.

use itertools::Itertools;

use super::hot_path::{Frame, hot_path};
use super::rule::{Advice, Confidence, whole_percent};
use crate::analysis::costs::{Amounts, Tally};
use crate::analysis::time::own_tree::OwnTree;
use crate::analysis::time::own_tree::blame::MULTIPLIES;
use crate::analysis::time::own_tree::parts::{Charge, Routine, Spot};
use crate::model::profile::FunctionId;
use crate::model::units::{Unit, significant};

const MOST_TARGETS: usize = 3;
/// Of the profile, and of the first target's cost. Less is not worth a change.
const SMALLEST_SHARE: f64 = 0.02;
const SMALLEST_PART: f64 = 0.05;
/// A function with this share stands for itself. The cost of smaller ones is gathered by their callers.
const STANDS_ALONE: f64 = 0.1;
/// What is left of a cost for each call between it and the function that gathers it.
const PER_CALL: f64 = 0.75;
/// A function that has this part of its score from one callee only wraps that.
const WRAPS: f64 = 0.7;
/// One that answers for less than this part of the cost under it only passes the cost on.
const PASSES_ON: f64 = 0.12;
/// A cause that is this part of a function's cost, or a callee that is, says why the function is costly.
const EXPLAINS: f64 = 0.25;
/// What a cost is worth beside a bare one. The first advice has a known cure. The helper of the first target, its
/// callers and the places of further advice are other ways to the same gain, and so come after any like cost elsewhere.
const KNOWN_CAUSE: f64 = 1.5;
const HELPER: f64 = 0.7;
const ALTERNATIVE: f64 = 0.35;
/// A helper whose calls were counted, and cost little each, has little to gain.
const CHEAP_HELPER: f64 = 0.2;

pub struct Target {
    pub frame: Frame,
    /// The part of the frame's cost that it answers for itself.
    pub spent: f64,
    pub why: String,
}

#[derive(Clone, Copy)]
enum Reason<'a> {
    Cause(&'a Advice),
    /// Its own code, its helpers and its calls into libraries.
    Spends,
    /// Many small callees.
    Gathers,
    Calls(FunctionId),
    Helps(FunctionId),
}

struct Ranking<'a> {
    tree: &'a OwnTree<'a>,
    /// By routine.
    spent: Vec<f64>,
    scores: Vec<(f64, Reason<'a>)>,
}

/// `advice` is about the same tree.
pub fn targets<'a>(tree: &'a OwnTree<'a>, advice: &'a [Advice]) -> Vec<Target> {
    let mut ranking = Ranking::by_cost(tree);
    for (rank, advice) in
        advice.iter().enumerate().rev().filter(|(_, advice)| advice.kind.reason().is_some() && !advice.is_doubtful)
    {
        for (place, &(spot, share)) in advice.spots.iter().enumerate() {
            let routine = tree.branches[spot.branch].routine;
            let (score, reason) = &mut ranking.scores[routine];
            // The cure at its first place also removes what that place's callees have of the cause.
            let is_under = (place == 0 && tree.branches[spot.branch].is_repeated).then(|| tree.under(&[routine]));
            let with_callees =
                is_under.map(|it| tree.costs.sum_where(|node| it[node.index()] && advice.is_about(node)));
            let cost = (share * tree.costs.total).max(with_callees.unwrap_or_default());
            if cost >= EXPLAINS * *score && share >= SMALLEST_PART * advice.share {
                (*score, *reason) =
                    (score.max(cost * if rank == 0 { KNOWN_CAUSE } else { ALTERNATIVE }), Reason::Cause(advice));
            }
        }
    }
    if let Some(&first) = ranking.best().first() {
        ranking.discount_callees(first);
        ranking.add_neighbours(first);
    }
    let target = |routine: usize| Target {
        frame: Frame { routine, line: tree.routines[routine].line, cost: tree.cost_under(&[routine]) },
        spent: ranking.spent[routine],
        why: ranking.why(routine),
    };
    ranking.best().into_iter().map(target).collect()
}

/// Before there is any advice: the targets, and then the hot path from the inside out.
pub fn leading<'a>(tree: &'a OwnTree<'a>) -> Vec<FunctionId> {
    let frames = targets(tree, &[]).into_iter().map(|target| target.frame).chain(hot_path(tree).into_iter().rev());
    frames.map(|frame| tree.routines[frame.routine].function).unique().collect()
}

impl<'a> Ranking<'a> {
    fn by_cost(tree: &'a OwnTree<'a>) -> Self {
        let (mut spent, mut passed) = (vec![0.0; tree.routines.len()], vec![0.0; tree.branches.len()]);
        for charge in &tree.charges {
            spent[tree.branches[charge.blamed.branch].routine] += charge.cost;
            passed[charge.blamed.branch] += charge.cost;
        }
        let mut gathered = vec![0.0; tree.routines.len()];
        let mut by_call = Tally::default();
        for (index, branch) in tree.branches.iter().enumerate().rev() {
            // A function that runs once and calls one step after another only passes their cost on.
            let gathers = |caller: &Spot| {
                branch.is_repeated
                    && !tree.starts_the_program(caller.branch)
                    && tree.costs.share(spent[branch.routine]) < STANDS_ALONE
            };
            if let Some(caller) = branch.caller.filter(gathers) {
                let (outer, cost) = (tree.branches[caller.branch].routine, PER_CALL * passed[index]);
                passed[caller.branch] += cost;
                gathered[outer] += cost;
                by_call.add((outer, branch.routine), cost);
            }
        }
        let mut scores: Vec<_> = (spent.iter().zip(&gathered))
            .map(|(own, other)| (own + other, if own >= other { Reason::Spends } else { Reason::Gathers }))
            .collect();
        for ((outer, _), cost) in by_call.ranked() {
            if cost > WRAPS * scores[outer].0 {
                scores[outer] = (spent[outer], Reason::Spends);
            }
        }
        for ((score, _), Routine { total, .. }) in scores.iter_mut().zip(&tree.routines) {
            *score = if *score < PASSES_ON * total { 0.0 } else { *score };
        }
        Self { tree, spent, scores }
    }

    fn raise(&mut self, routine: usize, score: f64, reason: Reason<'a>) {
        if score > self.scores[routine].0 {
            self.scores[routine] = (score, reason);
        }
    }

    fn best(&self) -> Vec<usize> {
        let ranked = self.scores.iter().enumerate().map(|(routine, it)| (routine, it.0)).ranked();
        let least =
            (SMALLEST_SHARE * self.tree.costs.total).max(ranked.first().map_or(0.0, |first| SMALLEST_PART * first.1));
        let worthwhile = ranked.into_iter().filter(|&(_, score)| score >= least && score > 0.0);
        worthwhile.take(MOST_TARGETS).map(|(routine, _)| routine).collect()
    }

    /// What lies beneath a confirmed cause goes with its cure.
    fn discount_callees(&mut self, first: usize) {
        let tree = self.tree;
        if !matches!(self.scores[first].1, Reason::Cause(advice) if advice.confidence == Confidence::Confirmed) {
            return;
        }
        let is_beneath = |it: &&Charge| tree.outwards(it.blamed).any(|it| tree.branches[it.branch].routine == first);
        let beneath =
            tree.charges.iter().filter(is_beneath).map(|it| (tree.branches[it.blamed.branch].routine, it.cost));
        for (routine, cost) in beneath.ranked().into_iter().filter(|&(routine, _)| routine != first) {
            self.scores[routine].0 *= 1.0 - (1.0 - ALTERNATIVE) * cost / self.spent[routine];
        }
    }

    /// The cure may as well be to call the first target less often, or to mend a helper that it answers for.
    fn add_neighbours(&mut self, first: usize) {
        let tree = self.tree;
        let routine_of = |spot: Spot| tree.branches[spot.branch].routine;
        let mut callers = Tally::default();
        for branch in tree.branches.iter().filter(|branch| branch.routine == first && branch.is_repeated) {
            let outer = branch.caller.into_iter().flat_map(|caller| tree.outwards(caller));
            let mut repeating =
                outer.take_while(|&spot| !tree.starts_the_program(spot.branch) && tree.runs_repeatedly(spot));
            // The loop that makes the calls, of the functions between the two the nearest and the one that it calls,
            // and last what sets the loop going.
            let chain = repeating.by_ref().take_while_inclusive(|&spot| tree.loops_around(spot) == 0).collect_vec();
            let has_loop = chain.last().is_some_and(|&spot| tree.loops_around(spot) > 0);
            let beyond = repeating.next();
            let ends = chain.first().into_iter().chain(chain.iter().rev().take(if has_loop { 2 } else { 1 }));
            // Counts show how far out each of its calls is decided, past all that only hands the call on.
            let calls = tree.routines[first].calls;
            let deciding = chain.iter().rfind(|it| calls.is_some() && tree.routine(it.branch).calls == calls);
            let ends = deciding.into_iter().chain(ends).chain(&beyond);
            for (rank, routine) in ends.map(|&spot| routine_of(spot)).unique().enumerate() {
                callers.add(routine, branch.total * PER_CALL.powi(rank as i32));
            }
        }
        let helped = tree.charges.iter().filter(|it| routine_of(it.blamed) == first && it.spent != it.blamed);
        let helper = |spot: &Spot| tree.body(spot.branch).is_some_and(|it| it.may_loop() || it.makes_calls());
        let worth = |spot: Spot| if tree.is_cheap(spot.branch) == Some(true) { CHEAP_HELPER } else { HELPER };
        let helpers = helped.filter_map(|it| {
            let inner = tree.outwards(it.spent).take_while(|spot| *spot != it.blamed).find(helper)?;
            Some((routine_of(inner), worth(inner) * it.cost))
        });
        let (most, first) = (self.scores[first].0, tree.routines[first].function);
        for (routine, cost) in callers.ranked() {
            self.raise(routine, ALTERNATIVE * cost.min(most), Reason::Calls(first));
        }
        for (routine, cost) in helpers.ranked() {
            self.raise(routine, cost.min(HELPER * most), Reason::Helps(first));
        }
    }

    fn why(&self, routine: usize) -> String {
        let tree = self.tree;
        let name = |function: FunctionId| &tree.names[function.index()].path;
        let share = |cost: f64| whole_percent(tree.costs.share(cost));
        match self.scores[routine].1 {
            Reason::Cause(advice) => advice.kind.reason().unwrap_or_default().into(),
            Reason::Gathers => "Its cost is spread over many small calls that it makes again and again.".into(),
            Reason::Calls(first) => {
                format!("It is the caller that decides when `{}` runs, and on how much.", name(first))
            }
            Reason::Helps(first) => {
                format!("It does the work that `{}` keeps asking for.", name(first))
            }
            Reason::Spends => {
                let charges = tree.charges.iter().filter(|it| tree.branches[it.blamed.branch].routine == routine);
                let helper = |it: &Charge| tree.outwards(it.spent).take_while(|spot| *spot != it.blamed).last();
                let callee = |it: &Charge| helper(it).map(|spot| tree.routine(spot.branch).function).or(it.via);
                let helpers = charges.clone().filter_map(|it| Some((helper(it)?.branch, it.cost))).largest();
                let many =
                    helpers.filter(|(_, cost)| *cost >= EXPLAINS * self.spent[routine]).and_then(|(helper, _)| {
                        let each = tree.calls_of(helper)? / tree.routines[routine].calls? as f64;
                        let (callee, ns) = (&tree.name(helper).path, Unit::Nanoseconds.show(tree.ns_a_call(helper)?));
                        let count = Unit::Count.show(significant(each, 2));
                        (each >= MULTIPLIES)
                            .then(|| format!(" Each of its calls makes about {count} of `{callee}`, at {ns} each."))
                    });
                let by_callee: Tally<_> = charges.clone().filter_map(|it| Some((callee(it)?, it.cost))).collect();
                let by_line: Tally<_> = charges.filter_map(|it| Some((it.blamed.line?, it.cost))).collect();
                // The target's own line may be a call of another target.
                let elsewhere = (by_line.largest().zip(tree.routines[routine].line))
                    .filter(|((own, _), costliest)| own.file == costliest.file && own.line != costliest.line)
                    .map(|((own, _), _)| format!(" The largest part of that is on line {}.", own.line))
                    .unwrap_or_default()
                    + &many.unwrap_or_default();
                let own = share(self.spent[routine]);
                match by_callee.largest().filter(|(_, cost)| *cost >= EXPLAINS * self.spent[routine]) {
                    Some((callee, cost)) => format!(
                        "{own} is in its own code and what that uses, with {} in `{}`.{elsewhere}",
                        share(cost),
                        name(callee)
                    ),
                    None => format!("{own} is in its own code.{elsewhere}"),
                }
            }
        }
    }
}
