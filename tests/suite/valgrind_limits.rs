//! Valgrind's own limits are not the user's bugs.

use serde_json::{Value, json};

use crate::support::*;

fn check(server: &mut Server, command: &[&str]) -> Value {
    server.call("memcheck", json!({"command": command, "estimate": {"errors": 0}, "wait_s": 600}))
}

fn unusual(flags: &str) -> Project {
    let project = Project::new();
    project.build("unusual.c", &format!("-O1 -g -w -fno-stack-clash-protection {flags}"));
    project
}

#[test]
fn large_frames_and_raised_stack_limits_are_clean_and_other_limits_are_named() {
    require!("valgrind");
    let project = unusual("");
    let mut server = project.server();
    assert_eq!(check(&mut server, &["./unusual", "frame"])["verdict"], "clean");
    assert_eq!(check(&mut server, &["sh", "-c", "ulimit -s 65536; ./unusual deep"])["verdict"], "clean");
    for (mode, limit) in [("endless", "ulimit -s"), ("call", "system call 999")] {
        let result = check(&mut server, &["./unusual", mode]);
        assert!(result["verdict"] == "incomplete" && !result.to_string().contains("Fix the crash"));
        assert_mentions(&result["incomplete"].to_string(), &[limit]);
    }
    project.build("unusual.c", "-O1 -g -w -DRAISES");
    assert_eq!(check(&mut server, &["./unusual", "deep"])["verdict"], "clean");
}

#[test]
fn switched_stacks_make_reports_doubtful_but_not_a_true_overflow() {
    require!("valgrind");
    let project = unusual("-DFIBERS");
    let mut server = project.server();
    let result = check(&mut server, &["./unusual", "correct"]);
    assert_eq!(result["verdict"], "incomplete");
    assert_mentions(text(&result["summary"]), &["switches stacks"]);
    let result = check(&mut server, &["./unusual", "overflow"]);
    assert_eq!(result["verdict"], "errors");
    project.assert_at(&result["errors"][0], "unusual.c", "OVERFLOW");
}

#[test]
fn an_allocator_with_aliases_makes_a_mismatch_doubtful() {
    require!("valgrind");
    let project = Project::new();
    project.write(
        "app.cpp",
        "int main() { int *volatile one = new int, *volatile many = new int[4]; delete one; delete[] many; }",
    );
    project.write(
        "pool.cpp",
        r#"#include <cstdlib>
        extern "C" void *take(std::size_t size) { return std::malloc(size); }
        void *operator new(std::size_t) __attribute__((alias("take")));
        void *operator new[](std::size_t) __attribute__((alias("take")));"#,
    );
    let mut server = project.server();
    for script in [
        "c++ -w -shared -fPIC pool.cpp -o libpool.so; c++ -g app.cpp ./libpool.so -o app",
        "c++ -w -g app.cpp pool.cpp -o app",
    ] {
        project.shell(script);
        let result = check(&mut server, &["./app"]);
        assert_eq!(result["verdict"], "incomplete");
        assert_mentions(text(&result["errors"][0]["doubt"]), &["allocator"]);
    }
}

#[test]
fn an_unloaded_library_keeps_its_names_unless_another_takes_its_place() {
    require!("valgrind");
    let project = unusual("");
    project.shell("cc -w -O1 -g -DPLUGIN -shared -fPIC unusual.c -o one.so; cp one.so two.so");
    let mut server = project.server();
    let mut heap = |plugins: &[&str], mode: &str| {
        let command = [&["./unusual", "plugins"], plugins].concat();
        server.call("massif", json!({"command": command, "mode": mode, "estimate": {"peak_bytes": 4e6}}))
    };
    for mode in ["heap", "churn"] {
        project.assert_at(row(&heap(&["./one.so"], mode)["sites"], "function", "fill_cache"), "unusual.c", "CACHE");
    }
    assert!(warns(&heap(&["./one.so", "./two.so"], "heap"), "ambiguous_names"));
}

#[test]
fn counts_keep_namesakes_apart_and_mutual_recursion_once() {
    require!("valgrind");
    let project = Project::new();
    let step = |steps: u32| {
        format!(
            "static volatile long sink;\nstatic void step(void) {{ for (int i = 0; i < {steps}; i++) sink += i; }}\n"
        )
    };
    project.write("left.c", step(200) + "void left(void) { for (int i = 0; i < 1000; i++) step(); }");
    let pair = "void pong(int);\nvoid ping(int depth) { for (int i = 0; i < 3000; i++) sink++; if (depth) pong(depth - 1); }\nvoid pong(int depth) { for (int i = 0; i < 3000; i++) sink++; ping(depth - 1); }";
    project.write(
        "right.c",
        step(20000)
            + pair
            + "\nvoid left(void);\nint main(void) { left(); ping(10); for (int i = 0; i < 11; i++) step(); }",
    );
    project.shell("cc -O1 -fno-inline -g left.c right.c -o app");
    let mut server = project.server();
    for profiler in ["cachegrind", "callgrind"] {
        let result = server.call(
            "execution_counts",
            json!({"command": ["./app"], "profiler": profiler, "estimate": {"instructions": 4e6}}),
        );
        let is_step_of = |it: &Value, file| it["file"] == file && text(&it["function"]).starts_with("step");
        let [left, right] =
            ["left.c", "right.c"].map(|file| rows(&result["hotspots"]).iter().find(|it| is_step_of(it, file)).unwrap());
        assert_near(&json!(number(&right["self"]) / number(&left["self"])), 1.1, 0.02);
        if profiler == "callgrind" {
            assert_eq!([&left["calls"], &right["calls"]], [1000, 11]);
            let [ping, pong] = ["ping", "pong"].map(|name| row(&result["hotspots"], "function", name));
            let both = number(&ping["self_percent"]) + number(&pong["self_percent"]);
            assert_near(&ping["total_percent"], both, 0.2);
            assert_near(&pong["total_percent"], both * 10.0 / 11.0, 0.2);
        }
    }
    project.shell("valgrind -q --tool=callgrind --separate-callers=2 --callgrind-out-file=by-caller.out ./app");
    let result =
        server.call("perf_analyzer", json!({"file": "by-caller.out", "estimate": {"hot_functions": ["step"]}}));
    assert_eq!(result["gate"]["status"], "passed", "a function counts with whichever callers its name has");
}

#[test]
fn each_dialect_and_mode_of_dhat_is_read_for_what_it_is() {
    require!("valgrind");
    let project = Project::with("borrowing.c");
    project.shell("valgrind -q --tool=dhat --mode=copy --dhat-out-file=copy.json ./borrowing copying");
    let mut server = project.server();
    assert_mentions(&server.error("massif", json!({"file": "copy.json"})), &["perf_analyzer"]);
    let result = server.call("perf_analyzer", json!({"file": "copy.json"}));
    assert_eq!(result["metric"]["name"], "copied_bytes");
    project.assert_at(&result["lines"][0], "borrowing.c", "COPY");

    project.write("src/main.rs", "fn load() {\n    vec![0; 9]; // LOAD\n}\n");
    let frames =
        ["[root]", "0x1: alloc::vec::from_elem (src/vec/mod.rs:3651:5)", "0x2: app::load (app/src/main.rs:2:17)"];
    for (mode, tool, rows) in [("rust-heap", "massif", "sites"), ("rust-ad-hoc", "perf_analyzer", "lines")] {
        let point = json!({"tb": 9, "tbk": 1, "tl": 700, "gb": 9, "fs": [1, 2]});
        let file = json!({"dhatFileVersion": 2, "mode": mode, "tu": "µs", "tuth": 10, "pps": [point], "ftbl": frames});
        project.write("dhat.json", file.to_string());
        let result = server.call(tool, json!({"file": "dhat.json"}));
        project.assert_at(&result[rows][0], "src/main.rs", "LOAD");
        assert!(tool != "massif" || result[rows][0]["short_lived_percent"] == 0.0);
    }
}
