//! Which sanitizers a program was built with.

use std::path::Path;

use object::{Object, ObjectSymbol};

use super::elf::Elf;
use crate::model::memory::Sanitizer;
use crate::model::ownership::is_foreign;

pub fn of(elf: &Elf) -> Vec<Sanitizer> {
    let Some(object) = elf.object() else { return Vec::new() };
    // A weak import only asks whether a sanitizer is there.
    let symbols = object.dynamic_symbols().chain(object.symbols()).filter(|it| !(it.is_undefined() && it.is_weak()));
    let (mut found, mut imports_handlers) = (Vec::new(), false);
    for (name, symbol) in symbols.filter_map(|it| Some((it.name().ok()?.strip_prefix("__")?, it))) {
        let is_handler = name.starts_with("ubsan_handle_");
        imports_handlers |= is_handler && symbol.is_undefined();
        let stem = if is_handler { Some("ubsan") } else { name.strip_suffix("_init") };
        found.extend(Sanitizer::ALL.into_iter().filter(|it| Some(it.short_name()) == stem));
    }
    found.sort_unstable();
    found.dedup();
    // Each of clang's runtimes holds these two, used or not.
    let first = found.first().copied();
    found.retain(|&it| Some(it) == first || (it == Sanitizer::Undefined && imports_handlers));
    found
}

/// The flag was given to the linker and not to the compiler. Only GCC's shared runtimes show that.
pub fn is_only_linked(elf: &Elf) -> bool {
    let imports = |start: &str| elf.imports_any(|name| name.starts_with(start));
    [("__asan_init", "__asan_version_mismatch_check"), ("__tsan_init", "__tsan_func_entry")]
        .iter()
        .any(|(by_linker, by_compiler)| imports(by_linker) && !imports(by_compiler))
}

/// Nothing for a program of the system's, which is not worth reading.
pub fn of_file(path: &Path) -> Vec<Sanitizer> {
    let name = path.to_string_lossy();
    match Sanitizer::of_library(&name) {
        Some(sanitizer) => vec![sanitizer],
        None if is_foreign(&name) => Vec::new(),
        None => Elf::open(path).map(|elf| of(&elf)).unwrap_or_default(),
    }
}
