//! What load tools print: the rate of requests, and how many failed.

use regex::Regex;

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Served {
    /// With those that failed.
    pub requests: f64,
    pub failures: f64,
    /// Of all responses.
    pub bytes: f64,
}

impl std::ops::AddAssign for Served {
    fn add_assign(&mut self, other: Self) {
        self.requests += other.requests;
        self.failures += other.failures;
        self.bytes += other.bytes;
    }
}

/// The groups of each match.
fn matches(pattern: &str, text: &str) -> Vec<Vec<String>> {
    let Ok(regex) = Regex::new(&format!("(?m){pattern}")) else { return Vec::new() };
    let groups = |found: regex::Captures<'_>| found.iter().skip(1).flatten().map(|it| it.as_str().into()).collect();
    regex.captures_iter(text).map(groups).collect()
}

/// Of all groups of all matches, as a script may run the tool more than once.
fn sum(pattern: &str, text: &str) -> f64 {
    matches(pattern, text).iter().flatten().filter_map(|it| it.parse::<f64>().ok()).fold(0.0, |sum, it| sum + it)
}

/// The seconds for each request, of each time that the tool ran.
pub fn http_rates(text: &str) -> Vec<(String, f64)> {
    let rates = matches(r"^\s*(?:Requests/sec|Requests per second):\s+([\d.]+)", text);
    rates.iter().filter_map(|it| Some(("requests".into(), 1.0 / it[0].parse::<f64>().ok()?))).collect()
}

pub fn redis_rates(text: &str) -> Vec<(String, f64)> {
    // Its progress is on the same line, behind spaces.
    let patterns = [
        r"(?:^|  )(\S(?: ?\S)*): ([\d.]+) requests per second",
        r"====== (.+) ======\n(?:.*\n)*?(?:  throughput summary: )?([\d.]+) requests per second",
        r#"^"(.+?)","([\d.]+)""#,
    ];
    let rows =
        patterns.iter().map(|it| matches(it, text)).find(|rows| rows.iter().any(|it| it[0] != "throughput summary"));
    rows.iter().flatten().filter_map(|it| Some((it[0].clone(), 1.0 / it[1].parse::<f64>().ok()?))).collect()
}

pub fn wrk(text: &str) -> Served {
    let lost = sum(r"Socket errors: connect (\d+), read (\d+), write (\d+)", text);
    let size = |it: &Vec<String>| {
        Some(
            it[0].parse::<f64>().ok()?
                * 1024_f64.powi(["", "K", "M", "G", "T"].iter().position(|unit| *unit == it[1])? as i32),
        )
    };
    Served {
        requests: sum(r"(\d+) requests in ", text) + lost,
        failures: sum(r"Non-2xx or 3xx responses: (\d+)", text) + lost,
        bytes: matches(r", ([\d.]+)([KMGT]?)B read", text).iter().filter_map(size).sum(),
    }
}

pub fn hey(text: &str) -> Served {
    let lost: f64 = text.split("Error distribution:").skip(1).map(|rest| sum(r"^  \[(\d+)\]\t[A-Za-z]", rest)).sum();
    Served {
        requests: sum(r"^  \[\d+\]\t(\d+) responses", text) + lost,
        failures: sum(r"^  \[[345]\d\d\]\t(\d+) responses", text) + lost,
        bytes: sum(r"Total data:\s+(\d+) bytes", text),
    }
}

/// It also calls a response failed that is not as long as the first. That shows in the bytes instead.
pub fn ab(text: &str) -> Served {
    let lost = sum(r"\(Connect: (\d+), Receive: (\d+), Length: \d+, Exceptions: (\d+)\)", text);
    let requests = sum(r"^Complete requests:\s+(\d+)", text);
    Served {
        requests,
        failures: (sum(r"^Non-2xx responses:\s+(\d+)", text) + lost).min(requests),
        bytes: sum(r"^HTML transferred:\s+(\d+)", text),
    }
}

/// Since version 6.2 it exits with a failure at the first error.
pub fn redis(text: &str) -> Served {
    Served {
        requests: sum(r"(\d+) requests completed", text),
        failures: matches("Error from server()", text).len() as f64,
        bytes: 0.0,
    }
}

#[cfg(test)]
mod tests {
    use crate::formats::benchmarks::harness;

    #[test]
    fn each_tool_gives_its_rate_and_its_failures() {
        let outputs = [
            "  2957 requests in 1.00s, 358.07KB read\n  Socket errors: connect 0, read 985, write 0, timeout 3\n  Non-2xx or 3xx responses: 7\nRequests/sec:   2000.00\n",
            "Summary:\n  Slowest:\t0.0091 secs\n  Requests/sec:\t1000.0\n  Total data:\t36 bytes\n  0.001 [5]\t|■\nStatus code distribution:\n  [200]\t15 responses\n  [500]\t3 responses\n\nError distribution:\n  [2]\tGet \"http://127.0.0.1/\": EOF\n",
            "This is ApacheBench, Version 2.3\nComplete requests:      20\nFailed requests:        6\n   (Connect: 0, Receive: 1, Length: 5, Exceptions: 0)\nNon-2xx responses:      5\nHTML transferred:       100 bytes\nRequests per second:    2500.00 [#/sec] (mean)\n",
            " \rSET: rps=0.0 (overall: 0.0)\r    \r====== SET ======\n  30000 requests completed in 0.82 seconds\n\nSummary:\n  throughput summary: 40000.00 requests per second\n====== GET ======\n  30000 requests completed in 0.6 seconds\n  throughput summary: 50000.00 requests per second\n",
            " \rSET: rps=9.0 (overall: 9.0)\r      \rSET: 40000.00 requests per second, p50=0.695 msec\n \rLRANGE_100 (first 100 elements): rps=1.0\r     \rLRANGE_100 (first 100 elements): 25000.00 requests per second, p50=0.975 msec\n",
            "\"test\",\"rps\",\"avg_latency_ms\"\n\"SET\",\"20000.00\",\"0.781\"\n",
        ];
        let describe = |text: &str| {
            let tool = harness(text).unwrap();
            let rows: Vec<String> =
                tool.rows(text).iter().map(|(name, time)| format!("{name} = {:.0} us", 1e6 * time)).collect();
            format!("{}: {}; {:?}", tool.name, rows.join(", "), tool.served(text))
        };
        insta::assert_snapshot!(outputs.map(describe).join("\n"));
    }
}
