//! Runs a profiler's smoke test, and remembers a pass.

use std::path::Path;

use crate::error::{Error, IoContext, Result};
use crate::gate::Smoke;
use crate::process::control::Control;
use crate::process::machine;
use crate::process::sandbox::DENIED;
use crate::profilers::profiler::Profiler;
use crate::store::{Store, files};

pub struct Tested {
    pub status: Smoke,
    pub version: String,
    pub failure: Option<String>,
}

pub fn test(store: &Store, profiler: &dyn Profiler, control: &Control, may_reuse: bool) -> Result<Tested> {
    let user = rustix::process::geteuid().as_raw();
    let key = format!(
        "{} {} {:?} {}",
        profiler.identity().fingerprint,
        machine::boot_id(),
        *DENIED,
        env!("CARGO_PKG_VERSION")
    );
    let folder = store.state_folder()?;
    // The file holds the profiler's version while the pass stands, and nothing after a failure.
    let pass = folder.join(format!("smoke-{}-{user}-{}", profiler.name(), &files::sha256(key.as_bytes())[..16]));
    if let Some(version) = std::fs::read_to_string(&pass).ok().filter(|version| may_reuse && !version.is_empty()) {
        return Ok(Tested { status: Smoke::Cached, version, failure: None });
    }
    let tested = afresh(&folder, profiler, control)?;
    files::write(&pass, if tested.failure.is_none() { tested.version.as_bytes() } else { b"" })?;
    Ok(tested)
}

pub fn afresh(folder: &Path, profiler: &dyn Profiler, control: &Control) -> Result<Tested> {
    control.enter(format!("smoke-testing {}", profiler.name()));
    let scratch = tempfile::Builder::new().prefix("smoke").tempdir_in(folder).doing("create a folder in", folder)?;
    let outcome = profiler.smoke_test(scratch.path(), control)?;
    if outcome.is_err() && files::is_disk_full(folder) {
        return Err(Error::disk_full(folder));
    }
    let failure = outcome.err().map(|cause| format!("{} failed its known-answer test. {cause}", profiler.name()));
    Ok(Tested {
        status: if failure.is_none() { Smoke::Passed } else { Smoke::Failed },
        version: profiler.version(),
        failure,
    })
}
