use serde_json::json;

use crate::support::*;

#[test]
fn calls_are_exact_over_threads_children_and_recursion() {
    require!("valgrind");
    let project = Project::with("calls.c");
    let mut server = project.unprivileged_server();
    for command in [json!(["./calls"]), json!(["sh", "-c", "./calls; true"])] {
        let estimate = json!({"calls": [{"function": "leaf", "count": 7000}, {"function": "fib", "count": 200}]});
        let result = server.call("execution_counts", json!({"command": command, "estimate": estimate}));
        assert_eq!(result["gate"]["status"], "passed");
        assert_eq!([&result["gate"]["checks"][0]["actual"], &result["gate"]["checks"][1]["actual"]], [7000, 177]);
        let caller =
            &server.call("inspect", json!({"run": result["run"], "view": "callers", "function": "leaf"}))["callers"][0];
        assert_eq!(
            (text(&caller["function"]), &caller["calls"], &caller["line"]),
            ("repeat", &json!(7000), &json!(project.line_of("calls.c", "LEAF")))
        );
        assert_mentions(&server.error("inspect", json!({"run": result["run"], "view": "tree"})), &["no whole stacks"]);
    }
}

#[test]
fn counts_are_gated() {
    require!("valgrind");
    let project = Project::with("calls.c");
    let mut server = project.server();
    let stopped = server.call("execution_counts", json!({"command": ["./calls"], "estimate": {"instructions": 1e12}}));
    assert_eq!(reasons(&stopped), ["estimate_missed"]);
    assert!(server.call("perf_analyzer", json!({"file": stopped["saved"]["raw"]}))["hotspots"].is_null());
    assert_mentions(
        &server.error("execution_counts", json!({"command": ["./calls"], "estimate": {}})),
        &["`estimate`", "instructions"],
    );
}

#[test]
fn time_is_joined_only_to_counts_of_the_same_work() {
    require!("perf", "valgrind");
    let project = Project::with("controls.c");
    let mut server = project.server();
    let sampled = server.sample_with("./controls churn", 0.05, json!({"frequency": 9999}));
    let call = row(&sampled["next"], "tool", "execution_counts");
    let counted = server
        .follow(call, json!({"estimate": {"calls": [{"function": "churn", "count": 1e6}]}, "top": 20, "wait_s": 600}));
    let with_calls = json!([merged(sampled["targets"][0].clone(), json!({"calls": 1_000_000}))]);
    assert_eq!((text(&counted["method"]), &counted["targets"]), ("hybrid", &with_calls));
    assert_mentions(text(&counted["summary"]), &["`churn` has", "of the sampled run's time"]);
    let churn = &server.call("inspect", json!({"run": counted["run"], "function": "churn"}))["hotspots"][0];
    assert_eq!(churn["calls"], 1_000_000);
    assert!(
        rows(&counted["hotspots"])
            .iter()
            .any(|row| row["ns_per_call"].is_number() && row["ns_per_instruction"].is_number())
    );
    let advice = row(&counted["recommendations"], "kind", "allocation");
    assert!(advice["confidence"] == "suspected" && text(&advice["evidence"]).contains("1,000,000 allocations"));

    let again = |control: &str| json!({"command": ["./controls", control], "estimate": {"instructions": 1e8}, "sampled_run": sampled["run"]});
    assert_mentions(&server.error("execution_counts", again("copy")), &["another command"]);
    project.build("controls.c", "-O1 -g");
    assert_mentions(&server.error("execution_counts", again("churn")), &["controls has changed"]);
}
