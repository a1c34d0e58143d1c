//! gperftools' heap profiler, which comes with tcmalloc in place of the program's own allocator.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use super::recorder::{self, Collected, Follower, HeapRecorder, Recording};
use crate::error::Result;
use crate::formats::addresses::Finder;
use crate::formats::frames::Frames;
use crate::formats::heap_dump;
use crate::model::memory::{Heap, HeapSource};
use crate::process::control::Control;
use crate::process::plan::Plan;
use crate::profilers::gperftools::{find_library, identity_of};
use crate::profilers::profiler::{Identity, Profiler, SmokeOutcome, files_starting};
use crate::store::secrets::Secrets;

pub const NAME: &str = "gperftools";
const PREFIX: &str = "gperftools.";
/// A dump is written whenever the heap has risen by this part of the estimate.
const STEP: f64 = 0.02;
const SMALLEST_STEP: f64 = 16_384.0;

pub struct HeapProfiler {
    library: PathBuf,
    estimated_peak: f64,
    follower: Follower,
}

impl HeapProfiler {
    pub fn locate(estimated_peak: f64) -> Result<Self> {
        Ok(Self { library: find_library("libtcmalloc.so.4")?, estimated_peak, follower: Follower::new()? })
    }
}

impl HeapRecorder for HeapProfiler {
    fn instrument(&self, plan: &mut Plan, folder: &Path) {
        let rise = (STEP * self.estimated_peak).max(SMALLEST_STEP) as u64;
        // The first is initialised last, and only then starts the profiler.
        plan.launch.search_first("LD_PRELOAD", &[self.follower.library.clone(), self.library.clone()]);
        self.follower.add(&mut plan.launch, folder, PREFIX);
        let settings = [
            ("HEAP_PROFILE_INUSE_INTERVAL", rise.to_string()),
            // These show a heap that has stopped rising.
            ("HEAP_PROFILE_ALLOCATION_INTERVAL", (50 * rise).max(64 << 20).to_string()),
            ("HEAP_PROFILE_TIME_INTERVAL", "1".into()),
        ];
        plan.launch.env.extend(settings.map(|(name, value)| (name.into(), value)));
    }

    /// Each is named `gperftools.PID.START.NUMBER.heap`.
    fn collect(&self, folder: &Path, _: &Secrets) -> Result<Collected> {
        let followed = self.follower.collect(folder, PREFIX)?;
        let mut by_process: BTreeMap<_, BTreeMap<u64, String>> = BTreeMap::new();
        for name in files_starting(folder, PREFIX) {
            let mut parts = name[PREFIX.len()..].split('.').map(|it| it.parse().unwrap_or(0));
            let [pid, start, number] = std::array::from_fn(|_| parts.next().unwrap_or(0));
            by_process.entry((start, pid as u32)).or_default().insert(number, name);
        }
        let recording =
            |((_, pid), files): (_, BTreeMap<_, _>)| Recording { pid, files: files.into_values().collect() };
        Ok(Collected { recordings: by_process.into_iter().map(recording).collect(), ..followed })
    }

    fn read(&self, folder: &Path, recording: &Recording, finder: &Finder, frames: &mut Frames) -> Result<Heap> {
        let paths: Vec<PathBuf> = recording.files.iter().map(|name| folder.join(name)).collect();
        Ok(Heap { source: HeapSource::Gperftools, ..heap_dump::read(&paths, finder, frames)? })
    }
}

impl Profiler for HeapProfiler {
    fn identity(&self) -> Identity<'_> {
        identity_of("gperftools-heap", &self.library)
    }

    fn smoke_test(&self, scratch: &Path, control: &Control) -> Result<SmokeOutcome> {
        recorder::smoke_test(&Self::locate(0.0)?, scratch, control)
    }
}
