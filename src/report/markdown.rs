//! A short summary of a run, fit for a pull request.
//!
//! Users' text is either in a code span or escaped, so that it can add no markup, link or mention.

use super::fields::{Content, Field, Group};
use super::table::printable;
use super::wording::cells::{Cell, Wording};
use super::wording::codes::capitalised;
use super::wording::lead::Lead;
use super::wording::prose::Span;
use crate::model::units::clip;

const MOST_ROWS: usize = 5;
const MOST_TABLES: usize = 3;
const LONGEST_CELL: usize = 160;

/// The name of a list that can be a run's answer, and of the fields to show. With none, all but lists are shown.
pub type Table = (&'static str, Vec<&'static str>);

fn escaped(text: &str) -> String {
    let escape = |letter: char| match letter {
        '\\' | '`' | '*' | '_' | '[' | ']' | '<' | '>' | '&' | '|' | '~' | '$' => format!("\\{letter}"),
        // A backslash does not stop a mention or a link to an issue. A joiner, which has no width, does.
        '@' | '#' => format!("{letter}\u{2060}"),
        _ => letter.into(),
    };
    printable(text).chars().map(escape).collect()
}

fn code(text: &str) -> String {
    let longest_run = text.split(|letter| letter != '`').map(str::len).max().unwrap_or(0);
    let (fence, gap) = ("`".repeat(longest_run + 1), if longest_run > 0 { " " } else { "" });
    format!("{fence}{gap}{}{gap}{fence}", printable(text))
}

fn sentence(spans: &[Span], code: impl Fn(&str) -> String) -> String {
    let written = |span: &Span| if span.is_code { code(&span.text) } else { escaped(&span.text) };
    spans.iter().filter(|span| !span.text.is_empty()).map(written).collect()
}

fn table(wording: Wording, list: &Field, shown: &[&str]) -> Option<String> {
    let rows = Some(list.content.rows()).filter(|rows| !rows.is_empty())?;
    let is_shown = |field: &&Field| match shown {
        [] => !matches!(field.content, Content::List(_)),
        names => names.contains(&field.name.as_str()),
    };
    let first: Vec<Group> =
        rows.iter().take(MOST_ROWS).map(|row| Group(row.0.iter().filter(is_shown).cloned().collect())).collect();
    let (columns, arranged) = wording.table(&Vec::from_iter(&first));
    let line = |cells: Vec<String>| format!("\n| {} |", cells.join(" | "));
    // A table is split at bars before code spans are read.
    let in_cell = |text: &str| code(&clip(text, LONGEST_CELL)).replace('|', "\\|");
    let cell = |cell: &Option<Cell>| cell.as_ref().map(|cell| sentence(&cell.spans, in_cell)).unwrap_or_default();
    let rest = rows.len().checked_sub(MOST_ROWS).filter(|&count| count > 0);
    Some(format!(
        "**{}**{}\n{}{}{}",
        capitalised(&list.label()),
        rest.map(|_| format!(" (the first {MOST_ROWS} of {})", rows.len())).unwrap_or_default(),
        line(columns.iter().map(|column| column.label.clone()).collect()),
        line(columns.iter().map(|column| if column.is_numeric { "--:" } else { "---" }.into()).collect()),
        arranged.iter().map(|row| line(row.iter().map(cell).collect())).collect::<String>(),
    ))
}

/// `facts` are labels with text for a code span, like the command.
pub fn render(lead: &Lead, wording: Wording, result: &Group, tables: &[Table], facts: &[(&str, String)]) -> String {
    let verdict = lead.headline.as_ref().map(|headline| format!(": {}", escaped(&headline.text))).unwrap_or_default();
    let mut parts = vec![format!("### {} of {}{verdict}", lead.kind, code(&clip(&lead.name, LONGEST_CELL)))];
    parts.extend(lead.question.as_ref().map(|question| format!("Question: {}", escaped(&clip(question, 300)))));
    parts.push(sentence(&lead.summary, code));
    parts.extend(lead.warnings.iter().map(|it| format!("> **{}.** {}", it.title, sentence(&it.message, code))));
    let tables = tables.iter().filter_map(|(name, shown)| table(wording, result.get(name)?, shown));
    parts.extend(tables.take(MOST_TABLES));

    let checks =
        lead.checks.iter().map(|it| format!("; {} estimated {}, measured {}", it.name, it.estimated, it.actual));
    let mut notes = vec![format!("- Fermi gate: {}{}", lead.status.text, escaped(&checks.collect::<String>()))];
    notes.extend(lead.explanation.iter().map(|text| format!("- Explanation: {}", escaped(&clip(text, 300)))));
    notes.extend(facts.iter().map(|(name, text)| format!("- {name}: {}", code(&clip(text, 400)))));
    notes.push(format!("- fermiscope run {}, {}", code(&lead.run), lead.started));
    parts.push(notes.join("\n"));
    parts.join("\n\n") + "\n"
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::style::{FileName, FunctionName, Gain, LineNumber, Seconds};
    use crate::model::units::Amount;
    use crate::report::wording::lead::Check;
    use crate::report::wording::verdict::{Headline, Tone};

    #[test]
    fn a_comparison_is_short_and_users_text_adds_no_markup() {
        let checks = vec![Check::new(Wording::default(), "speedup", Amount(1.0), Amount(0.162), 6.17)];
        let lead = Lead {
            question: Some("Is *this* slower?".into()),
            started: "2026-01-02 03:04:05 UTC".into(),
            headline: Some(Headline::new("6.17× slower", Tone::Bad)),
            ..Lead::example("Comparison", "6.17× slower. `a|b` went from 1 ms to 6 ms.", checks)
        };
        let timed = |row: Group| [row.with("old_s", Seconds(0.001)).with("new_s", Seconds(0.006))];
        let input = Group::default().with("input", "<b>@all</b>\n# [x](y)").with("verdict", "slower");
        let changed = Group::default().with("function", FunctionName("operator|`")).with("file", FileName("a.c"));
        let result = Group::default()
            .with("inputs", timed(input.with("speedup", Gain(0.162))))
            .with("changed", timed(changed.with("line", LineNumber(3))));
        let (tables, facts) = ([("inputs", vec![]), ("changed", vec![])], [("Command", "./app `id`".into())]);
        insta::assert_snapshot!(render(&lead, Wording::default(), &result, &tables, &facts));
    }
}
