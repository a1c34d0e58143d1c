//! Our library that is preloaded beside a heap profiler's. See `follow.c`.

use std::fs;
use std::path::{Path, PathBuf};

use super::recorder::Collected;
use crate::error::{IoContext, Result};
use crate::process::plan::Launch;
use crate::profilers::preload;
use crate::profilers::profiler::files_starting;
use crate::runtimes::hooks::Hooks;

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
        preload::add(launch, &self.library);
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
