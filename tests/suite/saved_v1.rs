//! Runs that releases saved in format 1. Never regenerate `tests/saved-v1`: it stands for what users already have.

use serde_json::{Value, json};

use crate::support::*;

fn saved() -> Project {
    let project = Project::new();
    project.shell(concat!("cp -r '", env!("CARGO_MANIFEST_DIR"), "/tests/saved-v1' tool-outputs"));
    project
}

#[test]
fn a_run_of_every_tool_opens_whole() {
    let project = saved();
    let mut server = project.server();
    for name in "timed secret faster split requests-read faulty script wrapped python node edited wrong".split(' ') {
        let result = server.call("runs", json!({"run": name}));
        let then = project.read_json(&json!(format!("tool-outputs/runs/{}/result.json", text(&result["run"]))));
        assert_eq!(result["summary"], then["summary"]);
        then["fields"].as_object().unwrap().iter().for_each(|(field, value)| assert_eq!(&result[field], value));
    }
    let held = "scaled compared joined hung folded stat snippet requests frames wakeups compiled churned";
    let mut reports = String::new();
    for name in held.split(' ') {
        let stop = server.call("runs", json!({"run": name}));
        let result = server.call("resolve_gate", json!({"run": name, "explanation": "Saved while stopped."}));
        assert_eq!([&stop["gate"]["status"], &result["gate"]["status"]], ["stopped", "explained"]);
        reports += &format!("{}\n{}\n", stop["next"], project.read(text(&result["saved"]["report"])));
    }
    insta::assert_snapshot!(reports);
    for name in ["split", "joined", "hung", "folded", "requests", "frames", "wakeups", "churned", "faulty"] {
        let top = server.call("inspect", json!({"run": name}));
        assert!(!rows(&top["hotspots"]).is_empty() || !rows(&top["slowest"]).is_empty(), "{top}");
    }
    assert!(project.cli("report").status.success());
    assert_eq!(
        project.shell("ls tool-outputs/runs/*/report.html | wc -l"),
        project.shell("ls tool-outputs/runs | wc -l")
    );
}

#[test]
fn profiles_of_runtimes_and_comparisons_of_trees_are_analysed_again() {
    let project = saved();
    let mut server = project.server();
    let mut release =
        |name: &str| server.call("resolve_gate", json!({"run": name, "explanation": "Saved while stopped."}));
    let [python, node, revision] = ["python-held", "node-held", "revision-held"].map(&mut release);
    let place = |row: &Value| json!([row["function"], row["file"], row["line"]]);
    assert_eq!(place(&python["targets"][0]), json!(["work", "pkg/work.py", 9]));
    assert_eq!(place(&node["targets"][0]), json!(["work", "main.js", 3]));
    assert_eq!(
        json!([revision["verdict"], revision["edits"], revision["checked"], place(&revision["changed"][0])]),
        json!(["faster", ["pkg/work.py"], ["exit status", "stdout"], ["work", "pkg/work.py", 9]])
    );
    assert_near(&revision["speedup"], 3.69, 0.01);
    assert!(text(&revision["summary"]).starts_with("3.69× faster (95% interval"));
    let page = server.call("export", json!({"run": "edited", "format": "html"}));
    assert_mentions(&project.read(text(&page["path"])), &["SECONDS = 0.12", "SECONDS = 0.02"]);
}

#[test]
fn a_kept_project_is_run_again_with_its_own_code_and_data() {
    require!("/usr/bin/python3");
    let project = saved();
    project.write_script("run.sh", "echo 42 eight");
    let call = json!({"baseline": "wrapped", "runs": 8, "estimate": {"speedup": 50}});
    assert_mentions(text(&project.server().call("compare", call)["difference"]), &["\"42 seven\"", "\"42 eight\""]);
}

#[test]
fn counts_are_released_though_their_sampled_run_is_gone() {
    let project = saved();
    let mut server = project.server();
    let sampled = server.call("runs", json!({"run": "split"}));
    assert!(project.cli("prune --keep 1").status.success() && project.path(text(&sampled["saved"]["record"])).exists());
    project.shell(&format!("rm -r tool-outputs/runs/{}", text(&sampled["run"])));
    let result = server.call("resolve_gate", json!({"run": "joined", "explanation": "Saved while stopped."}));
    assert_mentions(text(&result["summary"]), &["instructions", "`sampled_run` has been deleted"]);
}

/// The kept program is for x86-64 and glibc 2.34 or later.
#[test]
#[cfg(all(target_arch = "x86_64", target_env = "gnu"))]
fn a_baseline_is_run_again_and_never_with_its_mask() {
    let project = saved();
    project.build("answer.c", "-O2 -DMS=70");
    let mut server = project.server();
    let call = |baseline: &str| json!({"baseline": baseline, "metric": "cpu", "runs": 8, "estimate": {"speedup": 0.3}});
    assert_eq!(server.call("compare", call("timed"))["verdict"], "slower");
    let mut secret = call("secret");
    secret["env"] = json!({"API_TOKEN": "not-a-real-token"});
    assert_mentions(&server.error("compare", secret.clone()), &["`command` again"]);
    secret["command"] = json!(["./answer", "1", "not-a-real-token"]);
    assert_eq!(server.call("compare", secret)["verdict"], "slower");
}
