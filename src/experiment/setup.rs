//! What the pipeline is given: a subject, and an experiment that measures it.

use super::import::Import;
use super::workload::Workload;
use crate::binary::catalog::Search;
use crate::error::{Error, Result};
use crate::formats::addresses::Finder;
use crate::gate::Observation;
use crate::process::control::Control;
use crate::profilers::profiler::Profiler;
use crate::spec::{Spec, Task};
use crate::store::record::Method;
use crate::store::run::Run;
use crate::store::sources::SourcePolicy;
use crate::store::{Store, files};

pub trait Experiment: Send {
    /// What measures the command. `None` for an import, which needs no smoke test and no lock.
    fn profiler(&self) -> Option<&dyn Profiler> {
        None
    }

    /// After `observe`: the profilers that turned out to take part too, as that of a runtime which the command started.
    fn profilers_met(&self) -> Vec<Box<dyn Profiler>> {
        Vec::new()
    }

    /// The smoke test failed for this reason. True if another profiler has taken over.
    fn fall_back(&mut self, _why: &str) -> bool {
        false
    }

    /// Runs the command, and leaves the raw capture in the run's folder. A file has been fetched by then.
    fn measure(&mut self, _store: &Store, _run: &mut Run, _control: &Control) -> Result<()> {
        Ok(())
    }

    /// Parses the capture, saves all that the analysis will need, and adds the gate's evidence.
    /// [`Error::Broken`] makes the run invalid.
    fn observe(&mut self, store: &Store, run: &mut Run, observation: &mut Observation) -> Result<()>;

    /// After `observe`, if the command went well: the further runs that what was observed guides.
    fn follow_up(&mut self, _call: &Call, _run: &mut Run, _observation: &mut Observation) -> Result<()> {
        Ok(())
    }
}

/// One call's surroundings.
#[derive(Clone)]
pub struct Call {
    pub store: Store,
    pub control: Control,
    /// False on the command line, where a run ends with the process.
    pub may_leave_running: bool,
}

pub struct Setup {
    pub method: Method,
    pub default_name: String,
    /// `None` for an experiment that makes its own program.
    pub subject: Option<Subject>,
    pub experiment: Box<dyn Experiment>,
}

impl Setup {
    pub fn new(method: Method, subject: Subject, experiment: impl Experiment + 'static) -> Result<Self> {
        let default_name = match &subject {
            Subject::Command(workload) => workload.default_name(),
            Subject::File(import) => import.default_name(),
        };
        Ok(Self { method, default_name, subject: Some(subject), experiment: Box::new(experiment) })
    }

    pub fn workload(&self) -> Option<&Workload> {
        self.subject.as_ref()?.workload().ok()
    }
}

#[derive(Clone)]
pub enum Subject {
    /// Or a running process.
    Command(Box<Workload>),
    File(Import),
}

impl Subject {
    /// `import` is the spec's `file`.
    pub fn of(store: &Store, spec: &Spec, import: Option<Import>) -> Result<Self> {
        let (field, problem) = match (&spec.command, spec.pid, import, &spec.task) {
            (Some(command), None, None, _) => {
                return Ok(Self::Command(Workload::new(store, command, &spec.run)?.into()));
            }
            (None, Some(pid), None, _) => return Ok(Self::Command(Workload::attached(store, pid, &spec.run)?.into())),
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
            Self::Command(workload) => Ok(workload),
            Self::File(_) => Err(Error::internal("a file was taken for a program")),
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
