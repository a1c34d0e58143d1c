//! What is measured: a command, a running process, or an existing file.

use super::import::Import;
use super::workload::Workload;
use crate::binary::catalog::Search;
use crate::error::{Error, Result};
use crate::formats::addresses::Finder;
use crate::spec::{Spec, Task};
use crate::store::sources::SourcePolicy;
use crate::store::{Store, files};

#[derive(Clone)]
pub enum Subject {
    Command(Box<Workload>),
    Process(Box<Workload>),
    File(Import),
}

impl Subject {
    /// `import` is the spec's `file`.
    pub fn of(store: &Store, spec: &Spec, import: Option<Import>) -> Result<Self> {
        let (field, problem) = match (&spec.command, spec.pid, import, &spec.task) {
            (Some(command), None, None, _) => {
                return Ok(Self::Command(Workload::new(store, command, &spec.run)?.into()));
            }
            (None, Some(pid), None, _) => return Ok(Self::Process(Workload::attached(store, pid, &spec.run)?.into())),
            (None, None, Some(_), _) if spec.run.build.is_some() => ("build", "a `file` is not built. Leave it out."),
            (None, None, Some(_), _) if spec.run.load.command.is_some() => {
                ("load", "a `file` is not run. Leave it out.")
            }
            (None, None, Some(import), _) => return Ok(Self::File(import)),
            (.., Task::Latency(_)) => (
                "file",
                "give one of `file`, to read times, and `command` or `pid`, to measure frames or waits for a CPU.",
            ),
            (.., Task::CpuSampler(_) | Task::Counters(_)) => {
                ("command", "give either `command`, to run a program, or `pid`, to attach to a running one.")
            }
            _ => ("command", "give either `command`, to run a program, or `file`, to read existing output."),
        };
        Err(Error::argument(field, problem))
    }

    pub fn workload(&self) -> Result<&Workload> {
        match self {
            Self::Command(workload) | Self::Process(workload) => Ok(workload),
            Self::File(_) => Err(Error::internal("a file was taken for a program")),
        }
    }

    pub fn default_name(&self) -> String {
        match self {
            Self::Command(workload) | Self::Process(workload) => workload.default_name(),
            Self::File(import) => import.default_name(),
        }
    }

    /// `binaries` are the files and folders that the caller has supplied.
    pub fn finder(&self, store: &Store, binaries: &[String]) -> Result<Finder> {
        let supplied: Vec<_> = binaries.iter().map(|path| store.resolve(path)).collect();
        if let Some(missing) = supplied.iter().find(|path| !path.exists()) {
            let problem = format!("{} does not exist. A relative path starts at the project.", missing.display());
            return Err(Error::argument("binaries", problem));
        }
        let cwd = self.workload().map_or(store.resolve("."), |workload| workload.launch.cwd.clone());
        Ok(Finder { search: Search { supplied, kept: Some(store.objects_folder()), names_only: false }, cwd })
    }

    pub fn sources(&self, store: &Store, spec: &Spec) -> Result<SourcePolicy> {
        let cwd = self.workload().ok().map(|workload| &*workload.launch.cwd);
        let mut policy = SourcePolicy::new(store, &spec.options.source_roots, cwd)?;
        if let Self::File(import) = self {
            policy.recorded_at = files::modified(&import.path);
        }
        Ok(policy)
    }
}
