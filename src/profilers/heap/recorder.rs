//! What a preloaded heap profiler provides.

use std::path::Path;

use crate::error::Result;
use crate::formats::addresses::Finder;
use crate::formats::frames::Frames;
use crate::model::memory::Heap;
use crate::model::notice::Notice;
use crate::process::control::Control;
use crate::process::plan::Plan;
use crate::profilers::heap_smoke;
use crate::profilers::profiler::{Profiler, SmokeOutcome};
use crate::profilers::smoke_workloads::{self, heap};
use crate::store::secrets::Secrets;

/// What one program left in a folder.
pub struct Recording {
    pub pid: u32,
    /// In order of time.
    pub files: Vec<String>,
}

#[derive(Default)]
pub struct Collected {
    pub recordings: Vec<Recording>,
    /// The program of each forked process that was not followed.
    pub unfollowed: Vec<String>,
    /// Of our own library.
    pub fault: Option<Notice>,
}

pub trait HeapRecorder: Profiler {
    fn instrument(&self, plan: &mut Plan, folder: &Path);

    /// After the run: makes its files fit to keep.
    fn collect(&self, folder: &Path, secrets: &Secrets) -> Result<Collected>;

    fn read(&self, folder: &Path, recording: &Recording, finder: &Finder, frames: &mut Frames) -> Result<Heap>;
}

pub fn smoke_test(recorder: &dyn HeapRecorder, scratch: &Path, control: &Control) -> Result<SmokeOutcome> {
    let mut plan = Plan::new(smoke_workloads::launch(heap::NAME), 60.0);
    recorder.instrument(&mut plan, scratch);
    let execution = crate::process::execute_whole(&plan, control)?;
    let Some(recording) = recorder.collect(scratch, &Secrets::default())?.recordings.pop() else {
        return Ok(Err(format!("It wrote nothing, and the program {}. Reinstall it.", execution.describe_exit())));
    };
    let (mut frames, mut finder) = (Frames::default(), Finder::default());
    finder.search.names_only = true;
    let heap = recorder.read(scratch, &recording, &finder, &mut frames)?;
    Ok(heap_smoke::check_heap(&frames.finish(), &heap))
}
