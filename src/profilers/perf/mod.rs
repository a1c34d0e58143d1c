//! Linux perf.

mod permissions;
pub mod runner;
pub mod sampler;
mod short_lived;
pub mod stat;

use std::path::{Path, PathBuf};
use std::process::Command;

use super::packages::Packages;
use super::profiler::{Identity, file_fingerprint, files_starting, version_of};
use crate::error::{Error, Result};
use crate::model::units::clip;
use crate::process::machine::read;
use crate::process::output_of;
use crate::process::sandbox::DENIED;

const PACKAGES: Packages = Packages { debian: "linux-perf", ubuntu: "linux-tools-generic", others: "perf" };

#[derive(Clone)]
pub struct Perf {
    path: PathBuf,
    pub sees_kernel: bool,
}

impl Perf {
    pub fn locate() -> Result<Self> {
        if DENIED.perf {
            let remedy = "In Docker, `--cap-add PERFMON` allows it.";
            return Err(Error::unavailable("A sandbox denies perf_event_open.", remedy));
        }
        let on_path = PACKAGES.find("perf");
        let is_launcher = |path: &PathBuf| {
            path.metadata().is_ok_and(|it| it.len() < 64 << 10) && read(path).contains("/usr/lib/linux-tools")
        };
        let packaged = || of_ubuntu(Path::new("/usr/lib/linux-tools"));
        let path = on_path.as_ref().ok().is_none_or(is_launcher).then(packaged).flatten().map_or(on_path, Ok)?;
        Ok(Self { sees_kernel: permissions::may_sample_kernel(&path), path })
    }

    fn identity(&self, name: &'static str) -> Identity<'_> {
        let fingerprint = format!("{} {} {}", file_fingerprint(&self.path), self.sees_kernel, permissions::paranoia());
        Identity::new(name, fingerprint, || version_of(&self.path, &["--version"], "perf version "))
    }

    /// perf's complaint in a sentence or two, with the remedy.
    pub fn explain(&self, messages: &str) -> String {
        let lines = messages.lines().map(str::trim).take_while(|line| !line.starts_with("Usage:"));
        let said = clip(&lines.filter(|line| !line.is_empty() && *line != "Error:").collect::<Vec<_>>().join(" "), 220);
        let mentions = |signs: &[&str]| signs.iter().any(|sign| messages.contains(sign));
        let remedy = if mentions(&["Permission error mapping pages"]) {
            "Raise the locked-memory limit (`ulimit -l`), or wait for this user's other perf to end.".into()
        } else if mentions(&["paranoid", "ermission", "not permitted", "Access to performance"]) {
            permissions::remedy()
        } else if mentions(&["not found for kernel", "unknown option"]) {
            format!("Install perf 5.12 or newer, for any kernel: `{}`.", PACKAGES.install_command())
        } else {
            "Call `doctor` to see what works here.".into()
        };
        format!("perf failed{}{said} {remedy}", if said.is_empty() { " without a word." } else { ": " })
    }

    fn can_count(&self, events: &str) -> bool {
        let mut command = Command::new(&self.path);
        command.args(["stat", "-x,", "--log-fd", "1", "-e", events, "true"]);
        output_of(&mut command)
            .is_some_and(|counts| counts.lines().any(|line| line.starts_with(|c: char| c.is_ascii_digit())))
    }
}

/// Ubuntu's `perf` only starts the one for the running kernel, for which WSL2, a container or a cloud machine may have
/// no package. That of any other kernel works as well.
fn of_ubuntu(folder: &Path) -> Option<PathBuf> {
    let running = rustix::system::uname().release().to_string_lossy().into_owned();
    let numbers = |name: &str| Vec::from_iter(name.split(['.', '-']).map_while(|part| part.parse::<u32>().ok()));
    let with_perf = files_starting(folder, "").into_iter().filter(|kernel| folder.join(kernel).join("perf").is_file());
    Some(folder.join(with_perf.max_by_key(|kernel| (*kernel == running, numbers(kernel)))?).join("perf"))
}

/// Whether perf refused the event that was asked for.
pub fn rejects_event(messages: &str) -> bool {
    let signs =
        ["event syntax error", "is not supported", "unknown tracepoint", "doesn't support sampling", "Cannot find PMU"];
    signs.iter().any(|sign| messages.contains(sign))
}

#[cfg(test)]
mod tests {
    #[test]
    fn on_ubuntu_the_newest_kernels_perf_stands_in_for_a_missing_one() {
        let folder = tempfile::tempdir().unwrap();
        for file in ["5.15.0-9-generic/perf", "5.15.0-101-generic/perf", "6.8.0-1-generic/turbostat"] {
            std::fs::create_dir_all(folder.path().join(file).parent().unwrap()).unwrap();
            std::fs::write(folder.path().join(file), "").unwrap();
        }
        assert!(super::of_ubuntu(folder.path()).unwrap().ends_with("5.15.0-101-generic/perf"));
    }
}
