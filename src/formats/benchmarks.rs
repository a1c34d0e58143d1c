//! What benchmark harnesses and load tools print. Most run for a fixed time, so only their figures tell the speed.

use std::borrow::Cow;

use regex::{Regex, regex};

use super::loads::{self, Served};

pub const OWN_FIGURE_REMEDY: &str = "To compare, give `metric: \"reported\"` and a `pattern` for its figure.";

/// A benchmark's name, and the seconds that one iteration took.
pub type Row = (String, f64);

#[derive(Clone, Copy)]
pub struct Harness {
    pub name: &'static str,
    /// A regular expression that only its output matches.
    sign: &'static str,
    read: Option<fn(&str) -> Vec<Row>>,
    /// Part of the name of the function in which it runs what it times.
    pub iteration: &'static str,
    /// If it prints its benchmarks in no fixed order: a variable, and the option in it that gives each a name of its own.
    long_names: Option<(&'static str, &'static str)>,
    /// For a load tool.
    served: Option<fn(&str) -> Served>,
}

const fn unread(name: &'static str, sign: &'static str) -> Harness {
    Harness { name, sign, read: None, iteration: "", long_names: None, served: None }
}

const fn read(name: &'static str, sign: &'static str, read: fn(&str) -> Vec<Row>, iteration: &'static str) -> Harness {
    Harness { read: Some(read), iteration, ..unread(name, sign) }
}

const fn load(
    name: &'static str,
    sign: &'static str,
    read: fn(&str) -> Vec<Row>,
    served: fn(&str) -> Served,
) -> Harness {
    Harness { read: Some(read), served: Some(served), ..unread(name, sign) }
}

const HARNESSES: [Harness; 19] = [
    read("Criterion", r"time: +\[[0-9.]+ [pnµum]?s ", |text| numbered(criterion(text)), "Bencher"),
    read(
        "Google Benchmark",
        r"^Benchmark +Time +CPU +Iterations",
        |text| by_part(text, "^Benchmark +Time +CPU", google),
        "BenchmarkInstance::Run",
    ),
    read("go test -bench", r"[0-9]\s+[0-9.]+ ns/op", |text| by_part(text, "^goos: ", go), "(*B).runN"),
    Harness {
        long_names: Some(("PYTEST_ADDOPTS", "--benchmark-name=long")),
        ..read("pytest-benchmark", r"^Name \(time in [num]?s\)", pytest, "runner")
    },
    read("Rust's bench harness", r"bench: +[0-9,.]+ ns/iter", |text| numbered(libtest(text)), "ns_iter_inner"),
    load("wrk", r"\d+ requests in [\d.]+\w+, [\d.]+\w?B read", |text| numbered(loads::http_rates(text)), loads::wrk),
    load("hey", r"^  Slowest:\t", |text| numbered(loads::http_rates(text)), loads::hey),
    load("ab", r"^This is ApacheBench", |text| numbered(loads::http_rates(text)), loads::ab),
    load(
        "redis-benchmark",
        r#"requests per second, p50=|\d+ requests completed in |^"test","rps""#,
        |text| numbered(loads::redis_rates(text)),
        loads::redis,
    ),
    unread("Google Benchmark", r#"^ +"cpu_time": |^name,iterations,real_time"#),
    unread("JMH", r"^# JMH version|^Benchmark .*Mode +Cnt +Score"),
    unread("timeit", r"loops?, best of [0-9]+: "),
    unread("pyperf", r"Mean \+- std dev: "),
    unread("Benchmark.js", r" ops/sec ±"),
    unread("Tinybench", r"Task [Nn]ame.*(ops/s|Latency|Throughput)|name +hz +min +max"),
    unread("mitata", r"^benchmark +(avg \(min|time \(avg\))"),
    unread("Divan", r"fastest +│ slowest +│ median"),
    unread("Catch2", r"^benchmark name +samples +iterations"),
    unread("nanobench or hyperfine", r"\| +ns/\w+ \| +\w+/s \||Time \(mean ± σ\)"),
];

fn pattern(text: &str) -> Option<Regex> {
    Regex::new(&format!("(?m){text}")).ok()
}

pub fn without_colours(text: &str) -> Cow<'_, str> {
    regex!("\x1b\\[[0-9;]*[A-Za-z]|\r").replace_all(text, "")
}

/// The one that printed `stdout`.
pub fn harness(stdout: &str) -> Option<Harness> {
    let text = without_colours(stdout);
    let mut signed = HARNESSES.into_iter().filter(|harness| pattern(harness.sign).is_some_and(|it| it.is_match(&text)));
    // A program of the user's own may print `ns/op` too.
    signed.find(|harness| !harness.is_read() || !harness.rows(stdout).is_empty())
}

impl Harness {
    pub fn is_read(&self) -> bool {
        self.read.is_some()
    }

    pub fn is_load(&self) -> bool {
        self.served.is_some()
    }

    pub fn served(&self, stdout: &str) -> Served {
        self.served.map(|read| read(&without_colours(stdout))).unwrap_or_default()
    }

    /// A name that two benchmarks share, and how to ask for longer ones.
    pub fn clash(&self, stdout: &str) -> Option<(String, (&'static str, &'static str))> {
        let (rows, mut names) = (self.rows(stdout), std::collections::HashSet::new());
        rows.into_iter().map(|row| row.0).find(|name| !names.insert(name.clone())).zip(self.long_names)
    }

    /// A benchmark that was repeated has several rows.
    pub fn rows(&self, stdout: &str) -> Vec<Row> {
        let mut rows = self.read.map(|read| read(&without_colours(stdout))).unwrap_or_default();
        rows.retain(|(_, seconds)| seconds.is_finite() && *seconds > 0.0);
        rows
    }
}

/// For a harness that repeats no benchmark: a name that comes again is another's.
fn numbered(mut rows: Vec<Row>) -> Vec<Row> {
    let mut counts = std::collections::HashMap::new();
    for (name, _) in &mut rows {
        if let count @ 2.. = *counts.entry(name.clone()).and_modify(|it| *it += 1).or_insert(1) {
            *name += &format!(" #{count}");
        }
    }
    rows
}

/// Each program or package starts its part with `heading`. If there are several, a name says which it is from.
fn by_part(text: &str, heading: &str, read: fn(&str) -> Vec<Row>) -> Vec<Row> {
    let parts: Vec<&str> =
        pattern(heading).iter().flat_map(|it| it.split(text)).filter(|it| !read(it).is_empty()).collect();
    let named = |(index, part): (usize, &&str)| {
        let package =
            part.lines().find_map(|line| line.strip_prefix("pkg: ")).map_or(format!("#{}", index + 1), Into::into);
        let prefix = if parts.len() > 1 { package + " " } else { String::new() };
        read(part).into_iter().map(move |(name, seconds)| (format!("{prefix}{name}"), seconds))
    };
    parts.iter().enumerate().flat_map(named).collect()
}

pub fn seconds_in(unit: &str) -> Option<f64> {
    Some(match unit {
        "ps" => 1e-12,
        "ns" | "nsec" => 1e-9,
        "us" | "µs" | "μs" | "usec" => 1e-6,
        "ms" | "msec" => 1e-3,
        "s" | "sec" => 1.0,
        _ => return None,
    })
}

fn seconds(number: &str, unit: &str) -> Option<f64> {
    Some(number.replace(',', "").parse::<f64>().ok()? * seconds_in(unit)?)
}

/// `fib 20                  time:   [26.029 µs 26.251 µs 26.505 µs]`. A long name has the line before to itself.
fn criterion(text: &str) -> Vec<Row> {
    let row = |(before, line): (&str, &str)| {
        let (name, interval) = line.split_once("time:   [")?;
        let words: Vec<&str> = interval.split(' ').collect();
        let name = Some(name.trim()).filter(|name| !name.is_empty()).unwrap_or(before.trim());
        Some((name.into(), seconds(words.get(2)?, words.get(3)?)?))
    };
    [""].into_iter().chain(text.lines()).zip(text.lines()).filter_map(row).collect()
}

/// `BM_copy/64       12.3 ns         12.1 ns     56000000 bytes_per_second=4.9G/s`
fn google(text: &str) -> Vec<Row> {
    let row = |line: &str| {
        let words: Vec<&str> = line.split_whitespace().collect();
        let at = words.windows(4).position(|it| seconds(it[0], it[1]).and(seconds(it[2], it[3])).is_some())?;
        let name = words[..at].join(" ");
        let is_other_summary = ["_mean", "_stddev", "_cv"].iter().any(|end| name.ends_with(end));
        let name = name.strip_suffix("_median").unwrap_or(&name).into();
        seconds(words[at], words[at + 1]).filter(|_| !is_other_summary).map(|time| (name, time))
    };
    text.lines().filter_map(row).collect()
}

/// `BenchmarkSum-2      1000000        1043 ns/op         0 B/op`. What a benchmark prints can split the line.
fn go(text: &str) -> Vec<Row> {
    let mut name = None;
    let row = |line| {
        let words: Vec<&str> = str::split_whitespace(line).collect();
        name = words.first().filter(|word| word.starts_with("Benchmark")).copied().or(name);
        let figure = words.windows(2).find(|pair| pair[1] == "ns/op")?;
        Some((name?.into(), seconds(figure[0], "ns")?))
    };
    text.lines().filter_map(row).collect()
}

/// `test sum ... bench:       1,234.50 ns/iter (+/- 15.20)`
fn libtest(text: &str) -> Vec<Row> {
    let row = |line: &str| {
        let (name, figures) = line.strip_prefix("test ")?.split_once("... bench:")?;
        Some((name.trim().into(), seconds(figures.split_whitespace().next()?, "ns")?))
    };
    text.lines().filter_map(row).collect()
}

/// `test_sum[10]   1.2000 (1.0)   9.1000 (1.0)   1.4000 (1.0) ...`, under `Name (time in us)   Min   Max   Mean ...`.
fn pytest(text: &str) -> Vec<Row> {
    let cells = |line: &'_ str| -> Vec<String> {
        line.split("  ").map(str::trim).filter(|cell| !cell.is_empty()).map(Into::into).collect()
    };
    let mut columns: Option<(String, usize)> = None;
    let row = |line: &str| {
        if let Some((unit, _)) = line.strip_prefix("Name (time in ").and_then(|rest| rest.split_once(')')) {
            let titles = cells(line);
            let best = ["Median", "Mean", "Min"].iter().find_map(|wanted| titles.iter().position(|it| it == wanted));
            columns = best.map(|at| (unit.into(), at));
        } else if line.trim().is_empty() {
            columns = None;
        }
        let ((unit, at), cells) = (columns.as_ref()?, cells(line));
        Some((cells.first()?.clone(), seconds(cells.get(*at)?.split(' ').next()?, unit)?))
    };
    text.lines().filter_map(row).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_harness_is_told_and_read() {
        let outputs = [
            "short                   time:   [1.0100 ms \x1b[1m1.0200 ms\x1b[0m 1.0300 ms]\n                        change: [-1.2% +0.1% +1.3%] (p = 0.9 > 0.05)\na group/with a rather long name/64\n                        time:   [990.00 ns 1.0100 µs 1.0400 µs]\n                        thrpt:  [58.7 MiB/s 60.4 MiB/s 61.6 MiB/s]\n                 change:\n                        time:   [-2.1% -0.5% +1.0%] (p = 0.5 > 0.05)\n",
            "---\nBenchmark             Time             CPU   Iterations\n---\nBM_sum<int, 4>/8       12.5 ns         12.0 ns     56000000 items=3/s\nBM_io_mean    2.00 ms   1.00 ms    3\nBM_io_median    3.00 ms   1.00 ms    3\nBM_io_cv    1.20 %   1.00 %    3\nBM_sum_BigO   0.31 N   0.30 N\n",
            "goos: linux\r\nBenchmarkSum-2   \t 1000000\t      1043 ns/op\t 0 B/op\r\nBenchmarkLoud/big-2 \thello\r\n     100\t  0.50 ns/op\r\nPASS\r\n",
            "--- benchmark: 2 tests ---\nName (time in us)        Min                Max              Median          OPS (Kops/s)\n------\ntest_a[one two]       1.0000 (1.0)      9.0000 (1.0)       1.5000 (1.0)      666.6 (1.0)\ntest_b            1,000.0000 (>1000.0)  9,000.0000 (1.0)   1,500.0000 (1.0)    0.6 (0.00)\n------\n\nLegend:  1  2  3\n",
            "test it ... ignored\ntest sum ... bench:       1,234.50 ns/iter (+/- 15.20)\n",
            "5000 loops, best of 5: 41.2 usec per loop\n",
            "join x 1,204 ops/sec ±0.91% (88 runs sampled)\n",
            "Sorted 1,000 rows in 12 ms (83 ops/sec)\ntime: 3 s\n",
        ];
        let describe = |text: &str| {
            let found = harness(text);
            let rows = found.map(|it| it.rows(text)).unwrap_or_default();
            let rows: Vec<String> = rows.iter().map(|(name, time)| format!("{name} = {:.1} ns", 1e9 * time)).collect();
            format!("{}: {}", found.map_or("none", |it| it.name), rows.join("; "))
        };
        insta::assert_snapshot!(outputs.map(describe).join("\n"));
        let twice =
            |at: usize, heading: &str| describe(&["a", "b"].map(|it| heading.replace("{}", it) + outputs[at]).concat());
        assert!(twice(4, "").ends_with("sum = 1234.5 ns; sum #2 = 1234.5 ns"));
        assert!(twice(1, "").contains("#1 BM_io = 3000000.0 ns; #2 BM_sum"));
        let packages = "goos: linux\npkg: a\nBenchmarkX 1 2 ns/op\nBenchmarkX 1 3 ns/op\ngoos: linux\npkg: b\nBenchmarkX 1 4 ns/op\n";
        assert!(describe(packages).ends_with("a BenchmarkX = 2.0 ns; a BenchmarkX = 3.0 ns; b BenchmarkX = 4.0 ns"));
        let clash = |text: &str| harness(text).and_then(|it| it.clash(text)).map(|it| it.0);
        assert_eq!([clash(outputs[3]), clash(&outputs[3].repeat(2))], [None, Some("test_a[one two]".into())]);
        assert!(HARNESSES.iter().all(|harness| pattern(harness.sign).is_some()));
    }
}
