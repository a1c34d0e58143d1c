//! Where to look next, in the version that a comparison has just found faster.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::analysis::advice::rule::ceiling;
use crate::analysis::advice::targets::{Target, targets};
use crate::analysis::time::own_tree::OwnTree;
use crate::model::profile::FileId;
use crate::model::style::{FileName, FunctionName, GainCeiling, LineNumber, Rationale, Share};

/// With fewer, chance would choose among them.
const FEWEST_SAMPLES: u64 = 30;

#[derive(Clone, Serialize, Deserialize, JsonSchema)]
pub struct NextTarget {
    pub function: FunctionName,
    pub file: Option<FileName>,
    pub line: Option<LineNumber>,
    /// The cost under it.
    pub percent: Share,
    /// What is left to gain, if all of that went.
    pub max_speedup: GainCeiling,
    pub why: Rationale,
}

pub fn of<'a>(tree: &'a OwnTree<'a>, path_of: impl Fn(FileId) -> Option<String>) -> Vec<NextTarget> {
    let costs = tree.costs;
    let row = |Target { frame, why }| NextTarget {
        function: FunctionName(tree.names[tree.routines[frame.routine].function.index()].path.clone()),
        file: frame.line.and_then(|at| path_of(at.file)).map(FileName),
        line: frame.line.map(|at| LineNumber(at.line)),
        percent: Share(costs.percent(frame.cost)),
        max_speedup: GainCeiling(ceiling(costs, costs.share(frame.cost), 1.0)),
        why: Rationale(why),
    };
    targets(tree, &[]).into_iter().filter(|_| costs.samples >= FEWEST_SAMPLES).map(row).collect()
}
