use serde_json::json;

use crate::support::*;

#[test]
fn a_known_cost_is_timed_kept_and_later_set_beside_a_profile() {
    require!("perf");
    let project = Project::new();
    project.build("answer.c", "-O2 -g -DMS=80");
    let mut server = project.unprivileged_server();
    let prepare = ["sh", "-c", "echo >>prepared; sleep 0.3"];
    let result = server.call(
        "baseline",
        json!({"command": ["./answer"], "estimate": {"seconds": 0.08}, "runs": 4, "warmup": 2, "prepare": prepare}),
    );
    assert_eq!(json!([result["count"], result["kept"], result["output_stable"]]), json!([4, ["answer"], true]));
    assert_accurate(&json!(number(&result["user_s"]) + number(&result["system_s"])), 0.09, 0.02);
    assert_accurate(&result["wall_s"]["min"], 0.19, 0.11);
    assert!(number(&result["wall_s"]["min"]) >= 0.08 && result["wall_s"]["p90"].is_null());
    assert_eq!(
        (project.read("prepared").len(), text(&result["output_sha256"])),
        (6, &project.shell("echo answer 42 | sha256sum")[..64])
    );
    assert_eq!(rows(&project.read_json(&result["saved"]["raw"])["cases"][0]["runs"]).len(), 4);
    assert!(server.sample_with("./answer", 0.08, json!({"frequency": 4999}))["overhead_percent"].is_number());

    let tiny = server.call("baseline", json!({"command": ["true"], "estimate": {"seconds": 0.001}, "runs": 20}));
    assert!(number(&tiny["peak_rss_bytes"]) < 16e6 && tiny["wall_s"]["p90"].is_number());
    assert_eq!(
        reasons(&server.call("baseline", json!({"command": ["false"], "estimate": {"seconds": 0.001}}))),
        ["workload_failed"]
    );
}

#[test]
fn threads_give_a_serial_fraction() {
    let project = Project::recorded("serial-fraction");
    let command = ["sh", "-c", "sleep 0.$((100 + 400 / {}))"];
    let arguments =
        json!({"command": command, "estimate": {"seconds": 0.15}, "values": [1, 2, 4, 8], "threads": true, "runs": 3});
    assert_near(&project.server().call("baseline", arguments)["scaling"]["serial_fraction"], 0.2, 0.05);
}

#[test]
fn values_give_a_growth_curve() {
    let project = Project::recorded("growth-curve");
    let arguments =
        json!({"command": ["sleep", "0.0{}"], "estimate": {"seconds": 0.08}, "values": [1, 2, 4, 8], "runs": 7});
    let result = project.server().call("baseline", arguments);
    assert_eq!(rows(&result["points"]).len(), 4);
    assert!(result["scaling"]["model"] == "n" || rows(&result["scaling"]["also_fits"]).contains(&json!("n")));
}
