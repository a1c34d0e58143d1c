use serde_json::{Value, json};

use crate::support::*;

fn export(server: &mut Server, run: &Value, format: &str) -> String {
    text(&server.call("export", json!({"run": run["run"], "format": format}))["path"]).into()
}

#[test]
fn other_viewers_read_the_exports_and_agree_on_the_costs() {
    require!("callgrind_annotate", "go");
    let project = Project::with("split.c");
    let mut server = project.server();
    let run = server.sample_with("./split 600", 0.6, json!({"profiler": "pause"}));
    let (total, hottest) = (number(&run["total"]), number(&run["hotspots"][0]["self"]));
    let cost_on = |report: &str, mark: &str| -> f64 {
        let line = report.lines().find(|line| line.contains(mark)).unwrap_or_else(|| panic!("no {mark}: {report}"));
        line.split_whitespace().next().unwrap().replace([',', 'n', 's'], "").parse().unwrap()
    };
    let annotated = project.shell(&format!("callgrind_annotate --auto=no {}", export(&mut server, &run, "callgrind")));
    assert_eq!((cost_on(&annotated, "PROGRAM TOTALS"), cost_on(&annotated, ":sixty")), (total, hottest));

    let pprof = "GOCACHE=$PWD/go HOME=$PWD go tool pprof -top -noinlines -unit=ns -nodefraction=0";
    let top = project.shell(&format!("{pprof} {}", export(&mut server, &run, "pprof")));
    assert_mentions(&top, &[&format!("of {total}ns total")]);
    assert_eq!(cost_on(&top, " sixty"), hottest);

    let firefox = project.read_json(&export(&mut server, &run, "firefox").into());
    let thread = &firefox["threads"][0];
    let weight: f64 = rows(&thread["samples"]["weight"]).iter().map(number).sum();
    assert_near(&(weight * number(&firefox["meta"]["interval"]) * 1e6).into(), total, 0.01 * total);
    assert!(rows(&thread["stringArray"]).contains(&"sixty".into()));

    assert_mentions(&project.read(&export(&mut server, &run, "svg")), &["<svg", "sixty ("]);
    assert_mentions(&project.read(&export(&mut server, &run, "folded")), &["main;ninety;sixty "]);
}

#[test]
fn call_counts_survive_and_a_stopped_run_is_withheld() {
    require!("valgrind");
    let project = Project::with("calls.c");
    let mut server = project.server();
    let count =
        |calls: u64| json!({"command": ["./calls"], "estimate": {"calls": [{"function": "leaf", "count": calls}]}});
    let run = server.call("execution_counts", count(7000));
    let file = export(&mut server, &run, "callgrind");
    let again = server.call("perf_analyzer", json!({"file": file, "top": 30}));
    assert_eq!((&again["total"], &row(&again["hotspots"], "function", "leaf")["calls"]), (&run["total"], &json!(7000)));
    let stopped = server.call("execution_counts", count(1));
    let held = server.call("export", json!({"run": stopped["run"], "format": "folded"}));
    assert!(held["gate"]["status"] == "stopped" && held.get("path").is_none());
}
