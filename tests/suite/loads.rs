//! Servers under a load.

use serde_json::{Value, json};

use crate::support::versions::spent_time;
use crate::support::*;

fn served(mode: &str, requests: u32, added: Value) -> Value {
    let port = free_port();
    let (command, load) = (
        json!(["./server", port.to_string(), mode]),
        json!(["./server", port.to_string(), "ask", requests.to_string()]),
    );
    let estimate = json!({"seconds": 0.4, "hot_functions": ["answer"]});
    merged(json!({"command": command, "load": load, "ready_port": port, "estimate": estimate}), added)
}

fn without(mut arguments: Value, name: &str) -> Value {
    arguments.as_object_mut().unwrap().remove(name);
    arguments
}

#[track_caller]
fn assert_is_of_the_server_alone(result: &Value) {
    let functions = column(&result["hotspots"], "function");
    assert!(result["gate"]["status"] == "passed" && result["targets"][0]["function"] == "answer");
    assert!(!functions.contains(&"think") && !functions.contains(&"warm_up"));
    assert_mentions(text(&result["load"]["stdout_tail"]), &["answered"]);
}

#[test]
fn only_the_server_is_sampled_and_only_under_its_load() {
    require!("perf");
    let project = Project::with("server.c");
    let mut server = project.unprivileged_server();
    for (mode, profiler) in [("warm", "perf"), ("warm", "pause"), ("background", "perf")] {
        let result = server.call("cpu_sampler", served(mode, 30, json!({"profiler": profiler})));
        assert_is_of_the_server_alone(&result);
        assert_mentions(&project.read(text(&result["saved"]["load_stdout"])), &["answered 30"]);
    }
    let by_output = without(served("warm", 30, json!({"ready_output": "listening"})), "ready_port");
    assert_is_of_the_server_alone(&server.call("cpu_sampler", by_output));
    assert_eq!(project.processes(), [""; 0]);
}

#[test]
fn a_running_server_is_sampled_and_counted_under_a_load_and_runs_on() {
    require!("perf");
    let project = Project::with("server.c");
    let (mut server, call) = (project.server(), served("plain", 30, json!({})));
    let mut child = project.unprivileged("server").args([text(&call["command"][1]), "plain"]).spawn().unwrap();
    let attached = merged(without(call.clone(), "command"), json!({"pid": child.id()}));
    let sampled = server.call("cpu_sampler", attached.clone());
    let counted = server.call("counters", merged(attached, json!({"estimate": {"seconds": 0.4}})));
    let (refusal, runs_on) = (server.error("cpu_sampler", call), child.try_wait().unwrap().is_none());
    child.kill().and_then(|()| child.wait()).unwrap();
    assert_is_of_the_server_alone(&sampled);
    assert!(runs_on && number(&counted["task_clock_s"]) > 0.25);
    assert_accurate(&counted["task_clock_s"], 0.445, 0.155);
    assert_mentions(&refusal, &["another process listens"]);
}

#[test]
fn each_way_to_fail_stops_with_the_output_of_both_and_leaves_nothing() {
    require!("perf");
    let project = Project::with("server.c");
    let mut server = project.server();
    let failing = json!({"load": ["sh", "-c", "echo no answer >&2; exit 7"]});
    for (mode, added, code) in [
        ("quit", json!({}), "never_ready"),
        ("stuck", json!({"timeout_s": quick_or_accurate(1.0, 0.3)}), "never_ready"),
        ("crash", json!({}), "workload_failed"),
        ("plain", failing, "load_failed"),
        ("plain", json!({"load": ["sh", "-c", "echo no answer >&2; sleep 60 &"]}), "load_failed"),
        ("plain", json!({"load": ["sleep", "60"], "timeout_s": 1.5}), "timed_out"),
    ] {
        let result = server.call("cpu_sampler", served(mode, 30, added));
        assert_eq!((reasons(&result)[0], text(&result["stdout_tail"])), (code, "starting\n"));
        assert!(!code.ends_with("failed") || text(&result["load"]["stderr_tail"]).contains("no answer"));
        assert_eq!(project.processes(), [""; 0]);
    }
    let printing = json!({"load": ["sh", "-c", "echo $API_TOKEN; exit 1"], "env": {"API_TOKEN": "hunter2hunter2"}});
    assert_eq!(server.call("cpu_sampler", served("plain", 1, printing))["load"]["stdout_tail"], "***\n");
    assert_eq!(project.shell("grep -rl hunter2 tool-outputs || true"), "");
    let id =
        server.send("tools/call", json!({"name": "cpu_sampler", "arguments": served("plain", 100_000, json!({}))}));
    wait_until(20, &format!("call {id} drives its server"), || {
        project.processes().iter().any(|it| it.contains("\0ask"))
    });
    server.child.kill().unwrap();
    wait_until(5, "the server and its load end", || project.processes().is_empty());
}

#[test]
fn the_memory_tools_find_a_servers_leak() {
    require!("valgrind", "heaptrack");
    let project = Project::new();
    project.build("server.c", "-O1 -g -DCOST=0");
    let mut server = project.server();
    let checked = server.call("memcheck", served("plain", 20, json!({"estimate": {"leaked_bytes": 190_000}})));
    assert_eq!(checked["leaks"]["definite_bytes"], 190_000);
    project.assert_at(&checked["leak_sites"][0], "server.c", "LEAK");
    for profiler in ["valgrind", "heaptrack"] {
        let heap =
            server.call("massif", served("plain", 20, json!({"profiler": profiler, "estimate": {"peak_bytes": 2e5}})));
        project.assert_at(&heap["sites"][0], "server.c", "LEAK");
    }
}

#[test]
fn a_servers_gain_is_proven_by_its_loads_time_or_its_own_and_the_loads_figure_is_read() {
    let project = Project::with("server.c");
    let mut server = project.server();
    let baseline = server.call("baseline", served("plain", 3, json!({"estimate": {"seconds": 0.04}, "runs": 3})));
    project.build("server.c", "-O2 -g -DCOST=2");
    let mut compare = |added| {
        server
            .call("compare", merged(json!({"baseline": baseline["run"], "estimate": {"speedup": 3}, "runs": 8}), added))
    };
    let by_time = compare(spent_time(json!({"runs": 10})));
    assert!(by_time["verdict"] == "faster" && by_time["changed"][0]["function"] == "answer");
    assert_accurate(&by_time["cpu_speedup"], 4.5, 1.0);
    assert_eq!(compare(json!({"pattern": "score ([0-9]+)", "higher_is_better": true}))["verdict"], "no_difference");
}

#[test]
fn a_server_that_closes_its_connections_and_then_dies_is_blamed_whatever_its_load_says() {
    require!("perf");
    let project = Project::with("server.c");
    let mut server = project.server();
    for (mode, ending) in [("linger", "exit"), ("unwind", "exit"), ("unwind", "true"), ("crash", "true")] {
        let mut call = served(mode, 30, json!({}));
        let port = call["ready_port"].to_string();
        call["load"] = json!(["sh", "-c", format!("./server {port} ask 30; {ending}")]);
        let wrapped = json!({"command": ["sh", "-c", format!("./server {port} {mode}; exit")]});
        for call in [call.clone(), merged(call.clone(), wrapped)] {
            assert_eq!(reasons(&server.call("cpu_sampler", call))[0], "workload_failed", "{mode}, {ending}");
        }
        let mut child = project.unprivileged("server").args([&port, mode]).spawn().unwrap();
        let attached = server.call("cpu_sampler", merged(without(call, "command"), json!({"pid": child.id()})));
        child.wait().unwrap();
        assert_eq!(reasons(&attached)[0], "workload_failed", "{mode}, {ending}");
    }
}
