//! Source lines, inlined calls and compiler flags, from DWARF.

use std::borrow::Cow;
use std::cell::OnceCell;
use std::collections::BTreeSet;
use std::path::PathBuf;
use std::sync::Arc;

use addr2line::{LookupContinuation, LookupResult, SplitDwarfLoad};
use gimli::{Dwarf, DwarfPackage, DwarfSections, EndianSlice, RunTimeEndian, SectionId, UnitRef};
use indexmap::IndexMap;
use object::Object;

use super::elf::Elf;
use super::shipped::{Binary, path_of};
use crate::model::notice::{Code, Notice};
use crate::model::units::clip;

type Slice<'a> = EndianSlice<'a, RunTimeEndian>;

/// In a damaged file, origins may form a circle.
const LONGEST_ORIGIN_CHAIN: usize = 8;

pub struct Sections<'a> {
    binary: &'a Binary,
    sections: DwarfSections<Cow<'a, [u8]>>,
    endian: RunTimeEndian,
    /// The sections of other files, as they turn out to be needed.
    others: typed_arena::Arena<Vec<u8>>,
}

/// The rest are large, often compressed, and never read.
fn is_needed(id: SectionId) -> bool {
    use SectionId::{DebugLoc, DebugLocLists, DebugMacinfo, DebugMacro, DebugNames, DebugTypes};
    !matches!(id, DebugLoc | DebugLocLists | DebugMacinfo | DebugMacro | DebugNames | DebugTypes)
}

impl<'a> Sections<'a> {
    pub fn load(binary: &'a Binary) -> Option<Self> {
        let elf = binary.dwarf_file()?;
        let endian = if elf.object()?.is_little_endian() { RunTimeEndian::Little } else { RunTimeEndian::Big };
        let load = |id: SectionId| {
            Ok::<_, ()>(is_needed(id).then(|| elf.section(id.name())).flatten().map(|it| it.1).unwrap_or_default())
        };
        Some(Self { binary, sections: DwarfSections::load(load).ok()?, endian, others: Default::default() })
    }

    fn of_other(&self, elf: &Elf, name: Option<&str>) -> gimli::Result<Slice<'_>> {
        let data = name.and_then(|name| elf.section(name)).map(|(_, data)| data.into_owned());
        Ok(EndianSlice::new(self.others.alloc(data.unwrap_or_default()), self.endian))
    }

    /// With the name of a file that holds a part of it, and is not found.
    fn dwarf(&self) -> (Dwarf<Slice<'_>>, Option<PathBuf>) {
        let mut dwarf = self.sections.borrow(|section| EndianSlice::new(section, self.endian));
        let shared = self.binary.shared_dwarf();
        if let Some(Ok(elf)) = &shared {
            let _ = dwarf.load_sup(|id| self.of_other(elf, is_needed(id).then(|| id.name())));
        }
        (dwarf, shared.and_then(Result::err))
    }

    pub fn lines(&self) -> Option<Lines<'_>> {
        let (dwarf, missing) = self.dwarf();
        let (context, missing) = (addr2line::Context::from_dwarf(dwarf).ok()?, missing.map(Into::into));
        Some(Lines { context, sections: self, package: OnceCell::new(), missing: missing.unwrap_or_default() })
    }

    /// Whether some of it lies in `.dwo` files.
    pub fn is_split(&self) -> bool {
        let dwarf = self.sections.borrow(|section| EndianSlice::new(section, self.endian));
        units(&dwarf, 20).any(|unit| unit.dwo_id.is_some())
    }

    /// The functions that have an inlined copy somewhere, still mangled. Other files than this one are not read.
    pub fn inlined_functions(&self) -> BTreeSet<String> {
        let (dwarf, _) = self.dwarf();
        let units: Vec<_> = units(&dwarf, usize::MAX).collect();
        let mut origins = BTreeSet::new();
        for unit in &units {
            let mut entries = unit.entries();
            while let Ok(Some(entry)) = entries.next_dfs() {
                if entry.tag() == gimli::DW_TAG_inlined_subroutine {
                    origins.extend(origin(unit, entry));
                }
            }
        }
        let entry_at = |offset: gimli::DebugInfoOffset| {
            let before = units.partition_point(|unit| unit.header.debug_info_offset() <= Some(offset));
            let unit = units[..before].last()?;
            Some((unit, unit.entry(offset.to_unit_offset(&unit.header)?).ok()?))
        };
        let name = |offset| {
            let chain = std::iter::successors(entry_at(offset), |(unit, entry)| entry_at(origin(unit, entry)?));
            let chain: Vec<_> = chain.take(LONGEST_ORIGIN_CHAIN).collect();
            let text = |kind| chain.iter().find_map(|(unit, it)| dwarf.attr_string(unit, it.attr_value(kind)?).ok());
            Some(text(gimli::DW_AT_linkage_name).or_else(|| text(gimli::DW_AT_name))?.to_string_lossy().into_owned())
        };
        origins.into_iter().filter_map(name).collect()
    }

    /// Each distinct compiler and its flags, most used first.
    pub fn producers(&self) -> Vec<String> {
        let (dwarf, _) = self.dwarf();
        let mut counts: IndexMap<String, usize> = IndexMap::new();
        // A sample is enough for a binary of thousands of units.
        for name in units(&dwarf, 200).filter_map(|unit| producer(unit.unit_ref(&dwarf))) {
            *counts.entry(name).or_default() += 1;
        }
        counts.sorted_by(|_, a, _, b| b.cmp(a)).map(|(name, _)| name).collect()
    }
}

/// Those of the first `most` that can be read.
fn units<'a>(dwarf: &Dwarf<Slice<'a>>, most: usize) -> impl Iterator<Item = gimli::Unit<Slice<'a>>> {
    dwarf.units().map_while(Result::ok).take(most).filter_map(|header| dwarf.unit(header).ok())
}

/// The entry that this one is a copy or the definition of.
fn origin(
    unit: &gimli::Unit<Slice<'_>>,
    entry: &gimli::DebuggingInformationEntry<Slice<'_>>,
) -> Option<gimli::DebugInfoOffset> {
    match entry.attr_value(gimli::DW_AT_abstract_origin).or_else(|| entry.attr_value(gimli::DW_AT_specification))? {
        gimli::AttributeValue::UnitRef(offset) if offset.is_in_bounds(&unit.header) => {
            offset.to_debug_info_offset(&unit.header)
        }
        gimli::AttributeValue::DebugInfoRef(offset) => Some(offset),
        _ => None,
    }
}

fn producer(unit: UnitRef<'_, Slice<'_>>) -> Option<String> {
    let mut entries = unit.entries();
    let value = entries.next_dfs().ok()??.attr_value(gimli::DW_AT_producer)?;
    Some(unit.attr_string(value).ok()?.to_string_lossy().into_owned())
}

pub struct Frame<'a> {
    /// Still mangled.
    pub function: Option<&'a str>,
    pub source: Option<(&'a str, u32)>,
}

pub struct Lines<'a> {
    context: addr2line::Context<Slice<'a>>,
    sections: &'a Sections<'a>,
    package: OnceCell<Option<DwarfPackage<Slice<'a>>>>,
    missing: OnceCell<PathBuf>,
}

impl<'a> Lines<'a> {
    /// Innermost first. The last is the function that the others were inlined into.
    pub fn frames(&self, address: u64) -> Vec<Frame<'_>> {
        let Ok(mut frames) = self.finish(self.context.find_frames(address)) else { return Vec::new() };
        std::iter::from_fn(|| frames.next().ok().flatten())
            .map(|frame| Frame {
                function: frame.function.and_then(|function| function.name.to_string().ok()),
                source: frame.location.and_then(|location| location.file.zip(location.line)),
            })
            .collect()
    }

    pub fn producer(&self, address: u64) -> Option<String> {
        producer(self.finish(self.context.find_dwarf_and_unit(address))?)
    }

    /// If a file that was needed so far is missing.
    pub fn warning(&self) -> Option<Notice> {
        Some(Code::NoDebugInfo.says(format!(
            "{} holds a part of the debug information (from -gsplit-dwarf or dwz), and is missing or of another build. \
             So inlined calls are unknown, and their cost may go to a wrong line. Put it beside the program, or rebuild.",
            clip(&self.missing.get()?.to_string_lossy(), 200)
        )))
    }

    fn finish<L: LookupContinuation<Buf = Slice<'a>>>(&self, mut lookup: LookupResult<L>) -> L::Output {
        loop {
            lookup = match lookup {
                LookupResult::Output(output) => return output,
                LookupResult::Load { load, continuation } => continuation.resume(self.split_unit(&load).map(Arc::new)),
            }
        }
    }

    fn split_unit(&self, wanted: &SplitDwarfLoad<Slice<'a>>) -> Option<Dwarf<Slice<'a>>> {
        let (binary, section) =
            (self.sections.binary, |elf: &Elf, id: SectionId| self.sections.of_other(elf, id.dwo_name()));
        let package = self.package.get_or_init(|| {
            let (elf, empty) = (binary.dwarf_package()?, EndianSlice::new(&[], RunTimeEndian::default()));
            DwarfPackage::load(|id| section(&elf, id), empty).ok()
        });
        let read = |elf: Elf| {
            let mut dwarf = Dwarf::load(|id| section(&elf, id)).ok()?;
            dwarf.make_dwo(&wanted.parent);
            let is_wanted = units(&dwarf, usize::MAX).any(|unit| unit.dwo_id == Some(wanted.dwo_id));
            is_wanted.then_some(dwarf)
        };
        let [folder, name] = [wanted.comp_dir, wanted.path].map(|it| path_of(it.map_or(&[], |it| it.slice())));
        let packed = package.as_ref().and_then(|it| it.find_cu(wanted.dwo_id, &wanted.parent).ok().flatten());
        let found = packed.or_else(|| binary.split_units(folder, name).find_map(read));
        if found.is_none() {
            self.missing.get_or_init(|| name.into());
        }
        found
    }
}
