//! Which rows are failures.

use regex::regex;

use super::cells::{self, is_among, is_blank, tells_of_failure};
use super::log;
use super::rows::Row;
use super::table::{Column, Table};
use crate::model::units::clip;

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    Http,
    Exit,
    Success,
    /// Words such as `ok` and `timeout`.
    Status,
    /// A flag, or an error's text.
    Error,
}

pub enum Outcome<'a> {
    Failed(String),
    /// By an HTTP status or an exit code, which also shows that a line of a log is an item.
    Answered,
    Succeeded,
    /// This column has neither a known success nor a known failure.
    Unknown(&'a Column),
    Unstated,
}

#[derive(Default)]
pub struct Outcomes<'a> {
    columns: Vec<(&'a Column, Kind)>,
}

fn is_yes(cell: &str) -> bool {
    regex!("(?i)^(true|1|yes|y|t|ok|success(ful)?|succeeded|pass(ed)?|done|completed|wahr)$").is_match(cell)
}

fn is_no(cell: &str) -> bool {
    is_among(cell, &["false", "0", "no", "n", "f", "falsch"])
}

/// Of `503`, `503.0` or `503 Service Unavailable`.
fn code(cell: &str) -> Option<f64> {
    cells::any_value(cell.split(' ').next()?).map(|value| value.number)
}

fn kind(table: &Table, column: &Column) -> Option<Kind> {
    let is_http = column.examples().filter_map(code).any(|code| (100.0..600.0).contains(&code))
        || (table.is_log() && column.name.text == log::STATUS && table.named(log::REQUEST).is_some());
    let names = [column.name.without("is has was http data tags"), column.name.innermost()];
    let kind = names.iter().find_map(|name| match name.key().as_str() {
        "rc" | "returncode" if column.cells().any(|cell| cell == "200") => Some(Kind::Http),
        "exit" | "exitcode" | "exitstatus" | "returncode" | "rc" | "errno" | "grpcstatus" | "grpccode" => {
            Some(Kind::Exit)
        }
        "success" | "successful" | "succeeded" | "ok" | "passed" | "expectedresponse" => Some(Kind::Success),
        "error" | "errors" | "err" | "errormessage" | "errormsg" | "errorcode" | "errortype" | "exception"
        | "failed" | "fail" | "failure" | "failuremessage" | "timedout" => Some(Kind::Error),
        "timeout" if column.cells().all(|cell| is_yes(cell) || is_no(cell)) => Some(Kind::Error),
        "code" | "respcode" => is_http.then_some(Kind::Http),
        "cachestatus" | "upstreamcachestatus" => None,
        key => regex!("^(responsecode|result|outcome)$|status(code)?$").is_match(key).then_some(if is_http {
            Kind::Http
        } else {
            Kind::Status
        }),
    });
    // An empty column of errors says that there were none. Any other says nothing.
    kind.filter(|&kind| kind == Kind::Error || !column.sample.is_empty())
}

impl<'a> Outcomes<'a> {
    pub fn of(table: &'a Table, times: &Column) -> Self {
        let others = table.all(|column| column.index != times.index).into_iter();
        let mut columns: Vec<_> = others.filter_map(|column| Some((column, kind(table, column)?))).collect();
        // A proxy may have tried again, and what it answered in the end is what counts.
        let is_upstream = |column: &Column| column.name.key().starts_with("upstream");
        if columns.iter().any(|&(column, kind)| kind == Kind::Http && !is_upstream(column)) {
            columns.retain(|(column, _)| !is_upstream(column));
        }
        // A code says more than a flag.
        columns.sort_by_key(|(_, kind)| (*kind == Kind::Success, *kind == Kind::Error));
        Self { columns }
    }

    pub fn columns(&self) -> Vec<&'a Column> {
        self.columns.iter().map(|(column, _)| *column).collect()
    }

    pub fn read(&self, row: &Row) -> Outcome<'a> {
        let mut outcome = Outcome::Unstated;
        for &(column, kind) in &self.columns {
            let cell = column.of(row);
            let has_failed = match (kind, code(cell)) {
                (Kind::Error, _) if is_blank(cell) => false,
                _ if is_blank(cell) => continue,
                // Load generators write 0 where no response came.
                (Kind::Http, Some(code)) => !(100.0..400.0).contains(&code),
                (Kind::Exit | Kind::Error, Some(code)) => code != 0.0,
                (Kind::Success, Some(code)) => code == 0.0,
                (Kind::Http | Kind::Exit, None) => !is_yes(cell),
                (Kind::Status, Some(_)) => false,
                (Kind::Success | Kind::Status, None) => is_no(cell) || tells_of_failure(cell),
                (Kind::Error, None) => !is_no(cell) && !is_among(cell, &["ok", "success", "no error"]),
            };
            outcome = match (kind, outcome) {
                _ if has_failed => return Outcome::Failed(clip(&format!("{} {cell}", column.name.text), 80)),
                (Kind::Http | Kind::Exit, _) => Outcome::Answered,
                (_, earlier @ (Outcome::Answered | Outcome::Unknown(_))) => earlier,
                (Kind::Status, _) if cell == "1" => Outcome::Unknown(column),
                (Kind::Status | Kind::Success, _) if !is_yes(cell) => Outcome::Unknown(column),
                _ => Outcome::Succeeded,
            };
        }
        outcome
    }

    /// Whether there are none, or only errors beside an unread column that looks like HTTP statuses with failures.
    pub fn may_miss_some(&self, table: &Table) -> bool {
        let looks_like_statuses = |Column { numbers, .. }: &Column| {
            numbers.iter().any(|&code| code >= 400.0)
                && numbers.iter().all(|code| matches!(*code as u32, 200..=206 | 301..=308 | 400..=429 | 499..=504))
        };
        self.columns.iter().all(|(_, kind)| *kind == Kind::Error)
            && (self.columns.is_empty() || table.find(looks_like_statuses).is_some())
    }
}
