//! Walks up a copy of a stack, loading each binary that it comes to.

use std::fs::File;
use std::ops::Range;
use std::os::fd::AsRawFd;

use rustc_hash::FxHashMap;

use super::address_space::{History, ImageIndex, SpaceAt};
use super::catalog::{Image, Origin, Search};
use super::cfi::{FrameTable, Rule};
use super::shipped::Binary;
use super::unwind::{self, Cursor, Snapshot, Step};
use super::{epilogue, go, hotspot, transfers, x86};
use crate::model::code::Arch;
use crate::model::profile::{BinaryState, LocationId, ModuleKind};

/// A 64 KiB copy of a stack holds no more frames than this.
const MAX_FRAMES: usize = 8192;
/// How far above its fixed part a frame that grew (alloca, alignment) is searched for its frame pointer.
const LARGEST_GROWTH: u64 = 64 << 10;

pub(super) struct Loaded {
    pub binary: Result<Binary, BinaryState>,
    pub frames: FrameTable,
    pub go: Option<go::Table>,
    pub exits: transfers::Exits,
}

/// One distinct address. Its index becomes its [`LocationId`].
pub(super) struct Site {
    pub image: ImageIndex,
    /// As the ELF file states it, if we have the file. Otherwise the offset in it, or the address in memory for
    /// the kernel and for JIT code.
    pub address: u64,
    /// How many samples were taken right here.
    pub hits: u32,
    pub rule: Option<Option<Rule>>,
    /// The function that is called here.
    pub callee: Option<Option<Range<u64>>>,
}

#[derive(Default)]
pub(super) struct Walker {
    pub search: Search,
    pub origin: Origin,
    pub images: Vec<Image>,
    pub loaded: Vec<Option<Loaded>>,
    /// Files that were opened while they were mapped, and may be gone by now.
    pub opened: FxHashMap<ImageIndex, File>,
    /// By image: what a JVM has logged of the code that it generated.
    pub jvm_logs: FxHashMap<ImageIndex, hotspot::Log>,
    pub sites: Vec<Site>,
    site_index: FxHashMap<(ImageIndex, u64), LocationId>,
    /// The stack being gathered, innermost first.
    pub frames: Vec<LocationId>,
    /// Of the last walk: its call chain as perf has them, and the stack pointer that it came to.
    pub chain: Vec<u64>,
    pub reached: u64,
}

impl Walker {
    pub fn new(search: Search, origin: Origin) -> Self {
        Self { search, origin, ..Self::default() }
    }

    pub fn add_image(&mut self, image: Image) {
        self.images.push(image);
        self.loaded.push(None);
    }

    pub fn site(&mut self, image: ImageIndex, offset: u64) -> LocationId {
        if let Some(&id) = self.site_index.get(&(image, offset)) {
            return id;
        }
        let mut address = offset;
        if self.images[image].kind == ModuleKind::File {
            let loaded = self.loaded[image].get_or_insert_with(|| {
                let held = |file: &File| vec![format!("/proc/self/fd/{}", file.as_raw_fd()).into()];
                let search = self.opened.get(&image).map(|file| Search { supplied: held(file), ..Search::default() });
                let binary = search.as_ref().unwrap_or(&self.search).find(&self.images[image], &self.origin);
                let go = binary.as_ref().ok().and_then(|binary| go::Table::of(&binary.elf));
                let frames = binary.as_ref().map(FrameTable::of).unwrap_or_default();
                Loaded { binary, frames, go, exits: Default::default() }
            });
            address = loaded.binary.as_ref().ok().and_then(|b| b.elf.address_of_offset(offset)).unwrap_or(offset);
        }
        let id = LocationId::at(self.sites.len());
        self.sites.push(Site { image, address, hits: 0, rule: None, callee: None });
        self.site_index.insert((image, offset), id);
        id
    }

    pub fn user_site(&mut self, history: &History, space: Option<SpaceAt>, address: u64) -> Option<LocationId> {
        let mapping = history.mapping(space?, address)?;
        let in_file = (address - mapping.start).wrapping_add(mapping.file_offset);
        let is_javas = self.jvm_logs.contains_key(&mapping.image);
        Some(self.site(mapping.image, if is_javas { hotspot::Place::UNKNOWN.0 } else { in_file }))
    }

    /// If `address` is in a JVM's generated code: pushes the methods there, and leaves their frame.
    fn step_through_java(
        &mut self,
        history: &History,
        space: SpaceAt,
        address: u64,
        is_exact: bool,
        cursor: &mut Cursor<'_>,
    ) -> Option<Step> {
        self.jvm_logs.keys().next()?;
        let image = history.mapping(space, address)?.image;
        let (arch, registers) = (cursor.arch(), cursor.registers.general);
        let slot = |below: u64| cursor.read(registers[usize::from(arch.frame_pointer())].checked_sub(8 * below)?);
        let bytecode = is_exact.then_some(registers[if arch == Arch::X86_64 { 13 } else { 22 }]);
        let time = self.origin.monotonic_zero.map_or(u64::MAX, |zero| zero.saturating_add(space.time));
        let resolved = self.jvm_logs.get_mut(&image)?.resolve(address, time, slot, bytecode);
        for place in resolved.places {
            let site = self.site(image, place.0);
            self.frames.push(site);
        }
        let is_at_entry = is_exact && resolved.lacks_frame;
        Some(if is_at_entry { cursor.step(&unwind::rule_at_entry(arch)) } else { cursor.step_by_frame_pointer() })
    }

    /// True if the walk reached the outermost frame.
    pub fn walk(&mut self, history: &History, space: Option<SpaceAt>, snapshot: &Snapshot<'_>) -> bool {
        let mut cursor = Cursor::new(snapshot);
        let mut is_exact = true;
        self.chain.clear();
        for _ in 0..MAX_FRAMES {
            // A return address may already belong to the next line, or even the next function.
            let address = cursor.registers.pc.wrapping_sub(u64::from(!is_exact));
            let known = self.frames.len();
            let in_java =
                space.and_then(|space| self.step_through_java(history, space, address, is_exact, &mut cursor));
            let step = in_java
                .or_else(|| self.step_through_native(history, space, address, is_exact, &mut cursor))
                .unwrap_or(Step::Lost);
            if self.frames.len() > known {
                self.chain.push(if self.chain.is_empty() { address } else { address.wrapping_add(1) });
            }
            self.reached = cursor.stack_pointer();
            match step {
                Step::Caller { was_interrupted } => is_exact = was_interrupted,
                Step::Outermost => return true,
                Step::Lost => return false,
            }
        }
        false
    }

    fn step_through_native(
        &mut self,
        history: &History,
        space: Option<SpaceAt>,
        address: u64,
        is_exact: bool,
        cursor: &mut Cursor<'_>,
    ) -> Option<Step> {
        let id = self.user_site(history, space, address)?;
        self.frames.push(id);
        let site = &mut self.sites[id.index()];
        let (address, loaded) = (site.address, self.loaded[site.image].as_mut());
        let rule = site.rule.get_or_insert_with(|| rule_for(loaded?, address, is_exact));
        if rule.as_ref().is_some_and(|rule| cursor.lacks_frame_pointer_for(rule)) {
            let pointer = usize::from(cursor.arch().frame_pointer());
            cursor.registers.general[pointer] = self.find_frame_pointer(history, space, id, cursor)?;
        }
        Some(match self.sites[id.index()].rule.as_ref().and_then(Option::as_ref) {
            Some(rule) => cursor.step(rule),
            None => cursor.step_by_frame_pointer(),
        })
    }

    /// /proc shows only a blocked thread's stack pointer and address, and code built with frame pointers cannot be
    /// unwound from those alone.
    fn find_frame_pointer(
        &self,
        history: &History,
        space: Option<SpaceAt>,
        site: LocationId,
        cursor: &Cursor<'_>,
    ) -> Option<u64> {
        let Site { image, address, .. } = self.sites[site.index()];
        let loaded = self.loaded[image].as_ref()?;
        let (elf, function) = (&loaded.binary.as_ref().ok()?.elf, loaded.frames.function_range(address)?);
        let prologue = elf.code(&(function.start..address.min(function.start.saturating_add(1024))))?;
        let fixed_size = x86::below_frame_pointer(prologue).filter(|_| elf.arch == Some(Arch::X86_64))?;
        let lowest = cursor.stack_pointer().checked_add(fixed_size)?;
        let call_before = |end: u64| x86::call_at_end(elf.code(&(end.saturating_sub(8)..end))?, end);
        for candidate in (lowest..lowest.saturating_add(LARGEST_GROWTH)).step_by(8) {
            let return_address = cursor.read(candidate.checked_add(8)?)?;
            let Some(mapping) = history.mapping(space?, return_address) else { continue };
            let offset = (return_address - mapping.start).wrapping_add(mapping.file_offset);
            // In another file it points into code, which is as much as can be told without loading that file.
            let call =
                if mapping.image == image { elf.address_of_offset(offset).and_then(call_before) } else { Some(None) };
            // Higher up, a stale return address in a buffer could pass for the real one, so only a call of this very
            // function is believed there.
            if call.is_some_and(|target| candidate == lowest || target == Some(function.start)) {
                return Some(candidate);
            }
        }
        None
    }

    /// The frame of the function that `caller` has called, if that is not `next` but has jumped to it.
    pub fn left_by_tail_call(&mut self, caller: LocationId, next: LocationId) -> Option<LocationId> {
        let Site { image: next_image, address: next_address, .. } = self.sites[next.index()];
        let Site { image, address, ref mut callee, .. } = self.sites[caller.index()];
        let Loaded { binary: Ok(binary), frames, exits, go: None } = self.loaded[image].as_mut()? else { return None };
        let callee = callee.get_or_insert_with(|| transfers::callee_at(&binary.elf, frames, address)).as_ref()?;
        let is_beside = next_image == image;
        if (is_beside && callee.contains(&next_address)) || self.images[next_image].kind == ModuleKind::Kernel {
            return None;
        }
        let jump = exits.towards(&binary.elf, callee, frames.function_range(next_address).filter(|_| is_beside))?;
        let offset = binary.elf.offset_of_address(jump)?;
        Some(self.site(image, offset))
    }
}

fn rule_for(loaded: &mut Loaded, address: u64, is_exact: bool) -> Option<Rule> {
    let elf = &loaded.binary.as_ref().ok()?.elf;
    loaded.go.as_ref().and_then(|go| go.rule(address)).or_else(|| loaded.frames.rule(address)).or_else(|| {
        let at_entry = unwind::rule_at_entry(elf.arch?);
        // The dynamic linker's entry point has no frame information, and no caller.
        if elf.entry != 0 && address.wrapping_sub(elf.entry) < 0x60 {
            return Some(Rule { return_address: super::cfi::Recover::Undefined, ..at_entry });
        }
        super::symbols::stub_around(elf, address).map(|_| at_entry).or_else(|| epilogue::rule(elf, address, is_exact))
    })
}
