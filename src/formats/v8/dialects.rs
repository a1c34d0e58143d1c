//! What Bun and Deno mean by the places in a `.cpuprofile`.

use std::path::PathBuf;

use itertools::Itertools;
use rustc_hash::FxHashMap;

use super::scripts::{Position, Script, Scripts, path_of};
use super::tree::{Call, Node};
use crate::model::builder::{Managed, ProfileBuilder};
use crate::model::language::{Language, TOP_LEVEL};
use crate::model::profile::NodeId;

#[derive(Clone, Copy, PartialEq)]
pub enum Dialect {
    /// Also a browser's.
    Node,
    /// A node is a place in a function, and its line counts from 1.
    Bun,
    /// A function's start is in the user's TypeScript, and its ticks are in the code that this was compiled to.
    Deno,
}

impl Dialect {
    pub fn of(nodes: &[Node], start_us: f64) -> Self {
        /// The others count from the machine's start.
        const SINCE_1970_US: f64 = 1e15;
        let mut urls = nodes.iter().filter_map(|it| it.call_frame.as_ref()).map(|it| &it.url);
        if start_us > SINCE_1970_US && nodes.iter().all(|it| it.position_ticks.is_empty()) {
            Self::Bun
        } else if urls.clone().any(|it| it.starts_with("ext:")) || !urls.any(|it| it.starts_with("node:internal/")) {
            Self::Deno
        } else {
            Self::Node
        }
    }
}

/// The line on which a function of this name starts, if only one does.
fn declaration(script: &Script, name: &str) -> Option<u32> {
    let declares = regex::regex!(
        r"function[\s*]+([\w$]+)|([\w$]+)\s*=\s*(?:async\s*)?(?:function|\([^()]*\)[^=\n]*=>)|([\w$]+)\s*\([^()]*\)[^;(){\n]*\{"
    );
    let is_it = |found: &regex::Captures<'_>| found.iter().skip(1).flatten().any(|it| it.as_str() == name);
    let found = declares.captures_iter(&script.text).filter(is_it).exactly_one().ok()?;
    Some(script.position(found.get(0)?.start()).line + 1)
}

/// By call. Bun has no line for its most optimised code, which then gets its function's first.
pub fn buns_stacks(builder: &mut ProfileBuilder, scripts: &mut Scripts, calls: &[Call]) -> Vec<NodeId> {
    let (mut stacks, mut declarations) = (Vec::<NodeId>::new(), FxHashMap::default());
    for Call { frame, parent, .. } in calls {
        let name = match &*frame.function_name {
            "(module)" => TOP_LEVEL,
            "" | "(anonymous)" => "<anonymous>",
            name => name,
        };
        let file = Some(path_of(&frame.url)).filter(|it| !it.starts_with('[')).unwrap_or_default();
        let line = match frame.line_number.clamp(0, 1 << 30) as u32 {
            0 => *declarations
                .entry((&frame.url, name))
                .or_insert_with(|| declaration(&scripts.get(&frame.url), name).unwrap_or(0)),
            line => line,
        };
        let location =
            builder.frame(Managed { language: Language::JavaScript, name, file: &file, line, first_line: None });
        stacks.push(builder.node(parent.filter(|&it| it > 0).map(|it| stacks[it]), location));
    }
    stacks
}

/// Puts the ticks on the user's lines, by the code in Deno's cache. Where that is gone, they have no lines.
pub fn restore_denos_lines(calls: &mut [Call]) {
    let mut emitted: FxHashMap<String, Option<Script>> = FxHashMap::default();
    for call in calls {
        let is_compiled = [".ts", ".tsx", ".mts", ".cts", ".jsx"].iter().any(|it| call.frame.url.ends_with(it));
        if !is_compiled || !call.frame.url.starts_with("file://") {
            continue;
        }
        if call.frame.function_name.is_empty() && call.frame.column_number == 0 {
            call.frame.line_number = 0;
        }
        let path = path_of(&call.frame.url);
        let script = emitted.entry(path).or_insert_with_key(|path| emitted_for(path));
        let Some(script) = script else {
            call.ticks.clear();
            continue;
        };
        for tick in &mut call.ticks {
            tick.line = script.original(script.start_of(tick.line.saturating_sub(1), Position::default())).1;
        }
    }
}

fn emitted_for(path: &str) -> Option<Script> {
    let usual = if cfg!(target_os = "macos") { "Library/Caches" } else { ".cache" };
    let caches =
        std::env::var_os("XDG_CACHE_HOME").map(PathBuf::from).or(std::env::home_dir().map(|it| it.join(usual)));
    let folder = std::env::var_os("DENO_DIR").map(PathBuf::from).or(caches.map(|it| it.join("deno")))?;
    let text = super::scripts::read(&folder.join(format!("gen/file{path}.js")))?;
    Some(Script::new(path.into(), text))
}
