//! An ELF file in memory.

use std::borrow::Cow;
use std::fs::File;
use std::io::{self, Read};
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use object::elf::{ELF_NOTE_GNU, FileHeader64, NT_GNU_BUILD_ID};
use object::read::elf::{FileHeader, ProgramHeader, SectionHeader};
use object::{Architecture, Endianness, Object, ObjectSection, ObjectSegment, ObjectSymbol, ReadCache};

use crate::model::code::Arch;

pub struct Elf {
    pub path: PathBuf,
    pub arch: Option<Arch>,
    pub build_id: Option<Vec<u8>>,
    pub entry: u64,
    /// Read and not mapped: a file that is cut short under a mapping kills the process.
    bytes: Vec<u8>,
    segments: Vec<Segment>,
    is_musl: OnceLock<bool>,
}

struct Segment {
    file: Range<u64>,
    address: u64,
}

impl Elf {
    pub fn open(path: &Path) -> io::Result<Self> {
        // Paths come from captures, and opening a FIFO would block.
        if !path.metadata()?.is_file() {
            return Err(io::Error::other("not a regular file"));
        }
        let (mut file, mut bytes) = (File::open(path)?, Vec::new());
        // A capture may also name a huge file of data, which is not worth reading.
        (&mut file).take(64).read_to_end(&mut bytes)?;
        object::FileKind::parse(&*bytes).map_err(|_| io::Error::other("not an ELF file"))?;
        file.read_to_end(&mut bytes)?;
        Self::from_bytes(path, bytes)
    }

    /// Reads only what the loader has just read. The sections' table is at the file's end, and a sampler cannot wait for a disk.
    pub fn build_id_of(path: &Path) -> Option<Vec<u8>> {
        let cache = ReadCache::new(File::open(path).ok()?);
        let header = FileHeader64::<Endianness>::parse(&cache).ok()?;
        let endian = header.endian().ok()?;
        let segments = header.program_headers(endian, &cache).ok()?;
        let mut notes = segments.iter().filter_map(|it| it.notes(endian, &cache).ok()?).flatten().flatten();
        let note = notes.find(|it| it.name() == ELF_NOTE_GNU && it.n_type(endian) == NT_GNU_BUILD_ID)?;
        Some(note.desc().to_vec())
    }

    /// One small section of a 64-bit file, without the cost of reading its symbols.
    pub fn peek_section(file: &File, name: &str) -> Option<Vec<u8>> {
        let cache = ReadCache::new(file);
        let header = FileHeader64::<Endianness>::parse(&cache).ok()?;
        let endian = header.endian().ok()?;
        let (_, section) = header.sections(endian, &cache).ok()?.section_by_name(endian, name.as_bytes())?;
        section.data(endian, &cache).ok().map(<[u8]>::to_vec)
    }

    pub fn from_bytes(path: &Path, bytes: Vec<u8>) -> io::Result<Self> {
        let object = object::File::parse(&*bytes).map_err(|_| io::Error::other("not an ELF file"))?;
        let arch = match object.architecture() {
            Architecture::X86_64 => Some(Arch::X86_64),
            Architecture::Aarch64 if object.is_little_endian() => Some(Arch::Aarch64),
            _ => None,
        };
        let segment = |segment: object::Segment<'_, '_>| {
            let (offset, size) = segment.file_range();
            Segment { file: offset..offset.saturating_add(size), address: segment.address() }
        };
        let segments = object.segments().map(segment).collect();
        let (build_id, entry) = (object.build_id().ok().flatten().map(<[u8]>::to_vec), object.entry());
        Ok(Self { path: path.into(), arch, build_id, entry, bytes, segments, is_musl: OnceLock::new() })
    }

    pub fn bytes(&self) -> &[u8] {
        &self.bytes
    }

    pub(super) fn object(&self) -> Option<object::File<'_>> {
        object::File::parse(self.bytes()).ok()
    }

    pub(super) fn section(&self, name: &str) -> Option<(u64, Cow<'_, [u8]>)> {
        let object = self.object()?;
        let section = object.section_by_name(name)?;
        Some((section.address(), section.uncompressed_data().ok().filter(|data| !data.is_empty())?))
    }

    pub fn has_section(&self, name: &str) -> bool {
        self.object().is_some_and(|object| object.section_by_name(name).is_some_and(|section| section.size() > 0))
    }

    /// Defined or not, with any version.
    pub fn has_symbol(&self, name: &str) -> bool {
        self.object().is_some_and(|object| {
            let mut symbols = object.symbols().chain(object.dynamic_symbols());
            symbols.any(|symbol| symbol.name().is_ok_and(|found| found.split('@').next() == Some(name)))
        })
    }

    /// Whether it holds that C library. The unwinder asks for many addresses, and Node has 100,000 symbols to search.
    pub fn is_musl(&self) -> bool {
        *self.is_musl.get_or_init(|| ["__init_ssp", "_dlstart", "__dls3"].iter().any(|name| self.has_symbol(name)))
    }

    /// Whether it takes a function of this C name, or a C++ one that contains it, from a shared library.
    pub fn imports(&self, name: &str) -> bool {
        self.imports_any(|it| it == name || (it.starts_with("_Z") && name.starts_with('_') && it.contains(name)))
    }

    pub(super) fn imports_any(&self, is_it: impl Fn(&str) -> bool) -> bool {
        self.object()
            .is_some_and(|object| object.dynamic_symbols().any(|it| it.is_undefined() && it.name().is_ok_and(&is_it)))
    }

    /// Of a function or variable that it defines.
    pub fn address_of(&self, name: &str) -> Option<u64> {
        let object = self.object()?;
        let mut symbols = object.dynamic_symbols().chain(object.symbols());
        symbols.find(|symbol| !symbol.is_undefined() && symbol.name() == Ok(name)).map(|symbol| symbol.address())
    }

    pub fn has_dwarf(&self) -> bool {
        self.has_section(".debug_info")
    }

    /// The address that the file states for the byte at `offset`.
    pub fn address_of_offset(&self, offset: u64) -> Option<u64> {
        let segment = self.segments.iter().find(|segment| segment.file.contains(&offset))?;
        segment.address.checked_add(offset - segment.file.start)
    }

    pub fn offset_of_address(&self, address: u64) -> Option<u64> {
        self.segments.iter().find_map(|segment| {
            segment.file.start.checked_add(address.checked_sub(segment.address)?).filter(|it| segment.file.contains(it))
        })
    }

    pub fn code(&self, range: &Range<u64>) -> Option<&[u8]> {
        self.segments.iter().find_map(|segment| {
            let start = segment.file.start.checked_add(range.start.checked_sub(segment.address)?)?;
            let end = start.checked_add(range.end.checked_sub(range.start)?).filter(|&end| end <= segment.file.end)?;
            self.bytes.get(start as usize..end as usize)
        })
    }

    pub fn array<const N: usize>(&self, address: u64) -> Option<[u8; N]> {
        self.code(&(address..address.checked_add(N as u64)?))?.first_chunk().copied()
    }

    /// perf pads short ids with zeros and cuts long ones to 20 bytes.
    pub fn has_build_id(&self, recorded: &[u8]) -> bool {
        self.build_id.as_deref().is_some_and(|own| {
            let common = own.len().min(recorded.len());
            common > 0 && own[..common] == recorded[..common] && recorded[common..].iter().all(|&byte| byte == 0)
        })
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_build_id_is_found_in_the_first_page() {
        let whole = super::Elf::open(&std::env::current_exe().unwrap()).unwrap();
        let start = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&start, &whole.bytes()[..4096]).unwrap();
        assert_eq!(super::Elf::build_id_of(start.path()).unwrap(), whole.build_id.unwrap());
    }

    #[test]
    fn a_large_file_that_is_cut_short_while_open_still_reads() {
        let copy = tempfile::NamedTempFile::new().unwrap();
        let size = std::fs::copy(std::env::current_exe().unwrap(), &copy).unwrap();
        copy.as_file().set_len(size.max(40 << 20)).unwrap();
        let elf = super::Elf::open(copy.path()).unwrap();
        copy.as_file().set_len(0).unwrap();
        assert!(elf.has_section(".text"));
    }
}
