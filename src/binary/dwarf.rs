//! Source lines, inlined calls and compiler flags, from DWARF.

use std::borrow::Cow;

use gimli::{DwarfSections, EndianSlice, RunTimeEndian, UnitRef};
use object::Object;

use super::elf::Elf;

type Slice<'a> = EndianSlice<'a, RunTimeEndian>;

pub struct Sections<'a> {
    sections: DwarfSections<Cow<'a, [u8]>>,
    endian: RunTimeEndian,
}

impl<'a> Sections<'a> {
    pub fn load(elf: &'a Elf) -> Option<Self> {
        use gimli::SectionId::{DebugLoc, DebugLocLists, DebugMacinfo, DebugMacro, DebugNames, DebugTypes};
        let endian = if elf.object()?.is_little_endian() { RunTimeEndian::Little } else { RunTimeEndian::Big };
        let load = |id: gimli::SectionId| {
            // These are large, often compressed, and never read.
            let is_needed =
                !matches!(id, DebugLoc | DebugLocLists | DebugMacinfo | DebugMacro | DebugNames | DebugTypes);
            Ok::<_, ()>(is_needed.then(|| elf.section(id.name())).flatten().map(|(_, data)| data).unwrap_or_default())
        };
        Some(Self { sections: DwarfSections::load(load).ok()?, endian })
    }

    fn dwarf(&self) -> gimli::Dwarf<Slice<'_>> {
        self.sections.borrow(|section| EndianSlice::new(section, self.endian))
    }

    pub fn lines(&self) -> Option<Lines<'_>> {
        addr2line::Context::from_dwarf(self.dwarf()).ok().map(Lines)
    }

    /// Each distinct compiler and its flags, most used first.
    pub fn producers(&self) -> Vec<String> {
        let dwarf = self.dwarf();
        let mut counts: Vec<(String, usize)> = Vec::new();
        let mut headers = dwarf.units();
        // A sample is enough for a binary of thousands of units.
        for header in std::iter::from_fn(|| headers.next().ok().flatten()).take(200) {
            let Some(name) = dwarf.unit(header).ok().and_then(|unit| producer(unit.unit_ref(&dwarf))) else { continue };
            match counts.iter_mut().find(|(known, _)| *known == name) {
                Some((_, count)) => *count += 1,
                None => counts.push((name, 1)),
            }
        }
        counts.sort_by_key(|&(_, count)| std::cmp::Reverse(count));
        counts.into_iter().map(|(name, _)| name).collect()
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

pub struct Lines<'a>(addr2line::Context<Slice<'a>>);

impl Lines<'_> {
    /// Innermost first. The last is the function that the others were inlined into.
    pub fn frames(&self, address: u64) -> Vec<Frame<'_>> {
        let Ok(mut frames) = self.0.find_frames(address).skip_all_loads() else { return Vec::new() };
        std::iter::from_fn(|| frames.next().ok().flatten())
            .map(|frame| Frame {
                function: frame.function.and_then(|function| function.name.to_string().ok()),
                source: frame.location.and_then(|location| location.file.zip(location.line)),
            })
            .collect()
    }

    pub fn producer(&self, address: u64) -> Option<String> {
        producer(self.0.find_dwarf_and_unit(address).skip_all_loads()?)
    }
}
