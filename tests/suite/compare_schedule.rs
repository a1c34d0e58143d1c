//! Whether the sides run in turn or together, how long a comparison takes, and where it points next.

use serde_json::{Value, json};

use crate::support::*;

fn build(project: &Project, ms: u32, rest_ms: u32) {
    project.build("meeting.c", &format!("-O2 -g -DMS={ms} -DREST={rest_ms}"));
}

/// Of 33 ms against 30.
fn compare(command: Value, added: Value) -> Value {
    let project = Project::new();
    let mut server = project.server();
    build(&project, 33, 0);
    server.keep(command, json!({}));
    build(&project, 30, 0);
    server.compare(merged(json!({"estimate": {"speedup": 1.1}, "schedule": "together", "runs": 8}), added))
}

#[test]
fn a_program_that_only_computes_runs_together_unless_that_is_ruled_out() {
    let result = compare(json!(["./meeting", "plain"]), json!({}));
    assert_eq!([&result["verdict"], &result["schedule"], &result["decided_by"]], ["faster", "together", "cpu"]);
    assert_near(&result["speedup"], 1.1, 0.04);
    assert_mentions(text(&result["summary"]), &["in CPU time", "8 pairs", "together on one core"]);
    let result = compare(json!(["./meeting", "plain"]), json!({"schedule": "in_turn", "metric": "cpu"}));
    assert_eq!([&result["verdict"], &result["schedule"]], ["faster", "in_turn"]);
}

#[test]
fn programs_that_could_meet_never_run_at_once() {
    let (outside, port) = (tempfile::tempdir().unwrap(), free_port().to_string());
    let [file, lock] = ["fixed", "lock"].map(|name| outside.path().join(name).display().to_string());
    std::fs::write(&lock, "").unwrap();
    for (mode, name) in [("port", &port), ("file", &file), ("lock", &lock)] {
        let result = compare(json!(["./meeting", mode, name]), json!({"metric": "cpu"}));
        assert_eq!([&result["verdict"], &result["schedule"]], ["faster", "in_turn"], "{result:#}");
        assert_mentions(text(&result["summary"]), &["They could meet over", name]);
    }
}

#[test]
fn a_program_that_waits_or_that_notices_its_one_core_runs_in_turn() {
    let has_cores = std::thread::available_parallelism().unwrap().get() > 1;
    for (mode, why) in
        [("nap", "The program waits"), ("cores", "printed something else")].into_iter().take(1 + usize::from(has_cores))
    {
        let result = compare(json!(["./meeting", mode]), json!({"metric": "cpu"}));
        assert_eq!([&result["verdict"], &result["schedule"]], ["faster", "in_turn"], "{result:#}");
        assert_mentions(text(&result["summary"]), &[why]);
    }
}

#[test]
fn a_gain_names_what_is_left_and_adds_up_over_baselines() {
    require!("perf");
    let project = Project::new();
    let mut server = project.server();
    build(&project, 500, 100);
    let first = server.keep(json!(["./meeting", "plain"]), json!({"estimate": {"seconds": 0.6}, "runs": 1}));
    build(&project, 200, 100);
    server.keep(json!(["./meeting", "plain"]), json!({"estimate": {"seconds": 0.3}, "runs": 1}));
    build(&project, 10, 100);
    let result = server.compare(json!({"estimate": {"speedup": 2.7}, "metric": "cpu"}));
    assert!(result["verdict"] == "faster" && number(&result["pairs"]) <= 4.0, "{result:#}");
    assert_eq!(result["changed"][0]["function"], "edited");
    project.assert_at(&result["targets"][0], "meeting.c", "LEFT");
    assert!(number(&result["targets"][0]["max_speedup"]) > 4.0);
    assert_eq!(result["since_first_baseline"]["baseline"], first["run"]);
    assert_accurate(&result["since_first_baseline"]["speedup"], 5.5, 0.3);
    assert_mentions(text(&result["summary"]), &["Since the first baseline", "Next, `untouched` at meeting.c"]);

    assert_eq!(column(&result["next"], "tool"), ["cpu_sampler", "baseline"]);
    let kept = server.follow(&result["next"][1], json!({"estimate": {"seconds": 0.11}}));
    assert_eq!(server.released(kept)["name"], "it");
}

#[test]
fn a_run_that_is_too_long_for_the_budget_gets_the_fewest_pairs_and_a_warning() {
    let project = Project::new();
    let mut server = project.server();
    server.keep(json!(["sleep", "0.3"]), json!({"estimate": {"seconds": 0.3}, "runs": 1}));
    let result = server.compare(json!({"estimate": {"speedup": 1}, "budget_s": 0.5}));
    assert_eq!(result["pairs"], 3);
    assert_mentions(warning(&result, "over_budget"), &["500 ms", "smaller input"]);
}

#[test]
fn the_gate_leaves_out_the_wait_for_a_cpu() {
    require!("taskset");
    let project = Project::new();
    build(&project, 40, 0);
    let core = project.shell("taskset -cp $$ | sed 's/.*: //; s/[,-].*//'");
    let on_the_core = |script: &str| ["taskset", "-c", core.trim(), "sh", "-c", script].map(String::from);
    let mut server = project.server();
    let rival = on_the_core("while [ ! -e enough ] && [ -e meeting ]; do :; done");
    let start =
        |_| std::process::Command::new(&rival[0]).args(&rival[1..]).current_dir(project.path("")).spawn().unwrap();
    let rivals = [0, 1, 2].map(start);
    let result =
        server.keep(json!(on_the_core("exec ./meeting plain")), json!({"estimate": {"seconds": 0.04}, "runs": 1}));
    project.write("enough", "");
    rivals.into_iter().for_each(|mut rival| _ = rival.wait());
    assert!(number(&result["gate"]["checks"][0]["actual"]) < 0.6 * number(&result["wall_s"]["median"]), "{result:#}");
}
