//! One run's folder.

use std::fs::{self, File, TryLockError};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::files;
use super::record::{FORMAT_VERSION, Record, State};
use super::secrets::Secrets;
use crate::error::{Error, IoContext, Result};
use crate::gate::Status;
use crate::gate::released::{self, Judged};
use crate::model::execution::Ending;
use crate::model::notice::Code;
use crate::model::profile::Profile;
use crate::spec::Spec;

pub(super) const RECORD: &str = "run.json";
const PROFILE: &str = "profile.bin";
/// Locked by the server that is making the run. The kernel lets go when that server dies, however it dies.
const ALIVE: &str = ".alive";
const CANCEL: &str = ".cancel";

pub type Released<'a> = released::Released<'a, Run>;

pub struct Run {
    pub folder: PathBuf,
    pub record: Record,
    /// For reading: its secrets are masked. [`super::replay`] gives one that can be run.
    pub spec: Spec,
    /// Their values are known only while the run is being made.
    pub secrets: Secrets,
    /// What was just saved, so that a large one need not be parsed again.
    profile: Option<Arc<Profile>>,
    /// While it is being made: its own lock, and a share of the one that keeps `prune` away.
    _locks: Option<[File; 2]>,
}

fn is_alive(folder: &Path) -> bool {
    File::open(folder.join(ALIVE)).is_ok_and(|lock| matches!(lock.try_lock_shared(), Err(TryLockError::WouldBlock)))
}

fn parse<T: DeserializeOwned>(path: &Path) -> Result<T> {
    serde_json::from_slice(&fs::read(path).doing("read", path)?).map_err(|error| damaged(path, error))
}

fn damaged(path: &Path, cause: impl std::fmt::Display) -> Error {
    Error::format(path, format!("it is damaged ({cause}). Make the run again."))
}

impl Run {
    pub(super) fn begin(folder: PathBuf, record: Record, secrets: Secrets, in_use: File) -> Result<Self> {
        let alive = files::open_lock(&folder.join(ALIVE))?;
        alive.lock().doing("lock", &folder)?;
        let record =
            Record { format_version: FORMAT_VERSION, fermiscope_version: env!("CARGO_PKG_VERSION").into(), ..record };
        let spec = Spec::read(&record.call).map_err(Error::internal)?;
        let mut run = Self { folder, record, spec, secrets, profile: None, _locks: Some([alive, in_use]) };
        run.save()?;
        Ok(run)
    }

    pub fn open(folder: PathBuf) -> Result<Self> {
        // Asked first: a run that ends between the two steps has by then saved its last state.
        let (is_alive, path) = (is_alive(&folder), folder.join(RECORD));
        let saved: serde_json::Value = parse(&path)?;
        if saved["format_version"].as_u64().is_none_or(|version| version > FORMAT_VERSION.into()) {
            return Err(Error::format(&path, "it is not in a format that this release knows. Upgrade fermiscope."));
        }
        let mut record: Record = serde_json::from_value(saved).map_err(|error| damaged(&path, error))?;
        if record.state == State::Running && !is_alive {
            record.state = State::Failed;
            record.error = Some("The server died, or could not write, before the run ended. Run it again.".into());
        }
        let spec = Spec::read(&record.call).map_err(|error| damaged(&path, error))?;
        Ok(Self { folder, record, spec, secrets: Secrets::default(), profile: None, _locks: None })
    }

    pub fn is_alive(&self) -> bool {
        is_alive(&self.folder)
    }

    /// Whether the measurement saw all of the program's work, from its start to its own end.
    pub fn covers_whole_program(&self) -> bool {
        self.record.execution.as_ref().is_some_and(|execution| execution.ending == Ending::Exited)
            && !self.spec.is_delayed()
            && !self.record.warns(Code::Partial)
    }

    pub fn id(&self) -> &str {
        &self.record.run
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.join(name)
    }

    pub fn cancel_file(&self) -> PathBuf {
        self.path(CANCEL)
    }

    /// For files that were written since the run began, or that lie elsewhere than in the project.
    pub fn learn_secrets(&mut self, folder: &Path) {
        self.secrets.merge(Secrets::in_files(folder, []).beside(&self.record.call.arguments.to_string()));
    }

    pub fn save(&mut self) -> Result<()> {
        self.record.mask(&self.secrets);
        self.write_json(RECORD, &self.record)
    }

    pub fn write(&self, name: &str, bytes: &[u8]) -> Result<()> {
        files::write(&self.path(name), bytes)
    }

    pub fn write_json(&self, name: &str, value: &impl Serialize) -> Result<()> {
        self.write(name, &serde_json::to_vec_pretty(value).map_err(Error::internal)?)
    }

    pub fn has_profile(&self) -> bool {
        self.path(PROFILE).exists()
    }

    pub fn save_profile(&mut self, profile: impl Into<Arc<Profile>>) -> Result<Arc<Profile>> {
        let profile = profile.into();
        self.write(PROFILE, &rmp_serde::to_vec(&*profile).map_err(Error::internal)?)?;
        Ok(self.profile.insert(profile).clone())
    }

    pub fn released(&self) -> Option<Released<'_>> {
        released::release(self)
    }

    /// For a tool that reads another run's data. `field` is the argument that named the run.
    pub fn require_released(&self, field: &str) -> Result<Released<'_>> {
        let id = self.id();
        let problem = match (self.record.state, self.status()) {
            (_, Status::Stopped) => {
                format!("the gate stopped run {id}, so its analysis is withheld. Call `resolve_gate` on it first.")
            }
            (State::Running, _) => format!("run {id} is still going. Wait for it with `runs`."),
            _ => format!("run {id} is invalid, failed or cancelled, and has no analysis. Measure again."),
        };
        self.released().ok_or_else(|| Error::argument(field, problem))
    }
}

impl Judged for Run {
    fn status(&self) -> Status {
        if self.record.state == State::Done { self.record.gate.status } else { Status::Pending }
    }
}

/// What a run measured can be loaded only from here.
impl Released<'_> {
    pub fn read_json<T: DeserializeOwned>(&self, name: &str) -> Result<T> {
        parse(&self.path(name))
    }

    pub fn read_json_if_saved<T: DeserializeOwned>(&self, name: &str) -> Result<Option<T>> {
        self.path(name).exists().then(|| self.read_json(name)).transpose()
    }

    pub fn load_profile(&self) -> Result<Arc<Profile>> {
        let path = self.path(PROFILE);
        let profile: Arc<Profile> = match &self.profile {
            Some(profile) => profile.clone(),
            None => {
                let bytes = fs::read(&path).doing("read", &path)?;
                Arc::new(rmp_serde::from_slice(&bytes).map_err(|error| damaged(&path, error))?)
            }
        };
        if profile.is_consistent() { Ok(profile) } else { Err(damaged(&path, "a reference points nowhere")) }
    }
}
