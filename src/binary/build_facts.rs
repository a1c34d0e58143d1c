//! How a binary was built: by what, with which flags, and whether it is fit to profile.

use object::Object;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::dwarf::Sections;
use super::elf::Elf;
use super::shipped::Binary;
use super::symbols::{Symbol, SymbolTable};
use super::{decode, names};
use crate::model::code::{Arch, FIRST_VECTOR_REGISTER, Flow, Instruction, Operation, RegisterSet};
use crate::model::memory::Sanitizer;
use crate::model::units::{clip, hex};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct BuildFacts {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub build_id: Option<String>,
    /// With their flags, where the binary records them.
    pub compilers: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub linker: Option<String>,
    pub debug_info: bool,
    pub symbols: bool,
    pub unwind_tables: bool,
    pub statically_linked: bool,
    /// Absent when it cannot be told.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub optimized: Option<bool>,
    /// Absent when it cannot be told.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub frame_pointers: Option<bool>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub sanitizers: Vec<Sanitizer>,
}

impl BuildFacts {
    /// What the file says of itself, without reading its code.
    pub fn stated(binary: &Binary) -> Self {
        let elf = &binary.elf;
        let comment =
            elf.section(".comment").map(|(_, text)| String::from_utf8_lossy(&text).into_owned()).unwrap_or_default();
        let (linkers, named): (Vec<&str>, Vec<&str>) = comment
            .split('\0')
            .filter(|entry| !entry.is_empty())
            .partition(|entry| entry.contains("Linker") || entry.contains("mold"));
        let mut compilers = Sections::load(binary).map(|dwarf| dwarf.producers()).unwrap_or_default();
        if compilers.is_empty() {
            compilers = named.into_iter().map(str::to_owned).collect();
        }
        let gold = elf.has_section(".note.gnu.gold-version").then(|| "GNU gold".to_owned());
        Self {
            build_id: elf.build_id.as_deref().map(hex),
            compilers: compilers.iter().take(4).map(|compiler| clip(compiler, 400)).collect(),
            linker: linkers.first().map(|entry| entry.trim_start_matches("Linker: ").to_owned()).or(gold),
            debug_info: binary.dwarf_file().is_some(),
            symbols: binary.files().any(|elf| elf.has_section(".symtab")),
            unwind_tables: elf.has_section(".eh_frame"),
            statically_linked: !elf.has_section(".interp") && !imports_anything(elf),
            optimized: None,
            frame_pointers: None,
            sanitizers: super::sanitizers::of(elf),
        }
    }

    /// Also judges optimisation and frame pointers, from the code of `main` and what it calls.
    pub fn examined(binary: &Binary) -> Self {
        let mut facts = Self::stated(binary);
        let Some(arch) = binary.elf.arch.filter(|_| facts.symbols) else { return facts };
        let symbols = SymbolTable::of(binary);
        let sections = Sections::load(binary);
        let lines = sections.as_ref().and_then(Sections::lines);
        let mut vote = OptimizationVote::default();
        let (mut callers, mut with_frame) = (0, 0);
        // A Rust program built without debug information still carries the standard library's.
        facts.debug_info = false;
        for (index, (symbol, code)) in own_functions(&binary.elf, &symbols).into_iter().enumerate() {
            let producer = lines.as_ref().and_then(|lines| lines.producer(symbol.range.start));
            facts.debug_info |=
                producer.is_some() && (index == 0 || !facts.is_rust() || !binary.elf.has_section(".interp"));
            vote.add(arch, &code, producer.as_deref(), code.len() as f64);
            if code.iter().any(|instruction| matches!(instruction.flow, Flow::Call(_))) {
                callers += 1;
                with_frame += usize::from(sets_frame_pointer(arch, &code));
            }
        }
        facts.optimized = vote.verdict();
        facts.frame_pointers = (callers > 0).then_some(with_frame * 10 >= callers * 9);
        facts
    }

    pub fn is_rust(&self) -> bool {
        self.compilers.iter().any(|compiler| compiler.contains("rustc"))
    }
}

fn imports_anything(elf: &Elf) -> bool {
    use object::ObjectSymbol;
    elf.object().is_some_and(|object| {
        object.dynamic_symbols().any(|symbol| symbol.is_undefined() && !symbol.is_weak() && symbol.is_global())
    })
}

/// Code that the user wrote, as opposed to the runtime linked in beside it.
fn own_functions<'a>(elf: &Elf, symbols: &'a SymbolTable<'a>) -> Vec<(&'a Symbol<'a>, Vec<Instruction>)> {
    const LIMIT: usize = 40;
    let named = |wanted: fn(&str) -> bool| {
        let mentions_main = symbols.iter().filter(|symbol| symbol.name.contains("main"));
        mentions_main.filter(|symbol| wanted(&names::of_symbol(symbol.name).short)).take(1).collect::<Vec<_>>()
    };
    let candidates = [
        named(|name| name.split_once("::").is_some_and(|(_, rest)| rest == "main")),
        named(|name| name == "main"),
        symbols.iter().filter(|symbol| !symbol.name.ends_with("tm_clones")).take(LIMIT).collect(),
    ];
    let mut queue = candidates.into_iter().find(|roots| !roots.is_empty()).unwrap_or_default();
    let follows_calls = elf.has_section(".interp");
    let mut found = Vec::new();
    while let Some(&symbol) = queue.get(found.len()).filter(|_| found.len() < LIMIT) {
        let code = decode::instructions(elf, &symbol.range);
        for instruction in code.iter().filter(|_| follows_calls) {
            if let Flow::Call(Some(target)) = instruction.flow
                && let Some(callee) = symbols.find(target)
                && !queue.iter().any(|known| known.range == callee.range)
                && !["std::", "core::", "alloc::"]
                    .iter()
                    .any(|runtime| names::of_symbol(callee.name).short.starts_with(runtime))
            {
                queue.push(callee);
            }
        }
        found.push((symbol, code));
    }
    found
}

fn sets_frame_pointer(arch: Arch, code: &[Instruction]) -> bool {
    code.iter().take(12).any(|instruction| {
        matches!(instruction.operation, Operation::Move | Operation::Step(_))
            && instruction.reads.has(arch.stack_pointer())
            && instruction.writes.has(arch.frame_pointer())
    })
}

/// Whether some functions were optimised. GCC records its flags. Clang and rustc do not, so their code is read:
/// unoptimised code keeps every variable on the stack and carries nothing in registers from block to block.
#[derive(Default)]
pub(super) struct OptimizationVote {
    stated_optimized: f64,
    stated_unoptimized: f64,
    unstated: f64,
    instructions: usize,
    stack_accesses: usize,
    blocks: usize,
    blocks_with_live_registers: usize,
}

impl OptimizationVote {
    pub fn add(&mut self, arch: Arch, code: &[Instruction], producer: Option<&str>, weight: f64) {
        match producer.and_then(states_optimization) {
            Some(true) => self.stated_optimized += weight,
            Some(false) => self.stated_unoptimized += weight,
            None => {
                self.unstated += weight;
                self.read(arch, code);
            }
        }
    }

    fn read(&mut self, arch: Arch, code: &[Instruction]) {
        let is_frame = |register| register == arch.stack_pointer() || register == arch.frame_pointer();
        let on_stack =
            |instruction: &&Instruction| instruction.memory.is_some_and(|access| access.base.is_some_and(is_frame));
        self.instructions += code.len();
        self.stack_accesses += code.iter().filter(on_stack).count();
        for target in decode::jump_targets(code) {
            let Ok(start) = code.binary_search_by_key(&target, |instruction| instruction.address) else { continue };
            let mut written = RegisterSet::default();
            let mut block = code[start..].iter().take_while(|instruction| instruction.flow == Flow::Next);
            self.blocks += 1;
            self.blocks_with_live_registers += usize::from(block.any(|instruction| {
                let mut inputs =
                    instruction.reads.iter().chain(instruction.memory.iter().flat_map(|access| access.registers()));
                let is_live = inputs.any(|r| r < FIRST_VECTOR_REGISTER && !is_frame(r) && !written.has(r));
                instruction.writes.iter().for_each(|register| written.add(register));
                is_live
            }));
        }
    }

    pub fn verdict(&self) -> Option<bool> {
        let by_code = (self.instructions >= 12)
            .then(|| self.stack_accesses * 5 < self.instructions || self.blocks_with_live_registers * 5 > self.blocks);
        let optimized = self.stated_optimized + if by_code == Some(true) { self.unstated } else { 0.0 };
        let unoptimized = self.stated_unoptimized + if by_code == Some(false) { self.unstated } else { 0.0 };
        (optimized + unoptimized > 0.0).then_some(optimized > 2.0 * unoptimized)
    }
}

/// `GNU C17 12.2.0 -mtune=generic -g -O2`
fn states_optimization(producer: &str) -> Option<bool> {
    let level = producer.split(' ').rev().find_map(|flag| flag.strip_prefix("-O"));
    let lists_flags = producer.starts_with("GNU ") && producer.contains(" -");
    level.map(|level| !matches!(level, "0" | "g")).or(lists_flags.then_some(false))
}
