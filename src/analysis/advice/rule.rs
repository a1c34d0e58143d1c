//! What a rule is given, and what it gives back.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::analysis::costs::counts::CountTable;
use crate::analysis::costs::lines::OwnCode;
use crate::analysis::costs::{Costs, FunctionCost, under};
use crate::analysis::machine_code::loops::Pattern;
use crate::analysis::time::growth::{Pair, Rise};
use crate::analysis::time::own_tree::OwnTree;
use crate::analysis::time::own_tree::parts::Spot;
use crate::analysis::time::repeats::Repeated;
use crate::analysis::waiting::crew::Crew;
use crate::analysis::waiting::operations::Operation;
use crate::binary::elf::Elf;
use crate::model::execution::Usage;
use crate::model::language::Chore;
use crate::model::pace::Pace;
use crate::model::profile::{FunctionId, ModuleId, NodeId, SourceLine};
use crate::model::units::{Unit, significant};

/// The speed-up that is stated where samples can show no limit.
const NO_CEILING: f64 = 1000.0;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Kind {
    MemoryBound,
    BranchMispredict,
    Vectorize,
    Misaligned,
    Superlinear,
    RepeatedWork,
    SmallIo,
    Regex,
    Hashing,
    Allocation,
    GarbageCollection,
    Copying,
    Searching,
    Contention,
    FalseSharing,
    Kernel,
    ProcessStartup,
    Startup,
    BuildFlags,
    FlatProfile,
    Deadlock,
    CpuStarved,
    Sleeping,
    BlockingIo,
    NPlusOne,
    SlowQuery,
    SerialAwaits,
    BlockedEventLoop,
    BottleneckStage,
    Imbalance,
    InterpreterBound,
    OptimizationBarrier,
    WarmUp,
    Healthy,
}

impl Kind {
    pub fn is_about_hardware(self) -> bool {
        matches!(
            self,
            Self::MemoryBound | Self::BranchMispredict | Self::Vectorize | Self::Misaligned | Self::BuildFlags
        )
    }

    /// Why the function that it is about is a target, for a cause that means doing less.
    pub fn reason(self) -> Option<&'static str> {
        Some(match self {
            Self::Superlinear => "It goes through more and more data, again and again.",
            Self::RepeatedWork => "It does the same costly work again and again.",
            Self::SmallIo => "It makes many small system calls.",
            Self::Regex => "It spends its time in regular expressions.",
            Self::Hashing => "It spends its time on hashed lookups.",
            Self::Allocation => "It spends its time allocating and freeing.",
            Self::GarbageCollection => "The objects that it makes keep the garbage collector busy.",
            Self::Copying => "It spends its time copying.",
            Self::FalseSharing => "Its threads write neighbouring bytes, and so take a cache line from each other.",
            Self::Searching => "It spends its time searching.",
            _ => return None,
        })
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Confidence {
    Suspected,
    Confirmed,
}

/// What to do, and what that may cost elsewhere.
pub type Remedy = (&'static str, &'static str);

pub struct Advice {
    pub kind: Kind,
    pub function: FunctionId,
    pub line: Option<SourceLine>,
    /// Its places among the user's frames, one a function and the costliest first, each with its share of the profile.
    pub spots: Vec<(Spot, f64)>,
    pub pattern: Option<Pattern>,
    pub confidence: Confidence,
    /// Of the whole profile: the cost that shows the cause, and all that a change there could remove.
    pub share: f64,
    pub reach: f64,
    /// By node, the stacks of `share`. Empty if they are not known.
    pub stacks: Vec<bool>,
    pub evidence: String,
    pub remedy: Remedy,
    /// Where counts allow a forecast.
    pub expected_speedup: Option<f64>,
    /// Where the rule knows better than its share says.
    pub ceiling: Option<f64>,
    /// For a lock: where its holder was.
    pub held_by: Option<(FunctionId, Option<SourceLine>)>,
    /// It may be true only of the benchmark, so it comes last and sets no target.
    pub is_doubtful: bool,
}

impl Advice {
    pub fn new(kind: Kind, function: FunctionId, share: f64, evidence: String, remedy: Remedy) -> Self {
        let (line, spots, pattern, confidence, stacks) = (None, Vec::new(), None, Confidence::Suspected, Vec::new());
        Self {
            kind,
            function,
            line,
            spots,
            pattern,
            confidence,
            share,
            reach: share,
            stacks,
            evidence,
            remedy,
            expected_speedup: None,
            ceiling: None,
            held_by: None,
            is_doubtful: false,
        }
    }

    pub fn is_about(&self, stack: NodeId) -> bool {
        self.stacks.get(stack.index()) == Some(&true)
    }

    /// Whether most of the other's cost is also this one's.
    pub fn covers(&self, evidence: &Evidence<'_>, other: &Self) -> bool {
        let shared = evidence.costs.sum_where(|node| self.is_about(node) && other.is_about(node));
        shared > 0.5 * evidence.costs.sum_where(|node| other.is_about(node))
    }

    pub fn max_speedup(&self, evidence: &Evidence<'_>) -> f64 {
        let seen = if self.kind == Kind::Kernel { 1.0 } else { 1.0 - evidence.unseen_share() };
        // A wait for a CPU or a lock is none of a thread's work, and the kernel's time may be anyone's.
        let is_work = !matches!(
            self.kind,
            Kind::CpuStarved | Kind::Contention | Kind::Deadlock | Kind::Kernel | Kind::GarbageCollection
        );
        let by_threads = evidence.crew.filter(|_| is_work).map(|crew| {
            let profile = evidence.costs.profile;
            let marked = Vec::from_iter(profile.function_ids().map(|it| it == self.function));
            let under = under(profile, &marked);
            crew.ceiling(|node| self.is_about(node) || under[node.index()])
        });
        let by_share = ceiling(evidence.costs, self.reach, seen);
        significant(self.ceiling.unwrap_or(by_share.min(by_threads.unwrap_or(NO_CEILING))), 3)
    }
}

/// Amdahl's, if `share` went and the rest is as small as the samples allow. They cover `seen` of the program's time.
pub fn ceiling(costs: &Costs<'_>, share: f64, seen: f64) -> f64 {
    let rest = (1.0 - share).max(0.0);
    let doubt = if costs.series.sampled { 2.0 * (rest * share / costs.samples as f64).sqrt() } else { 0.0 };
    significant(1.0 / ((rest - doubt) * seen).max(1.0 / NO_CEILING), 3)
}

/// The gain if only the part `left` of `share` stayed.
pub fn gain_from(share: f64, left: f64) -> f64 {
    1.0 / (1.0 - share * (1.0 - left))
}

/// A suspicion that a second measurement refuted.
pub struct Dropped {
    pub kind: Kind,
    pub function: FunctionId,
    pub why: String,
}

pub struct Evidence<'a> {
    /// Time, or cycles.
    pub costs: &'a Costs<'a>,
    pub functions: &'a [FunctionCost],
    pub own: &'a OwnCode<'a>,
    pub tree: &'a OwnTree<'a>,
    pub growth: Option<(&'a Pair<'a>, &'a [Rise])>,
    pub repeats: &'a [Repeated],
    /// A further run has looked for them.
    pub has_watched: bool,
    pub pace: &'a Pace,
    pub binary: &'a dyn Fn(ModuleId) -> Option<&'a Elf>,
    pub place: &'a dyn Fn(SourceLine) -> String,
    pub usage: Option<Usage>,
    /// The sampler leaves out the kernel's time for a user who may not see it.
    pub may_lack_kernel: bool,
    pub counts: Option<&'a CountTable>,
    /// Exact calls, from a run of the same command.
    pub calls: Option<&'a Costs<'a>>,
    /// Where they were recorded.
    pub operations: Option<&'a [Operation<'a>]>,
    pub crew: Option<&'a Crew>,
    /// It was watched for a while, and did not run to its own end.
    pub is_open_ended: bool,
    pub cores: usize,
}

impl Evidence<'_> {
    /// Marks them, by node.
    pub fn stacks_of(&self, leaves: impl Iterator<Item = NodeId>) -> Vec<bool> {
        let mut stacks = vec![false; self.costs.profile.nodes.len()];
        leaves.for_each(|leaf| stacks[leaf.index()] = true);
        stacks
    }

    /// `None` for a metric that is no measure of time.
    pub fn nanoseconds_per_unit(&self) -> Option<f64> {
        let metric = &self.costs.series.metric;
        if metric.unit == Unit::Nanoseconds {
            Some(1.0)
        } else {
            metric.base_name().ends_with("cycles").then_some(self.pace.cycle_ns)
        }
    }

    /// The runtime's work that lies under none of the program's frames. It shrinks with the program's own.
    pub fn service_share(&self) -> f64 {
        let profile = self.costs.profile;
        let is_service = |node: NodeId| {
            let name = &self.tree.names[profile.function_at(node).index()];
            profile[node].parent.is_none()
                && [Chore::GarbageCollection, Chore::Compilation, Chore::Other].iter().any(|&it| name.is(it))
        };
        self.costs.share(self.costs.sum_where(is_service))
    }

    /// The share of the CPU time that was the kernel's, if this user could not sample it.
    pub fn unseen_share(&self) -> f64 {
        let is_missing = |usage: &Usage| {
            self.may_lack_kernel
                && self.costs.series.metric.unit == Unit::Nanoseconds
                && self.costs.total / 1e9 < usage.user_s + 0.5 * usage.system_s
        };
        self.usage.filter(is_missing).map_or(0.0, |usage| usage.system_s / usage.cpu_s())
    }
}

#[derive(Default)]
pub struct Advised {
    /// The one to try first comes first.
    pub advice: Vec<Advice>,
    pub dropped: Vec<Dropped>,
}

pub fn whole_percent(share: f64) -> String {
    format!("{:.0}%", 100.0 * share)
}
