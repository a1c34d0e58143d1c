//! A mount namespace in which the protected files are read-only, and the copy covers the project.

use std::path::{Path, PathBuf};
use std::{fs, io};

use rustix::fs::StatVfsMountFlags;
use rustix::mount::{self, MountFlags, MountPropagationFlags};
use rustix::process::{getegid, geteuid};
use rustix::thread::{UnshareFlags, unshare_unsafe};

use super::settings::Guard;

/// Root gets no user namespace, in which it would lose its rights over other users' files.
fn unshare() -> io::Result<()> {
    let (user, group) = (geteuid(), getegid().as_raw());
    let flags = if user.is_root() { UnshareFlags::NEWNS } else { UnshareFlags::NEWNS | UnshareFlags::NEWUSER };
    // SAFETY: only `UnshareFlags::FILES` can hide a descriptor from its owner, and it is not among these.
    unsafe { unshare_unsafe(flags) }?;
    if !user.is_root() {
        fs::write("/proc/self/setgroups", "deny")?;
        fs::write("/proc/self/uid_map", format!("{0} {0} 1", user.as_raw()))?;
        fs::write("/proc/self/gid_map", format!("{group} {group} 1"))?;
    }
    Ok(mount::mount_change("/", MountPropagationFlags::DOWNSTREAM | MountPropagationFlags::REC)?)
}

fn mount_points() -> io::Result<Vec<PathBuf>> {
    let table = procfs::process::Process::myself().and_then(|it| it.mountinfo()).map_err(io::Error::other)?;
    let unescaped = |path: &Path| {
        let escapes = [("\\040", " "), ("\\011", "\t"), ("\\012", "\n"), ("\\134", "\\")];
        escapes.iter().fold(path.to_string_lossy().into_owned(), |text, (code, sign)| text.replace(code, sign))
    };
    Ok(table.iter().map(|mount| unescaped(&mount.mount_point).into()).collect())
}

fn make_read_only(point: &Path) -> io::Result<()> {
    // An ordinary user may not drop these.
    let locked = StatVfsMountFlags::NOSUID | StatVfsMountFlags::NODEV | StatVfsMountFlags::NOEXEC;
    let kept = MountFlags::from_bits_retain((rustix::fs::statvfs(point)?.f_flag & locked).bits() as u32);
    Ok(mount::mount_remount(point, MountFlags::BIND | MountFlags::RDONLY | kept, "")?)
}

pub fn enter(guard: &Guard) -> io::Result<()> {
    unshare()?;
    let protected = guard.protected.iter().filter(|path| path.exists());
    protected.clone().try_for_each(|path| mount::mount_bind_recursive(path, path))?;
    let inner = mount_points()?.into_iter().filter(|point| guard.protects(point) && point.exists());
    protected.cloned().chain(inner).try_for_each(|point| make_read_only(&point))?;
    let holder = guard.original.parent().ok_or(io::ErrorKind::InvalidInput)?;
    mount::mount("tmpfs", holder, "tmpfs", MountFlags::empty(), None)?;
    fs::create_dir(&guard.original)?;
    mount::mount_bind_recursive(&guard.project, &guard.original)?;
    Ok(mount::mount_bind(&guard.copy, &guard.project)?)
}
