//! VTune's top-down report as CSV. Each row is a node, indented by a space for each level.

use std::path::Path;

use super::frames::Frames;
use super::printed_frames::amount;
use super::text;
use crate::error::{Error, Result};
use crate::model::profile::*;
use crate::model::units::Unit;

pub fn recognises(head: &str) -> bool {
    head.lines().any(|line| delimiter(line).is_some())
}

const MOST_METRICS: usize = 256;

/// If this is the title line.
fn delimiter(line: &str) -> Option<char> {
    let title = line.trim_start_matches('"');
    let rest = title.strip_prefix("Source ").unwrap_or(title).strip_prefix("Function Stack")?;
    rest.trim_start_matches('"').chars().next().filter(|c| ",;\t|".contains(*c))
}

/// The indent comes before a name's opening quote, which no CSV reader allows.
fn cells(line: &str, delimiter: char) -> Vec<String> {
    let (mut cells, mut cell, mut is_quoted, mut previous) = (Vec::new(), String::new(), false, ' ');
    for next in line.chars() {
        match next {
            '"' => {
                cell.extend((previous == '"' && !is_quoted).then_some('"'));
                is_quoted = !is_quoted;
            }
            _ if next == delimiter && !is_quoted => cells.push(std::mem::take(&mut cell)),
            _ => cell.push(next),
        }
        previous = next;
    }
    cells.push(cell);
    cells
}

/// Only a function's own time or count can be summed; totals, shares and rates cannot.
fn metric(title: &str) -> Option<Metric> {
    let name = title.trim().strip_suffix(":Self")?;
    let is_count = ["Count", "Retired", "Clockticks", "Loads", "Stores"].iter().any(|word| name.contains(word));
    let unit = if name.contains("Time") { Some(Unit::Nanoseconds) } else { is_count.then_some(Unit::Count) };
    unit.filter(|_| !name.contains('%')).map(|unit| Metric::new(name, unit))
}

struct Table {
    delimiter: char,
    width: usize,
    module: Option<usize>,
    /// With their columns.
    series: Vec<(usize, Series)>,
    frames: Frames,
    /// The nodes above the next row, with their indents.
    path: Vec<(usize, NodeId)>,
    is_cut_short: bool,
    has_shares: bool,
}

impl Table {
    fn new(line: &str, delimiter: char) -> Self {
        let titles = cells(line, delimiter);
        let series = titles.iter().enumerate().filter_map(|(at, title)| Some((at, Series::exact(metric(title)?))));
        Self {
            delimiter,
            width: titles.len(),
            module: titles.iter().position(|title| title.trim() == "Module"),
            series: series.take(MOST_METRICS).collect(),
            frames: Frames::default(),
            path: Vec::new(),
            is_cut_short: false,
            has_shares: false,
        }
    }

    fn add(&mut self, line: &str) -> Option<()> {
        let cells = cells(line, self.delimiter);
        let Some(surplus) = cells.len().checked_sub(self.width) else {
            let is_deep_enough = self.path.last().is_some_and(|&(indent, _)| indent > 0);
            self.is_cut_short |= is_deep_enough && line.starts_with(' ') && cells.len() > 1;
            return None;
        };
        // Only a name can have unquoted delimiters in it.
        let surplus = if cells[0].contains(['<', '(']) { surplus } else { 0 };
        let cell = |at: usize| cells[at + surplus].trim();
        self.has_shares |= self.series.iter().any(|&(at, _)| cell(at).ends_with('%'));
        let value = |(at, series): &(usize, Series)| match (cell(*at), series.metric.unit) {
            ("", _) => Some(0.0),
            (count, Unit::Count) => {
                amount(count.strip_suffix(".0").unwrap_or(count).replace([',', '.', ' '], "").as_str())
            }
            (seconds, _) => amount(&seconds.trim_end_matches('s').replace(',', ".")).map(|it| (it * 1e9).round()),
        };
        let values: Option<Vec<f64>> = self.series.iter().map(value).collect();
        self.is_cut_short |= values.is_none() && line.starts_with(' ');
        let values = values?;
        let indented = cells[..=surplus].join(&self.delimiter.to_string());
        let (name, indent) = (indented.trim(), indented.len() - indented.trim_start().len());
        let is_first = self.path.is_empty();
        while self.path.pop_if(|(above, _)| *above >= indent).is_some() {}
        let node = if name == "Total" && indent == 0 {
            (is_first && values.iter().any(|&value| value > 0.0)).then(|| self.frames.stack(&[]))?
        } else {
            let object = self.module.map(cell).filter(|object| *object != "[Unknown]").unwrap_or_default();
            let is_unnamed = name.starts_with("func@0x") || (name.starts_with('[') && !name.starts_with("[Loop"));
            let location = self.frames.printed(object, if is_unnamed { "" } else { name }, ("", 0));
            let node = self.frames.builder.node(self.path.last().map(|&(_, node)| node), location);
            self.path.push((indent, node));
            node
        };
        for ((_, series), weight) in self.series.iter_mut().zip(values).filter(|(_, weight)| *weight > 0.0) {
            series.samples.push(Sample { node, thread: ThreadId::at(0), time: 0, weight });
        }
        Some(())
    }
}

pub fn read(path: &Path) -> Result<Profile> {
    let mut table: Option<Table> = None;
    text::each_line(path, |line| match &mut table {
        Some(table) => _ = table.add(line),
        None => table = delimiter(line).map(|delimiter| Table::new(line, delimiter)),
    })?;
    let table = table.filter(|table| !table.series.is_empty() && !table.has_shares).ok_or_else(|| {
        let remedy = r#"vtune -report top-down -format csv -show-as values -column "CPU Time:Self,Module""#;
        Error::format(path, format!("it has no column of self time in seconds. Export it with `{remedy}`."))
    })?;
    let series = table.series.into_iter().map(|(_, series)| series).collect();
    Ok(table.frames.finish_with(Calls::ReportedStacks, series, table.is_cut_short))
}

#[cfg(test)]
mod tests {
    use crate::formats::tests::outline_of;

    #[test]
    fn self_columns_are_read_with_any_delimiter_and_totals_alone_are_refused() {
        let texts = [
            include_str!("../../fuzz/inputs/vtune/seed"),
            "Function Stack;CPU Time:Self;Module\nTotal;0;\n\" main\";0,25s;app\n  parse;0,",
            "Function Stack\tCPU Time:Total\nTotal\t100\n",
        ];
        insta::assert_snapshot!(texts.map(|text| outline_of("VTune", text)).join("\n\n"));
    }
}
