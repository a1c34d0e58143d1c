//! CSV and its relatives, and one number a line, as rows.

use std::collections::{BTreeMap, HashSet};
use std::io::Read;

use csv::{ReaderBuilder, StringRecord};
use regex::{Regex, regex};

use super::cells::{TimeUnit, is_among, is_value, tells_of_failure};
use super::dates::is_date;
use super::names::Name;
use super::reading::{Hints, Reading, listed};
use super::rows::{Layout, Row, Rows, Scan, Visit};
use super::source::Source;
use super::summaries;

const NO_DELIMITER: u8 = 0;
const MOST_FOOTERS: usize = 200;
/// They tell the delimiter, the header and the width.
const FIRST_ROWS: usize = 200;

pub fn scanner<'a>(source: &'a Source, hints: &Hints) -> Reading<Scan<'a>> {
    let delimiter = delimiter(source.first_lines(), hints)?;
    let first = first_rows(source.first_lines(), delimiter);
    let (above, mut items) = first.split_at(find_header(&first, hints).map_or(0, |index| index + 1));
    let (titles, mut start) = (above.last().map(|row| row.cells.clone()), above.last().map_or(0, |row| row.number));
    let mut header: Vec<String> = match &titles {
        Some(titles) => {
            // A mark of comment that stands apart is no column.
            let is_mark = delimiter == b' ' && matches!(titles.get(0), Some("#" | "#Fields:"));
            let marks = usize::from(is_mark && titles.len() > usual_width(items).0);
            titles.iter().skip(marks).map(|name| name.trim().trim_start_matches("# ").into()).collect()
        }
        None => implied_header(items),
    };
    if let Some((units, rest)) = items.split_first().filter(|(row, _)| holds_units(row)) {
        let named = header.iter_mut().zip(&units.cells).filter(|(_, unit)| TimeUnit::named(unit).is_some());
        named.for_each(|(name, unit)| *name += &format!(" {}", unit.trim()));
        (start, items) = (units.number, rest);
    }
    let (width, usual_width) = (header.len(), usual_width(items).0);
    let mut before = Rows::new(if delimiter == b';' { Layout::Semicolons } else { Layout::Delimited }, header);
    above.iter().rev().skip(1).for_each(|row| before.skip(row.number));
    Ok(Box::new(move |visit| {
        let mut emit = |row: &Row| {
            if row.cells.iter().skip(width).all(|cell| cell.trim().is_empty()) {
                return visit(row);
            }
            let (line, cells) = (row.number, row.cells.len());
            Err(format!(
                "line {line} has {cells} cells where {width} were expected, so its columns are ambiguous. Quote any \
                 cell that holds the separator, such as a number with a decimal comma."
            ))
        };
        // Rows that are footers if no item follows. An operation called `count` or `max` comes up more than once.
        let (mut held, mut names, mut has_items, mut rows) = (Vec::new(), HashSet::new(), false, before.clone());
        each_row(source, delimiter, &mut |row| {
            // Files that were joined repeat the header.
            if row.number <= start || titles.as_ref() == Some(&row.cells) {
            } else if row.cells[0].trim_start().starts_with('#') && (row.cells.len() != width || !has_value(row)) {
                rows.skip(row.number);
            } else if is_footer(row, width)
                && held.len() < MOST_FOOTERS
                && (names.len() > 10 * MOST_FOOTERS || names.insert(row.filled().next().map(str::to_owned)))
            {
                held.push(row.clone());
            } else if source.unfinished_line == Some(row.number) && row.cells.len() < usual_width {
                rows.is_cut_short = true;
            } else {
                has_items = true;
                held.drain(..).try_for_each(|row| emit(&row))?;
                emit(row)?;
            }
            Ok(())
        })?;
        match has_items {
            true => held.iter().for_each(|footer| rows.skip(footer.number)),
            false => held.iter().try_for_each(emit)?,
        }
        Ok(rows)
    }))
}

fn has_value(row: &Row) -> bool {
    row.filled().any(is_value)
}

fn holds_units(row: &Row) -> bool {
    !has_value(row) && row.filled().any(|cell| TimeUnit::named(cell).is_some())
}

fn is_footer(row: &Row, width: usize) -> bool {
    let first = row.filled().next().unwrap_or_default();
    let is_note = || row.filled().count() == 1 && !has_value(row) && !tells_of_failure(first);
    let is_wordy = !first.starts_with(|c: char| c.is_ascii_digit());
    ((is_wordy || first.ends_with("th")) && summaries::is_statistic(first))
        || ((width > 1 || is_wordy) && first.contains(' ') && is_note())
}

/// The rows that hold anything.
fn each_row(source: &Source, delimiter: u8, visit: Visit) -> Reading<()> {
    if delimiter == b' ' {
        return source.each_line(|line, number| visit(&Row { number, cells: words(line) }));
    }
    let input = source.open()?.chain(&b"\n"[..]);
    let mut reader = ReaderBuilder::new().has_headers(false).flexible(true).delimiter(delimiter).from_reader(input);
    let mut row = Row::default();
    while reader.read_record(&mut row.cells).map_err(|error| format!("after line {}, {error}", row.number))? {
        source.end_row();
        let text = row.cells.as_slice();
        // The reader's own number for a record is that of any empty lines before it.
        let inner_ends = memchr::memchr_iter(b'\n', text.as_bytes()).count() as u64;
        let is_open = reader.position().byte() > source.length && text.ends_with('\n');
        row.number = (reader.position().line() - inner_ends).saturating_sub((!is_open).into()) as u32;
        if is_open && inner_ends > 2 {
            return Err(format!("line {} opens a quote that never closes. Close or remove it.", row.number));
        }
        if text.contains(char::is_alphanumeric) {
            visit(&row)?;
        }
    }
    Ok(())
}

fn first_rows(head: &str, delimiter: u8) -> Vec<Row> {
    let mut rows = Vec::new();
    // A fault shows again when all rows are read.
    _ = each_row(&Source::of_text(head), delimiter, &mut |row| {
        rows.push(row.clone());
        if rows.len() < FIRST_ROWS { Ok(()) } else { Err(String::new()) }
    });
    rows
}

/// A unit stays with the word before it.
fn words(line: &str) -> StringRecord {
    let mut cells: Vec<String> = Vec::new();
    for word in line.split_whitespace() {
        let is_bracketed_unit = word.starts_with(['(', '[']) && TimeUnit::named(word).is_some();
        match cells.last_mut() {
            Some(last) if is_bracketed_unit || TimeUnit::follows(last, word) => *last += &format!(" {word}"),
            _ => cells.push(word.into()),
        }
    }
    cells.into()
}

/// The commonest number of cells, and how many rows have it.
fn usual_width(rows: &[Row]) -> (usize, usize) {
    let mut widths = BTreeMap::new();
    rows.iter().for_each(|row| *widths.entry(row.cells.len()).or_insert(0) += 1);
    widths.into_iter().max_by_key(|&(width, rows)| (rows, width)).unwrap_or((1, 0))
}

fn delimiter(text: &str, hints: &Hints) -> Reading<u8> {
    let lines: Vec<&str> = text.lines().map(str::trim).filter(|line| !line.is_empty()).take(FIRST_ROWS).collect();
    let numbers: Vec<&str> = lines.iter().copied().filter(|line| is_value(line)).collect();
    let title = lines.iter().take_while(|line| !is_value(line)).last();
    let is_list = 2 * numbers.len() >= lines.len();
    if is_list && !is_two_columns(title, &numbers, hints)? && !lines.iter().any(|line| line.contains(['\t', ';'])) {
        // `1 234` is one number or two.
        let is_pair = |line: &&str| line.split(' ').count() == 2 && words(line).len() == 2;
        return Ok(if title.into_iter().chain(&numbers).all(is_pair) { b' ' } else { NO_DELIMITER });
    }
    let agreeing = |&delimiter: &u8| {
        let (width, rows) = usual_width(&first_rows(text, delimiter));
        (width > 1).then_some((rows, delimiter))
    };
    let best = b",|;\t".iter().filter_map(agreeing).max_by_key(|(rows, _)| *rows);
    Ok(best.or_else(|| agreeing(&b' ').filter(|_| !is_list)).map_or(NO_DELIMITER, |(_, delimiter)| delimiter))
}

/// For lines like `12,5`, which may be one number or two.
fn is_two_columns(title: Option<&&str>, numbers: &[&str], hints: &Hints) -> Reading<bool> {
    let are_two_names = |(first, rest)| TimeUnit::named(rest).is_none() || !Name::new(first).may_be_times();
    match title {
        _ if numbers.is_empty() || !numbers.iter().all(|line| line.contains(',') && !line.starts_with('"')) => {
            Ok(false)
        }
        Some(title) => Ok(title.split_once(',').is_some_and(are_two_names)),
        None if hints.column.is_some() || hints.decimal.is_some() => Ok(hints.decimal.is_none()),
        None => Err(format!(
            "{} is ambiguous: it may be one number or two columns. Give `decimal` (\"comma\", or \"point\" if commas \
             separate thousands), or `column` (\"1\" or \"2\").",
            listed(&numbers[..1])
        )),
    }
}

/// The fullest row of words above the data. A title may hold a number, so one that names times may come after a few.
fn find_header(rows: &[Row], hints: &Hints) -> Option<usize> {
    let width = usual_width(rows).0;
    let is_asked = |cell: &str| hints.column.as_deref().is_some_and(|name| name.trim().eq_ignore_ascii_case(cell));
    let (mut best, mut with_values) = (None::<((bool, bool, usize), i64, usize)>, 0);
    for (index, row) in rows.iter().enumerate().take(FIRST_ROWS / 2) {
        let (was_full, named_times, _) = best.unwrap_or_default().0;
        if has_value(row) {
            with_values += usize::from(row.cells.len() >= width);
            if with_values > if width == 1 || (was_full && named_times) { 0 } else { 5 } {
                break;
            }
            continue;
        }
        let names_times = row.filled().any(|cell| is_asked(cell) || Name::new(cell).may_be_times());
        let is_failure = row.filled().any(tells_of_failure);
        let is_units = named_times && (was_full || width == 1) && holds_units(row);
        let may_be_header =
            if names_times { width > 1 || !is_failure } else { with_values == 0 && (width > 2 || !is_failure) };
        if may_be_header && !is_units {
            let rank = (row.cells.len() >= width && row.filled().count() > 1, names_times, row.filled().count());
            // Of equals, a header comes after a title, and before a first item that has no number.
            let order = if names_times || width == 1 { index as i64 } else { -(index as i64) };
            best = best.max(Some((rank, order, index)));
        }
    }
    best.map(|(.., index)| index)
}

/// JMeter, Vegeta and hey may write none. A column that is not known has its number.
fn implied_header(rows: &[Row]) -> Vec<String> {
    // The patterns are of the cells after the first, with a tab before each.
    let rest = |row: &Row| String::from_iter(row.cells.iter().skip(1).flat_map(|cell| ["\t", cell.trim()]));
    let fits = |first: fn(&str) -> bool, others: &Regex| {
        5 * rows.iter().filter(|row| first(row.cells[0].trim()) && others.is_match(&rest(row))).count() > 4 * rows.len()
    };
    // What JMeter saves between the code and the flag is a setting.
    let jmeter =
        regex!(r"(?i)^\t[0-9]+\t([^\t]*[^\t0-9][^\t]*)?\t(...|Non HTTP[^\t]*)?(\t[^\t]*){0,3}\t(true|false)(\t|$)");
    let vegeta = regex!(r"^\t[0-9]{1,3}(\t[0-9]+){3}(\t[^\t]*){3}\t[0-9]+(\t[^\t]*){0,3}$");
    let hey = regex!(r"^(\t[0-9]+\.[0-9]{4}){5}\t[0-9]{1,3}\t[^\t]*$");
    let (names, success) = if fits(|first| is_date(first, Some(TimeUnit::Ms)) || first.contains(':'), jmeter) {
        let flag = |row: &Row| row.cells.iter().skip(4).position(|cell| is_among(cell.trim(), &["true", "false"]));
        ("timeStamp elapsed label responseCode", rows.iter().find_map(flag).map(|after_code| 4 + after_code))
    } else if fits(|first| is_date(first, Some(TimeUnit::Ns)), vegeta) {
        ("timestamp code latency bytes_out bytes_in error body attack seq method url headers", None)
    } else if fits(|first| first.split_once('.').is_some_and(|(_, fraction)| fraction.len() == 4), hey) {
        ("response-time DNS+dialup DNS Request-write Response-delay Response-read status-code offset", None)
    } else {
        ("", None)
    };
    let name = |column| names.split_whitespace().nth(column).or((success == Some(column)).then_some("success"));
    (0..usual_width(rows).0).map(|column| name(column).map_or((column + 1).to_string(), Into::into)).collect()
}
