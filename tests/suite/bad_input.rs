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
        &["`perf` is not on PATH", "sudo "],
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
