//! A binary, and the other files in which its debug information is shipped.

use std::ffi::OsStr;
use std::io::{self, Read};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use object::Object;

use super::elf::Elf;
use crate::model::units::hex;

const SYSTEM_FOLDER: &str = "/usr/lib/debug";
const LARGEST_EMBEDDED: u64 = 256 << 20;

pub struct Binary {
    pub elf: Elf,
    /// What was split off from it: DWARF, or only symbols.
    pub debug: Option<Elf>,
    /// Where it ran from. `elf` may be a copy.
    installed_at: PathBuf,
    folders: Vec<PathBuf>,
}

impl Binary {
    /// `folders` may hold its debug files.
    pub fn with_debug_file(elf: Elf, installed_at: &Path, folders: &[PathBuf]) -> Self {
        let mut binary = Self { elf, debug: None, installed_at: installed_at.into(), folders: folders.into() };
        if !binary.elf.has_dwarf() {
            let by_id = binary.elf.build_id.as_deref().and_then(|id| binary.by_build_id(id));
            binary.debug = by_id.or_else(|| binary.by_debug_link()).or_else(|| embedded_symbols(&binary.elf));
        }
        binary
    }

    pub fn open(path: &Path) -> io::Result<Self> {
        Ok(Self::with_debug_file(Elf::open(path)?, path, &[]))
    }

    /// What was split off from it, and then itself.
    pub fn files(&self) -> impl Iterator<Item = &Elf> {
        self.debug.iter().chain([&self.elf])
    }

    pub fn dwarf_file(&self) -> Option<&Elf> {
        Some(self.debug.as_ref().unwrap_or(&self.elf)).filter(|elf| elf.has_dwarf())
    }

    /// This can take long, so it is only for a binary that matters.
    pub fn ask_debuginfod(&mut self) {
        let id = self.elf.build_id.as_deref().filter(|_| self.dwarf_file().is_none());
        self.debug = id.and_then(from_debuginfod).or(self.debug.take());
    }

    fn by_build_id(&self, id: &[u8]) -> Option<Elf> {
        let (first, rest) = id.split_at_checked(1)?;
        let name = format!(".build-id/{}/{}.debug", hex(first), hex(rest));
        let folders = self.folders.iter().map(PathBuf::as_path).chain([Path::new(SYSTEM_FOLDER)]);
        folders.filter_map(|folder| Elf::open(&folder.join(&name)).ok()).find(|debug| debug.has_build_id(id))
    }

    /// The files of this name around the binary.
    fn nearby(&self, name: &Path) -> impl Iterator<Item = Elf> + use<> {
        let home = self.installed_at.parent().unwrap_or(Path::new("/"));
        let mirrored = Path::new(SYSTEM_FOLDER).join(home.strip_prefix("/").unwrap_or(home));
        let mut folders = vec![home.into(), home.join(".debug"), mirrored];
        folders.extend(self.elf.path.parent().map(PathBuf::from).into_iter().chain(self.folders.clone()));
        let name = name.to_owned();
        folders.into_iter().filter_map(move |folder| Elf::open(&folder.join(&name)).ok())
    }

    fn by_debug_link(&self) -> Option<Elf> {
        let (name, checksum) = self.elf.object()?.gnu_debuglink().ok()??;
        self.nearby(path_of(name)).filter(Elf::has_dwarf).find(|debug| match (&self.elf.build_id, &debug.build_id) {
            (Some(own), Some(other)) => own == other,
            _ => crc32fast::hash(debug.bytes()) == checksum,
        })
    }

    /// What `dwz` has moved out of its DWARF. `Err` is the name of a file that is not found.
    pub(super) fn shared_dwarf(&self) -> Option<Result<Elf, PathBuf>> {
        let debug = self.dwarf_file()?;
        let standard = debug.section(".debug_sup");
        let (name, id) = match &standard {
            // After a version and a flag. Its checksum is no build id.
            Some((_, link)) => (link.get(3..)?.split(|&byte| byte == 0).next()?, None),
            None => debug.object()?.gnu_debugaltlink().ok()?.map(|(name, id)| (name, Some(id)))?,
        };
        let name = path_of(name);
        let linked = debug.path.canonicalize().ok().and_then(|real| Elf::open(&real.parent()?.join(name)).ok());
        let mut candidates = linked.into_iter().chain(self.nearby(name)).chain(self.nearby(name.file_name()?.as_ref()));
        let found = candidates.find(|elf| id.is_none_or(|id| elf.has_build_id(id)));
        Some(found.or_else(|| self.by_build_id(id?)).or_else(|| from_debuginfod(id?)).ok_or(name.into()))
    }

    /// What `dwp` has made of its `.dwo` files.
    pub(super) fn dwarf_package(&self) -> Option<Elf> {
        self.nearby(path_of(&[self.installed_at.file_name()?.as_bytes(), b".dwp"].concat())).next()
    }

    /// The files that may be the `.dwo` of this name, which was compiled in `folder`.
    pub(super) fn split_units(&self, folder: &Path, name: &Path) -> impl Iterator<Item = Elf> + use<> {
        // A build folder that was remapped or moved is mostly above the binary.
        let above = self.installed_at.ancestors().skip(1).take(5).map(|it| it.join(folder).join(name));
        let paths: Vec<PathBuf> = [folder.join(name)].into_iter().chain(above).collect();
        let bare = self.nearby(name.file_name().unwrap_or_default().as_ref());
        paths.into_iter().filter_map(|path| Elf::open(&path).ok()).chain(self.nearby(name)).chain(bare)
    }
}

pub(super) fn path_of(bytes: &[u8]) -> &Path {
    Path::new(OsStr::from_bytes(bytes))
}

/// MiniDebugInfo, as Fedora and Android ship it.
fn embedded_symbols(elf: &Elf) -> Option<Elf> {
    let ((_, packed), mut bytes) = (elf.section(".gnu_debugdata")?, Vec::new());
    lzma_rust2::XzReader::new_mem_limit(&*packed, false, 256 << 10)
        .take(LARGEST_EMBEDDED)
        .read_to_end(&mut bytes)
        .ok()?;
    Elf::from_bytes(&elf.path, bytes).ok()
}

/// Only where the user has named a server.
fn from_debuginfod(id: &[u8]) -> Option<Elf> {
    std::env::var("DEBUGINFOD_URLS").ok().filter(|urls| !urls.trim().is_empty())?;
    let limits = [("DEBUGINFOD_TIMEOUT", "10"), ("DEBUGINFOD_MAXTIME", "60")];
    let mut find = Command::new("debuginfod-find");
    find.args(["debuginfo", &hex(id)]).envs(limits.into_iter().filter(|(name, _)| std::env::var_os(name).is_none()));
    let printed = find.stdin(Stdio::null()).output().ok()?.stdout;
    Elf::open(path_of(printed.trim_ascii())).ok().filter(|elf| elf.has_build_id(id))
}
