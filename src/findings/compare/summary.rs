//! A comparison's result in a few sentences.

use super::result::{Fields, Interval};
use crate::analysis::changes::functions::Change;
use crate::analysis::statistics::{Speedup, Verdict};
use crate::experiment::compare::outcome::Outcome;
use crate::model::units::{Unit, clip, significant};
use crate::report::wording::codes::capitalised;
use crate::report::wording::verdict::Improvement;
use crate::spec::timing::{Metric, Schedule};

/// The most that `runs` allows.
pub const MOST_PAIRS: usize = 2000;

fn interval_in_words(gain: Improvement, interval: &Interval, pairs: usize) -> String {
    format!("(95% interval {}, {pairs} pairs)", gain.interval(*interval.speedup_low, *interval.speedup_high))
}

pub fn summary(fields: &Fields, outcome: &Outcome, clear_cpu: Option<Speedup>) -> String {
    let caveat = outcome.workloads.as_ref().map_or(String::new(), |[old, new]| match old == new {
        true => "The two sides ran different workloads: a file that the command names has changed. ".into(),
        false => format!("The two sides ran different workloads: `{}` and `{}`. ", clip(old, 150), clip(new, 150)),
    });
    let cache = outcome.cache.as_ref().map(|note| format!("{note} ")).unwrap_or_default();
    let Some(interval) = &fields.interval else {
        return match (&fields.difference, &fields.harness) {
            (None, _) if outcome.withheld.is_some() => {
                format!("Inconclusive: {} {cache}", outcome.withheld.as_deref().unwrap_or_default()).trim_end().into()
            }
            (Some(difference), _) => {
                format!("The new build gives another answer, so its speed means nothing. {caveat}{difference}")
            }
            (_, Some(harness)) if outcome.metric != Metric::Reported => {
                format!(
                    "Inconclusive: {harness} runs for about a fixed time, so only its own figure can tell. Give a `pattern` for it."
                )
            }
            _ => "Inconclusive: too few pairs were completed for an interval. Raise `timeout_s`.".into(),
        };
    };
    let by = match (outcome.basis().metric, &fields.harness) {
        (Metric::Wall, _) if outcome.is_per_request() => " for each request".into(),
        (Metric::Cpu, _) if outcome.is_per_request() => " in CPU time for each request".into(),
        (Metric::Wall, _) => String::new(),
        (Metric::Cpu, _) => " in CPU time".into(),
        (Metric::Memory, _) => " at the peak".into(),
        (Metric::Reported, Some(harness)) => format!(" by the figures of {harness}"),
        (Metric::Reported, None) => " in the reported figure".into(),
    };
    let gain = fields.improvement();
    let [better, worse] = gain.words();
    let figures = format!("{}{by} {}", gain.show(*interval.speedup), interval_in_words(gain, interval, fields.pairs));
    // Without a verdict, the middle of the interval would claim too much.
    let range = || {
        let [low, high] = [*interval.speedup_low, *interval.speedup_high].map(|ratio| gain.show(ratio));
        format!("between {low} and {high}{by} (95% interval, {} pairs)", fields.pairs)
    };
    let with = |verdict| fields.inputs.iter().filter(move |row| *row.verdict == verdict);
    let named = |verdict| {
        let names = with(verdict).map(|row| format!("{:?} ({})", row.input, gain.show(*row.interval.speedup)));
        clip(&names.collect::<Vec<_>>().join(", "), 300)
    };
    let is_partial = |verdict| with(verdict).count() < fields.inputs.len();
    let lead = match *fields.verdict {
        Verdict::Faster if fields.harness.is_some() && is_partial(Verdict::Faster) => {
            let open = Some(with(Verdict::Inconclusive).count()).filter(|&count| count > 0);
            let open = open.map(|count| format!(", with {count} inconclusive")).unwrap_or_default();
            format!("{} on {}{open}; overall {figures}.", capitalised(better), named(Verdict::Faster))
        }
        Verdict::Slower if fields.inputs.len() > 1 => {
            format!("{} on {}; overall {figures}.", capitalised(worse), named(Verdict::Slower))
        }
        Verdict::Faster | Verdict::Slower => format!("{figures}."),
        Verdict::Mixed => {
            format!("Mixed: {better} on {}, and {worse} on {}.", named(Verdict::Faster), named(Verdict::Slower))
        }
        Verdict::NoDifference => format!("No difference of {}% or more: {}.", fields.threshold_percent, range()),
        _ => format!("Inconclusive: {}; {}.", range(), to_settle(fields, outcome)),
    };
    let cpu = clear_cpu.map(|cpu| {
        let interval = interval_in_words(Improvement::Speed, &cpu.into(), fields.pairs);
        format!("In CPU time it is {} {interval}. ", Improvement::Speed.show(cpu.estimate))
    });
    let lead = match fields.unchecked.as_ref().filter(|_| *fields.verdict == Verdict::Faster) {
        Some(why) => {
            format!("{}, but its answer could not be checked. {why} Give `check`.", lead.trim_end_matches('.'))
        }
        None => lead,
    };
    let with_names = |check: &String| match &outcome.checked_files {
        Some(names) if check == "files" => format!("files ({names})"),
        _ => check.clone(),
    };
    let checked = fields.checked.iter().map(with_names).collect::<Vec<_>>().join(", ");
    let (how, cpu) = (how_it_was_decided(fields, outcome), cpu.unwrap_or_default());
    format!("{lead} {caveat}{cache}{how}{cpu}{}Checked: {checked}.{}", cause(fields, outcome), what_is_left(fields))
}

fn to_settle(fields: &Fields, outcome: &Outcome) -> String {
    let needed = fields.runs_needed.unwrap_or(0);
    let pair_s: f64 =
        outcome.cases.iter().flat_map(|it| it.pairs.last()).map(|(old, new)| old.wall_s + new.wall_s).sum();
    match needed {
        ..=MOST_PAIRS => {
            format!("about {needed} pairs ({}) would settle it", Unit::Seconds.show(significant(needed as f64 * pair_s, 2)))
        }
        _ => "the runs scatter too much for more pairs to settle it. That takes a quieter machine or a larger `threshold_percent`".into(),
    }
}

fn how_it_was_decided(fields: &Fields, outcome: &Outcome) -> String {
    let basis = outcome.basis();
    let is_wanted = outcome.schedule == Schedule::Together
        || (outcome.schedule == Schedule::Auto
            && *fields.verdict == Verdict::Inconclusive
            && basis.metric != Metric::Reported);
    let apart = outcome.kept_apart.clone().or(outcome.more_than_cpu().map(|it| format!("The program {it}.")));
    let crowded = if basis.metric == outcome.metric {
        ""
    } else {
        "Other work made the wall time unclear and the program never waits, so CPU time decided. "
    };
    match apart.filter(|_| is_wanted) {
        _ if basis.is_together => "The program only computes, so both sides ran together on one core. ".into(),
        _ if outcome.is_overruled() => {
            format!("Sharing a core changed the sides' speeds, so the pairs in turn decided. {crowded}")
        }
        Some(why) => format!("{crowded}The sides could not run together. {why} "),
        None => crowded.into(),
    }
}

fn what_is_left(fields: &Fields) -> String {
    let since = fields.since_first_baseline.as_ref().filter(|it| Some(&it.baseline) != fields.baseline.as_ref());
    let since =
        since.map(|it| format!(" Since the first baseline it is about {}.", Improvement::Speed.show(*it.speedup)));
    let next = fields.targets.iter().flatten().next().map(|it| {
        let place = it.file.as_ref().zip(it.line).map(|(file, line)| format!(" at {file}:{line}")).unwrap_or_default();
        format!(" Next, `{}`{place} has {:.0}% of what is left.", clip(&it.function, 100), *it.percent)
    });
    since.into_iter().chain(next).collect()
}

fn cause(fields: &Fields, outcome: &Outcome) -> String {
    let commit = fields.first_bad.as_ref().map(|bad| {
        let others = match bad.or_skipped.len() {
            0 => String::new(),
            count => format!(", or one of the {count} before it that could not be measured"),
        };
        format!("It came with {} ({:?}){others}. ", &bad.commit[..bad.commit.len().min(12)], clip(&bad.subject, 80))
    });
    let place = fields.changed.iter().flatten().next().map(|Change { function, old_s, new_s, .. }| {
        let [old, new] = [**old_s, **new_s].map(|it| if it > 0.0 { Unit::Seconds.show(it) } else { "nothing".into() });
        format!("`{}` went from {old} to {new}. ", clip(function, 100))
    });
    let each = if outcome.is_per_request() { "A request" } else { "It" };
    let counts = fields.operations.iter().flatten().filter_map(|it| Some(format!("{each} made {}. ", it.in_words()?)));
    commit.into_iter().chain(place).chain(counts).collect()
}
