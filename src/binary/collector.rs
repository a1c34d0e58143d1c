//! Turns a stream of raw addresses and stack copies into interned stacks, and names them at the end.

use rustc_hash::FxHashMap;

use super::address_space::{History, ImageIndex, SpaceAt};
use super::catalog::{Image, Origin, Search, read_code_log};
use super::external_symbols::KernelSymbols;
use super::hotspot;
use super::register_samples::RegisterSamples;
use super::symbolize::{self, Symbolized};
use super::unwind::{Registers, Snapshot};
use super::walker::Walker;
use crate::model::builder::ProfileBuilder;
use crate::model::profile::*;

/// Ends a call chain that we have made, and that did not reach its root. No code lies there.
pub const LOST_CALLERS: u64 = 1;

pub struct Collector<'a> {
    pub builder: ProfileBuilder,
    history: &'a History,
    walker: Walker,
    registers: FxHashMap<LocationId, RegisterSamples>,
    stacks_seen: u64,
    random: fastrand::Rng,
    /// A reader that knows early that it will need them may start loading them.
    pub kernel_symbols: Option<std::thread::JoinHandle<KernelSymbols>>,
    /// The previous stack, outermost first. Neighbouring samples share most of it.
    last_stack: Vec<(LocationId, NodeId)>,
}

/// Images that stand for no file, placed after the capture's own.
#[derive(Clone, Copy)]
enum Pseudo {
    Kernel,
    Unknown,
    Incomplete,
}

impl<'a> Collector<'a> {
    pub fn new(history: &'a History, mut images: Vec<Image>, search: &Search, origin: Origin) -> Self {
        let pseudo = [
            ("[kernel.kallsyms]", ModuleKind::Kernel),
            ("[unknown]", ModuleKind::Unknown),
            (INCOMPLETE_STACK, ModuleKind::Unknown),
        ];
        images.extend(pseudo.map(|(path, kind)| Image { path: path.into(), kind, ..Image::default() }));
        let jvm_log = |(index, image): (ImageIndex, &Image)| {
            let log = read_code_log(&origin.folder.join(hotspot::log_name(image.generating_process()?)))?;
            Some((index, hotspot::Log::parse(&String::from_utf8_lossy(&log))))
        };
        let jvm_logs = images.iter().enumerate().filter_map(jvm_log).collect();
        let mut walker = Walker::new(search.clone(), origin);
        walker.jvm_logs = jvm_logs;
        images.into_iter().for_each(|image| walker.add_image(image));
        Self {
            builder: ProfileBuilder::default(),
            history,
            walker,
            registers: FxHashMap::default(),
            stacks_seen: 0,
            random: fastrand::Rng::with_seed(1),
            kernel_symbols: None,
            last_stack: Vec::new(),
        }
    }

    fn pseudo(&self, which: Pseudo) -> ImageIndex {
        self.walker.images.len() - 3 + which as usize
    }

    pub fn push_kernel(&mut self, address: u64) {
        if self.kernel_symbols.is_none() && !self.walker.search.names_only {
            self.kernel_symbols = Some(KernelSymbols::start_loading());
        }
        let image = self.history.kernel_mapping(address).map_or(self.pseudo(Pseudo::Kernel), |mapping| mapping.image);
        let site = self.walker.site(image, address);
        self.walker.frames.push(site);
    }

    pub fn push_user(&mut self, space: Option<SpaceAt>, address: u64) {
        let site = self
            .walker
            .user_site(self.history, space, address)
            .unwrap_or_else(|| self.walker.site(self.pseudo(Pseudo::Unknown), 0));
        self.walker.frames.push(site);
    }

    /// Pushes every frame that can be recovered from `snapshot`. `leaf` is the sampled address if that is in user
    /// code; a precise event's lies before the registers' own.
    pub fn push_unwound(&mut self, space: Option<SpaceAt>, snapshot: &Snapshot<'_>, leaf: Option<u64>, tid: u32) {
        let is_complete = self.walker.walk(self.history, space, snapshot);
        match leaf {
            Some(leaf) if leaf == snapshot.registers.pc && !self.walker.frames.is_empty() => {
                self.note_registers(&snapshot.registers, tid)
            }
            Some(leaf) => {
                self.push_user(space, leaf);
                if self.walker.frames.len() > 1 {
                    self.walker.frames.swap_remove(0);
                }
            }
            None => {}
        }
        if !is_complete {
            self.push_lost_callers();
        }
    }

    pub fn push_lost_callers(&mut self) {
        let marker = self.walker.site(self.pseudo(Pseudo::Incomplete), 0);
        self.walker.frames.push(marker);
    }

    /// The sampled address, and then return addresses.
    pub fn push_chain(&mut self, space: Option<SpaceAt>, chain: &[u64]) {
        for (depth, &address) in chain.iter().enumerate() {
            match address {
                LOST_CALLERS => self.push_lost_callers(),
                _ => self.push_user(space, address.wrapping_sub(u64::from(depth > 0))),
            }
        }
    }

    /// Only hot addresses are ever asked about.
    fn is_hot(&self, site: LocationId) -> bool {
        u64::from(self.walker.sites[site.index()].hits) >= 2 + self.stacks_seen / 1000
    }

    /// Of the stack that has just been pushed, if its leaf is where they were taken.
    pub fn note_registers(&mut self, registers: &Registers, tid: u32) {
        let Some(&leaf) = self.walker.frames.first().filter(|&&leaf| self.is_hot(leaf)) else { return };
        let seen = self.registers.entry(leaf).or_default();
        seen.load_bias = registers.pc.wrapping_sub(self.walker.sites[leaf.index()].address);
        seen.offer(&registers.general, tid, &mut self.random);
    }

    /// Ends the stack that was pushed, and returns its leaf.
    pub fn finish_stack(&mut self) -> NodeId {
        if self.walker.frames.is_empty() {
            self.push_user(None, 0);
        }
        let leaf = &mut self.walker.sites[self.walker.frames[0].index()];
        leaf.hits = leaf.hits.saturating_add(1);
        self.stacks_seen += 1;
        let shared =
            self.walker.frames.iter().rev().zip(&self.last_stack).take_while(|(new, old)| **new == old.0).count();
        self.last_stack.truncate(shared);
        let mut frames = std::mem::take(&mut self.walker.frames);
        for location in frames.drain(..).rev().skip(shared) {
            let parent = self.last_stack.last().copied().map(|(caller, node)| {
                self.walker
                    .left_by_tail_call(caller, location)
                    .map_or(node, |between| self.builder.node(Some(node), between))
            });
            self.last_stack.push((location, self.builder.node(parent, location)));
        }
        self.walker.frames = frames;
        self.last_stack[self.last_stack.len() - 1].1
    }

    pub fn finish(mut self) -> Symbolized {
        let registers = std::mem::take(&mut self.registers).into_iter();
        let has_threads = self.builder.profile.threads.len() > 1;
        let is_hottest = |site: LocationId| 200 * u64::from(self.walker.sites[site.index()].hits) >= self.stacks_seen;
        let hot = registers.filter(|(site, _)| self.is_hot(*site));
        let evidence = hot.filter_map(|(site, seen)| seen.finish(site, has_threads && is_hottest(site))).collect();
        self.builder.profile.registers = evidence;
        symbolize::symbolize(self.builder, self.walker, self.kernel_symbols)
    }
}
