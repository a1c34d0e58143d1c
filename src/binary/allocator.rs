//! Whether a program allocates through the `malloc` that Valgrind watches.

use object::{Object, ObjectSymbol};

use super::elf::{Binary, Elf};
use super::symbols::SymbolTable;
use super::{decode, names};
use crate::model::code::Flow;

/// The allocator that the program brings with it and that Valgrind would not replace, if the symbols show one.
pub fn unseen_allocator(binary: &Binary) -> Option<&'static str> {
    let objects: Vec<_> = binary.debug.iter().chain([&binary.elf]).filter_map(Elf::object).collect();
    let defines = |name: &str, is_global: bool| {
        let mut symbols = objects.iter().flat_map(|object| object.symbols().chain(object.dynamic_symbols()));
        symbols.any(|symbol| symbol.name() == Ok(name) && !symbol.is_undefined() && symbol.is_global() == is_global)
    };
    // Valgrind replaces a global `malloc` wherever it is defined.
    if defines("malloc", true) {
        return None;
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

/// One that calls nothing at all cannot be a wrapper around `malloc`.
fn has_self_contained_rust_allocator(binary: &Binary) -> bool {
    let symbols = SymbolTable::of(binary);
    let mut entries = symbols.iter().filter(|symbol| symbol.name.contains("__rust_alloc"));
    entries.find(|symbol| names::of_symbol(symbol.name).short.ends_with("__rust_alloc")).is_some_and(|symbol| {
        let code = decode::instructions(&binary.elf, &symbol.range);
        let leaves = |flow: Flow| {
            matches!(flow, Flow::Call(_) | Flow::IndirectJump)
                || flow.target().is_some_and(|target| !symbol.range.contains(&target))
        };
        !code.is_empty() && !code.iter().any(|instruction| leaves(instruction.flow))
    })
}
