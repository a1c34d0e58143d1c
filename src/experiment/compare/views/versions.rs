//! Which files make up each version: the project as it is, as a baseline kept it, or at a commit.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::rc::Rc;

use super::sandbox::Sandbox;
use crate::error::{Error, IoContext, Result};
use crate::formats::sqlite;
use crate::process::plan::Launch;
use crate::store::git::Repository;
use crate::store::tree::files::{Entry, Role, Stamp, Tree, files_below};
use crate::store::tree::{LARGEST_SOURCE, Packs};
use crate::store::{Store, kinds};

/// A version's files, by their paths from the root.
pub struct Version {
    /// Each with the file that holds its content.
    pub files: BTreeMap<PathBuf, (Entry, PathBuf)>,
    pub folders: BTreeSet<PathBuf>,
    /// Present files that stand where the version's own could not be kept. To read one is to run another version.
    pub stand_ins: BTreeSet<PathBuf>,
    /// Holds the content that the project no longer has.
    pub saved: PathBuf,
    /// It has nothing that was built, so its sources' times mean nothing.
    pub is_clean: bool,
}

/// What all versions of one project are made from.
pub struct Versions {
    pub present: Tree,
    pub sandbox: Rc<Sandbox>,
    /// The files that the commands name, or that the baseline read.
    pub needed: BTreeSet<PathBuf>,
    pub will_be_built: bool,
}

pub fn scan(store: &Store, root: &Path) -> Result<Tree> {
    Tree::scan(store, root).map_err(|why| {
        Error::unavailable(format!("Cannot copy {}, as {why}.", root.display()), "Have git ignore what is not source.")
    })
}

/// The files that `words` name, with no link in the paths of their folders.
pub fn named_files<'a>(launch: &'a Launch, words: &'a [String]) -> impl Iterator<Item = PathBuf> + 'a {
    let parts = words.iter().flat_map(|word| word.split([' ', '=', ';', '<', ':']).chain([word.as_str()]));
    let paths = parts.map(|it| launch.cwd.join(it)).chain([launch.program.clone()]).chain(launch.stdin.clone());
    paths.filter_map(|path| crate::store::files::in_real_folder(&path))
}

fn is_installed_code(path: &Path, entry: &Entry) -> bool {
    entry.role == Role::Dependency
        && entry.is_runnable(path)
        && !kinds::is_runtime_cache(path)
        && !kinds::is_python_pointer(path)
}

/// The sources in which two trees differ. If there is none, the built files and the data that the command read.
pub fn edits(old: &Tree, new: &Tree) -> Vec<PathBuf> {
    let of = |fits: &dyn Fn(&Path, Role) -> bool| -> BTreeSet<PathBuf> {
        old.differences(new).filter(|(path, role)| fits(path, *role)).map(|(path, _)| path.into()).collect()
    };
    let sources = of(&|_, role| role == Role::Source);
    let is_used = |path: &Path| old.files.get(path).is_some_and(|it| it.is_used && it.role != Role::Output);
    if sources.is_empty() { of(&|path, _| is_used(path)) } else { sources }.into_iter().collect()
}

/// So that it can be set against `kept` by content. A large file is taken at its word.
pub fn digest_like(present: &mut Tree, kept: &Tree) {
    present.digest(|path, now| {
        kept.files.get(path).is_some_and(|then| {
            let is_in_doubt = now.stamp.bytes <= LARGEST_SOURCE || then.stamp != now.stamp;
            then.content.is_some() && then.stamp.bytes == now.stamp.bytes && is_in_doubt
        })
    });
}

impl Versions {
    fn with(&self, fits: impl Fn(&Path, &Entry) -> bool) -> Result<Version> {
        let files = self.present.files.iter().filter(|(path, entry)| fits(path, entry));
        Ok(Version {
            files: files.map(|(path, it)| (path.clone(), (it.clone(), self.present.root.join(path)))).collect(),
            folders: self.present.folders.clone(),
            stand_ins: BTreeSet::new(),
            saved: self.sandbox.new_place()?,
            is_clean: false,
        })
    }

    /// The project as it is, built files included.
    pub fn whole(&self) -> Result<Version> {
        self.with(|_, _| true)
    }

    /// What the command writes is no part of a version, so both sides start from the present file. But a database
    /// whose schema has changed since is the user's change.
    fn is_shared_output(&self, kept: &Tree, packs: &Packs, path: &Path) -> bool {
        let database = sqlite::main_file(path);
        let has_journal =
            |tree: &Tree| tree.files.get(&sqlite::journal_of(&database)).is_some_and(|it| it.stamp.bytes > 0);
        kept.files.get(&database).filter(|it| it.role == Role::Output).is_some_and(|then| {
            let old = sqlite::schema_version(&packs.start_of(then));
            let new = sqlite::schema_version(&sqlite::header_of(&self.present.root.join(&database)));
            old.is_none() || (old == new && !has_journal(kept) && !has_journal(&self.present))
        })
    }

    /// `Err` inside says why the baseline's version cannot be had.
    pub fn kept(&self, store: &Store, kept: &Tree) -> Result<std::result::Result<Version, String>> {
        let packs = Packs::open(store, kept)?;
        // Of what was added since, only the inputs and helpers that a command names, and what no version can do without.
        let mut version = self.with(|path, now| match kept.files.get(path) {
            _ if self.is_shared_output(kept, &packs, path) => true,
            Some(then) => then.is_same(now) || (then.role == Role::Dependency && !is_installed_code(path, then)),
            None if now.role == Role::Dependency => !is_installed_code(path, now),
            None => self.needed.contains(path) && !now.is_product,
        })?;
        version.folders.retain(|folder| kept.folders.contains(folder) || kinds::is_runtime_cache(folder));
        version.folders.extend(kept.folders.iter().cloned());
        for (path, then) in &kept.files {
            if version.files.contains_key(path) || self.is_shared_output(kept, &packs, path) {
                continue;
            }
            let (saved, shown) = (version.saved.join(path), path.display());
            let cannot_be_made = then.is_used || kinds::holds_secrets(path) || then.stamp.bytes > LARGEST_SOURCE;
            if let Some(bytes) = packs.read(then)? {
                let folder = saved.parent().unwrap_or(&version.saved);
                std::fs::create_dir_all(folder).and_then(|()| std::fs::write(&saved, bytes)).doing("write", &saved)?;
            } else if is_installed_code(path, then) {
                return Ok(Err(format!(
                    "{shown} has changed, and dependencies are not kept. Restore it, or give `revision` and a `build` that installs them."
                )));
            } else if then.link.is_none() {
                if let Some(now) = self.present.files.get(path).filter(|_| cannot_be_made && !then.is_product) {
                    version.files.insert(path.clone(), (now.clone(), self.present.root.join(path)));
                    version.stand_ins.insert(self.present.root.join(path));
                } else if then.is_used && then.role != Role::Output && !self.will_be_built {
                    return Ok(Err(format!(
                        "{shown} has changed, and was too large to keep. Restore it, or give `build`."
                    )));
                }
                continue;
            }
            version.files.insert(path.clone(), (then.clone(), saved));
        }
        let has_changed =
            |(path, then): &(&PathBuf, &Stamp)| path.metadata().ok().map(|it| Stamp::from(&it)) != Some(**then);
        version.stand_ins.extend(kept.outside.iter().filter(has_changed).map(|(path, _)| path.clone()));
        Ok(Ok(version))
    }

    /// Whether a file that git does not track goes with every commit: dependencies, data, and a script that is named.
    /// What was built from the present sources does not.
    fn is_common(&self, path: &Path, entry: &Entry) -> bool {
        let is_built = entry.is_product || path.iter().any(|part| kinds::is_build_folder(part.as_ref()));
        let is_named = self.needed.contains(path);
        entry.is_untracked
            && match entry.role {
                Role::Dependency => true,
                Role::Source => is_named || !(kinds::is_code(path) || kinds::is_migration(path)),
                // No compiler makes these, as one does JavaScript.
                _ if !is_built && kinds::is_handwritten_script(path) => true,
                _ => !entry.is_runnable(path) && (is_named || !is_built),
            }
    }

    pub fn has_untracked_code(&self) -> bool {
        let mut files = self.present.files.iter();
        files.any(|(path, it)| it.is_untracked && it.role == Role::Source && !self.is_common(path, it))
    }

    /// A built file that a command names, and that no commit holds.
    pub fn named_product(&self) -> Option<&PathBuf> {
        let is_built = |path: &Path, it: &Entry| it.is_untracked && it.is_runnable(path) && !self.is_common(path, it);
        self.needed.iter().find(|path| self.present.files.get(*path).is_some_and(|it| is_built(path, it)))
    }

    /// The working tree, with nothing that was built, as a commit has none either.
    pub fn working_tree(&self) -> Result<Version> {
        let version = self.with(|path, it| !it.is_untracked || it.role == Role::Source || self.is_common(path, it))?;
        Ok(Version { is_clean: true, ..version })
    }

    /// With the sources in which it differs from the working tree.
    pub fn commit(&self, store: &Store, id: &str) -> Result<(Version, Vec<PathBuf>)> {
        let mut version = self.with(|path, entry| self.is_common(path, entry))?;
        Repository { root: self.present.root.clone() }.export(id, &version.saved)?;
        let mut tree = Tree::scan_export(store, &version.saved);
        tree.digest(|_, _| true);
        let is_free = |path: &Path| !path.ancestors().any(|it| tree.files.contains_key(it));
        version.files.retain(|path, _| is_free(path) && !tree.folders.contains(path));
        // A command may write into a folder that git knows nothing of.
        let has_sources =
            |folder: &PathBuf| files_below(&self.present.files, folder).any(|(_, it)| it.role == Role::Source);
        version.folders.retain(|folder| is_free(folder) && !has_sources(folder));
        let is_edit = |path: &&Path| {
            let now = self.present.files.get(*path);
            !version.files.contains_key(*path) && now.is_none_or(|it| !it.is_untracked || it.role == Role::Source)
        };
        let edits =
            BTreeSet::from_iter(tree.differences(&self.present).map(|it| it.0).filter(is_edit).map(PathBuf::from));
        version.files.extend(tree.files.into_iter().map(|(path, it)| (path.clone(), (it, version.saved.join(path)))));
        Ok((Version { is_clean: true, ..version }, edits.into_iter().collect()))
    }
}
