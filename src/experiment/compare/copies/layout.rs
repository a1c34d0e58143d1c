//! Writes the files of one version into its copy.

use std::fs::{self, File, Permissions};
use std::io::{self, Write};
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Component, Path, PathBuf};
use std::time::{Duration, SystemTime};

use super::redirect::Redirect;
use crate::error::{IoContext, Result};
use crate::store::kinds;
use crate::store::tree::LARGEST_SOURCE;
use crate::store::tree::files::{Entry, Role};

const LARGEST_COPIED: u64 = 64 << 20;
const LARGEST_REWRITTEN: u64 = 4 << 20;
/// Builds rewrite the small files of dependencies, like their caches and generated code.
const LARGEST_COPIED_DEPENDENCY: u64 = 1 << 20;
/// For what is not source. Past this, data is linked and products are left to be built again.
const MOST_COPIED: u64 = 1 << 30;

pub struct Layout<'a> {
    redirect: &'a Redirect,
    /// Set if there will be a build. The sources then all date from now, so that it trusts nothing built earlier.
    built_at: Option<SystemTime>,
    room: u64,
    /// Those that must not be linked before the build.
    pub large_files: Vec<PathBuf>,
}

/// Whether absolute paths in it say where to find code. A program's own text is never changed.
fn may_point_at_code(path: &Path, entry: &Entry) -> bool {
    let is_setting =
        entry.role == Role::Made && !kinds::is_code(path) && path.iter().any(|it| kinds::is_build_folder(it.as_ref()));
    let is_installed = path.parent().is_some_and(|it| it.ends_with("bin")) || kinds::is_python_pointer(path);
    let may = if entry.role == Role::Dependency { is_installed } else { is_setting || kinds::is_build_script(path) };
    may && !entry.is_product && entry.stamp.bytes <= LARGEST_REWRITTEN
}

impl<'a> Layout<'a> {
    pub fn new(redirect: &'a Redirect, will_be_built: bool) -> Self {
        Self { redirect, built_at: will_be_built.then(SystemTime::now), room: MOST_COPIED, large_files: Vec::new() }
    }

    pub fn folder(&self, path: &Path) -> Result<()> {
        let folder = self.redirect.copy.join(path);
        fs::create_dir_all(&folder).doing("create", &folder)
    }

    fn create(&self, path: &Path, make: impl Fn(&Path) -> io::Result<()>) -> Result<()> {
        let target = self.redirect.copy.join(path);
        match make(&target) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => {
                self.folder(path.parent().unwrap_or(path))?;
                make(&target)
            }
            other => other,
        }
        .doing("write", &target)
    }

    fn finish(&self, file: &File, entry: &Entry) -> io::Result<()> {
        let (seconds, nanoseconds) = entry.stamp.modified;
        let own = SystemTime::UNIX_EPOCH
            + Duration::new(seconds.clamp(0, 1 << 40) as u64, nanoseconds.clamp(0, 999_999_999) as u32);
        let time = match self.built_at {
            Some(now) if entry.role == Role::Source && !entry.is_product => now,
            Some(now) => own.min(now - Duration::from_secs(2)),
            None => own,
        };
        file.set_modified(time).and_then(|()| file.set_permissions(Permissions::from_mode(entry.mode)))
    }

    pub fn write(&self, path: &Path, entry: &Entry, bytes: &[u8]) -> Result<()> {
        let is_shell_script = ["#!/bin/sh", "#!/bin/bash", "#!/usr/bin/env bash", "#!/usr/bin/env sh"]
            .iter()
            .any(|it| bytes.starts_with(it.as_bytes()));
        let rewritten = ((may_point_at_code(path, entry) || is_shell_script) && !bytes.contains(&0))
            .then(|| self.redirect.bytes(bytes));
        self.create(path, |target| {
            let mut file = File::create_new(target)?;
            file.write_all(rewritten.as_deref().unwrap_or(bytes))?;
            self.finish(&file, entry)
        })
    }

    /// A link that leads out of the project still does, and one that leads into it leads into the copy.
    pub fn link(&self, path: &Path, target: &Path) -> Result<()> {
        let mut whole = PathBuf::new();
        for part in self.redirect.root.join(path).with_file_name(target).components() {
            if part == Component::ParentDir { _ = whole.pop() } else { whole.push(part) }
        }
        let stays = target.is_relative() && whole.starts_with(&self.redirect.root);
        let target = if stays { target.into() } else { self.redirect.path(&whole) };
        self.create(path, |link| symlink(&target, link))
    }

    /// Takes a file from `folder`. One that is not `is_needed` may be left out.
    pub fn take(&mut self, folder: &Path, path: &Path, entry: &Entry, is_needed: bool) -> Result<()> {
        let (original, bytes) = (folder.join(path), entry.stamp.bytes);
        if let Some(target) = &entry.link {
            return self.link(path, target.as_ref());
        }
        // It may have gone since it was listed, or be another user's.
        if rustix::fs::access(&original, rustix::fs::Access::READ_OK).is_err() {
            return Ok(());
        }
        // A build would write through a link, into the user's own file.
        let will_be_built = self.built_at.is_some();
        let fits = bytes <= if will_be_built { self.room } else { LARGEST_COPIED.min(self.room) };
        let may_be_written = kinds::is_runtime_cache(path) || (will_be_built && bytes <= LARGEST_COPIED_DEPENDENCY);
        let copy = |target: &Path| {
            let mut file = File::create_new(target)?;
            io::copy(&mut File::open(&original)?, &mut file)?;
            self.finish(&file, entry)
        };
        match entry.role {
            Role::Cached if !is_needed => Ok(()),
            _ if entry.role == Role::Source || may_point_at_code(path, entry) => {
                self.write(path, entry, &fs::read(&original).doing("read", &original)?)
            }
            Role::Dependency if may_be_written => self.create(path, copy),
            Role::Dependency => self.create(path, |target| fs::hard_link(&original, target).or_else(|_| copy(target))),
            Role::Shared if !will_be_built || bytes <= LARGEST_SOURCE => self.share(folder, path),
            _ if fits || (is_needed && entry.is_product) => {
                self.create(path, copy)?;
                self.room = self.room.saturating_sub(bytes);
                Ok(())
            }
            _ if entry.is_product => Ok(()),
            _ if will_be_built => {
                self.large_files.push(path.into());
                Ok(())
            }
            _ => self.share(folder, path),
        }
    }

    /// Links to the file in `folder`.
    pub fn share(&self, folder: &Path, path: &Path) -> Result<()> {
        self.create(path, |link| symlink(folder.join(path), link))
    }
}
