//! What a run was seen to do with files and sockets.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::model::ownership::is_in_hooks;

/// No path holds a link. In a mount namespace, what was reached by the project's path is listed under the copy's.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Accesses {
    /// Opened to be read, or run, before the run wrote it.
    pub read: BTreeSet<PathBuf>,
    /// Opened only to be read, or run, after the run wrote it.
    pub read_back: BTreeSet<PathBuf>,
    /// Created, opened to be written, changed or removed. An attempt counts.
    pub written: BTreeSet<PathBuf>,
    /// The folders that it opened.
    pub listed: BTreeSet<PathBuf>,
    /// The addresses that it connected to.
    pub peers: BTreeSet<String>,
    /// What else another copy of it could meet it over: the addresses that it bound, locks, devices and shared memory.
    pub claimed: BTreeSet<String>,
}

impl Accesses {
    pub fn merge(&mut self, other: Self) {
        self.read.extend(other.read);
        self.read_back.extend(other.read_back);
        self.written.extend(other.written);
        self.listed.extend(other.listed);
        self.peers.extend(other.peers);
        self.claimed.extend(other.claimed);
    }

    pub fn forget_under(&mut self, folder: &Path) {
        self.forget(|path| path.starts_with(folder));
    }

    fn forget(&mut self, test: impl Fn(&Path) -> bool) {
        for paths in [&mut self.read, &mut self.read_back, &mut self.written, &mut self.listed] {
            paths.retain(|path| !test(path));
        }
    }

    /// Empties a guard's log.
    pub fn take(log: &Path) -> Self {
        let (text, mut all) = (std::fs::read(log).unwrap_or_default(), Self::default());
        let _ = std::fs::remove_file(log);
        serde_json::Deserializer::from_slice(&text).into_iter().flatten().for_each(|part| all.merge(part));
        // A first run is also profiled, and what our agents do is not the program's doing.
        all.forget(|path| is_in_hooks(&path.to_string_lossy()));
        all
    }
}
