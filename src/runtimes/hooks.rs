//! The folder that our agents are loaded from and write to, however deep in a command's tree of processes they run.

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use super::{java, node};
use crate::error::{IoContext, Result};
use crate::model::notice::{Code, Notice};
use crate::store::scratch::Scratch;

/// The files that agents write.
pub const PREFIXES: [&str; 3] = [node::PREFIX, java::PREFIX, crate::formats::heap_log::PREFIX];

/// Beside perf's capture: the runtimes that were met and the stacks of Python's threads, in the form of `pause.data`.
pub const RUNTIMES_CAPTURE: &str = "runtimes.data";

/// Whether a file of a run only adds a runtime's frames to the native capture.
pub fn is_companion(name: &str) -> bool {
    name == RUNTIMES_CAPTURE || PREFIXES.iter().any(|prefix| name.starts_with(prefix))
}

/// A temporary folder, as the path of a run's own may have characters that the runtimes' options cannot hold.
pub struct Hooks {
    _outer: Scratch,
    pub folder: PathBuf,
}

impl Hooks {
    pub fn new() -> Result<Self> {
        // `ownership` knows our agents by the form of these names.
        let outer = Scratch::new(&std::env::temp_dir(), "scope", 6)?;
        // A process that changes its user must still load the agent. Nobody else can learn the inner folder's name.
        let inner = tempfile::Builder::new()
            .rand_bytes(24)
            .tempdir_in(&outer.path)
            .doing("create a folder in", &outer.path)?
            .keep();
        for (folder, mode) in [(&outer.path, 0o711), (&inner, 0o1777)] {
            fs::set_permissions(folder, Permissions::from_mode(mode)).doing("share", folder)?;
        }
        Ok(Self { _outer: outer, folder: inner })
    }

    /// Puts a library where the run's processes can load it.
    pub fn install(&self, name: &str, library: &[u8]) -> Result<PathBuf> {
        let path = self.folder.join(name);
        fs::write(&path, library).doing("write", &path).map(|()| path)
    }

    /// Takes away the notes that agents have left of their own faults, one a process. See `agent.h`.
    pub fn take_causes(&self) -> Vec<String> {
        let notes = self.folder.read_dir().into_iter().flatten().flatten().map(|entry| entry.path());
        let take = |note: PathBuf| note.read_link().ok().inspect(|_| _ = fs::remove_file(&note));
        notes.filter_map(take).map(|cause| cause.to_string_lossy().into()).collect()
    }

    /// Makes one warning of them.
    pub fn take_faults(&self) -> Option<Notice> {
        let causes = self.take_causes();
        Some(Code::BlindSpot.says(format!(
            "fermiscope's agent failed in {} process(es), so their part of this result may be missing: {}. Measure again, or use another `profiler`.",
            causes.len(),
            causes.iter().min()?
        )))
    }

    /// Moves what the agents wrote into a run's folder.
    pub fn collect(&self, into: &Path) -> Result<()> {
        let _ = fs::remove_file(self.folder.join("ending"));
        for entry in self.folder.read_dir().doing("read", &self.folder)?.flatten() {
            let name = entry.file_name();
            if is_companion(&name.to_string_lossy()) && entry.file_type().is_ok_and(|it| it.is_file()) {
                fs::copy(entry.path(), into.join(&name))
                    .and_then(|_| fs::remove_file(entry.path()))
                    .doing("write", &into.join(name))?;
            }
        }
        Ok(())
    }
}
