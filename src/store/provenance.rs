//! What a measurement was made from: the commit and the input files.

use std::path::Path;

use super::git::git;
use super::record::{FileRecord, GitRecord};
use super::{Store, files};
use crate::process::output_of;
use crate::process::plan::Launch;

/// Reading more would delay the run and push its data out of the page cache.
const LARGEST_DIGESTED: u64 = 1 << 30;
const MOST_INPUTS: usize = 64;

impl Store {
    pub fn git_state(&self, folder: &Path) -> Option<GitRecord> {
        let status = output_of(git(folder).args(["status", "--porcelain=v2", "--branch", "--untracked-files=no"]))?;
        let commit =
            status.lines().find_map(|line| line.strip_prefix("# branch.oid ")).filter(|id| !id.starts_with('('));
        // Our own reports may be committed, and change with every run.
        let outputs = format!("{}/", self.root.file_name()?.to_string_lossy());
        let dirty = status.lines().any(|line| !line.starts_with('#') && !line.contains(&outputs));
        Some(GitRecord { commit: commit.map(str::to_owned), dirty })
    }

    pub fn describe_file(&self, path: &Path, with_digest: bool) -> Option<FileRecord> {
        let bytes = path.metadata().ok().filter(|file| file.is_file())?.len();
        let sha256 = (with_digest && bytes <= LARGEST_DIGESTED).then(|| files::sha256_of_file(path).ok()).flatten();
        Some(FileRecord { path: self.show(path.components().collect::<std::path::PathBuf>()), bytes, sha256 })
    }

    /// The files that the command's arguments name, alone or as `--flag=FILE`, and its standard input.
    pub fn input_files(&self, launch: &Launch) -> Vec<FileRecord> {
        let words = launch
            .argv
            .iter()
            .skip(1)
            .flat_map(|word| [Some(word.as_str()), word.split_once('=').map(|(_, value)| value)]);
        let paths = words.flatten().map(|word| launch.cwd.join(word)).chain(launch.stdin.clone());
        let real = paths.filter(|path| !["/proc", "/sys", "/dev"].iter().any(|system| path.starts_with(system)));
        let mut inputs: Vec<FileRecord> =
            real.filter_map(|path| self.describe_file(&path, true)).take(MOST_INPUTS).collect();
        inputs.dedup();
        inputs
    }
}
