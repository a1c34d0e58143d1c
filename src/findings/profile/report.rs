//! The body of a profile's full report: the top functions, each one in detail, then recommendations.

use super::fields::ProfileFields;
use super::rows::{Hotspot, InstructionRow, LineRow};
use super::saved::SavedProfile;
use crate::analysis::costs::calls::{Direction, neighbours};
use crate::analysis::costs::lines::{LineCost, OwnCode};
use crate::analysis::costs::{Amounts, Costs, FunctionCost};
use crate::analysis::machine_code::annotation::Annotated;
use crate::analysis::machine_code::loops::Pattern;
use crate::binary::names::plain;
use crate::gate::profile_checks::DEBUG_INFO_REMEDY;
use crate::model::profile::{FunctionId, ModuleKind, Profile};
use crate::model::units::{name_of, percent};
use crate::report::fields::{Group, name, names};
use crate::report::table::{printable, table};
use crate::report::text::{self, heading};

const MARKED_PERCENT: f64 = 10.0;
const ROWS: usize = 8;

fn shown(percent: f64) -> String {
    format!("{percent:.1}%")
}

/// Each of the top functions in detail.
pub fn details(saved: &SavedProfile<'_>, costs: &Costs<'_>, own: &OwnCode<'_>, top: &[FunctionCost]) -> String {
    let lines = own.lines_of_each(costs, &top.iter().map(|row| row.function).collect::<Vec<_>>());
    top.iter().zip(lines).map(|(row, lines)| detail(saved, costs, &lines, row)).collect()
}

/// `functions` are all that have a cost of their own.
pub fn body(costs: &Costs<'_>, functions: &[FunctionCost], details: &str, fields: &ProfileFields) -> String {
    let all = Group::of(fields);
    let part = |names: Vec<&str>| text::of_group(&all.pick(&names));
    let mut out = text::of_group(&Group::of(&fields.own));
    out += &(heading("1. Top functions") + &format!("* marks those over {MARKED_PERCENT}%.\n\n"));
    out += &ranking(costs, &functions[..fields.hotspots.len()]);
    out += &groups(costs, functions);
    out.extend(fields.wall.iter().map(|wall| text::of_group(&Group::of(wall))));
    // The ranking has no columns for counts or tiers.
    let is_counted =
        |row: &Hotspot| row.calls.is_some() || row.counts.mispredicts.is_some() || row.tiers.t0_percent.is_some();
    let hotspots = fields.hotspots.first().filter(|row| is_counted(row)).map(|_| name!(ProfileFields, hotspots));
    out += &part(hotspots.into_iter().chain(names!(ProfileFields: other_metrics, lines)).collect());
    out += &part(names!(ProfileFields: memory_accesses));
    out += &heading("2. Each function in detail");
    if costs.series.skids {
        out += "Each sample is charged to the instruction before the one it landed on, within its basic block.\n";
    }
    out += details;
    out += &heading("3. Recommendations");
    let advice = part(names!(ProfileFields: recommendations, dropped));
    out + if advice.trim().is_empty() {
        "No rule has enough evidence. Start from the targets and the hottest lines.\n"
    } else {
        advice.trim_start()
    }
}

fn ranking(costs: &Costs<'_>, top: &[FunctionCost]) -> String {
    let profile = costs.profile;
    let row = |row: &FunctionCost| {
        let mark = if costs.percent(row.own) > MARKED_PERCENT { "*" } else { "" };
        let samples = if costs.series.sampled { row.samples.to_string() } else { String::new() };
        let (own, total) = (shown(costs.percent(row.own)), shown(costs.percent(row.total)));
        vec![
            mark.into(),
            own,
            total,
            costs.series.metric.unit.show(row.own),
            samples,
            profile.module_of(row.function).name().into(),
            profile[row.function].name.clone(),
        ]
    };
    table(&["", "self %", "total %", "self", "samples", "module", "function"], top.iter().map(row), "  ")
}

/// Its namespace or type, and else its module.
fn group_of(profile: &Profile, function: FunctionId) -> String {
    let name =
        Some(&profile[function].name).filter(|name| name.contains("::")).map(|name| plain(name)).unwrap_or_default();
    let path: Vec<&str> = name.split("::").collect();
    if path.len() > 1 { path[..(path.len() - 1).min(2)].join("::") } else { profile.module_of(function).name().into() }
}

fn groups(costs: &Costs<'_>, functions: &[FunctionCost]) -> String {
    let profile = costs.profile;
    let members = Vec::from_iter(functions.iter().map(|row| (group_of(profile, row.function), row)));
    let groups = members.iter().map(|(group, row)| (group.as_str(), row.own)).ranked();
    let row = |&(group, cost): &(&str, f64)| {
        let names: Vec<&str> = members
            .iter()
            .filter(|(other, _)| other == group)
            .map(|(_, row)| profile[row.function].name.trim_start_matches(&format!("{group}::")))
            .collect();
        vec![shown(costs.percent(cost)), names.len().to_string(), group.into(), names[..names.len().min(3)].join(", ")]
    };
    let header = ["self %", "functions", "group", "led by"];
    format!("\nby module or namespace:\n{}", table(&header, groups.iter().take(ROWS).map(row), "  "))
}

fn detail(saved: &SavedProfile<'_>, costs: &Costs<'_>, lines: &[LineCost], row: &FunctionCost) -> String {
    let (profile, function) = (costs.profile, &costs.profile[row.function]);
    let mut out = format!(
        "\n--- {} ({} self, {} total)\n",
        printable(&function.name),
        shown(costs.percent(row.own)),
        shown(costs.percent(row.total))
    );
    if !function.full_name.is_empty() && function.full_name != function.name {
        out += &format!("  full name: {}\n", crate::model::units::clip(&printable(&function.full_name), 400));
    }
    for caller in neighbours(costs, row.function, Direction::Callers).iter().take(3) {
        let site = caller.site.map(|site| format!(" at {}", saved.sources.place(site))).unwrap_or_default();
        out += &format!(
            "  called by {}{} ({} of all{})\n",
            printable(&profile[caller.function].name),
            printable(&site),
            shown(costs.percent(caller.cost)),
            if caller.way.is_empty() { "" } else { ", inside an outer call" }
        );
    }
    let line = |line: &LineCost| {
        let LineRow { file, line, percent, via, text, .. } = LineRow::of(saved, costs, line);
        let via = via.map(|via| via.0).filter(|via| *via != function.name).unwrap_or_default();
        vec![shown(*percent), format!("{file}:{line}"), via, text.0]
    };
    let rows = lines.iter().take(ROWS).map(line);
    let module = &profile[function.module];
    if !lines.is_empty() {
        out += &format!("\n  hot source lines:\n{}", table(&["of all", "line", "via", "text"], rows, "    "));
    } else if module.kind == ModuleKind::File && !module.has_debug_info && module.kept.is_some() {
        out += &format!("\n  No source lines. {DEBUG_INFO_REMEDY}\n");
    }
    if let Some(annotated) = saved.annotate(costs, row.function) {
        out += &instructions(saved, costs, &annotated);
    }
    out
}

fn instructions(saved: &SavedProfile<'_>, costs: &Costs<'_>, annotated: &Annotated<'_>) -> String {
    let (ranked, whole) = (annotated.ranked(), annotated.total());
    let cells = |index: usize, what: Vec<String>| {
        let InstructionRow { address, place, .. } = InstructionRow::of(saved, annotated, index);
        let shares =
            [shown(percent(annotated.cost[index], whole)), shown(costs.percent(annotated.cost[index])), address];
        shares.into_iter().chain(what).chain([place.label().unwrap_or_default()]).collect::<Vec<String>>()
    };
    let mut hot: Vec<usize> = ranked.iter().copied().take(ROWS).collect();
    hot.sort_unstable();
    let hot = hot.into_iter().map(|index| cells(index, vec![annotated.text(index)]));
    let mut out = "\n  hot instructions:\n".to_owned();
    out += &table(&["of function", "of all", "address", "instruction", "line"], hot, "    ");

    let accesses: Vec<usize> = ranked.into_iter().filter(|&index| annotated.code[index].memory.is_some()).collect();
    let access = |&index: &usize| {
        let memory = annotated.code[index].memory.unwrap_or_default();
        let verb = ["prefetch", "load", "store", "update"][usize::from(memory.loads) + 2 * usize::from(memory.stores)];
        let cycle = annotated.graph.loop_around(&annotated.code, index);
        let pattern = match cycle.as_ref().and_then(|cycle| Some((cycle.pattern(index)?, cycle.stride(index)))) {
            Some((Pattern::Strided, Some(stride))) => format!("strided by {stride}"),
            other => other.map(|(pattern, _)| name_of(pattern).replace('_', " ")).unwrap_or_default(),
        };
        cells(
            index,
            vec![format!("{verb} {} B", memory.size), annotated.address_expression(index).unwrap_or_default(), pattern],
        )
    };
    if !accesses.is_empty() {
        let cost: f64 = accesses.iter().map(|&index| annotated.cost[index]).sum();
        out += &format!(
            "\n  memory accesses ({} of the function, {} of all):\n",
            shown(percent(cost, whole)),
            shown(costs.percent(cost))
        );
        out += &table(
            &["of function", "of all", "address", "access", "expression", "pattern", "line"],
            accesses.iter().take(ROWS).map(access),
            "    ",
        );
    }
    out
}
