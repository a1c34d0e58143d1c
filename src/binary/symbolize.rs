//! Gives every collected address its function, its lines, and the instruction before it.

use std::ops::Range;
use std::thread::JoinHandle;

use rustc_hash::FxHashMap;

use super::build_facts::OptimizationVote;
use super::dwarf::{Lines, Sections};
use super::external_symbols::{KernelSymbols, jit_symbols, tenants};
use super::shipped::Binary;
use super::source_frames::SourceFrame;
use super::symbols::{Symbol, SymbolTable, stub_around, stub_target};
use super::walker::{Loaded, Site, Walker};
use super::{cython, decode, folding, go, hotspot, imports, jitdump, names};
use crate::model::builder::ProfileBuilder;
use crate::model::code::{Flow, Instruction, Operation};
use crate::model::language::Language;
use crate::model::notice::Code;
use crate::model::ownership::{is_foreign, is_language_runtime, is_rust_library};
use crate::model::profile::*;
use crate::model::units::{clip, hex};

pub(super) fn symbolize(
    mut builder: ProfileBuilder,
    mut walker: Walker,
    kernel: Option<JoinHandle<KernelSymbols>>,
) -> Symbolized {
    let mut by_image = vec![Vec::new(); walker.images.len()];
    for (index, site) in walker.sites.iter().enumerate() {
        by_image[site.image].push(LocationId::at(index));
    }
    builder.profile.locations = vec![Location::in_function(FunctionId::at(0)); walker.sites.len()];
    let mut binaries = Vec::new();
    let mut in_kernel = Vec::new();
    let all_hits: u64 = walker.sites.iter().map(|site| u64::from(site.hits)).sum();
    for (index, ((image, loaded), mut ids)) in walker.images.iter().zip(&mut walker.loaded).zip(by_image).enumerate() {
        if ids.is_empty() {
            continue;
        }
        if let Some(log) = walker.jvm_logs.get(&index) {
            for id in ids {
                builder.profile.locations[id.index()] =
                    log.locate(&mut builder, hotspot::Place(walker.sites[id.index()].address));
            }
            continue;
        }
        ids.sort_unstable_by_key(|id| walker.sites[id.index()].address);
        let build_id = image.build_id.as_deref().map(hex);
        let module =
            builder.add_module(Module { path: image.path.clone(), kind: image.kind, build_id, ..Module::default() });
        let mut namer = Namer { builder: &mut builder, module, sites: &walker.sites };
        match (image.kind, loaded.take()) {
            (ModuleKind::Kernel, _) => in_kernel.push((module, ids)),
            (ModuleKind::Jit, _) if jitdump::is_named_like_one(&image.path) => {
                namer.by_log(&ids, &jitdump::symbols(&walker.origin.jit_file(&image.path), &walker.origin))
            }
            (ModuleKind::Jit, _) => {
                namer.by_log(&ids, &jit_symbols(&String::from_utf8_lossy(&walker.origin.jit_file(&image.path))))
            }
            (_, Some(Loaded { binary: Ok(mut binary), frames, go, .. })) => {
                let matters = !is_foreign(&image.path) || 100 * namer.hits(&ids) >= all_hits;
                if matters && go.is_none() && !walker.search.names_only {
                    binary.ask_debuginfod();
                }
                // The C library's lines are never the user's, and its debug file takes long to inflate.
                let wants_lines = !walker.search.names_only && !is_language_runtime(&image.path);
                namer.by_binary(&ids, &binary, go.as_ref(), wants_lines, |address| frames.function_range(address));
                binaries.push((module, binary));
            }
            (_, loaded) => {
                namer.by_table(&ids, &SymbolTable::default());
                builder.profile.modules[module.index()].binary =
                    loaded.and_then(|l| l.binary.err()).unwrap_or_default();
            }
        }
    }
    let loading = kernel.filter(|_| KernelSymbols::were_seen_by(&walker.origin));
    let kernel = loading.and_then(|loading| loading.join().ok()).unwrap_or_default();
    let table = kernel.table(&walker.origin);
    for (module, ids) in in_kernel {
        Namer { builder: &mut builder, module, sites: &walker.sites }.by_table(&ids, &table);
    }
    imports::name_inner_functions(&mut builder.profile, &binaries);
    folding::warn(&mut builder.profile, &binaries, |location| {
        walker.sites.get(location.index()).map_or(0, |it| it.hits)
    });
    names::make_unique(&mut builder.profile);
    Symbolized { profile: builder.profile, binaries }
}

/// Names the sites of one module.
struct Namer<'a> {
    builder: &'a mut ProfileBuilder,
    module: ModuleId,
    sites: &'a [Site],
}

impl Namer<'_> {
    fn function(&mut self, kind: FunctionKind, names: names::Names, range: Option<Range<u64>>) -> FunctionId {
        let id = self.builder.add_function(self.module, kind, names.short);
        let function = &mut self.builder.profile.functions[id.index()];
        (function.full_name, function.range) = (names.full, range);
        id
    }

    fn hits(&self, ids: &[LocationId]) -> u64 {
        ids.iter().map(|id| u64::from(self.sites[id.index()].hits)).sum()
    }

    /// One entry for all of the module's code that has no name.
    fn rest_of_module(&mut self) -> FunctionId {
        let module = &self.builder.profile[self.module];
        let (kind, name) = match module.name() {
            INCOMPLETE_STACK => (FunctionKind::Marker, INCOMPLETE_STACK.into()),
            name if name.starts_with('[') => (FunctionKind::Unnamed, name.into()),
            name => (FunctionKind::Unnamed, format!("[{name}]")),
        };
        self.builder.function(self.module, kind, &name)
    }

    fn by_table(&mut self, ids: &[LocationId], table: &SymbolTable<'_>) {
        let mut known = FxHashMap::default();
        for &id in ids {
            let address = self.sites[id.index()].address;
            let function = match table.find(address) {
                Some(symbol) => *known
                    .entry(symbol.range.start)
                    .or_insert_with(|| self.function(FunctionKind::Named, names::of_symbol(symbol.name), None)),
                None => self.rest_of_module(),
            };
            // Kernel addresses stay out of saved files: they would give away its random placement.
            self.builder.profile.locations[id.index()] = Location::in_function(function);
        }
    }

    /// A JIT compiles one function many times, and gives the memory of one to another.
    fn by_log(&mut self, ids: &[LocationId], log: &[Symbol<'_>]) {
        let addresses: Vec<u64> = ids.iter().map(|id| self.sites[id.index()].address).collect();
        let mut doubts = Vec::new();
        for (id, tenants) in ids.iter().zip(tenants(log, &addresses)) {
            let function = match tenants.last {
                Some(name) => self.builder.function(self.module, FunctionKind::Named, name),
                None => self.rest_of_module(),
            };
            self.builder.profile.locations[id.index()] = Location::in_function(function);
            doubts.extend(tenants.last.zip(tenants.earlier).map(|names| (self.sites[id.index()].hits, names)));
        }
        let profile = &mut self.builder.profile;
        let is_first = profile.caveats.iter().all(|caveat| caveat.code != Code::AmbiguousNames);
        if let Some((_, (last, earlier))) = doubts.iter().max().filter(|_| is_first) {
            profile.caveats.push(Code::AmbiguousNames.says(format!(
                "The JIT reused memory, and {} cannot tell when. Its samples went to the last function there, so \
                 those of `{}` may belong to `{}`. Have the JIT write a jitdump, and record with `cpu_sampler` or \
                 `perf record -k mono`.",
                profile[self.module].name(),
                clip(last, 80),
                clip(earlier, 80)
            )));
        }
    }

    /// `ids` are sorted by address, so each function's are together.
    fn by_binary(
        &mut self,
        mut ids: &[LocationId],
        binary: &Binary,
        go: Option<&go::Table>,
        wants_lines: bool,
        frame_range: impl Fn(u64) -> Option<Range<u64>>,
    ) {
        let symbols = SymbolTable::of(binary);
        let sections = wants_lines.then(|| Sections::load(binary)).flatten();
        let lines = sections.as_ref().and_then(Sections::lines);
        let mut resolver = LineResolver { lines: lines.as_ref(), ..Default::default() };
        let mut vote = OptimizationVote::default();
        let sites = self.sites;
        let module_hits = self.hits(ids);
        while let Some(first) = ids.first() {
            let address = sites[first.index()].address;
            let in_go = go.and_then(|table| Some((table, table.find(address)?)));
            let function = match &in_go {
                Some((table, function)) => self.go_function(table, function),
                None => self.function_around(address, binary, &symbols, &frame_range),
            };
            let mut locate = |builder: &mut ProfileBuilder, address: u64| match &in_go {
                Some((table, code)) => {
                    locate_in_go(builder, function, address, &table.frames(&binary.elf, code, address))
                }
                None => resolver.locate(builder, function, address),
            };
            let range = self.builder.profile[function].range.clone();
            let end = range.as_ref().map_or(0, |range| range.end);
            let (here, rest) = ids.split_at(ids.partition_point(|id| sites[id.index()].address < end).max(1));
            ids = rest;
            let hits = self.hits(here);
            let code =
                range.filter(|_| hits > 0).map(|range| decode::instructions(&binary.elf, &range)).unwrap_or_default();
            let targets: Vec<u64> = decode::jump_targets(&code);
            for &id in here {
                let site = &sites[id.index()];
                let mut location = locate(self.builder, site.address);
                if let Some(before) = previous_in_block(&code, &targets, site.address).filter(|_| site.hits > 0) {
                    let previous = locate(self.builder, before);
                    location.previous = Some(LocationId::at(self.builder.profile.locations.len()));
                    self.builder.profile.locations.push(previous);
                }
                self.builder.profile.locations[id.index()] = location;
            }
            if let Some(arch) = binary.elf.arch.filter(|_| in_go.is_none() && hits > 0 && hits * 200 >= module_hits) {
                let producer = lines.as_ref().and_then(|lines| lines.producer(address));
                vote.add(arch, &code, producer.as_deref(), hits as f64);
            }
        }
        let (module, has_own_lines) = resolver.finish(&mut self.builder.profile, self.module, binary);
        module.has_debug_info = go.is_some() || (binary.dwarf_file().is_some() && (!wants_lines || has_own_lines));
        module.optimized = vote.verdict();
    }

    fn go_function(&mut self, table: &go::Table, code: &go::Function) -> FunctionId {
        let names = names::verbatim(&table.name(code).unwrap_or_default());
        let id = self.function(FunctionKind::Named, names, Some(code.range.clone()));
        self.builder.profile.functions[id.index()].language = Some(Language::Go);
        id
    }

    fn function_around(
        &mut self,
        address: u64,
        binary: &Binary,
        symbols: &SymbolTable<'_>,
        frame_range: impl Fn(u64) -> Option<Range<u64>>,
    ) -> FunctionId {
        if let Some(symbol) = symbols.find(address) {
            return self.function(FunctionKind::Named, names::of_symbol(symbol.name), Some(symbol.range.clone()));
        }
        if let Some(target) = stub_target(&binary.elf, address, symbols) {
            let (short, stub) = (format!("{}@plt", names::of_symbol(&target).short), stub_around(&binary.elf, address));
            return self.function(FunctionKind::Named, names::Names { short, full: String::new() }, stub);
        }
        let Some(range) = frame_range(address) else { return self.rest_of_module() };
        let short = format!("{}+{:#x}", self.builder.profile[self.module].name(), range.start);
        self.function(FunctionKind::Unnamed, names::Names { short, full: String::new() }, Some(range))
    }
}

fn locate_in_go(builder: &mut ProfileBuilder, function: FunctionId, address: u64, frames: &[SourceFrame]) -> Location {
    let module = builder.profile[function].module;
    let mut location = Location { address: Some(address), ..Location::in_function(function) };
    let Some((outermost, calls)) = frames.split_last() else { return location };
    location.source = builder.source_line(&names::tidy_path(&outermost.file), outermost.line);
    for call in calls {
        let function = builder.function(module, FunctionKind::Inlined, &names::verbatim(&call.function).short);
        builder.profile.functions[function.index()].language = Some(Language::Go);
        location
            .inlined
            .push(InlinedFrame { function, source: builder.source_line(&names::tidy_path(&call.file), call.line) });
    }
    location
}

/// For a capture that has its own names and addresses: adds the inlined calls and the extent of each function.
pub fn add_code_details(builder: &mut ProfileBuilder, module: ModuleId, binary: &Binary) {
    let symbols = SymbolTable::of(binary);
    super::namesakes::separate(&mut builder.profile, module, &symbols);
    let sections = (!is_language_runtime(&builder.profile[module].path)).then(|| Sections::load(binary)).flatten();
    let lines = sections.as_ref().and_then(Sections::lines);
    let mut resolver = LineResolver { lines: lines.as_ref(), ..Default::default() };
    for index in 0..builder.profile.locations.len() {
        let Location { function, address: Some(address), .. } = builder.profile.locations[index] else { continue };
        if builder.profile[function].module != module {
            continue;
        }
        let detailed = resolver.locate(builder, function, address);
        if detailed.source.is_some() {
            builder.profile.locations[index] = detailed;
        }
        let function = &mut builder.profile.functions[function.index()];
        if let Some(symbol) = symbols.find(address).filter(|_| function.range.is_none()) {
            function.range = Some(symbol.range.clone());
            if function.kind == FunctionKind::Unnamed && function.name.contains("+0x") {
                (function.kind, function.name) = (FunctionKind::Named, names::of_symbol(symbol.name).short);
            }
        }
    }
    let (module, has_own_lines) = resolver.finish(&mut builder.profile, module, binary);
    module.has_debug_info = has_own_lines || is_language_runtime(&module.path);
}

#[derive(Default)]
struct LineResolver<'a, 'b> {
    lines: Option<&'a Lines<'b>>,
    // Keyed by where the text lies, as hashing long paths and names for every frame is slow.
    files: FxHashMap<(usize, usize), FileId>,
    inlined: FxHashMap<(usize, usize), FunctionId>,
    generated: FxHashMap<(usize, usize), Option<cython::Origins>>,
}

impl LineResolver<'_, '_> {
    /// Notes that the module's binary was found, and says whether any of the lines were its own. A Rust program built
    /// without debug information still carries the standard library's.
    fn finish<'p>(self, profile: &'p mut Profile, module: ModuleId, binary: &Binary) -> (&'p mut Module, bool) {
        let has_own_lines = self.files.values().any(|&file| !is_rust_library(&profile[file]))
            || self.generated.values().any(Option::is_some);
        let warning = self.lines.filter(|_| !is_foreign(&profile[module].path)).and_then(Lines::warning);
        profile.caveats.extend(warning);
        let module = &mut profile.modules[module.index()];
        (module.binary, module.build_id) = (BinaryState::Found, binary.elf.build_id.as_deref().map(hex));
        (module, has_own_lines)
    }

    fn locate(&mut self, builder: &mut ProfileBuilder, function: FunctionId, address: u64) -> Location {
        let mut location = Location { address: Some(address), ..Location::in_function(function) };
        let frames = self.lines.map(|lines| lines.frames(address)).unwrap_or_default();
        let module = builder.profile[function].module;
        let key = |text: &str| (text.as_ptr() as usize, text.len());
        for (depth, frame) in frames.iter().enumerate() {
            let source = frame.source.filter(|&(_, line)| line > 0).and_then(|(path, line)| {
                let is_generated = || {
                    frames
                        .iter()
                        .any(|it| it.function.is_some_and(|name| name.contains("__pyx_") || name.contains("__Pyx_")))
                };
                let read = || is_generated().then(|| cython::Origins::of(path)).flatten();
                if let Some(origins) = self.generated.entry(key(path)).or_insert_with(read) {
                    let (path, line) = origins.place(frame.function?, line)?;
                    return builder.source_line(&names::tidy_path(path), line);
                }
                let file = *self.files.entry(key(path)).or_insert_with(|| builder.file(&names::tidy_path(path)));
                Some(SourceLine { file, line })
            });
            if depth + 1 == frames.len() {
                location.source = source;
            } else {
                let name = frame.function.unwrap_or("[inlined]");
                let function = *self
                    .inlined
                    .entry(key(name))
                    .or_insert_with(|| builder.function(module, FunctionKind::Inlined, &names::of_symbol(name).short));
                location.inlined.push(InlinedFrame { function, source });
            }
        }
        location
    }
}

/// The instruction that must have run just before the one at `address`, if there is only one such.
fn previous_in_block(code: &[Instruction], jump_targets: &[u64], address: u64) -> Option<u64> {
    let index = code.binary_search_by_key(&address, |instruction| instruction.address).ok()?;
    let previous = &code[index.checked_sub(1)?];
    let starts_block = jump_targets.binary_search(&address).is_ok() || previous.flow != Flow::Next;
    (!starts_block && previous.operation != Operation::Nop).then_some(previous.address)
}

/// A profile and the binaries that named it, which the store keeps.
pub struct Symbolized {
    pub profile: Profile,
    pub binaries: Vec<(ModuleId, Binary)>,
}

impl Symbolized {
    /// After its samples have been given other stacks: drops what none of them uses any more.
    pub fn pruned(mut profile: Profile, binaries: Vec<(ModuleId, Binary)>) -> Self {
        let modules = crate::model::rewrite::prune(&mut profile);
        names::make_unique(&mut profile);
        let kept = binaries.into_iter().filter_map(|(module, binary)| Some((modules[module.index()]?, binary)));
        Self { profile, binaries: kept.collect() }
    }
}

impl From<Profile> for Symbolized {
    /// For a capture that names its own code.
    fn from(profile: Profile) -> Self {
        Self { profile, binaries: Vec::new() }
    }
}
