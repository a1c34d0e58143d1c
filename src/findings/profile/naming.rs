//! Which functions a name in a call stands for.

use crate::analysis::names::matching::{self, nearest};
use crate::analysis::names::vocabulary::Name;
use crate::binary::names::plain_method;
use crate::model::profile::{Function, Profile};

/// A closure, a clone or another part that a compiler has made of a function.
pub fn is_derived(function: &Function) -> bool {
    function.language.is_none() && Name::of_function(function).path != plain_method(&function.name)
}

/// The functions that `name` is the whole name of, with what is derived from them; else the short name of; else a part of.
pub fn candidates(profile: &Profile, name: &str) -> Vec<bool> {
    let by = |test: &dyn Fn(&Function) -> bool| profile.functions.iter().map(test).collect::<Vec<bool>>();
    let lower = name.to_lowercase();
    let is_part = |function: &Function| is_derived(function) && Name::of_function(function).path == name;
    let ways: [&dyn Fn() -> Vec<bool>; 3] = [
        &|| by(&|function| function.name == name || function.full_name == name || is_part(function)),
        &|| matching::mark(profile, &[name.into()]),
        &|| by(&|function| function.name.to_lowercase().contains(&lower)),
    ];
    ways.iter()
        .map(|way| way())
        .find(|marked| marked.contains(&true))
        .unwrap_or_else(|| vec![false; profile.functions.len()])
}

/// A sentence with the names that look most like `name`, if any do.
pub fn near_names(profile: &Profile, name: &str) -> Option<String> {
    let others = profile.functions.iter().map(|function| function.name.as_str()).filter(|other| *other != name);
    let near = nearest(name, others, 5);
    (!near.is_empty()).then(|| format!("The nearest are: {}.", near.join(", ")))
}
