//! Names the C library's inner functions where its debug files are missing, after the exports that lead to them.

use object::{Object, ObjectSymbol, SymbolFlags};
use rustc_hash::{FxHashMap, FxHashSet};

use super::elf::Elf;
use super::shipped::Binary;
use super::symbols::{Slot, SymbolTable, slot_at, stub_target};
use super::transfers::{Target, target_of};
use crate::model::code::Arch;
use crate::model::ownership::is_language_runtime;
use crate::model::profile::*;

pub fn name_inner_functions(profile: &mut Profile, binaries: &[(ModuleId, Binary)]) {
    let is_nameless = |it: &Function| it.kind == FunctionKind::Unnamed && it.range.is_some();
    for (module, library) in binaries {
        let is_wanted = |it: &Function| it.module == *module && is_nameless(it);
        if !is_language_runtime(&profile[*module].path) || !profile.functions.iter().any(is_wanted) {
            continue;
        }
        let variants = variants(library);
        let mut names: FxHashMap<FunctionId, String> = FxHashMap::default();
        let mut asked = FxHashSet::default();
        for node in profile.node_ids().filter(|&node| is_wanted(&profile[profile.function_at(node)])) {
            let (function, caller) = (profile.function_at(node), profile[node].parent.map(|it| profile[it].location));
            if !names.contains_key(&function) && asked.insert((function, caller)) {
                let by_variant = profile[function].range.as_ref().and_then(|range| variants.get(&range.start)).cloned();
                // Without unwinding, the frame before it may be that of its caller's caller.
                let caller = caller.filter(|_| profile.calls != Calls::Stacks).map(|it| &profile[it]);
                let by_call =
                    || import_at(profile, binaries, caller?).filter(|it| library.elf.address_of(it).is_some());
                names.extend(by_variant.or_else(by_call).map(|name| (function, name)));
            }
        }
        for (function, name) in names {
            let name = super::names::of_symbol(&name).short;
            // The export itself may have samples, and have jumped here.
            let is_taken = profile.functions.iter().any(|it| it.module == *module && it.name == name);
            let function = &mut profile.functions[function.index()];
            (function.name, function.kind) = (if is_taken { name + ".part" } else { name }, FunctionKind::Named);
        }
    }
}

/// What the call at `location` takes from another binary.
fn import_at(profile: &Profile, binaries: &[(ModuleId, Binary)], location: &Location) -> Option<String> {
    let elf = &binaries.iter().find(|(module, _)| *module == profile[location.function].module)?.1.elf;
    match target_of(elf, location.address?)? {
        Target::Address(address) => stub_target(elf, address, &SymbolTable::default()),
        Target::Slot(slot) => match slot_at(elf, slot)? {
            Slot::Import(name) => Some(name),
            Slot::Address(_) => None,
        },
    }
}

/// `memcpy` is exported as a function that picks a variant for the processor. This is each variant's address.
fn variants(library: &Binary) -> FxHashMap<u64, String> {
    let elf = &library.elf;
    let Some(object) = elf.object().filter(|_| elf.arch == Some(Arch::X86_64)) else { return FxHashMap::default() };
    let picks =
        |flags| matches!(flags, SymbolFlags::Elf { st_info, .. } if st_info.st_type() == object::elf::STT_GNU_IFUNC);
    let pickers: FxHashSet<u64> =
        object.dynamic_symbols().filter(|it| picks(it.flags())).map(|it| it.address()).collect();
    let symbols = SymbolTable::of(library);
    let mut exports: Vec<_> = symbols.iter().filter(|it| pickers.contains(&it.range.start)).collect();
    // Of two that share a variant, as `memcpy` and `memmove` do, the last wins.
    exports.sort_by_key(|it| std::cmp::Reverse((it.name.starts_with('_'), it.name)));
    exports.iter().flat_map(|it| addresses_taken(elf, &it.range).map(|at| (at, it.name.to_owned()))).collect()
}

fn addresses_taken<'a>(elf: &'a Elf, function: &std::ops::Range<u64>) -> impl Iterator<Item = u64> + use<'a> {
    let code = iced_x86::Decoder::with_ip(64, elf.code(function).unwrap_or_default(), function.start, 0).into_iter();
    code.filter(|it| it.mnemonic() == iced_x86::Mnemonic::Lea && it.is_ip_rel_memory_operand())
        .map(|it| it.ip_rel_memory_address())
}
