//! The `source` view of a function in an installed package, from the files that the run has kept.

use itertools::Itertools;

use crate::analysis::costs::lines::{LineCost, OwnLine};
use crate::analysis::costs::{Costs, Tally};
use crate::analysis::source::SourceCode;
use crate::findings::profile::saved::SavedProfile;
use crate::model::profile::{FunctionId, SourceLine};

const LONGEST_LISTING: u32 = 50;
/// Around a line that is in no function with a name.
const CONTEXT: u32 = 8;

/// The lines of the `marked` functions, or else of all, each with what it calls. Empty if one of the marked is the
/// user's own.
pub fn lines(saved: &SavedProfile<'_>, costs: &Costs<'_>, marked: Option<&[bool]>) -> Vec<LineCost> {
    let (profile, sources) = (costs.profile, &saved.sources);
    let is_marked = |function: FunctionId| marked.is_none_or(|marked| marked[function.index()]);
    let mut frames = profile.locations.iter().flat_map(|location| location.frames());
    let is_own = |line: Option<SourceLine>| line.is_some_and(|it| sources.is_own[it.file.index()]);
    if marked.is_some() && frames.any(|(function, line)| is_marked(function) && is_own(line)) {
        return Vec::new();
    }
    let charge = |(leaf, cost)| {
        let callers = profile.stack(leaf).skip(1).map(|node| profile[node].location);
        let mut via = None;
        for (function, line) in [costs.culprit(leaf)].into_iter().chain(callers).flat_map(|it| profile[it].frames()) {
            match line.filter(|line| is_marked(function) && sources.is_kept_of_a_package(line.file)) {
                Some(line) => return Some((OwnLine { line, function, host: function, via }, cost)),
                None => via = Some(function),
            }
        }
        None
    };
    let by_line = costs.leaves().filter_map(charge).collect::<Tally<_>>().ranked_by(|at| at.line);
    by_line.into_iter().map(|(at, cost)| LineCost { at, cost }).collect()
}

/// The function around a line. Of a long one, the part that is nearest.
pub fn listing(saved: &SavedProfile<'_>, at: SourceLine) -> Option<String> {
    let text = |file| saved.sources.whole_of_any(file);
    let extent = SourceCode::new(&saved.profile.files, &text).function_around(at).and_then(|body| {
        let (second, last) = body.statements().map(|(number, _)| number).minmax().into_option()?;
        Some(((1..second).rev().find(|&number| !body.code(number).is_empty())?, last))
    });
    let (first, last) = extent.unwrap_or((at.line.saturating_sub(CONTEXT), at.line.saturating_add(CONTEXT)));
    let start = first.max(at.line.saturating_sub(LONGEST_LISTING / 2).min(last.saturating_sub(LONGEST_LISTING - 1)));
    let numbered = |line: u32| Some(format!("{line:>4} {}", saved.sources.indented_text(SourceLine { line, ..at })?));
    Some((start..=last).take(LONGEST_LISTING as usize).filter_map(numbered).join("\n")).filter(|text| !text.is_empty())
}
