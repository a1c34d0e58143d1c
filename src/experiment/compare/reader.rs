//! The figures that a program or a harness prints.

use std::collections::HashSet;

use itertools::Itertools;
use regex::Regex;

use crate::analysis::statistics::median;
use crate::error::{Error, Result};
use crate::experiment::trials::{stdout_of, trial_folder};
use crate::formats::benchmarks::{Harness, Row, seconds_in, without_colours};
use crate::model::units::clip;
use crate::process::machine;
use crate::process::plan::Plan;
use crate::spec::timing::{Compare, Metric};

#[derive(Clone)]
pub enum Reader {
    Pattern(Regex),
    Harness(Harness),
}

impl Reader {
    /// The one that the call asks for.
    pub fn asked(task: &Compare) -> Result<Option<Self>> {
        let Some(pattern) = &task.pattern else {
            let problem = "it is for a figure that `pattern` finds. Give that too.";
            return if task.higher_is_better { Err(Error::argument("higher_is_better", problem)) } else { Ok(None) };
        };
        if task.metric.is_some_and(|metric| metric != Metric::Reported) {
            return Err(Error::argument("pattern", "it is for the metric `reported`. Leave one of the two out."));
        }
        match Regex::new(&format!("(?m){pattern}")) {
            Ok(regex) if regex.captures_len() > 1 => Ok(Some(Self::Pattern(regex))),
            Ok(_) => Err(Error::argument("pattern", r"it needs a group around the figure, like `took ([0-9.]+)`.")),
            Err(error) => Err(Error::argument(
                "pattern",
                format!("it is no regular expression. {}", clip(&error.to_string(), 300)),
            )),
        }
    }

    /// The rest of the text.
    pub fn without_figures(&self, text: &str) -> String {
        match self {
            Self::Pattern(regex) => {
                let original = without_colours(text).into_owned();
                let mut text = original.clone();
                let figures: Vec<_> = regex.captures_iter(&text).filter_map(|it| Some(it.get(1)?.range())).collect();
                for figure in figures.into_iter().rev() {
                    let rest = text[figure.end..].trim_start_matches(' ');
                    let unit = rest.split(|c: char| !c.is_alphabetic()).next().filter(|it| seconds_in(it).is_some());
                    let end = unit.map_or(figure.end, |unit| text.len() - rest.len() + unit.len());
                    text.replace_range(figure.start..end, "");
                }
                // A line that only named the figure is no answer.
                let whole: HashSet<&str> = original.split_inclusive('\n').collect();
                let is_label = |line: &str| !line.contains(|c: char| c.is_ascii_digit()) && !whole.contains(line);
                text.split_inclusive('\n').filter(|line| !is_label(line)).collect()
            }
            Self::Harness(_) => String::new(),
        }
    }

    /// Of the plan's last run, one for each name.
    pub fn read(&self, plan: &Plan) -> Vec<Row> {
        match self {
            Self::Pattern(regex) => {
                let printed = |name| machine::text(trial_folder(plan).join(name));
                let found =
                    ["stdout.txt", "stderr.txt"].iter().find_map(|it| figure(regex, &without_colours(&printed(it))));
                Vec::from_iter(found.map(|figure| (String::new(), figure)))
            }
            Self::Harness(harness) => {
                let rows = harness.rows(&stdout_of(plan));
                let of = |name: &String| rows.iter().filter(|row| row.0 == *name).map(|row| row.1).collect::<Vec<_>>();
                rows.iter().map(|row| &row.0).unique().map(|name| (name.clone(), median(&of(name)))).collect()
            }
        }
    }
}

/// A time is given in seconds, as one side may print `1.2 s` and the other `900 ms`.
fn figure(regex: &Regex, text: &str) -> Option<f64> {
    let group = regex.captures_iter(text).last()?.get(1)?;
    let matched = group.as_str().trim_end_matches(|c: char| !c.is_ascii_digit());
    let number: f64 = matched.trim().replace([',', '_'], "").parse().ok()?;
    let rest = text[group.start() + matched.len()..].trim_start_matches(' ');
    let unit = rest.split(|c: char| !c.is_alphabetic()).next().and_then(seconds_in);
    Some(number * unit.unwrap_or(1.0)).filter(|figure| figure.is_finite() && *figure > 0.0)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_last_figure_counts_in_its_unit() {
        for (pattern, text, expected) in [
            (r"took ([\d.]+)", "took 9 s\ntook 1.5 s", Some(1.5)),
            (r"took ([\d.]+)", "took 500ms.", Some(0.5)),
            (r"took (\S+)", "took 250ms", Some(0.25)),
            (r"([\d,]+) requests", "12,500 requests/s", Some(12500.0)),
            (r"score (\S+)", "score 0", None),
            (r"score (\S+)", "score high", None),
        ] {
            assert_eq!(figure(&Regex::new(pattern).unwrap(), text), expected, "{text}");
        }
    }
}
