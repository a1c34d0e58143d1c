//! Where to look next, in the version that a comparison has just found faster.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::analysis::advice::rule::ceiling;
use crate::analysis::advice::targets::{Target, targets};
use crate::analysis::names::matching::only_starts_the_program;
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
    /// The cost under it. For `main` or a script's top level, only its own.
    pub percent: Share,
    /// What is left to gain, if all of that went.
    pub max_speedup: GainCeiling,
    pub why: Rationale,
}

pub fn of<'a>(tree: &'a OwnTree<'a>, path_of: impl Fn(FileId) -> Option<String>) -> Vec<NextTarget> {
    let costs = tree.costs;
    let row = |Target { frame, spent, why }| {
        let name = &tree.names[tree.routines[frame.routine].function.index()].path;
        // All cost lies under `main`, which says nothing of what a change there could gain.
        let cost = if only_starts_the_program(name) { spent } else { frame.cost };
        NextTarget {
            function: FunctionName(name.clone()),
            file: frame.line.and_then(|at| path_of(at.file)).map(FileName),
            line: frame.line.map(|at| LineNumber(at.line)),
            percent: Share(costs.percent(cost)),
            max_speedup: GainCeiling(ceiling(costs, costs.share(cost), 1.0)),
            why: Rationale(why),
        }
    };
    targets(tree, &[]).into_iter().filter(|_| costs.samples >= FEWEST_SAMPLES).map(row).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::analysis::costs::Costs;
    use crate::analysis::costs::lines::OwnCode;
    use crate::analysis::names::vocabulary::Name;
    use crate::model::builder::profile_of;

    #[test]
    fn main_has_only_its_own_cost() {
        let profile = profile_of(&["main@a.c:3 60", "main@a.c:4;sum@a.c:9 40"]);
        let (costs, names) = (Costs::new(&profile, &profile.series[0]), Name::of_all(&profile));
        let tree = OwnTree::new(&costs, &OwnCode::new(&profile, &[true]), &names, &|_| None);
        let rows = of(&tree, |_| None);
        assert_eq!(
            Vec::from_iter(rows.iter().map(|it| (&**it.function, *it.percent))),
            [("main", 60.0), ("sum", 40.0)]
        );
    }
}
