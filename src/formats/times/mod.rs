//! Files of request, frame or run times. What a file leaves open is asked for, never guessed.

mod cells;
mod columns;
mod dates;
mod delimited;
mod hyperfine;
mod items;
mod jmeter;
mod json;
mod log;
mod names;
mod outcomes;
pub mod reading;
mod rows;
pub mod schedstat;
mod source;
mod summaries;
mod table;
#[cfg(test)]
mod tests;
mod timestamps;

use std::path::Path;

use regex::regex;

use super::text;
use crate::error::{Error, Result};
use reading::{Hints, Parsed, Reading};
use rows::{Layout, Scan};
use source::Source;
use table::Table;

pub use cells::{Decimal, TimeUnit};

/// For the forms that are read whole: Tracy's, hyperfine's and our poller's.
const LARGEST_TEXT: u64 = 256 << 20;

pub fn recognises(head: &str) -> bool {
    let whole_lines = || head.rfind('\n').map_or(head, |end| &head[..=end]).to_owned();
    let source = Source::of_text(&if json::recognises(head) { json::first_items(head) } else { whole_lines() });
    let survey = || Table::survey(&scanner(&source, &Hints::default())?);
    head.starts_with(schedstat::HEADER)
        || hyperfine::recognises(head)
        || jmeter::recognises(head)
        || regex!(r"^\s*\[\s*-?[0-9][-+0-9.eE]*\s*[,\]]").is_match(head)
        || survey().is_ok_and(|table| columns::suggest_times(&table))
}

pub fn read(path: &Path, hints: &Hints) -> Result<Parsed> {
    let source = Source::of_file(path)?;
    let parsed = match &source.head {
        head if head.starts_with(schedstat::HEADER) => Ok(schedstat::parse(&read_text(path)?)),
        head if hyperfine::recognises(head) => hyperfine::parse(&read_text(path)?, hints),
        _ => read_rows(&source, hints),
    };
    parsed.map_err(|problem| {
        let is_utf8 = !source.first_lines().contains('\u{fffd}');
        let remedy = if is_utf8 { "" } else { " Some of its bytes are not UTF-8, so first save it as that." };
        Error::format(path, problem + remedy)
    })
}

pub fn read_text(path: &Path) -> Result<String> {
    let too_large =
        || Error::format(path, "it holds over 256 MiB of text. Keep only the rows and columns that matter.");
    Some(text::start(path, LARGEST_TEXT)?).filter(|text| (text.len() as u64) < LARGEST_TEXT).ok_or_else(too_large)
}

fn scanner<'a>(source: &'a Source, hints: &Hints) -> Reading<Scan<'a>> {
    match source.first_lines() {
        _ if jmeter::recognises(&source.head) => Ok(Box::new(|visit| jmeter::scan(source, visit))),
        head if json::recognises(head) => json::scanner(source, hints),
        head if log::recognises(head, hints) => Ok(Box::new(|visit| log::scan(source, visit))),
        _ => delimited::scanner(source, hints),
    }
}

/// One pass finds what the columns are, and another reads them.
fn read_rows(source: &Source, hints: &Hints) -> Reading<Parsed> {
    if source.head.trim().is_empty() && source.head.len() as u64 >= source.length {
        return Ok(Parsed::default());
    }
    summaries::refuse_report(&source.head)?;
    let scan = scanner(source, hints)?;
    let mut table = Table::survey(&scan)?;
    table.rows.is_cut_short |= source.is_cut_short;
    let is_for_times = table.rows.layout == Layout::JsonList || table.find(|it| it.name.may_be_times()).is_some();
    if table.length == 0 && is_for_times { Ok(Parsed::default()) } else { items::of(&table, &scan, hints) }
}
