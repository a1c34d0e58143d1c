//! Which column holds the times, and in what unit.

use super::cells::{self, TimeUnit};
use super::dates::is_date;
use super::names::{Name, PARTS};
use super::reading::{Hints, Reading, listed};
use super::table::{Column, Table};
use super::{log, summaries};

/// A program whose files are known by their columns.
pub struct Writer {
    pub name: &'static str,
    /// The keys of other columns that it always has.
    signs: &'static str,
    times: &'static str,
    pub unit: TimeUnit,
    /// The key of a column that says when each item began.
    pub starts: &'static str,
}

pub const PRESENTMON: &str = "PresentMon";
pub const HEY: &str = "hey";
pub const K6: &str = "k6";
const PLAIN: Writer = Writer { name: "", signs: "", times: "", unit: TimeUnit::Ms, starts: "" };
const WRITERS: [Writer; 10] = [
    Writer {
        name: "JMeter",
        signs: "timestamp label responsecode success",
        times: "elapsed",
        starts: "timestamp",
        ..PLAIN
    },
    Writer { name: HEY, signs: "dnsdialup", times: "responsetime", unit: TimeUnit::S, starts: "offset" },
    Writer { name: K6, signs: "metricname extratags", times: "metricvalue", ..PLAIN },
    Writer { name: K6, signs: "type metric datatime", times: "datavalue", ..PLAIN },
    Writer { name: PRESENTMON, signs: "swapchainaddress", times: "msbetweenpresents", ..PLAIN },
    Writer { name: PRESENTMON, signs: "swapchainaddress", times: "frametime", ..PLAIN },
    Writer { name: "Vegeta", signs: "attack seq bytesout", times: "latency", unit: TimeUnit::Ns, ..PLAIN },
    Writer { name: "ab", signs: "ctime dtime", times: "ttime", starts: "seconds", ..PLAIN },
    Writer { name: "HAProxy", times: log::HAPROXY_TOTAL, ..PLAIN },
    Writer { name: "Envoy", times: log::ENVOY_TOTAL, ..PLAIN },
];

pub struct Choice<'a> {
    pub column: &'a Column,
    pub name: Name,
    /// As the file gives it.
    pub unit: Option<TimeUnit>,
    pub writer: Option<&'static Writer>,
    /// Where only the rows that have `name` in this column are items.
    pub metrics: Option<&'a Column>,
}

fn may_hold_times(column: &Column) -> bool {
    let name = &column.name;
    (name.may_be_times() || column.cells().any(|cell| cell.ends_with('s') && cells::is_value(cell)))
        && !name.is_moment()
        && !name.has("timeout limit budget deadline")
        && column.is_numeric()
        && (name.is_whole_time() || !column.cells().all(|cell| is_date(cell, name.unit())))
}

fn writer(table: &Table) -> Option<(&'static Writer, &Column)> {
    let mut fitting = WRITERS.iter().filter(|it| it.signs.split_whitespace().all(|sign| table.named(sign).is_some()));
    fitting.find_map(|writer| Some((writer, table.named(writer.times)?)))
}

pub fn suggest_times(table: &Table) -> bool {
    let is_named = |name: &Name| (name.may_be_times() && name.text.len() < 40) || name.text == "1";
    writer(table).is_some()
        || table.find(|column| is_named(&column.name) && may_hold_times(column)).is_some()
        || matches!(&table.columns[..], [only] if only.is_numeric())
}

pub fn choose<'a>(table: &'a Table, hints: &Hints) -> Reading<Choice<'a>> {
    let asked = || hints.column.as_ref().map(|name| asked_for(table, name));
    let Some((writer, usual)) = writer(table) else {
        summaries::refuse_table(table)?;
        let column = asked().unwrap_or_else(|| infer(table))?;
        summaries::refuse_tally(table, column)?;
        return Ok(Choice { column, name: column.name.clone(), unit: column.name.unit(), writer: None, metrics: None });
    };
    let metrics = table.named("metricname").or(table.named("metric")).filter(|_| writer.name == K6);
    let (column, name, has_usual_unit) = if metrics.is_some() {
        let name = hints.column.as_deref().filter(|name| *name != usual.name.text).unwrap_or("http_req_duration");
        (
            usual,
            Name::new(name),
            name.ends_with("_duration") || (name.starts_with("http_req_") && name != "http_req_failed"),
        )
    } else {
        let column = asked().unwrap_or(Ok(usual))?;
        let is_a_part = writer.name == HEY || column.name.is("latency connect ctime dtime wait");
        (column, column.name.clone(), column.index == usual.index || is_a_part)
    };
    let unit = name.unit().or(has_usual_unit.then_some(writer.unit));
    Ok(Choice { column, name, unit, writer: Some(writer), metrics })
}

pub fn names(columns: &[&Column]) -> String {
    listed(columns.iter().map(|column| &column.name.text))
}

fn asked_for<'a>(table: &'a Table, asked: &str) -> Reading<&'a Column> {
    let (exact, name) = (table.all(|column| column.name.text == asked), Name::new(asked));
    match if exact.is_empty() { table.all(|column| column.name.key() == name.key()) } else { exact }[..] {
        [column] => Some(column),
        [] => table.find(|column| asked.parse() == Ok(column.index + 1)),
        _ => None,
    }
    .ok_or_else(|| {
        let all = listed(&table.rows.header);
        format!("{name} is not the name of one column. Give `column` with one of {all}, or its number from 1.")
    })
}

fn infer(table: &Table) -> Reading<&Column> {
    let numeric = table.all(|column| column.is_numeric() && !(table.is_log() && column.name.is_no_time()));
    let ask = |why: String, among: &[&Column]| Err(format!("{why}. Give `column` with one of {}.", names(among)));
    let mut found = table.all(may_hold_times);
    let statistics = Vec::from_iter(numeric.iter().copied().filter(|column| column.name.is_statistic()));
    let is_one_report = table.length == 1 && statistics.len() > 1;
    if !statistics.is_empty() && (is_one_report || found.iter().all(|column| column.name.is_statistic())) {
        return Err(format!(
            "its rows are summaries ({}), and percentiles of those are not percentiles of the items. Save each item's \
             own time, or give `column` to go ahead.",
            names(&statistics)
        ));
    }
    let is_clock = |column: &&Column| column.name.has_only(&["time elapsed"]) && column.mostly_rises();
    let is_rival = |column: &&Column| !column.name.is_no_time() && !column.mostly_rises();
    if !found.iter().all(is_clock) {
        found.retain(|column| !is_clock(column));
    } else if !found.is_empty() && numeric.iter().any(is_rival) {
        return ask(format!("{} only rises, so it may be a clock", names(&found)), &numeric);
    }
    let whole = Vec::from_iter(found.iter().copied().filter(|column| column.name.is_whole_time()));
    let has_rival = |column: &Column| numeric.iter().any(|other| other.index != column.index && is_rival(other));
    match (&whole[..], &found[..], &numeric[..], &table.columns[..]) {
        ([], [column], ..) if column.name.has(PARTS) && has_rival(column) => {
            ask(format!("{} may be only a part of each item's time", column.name), &numeric)
        }
        (&[column], ..) | (_, &[column], ..) => Ok(column),
        (_, [_, ..], ..) => ask("the column is ambiguous, as several hold times".into(), &found),
        (.., &[column], _) if !column.name.is_no_time() => Ok(column),
        (.., [_, ..], _) => ask("no column is plainly the time".into(), &numeric),
        _ if table.is_log() => Err("it is a log without times. Log each request's time, as nginx does with \
                                    $request_time and Apache with %D. If a time stands where the size usually does, \
                                    give `column`: \"bytes\"."
            .into()),
        (.., [only]) if only.name.may_be_times() && only.name.text.len() < 30 => Ok(only),
        _ => Err(
            "it is in no format that `latency` knows, or no column holds numbers. It reads CSV, JSON Lines, a JSON \
                  array, one number a line and hyperfine's JSON."
                .into(),
        ),
    }
}
