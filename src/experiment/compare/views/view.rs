//! One side's copy of the project, and the guard that its commands run behind.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::rc::Rc;

use super::layout::{Layout, Linked, copy_whole};
use super::paths::Paths;
use super::sandbox::Sandbox;
use super::start::Start;
use super::versions::{Version, Versions};
use crate::error::{IoContext, Result};
use crate::experiment::workload::Workload;
use crate::process::guard::accesses::Accesses;
use crate::process::guard::settings::{Guard, Watch};
use crate::process::plan::Plan;
use crate::store::tree::files::Role;
use crate::store::{files, scratch};

/// Each costs a mount for every run. Past this, their folders are protected instead.
const MOST_PROTECTED_FILES: usize = 100;
const MOST_SEARCHED: usize = 20_000;

pub struct View {
    pub paths: Paths,
    pub sandbox: Rc<Sandbox>,
    pub start: Start,
    /// Real files of another version.
    pub forbidden: BTreeSet<PathBuf>,
    /// Files of the copy that git does not track.
    pub untracked: BTreeSet<PathBuf>,
    pub(super) linked: BTreeMap<PathBuf, Linked>,
    /// Real files that are linked and never copied, like `.git`.
    pub(super) apart: Vec<PathBuf>,
    pub(super) protected: Vec<PathBuf>,
    /// Folders of the copy that Python must search first, as an editable install leads it to the project itself.
    pub(super) python_path: Vec<PathBuf>,
    pub(super) is_rewritten: bool,
    /// Since the present step began.
    pub(super) seen: Accesses,
    saved: PathBuf,
}

/// With what the links in these folders lead to.
fn with_further_links<'a>(sandbox: &Sandbox, folders: impl Iterator<Item = &'a PathBuf>) -> BTreeSet<PathBuf> {
    let mut all: BTreeSet<PathBuf> = folders.cloned().collect();
    let entries = all.iter().flat_map(|folder| walkdir::WalkDir::new(folder).into_iter().flatten()).take(MOST_SEARCHED);
    let targets: Vec<PathBuf> =
        entries.filter(|it| it.path_is_symlink()).filter_map(|it| sandbox.protectable(it.path())).collect();
    all.extend(targets);
    all
}

fn protected(sandbox: &Sandbox, linked: &BTreeMap<PathBuf, Linked>) -> Vec<PathBuf> {
    let beyond =
        linked.values().map(|it| &it.real).filter(|real| !sandbox.protected.iter().any(|it| real.starts_with(it)));
    let beyond = with_further_links(sandbox, beyond);
    let are_many = beyond.len() > MOST_PROTECTED_FILES;
    let folder = |real: &Path| real.parent().filter(|_| are_many).and_then(|it| sandbox.protectable(it));
    let all = beyond.iter().map(|real| folder(real).unwrap_or(real.clone())).chain(sandbox.protected.clone());
    let mut all = Vec::from_iter(BTreeSet::from_iter(all));
    all.dedup_by(|inner, outer| inner.starts_with(outer));
    all
}

impl View {
    pub fn new(versions: &Versions, version: Version) -> Result<Self> {
        let (sandbox, present) = (versions.sandbox.clone(), &versions.present);
        let paths = Paths::new(&present.root, sandbox.new_place()?);
        let Layout { origins, linked } = Layout::write(versions, &version, &paths)?;
        let untracked = version.files.iter().filter(|(_, (it, _))| it.is_untracked && it.role != Role::Dependency);
        Ok(Self {
            start: Start::new(&paths.top, origins, paths.place.join("backups")),
            protected: protected(&sandbox, &linked),
            apart: present.apart.iter().map(|path| present.root.join(path)).chain(sandbox.history.clone()).collect(),
            untracked: untracked.map(|(path, _)| paths.copy.join(path)).collect(),
            forbidden: version.stand_ins,
            saved: version.saved,
            python_path: Vec::new(),
            is_rewritten: false,
            seen: Accesses::default(),
            paths,
            sandbox,
            linked,
        })
    }

    pub fn guard(&self, watch: Watch) -> Guard {
        Guard {
            barrier: self.sandbox.barrier,
            protected: self.protected.clone(),
            project: self.paths.root.clone(),
            own: self.paths.place.clone(),
            copy: self.paths.copy.clone(),
            original: self.paths.original.clone(),
            watch: if self.sandbox.can_watch { watch } else { Watch::Nothing },
            log: self.paths.place.join("accesses"),
        }
    }

    /// Every command of a side goes through here.
    pub fn guarded(&self, plan: &Plan, watch: Watch) -> Plan {
        self.start.expect_changes();
        let mut plan = Plan { guard: Some(self.guard(watch)), ..plan.clone() };
        plan.launch.search_first("PYTHONPATH", &self.python_path);
        plan
    }

    /// For a build, which makes its own plans.
    pub fn with_python_path(&self, workload: &Workload) -> Workload {
        let mut workload = workload.clone();
        workload.launch.search_first("PYTHONPATH", &self.python_path);
        workload
    }

    /// Those of the commands that were watched since the last call.
    pub fn take_accesses(&mut self) -> Accesses {
        let accesses = Accesses::take(&self.guard(Watch::Nothing).log);
        self.seen.merge(accesses.clone());
        accesses
    }

    /// For a build, which lists folders only to find its sources.
    pub fn forget_listings(&mut self) {
        self.seen.listed.clear();
    }

    /// Turns the links that `fits` chooses into copies, if they have at most `most_bytes`. False if none changed.
    pub(super) fn copy_linked(&mut self, most_bytes: u64, fits: impl Fn(&Path, &Linked) -> bool) -> Result<bool> {
        let mut room = most_bytes.min(files::room(&self.paths.place) / 4);
        let is_chosen = |(own, linked): &(PathBuf, Linked)| {
            let entries = walkdir::WalkDir::new(&linked.real).into_iter().flatten();
            let mut sizes = entries.filter_map(|it| it.metadata().ok()).map(|it| it.len());
            // A build may have put something else in its place.
            fits(own, linked)
                && self.start.has_link(own)
                && sizes.try_fold(room, u64::checked_sub).map(|left| room = left).is_some()
        };
        let (chosen, mut origins): (Vec<_>, _) =
            (self.linked.clone().into_iter().filter(is_chosen).collect(), Default::default());
        if chosen.is_empty() {
            return Ok(false);
        }
        self.start.reset()?;
        for (own, linked) in &chosen {
            self.linked.remove(own);
            std::fs::remove_file(own).doing("remove", own)?;
            copy_whole(&linked.real, own, &self.paths, &mut origins)?;
        }
        self.start.adopt(|_| true, origins).map(|()| true)
    }

    /// The file whose content lay at `path` at the start.
    pub fn origin(&self, path: &Path) -> Option<PathBuf> {
        let own = self.start.origins.get(path).or(self.linked.get(path).map(|it| &it.real));
        own.cloned().filter(|_| self.start.has(path))
    }

    /// Whether a file that a run used lies in no view and no project.
    pub fn is_outside(&self, path: &Path) -> bool {
        !path.starts_with(&self.sandbox.path) && !path.starts_with(&self.paths.root)
    }
}

impl Drop for View {
    fn drop(&mut self) {
        let _ = scratch::remove(&self.paths.place).and(scratch::remove(&self.saved));
    }
}
