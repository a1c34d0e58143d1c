//! The baseline as one side of a comparison, or why it cannot be run again. New must never be compared with new.

use std::collections::BTreeSet;

use super::side::Side;
use super::views::strays::reads_another_version;
use crate::error::{Error, Result};
use crate::experiment::baseline::{TIMINGS, Timings};
use crate::experiment::kept_program::KeptProgram;
use crate::experiment::program::find_program;
use crate::experiment::workload::{SEQUENCE, Workload};
use crate::process::machine::Machine;
use crate::process::plan::Launch;
use crate::spec::Spec;
use crate::store::Store;
use crate::store::record::TreeRecord;
use crate::store::run::Released;

/// In the old side's place: the kept copies of its programs that lie outside the project.
pub const PROGRAMS: &str = "programs";
const REMEDY: &str =
    "The baseline holds no copy of that. Give a git `revision` instead, or restore the old version and take a new one.";

pub fn refuse(problem: String) -> Error {
    Error::argument("baseline", format!("the old version cannot be run again: {problem}"))
}

/// What a baseline left.
pub struct Kept {
    /// As it was given.
    pub workload: Workload,
    pub build: KeptProgram,
    pub tree: Option<TreeRecord>,
    pub timings: Timings,
    pub machine: Machine,
}

impl Kept {
    /// `spec` is the baseline's, with its secrets restored.
    pub fn of(store: &Store, baseline: &Released, spec: &Spec, new: &Workload) -> Result<Self> {
        let (record, given) = (&baseline.record, spec.run.clone());
        let (command, argv) = (record.command.clone().unwrap_or_default(), spec.command.clone().unwrap_or_default());
        let cwd = store.resolve(given.cwd.as_deref().unwrap_or("."));
        let ran = store.resolve(&command.program);
        // What we built ourselves is built again from the command.
        let is_ours = ran.starts_with(&store.root)
            || command.argv.len() != argv.len()
            || command.argv.first().is_some_and(|it| it == SEQUENCE);
        let as_named =
            || find_program(store, "command", &argv, &cwd, given.env.get("PATH")).unwrap_or(cwd.join(&argv[0]));
        let program = if is_ours && !argv.is_empty() { as_named() } else { ran };
        let stdin = command.stdin_file.as_ref().map(|path| store.resolve(path));
        let launch = Launch { program, argv, cwd, env: given.env, stdin };
        let mut workload = Workload { launch, build: given.build, ..new.clone() };
        (workload.expectation.exit, workload.expectation.output) =
            (Some(given.expect_exit.unwrap_or(0)), given.expect_output);
        let timings: Timings = baseline.read_json(TIMINGS)?;
        let build = KeptProgram {
            program: command.program,
            binaries: record.binaries.clone(),
            libraries: timings.libraries.clone(),
            inputs: record.inputs.clone(),
        };
        Ok(Self { workload, build, tree: record.tree.clone(), timings, machine: record.machine.clone() })
    }

    /// An error unless its kept binaries can be run in the project as it is.
    pub fn check_can_do_without_tree(&self, store: &Store, new: &Workload) -> Result<()> {
        let Self { workload, build, .. } = self;
        let is_launched = store.resolve(&build.program) != workload.launch.program;
        let runner = workload.interpreter().filter(|_| workload.is_same_command(new));
        match runner.or(workload.launch.argv.first().filter(|_| is_launched).cloned()) {
            Some(name) => Err(refuse(format!("`{name}` would run whatever is on disk now, on both sides. {REMEDY}"))),
            None => Ok(()),
        }
    }
}

/// `build` has the files that the old side's view does not hold as they were.
pub fn restore_what_was_rebuilt(store: &Store, build: &KeptProgram, old: &mut Side) -> Result<()> {
    check_files(store, build)?;
    let rebuilt = build
        .binaries
        .iter()
        .filter(|binary| !store.is_unchanged(&binary.path, &binary.kept))
        .map(|it| store.resolve(&it.path));
    let rebuilt: Vec<_> = rebuilt.map(|path| path.canonicalize().unwrap_or(path)).collect();
    if !rebuilt.is_empty() {
        build.restore(store, &old.folder(PROGRAMS)?, &mut old.workload.launch)?;
    }
    // Unwatched, it could load one of these by a fixed path.
    let program = store.resolve(&build.program).canonicalize().ok();
    let library = rebuilt.iter().find(|path| Some(*path) != program.as_ref());
    if let Some(path) = old.view.forbidden.iter().chain(library).next().filter(|_| !old.view.sandbox.can_watch) {
        return Err(reads_another_version(store, path));
    }
    old.view.forbidden.extend(rebuilt);
    Ok(())
}

/// An error if the old side, on the baseline's own input, no longer prints what it printed then.
pub fn check_output(timings: &Timings, sha256: &BTreeSet<String>) -> Result<()> {
    // A baseline of very few runs cannot know that its output is stable.
    let is_known = timings.output_is_stable && timings.cases.last().is_some_and(|case| case.runs.len() >= 3);
    if !is_known || sha256.contains(&timings.output_sha256) {
        return Ok(());
    }
    Err(refuse("it no longer prints what it did, so something that it reads has changed. Restore that, take a new baseline, or set `check_output` to false.".into()))
}

/// An error if something that has to be used in place is no longer what the baseline used.
pub fn check_files(store: &Store, build: &KeptProgram) -> Result<()> {
    if let Some(path) = build.rebuilt_child(store) {
        return Err(refuse(format!("{path}, which its command starts, has been rebuilt. {REMEDY}")));
    }
    build
        .edited_input(store)
        .map_or(Ok(()), |path| Err(refuse(format!("{path} has changed. Restore it, or take a new baseline."))))
}
