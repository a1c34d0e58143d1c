//! Whether a program allocates through the `malloc` that a memory tool watches.

use object::{Object, ObjectSymbol};

use super::elf::Elf;
use super::shipped::Binary;
use super::symbols::{Slot, SymbolTable, slot_at, stub_target};
use super::{decode, names};
use crate::model::code::Flow;

/// How a tool gets at a program's allocations.
#[derive(Clone, Copy, PartialEq)]
pub enum Hook {
    Valgrind,
    Preload,
}

/// Why the tool of this name would see none of them, with the remedy.
pub fn why_unseen(path: &str, tool: &str, hook: Hook) -> Option<String> {
    let (binary, name) = (Binary::open(path.as_ref()).ok()?, path.rsplit('/').next()?);
    if !binary.elf.has_section(".interp") {
        return Some(format!(
            "{name} is linked statically, so {tool} cannot see its allocations. Link it dynamically: no -static, and for Rust a -gnu target."
        ));
    }
    let allocator = unseen_allocator(&binary, hook)?;
    Some(format!(
        "{name} allocates through {allocator}, which {tool} does not see. Build it with the system allocator for this run."
    ))
}

/// Whether a program or library can ask `malloc` for memory, other than through the C library's own buffers.
pub fn uses_malloc(elf: &Elf) -> bool {
    let asks = regex::regex!(
        r"alloc|memalign|dup$|^_Zn[wa]|^_ZNS[st]|asprintf|getline|getdelim|memstream|realpath|scandir|^glob"
    );
    elf.imports_any(|name| asks.is_match(name) && !name.contains("dup2") && name != "dup")
        || elf.address_of("malloc").is_some()
}

/// The allocator that the program brings with it and that would not be replaced, if the symbols show one.
fn unseen_allocator(binary: &Binary, hook: Hook) -> Option<&'static str> {
    let objects: Vec<_> = binary.files().filter_map(Elf::object).collect();
    let defines = |name: &str, is_global: bool| {
        let mut symbols = objects.iter().flat_map(|object| object.symbols().chain(object.dynamic_symbols()));
        symbols.any(|symbol| symbol.name() == Ok(name) && !symbol.is_undefined() && symbol.is_global() == is_global)
    };
    // Valgrind replaces a global `malloc` wherever it is defined.
    if defines("malloc", true) {
        return (hook == Hook::Preload).then_some("a `malloc` of its own");
    }
    let known = [
        ("malloc", "a hidden `malloc` of its own"),
        ("_rjem_malloc", "jemalloc"),
        ("je_malloc", "jemalloc"),
        ("mi_malloc_aligned", "mimalloc"),
    ];
    let by_name =
        known.iter().find(|(symbol, _)| defines(symbol, false) || defines(symbol, true)).map(|(_, name)| *name);
    by_name.or_else(|| has_self_contained_rust_allocator(binary).then_some("a #[global_allocator] of its own"))
}

/// Whether Rust's allocator can be followed through all its calls, and none of them is to `malloc`.
fn has_self_contained_rust_allocator(binary: &Binary) -> bool {
    const MOST_FUNCTIONS: usize = 200;
    let (elf, symbols) = (&binary.elf, SymbolTable::of(binary));
    let mut entries = symbols.iter().filter(|symbol| symbol.name.contains("__rust_alloc"));
    let Some(entry) = entries.find(|symbol| names::of_symbol(symbol.name).short.ends_with("__rust_alloc")) else {
        return false;
    };
    let mut functions = vec![entry];
    for next in 0..MOST_FUNCTIONS {
        let Some(function) = functions.get(next).copied() else { return true };
        let code = decode::instructions(elf, &function.range);
        let mut has_read_table = false;
        for instruction in &code {
            // Position-independent code calls through a table, with or without a stub.
            let slot = instruction
                .memory
                .filter(|access| access.registers().next().is_none())
                .and_then(|access| slot_at(elf, access.displacement as u64));
            has_read_table |= slot.is_some();
            let callee = match (instruction.flow, slot) {
                (_, Some(Slot::Import(name))) => Slot::Import(name),
                (_, Some(Slot::Address(address))) | (Flow::Call(Some(address)) | Flow::Jump(address), _) => {
                    Slot::Address(address)
                }
                // A pointer from anywhere but the table could lead anywhere.
                (Flow::Call(None), None) if !has_read_table => return false,
                _ => continue,
            };
            let (name, symbol) = match callee {
                Slot::Import(name) => (name, None),
                Slot::Address(address) => match symbols.find(address) {
                    Some(symbol) => (symbol.name.into(), Some(symbol)),
                    None => (stub_target(elf, address, &symbols).unwrap_or_default(), None),
                },
            };
            if ["malloc", "calloc", "posix_memalign", "aligned_alloc", "memalign"].contains(&name.as_str()) {
                return false;
            }
            functions.extend(symbol.filter(|symbol| {
                !name.contains("panic") && !functions.iter().any(|known| known.range == symbol.range)
            }));
        }
        if code.is_empty() {
            return false;
        }
    }
    false
}
