//! The list of a tree's files.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsString;
use std::fs::Metadata;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

/// Whether a baseline keeps it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Role {
    /// Always kept.
    Source,
    /// Built, large, secret, or ignored by git. Kept if the command read it, and it is fit to keep.
    #[serde(rename = "Made", alias = "Cached", alias = "Shared")]
    Data,
    /// Installed by a package manager. Never kept, so it must not change.
    Dependency,
    /// The command writes it, so it is no part of a version, unless it is a database.
    Output,
}

/// Tells a changed file without reading it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Stamp {
    pub bytes: u64,
    /// Seconds and nanoseconds.
    pub modified: (i64, i64),
}

impl From<&Metadata> for Stamp {
    fn from(file: &Metadata) -> Self {
        Self { bytes: file.len(), modified: (file.mtime(), file.mtime_nsec()) }
    }
}

pub type ContentId = [u8; 16];

pub fn content_id(bytes: &[u8]) -> ContentId {
    let digest = Sha256::digest(bytes);
    std::array::from_fn(|index| digest[index])
}

/// Saved as a MessagePack array, so fields are only appended.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Entry {
    pub role: Role,
    pub stamp: Stamp,
    pub mode: u32,
    /// Where a symbolic link points.
    pub link: Option<OsString>,
    /// Whether a compiler or a linker made it.
    pub is_product: bool,
    pub is_untracked: bool,
    /// The command read it.
    pub is_used: bool,
    pub content: Option<ContentId>,
    /// The index of its pack, and where it starts there.
    pub kept: Option<(u32, u64)>,
}

impl Entry {
    /// Code, or what is built from it.
    pub fn is_runnable(&self, path: &Path) -> bool {
        self.is_product || crate::store::kinds::is_code(path)
    }

    pub fn is_same(&self, other: &Self) -> bool {
        match (&self.link, self.content.zip(other.content)) {
            (Some(_), _) => self.link == other.link,
            (_, Some((own, others))) => own == others,
            _ => self.stamp == other.stamp,
        }
    }
}

#[derive(Clone, Default)]
pub struct Tree {
    pub root: PathBuf,
    /// By their paths from the root.
    pub files: BTreeMap<PathBuf, Entry>,
    pub folders: BTreeSet<PathBuf>,
    /// What links and search paths lead to beyond the root.
    pub outside: BTreeMap<PathBuf, Stamp>,
    /// The objects that hold the kept files.
    pub packs: Vec<String>,
    /// The folders that a package manager fills. This and the next two are known only of the present tree.
    pub dependencies: BTreeSet<PathBuf>,
    /// What is of no version: history, saved runs, sockets, and the hidden files of a home folder.
    pub apart: BTreeSet<PathBuf>,
    /// What was not listed, as the project is too large.
    pub unlisted: BTreeSet<PathBuf>,
}

/// `folder` itself counts too.
pub fn files_below<'a, T>(
    files: &'a BTreeMap<PathBuf, T>,
    folder: &'a PathBuf,
) -> impl Iterator<Item = (&'a PathBuf, &'a T)> {
    files.range::<PathBuf, _>(folder..).take_while(move |(path, _)| path.starts_with(folder))
}

impl Tree {
    /// The files that only one tree has, or that differ, each with its role in this one where it has one.
    pub fn differences<'a>(&'a self, other: &'a Self) -> impl Iterator<Item = (&'a Path, Role)> {
        let changed = self.files.iter().filter(|(path, own)| !other.files.get(*path).is_some_and(|it| own.is_same(it)));
        let added = other.files.iter().filter(|(path, _)| !self.files.contains_key(*path));
        changed.chain(added).map(|(path, entry)| (path.as_path(), entry.role))
    }

    /// Reads the files that `wanted` chooses, so that they are compared by content.
    pub fn digest(&mut self, wanted: impl Fn(&Path, &Entry) -> bool) {
        for (path, entry) in self.files.iter_mut().filter(|(path, it)| it.link.is_none() && wanted(path, it)) {
            entry.content = std::fs::read(self.root.join(path)).ok().map(|bytes| content_id(&bytes));
        }
    }
}
