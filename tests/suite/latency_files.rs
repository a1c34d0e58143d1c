//! What load tools and servers write, and files that are large.

use serde_json::{Value, json};

use crate::support::*;

/// 20 requests of 10 to 29 ms in a shuffled order, a second apart. Every fifth fails.
fn requests(line: impl Fn(u64, u64, u16) -> String) -> String {
    (0..20).map(|index| line(index, 10 + index * 7 % 20, if index % 5 == 0 { 502 } else { 200 }) + "\n").collect()
}

/// With user agents of several lengths.
fn access_log(ending: fn(u64) -> String) -> String {
    requests(|second, ms, status| {
        let agent = ["curl/8", "Mozilla/5.0 (X11; Linux x86_64)"][second as usize % 2];
        let start = format!("127.0.0.1 - - [03/Mar/2026:10:00:{second:02} +0000] \"GET /items?id={ms} HTTP/1.1\"");
        format!("{start} {status} 612 \"-\" \"{agent}\" {}", ending(ms))
    })
}

fn read(project: &Project, server: &mut Server, content: &str, mut arguments: Value) -> Value {
    project.write("times", content);
    arguments["file"] = "times".into();
    server.call("latency", arguments)
}

#[test]
fn logs_and_files_without_a_header_give_their_times_and_failures() {
    let project = Project::new();
    let mut server = project.server();
    let keyed = access_log(|ms| format!("rt=0.0{ms} uct=\"0.001\" urt=0.002, 0.003"));
    let vegeta =
        requests(|at, ms, status| format!("17000000{at:02}000000000,{status},{ms}000000,0,2,,b2s=,,{at},GET,/a,"));
    let jmeter = requests(|at, ms, status| {
        format!("17000000{at:02}000,{ms},home,{status},,users 1-1,text,{},,9", status == 200)
    });
    let haproxy = requests(|at, ms, status| {
        format!(
            "10.0.0.1:609 [03/Mar/2026:10:00:{at:02}.184] web web/s1 0/0/1/5/{ms} {status} 133 - - ---- 4/4/3/3/0 0/0 \"GET / HTTP/1.1\""
        )
    });
    let envoy = requests(|at, ms, status| {
        format!(
            "[2026-03-03T10:00:{at:02}.310Z] \"GET /a HTTP/2\" {status} - 154 7 {ms} 5 \"-\" \"curl\" \"id\" \"host\" \"-\""
        )
    });
    let logfmt = requests(|at, ms, status| {
        format!("ts=2026-03-03T10:00:{at:02}Z msg=\"all done\" duration={ms}ms status={status}")
    });
    for (content, arguments) in [
        (&access_log(|ms| format!("0.0{ms}")), json!({"unit": "s"})),
        (&access_log(|ms| format!("0.0{ms} 0.001")), json!({"column": "13", "unit": "s"})),
        (&access_log(|ms| format!("{ms}000")), json!({"unit": "us"})),
        (&keyed, json!({"unit": "s"})),
        (&keyed, json!({"column": "rt", "unit": "s"})),
        (&vegeta, json!({})),
        (&vegeta, json!({"column": "3", "unit": "ns"})),
        (&jmeter, json!({})),
        (
            &requests(|at, ms, status| format!("ts:17000000{at:02}\tstatus:{status}\treqtime:0.0{ms}")),
            json!({"unit": "s"}),
        ),
        (&haproxy, json!({})),
        (&envoy, json!({})),
        (&format!("level=info msg=listening\n{logfmt}"), json!({})),
    ] {
        let result = read(&project, &mut server, content, arguments);
        let figures = ["count", "p50_ms", "max_ms", "failures"].map(|field| number(&result[field]));
        assert_eq!(figures, [20.0, 19.0, 29.0, 4.0], "{content}");
        assert_near(&result["throughput"], 1.0, 0.06);
    }
    project.write("combined.log", access_log(|_| String::new()));
    assert_mentions(&server.error("latency", json!({"file": "combined.log"})), &["without times", "$request_time"]);
}

#[test]
fn no_count_of_failures_is_claimed_where_outcomes_were_not_read() {
    let project = Project::new();
    let mut server = project.server();
    let ab = requests(|at, ms, _| format!("Tue Mar 03 10:00:{at:02} 2026\t17725320{at:02}\t1\t{}\t{ms}\t8", ms - 1));
    for (content, arguments) in [
        ("starttime\tseconds\tctime\tdtime\tttime\twait\n".to_owned() + &ab, json!({})),
        (requests(|_, ms, status| format!("GET /a {status} {ms} ms")), json!({})),
        ("path,ms\n".to_owned() + &requests(|at, ms, _| format!("/{},{ms}", at % 2)), json!({})),
        ("ms,status\n".to_owned() + &requests(|_, ms, status| format!("{ms},{}", status % 100 * 7)), json!({})),
    ] {
        let result = read(&project, &mut server, &content, arguments);
        assert_eq!(result["p50_ms"], 19.0, "{content}");
        assert!(result["failures"].is_null() && result["by_label"][0]["failures"].is_null(), "{result}");
        assert!(text(&result["note"]).contains("Failures are unknown") && !text(&result["summary"]).contains("failed"));
    }
}

#[test]
fn histograms_and_percentiles_are_refused_whatever_column_is_asked_for() {
    let project = Project::new();
    let mut server = project.server();
    for (content, column, cause) in [
        ("latency_ms,count\n10,100\n19,9000\n100,50\n", "latency_ms", "a histogram"),
        ("range_ms,frequency\n0-10,100\n10-20,9000\n", "frequency", "a histogram"),
        ("Latenz (ms);Anzahl\n10;100\n19;9000\n100;50\n", "1", "a histogram"),
        ("latency_ms,share\n10,0.1\n19,0.8\n100,0.1\n", "1", "a histogram"),
        ("10ms 100\n19ms 9000\n100ms 50\n", "1", "a histogram"),
        ("le,value\n0.1,5\n0.5,90\n+Inf,93\n", "le", "a histogram"),
        ("      3 10\n    900 19\n     50 100\n", "2", "uniq -c"),
        ("    900 19\n     50 100\n      3 10\n", "2", "uniq -c"),
        ("{\"ms\":10,\"count\":100}\n{\"ms\":19,\"count\":9000}\n", "ms", "a histogram"),
        ("{\"bounds_ms\":[10,19],\"counts\":[100,9000]}", "bounds_ms", "a histogram"),
        ("a_bucket{le=\"0.1\"} 5\na_bucket{le=\"+Inf\"} 9\na_sum 2\n", "2", "Prometheus"),
        ("@us:\n[1, 2)  3 |@   |\n[2, 4)  9 |@@@@|\n", "2", "a drawn histogram"),
        ("  Latency Distribution\n  50%  22.99ms\n  75%  28.39ms\n  99%  35.91ms\n", "2", "percentiles"),
        ("50%  22.99ms\n75%  28.39ms\n99%  35.91ms\n", "2", "percentiles"),
        ("0.5 22\n0.9 28\n0.99 35\n", "2", "percentiles"),
        ("percentile,latency_ms\n50,22\n90,28\n", "latency_ms", "percentiles"),
        ("stat,latency_ms\nmin,2\nmean,9\np99,28\n", "latency_ms", "statistics"),
        ("Percentage served,Time in ms\n0,12.1\n1,16.1\n2,16.2\n", "2", "`-g FILE`"),
        (
            "  Value  Percentile  TotalCount  1/(1-Percentile)\n  0.2  0.0  1  1.00\n  0.6  0.1  98  1.11\n",
            "Value",
            "HdrHistogram",
        ),
    ] {
        project.write("table", content);
        for arguments in [json!({"file": "table"}), json!({"file": "table", "column": column, "unit": "ms"})] {
            // Without a header, the first call may only ask which column.
            let message = server.error("latency", arguments.clone());
            assert!(
                message.contains(cause) || (arguments["column"].is_null() && message.contains("`column`")),
                "{message}"
            );
        }
    }
}

#[test]
fn a_number_on_the_command_line_needs_no_digit_before_its_point() {
    let project = Project::new();
    project.write("times.txt", ".1\n.2\n.3\n");
    let output = project.cli("latency times.txt --unit ms --p50-ms .2 --budget-ms .25 --json");
    let result: Value = serde_json::from_slice(&output.stdout).unwrap();
    assert_eq!([&result["p50_ms"], &result["over_budget"]].map(number), [0.2, 1.0]);
}

#[test]
fn any_line_end_gives_the_same_profile() {
    let project = Project::new();
    let mut server = project.server();
    for end in ["\n", "\r", "\r\n", "\r\r\n"] {
        project.write("stacks", ["main;parse 70", "main;scan 30", ""].join(end));
        assert_eq!(server.call("perf_analyzer", json!({"file": "stacks"}))["total"], 100.0, "{end:?}");
    }
}

#[cfg(all(target_os = "linux", target_env = "gnu"))]
#[test]
fn a_row_takes_under_32_bytes_of_memory() {
    type Form = (&'static str, fn(u64) -> String, &'static str);
    const ROWS: u64 = 60_000;
    let project = Project::new();
    // glibc counts the heap exactly. Resident memory varies by megabytes with what the allocator keeps for each thread.
    let result_and_peak = |words: &str| {
        let output = project.command().args(words.split(' ')).env("LD_PRELOAD", "libmemusage.so").output().unwrap();
        let log = String::from_utf8_lossy(&output.stderr);
        let peak = log.split_once("heap peak: ").and_then(|(_, rest)| rest.split(',').next()?.parse::<u64>().ok());
        (serde_json::from_slice::<Value>(&output.stdout).expect(&log), peak.expect(&log))
    };
    let peaks = |(start, line, end): Form, rows: u64| {
        project.write("times", format!("{start}{}{end}", (0..rows).map(line).collect::<String>()));
        let (result, reading) = result_and_peak("latency times --unit ms --json");
        assert!(number(&result["count"]) >= rows as f64 && result["max_ms"] == 999.0);
        let (page, inspecting) = result_and_peak(&format!("inspect {} --offset 50 --json", text(&result["run"])));
        assert_eq!(page["slowest"][0]["time_ms"], 999.0);
        [reading, inspecting]
    };
    let forms: [Form; 4] = [
        ("", |row| format!("{}\n", row * 7 % 1000), ""),
        ("[", |row| format!("{},", row * 7 % 1000), "1]"),
        ("ts,url,ms,status\n", |row| format!("{},/{row},{},200\n", 1_700_000_000_000 + row, row * 7 % 1000), ""),
        ("", |row| format!("{{\"ms\":{},\"ok\":true}}\n", row * 7 % 1000), ""),
    ];
    // The difference of two sizes leaves out what any file needs. Lists grow by doubling, and so do the sizes.
    for form in forms {
        let [few, many] = [ROWS, 2 * ROWS].map(|rows| peaks(form, rows));
        let per_row = [0, 1].map(|call| many[call].saturating_sub(few[call]) / ROWS);
        assert!(per_row.iter().all(|bytes| (1..32).contains(bytes)), "{per_row:?} bytes for rows like {}", form.1(1));
    }
}

#[test]
fn a_file_past_a_limit_is_refused_before_it_is_parsed() {
    let project = Project::new();
    let mut server = project.server();
    project.write("rows", "1\n".repeat(50_000_001));
    assert_mentions(&server.error("latency", json!({"file": "rows"})), &["50,000,000 rows", "Pass a part"]);
    project.write("row", format!("ms\n1\n{}\n", ",".repeat(9 << 20)));
    assert_mentions(&server.error("latency", json!({"file": "row"})), &["8 MiB"]);
    project.shell("truncate -s 1025M rows");
    assert_mentions(&server.error("latency", json!({"file": "rows"})), &["1 GiB"]);
}
