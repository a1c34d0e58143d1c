//! Functions whose code is identical may share one copy of it, and a sample there could be of any of them.

use std::collections::BTreeSet;

use object::{Object, ObjectSymbol, SymbolKind};

use super::elf::Elf;
use super::names;
use super::shipped::Binary;
use crate::model::notice::Code;
use crate::model::ownership::{is_foreign, is_language_runtime};
use crate::model::profile::*;
use crate::model::units::clip;

/// Of the samples.
const LEAST_SHARE: f64 = 0.05;

/// Gives the profile's costly functions of the user's their other names, and warns of them.
pub fn warn(profile: &mut Profile, binaries: &[(ModuleId, Binary)], hits_at: impl Fn(LocationId) -> u32) {
    let mut hits = vec![0.0; profile.functions.len()];
    for (index, location) in profile.locations.iter().enumerate() {
        hits[location.function.index()] += f64::from(hits_at(LocationId::at(index)));
    }
    let least = (LEAST_SHARE * hits.iter().sum::<f64>()).max(1.0);
    for (function, _) in profile.functions.iter_mut().zip(hits).filter(|(_, hits)| *hits >= least) {
        let path = &profile.modules[function.module.index()].path;
        let is_users = !is_foreign(path) && !is_language_runtime(path) && function.language.is_none();
        let binary = binaries.iter().find(|(module, _)| is_users && *module == function.module);
        let Some(((_, binary), range)) = binary.zip(function.range.as_ref()) else { continue };
        let mut others = names_at(binary, range.start);
        if others.remove(&names::plain_of(function)) && !others.is_empty() {
            function.aliases = others.into_iter().take(100).collect();
            profile.caveats.push(Code::AmbiguousNames.says(format!(
                "`{}` shares its code with {}, as identical functions were folded into one. Its cost and its lines may \
                 be theirs: see its callers, or build without `--icf` and with -fno-ipa-icf.",
                function.name,
                clip(&function.aliases.join(", "), 200)
            )));
        }
    }
}

/// Without those that are plainly second names of one function, as a static C library has many.
pub(super) fn names_at(binary: &Binary, address: u64) -> BTreeSet<String> {
    let objects: Vec<_> = binary.files().filter_map(Elf::object).collect();
    let here = objects
        .iter()
        .flat_map(|it| it.symbols())
        .filter(|it| it.address() == address && it.kind() == SymbolKind::Text);
    let is_mangled = |name: &str| name.starts_with("_Z") || name.starts_with("_R");
    let own_names = here.filter_map(|it| {
        it.name().ok()?.split('@').next().filter(|name| is_mangled(name) || !(it.is_weak() || name.starts_with('_')))
    });
    own_names.map(|name| names::plain(&names::of_symbol(name).short)).collect()
}
