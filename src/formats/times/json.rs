//! JSON Lines and JSON arrays as rows. A nested member becomes a column named `outer.inner`.

use std::fmt;

use regex::regex;
use serde::de::{self, DeserializeSeed, IgnoredAny, MapAccess, SeqAccess, Visitor};
use serde_json::{Deserializer, Value};

use super::names::Name;
use super::reading::{Hints, Reading, listed};
use super::rows::{Layout, Row, Rows, Scan, Visit};
use super::source::Source;
use super::{cells, summaries};

pub fn recognises(text: &str) -> bool {
    // A line of a log may start with a time in brackets.
    let is_list = regex!(r#"^\s*\[\s*[-0-9{\[\]"n]"#).is_match(text) && !regex!(r#"^[^{",\n]*\] "#).is_match(text);
    is_list || text.lines().take(20).any(|line| line.trim_start().starts_with('{'))
}

/// The first items of a text that may end anywhere, one a line.
pub fn first_items(head: &str) -> String {
    let items = Deserializer::from_str(head.trim_start().trim_start_matches('[')).into_iter::<Value>();
    items.map_while(Result::ok).take(20).filter(Value::is_object).map(|item| format!("{item}\n")).collect()
}

pub fn scanner<'a>(source: &'a Source, hints: &Hints) -> Reading<Scan<'a>> {
    // Each with whether `column` asks for it. The document's own list has no name.
    let mut lists: Vec<(String, bool)> = Vec::new();
    let walked = each_element(source, &mut |name, value| {
        let is_asked = hints.column.as_ref().is_some_and(|asked| asked == name || value.get(asked).is_some());
        let is_item = lists.len() < 1000 && (name.is_empty() || value.as_str().is_none_or(cells::is_value));
        match lists.last_mut() {
            Some((last, was_asked)) if last == name => *was_asked |= is_asked,
            _ => lists.extend(is_item.then(|| (name.into(), is_asked))),
        }
        Ok(())
    });
    if let Err(why) = walked {
        return Ok(Box::new(move |visit| scan_lines(source, &why, visit)));
    }
    lists.iter().try_for_each(|(name, _)| summaries::refuse_list(&Name::new(name)))?;
    if lists.iter().any(|(_, is_asked)| *is_asked) {
        lists.retain(|(_, is_asked)| *is_asked);
    }
    if lists.len() > 1 {
        let names = listed(lists.iter().map(|(name, _)| name));
        return Err(format!("it holds several lists: {names}. Give `column` with the one that has the times."));
    }
    Ok(Box::new(move |visit| {
        let (mut rows, mut number) = (Rows::new(Layout::JsonList, Vec::new()), 0);
        let mut add = |list: &str, value: &Value| {
            number += 1;
            visit(row(&mut rows, list, number, value))
        };
        match lists.first() {
            Some((list, _)) => {
                each_element(source, &mut |name, value| if name == list { add(list, value) } else { Ok(()) })?
            }
            None if source.head.trim_start().starts_with('[') => {}
            None => add("", &serde_json::from_reader(source.open()?).map_err(|error| error.to_string())?)?,
        }
        Ok(rows)
    }))
}

fn scan_lines(source: &Source, why_no_document: &str, visit: Visit) -> Reading<Rows> {
    let neither = || format!("it is neither valid JSON nor one JSON object a line: {why_no_document}. Save it again.");
    let (mut rows, mut has_rows, mut damaged) = (Rows::new(Layout::JsonLines, Vec::new()), false, None);
    source.each_line(|line, number| {
        damaged.take().map_or(Ok(()), Err)?;
        match serde_json::from_str::<Value>(line.trim_end_matches(',')) {
            Ok(value) if value.is_object() => {
                has_rows = true;
                visit(row(&mut rows, "", number, &value))?;
            }
            Err(error) if line.starts_with('{') && has_rows => {
                let problem =
                    format!("line {number} is not valid JSON, at column {}. Mend or remove it.", error.column());
                // Only the last line can have been cut short.
                damaged = Some(if error.is_eof() { problem } else { return Err(problem) });
            }
            Err(_) if line.starts_with('{') || line.starts_with("[{") || line == "[" => return Err(neither()),
            _ => rows.skip(number),
        }
        Ok(())
    })?;
    rows.is_cut_short = damaged.is_some();
    has_rows.then_some(rows).ok_or_else(neither)
}

/// A value that is in no object takes the name of its list.
fn row<'a>(rows: &'a mut Rows, list: &str, number: u32, value: &Value) -> &'a Row {
    match value {
        Value::Object(members) => members.iter().for_each(|(name, member)| flatten(rows, name, member)),
        Value::Array(cells) => cells.iter().zip(1..).for_each(|(cell, at)| flatten(rows, &format!("{at}"), cell)),
        _ => flatten(rows, if list.is_empty() { "1" } else { list }, value),
    }
    rows.finish_row(number)
}

fn flatten(rows: &mut Rows, name: &str, value: &Value) {
    match value {
        Value::Object(members) => members.iter().for_each(|(key, it)| flatten(rows, &format!("{name}.{key}"), it)),
        Value::Array(list) if list.is_empty() => {}
        Value::String(text) => rows.set(name, text),
        other => rows.set(name, &other.to_string()),
    }
}

type VisitElement<'a> = &'a mut dyn FnMut(&str, &Value) -> Reading<()>;

/// Streams the document's own list, or each list that is a member of it, with that member's name.
fn each_element(source: &Source, visit: VisitElement) -> Reading<()> {
    let (mut document, mut problem) = (Deserializer::from_reader(source.open()?), None);
    let mut visit = |name: &str, value: &Value| {
        source.end_row();
        visit(name, value).inspect_err(|found| problem = Some(found.clone()))
    };
    let walked = Walk { member: None, visit: &mut visit }.deserialize(&mut document).and_then(|()| document.end());
    walked.map_err(|error| problem.unwrap_or_else(|| error.to_string()))
}

struct Walk<'a> {
    member: Option<&'a str>,
    visit: VisitElement<'a>,
}

impl<'de> DeserializeSeed<'de> for Walk<'_> {
    type Value = ();

    fn deserialize<D: de::Deserializer<'de>>(self, deserializer: D) -> Result<(), D::Error> {
        deserializer.deserialize_any(self)
    }
}

macro_rules! ignore {
    ($($method:ident($($kind:ty)?)),*) => {
        $(fn $method<E>(self $(, _: $kind)?) -> Result<(), E> { Ok(()) })*
    };
}

impl<'de> Visitor<'de> for Walk<'_> {
    type Value = ();

    ignore!(visit_unit(), visit_bool(bool), visit_i64(i64), visit_u64(u64), visit_f64(f64), visit_str(&str));

    fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("JSON")
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut list: A) -> Result<(), A::Error> {
        while let Some(value) = list.next_element()? {
            (self.visit)(self.member.unwrap_or_default(), &value).map_err(de::Error::custom)?;
        }
        Ok(())
    }

    fn visit_map<A: MapAccess<'de>>(self, mut members: A) -> Result<(), A::Error> {
        if self.member.is_some() {
            return IgnoredAny.visit_map(members).map(drop);
        }
        while let Some(name) = members.next_key::<String>()? {
            members.next_value_seed(Walk { member: Some(&name), visit: &mut *self.visit })?;
        }
        Ok(())
    }
}
