//! Builds a profile from a capture that names its own frames.

use rustc_hash::FxHashMap;

use crate::binary::names;
use crate::model::builder::{Managed, ProfileBuilder};
use crate::model::language::{Chore, Language};
use crate::model::profile::*;

#[derive(Default)]
pub struct Frames {
    pub builder: ProfileBuilder,
    functions: FxHashMap<(ModuleId, String), FunctionId>,
    by_text: FxHashMap<String, LocationId>,
    pub(super) renaming: Renaming,
}

/// The function and line that a capture gives for an address.
type Innermost = (String, u32);

#[derive(Default)]
pub(super) enum Renaming {
    #[default]
    Off,
    /// For each address, also whether the capture says too little of it.
    Noting(FxHashMap<u64, (Innermost, bool)>),
    Replacing(FxHashMap<u64, (Innermost, Vec<LocationId>)>),
}

/// A frame as its runtime names it. Python's import system counts as one chore.
pub fn in_language(builder: &mut ProfileBuilder, language: Language, name: &str, file: &str, line: u32) -> LocationId {
    if let Some(chore) = Chore::of_python_file(file) {
        return builder.chore(language, chore);
    }
    let (name, file) = (&name.replace(".<locals>", ""), &names::tidy_path(file));
    builder.frame(Managed { language, name, file, line, first_line: None })
}

impl Frames {
    /// For a C, C++ or Rust symbol, which is demangled and shortened. Line 0 is none.
    pub fn location(&mut self, object: &str, function: &str, file: &str, line: u32) -> LocationId {
        self.located(object, function, (file, line), add_symbol)
    }

    /// For a name in another language, which stays as it is.
    pub fn literal(&mut self, object: &str, function: &str, file: &str, line: u32) -> LocationId {
        self.located(object, function, (file, line), |builder, module, name| {
            if is_nameless(name) {
                return add_symbol(builder, module, name);
            }
            add_names(builder, module, names::verbatim(name))
        })
    }

    fn located(
        &mut self,
        object: &str,
        name: &str,
        (file, line): (&str, u32),
        add: fn(&mut ProfileBuilder, ModuleId, &str) -> FunctionId,
    ) -> LocationId {
        let builder = &mut self.builder;
        let module = builder.module(object);
        let function = *self.functions.entry((module, name.into())).or_insert_with(|| add(builder, module, name));
        let source = builder.source_line(&names::tidy_path(file), line);
        builder.location(Location { source, ..Location::in_function(function) })
    }

    /// Parses each distinct `text` once.
    pub fn cached(&mut self, text: &str, parse: impl FnOnce(&mut Self) -> LocationId) -> LocationId {
        if let Some(&known) = self.by_text.get(text) {
            return known;
        }
        let location = parse(self);
        self.by_text.insert(text.into(), location);
        location
    }

    pub fn stack(&mut self, innermost_first: &[LocationId]) -> NodeId {
        match self.builder.stack(innermost_first.iter().rev().copied()) {
            Some(leaf) => leaf,
            None => {
                let unknown = self.location("", "???", "", 0);
                self.builder.node(None, unknown)
            }
        }
    }

    /// With [`Calls::Stacks`], and with thread 0 if the capture named none.
    pub fn finish(mut self) -> Profile {
        if self.builder.profile.threads.is_empty() {
            self.builder.thread(Thread::default());
        }
        self.builder.profile.calls = Calls::Stacks;
        names::make_unique(&mut self.builder.profile);
        self.builder.profile
    }
}

fn is_nameless(name: &str) -> bool {
    matches!(name, "" | "???" | "[unknown]") || name.starts_with("0x")
}

/// `???` and bare addresses are no names.
pub fn add_symbol(builder: &mut ProfileBuilder, module: ModuleId, name: &str) -> FunctionId {
    if is_nameless(name) {
        let object = Some(builder.profile[module].name()).filter(|object| !object.is_empty()).unwrap_or("unknown");
        let name = if let Some(digits) = name.strip_prefix("0x") {
            format!("{object}+0x{}", digits.trim_start_matches('0'))
        } else {
            format!("[{}]", object.trim_matches(['[', ']']))
        };
        return builder.function(module, FunctionKind::Unnamed, &name);
    }
    let without_version = name.split('@').next().filter(|name| !name.is_empty()).unwrap_or(name);
    add_names(builder, module, names::of_symbol(without_version))
}

fn add_names(builder: &mut ProfileBuilder, module: ModuleId, names: names::Names) -> FunctionId {
    let id = builder.add_function(module, FunctionKind::Named, names.short);
    builder.profile.functions[id.index()].full_name = names.full;
    id
}
