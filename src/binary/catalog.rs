//! Finds the very binary that a capture ran. Another build would give plausible, wrong names, so doubt means no.

use std::os::unix::fs::{FileExt, MetadataExt};
use std::path::{Path, PathBuf};

use super::elf::Elf;
use super::maps::{self, MapsLine};
use super::shipped::Binary;
use crate::model::profile::{BinaryState, ModuleKind};
use crate::model::units::hex;

pub const VDSO: &str = "[vdso]";
/// A folder beside a capture: the programs that were deleted during its run, each named by its inode or build id.
pub const DELETED_PROGRAMS: &str = "deleted-programs";

/// A mapped file, as the capture identifies it.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Image {
    pub path: String,
    pub kind: ModuleKind,
    pub build_id: Option<Vec<u8>>,
    pub inode: Option<u64>,
}

impl Image {
    /// Anonymous memory. Its mapping's offset is its address, which is what the map file lists.
    pub fn of_generated_code(pid: u32) -> Self {
        Self { path: format!("/tmp/perf-{pid}.map"), kind: ModuleKind::Jit, ..Self::default() }
    }

    /// The `pid` of [`Self::of_generated_code`].
    pub fn generating_process(&self) -> Option<u32> {
        self.path.strip_prefix("/tmp/perf-")?.strip_suffix(".map")?.parse().ok()
    }
}

/// Where to look, beyond the paths that the capture names.
#[derive(Clone, Debug, Default)]
pub struct Search {
    /// Files and folders that the caller vouches for.
    pub supplied: Vec<PathBuf>,
    /// Copies whose names start with their build id.
    pub kept: Option<PathBuf>,
    /// Skips debug information, which a smoke test has no time for.
    pub names_only: bool,
}

/// Where and when the capture was made.
#[derive(Clone, Debug, Default)]
pub struct Origin {
    /// Same host name and kernel release.
    pub is_this_machine: bool,
    /// Seconds and nanoseconds of the epoch. A file changed since then is not the one that ran.
    pub recorded_at: (i64, i64),
    pub folder: PathBuf,
    pub kernel_build_id: Option<Vec<u8>>,
    /// A kernel symbol and its address then: it moves at each boot.
    pub kernel_anchor: Option<(String, u64)>,
    /// What the monotonic clock read at the capture's time 0, if that is known.
    pub monotonic_zero: Option<u64>,
}

impl Origin {
    /// For a capture that says nothing of where and when it was made.
    pub fn of_file(path: &Path, is_this_machine: bool) -> Self {
        let recorded_at = path.metadata().map(|file| (file.mtime(), file.mtime_nsec())).unwrap_or_default();
        Self { is_this_machine, recorded_at, folder: path.parent().unwrap_or(path).into(), ..Self::default() }
    }

    /// A JIT's own file: beside the capture, or where it was written. Empty if it is gone.
    pub fn jit_file(&self, recorded: &str) -> Vec<u8> {
        let beside = Path::new(recorded).file_name().map(|name| self.folder.join(name));
        let mut places = beside.into_iter().chain(self.is_this_machine.then(|| recorded.into()));
        places.find_map(|path| read_code_log(&path)).unwrap_or_default()
    }
}

/// Unless it is too large to be one, or is a FIFO, which would block.
pub(super) fn read_code_log(path: &Path) -> Option<Vec<u8>> {
    path.metadata().ok().filter(|file| file.is_file() && file.len() <= 1 << 30)?;
    std::fs::read(path).ok()
}

impl Search {
    pub fn find(&self, image: &Image, origin: &Origin) -> Result<Binary, BinaryState> {
        let recorded = Path::new(image.path.trim_end_matches(" (deleted)"));
        let in_place = if image.path == VDSO { own_vdso() } else { Elf::open(recorded).ok() };
        let absent =
            if in_place.is_some() && origin.is_this_machine { BinaryState::Changed } else { BinaryState::Missing };
        let supplied = self.supplied.iter().map(|path| match recorded.file_name() {
            Some(name) if path.is_dir() => path.join(name),
            _ => path.clone(),
        });
        let deleted = origin.folder.join(DELETED_PROGRAMS);
        let elf = match &image.build_id {
            Some(id) => {
                let rescued = deleted.read_dir().into_iter().flatten().flatten().map(|entry| entry.path());
                let others =
                    supplied.chain(self.kept_copies(id)).chain(rescued).filter_map(|path| Elf::open(&path).ok());
                in_place.into_iter().chain(others).find(|elf| elf.has_build_id(id))
            }
            None => {
                // /proc/PID/exe is a link by the name that the capture has, even to a deleted file.
                let is_link_to_it = |path: &Path| path.read_link().is_ok_and(|target| target == Path::new(&image.path));
                let mut same_name =
                    supplied.filter(|path| path.file_name() == recorded.file_name() || is_link_to_it(path));
                let unchanged = |_: &Elf| origin.is_this_machine && (image.path == VDSO || is_unchanged(image, origin));
                let rescued = || Elf::open(&deleted.join(image.inode?.to_string())).ok();
                same_name.find_map(|path| Elf::open(&path).ok()).or_else(rescued).or(in_place.filter(unchanged))
            }
        };
        let folders: Vec<PathBuf> = self.supplied.iter().filter(|path| path.is_dir()).cloned().collect();
        let mut binary = Binary::with_debug_file(elf.ok_or(absent)?, recorded, &folders);
        if let (None, Some(id)) = (binary.dwarf_file(), &binary.elf.build_id) {
            let files = self.supplied.iter().cloned().chain(self.kept_copies(id).filter(|path| is_debug_copy(path)));
            let mut candidates = files.filter_map(|path| Elf::open(&path).ok());
            binary.debug = candidates.find(|elf| elf.has_build_id(id) && elf.has_dwarf()).or(binary.debug.take());
        }
        Ok(binary)
    }

    /// Binaries before debug files.
    fn kept_copies(&self, build_id: &[u8]) -> impl Iterator<Item = PathBuf> {
        let prefix = hex(&build_id[..build_id.len().min(8)]);
        // Listed only if the caller gets this far.
        std::iter::once(()).flat_map(move |()| {
            let entries = self.kept.iter().filter_map(|folder| folder.read_dir().ok()).flatten().flatten();
            let copies = entries.filter(|entry| entry.file_name().to_string_lossy().starts_with(&prefix));
            let mut paths: Vec<PathBuf> = copies.map(|entry| entry.path()).collect();
            paths.sort_by_key(|path| is_debug_copy(path));
            paths
        })
    }
}

fn is_debug_copy(path: &Path) -> bool {
    path.extension().is_some_and(|extension| extension == "debug")
}

fn is_unchanged(image: &Image, origin: &Origin) -> bool {
    Path::new(&image.path).metadata().is_ok_and(|file| {
        image.inode.is_none_or(|inode| inode == file.ino()) && (file.ctime(), file.ctime_nsec()) <= origin.recorded_at
    })
}

/// The kernel maps the same vDSO into every process, so ours stands for the workload's.
fn own_vdso() -> Option<Elf> {
    let maps = std::fs::read_to_string("/proc/self/maps").ok()?;
    let MapsLine { start, end, .. } = maps.lines().filter_map(maps::parse).find(|line| line.path == VDSO)?;
    let mut bytes = vec![0; end.checked_sub(start)? as usize];
    std::fs::File::open("/proc/self/mem").ok()?.read_exact_at(&mut bytes, start).ok()?;
    Elf::from_bytes(Path::new(VDSO), bytes).ok()
}
