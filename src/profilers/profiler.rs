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

pub trait Profiler: Send {
    fn name(&self) -> &'static str;

    /// Changes whenever an earlier smoke test stops being proof: another build, mode or permission.
    /// This and the version default to those of a profiler that is built in.
    fn fingerprint(&self) -> String {
        file_fingerprint(&own_path())
    }

    fn version(&self) -> String {
        env!("CARGO_PKG_VERSION").into()
    }

    /// Profiles a built-in workload and checks the answer. Files go in `scratch`.
    fn smoke_test(&self, scratch: &Path, control: &Control) -> Result<SmokeOutcome>;

    /// What it can and cannot see on this machine, for `doctor`.
    fn abilities(&self) -> Option<String> {
        None
    }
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
