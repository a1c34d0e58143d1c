//! Profiles where perf and ptrace are denied, and the sampler that needs neither.

use serde_json::json;

use crate::support::*;

const NEITHER: &str = "perf,ptrace";

#[test]
fn each_language_has_its_line_without_perf_and_without_ptrace() {
    require!("perf", "/usr/bin/python3", "node", "javac", "go");
    let project = Project::with("urgent.c").and_classes();
    project.shell("sed -i s/1000/4000/ app.go && CGO_ENABLED=0 go build -o gone app.go");
    assert_eq!(project.unprivileged_server().sample("./urgent", 0.7, &["work"])["profiler"], "perf");
    let main_job = [("./urgent", "urgent.c"), ("/usr/bin/python3 app.py", "app.py"), ("node app.js", "app.js")];
    let others = [("java -cp out shop.App", "App.java"), ("./gone", "app.go")];
    for (denied, more) in [("perf", &[][..]), (NEITHER, &others)] {
        let mut server = project.server_in_sandbox(denied, true);
        for &(command, source) in main_job.iter().chain(more) {
            let result = server.sample_with(command, 0.7, json!({"wait_s": 300}));
            assert_eq!(result["profiler"], if denied == NEITHER || source == "app.py" { "signal" } else { "pause" });
            project.assert_at(&result["lines"][0], source, "hot");
            assert_eq!(result["targets"][0]["file"], source);
            assert!(!warns(&result, "blind_spot") && !warns(&result, "incomplete_stacks"), "{}", result["warnings"]);
        }
    }
}

#[test]
fn what_a_sandbox_rules_out_is_refused_and_not_advised() {
    let project = Project::new();
    project.build("urgent.c", "-O2 -g -static");
    let mut server = project.server_in_sandbox(NEITHER, true);
    let call = json!({"command": ["./urgent"], "estimate": {"seconds": 1, "hot_functions": []}});
    assert_mentions(&server.error("cpu_sampler", call.clone()), &["linked statically", "execution_counts"]);
    assert_mentions(&server.error("cpu_sampler", merged(call, json!({"clock": "wall"}))), &["denies ptrace"]);
    let mut command = project.command_in_sandbox(NEITHER, true);
    command.env("PATH", "/nonexistent");
    let tried = project.server_from(command).call("doctor", json!({}))["profilers"].take();
    assert_eq!(row(&tried, "name", "signal")["works"], true);
    for name in ["perf", "perf-stat", "pause"] {
        let remedy = text(&row(&tried, "name", name)["remedy"]);
        assert!(
            remedy.contains("A sandbox denies") && !remedy.contains("nstall") && !remedy.contains("Use"),
            "{remedy}"
        );
    }
}

#[test]
fn a_profile_needs_none_of_the_files_that_gvisor_lacks() {
    require!("/usr/bin/python3");
    let project = Project::new().and_scripts();
    project.build("sparse_proc.c", "-shared -fPIC");
    let mut command = project.command_in_sandbox(NEITHER, true);
    command.env("LD_PRELOAD", project.path("sparse_proc"));
    let result = project.server_from(command).sample("/usr/bin/python3 app.py family", 0.5, &[]);
    let mut found: Vec<f64> = rows(&result["lines"])[..2].iter().map(|row| number(&row["line"])).collect();
    found.sort_by(f64::total_cmp);
    assert_eq!(found, ["hot", "built-in"].map(|marker| project.line_of("app.py", marker) as f64));
}

#[test]
fn a_signal_interrupts_no_call_and_reaches_no_handler() {
    let project = Project::with("urgent.c").and("transfers.c");
    let mut server = project.unprivileged_server();
    for command in ["./urgent", "./transfers 6"] {
        let result = server.sample_with(command, 1.0, json!({"profiler": "signal", "wait_s": 300}));
        assert!(result["state"] == "done" && !reasons(&result).contains(&"workload_failed"), "{result:#}");
    }
}

#[test]
fn a_process_that_takes_no_signal_is_read_from_outside_or_named_as_unseen() {
    require!("/usr/bin/python3");
    let project = Project::new().and_scripts();
    project.build("urgent.c", "-O2 -g -static");
    let mut server = project.server();
    let bare = server.sample("env -i /usr/bin/python3 app.py", 0.5, &["hot"]);
    assert_eq!(bare["profiler"], "signal");
    project.assert_at(&bare["lines"][0], "app.py", "hot");
    project.write("starter.py", "import subprocess\nsubprocess.run('./urgent', check=True)\n");
    let blind = server.sample("/usr/bin/python3 starter.py", 0.7, &[]);
    assert_mentions(warning(&blind, "blind_spot"), &["linked statically", "pause"]);
}

#[test]
fn a_thread_that_only_waits_for_a_core_is_not_called_unseen() {
    let project = Project::with("starved.c");
    let result = project.server().sample_with("./starved", 0.4, json!({"profiler": "signal"}));
    assert!(!warns(&result, "blind_spot") && number(&result["total"]) < 450e6, "{result:#}");
    project.assert_at(&result["lines"][0], "starved.c", "hot");
}

#[test]
fn threads_that_are_shorter_than_a_sample_have_their_share() {
    require!("perf");
    let project = Project::with("short_threads.c");
    let mut server = project.unprivileged_server();
    for profiler in ["auto", "signal"] {
        let result = server.sample_with("./short_threads", 1.0, json!({"profiler": profiler}));
        project.assert_at(&result["lines"][0], "short_threads.c", "task");
        assert_accurate(&row(&result["hotspots"], "function", "in_main")["total_percent"], 25.0, 8.0);
    }
}
