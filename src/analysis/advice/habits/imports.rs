//! A run that is mostly the loading of its modules.

use rustc_hash::FxHashMap;

use crate::analysis::advice::blame;
use crate::analysis::advice::rule::{Advice, Evidence, Kind, Remedy, whole_percent};
use crate::analysis::costs::Amounts;
use crate::analysis::time::own_tree::parts::Charge;
use crate::model::language::{Chore, Language, TOP_LEVEL};
use crate::model::profile::{FunctionId, NodeId};

/// Every script imports something, so this must be more than for other causes.
const SMALLEST_SHARE: f64 = 0.3;
/// A cause with this much of the imports' share matters more, as it grows with the input and they do not.
pub const LIKE_SHARE: f64 = 0.5;
/// One module whose top level has this share may well be running the program.
const SHARE_OF_A_PROGRAM: f64 = 0.15;
/// An import with less than this in reading, compiling or running modules only finds, again and again, what it has loaded.
const LEAST_FRESH: f64 = 0.03;
/// Of the imports. With cached byte code none of them is compiling, and without it over half.
const UNCACHED_SHARE: f64 = 0.3;

const LATER: &str = "A missing module then fails later, and a run that needs them all gains nothing.";
const IMPORT_LESS: Remedy = (
    "Import a costly module inside the function that needs it, so that other runs skip it. If every run needs it, give one process many jobs.",
    LATER,
);
const REQUIRE_LESS: Remedy = (
    "Load a costly package inside the function that needs it, so that other runs skip it. If every run needs it, bundle the program into one file, or give one process many jobs.",
    LATER,
);
const CACHE: Remedy = (
    "If a second run shows the same, byte code is never cached: unset PYTHONDONTWRITEBYTECODE, drop -B, make `__pycache__` writable, or run `python -m compileall` when you install.",
    "A first run after an install or an edit always compiles, and needs no cure.",
);

/// Where a stack is within an import.
#[derive(Clone, Copy)]
struct Importing {
    /// The outermost import's frame.
    start: NodeId,
    /// The module whose top level is running. `None` while one is being found, read or compiled.
    module: Option<FunctionId>,
    is_fresh: bool,
    is_compiling: bool,
}

fn stages(evidence: &Evidence<'_>) -> Vec<Option<Importing>> {
    let profile = evidence.costs.profile;
    profile.down_stacks(|node, outer: Option<Option<Importing>>| {
        let (outer, function) = (outer.flatten(), profile.function_at(node));
        let name = &evidence.tree.names[function.index()];
        if name.is(Chore::Import) && matches!(name.language, Some(Language::Python | Language::JavaScript)) {
            let first = Importing { start: node, module: None, is_fresh: false, is_compiling: false };
            return Some(Importing { module: None, is_compiling: false, ..outer.unwrap_or(first) });
        }
        match outer? {
            running if running.module.is_some() => Some(running),
            // Node's loader also starts the program itself.
            loading if name.path == TOP_LEVEL && profile[loading.start].parent.is_none() => None,
            loading if name.path == TOP_LEVEL => Some(Importing { module: Some(function), is_fresh: true, ..loading }),
            loading if name.is(Chore::Compilation) || name.path == "compile" => {
                Some(Importing { is_fresh: true, is_compiling: true, ..loading })
            }
            loading => Some(Importing { is_fresh: loading.is_fresh || name.path == "readFileSync", ..loading }),
        }
    })
}

pub fn advise(evidence: &Evidence<'_>) -> Option<Advice> {
    let (costs, profile, tree, stages) = (evidence.costs, evidence.costs.profile, evidence.tree, stages(evidence));
    let within = || costs.leaves().filter_map(|(leaf, cost)| Some((stages[leaf.index()]?, cost)));
    let mut programs = within().filter_map(|(it, cost)| Some((it.module?, cost))).ranked();
    programs.retain(|(_, cost)| costs.share(*cost) >= SHARE_OF_A_PROGRAM);
    let balance = |(it, cost): (Importing, f64)| (it.start, cost * (f64::from(it.is_fresh) - LEAST_FRESH));
    let freshness: FxHashMap<NodeId, f64> = within().map(balance).ranked().into_iter().collect();
    let loads = |it: &Importing| {
        freshness.get(&it.start).is_some_and(|&balance| balance > 0.0)
            && programs.iter().all(|(program, _)| Some(*program) != it.module)
    };
    let stacks: Vec<bool> = stages.iter().map(|stage| stage.as_ref().is_some_and(loads)).collect();
    let cost = costs.sum_where(|node| stacks[node.index()]);
    let is_chore = profile.down_stacks(|node, outer| outer.unwrap_or(profile.module_at(node).path == Chore::MODULE));
    let work = costs.sum_where(|node| {
        !stacks[node.index()] && (!is_chore[node.index()] || evidence.own.charged(costs, node).is_some())
    });
    (costs.share(cost) >= SMALLEST_SHARE && cost > work).then_some(())?;

    let (start, _) = within().filter(|(it, _)| loads(it)).map(|(it, cost)| (it.start, cost)).largest()?;
    let compiling: f64 = within().filter(|(it, _)| loads(it) && it.is_compiling).map(|it| it.1).sum();
    let remedy = match profile[profile.function_at(start)].language {
        Some(Language::Python) if compiling >= UNCACHED_SHARE * cost => CACHE,
        Some(Language::Python) => IMPORT_LESS,
        _ => REQUIRE_LESS,
    };
    let outermost = |charge: &Charge| {
        let start = charge.leaf.and_then(|leaf| stages[leaf.index()]).map(|it| it.start);
        let line = start.and_then(|start| evidence.own.charged(costs, start)).map(|at| at.line);
        tree.outwards(charge.spent).find(|spot| spot.line == line).unwrap_or(charge.spent)
    };
    let spots = blame::spots(evidence, &stacks, outermost);
    let mut advice = blame::at_spots(evidence, Kind::Startup, stacks, &spots, "loading modules", remedy)?;
    if remedy == CACHE {
        let share = whole_percent(costs.share(compiling));
        advice.evidence += &format!(" {share} of the profile is compiling those that have no cached byte code.");
    }
    Some(Advice { reach: advice.share, ..advice })
}
