//! What every profiler provides.

use std::path::Path;

use crate::error::Result;
use crate::model::units::clip;
use crate::process::control::Control;
use crate::process::output_of;
use crate::process::own::own_path;
use crate::store::files::children;

/// `Err` says how the known answer was missed, and what to do.
pub type SmokeOutcome = std::result::Result<(), String>;

pub struct Identity<'a> {
    pub name: &'static str,
    /// Changes whenever an earlier smoke test stops being proof: another build, mode or permission.
    pub fingerprint: String,
    /// It may have to run the profiler.
    pub version: Box<dyn Fn() -> String + 'a>,
}

impl<'a> Identity<'a> {
    pub fn new(name: &'static str, fingerprint: String, version: impl Fn() -> String + 'a) -> Self {
        Self { name, fingerprint, version: Box::new(version) }
    }

    pub fn built_in(name: &'static str) -> Self {
        Self::new(name, file_fingerprint(&own_path()), || env!("CARGO_PKG_VERSION").into())
    }
}

pub trait Profiler: Send {
    fn identity(&self) -> Identity<'_>;

    fn name(&self) -> &'static str {
        self.identity().name
    }

    fn version(&self) -> String {
        (self.identity().version)()
    }

    /// Profiles a built-in workload and checks the answer. Files go in `scratch`.
    fn smoke_test(&self, scratch: &Path, control: &Control) -> Result<SmokeOutcome>;

    /// What it can and cannot see on this machine, for `doctor`.
    fn abilities(&self) -> Option<String> {
        None
    }
}

/// A smoke test's outcome, which is `miss` unless its answer `is_right`.
pub fn verdict(is_right: bool, miss: String) -> SmokeOutcome {
    if is_right { Ok(()) } else { Err(miss) }
}

/// In order of name.
pub fn files_starting(folder: &Path, prefix: &str) -> Vec<String> {
    let mut names: Vec<String> = children(folder).filter_map(|entry| entry.file_name().into_string().ok()).collect();
    names.retain(|name| name.starts_with(prefix));
    names.sort();
    names
}

pub fn not_empty(folder: &Path, names: Vec<String>) -> Vec<String> {
    names.into_iter().filter(|name| folder.join(name).metadata().is_ok_and(|file| file.len() > 0)).collect()
}

/// The first line that a program prints when it is asked, from the last `lead` in it.
pub fn version_of(program: &Path, question: &[&str], lead: &str) -> String {
    let said = output_of(std::process::Command::new(program).args(question)).unwrap_or("unknown".into());
    let line = said.lines().next().unwrap_or_default();
    clip(line.rsplit_once(lead).map_or(line, |(_, version)| version), 60)
}

/// Tells one build of a program from the next without running it.
pub fn file_fingerprint(path: &Path) -> String {
    let file = path.metadata().ok().map(|file| (file.len(), file.modified().ok()));
    format!("{} {file:?}", path.display())
}
