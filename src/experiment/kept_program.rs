//! One version of a program: the files that it runs from, of which copies are kept.

use std::path::{Path, PathBuf};
use std::time::SystemTime;

use super::trials::Programs;
use crate::binary::shipped::Binary;
use crate::error::{IoContext, Result};
use crate::process::plan::Launch;
use crate::store::record::{BinaryRecord, FileRecord};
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
    pub fn keep(store: &Store, launch: &Launch) -> Result<Self> {
        let mut build = Self { program: store.show(&launch.program), ..Self::default() };
        build.add_file(store, &launch.program)?;
        Ok(build)
    }

    fn add_file(&mut self, store: &Store, path: &Path) -> Result<()> {
        if self.paths().any(|known| *known == store.show(path)) {
            return Ok(());
        }
        match Binary::open(path) {
            Ok(binary) => self.binaries.push(store.keep_binary(&path.to_string_lossy(), &binary)?),
            Err(_) => self.inputs.extend(store.describe_file(path, true)),
        }
        Ok(())
    }

    /// Adds what a run that `began` then has loaded, and those of the `named` files that it did not write.
    pub fn add(&mut self, store: &Store, loaded: &Programs, named: &[FileRecord], began: SystemTime) -> Result<()> {
        loaded.libraries.iter().chain(&loaded.executables).try_for_each(|path| self.add_file(store, path))?;
        self.libraries.extend(loaded.libraries.iter().map(|path| store.show(path)));
        self.inputs.extend(named.iter().filter(|input| !self.inputs.contains(input)).cloned().collect::<Vec<_>>());
        self.inputs.retain(|input| is_older(store, input, began));
        Ok(())
    }

    /// Forgets the files in these folders, which are pinned in another way.
    pub fn leave_out(&mut self, store: &Store, folders: &[&Path]) {
        let is_elsewhere = |path: &String| !folders.iter().any(|folder| store.resolve(path).starts_with(folder));
        self.binaries.retain(|binary| is_elsewhere(&binary.path));
        self.inputs.retain(|input| is_elsewhere(&input.path));
    }

    pub fn paths(&self) -> impl Iterator<Item = &String> {
        self.binaries.iter().map(|binary| &binary.path).chain(self.inputs.iter().map(|input| &input.path))
    }

    fn can_be_copied(&self, binary: &BinaryRecord) -> bool {
        binary.path == self.program || self.libraries.contains(&binary.path)
    }

    /// The programs that the command starts by their own paths.
    pub fn started(&self) -> impl Iterator<Item = &BinaryRecord> {
        self.binaries.iter().filter(|binary| !self.can_be_copied(binary))
    }

    pub fn rebuilt_child(&self, store: &Store) -> Option<&String> {
        self.started().find(|binary| !store.is_unchanged(binary)).map(|binary| &binary.path)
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
