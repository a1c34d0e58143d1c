//! What a virtual machine's own profiler knows about the guest language that it runs.

use std::ops::AddAssign;

use serde::{Deserialize, Serialize};

use super::style::{Paragraph, Term};

/// The metric of a guest profile: samples times their period, on the wall clock.
pub const GUEST_TIME: &str = "guest-time";

/// Marks a profile whose functions are those of a guest language, and no machine code.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Guest {
    /// How long the guest had run when the capture ended, with any delay. 0 if unknown.
    pub ran_s: f64,
    /// The command line turned the compiler off.
    pub compiler_off: bool,
    /// `None` if the capture cannot tell.
    pub missed_samples: Option<u64>,
}

/// A cost, split by the kind of code that ran.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Tiers {
    /// In the interpreter.
    pub t0: f64,
    pub t1: f64,
    pub t2: f64,
    /// In compiled code of a tier that the capture does not name.
    pub untiered: f64,
}

impl Tiers {
    pub fn sum(&self) -> f64 {
        self.t0 + self.compiled()
    }

    pub fn compiled(&self) -> f64 {
        self.t1 + self.t2 + self.untiered
    }

    /// The same split of another `sum`. `None` if nothing is known.
    pub fn scaled_to(&self, sum: f64) -> Option<Self> {
        let whole = Some(self.sum()).filter(|&whole| whole > 0.0)?;
        let [t0, t1, t2, untiered] = [self.t0, self.t1, self.t2, self.untiered].map(|part| part / whole * sum);
        Some(Self { t0, t1, t2, untiered })
    }
}

impl AddAssign for Tiers {
    fn add_assign(&mut self, other: Self) {
        self.t0 += other.t0;
        self.t1 += other.t1;
        self.t2 += other.t2;
        self.untiered += other.untiered;
    }
}

/// What a guest profile adds to one entry of a series.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct GuestCost {
    pub tiers: Tiers,
    /// The function's cost with its callees, where the capture states that and has no stacks.
    pub total: f64,
}

/// What a just-in-time compiler logged.
#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct JitLog {
    pub functions: Vec<Compiled>,
    pub warnings: Vec<PerformanceWarning>,
}

impl JitLog {
    pub fn sum(&self, count: fn(&Compiled) -> u64) -> u64 {
        self.functions.iter().map(count).sum()
    }
}

/// One function, with its loops that were compiled on their own and its split copies.
#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Compiled {
    pub name: String,
    pub source: Option<(String, u32)>,
    pub compilations: u64,
    /// The most times that one piece of it was compiled again for a tier that it had reached before.
    pub recompilations: u64,
    pub failures: u64,
    pub invalidations: u64,
    pub deoptimizations: u64,
    /// Of its last compilation.
    pub tier: Option<u8>,
    pub compile_ms: u64,
    /// Of its last failure, and else of its last invalidation.
    pub reason: Option<String>,
}

#[derive(Debug, Default, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(default)]
pub struct PerformanceWarning {
    pub kind: Term,
    /// The interpreter's method, file and line. Empty if the log has no stack.
    pub place: String,
    pub count: u64,
    /// The guest functions in whose compilation it arose.
    pub functions: Vec<String>,
    pub message: Paragraph,
}
