//! One run of a command that is repeated: timed, or traced to see which of the user's programs and libraries it loads.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use crate::error::{Error, IoContext, Result};
use crate::gate::workload_checks::shell_hint;
use crate::model::execution::Execution;
use crate::model::memory::Sanitizer;
use crate::model::ownership::is_foreign;
use crate::model::units::clip;
use crate::process::control::Control;
use crate::process::plan::{LOAD_FOLDER, Launch, Plan};
use crate::process::{self, machine};
use crate::store::files::{children, in_real_folder, is_executable};

#[derive(Default)]
pub struct Programs {
    /// Each as it was asked for, so with the name that the dynamic linker will ask for again.
    pub libraries: BTreeSet<PathBuf>,
    /// Besides the command's own.
    pub executables: BTreeSet<PathBuf>,
    /// Those whose runtime is a library of its own.
    pub sanitizers: BTreeSet<Sanitizer>,
}

/// Where glibc's dynamic linker logs what it loads, in every process.
pub struct LoadLog(tempfile::TempDir);

impl LoadLog {
    pub fn attach(launch: &mut Launch, scratch: &Path) -> Result<Self> {
        let folder = tempfile::tempdir_in(scratch).doing("create a folder in", scratch)?;
        launch.env.insert("LD_DEBUG".into(), "libs".into());
        launch.env.insert("LD_DEBUG_OUTPUT".into(), folder.path().join("ld").to_string_lossy().into());
        Ok(Self(folder))
    }

    /// A static program that a wrapper starts is seen only if the command names it.
    pub fn read(self, launch: &Launch) -> Programs {
        let log: String = children(self.0.path()).map(|entry| machine::text(entry.path())).collect();
        let after = |label: &'static str| log.lines().filter_map(move |line| Some(line.split_once(label)?.1.trim()));
        let users = |name: &str| {
            let path = in_real_folder(&launch.cwd.join(name))?;
            (path.is_file() && !is_foreign(&path.canonicalize().ok()?.to_string_lossy())).then_some(path)
        };
        let named = launch.argv.iter().skip(1).flat_map(|word| word.split([' ', ';', '|', '&', '\n']));
        let is_other_program = |path: &PathBuf| {
            path.canonicalize().ok() != launch.program.canonicalize().ok()
                && path.metadata().is_ok_and(|file| is_executable(&file))
        };
        let executables =
            after("initialize program:").chain(named).filter_map(users).filter(is_other_program).collect();
        let sanitizers = after("calling init:").filter_map(Sanitizer::of_library).collect();
        Programs { libraries: after("calling init:").filter_map(users).collect(), executables, sanitizers }
    }
}

/// An untimed run that shows what the command loads.
pub fn trace(prepare: Option<&Plan>, plan: &Plan, scratch: &Path, control: &Control) -> Result<(Execution, Programs)> {
    let mut traced = Plan { digests_stdout: true, ..plan.clone() };
    let log = LoadLog::attach(&mut traced.launch, scratch)?;
    Ok((trial(prepare, &traced, control)?, log.read(&plan.launch)))
}

pub fn run_preparation(prepare: Option<&Plan>, control: &Control) -> Result<()> {
    control.check()?;
    let Some(prepare) = prepare else { return Ok(()) };
    let prepared = process::execute_whole(prepare, control)?;
    if prepared.exit_code == Some(0) {
        return Ok(());
    }
    let hint = shell_hint(&prepare.launch.argv).map(|hint| hint + " ").unwrap_or_default();
    let (how, said) = (prepared.describe_exit(), clip(&prepared.stderr.tail, 400));
    Err(Error::argument("prepare", format!("it {how}, and must succeed. {hint}{said}")))
}

/// Runs `prepare`, untimed, and then `plan`.
pub fn trial(prepare: Option<&Plan>, plan: &Plan, control: &Control) -> Result<Execution> {
    run_preparation(prepare, control)?;
    process::execute_whole(plan, control)
}

/// What the plan's last run printed as its answer. Of a flood, that is its start and its end.
pub fn stdout_of(plan: &Plan) -> String {
    machine::text(trial_folder(plan).join("stdout.txt"))
}

/// Where the output that is its answer goes.
pub fn trial_folder(plan: &Plan) -> PathBuf {
    plan.output_folder.clone().unwrap_or_default().join(if plan.load.is_some() { LOAD_FOLDER } else { "" })
}
