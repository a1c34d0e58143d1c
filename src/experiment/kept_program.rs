//! What a baseline keeps of one version: the files that its program runs from, and the project as it was found.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use super::trials::Programs;
use crate::binary::shipped::Binary;
use crate::error::{IoContext, Result};
use crate::process::opened::{self, Opened};
use crate::process::plan::Launch;
use crate::store::record::{BinaryRecord, FileRecord};
use crate::store::tree::files::{Role, Tree};
use crate::store::tree::root_for;
use crate::store::{Store, files};

#[derive(Clone, Default)]
pub struct KeptProgram {
    pub program: String,
    /// The program first, unless it is a script.
    pub binaries: Vec<BinaryRecord>,
    /// Which of them are the user's shared libraries.
    pub libraries: Vec<String>,
    /// Scripts and data. They cannot be run from a copy, but a change in them can be noticed.
    pub inputs: Vec<FileRecord>,
}

/// A file that the command names and writes is its output, and no input.
pub fn is_older(store: &Store, input: &FileRecord, began: SystemTime) -> bool {
    files::modified(&store.resolve(&input.path)).is_some_and(|time| time < began)
}

impl KeptProgram {
    /// With what a run that `began` then has loaded, and those of the `named` files that it did not write.
    pub fn keep(
        store: &Store,
        program: &Path,
        loaded: &Programs,
        named: &[FileRecord],
        began: SystemTime,
    ) -> Result<Self> {
        let libraries = loaded.libraries.iter().map(|path| store.show(path)).collect();
        let mut kept = Self { program: store.show(program), libraries, ..Self::default() };
        kept.add_file(store, program)?;
        loaded.libraries.iter().chain(&loaded.executables).try_for_each(|path| kept.add_file(store, path))?;
        kept.inputs.extend(named.iter().filter(|input| !kept.inputs.contains(input)).cloned().collect::<Vec<_>>());
        kept.inputs.retain(|input| is_older(store, input, began));
        Ok(kept)
    }

    fn add_file(&mut self, store: &Store, path: &Path) -> Result<()> {
        let mut known = self.binaries.iter().map(|it| &it.path).chain(self.inputs.iter().map(|it| &it.path));
        if known.any(|known| *known == store.show(path)) {
            return Ok(());
        }
        match Binary::open(path) {
            Ok(binary) => self.binaries.push(store.keep_binary(&path.to_string_lossy(), &binary)?),
            Err(_) => self.inputs.extend(store.describe_file(path, true)),
        }
        Ok(())
    }

    /// Forgets the files in these folders, which are pinned in another way.
    pub fn leave_out(&mut self, store: &Store, folders: &[&Path]) {
        let is_elsewhere = |path: &String| !folders.iter().any(|folder| store.resolve(path).starts_with(folder));
        self.binaries.retain(|binary| is_elsewhere(&binary.path));
        self.inputs.retain(|input| is_elsewhere(&input.path));
    }

    fn can_be_copied(&self, binary: &BinaryRecord) -> bool {
        binary.path == self.program || self.libraries.contains(&binary.path)
    }

    /// A program that the command starts by its own path, and that is no longer the kept one.
    pub fn rebuilt_child(&self, store: &Store) -> Option<&String> {
        self.binaries
            .iter()
            .find(|it| !self.can_be_copied(it) && !store.is_unchanged(&it.path, &it.kept))
            .map(|it| &it.path)
    }

    pub fn edited_input(&self, store: &Store) -> Option<&String> {
        let is_edited =
            |input: &&FileRecord| store.describe_file(&store.resolve(&input.path), true).as_ref() != Some(input);
        self.inputs.iter().find(is_edited).map(|input| &input.path)
    }

    /// Lays the kept program and libraries out under `root` as they lay under `/`, so that `$ORIGIN` still works, and
    /// makes `launch` use them.
    pub fn restore(&self, store: &Store, root: &Path, launch: &mut Launch) -> Result<()> {
        let mut search: Vec<PathBuf> = Vec::new();
        for binary in self.binaries.iter().filter(|binary| self.can_be_copied(binary)) {
            let original = store.resolve(&binary.path);
            let copy: PathBuf =
                root.iter().chain(original.iter().filter(|part| *part != "/" && *part != "..")).collect();
            let (folder, object) = (copy.parent().unwrap_or(root), store.object(&binary.kept));
            std::fs::create_dir_all(folder).doing("create", folder)?;
            std::fs::copy(&object, &copy).doing("restore", &object)?;
            if binary.path == self.program {
                launch.program = copy;
            } else {
                search.push(folder.into());
            }
        }
        launch.search_first("LD_LIBRARY_PATH", &search);
        Ok(())
    }
}

/// The tree before the command's first run, and what that run read from its build folders.
pub struct Snapshot {
    before: Tree,
    read: Opened,
}

/// `Err` says why the project cannot be kept.
pub type Taken<T> = std::result::Result<T, String>;

fn scan(store: &Store, root: &Path) -> Taken<Tree> {
    Tree::scan(store, root).map_err(|why| format!("{} was not kept, as {why}", root.display()))
}

impl Snapshot {
    pub fn around<T>(store: &Store, cwd: &Path, first_run: impl FnOnce() -> T) -> (T, Taken<Self>) {
        let root = root_for(store, cwd);
        let before = match scan(store, &root) {
            Ok(tree) => tree,
            Err(why) => return (first_run(), Err(why)),
        };
        let made = before.files.iter().filter(|(_, entry)| entry.role == Role::Data);
        let folders: BTreeSet<PathBuf> = made.filter_map(|(path, _)| Some(root.join(path).parent()?.into())).collect();
        let (outcome, read) = opened::during(&folders, first_run);
        (outcome, Ok(Self { before, read: read.unwrap_or(Opened { is_partial: true, ..Opened::default() }) }))
    }

    /// Right after that run. Returns the tree to keep, in which what the command writes has the role of an output.
    pub fn finish(self, store: &Store, launch: &Launch) -> Taken<Tree> {
        let Self { before, read } = self;
        let mut tree = scan(store, &before.root)?;
        tree.add_search_paths(launch);
        for (path, entry) in tree.files.iter_mut().filter(|(_, entry)| entry.role != Role::Dependency) {
            let is_written = !before.files.get(path).is_some_and(|then| then.is_same(entry));
            if is_written && !entry.is_runnable(path) {
                entry.role = Role::Output;
            }
            let is_opened = read.files.contains(&tree.root.join(path)) || (read.is_partial && entry.role == Role::Data);
            entry.is_used = is_opened || entry.role == Role::Output;
        }
        Ok(tree)
    }
}
