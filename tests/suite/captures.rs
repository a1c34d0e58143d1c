//! Captures that are unwound as they are recorded, and runs of many short processes.

use serde_json::{Value, json};

use crate::support::*;

fn bytes_a_sample(project: &Project, result: &Value) -> f64 {
    project.path(text(&result["saved"]["raw"])).metadata().unwrap().len() as f64 / number(&result["samples"])
}

#[test]
fn a_capture_holds_call_chains_unless_its_stacks_are_asked_for() {
    require!("perf");
    let project = Project::with("split.c");
    let mut server = project.server();
    for profiler in ["perf", "pause"] {
        let [small, large] = [false, true]
            .map(|keeps| server.sample_with("./split 300", 0.3, json!({"profiler": profiler, "keep_stacks": keeps})));
        assert!(bytes_a_sample(&project, &small) < 500.0 && bytes_a_sample(&project, &large) > 1000.0);
        assert_eq!(column(&small["hot_path"], "function"), column(&large["hot_path"], "function"));
        assert!(number(&small["stacks_complete_percent"]) >= 97.0);
        if profiler == "perf" {
            let report = project
                .shell(&format!("perf report --stdio --no-inline -g folded -i {}", text(&small["saved"]["raw"])));
            assert!(report.lines().any(|line| line.contains("main;") && line.ends_with("sixty")), "{report}");
        }
    }
}

#[test]
fn a_library_that_is_deleted_or_replaced_during_the_run_keeps_its_names() {
    require!("perf");
    let project = Project::new();
    project.copy("spin.h");
    project.write("work.c", "#include \"spin.h\"\nvoid work(void) { SPIN(400); }");
    project.write("app.c", "void work(void);\nint system(const char *);\nint main(int n, char **words) { work(); return system(words[1]); }");
    let mut server = project.server();
    for (profiler, change) in [("perf", "rm libwork.so app"), ("pause", "cp app other; mv other libwork.so")] {
        project.shell("cc -g -O2 -shared -fPIC work.c -o libwork.so && cc -g -O2 app.c ./libwork.so -o app; rm -rf tool-outputs/objects");
        let result = server.sample_with("", 0.5, json!({"command": ["./app", change], "profiler": profiler}));
        assert_eq!(column(&result["hot_path"], "function"), ["main", "work"]);
    }
}

#[test]
fn kernel_time_that_pausing_misses_is_not_blamed_on_the_users_rights() {
    let project = Project::new();
    // The threads spend their short lives in the kernel, and most end before they are seen.
    project.write(
        "threads.c",
        "#include <pthread.h>\n#include <sys/mman.h>\n#include \"spin.h\"\n\
         static void *fill(void *it) { munmap(mmap(0, 1 << 19, 3, MAP_PRIVATE | MAP_ANON | MAP_POPULATE, -1, 0), 1 << 19); return it; }\n\
         int main(void) { SPIN(300); for (int i = 0; i < 4000; i++) { pthread_t it; pthread_create(&it, 0, fill, 0); pthread_join(it, 0); } }",
    );
    let result =
        project.and("threads.c").privileged_server().sample_with("./threads", 1.5, json!({"profiler": "pause"}));
    assert!(warns(&result, "low_coverage"), "{result}");
    assert!(!result["recommendations"].to_string().contains("as root"), "{result}");
}

#[test]
fn many_short_processes_are_accounted_for_and_blamed_only_if_they_do_no_work() {
    require!("perf");
    let project = Project::new();
    project.write("nothing.c", "int main(void) { return 0; }");
    project.write("brief.c", "#include \"spin.h\"\nint main(void) { SPIN(4); }");
    let project = project.and("nothing.c").and("brief.c");
    let mut server = project.privileged_server();
    let mut repeat = |count: u32, command: &str| {
        let script = format!("for i in $(seq {count}); do {command}; done");
        server.sample_with("", 0.5, json!({"command": ["sh", "-c", script]}))
    };
    let idle = repeat(500, "./nothing");
    assert_eq!(column(&idle["recommendations"], "kind"), ["process_startup"]);
    assert!(
        idle["programs"][0]["program"] == "nothing"
            && idle["programs"][0]["processes"] == 500
            && !warns(&idle, "low_coverage")
    );
    let busy = repeat(40, "./brief");
    assert!(
        busy["programs"][0]["program"] == "brief"
            && !column(&busy["recommendations"], "kind").contains(&"process_startup")
    );
}
