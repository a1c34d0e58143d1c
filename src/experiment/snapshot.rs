//! Keeps the project as a baseline found it.

use std::collections::BTreeSet;
use std::path::PathBuf;

use super::workload::Workload;
use crate::error::Result;
use crate::process::opened::{self, Opened};
use crate::store::Store;
use crate::store::record::TreeRecord;
use crate::store::run::Run;
use crate::store::tree::files::{Role, Stamp, Tree};
use crate::store::tree::root_for;

/// The tree before the command's first run, and what that run read from its build folders.
pub struct Snapshot {
    before: Tree,
    read: Opened,
}

pub struct Kept {
    pub record: TreeRecord,
    /// By the first run.
    pub written: Vec<(PathBuf, Stamp)>,
}

/// `Err` says why the project cannot be kept.
pub type Taken<T> = std::result::Result<T, String>;

impl Snapshot {
    pub fn around<T>(store: &Store, workload: &Workload, first_run: impl FnOnce() -> T) -> (T, Taken<Self>) {
        let root = root_for(store, &workload.launch.cwd);
        let before = match Tree::scan(store, &root) {
            Ok(tree) => tree,
            Err(why) => return (first_run(), Err(format!("{} was not kept, as {why}", root.display()))),
        };
        let made = before.files.iter().filter(|(_, entry)| entry.role == Role::Data);
        let folders: BTreeSet<PathBuf> = made.filter_map(|(path, _)| Some(root.join(path).parent()?.into())).collect();
        let (outcome, read) = opened::during(&folders, first_run);
        (outcome, Ok(Self { before, read: read.unwrap_or(Opened { is_partial: true, ..Opened::default() }) }))
    }

    /// Right after that run, which shows what the command writes.
    pub fn keep(self, store: &Store, run: &Run, workload: &Workload) -> Result<Taken<Kept>> {
        let Self { before, read } = self;
        let mut tree = match Tree::scan(store, &before.root) {
            Ok(tree) => tree,
            Err(why) => return Ok(Err(format!("{} was not kept, as {why}", before.root.display()))),
        };
        tree.add_search_paths(&workload.launch);
        let mut written = Vec::new();
        for (path, entry) in tree.files.iter_mut().filter(|(_, entry)| entry.role != Role::Dependency) {
            let is_written = !before.files.get(path).is_some_and(|then| then.is_same(entry));
            if is_written && !entry.is_runnable(path) {
                entry.role = Role::Output;
            }
            let is_opened = read.files.contains(&tree.root.join(path)) || (read.is_partial && entry.role == Role::Data);
            entry.is_used = is_opened || entry.role == Role::Output;
            written.extend((entry.role == Role::Output).then(|| (tree.root.join(path), entry.stamp)));
        }
        store.keep_tree(tree, &run.record.binaries, &run.secrets).map(|record| Ok(Kept { record, written }))
    }
}
