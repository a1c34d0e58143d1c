//! heaptrack's library, whose raw output we read ourselves.

use std::fs::{self, File};
use std::path::{Path, PathBuf};

use super::recorder::{self, Collected, Follower, HeapRecorder, Recording};
use crate::error::{Error, IoContext, Result};
use crate::formats::addresses::Finder;
use crate::formats::frames::Frames;
use crate::formats::heaptrack;
use crate::model::memory::Heap;
use crate::process::control::Control;
use crate::process::plan::Plan;
use crate::profilers::packages::Packages;
use crate::profilers::preload::FlushOnTerm;
use crate::profilers::profiler::{Identity, Profiler, SmokeOutcome, file_fingerprint, files_starting, version_of};
use crate::store::files;
use crate::store::secrets::Secrets;

pub const NAME: &str = "heaptrack";
const PACKAGES: Packages = Packages { debian: NAME, ubuntu: NAME, others: NAME };
const PREFIX: &str = "heaptrack.";

pub struct Heaptrack {
    script: PathBuf,
    library: PathBuf,
    follower: Follower,
    flush: FlushOnTerm,
}

impl Heaptrack {
    pub fn locate() -> Result<Self> {
        let script = PACKAGES.find(NAME)?.canonicalize().unwrap_or_default();
        let multiarch = format!("lib/{}-linux-gnu", std::env::consts::ARCH);
        let prefix = script.ancestors().nth(2).unwrap_or(Path::new("/usr"));
        let places = ["lib", "lib64", &multiarch].map(|lib| prefix.join(lib).join("heaptrack/libheaptrack_preload.so"));
        let library = places.into_iter().find(|library| library.exists()).ok_or_else(|| {
            let remedy = format!("Reinstall it: `{}`.", PACKAGES.install_command());
            Error::unavailable(format!("{} has no libheaptrack_preload.so beside it.", script.display()), remedy)
        })?;
        Ok(Self { script, library, follower: Follower::new()?, flush: FlushOnTerm::new()? })
    }
}

impl HeapRecorder for Heaptrack {
    fn instrument(&self, plan: &mut Plan, folder: &Path) {
        let launch = &mut plan.launch;
        // Ahead of an allocator that the user preloads.
        launch.search_first("LD_PRELOAD", std::slice::from_ref(&self.library));
        self.follower.add(launch, folder, PREFIX);
        launch.env.insert("DUMP_HEAPTRACK_OUTPUT".into(), format!("{}$$", folder.join(PREFIX).display()));
        self.flush.add(plan);
    }

    fn collect(&self, folder: &Path, secrets: &Secrets) -> Result<Collected> {
        let mut collected = self.follower.collect(folder, PREFIX)?;
        for name in files_starting(folder, PREFIX) {
            let (path, packed) = (folder.join(&name), format!("{name}.zst"));
            if path.metadata().is_ok_and(|file| file.len() > 0) {
                // It quotes the command line.
                secrets.certain().mask_file(&path).doing("write", &path)?;
                files::write_with(&folder.join(&packed), false, |out| {
                    zstd::stream::copy_encode(File::open(&path)?, out, 1)
                })?;
                let pid = name.split('.').nth(1).and_then(|pid| pid.parse().ok()).unwrap_or(0);
                collected.recordings.push(Recording { pid, files: vec![packed] });
            }
            fs::remove_file(&path).doing("remove", &path)?;
        }
        Ok(collected)
    }

    fn read(&self, folder: &Path, recording: &Recording, finder: &Finder, frames: &mut Frames) -> Result<Heap> {
        heaptrack::read(&folder.join(&recording.files[0]), finder, true, frames)
    }
}

impl Profiler for Heaptrack {
    fn identity(&self) -> Identity<'_> {
        Identity::new(NAME, file_fingerprint(&self.library), || version_of(&self.script, &["--version"], "heaptrack "))
    }

    fn smoke_test(&self, scratch: &Path, control: &Control) -> Result<SmokeOutcome> {
        recorder::smoke_test(self, scratch, control)
    }
}
