//! What the old side's runs agree on, and whether the new side does too.

use std::sync::LazyLock;

use regex::Regex;
use rustc_hash::FxHashMap;

use super::content::Content;

/// A number with what follows it, which may show it to be a measurement or a date. Or a word.
static TOKEN: LazyLock<Option<Regex>> = LazyLock::new(|| {
    let unit = r" ?(?:%|/s|[nmuµ]?s\b|(?:sec|min|milli|micro)[a-z]*|[kKMG]i?B\b)";
    Regex::new(&format!(r"[A-Za-z_.]*[0-9][0-9A-Za-z_.]*(?:[-:/][0-9][0-9A-Za-z_.]*)*(?:{unit})?|[A-Za-z_]+")).ok()
});

/// A program that times itself leaves out its start.
const LEAST_TIMED: f64 = 0.2;

fn lines(text: &str) -> Vec<&str> {
    text.lines().filter(|line| !line.trim().is_empty()).collect()
}

/// The words, and the numbers without a unit.
fn facts(text: &str) -> Vec<&str> {
    let found = TOKEN.iter().flat_map(|token| token.find_iter(text)).map(|it| it.as_str().trim_end_matches('.'));
    found.filter(|it| it.parse::<f64>().is_ok() || !it.contains(|c: char| c.is_ascii_digit())).collect()
}

/// Without each time that may be most of `run_s`, as far as its digits tell.
fn without_running_time(line: &str, run_s: f64) -> String {
    static TIME: LazyLock<Option<Regex>> =
        LazyLock::new(|| Regex::new(r"(\d+(?:\.(\d+))?) ?(ms|s|secs?|seconds?)\b").ok());
    let replaced = |found: &regex::Captures<'_>| {
        let unit = if &found[3] == "ms" { 1e-3 } else { 1.0 };
        let (seconds, step) = (
            found[1].parse().unwrap_or(f64::NAN) * unit,
            unit / 10_f64.powi(found.get(2).map_or(0, |it| it.len() as i32)),
        );
        if seconds + step >= LEAST_TIMED * run_s && seconds - step <= run_s { String::new() } else { found[0].into() }
    };
    TIME.as_ref().map_or(line.into(), |time| time.replace_all(line, replaced).into())
}

/// The items that all runs have had.
#[derive(Clone)]
struct Common {
    items: Vec<String>,
    /// They came in this order every time.
    is_ordered: bool,
}

impl Common {
    fn new(items: Vec<&str>) -> Self {
        Self { items: items.into_iter().map(Into::into).collect(), is_ordered: true }
    }

    /// For each item, whether `others` has it.
    fn presence(&self, others: &[&str]) -> Vec<bool> {
        let mut counts: FxHashMap<&str, usize> = FxHashMap::default();
        others.iter().for_each(|item| *counts.entry(item).or_default() += 1);
        let take = |item: &String| counts.get_mut(item.as_str()).filter(|it| **it > 0).map(|it| *it -= 1).is_some();
        self.items.iter().map(take).collect()
    }

    fn first_out_of_order(&self, others: &[&str]) -> Option<&String> {
        let mut rest = others.iter();
        self.items.iter().find(|item| !rest.any(|other| other == item))
    }

    fn narrow(&mut self, others: &[&str]) {
        let mut presence = self.presence(others).into_iter();
        self.items.retain(|_| presence.next().unwrap_or(false));
        self.is_ordered &= self.first_out_of_order(others).is_none();
    }

    fn first_missing(&self, others: &[&str]) -> Option<&String> {
        let absent = self.items.iter().zip(self.presence(others)).find(|(_, is_there)| !is_there).map(|it| it.0);
        absent.or_else(|| self.first_out_of_order(others).filter(|_| self.is_ordered))
    }
}

#[derive(Clone)]
struct Steady {
    lines: Common,
    facts: Common,
    /// Of lines, while that has never varied.
    count: Option<usize>,
}

#[derive(Debug, PartialEq)]
pub enum Likeness {
    Alike,
    /// The lines that do not vary are the same. But one that does has lost a word or a number that never varied, or has gone.
    Doubtful,
    /// With the old side's line and the new side's, if it is text.
    Differs(Option<[String; 2]>),
}

#[derive(Clone)]
pub struct Expected {
    first: Content,
    /// Once the old side has varied.
    steady: Option<Steady>,
}

impl Expected {
    pub fn new(first: Content) -> Self {
        Self { first, steady: None }
    }

    pub fn varies(&self) -> bool {
        self.steady.is_some()
    }

    /// Whether there is anything to compare.
    pub fn has_content(&self) -> bool {
        self.steady.as_ref().map_or(self.first.fingerprint.0 > 0, |steady| !steady.lines.items.is_empty())
    }

    pub fn learn(&mut self, old: &Content) {
        if old.is_same(&self.first) {
            return;
        }
        let [first, text] = [&self.first, old].map(|it| it.text.as_deref().unwrap_or_default());
        let steady = self.steady.get_or_insert_with(|| Steady {
            lines: Common::new(lines(first)),
            facts: Common { is_ordered: false, ..Common::new(facts(first)) },
            count: Some(lines(first).len()),
        });
        steady.lines.narrow(&lines(text));
        steady.facts.narrow(&facts(text));
        steady.count.take_if(|count| *count != lines(text).len());
    }

    /// Rounding can keep a program's own running time the same in all of the old side's runs. If that is how `new` first
    /// differs, the line counts as one that varies from now on. `run_s` is what each side took.
    pub fn excuse_running_time(&mut self, new: &Content, run_s: [f64; 2]) -> bool {
        let (Likeness::Differs(Some([then, now])), Some(text)) = (self.judge(new), &self.first.text) else {
            return false;
        };
        let rest = [(&then, run_s[0]), (&now, run_s[1])].map(|(line, run_s)| without_running_time(line, run_s));
        let is_time = rest[0] == rest[1] && then != now;
        if is_time {
            self.learn(&Content::of_text(text.replacen(&then, &now, 1)));
        }
        is_time && self.judge(new) != Likeness::Differs(Some([then, now]))
    }

    pub fn judge(&self, new: &Content) -> Likeness {
        if new.is_same(&self.first) {
            return Likeness::Alike;
        }
        let [old_lines, new_lines] = [&self.first, new].map(|it| lines(it.text.as_deref().unwrap_or_default()));
        let line = |lines: &[&str], at: usize| lines.get(at).copied().unwrap_or_default().to_owned();
        let quoted = |old: usize, new: usize| Likeness::Differs(Some([line(&old_lines, old), line(&new_lines, new)]));
        let Some(steady) = &self.steady else {
            let at = (0..old_lines.len().max(new_lines.len())).find(|&at| old_lines.get(at) != new_lines.get(at));
            return at.map_or(Likeness::Differs(None), |at| quoted(at, at));
        };
        if let Some(missing) = steady.lines.first_missing(&new_lines) {
            // What varies in length mostly comes before the answer.
            let at = old_lines.iter().position(|it| it == missing).unwrap_or(0);
            return quoted(at, (at + new_lines.len()).saturating_sub(old_lines.len()));
        }
        let has_lost_one = steady.facts.first_missing(&facts(new.text.as_deref().unwrap_or_default())).is_some();
        if has_lost_one || steady.count.is_some_and(|it| it != new_lines.len()) {
            Likeness::Doubtful
        } else {
            Likeness::Alike
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn judged(old: &[&str], new: &str) -> Likeness {
        let content = |text: &str| Content::of_text(text.replace('|', "\n"));
        let mut expected = Expected::new(content(old[0]));
        old.iter().for_each(|it| expected.learn(&content(it)));
        expected.judge(&content(new))
    }

    #[test]
    fn only_a_time_like_the_runs_own_is_excused() {
        let is_excused = |old: &str, new: &str| {
            Expected::new(Content::of_text(old.into())).excuse_running_time(&Content::of_text(new.into()), [0.23, 0.06])
        };
        assert!(is_excused("42\nDone in 0.2s", "42\nDone in 0.0s") && is_excused("took 200 ms", "took 50 ms"));
        assert!(!is_excused("longest (8999s)", "longest (899s)") && !is_excused("p50 12 ms", "p50 13 ms"));
        assert!(!is_excused("42 in 0.2s", "41 in 0.1s") && !is_excused("0.2", "0.1"));
    }

    #[test]
    fn the_lines_that_do_not_vary_are_compared() {
        let differs = |old: &str, new: &str| Likeness::Differs(Some([old.into(), new.into()]));
        let timed = ["a|b|took 1.25 s", "a|b|took 1.31 s"];
        for (old, new, likeness) in [
            (&["a|b"][..], "a|b", Likeness::Alike),
            (&["a|b"], "a|c", differs("b", "c")),
            (&["a"], "a|c", differs("", "c")),
            (&timed, "a|b|took 300 ms", Likeness::Alike),
            (&timed, "a|c|took 1.25 s", differs("b", "c")),
            (&timed, "b|a|took 1.25 s", differs("b", "a")),
            (&timed, "a|b|c|took 1.25 s", Likeness::Doubtful),
            (&["a|b|b", "b|a|b"], "b|b|a", Likeness::Alike),
            (&["a|b|b", "b|a|b"], "b|a|a", differs("b", "a")),
            (
                &["sum 42 in 0.51s at 2027-01-02 10:00:01", "sum 42 in 0.52s at 2027-01-02 10:00:02"],
                "sum 42 in 9ms at 2027-01-03 11:00:00",
                Likeness::Alike,
            ),
            (&["id,state,at|1,paid,101", "id,state,at|1,paid,102"], "id,state,at|1,ERROR,103", Likeness::Doubtful),
            (&["go|sum 42 in 0.51 s", "go|sum 42 in 0.52 s"], "go|sum 41 in 0.1 s", Likeness::Doubtful),
        ] {
            assert_eq!(judged(old, new), likeness, "{old:?} against {new:?}");
        }
    }
}
