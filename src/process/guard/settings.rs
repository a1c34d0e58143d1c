//! What a guard is asked to do.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::accesses::Accesses;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Barrier {
    /// A mount namespace, in which the project's own path leads to the copy.
    Mounts,
    /// The project stays where it is, and cannot be written.
    Landlock,
    /// The same, on macOS.
    Seatbelt,
}

impl Barrier {
    pub fn name(self) -> &'static str {
        match self {
            Self::Mounts => "A mount namespace",
            Self::Landlock => "Landlock with seccomp",
            Self::Seatbelt => "The sandbox of macOS",
        }
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Watch {
    Nothing,
    /// Notes what is opened, changed and connected to. That takes microseconds a call, so it is for untimed runs.
    Accesses,
    /// Also refuses to write beyond the run's own folder or to connect, except as in these earlier accesses.
    Confined(Accesses),
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Guard {
    pub barrier: Barrier,
    /// The files and folders that must not change. No path holds a link, and none lies within another.
    pub protected: Vec<PathBuf>,
    pub project: PathBuf,
    /// The run's own folder, which holds the next two.
    pub own: PathBuf,
    pub copy: PathBuf,
    /// A link to the project, alone in its folder. It leads there even where the copy covers the project's path.
    pub original: PathBuf,
    pub watch: Watch,
    /// Each supervisor that watches adds its [`Accesses`] to this file.
    pub log: PathBuf,
}

impl Guard {
    pub(super) fn protects(&self, path: &Path) -> bool {
        self.protected.iter().any(|it| path.starts_with(it))
    }
}
