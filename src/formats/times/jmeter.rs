//! JMeter's XML as the rows of its CSV. A sample within another, such as a redirect, is a part of it and no row.

use super::reading::Reading;
use super::rows::{Layout, Rows, Visit};
use super::source::Source;
use crate::formats::xml;

const DIALECT: xml::Dialect = xml::Dialect { roots: &["testResults"], is_sloppy: true };
const COLUMNS: [(&str, &str); 8] = [
    ("ts", "timeStamp"),
    ("t", "elapsed"),
    ("lb", "label"),
    ("rc", "responseCode"),
    ("tn", "threadName"),
    ("s", "success"),
    ("lt", "Latency"),
    ("ct", "Connect"),
];

pub fn recognises(head: &str) -> bool {
    head.trim_start().starts_with('<') && head.contains("<testResults")
}

pub fn scan(source: &Source, visit: Visit) -> Reading<Rows> {
    let (mut rows, mut outcome, mut number) = (Rows::new(Layout::JsonLines, Vec::new()), Ok(()), 0);
    rows.is_cut_short = true;
    xml::read::<()>(source.open()?, &DIALECT, |element, is_outermost| {
        source.end_row();
        rows.is_cut_short &= element.name != xml::END;
        if is_outermost && element.get("t").is_some() && outcome.is_ok() {
            COLUMNS
                .iter()
                .filter_map(|(key, name)| Some((name, element.get(key)?)))
                .for_each(|it| rows.set(it.0, it.1));
            number += 1;
            outcome = visit(rows.finish_row(number));
        }
        None
    });
    outcome.map(|()| rows)
}
