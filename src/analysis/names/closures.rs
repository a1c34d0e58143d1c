//! Names the closures and OpenMP regions whose debug information does not say which function they are written in.

use rustc_hash::FxHashMap;

use super::vocabulary::Name;
use crate::analysis::source::outline::is_macro;
use crate::analysis::source::{SourceCode, SourceText};
use crate::binary::derived::suffix_of_orphan;
use crate::binary::names::make_unique;
use crate::model::profile::*;

pub fn adopt(profile: &mut Profile, text: SourceText<'_>) {
    let suffix = |it: &Function| it.language.is_none().then(|| suffix_of_orphan(it.bare_name())).flatten();
    let mut suffixes: Vec<Option<String>> = profile.functions.iter().map(suffix).collect();
    if suffixes.iter().all(Option::is_none) {
        return;
    }
    let paths = paths_by_file(profile);
    let source = SourceCode::new(&profile.files, text);
    let mut hosts: FxHashMap<SourceLine, Option<String>> = FxHashMap::default();
    let mut host_at = |line: SourceLine| {
        let qualified = |name: String| paths.get(&(line.file, name.clone())).cloned().flatten().unwrap_or(name);
        // A macro like `TEST(a, b)` hides its function's name, and a profile spells an operator's in its own way.
        let is_usable = |name: &String| !is_macro(name) && !name.starts_with("operator");
        let host = || source.function_around(line).map(|it| it.name).filter(is_usable).map(qualified);
        hosts.entry(line).or_insert_with(host).clone()
    };
    let Profile { functions, locations, .. } = profile;
    let mut inlined: FxHashMap<(ModuleId, String), FunctionId> = FxHashMap::default();
    for location in locations {
        let own = &mut suffixes[location.function.index()];
        if let Some(host) = location.source.filter(|_| own.is_some()).and_then(&mut host_at) {
            functions[location.function.index()].name = host + &own.take().unwrap_or_default();
        }
        // All inlined functions of one name are one entry, so each host needs a new one.
        for frame in &mut location.inlined {
            let named = suffixes[frame.function.index()].as_ref().and_then(|it| Some(host_at(frame.source?)? + it));
            let Some(name) = named else { continue };
            let function = Function { name, ..functions[frame.function.index()].clone() };
            frame.function = *inlined.entry((function.module, function.name.clone())).or_insert_with(|| {
                functions.push(function);
                FunctionId::at(functions.len() - 1)
            });
        }
    }
    make_unique(profile);
}

/// The full name of each function by its file and its own, unless several share those.
fn paths_by_file(profile: &Profile) -> FxHashMap<(FileId, String), Option<String>> {
    let mut paths = FxHashMap::default();
    let placed = profile.locations.iter().filter_map(|it| Some((it.function, it.source?.file)));
    for (function, file) in placed.collect::<rustc_hash::FxHashSet<_>>() {
        let name = Name::of_function(&profile[function]);
        let known = paths.entry((file, name.last().to_owned())).or_insert(Some(name.path.clone()));
        known.take_if(|it| *it != name.path);
    }
    paths
}
