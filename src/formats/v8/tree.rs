//! V8's call tree, and how it becomes stacks.

use std::collections::BTreeSet;
use std::ops::{Range, RangeInclusive};

use rustc_hash::FxHashMap;
use serde::de::value::MapAccessDeserializer;
use serde::de::{MapAccess, Visitor};
use serde::{Deserialize, Deserializer, Serialize};

use super::call_sites::{Caller, extent};
use super::scripts::{Position, Script, Scripts};
use crate::model::builder::{Managed, ProfileBuilder};
use crate::model::language::{Chore, Language, TOP_LEVEL};
use crate::model::profile::{LocationId, NodeId};

const JAVASCRIPT: Language = Language::JavaScript;
const KEPT_FRAMES: usize = 255;
const DEEPEST_INLINING: usize = 4;
const LOADERS: [&str; 4] = ["internal/modules/", "internal/main/", "internal/bootstrap/", "internal/loader"];

/// The older layout has these fields in the node itself.
#[derive(Clone, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct CallFrame {
    pub function_name: String,
    pub url: String,
    pub line_number: i64,
    pub column_number: i64,
}

impl CallFrame {
    fn position(&self) -> Position {
        let [line, column] = [self.line_number, self.column_number].map(|it| it.clamp(0, 1 << 30) as u32);
        Position { line, column }
    }

    /// It is a function in a file.
    pub fn has_source(&self) -> bool {
        !(self.url.is_empty() || self.url.starts_with("node:") || self.is_top_level())
    }

    fn is_top_level(&self) -> bool {
        self.function_name.is_empty() && self.position() == Position::default()
    }

    /// `zlib` for `node:zlib`, and `lodash` for a file of that package.
    fn package(&self) -> &str {
        let inside = self.url.strip_prefix("node:").or(self.url.rsplit_once("/node_modules/").map(|(_, rest)| rest));
        inside.and_then(|it| it.trim_start_matches("internal/").split('/').next()).unwrap_or_default()
    }

    fn is_loader(&self) -> bool {
        LOADERS.iter().any(|it| self.url.trim_start_matches("node:").starts_with(it))
    }
}

#[derive(Clone, Copy, Deserialize)]
pub struct Tick {
    /// From 1.
    pub line: u32,
    pub ticks: u64,
}

pub enum Child {
    Id(u64),
    Node(Box<Node>),
}

// As an untagged enum, each subtree would be copied once for every level above it.
impl<'de> Deserialize<'de> for Child {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(Child::Id(0))
    }
}

impl<'de> Visitor<'de> for Child {
    type Value = Self;

    fn expecting(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        formatter.write_str("a node or its id")
    }

    fn visit_u64<E>(self, id: u64) -> Result<Self, E> {
        Ok(Self::Id(id))
    }

    fn visit_map<A: MapAccess<'de>>(self, fields: A) -> Result<Self, A::Error> {
        Deserialize::deserialize(MapAccessDeserializer::new(fields)).map(Self::Node)
    }
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Node {
    pub id: u64,
    pub call_frame: Option<CallFrame>,
    pub function_name: String,
    pub url: String,
    pub line_number: i64,
    pub column_number: i64,
    pub parent: Option<u64>,
    pub children: Vec<Child>,
    pub position_ticks: Vec<Tick>,
    pub self_size: u64,
}

pub struct Call {
    pub id: u64,
    pub frame: CallFrame,
    /// It comes before its children.
    pub parent: Option<usize>,
    pub children: Vec<usize>,
    pub ticks: Vec<Tick>,
    pub bytes: u64,
}

/// From nodes that hold their children, name them, or name their parent. The first is the root.
pub fn flatten(nodes: Vec<Node>) -> Vec<Call> {
    let mut adopted: FxHashMap<u64, Vec<Child>> = FxHashMap::default();
    nodes.iter().for_each(|node| {
        node.parent.into_iter().for_each(|it| adopted.entry(it).or_default().push(Child::Id(node.id)))
    });
    let mut pending = Vec::from_iter(nodes.first().map(|root| (None, Child::Id(root.id))));
    let mut unplaced: FxHashMap<u64, Node> = nodes.into_iter().map(|node| (node.id, node)).collect();
    let mut calls: Vec<Call> = Vec::new();
    while let Some((parent, child)) = pending.pop() {
        let Some(node) = (match child {
            Child::Id(id) => unplaced.remove(&id),
            Child::Node(node) => Some(*node),
        }) else {
            continue;
        };
        let Node { id, function_name, url, line_number, column_number, .. } = node;
        // The older layout counts from 1.
        let older = || CallFrame {
            function_name,
            url,
            line_number: line_number.saturating_sub(1),
            column_number: column_number.saturating_sub(1),
        };
        let (index, frame) = (calls.len(), node.call_frame.unwrap_or_else(older));
        parent.into_iter().for_each(|parent: usize| calls[parent].children.push(index));
        calls.push(Call { id, frame, parent, children: Vec::new(), ticks: node.position_ticks, bytes: node.self_size });
        let children = node.children.into_iter().chain(adopted.remove(&id).unwrap_or_default());
        pending.extend(children.rev().map(|child| (Some(index), child)));
    }
    calls
}

/// Gives the callees of the scripts that pass the test to their callers.
pub fn bypass(calls: &mut [Call], test: impl Fn(&str) -> bool) {
    for index in 0..calls.len() {
        let Some(caller) = calls[index].parent.filter(|_| test(&calls[index].frame.url)) else { continue };
        let callees = std::mem::take(&mut calls[index].children);
        callees.iter().for_each(|&callee| calls[callee].parent = Some(caller));
        calls[caller].children.extend(callees);
    }
}

/// By call: whether its script, or that of one of its callers, passes the test.
pub fn under(calls: &[Call], test: impl Fn(&str) -> bool) -> Vec<bool> {
    let mut flags: Vec<bool> = Vec::new();
    calls.iter().for_each(|call| flags.push(test(&call.frame.url) || call.parent.is_some_and(|it| flags[it])));
    flags
}

/// The children of the root whose own callers V8 has left out. It does not say so, and counts frames that it does not show.
fn cut_trees(calls: &[Call]) -> Vec<usize> {
    let mut places: Vec<(usize, usize)> = Vec::new();
    let mut cut = BTreeSet::new();
    for (index, call) in calls.iter().enumerate() {
        let above = call.parent.filter(|&it| it > 0).map(|it| places[it]);
        let (outermost, depth) = above.map_or((index, 1), |(outermost, depth)| (outermost, depth + 1));
        places.push((outermost, depth));
        let first = &calls[outermost].frame;
        let starts_in_recursion = depth >= KEPT_FRAMES / 4 && call.frame == *first;
        cut.extend(
            ((depth >= KEPT_FRAMES - 5 || starts_in_recursion) && !first.url.contains("internal/main/"))
                .then_some(outermost),
        );
    }
    cut.into_iter().collect()
}

/// By caller and callee. A place depends on what else a tree holds, and must not move between the snapshots of a heap.
pub type SettledSites = FxHashMap<(CallFrame, CallFrame), Option<Position>>;

/// Turns the calls of one tree into stacks.
pub struct Stacker<'a> {
    builder: &'a mut ProfileBuilder,
    scripts: &'a mut Scripts,
    calls: &'a [Call],
    /// By URL: the text of each function that the tree has, in order.
    extents: FxHashMap<&'a str, Vec<Range<usize>>>,
    /// By a function's URL and start. A file's top level has none.
    lines: FxHashMap<(&'a str, Position), RangeInclusive<u32>>,
    /// By call: the stack of its callers.
    callers: Vec<Option<NodeId>>,
}

impl<'a> Stacker<'a> {
    pub fn new(
        builder: &'a mut ProfileBuilder,
        scripts: &'a mut Scripts,
        calls: &'a [Call],
        mut settled: Option<&mut SettledSites>,
    ) -> Self {
        let mut starts: Vec<(&str, Position)> = calls
            .iter()
            .filter(|it| !it.frame.is_top_level())
            .map(|it| (&*it.frame.url, it.frame.position()))
            .collect();
        starts.sort_unstable();
        starts.dedup();
        let mut extents: FxHashMap<&str, Vec<Range<usize>>> = FxHashMap::default();
        let mut lines = FxHashMap::default();
        for (url, start) in starts {
            let script = scripts.get(url);
            let Some(text) = script.offset(start).map(|at| extent(script.code(), at)) else { continue };
            lines.insert((url, start), start.line..=script.position(text.end).line);
            extents.entry(url).or_default().push(text);
        }
        let mut stacker = Self { builder, scripts, calls, extents, lines, callers: vec![None; calls.len()] };
        for outermost in cut_trees(calls) {
            let marker = stacker.builder.lost_callers();
            stacker.callers[outermost] = Some(stacker.builder.node(None, marker));
        }
        (1..calls.len()).for_each(|index| stacker.place_children(index, settled.as_deref_mut()));
        stacker
    }

    fn place_children(&mut self, index: usize, mut settled: Option<&mut SettledSites>) {
        let call = &self.calls[index];
        let script = self.scripts.get(&call.frame.url);
        let caller = Some(&*script).filter(|_| !call.children.is_empty()).and_then(|it| self.caller(it, &call.frame));
        for &child in &call.children {
            // What runs the program's first file imports nothing.
            let is_launch = call.frame.is_loader() && self.callers[index].is_none();
            let callee = &self.calls[child].frame;
            let find = || self.call_site(&script, caller.as_ref()?, call, callee);
            let site = match settled.as_deref_mut().filter(|_| caller.is_some()) {
                Some(sites) => *sites.entry((call.frame.clone(), callee.clone())).or_insert_with(find),
                None => find(),
            };
            self.callers[child] = (!is_launch).then(|| self.stack(index, site));
        }
    }

    fn caller<'s>(&self, script: &'s Script, frame: &CallFrame) -> Option<Caller<'s>> {
        let (text, start) = (script.text.as_bytes(), script.offset(frame.position())?);
        let known = self.extents.get(&*frame.url).map_or(&[][..], Vec::as_slice);
        let own = if frame.is_top_level() { 0..text.len() } else { known.iter().find(|it| it.start == start)?.clone() };
        let mut inner: Vec<Range<usize>> =
            known.iter().filter(|it| it.start > own.start && it.end <= own.end).cloned().collect();
        inner.dedup_by(|later, earlier| later.start < earlier.end);
        Some(Caller { text, code: script.code(), extent: own, inner })
    }

    /// `None` if several lines could be it, and the caller's own time does not tell which.
    fn call_site(&self, script: &Script, caller: &Caller<'_>, call: &Call, callee: &CallFrame) -> Option<Position> {
        let mut found = caller.calls_of(if callee.is_loader() { "require" } else { &callee.function_name });
        let written_at =
            script.offset(callee.position()).filter(|at| callee.url == call.frame.url && caller.extent.contains(at));
        if found.is_empty() {
            let names: Vec<&str> = call.children.iter().map(|&it| &*self.calls[it].frame.function_name).collect();
            found = written_at
                .filter(|_| callee.function_name.is_empty())
                .map_or_else(|| caller.other_calls(&names, callee.package()), |at| vec![at]);
        }
        let ticks = |at: &Position| {
            call.ticks.iter().filter(|it| it.line == at.line + 1).fold(0, |sum, it| it.ticks.saturating_add(sum))
        };
        let mut found: Vec<Position> = found.into_iter().take(100).map(|at| script.position(at)).collect();
        found.dedup_by_key(|at| script.original(*at));
        found.sort_by_key(|at| std::cmp::Reverse(ticks(at)));
        found.first().copied().filter(|best| found.get(1).is_none_or(|second| ticks(best) / 2 > ticks(second)))
    }

    /// For the time or memory of a call itself, on this line if that is known.
    pub fn leaf(&mut self, index: usize, line: Option<u32>) -> NodeId {
        let Some((index, line)) = line.and_then(|line| self.owner_of(index, line.saturating_sub(1))) else {
            return self.stack(index, None);
        };
        let frame = &self.calls[index].frame;
        let at = self.scripts.get(&frame.url).start_of(line, frame.position());
        self.stack(index, Some(at))
    }

    /// Node 20 may count an inlined function's line as its caller's. The callee's own few samples show whose it is.
    fn owner_of(&self, index: usize, line: u32) -> Option<(usize, u32)> {
        let calls = self.calls;
        let callees = |level: &Vec<usize>| Some(level.iter().flat_map(|&it| calls[it].children.clone()).collect());
        let inlined = std::iter::successors(Some(vec![index]), callees).skip(1).take(DEEPEST_INLINING).flatten();
        let lines_of = |call: usize| self.lines.get(&(&*calls[call].frame.url, calls[call].frame.position()));
        let inlined = inlined.filter_map(|it| Some((it, lines_of(it)?)));
        let own = lines_of(index).unwrap_or(&(0..=u32::MAX));
        let is_here = |callee: usize| calls[callee].frame.url == calls[index].frame.url;
        let owner = if own.contains(&line) {
            // The first and the last line of a function may also hold code of the one around it.
            let is_within = |lines: &RangeInclusive<u32>| own.start() < lines.start() && lines.end() <= own.end();
            let nested = inlined.filter(|(it, lines)| is_here(*it) && is_within(lines));
            let around = nested.filter(|(_, lines)| *lines.start() < line && line < *lines.end());
            around.min_by_key(|(_, lines)| lines.end() - lines.start()).map_or(index, |it| it.0)
        } else {
            let around = inlined.filter(|(_, lines)| lines.contains(&line));
            around.min_by_key(|(it, lines)| (!is_here(*it), lines.end() - lines.start()))?.0
        };
        Some((owner, line))
    }

    fn stack(&mut self, index: usize, at: Option<Position>) -> NodeId {
        let (location, caller) =
            (location(self.builder, self.scripts, &self.calls[index].frame, at), self.callers[index]);
        let repeats =
            |caller: &NodeId| self.calls[index].frame.is_loader() && self.builder.profile[*caller].location == location;
        caller.filter(repeats).unwrap_or_else(|| self.builder.node(caller, location))
    }
}

/// `at` is a place within the function, and else its start.
pub fn location(
    builder: &mut ProfileBuilder,
    scripts: &mut Scripts,
    frame: &CallFrame,
    at: Option<Position>,
) -> LocationId {
    let chore = match &*frame.function_name {
        "(garbage collector)" | "(GC)" => Some(Chore::GarbageCollection),
        "(idle)" | "(IDLE)" => Some(Chore::EventLoop),
        "(BYTECODE_COMPILER)" | "(COMPILER)" | "(PARSER)" => Some(Chore::Compilation),
        "(program)" | "(root)" | "(V8 API)" | "(EXTERNAL)" | "(JS)" => Some(Chore::Other),
        _ => frame.is_loader().then_some(Chore::Import),
    };
    if let Some(chore) = chore {
        return builder.chore(JAVASCRIPT, chore);
    }
    let (script, start) = (scripts.get(&frame.url), frame.position());
    let ((file, first_line), (file_at, line)) = (script.original(start), script.original(at.unwrap_or(start)));
    let name = match &*frame.function_name {
        _ if frame.is_top_level() => TOP_LEVEL.into(),
        "" => format!("<anonymous:{first_line}>"),
        name => script.original_name(name, start).unwrap_or(name.into()),
    };
    // A bundle's top level is that of each of its files.
    let file = if frame.is_top_level() { &file_at } else { &file };
    let first_line = Some(first_line).filter(|_| frame.line_number >= 0 && !frame.is_top_level());
    let mut location = builder.managed(Managed { language: JAVASCRIPT, name: &name, file, line: 0, first_line });
    location.source = builder.source_line(&file_at, line);
    builder.location(location)
}
