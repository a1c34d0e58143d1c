//! `compare` on a server, under real load tools.

use serde_json::{Value, json};

use crate::support::versions::comparison;
use crate::support::*;

const SLOW: &str = "200 ok 0.05";
const FAST: &str = "200 ok 0.002";

/// `{}` in `load` stands for the address. The settings are those of tests/programs/http_server.c.
fn compared(old: &str, new: &str, load: &[&str], added: Value) -> Value {
    let (project, port) = (Project::new(), free_port());
    project.build("http_server.c", "-g");
    project.write("settings", old);
    project.commit("Start");
    project.write("settings", new);
    let load: Vec<String> = load.iter().map(|word| word.replace("{}", &format!("http://127.0.0.1:{port}/"))).collect();
    let command = json!(["./http_server", port.to_string()]);
    let call = json!({"revision": "main", "command": command, "load": load, "ready_output": "listening", "runs": 8, "estimate": {"speedup": 12}});
    project.server().call("compare", comparison(merged(call, added)))
}

#[test]
fn a_load_tools_rate_decides_and_more_failures_are_another_answer() {
    require!("git", "wrk", "hey", "ab");
    for load in ["wrk -t1 -c1 -d1s {}", "hey -c 1 -z 200ms {}", "ab -n 5 {}"] {
        let load: Vec<&str> = load.split(' ').collect();
        let result = compared(SLOW, FAST, &load, json!({}));
        assert_eq!(
            json!([result["verdict"], result["harness"], result["unchecked"]]),
            json!(["faster", load[0], null])
        );
        assert_eq!(result["checked"], json!(["exit status", "failed requests"]));
        assert!(!checks_accuracy() || number(&result["speedup"]) > 3.0);
        let with_pattern = json!({"pattern": r"Requests.\D*([\d.]+)", "higher_is_better": true});
        for added in [json!({}), with_pattern] {
            assert_mentions(
                text(&compared(SLOW, "500 no 0", &load, added)["difference"]),
                &["More requests fail", load[0]],
            );
        }
    }
}

#[test]
fn under_a_load_tool_time_counts_for_each_request() {
    require!("git", "hey");
    let result = compared(SLOW, FAST, &["hey", "-c", "1", "-z", "200ms", "{}"], json!({"metric": "wall"}));
    assert_eq!(result["verdict"], "faster");
    assert!(!checks_accuracy() || number(&result["speedup"]) > 3.0 && number(&result["cpu_speedup"]) > 0.5);
    assert_mentions(text(&result["summary"]), &["for each request"]);
}

#[test]
fn error_pages_and_shorter_responses_are_no_checked_answer() {
    require!("git", "ab");
    for (old, new, why) in
        [("404 no 0.05", "404 no 0.002", "Most requests fail"), ("200 many-rows 0.05", FAST, "A response has")]
    {
        assert_mentions(text(&compared(old, new, &["ab", "-n", "5", "{}"], json!({}))["unchecked"]), &[why]);
    }
}

#[test]
fn another_load_that_runs_for_a_fixed_time_gets_no_verdict_until_it_has_a_pattern() {
    require!("git", "/usr/bin/python3");
    let asking = "import socket, time\nend, count = time.time() + 0.3, 0\nwhile time.time() < end:\n    it = socket.create_connection(('127.0.0.1', '{}'[17:-1]))\n    it.send(b'GET /')\n    count += 2 * it.recv(99).endswith(b'ok')\n";
    let printing = format!("{asking}print('rate', count)");
    // Its count is the same in all of the old side's runs.
    let rounding = format!("{asking}print('fifties', count // 50)");
    for (script, added) in [(asking, json!({})), (&printing, json!({"metric": "cpu"})), (&rounding, json!({}))] {
        let result = compared(SLOW, FAST, &["/usr/bin/python3", "-Sc", script], added);
        assert!(result["verdict"] == "inconclusive" && result["speedup"].is_null() && warns(&result, "timed_harness"));
        assert_eq!(result["next"][0]["needs"], json!(["estimate", "pattern"]));
    }
    let by_rate = json!({"pattern": r"rate (\d+)", "higher_is_better": true});
    assert_eq!(compared(SLOW, FAST, &["/usr/bin/python3", "-Sc", &printing], by_rate)["verdict"], "faster");
}

#[test]
fn redis_benchmark_is_read() {
    require!("git", "redis-server", "redis-benchmark");
    let (project, port) = (Project::new(), free_port().to_string());
    let version =
        |settings: &str| project.write("redis.conf", format!("bind 127.0.0.1\nport {port}\nsave \"\"\n{settings}\n"));
    version("");
    project.commit("Start");
    version("maxclients 99");
    let load = json!(["redis-benchmark", "-h", "127.0.0.1", "-p", port, "-c", "1", "-n", "200", "-t", "set,get"]);
    let call = json!({"revision": "main", "command": ["redis-server", "redis.conf"], "load": load, "ready_output": "Ready to accept", "runs": 9});
    let mut server = project.server();
    let same = server.compare(call.clone());
    assert_eq!((text(&same["harness"]), column(&same["inputs"], "input")), ("redis-benchmark", vec!["SET", "GET"]));
    version("rename-command GET \"\"");
    assert_eq!(server.compare(call)["verdict"], "output_differs");
}
