//! The place to change inside an installed package.

use itertools::Itertools;
use rustc_hash::FxHashMap;

use super::joined::Joined;
use super::place::Place;
use super::saved::SavedProfile;
use super::targets::FrameRow;
use crate::analysis::costs::packages::PackageFrame;
use crate::analysis::costs::{Amounts, Costs, Tally};
use crate::analysis::names::vocabulary::Name;
use crate::analysis::source::SourceCode;
use crate::model::language::Language;
use crate::model::profile::{FunctionId, FunctionKind, SourceLine};
use crate::store::run::Released;

/// Enough to look a value up, test it and return it.
const GETTER_STATEMENTS: usize = 3;

/// By function: whether it is the row's, or a closure or an instance of that.
pub fn functions_of(saved: &SavedProfile<'_>, row: &FrameRow) -> Vec<bool> {
    let profile = &saved.profile;
    let is_named = Vec::from_iter(Name::of_all(profile).iter().map(|it| it.path == *row.function));
    let Some((file, line)) = row.place.known() else { return is_named };
    let frames = profile.locations.iter().flat_map(|location| location.frames());
    let namesakes = frames.filter(|(it, _)| is_named[it.index()]).filter_map(|(it, at)| Some((it, at?)));
    let in_file = Vec::from_iter(namesakes.filter(|(_, at)| saved.sources.path(at.file) == file));
    // A file of JavaScript often has several functions of one name.
    let start = |it: FunctionId| profile[it].first_line.filter(|_| profile[it].language == Some(Language::JavaScript));
    let wanted = in_file.iter().find(|(_, at)| at.line == line).and_then(|&(function, _)| start(function));
    let mut marked = vec![false; is_named.len()];
    in_file.iter().for_each(|&(it, _)| marked[it.index()] = wanted.is_none() || start(it) == wanted);
    marked
}

/// The package's frames on a stack, innermost first, and the stack's cost.
type Stack<'a> = (Vec<PackageFrame<'a>>, f64);

/// The first target that the package's own maintainer would be given, with its cost.
pub fn first_target(
    run: &Released,
    saved: &SavedProfile<'_>,
    joined: &Joined<'_>,
    inside: &Costs<'_>,
    stacks: &[Stack<'_>],
) -> Option<(FunctionId, Place, f64)> {
    let mut is_own = vec![false; inside.profile.files.len()];
    let lines = stacks.iter().flat_map(|(frames, _)| frames).filter_map(|frame| frame.source);
    lines.for_each(|line| is_own[line.file.index()] = true);
    let theirs = is_own.contains(&true).then(|| saved.owning(run, is_own))?;
    let (_, targets) = joined.advise(run, &theirs, inside, &theirs.own_code());
    let target = &targets.first()?.frame;
    let marked = functions_of(saved, target);
    // A function is further out than its closures.
    let outermost =
        |(frames, cost): &Stack<'_>| Some((frames.iter().rfind(|it| marked[it.function.index()])?.function, *cost));
    let (function, _) = stacks.iter().filter_map(outermost).largest()?;
    let cost = stacks.iter().filter_map(outermost).map(|(_, cost)| cost).sum();
    // Counts tell better than source can whether a small function or its caller is to blame.
    let caller = saved.profile.counted.is_empty().then(|| loop_around_getter(saved, stacks, function, cost));
    caller.flatten().or(Some((function, target.place.clone(), cost)))
}

/// A getter has nothing to change, so the place is the loop in the package that causes most of its `cost`.
fn loop_around_getter(
    saved: &SavedProfile<'_>,
    stacks: &[Stack<'_>],
    getter: FunctionId,
    cost: f64,
) -> Option<(FunctionId, Place, f64)> {
    let text = |file| saved.sources.whole_of_any(file);
    let source = SourceCode::new(&saved.profile.files, &text);
    let inside = stacks.iter().flat_map(|(frames, _)| frames).find(|it| it.function == getter)?.source?;
    let body = source.function_around(inside).filter(|body| !body.may_loop())?;
    let statements = body.statements().filter(|(_, code)| code.contains(char::is_alphabetic)).count();
    (statements <= GETTER_STATEMENTS).then_some(())?;
    let mut is_in_loop = FxHashMap::default();
    let looping = |(frames, cost): &Stack<'_>| {
        let callers = frames.iter().skip_while(|it| it.function != getter).skip(1);
        let read = |at: SourceLine| source.function_around(at).is_some_and(|body| body.repeats_the_line(at.line));
        let mut calls = callers.filter_map(|it| Some((it.function, it.source?)));
        calls.find(|&(_, at)| *is_in_loop.entry(at).or_insert_with(|| read(at))).map(|call| (call, *cost))
    };
    let loops = stacks.iter().filter_map(looping).collect::<Tally<_>>().ranked_by(|&(function, _)| function);
    let &((function, line), _) = loops.first().filter(|(_, part)| *part > cost / 2.0)?;
    let under = stacks.iter().filter(|(frames, _)| frames.iter().any(|it| it.function == function));
    Some((function, Place::of(saved, Some(line)), under.map(|(_, cost)| cost).sum()))
}

/// For a package without lines or targets: the innermost function that has most of its cost, or else the costliest.
pub fn bulk_of(saved: &SavedProfile<'_>, inside: &Costs<'_>, stacks: &[Stack<'_>]) -> Option<(FunctionId, Place, f64)> {
    let on_stack =
        |(frames, cost): &Stack<'_>| Vec::from_iter(frames.iter().map(|it| it.function).unique().map(|it| (it, *cost)));
    let mut totals = stacks.iter().flat_map(on_stack).ranked();
    totals.retain(|(function, _)| saved.profile[*function].kind != FunctionKind::Unnamed);
    totals.truncate(totals.iter().filter(|(_, cost)| inside.share(*cost) > 0.5).count().max(1));
    let total_of = |function: FunctionId| totals.iter().find(|(it, _)| *it == function).map(|(_, cost)| *cost);
    let innermost = |(frames, cost): &Stack<'_>| {
        frames.iter().find(|it| total_of(it.function).is_some()).map(|it| ((it.function, it.source), *cost))
    };
    let by_line = stacks.iter().filter_map(innermost).collect::<Tally<_>>();
    let ((function, line), _) = *by_line.ranked_by(|&(function, _)| function).first()?;
    Some((function, Place::of(saved, line), total_of(function)?))
}
