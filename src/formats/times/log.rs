//! Access logs and lines of `key=value` as rows. A field without a name has the number that `awk` gives it.

use std::ops::Range;

use regex::{Regex, regex};

use super::cells::{self, TimeUnit};
use super::dates;
use super::names::Name;
use super::reading::{Hints, Reading};
use super::rows::{Layout, MOST_COLUMNS, Rows, Visit};
use super::source::Source;

pub const REQUEST: &str = "request";
pub const STATUS: &str = "status";
/// Names that no `key=value` can have, by which the writer is known.
pub const HAPROXY_TOTAL: &str = "Ta (total time)";
pub const ENVOY_TOTAL: &str = "%DURATION%";

struct Field<'a> {
    /// Its key, or the name that its place gives it.
    name: Option<&'a str>,
    text: &'a str,
    place: Range<usize>,
}

fn key_of(text: &str, mark: char) -> Option<&str> {
    let end = text.find(|c: char| !c.is_alphanumeric() && !"_.-".contains(c))?;
    (text[end..].starts_with(mark) && text.starts_with(|c: char| c.is_alphabetic() || c == '_')).then(|| &text[..end])
}

fn bare(text: &str) -> &str {
    text.trim_end_matches([',', ';', '|']).trim_matches(['"', '[', ']'])
}

fn split(line: &str) -> Vec<Field<'_>> {
    // LTSV has `key:value` between tabs.
    let labelled =
        |part| key_of(part, ':').map(|key| Field { name: Some(key), text: bare(&part[key.len() + 1..]), place: 0..0 });
    let pairs: Option<Vec<_>> = line.split('\t').take(MOST_COLUMNS).map(labelled).collect();
    if let Some(fields) = pairs.filter(|fields| fields.len() > 1) {
        return fields;
    }
    // A field may have spaces within quotes or brackets, or between nginx's values for each server: `0.1, 0.2 : 0.3`.
    let field = regex!(
        r#"(?x) [^\s="]+ = "(?:[^"\\]|\\.)*" [,;|]?
        | (?:[^\s="]+ =)? (?: "(?:[^"\\]|\\.)*" | \[[^\]]*\]
            | [0-9.:]+ (?: (?:,|\ :) \ [0-9.][0-9.:]* )+
        ) \S*
        | \S+"#
    );
    let (mut fields, mut end) = (Vec::<Field>::new(), 0);
    while let Some(found) = field.find_at(line, end).filter(|_| fields.len() < MOST_COLUMNS) {
        let name = key_of(found.as_str(), '=');
        let mut value = &found.as_str()[name.map_or(0, |key| key.len() + 1)..];
        if name.is_some() && !value.starts_with(['"', '[']) {
            // The next pair may follow a comma, and no space.
            let mut marks = value.match_indices([',', ';', '|']).map(|(at, _)| at + 1);
            value = &value[..marks.find(|&at| key_of(&value[at..], '=').is_some()).unwrap_or(value.len())];
        }
        end = found.start() + name.map_or(0, |key| key.len() + 1) + value.len();
        match fields.last_mut() {
            Some(last)
                if name.is_none()
                    && line[last.place.clone()].ends_with(last.text)
                    && TimeUnit::follows(last.text, value.trim_end_matches(',')) =>
            {
                last.text = bare(&line[last.place.end - last.text.len()..end]);
                last.place.end = end;
            }
            _ => fields.push(Field { name, text: bare(value), place: found.start()..end }),
        }
    }
    fields
}

/// With the names that the line's layout gives them.
fn fields(line: &str) -> Vec<Field<'_>> {
    let layouts: [(&Regex, &[&str]); 4] = [
        // HAProxy's `backend/server`, and the five timers of a request or the three of a connection.
        (regex!(r#"^[^"]*/[^\s"]+ (?:[-+]?[0-9]+/){4}([-+]?[0-9]+) (-?[0-9]+)(?: |$)"#), &[HAPROXY_TOTAL, STATUS]),
        (regex!(r#"^[^"]*/[^\s"]+ (?:[-+]?[0-9]+/){2}([-+]?[0-9]+) \+?[0-9]+(?: |$)"#), &[HAPROXY_TOTAL]),
        // Bytes in, bytes out, the duration and the upstream's time stand between its flags and a quoted header.
        (
            regex!(r#"^\[\S*Z\] "([^"]*)" ([0-9]{1,3}) .+? [0-9]+ [0-9]+ ([0-9]+) (?:[0-9]+|-) ""#),
            &[REQUEST, STATUS, ENVOY_TOTAL],
        ),
        // A request that the server could not parse is known by the date before it and the status after.
        (
            regex!(r#"(?: HTTP/[^"]*"|\]\s+"((?:[^"\\]|\\.)*)")\s+(0|[1-5][0-9][0-9])(?:\s+([0-9]+))?(?:\s|$)"#),
            &[REQUEST, STATUS, "bytes"],
        ),
    ];
    let mut fields = split(line);
    let known = layouts.iter().find_map(|(layout, names)| Some((layout.captures(line)?, *names)));
    for (group, &name) in known.iter().flat_map(|(groups, names)| groups.iter().skip(1).zip(*names)) {
        let Some(group) = group else { continue };
        // A closing quote may follow it, but no more of the field.
        let ends = |field: &&mut Field| (group.end()..=group.end() + 1).contains(&field.place.end);
        if let Some(field) = fields.iter_mut().find(ends).filter(|field| field.name.is_none()) {
            (field.name, field.text) = (Some(name), group.as_str());
        }
    }
    let is_request = |field: &&mut Field| {
        field.name.is_none() && line[field.place.clone()].starts_with('"') && field.text.contains(" HTTP/")
    };
    if fields.iter().all(|field| field.name != Some(REQUEST)) {
        fields.iter_mut().find(is_request).into_iter().for_each(|field| field.name = Some(REQUEST));
    }
    fields
}

pub fn recognises(head: &str, hints: &Hints) -> bool {
    let lines = Vec::from_iter(head.lines().filter(|line| !line.trim().is_empty() && !line.starts_with('#')).take(200));
    let is_telling = |field: &&Field| {
        let is_known = |name| matches!(name, REQUEST | HAPROXY_TOTAL) || hints.column.as_deref() == Some(name);
        field.name.is_some_and(|name| is_known(name) || Name::new(name).may_be_times())
            || cells::any_value(field.text).is_some_and(|value| value.unit.is_some())
    };
    let is_entry = |line: &&&str| {
        let fields = fields(line);
        let named = Vec::from_iter(fields.iter().filter(|field| field.name.is_some()));
        2 * named.len() >= fields.len() || named.iter().any(is_telling)
    };
    // A table may have such text in a cell.
    let is_header = |line: &&str| {
        let marks = [',', ';', '\t', '|'];
        !line.contains(['=', '[', '/'])
            && line.contains(marks)
            && line.split(marks).map(Name::new).any(|it| it.is_whole_time() && it.may_be_times())
    };
    let entries = lines.iter().filter(is_entry).count();
    (2 * entries > lines.len() || entries >= 10) && !lines.first().is_some_and(is_header)
}

pub fn scan(source: &Source, visit: Visit) -> Reading<Rows> {
    let (mut rows, mut fewest_fields) = (Rows::new(Layout::Log, Vec::new()), None);
    // They are from the first line that has each, as a user agent's spaces shift awk's numbers.
    let (mut numbers, mut last_number) = (Vec::new(), 0);
    source.each_line(|line, number| {
        let fields = fields(line);
        if source.unfinished_line == Some(number) && Some(fields.len()) < fewest_fields {
            rows.is_cut_short = true;
            return Ok(());
        }
        if line.starts_with('#') || fields.iter().all(|field| field.name.is_none()) {
            rows.skip(number);
            return Ok(());
        }
        fewest_fields = Some(fields.len().min(fewest_fields.unwrap_or(usize::MAX)));
        for (at, Field { name, text, place }) in fields.into_iter().enumerate() {
            if at == numbers.len() {
                last_number = 1 + line[..place.start].split_whitespace().count().max(last_number);
                numbers.push(last_number.to_string());
            }
            match name {
                Some(REQUEST) => rows.set(REQUEST, regex!(r"\?| HTTP/").split(text).next().unwrap_or(text)),
                Some(name) => rows.set(name, if text.is_empty() { "-" } else { text }),
                None if text.len() > 15 && dates::date_ns(text).is_some() => rows.set("timestamp", text),
                None => rows.set(&numbers[at], text),
            }
        }
        visit(rows.finish_row(number))
    })?;
    Ok(rows)
}
