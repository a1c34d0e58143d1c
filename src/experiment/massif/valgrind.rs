//! The heap of a native command, under Massif or DHAT.

use super::conclusion::{Asked, Process};
use crate::error::{Error, Result};
use crate::experiment::setup::Experiment;
use crate::experiment::under_valgrind;
use crate::formats::frames::Frames;
use crate::formats::{dhat, massif, text};
use crate::gate::Observation;
use crate::model::memory::{Heap, HeapSnapshot};
use crate::model::notice::Code;
use crate::process::control::Control;
use crate::profilers::profiler::Profiler;
use crate::profilers::valgrind::memory::{MASSIF_AT_EXIT, MemoryTool, Mode};
use crate::store::Store;
use crate::store::run::Run;

pub struct UnderValgrind {
    pub asked: Asked,
    pub tool: MemoryTool,
}

impl UnderValgrind {
    fn read(&self, run: &Run, capture: &str, pid: u32, frames: &mut Frames) -> Result<Heap> {
        let (path, at_exit) = (run.path(capture), run.path(&format!("{MASSIF_AT_EXIT}{pid}.ms")));
        if matches!(self.tool.mode, Mode::Dhat) {
            return dhat::read(&path, text::open(&path)?, frames);
        }
        let mut heap = massif::read(&path, text::open(&path)?, frames)?;
        if at_exit.exists() {
            // Its first snapshot is the live bytes. It keeps another clock.
            let live = massif::read(&at_exit, text::open(&at_exit)?, frames)?.snapshots.into_iter().next();
            let time = heap.snapshots.last().map_or(0, |last| last.time);
            heap.snapshots.push(HeapSnapshot { time, ..live.unwrap_or_default() });
        }
        Ok(heap)
    }
}

impl Experiment for UnderValgrind {
    fn profiler(&self) -> Option<&dyn Profiler> {
        Some(&self.tool)
    }

    fn measure(&mut self, _: &Store, run: &mut Run, control: &Control) -> Result<()> {
        under_valgrind::measure_memory(self.asked.subject.workload()?, &self.tool, run, control, |_| ())
    }

    fn observe(&mut self, store: &Store, run: &mut Run, observation: &mut Observation) -> Result<()> {
        let logs = under_valgrind::logs(run);
        under_valgrind::check_build(store, run, self.asked.subject.workload()?, observation, &logs)?;
        if !matches!(self.tool.mode, Mode::Massif { pages: true, .. }) {
            under_valgrind::check_intercepted(&logs)?;
        }
        under_valgrind::check_finished(run, &logs)?;
        let (mut frames, mut processes) = (Frames::default(), Vec::new());
        for capture in &run.record.captures {
            let (image, pid) =
                (logs.image_of(capture), capture.split('.').nth(1).and_then(|it| it.parse().ok()).unwrap_or(0));
            if image.is_none_or(|image| !image.is_ignored) {
                let program = image.map(|image| image.path.clone()).unwrap_or_default();
                let read = |frames: &mut Frames| self.read(run, capture, pid, frames);
                let heap = Heap { program, ..under_valgrind::read(run, &logs, capture, &mut frames, read)? };
                processes.push(Process { pid, capture: capture.clone(), heap });
            }
        }
        if let Some([unloaded, other]) = logs.images.iter().find_map(|image| image.overlapping.as_ref()) {
            observation.warnings.push(Code::AmbiguousNames.says(format!(
                "{} was unloaded with dlclose, and {} had the same addresses, so sites in them may be nameless or \
                 confused. Use `profiler: \"heaptrack\"`, or open them with RTLD_NODELETE.",
                store.show(unloaded),
                store.show(other)
            )));
        }
        if processes.is_empty() {
            let message = "Only the wrapper wrote results: your program was killed. It must exit, or end on SIGTERM.";
            return Err(Error::broken(Code::ProfilerFailed, message));
        }
        self.asked.keep_and_conclude(store, run, frames, processes, observation)
    }
}
