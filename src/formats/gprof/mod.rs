//! gprof's text: the flat profile and the call graph, in GNU's order or BSD's.

pub mod histogram;

use std::io::BufRead;
use std::path::Path;

use rustc_hash::FxHashMap;

use super::frames::Frames;
use super::text;
use crate::error::Result;
use crate::model::notice::Code;
use crate::model::profile::*;
use crate::model::units::{Unit, clip};

pub fn recognises(head: &str) -> bool {
    let is_title = |line: &str| {
        ["flat profile:", "call graph profile:"].iter().any(|title| line.trim().eq_ignore_ascii_case(title))
    };
    head.lines().any(|line| is_title(line) || section_of(line).is_some())
}

pub fn read(path: &Path) -> Result<Profile> {
    let mut reader = Reader::new("");
    reader.add(path, text::open(path)?)?;
    Ok(reader.finish())
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Section {
    Flat,
    Graph,
}

/// `  %   cumulative   self  self  total` or `index % time    self  children    called     name`
fn section_of(line: &str) -> Option<Section> {
    let words: Vec<&str> = line.split_whitespace().take(8).collect();
    match words[..] {
        ["%", "cumulative", "self", ..] | ["cumulative", "self", _, _] => Some(Section::Flat),
        ["index", second, ..] if second.starts_with('%') && words.contains(&"self") => Some(Section::Graph),
        _ => None,
    }
}

#[derive(Default)]
struct Row {
    own: f64,
    /// Unknown for code that was not compiled with -pg.
    calls: Option<u64>,
}

pub struct Reader {
    pub frames: Frames,
    module: String,
    section: Option<Section>,
    metric: Metric,
    /// From the text's numbers to the metric's unit.
    scale: f64,
    period: Option<f64>,
    rows: FxHashMap<LocationId, Row>,
    /// The graph's own line for each function.
    summaries: Vec<(LocationId, Row)>,
    /// The function whose callees are being listed.
    caller: Option<LocationId>,
    edges: Vec<Edge>,
    /// Finer self costs than the text's, as numbers of samples.
    pub histogram: Option<Vec<(LocationId, u64)>>,
}

/// The numbers at the start of a line, and the name after them. `5/737` is 5, and `37+4` is 41.
fn split(line: &str, at_most: usize) -> (Vec<(f64, bool)>, &str) {
    let (mut numbers, mut rest) = (Vec::new(), line.trim());
    while let Some((word, after)) = rest.split_once(char::is_whitespace).filter(|_| numbers.len() < at_most) {
        let number =
            |text: &str| text.parse::<f64>().ok().filter(|it| (0.0..1e18).contains(it) && !text.contains(['e', 'E']));
        let parts = word.split('/').next().unwrap_or_default().replace(',', ".");
        let Some(sum) = parts.split('+').map(number).sum::<Option<f64>>() else { break };
        numbers.push((sum, !parts.contains('.')));
        rest = after.trim_start();
    }
    (numbers, rest)
}

/// `eval <cycle 2> [4]` or `mcount (41)`
fn bare_name(text: &str) -> &str {
    let is_index = |word: &str| {
        word.len() > 2 && word.starts_with(['[', '(']) && word.trim_matches(['[', ']', '(', ')']).parse::<u32>().is_ok()
    };
    let name = text.rsplit_once(' ').filter(|(_, last)| is_index(last)).map_or(text, |(name, _)| name).trim_end();
    name.rsplit_once(" <cycle ").map_or(name, |(name, _)| name).trim_end()
}

impl Reader {
    pub fn new(module: &str) -> Self {
        Self {
            frames: Frames::default(),
            module: module.into(),
            section: None,
            metric: Metric::new("cpu-clock", Unit::Nanoseconds),
            scale: 1e9,
            period: None,
            rows: FxHashMap::default(),
            summaries: Vec::new(),
            caller: None,
            edges: Vec::new(),
            histogram: None,
        }
    }

    pub fn add(&mut self, path: &Path, input: impl BufRead) -> Result<()> {
        text::each_line_of(path, input, |line| self.line(line))
    }

    pub fn function(&mut self, name: &str) -> LocationId {
        // Mach-O puts one more underscore before a mangled name.
        let name = name.strip_prefix('_').filter(|rest| rest.starts_with("_Z")).unwrap_or(name);
        self.frames.location(&self.module, name, "", 0)
    }

    fn line(&mut self, line: &str) {
        if let Some(section) = section_of(line) {
            self.section = Some(section);
        }
        let words: Vec<&str> = line.split_whitespace().take(7).collect();
        match words[..] {
            ["Each", "sample", "counts", "as", amount, unit] => {
                self.set_unit(unit.trim_end_matches('.'));
                self.period = amount.replace(',', ".").parse().ok().filter(|&it: &f64| it > 0.0 && it.is_finite());
            }
            ["%" | "time", unit, again, "calls", ..] if unit == again => self.set_unit(unit),
            // Xtensa's, under the column heads.
            [factor @ ("(K)" | "(M)" | "(G)"), ..] if self.metric.unit == Unit::Count => {
                self.scale = [("(K)", 1e3), ("(M)", 1e6)].iter().find(|(it, _)| *it == factor).map_or(1e9, |it| it.1);
            }
            ["Index", "by", "function", "name"]
            | ["%", "the", "percentage", ..]
            | ["This", "table", "describes", ..] => self.section = None,
            _ if self.section == Some(Section::Flat) => self.flat_row(line),
            _ if self.section == Some(Section::Graph) => self.graph_row(line.trim()),
            _ => {}
        }
    }

    fn set_unit(&mut self, unit: &str) {
        if unit != "seconds" && self.metric.unit != Unit::Count {
            (self.metric, self.scale) = (Metric::new(clip(unit, 40), Unit::Count), 1.0);
        }
    }

    /// ` 18.18      0.06     0.06    23480     0.00     0.00  find_char_unquote`
    fn flat_row(&mut self, line: &str) {
        let (numbers, name) = split(line, 6);
        if let [(_, false), (_, false), (own, false), ref rest @ ..] = numbers[..] {
            let location = self.function(bare_name(name));
            let row = self.rows.entry(location).or_default();
            // Static functions may share a name, and with -l each line has a row.
            row.own += own;
            if let Some(&(calls, true)) = rest.first() {
                row.calls = Some(row.calls.unwrap_or(0).saturating_add(calls as u64));
            }
        }
    }

    /// `[4]  53.3  0.03  0.15  37+2  eval <cycle 2> [4]`, with its callers above and its callees below, each like
    /// `0.01  0.00  4489/5256  expand [30]`.
    fn graph_row(&mut self, line: &str) {
        if line.starts_with("---") {
            self.caller = None;
        } else if let Some((_, rest)) = line.strip_prefix('[').and_then(|rest| rest.split_once(']')) {
            let (numbers, name) = split(rest, 4);
            let [_, (own, _), _, ref called @ ..] = numbers[..] else { return };
            self.caller = (!name.starts_with("<cycle")).then(|| self.function(bare_name(name)));
            self.summaries.extend(self.caller.map(|it| (it, Row { own, calls: called.first().map(|it| it.0 as u64) })));
        } else if let Some(call_site) = self.caller {
            let (numbers, name) = split(line, 3);
            let (weight, calls) = match numbers[..] {
                [(own, false), (below, false), (calls, true)] => (own + below, calls),
                // Within a recursion.
                [(calls, true)] => (0.0, calls),
                _ => return,
            };
            let callee = self.function(bare_name(name));
            let callee = self.frames.builder.profile[callee].function;
            self.edges.push(Edge { call_site, callee, calls: calls as u64, weight, reenters: false, target: None });
        }
    }

    pub fn finish(mut self) -> Profile {
        let mut graph: FxHashMap<LocationId, Row> = FxHashMap::default();
        for (location, summary) in std::mem::take(&mut self.summaries) {
            let row = graph.entry(location).or_default();
            row.own += summary.own;
            row.calls = summary.calls.map(|calls| calls.saturating_add(row.calls.unwrap_or(0))).or(row.calls);
        }
        for (location, summary) in graph {
            // Only the graph counts a function's calls of itself.
            let row = self.rows.entry(location).or_insert(Row { calls: None, ..summary });
            row.calls = row.calls.max(summary.calls);
        }
        let mut rows: Vec<(LocationId, Row)> = self.rows.into_iter().collect();
        rows.sort_by_key(|(location, _)| *location);
        let (builder, thread) = (&mut self.frames.builder, ThreadId::at(0));
        let scaled = |amount: f64| (amount * self.scale).round();
        let mut time = Series { sampled: self.period.is_some(), ..Series::exact(self.metric) };
        let period = self.period.unwrap_or(1.0);
        let by_row =
            rows.iter().map(|(location, row)| (*location, row.own, (row.own / period).round().max(1.0) as u64));
        let by_bucket = |buckets: Vec<(LocationId, u64)>| {
            buckets.into_iter().map(|(at, count)| (at, count as f64 * period, count)).collect()
        };
        let costs: Vec<(LocationId, f64, u64)> = self.histogram.map_or_else(|| by_row.collect(), by_bucket);
        for (location, own, count) in costs.into_iter().filter(|(_, own, _)| *own > 0.0) {
            time.push_many(builder.node(None, location), thread, scaled(own), count);
        }
        let counts = rows.iter().filter_map(|(location, row)| Some((builder.node(None, *location), row.calls?)));
        let mut calls = Series::of_sums(Metric::new(CALLS, Unit::Count), counts.collect());
        time.edges = self.edges.iter().map(|edge| Edge { weight: scaled(edge.weight), ..*edge }).collect();
        calls.edges = self.edges.iter().map(|edge| Edge { weight: edge.calls as f64, ..*edge }).collect();
        let mut profile = self.frames.finish();
        profile.calls = if self.edges.is_empty() { Calls::Flat } else { Calls::Edges };
        profile.caveats.extend(shared_callee(&profile, &time).map(|name| {
            Code::BlindSpot.says(format!(
                "gprof splits a function's time among its callers by their numbers of calls, so the totals of those of \
                 `{name}` are guesses. Self times and counts hold. For true totals, sample with another profiler."
            ))
        }));
        profile.default_metric = Some(time.metric.name.clone());
        profile.series = [time].into_iter().chain(Some(calls).filter(|calls| !calls.samples.is_empty())).collect();
        profile
    }
}

/// The costliest function, with a tenth of the time or more, that has several callers.
fn shared_callee<'a>(profile: &'a Profile, time: &Series) -> Option<&'a str> {
    let mut inward: FxHashMap<FunctionId, (usize, f64)> = FxHashMap::default();
    for edge in time.edges.iter().filter(|edge| profile[edge.call_site].function != edge.callee) {
        let (callers, cost) = inward.entry(edge.callee).or_default();
        (*callers, *cost) = (*callers + 1, *cost + edge.weight);
    }
    let total = time.total();
    let shared = inward.into_iter().filter(|(_, (callers, cost))| *callers > 1 && *cost > 0.0 && *cost >= 0.1 * total);
    let (function, _) = shared.max_by(|a, b| a.1.1.total_cmp(&b.1.1).then(a.0.cmp(&b.0)))?;
    Some(&profile[function].name)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn both_tables_are_read_with_cycles_and_unknown_counts() {
        let text = "Flat profile:\n\nEach sample counts as 0.01 seconds.
  %   cumulative   self              self     total
 time   seconds   seconds    calls  ms/call  ms/call  name
 60.00      0.60     0.60      100     6.00     6.00  geo::area(int, std::pair<int, int>)
 30.00      0.90     0.30        4    75.00    75.00  walk
 10.00      1.00     0.10                             frame_dummy
\x0c\t\t\tCall graph
index % time    self  children    called     name
                                                 <spontaneous>
[1]     90.0    0.00    0.90                 main [1]
                0.30    0.54       4/4           walk <cycle 1> [3]
                0.06    0.00      10/100         geo::area(int, std::pair<int, int>) [4]
-----------------------------------------------
[2]     84.0    0.30    0.54       4+6       <cycle 1 as a whole> [2]
                0.30    0.54       4+6           walk <cycle 1> [3]
-----------------------------------------------
                0.30    0.54       4/4           main [1]
[3]     84.0    0.30    0.54       4+6       walk <cycle 1> [3]
                0.54    0.00      90/100         geo::area(int, std::pair<int, int>) [4]
                                   6             walk <cycle 1> [3]
-----------------------------------------------
\x0cIndex by function name\n\n   [4] geo::area   [3] walk";
        let mut reader = Reader::new("");
        reader.add(Path::new(""), text.as_bytes()).unwrap();
        insta::assert_snapshot!(crate::model::builder::outline(&reader.finish()));
    }
}
