//! What a preloaded heap profiler provides, and what they all share.

use std::fs;
use std::path::{Path, PathBuf};

use crate::error::{IoContext, Result};
use crate::formats::addresses::Finder;
use crate::formats::frames::Frames;
use crate::model::memory::Heap;
use crate::model::notice::Notice;
use crate::process::control::Control;
use crate::process::plan::{Launch, Plan};
use crate::profilers::heap_smoke;
use crate::profilers::profiler::{Profiler, SmokeOutcome, files_starting};
use crate::profilers::smoke_workloads::{self, heap};
use crate::runtimes::hooks::Hooks;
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

/// Our library that is preloaded beside a heap profiler's. See `follow.c`.
pub struct Follower {
    hooks: Hooks,
    pub library: PathBuf,
}

impl Follower {
    pub fn new() -> Result<Self> {
        let hooks = Hooks::new()?;
        let library =
            hooks.install("libfermiscope-follow.so", include_bytes!(concat!(env!("OUT_DIR"), "/follow.so")))?;
        Ok(Self { hooks, library })
    }

    /// The names of the profiler's files in `folder` start with `prefix`.
    pub fn add(&self, launch: &mut Launch, folder: &Path, prefix: &str) {
        launch.append("LD_PRELOAD", ':', &self.library.to_string_lossy());
        launch.env.insert("FERMISCOPE_HEAP_FILES".into(), folder.join(prefix).to_string_lossy().into());
    }

    /// Removes the marks of forked processes. The recordings are left for the profiler to add.
    pub fn collect(&self, folder: &Path, prefix: &str) -> Result<Collected> {
        let mut collected = Collected { fault: self.hooks.take_faults(), ..Collected::default() };
        for path in files_starting(folder, prefix).into_iter().map(|name| folder.join(name)) {
            if let Ok(program) = path.read_link() {
                collected.unfollowed.push(program.to_string_lossy().into());
                fs::remove_file(&path).doing("remove", &path)?;
            }
        }
        Ok(collected)
    }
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
