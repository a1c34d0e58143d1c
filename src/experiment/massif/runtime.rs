//! The heap of a Python, Node, Java or Go command.

use super::conclusion::Asked;
use crate::analysis::costs::lines::OwnCode;
use crate::analysis::heap::history;
use crate::error::{Error, Result};
use crate::experiment::setup::Experiment;
use crate::experiment::{keeping, recording};
use crate::formats::frames::Frames;
use crate::gate::Observation;
use crate::model::language::{Language, RuntimeUse};
use crate::model::memory::Heap;
use crate::model::notice::Code;
use crate::model::profile::Profile;
use crate::process::control::Control;
use crate::process::plan::Launch;
use crate::profilers::managed::heap::HeapSampler;
use crate::profilers::managed::known_answers::{KnownAnswer, Measure};
use crate::profilers::profiler::{Identity, Profiler, SmokeOutcome};
use crate::runtimes::expected;
use crate::spec::memory::Massif;
use crate::store::Store;
use crate::store::run::Run;

/// `None` for a profiler of native code.
pub fn choose(task: &Massif, launch: &Launch) -> Option<Language> {
    match task.profiler.as_deref() {
        None | Some("auto") if !task.stacks && !task.pages => expected::language_behind_wrappers(launch),
        name => Language::ALL.into_iter().find(|it| Some(it.profiler()) == name),
    }
}

pub struct SampledHeap {
    asked: Asked,
    sampler: HeapSampler,
    /// `None` where only the program itself has the runtime.
    test: Option<KnownAnswer>,
}

impl SampledHeap {
    pub fn new(language: Language, asked: Asked) -> Result<Self> {
        let own = RuntimeUse { language, program: asked.subject.workload()?.launch.program.clone() };
        let test = KnownAnswer::of(&own, Measure::Heap).or_else(|| KnownAnswer::on_path(language, Measure::Heap).ok());
        let sampler =
            HeapSampler::new(language, asked.estimate.as_ref().map_or(0.0, |it| it.peak_bytes), asked.is_churn)?;
        Ok(Self { asked, sampler, test })
    }
}

impl Profiler for SampledHeap {
    fn identity(&self) -> Identity<'_> {
        let untested = || Identity::new(self.sampler.language.profiler(), String::new(), || "unknown".into());
        self.test.as_ref().map_or_else(untested, KnownAnswer::identity)
    }

    fn smoke_test(&self, scratch: &std::path::Path, control: &Control) -> Result<SmokeOutcome> {
        let missing = || {
            Ok(Err(format!(
                "The test needs {} on PATH. Install it, or add its folder to the server's PATH.",
                self.sampler.language.runtime()
            )))
        };
        self.test.as_ref().map_or_else(missing, |test| test.smoke_test(scratch, control))
    }
}

/// A launcher such as npm or Maven has a heap too, and none of it is the user's.
fn of_the_user(mut heaps: Vec<Heap>, profile: &Profile, is_own: &[bool]) -> Vec<Heap> {
    let own = OwnCode::new(profile, is_own);
    let has_own = |heap: &Heap| {
        let held = heap.snapshots.iter().flat_map(|it| it.holders.iter().flatten()).map(|it| it.0);
        held.chain(heap.allocated.iter().map(|it| it.0))
            .any(|stack| own.on_stack(stack, profile[stack].location).is_some())
    };
    if heaps.iter().any(has_own) {
        heaps.retain(has_own);
    }
    heaps
}

impl Experiment for SampledHeap {
    fn profiler(&self) -> Option<&dyn Profiler> {
        Some(self)
    }

    fn measure(&mut self, _: &Store, run: &mut Run, control: &Control) -> Result<()> {
        let mut plan = self.asked.subject.workload()?.plan(&run.folder);
        self.sampler.instrument(&mut plan)?;
        let executed = recording::execute_instrumented(run, &plan, control);
        run.record.captures = self.sampler.collect(&run.folder)?;
        executed
    }

    fn observe(&mut self, store: &Store, run: &mut Run, observation: &mut Observation) -> Result<()> {
        let (mut frames, language) = (Frames::default(), self.sampler.language);
        let heaps = self.sampler.read(&run.folder, &mut frames.builder)?;
        observation.warnings.extend(self.sampler.hooks.take_faults());
        if heaps.is_empty() {
            let cause = format!(
                "No {} process gave samples of its heap. {} If the command runs something else, set `profiler` to that runtime or to valgrind.",
                language.runtime(),
                language.known_versions()
            );
            return Err(Error::broken(Code::NothingIntercepted, observation.after_first_stop(&cause)));
        }
        let profile = frames.finish();
        let is_own = keeping::keep_sources(store, run, &profile, &self.asked.sources, observation)?.is_own;
        let heap = history::together(of_the_user(heaps, &profile, &is_own));
        let keepers = super::keepers::of_growth(store, &self.sampler.hooks.folder, &heap, &profile, &is_own);
        let heap = Heap { keepers, ..heap };
        self.asked.conclude(run, profile, &is_own, vec![heap.into()], observation)
    }
}
