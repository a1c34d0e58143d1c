//! Which frame of a stack to blame for a block or a fault.

use rustc_hash::{FxHashMap, FxHashSet};

use crate::binary::names::plain;
use crate::model::language::Chore;
use crate::model::ownership::{is_allocator, is_language_runtime};
use crate::model::profile::*;

/// The line, or without one the function. A template's instances share a line.
pub type SiteKey = Result<SourceLine, FunctionId>;

pub fn site_key(profile: &Profile, stack: NodeId) -> SiteKey {
    let location = &profile[profile[stack].location];
    location.source.ok_or(location.function)
}

pub struct Blame<'a> {
    profile: &'a Profile,
    is_own: &'a [bool],
    /// By function: it only passes a request for memory on.
    is_wrapper: Vec<bool>,
    /// By function: part of the allocator or a standard library.
    is_library: Vec<bool>,
}

impl<'a> Blame<'a> {
    pub fn new(profile: &'a Profile, is_own: &'a [bool]) -> Self {
        let mut call_sites: FxHashMap<FunctionId, FxHashSet<LocationId>> = FxHashMap::default();
        for (node, parent) in profile.node_ids().filter_map(|node| Some((node, profile[node].parent?))) {
            call_sites.entry(profile.function_at(node)).or_default().insert(profile[parent].location);
        }
        let is_wrapper = |id: FunctionId| {
            let name = plain(&profile[id].name).to_lowercase();
            let name = name.rsplit("::").next().unwrap_or_default();
            // `xmalloc` is one for sure. `alloc_table` may be the very site, unless many places use it.
            ["malloc", "calloc", "realloc", "strdup", "operator new", "__rust_alloc"]
                .iter()
                .any(|word| name.contains(word))
                || (name.contains("alloc") && call_sites.get(&id).is_some_and(|sites| sites.len() > 1))
        };
        let is_library = |id: FunctionId| {
            let prefixes = ["std::", "__", "alloc::", "core::", "hashbrown::", "operator "];
            is_language_runtime(&profile.module_of(id).path)
                || is_allocator(&profile.module_of(id).path)
                || prefixes.iter().any(|prefix| profile[id].name.starts_with(prefix))
        };
        Self {
            profile,
            is_own,
            is_wrapper: profile.function_ids().map(is_wrapper).collect(),
            is_library: profile.function_ids().map(is_library).collect(),
        }
    }

    fn find(&self, leaf: NodeId, skips_wrappers: bool) -> Option<NodeId> {
        let profile = self.profile;
        let frames = || {
            profile.stack(leaf).filter(|&node| !(skips_wrappers && self.is_wrapper[profile.function_at(node).index()]))
        };
        let is_own = |node: &NodeId| {
            profile[profile[*node].location].source.is_some_and(|source| self.is_own[source.file.index()])
        };
        let is_outside_libraries = |node: &NodeId| {
            let function = profile.function_at(*node);
            !self.is_library[function.index()] && profile[function].name != "(below main)"
        };
        // What a library holds once it is loaded is not the importing line's doing.
        let is_import = |node: &NodeId| profile[profile.function_at(*node)].name == Chore::Import.name();
        frames().find(|node| is_own(node) || is_import(node)).or_else(|| frames().find(is_outside_libraries))
    }

    /// The innermost frame in the user's own source, or else outside the standard libraries.
    pub fn fault(&self, leaf: NodeId) -> NodeId {
        self.find(leaf, false).unwrap_or(leaf)
    }

    /// The same, also looking through the user's wrappers around the allocator.
    pub fn allocation(&self, leaf: NodeId) -> NodeId {
        let beyond_allocator =
            || self.profile.stack(leaf).find(|&node| !self.is_wrapper[self.profile.function_at(node).index()]);
        self.find(leaf, true).or_else(beyond_allocator).unwrap_or(leaf)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::builder::profile_of;

    #[test]
    fn wrappers_and_libraries_are_looked_through() {
        let profile = profile_of(&[
            "main@a.c:1;load@a.c:2;xmalloc@a.c:3;malloc@vg.c:1 1",
            "main@a.c:4;alloc_table@a.c:5;std::vector::resize@vector:1;operator new@vg.c:2 1",
            "main;no_lines;std::string::append;operator new 1",
        ]);
        let is_own: Vec<bool> = profile.files.iter().map(|file| file == "a.c").collect();
        let blame = Blame::new(&profile, &is_own);
        let names: Vec<&str> = profile.series[0]
            .samples
            .iter()
            .map(|sample| &*profile[profile.function_at(blame.allocation(sample.node))].name)
            .collect();
        assert_eq!(names, ["load", "alloc_table", "no_lines"]);
    }
}
