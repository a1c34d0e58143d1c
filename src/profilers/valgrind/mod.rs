//! Valgrind: what its tools share.

pub mod counting;
mod files;
pub mod images;
mod logs;
pub mod memory;
pub mod stack;

use std::path::{Path, PathBuf};

use super::packages::Packages;
use super::profiler::{Identity, file_fingerprint, version_of};
use super::smoke_workloads;
use crate::error::Result;
use crate::model::execution::Execution;
use crate::process;
use crate::process::control::Control;
use crate::process::plan::{Launch, Plan};

pub use files::{outputs, watching};
pub use logs::Logs;

const PACKAGES: Packages = Packages { debian: "valgrind", ubuntu: "valgrind", others: "valgrind" };

pub const TIME_NOTE: &str =
    "Valgrind runs the program many times slower and one thread at a time, so its times are not real times.";

#[derive(Clone)]
pub struct Valgrind {
    path: PathBuf,
}

/// A name for `--…-file=`, in which `%p` is the process id.
fn output_pattern(folder: &Path, name: &str) -> String {
    format!("{}/{name}", folder.to_string_lossy().replace('%', "%%"))
}

impl Valgrind {
    pub fn locate() -> Result<Self> {
        Ok(Self { path: PACKAGES.find("valgrind")? })
    }

    fn identity(&self, tool: &'static str, simulates: bool) -> Identity<'_> {
        let fingerprint = format!("{} {simulates}", file_fingerprint(&self.path));
        Identity::new(tool, fingerprint, || version_of(&self.path, &["--version"], "valgrind-"))
    }

    /// `plan`, under Valgrind, with its messages in `folder`.
    fn wrap(&self, mut plan: Plan, folder: &Path, flags: Vec<String>) -> Plan {
        // Without the first, a ~/.valgrindrc could hide errors; without the second, so could a wrapper script.
        let fixed = ["--command-line-only=yes", "--trace-children=yes", "--vgdb=no"].map(str::to_owned);
        let mut argv: Vec<String> =
            [self.path.to_string_lossy().into_owned()].into_iter().chain(fixed).chain(flags).collect();
        argv.extend(stack::flags(&plan.launch));
        let writes_xml = argv.iter().any(|flag| flag == "--xml=yes");
        let log =
            if writes_xml { files::SHARED_LOG.into() } else { format!("{}%p.log{}", files::LOG_PREFIX, files::FRESH) };
        argv.push(format!("--log-file={}", output_pattern(folder, &log)));
        argv.push(plan.launch.program.to_string_lossy().into());
        argv.extend(plan.launch.argv.drain(1..));
        plan.launch = Launch { program: self.path.clone(), argv, ..plan.launch };
        // Writing a leak report or a large profile takes a while.
        Plan { grace_s: 60.0, ..plan }
    }
}

/// Runs one of our own workloads under the plan that `wrap` makes. `Err` says why Valgrind did not get through it.
fn run_smoke_workload(
    workload: &str,
    scratch: &Path,
    control: &Control,
    wrap: impl FnOnce(Plan) -> Plan,
) -> Result<std::result::Result<Execution, String>> {
    let plan = wrap(Plan::new(smoke_workloads::launch(workload), 120.0));
    let execution = watching(scratch, |_| (), || process::execute_whole(&plan, control))?;
    Ok(match Logs::read(scratch, &execution).trouble {
        _ if execution.exit_code == Some(0) => Ok(execution),
        Some(trouble) => Err(trouble),
        None => Err(format!("It {}. Reinstall it: `{}`.", execution.describe_exit(), PACKAGES.install_command())),
    })
}
