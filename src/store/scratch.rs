//! A temporary folder that goes even if we are killed: the kernel then lets go of its lock, and the next one removes it.

use std::fs::{self, File, Permissions};
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::time::Duration;

use super::files::children;
use crate::error::{IoContext, Result};

const PREFIX: &str = "fermi";
/// Tells ours from another folder of such a name.
const MARK: &str = "fermiscope-scratch";

pub struct Scratch {
    pub path: PathBuf,
    _lock: File,
}

impl Scratch {
    /// Its name is `fermi`, then `infix`, then so many random letters. Only its owner can open it.
    pub fn new(parent: &Path, infix: &str, letters: usize) -> Result<Self> {
        remove_abandoned(parent);
        let (prefix, mut builder) = (format!("{PREFIX}{infix}"), tempfile::Builder::new());
        builder.prefix(&prefix).rand_bytes(letters).permissions(Permissions::from_mode(0o700));
        let path = builder.tempdir_in(parent).doing("create a folder in", parent)?.keep();
        let scratch =
            Self { _lock: File::open(&path).and_then(|it| it.lock().map(|()| it)).doing("lock", &path)?, path };
        // Only now, or another server could take it for abandoned.
        File::create(scratch.path.join(MARK)).doing("write", &scratch.path)?;
        Ok(scratch)
    }
}

impl Drop for Scratch {
    fn drop(&mut self) {
        let _ = remove(&self.path);
    }
}

fn remove_abandoned(parent: &Path) {
    for entry in children(parent).filter(|entry| entry.file_name().to_string_lossy().starts_with(PREFIX)) {
        // The processes of a server that has just been killed may still be at work in it.
        let is_ours_and_old = entry.metadata().is_ok_and(|folder| {
            let age = folder.modified().ok().and_then(|time| time.elapsed().ok());
            folder.is_dir() && folder.uid() == rustix::process::geteuid().as_raw() && age > Some(Duration::from_secs(5))
        });
        if is_ours_and_old
            && entry.path().join(MARK).exists()
            && File::open(entry.path()).is_ok_and(|lock| lock.try_lock().is_ok())
        {
            let _ = remove(&entry.path());
        }
    }
}

/// Also what a run has made unwritable.
pub fn remove(path: &Path) -> std::io::Result<()> {
    fn open_up(folder: &Path) {
        let _ = fs::set_permissions(folder, Permissions::from_mode(0o700));
        children(folder).filter(|it| it.file_type().is_ok_and(|it| it.is_dir())).for_each(|it| open_up(&it.path()));
    }
    match path.symlink_metadata() {
        Ok(it) if it.is_dir() => fs::remove_dir_all(path).or_else(|_| {
            open_up(path);
            fs::remove_dir_all(path)
        }),
        Ok(_) => fs::remove_file(path),
        Err(_) => Ok(()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_folder_of_ours_that_nobody_holds_is_removed() {
        let parent = tempfile::tempdir().unwrap();
        let [abandoned, users] = ["fermi.gone", "fermi.user"].map(|name| parent.path().join(name));
        let held = Scratch::new(parent.path(), "", 4).unwrap();
        [&abandoned, &users].into_iter().for_each(|it| fs::create_dir(it).unwrap());
        fs::write(abandoned.join(MARK), "").unwrap();
        let folders = [&abandoned, &users, &held.path];
        folders.iter().for_each(|it| File::open(it).unwrap().set_modified(std::time::UNIX_EPOCH).unwrap());
        let next = Scratch::new(parent.path(), "", 4).unwrap().path.clone();
        assert_eq!((folders.map(|it| it.exists()), next.exists()), ([false, true, true], false));
    }
}
