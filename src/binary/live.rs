//! Turns copies of stacks into call chains while a program runs, so that the copies need not be saved.

use std::fs::{self, File};
use std::os::fd::AsRawFd;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use rustc_hash::{FxHashMap, FxHashSet};

use super::address_space::{Change, History, Mapping};
use super::catalog::{DELETED_PROGRAMS, Image, Origin, Search};
use super::collector::LOST_CALLERS;
use super::elf::Elf;
use super::unwind::Snapshot;
use super::walker::Walker;
use crate::model::code::Arch;
use crate::model::ownership::is_foreign;
use crate::model::profile::{LocationId, ModuleKind};
use crate::model::units::hex;

const MOST_OPEN: usize = 256;
/// Half of what one of perf's records can hold.
const LONGEST_CHAIN: usize = 4000;
/// A hot address keeps the registers of its first samples, and then of one in eight.
const FIRST_SAMPLES: u32 = 32;

pub enum Unwound<'a> {
    Whole(&'a [u64]),
    /// It ends with [`LOST_CALLERS`]. A mapping that is yet to be learnt could complete it.
    Short(&'a [u64]),
    /// It can be unwound only after the run, from this many bytes of its copy.
    Later(usize),
}

/// A copy of a stack that is to be saved, without the words that cannot be addresses. Text is among those.
pub fn without_data(stack: &[u8]) -> Vec<u8> {
    // AArch64 signs its return addresses in their high bits.
    let is_data = |word: &[u8; 8]| Arch::HOST == Arch::X86_64 && u64::from_ne_bytes(*word) >> 47 != 0;
    stack.as_chunks().0.iter().flat_map(|word| if is_data(word) { [0; 8] } else { *word }).collect()
}

pub struct Unwinder {
    pub history: History,
    walker: Walker,
    jvms: FxHashSet<u32>,
    hits: FxHashMap<u64, u32>,
    samples: u32,
}

impl Unwinder {
    pub fn new() -> Self {
        let origin = Origin { is_this_machine: true, recorded_at: (i64::MAX, 0), ..Origin::default() };
        let (history, walker) = (History::new(Vec::new()), Walker::new(Search::default(), origin));
        Self { history, walker, jvms: FxHashSet::default(), hits: FxHashMap::default(), samples: 0 }
    }

    /// `images` are all that are known so far.
    pub fn learn(&mut self, images: &[Image], time: u64, change: Change) {
        let known = self.walker.images.len();
        images[known..].iter().for_each(|image| self.walker.add_image(image.clone()));
        if let Change::Map { pid, mapping } = change {
            let image = &images[mapping.image];
            self.jvms.extend(image.path.contains("/libjvm.so").then_some(pid));
            let may_go =
                image.kind == ModuleKind::File && (!is_foreign(&image.path) || image.path.ends_with(" (deleted)"));
            if may_go && mapping.image >= known && self.walker.opened.len() < MOST_OPEN {
                self.walker.opened.extend(open(pid, &mapping, &image.path).map(|file| (mapping.image, file)));
            }
        }
        self.history.add(time, change);
    }

    pub fn unwind(&mut self, pid: u32, time: u64, snapshot: &Snapshot<'_>) -> Unwound<'_> {
        let walker = &mut self.walker;
        walker.frames.clear();
        let is_whole = walker.walk(&self.history, self.history.space(pid, time), snapshot);
        // Java's methods are told by words on the stack, with a log that is not complete yet.
        let needs_copy = |frame: &LocationId| {
            let image = walker.sites[frame.index()].image;
            let is_missing = walker.loaded[image].as_ref().is_some_and(|loaded| loaded.binary.is_err());
            is_missing || (walker.images[image].kind == ModuleKind::Jit && self.jvms.contains(&pid))
        };
        if walker.frames.iter().any(needs_copy) {
            let top = snapshot.registers.general[usize::from(snapshot.arch.stack_pointer())];
            let used = walker.reached.checked_sub(top).filter(|_| is_whole).map_or(usize::MAX, |it| it as usize + 256);
            return Unwound::Later(used.min(snapshot.stack.len()));
        }
        if is_whole && walker.chain.len() <= LONGEST_CHAIN {
            return Unwound::Whole(&walker.chain);
        }
        walker.chain.truncate(LONGEST_CHAIN);
        walker.chain.extend(walker.chain.is_empty().then_some(snapshot.registers.pc).into_iter().chain([LOST_CALLERS]));
        Unwound::Short(&walker.chain)
    }

    /// Whether the advice could use the registers of a sample at this address.
    pub fn wants_registers(&mut self, address: u64) -> bool {
        let hits = self.hits.entry(address).or_default();
        (*hits, self.samples) = (hits.saturating_add(1), self.samples.saturating_add(1));
        hits.checked_sub(2 + self.samples / 1000).is_some_and(|beyond| beyond < FIRST_SAMPLES || hits.is_multiple_of(8))
    }

    /// Copies each binary that has been deleted or replaced since it was mapped to where a reader of `capture` looks.
    pub fn rescue_beside(&self, capture: &Path) {
        let folder = capture.with_file_name(DELETED_PROGRAMS);
        for (&image, file) in &self.walker.opened {
            let (Ok(facts), held) = (file.metadata(), format!("/proc/self/fd/{}", file.as_raw_fd())) else { continue };
            let loaded = self.walker.loaded[image].as_ref().and_then(|loaded| loaded.binary.as_ref().ok());
            let overwritten = loaded.filter(|binary| match &binary.elf.build_id {
                Some(id) => Elf::build_id_of(held.as_ref()).as_ref() != Some(id),
                None => !fs::read(&held).is_ok_and(|it| it == binary.elf.bytes()),
            });
            let name = self.walker.images[image].build_id.as_deref().map_or(facts.ino().to_string(), hex);
            let copy = || fs::create_dir_all(&folder).map(|()| folder.join(&name));
            // Without the copy its code has no names, and the result says so.
            let _ = match overwritten {
                Some(binary) => copy().and_then(|copy| fs::write(copy, binary.elf.bytes())),
                None if facts.nlink() == 0 => copy().and_then(|copy| fs::copy(&held, copy)).map(drop),
                None => Ok(()),
            };
        }
    }
}

/// The very file that the process has, where this user may ask for that.
fn open(pid: u32, mapping: &Mapping, path: &str) -> Option<File> {
    let (mapped, program) =
        (format!("/proc/{pid}/map_files/{:x}-{:x}", mapping.start, mapping.end), format!("/proc/{pid}/exe"));
    let bare = |path: &str| path.trim_end_matches(" (deleted)").to_owned();
    let is_it = |link: &&str| fs::read_link(link).is_ok_and(|target| bare(&target.to_string_lossy()) == bare(path));
    let places = [&*mapped, &*program].into_iter().filter(is_it).chain([path]);
    places.filter(|place| Path::new(place).is_file()).find_map(|place| File::open(place).ok())
}
