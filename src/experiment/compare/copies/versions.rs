//! Which files make up each version: the project as it is, as a baseline kept it, or at a commit.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::layout::Layout;
use super::redirect::Redirect;
use super::room::Room;
use super::stage::Stage;
use crate::error::{Error, Result};
use crate::experiment::workload::Workload;
use crate::store::Store;
use crate::store::git::Repository;
use crate::store::kinds;
use crate::store::tree::Packs;
use crate::store::tree::files::{Entry, Role, Stamp, Tree};

pub struct Versions {
    pub present: Tree,
    pub redirect: Redirect,
    stage: Arc<Stage>,
    /// The files that the commands name, from the root.
    named: BTreeSet<PathBuf>,
    will_be_built: bool,
}

/// An old version in its copy.
pub struct Older {
    pub room: Room,
    /// From the root, like `edits`. They include what was built.
    pub differing: BTreeSet<PathBuf>,
    pub edits: Vec<PathBuf>,
}

pub fn scan(store: &Store, root: &Path) -> Result<Tree> {
    Tree::scan(store, root).map_err(|why| {
        Error::unavailable(format!("Cannot copy {}, as {why}.", root.display()), "Have git ignore what is not source.")
    })
}

fn is_runnable(path: &Path, entry: &Entry) -> bool {
    entry.is_product || kinds::is_code(path)
}

/// The sources in which two trees differ. If there is none, the built files that the command read.
pub fn edits(old: &Tree, new: &Tree) -> Vec<PathBuf> {
    let of = |fits: &dyn Fn(&Path, Role) -> bool| -> BTreeSet<PathBuf> {
        old.differences(new).filter(|(path, role)| fits(path, *role)).map(|(path, _)| path.into()).collect()
    };
    let sources = of(&|_, role| role == Role::Source);
    let is_used = |path: &Path| old.files.get(path).is_some_and(|it| it.is_used && it.role != Role::Output);
    if sources.is_empty() { of(&|path, _| is_used(path)) } else { sources }.into_iter().collect()
}

fn changed_outside(kept: &Tree) -> impl Iterator<Item = PathBuf> {
    let has_changed =
        |(path, then): &(&PathBuf, &Stamp)| path.metadata().ok().map(|it| Stamp::from(&it)) != Some(**then);
    kept.outside.iter().filter(has_changed).map(|(path, _)| path.clone())
}

/// The files that belong to one version and not to the other.
fn differing<'a>(kept: &'a Tree, present: &'a Tree) -> impl Iterator<Item = &'a Path> {
    let all = kept.differences(present);
    all.filter(|(path, role)| *role != Role::Output && !kinds::is_runtime_cache(path)).map(|(path, _)| path)
}

/// Whether files have only been added since.
pub fn is_intact(kept: &Tree, present: &Tree) -> bool {
    differing(kept, present).all(|path| !kept.files.contains_key(path)) && changed_outside(kept).next().is_none()
}

/// So that it can be set against `kept` by content.
pub fn digest_like(present: &mut Tree, kept: &Tree) {
    present.digest(|path, now| {
        kept.files.get(path).is_some_and(|then| then.content.is_some() && then.stamp.bytes == now.stamp.bytes)
    });
}

impl Versions {
    pub fn new(
        store: &Store,
        present: Tree,
        workloads: &[&Workload],
        others: &[&[String]],
        will_be_built: bool,
    ) -> Result<Self> {
        let (stage, root) = (Arc::new(Stage::new(store, &present.root)?), present.root.clone());
        let copy = stage.turn().join("tree").join(root.file_name().unwrap_or_default());
        let mut named = BTreeSet::new();
        for Workload { launch, build, .. } in workloads {
            let words = launch.argv.iter().chain(build.iter().flatten()).chain(others.iter().copied().flatten());
            let paths = words
                .flat_map(|word| word.split([' ', '=', ';', '<', ':']).chain([word.as_str()]))
                .map(|it| launch.cwd.join(it));
            let paths = paths.chain([launch.program.clone()]).chain(launch.stdin.clone());
            let real = paths.filter_map(|path| Some(path.parent()?.canonicalize().ok()?.join(path.file_name()?)));
            named.extend(real.filter_map(|path| path.strip_prefix(&root).ok().map(PathBuf::from)));
        }
        Ok(Self {
            present,
            redirect: Redirect { root, copy, outputs: store.root.clone() },
            stage,
            named,
            will_be_built,
        })
    }

    fn begin(&self, folders: &BTreeSet<PathBuf>) -> Result<(Room, Layout<'_>)> {
        let (room, layout) = (Room::new(&self.stage, &self.redirect)?, Layout::new(&self.redirect, self.will_be_built));
        layout.folder(Path::new(""))?;
        folders.iter().try_for_each(|folder| layout.folder(folder))?;
        Ok((room, layout))
    }

    fn older(&self, mut room: Room, differing: BTreeSet<PathBuf>, edits: Vec<PathBuf>) -> Older {
        room.forbidden.extend(differing.iter().map(|path| self.redirect.root.join(path)));
        Older { room, differing, edits }
    }

    /// `Err` inside says why the baseline's version cannot be had.
    pub fn kept(&self, store: &Store, kept: &Tree) -> Result<std::result::Result<Older, String>> {
        let ((mut room, mut layout), packs) = (self.begin(&kept.folders)?, Packs::open(store, kept)?);
        for (path, then) in &kept.files {
            let now = self.present.files.get(path);
            let is_lost = !now.is_some_and(|now| now.is_same(then));
            let matters = is_runnable(path, then) && !kinds::is_runtime_cache(path) && !kinds::is_python_pointer(path);
            match (&then.link, packs.read(then)?, then.role) {
                (Some(target), ..) => layout.link(path, target.as_ref())?,
                (_, Some(bytes), _) => layout.write(path, then, &bytes)?,
                (.., Role::Dependency) if is_lost && matters => {
                    return Ok(Err(format!(
                        "{} has changed, and dependencies are not kept. Restore it, or give `revision` and a `build` that installs them.",
                        path.display()
                    )));
                }
                (.., Role::Made | Role::Cached) if is_lost && then.is_used && !self.will_be_built => {
                    return Ok(Err(format!(
                        "{} has changed, and was too large to keep. Restore it, or give `build`.",
                        path.display()
                    )));
                }
                (.., Role::Made | Role::Cached) if is_lost => {}
                // Through the link, the watch sees whether it is read.
                (.., Role::Shared) if is_lost && now.is_some() => layout.share(&self.present.root, path)?,
                (.., role) => {
                    now.map_or(Ok(()), |now| {
                        layout.take(&self.present.root, path, &Entry { role, ..now.clone() }, then.is_used)
                    })?;
                }
            }
        }
        room.forbidden.extend(changed_outside(kept));
        room.large_files = layout.large_files;
        let differing = differing(kept, &self.present).map(PathBuf::from).collect();
        Ok(Ok(self.older(room, differing, edits(kept, &self.present))))
    }

    /// The project as it is, built files included. `kept` is the baseline's tree.
    pub fn present_beside_kept(&self, kept: &Tree) -> Result<Room> {
        let (mut room, mut layout) = self.begin(&self.present.folders)?;
        for (path, entry) in &self.present.files {
            let then = kept.files.get(path);
            let role =
                then.map(|it| it.role).filter(|it| matches!(it, Role::Output | Role::Shared)).unwrap_or(entry.role);
            let is_needed = self.named.contains(path) || then.is_some_and(|it| it.is_used);
            layout.take(&self.present.root, path, &Entry { role, ..entry.clone() }, is_needed)?;
        }
        room.large_files = layout.large_files;
        Ok(room)
    }

    /// Whether a file that git does not track goes with every commit: dependencies, data, and a script that is named.
    /// What was built from the present sources does not.
    fn is_common(&self, path: &Path, entry: &Entry) -> bool {
        let is_built = entry.is_product || path.iter().any(|part| kinds::is_build_folder(part.as_ref()));
        let is_named = self.named.contains(path);
        entry.is_untracked
            && match entry.role {
                Role::Dependency => true,
                Role::Source => is_named || !kinds::is_code(path),
                Role::Cached => false,
                // No compiler makes these, as one does JavaScript.
                _ if !is_built && kinds::is_handwritten_script(path) => true,
                _ => !is_runnable(path, entry) && (is_named || !is_built),
            }
    }

    pub fn has_untracked_code(&self) -> bool {
        self.present
            .files
            .iter()
            .any(|(path, it)| it.is_untracked && it.role == Role::Source && !self.is_common(path, it))
    }

    /// A built file that a command names, and that no commit holds.
    pub fn named_product(&self) -> Option<&PathBuf> {
        let is_built = |path: &&PathBuf| {
            self.present
                .files
                .get(*path)
                .is_some_and(|it| it.is_untracked && is_runnable(path, it) && !self.is_common(path, it))
        };
        self.named.iter().find(is_built)
    }

    /// The working tree, with nothing that was built, as a commit has none either.
    pub fn present_beside_commits(&self) -> Result<Room> {
        let (mut room, mut layout) = self.begin(&self.present.folders)?;
        for (path, entry) in &self.present.files {
            if !entry.is_untracked || entry.role == Role::Source || self.is_common(path, entry) {
                layout.take(&self.present.root, path, entry, true)?;
            }
        }
        room.large_files = layout.large_files;
        Ok(room)
    }

    pub fn commit(&self, store: &Store, id: &str) -> Result<Older> {
        let (mut room, mut layout) = self.begin(&BTreeSet::new())?;
        let exported = self.stage.turn().join("exported");
        Repository { root: self.present.root.clone() }.export(id, &exported)?;
        let mut tree = Tree::scan_export(store, &exported);
        tree.digest(|_, _| true);
        for (path, entry) in &tree.files {
            layout.take(&exported, path, entry, true)?;
        }
        let is_free =
            |path: &Path| !tree.folders.contains(path) && !path.ancestors().any(|it| tree.files.contains_key(it));
        // A command may write into a folder that is empty, which git knows nothing of.
        let folders =
            self.present.folders.iter().filter(|folder| !folder.ancestors().any(|it| tree.files.contains_key(it)));
        let is_empty = |folder: &&PathBuf| {
            self.present.files.range::<PathBuf, _>(*folder..).next().is_none_or(|(it, _)| !it.starts_with(folder))
        };
        folders.filter(is_empty).try_for_each(|folder| layout.folder(folder))?;
        let mut differing: BTreeSet<PathBuf> = tree.differences(&self.present).map(|(path, _)| path.into()).collect();
        for (path, entry) in
            self.present.files.iter().filter(|(path, entry)| self.is_common(path, entry) && is_free(path))
        {
            layout.take(&self.present.root, path, entry, true)?;
            differing.remove(path);
        }
        room.large_files = layout.large_files;
        let is_edit = |path: &&PathBuf| {
            self.present.files.get(*path).is_none_or(|it| !it.is_untracked || it.role == Role::Source)
        };
        let edits = differing.iter().filter(is_edit).cloned().collect();
        Ok(self.older(room, differing, edits))
    }
}
