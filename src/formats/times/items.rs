//! A table's rows as items.

use std::collections::{BTreeMap, BTreeSet};

use super::cells::{self, Decimal, TimeUnit};
use super::columns::{self, Choice, HEY, K6, PRESENTMON};
use super::outcomes::{Outcome, Outcomes};
use super::reading::{Hints, Parsed, Reading, listed};
use super::rows::{Row, Scan};
use super::table::{Column, Table};
use super::timestamps::Clock;
use super::{log, summaries};
use crate::model::items::{Item, Items};
use crate::model::notice::Code;
use crate::model::times::{Series, Texts, Times};
use crate::model::units::{clip, name_of};

/// The best first.
const LABELS: &str = "label endpoint route name path url uri operation op request query scene command method";
/// Where a label or an error holds an id, each row would bring a new one.
const MOST_LABELS: usize = 10_000;
const MOST_TEXTS: usize = 11_000;
const MOST_SERIES: usize = 1000;
/// About 30 years.
const LONGEST_NS: f64 = 1e18;

struct TimeColumn<'a> {
    choice: &'a Choice<'a>,
    decimal: Decimal,
    unit: Option<TimeUnit>,
    /// It gives each row's unit.
    units: Option<&'a Column>,
}

impl TimeColumn<'_> {
    fn read(&self, row: &Row, has_failed: bool) -> Reading<Option<f64>> {
        let Choice { column, name, .. } = self.choice;
        let (cell, place) = (column.of(row), || column.place(row.number, column.of(row)));
        let value = match cells::value(cell, self.decimal) {
            Some(value) if value.number >= 0.0 => value,
            _ if has_failed || cells::is_blank(cell) => return Ok(None),
            _ => {
                return Err(format!(
                    "{} in column {name}, which is no length of time. Mend it, or give another `column`.",
                    place()
                ));
            }
        };
        let of_row = self.units.map(|column| column.of(row)).filter(|unit| !unit.is_empty()).map(TimeUnit::named);
        let unit = value.unit.or(of_row.unwrap_or(self.unit)).or((value.number == 0.0).then_some(TimeUnit::Ns));
        match unit.map(|unit| value.number * unit.ns()) {
            // 16.6 ms is a whole number of nanoseconds, which packs into fewer bytes.
            Some(ns @ ..LONGEST_NS) => Ok(Some(if (ns - ns.round()).abs() < 1e-15 * ns { ns.round() } else { ns })),
            Some(_) => Err(format!("{}, which is decades, and more like a date. Check `column` and `unit`.", place())),
            None => Err(format!(
                "the unit is unknown: {}, and the column's name, {name}, gives none. Give `unit`: \
                 \"ns\", \"us\", \"ms\" or \"s\".",
                place()
            )),
        }
    }

    fn describe(&self, is_inferred: bool) -> String {
        let unit = match (self.unit, self.choice.unit) {
            (Some(given), Some(own)) if given != own => {
                format!("in {} as `unit` says, though the file says {}", name_of(given), name_of(own))
            }
            (Some(unit), _) => format!("in {}", name_of(unit)),
            (None, _) => "with each row's own unit".into(),
        };
        let writer = self.choice.writer.map(|writer| format!("{}'s ", writer.name)).unwrap_or_default();
        let commas = if self.decimal == Decimal::Comma { ", with decimal commas" } else { "" };
        format!("{writer}column {}{} {unit}{commas}", self.choice.name, if is_inferred { " (inferred)" } else { "" })
    }
}

fn labels<'a>(table: &'a Table, writer: &str) -> Option<&'a Column> {
    // In k6's JSON, that is the name of a metric.
    let worded = table.all(|it| it.numbers.len() < it.sample.len() && (writer, &*it.name.text) != (K6, "data.name"));
    LABELS.split(' ').find_map(|wanted| worded.iter().copied().find(|column| column.name.innermost().is(wanted)))
}

pub fn of(table: &Table, scan: &Scan, hints: &Hints) -> Reading<Parsed> {
    let choice = columns::choose(table, hints)?;
    let (name, writer) = (&choice.name, choice.writer.map_or("", |writer| writer.name));
    let times = TimeColumn {
        choice: &choice,
        decimal: hints.decimal.map_or_else(|| choice.column.decimal_mark(), Ok)?,
        unit: hints.unit.or(choice.unit),
        units: table.find(|it| it.name.is("unit units") && it.cells().any(|cell| TimeUnit::named(cell).is_some())),
    };
    let is_summary = name.is_statistic();
    let (outcomes, clock) = match is_summary {
        true => Default::default(),
        false => (Outcomes::of(table, choice.column), Clock::find(table, &choice)),
    };
    // Each window has its own run of frames.
    let windows = table.all(|column| writer == PRESENTMON && column.name.is("application swapchainaddress"));
    let labels = labels(table, writer);

    let (mut texts, mut by_window) = (Texts::default(), BTreeMap::<String, Items>::new());
    let (mut rows, mut other_metrics) = (table.rows.clone(), BTreeSet::new());
    let (mut unknown, mut first_unknown, mut knows_all, mut has_all_labels) = (0, None, true, true);
    scan(&mut |row| {
        let cell = choice.column.of(row);
        if let Some(metric) = choice.metrics.map(|column| column.of(row))
            && (metric != name.text || cell.is_empty())
        {
            other_metrics.extend((metric != name.text && other_metrics.len() < 100).then(|| clip(metric, 100)));
            return Ok(());
        }
        let failure = match outcomes.read(row) {
            Outcome::Failed(text) => Some(text),
            _ if cells::tells_of_failure(cell) => Some(clip(cell, 80)),
            Outcome::Answered => None,
            _ if table.is_log() && cell.is_empty() => {
                rows.skip(row.number);
                return Ok(());
            }
            Outcome::Unknown(column) => {
                (unknown, knows_all) = (unknown + 1, false);
                first_unknown.get_or_insert_with(|| column.place(row.number, column.of(row)));
                None
            }
            outcome => {
                knows_all = knows_all && (matches!(outcome, Outcome::Succeeded) || cells::is_blank(cell));
                None
            }
        };
        let label = labels.map(|column| column.of(row)).filter(|text| !text.is_empty());
        let label = label.map(|text| texts.id_within(&clip(text, 120), MOST_LABELS));
        has_all_labels &= label != Some(None);
        if by_window.len() > MOST_SERIES {
            return Err("it has over 1,000 swap chains. Keep the rows of one application.".into());
        }
        by_window.entry(Vec::from_iter(windows.iter().map(|column| column.of(row))).join(" ")).or_default().push(
            Item {
                ns: times.read(row, failure.is_some())?,
                count: 1,
                row: Some(row.number),
                at_ns: clock.as_ref().and_then(|clock| clock.read(clock.column.of(row))),
                label: label.flatten(),
                failure: failure
                    .map(|text| texts.id_within(&text, MOST_TEXTS).unwrap_or_else(|| texts.id("other kinds"))),
            },
        );
        Ok(())
    })?;
    if choice.metrics.is_some() && by_window.is_empty() {
        return Err(format!("it has no metric {name}. Give `column` with one of {}.", listed(other_metrics)));
    }
    let named = |(window, items): (String, _)| Series {
        name: if window.is_empty() { name.text.clone() } else { window },
        items,
        span_ns: None,
    };
    let mut series: Vec<Series> = by_window.into_iter().map(named).collect();
    series.sort_by_key(|series| std::cmp::Reverse(series.items.len()));
    clock.iter().for_each(|clock| series.iter_mut().for_each(|series| clock.place(series)));

    let other = |fits: fn(&Column) -> bool| table.find(|column| column.index != choice.column.index && fits(column));
    let unread = other(|column| column.name.is_moment()).filter(|_| clock.is_none());
    let read_as = [
        Some(times.describe(hints.column.is_none() && table.columns.len() > 1)),
        (!outcomes.columns().is_empty()).then(|| format!("failures from {}", columns::names(&outcomes.columns()))),
        clock.map(|clock| format!("timestamps from {}", clock.column.name)),
        unread.map(|it| format!("{} is not used, as it is no unambiguous date or offset with a unit", it.name)),
        (writer == HEY).then(|| "hey leaves out requests that got no response".into()),
        is_summary.then(|| "each row is a summary, so these are not the items' percentiles".into()),
        other(summaries::is_count).map(|column| format!("each row counts once, whatever its {}", column.name)),
        (!has_all_labels).then(|| "only the first 10,000 distinct labels are kept".into()),
        rows.describe_skipped(),
    ];
    let cut_short = "The file is cut short, so its last items are missing. Save it again for the whole.";
    let mut warnings = Vec::from_iter(rows.is_cut_short.then(|| Code::Partial.says(cut_short)));
    warnings.extend(first_unknown.map(|place| {
        Code::UnknownOutcome.says(format!(
            "{unknown} row(s) have an outcome that is no known success or failure, and do not count as failed: \
             {place}. Add a `success` column of true and false."
        ))
    }));
    let noun = match writer {
        _ if is_summary => "rows of summaries",
        _ if writer == PRESENTMON || name.key().contains("frame") => "frames",
        "" if !table.is_log() || table.named(log::REQUEST).is_none() => "items",
        _ => "requests",
    };
    let times = Times {
        noun: noun.into(),
        read_as: Vec::from_iter(read_as.into_iter().flatten()).join("; "),
        series,
        texts: texts.finish(),
        records_failures: knows_all && writer != HEY && !outcomes.may_miss_some(table),
        ..Times::default()
    };
    Ok(Parsed { times, warnings })
}
