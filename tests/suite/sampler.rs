use serde_json::json;

use crate::support::*;

#[test]
fn a_planted_split_is_measured_with_whole_stacks_as_any_user() {
    require!("perf");
    let project = Project::with("split.c");
    for mut server in [project.privileged_server(), project.unprivileged_server()] {
        let result = server.sample(quick_or_accurate("./split 300", "./split 1000"), 0.5, &["sixty"]);
        assert_eq!(result["gate"]["status"], "passed");
        assert_eq!(column(&result["hotspots"], "function")[..3], ["sixty", "thirty", "ten"]);
        for (function, share) in [("sixty", 60.0), ("thirty", 30.0), ("ten", 10.0)] {
            let hotspot = row(&result["hotspots"], "function", function);
            assert_accurate(&hotspot["self_percent"], share, 4.0);
            assert_eq!(hotspot["file"], "split.c");
        }
        assert!(number(&result["stacks_complete_percent"]) >= 95.0);
        assert_eq!(result["metric"]["unit"], "nanoseconds");
        assert_accurate(&result["total"], 1e9, 2.5e8);
        assert!(
            ["unoptimized_build", "no_debug_info", "wrapper_process", "low_coverage"]
                .iter()
                .all(|code| !warns(&result, code))
        );
        assert_mentions(&project.read(text(&result["saved"]["flamegraph"])), &["<svg", "ninety (", "sixty ("]);
    }
}

#[test]
fn threads_and_children_are_sampled() {
    require!("perf");
    let project = Project::with("shapes.c");
    let result = project.unprivileged_server().sample("./shapes family", 0.4, &[]);
    for function in ["in_main", "in_thread", "in_child"] {
        assert_accurate(&row(&result["hotspots"], "function", function)["total_percent"], 33.3, 6.0);
    }
    assert!(number(&result["stacks_complete_percent"]) >= 95.0);
    assert!(number(&result["running_percent"]) <= 100.0);
}

/// perf passes on the first CPU's records first, so the thread's start comes before the `exec` that led to it.
#[cfg(target_os = "linux")]
#[test]
fn a_thread_that_starts_at_once_on_another_cpu_keeps_its_samples() {
    use rustix::thread::{CpuSet, sched_getaffinity, sched_setaffinity};
    require!("perf");
    let project = Project::with("early_thread.c");
    let (allowed, mut last) = (sched_getaffinity(None).unwrap(), CpuSet::new());
    last.set((0..CpuSet::MAX_CPU).rfind(|&cpu| allowed.is_set(cpu)).unwrap());
    sched_setaffinity(None, &last).unwrap();
    let mut server = project.server();
    sched_setaffinity(None, &allowed).unwrap();
    for _ in 0..10 {
        let result = server.sample("./early_thread", 0.3, &[]);
        assert_eq!(result["hotspots"][0]["function"], "in_thread");
    }
}

#[test]
fn stacks_pass_large_frames_and_signal_handlers_or_say_that_they_do_not() {
    require!("perf");
    let project = Project::with("shapes.c");
    let mut server = project.server();
    for command in ["./shapes frame 16384", "./shapes signal"] {
        assert!(number(&server.sample(command, 0.2, &[])["stacks_complete_percent"]) >= 95.0);
    }
    let cut = server.sample("./shapes frame 48000", 0.2, &[]);
    assert!(warns(&cut, "incomplete_stacks") && number(&cut["stacks_complete_percent"]) < 10.0);
    let larger = rows(&cut["next"]).iter().find(|call| call["arguments"]["stack_bytes"].is_number()).unwrap();
    let whole = server.follow(larger, json!({"estimate": {"seconds": 0.2, "hot_functions": []}}));
    assert!(number(&whole["stacks_complete_percent"]) >= 95.0);
}

#[test]
fn a_server_is_sampled_after_its_warm_up_until_a_planned_end() {
    require!("perf");
    let project = Project::with("shapes.c");
    let result = project.unprivileged_server().sample_with(
        "./shapes server",
        1.5,
        json!({"delay_ms": 1500, "duration_s": 2.2, "frequency": 1999}),
    );
    assert_eq!(result["gate"]["status"], "passed");
    assert_eq!(result["hotspots"][0]["function"], "serve");
    assert!(!column(&result["hotspots"], "function").contains(&"warm_up") && !warns(&result, "low_coverage"));
    assert!(number(&result["samples"]) < 2000.0);
}

#[test]
fn another_event_is_counted_in_its_own_unit() {
    require!("perf");
    let project = Project::new();
    project.write(
        "touch.c",
        "#include <stdlib.h>\nint main(void) { for (int i = 0; i < 60000; i++) *(volatile char *)malloc(4096) = 1; }",
    );
    project.build("touch.c", "-O2 -g");
    let result = project.server().sample_with("./touch", 0.15, json!({"event": "page-faults", "frequency": 5000}));
    assert_eq!(result["metric"]["unit"], "count");
    assert_accurate(&result["total"], 60_000.0, 15_000.0);
}

#[test]
fn names_are_demangled_and_short_and_inlined_ones_satisfy_an_estimate() {
    require!("perf");
    let project = Project::with("containers.cpp");
    project.build("hash_map.rs", "-O -g");
    project.build("shapes.c", "-O2 -g");
    let mut server = project.server();
    let cpp = server.sample("./containers", 0.3, &["settle"]);
    assert_most(&row(&cpp["hotspots"], "function", "shop::Ledger::settle")["total_percent"], 90.0);
    let rust = server.sample("./hash_map 15000000", 0.4, &["tally"]);
    assert_most(&row(&rust["hotspots"], "function", "hash_map::tally")["total_percent"], 90.0);
    let inlined = server.sample("./shapes inlined", 0.2, &["inlined_work"]);
    assert!(
        [cpp, rust, inlined]
            .iter()
            .all(|result| result["gate"]["status"] == "passed" && !warns(result, "unoptimized_build"))
    );
}

#[test]
fn generated_code_is_named_from_its_map() {
    require!("perf");
    let project = Project::with("shapes.c");
    let result = project.server().sample("./shapes jit", 0.2, &[]);
    std::fs::remove_file(project.read(text(&result["saved"]["stdout"])).trim()).unwrap();
    assert_eq!(result["hotspots"][0]["function"], "JS:*render <b> app.js:12");
    assert!(!project.read(text(&result["saved"]["flamegraph"])).contains("<b>"));
}

#[test]
fn the_program_gets_its_directory_environment_and_input() {
    require!("perf");
    let project = Project::new();
    project.write("sub/in.txt", "from stdin");
    let arguments = json!({
        "command": ["sh", "-c", "echo \"${PWD##*/} $GREETING $1 $(cat)\"", "sh", "a; $(b)"],
        "cwd": "sub", "env": {"GREETING": "hello"}, "stdin_file": "sub/in.txt",
    });
    let result = project.server().sample_with("", 0.01, arguments);
    assert_eq!(result["stdout_tail"], "sub hello a; $(b) from stdin\n");
}

#[test]
fn a_recording_that_fills_its_capture_says_so() {
    require!("perf");
    let project = Project::with("split.c");
    let small = r#"for word; do shift; [ "$word" != 8G ] || word=12M; set -- "$@" "$word"; done"#;
    project.write_script("bin/perf", &format!("{small}\nexec {} \"$@\"", which::which("perf").unwrap().display()));
    let mut server = project.server_with_bin(true);
    let cut = server.sample_with("./split 1500", 1.5, json!({"keep_stacks": true}));
    assert_mentions(text(&row(&cut["warnings"], "code", "partial")["message"]), &["8 GiB", "`frequency`"]);
    assert_mentions(text(&cut["summary"]), &["start only"]);
    let sparser = rows(&cut["next"]).iter().find(|call| call["arguments"]["clock"].is_null()).unwrap();
    let whole = server.follow(sparser, json!({"estimate": {"seconds": 1.5, "hot_functions": []}}));
    assert!(!warns(&whole, "partial") && whole["hotspots"][0]["function"] == "sixty");
}

#[test]
fn a_planted_split_has_its_shares_under_each_sampler() {
    require!("perf", "gprof", "google-pprof");
    let project = Project::recorded("planted-split");
    let mut server = project.unprivileged_server();
    for (profiler, flags, tolerance) in
        [("perf", "", 4.0), ("pause", "-DSPIN_STEPS=1000000", 6.0), ("gperftools", "", 10.0), ("gprof", "-pg", 10.0)]
    {
        project.build("split.c", &format!("-O2 -g {flags}"));
        let result = server.sample_with("./split 3000", 3.0, json!({"profiler": profiler}));
        for (function, share) in [("sixty", 60.0), ("thirty", 30.0), ("ten", 10.0)] {
            assert_near(&row(&result["hotspots"], "function", function)["self_percent"], share, tolerance);
        }
        assert_near(&result["total"], 3e9, 7.5e8);
    }
}
