//! Where to make a change, the way there, and what grows too fast.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::operations::OperationRow;
use super::place::Place;
use super::saved::SavedProfile;
use crate::analysis::advice::hot_path::{Frame, hot_path};
use crate::analysis::advice::rule::{Advice, Evidence, Kind};
use crate::analysis::advice::targets;
use crate::analysis::costs::Amounts;
use crate::analysis::time::growth::{Pair, Rise};
use crate::analysis::time::repeats::Repeated;
use crate::model::style::{Essential, FunctionName, Rationale, Share};
use crate::model::units::{decimals, percent};

const MOST_ROWS: usize = 5;
/// A function with less of the profile is not worth calling less often.
const LEAST_SHARE_OF_THE_CALLED: f64 = 0.01;
/// Where no function answers for this share, the cost is spread too thinly for one target.
const FLAT_BELOW: f64 = 0.15;

#[derive(Serialize, Deserialize, JsonSchema)]
pub struct TargetFields {
    /// At most three of your own functions, the best place to change first. `percent` is the cost under it, and `line` its costliest line or call. With `sampled_run`, they are those of that run.
    pub targets: Option<Essential<Vec<Target>>>,
    /// Your own frames along the costliest path, from the outside in. Of a long path, the first and the last nine.
    pub hot_path: Option<Essential<Vec<FrameRow>>>,
    /// With `values`: whose cost rises faster than the input, at the function where the extra factor arises.
    pub growth: Option<Vec<Growth>>,
    /// With `count_calls`, in Python and Node: functions that are asked the same thing again, give the same answer and change nothing.
    pub repeats: Option<Vec<RepeatRow>>,
    /// With `count_calls` and on the wall clock, in Python and Node: what the program asked of others, the costliest first.
    pub operations: Option<Vec<OperationRow>>,
    /// With `count_calls`, of a flat profile: your cheap functions that are called most, across their callers.
    pub most_called: Option<Vec<FrameRow>>,
}

#[derive(Serialize, Deserialize, JsonSchema)]
pub struct FrameRow {
    pub function: FunctionName,
    #[serde(flatten)]
    pub place: Place,
    pub percent: Share,
    /// From all of its callers, where they were counted.
    pub calls: Option<u64>,
}

#[derive(Serialize, Deserialize, JsonSchema)]
pub struct RepeatRow {
    pub function: FunctionName,
    /// Your costliest call of it.
    #[serde(flatten)]
    pub place: Place,
    pub calls: u64,
    pub watched: u64,
    /// The different arguments among the `watched` calls.
    pub distinct: u64,
    /// The share of the profile that the repeats cost.
    pub percent: Share,
}

#[derive(Serialize, Deserialize, JsonSchema)]
pub struct Target {
    #[serde(flatten)]
    pub frame: FrameRow,
    pub why: Rationale,
}

#[derive(Serialize, Deserialize, JsonSchema)]
pub struct Growth {
    #[serde(flatten)]
    pub frame: FrameRow,
    /// 1 is linear and 2 quadratic.
    pub exponent: f64,
}

impl TargetFields {
    pub fn first(&self) -> Option<&Target> {
        self.targets.as_ref()?.first()
    }

    pub fn of<'a>(saved: &SavedProfile<'_>, evidence: &Evidence<'a>, advice: &'a [Advice]) -> Self {
        let (tree, total) = (evidence.tree, evidence.costs.total);
        let row = |frame: Frame, total: f64| FrameRow {
            function: FunctionName(tree.names[tree.routines[frame.routine].function.index()].path.clone()),
            place: Place::of(saved, frame.line),
            percent: Share(percent(frame.cost, total)),
            calls: tree.routines[frame.routine].calls,
        };
        let rising = |(pair, rises): (&Pair<'_>, &[Rise])| {
            let growth = |&Rise { spot, costs, exponent, .. }: &Rise| {
                let frame = Frame { routine: tree.branches[spot.branch].routine, line: spot.line, cost: costs[1] };
                Growth { frame: row(frame, pair.costs[1].total), exponent: decimals(exponent, 1) }
            };
            rises.iter().take(MOST_ROWS).map(growth).collect()
        };
        let repeat = |it: &Repeated| RepeatRow {
            function: FunctionName(it.name.clone()),
            place: Place::of(saved, it.callers.first().and_then(|(spot, _)| spot.line)),
            calls: it.calls,
            watched: it.seen.watched,
            distinct: it.seen.distinct,
            percent: Share(percent(it.waste(), total)),
        };
        let target = |it: targets::Target| Target { frame: row(it.frame, total), why: Rationale(it.why) };
        let called: Vec<FrameRow> = most_called(evidence, advice).into_iter().map(|it| row(it, total)).collect();
        Self {
            targets: Some(Essential(targets::targets(tree, advice).into_iter().map(target).collect())),
            hot_path: Some(Essential(hot_path(tree).into_iter().map(|frame| row(frame, total)).collect())),
            growth: evidence.growth.map(rising),
            repeats: evidence.has_watched.then(|| evidence.repeats.iter().take(MOST_ROWS).map(repeat).collect()),
            operations: evidence.operations.map(|all| all.iter().map(|it| OperationRow::of(saved, it)).collect()),
            most_called: Some(called).filter(|rows| !rows.is_empty()),
        }
    }
}

fn most_called(Evidence { tree, costs, .. }: &Evidence<'_>, advice: &[Advice]) -> Vec<Frame> {
    let largest = tree.charges.iter().map(|it| (tree.branches[it.blamed.branch].routine, it.cost)).largest();
    let is_flat = advice.iter().any(|it| it.kind == Kind::FlatProfile)
        || largest.is_some_and(|(_, cost)| costs.share(cost) < FLAT_BELOW);
    let costly = tree
        .routines
        .iter()
        .enumerate()
        .filter(|(_, it)| is_flat && costs.share(it.total) >= LEAST_SHARE_OF_THE_CALLED);
    let ranked =
        costly.filter_map(|(routine, it)| Some((routine, it.calls.filter(|&calls| calls > 1)? as f64))).ranked();
    let frame = |(routine, _)| Frame { routine, line: tree.routines[routine].line, cost: tree.cost_under(&[routine]) };
    ranked.into_iter().take(MOST_ROWS).map(frame).collect()
}
