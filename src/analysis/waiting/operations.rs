//! A program's operations, by their text and the user's line.

use itertools::Itertools;
use rustc_hash::FxHashMap;

use crate::analysis::costs::Costs;
use crate::analysis::costs::lines::{OwnCode, OwnLine};
use crate::model::journal::{Span, SpanKind, Subject};
use crate::model::profile::{NodeId, Profile, SourceLine};

pub struct Operation<'a> {
    pub subject: &'a Subject,
    pub at: Option<OwnLine>,
    /// In the order of their starts.
    pub spans: Vec<&'a Span>,
    /// Their times added up, and the time in which a thread had any under way.
    pub time: f64,
    pub occupied: f64,
}

impl Operation<'_> {
    /// The requests or calls that had any.
    pub fn units(&self) -> usize {
        self.spans.iter().map(|it| (it.tid, it.unit)).unique().count()
    }

    /// What one takes when it is not held up by a busy machine, or by those before it in a queue.
    pub fn time_of_one(&self) -> f64 {
        let quick = self.spans.iter().map(|it| it.length()).sorted_by(f64::total_cmp).nth(self.spans.len() / 10);
        quick.unwrap_or(0.0).min(self.occupied / self.spans.len() as f64)
    }
}

/// The time in which a thread had any of these under way. They come in the order of their starts.
pub fn occupied<'a>(spans: impl Iterator<Item = &'a Span>) -> f64 {
    let mut reached: FxHashMap<u32, u64> = FxHashMap::default();
    let beyond = |span: &Span| {
        let reach = reached.entry(span.tid).or_default();
        span.end.saturating_sub(span.start.max(std::mem::replace(reach, span.end.max(*reach)))) as f64
    };
    spans.map(beyond).sum()
}

/// The user's lines on a stack, from the inside out.
pub fn own_lines<'a>(profile: &'a Profile, own: &'a OwnCode<'_>, stack: NodeId) -> impl Iterator<Item = OwnLine> + 'a {
    profile.stack(stack).filter_map(|node| own.at(profile[node].location)).map(|it| OwnLine { via: None, ..it })
}

/// The costliest first. `None` if they were not recorded.
pub fn of<'a>(costs: &Costs<'a>, own: &OwnCode<'_>) -> Option<Vec<Operation<'a>>> {
    let (profile, journal) = (costs.profile, costs.profile.journal.as_ref()?);
    let keeps = |stack: NodeId| costs.focus().is_none_or(|focus| focus.keeps(stack));
    let spans =
        journal.spans.iter().filter(|it| journal.subject_of(it).kind.is_operation() && it.stack.is_none_or(&keeps));
    let lines = |stack: NodeId| own_lines(profile, own, stack).take(2).collect_vec();
    let sites = spans.clone().filter_map(|it| Some((it.stack?, it.subject))).unique().collect_vec();
    let by_stack: FxHashMap<NodeId, Vec<OwnLine>> = sites.iter().map(|&(stack, _)| (stack, lines(stack))).collect();
    let line_at = |stack: NodeId, depth: usize| by_stack[&stack].get(depth).map(|it| it.line);
    // A helper that runs whatever it is given says nothing, where each of its callers has a statement of its own.
    let asked =
        sites.iter().filter_map(|&(stack, subject)| Some((line_at(stack, 0)?, (line_at(stack, 1), subject)))).unique();
    let is_helper = |callers: &Vec<(Option<SourceLine>, u32)>| {
        !callers.iter().map(|it| it.1).all_equal() && callers.iter().map(|it| it.0).all_unique()
    };
    let helpers =
        asked.into_group_map().into_iter().filter(|(_, callers)| is_helper(callers)).map(|it| it.0).collect_vec();
    let place = |stack: NodeId| {
        let lines = &by_stack[&stack];
        lines.get(1).filter(|_| helpers.contains(&lines[0].line)).or(lines.first()).copied()
    };
    let groups = spans.into_group_map_by(|it| (it.subject, it.stack.and_then(place).map(|at| at.line)));
    let operation = |spans: Vec<&'a Span>| Operation {
        subject: journal.subject_of(spans[0]),
        at: spans[0].stack.and_then(place),
        time: spans.iter().map(|it| it.length()).sum(),
        occupied: occupied(spans.iter().copied()),
        spans,
    };
    // What a launcher starts is the program itself.
    let all = groups.into_values().map(operation).filter(|it| it.at.is_some() || it.subject.kind != SpanKind::Process);
    Some(all.sorted_by(|a, b| b.time.total_cmp(&a.time).then(a.spans[0].start.cmp(&b.spans[0].start))).collect())
}
