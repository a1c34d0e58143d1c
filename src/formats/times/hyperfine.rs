//! hyperfine's `--export-json`: a series for each command.

use serde::Deserialize;

use super::cells::TimeUnit;
use super::reading::{Hints, Parsed, Reading, listed};
use crate::model::items::Item;
use crate::model::times::{Series, Texts, Times};

#[derive(Deserialize)]
struct Export {
    results: Vec<Benchmark>,
}

#[derive(Deserialize)]
struct Benchmark {
    command: String,
    times: Vec<f64>,
    /// `None` for a run that a signal ended.
    #[serde(default)]
    exit_codes: Vec<Option<i64>>,
}

pub fn recognises(text: &str) -> bool {
    let head = text.chars().take(4000).filter(|c| !c.is_whitespace()).collect::<String>();
    head.starts_with("{\"results\":[{") && head.contains("\"command\":") && head.contains("\"mean\":")
}

pub fn parse(text: &str, hints: &Hints) -> Reading<Parsed> {
    let Export { mut results } = serde_json::from_str(text)
        .map_err(|error| format!("it is not a whole export of hyperfine: {error}. Run it again with --export-json."))?;
    if hints.unit.is_some_and(|unit| unit != TimeUnit::S) {
        return Err("hyperfine's JSON is always in seconds. Leave out `unit`.".into());
    }
    if results.iter().flat_map(|result| &result.times).any(|time| !(0.0..1e9).contains(time)) {
        return Err("it holds a time that no run can take. Run hyperfine again.".into());
    }
    if let Some(asked) = hints.column.as_deref().filter(|asked| *asked != "times") {
        let by_number = || asked.parse::<usize>().ok()?.checked_sub(1).filter(|&index| index < results.len());
        let index = results.iter().position(|result| result.command == asked).or_else(by_number).ok_or_else(|| {
            let commands = listed(results.iter().map(|result| &result.command));
            format!("`column` must be one of its commands, or the number of one: {commands}.")
        })?;
        results[..=index].rotate_right(1);
    }
    let mut texts = Texts::default();
    let records_failures = results.iter().all(|result| !result.exit_codes.is_empty());
    let to_series = |result: Benchmark| {
        let item = |(index, seconds): (usize, &f64)| Item {
            ns: Some(seconds * 1e9),
            row: Some(index as u32 + 1),
            failure: match result.exit_codes.get(index) {
                None | Some(Some(0)) => None,
                Some(Some(code)) => Some(texts.id(&format!("exit {code}"))),
                Some(None) => Some(texts.id("killed by a signal")),
            },
            ..Item::default()
        };
        Series { items: result.times.iter().enumerate().map(item).collect(), name: result.command, span_ns: None }
    };
    let series = results.into_iter().map(to_series).collect();
    let (noun, read_as) = ("runs".into(), "hyperfine's JSON: wall time of each run, failures from exit codes".into());
    let times = Times { noun, read_as, series, texts: texts.finish(), records_failures, ..Times::default() };
    Ok(Parsed { times, warnings: Vec::new() })
}
