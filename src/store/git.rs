//! What the user's own `git` says of a repository. Nothing here writes to it.

use std::collections::HashSet;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use crate::error::{Error, IoContext, Result};
use crate::model::units::clip;

pub struct Repository {
    pub root: PathBuf,
}

#[derive(Clone)]
pub struct Commit {
    pub id: String,
    pub subject: String,
    pub is_merge: bool,
}

impl Commit {
    pub fn short_id(&self) -> &str {
        &self.id[..self.id.len().min(12)]
    }
}

const ONE_LINE: &str = "--format=%H%x00%P%x00%s";

pub(super) fn git(folder: &Path) -> Command {
    let mut git = Command::new("git");
    git.current_dir(folder).stdin(Stdio::null()).arg("--no-optional-locks");
    for setting in ["hooksPath=/dev/null", "fsmonitor=false", "splitIndex=false", "sparseCheckout=false"] {
        git.args(["-c", &format!("core.{setting}")]);
    }
    git
}

fn ask(git: &mut Command) -> Result<Vec<u8>> {
    let output =
        git.output().map_err(|error| Error::unavailable(format!("Cannot run git: {error}."), "Install it."))?;
    let said = clip(String::from_utf8_lossy(&output.stderr).trim(), 400);
    if output.status.success() {
        Ok(output.stdout)
    } else {
        Err(Error::argument("revision", format!("git says: {said}")))
    }
}

fn records(listing: &[u8]) -> impl Iterator<Item = &[u8]> {
    listing.split(|&byte| byte == 0).filter(|record| !record.is_empty())
}

fn path_of(bytes: &[u8]) -> PathBuf {
    Path::new(OsStr::from_bytes(bytes)).components().collect()
}

/// By the rules of the checkout or submodule that it lies in, or lay in.
pub fn ignores(path: &Path) -> bool {
    let folder = path.ancestors().skip(1).find(|it| it.is_dir());
    folder.is_some_and(|folder| ask(git(folder).args(["check-ignore", "--quiet", "--"]).arg(path)).is_ok())
}

impl Repository {
    /// Where its history lies, if that is not in its working tree.
    pub fn own_folder(&self) -> Option<PathBuf> {
        let said =
            self.root.join(".git").is_file().then(|| ask(git(&self.root).args(["rev-parse", "--git-common-dir"])))?;
        self.root.join(path_of(said.ok()?.trim_ascii_end())).canonicalize().ok()
    }

    /// The one whose working tree holds `folder`.
    pub fn around(folder: &Path) -> Result<Self> {
        let root = path_of(ask(git(folder).args(["rev-parse", "--show-toplevel"]))?.trim_ascii_end());
        if ask(git(folder).args(["check-ignore", "--quiet", "."])).is_ok() && folder != root {
            return Err(Error::argument(
                "revision",
                format!("git ignores {}, so it has no history.", folder.display()),
            ));
        }
        Ok(Self { root })
    }

    fn paths(&self, options: &[&str]) -> Result<HashSet<PathBuf>> {
        Ok(records(&ask(git(&self.root).args(["ls-files", "-z"]).args(options))?).map(path_of).collect())
    }

    pub fn tracked(&self) -> Result<HashSet<PathBuf>> {
        self.paths(&["--cached", "--recurse-submodules"])
    }

    /// A folder stands for all that is in it.
    pub fn ignored(&self) -> Result<HashSet<PathBuf>> {
        self.paths(&["--others", "--ignored", "--exclude-standard", "--directory"])
    }

    fn log(&self, selection: &[&str]) -> Result<Vec<Commit>> {
        let listing = ask(git(&self.root).args(["log", "--no-show-signature", ONE_LINE]).args(selection).arg("--"))?;
        let commit = |line: &str| {
            let (id, (parents, subject)) =
                line.split_once('\0').and_then(|(id, rest)| Some((id, rest.split_once('\0')?)))?;
            Some(Commit { id: id.into(), subject: clip(subject, 200), is_merge: parents.contains(' ') })
        };
        Ok(String::from_utf8_lossy(&listing).lines().filter_map(commit).collect())
    }

    pub fn commit(&self, revision: &str) -> Result<Commit> {
        let id =
            ask(git(&self.root).args(["rev-parse", "--verify", "--end-of-options", &format!("{revision}^{{commit}}")]));
        let found = id.and_then(|id| self.log(&["-1", String::from_utf8_lossy(&id).trim()])).ok();
        found.and_then(|mut commits| commits.pop()).ok_or_else(|| {
            let problem = format!(
                "{:?} is no branch, tag or commit of {}. In a shallow clone, fetch it first.",
                clip(revision, 100),
                self.root.display()
            );
            Error::argument("revision", problem)
        })
    }

    /// Those that lead to `last` and that `first` lacks, oldest first. A merged branch counts as its merge.
    pub fn commits_between(&self, first: &str, last: &str) -> Result<Vec<Commit>> {
        self.log(&["--first-parent", "--reverse", &format!("{first}..{last}")])
    }

    /// Writes the files of a commit and of its submodules into `folder`, through an index of our own.
    pub fn export(&self, commit: &str, folder: &Path) -> Result<()> {
        std::fs::create_dir_all(folder).doing("create", folder)?;
        let scratch = super::files::private_folder()?;
        let with_own_index = || {
            let mut git = git(&self.root);
            git.env("GIT_INDEX_FILE", scratch.path().join("index"));
            git
        };
        ask(with_own_index().args(["read-tree", "--no-recurse-submodules", commit]))?;
        ask(with_own_index().arg("--work-tree").arg(folder).args(["checkout-index", "--all", "--force"]))?;
        let listing = ask(git(&self.root).args(["ls-tree", "-r", "-z", commit]))?;
        for link in records(&listing).filter_map(|record| record.strip_prefix(b"160000 commit ")) {
            let (id, path) = link.split_at(memchr::memchr(b'\t', link).unwrap_or(0));
            self.export_submodule(&path_of(&path[1..]), &String::from_utf8_lossy(id), folder)?;
        }
        Ok(())
    }

    fn export_submodule(&self, path: &Path, commit: &str, folder: &Path) -> Result<()> {
        let inner = Self { root: self.root.join(path) };
        // It is as empty in the working tree.
        if inner.root.read_dir().is_ok_and(|mut entries| entries.next().is_none()) {
            return Ok(());
        }
        if !inner.root.join(".git").exists() || inner.commit(commit).is_err() {
            let problem = format!(
                "it needs commit {commit} of the submodule {}, which this checkout lacks. Fetch it there, or choose a revision that has the same submodules.",
                path.display()
            );
            return Err(Error::argument("revision", problem));
        }
        inner.export(commit, &folder.join(path))
    }
}
