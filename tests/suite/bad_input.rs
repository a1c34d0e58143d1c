use serde_json::json;

use crate::support::*;

#[test]
fn each_bad_argument_is_named_and_the_server_goes_on() {
    let project = Project::new();
    project.write("notes.txt", "not a capture, and not a program");
    let mut server = project.server();
    for (change, expected) in [
        (json!({"command": ["./absent"]}), ["`command`", "not found"]),
        (json!({"command": ["./notes.txt"]}), ["`command`", "chmod +x"]),
        (json!({"command": ["ls -l"]}), ["`command`", "No shell"]),
        (json!({"command": "ls -l"}), ["`command`", "array"]),
        (json!({"command": []}), ["`command`", "at least 1"]),
        (json!({"command": ["ls", 3]}), ["`command[1]`", "string"]),
        (json!({"command": ["ls", "a\u{0}b"]}), ["`command[1]`", "NUL"]),
        (json!({"timeout": 3}), ["`timeout`", "Did you mean `timeout_s`"]),
        (json!({"seconds": 3}), ["`seconds`", "inside `estimate`"]),
        (json!({"frequency": "high"}), ["`frequency`", "whole number"]),
        (json!({"duration_s": -1}), ["`duration_s`", "at least"]),
        (json!({"wait_s": 1e300}), ["`wait_s`", "at most"]),
        (json!({"profiler": "vtune"}), ["`profiler`", "\"perf\""]),
        (json!({"cwd": "absent"}), ["`cwd`", "not a folder"]),
        (json!({"stdin_file": "absent"}), ["`stdin_file`", "cannot read"]),
        (json!({"env": {"A=B": "c"}}), ["`env`", "A=B"]),
        (json!({"estimate": {"hot_functions": []}}), ["`estimate.seconds`", "required"]),
        (
            json!({"estimate": {"seconds": 1, "hot_functions": ["a", "b", "c", "d", "e", "f"]}}),
            ["`estimate.hot_functions`", "at most 5"],
        ),
    ] {
        let mut arguments = json!({"command": ["true"], "estimate": {"seconds": 1, "hot_functions": []}});
        change.as_object().unwrap().iter().for_each(|(key, value)| arguments[key] = value.clone());
        assert_mentions(&server.error("cpu_sampler", arguments), &expected);
    }
    for (file, expected) in [
        ("absent.data", "Check the path"),
        ("notes.txt", "no format"),
        (".", "regular file"),
        ("/bin/sh", "cpu_sampler"),
    ] {
        assert_mentions(&server.error("perf_analyzer", json!({"file": file})), &[expected]);
    }
    assert_mentions(&server.error("runs", json!({"run": "../.."})), &["`run`", "none yet"]);
    assert_mentions(
        text(&server.request("tools/call", json!({"name": "sampler"}))["error"]["message"]),
        &["cpu_sampler"],
    );
    assert_eq!(server.call("runs", json!({"run": null}))["runs"], json!([]));
}

#[test]
fn an_empty_capture_is_invalid() {
    let project = Project::new();
    project.write("empty.data", "");
    let result = project.server().call("perf_analyzer", json!({"file": "empty.data"}));
    assert_eq!(
        (text(&result["state"]), text(&result["gate"]["status"]), reasons(&result)),
        ("done", "invalid", vec!["no_samples"])
    );
}

#[test]
fn a_missing_perf_gives_its_install_command() {
    let project = Project::new();
    let arguments =
        json!({"command": ["/bin/true"], "estimate": {"seconds": 1, "hot_functions": []}, "profiler": "perf"});
    assert_mentions(
        &project.server_with_bin(false).error("cpu_sampler", arguments),
        &["`perf` is not on PATH", "Install it: `"],
    );
}

#[test]
fn an_unknown_event_is_named() {
    require!("perf");
    let project = Project::new();
    let arguments =
        json!({"command": ["true"], "estimate": {"seconds": 1, "hot_functions": []}, "event": "no-such-event"});
    assert_mentions(&project.server().error("cpu_sampler", arguments), &["`event`", "perf list"]);
}

#[test]
fn huge_arguments_still_give_a_small_result() {
    require!("perf");
    let project = Project::new();
    let word = "é".repeat(30_000);
    let result = project.server().sample_with("", 99.0, json!({"command": ["echo", word], "name": "名".repeat(200)}));
    assert_eq!(result["next"][0]["tool"], "resolve_gate");
}

#[test]
fn a_file_that_was_read_wrongly_can_be_read_again_and_an_unchecked_estimate_is_no_pass() {
    let project = Project::new();
    project.write("times.txt", "3\n4\n5\n");
    project.write("stacks.txt", "process 7:\"python a.py\";main;parse 80\n");
    let mut server = project.server();
    let mut status = |unit: &str| {
        server.call("latency", json!({"file": "times.txt", "unit": unit, "estimate": {"p50_ms": 4}}))["gate"]["status"]
            .clone()
    };
    assert_eq!([status("s"), status("s"), status("ms")], ["stopped", "stopped", "passed"]);
    let unchecked = server.call("perf_analyzer", json!({"file": "stacks.txt", "estimate": {"seconds": 1e6}}));
    assert!(unchecked["gate"]["status"] == "ungated" && warns(&unchecked, "estimate_unchecked"));
}

#[test]
fn prune_leaves_other_programs_files() {
    let project = Project::new();
    let files = ["tool-outputs/runs/experiment/events", "tool-outputs/objects/model.bin"];
    files.iter().for_each(|file| project.write(file, "mine"));
    project.shell("touch -d '1 hour ago' tool-outputs/runs/experiment");
    assert!(project.cli("prune --keep 1").status.success());
    assert!(files.iter().all(|file| project.path(file).exists()));
}

#[test]
fn a_perf_that_dies_in_the_middle_is_no_time_out() {
    require!("perf");
    let project = Project::with("split.c");
    let real = which::which("perf").unwrap();
    // perf's parent names the capture, and holds the pipe for its answers.
    let dies = "grep -q /runs/ /proc/$PPID/cmdline && { echo ack >/proc/$PPID/fd/1; sleep 0.3; exit 1; }";
    let script = format!("{dies}; exec {} \"$@\"", real.display());
    project.write_script("bin/perf", &script);
    assert_eq!(reasons(&project.server_with_bin(true).sample("./split 60000", 1.0, &[])), ["profiler_failed"]);
}
