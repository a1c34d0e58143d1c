//! The result of a profile.

use schemars::JsonSchema;
use serde::Serialize;
use serde_json::json;

use super::rows::{Hotspot, LineRow};
use super::{DEFAULT_TOP, ProfileOptions, SavedProfile, choose_series};
use crate::analysis::costs::{Costs, FunctionCost};
use crate::analysis::health;
use crate::error::Result;
use crate::model::notice::Code;
use crate::model::profile::{Calls, FunctionKind, Metric};
use crate::model::units::{Amount, Unit, decimals, significant};
use crate::profilers::perf::LARGEST_STACK_BYTES;
use crate::report::budget::Omitted;
use crate::report::flame;
use crate::store::Store;
use crate::store::run::Run;
use crate::tools::pipeline::findings::Findings;
use crate::tools::pipeline::result;

#[derive(Serialize, JsonSchema)]
pub struct ProfileFields {
    /// What `total` and each `self` measure. Time is in nanoseconds.
    metric: Metric,
    total: Amount,
    #[serde(skip_serializing_if = "Option::is_none")]
    samples: Option<u64>,
    /// The share of the cost whose stack reaches the root of its thread.
    #[serde(skip_serializing_if = "Option::is_none")]
    stacks_complete_percent: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    elapsed_s: Option<f64>,
    /// The share of wall time in which at least one thread was on a CPU.
    #[serde(skip_serializing_if = "Option::is_none")]
    running_percent: Option<f64>,
    /// The capture's other events, for `metric`.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    other_metrics: Vec<OtherMetric>,
    /// Functions by their own cost. `line` is the hottest in the function's body.
    hotspots: Vec<Hotspot>,
    /// Cost charged to the innermost line of your own source, through inlining and libraries.
    lines: Vec<LineRow>,
}

#[derive(Serialize, JsonSchema)]
struct OtherMetric {
    name: String,
    unit: Unit,
    sum: Amount,
}

pub fn analyse(store: &Store, run: &Run) -> Result<Findings> {
    let saved = SavedProfile::load(store, run)?;
    let profile = &saved.profile;
    let top = run.arguments::<ProfileOptions>()?.top.unwrap_or(DEFAULT_TOP);
    let series = choose_series(profile, run.record.arguments["metric"].as_str())?;
    let costs = Costs::new(profile, series);
    let mut functions = costs.functions();
    functions.retain(|row| row.own != 0.0);
    let own = saved.own_code();
    let lines = own.lines(&costs);
    let window = run.record.execution.as_ref().map(|execution| execution.window).filter(|_| series.sampled);
    let others = profile.series.iter().filter(|other| !std::ptr::eq(*other, series));
    let fields = ProfileFields {
        metric: series.metric.clone(),
        total: Amount(costs.total),
        samples: series.sampled.then_some(costs.samples),
        stacks_complete_percent: health::stacks_complete_percent(&costs),
        elapsed_s: window.map(|window| significant(window.wall_s, 4)),
        running_percent: window.map(|window| decimals(health::running_percent(Some(series), &window), 1)),
        other_metrics: others
            .map(|other| OtherMetric {
                name: other.metric.name.clone(),
                unit: other.metric.unit,
                sum: Amount(other.total()),
            })
            .collect(),
        hotspots: functions.iter().take(top).map(|row| Hotspot::of(&saved, &costs, row)).collect(),
        lines: lines.iter().take(top).map(|row| LineRow::of(&saved, &costs, row)).collect(),
    };
    let mut findings = Findings::new(summary(&costs, &functions, fields.lines.first()), &fields)?;
    let view = |view: &str| {
        let mut arguments = json!({"run": run.id(), "view": view});
        run.record.arguments.get("metric").into_iter().for_each(|metric| arguments["metric"] = metric.clone());
        arguments
    };
    findings.omitted = vec![
        Omitted::paged("hotspots", fields.hotspots.len(), functions.len(), "inspect", view("top")),
        Omitted::paged("lines", fields.lines.len(), lines.len(), "inspect", view("source")),
    ];
    let lost_stacks = run.record.warnings.iter().any(|warning| warning.code == Code::IncompleteStacks);
    if lost_stacks && run.record.command.is_some() && run.record.arguments["stack_bytes"] != LARGEST_STACK_BYTES {
        findings.next.push(result::repeat(
            run,
            json!({"stack_bytes": LARGEST_STACK_BYTES}),
            "Copy more of each stack.",
        ));
    }
    if profile.calls != Calls::Edges {
        findings.attach(run, "flamegraph", "flamegraph.svg", flame::flame_graph(&costs, &run.record.name))?;
    }
    Ok(findings)
}

fn summary(costs: &Costs<'_>, functions: &[FunctionCost], hottest_line: Option<&LineRow>) -> String {
    let (profile, metric) = (costs.profile, &costs.series.metric);
    let Some(first) = functions.first() else { return "The run has no samples, so nothing can be ranked.".into() };
    let what = if metric.base_name().ends_with("-clock") { "of CPU time" } else { &metric.name };
    let few = if costs.series.sampled && costs.samples < crate::gate::profile_checks::MINIMUM_SAMPLES {
        ", too few to trust"
    } else {
        ""
    };
    let samples = if costs.series.sampled {
        format!(" ({} samples{few})", Unit::Count.show(costs.samples as f64))
    } else {
        String::new()
    };
    let whole = format!("{:.1}% of {} {what}{samples}", costs.percent(first.own), metric.unit.show(costs.total));
    let lead = match profile[first.function].kind {
        FunctionKind::Unnamed => {
            format!("Code without a name in {} has {whole}.", profile.module_of(first.function).name())
        }
        _ => format!("`{}` has {whole}.", profile[first.function].name),
    };
    match hottest_line {
        Some(line) => format!("{lead} Your hottest line is {}:{} ({:.1}%).", line.file, line.line, line.percent),
        None => lead,
    }
}
