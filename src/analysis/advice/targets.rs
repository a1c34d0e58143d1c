//! The user's own functions where a change would pay most, and the way to them.

use super::rule::{Advice, whole_percent};
use crate::analysis::costs::{Amounts, Tally};
use crate::analysis::time::own_tree::parts::{Charge, Routine, Spot};
use crate::analysis::time::own_tree::{OwnTree, TINY};
use crate::model::profile::{FunctionId, SourceLine};

const MOST_TARGETS: usize = 3;
const LONGEST_PATH: usize = 10;
/// A function with this share stands for itself. The cost of smaller ones is gathered by their callers.
const STANDS_ALONE: f64 = 0.1;
/// What is left of a cost for each call between it and the function that gathers it.
const PER_CALL: f64 = 0.75;
/// A known cause beats a bare cost of the same size. A caller of the first target, or its helper, comes well after it.
const KNOWN_CAUSE: f64 = 1.5;
const NEIGHBOUR: f64 = 0.35;
const SMALLEST_SHARE: f64 = 0.02;

pub struct Frame {
    pub function: FunctionId,
    pub line: Option<SourceLine>,
    /// With all that it calls.
    pub cost: f64,
}

pub struct Target {
    pub frame: Frame,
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
    for (rank, advice) in advice.iter().enumerate().rev().filter(|(_, advice)| advice.kind.reason().is_some()) {
        for &(spot, share) in &advice.spots {
            let (score, reason) = &mut ranking.scores[tree.branches[spot.branch].routine];
            let cost = share * tree.costs.total;
            if cost >= 0.25 * *score && share >= 0.1 * advice.share {
                (*score, *reason) =
                    (score.max(cost * if rank == 0 { KNOWN_CAUSE } else { NEIGHBOUR }), Reason::Cause(advice));
            }
        }
    }
    if let Some(&first) = ranking.best().first() {
        ranking.add_neighbours(first);
    }
    let target = |routine: usize| {
        let Routine { function, line, .. } = tree.routines[routine];
        Target { frame: Frame { function, line, cost: tree.cost_under(&[routine]) }, why: ranking.why(routine) }
    };
    ranking.best().into_iter().map(target).collect()
}

/// Before there is any advice: the targets, and then the hot path from the inside out.
pub fn leading<'a>(tree: &'a OwnTree<'a>) -> Vec<FunctionId> {
    let frames = targets(tree, &[]).into_iter().map(|target| target.frame).chain(hot_path(tree).into_iter().rev());
    itertools::Itertools::unique(frames.map(|frame| frame.function)).collect()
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
                    && !tree.is_asked_by_main(index)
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
            // It is a wrapper of that one callee.
            if cost > 0.7 * scores[outer].0 {
                scores[outer] = (spent[outer], Reason::Spends);
            }
        }
        let totals = tree.branches.iter().map(|branch| (branch.routine, branch.total)).collect::<Tally<_>>();
        for (routine, total) in totals.ranked() {
            // It does little but pass the cost on.
            if scores[routine].0 < 0.12 * total {
                scores[routine].0 = 0.0;
            }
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
        let least = (SMALLEST_SHARE * self.tree.costs.total).max(ranked.first().map_or(0.0, |first| 0.05 * first.1));
        let worthwhile = ranked.into_iter().filter(|&(_, score)| score >= least && score > 0.0);
        worthwhile.take(MOST_TARGETS).map(|(routine, _)| routine).collect()
    }

    /// The cure may as well be to call the first target less often, or to mend a helper that it answers for.
    fn add_neighbours(&mut self, first: usize) {
        let tree = self.tree;
        let routine_of = |spot: Spot| tree.branches[spot.branch].routine;
        let is_tiny = |spot: Spot| tree.body(spot.branch).is_some_and(|it| it.is_straight_within(TINY));
        let mut callers = Tally::default();
        for branch in tree.branches.iter().filter(|branch| branch.routine == first && branch.is_repeated) {
            let outer = branch.caller.into_iter().flat_map(|caller| tree.outwards(caller));
            let mut deciding = outer
                .take_while(|spot| !tree.starts_the_program(spot.branch))
                .filter(|&spot| tree.body(spot.branch).is_some() && !is_tiny(spot) && tree.runs_repeatedly(spot));
            let nearest = deciding.next();
            let looping = nearest.into_iter().chain(deciding).find(|&spot| tree.loops_around(spot) > 0);
            nearest.into_iter().for_each(|spot| callers.add(routine_of(spot), branch.total));
            if let Some(spot) = looping.filter(|_| looping != nearest) {
                callers.add(routine_of(spot), 0.5 * branch.total);
            }
        }
        let helped = tree.charges.iter().filter(|it| routine_of(it.blamed) == first && it.spent != it.blamed);
        let helper = |spot: &Spot| {
            tree.body(spot.branch)
                .is_some_and(|it| it.may_loop() || (it.length() > TINY && !tree.routine(spot.branch).is_inlined))
        };
        let helpers = helped.filter_map(|it| {
            let inner = tree.outwards(it.spent).take_while(|spot| *spot != it.blamed).find(helper)?;
            Some((routine_of(inner), it.cost))
        });
        let (most, first) = (self.scores[first].0, tree.routines[first].function);
        for (routine, cost) in callers.ranked() {
            self.raise(routine, NEIGHBOUR * cost.min(most), Reason::Calls(first));
        }
        for (routine, cost) in helpers.ranked() {
            self.raise(routine, 2.0 * NEIGHBOUR * cost.min(most), Reason::Helps(first));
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
                let callee = |it: &Charge| {
                    let helper = tree.outwards(it.spent).take_while(|spot| *spot != it.blamed).last();
                    helper.map(|spot| tree.routine(spot.branch).function).or(it.via)
                };
                let by_callee: Tally<_> = charges.clone().filter_map(|it| Some((callee(it)?, it.cost))).collect();
                let by_line: Tally<_> = charges.filter_map(|it| Some((it.blamed.line?, it.cost))).collect();
                // The target's own line may be a call of another target.
                let elsewhere = (by_line.largest().zip(tree.routines[routine].line))
                    .filter(|((own, _), costliest)| own.file == costliest.file && own.line != costliest.line)
                    .map(|((own, _), _)| format!(" The largest part of that is on line {}.", own.line))
                    .unwrap_or_default();
                let own = share(self.spent[routine]);
                match by_callee.largest().filter(|(_, cost)| *cost >= 0.3 * self.spent[routine]) {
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

/// From the outside in. A long path loses its frames after the first.
pub fn hot_path(tree: &OwnTree<'_>) -> Vec<Frame> {
    let (mut path, mut current): (Vec<Frame>, Option<Vec<bool>>) = (Vec::new(), None);
    let is_in = |current: &Option<Vec<bool>>, spot: Option<Spot>| match (current, spot) {
        (Some(current), Some(spot)) => current[spot.branch],
        (current, spot) => current.is_none() && spot.is_none(),
    };
    while tree.costs.profile.calls.has_stacks() && path.len() < 20 * LONGEST_PATH {
        let callees = || tree.branches.iter().filter(|branch| is_in(&current, branch.caller));
        let here = || tree.charges.iter().filter(|charge| is_in(&current, Some(charge.spent)));
        let next = callees().map(|branch| (branch.routine, branch.total)).largest();
        let next = next.filter(|(_, cost)| *cost > here().map(|charge| charge.cost).sum());
        let line = match next {
            Some((next, _)) => {
                let calls = callees().filter(|it| it.routine == next);
                calls.map(|it| (it.caller.and_then(|at| at.line), it.total)).largest()
            }
            None => here().map(|charge| (charge.spent.line, charge.cost)).largest(),
        };
        if let Some(frame) = path.last_mut() {
            frame.line = line.and_then(|(line, _)| line);
        }
        let Some((routine, cost)) = next else { break };
        path.push(Frame { function: tree.routines[routine].function, line: None, cost });
        current = Some(tree.branches.iter().map(|it| it.routine == routine && is_in(&current, it.caller)).collect());
    }
    if path.len() > LONGEST_PATH {
        path.drain(1..=path.len() - LONGEST_PATH);
    }
    path
}
