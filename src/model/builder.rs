//! Builds a [`Profile`], interning as it goes.

use std::hash::Hash;

use rustc_hash::FxHashMap;

use super::children::Children;
use super::language::{Chore, Language};
use super::profile::*;
use super::units::clip;

/// A frame of Python, JavaScript or Java.
#[derive(Clone, Copy)]
pub struct Managed<'a> {
    pub language: Language,
    pub name: &'a str,
    /// Empty for a built-in.
    pub file: &'a str,
    /// 0 is none.
    pub line: u32,
    pub first_line: Option<u32>,
}

/// The id of `entry` in `table`, which gains it if `ids` lacks it. `at` makes an id of an index.
pub fn intern<T: Clone + Eq + Hash, I: Copy>(
    ids: &mut FxHashMap<T, I>,
    table: &mut Vec<T>,
    entry: T,
    at: fn(usize) -> I,
) -> I {
    *ids.entry(entry).or_insert_with_key(|entry| {
        table.push(entry.clone());
        at(table.len() - 1)
    })
}

#[derive(Default)]
pub struct ProfileBuilder {
    pub profile: Profile,
    modules: FxHashMap<String, ModuleId>,
    files: FxHashMap<String, FileId>,
    functions: FxHashMap<(ModuleId, FunctionKind, String), FunctionId>,
    managed: FxHashMap<(ModuleId, String, Option<u32>), FunctionId>,
    locations: FxHashMap<Location, LocationId>,
    nodes: Children<LocationId>,
    threads: FxHashMap<Thread, ThreadId>,
}

impl ProfileBuilder {
    /// Goes on with a profile that was built before.
    pub fn extending(profile: Profile) -> Self {
        let files = profile.files.iter().cloned().zip((0..).map(FileId::at)).collect();
        let mut nodes = Children::default();
        for (index, node) in profile.nodes.iter().enumerate() {
            nodes.of(node.parent.map(NodeId::index), node.location, || index);
        }
        let managed = profile.functions.iter().zip(profile.function_ids()).filter(|(it, _)| it.language.is_some());
        let managed = managed.map(|(it, id)| ((it.module, it.bare_name().to_owned(), it.first_line), id)).collect();
        let modules = profile.modules.iter().map(|it| it.path.clone()).zip((0..).map(ModuleId::at)).collect();
        let markers =
            profile.functions.iter().zip(profile.function_ids()).filter(|(it, _)| it.kind == FunctionKind::Marker);
        let functions = markers.map(|(it, id)| ((it.module, it.kind, it.name.clone()), id)).collect();
        Self { profile, modules, files, functions, managed, nodes, ..Self::default() }
    }

    pub fn module(&mut self, path: &str) -> ModuleId {
        if let Some(&id) = self.modules.get(path) {
            return id;
        }
        let id = self.add_module(Module { path: path.into(), ..Module::default() });
        self.modules.insert(path.into(), id);
        id
    }

    /// Adds without interning: two builds at one path are two modules.
    pub fn add_module(&mut self, module: Module) -> ModuleId {
        self.profile.modules.push(module);
        ModuleId::at(self.profile.modules.len() - 1)
    }

    pub fn file(&mut self, path: &str) -> FileId {
        let known = self.files.get(path).copied();
        known.unwrap_or_else(|| intern(&mut self.files, &mut self.profile.files, path.into(), FileId::at))
    }

    /// Line 0 is how compilers say "no line".
    pub fn source_line(&mut self, path: &str, line: u32) -> Option<SourceLine> {
        (line > 0 && !path.is_empty()).then(|| SourceLine { file: self.file(path), line })
    }

    pub fn function(&mut self, module: ModuleId, kind: FunctionKind, name: &str) -> FunctionId {
        let key = (module, kind, name.to_owned());
        if let Some(&id) = self.functions.get(&key) {
            return id;
        }
        let id = self.add_function(module, kind, name.into());
        self.functions.insert(key, id);
        id
    }

    /// Adds without interning: two static functions may share a name.
    pub fn add_function(&mut self, module: ModuleId, kind: FunctionKind, name: String) -> FunctionId {
        let function = Function {
            name,
            full_name: String::new(),
            module,
            kind,
            range: None,
            language: None,
            first_line: None,
            aliases: Vec::new(),
        };
        self.profile.functions.push(function);
        FunctionId::at(self.profile.functions.len() - 1)
    }

    /// A function's module is its source file.
    pub fn managed(&mut self, Managed { language, name, file, line, first_line }: Managed<'_>) -> Location {
        let module = self.module(if file.is_empty() { "[built-in]" } else { file });
        let key = (module, name.to_owned(), first_line);
        let function = self.managed.get(&key).copied().unwrap_or_else(|| {
            let id = self.add_function(module, FunctionKind::Named, clip(name, 140));
            let function = &mut self.profile.functions[id.index()];
            (function.language, function.first_line) = (Some(language), first_line);
            *self.managed.entry(key).or_insert(id)
        });
        Location { source: self.source_line(file, line), ..Location::in_function(function) }
    }

    pub fn frame(&mut self, frame: Managed<'_>) -> LocationId {
        let location = self.managed(frame);
        self.location(location)
    }

    pub fn built_in(&mut self, language: Language, name: &str) -> LocationId {
        self.frame(Managed { language, name, file: "", line: 0, first_line: None })
    }

    pub fn chore(&mut self, language: Language, chore: Chore) -> LocationId {
        self.frame(Managed { language, name: chore.name(), file: Chore::MODULE, line: 0, first_line: None })
    }

    /// The root of a stack whose outer frames were lost.
    pub fn lost_callers(&mut self) -> LocationId {
        let module = self.module(INCOMPLETE_STACK);
        let marker = self.function(module, FunctionKind::Marker, INCOMPLETE_STACK);
        self.location(Location::in_function(marker))
    }

    pub fn location(&mut self, location: Location) -> LocationId {
        intern(&mut self.locations, &mut self.profile.locations, location, LocationId::at)
    }

    pub fn node(&mut self, parent: Option<NodeId>, location: LocationId) -> NodeId {
        NodeId::at(self.nodes.of(parent.map(NodeId::index), location, || {
            self.profile.nodes.push(Node { parent, location });
            self.profile.nodes.len() - 1
        }))
    }

    /// The leaf of the stack that has these frames, outermost first.
    pub fn stack(&mut self, frames: impl IntoIterator<Item = LocationId>) -> Option<NodeId> {
        frames.into_iter().fold(None, |parent, location| Some(self.node(parent, location)))
    }

    pub fn thread(&mut self, thread: Thread) -> ThreadId {
        intern(&mut self.threads, &mut self.profile.threads, thread, ThreadId::at)
    }
}

/// A profile from lines like `main;parse@app.c:7 30`, for tests. A frame's module is `app` unless it ends in `` `lib ``.
#[cfg(test)]
pub fn profile_of(stacks: &[&str]) -> Profile {
    let mut builder = ProfileBuilder::default();
    let thread = builder.thread(Thread { pid: 1, tid: 1, name: "app".into() });
    let mut series = Series::exact(Metric::new("cpu-clock", super::units::Unit::Nanoseconds));
    series.sampled = true;
    for line in stacks {
        let (stack, count) = line.rsplit_once(' ').unwrap();
        let frames: Vec<_> = stack
            .split(';')
            .map(|frame| {
                let (frame, module) = frame.split_once('`').unwrap_or((frame, "/p/app"));
                let (name, place) = frame.split_once('@').unwrap_or((frame, ":0"));
                let (file, number) = place.split_once(':').unwrap();
                let module = builder.module(module);
                let function = builder.function(module, FunctionKind::Named, name);
                let source = builder.source_line(file, number.parse().unwrap());
                builder.location(Location { source, ..Location::in_function(function) })
            })
            .collect();
        let node = builder.stack(frames).unwrap();
        for _ in 0..count.parse().unwrap() {
            series.samples.push(Sample { node, thread, time: series.samples.len() as u64 * 1_000_000, weight: 1e6 });
        }
    }
    builder.profile.calls = Calls::Stacks;
    builder.profile.series.push(series);
    builder.profile
}

/// All that a parser made of a capture, as text for a snapshot.
#[cfg(test)]
pub fn outline(profile: &Profile) -> String {
    let frame = |location: LocationId| {
        let (function, source) = (profile[location].function, profile[location].source);
        let module = Some(profile.module_of(function).name()).filter(|name| !name.is_empty());
        let place = source.map(|source| format!("@{}:{}", profile[source.file], source.line)).unwrap_or_default();
        format!("{}{place}{}", profile[function].name, module.map(|name| format!("`{name}")).unwrap_or_default())
    };
    let mut lines = vec![format!("{:?}{}", profile.calls, if profile.partial { ", partial" } else { "" })];
    for series in &profile.series {
        let count = if series.sampled { format!(", {} samples", series.sample_count()) } else { String::new() };
        lines.push(format!("{} in {:?}{count}", series.metric.name, series.metric.unit));
        for sample in &series.samples {
            let mut frames: Vec<String> =
                profile.stack(sample.node).map(|node| frame(profile[node].location)).collect();
            frames.reverse();
            let thread = Some(&profile[sample.thread]).filter(|thread| **thread != Thread::default());
            let thread = thread.map(|it| format!("{} {}/{}: ", it.name, it.pid, it.tid)).unwrap_or_default();
            lines.push(format!("  {thread}{} {}", frames.join(";"), sample.weight));
        }
        let edge =
            |it: &Edge| format!("  {} -> {} {}x {}", frame(it.call_site), profile[it.callee].name, it.calls, it.weight);
        lines.extend(series.edges.iter().map(edge));
    }
    lines.extend(profile.caveats.iter().map(|caveat| caveat.message.clone()));
    lines.join("\n")
}
