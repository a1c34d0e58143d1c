//! Statements and requests that are made too often, or that each take too long.

use itertools::Itertools;

use super::places::{at_line, loop_around};
use crate::analysis::advice::rule::{Advice, Confidence, Evidence, Kind, Remedy, gain_from, whole_percent};
use crate::analysis::waiting::operations::{Operation, own_lines};
use crate::model::journal::{IN_BULK, SpanKind};
use crate::model::units::{Unit, significant};

const SMALLEST_SHARE: f64 = 0.1;
/// In one request or call.
const FEWEST_REPEATS: f64 = 5.0;
/// A statement that finds its rows by an index takes a fraction of this, on a database nearby.
const SLOW_NS: f64 = 3e6;
const QUICK_IN_SQLITE_NS: f64 = 1e5;
/// On a database that is further away, it takes about as long as the quickest.
const ROUND_TRIPS: f64 = 4.0;
/// No library spends more on one statement. The rest of the line's time is that of other work.
const MOST_NS_IN_CLIENT: f64 = 1e6;
/// Of what one statement an item costs, the part that a statement for all still spends on each.
const LEFT_FOR_A_ROW: f64 = 0.05;

pub fn advise(evidence: &Evidence<'_>) -> Vec<Advice> {
    let all = evidence.operations.unwrap_or_default();
    let advice = all.iter().take(8).filter_map(|it| slow_query(evidence, it).or_else(|| n_plus_one(evidence, it)));
    advice.filter(|it| it.share >= SMALLEST_SHARE).sorted_by(|a, b| b.share.total_cmp(&a.share)).take(3).collect()
}

/// What the run took, waits included.
pub fn whole(evidence: &Evidence<'_>) -> f64 {
    let elapsed = evidence.usage.filter(|_| evidence.costs.profile.wall.is_none()).map(|it| it.unqueued_s() * 1e9);
    evidence.costs.total.max(elapsed.unwrap_or(0.0))
}

/// With its share of the run, which includes what the line's library spends on it.
fn about(evidence: &Evidence<'_>, operation: &Operation<'_>, kind: Kind, remedy: Remedy) -> Option<Advice> {
    let Evidence { costs, own, .. } = evidence;
    let (profile, at) = (costs.profile, operation.at?);
    let stacks = profile.down_stacks(|node, outer| {
        outer == Some(true) || own.at(profile[node].location).is_some_and(|it| it.line == at.line)
    });
    let on_the_line = evidence.operations?.iter().filter(|it| it.at.is_some_and(|it| it.line == at.line));
    let sampled = costs.sum_where(|node| stacks[node.index()]) * operation.time
        / on_the_line.map(|it| it.time).sum::<f64>().max(1.0);
    let is_unsampled = profile.wall.is_none() && operation.subject.kind != SpanKind::Sqlite;
    let cost = sampled + if is_unsampled { operation.occupied } else { 0.0 };
    let most = operation.occupied + MOST_NS_IN_CLIENT * operation.spans.len() as f64;
    // SQLite's time is sampled, unless it was spent on the line that went through the rows.
    let share = (cost.min(most).max(operation.occupied) / whole(evidence)).min(1.0);
    Some(Advice { stacks, ..at_line(at, kind, share, String::new(), remedy) })
}

fn repeats(operation: &Operation<'_>) -> f64 {
    operation.spans.len() as f64 / operation.units() as f64
}

fn slow_query(evidence: &Evidence<'_>, operation: &Operation<'_>) -> Option<Advice> {
    let (subject, each) = (operation.subject, operation.time_of_one());
    let can_use_an_index = regex::regex!(r"(?i)\b(where|join|group by|order by .* limit)\b").is_match(&subject.text);
    let alike = evidence.operations?.iter().filter(|it| it.subject.kind == subject.kind && it.subject != subject);
    let is_slow = match alike.map(Operation::time_of_one).min_by(f64::total_cmp) {
        _ if subject.kind == SpanKind::Sqlite => true,
        Some(quickest) if each >= ROUND_TRIPS * quickest => true,
        // It may be the way to the database that is long.
        _ => repeats(operation) < FEWEST_REPEATS && each >= ROUND_TRIPS * SLOW_NS,
    };
    (subject.kind.is_sql() && can_use_an_index && is_slow && each >= SLOW_NS && !subject.text.starts_with(IN_BULK))
        .then_some(())?;
    let remedy = (
        "Run the EXPLAIN yourself. If it scans a table to find a few rows, add an index on the columns that the statement filters, joins or sorts by. If it returns many rows, ask for fewer.",
        "An index takes room, and slows writes to its table.",
    );
    let advice = about(evidence, operation, Kind::SlowQuery, remedy)?;
    let share = (operation.occupied / whole(evidence)).min(advice.share);
    let text = format!(
        "This statement took {} each time, {} times, which is {} of the run. For its plan, put values in and run: EXPLAIN {}{}",
        Unit::Nanoseconds.show(significant(operation.occupied / operation.spans.len() as f64, 2)),
        Unit::Count.show(operation.spans.len() as f64),
        whole_percent(share),
        if subject.kind == SpanKind::Sqlite { "QUERY PLAN " } else { "" },
        subject.in_brief(400, "*"),
    );
    let left = (SLOW_NS / 10.0 / each).min(1.0);
    Some(Advice { evidence: text, expected_speedup: Some(gain_from(share, left)), ..advice })
}

fn n_plus_one(evidence: &Evidence<'_>, operation: &Operation<'_>) -> Option<Advice> {
    let (subject, repeats) = (operation.subject, repeats(operation));
    // A program may well write several batches, and read several pages.
    let is_a_page = regex::regex!(r"(?i)\boffset\b|[<>].*\border by\b.*\blimit\b").is_match(&subject.text);
    (repeats >= FEWEST_REPEATS && !subject.text.starts_with(IN_BULK) && !is_a_page).then_some(())?;
    let verb = subject.text.split(' ').next().unwrap_or_default().to_uppercase();
    let cure = match (subject.kind, &*verb) {
        (SpanKind::Http, _) => {
            "Ask for all items in one request if the service allows it, or send the requests at once."
        }
        (SpanKind::Redis, _) => "Send them together, with MGET, MSET or a pipeline.",
        (SpanKind::Process, _) => "Start the program once for all items, or do its job in this process.",
        (_, "COMMIT" | "BEGIN") => "Put the whole loop in one transaction.",
        (_, "INSERT" | "UPDATE" | "DELETE") => {
            "Write all rows with one statement, in one transaction (executemany, bulk_create, bulk_update)."
        }
        _ => {
            "Fetch the rows of all items at once, with a JOIN or `IN` (select_related, prefetch_related, selectinload, include)."
        }
    };
    let advice = about(evidence, operation, Kind::NPlusOne, (cure, "All items are then in memory together."))?;
    let (profile, stack) = (evidence.costs.profile, operation.spans[0].stack?);
    let in_loop = own_lines(profile, evidence.own, stack).find(|at| loop_around(evidence, *at).is_some());
    // A server whose requests we cannot tell apart may make one for each.
    (in_loop.is_some() || operation.units() > 1 || !evidence.is_open_ended).then_some(())?;
    let from = in_loop
        .filter(|at| Some(at.line) != advice.line)
        .map(|at| format!(" The loop is at {}.", (evidence.place)(at.line)));
    let each = match operation.units() {
        1 => String::new(),
        units => {
            format!(", {} in each of {} requests or calls", significant(repeats, 2), Unit::Count.show(units as f64))
        }
    };
    let text = format!(
        "This line makes {} {}{each}, all like `{}`. With its library's work they take {} of the run.{}",
        Unit::Count.show(operation.spans.len() as f64),
        subject.kind.plural(),
        subject.in_brief(200, "…"),
        whole_percent(advice.share),
        from.unwrap_or_default(),
    );
    // Only then is the time that of asking, and not that of the work which is asked for.
    let is_round_trip = match subject.kind {
        SpanKind::Http | SpanKind::Process => false,
        SpanKind::Sqlite => operation.time_of_one() < QUICK_IN_SQLITE_NS,
        _ => operation.time_of_one() < SLOW_NS,
    };
    let left = LEFT_FOR_A_ROW + 1.0 / repeats;
    let expected_speedup = is_round_trip.then(|| gain_from(advice.share, left));
    let is_sure = is_round_trip && (in_loop.is_some() || operation.units() > 1);
    let confidence = if is_sure { Confidence::Confirmed } else { Confidence::Suspected };
    Some(Advice { evidence: text, expected_speedup, confidence, ..advice })
}
