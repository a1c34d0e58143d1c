//! The only code that deletes anything saved.

use std::collections::{HashMap, HashSet};
use std::fs::{self, File, TryLockError};
use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::time::Duration;

use walkdir::WalkDir;

use super::record::State;
use super::run::{RECORD, Run};
use super::{Store, files};
use crate::error::{Error, IoContext, Result};
use crate::gate::Status;

const IN_PROGRESS: &str = "a run is in progress";

pub struct Policy {
    /// How many of the newest runs of each tool and benchmark stay.
    pub keep: usize,
    /// Younger runs stay too.
    pub older_than: Duration,
    pub dry_run: bool,
}

#[derive(Default)]
pub struct Pruned {
    pub runs: Vec<String>,
    pub objects: usize,
    pub bytes: u64,
    /// What the runs and objects that stay take.
    pub remaining_bytes: u64,
    /// Runs that this release cannot open. They stay, with the objects that they name.
    pub unreadable: Vec<String>,
    /// Why no object was deleted.
    pub objects_held: Option<&'static str>,
}

fn size(path: &Path) -> u64 {
    let all = WalkDir::new(path).follow_root_links(false).into_iter().filter_map(|entry| entry.ok()?.metadata().ok());
    all.filter(|file| !file.is_dir()).map(|file| file.len()).sum()
}

/// The words of a run's record that may name an object or another run. It need not be whole, or of a known format.
fn mentions(folder: &Path) -> std::io::Result<Vec<String>> {
    let text = String::from_utf8_lossy(&fs::read(folder.join(RECORD))?).into_owned();
    let words = text.split(|c: char| !c.is_ascii_alphanumeric() && c != '-' && c != '.');
    Ok(words.filter(|word| has_digest(word) || is_run_id(word)).map(str::to_owned).collect())
}

/// `20260101-120000-000a`. The outputs folder may be shared with other programs, whose files are never deleted.
fn is_run_id(name: &str) -> bool {
    let parts: Vec<&str> = name.split('-').collect();
    let is_digits = |part: &str, length| part.len() == length && part.bytes().all(|byte| byte.is_ascii_digit());
    matches!(parts[..], [day, time, rest] if is_digits(day, 8) && is_digits(time, 6) && rest.len() == 4)
}

fn has_digest(name: &str) -> bool {
    name.split(['-', '.']).any(|part| part.len() == 32 && part.bytes().all(|byte| byte.is_ascii_hexdigit()))
}

impl Store {
    pub fn prune(&self, policy: &Policy) -> Result<Pruned> {
        let (runs, mut pruned) = (self.root.join("runs"), Pruned::default());
        // Held to the end, so that no run starts and takes up an object that is about to go.
        let lock = File::open(&runs).ok();
        if lock.as_ref().is_some_and(|lock| matches!(lock.try_lock(), Err(TryLockError::WouldBlock))) {
            pruned.objects_held = Some(IN_PROGRESS);
        }
        let (mut ranks, mut in_use, mut spare) = (HashMap::new(), HashSet::new(), Vec::new());
        let room = files::room(&self.root);
        // A run needs only older ones, which come after it.
        for id in self.run_ids().into_iter().filter(|id| runs.join(id).is_dir()) {
            let folder = runs.join(&id);
            let age = files::modified(&folder).and_then(|time| time.elapsed().ok()).unwrap_or_default();
            let (is_spare, is_unfinished) = match Run::open(folder.clone()).map(|run| run.record) {
                Ok(record) if record.state == State::Running => {
                    pruned.objects_held = Some(IN_PROGRESS);
                    (false, true)
                }
                Ok(record) => {
                    // Failures do not push out the runs that hold results.
                    let rank = ranks
                        .entry((record.call.tool, record.name, record.gate.status.releases_analysis()))
                        .or_insert(0);
                    *rank += 1;
                    let fills_the_disk = record.state == State::Failed && size(&folder) >= room;
                    (
                        (*rank > policy.keep || fills_the_disk) && age >= policy.older_than,
                        record.gate.status == Status::Stopped,
                    )
                }
                // Left by a server that could not write the record.
                Err(Error::Io { source, .. }) if source.kind() == ErrorKind::NotFound => {
                    (is_run_id(&id) && (pruned.objects_held.is_none() || age > Duration::from_secs(60)), false)
                }
                Err(_) => {
                    pruned.unreadable.push(id.clone());
                    (false, false)
                }
            };
            if is_spare && !in_use.contains(&id) {
                spare.push(folder);
                pruned.runs.push(id);
                continue;
            }
            match mentions(&folder) {
                Ok(words) => in_use.extend(words.into_iter().filter(|word| is_unfinished || !is_run_id(word))),
                Err(error) if error.kind() == ErrorKind::NotFound => {}
                Err(_) => pruned.objects_held = Some("this user may not read every run"),
            }
        }
        if pruned.objects_held.is_none() {
            let objects = |fits: &dyn Fn(&str) -> bool| -> Vec<PathBuf> {
                let all = files::children(&self.objects_folder());
                all.filter(|it| fits(&it.file_name().to_string_lossy())).map(|it| it.path()).collect()
            };
            let unused = objects(&|name| has_digest(name) && !in_use.contains(name));
            pruned.objects = unused.len();
            spare.extend(unused);
            spare.extend(Some(self.root.join(".state").join(super::BUILDS)).filter(|it| it.exists()));
            // What a killed server was writing.
            spare.extend(objects(&|name| name.starts_with(".tmp")));
        }
        pruned.bytes = spare.iter().map(|path| size(path)).sum();
        pruned.remaining_bytes = (size(&runs) + size(&self.objects_folder())).saturating_sub(pruned.bytes);
        for path in spare.iter().filter(|_| !policy.dry_run) {
            if path.is_dir() { fs::remove_dir_all(path) } else { fs::remove_file(path) }.doing("delete", path)?;
        }
        Ok(pruned)
    }
}
