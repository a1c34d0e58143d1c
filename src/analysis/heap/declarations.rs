//! Sets a keeper's path beside the user's source, which has its line and tells a name from a key.

use regex::Regex;

use crate::model::memory::{Keeper, Step};

/// `source` is that of its file, or empty.
pub fn place(keeper: &mut Keeper, source: &str) {
    let lines_with = |pattern: String| {
        let pattern = Regex::new(&pattern).ok();
        let found = source.lines().zip(1..).filter(|(text, _)| pattern.as_ref().is_some_and(|it| it.is_match(text)));
        found.map(|(_, line)| line).collect::<Vec<u32>>()
    };
    let declarations = |name: &str| {
        let name = regex::escape(name);
        lines_with(format!(
            r"\b(def|class|function|const|let|var)\s+{name}\b|(^\s*|[{{,]\s*|self\.|this\.){name}\s*(=[^=]|:)"
        ))
    };
    for step in keeper.path.iter_mut().chain(&mut keeper.other_path).filter(|it| it.may_be_data) {
        if declarations(&step.name).is_empty() {
            step.name.clear();
        }
    }
    // A name that is set in several places is taken where its owner starts.
    let line = keeper.path.iter().enumerate().rev().find_map(|(at, Step { name, .. })| {
        let lines = Some(declarations(name)).filter(|it| !name.is_empty() && !it.is_empty())?;
        let owner = at.checked_sub(1).map(|it| &keeper.path[it]);
        let class = owner.into_iter().flat_map(|it| [&it.kind, &it.name]).find_map(|it| {
            lines_with(format!(r"\bclass\s+{}\b", regex::escape(it))).first().copied().filter(|_| !it.is_empty())
        });
        lines.iter().copied().find(|&it| it >= class.or(keeper.line).unwrap_or(0)).or(lines.first().copied())
    });
    keeper.line = line.or(keeper.line);
}
