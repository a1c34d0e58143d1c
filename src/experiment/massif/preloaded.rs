//! The heap of a native command, under heaptrack or gperftools.

use super::conclusion::{Asked, Process};
use crate::binary::allocator::{Hook, why_unseen};
use crate::error::{Error, Result};
use crate::experiment::setup::Experiment;
use crate::experiment::{recording, under_valgrind};
use crate::formats::frames::Frames;
use crate::gate::Observation;
use crate::model::notice::Code;
use crate::model::ownership::{LAUNCHERS, SHELLS, is_foreign};
use crate::process::control::Control;
use crate::profilers::heap::gperftools::{self, HeapProfiler};
use crate::profilers::heap::heaptrack::{self, Heaptrack};
use crate::profilers::heap::recorder::{Collected, HeapRecorder};
use crate::profilers::profiler::Profiler;
use crate::spec::memory::Massif;
use crate::store::Store;
use crate::store::run::Run;

pub const ONLY_VALGRINDS: &str = "`stacks` and `pages` belong to Valgrind. Leave them out.";

pub fn choose(task: &Massif) -> Result<Option<Box<dyn HeapRecorder>>> {
    let estimated_peak = task.estimate.as_ref().map_or(0.0, |estimate| estimate.peak_bytes);
    Ok(Some(match task.profiler.as_deref() {
        Some(heaptrack::NAME | gperftools::NAME) if task.stacks || task.pages => {
            return Err(Error::argument("profiler", ONLY_VALGRINDS));
        }
        Some(heaptrack::NAME) => Box::new(Heaptrack::locate()?),
        Some(gperftools::NAME) => Box::new(HeapProfiler::locate(estimated_peak)?),
        _ => return Ok(None),
    }))
}

pub struct Preloaded {
    pub asked: Asked,
    pub recorder: Box<dyn HeapRecorder>,
    pub collected: Collected,
}

/// Shells count only if nothing else ran, and system programs only if none of the user's did.
fn rank(program: &str) -> u8 {
    let is_wrapper = program.rsplit('/').next().is_some_and(|name| SHELLS.contains(&name) || LAUNCHERS.contains(&name));
    if is_foreign(program) { u8::from(!is_wrapper) } else { 2 }
}

impl Experiment for Preloaded {
    fn profiler(&self) -> Option<&dyn Profiler> {
        Some(&*self.recorder)
    }

    fn measure(&mut self, _: &Store, run: &mut Run, control: &Control) -> Result<()> {
        let mut plan = self.asked.subject.workload()?.plan(&run.folder);
        self.recorder.instrument(&mut plan, &run.folder);
        let executed = recording::execute_instrumented(run, &plan, control);
        self.collected = self.recorder.collect(&run.folder, &run.secrets)?;
        run.record.captures = self.collected.recordings.iter().filter_map(|it| it.files.last().cloned()).collect();
        executed
    }

    fn observe(&mut self, store: &Store, run: &mut Run, observation: &mut Observation) -> Result<()> {
        let (workload, tool) = (self.asked.subject.workload()?, self.recorder.name());
        observation.warnings.extend(self.collected.fault.take());
        under_valgrind::check_build(store, run, workload, observation, &Default::default())?;
        let (mut frames, mut processes) = (Frames::default(), Vec::new());
        for (recording, capture) in self.collected.recordings.iter().zip(run.record.captures.clone()) {
            let heap = self.recorder.read(&run.folder, recording, &self.asked.finder, &mut frames)?;
            processes.push(Process { pid: recording.pid, capture, heap });
        }
        let best = processes.iter().map(|it| rank(&it.heap.program)).max().unwrap_or(0);
        processes.retain(|it| rank(&it.heap.program) == best);
        let first =
            Some(workload.launch.program.to_string_lossy().into_owned()).filter(|_| workload.wrapper().is_none());
        let programs: std::collections::BTreeSet<String> =
            processes.iter().map(|it| it.heap.program.clone()).chain(first).collect();
        let silent = || {
            let remedy = "It must be linked dynamically, use the system allocator, and not be killed at once. Try `profiler: \"valgrind\"`.";
            (processes.is_empty() || (best == 0 && workload.wrapper().is_some()))
                .then(|| format!("{tool} saw no program of yours. {remedy}"))
        };
        if let Some(message) = programs.iter().find_map(|path| why_unseen(path, tool, Hook::Preload)).or_else(silent) {
            return Err(Error::broken(Code::NothingIntercepted, observation.after_first_stop(&message)));
        }
        let forks = self.collected.unfollowed.iter().filter(|program| rank(program) >= best).count();
        observation.warnings.extend((forks > 0).then(|| {
            Code::BlindSpot.says(format!(
                "{tool} cannot follow a fork, so the heaps of {forks} forked process(es) are missing. `profiler: \"valgrind\"` follows them."
            ))
        }));
        self.asked.keep_and_conclude(store, run, frames, processes, observation)
    }
}
