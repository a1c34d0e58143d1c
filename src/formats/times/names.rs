//! What a column's name says about it. A list of words has spaces between them.

use std::fmt;

use regex::regex;

use super::cells::TimeUnit;
use super::reading::listed;

/// They mean a length of time, where `TIMES` may also mean a moment.
const DURATIONS: &str = "latency latencies duration durations elapsed rtt rt took responsetime frametime requesttime \
                         reqtime totaltime ttime";
const TIMES: &str = "time times timings delay lat dur wait";
/// They leave a name meaning the whole of an item, where `PARTS` do not.
const WHOLES: &str = "request req response resp frame total http taken in";
pub const PARTS: &str = "wait waiting delay connect dns tls queue db sql gc ttfb upstream idle think";
const MOMENTS: &str =
    "timestamp stamp ts t date datetime start started begin sent end finished at offset epoch unix since";
const STATISTICS: &str = "avg average mean median med min max stddev stdev percentile percentiles";

#[derive(Clone, Default)]
pub struct Name {
    pub text: String,
    /// `responseTime_ms` has `response`, `time` and `ms`.
    pub words: Vec<String>,
}

fn is_in(list: &str, word: &str) -> bool {
    list.split(' ').any(|listed| listed == word)
}

/// `p99`, `p(99.9)` or `99th`.
pub fn is_rank(word: &str) -> bool {
    regex!(r"^[pP]\(?(25|50|75|80|9[058]|100|99[0-9.]*)\)?$|^(25|50|75|80|9[058]|100|99[0-9.]*)th$").is_match(word)
}

impl Name {
    pub fn new(text: &str) -> Self {
        // A capital starts a word, but not in `mS`, which would leave seconds.
        let spaced = regex!("([a-zA-Z0-9][a-z]|[a-lo-tv-z])([A-Z])").replace_all(text, "$1 $2").to_lowercase();
        let words = spaced.split(|c: char| c.is_whitespace() || c.is_ascii_punctuation());
        Self { text: text.into(), words: words.filter(|word| !word.is_empty()).map(Into::into).collect() }
    }

    /// Without its case and punctuation.
    pub fn key(&self) -> String {
        self.words.concat()
    }

    /// The `inner` of `outer.inner`.
    pub fn innermost(&self) -> Self {
        Self::new(self.text.rsplit('.').next().unwrap_or_default())
    }

    pub fn without(&self, list: &str) -> Self {
        Self { text: self.text.clone(), words: self.words.iter().filter(|word| !is_in(list, word)).cloned().collect() }
    }

    pub fn is(&self, keys: &str) -> bool {
        is_in(keys, &self.key())
    }

    pub fn has(&self, list: &str) -> bool {
        self.words.iter().any(|word| is_in(list, word))
    }

    /// Apart from a unit.
    pub fn has_only(&self, lists: &[&str]) -> bool {
        self.words.iter().all(|word| lists.iter().any(|list| is_in(list, word)) || TimeUnit::named(word).is_some())
    }

    pub fn unit(&self) -> Option<TimeUnit> {
        let (last, before) = self.words.split_last()?;
        // A multiple such as `10 ms` or `micro seconds`, or a rate.
        let is_scaled =
            before.last().is_some_and(|word| word.parse::<f64>().is_ok() || is_in("milli micro nano m u", word));
        let leading = || TimeUnit::named(&self.words[0]).filter(|_| !is_in("s us second", &self.words[0]));
        TimeUnit::named(last).or_else(leading).filter(|_| !is_scaled && !self.text.contains("/s") && !self.has("per"))
    }

    pub fn may_be_times(&self) -> bool {
        self.has(DURATIONS) || self.has(TIMES) || self.unit().is_some()
    }

    /// Whether it says that this is the whole time of an item.
    pub fn is_whole_time(&self) -> bool {
        self.has_only(&[DURATIONS, TIMES, WHOLES]) && (self.has(DURATIONS) || self.has(WHOLES))
    }

    pub fn is_moment(&self) -> bool {
        self.has(MOMENTS) && !self.has(DURATIONS)
    }

    pub fn is_no_time(&self) -> bool {
        self.is_moment() || self.has("id status code bytes size count fps")
    }

    pub fn is_statistic(&self) -> bool {
        // `min` may be the unit.
        (self.has(STATISTICS) && !self.text.contains("(min)"))
            || self.words.iter().any(|word| is_rank(word))
            || regex!(r"(^|[^a-zA-Z])p\(|^[0-9].*%").is_match(&self.text)
    }
}

impl fmt::Display for Name {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(&listed([&self.text]))
    }
}
