//! Chooses, from a sampled profile, what a further run is to count and to watch.

use crate::analysis::advice::targets;
use crate::analysis::costs::Costs;
use crate::analysis::costs::lines::OwnCode;
use crate::analysis::names::vocabulary::Name;
use crate::analysis::time::own_tree::OwnTree;
use crate::model::profile::FunctionId;
use crate::profilers::guide::Guide;
use crate::store::Store;
use crate::store::run::Run;
use crate::store::sources::Sources;

/// To keep the results of a cheaper function would gain too little to prove.
const LEAST_WATCHED_SHARE: f64 = 0.04;
const MOST_WATCHED: usize = 60;

/// `costs` are those of the run's profile.
pub fn guide<'a>(store: &Store, run: &Run, costs: &Costs<'a>) -> Guide<'a> {
    Guide {
        profile: costs.profile,
        folder: run.folder.clone(),
        leading: leading_functions(store, run, costs),
        costly: costly_functions(costs),
        wall_s: run.record.execution.as_ref().map_or(0.0, |execution| execution.usage.wall_s),
    }
}

fn leading_functions(store: &Store, run: &Run, costs: &Costs<'_>) -> Vec<FunctionId> {
    let sources = Sources::new(store, costs.profile, &run.record.sources);
    let names = Name::of_all(costs.profile);
    let text = |file| sources.whole(file);
    let tree = OwnTree::new(costs, &OwnCode::new(costs.profile, &sources.is_own), &names, &text);
    targets::leading(&tree)
}

fn costly_functions(costs: &Costs<'_>) -> Vec<FunctionId> {
    let mut rows = costs.functions();
    rows.retain(|it| costs.share(it.total) >= LEAST_WATCHED_SHARE && costs.profile[it.function].language.is_some());
    rows.sort_by(|a, b| b.total.total_cmp(&a.total));
    rows.iter().take(MOST_WATCHED).map(|row| row.function).collect()
}
