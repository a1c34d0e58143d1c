//! Chooses how a heap is measured: by Massif or DHAT, a preloaded profiler or a runtime's sampler, or from a file.

mod conclusion;
mod keepers;
#[cfg(target_os = "linux")]
mod preloaded;
#[cfg(target_os = "linux")]
mod runtime;
mod valgrind;

use std::path::PathBuf;

use super::sanitized;
use super::setup::{Experiment, Setup, Subject};
use crate::error::{Error, Result};
use crate::formats::frames::Frames;
use crate::formats::{Content, Format, Reader};
use crate::gate::Observation;
use crate::model::language::Language;
use crate::model::memory::Heap;
use crate::profilers::valgrind::memory::{MemoryTool, Mode};
use crate::spec::Spec;
use crate::spec::memory::{Massif, ModeChoice};
use crate::store::Store;
use crate::store::record::Method;
use crate::store::run::Run;
use conclusion::Asked;

pub use conclusion::{HISTORY, OVERVIEW, Overview, ProcessSummary};

pub fn profiler_names() -> Vec<&'static str> {
    ["auto", "valgrind", "heaptrack", "gperftools"].into_iter().chain(Language::ALL.map(Language::profiler)).collect()
}

pub fn set_up(store: &Store, spec: &Spec, task: &Massif, subject: Subject) -> Result<Setup> {
    let mode = match (task.mode, task.stacks, task.pages) {
        (Some(ModeChoice::Churn), false, false) => Mode::Dhat,
        (Some(ModeChoice::Churn), ..) => {
            return Err(Error::argument("mode", "`stacks` and `pages` belong to mode `heap`."));
        }
        (_, true, true) => {
            return Err(Error::argument("stacks", "`pages` already includes the stacks. Give one of the two."));
        }
        (_, stacks, pages) => Mode::Massif { stacks, pages },
    };
    let asked = Asked {
        sources: subject.sources(store, spec)?,
        finder: subject.finder(store, &task.binaries)?,
        estimate: task.estimate.clone(),
        is_churn: matches!(mode, Mode::Dhat),
        subject: subject.clone(),
    };
    if let Subject::File(import) = &subject {
        let (path, format) =
            (import.path.clone(), Format::detect(&import.path)?.require(Reader::Massif, &import.path)?);
        return Setup::new(Method::Instrumentation, subject, HeapFile { asked, path, format });
    }
    #[cfg(target_os = "linux")]
    if let Some(language) = runtime::choose(task, &subject.workload()?.launch) {
        crate::spec::refuse_any(&[("profiler", task.stacks || task.pages)], preloaded::ONLY_VALGRINDS)?;
        return Setup::new(Method::Sampling, subject, runtime::SampledHeap::new(language, asked)?);
    }
    #[cfg(not(target_os = "linux"))]
    crate::spec::refuse_any(&[("command", true)], "to record a heap needs Linux. Pass a heap profile as `file`.")?;
    sanitized::refuse(store, subject.workload()?, "a heap profiler")?;
    #[cfg(target_os = "linux")]
    if let Some(recorder) = preloaded::choose(task)? {
        let experiment = preloaded::Preloaded { asked, recorder, collected: Default::default() };
        return Setup::new(Method::Instrumentation, subject, experiment);
    }
    Setup::new(Method::Instrumentation, subject, valgrind::UnderValgrind { asked, tool: MemoryTool::locate(mode)? })
}

/// A heap profile that was recorded elsewhere.
struct HeapFile {
    asked: Asked,
    path: PathBuf,
    format: &'static Format,
}

impl Experiment for HeapFile {
    fn observe(&mut self, store: &Store, run: &mut Run, observation: &mut Observation) -> Result<()> {
        let (path, finder, mut frames) = (&self.path, &self.asked.finder, Frames::default());
        let heap = match self.format.content {
            Content::Heap(_, read) => read(path, finder, &mut frames)?,
            Content::Objects(read) => keepers::as_heap(store, &read(path)?, &mut frames.builder),
            _ => Heap::default(),
        };
        if heap.interval > 0 {
            run.record.method = Method::Sampling;
        }
        self.asked.keep_and_conclude(store, run, frames, vec![heap.into()], observation)
    }
}
