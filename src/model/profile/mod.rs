//! The one profile model: interned tables, a prefix tree of stacks, and samples by metric.
//!
//! A run keeps this as MessagePack arrays in `profile.bin`. Saved runs must open for ever, so a field is only
//! ever appended to a struct, with `#[serde(default)]`, and a variant is never renamed.

mod series;

use std::ops::{Index, Range};

use itertools::Itertools;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::guest::Guest;
pub use super::handles::*;
use super::journal::{Journal, Span};
use super::language::{Language, PythonStacks, RuntimeUse};
use super::notice::Notice;
use super::waiting::WallClock;
pub use series::{Edge, Metric, Sample, Series};

macro_rules! tables {
    ($($id:ident => $table:ident: $item:ty),* $(,)?) => {$(
        impl Index<$id> for Profile {
            type Output = $item;

            fn index(&self, id: $id) -> &$item {
                &self.$table[id.index()]
            }
        }
    )*};
}

tables! {
    ModuleId => modules: Module,
    FileId => files: String,
    FunctionId => functions: Function,
    LocationId => locations: Location,
    NodeId => nodes: Node,
    ThreadId => threads: Thread,
}

/// A metric whose self cost is the number of calls of each function.
pub const CALLS: &str = "calls";

/// The root of every stack whose outer frames could not be recovered.
pub const INCOMPLETE_STACK: &str = "[incomplete stack]";

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Profile {
    pub calls: Calls,
    pub modules: Vec<Module>,
    pub files: Vec<String>,
    pub functions: Vec<Function>,
    pub locations: Vec<Location>,
    /// A node's parent always comes before it, so one pass in either direction walks every stack.
    pub nodes: Vec<Node>,
    pub threads: Vec<Thread>,
    pub series: Vec<Series>,
    pub lost_samples: u64,
    /// The capture ends early; what is here is what it held.
    pub partial: bool,
    pub registers: Vec<RegisterEvidence>,
    /// The series to show first, where the capture names one.
    #[serde(default)]
    pub default_metric: Option<String>,
    /// What the profiler could not see, or did differently from what was asked.
    #[serde(default)]
    pub caveats: Vec<Notice>,
    #[serde(default)]
    pub wall: Option<WallClock>,
    #[serde(default)]
    pub accesses: Vec<super::accesses::Accesses>,
    #[serde(default)]
    pub guest: Option<Guest>,
    #[serde(default)]
    pub sizes: Vec<Size>,
    /// What the monotonic clock read at the samples' time 0, if that is known.
    #[serde(default)]
    pub monotonic_zero: Option<u64>,
    #[serde(default)]
    pub runtimes: Vec<RuntimeUse>,
    #[serde(default)]
    pub repeats: Vec<super::repeats::Repeat>,
    #[serde(default)]
    pub counted: Vec<Counted>,
    /// Absent if no agent kept one.
    #[serde(default)]
    pub journal: Option<Journal>,
    #[serde(skip)]
    pub lives: Vec<Life>,
    /// For `runtimes::python::stacks::merge`.
    #[serde(skip)]
    pub python: PythonStacks,
}

/// A further run of the sampled command, which counted [`CALLS`].
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Counted {
    /// The value of its [`Size`].
    pub size: Option<u64>,
    pub profile: Profile,
}

/// A process that began and ended during the recording. Times are those of the samples.
#[derive(Clone, Debug)]
pub struct Life {
    pub thread: Thread,
    pub ended: u64,
    pub length: u64,
}

/// The module of the entries that stand for what short processes did between and after their samples.
pub const SHORT_RUNS: &str = "[short runs]";

/// One of the sizes of input that the program was run at.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Size {
    pub value: u64,
    /// The name of its samples' series.
    pub series: String,
    pub peak_rss_bytes: u64,
    /// If the sizes were timed again in turn: its CPU time in each round, over that of the sampled run.
    pub repeats: Vec<f64>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Method {
    #[default]
    Sampling,
    Instrumentation,
    Hybrid,
    Simulation,
    Timing,
}

/// What the capture knows about who called whom.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Calls {
    /// Stacks that we unwound: those that fall short hang under [`INCOMPLETE_STACK`].
    UnwoundStacks,
    /// Stacks as the profiler recorded them, which may fall short without a sign.
    Stacks,
    /// Stacks from a tool or language that has no known outermost frame, so that none can be called incomplete.
    ReportedStacks,
    Edges,
    #[default]
    Flat,
}

impl Calls {
    pub fn has_stacks(self) -> bool {
        matches!(self, Self::UnwoundStacks | Self::Stacks | Self::ReportedStacks)
    }
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Module {
    pub path: String,
    pub kind: ModuleKind,
    pub build_id: Option<String>,
    pub binary: BinaryState,
    pub has_debug_info: bool,
    /// The name of the binary's copy under `objects/`.
    pub kept: Option<String>,
    /// Whether its hot code was compiled with optimisation, where that can be told.
    pub optimized: Option<bool>,
}

impl Module {
    pub fn name(&self) -> &str {
        self.path.rsplit('/').next().unwrap_or_default()
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum ModuleKind {
    #[default]
    File,
    Kernel,
    Jit,
    Unknown,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum BinaryState {
    /// The capture carries its own names.
    #[default]
    NotNeeded,
    Found,
    Missing,
    /// A file is at the recorded path, but it is not, or cannot be shown to be, the one that ran.
    Changed,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Function {
    /// Short, and unique among the functions that are not inlined.
    pub name: String,
    /// With template arguments and parameters; empty when it equals `name`.
    pub full_name: String,
    pub module: ModuleId,
    pub kind: FunctionKind,
    /// Its code, in the addresses that the ELF file states.
    pub range: Option<Range<u64>>,
    /// `None` for C, C++, Rust and their like.
    #[serde(default)]
    pub language: Option<Language>,
    /// Where it starts, if its runtime tells. Functions of one file may share a name.
    #[serde(default)]
    pub first_line: Option<u32>,
    /// Other functions whose identical code was folded into this one's.
    #[serde(default)]
    pub aliases: Vec<String>,
}

impl Function {
    /// Without what was added to make it unique.
    pub fn bare_name(&self) -> &str {
        without_distinction(&self.name)
    }
}

/// `f` for `f [lib.so]` and `f #2`.
pub fn without_distinction(name: &str) -> &str {
    let name = name.rsplit_once(" #").filter(|(_, rank)| rank.parse::<u32>().is_ok()).map_or(name, |(name, _)| name);
    let module = name.strip_suffix(']').and_then(|it| it.rsplit_once(" ["));
    module.filter(|(_, module)| !module.starts_with("clone ")).map_or(name, |(name, _)| name)
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum FunctionKind {
    Named,
    Inlined,
    /// Code without a symbol: one `.eh_frame` range, or all the rest of a module.
    Unnamed,
    /// Not code at all, like [`INCOMPLETE_STACK`].
    Marker,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub struct SourceLine {
    pub file: FileId,
    pub line: u32,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Location {
    pub function: FunctionId,
    /// As the ELF file states it. In a caller's frame it points into the call instruction.
    pub address: Option<u64>,
    /// The line in `function` itself.
    pub source: Option<SourceLine>,
    /// The calls inlined at this address, innermost first.
    pub inlined: Vec<InlinedFrame>,
    /// The instruction before this one in its basic block: the one that a sample with skid is really about.
    pub previous: Option<LocationId>,
}

impl Location {
    pub fn in_function(function: FunctionId) -> Self {
        Self { function, address: None, source: None, inlined: Vec::new(), previous: None }
    }

    /// Every function and line at this address, innermost first.
    pub fn frames(&self) -> impl DoubleEndedIterator<Item = (FunctionId, Option<SourceLine>)> {
        self.inlined.iter().map(|frame| (frame.function, frame.source)).chain([(self.function, self.source)])
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct InlinedFrame {
    pub function: FunctionId,
    pub source: Option<SourceLine>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Node {
    pub parent: Option<NodeId>,
    pub location: LocationId,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Thread {
    pub pid: u32,
    pub tid: u32,
    pub name: String,
}

/// The general registers in a few samples at one hot address. They show which memory its loop really touches.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct RegisterEvidence {
    pub location: LocationId,
    /// Each is indexed by DWARF register number.
    pub snapshots: Vec<[u64; 32]>,
    /// A few more for each thread, by its id, at the very hottest addresses of a program with several.
    #[serde(default)]
    pub by_thread: Vec<(u32, Vec<[u64; 32]>)>,
    /// Where its module lay, less the addresses that it states.
    #[serde(default)]
    pub load_bias: u64,
}

impl Profile {
    pub fn function_at(&self, node: NodeId) -> FunctionId {
        self[self[node].location].function
    }

    pub fn module_of(&self, function: FunctionId) -> &Module {
        &self[self[function].module]
    }

    pub fn module_at(&self, node: NodeId) -> &Module {
        self.module_of(self.function_at(node))
    }

    /// Whether some frames are those of an interpreter's or a virtual machine's language.
    pub fn has_managed_frames(&self) -> bool {
        self.functions.iter().any(|function| function.language.is_some_and(|it| it != Language::Go))
    }

    /// The nodes of a stack, from its leaf outwards.
    pub fn stack(&self, leaf: NodeId) -> impl Iterator<Item = NodeId> {
        std::iter::successors(Some(leaf), |&node| self[node].parent)
    }

    /// A value for each node, which `step` makes from that of its parent.
    pub fn down_stacks<T: Copy>(&self, mut step: impl FnMut(NodeId, Option<T>) -> T) -> Vec<T> {
        let mut values = Vec::with_capacity(self.nodes.len());
        for node in self.node_ids() {
            values.push(step(node, self[node].parent.map(|parent| values[parent.index()])));
        }
        values
    }

    /// For each node, the number of frames on its stack.
    pub fn depths(&self) -> Vec<u32> {
        self.down_stacks(|_, outer| 1 + outer.unwrap_or(0))
    }

    pub fn function_ids(&self) -> impl Iterator<Item = FunctionId> + use<> {
        (0..self.functions.len()).map(FunctionId::at)
    }

    pub fn node_ids(&self) -> impl DoubleEndedIterator<Item = NodeId> + use<> {
        (0..self.nodes.len()).map(NodeId::at)
    }

    /// Unless the capture names one, the series with the most samples; the first of them on a tie, or when none is sampled.
    pub fn default_series(&self) -> Option<&Series> {
        let largest =
            || self.series.iter().rev().max_by_key(|series| if series.sampled { series.sample_count() } else { 0 });
        self.series.iter().find(|series| Some(&series.metric.name) == self.default_metric.as_ref()).or_else(largest)
    }

    /// A hybrid CPU records an event once for each kind of core. This adds the series of both together.
    pub fn join_kinds_of_core(&mut self) {
        let is_part = |it: &&Series| it.sampled && it.metric.name.starts_with("cpu_") && it.metric.name.contains('/');
        let parts = self.series.iter().filter(is_part).filter(|it| !it.samples.is_empty() && it.multiples.is_empty());
        let by_event = parts.into_group_map_by(|it| it.metric.base_name()).into_iter().sorted_by_key(|it| it.0);
        let join = |(event, all): (&str, Vec<&Series>)| {
            let skids = all.get(1)?.skids;
            let samples = all.iter().flat_map(|it| it.samples.iter().copied()).sorted_by_key(|it| it.time).collect();
            Some(Series { samples, skids, ..Series::sampled(Metric::new(event, all[0].metric.unit)) })
        };
        let joined: Vec<Series> = by_event.filter_map(join).collect();
        self.series.extend(joined);
    }

    /// The default series, or beside a wall clock the time on a CPU.
    pub fn work_series(&self) -> Option<&Series> {
        if self.wall.is_some() { self.series_named(super::waiting::CPU) } else { self.default_series() }
    }

    pub fn series_named(&self, name: &str) -> Option<&Series> {
        let by_base = || {
            let alike = self.series.iter().rev().filter(|series| series.metric.base_name().eq_ignore_ascii_case(name));
            alike.max_by_key(|series| series.samples.len())
        };
        self.series.iter().find(|series| series.metric.name == name).or_else(by_base)
    }

    /// Whether every handle points into its table, as indexing assumes. A damaged file may fail this.
    pub fn is_consistent(&self) -> bool {
        let line = |source: Option<SourceLine>| source.is_none_or(|source| source.file.index() < self.files.len());
        let function = |id: FunctionId| id.index() < self.functions.len();
        let location = |id: LocationId| id.index() < self.locations.len();
        let sample = |s: &Sample| s.node.index() < self.nodes.len() && s.thread.index() < self.threads.len();
        let fits = |journal: &Journal, span: &Span| {
            (span.subject as usize) < journal.subjects.len()
                && span.stack.is_none_or(|it| it.index() < self.nodes.len())
        };
        let edge = |edge: &Edge| location(edge.call_site) && function(edge.callee);
        self.functions.iter().all(|f| f.module.index() < self.modules.len())
            && self.locations.iter().all(|l| l.frames().all(|(f, source)| function(f) && line(source)))
            && self.locations.iter().all(|l| l.previous.is_none_or(location))
            && self.node_ids().all(|id| location(self[id].location) && self[id].parent.is_none_or(|p| p < id))
            && self.series.iter().all(|series| series.samples.iter().all(sample) && series.edges.iter().all(edge))
            && self.accesses.iter().all(|accesses| accesses.node.index() < self.nodes.len())
            && self.registers.iter().all(|evidence| location(evidence.location))
            && self.repeats.iter().all(|repeat| function(repeat.function) && repeat.site.is_none_or(location))
            && self.journal.iter().all(|it| it.spans.iter().all(|span| fits(it, span)))
            && self.counted.iter().all(|counted| counted.profile.is_consistent())
    }
}
