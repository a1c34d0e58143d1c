//! Lists a project's files and gives each its role.

use std::collections::HashSet;
use std::fs::{self, Metadata};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use super::files::{Entry, Role, Stamp, Tree};
use crate::model::ownership::is_foreign;
use crate::model::units::Unit;
use crate::process::plan::Launch;
use crate::store::Store;
use crate::store::files::{children, is_executable};
use crate::store::git::Repository;
use crate::store::kinds::{self, is_home};

pub const MOST_BYTES: u64 = 256 << 20;
pub const LARGEST_SOURCE: u64 = 16 << 20;
const MOST_SOURCES: usize = 100_000;
const MOST_FILES: usize = 500_000;
const MOST_OUTSIDE: usize = 20_000;
/// Cargo puts programs as deep as `target/TRIPLE/release/examples`.
const CACHE_DEPTH: usize = 3;
const SEARCH_PATHS: [&str; 5] = ["PYTHONPATH", "NODE_PATH", "CLASSPATH", "PERL5LIB", "RUBYLIB"];

/// The folder that holds the code of a command which runs in `cwd`.
pub fn root_for(store: &Store, cwd: &Path) -> PathBuf {
    let cwd = cwd.canonicalize().unwrap_or(cwd.into());
    let checkout = Repository::around(&cwd).ok().map(|it| it.root).filter(|it| !is_home(it));
    checkout.unwrap_or_else(|| if cwd.starts_with(&store.project) { store.project.clone() } else { cwd })
}

#[derive(Clone, Copy)]
enum Zone {
    Sources,
    Made,
    Dependencies,
    /// With the number of levels that are still listed. Below its top, only programs are.
    Cache(usize),
}

struct Scan<'a> {
    store: &'a Store,
    tree: Tree,
    tracked: HashSet<PathBuf>,
    ignored: HashSet<PathBuf>,
    sources: (usize, u64),
}

fn source_entry(path: &Path, file: &Metadata) -> Entry {
    Entry {
        role: Role::Source,
        stamp: Stamp::from(file),
        mode: file.mode() & 0o777,
        link: file.is_symlink().then(|| fs::read_link(path).ok()).flatten().map(PathBuf::into_os_string),
        is_product: kinds::is_product(path) || (is_executable(file) && !kinds::is_code(path) && kinds::is_elf(path)),
        is_untracked: false,
        is_used: false,
        content: None,
        kept: None,
    }
}

impl Tree {
    /// `Err` says which limit the folder is past.
    pub fn scan(store: &Store, root: &Path) -> Result<Self, String> {
        let repository = Some(Repository { root: root.into() }).filter(|_| root.join(".git").exists());
        let known = repository.and_then(|git| git.tracked().ok().zip(git.ignored().ok()));
        let (tracked, ignored) = known.unwrap_or_default();
        let tree = Self { root: root.into(), ..Self::default() };
        let mut scan = Scan { store, tree, tracked, ignored, sources: (0, 0) };
        if root.parent().is_none() {
            return Err("it is the root of the file system".into());
        }
        scan.folder(Path::new(""), Zone::Sources)?;
        Ok(scan.tree)
    }

    /// For a folder that is past a limit.
    pub fn unlisted(store: &Store, root: &Path) -> Self {
        let (apart, unlisted) =
            children(root).map(|it| PathBuf::from(it.file_name())).partition(|it| is_apart(store, root, it));
        Self { root: root.into(), apart, unlisted, ..Self::default() }
    }

    /// Of a folder that holds the files of a commit and nothing else, so that all of them are source.
    pub fn scan_export(store: &Store, root: &Path) -> Self {
        let mut tree = Self { root: root.into(), ..Self::default() };
        let mut pending = vec![PathBuf::new()];
        while let Some(folder) = pending.pop() {
            for child in children(&root.join(&folder)) {
                let path = folder.join(child.file_name());
                match child.metadata() {
                    _ if kinds::is_bookkeeping(&path) || store.resolve(&path) == store.root => {}
                    Ok(file) if file.is_dir() => pending.push(path),
                    Ok(file) => _ = tree.files.insert(path, source_entry(&child.path(), &file)),
                    Err(_) => {}
                }
            }
            tree.folders.insert(folder);
        }
        tree
    }

    /// Notes the code that `launch` can reach through its search paths, beyond the root.
    pub fn add_search_paths(&mut self, launch: &Launch) {
        let lists = SEARCH_PATHS.iter().filter_map(|name| launch.variable(name));
        for list in lists.collect::<Vec<_>>() {
            list.split(':').for_each(|folder| self.add_outside(&launch.cwd.join(folder)));
        }
    }

    fn add_outside(&mut self, path: &Path) {
        let is_beyond = |real: &PathBuf| !real.starts_with(&self.root) && !self.root.starts_with(real);
        let mut pending = Vec::from_iter(path.canonicalize().ok().filter(is_beyond));
        let mut budget = MOST_OUTSIDE.saturating_sub(self.outside.len());
        while let Some(path) = pending.pop().filter(|_| budget > 0) {
            budget -= 1;
            if kinds::is_system(&path)
                || is_foreign(&path.to_string_lossy())
                || kinds::is_bookkeeping(&path)
                || path.ends_with("__pycache__")
            {
                continue;
            }
            match path.symlink_metadata() {
                Ok(file) if file.is_file() => _ = self.outside.insert(path, Stamp::from(&file)),
                Ok(file) if file.is_dir() => pending.extend(children(&path).map(|child| child.path())),
                _ => {}
            }
        }
    }
}

fn is_apart(store: &Store, root: &Path, path: &Path) -> bool {
    // A home's hidden files are the user's keys, history and settings.
    let is_hidden = path.as_os_str().as_encoded_bytes().starts_with(b".") && path.iter().count() == 1;
    let is_private = is_hidden && is_home(root) && !kinds::is_dependency_folder(&root.join(path));
    kinds::is_bookkeeping(path) || store.root.strip_prefix(root) == Ok(path) || is_private
}

impl Scan<'_> {
    fn folder(&mut self, folder: &Path, zone: Zone) -> Result<(), String> {
        for child in children(&self.tree.root.join(folder)) {
            let (path, whole) = (folder.join(child.file_name()), child.path());
            let Ok(file) = child.metadata() else { continue };
            if is_apart(self.store, &self.tree.root, &path) || !(file.is_dir() || file.is_file() || file.is_symlink()) {
                self.tree.apart.insert(path);
            } else if !file.is_dir() {
                self.file(path, &whole, &file, zone)?;
            } else if let Some(inner) = self.zone_of(&path, &whole, zone) {
                let begins_dependencies = matches!(inner, Zone::Dependencies) && !matches!(zone, Zone::Dependencies);
                self.tree.dependencies.extend(begins_dependencies.then(|| path.clone()));
                self.folder(&path, inner)?;
                if !matches!(inner, Zone::Cache(..CACHE_DEPTH)) {
                    self.tree.folders.insert(path);
                }
            }
        }
        Ok(())
    }

    /// `None` for a folder that is left out.
    fn zone_of(&self, path: &Path, whole: &Path, around: Zone) -> Option<Zone> {
        Some(match around {
            Zone::Dependencies => around,
            Zone::Cache(levels) => Zone::Cache(levels.checked_sub(1).filter(|_| !path.ends_with("incremental"))?),
            _ if path.ends_with("__pycache__") => return None,
            _ if kinds::is_dependency_folder(whole) => Zone::Dependencies,
            _ if kinds::is_build_cache(whole) => Zone::Cache(CACHE_DEPTH),
            _ if self.ignored.contains(path) => Zone::Made,
            _ if kinds::is_build_folder(path) && !kinds::holds_sources(whole, path) => Zone::Made,
            _ if whole.join("CMakeCache.txt").exists() => Zone::Made,
            _ => around,
        })
    }

    fn file(&mut self, path: PathBuf, whole: &Path, file: &Metadata, zone: Zone) -> Result<(), String> {
        if matches!(zone, Zone::Cache(..CACHE_DEPTH)) && !is_executable(file) {
            return Ok(());
        }
        let (entry, is_untracked) = (source_entry(whole, file), !self.tracked.contains(&path));
        let (link, is_product) = (&entry.link, entry.is_product);
        let is_made = is_product || matches!(zone, Zone::Made | Zone::Cache(_)) || self.ignored.contains(&path);
        let role = match zone {
            Zone::Dependencies if is_untracked => Role::Dependency,
            _ if (is_untracked && is_made) || file.len() > LARGEST_SOURCE => Role::Data,
            _ if kinds::holds_secrets(&path) && link.is_none() => Role::Data,
            _ => Role::Source,
        };
        if link.is_some() {
            self.tree.add_outside(whole);
        }
        if role == Role::Source {
            self.sources = (self.sources.0 + 1, self.sources.1 + file.len());
        }
        self.tree.files.insert(path, Entry { role, is_untracked, ..entry });
        match self.sources {
            (_, bytes) if bytes > MOST_BYTES => {
                Err(format!("its sources are over {}", Unit::Bytes.show(MOST_BYTES as f64)))
            }
            (count, _) if count > MOST_SOURCES => Err(format!("it has over {MOST_SOURCES} source files")),
            _ if self.tree.files.len() > MOST_FILES => Err(format!("it has over {MOST_FILES} files")),
            _ => Ok(()),
        }
    }
}
