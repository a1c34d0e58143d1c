//! Where our own builds go, so that the user's build cache is left alone, and what they may write.

use std::path::{Path, PathBuf};

use crate::error::{Error, Result};
use crate::gate::workload_checks::shell_hint;
use crate::model::execution::Ending;
use crate::model::units::{clip, command_line};
use crate::process::control::Control;
use crate::process::guard::settings::Guard;
use crate::process::plan::Plan;
use crate::store::run::Run;
use crate::store::{BUILDS, Store, files, tree};

/// The output of the last build that failed.
pub const LOG: &str = "build.txt";
const SHOWN_LINES: usize = 15;

pub struct Site {
    pub folder: PathBuf,
    /// Of the tree that is built.
    pub root: PathBuf,
    pub guard: Option<Guard>,
}

impl Site {
    /// For the project as it lies.
    pub fn in_place(store: &Store, cwd: &Path) -> Result<Self> {
        Ok(Self { folder: store.state_folder()?.join(BUILDS), root: tree::root_for(store, cwd), guard: None })
    }

    pub fn guarded(&self, plan: Plan) -> Plan {
        Plan { guard: self.guard.clone(), ..plan }
    }

    /// Runs one build command, and says why it failed.
    pub fn build(&self, run: &Run, plan: Plan, control: &Control) -> Result<()> {
        let folder = files::private_folder()?;
        let plan = Plan { output_folder: Some(folder.path().into()), ..self.guarded(plan) };
        let execution = crate::process::execute_whole(&plan, control)?;
        if execution.ending == Ending::Exited && execution.exit_code == Some(0) {
            return Ok(());
        }
        let read = |name| crate::process::machine::text(folder.path().join(name));
        let log = run.secrets.mask(&(read("stdout.txt") + &read("stderr.txt")));
        run.write(LOG, log.as_bytes())?;
        let how = match execution.ending {
            Ending::TimedOut => "was still running at `timeout_s`".into(),
            _ => execution.describe_exit(),
        };
        let hint = shell_hint(&plan.launch.argv).map(|hint| hint + " ").unwrap_or_default();
        let how =
            format!("`{}` {how}. {hint}Its last lines:\n{}", command_line(&plan.launch.argv[..1]), last_lines(&log));
        Err(Error::BuildFailed { side: None, how })
    }
}

/// With the first error ahead of them, as the later ones often follow from it.
fn last_lines(log: &str) -> String {
    let lines: Vec<&str> = log.lines().filter(|line| !line.trim().is_empty()).collect();
    let (earlier, last) = lines.split_at(lines.len().saturating_sub(SHOWN_LINES));
    let is_error =
        |line: &&str| line.starts_with("error") || line.contains(": error") || line.contains(": fatal error");
    let first = earlier.iter().position(is_error).map(|at| &earlier[at..earlier.len().min(at + 2)]);
    let shown = first.into_iter().flat_map(|lines| lines.iter().chain(&["..."])).chain(last);
    shown.map(|line| clip(line, 160)).collect::<Vec<_>>().join("\n")
}
