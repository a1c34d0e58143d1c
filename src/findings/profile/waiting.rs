//! The part of a result that only the wall clock has: states, reasons, and threads grouped by where they are.

use std::collections::{BTreeMap, BTreeSet};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::place::Place;
use super::saved::SavedProfile;
use crate::analysis::costs::lines::OwnCode;
use crate::analysis::costs::{Costs, Tally};
use crate::analysis::names::matching::only_starts_the_program;
use crate::analysis::waiting::threads::{Life, lives};
use crate::analysis::waiting::{all_threads, looks};
use crate::model::profile::{FunctionId, FunctionKind, NodeId, SourceLine, Thread, ThreadId};
use crate::model::style::{FunctionName, Share, Verbatim};
use crate::model::units::{Unit, clip, percent};
use crate::model::waiting::{Activity, FIRST_MADE_UP_ID, GOROUTINE, Reason, State, Wait};

const LISTED: usize = 3;
/// Of the time of the thread that has most. A run waits a little for any thread that starts others.
const LEAST_COUNTED: f64 = 0.03;

#[derive(Serialize, Deserialize, JsonSchema)]
pub struct WallFields {
    /// Whose time `total`, `states`, `hotspots` and `lines` are.
    pub counted: String,
    pub states: States,
    /// Why it was blocked, as shares of `total`.
    pub blocked: Vec<BlockedRow>,
    /// Every thread, grouped by the stack at which it spent most of its time.
    pub threads: Vec<ThreadGroup>,
}

#[derive(Serialize, Deserialize, JsonSchema)]
pub struct States {
    running_percent: Share,
    waiting_for_cpu_percent: Share,
    blocked_percent: Share,
}

#[derive(Serialize, Deserialize, JsonSchema)]
pub struct BlockedRow {
    /// sleep, lock, condition, join, child, file_io, socket_io, pipe_io, poll_io, await, signal, page_fault, stopped or other.
    reason: String,
    percent: Share,
}

/// What most of a line's or a thread's time went to.
#[derive(Default, Serialize, Deserialize, JsonSchema)]
pub struct Doing {
    state: Option<State>,
    reason: Option<String>,
    waits_on: Option<String>,
}

#[derive(Serialize, Deserialize, JsonSchema)]
pub struct ThreadGroup {
    count: usize,
    /// Names and ids.
    members: String,
    /// Whether their time is in `total`.
    counted: bool,
    running_percent: Share,
    /// The share of their own time that they spent here.
    percent: Share,
    #[serde(flatten)]
    doing: Doing,
    function: FunctionName,
    #[serde(flatten)]
    place: Place,
    /// Innermost first.
    stack: Verbatim,
}

fn listed(items: impl ExactSizeIterator<Item = String>) -> String {
    let more = items.len().checked_sub(LISTED + 1).map(|rest| format!("and {} more", rest + 1));
    items.take(LISTED).chain(more).collect::<Vec<_>>().join(", ")
}

fn label(Thread { tid, name, .. }: &Thread) -> String {
    if *tid >= FIRST_MADE_UP_ID { name.clone() } else { format!("{name} ({tid})") }
}

fn object_of(wait: &Wait) -> Option<String> {
    match (wait.reason, wait.holder) {
        (Reason::Join, Some(joined)) => Some(format!("thread {joined}")),
        (_, Some(holder)) => Some(format!("{} held by thread {holder}", wait.object)),
        (Reason::Condition, _) if wait.object.starts_with("futex") => None,
        _ => Some(clip(&wait.object, 120)).filter(|object| !object.is_empty()),
    }
}

impl Doing {
    fn of<'a>(times: impl Iterator<Item = (&'a Activity, f64)> + Clone) -> Self {
        let kinds = times.clone().map(|(activity, time)| ((activity.state(), activity.reason()), time));
        let Some(((state, reason), most)) = kinds.collect::<Tally<_>>().largest() else { return Self::default() };
        let waits =
            times.filter_map(|(activity, time)| Some((activity.wait().filter(|it| Some(it.reason) == reason)?, time)));
        let waits = waits.collect::<Tally<_>>().ranked().into_iter();
        let mut objects =
            waits.filter_map(|(wait, time)| Some((object_of(wait)?, time))).collect::<Tally<_>>().ranked();
        // One that was seen while it changed hands.
        let largest = objects.first().map_or(most, |(_, time)| *time);
        objects.retain(|(_, time)| *time >= 0.1 * largest);
        let waits_on = Some(listed(objects.into_iter().map(|(object, _)| object))).filter(|text| !text.is_empty());
        Self { state: Some(state), reason: reason.map(Reason::name), waits_on }
    }

    pub fn at_line(costs: &Costs<'_>, own: &OwnCode<'_>, line: SourceLine) -> Self {
        let here = looks(costs.profile, costs.series)
            .filter(|(sample, _)| own.charged(costs, sample.node).is_some_and(|at| at.line == line));
        Self::of(here.map(|(sample, activity)| (activity, sample.weight)).collect::<Tally<_>>().ranked().into_iter())
    }

    /// `, blocked: sleep`, or nothing.
    pub fn suffix(&self) -> String {
        match (self.state, &self.reason) {
            (_, Some(reason)) => format!(", blocked: {reason}"),
            (Some(State::WaitingForCpu), _) => ", waiting for a CPU".into(),
            (Some(_), _) => ", running".into(),
            (None, _) => String::new(),
        }
    }
}

/// A blocked thread's whole stack, or the line or function of a runnable one.
#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
enum Spot {
    Blocked(NodeId, Reason),
    Line(SourceLine),
    Function(FunctionId),
}

impl WallFields {
    pub fn of(saved: &SavedProfile<'_>, costs: &Costs<'_>, own: &OwnCode<'_>) -> Option<Self> {
        let profile = costs.profile;
        let lives = lives(profile, all_threads(profile).filter(|_| !costs.series.activities.is_empty())?);
        let by_thread =
            costs.series.samples.iter().map(|sample| (sample.thread, sample.weight)).collect::<Tally<_>>().ranked();
        let is_open_ended = profile.wall.as_ref().is_some_and(|wall| wall.is_open_ended);
        let least = if is_open_ended { 0.0 } else { LEAST_COUNTED * by_thread.first().map_or(0.0, |(_, time)| *time) };
        let counted: BTreeSet<ThreadId> =
            by_thread.into_iter().filter(|(_, time)| *time >= least).map(|it| it.0).collect();
        let times = || looks(profile, costs.series).map(|(sample, activity)| (activity, sample.weight));
        let share =
            |state: State| costs.percent(times().filter(|(it, _)| it.state() == state).map(|(_, time)| time).sum());
        let reasons = times().filter_map(|(activity, time)| Some((activity.reason()?, time))).collect::<Tally<_>>();
        let blocked = reasons.ranked().into_iter().filter(|(_, time)| costs.percent(*time) >= 0.1);
        let whose = match Vec::from_iter(lives.iter().filter(|life| counted.contains(&life.id)))[..] {
            [only] if only.is_main() && lives.len() == 1 => "the only thread".into(),
            [only] if only.is_main() => format!("the main thread of `{}`", only.thread.name),
            [only] if only.thread.name == GOROUTINE => "one goroutine".into(),
            [only] => format!("thread {} (`{}`)", only.thread.tid, only.thread.name),
            ref several if is_open_ended => format!("{} of {} threads together", several.len(), lives.len()),
            ref several => format!("the {} of {} threads that the run waited for in turn", several.len(), lives.len()),
        };
        let of_counted: f64 = lives.iter().filter(|life| counted.contains(&life.id)).map(|life| life.elapsed).sum();
        let idle = Some(of_counted - costs.total)
            .filter(|&idle| is_open_ended && idle >= 0.01 * of_counted && costs.focus().is_none());
        Some(Self {
            counted: whose
                + &idle
                    .map(|idle| format!(", less {} of waiting for work", Unit::Nanoseconds.show(idle)))
                    .unwrap_or_default(),
            states: States {
                running_percent: Share(share(State::Running)),
                waiting_for_cpu_percent: Share(share(State::WaitingForCpu)),
                blocked_percent: Share(share(State::Blocked)),
            },
            blocked: blocked
                .map(|(reason, time)| BlockedRow { reason: reason.name(), percent: Share(costs.percent(time)) })
                .collect(),
            threads: groups(saved, costs, own, &lives, &counted),
        })
    }

    pub fn summary(&self, total: f64) -> String {
        let States { running_percent, waiting_for_cpu_percent, blocked_percent } = self.states;
        let reasons: Vec<String> =
            self.blocked.iter().take(LISTED).map(|row| format!("{} {:.0}%", row.reason, row.percent)).collect();
        format!(
            "In {} of {}: {running_percent:.0}% running, {waiting_for_cpu_percent:.0}% waiting for a CPU, {blocked_percent:.0}% blocked{}.",
            Unit::Nanoseconds.show(total),
            self.counted,
            if reasons.is_empty() { String::new() } else { format!(" ({})", reasons.join(", ")) }
        )
    }
}

fn groups(
    saved: &SavedProfile<'_>,
    costs: &Costs<'_>,
    own: &OwnCode<'_>,
    lives: &[Life<'_>],
    counted: &BTreeSet<ThreadId>,
) -> Vec<ThreadGroup> {
    let profile = costs.profile;
    let spot = |node: NodeId, activity: &Activity| match (activity.reason(), own.charged(costs, node)) {
        (Some(reason), _) => Spot::Blocked(node, reason),
        (None, Some(at)) => Spot::Line(at.line),
        (None, None) => Spot::Function(profile.function_at(node)),
    };
    let mut by_spot: BTreeMap<(bool, Spot), Vec<&Life<'_>>> = BTreeMap::new();
    for life in lives {
        let spots = life.looks.iter().map(|(sample, activity)| (spot(sample.node, activity), sample.weight));
        if let Some((usual, _)) = spots.collect::<Tally<_>>().largest() {
            by_spot.entry((counted.contains(&life.id), usual)).or_default().push(life);
        }
    }
    let group = |((counted, usual), members): ((bool, Spot), Vec<&Life<'_>>)| {
        let all = members.iter().flat_map(|life| &life.looks);
        let here: Vec<_> = all.filter(|(sample, activity)| spot(sample.node, activity) == usual).collect();
        let by_stack = here.iter().map(|(sample, _)| (sample.node, sample.weight)).collect::<Tally<_>>();
        let (elapsed, time_here) = (members.iter().map(|life| life.elapsed).sum::<f64>(), by_stack.sum());
        let (node, _) = by_stack.largest()?;
        let running: f64 = members.iter().map(|life| life.time(|it| *it == Activity::Running)).sum();
        let at = own.charged(costs, node);
        let row = ThreadGroup {
            count: members.len(),
            members: listed(members.iter().map(|life| label(life.thread))),
            counted,
            running_percent: Share(percent(running, elapsed)),
            percent: Share(percent(time_here, elapsed)),
            doing: Doing::of(here.iter().map(|(sample, activity)| (*activity, sample.weight))),
            function: FunctionName(saved.name(at.map_or_else(|| own.nearest_function(node), |at| at.function))),
            place: Place::of(saved, at.map(|at| at.line)),
            stack: Verbatim(stack_text(saved, node)),
        };
        Some((row, matches!(usual, Spot::Blocked(_, Reason::Lock)), running, elapsed))
    };
    let mut rows: Vec<_> = by_spot.into_iter().filter_map(group).collect();
    rows.sort_by(|a, b| {
        (b.0.counted, b.1, b.0.place.line.is_some())
            .cmp(&(a.0.counted, a.1, a.0.place.line.is_some()))
            .then(b.2.total_cmp(&a.2))
            .then(b.3.total_cmp(&a.3))
    });
    rows.into_iter().map(|(row, ..)| row).collect()
}

/// The call that blocks and its callers, without the library's inner frames or those that start every thread.
fn stack_text(saved: &SavedProfile<'_>, leaf: NodeId) -> String {
    let profile = &saved.profile;
    let functions: Vec<FunctionId> = profile.stack(leaf).map(|node| profile.function_at(node)).collect();
    let is_runtime = |id: &FunctionId| crate::model::ownership::is_language_runtime(&profile.module_of(*id).path);
    let entered = functions.iter().take_while(|id| is_runtime(id)).count().saturating_sub(1);
    let names = functions[entered..]
        .iter()
        .filter(|id| profile[**id].kind != FunctionKind::Unnamed)
        .map(|id| &profile[*id].name);
    let names =
        names.filter(|name| name.ends_with("main") && !name.contains("libc_start") || !only_starts_the_program(name));
    names.take(6).map(|name| clip(name, 60)).collect::<Vec<_>>().join(" < ")
}
