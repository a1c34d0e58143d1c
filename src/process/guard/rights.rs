//! Landlock's rules, for where namespaces are denied.
//!
//! Landlock lists only what is allowed. So to shut a folder, each of its neighbours is allowed, at every level above it.

use std::collections::BTreeSet;
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use landlock::{ABI, AccessFs, Ruleset, RulesetAttr, RulesetCreatedAttr, RulesetStatus, path_beneath_rules};

use super::settings::Guard;

fn neighbours(guard: &Guard) -> Vec<PathBuf> {
    let above: BTreeSet<&Path> = guard.protected.iter().flat_map(|path| path.ancestors().skip(1)).collect();
    // A rule holds for a file under any of its names, so one that has a name in the project gets none.
    let shut = above.iter().copied().chain(guard.protected.iter().map(PathBuf::as_path));
    let shut: BTreeSet<_> = shut.filter_map(|path| path.metadata().ok()).map(|it| (it.dev(), it.ino())).collect();
    let is_apart = |path: &PathBuf| {
        path.symlink_metadata().is_ok_and(|it| {
            !it.is_symlink() && (it.is_dir() || it.nlink() == 1) && !shut.contains(&(it.dev(), it.ino()))
        })
    };
    let children = above.iter().filter_map(|folder| folder.read_dir().ok()).flatten().flatten();
    children.map(|child| child.path()).chain([guard.own.clone()]).filter(is_apart).collect()
}

pub fn enter(guard: &Guard) -> io::Result<()> {
    let writing = AccessFs::from_write(ABI::V3);
    let rules = Ruleset::default().handle_access(writing).and_then(Ruleset::create);
    let status = rules.and_then(|it| it.add_rules(path_beneath_rules(neighbours(guard), writing))?.restrict_self());
    match status.map_err(io::Error::other)?.ruleset {
        RulesetStatus::NotEnforced => Err(io::Error::other("the kernel does not offer it")),
        _ => Ok(()),
    }
}
