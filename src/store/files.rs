//! Atomic writes, in a folder that several users may share.
//!
//! What we create takes its permissions from the folder around it, whatever the umask: whoever may write to the
//! outputs folder may then add runs and resolve anyone's stop.

use std::fs::{self, DirEntry, File, Metadata, Permissions};
use std::io::{self, ErrorKind, Write};
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use sha2::{Digest, Sha256};

use crate::error::{IoContext, Result};
use crate::model::units::hex;

const STICKY: u32 = 0o1000;

/// Nothing for a folder that cannot be read.
pub fn children(folder: &Path) -> impl Iterator<Item = DirEntry> + use<> {
    folder.read_dir().into_iter().flatten().flatten()
}

pub fn modified(path: &Path) -> Option<SystemTime> {
    path.metadata().and_then(|file| file.modified()).ok()
}

pub fn is_executable(file: &Metadata) -> bool {
    file.is_file() && file.mode() & 0o111 != 0
}

/// With no link among its folders. The file itself may be one, or be absent.
pub fn in_real_folder(path: &Path) -> Option<PathBuf> {
    Some(path.parent()?.canonicalize().ok()?.join(path.file_name()?))
}

fn parent_of(path: &Path) -> &Path {
    path.parent().filter(|parent| !parent.as_os_str().is_empty()).unwrap_or(Path::new("."))
}

fn parent_mode(path: &Path) -> io::Result<u32> {
    Ok(parent_of(path).metadata()?.mode() & 0o7777)
}

/// Root, working in a user's project, leaves files that the user can still manage.
fn adopt(path: &Path) {
    if rustix::process::geteuid().is_root()
        && let Ok(parent) = parent_of(path).metadata()
    {
        let _ = std::os::unix::fs::lchown(path, Some(parent.uid()), Some(parent.gid()));
    }
}

/// False if it was there already.
pub fn create_folder(path: &Path) -> io::Result<bool> {
    match fs::create_dir(path) {
        Err(error) if error.kind() == ErrorKind::AlreadyExists => return Ok(false),
        other => other?,
    }
    // Some file systems have no permissions to set.
    let _ = fs::set_permissions(path, Permissions::from_mode(parent_mode(path)? & !STICKY | 0o700));
    adopt(path);
    Ok(true)
}

pub fn create_root(root: &Path) -> Result<()> {
    if root.is_dir() {
        return Ok(());
    }
    // That everyone may write to /tmp says nothing about who should share a folder inside it.
    let inherits = parent_mode(root).is_ok_and(|mode| mode & STICKY == 0);
    if inherits { create_folder(root).map(drop) } else { fs::create_dir_all(root) }.doing("create", root)
}

/// Lets those who may read its folder read a file that another program wrote.
pub fn share(path: &Path, is_program: bool) {
    if let Ok(mode) = parent_mode(path) {
        let _ =
            fs::set_permissions(path, Permissions::from_mode(mode & if is_program { 0o555 } else { 0o444 } | 0o600));
    }
    adopt(path);
}

/// Readers see the old content or the new, never a part.
pub fn write(path: &Path, bytes: &[u8]) -> Result<()> {
    write_with(path, false, |file| file.write_all(bytes))
}

/// For content that is too large to hold twice.
pub fn write_with(path: &Path, is_program: bool, fill: impl FnOnce(&mut File) -> io::Result<()>) -> Result<()> {
    let attempt = || {
        let mut file = tempfile::Builder::new().prefix(".tmp").tempfile_in(parent_of(path))?;
        fill(file.as_file_mut())?;
        share(file.path(), is_program);
        file.persist(path).map(drop).map_err(|failure| failure.error)
    };
    attempt().doing("write", path)
}

/// A temporary folder for what may hold secrets.
pub fn private_folder() -> Result<tempfile::TempDir> {
    let permissions = Permissions::from_mode(0o700);
    tempfile::Builder::new().permissions(permissions).tempdir().doing("create a folder in", &std::env::temp_dir())
}

/// Read access is enough to lock a file, so any user can lock one that another made.
pub fn open_lock(path: &Path) -> Result<File> {
    match File::create_new(path) {
        Ok(_) => share(path, false),
        Err(error) if error.kind() == ErrorKind::AlreadyExists => {}
        Err(error) => return Err(error).doing("create", path),
    }
    File::open(path).doing("open", path)
}

/// The free bytes of the disk that holds `folder`.
pub fn room(folder: &Path) -> u64 {
    let disk = rustix::fs::statvfs(folder).ok().filter(|disk| disk.f_blocks > 0);
    disk.map_or(u64::MAX, |disk| disk.f_bavail.saturating_mul(disk.f_frsize))
}

pub fn is_disk_full(folder: &Path) -> bool {
    room(folder) < 256 << 10
}

pub fn sha256(bytes: &[u8]) -> String {
    hex(&Sha256::digest(bytes))
}

pub fn sha256_of_file(path: &Path) -> io::Result<String> {
    let mut digest = Sha256::new();
    io::copy(&mut io::BufReader::with_capacity(256 << 10, File::open(path)?), &mut digest)?;
    Ok(hex(&digest.finalize()))
}

/// `name` as part of a file name. Names that had to change get a digest, so that two never collide.
pub fn safe_name(name: &str) -> String {
    let is_safe = |c: char| c.is_alphanumeric() || matches!(c, '-' | '_' | '.' | '+');
    let safe: String = name.chars().take(48).map(|c| if is_safe(c) { c } else { '_' }).collect();
    if safe == name { safe } else { format!("{}-{}", safe.replace('.', "_"), &sha256(name.as_bytes())[..6]) }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_cannot_leave_the_folder_or_collide() {
        assert_eq!(safe_name("query-1.5"), "query-1.5");
        assert!(safe_name("../../x").starts_with("______x-"));
        assert_ne!(safe_name("a b"), safe_name("a/b"));
    }
}
