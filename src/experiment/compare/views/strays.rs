//! What to do when a step reaches beyond its copy: give it what it lacked and try again, or refuse.
//!
//! The guard has kept the files safe by then. What is at stake here is that the side does its own work.

use std::collections::BTreeSet;
use std::io::Write;
use std::path::{Path, PathBuf};

use walkdir::WalkDir;

use super::View;
use super::paths::Paths;
use crate::error::{Error, IoContext, Result};
use crate::process::guard::accesses::Accesses;
use crate::process::guard::settings::Barrier;
use crate::store::{Store, files, kinds};

const MOST_COPIED_ON_DEMAND: u64 = 16 << 30;
/// A program can do without its caches, so they are worth less copying.
const MOST_COPIED_FOR_CACHES: u64 = 512 << 20;
const LARGEST_REWRITTEN: u64 = 4 << 20;

/// `a/__pycache__/b.cpython-311.pyc` stands for `a/b.py`, of which Python then reads nothing.
pub fn source_of(path: &Path) -> PathBuf {
    let cache = path.parent().filter(|folder| folder.ends_with("__pycache__"));
    let name = path.file_name().and_then(|name| name.to_str()?.split('.').next());
    cache.zip(name).map_or(path.into(), |(cache, name)| cache.with_file_name(format!("{name}.py")))
}

/// The folder from which Python imports the package that holds `module`.
fn import_root(module: &Path) -> Option<&Path> {
    let is_module = module.extension().is_some_and(|extension| extension == "py" || extension == "so");
    module.ancestors().skip(1).find(|folder| !folder.join("__init__.py").exists()).filter(|_| is_module)
}

impl View {
    /// Before a step that will be watched.
    pub fn begin(&mut self, is_afresh: bool) -> Result<()> {
        self.seen = Accesses::default();
        if is_afresh && !self.sandbox.links_dependencies.get() {
            self.copy_dependencies()?;
        }
        if is_afresh { self.start.reset() } else { Ok(()) }
    }

    /// After such a step. True if it must be run again.
    pub fn repair_for_rerun(&mut self, store: &Store, has_failed: bool) -> Result<bool> {
        self.take_accesses();
        let seen = std::mem::take(&mut self.seen);
        let may_lack_copies = has_failed && self.linked.values().any(|it| it.is_dependencies);
        if self.repair(store, &seen)?
            || (has_failed && self.rewrite()?)
            || (may_lack_copies && self.sandbox.links_dependencies.replace(false))
        {
            return Ok(true);
        }
        let is_above_project = |folder: &Path| self.protected.iter().any(|it| it != folder && it.starts_with(folder));
        let beside = seen.written.iter().find(|it| it.parent().is_some_and(is_above_project) && !it.exists());
        match beside.filter(|_| has_failed && self.sandbox.barrier == Barrier::Landlock) {
            Some(path) => Err(Error::unavailable(
                format!(
                    "A side failed after it tried to create {}. Without namespaces, the guard allows no new name in a folder that holds the project.",
                    path.display()
                ),
                "Create it yourself first, or use a path in the project or in $TMPDIR.",
            )),
            None => Ok(false),
        }
    }

    fn copy_dependencies(&mut self) -> Result<bool> {
        self.copy_linked(MOST_COPIED_ON_DEMAND, |_, linked| linked.is_dependencies)
    }

    /// Whether this version has the real file at `path` as it is.
    fn has_as_is(&self, path: &Path) -> bool {
        let own = self.paths.in_copy(path);
        let text = |path: &Path| std::fs::read(path).ok().map(|bytes| self.paths.text_in_project(&bytes));
        own.canonicalize().is_ok_and(|real| real == path)
            || self.origin(&own).is_some_and(|it| it == path || text(&it) == text(path))
    }

    /// True if something was changed, so that the step must be run again.
    fn repair(&mut self, store: &Store, seen: &Accesses) -> Result<bool> {
        let is_users = |path: &&PathBuf| {
            self.protected.iter().any(|it| path.starts_with(it)) && !self.apart.iter().any(|it| path.starts_with(it))
        };
        let (caches, written): (Vec<&PathBuf>, Vec<_>) =
            seen.written.iter().filter(is_users).partition(|path| kinds::is_runtime_cache(path));
        let is_linked = |path: &Path| path.ancestors().any(|it| self.linked.contains_key(&self.paths.in_copy(it)));
        let in_project = seen.read.iter().filter(is_users).filter(|path| path.starts_with(&self.paths.root));
        let read: BTreeSet<PathBuf> = in_project.filter(|path| !is_linked(path)).map(|path| source_of(path)).collect();
        let foreign = read.iter().find(|path| !self.has_as_is(path));
        let own_code: Vec<&PathBuf> = read.iter().filter(|it| kinds::is_code(it) && !kinds::is_installed(it)).collect();

        let has_changed = self.copy_what_is_written(&written, &caches)?
            || self.copy_what_was_passed_over(seen)?
            || self.lead_python(own_code.iter().copied().chain(foreign))
            || (foreign.is_some() && self.copy_dependencies()?)
            || ((foreign.is_some() || !written.is_empty() || !own_code.is_empty())
                && self.sandbox.barrier == Barrier::Landlock
                && self.rewrite()?);
        if has_changed {
            return Ok(true);
        }
        self.forbidden.retain(|path| !seen.written.contains(&self.paths.in_copy(path)));
        let forbidden =
            seen.read.iter().map(|it| self.paths.in_project(&source_of(it))).find(|it| self.forbidden.contains(it));
        match (forbidden.as_ref().or(foreign), written.first()) {
            (Some(path), _) => Err(reads_another_version(store, path)),
            (_, Some(path)) => Err(Error::unavailable(
                format!("A side writes to the real {}. That was refused, and nothing has changed.", store.show(path)),
                "Each side can write only to its own copy. Reach the file by a path from the project's folder, or use a smaller one if it is too large to copy.",
            )),
            _ => Ok(false),
        }
    }

    /// With the linked files beside it, as a program that writes one of many is likely to write them all.
    fn copy_what_is_written(&mut self, written: &[&PathBuf], caches: &[&PathBuf]) -> Result<bool> {
        let holds = |paths: &[&PathBuf], real: &Path| paths.iter().any(|path| path.starts_with(real));
        let [needed, wanted] =
            [(written, MOST_COPIED_ON_DEMAND), (caches, MOST_COPIED_FOR_CACHES)].map(|(paths, most)| {
                let hit = self.linked.iter().filter(|(_, linked)| holds(paths, &linked.real));
                (hit.map(|(own, _)| own.clone()).collect::<BTreeSet<_>>(), most)
            });
        let mut has_copied = false;
        for (links, most) in [needed, wanted].into_iter().filter(|(links, _)| !links.is_empty()) {
            let is_like =
                |own: &Path, hit: &PathBuf| (own.parent(), own.extension()) == (hit.parent(), hit.extension());
            has_copied |= self.copy_linked(most, |own, _| links.contains(own))?;
            self.copy_linked(most, |own, it| {
                has_copied && it.real.is_file() && links.iter().any(|hit| is_like(own, hit))
            })?;
        }
        Ok(has_copied)
    }

    /// A program that goes through a folder may skip links. Python lists a folder only to import from it.
    fn copy_what_was_passed_over(&mut self, seen: &Accesses) -> Result<bool> {
        let modules =
            seen.read.iter().map(|path| source_of(path)).filter(|it| it.extension().is_some_and(|it| it == "py"));
        let imported_from: BTreeSet<PathBuf> = modules.filter_map(|path| path.parent().map(PathBuf::from)).collect();
        let root = self.paths.root.clone();
        self.copy_linked(MOST_COPIED_ON_DEMAND, |own, linked| {
            let is_listed = own.parent().is_some_and(|it| seen.listed.contains(it) && !imported_from.contains(it));
            is_listed && linked.real.starts_with(&root) && linked.real.is_file() && !seen.read.contains(&linked.real)
        })
    }

    /// Without a namespace, an editable install leads to the project itself.
    fn lead_python<'a>(&mut self, modules: impl Iterator<Item = &'a PathBuf>) -> bool {
        let folders = modules.filter_map(|path| import_root(path)).map(|root| self.paths.in_copy(root));
        let added: BTreeSet<_> =
            folders.filter(|it| self.sandbox.barrier == Barrier::Landlock && !self.python_path.contains(it)).collect();
        self.python_path.extend(added.iter().cloned());
        !added.is_empty()
    }

    /// Makes the scripts and settings that name the project's path name the copy's. A namespace mostly spares that.
    fn rewrite(&mut self) -> Result<bool> {
        let rewritten = |paths: &Paths, path: &Path| {
            let file = path.symlink_metadata().ok().filter(|it| it.is_file() && it.len() <= LARGEST_REWRITTEN)?;
            let text = std::fs::read(path).ok().filter(|text| !text.contains(&0))?;
            Some((file, paths.text_in_copy(&text))).filter(|(_, changed)| *changed != text)
        };
        let files =
            WalkDir::new(&self.paths.copy).follow_root_links(false).into_iter().flatten().map(|it| it.into_path());
        let files = files
            .take_while(|_| !self.is_rewritten)
            .filter(|it| self.start.has(it) && rewritten(&self.paths, it).is_some());
        let files: Vec<PathBuf> = files.collect();
        self.is_rewritten = true;
        if files.is_empty() {
            return Ok(false);
        }
        self.start.reset()?;
        for (path, (file, text)) in files.iter().filter_map(|path| Some((path, rewritten(&self.paths, path)?))) {
            files::write_with(path, false, |new| {
                new.write_all(&text).and_then(|()| new.set_modified(file.modified()?))
            })?;
            std::fs::set_permissions(path, file.permissions()).doing("write", path)?;
        }
        self.start.adopt(|_| true, Default::default()).map(|()| true)
    }
}

pub fn reads_another_version(store: &Store, path: &Path) -> Error {
    Error::unavailable(
        format!(
            "The old side cannot be run apart from the new: it reads the present {}, which has changed.",
            store.show(path)
        ),
        "The file lies outside the project, is reached by a fixed path, or is too large or too secret to keep. Restore it, reach it by a path from the project's folder, or take a new baseline.",
    )
}
