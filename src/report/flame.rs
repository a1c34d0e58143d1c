//! Flame graphs as SVG.

use std::collections::BTreeMap;

use inferno::flamegraph::{self, Options};

use super::table::printable;
use crate::analysis::costs::Costs;
use crate::analysis::costs::flame_graph::{self, DEEPEST};
use crate::model::profile::Calls;
use crate::model::units::Unit;

/// Anything narrower than about half a pixel is drawn as part of its caller.
const NARROWEST_SHARE: f64 = 0.0004;
/// inferno adds costs up in 64 bits.
const LARGEST_TOTAL: f64 = 1e18;

/// Each stack as `outer;inner`, with its own cost.
fn fold(costs: &Costs<'_>) -> BTreeMap<String, f64> {
    let tree = flame_graph::tree(costs);
    let mut folded: BTreeMap<String, f64> = BTreeMap::new();
    let mut path: Vec<String> = Vec::new();
    for (depth, branch) in tree.walk(costs.total * NARROWEST_SHARE).into_iter().filter(|(depth, _)| *depth < DEEPEST) {
        path.truncate(depth);
        // inferno splits frames at `;` and takes a number after a space for a count.
        let name = printable(&costs.profile[branch.function].name).replace(';', "\u{ff1b}").replace(' ', "\u{a0}");
        let stack = path.last().map_or(name.clone(), |parent| format!("{parent};{name}"));
        if let Some(parent) = path.last().and_then(|parent| folded.get_mut(parent)) {
            *parent -= branch.total;
        }
        *folded.entry(stack.clone()).or_default() += branch.total;
        path.push(stack);
    }
    folded
}

fn draw(lines: &[String], title: &str, costs: &Costs<'_>) -> Option<Vec<u8>> {
    let mut options = Options::default();
    options.title = printable(title);
    options.subtitle = (costs.profile.calls == Calls::Edges).then(|| flame_graph::APPORTIONED.into());
    options.deterministic = true;
    options.count_name = match costs.series.metric.unit {
        Unit::Nanoseconds => "ns".into(),
        Unit::Bytes => "bytes".into(),
        _ => printable(&costs.series.metric.name),
    };
    let mut svg = Vec::new();
    (!lines.is_empty() && costs.total <= LARGEST_TOTAL)
        .then(|| flamegraph::from_lines(&mut options, lines.iter().map(String::as_str), &mut svg).ok())??;
    Some(svg)
}

/// `None` when there is nothing to draw.
pub fn flame_graph(costs: &Costs<'_>, title: &str) -> Option<Vec<u8>> {
    let stacks = fold(costs).into_iter().filter(|(_, cost)| *cost >= 0.5);
    draw(&stacks.map(|(stack, cost)| format!("{stack} {cost:.0}")).collect::<Vec<_>>(), title, costs)
}

/// Widths are those of `after`; red grew and blue shrank.
pub fn differential(before: &Costs<'_>, after: &Costs<'_>, title: &str) -> Option<Vec<u8>> {
    let mut both: BTreeMap<String, [f64; 2]> = BTreeMap::new();
    for (side, costs) in [before, after].into_iter().enumerate() {
        fold(costs).into_iter().for_each(|(stack, cost)| both.entry(stack).or_default()[side] = cost.max(0.0).abs());
    }
    let lines: Vec<String> =
        both.iter().map(|(stack, [before, after])| format!("{stack} {before:.0} {after:.0}")).collect();
    (after.total >= 1.0).then(|| draw(&lines, title, after))?
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::builder::profile_of;

    #[test]
    fn a_total_beyond_64_bits_has_no_picture() {
        let mut profile = profile_of(&["main;a 1", "main;b 1"]);
        profile.series[0].samples.iter_mut().for_each(|sample| sample.weight = 1e19);
        assert!(flame_graph(&Costs::new(&profile, &profile.series[0]), "").is_none());
    }

    #[test]
    fn names_stay_text() {
        let mut profile = profile_of(&["main;evil 3", "main 1"]);
        profile.functions[1].name = "<script>[u8; 4] 7".into();
        let svg = String::from_utf8(flame_graph(&Costs::new(&profile, &profile.series[0]), "<b>").unwrap()).unwrap();
        assert!(svg.contains("&lt;script&gt;[u8\u{ff1b}\u{a0}4]\u{a0}7 (3,000,000 ns, 75.00%)"));
        assert!(!svg.contains("<b>"));
    }
}
