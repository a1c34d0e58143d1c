//! The outputs folder: runs, kept binaries and sources, and the newest report of each benchmark.

pub mod files;
pub mod git;
pub mod kinds;
mod objects;
pub mod provenance;
pub mod prune;
mod published;
pub mod record;
pub mod replay;
pub mod run;
pub mod scratch;
pub mod secrets;
mod source_index;
pub mod sources;
pub mod tree;

use std::fs::{File, TryLockError};
use std::io::Read;
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use itertools::Itertools;

use crate::error::{Error, IoContext, Result};
use crate::process::control::Control;
use crate::spec::Spec;
use record::Record;
use run::Run;
use secrets::Secrets;

const GITIGNORE: &str = "\
# Written by fermiscope. Commit the reports beside this file; the rest is bulky or belongs to one machine.
/runs/
/objects/
/.state/
/index.html
";

pub const USUAL_ROOT: &str = "tool-outputs";
/// In the state folder: what we have built unasked.
pub const BUILDS: &str = "builds";

#[derive(Clone)]
pub struct Store {
    pub project: PathBuf,
    pub root: PathBuf,
    /// Those in the project's files: all, and the certain ones.
    secrets: Arc<OnceLock<[Secrets; 2]>>,
}

impl Store {
    /// Nothing is created until something is saved.
    pub fn locate(project: Option<&Path>, outputs: Option<&Path>) -> Result<Self> {
        let from_env = |name| std::env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from);
        let project = project.map(Path::to_owned).or_else(|| from_env("CLAUDE_PROJECT_DIR")).unwrap_or(".".into());
        let project = project.canonicalize().doing("open the project", &project)?;
        let outputs = outputs.map(Path::to_owned).or_else(|| from_env("FERMISCOPE_OUTPUTS"));
        let root = project.join(outputs.unwrap_or(USUAL_ROOT.into()));
        Ok(Self { root: root.canonicalize().unwrap_or(root), project, secrets: Arc::default() })
    }

    /// With `project` as the project. It reads the secrets there afresh.
    pub fn for_project(&self, project: &Path) -> Self {
        Self { project: project.into(), root: self.root.clone(), secrets: Arc::default() }
    }

    fn secrets_in_files(&self) -> &[Secrets; 2] {
        self.secrets.get_or_init(|| {
            let all = Secrets::in_files(&self.project, []);
            [all.clone(), all.certain()]
        })
    }

    /// What is masked in all that is shown.
    pub fn secrets(&self) -> &Secrets {
        &self.secrets_in_files()[1]
    }

    /// A path from the caller, who counts from the project.
    pub fn resolve(&self, path: impl AsRef<Path>) -> PathBuf {
        self.project.join(path).components().collect()
    }

    /// A path for the caller.
    pub fn show(&self, path: impl AsRef<Path>) -> String {
        let path = path.as_ref();
        match path.strip_prefix(&self.project) {
            Ok(inside) if inside.as_os_str().is_empty() => ".".into(),
            Ok(inside) => inside.to_string_lossy().into(),
            Err(_) => path.to_string_lossy().into(),
        }
    }

    fn folder(&self, name: &str) -> Result<PathBuf> {
        files::create_root(&self.root)?;
        let ignore = self.root.join(".gitignore");
        if !ignore.exists() {
            // Another server may be first, and in a sticky folder its file cannot be replaced.
            files::write(&ignore, GITIGNORE.as_bytes())
                .or_else(|error| if ignore.exists() { Ok(()) } else { Err(error) })?;
        }
        let folder = self.root.join(name);
        files::create_folder(&folder).doing("create", &folder)?;
        Ok(folder)
    }

    /// Caches, locks and scratch space. Losing them loses no result.
    pub fn state_folder(&self) -> Result<PathBuf> {
        self.folder(".state")
    }

    /// Saves `record` and `spec` under a new id. The run counts as alive for as long as the value that is returned.
    pub fn create_run(&self, mut record: Record, spec: &Spec, mut secrets: Secrets) -> Result<Run> {
        record.call = spec.write();
        secrets.merge(Secrets::in_arguments(&record.call.arguments));
        secrets.merge(self.secrets_in_files()[0].clone());
        let secrets = secrets.beside(&record.call.arguments.to_string());
        record.withheld = Some(secrets.withhold(&mut record.call.arguments));
        let runs = self.folder("runs")?;
        // A lock on the folder itself needs no room on the disk, so `prune` can take it on a full one.
        let in_use = File::open(&runs).doing("open", &runs)?;
        in_use.lock_shared().doing("lock", &runs)?;
        loop {
            let now = jiff::Timestamp::now();
            record.run =
                format!("{}-{:03}{}", now.strftime("%Y%m%d-%H%M%S"), now.subsec_millisecond(), fastrand::lowercase());
            record.started_at = now.strftime("%Y-%m-%dT%H:%M:%SZ").to_string();
            let folder = runs.join(&record.run);
            if files::create_folder(&folder).doing("create", &folder)? {
                return Run::begin(folder, record, secrets, in_use);
            }
        }
    }

    /// Newest first.
    pub fn run_ids(&self) -> Vec<String> {
        let entries = files::children(&self.root.join("runs"));
        let mut ids: Vec<String> = entries.filter_map(|entry| entry.file_name().into_string().ok()).collect();
        ids.sort_unstable_by(|a, b| b.cmp(a));
        ids
    }

    /// Newest first. A folder that cannot be read harms no other.
    pub fn runs(&self) -> impl Iterator<Item = Run> {
        self.run_ids().into_iter().filter_map(|id| Run::open(self.root.join("runs").join(id)).ok())
    }

    /// The run with this id, or the newest with this benchmark name. `field` is the argument that gave it.
    pub fn find_run(&self, field: &str, id_or_name: &str) -> Result<Run> {
        self.find_run_where(field, id_or_name, |_| true)
    }

    /// A name finds only runs that pass `fits`.
    pub fn find_run_where(&self, field: &str, id_or_name: &str, fits: impl Fn(&Run) -> bool) -> Result<Run> {
        let folder = self.root.join("runs").join(id_or_name);
        if !id_or_name.is_empty()
            && id_or_name.chars().all(|c| c.is_ascii_alphanumeric() || c == '-')
            && folder.is_dir()
        {
            return Run::open(folder);
        }
        self.runs().find(|run| run.record.name == id_or_name && fits(run)).ok_or_else(|| {
            let recent =
                self.runs().filter(&fits).take(3).map(|run| format!("{} ({})", run.id(), run.record.name)).join(", ");
            let hint = if recent.is_empty() {
                "There are none yet.".into()
            } else {
                format!("The newest are {recent}; `runs` lists all.")
            };
            Error::argument(
                field,
                format!("no fitting run has the id or name {id_or_name:?} in {}. {hint}", self.show(&self.root)),
            )
        })
    }

    /// Waits until no other run in this folder is measuring. The lock lasts as long as the file stays open.
    pub fn lock_measurement(&self, control: &Control) -> Result<File> {
        let path = self.state_folder()?.join("measuring.lock");
        let lock = files::open_lock(&path)?;
        loop {
            match lock.try_lock() {
                Ok(()) => return Ok(lock),
                Err(TryLockError::WouldBlock) => control.enter("waiting for another measurement to end"),
                Err(TryLockError::Error(error)) => return Err(error).doing("lock", &path),
            }
            control.check()?;
            std::thread::sleep(Duration::from_millis(50));
        }
    }

    fn capture_mark(&self, capture: &Path) -> Option<PathBuf> {
        let mut head = Vec::new();
        let file = File::open(capture).ok()?;
        let size = file.metadata().ok()?.len();
        file.take(256 << 10).read_to_end(&mut head).ok().filter(|&count| count > 0)?;
        Some(self.root.join(".state").join(format!("capture-{size}-{}", &files::sha256(&head)[..24])))
    }

    /// Remembers whose capture this is, so that a copy of it is known too.
    pub fn mark_capture(&self, capture: &Path, run: &Run) -> Result<()> {
        self.state_folder()?;
        self.capture_mark(capture).map_or(Ok(()), |mark| files::write(&mark, run.id().as_bytes()))
    }

    /// The run that recorded this capture, or that last judged it against an estimate.
    pub fn run_of_capture(&self, capture: &Path) -> Option<Run> {
        let capture = capture.canonicalize().ok().filter(|path| path.is_file())?;
        let beside = Run::open(capture.parent()?.into()).ok();
        let beside = beside.filter(|run| {
            capture.file_name().is_some_and(|name| run.record.captures.iter().any(|own| name == own.as_str()))
        });
        beside.or_else(|| self.find_run("file", &std::fs::read_to_string(self.capture_mark(&capture)?).ok()?).ok())
    }
}
