use serde_json::json;

use crate::support::*;

#[test]
fn each_counter_has_its_known_value_or_is_unavailable() {
    require!("perf");
    let project = Project::new();
    let body = "for (int i = 0; i < 5000; i++) *(volatile char *)mmap(0, 1, 3, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) = 1; for (int i = 0; i < 100; i++) usleep(500); SPIN(100);";
    project.write(
        "known.c",
        format!("#include <sys/mman.h>\n#include <unistd.h>\n#include \"spin.h\"\nint main(void) {{ {body} }}"),
    );
    project.build("known.c", "-O2");
    for mut server in [project.privileged_server(), project.unprivileged_server()] {
        let result =
            server.call("counters", json!({"command": ["sh", "-c", "./known; true"], "estimate": {"seconds": 0.2}}));
        assert!(number(&result["task_clock_s"]) >= 0.09);
        assert_accurate(&result["task_clock_s"], 0.55, 0.45);
        assert_near(&row(&result["counters"], "name", "page-faults")["value"], 5200.0, 300.0);
        assert!(number(&row(&result["counters"], "name", "context-switches")["value"]) >= 100.0);
        if rows(&result["unavailable"]).contains(&json!("cache-misses")) {
            assert_eq!(result["next"][0]["arguments"]["profiler"], "cachegrind");
            assert!(!column(&result["counters"], "name").contains(&"cache-misses"));
        } else {
            assert!(number(&row(&result["counters"], "name", "cache-misses")["value"]) > 0.0);
        }
    }
}
