//! Stack frames as Valgrind's memory tools give them.

use rustc_hash::FxHashMap;

use crate::binary::names;
use crate::model::builder::ProfileBuilder;
use crate::model::profile::*;

#[derive(Default)]
pub struct Frames {
    pub builder: ProfileBuilder,
    functions: FxHashMap<(ModuleId, String), FunctionId>,
    by_text: FxHashMap<String, LocationId>,
}

impl Frames {
    pub fn location(&mut self, object: &str, function: &str, file: &str, line: u32) -> LocationId {
        let builder = &mut self.builder;
        let module = builder.module(object);
        let function = *self
            .functions
            .entry((module, function.into()))
            .or_insert_with(|| super::add_named_function(builder, module, function));
        let source = builder.source_line(&names::tidy_path(file), line);
        builder.location(Location { source, ..Location::in_function(function) })
    }

    /// `0x1091A5: grow(int) (/p/app.cpp:12)`, `0x48407B4: malloc (in /usr/lib/libc.so.6)` or `0x0: ???`
    pub fn parse(&mut self, text: &str) -> LocationId {
        if let Some(&known) = self.by_text.get(text) {
            return known;
        }
        let described =
            text.split_once(": ").filter(|(address, _)| address.starts_with("0x")).map_or(text, |(_, rest)| rest);
        // A folder's name may hold brackets too.
        let split = described.strip_suffix(')').and_then(|rest| {
            let start = rest.find(" (in /").or(rest.find(" (/")).or(rest.rfind(" ("))?;
            Some((&rest[..start], &rest[start + 2..]))
        });
        let (function, place) = split.unwrap_or((described, ""));
        let source = place.rsplit_once(':').and_then(|(file, line)| Some((file, line.parse().ok()?)));
        let location = match (source, place.strip_prefix("in ")) {
            (_, Some(object)) => self.location(object, function, "", 0),
            (Some((file, line)), _) => self.location("", function, file, line),
            _ => self.location("", described, "", 0),
        };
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

    pub fn finish(mut self) -> Profile {
        self.builder.thread(Thread::default());
        self.builder.profile.calls = Calls::Stacks;
        names::make_unique(&mut self.builder.profile);
        self.builder.profile
    }
}
