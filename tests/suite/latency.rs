use std::process::Command;

use serde_json::{Value, json};

use crate::support::*;

/// 1,000 requests at 50 a second, taking 1 to 1,000 ms times `scale`, in a shuffled order. Every 100th fails.
fn requests(scale: impl Fn(f64) -> f64) -> String {
    let line = |index: u64| {
        let (at, time) = (1_700_000_000_000 + 20 * index, scale((index * 7 % 1000 + 1) as f64));
        format!("{at},/{},{time:.1},{}\n", ["a", "b"][index as usize % 2], if index % 100 == 1 { 503 } else { 200 })
    };
    "timestamp,path,latency_ms,status\n".to_owned() + &(0..1000).map(line).collect::<String>()
}

fn figures(result: &Value) -> [f64; 6] {
    ["count", "p50_ms", "p90_ms", "p99_ms", "max_ms", "failures"].map(|field| number(&result[field]))
}

#[test]
fn a_file_gives_its_known_distribution_however_it_was_saved() {
    let project = Project::new();
    let clean = requests(|time| time);
    project.write("clean.csv", &clean);
    let european = clean.replace(',', ";").replace('.', ",").replace("latency_ms", "Latency (ms)");
    let european = format!("\u{feff}Load test;;;\n;;;\n{european}\n").replace('\n', "\r\n");
    project.write("excel.csv", european.encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<u8>>());
    let micro = requests(|time| 1000.0 * time).replace("_ms", " (~s)");
    project.write("latin1.csv", micro.bytes().map(|byte| if byte == b'~' { 0xb5 } else { byte }).collect::<Vec<u8>>());
    project.shell("gzip -k clean.csv && head -c 3000 clean.csv.gz > cut.gz");
    let mut server = project.server();
    for file in ["excel.csv", "latin1.csv", "clean.csv.gz"] {
        let result = server.call("latency", json!({"file": file}));
        assert_eq!(figures(&result), [1000.0, 500.0, 900.0, 990.0, 1000.0, 10.0], "{file}");
        assert_near(&result["throughput"], 50.0, 0.01);
    }
    assert!(warns(&server.call("latency", json!({"file": "cut.gz"})), "partial"));

    let mut result = server.call("latency", json!({"file": "clean.csv"}));
    assert_eq!(result["slowest"][0], json!({"time_ms": 1000.0, "row": 859, "at_s": 17.14, "label": "/b"}));
    assert_eq!(server.follow(&result["omitted"][0], json!({}))["slowest"][0]["time_ms"], 990.0);
    let early = server.call("inspect", json!({"run": result["run"], "to_s": 1, "thread": "/a"}));
    assert_eq!(early["slowest"][0]["time_ms"], 351.0);
    assert_mentions(&server.error("inspect", json!({"run": result["run"], "view": "source"})), &["no stacks", "`top`"]);
    result.as_object_mut().unwrap().retain(|key, _| !["run", "saved", "omitted"].contains(&key.as_str()));
    insta::assert_json_snapshot!(result);
}

#[test]
fn failures_without_a_time_are_counted_and_nothing_is_invented() {
    let project = Project::new();
    project.write(
        "log.jsonl",
        "{\"ms\":4}\n{\"ms\":\"timeout\"}\n{\"error\":\"refused\"}\n{\"ms\":null}\n{\"ms\":8,\"ok\":true}\n",
    );
    let mut server = project.server();
    let result = server.call("latency", json!({"file": "log.jsonl"}));
    assert_eq!(figures(&result), [5.0, 4.0, 8.0, 8.0, 8.0, 2.0]);
    assert_mentions(text(&result["summary"]), &["too few for a p99", "not in the percentiles"]);
    assert!(warns(&result, "missing_times") && result["throughput"].is_null());
    assert_eq!(server.call("latency", json!({"file": "log.jsonl", "duration_s": 2}))["throughput"], 2.5);
    project.write("empty.csv", "latency_ms\n");
    assert_eq!(reasons(&server.call("latency", json!({"file": "empty.csv"}))), ["no_samples"]);
}

#[test]
fn the_gate_catches_a_wrong_unit_and_the_wrong_tool_names_the_right_one() {
    let project = Project::new();
    project.write("times.txt", "0.012\n0.015\n0.011\n");
    project.write("heap.out", "desc: (none)\ncmd: ./app\ntime_unit: i\n#-----------\nsnapshot=0\n");
    let mut server = project.server();
    assert_mentions(&server.error("latency", json!({"file": "times.txt"})), &["line 1", "`unit`"]);
    assert_mentions(&server.error("perf_analyzer", json!({"file": "times.txt"})), &["Pass it to `latency`"]);
    assert_mentions(&server.error("latency", json!({"file": "heap.out"})), &["`massif`"]);
    let with_unit = |unit| json!({"file": "times.txt", "unit": unit, "estimate": {"p50_ms": 10}});
    assert_eq!(server.call("latency", with_unit("s"))["gate"]["status"], "passed");
    let stopped = server.call("latency", with_unit("ms"));
    assert!(reasons(&stopped) == ["estimate_missed"] && stopped["p50_ms"].is_null());
    assert!(server.call("inspect", json!({"run": stopped["run"]}))["slowest"].is_null());
    let released =
        server.follow(&stopped["next"][0], json!({"explanation": "These are cache hits, which take microseconds."}));
    assert_eq!(released["p50_ms"], 0.012);
}

#[test]
fn a_diff_tells_a_worse_tail_from_noise() {
    let project = Project::new();
    let mut server = project.server();
    project.write("load.csv", requests(|time| time));
    server.call("latency", json!({"file": "load.csv"}));
    project.write("load.csv", requests(|time| if time > 970.0 { 3.0 * time } else { 1.01 * time }));
    let after = server.call("latency", json!({"file": "load.csv"}));
    let diff = server.follow(&after["next"][0], json!({}));
    assert_eq!(column(&diff["percentiles"], "verdict"), ["within_noise", "within_noise", "slower", "inconclusive"]);
    assert_eq!(diff["percentiles"][2]["change_percent"], 200.0);
}

#[test]
fn hyperfines_commands_stay_apart() {
    require!("hyperfine");
    let project = Project::new();
    project.shell("hyperfine -N -i -r 4 --export-json runs.json 'sleep 0.02' false");
    let mut server = project.server();
    let result = server.call("latency", json!({"file": "runs.json"}));
    assert!(number(&result["p50_ms"]) >= 20.0 && result["count"] == 4 && result["failures"] == 0);
    assert_eq!(row(&result["series"], "name", "false")["failures"], 4);
    let second = server.call("latency", json!({"file": "runs.json", "column": "false"}));
    assert_eq!(second["failure_kinds"], json!([{"kind": "exit 1", "count": 4}]));
}

/// Releases a run that a busy machine took out of its estimate.
fn measure(server: &mut Server, mut arguments: Value) -> Value {
    arguments["estimate"] = json!({"p50_ms": 1});
    let result = server.call("latency", arguments);
    if reasons(&result) != ["estimate_missed"] {
        return result;
    }
    server.follow(&result["next"][0], json!({"explanation": "Other work on this machine changes the median wait."}))
}

#[test]
fn processes_that_share_a_core_show_the_delay_that_the_kernel_told_them() {
    let project = Project::with("rivals.c");
    let mut server = project.unprivileged_server();
    let result = measure(&mut server, json!({"command": ["./rivals", "200", "fork"]}));
    let told = project.read(text(&result["saved"]["stdout"]));
    assert_eq!(told.lines().count(), 2);
    for (name, waited) in told.lines().filter_map(|line| line.split_once(' ')) {
        let (thread, waited) = (row(&result["by_thread"], "name", name), waited.parse::<f64>().unwrap());
        assert_accurate(&thread["waiting_ms"], waited, 30.0 + 0.1 * waited);
        assert_accurate(&thread["running_ms"], 200.0, 40.0);
    }
    assert!(number(&result["waiting_percent"]) > 35.0 && number(&result["max_ms"]) > 0.5);
    assert_eq!(figures_of_raw(&mut server, &result), (result["count"].clone(), result["p99_ms"].clone()));
}

fn figures_of_raw(server: &mut Server, result: &Value) -> (Value, Value) {
    let again = server.call("latency", json!({"file": result["saved"]["raw"]}));
    (again["count"].clone(), again["p99_ms"].clone())
}

#[test]
fn a_running_process_is_watched_from_now_on_and_left_running() {
    let project = Project::with("rivals.c");
    let mut server = project.server();
    let mut rivals = Command::new(project.path("rivals")).args(["5000", "fork"]).spawn().unwrap();
    let mut sleeper = Command::new("sleep").arg("20").spawn().unwrap();
    let busy = measure(&mut server, json!({"pid": rivals.id(), "duration_s": 0.5}));
    let idle = measure(&mut server, json!({"pid": sleeper.id(), "duration_s": 0.1}));
    let child = row(&busy["by_thread"], "name", "child");
    assert!(rivals.try_wait().unwrap().is_none());
    project.shell(&format!("kill {} {} {}", child["pid"], rivals.id(), sleeper.id()));
    assert!(rivals.wait().is_ok() && sleeper.wait().is_ok());
    assert!(number(&child["waiting_percent"]) > 40.0);
    assert_accurate(&json!(number(&child["waiting_ms"]) + number(&child["running_ms"])), 500.0, 200.0);
    assert!(idle["count"] == 0 && idle["p50_ms"].is_null());
}

#[test]
fn a_page_shows_a_failures_own_name() {
    let project = Project::new();
    project.write("log.jsonl", "{\"ms\":4}\n{\"ms\":9,\"error\":\"ECONNRESET\"}\n");
    let mut server = project.server();
    let result = server.call("latency", json!({"file": "log.jsonl"}));
    let page = project.read(text(&server.call("export", json!({"run": result["run"], "format": "html"}))["path"]));
    let table = page.split_once("id=\"result-failure_kinds\"").unwrap().1.split_once("</section>").unwrap().0;
    assert_mentions(table, &["ECONNRESET"]);
}
