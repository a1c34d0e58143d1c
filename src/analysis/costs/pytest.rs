//! The phases of a run of pytest.

use super::Costs;
use crate::model::profile::{FunctionId, Profile};

#[derive(Clone, Copy, PartialEq)]
enum Phase {
    Collection,
    Fixtures,
    Tests,
}

pub const PACKAGES: [&str; 2] = ["_pytest", "pluggy"];

/// The file and the function under which pytest does each.
const ENTRIES: [(&str, &str, Phase); 6] = [
    ("_pytest/main.py", "pytest_collection", Phase::Collection),
    ("_pytest/runner.py", "pytest_runtest_setup", Phase::Fixtures),
    ("_pytest/runner.py", "pytest_runtest_teardown", Phase::Fixtures),
    ("_pytest/fixtures.py", "execute", Phase::Fixtures),
    ("_pytest/fixtures.py", "finish", Phase::Fixtures),
    ("_pytest/runner.py", "pytest_runtest_call", Phase::Tests),
];

fn phase_of(profile: &Profile, function: FunctionId) -> Option<Phase> {
    let (path, name) = (&profile.module_of(function).path, profile[function].bare_name().rsplit('.').next()?);
    ENTRIES.iter().find(|(file, entry, _)| name == *entry && path.ends_with(file)).map(|(.., phase)| *phase)
}

/// The cost of collection, of fixtures and of tests.
pub fn phases(costs: &Costs<'_>) -> [f64; 3] {
    let profile = costs.profile;
    let entered: Vec<_> = profile.function_ids().map(|function| phase_of(profile, function)).collect();
    // A test may ask for a fixture as it runs. Otherwise the outer phase holds, as a test may run pytest itself.
    let by_node = profile.down_stacks(|node, outer: Option<Option<Phase>>| {
        match (outer.flatten(), entered[profile.function_at(node).index()]) {
            (Some(Phase::Tests), Some(Phase::Fixtures)) => Some(Phase::Fixtures),
            (outer, here) => outer.or(here),
        }
    });
    [Phase::Collection, Phase::Fixtures, Phase::Tests]
        .map(|it| costs.sum_where(|node| by_node[node.index()] == Some(it)))
}
