//! Skills and reports over MCP, and the track record of the estimates.

use serde_json::json;

use crate::support::*;

#[test]
fn skills_are_served_as_skills_resources_and_prompts() {
    let project = Project::new();
    let mut server = project.server();
    let listed = server.request("skills/list", json!({}));
    let skills = rows(&listed["result"]["skills"]);
    let folder = std::path::Path::new(env!("CARGO_MANIFEST_DIR")).join("skills");
    assert_eq!(skills.len(), folder.read_dir().unwrap().count());
    for file in skills.iter().flat_map(|skill| rows(&skill["resources"])) {
        let read = server.request("resources/read", json!({"uri": file["uri"]}));
        let on_disk = std::fs::read_to_string(folder.join(&text(&file["uri"])["skill://".len()..])).unwrap();
        assert_eq!(read["result"]["contents"][0]["text"], on_disk);
    }
    assert_eq!(server.request("skills/get", json!({"uri": skills[0]["uri"]}))["result"]["skill"], skills[0]);
    assert_eq!(rows(&server.request("prompts/list", json!({}))["result"]["prompts"]).len(), skills.len());
    let prompt =
        server.request("prompts/get", json!({"name": "performance-work", "arguments": {"task": "./app is slow"}}));
    assert_mentions(
        text(&prompt["result"]["messages"][0]["content"]["text"]),
        &["./app is slow", "(skill://performance-work/references/"],
    );
    for uri in ["skill://../Cargo.toml", "fermiscope://runs/../../report.txt"] {
        assert!(server.request("resources/read", json!({"uri": uri}))["error"].is_object());
    }
}

#[test]
fn runs_shows_the_track_record_and_a_stopped_report_holds_no_analysis() {
    require!("perf");
    let project = Project::with("split.c");
    let mut server = project.server();
    let runs = [0.6, 1.5, 100.0, 200.0].map(|seconds| server.sample("./split 200", seconds, &[]));
    server.call(
        "resolve_gate",
        json!({"run": runs[2]["run"], "explanation": "I took the argument for seconds, and it is milliseconds."}),
    );
    let listing = server.call("runs", json!({}));
    let within = |factor: f64| runs.iter().filter(|run| number(&run["gate"]["checks"][0]["factor"]) <= factor).count();
    assert_eq!(listing["estimates"], json!({"estimated_runs": 4, "within_3x": within(3.0), "within_10x": 2}));
    assert_eq!(column(&listing["unexplained"], "run"), [text(&runs[3]["run"])]);

    let resources = server.request("resources/list", json!({}));
    for (run, has_analysis) in [(&runs[0], true), (&runs[3], false)] {
        let uri = &row(&resources["result"]["resources"], "name", text(&run["run"]))["uri"];
        let report = server.request("resources/read", json!({"uri": uri}));
        assert_eq!(text(&report["result"]["contents"][0]["text"]).contains("split.c:"), has_analysis);
    }
}
