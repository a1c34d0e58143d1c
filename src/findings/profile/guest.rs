//! What the result of a guest language's profile adds.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::analysis::advice::rule::Kind;
use crate::analysis::costs::Costs;
use crate::findings::next;
use crate::model::guest::Tiers;
use crate::model::notice::NextCall;
use crate::model::style::Share;
use crate::model::units::{Amount, decimals};
use crate::spec::Task;
use crate::spec::profiles::{ExecutionCounts, JitTrace};
use crate::store::run::Run;

pub const NOTE: &str = "Truffle's tools see functions and no statements: a `line` is where its function starts.";

/// How the self cost divides between the interpreter and compiled code.
#[derive(Clone, Copy, Default, Serialize, Deserialize, JsonSchema)]
pub struct TierColumns {
    /// In the interpreter.
    pub t0_percent: Option<Share>,
    /// In quickly compiled code.
    t1_percent: Option<Share>,
    /// In fully optimised code.
    t2_percent: Option<Share>,
    /// Calls that started in the interpreter.
    interpreted: Option<Amount>,
    compiled: Option<Amount>,
}

impl TierColumns {
    pub fn of(costs: &Costs<'_>, tiers: Tiers) -> Option<Self> {
        let percents = tiers.scaled_to(100.0)?;
        let of_tier = |percent: f64| (tiers.untiered == 0.0).then(|| Share(decimals(percent, 1)));
        Some(if costs.series.sampled {
            let t0_percent = Some(Share(decimals(percents.t0, 1)));
            Self { t0_percent, t1_percent: of_tier(percents.t1), t2_percent: of_tier(percents.t2), ..Self::default() }
        } else {
            let [interpreted, compiled] = [tiers.t0, tiers.compiled()].map(|calls| Some(Amount(calls.round())));
            Self { interpreted, compiled, ..Self::default() }
        })
    }

    /// Empty if nothing is known.
    pub fn sentence(&self) -> String {
        match (self.t0_percent, self.t1_percent.zip(self.t2_percent), self.compiled) {
            (Some(t0), Some((t1, t2)), _) => {
                format!(" Of that, {t0:.0}% is interpreted, {t1:.0}% in tier 1 and {t2:.0}% in tier 2.")
            }
            (Some(t0), ..) => format!(" Of that, {t0:.0}% is interpreted."),
            (.., Some(Amount(compiled))) => format!(" {compiled} of them ran compiled."),
            _ => String::new(),
        }
    }
}

/// Where advice on tiers leads.
pub fn next_call(run: &Run, kind: Kind, is_counted: bool) -> Option<NextCall> {
    let smoke_program = run.spec.task.smoke_program();
    let tracing = Task::JitTrace(JitTrace { smoke_program: smoke_program.clone(), ..JitTrace::default() });
    let counting =
        |sampled_run| Task::ExecutionCounts(ExecutionCounts { sampled_run, smoke_program, ..Default::default() });
    let (task, why) = match kind {
        Kind::Healthy if is_counted => return None,
        Kind::Healthy if run.covers_whole_program() => {
            (counting(Some(run.id().into())), "Tell many calls from slow ones.")
        }
        Kind::Healthy => (counting(None), "See how often it is called."),
        Kind::WarmUp => (tracing, "See whether it was compiled before the run ended."),
        _ => (tracing, "See why it is not compiled, or does not stay so."),
    };
    next::same_command(run, task.clone(), why)
        .or_else(|| Some(next::bare(task, why).needing("command").needing("estimate")))
}
