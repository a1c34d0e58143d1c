//! Where to make a change, the way there, and what grows too fast.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::place::Place;
use super::saved::SavedProfile;
use crate::analysis::advice::rule::Advice;
use crate::analysis::advice::targets::{self, Frame};
use crate::analysis::time::growth::{Pair, Rise};
use crate::analysis::time::own_tree::OwnTree;
use crate::model::style::{Essential, FunctionName, Rationale, Share};
use crate::model::units::{decimals, percent};

const MOST_RISES: usize = 5;

#[derive(Serialize, Deserialize, JsonSchema)]
pub struct TargetFields {
    /// At most three of your own functions, the best place to change first. `percent` is the cost under it, and `line` its costliest line or call. With `sampled_run`, they are those of that run.
    pub targets: Option<Essential<Vec<Target>>>,
    /// Your own frames along the costliest path, from the outside in. Of a long path, the first and the last nine.
    pub hot_path: Option<Essential<Vec<FrameRow>>>,
    /// With `values`: whose cost rises faster than the input, at the function where the extra factor arises.
    pub growth: Option<Vec<Growth>>,
}

#[derive(Serialize, Deserialize, JsonSchema)]
pub struct FrameRow {
    pub function: FunctionName,
    #[serde(flatten)]
    pub place: Place,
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

    pub fn of<'a>(
        saved: &SavedProfile<'_>,
        tree: &'a OwnTree<'a>,
        advice: &'a [Advice],
        growth: Option<(&Pair<'_>, &[Rise])>,
    ) -> Self {
        let row = |frame: Frame, total: f64| FrameRow {
            function: FunctionName(tree.names[frame.function.index()].path.clone()),
            place: Place::of(saved, frame.line),
            percent: Share(percent(frame.cost, total)),
        };
        let rising = |pair: &Pair<'_>, rises: &[Rise]| {
            let growth = |rise: &Rise| {
                let frame = Frame {
                    function: tree.routine(rise.spot.branch).function,
                    line: rise.spot.line,
                    cost: rise.costs[1],
                };
                Growth { frame: row(frame, pair.costs[1].total), exponent: decimals(rise.exponent, 1) }
            };
            rises.iter().take(MOST_RISES).map(growth).collect()
        };
        let target = |it: targets::Target| Target { frame: row(it.frame, tree.costs.total), why: Rationale(it.why) };
        let path = targets::hot_path(tree).into_iter().map(|frame| row(frame, tree.costs.total));
        Self {
            targets: Some(Essential(targets::targets(tree, advice).into_iter().map(target).collect())),
            hot_path: Some(Essential(path.collect())),
            growth: growth.map(|(pair, rises)| rising(pair, rises)),
        }
    }
}
