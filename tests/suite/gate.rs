use serde_json::json;

use crate::support::*;

#[test]
fn a_run_without_an_estimate_never_starts() {
    let project = Project::new();
    let message = Server::start(project.command()).error("cpu_sampler", json!({"command": ["touch", "ran"]}));
    assert_mentions(&message, &[r#"{"command": ["touch","ran"], "estimate": {"seconds""#]);
    assert!(!project.path("ran").exists() && !project.path("tool-outputs").exists());
}

#[test]
fn a_stop_is_withheld_everywhere_until_it_is_explained() {
    require!("perf");
    let project = Project::with("split.c");
    let mut server = project.server();
    let stopped = server.sample("./split 300", 60.0, &["sixty"]);
    assert_eq!((text(&stopped["gate"]["status"]), reasons(&stopped)), ("stopped", vec!["estimate_missed"]));
    assert_eq!((&stopped["top_functions"][0], &stopped["stdout_tail"]), (&json!("sixty"), &json!("all done\n")));
    std::fs::copy(project.path(text(&stopped["saved"]["raw"])), project.path("copy.data")).unwrap();
    let mut second = project.server();
    for result in [
        stopped.clone(),
        second.call("runs", json!({"run": stopped["run"]})),
        second.call("inspect", json!({"run": stopped["run"], "view": "source"})),
        second.call("perf_analyzer", json!({"file": stopped["saved"]["raw"]})),
        second.call("perf_analyzer", json!({"file": "copy.data"})),
    ] {
        assert!(result["gate"]["status"] == "stopped" && result["hotspots"].is_null() && result["lines"].is_null());
    }
    assert!(
        !project.read(text(&stopped["saved"]["report"])).contains("split.c:")
            && stopped["saved"]["flamegraph"].is_null()
    );

    let resolve = row(&stopped["next"], "tool", "resolve_gate");
    assert_eq!(resolve["needs"], json!(["explanation"]));
    assert_mentions(
        &second.error("resolve_gate", json!({"run": stopped["run"], "explanation": " "})),
        &["explanation"],
    );
    let released = second.follow(resolve, json!({"explanation": "The argument is milliseconds."}));
    assert_eq!((text(&released["gate"]["status"]), text(&released["hotspots"][0]["function"])), ("explained", "sixty"));
    assert_eq!(
        project.read_json(&released["saved"]["record"])["estimate"],
        json!({"seconds": 60, "hot_functions": ["sixty"]})
    );
    assert_eq!(server.call("perf_analyzer", json!({"file": "copy.data"}))["hotspots"][0]["function"], "sixty");
}

#[test]
fn hot_functions_are_weighed_and_a_miss_retests_the_profiler() {
    require!("perf");
    let project = Project::with("split.c");
    let mut server = Server::start(project.command());
    let by_caller = server.sample("./split 300", 0.3, &["ninety"]);
    assert_eq!((text(&by_caller["gate"]["status"]), text(&by_caller["gate"]["smoke"])), ("passed", "passed"));
    let small = server.sample("./split 300", 0.3, &["ten"]);
    assert!(small["gate"]["smoke"] == "cached" && warns(&small, "estimate_off") && warns(&small, "unexpected_hotspot"));
    for name in ["main", "absent"] {
        let missed = server.sample("./split 300", 0.3, &[name]);
        assert_eq!((reasons(&missed), text(&missed["gate"]["smoke"])), (vec!["hot_functions_missed"], "passed"));
    }
    assert_eq!(reasons(&server.sample("./split 10", 0.03, &[])), ["too_few_samples"]);
}

#[test]
fn a_broken_measurement_is_invalid_and_cannot_be_explained() {
    require!("perf");
    let project = Project::with("split.c");
    let late = project.server().sample_with("./split 100", 0.1, json!({"delay_ms": 20_000}));
    assert_eq!((text(&late["gate"]["status"]), reasons(&late)), ("invalid", vec!["no_samples"]));
    assert_mentions(
        &project.server().error("resolve_gate", json!({"run": late["run"], "explanation": "trust me"})),
        &["invalid"],
    );

    // Real but for the user's own run.
    let real = which::which("perf").unwrap();
    let fails = "grep -q /runs/ /proc/$PPID/cmdline && { echo 'out of luck' >&2; exit 1; }";
    project.write_script("bin/perf", &format!("{fails}; exec {} \"$@\"", real.display()));
    let failed = project.server_with_bin(true).sample("./split 100", 0.1, &[]);
    assert_eq!(reasons(&failed), ["profiler_failed"]);

    project.write_script(
        "bin/perf",
        "echo 'Access to performance monitoring and observability operations is limited.' >&2; exit 255",
    );
    let denied = project.server_with_bin(true).sample_with("touch ran", 0.1, json!({"profiler": "perf"}));
    assert_eq!((reasons(&denied), text(&denied["gate"]["smoke"])), (vec!["smoke_failed"], "failed"));
    assert_mentions(text(&denied["gate"]["reasons"][0]["message"]), &["perf_event_"]);
    assert!(!project.path("ran").exists());
}

/// Mistakes that make a run look normal and its profile worthless.
mod mistakes {
    use super::*;

    #[test]
    fn a_usage_message_an_early_error_a_late_crash_and_a_wrapper() {
        require!("perf");
        let project = Project::with("split.c");
        let mut server = project.server();
        assert!(reasons(&server.sample("./split", 2.0, &["sixty"])).contains(&"estimate_missed"));

        assert!(warns(&server.sample("./split 600 error", 0.6, &["sixty"]), "error_output"));
        assert_eq!(
            reasons(&server.sample_with("./split 600 error", 0.6, json!({"expect_output": "all done"}))),
            ["output_missing"]
        );

        let crashed = server.sample("./split 300 crash", 0.3, &["sixty"]);
        assert_eq!((reasons(&crashed), &crashed["exit_status"]), (vec!["workload_failed"], &json!(134)));
        assert_eq!(
            server.sample_with("./split 300 crash", 0.3, json!({"expect_exit": 134}))["gate"]["status"],
            "passed"
        );

        project.write_script("run.sh", "./split 300\necho finished");
        let wrapped = server.sample("./run.sh", 0.3, &["sixty"]);
        assert!(warns(&wrapped, "wrapper_process") && wrapped["hotspots"][0]["function"] == "sixty");
    }

    #[test]
    fn an_unoptimised_build_from_any_compiler() {
        require!("perf", "clang++");
        let project = Project::new();
        let mut server = project.server();
        for (compiler, flags, is_optimised) in [
            ("c++", "-O0 -g", false),
            ("c++", "-O0", false),
            ("clang++", "-O0 -g", false),
            ("clang++", "-O2 -g", true),
            ("c++", "-O2", true),
        ] {
            project.build_with(compiler, "containers.cpp", flags);
            let result = server.sample("./containers", 0.3, &[]);
            assert_eq!(warns(&result, "unoptimized_build"), !is_optimised, "{compiler} {flags}");
            assert_eq!(warns(&result, "no_debug_info"), !flags.contains("-g"));
        }
        project.build("hash_map.rs", "-g");
        assert!(warns(&server.sample("./hash_map 1000000", 0.5, &[]), "unoptimized_build"));
    }

    #[test]
    fn a_sleeping_program() {
        require!("perf");
        let project = Project::with("shapes.c");
        let result = project.server().sample("./shapes sleepy", 0.8, &[]);
        assert!(warns(&result, "mostly_waiting") && number(&result["running_percent"]) < 35.0);
    }

    #[test]
    fn a_user_who_cannot_see_the_kernel() {
        require!("perf");
        let project = Project::with("shapes.c");
        let perf_counts_the_kernel = |user: &str| {
            let output = if user == "nobody" {
                project.unprivileged("asks").output()
            } else {
                std::process::Command::new(project.path("asks")).output()
            };
            output.unwrap().status.success()
        };
        project.write_script("asks", "perf stat -e cpu-clock:k true");
        for (user, mut server) in [("nobody", project.unprivileged_server()), ("us", project.privileged_server())] {
            let is_blind = !perf_counts_the_kernel(user);
            let result = server.sample("./shapes syscalls", 0.5, &[]);
            assert_eq!(warns(&result, "low_coverage"), is_blind);
            assert_eq!(result["hotspots"][0]["module"] == "[kernel.kallsyms]", !is_blind);
        }
    }
}

#[test]
fn any_explanation_is_accepted_and_an_empty_one_is_marked() {
    let project = Project::new();
    let mut server = project.server();
    for (explanation, is_thin) in [("ok", true), ("It sleeps for milliseconds, not seconds.", false)] {
        let stop = server.call("baseline", json!({"command": ["true"], "runs": 1, "estimate": {"seconds": 99}}));
        let result = server.call("resolve_gate", json!({"run": stop["run"], "explanation": explanation}));
        assert_eq!((text(&result["gate"]["status"]), warns(&result, "thin_explanation")), ("explained", is_thin));
        assert_eq!(project.read(text(&result["saved"]["report"])).contains("thin_explanation"), is_thin);
    }
}

#[test]
fn a_failing_command_with_a_shells_words_is_told_that_there_is_none() {
    let project = Project::new();
    let mut server = project.server();
    for (word, is_hinted) in
        [("~", true), ("~/data", true), (">", true), ("2>&1", true), ("|", true), ("absent", false)]
    {
        let stop = server.call("baseline", json!({"command": ["cat", word], "estimate": {"seconds": 0.01}}));
        assert_eq!(text(&stop["gate"]["reasons"][0]["message"]).contains("There is no shell"), is_hinted, "{word}");
    }
    let fine = server.call("baseline", json!({"command": ["echo", "|"], "runs": 1, "estimate": {"seconds": 0.01}}));
    assert!(!fine.to_string().contains("no shell"));
}
