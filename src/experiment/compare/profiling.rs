//! Profiles one run of a side.

use std::path::{Path, PathBuf};

use super::side::Side;
use crate::analysis::changes::functions::{Scope, Shares, Source};
use crate::binary::catalog::Search;
use crate::error::{Error, Result};
use crate::experiment::cpu_sampler::choice::{AUTO, Choice};
use crate::experiment::smoke;
use crate::model::execution::Execution;
use crate::model::text::Text;
use crate::model::waiting::Clock;
use crate::process::control::Control;
use crate::process::plan::Plan;
use crate::profilers::sampler::{Sampler, Sampling};
use crate::store::Store;
use crate::store::sources::SourcePolicy;

pub struct Recorder {
    sampler: Box<dyn Sampler>,
    sampling: Sampling,
}

/// It is read only if it is needed.
pub struct Recording {
    recorder: Recorder,
    folder: PathBuf,
    pub execution: Execution,
}

fn broken(cause: String) -> Error {
    Error::unavailable(cause, "Call `doctor`.")
}

impl Recorder {
    pub fn new(store: &Store, sampling: Sampling, control: &Control) -> Result<Self> {
        let sampling = Sampling { records_operations: true, ..sampling };
        let mut choice = Choice::new(AUTO, sampling.clone())?;
        while let Some(why) = smoke::test(store, &*choice.sampler, control, true)?.failure {
            choice.fall_back(&why).then_some(()).ok_or(broken(why))?;
        }
        Ok(Self { sampler: choice.sampler, sampling })
    }

    /// The capture goes to `folder`.
    pub fn instrument(&self, plan: &Plan, folder: &Path) -> Result<Plan> {
        let mut plan = plan.clone();
        self.sampler.instrument(&mut plan, folder).map(|()| plan)
    }

    pub fn finish(self, folder: PathBuf, execution: Execution, control: &Control) -> Result<Recording> {
        self.sampler.convert(&folder, &execution, control)?;
        self.sampler.take_faults().map_or(Ok(()), |fault| Err(broken(fault.message)))?;
        Ok(Recording { recorder: self, folder, execution })
    }
}

impl Recording {
    /// `iteration` names the function in which a harness runs what it times.
    pub fn add_to(&self, shares: &mut Shares, store: &Store, side: &Side, iteration: Option<&str>) -> Result<()> {
        let (Recorder { sampler, sampling }, paths) = (&self.recorder, &side.view.paths);
        // To the policy, the copy is the project.
        let as_project = store.for_project(&paths.copy);
        let policy = SourcePolicy::new(&as_project, &[], Some(&sampling.launch.cwd))?;
        let search = Search { kept: Some(store.objects_folder()), ..Search::default() };
        let mut profile = sampler.read(&self.folder, &self.execution, &search)?.map_err(broken)?.profile;
        // A program that was built in the project, or that is reached by its path, names the files there.
        profile.files.iter_mut().for_each(|file| *file = paths.in_copy(file.as_ref()).to_string_lossy().into());
        let source = |(path, _): (PathBuf, _)| Source {
            shown: store.show(paths.in_project(&path)),
            text: Text::new(
                std::fs::read(Some(path).filter(|it| it.is_file()).unwrap_or_default()).unwrap_or_default(),
            ),
        };
        let sources: Vec<_> = policy.own_files(&as_project, &profile).into_iter().map(|own| own.map(source)).collect();
        let scope = match iteration {
            Some(name) => Scope::Iterations(name),
            None if sampling.clock == Clock::Wall => Scope::Elapsed(self.execution.usage.wall_s),
            None => Scope::Whole,
        };
        shares.add(&mut profile, &sources, scope);
        Ok(())
    }
}
