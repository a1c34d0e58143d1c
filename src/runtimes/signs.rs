//! What the native frames of a stack show of the runtime that it is in.

use super::{node, registry};
use crate::model::language::{Chore, Language};
use crate::model::ownership::{is_agents, is_go_toolchain};
use crate::model::profile::*;

/// What a native stack shows.
#[derive(Clone, Copy, Default)]
pub struct Signs {
    pub language: Option<Language>,
    pub chore: Option<Chore>,
    pub has_generated_code: bool,
    pub has_addon: bool,
    pub is_pool_work: bool,
    pub is_toolchain: bool,
    pub is_agent: bool,
}

fn signs_of(profile: &Profile, function: FunctionId) -> Signs {
    let (module, name) = (profile.module_of(function), &profile[function].name);
    let language = profile[function].language.or(Language::of_interpreter(&module.path));
    let is_native = profile[function].language.is_none_or(|it| it == Language::Go);
    let chores = language.filter(|_| is_native).map_or(&[][..], |language| registry::of(language).chores);
    Signs {
        language,
        chore: chores.iter().find(|(_, parts)| parts.iter().any(|it| name.contains(it))).map(|(chore, _)| *chore),
        has_generated_code: module.kind == ModuleKind::Jit,
        has_addon: node::is_addon(module),
        is_pool_work: node::POOL_WORK.iter().any(|part| name.contains(part)),
        is_toolchain: is_go_toolchain(&module.path),
        is_agent: is_agents(&module.path),
    }
}

pub fn by_node(profile: &Profile) -> Vec<Signs> {
    let by_function: Vec<Signs> = profile.function_ids().map(|function| signs_of(profile, function)).collect();
    let mut signs: Vec<Signs> = Vec::with_capacity(profile.nodes.len());
    for node in profile.node_ids() {
        let (outer, here) = (
            profile[node].parent.map_or_else(Signs::default, |it| signs[it.index()]),
            by_function[profile.function_at(node).index()],
        );
        // Loading a class runs Java code, which is then the work.
        let is_managed = profile[profile.function_at(node)].language == Some(Language::Java);
        signs.push(Signs {
            language: outer.language.or(here.language),
            chore: outer.chore.filter(|_| !is_managed).or(here.chore),
            has_generated_code: outer.has_generated_code || here.has_generated_code,
            has_addon: outer.has_addon || here.has_addon,
            is_pool_work: outer.is_pool_work || here.is_pool_work,
            is_toolchain: outer.is_toolchain || here.is_toolchain,
            is_agent: outer.is_agent || here.is_agent,
        });
    }
    signs
}
