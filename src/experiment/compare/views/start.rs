//! The files that each of a side's runs starts from, and the way back to them.

use std::cell::Cell;
use std::collections::BTreeSet;
use std::ffi::OsStr;
use std::fs::{self, Metadata, Permissions};
use std::os::unix::fs::{MetadataExt, PermissionsExt, symlink};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use rustc_hash::{FxHashMap, FxHashSet};
use walkdir::WalkDir;

use super::layout::{Origins, copy_file};
use crate::error::{IoContext, Result};
use crate::store::kinds;
use crate::store::scratch::remove;

#[derive(Clone, PartialEq)]
enum Node {
    Folder { mode: u32 },
    File { mode: u32, bytes: u64, modified: SystemTime, changed: (i64, i64) },
    Link(PathBuf),
    Special,
}

impl Node {
    fn of(path: &Path, file: &Metadata) -> Self {
        let (mode, modified) = (file.mode() & 0o7777, file.modified().unwrap_or(SystemTime::UNIX_EPOCH));
        match () {
            _ if file.is_dir() => Self::Folder { mode },
            _ if file.is_file() => {
                Self::File { mode, bytes: file.len(), modified, changed: (file.ctime(), file.ctime_nsec()) }
            }
            _ => fs::read_link(path).map_or(Self::Special, Self::Link),
        }
    }

    fn is_folder(&self) -> bool {
        matches!(self, Self::Folder { .. })
    }
}

/// All that lies in some folders, with no link followed.
#[derive(Default)]
pub struct Listing(FxHashMap<PathBuf, Node>);

impl Listing {
    fn of(walks: impl IntoIterator<Item = WalkDir>) -> Self {
        let entries = walks.into_iter().flat_map(|walk| walk.follow_root_links(false)).flatten();
        let node = |path: &Path| Some((path.into(), Node::of(path, &path.symlink_metadata().ok()?)));
        Self(entries.filter_map(|it| node(it.path())).collect())
    }

    /// In order, so a folder comes before what it holds.
    fn differences<'a>(&'a self, other: &'a Self) -> BTreeSet<&'a PathBuf> {
        let changed = self.0.iter().filter(|(path, node)| other.0.get(*path) != Some(node)).map(|it| it.0);
        changed.chain(other.0.keys().filter(|path| !self.0.contains_key(*path))).collect()
    }

    /// The files and links that were made, changed or removed since `before`.
    pub fn files_changed_since(&self, before: &Self) -> BTreeSet<PathBuf> {
        let is_file =
            |path: &&PathBuf| [self, before].iter().any(|it| it.0.get(*path).is_some_and(|it| !it.is_folder()));
        self.differences(before).into_iter().filter(is_file).cloned().collect()
    }
}

#[derive(Default)]
pub struct Start {
    top: PathBuf,
    listing: Listing,
    /// Where each file's content can be had again.
    pub origins: Origins,
    backups: PathBuf,
    /// The folders in which runs have changed something.
    touched: BTreeSet<PathBuf>,
    /// Whether anything has run since the files were last seen to be as listed.
    may_differ: Cell<bool>,
}

impl Start {
    pub fn new(top: &Path, origins: Origins, backups: PathBuf) -> Self {
        let mut start = Self { top: top.into(), origins, backups, ..Self::default() };
        start.listing = start.now();
        start
    }

    pub fn now(&self) -> Listing {
        Listing::of([WalkDir::new(&self.top)])
    }

    pub fn changed_files(&self) -> BTreeSet<PathBuf> {
        let now = self.now();
        self.may_differ.set(!now.differences(&self.listing).is_empty());
        now.files_changed_since(&self.listing)
    }

    /// Before anything runs in the view.
    pub fn expect_changes(&self) {
        self.may_differ.set(true);
    }

    pub fn has(&self, path: &Path) -> bool {
        self.listing.0.contains_key(path)
    }

    pub fn has_link(&self, path: &Path) -> bool {
        matches!(self.listing.0.get(path), Some(Node::Link(_)))
    }

    fn back_up(&mut self, path: &Path, from: &Path) -> Result<PathBuf> {
        let backup = self.backups.join(format!("{:016x}", fastrand::u64(..)));
        copy_file(from, &backup, 0o600, SystemTime::now()).doing("copy", from)?;
        self.origins.insert(path.into(), backup.clone());
        Ok(backup)
    }

    /// Makes the changes that `stays` chooses a part of the start. `origins` are of files that were just copied in.
    pub fn adopt(&mut self, stays: impl Fn(&Path) -> bool, mut origins: Origins) -> Result<()> {
        let now = self.now();
        let changed: Vec<PathBuf> =
            now.differences(&self.listing).into_iter().filter(|it| stays(it)).cloned().collect();
        let mut bulky: Option<PathBuf> = None;
        for path in changed {
            self.origins.remove(&path);
            // All that is listed lies in real folders, so a reset never writes through a link.
            if self.listing.0.remove(&path).is_some_and(|it| it.is_folder())
                && !now.0.get(&path).is_some_and(Node::is_folder)
            {
                self.listing.0.retain(|below, _| !below.starts_with(&path));
            }
            let Some(node) = now.0.get(&path) else { continue };
            bulky.take_if(|folder| !path.starts_with(folder));
            if let Some(origin) = origins.remove(&path) {
                self.origins.insert(path.clone(), origin);
            } else if node.is_folder() && bulky.is_none() && !kinds::may_hold_own_files(&path) {
                bulky = Some(path.clone());
            } else if matches!(node, Node::File { .. }) && bulky.is_none() && !kinds::is_bytecode(&path) {
                self.back_up(&path, &path)?;
            }
            let with_folders = path.ancestors().filter_map(|it| now.0.get_key_value(it));
            self.listing.0.extend(with_folders.map(|(path, node)| (path.clone(), node.clone())));
        }
        Ok(())
    }

    /// The next reset removes it.
    pub fn leave_out(&mut self, path: &Path) {
        self.listing.0.remove(path);
        self.expect_changes();
    }

    /// Looks at every file.
    pub fn reset(&mut self) -> Result<()> {
        if !self.may_differ.replace(false) {
            return Ok(());
        }
        let now = self.now();
        let changed: Vec<PathBuf> = now.differences(&self.listing).into_iter().cloned().collect();
        self.restore(&changed)
    }

    /// Looks only at the folders in which earlier runs changed something, so it takes no longer in a large project.
    pub fn reset_as_before(&mut self) -> Result<()> {
        self.touched.retain(|folder| self.listing.0.contains_key(folder));
        // Nothing may be written through a link that a run has put in a folder's place.
        if !self.touched.iter().all(|folder| folder.canonicalize().is_ok_and(|real| real == *folder)) {
            return self.reset();
        }
        if self.touched.is_empty() {
            return Ok(());
        }
        let now = Listing::of(self.touched.iter().map(|folder| WalkDir::new(folder).min_depth(1).max_depth(1)));
        let touched: FxHashSet<&OsStr> = self.touched.iter().map(|it| it.as_os_str()).collect();
        let children =
            self.listing.0.iter().filter(|(it, _)| it.parent().is_some_and(|it| touched.contains(it.as_os_str())));
        let then = Listing(children.map(|(path, node)| (path.clone(), node.clone())).collect());
        let changed: Vec<PathBuf> = now.differences(&then).into_iter().cloned().collect();
        match changed.iter().any(|path| then.0.get(path).is_some_and(Node::is_folder)) {
            true => self.reset(),
            false => self.restore(&changed),
        }
    }

    fn restore(&mut self, changed: &[PathBuf]) -> Result<()> {
        let mut modes = Vec::new();
        for path in changed {
            let (Some(folder), wanted) = (path.parent(), self.listing.0.get(path).cloned()) else { continue };
            // What lay below a link or a removed folder has gone with it.
            if wanted.is_none() && !self.listing.0.get(folder).is_some_and(Node::is_folder) {
                continue;
            }
            self.touched.insert(folder.into());
            if let Some(&Node::Folder { mode }) =
                self.listing.0.get(folder).filter(|it| matches!(it, Node::Folder { mode } if mode & 0o200 == 0))
            {
                fs::set_permissions(folder, Permissions::from_mode(0o700)).doing("restore", folder)?;
                modes.push((folder, mode));
            }
            match wanted {
                Some(Node::Folder { mode }) => {
                    if !path.symlink_metadata().is_ok_and(|it| it.is_dir()) {
                        remove(path).and_then(|()| fs::create_dir(path)).doing("restore", path)?;
                    }
                    fs::set_permissions(path, Permissions::from_mode(0o700)).doing("restore", path)?;
                    modes.push((path.as_path(), mode));
                }
                Some(Node::File { mode, modified, .. }) => self.restore_file(path, mode, modified)?,
                Some(Node::Link(target)) => remove(path).and_then(|()| symlink(target, path)).doing("restore", path)?,
                Some(Node::Special) => {}
                None => remove(path).doing("remove", path)?,
            }
        }
        modes.iter().rev().try_for_each(|(path, mode)| {
            fs::set_permissions(path, Permissions::from_mode(*mode)).doing("restore", path)
        })
    }

    /// One without an origin was installed or cached by a build, and stays as the run left it.
    fn restore_file(&mut self, path: &Path, mode: u32, modified: SystemTime) -> Result<()> {
        if let Some(origin) = self.origins.get(path).cloned() {
            // The user's own file may change while the runs go on.
            let backup = if origin.starts_with(&self.backups) { origin } else { self.back_up(path, &origin)? };
            remove(path).and_then(|()| copy_file(&backup, path, mode, modified)).doing("restore", path)?;
        }
        match path.symlink_metadata() {
            Ok(file) => self.listing.0.insert(path.into(), Node::of(path, &file)),
            Err(_) => self.listing.0.remove(path),
        };
        Ok(())
    }
}
