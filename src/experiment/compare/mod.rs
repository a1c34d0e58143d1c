//! Sets an old version, a baseline's or a commit's, against the present one.

mod answers;
mod bisect;
mod cache_notes;
mod caches;
mod changed;
mod checks;
mod comparison;
mod differences;
pub mod edits;
mod figures;
mod loads;
mod old_build;
mod origin;
pub mod outcome;
mod pairs;
mod profiling;
mod proof;
mod reader;
mod requests;
mod sameness;
mod shared_state;
mod side;
#[cfg(test)]
mod tests;
mod together;
mod views;
mod warm_up;

use super::setup::{Setup, Subject};
use super::workload::{Workload, side_command};
use crate::error::{Error, Result};
use crate::profilers::valgrind::counting::Counter;
use crate::spec::timing::Compare;
use crate::spec::{Spec, Task};
use crate::store::git::Repository;
use crate::store::record::Method;
use crate::store::run::Run;
use crate::store::secrets::Secrets;
use crate::store::{Store, replay};
use old_build::Kept;
use origin::Origin;
use proof::Proof;
use reader::Reader;

fn find_baseline(store: &Store, name: &str) -> Result<Run> {
    let found = store.find_run_where("baseline", name, |run| matches!(run.spec.task, Task::Baseline(_)))?;
    if !matches!(found.spec.task, Task::Baseline(_)) {
        let problem = format!("that is a {} run. Call `baseline` on the old build first.", found.record.tool());
        return Err(Error::argument("baseline", problem));
    }
    Ok(found)
}

pub fn name_baseline(store: &Store, task: &mut Compare) -> Result<()> {
    let (field, problem) = match (task.baseline.is_empty(), &task.revision) {
        (true, Some(_)) => return Ok(()),
        (true, None) => {
            ("baseline", "it is required: a baseline's run id or name. Or give a git `revision`, with `command`.")
        }
        (false, Some(_)) => ("revision", "it takes the place of `baseline`. Give one of the two."),
        (false, None) if task.bisect => {
            ("bisect", "it searches from a git `revision`. Give one instead of `baseline`.")
        }
        (false, None) => return find_baseline(store, &task.baseline).map(|found| task.baseline = found.id().into()),
    };
    Err(Error::argument(field, problem))
}

pub fn set_up(store: &Store, spec: &Spec, task: &Compare) -> Result<Setup> {
    let (mut prepare, mut secrets) = (task.prepare.clone(), Secrets::default());
    let (origin, new, default_name) = if let Some(revision) = &task.revision {
        let command = spec
            .command
            .as_deref()
            .ok_or_else(|| Error::argument("command", "`revision` needs the command to time."))?;
        let new = Workload::new(store, command, &spec.run)?;
        let repository = Repository::around(&new.launch.cwd.canonicalize().unwrap_or(new.launch.cwd.clone()))?;
        let (commit, name) = (repository.commit(revision)?, new.default_name());
        (Origin::Revision(repository, commit), new, name)
    } else {
        let found = find_baseline(store, &task.baseline)?;
        let baseline = found.require_released("baseline")?;
        let old = replay::restore(&baseline.record, spec, store.secrets())?;
        let old_command = old.command.as_deref().unwrap_or_default();
        let new = Workload::new(store, spec.command.as_deref().unwrap_or(old_command), &spec.run.or(&old.run))?;
        if !task.inputs.is_empty() && new.launch.argv.get(1..) != old_command.get(1..) {
            return Err(Error::argument(
                "inputs",
                "they replace the arguments on both sides, and the two commands differ in those. Take a baseline for each input.",
            ));
        }
        prepare = prepare.or(if let Task::Baseline(old) = &old.task { old.prepare.clone() } else { None });
        secrets = Secrets::in_arguments(&old.write().arguments);
        (Origin::Baseline(Kept::of(store, &baseline, &old, &new)?.into()), new, baseline.record.name.clone())
    };
    let reader = Reader::asked(task)?;
    if new.duration_s.is_some() && reader.is_none() {
        return Err(Error::argument(
            "duration_s",
            "runs with a planned end all take the same time. Compare a fixed amount of work, or give a `pattern`.",
        ));
    }
    let proof = Proof {
        prepare: side_command(store, "prepare", prepare.as_deref(), &new)?,
        check: side_command(store, "check", task.check.as_deref(), &new)?,
        counter: task.instructions.then(|| Counter::callgrind(false)).transpose()?,
        task: task.clone(),
        new: new.clone(),
        origin,
        reader,
        concluded: None,
    };
    let mut workload = new;
    workload.secrets.merge(secrets);
    // A candidate that fails is a verdict, and no stop.
    (workload.expectation.exit, workload.expectation.output) = (None, None);
    Ok(Setup { default_name, ..Setup::new(Method::Timing, Subject::Command(workload.into()), proof)? })
}
