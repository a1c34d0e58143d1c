//! Puts a wait at the user's line.

use crate::analysis::advice::blame::SMALLEST_SHARE;
use crate::analysis::advice::rule::{Advice, Evidence, Kind, Remedy, whole_percent};
use crate::analysis::costs::lines::OwnLine;
use crate::analysis::costs::{Amounts, Tally};
use crate::analysis::source::body::Body;
use crate::analysis::waiting::looks;
use crate::model::profile::NodeId;
use crate::model::waiting::Activity;

pub fn at_line(at: OwnLine, kind: Kind, share: f64, text: String, remedy: Remedy) -> Advice {
    Advice { line: Some(at.line), ..Advice::new(kind, at.function, share, text, remedy) }
}

/// The source of a line's function, if the line is in a loop.
pub fn loop_around<'a>(evidence: &Evidence<'a>, at: OwnLine) -> Option<&'a Body> {
    let tree = evidence.tree;
    let body = tree.body_of(&tree.routines[tree.routine_at(at.function, Some(at.line))?])?;
    body.repeats_the_line(at.line.line).then_some(body)
}

pub fn advice_at(
    evidence: &Evidence<'_>,
    node: NodeId,
    kind: Kind,
    share: f64,
    text: String,
    remedy: Remedy,
) -> Advice {
    let line = evidence.own.charged(evidence.costs, node);
    let function = line.map_or_else(|| evidence.own.nearest_function(node), |at| at.function);
    Advice { line: line.map(|at| at.line), ..Advice::new(kind, function, share, text, remedy) }
}

pub fn place_of(evidence: &Evidence<'_>, node: NodeId) -> String {
    let profile = evidence.costs.profile;
    let by_name = || format!("`{}`", profile[evidence.own.nearest_function(node)].name);
    evidence.own.charged(evidence.costs, node).map_or_else(by_name, |at| (evidence.place)(at.line))
}

/// Advice on the time in which `test` holds, at the place that has most of it.
pub fn blame(
    evidence: &Evidence<'_>,
    (kind, what): (Kind, &str),
    test: impl Fn(&Activity) -> bool,
    advice: &'static str,
    tradeoff: &'static str,
) -> Option<Advice> {
    let costs = evidence.costs;
    let found = looks(costs.profile, costs.series).filter(|(_, activity)| test(activity));
    let by_stack = found.map(|(sample, _)| (sample.node, sample.weight)).collect::<Tally<_>>();
    let share = Some(costs.share(by_stack.sum())).filter(|&share| share >= SMALLEST_SHARE)?;
    let by_stack = by_stack.ranked();
    let places = by_stack.iter().map(|&(node, time)| (place_of(evidence, node), time)).ranked();
    let (node, _) = *by_stack.iter().find(|(node, _)| place_of(evidence, *node) == places[0].0)?;
    let listed = places.iter().take(3).filter(|(_, time)| costs.share(*time) >= 0.1 * share);
    let describe = |(place, time): &(String, f64)| match costs.share(*time) {
        part if part >= 0.97 * share => format!(" at {place}"),
        part => format!(", {} at {place}", whole_percent(part)),
    };
    let listed: Vec<String> = listed.map(describe).collect();
    // The wait is measured. Whether it can be avoided is not, so it stays suspected.
    let text = format!("{} of the time is spent {what}{}.", whole_percent(share), listed.concat());
    let stacks = evidence.stacks_of(by_stack.iter().map(|(node, _)| *node));
    Some(Advice { stacks, ..advice_at(evidence, node, kind, share, text, (advice, tradeoff)) })
}
