//! Sampled time beside exact counts of the same code.

use super::recommendations::{self, Recommended};
use super::rows::{CountColumns, Hotspot};
use super::saved::SavedProfile;
use super::targets::TargetFields;
use crate::analysis::advice::advise;
use crate::analysis::advice::rule::Evidence;
use crate::analysis::costs::counts::CountTable;
use crate::analysis::costs::lines::OwnCode;
use crate::analysis::costs::{Costs, FunctionCost};
use crate::analysis::names::vocabulary::Name;
use crate::analysis::time::calls::{CallCounts, counterparts};
use crate::analysis::time::growth::{Pair, rises};
use crate::analysis::time::own_tree::OwnTree;
use crate::analysis::time::own_tree::parts::Routine;
use crate::analysis::time::repeats;
use crate::analysis::waiting::crew::Crew;
use crate::analysis::waiting::operations;
use crate::error::Result;
use crate::findings::next::has_ability;
use crate::model::execution::Ending;
use crate::model::language::Language::{JavaScript, Python};
use crate::model::pace::Pace;
use crate::model::units::{Amount, Unit, significant};
use crate::profilers::sampler::Ability;
use crate::store::Store;
use crate::store::run::Run;

/// Fewer samples than this give no time worth dividing.
const FEWEST_SAMPLES: f64 = 5.0;

pub struct Joined<'a> {
    /// The run's own counts, simulated or from hardware events.
    table: CountTable,
    sampled: Option<(Run, SavedProfile<'a>)>,
    /// The sampled run that it names is gone.
    pub lacks_samples: bool,
}

impl<'a> Joined<'a> {
    pub fn load(store: &'a Store, run: &Run, saved: &SavedProfile<'_>) -> Result<Self> {
        let id = run.spec.task.sampled_run();
        let sampled = id.and_then(|id| store.find_run("sampled_run", id).ok());
        let sampled = sampled
            .and_then(|sampled| SavedProfile::load(store, &sampled.released()?).ok().map(|saved| (sampled, saved)));
        let lacks_samples = id.is_some() && sampled.is_none();
        let table = CountTable::of(&saved.profile);
        let has_time = sampled.is_some()
            || saved
                .profile
                .series
                .iter()
                .any(|it| it.sampled || it.metric.unit == Unit::Nanoseconds || it.metric.name.ends_with("cycles"));
        Ok(Self { table: if has_time { table.with_places(&saved.profile) } else { table }, sampled, lacks_samples })
    }

    pub fn has_samples(&self) -> bool {
        self.sampled.is_some()
    }

    fn sampled_costs(&self) -> Option<Costs<'_>> {
        let profile = &self.sampled.as_ref()?.1.profile;
        Some(Costs::new(profile, profile.work_series()?))
    }

    pub fn hotspots(&self, saved: &SavedProfile<'_>, costs: &Costs<'_>, functions: &[FunctionCost]) -> Vec<Hotspot> {
        let timed = self.sampled_costs().filter(|timed| timed.series.metric.unit == Unit::Nanoseconds);
        let times = timed.as_ref().map(Costs::functions).unwrap_or_default();
        let same = timed.as_ref().map(|timed| counterparts(timed.profile, costs.profile)).unwrap_or_default();
        let added = CallCounts::within(costs.profile, None);
        let hotspot = |row: &FunctionCost| {
            let (mut hotspot, counts) = (Hotspot::of(saved, costs, row), self.table.of_function(row.function));
            hotspot.calls = hotspot.calls.or(added.of_instance(&saved.profile, row.function));
            let time = times.iter().find(|time| same[time.function.index()] == [row.function]);
            let enough = timed.as_ref().map_or(0.0, |timed| FEWEST_SAMPLES * timed.total / timed.samples as f64);
            let per = |time: Option<f64>, count: f64| {
                time.filter(|&time| time >= enough && count > 0.0).map(|time| significant(time / count, 3))
            };
            let columns = CountColumns {
                l1_misses: self.table.has_cache.then_some(Amount(counts.l1_misses)),
                ll_misses: self.table.has_cache.then_some(Amount(counts.ll_misses)),
                mispredicts: self.table.has_branches.then_some(Amount(counts.mispredicts)),
                ns_per_call: per(time.map(|time| time.total), hotspot.calls.unwrap_or(0) as f64),
                ns_per_instruction: per(time.map(|time| time.own), counts.instructions),
            };
            Hotspot { counts: columns, ..hotspot }
        };
        functions.iter().map(hotspot).collect()
    }

    /// Both are about the sampled run's time if there is one, and else about `costs`.
    pub fn advise(
        &self,
        run: &Run,
        saved: &SavedProfile<'_>,
        costs: &Costs<'_>,
        own: &OwnCode<'_>,
    ) -> (Recommended, TargetFields) {
        let pace = run.record.pace.clone().unwrap_or_else(Pace::typical);
        let timed = self.sampled.as_ref().zip(self.sampled_costs()).map(|(it, timed)| (it, timed, it.1.own_code()));
        let (run, saved, costs, own, calls) = match &timed {
            Some(((run, saved), timed, own)) => (run, saved, timed, own, Some(costs)),
            None => (run, saved, costs, own, None),
        };
        let pace = Pace { has_avx2: run.record.machine.avx2 && run.record.imported.is_none(), ..pace };
        let names = Name::of_all(&saved.profile);
        let text = |file| saved.sources.whole(file);
        let counts = match calls {
            Some(counted) => CallCounts::of(costs.profile, [counted.profile]),
            None => CallCounts::within(costs.profile, None),
        };
        let tree = OwnTree::counted(costs, own, &names, &text, &counts);
        let pair = Pair::of(costs);
        let smaller = |pair: &Pair<'_>| CallCounts::within(costs.profile, Some(pair.sizes[0].value));
        let rises = pair.as_ref().map(|pair| rises(&tree, pair, [&smaller(pair), &counts]));
        let is_script = |it: &Routine| {
            it.calls.is_some() && matches!(names[it.function.index()].language, Some(Python | JavaScript))
        };
        let execution = run.record.execution.as_ref();
        let is_open_ended = costs.profile.wall.as_ref().is_some_and(|it| it.is_open_ended)
            || execution.is_none_or(|it| it.ending != Ending::Exited || it.load.is_some());
        let (cores, operations) = (run.record.machine.cores, operations::of(costs, own));
        let crew = (!is_open_ended).then(|| Crew::of(costs, own, cores)).flatten();
        let evidence = Evidence {
            costs,
            functions: &costs.functions(),
            own,
            tree: &tree,
            growth: pair.as_ref().zip(rises.as_deref()),
            repeats: &repeats::best(&tree, &counts),
            has_watched: !counts.repeats.is_empty() || tree.routines.iter().any(is_script),
            pace: &pace,
            binary: &|module| saved.binary(module),
            place: &|line| saved.sources.place(line),
            // The kernel's counts are of the whole run, and may all be those of its set-up.
            usage: execution.map(|execution| execution.window).filter(|_| costs.focus().is_none()),
            may_lack_kernel: has_ability(run, Ability::Kernel),
            counts: Some(&self.table).filter(|table| table.can_judge()),
            calls,
            operations: operations.as_deref(),
            crew: crew.as_ref(),
            is_open_ended,
            cores,
        };
        let advised = advise(&evidence);
        let targets = TargetFields::of(saved, &evidence, &advised.advice);
        (recommendations::describe(run, saved, &evidence, &advised), targets)
    }
}
