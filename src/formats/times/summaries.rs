//! Reports, histograms and tables of percentiles. Their rows look like items and are not, so they are refused.

use std::collections::HashSet;
use std::sync::LazyLock;

use regex::{RegexSet, regex};

use super::names::{Name, is_rank};
use super::reading::Reading;
use super::table::{Column, Table};
use super::{cells, dates};
use crate::model::units::significant;

const SAVE_ITEMS: &str = "Save each item's own time, one a row.";
const USE_AB: &str = "Run ab with `-g FILE`, and pass that.";
const COUNTS: &str = "count counts cnt n num number freq frequency occurrences observations samples requests reqs \
                      weight cumulative total";
const EDGES: &str = "le lt bucket buckets bin bins range upper bound bounds";

/// How one of its lines starts, what it is, and the remedy.
const REPORTS: [(&str, &str, &str); 12] = [
    ("Value.*TotalCount", "HdrHistogram's table of percentiles, as wrk2 prints", SAVE_ITEMS),
    ("Thread Stats.*Stdev", "wrk's report", "wrk keeps no single times. Use `hey -o csv` or `ab -g FILE`."),
    ("This is ApacheBench", "ab's report", USE_AB),
    ("Percentage of the requests served", "ab's table of percentiles", USE_AB),
    ("Percentage served,", "the table of percentiles of `ab -e`", USE_AB),
    ("Response time histogram:", "a load test's report", "Save each request, as `hey -o csv` does."),
    ("Latencies.*mean, 50", "Vegeta's report", "Pass the output of `vegeta encode`."),
    ("Bucket.*Histogram", "Vegeta's histogram", "Pass the output of `vegeta encode`."),
    (r"http_req_duration\.\.", "k6's summary", "Run k6 with `--out csv=FILE`, and pass that."),
    ("Type.*# reqs", "Locust's statistics", "Write each `response_time` from a `request` listener."),
    (r#"[[:word:]:]+(_bucket\{.*le|\{.*quantile)=""#, "a Prometheus histogram or summary", SAVE_ITEMS),
    // As bpftrace, BCC and DTrace draw them. A row of a Markdown table starts with a bar.
    (r"[^|\s].*\|(@{4}|\*{5}|■■|∎∎|#{5}|██)", "a drawn histogram", SAVE_ITEMS),
];

fn refusal(what: &str, remedy: &str) -> Reading<()> {
    Err(format!("it is {what}, and its rows are not items. {remedy}"))
}

/// `Max`, `p99:` or `Grand total`.
pub fn is_statistic(cell: &str) -> bool {
    let words = regex!(
        "(?i)^(grand )?(totals?|sum|average|avg|mean|med(ian)?|m(in|ax)(imum)?|count|std|stdd?ev|variance)(:|$)"
    );
    words.is_match(cell) || cell.split(':').next().is_some_and(is_rank)
}

pub fn refuse_report(head: &str) -> Reading<()> {
    static STARTS: LazyLock<Option<RegexSet>> =
        LazyLock::new(|| RegexSet::new(REPORTS.map(|(start, ..)| format!("^\"?{start}"))).ok());
    let lines = head.lines().map(str::trim).filter(|line| !line.is_empty()).take(300);
    let found = lines.filter_map(|line| STARTS.as_ref()?.matches(line).into_iter().next()).min();
    found.map_or(Ok(()), |index| refusal(REPORTS[index].1, REPORTS[index].2))
}

/// By the name of a list in a JSON document.
pub fn refuse_list(name: &Name) -> Reading<()> {
    let is_of_counts = name.key().ends_with("counts") || name.is("frequencies");
    if is_of_counts { refusal(&format!("a histogram, as it has {name}"), SAVE_ITEMS) } else { Ok(()) }
}

fn rises(numbers: &[f64]) -> bool {
    numbers.len() > 1 && numbers.is_sorted_by(|a, b| a < b)
}

fn is_index(column: &Column) -> bool {
    column.numbers.len() > 2 && column.numbers.windows(2).all(|pair| pair[1] - pair[0] == 1.0)
}

fn holds_ranks(table: &Table, column: &Column) -> bool {
    let labels: HashSet<&str> = column.cells().filter(|cell| is_statistic(cell) || cell.ends_with('%')).collect();
    let has_ranks = labels.iter().filter(|it| is_rank(it)).count() > 1 && column.cells().all(|it| labels.contains(it));
    // An operation that is called `count` or `max` comes up more than once.
    let is_described = labels.iter().any(|it| is_statistic(it)) && labels.len() > (column.sample.len() / 2).max(1);
    let shares =
        Vec::from_iter(column.cells().filter_map(|it| Some(cells::any_value(it.trim_end_matches('%'))?.number)));
    let has = |percent: f64| shares.contains(&percent) || shares.contains(&(percent / 100.0));
    let looks_like_shares = column.cells().all(|cell| cell.ends_with('%'))
        || column.name.has("percent percentage pct cdf cumulative p q")
        || (has(50.0) && (has(95.0) || has(99.0)) && shares.len() < 30 && !column.name.may_be_times());
    let follows =
        |it: &Column| it.index != column.index && it.numbers.len() > 1 && it.numbers.is_sorted() && !is_index(it);
    has_ranks
        || is_described
        || column.name.is("percentile percentiles quantile quantiles pctl")
        || (looks_like_shares && rises(&shares) && shares.last() <= Some(&100.0) && table.find(follows).is_some())
}

/// Whether the cells could say how many items each row stands for.
fn may_count(column: &Column) -> bool {
    let is_bare =
        |cell| cells::any_value(cell).is_some_and(|value| value.unit.is_none()) && !dates::is_date(cell, None);
    column.numbers.iter().any(|&number| number > 1.0) && !is_index(column) && column.cells().all(is_bare)
}

/// A column such as `count` or `num_requests`.
pub fn is_count(column: &Column) -> bool {
    let (name, core) = (&column.name, column.name.without("of request sample bucket bin doc frames"));
    // A rising `n` is the size of an input, and `total` alone may be a time.
    let is_size = name.is("n num number requestnumber samplenumber") && column.numbers.is_sorted();
    (name.text == "#" || (core.has(COUNTS) && core.without(COUNTS).words.is_empty()))
        && !(is_size || name.is("total") || name.text.contains('/'))
        && may_count(column)
}

pub fn refuse_table(table: &Table) -> Reading<()> {
    let width = table.columns.len();
    if let Some(Column { name, .. }) = table.find(|column| !table.is_log() && width > 1 && holds_ranks(table, column)) {
        return refusal(&format!("a table of percentiles or other statistics, by column {name}"), SAVE_ITEMS);
    }
    let is_edge = |it: &Column| {
        (it.name.has(EDGES) || (it.name.is_whole_time() && it.name.may_be_times() && table.length > 2))
            && rises(&it.numbers)
    };
    // Averages are refused for what they are, when a column is chosen.
    let is_no_histograms = |it: &Column| {
        it.name.is_statistic()
            || (it.name.is_moment() && !it.name.has(EDGES))
            || (width > 2 && it.name.has("frame index seq iteration run") && is_index(it))
            || it.name.has("id status code")
            || it.cells().next().and_then(dates::date_ns).is_some()
    };
    if let Some(Column { name, .. }) = table.find(is_count)
        && (table.find(is_edge).is_some() || table.find(is_no_histograms).is_none())
    {
        let remedy = format!("{SAVE_ITEMS} If each row is one item after all, rename that column.");
        return refusal(&format!("a histogram, as column {name} counts the items of each row"), &remedy);
    }
    let is_bucket = |it: &Column| {
        let is_open = it.cells().any(|cell| cells::is_among(cell, &["+inf", "inf"]));
        it.name.has(EDGES) && (rises(&it.numbers) || is_open) && (!is_index(it) || width == 2)
    };
    let refuse = |it: &Column| refusal(&format!("a histogram, with its buckets in column {}", it.name), SAVE_ITEMS);
    table.find(is_bucket).map_or(Ok(()), refuse)
}

/// A histogram whose names do not give it away: only numbers, each time once, and the rows in order.
pub fn refuse_tally(table: &Table, times: &Column) -> Reading<()> {
    let (cells, values, others) = (&times.sample, &times.numbers, table.all(|column| column.index != times.index));
    let is_bare = |it: &&Column| {
        let are_statuses = it.numbers.contains(&200.0) && it.numbers.iter().all(|code| (200.0..600.0).contains(code));
        (it.numbers.len() == cells.len() || it.cells().all(|cell| cell.ends_with('%')))
            && !(are_statuses || it.name.is_no_time() || it.cells().all(|cell| dates::is_date(cell, None)))
    };
    if cells.len() < 3 || cells.iter().collect::<HashSet<_>>().len() < cells.len() || !others.iter().all(is_bare) {
        return Ok(());
    }
    // A few items may rise by chance, but seldom through round numbers.
    let is_round = |value: &f64| significant(*value, 2) == *value || value.log2().fract() == 0.0;
    let are_edges = rises(values) && (values.len() > 6 || values.iter().all(is_round));
    let falls = |numbers: &[f64]| numbers.iter().rev().is_sorted();
    let is_whole = |share: f64| (0.99..=1.01).contains(&share) || (99.0..=101.0).contains(&share);
    let weighs = |column: &&&Column| {
        let weights = &column.numbers;
        let are_counts = may_count(column) && weights.iter().all(|weight| weight.fract() == 0.0);
        let are_shares =
            is_whole(weights.iter().sum()) || (weights.is_sorted() && weights.last().is_some_and(|&it| is_whole(it)));
        // As `sort | uniq -c` leaves them, or a `sort -rn` after it.
        let is_tally = table.rows.header == ["1", "2"]
            && (values.is_sorted() || cells.is_sorted() || falls(values) || falls(weights));
        !(column.name.may_be_times() || is_index(column))
            && ((are_counts && is_tally) || (are_edges && ((are_counts && !weights.is_sorted()) || are_shares)))
    };
    others.iter().find(weighs).map_or(Ok(()), |Column { name, .. }| {
        Err(format!(
            "it looks like a histogram, as from `uniq -c`: each time is there once, in order, and column {name} may \
             say how often it occurred. {SAVE_ITEMS} If each row is one item after all, remove that column."
        ))
    })
}
