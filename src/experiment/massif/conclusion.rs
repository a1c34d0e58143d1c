//! Keeps a heap profile of any origin, and sets it beside the estimate.

use serde::{Deserialize, Serialize};

use crate::analysis::costs::{Costs, Tally};
use crate::analysis::heap::history::{self, History};
use crate::analysis::heap::sites::{Blame, site_key};
use crate::error::{Error, Result};
use crate::experiment::keeping;
use crate::experiment::setup::Subject;
use crate::formats::addresses::Finder;
use crate::formats::frames::Frames;
use crate::gate::{Observation, Quantity, profile_checks};
use crate::model::language::Language;
use crate::model::memory::{Heap, HeapSource};
use crate::model::notice::{Code, Notice};
use crate::model::ownership::interpreter_name;
use crate::model::profile::{NodeId, Profile, Sample, Series};
use crate::model::units::Unit;
use crate::spec::memory::HeapEstimate;
use crate::store::Store;
use crate::store::run::Run;
use crate::store::sources::SourcePolicy;

pub const HISTORY: &str = "heap.json";
pub const OVERVIEW: &str = "processes.json";
const MOST_PROCESSES: usize = 200;

pub struct Asked {
    pub subject: Subject,
    pub sources: SourcePolicy,
    pub finder: Finder,
    pub estimate: Option<HeapEstimate>,
    pub is_churn: bool,
}

#[derive(Default)]
pub struct Process {
    pub pid: u32,
    /// Its file in the run's folder.
    pub capture: String,
    pub heap: Heap,
}

impl From<Heap> for Process {
    /// For the only one.
    fn from(heap: Heap) -> Self {
        Self { heap, ..Self::default() }
    }
}

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Overview {
    pub source: HeapSource,
    pub is_sampled: bool,
    /// The bytes that one sample stands for.
    pub interval: u64,
    /// The largest first.
    pub processes: Vec<ProcessSummary>,
}

#[derive(Serialize, Deserialize)]
pub struct ProcessSummary {
    pub pid: u32,
    pub program: String,
    pub capture: String,
    pub peak_bytes: u64,
    pub site: Option<(NodeId, u64)>,
    pub growing: Option<(NodeId, u64)>,
}

impl Asked {
    pub fn keep_and_conclude(
        &self,
        store: &Store,
        run: &mut Run,
        frames: Frames,
        processes: Vec<Process>,
        observation: &mut Observation,
    ) -> Result<()> {
        let profile = frames.finish();
        let is_own = keeping::keep_sources(store, run, &profile, &self.sources, observation)?.is_own;
        self.conclude(run, profile, &is_own, processes, observation)
    }

    /// Heaps of different processes are not live together in any known way, so the largest stands for the run.
    pub fn conclude(
        &self,
        run: &mut Run,
        mut profile: Profile,
        is_own: &[bool],
        mut processes: Vec<Process>,
        observation: &mut Observation,
    ) -> Result<()> {
        processes.retain(|process| !process.heap.snapshots.is_empty());
        let is_churn = |heap: &Heap| heap.source == HeapSource::Dhat || (self.is_churn && !heap.allocated.is_empty());
        let size = |heap: &Heap| if is_churn(heap) { heap.allocated_bytes() } else { heap.peak_bytes() };
        processes.sort_by_key(|process| std::cmp::Reverse(size(&process.heap)));
        let Some(Process { heap, capture, .. }) = processes.first() else {
            return Err(Error::broken(Code::NoSamples, "The capture holds no snapshots. Record it again."));
        };
        observation.warnings.extend(
            warnings(heap, processes.len())
                .chain(profile.caveats.iter().filter(|_| !profile.has_managed_frames()).cloned()),
        );
        run.record.captures.sort_by_key(|other| other != capture);
        let Heap { source, interval, .. } = *heap;
        let mut overview = Overview { source, is_sampled: interval > 0, interval, processes: Vec::new() };
        let (blame, mut main) = (Blame::new(&profile, is_own), None);
        for Process { pid, capture, heap } in processes.into_iter().take(MOST_PROCESSES) {
            let (program, peak_bytes) = (heap.program.clone(), heap.peak_bytes());
            let (series, history) = describe(&profile, &blame, is_churn(&heap), heap);
            let largest = |name: &str| costliest_site(&profile, series.iter().find(|it| it.metric.name == name)?);
            let (site, growing) =
                (largest(if history.is_some() { "peak_bytes" } else { "allocated_bytes" }), largest("growth_bytes"));
            overview.processes.push(ProcessSummary { pid, program, capture, peak_bytes, site, growing });
            main.get_or_insert((series, history));
        }
        let (series, history) = main.unwrap_or_default();
        let buffer_bytes = history.as_ref().map_or(0, |history| history.buffer_bytes);
        let peak_bytes = overview.processes[0].peak_bytes.saturating_add(buffer_bytes) as f64;
        profile.series = series;
        history
            .map(|history| run.write(HISTORY, &serde_json::to_vec(&history).map_err(Error::internal)?))
            .transpose()?;
        run.write_json(OVERVIEW, &overview)?;
        let profile = run.save_profile(profile)?;
        if let Some(estimate) = &self.estimate {
            observation.compare(&Quantity::new("peak_bytes", Unit::Bytes, estimate.peak_bytes, peak_bytes));
        }
        let costs = Costs::new(&profile, &profile.series[0]);
        profile_checks::name_top_functions(observation, &costs);
        if profile.has_managed_frames() {
            profile_checks::check_capture(observation, &costs);
        }
        Ok(())
    }
}

fn warnings(largest: &Heap, processes: usize) -> impl Iterator<Item = Notice> + use<> {
    let cut = match largest.source {
        HeapSource::Heaptrack => {
            "The program was killed or ended with `_exit`, or the file is cut short. Its last allocations, perhaps the peak, are missing."
        }
        _ => "The capture is cut short, so the peak may be missing. Record it again.",
    };
    let several =
        format!("{processes} processes ran. `processes` lists them, and the other figures are of the largest alone.");
    let interpreter = interpreter_name(&largest.program).map(|name| {
        let remedy = Language::of_interpreter(name).map_or("Use that language's own heap profiler.".into(), |it| format!("Set `profiler` to {}.", it.profiler()));
        Code::InterpreterOnly.says(format!("This is the heap as the `{name}` interpreter sees it, and does not show which functions of the program hold it. {remedy}"))
    });
    let all = [
        largest.is_cut_short.then(|| Code::Partial.says(cut)),
        (processes > 1).then(|| Code::SeveralProcesses.says(several)),
        interpreter,
    ];
    all.into_iter().flatten()
}

/// The series that `inspect` shows, the main one first, with every stack ended at the frame to blame.
fn describe(profile: &Profile, blame: &Blame<'_>, is_churn: bool, heap: Heap) -> (Vec<Series>, Option<History>) {
    // A runtime's sampler counts what is freed only when it is asked to.
    let has_churn = is_churn || (heap.source != HeapSource::Snapshots && !heap.allocated.is_empty());
    let mut series = if has_churn { history::churn_series(&heap) } else { Vec::new() };
    series.extend(is_churn.then(|| history::peak_and_end_series(&heap)).into_iter().flatten());
    series.iter_mut().flat_map(|it| &mut it.samples).for_each(|sample| sample.node = blame.allocation(sample.node));
    let history = (!is_churn).then(|| History::new(profile, heap, blame));
    series.splice(..0, history.iter().flat_map(|history| history.series(profile)));
    (series, history)
}

fn costliest_site(profile: &Profile, series: &Series) -> Option<(NodeId, u64)> {
    let key = |sample: &Sample| site_key(profile, sample.node);
    let (site, bytes) = series.samples.iter().map(|it| (key(it), it.weight)).collect::<Tally<_>>().largest()?;
    Some((series.samples.iter().find(|it| key(it) == site)?.node, bytes as u64))
}
