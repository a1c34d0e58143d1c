//! gprof, gperftools and Instruments.

use serde_json::{Value, json};

use crate::support::*;

#[track_caller]
fn assert_planted_split(project: &Project, result: &Value) {
    assert_eq!(result["gate"]["status"], "passed", "{result:#}");
    for (function, share) in [("sixty", 60.0), ("thirty", 30.0), ("ten", 10.0)] {
        assert_accurate(&row(&result["hotspots"], "function", function)["self_percent"], share, 10.0);
    }
    assert_accurate(&result["total"], 2e9, 5e8);
    assert_mentions(text(&result["lines"][0]["text"]), &["void sixty"]);
    assert!(project.path(text(&result["saved"]["raw"])).exists());
}

#[test]
fn gprof_measures_a_planted_split_with_its_calls() {
    require!("gprof");
    let project = Project::new();
    project.build("split.c", "-O2 -g -pg");
    let mut server = project.unprivileged_server();
    let result =
        server.sample_with(quick_or_accurate("./split 1000", "./split 2000"), 2.0, json!({"profiler": "gprof"}));
    assert_planted_split(&project, &result);
    assert!(result["hotspots"][0]["calls"] == 10 && !warns(&result, "blind_spot"));
    let callers = server.call("inspect", json!({"run": result["run"], "view": "callers", "function": "sixty"}));
    assert_mentions(&callers.to_string(), &["ninety"]);
    let imported = server.call("perf_analyzer", json!({"file": result["saved"]["raw"]}));
    assert_eq!(imported["hotspots"][0]["self"], result["hotspots"][0]["self"]);
    let crashed = server.sample_with("./split 100 crash", 0.1, json!({"profiler": "gprof"}));
    assert_mentions(text(&crashed["gate"]["reasons"][0]["message"]), &["SIGABRT", "no gmon.out"]);
}

#[test]
fn gprof_counts_calls_and_states_what_it_misses() {
    require!("gprof");
    let project = Project::with("calls.c");
    let mut server = project.server();
    let arguments = json!({"command": ["./calls"], "profiler": "gprof", "estimate": {"calls": [{"function": "leaf", "count": 3000}]}});
    assert_mentions(&server.error("execution_counts", arguments.clone()), &["not compiled with -pg", "-pg -g -O2"]);
    project.build("calls.c", "-O1 -g -pg");
    let result = server.call("execution_counts", arguments);
    let calls = |name: &str| &row(&result["hotspots"], "function", name)["calls"];
    assert_eq!((calls("leaf"), calls("fib")), (&json!(3000), &json!(177)));
    assert_mentions(&result["warnings"].to_string(), &["threads", "only the first process"]);
}

#[test]
fn gprof_says_how_much_time_it_cannot_see_and_names_split_functions() {
    require!("gprof");
    let project = Project::new();
    project.write(
        "hidden.c",
        "#include <string.h>\n#include \"spin.h\"\nchar block[1 << 20];\nKEPT void before(void) { NO_TAIL_CALL; }\n\
         static KEPT void part(void) __asm__(\"work.part.0\");\nstatic KEPT void part(void) { SPIN(900); }\n\
         int main(void) { before(); part(); for (long end = cpu_us() + 900000; cpu_us() < end;) memset(block, end, sizeof block); }",
    );
    project.build("hidden.c", "-O1 -g -pg -fno-builtin");
    let result = project.server().sample_with("./hidden", 3.0, json!({"profiler": "gprof"}));
    assert_mentions(text(&row(&result["warnings"], "code", "low_coverage")["message"]), &["shared libraries"]);
    assert_eq!((text(&result["hotspots"][0]["function"]), &result["hotspots"][0]["calls"]), ("work.part.0", &json!(1)));
}

#[test]
fn gperftools_measures_a_planted_split_with_no_rebuild() {
    require!("google-pprof");
    let project = Project::with("split.c");
    let mut server = project.unprivileged_server();
    let result = server.sample_with(
        quick_or_accurate("./split 700", "./split 2000"),
        2.0,
        json!({"profiler": "gperftools", "frequency": 4000}),
    );
    assert_planted_split(&project, &result);
    assert!(number(&result["stacks_complete_percent"]) >= 95.0);
    project.build("split.c", "-O2 -static");
    let arguments =
        json!({"command": ["./split"], "profiler": "gperftools", "estimate": {"seconds": 1, "hot_functions": []}});
    assert_mentions(&server.error("cpu_sampler", arguments), &["statically"]);
}

#[test]
fn both_write_their_capture_at_a_planned_end() {
    require!("gprof", "google-pprof");
    let project = Project::new();
    for (profiler, flags) in [("gperftools", "-O2 -g"), ("gprof", "-O2 -g -pg")] {
        project.build("waits.c", flags);
        let result = project.server().sample_with("./waits serve", 2.0, json!({"profiler": profiler, "duration_s": 2}));
        // A busy machine leaves it too little time for a ranking, and the stop then names the function.
        let first = result["hotspots"][0]["function"].as_str().or(result["top_functions"][0].as_str());
        assert!(reasons(&result).iter().all(|&it| it == "too_few_samples" && !checks_accuracy()), "{result:#}");
        assert!(first == Some("compute") && !warns(&result, "partial"), "{result:#}");
    }
}

#[test]
fn an_absent_profiler_says_where_to_get_it() {
    let project = Project::new();
    let mut server = project.server_with_bin(false);
    for (profiler, remedy) in [("gprof", "binutils"), ("instruments", "Xcode")] {
        let arguments =
            json!({"command": ["/bin/true"], "profiler": profiler, "estimate": {"seconds": 1, "hot_functions": []}});
        assert_mentions(&server.error("cpu_sampler", arguments), &[remedy]);
    }
}
