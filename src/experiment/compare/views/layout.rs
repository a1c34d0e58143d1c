//! Writes a version's files into its copy. What is bulky gets a link instead, until a run is seen to write to it.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::{self, File, Permissions};
use std::io;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use walkdir::WalkDir;

use super::paths::Paths;
use super::versions::{Version, Versions};
use crate::error::{Error, IoContext, Result};
use crate::process::own::own_path;
use crate::store::tree::files::{Entry, Role, Tree, files_below};

/// Of built files and data, the smallest first.
const MOST_COPIED_BYTES: u64 = 256 << 20;
const LARGEST_UNNAMED_PRODUCT: u64 = 1 << 20;
/// A larger folder of dependencies is linked.
const MOST_DEPENDENCY_FILES: usize = 500;
const MOST_THREADS: usize = 8;
const FEWEST_FILES_A_THREAD: usize = 200;
const MOST_NEIGHBOURS: usize = 5000;

/// The file that each was copied from.
pub type Origins = rustc_hash::FxHashMap<PathBuf, PathBuf>;

#[derive(Clone, PartialEq)]
pub struct Linked {
    pub real: PathBuf,
    pub is_dependencies: bool,
}

#[derive(Default)]
pub struct Layout {
    /// The keys here and below are paths in the copy.
    pub origins: Origins,
    /// The links that can become copies.
    pub linked: BTreeMap<PathBuf, Linked>,
}

/// Creates its folder if need be.
fn create(path: &Path, make: impl Fn() -> io::Result<()>) -> io::Result<()> {
    match make() {
        Err(error) if error.kind() == io::ErrorKind::NotFound => {
            fs::create_dir_all(path.parent().unwrap_or(path)).and_then(|()| make())
        }
        other => other,
    }
}

/// `to` must not exist, so that no link is written through. The kernel shares the blocks where the disk can.
pub fn copy_file(from: &Path, to: &Path, mode: u32, modified: SystemTime) -> io::Result<()> {
    let source = File::open(from)?;
    create(to, || {
        let mut file = File::create_new(to)?;
        io::copy(&mut &source, &mut file)?;
        file.set_modified(modified).and_then(|()| file.set_permissions(Permissions::from_mode(mode)))
    })
}

/// With the mode of the `real` one, though we must be able to fill it.
fn create_folder(path: &Path, real: &Path) -> io::Result<()> {
    fs::create_dir_all(path)?;
    real.metadata()
        .map_or(Ok(()), |it| fs::set_permissions(path, Permissions::from_mode(it.permissions().mode() | 0o700)))
}

/// Copies a real file or folder as it is.
pub fn copy_whole(real: &Path, to: &Path, paths: &Paths, origins: &mut Origins) -> Result<()> {
    for entry in WalkDir::new(real).into_iter().flatten() {
        let Ok(file) = entry.path().symlink_metadata() else { continue };
        let (from, inside) = (entry.path(), entry.path().strip_prefix(real).unwrap_or(real));
        let target: PathBuf = to.iter().chain(inside).collect();
        match () {
            _ if file.is_dir() => create_folder(&target, from),
            _ if file.is_symlink() => fs::read_link(from).and_then(|it| symlink(paths.in_copy(&it), &target)),
            _ if file.is_file() && File::open(from).is_ok() => {
                origins.insert(target.clone(), from.into());
                file.modified().and_then(|time| copy_file(from, &target, file.permissions().mode(), time))
            }
            _ => Ok(()),
        }
        .doing("write", &target)?;
    }
    Ok(())
}

fn link_neighbours(paths: &Paths) -> Result<()> {
    let holder = paths.original.parent().unwrap_or(&paths.place);
    [&paths.copy, &paths.temporary, holder].iter().try_for_each(|it| fs::create_dir_all(it).doing("create", it))?;
    symlink(&paths.root, &paths.original).doing("write", &paths.original)?;
    for (real, own) in paths.root.ancestors().zip(paths.copy.ancestors()).skip(1) {
        for child in crate::store::files::children(real).take(MOST_NEIGHBOURS) {
            // The folder that leads on to the copy is there already.
            let _ = symlink(child.path(), own.join(child.file_name()));
        }
    }
    Ok(())
}

/// Whether the real folder can serve: it is large, the version has it as it is, and it holds no link to other code.
fn can_be_linked(folder: &PathBuf, version: &Version, present: &Tree) -> bool {
    let leads_away = |path: &PathBuf| {
        let real =
            present.root.join(path).canonicalize().ok().filter(|real| !real.starts_with(present.root.join(folder)));
        real.is_some_and(|real| real.starts_with(&present.root) || real.is_dir())
    };
    let count = files_below(&present.files, folder).count();
    count > MOST_DEPENDENCY_FILES
        && count == files_below(&version.files, folder).count()
        && files_below(&version.files, folder)
            .all(|(path, (entry, _))| entry.role == Role::Dependency && !(entry.link.is_some() && leads_away(path)))
}

impl Layout {
    pub fn write(versions: &Versions, version: &Version, paths: &Paths) -> Result<Self> {
        link_neighbours(paths)?;
        let (mut layout, Versions { present, sandbox, .. }) = (Self::default(), versions);
        let link = |path: &Path| {
            let own = paths.copy.join(path);
            create(&own, || symlink(paths.original.join(path), &own)).doing("write", &own)
        };
        let linked = |path: &Path, is_dependencies| {
            (paths.copy.join(path), Linked { real: paths.root.join(path), is_dependencies })
        };
        let is_bulky = |folder: &&PathBuf| sandbox.links_dependencies.get() && can_be_linked(folder, version, present);
        let bulky: BTreeSet<&Path> =
            present.dependencies.iter().filter(is_bulky).chain(&present.unlisted).map(PathBuf::as_path).collect();
        let is_copied = |path: &Path| !path.ancestors().any(|folder| bulky.contains(folder));
        for folder in version.folders.iter().filter(|folder| is_copied(folder)) {
            create_folder(&paths.copy.join(folder), &paths.root.join(folder)).doing("create", folder)?;
        }
        for path in &bulky {
            link(path)?;
            layout.linked.extend([linked(path, present.dependencies.contains(*path))]);
        }
        let mut files: Vec<_> = version.files.iter().filter(|(path, _)| is_copied(path)).collect();
        files.sort_by_key(|(_, (entry, _))| entry.stamp.bytes);
        let (mut room, date) = (MOST_COPIED_BYTES, date_of_sources(versions, version));
        let mut copies = Vec::new();
        for (path, (entry, origin)) in files {
            let (own, bytes) = (paths.copy.join(path), entry.stamp.bytes);
            let is_wanted = match entry.role {
                Role::Source | Role::Dependency => true,
                _ if entry.is_product => versions.needed.contains(path) || bytes <= LARGEST_UNNAMED_PRODUCT,
                _ => room.checked_sub(bytes).map(|left| room = left).is_some(),
            };
            if let Some(target) = &entry.link {
                create(&own, || symlink(paths.in_copy(target.as_ref()), &own)).doing("write", &own)?;
                let beyond = sandbox
                    .protectable(&own)
                    .filter(|real| !real.starts_with(&sandbox.path) && !real.starts_with(&paths.root));
                layout.linked.extend(beyond.map(|real| (own, Linked { real, is_dependencies: false })));
            } else if origin.starts_with(&paths.root)
                && !(is_wanted && rustix::fs::access(origin, rustix::fs::Access::READ_OK).is_ok())
            {
                link(path)?;
                layout.linked.extend([linked(path, false)]);
            } else {
                copies.push((origin.as_path(), own.clone(), entry));
                layout.origins.insert(own, origin.clone());
            }
        }
        copy_all(copies, date)?;
        // Cargo and Go are told to start us by this path.
        let ours = own_path().strip_prefix(&paths.root).map(PathBuf::from).ok();
        for path in present.apart.iter().chain(&ours) {
            let folder = paths.copy.join(path.parent().unwrap_or(path));
            let is_reached = folder.canonicalize().map_or(Some(path) == ours.as_ref(), |real| real == folder);
            if is_reached && is_copied(path) && paths.copy.join(path).symlink_metadata().is_err() {
                link(path)?;
            }
        }
        Ok(layout)
    }
}

/// On several cores, as the kernel's work for each small file is most of a comparison's start.
fn copy_all(mut copies: Vec<(&Path, PathBuf, &Entry)>, date: Option<SystemTime>) -> Result<()> {
    // Two threads in one folder would wait for each other.
    copies.sort_unstable_by(|a, b| a.1.as_os_str().cmp(b.1.as_os_str()));
    let share = copies.len().div_ceil(crate::process::machine::cores().min(MOST_THREADS)).max(FEWEST_FILES_A_THREAD);
    let copy = |(origin, own, entry): &(&Path, PathBuf, &Entry)| {
        copy_file(origin, own, entry.mode, time_of(entry, date)).doing("copy", origin)
    };
    std::thread::scope(|scope| {
        let threads: Vec<_> =
            copies.chunks(share).map(|part| scope.spawn(move || part.iter().try_for_each(copy))).collect();
        threads.into_iter().try_for_each(|thread| thread.join().map_err(|_| Error::internal("a copy panicked"))?)
    })
}

/// `None` if each keeps its own. Before a build it is now, so that nothing built earlier is trusted. Else each version
/// has another, as some caches know a source only by its time and size.
fn date_of_sources(versions: &Versions, version: &Version) -> Option<SystemTime> {
    let apart = Duration::from_secs(2 * versions.sandbox.places.get());
    versions.will_be_built.then(SystemTime::now).or(version.is_clean.then(|| SystemTime::now() - apart))
}

fn time_of(entry: &Entry, date: Option<SystemTime>) -> SystemTime {
    let (seconds, nanoseconds) = entry.stamp.modified;
    let own = SystemTime::UNIX_EPOCH
        + Duration::new(seconds.clamp(0, 1 << 40) as u64, nanoseconds.clamp(0, 999_999_999) as u32);
    match date {
        Some(date) if entry.role == Role::Source && !entry.is_product => date,
        Some(date) => own.min(date - Duration::from_secs(2)),
        None => own,
    }
}
