//! `build`, and the programs behind Cargo and Go.

use serde_json::json;

use crate::support::versions::spent_time;
use crate::support::*;

fn set_rust_work(project: &Project, ms: u32) {
    let text = format!(
        "#[inline(never)]\npub fn work() -> u64 {{\n    let mut x = 1_u64;\n    for i in 0..{ms}_000_000 {{ x = (x ^ i).wrapping_mul(6364136223846793005) ^ (x >> 7); }} // HOT\n    42 + u64::from(x == 0)\n}}\n\n#[test]\nfn works() {{ assert_eq!(work(), 42); }}\n"
    );
    project.write("src/lib.rs", text);
}

fn with_crate() -> Project {
    let project = Project::new();
    project.write("Cargo.toml", "[package]\nname = \"app\"\nversion = \"0.1.0\"\nedition = \"2021\"\n");
    project.write("src/main.rs", "fn main() { println!(\"{} {:?}\", app::work(), std::env::args().nth(1)); }\n");
    set_rust_work(&project, 200);
    project
}

#[test]
fn cargo_is_seen_through_and_its_crate_gets_lines_with_nothing_changed() {
    require!("cargo", "perf");
    let project = with_crate();
    project.write("tests/other.rs", "#[test]\nfn again() { assert_eq!(app::work(), 42); }\n");
    let (before, mut server) = (project.state(), project.server());
    for (command, added) in [
        ("cargo run --release -- word", json!({"expect_output": "42 Some(\"word\")"})),
        ("cargo test --release works", json!({"expect_output": "1 passed"})),
        ("cargo test --release", json!({"expect_output": "again ... ok"})),
        ("target/release/app", json!({"build": ["cargo", "build", "--release"]})),
    ] {
        let mut added = added;
        added["wait_s"] = json!(600);
        let result = server.sample_with(command, 0.5, added);
        assert_eq!(result["gate"]["status"], "passed");
        project.assert_at(&result["lines"][0], "src/lib.rs", "HOT");
        assert_most(&result["lines"][0]["percent"], 80.0);
        assert!(!warns(&result, "wrapper_process"), "{result}");
    }
    assert_eq!(project.state(), before);
    let filtered =
        json!({"command": ["cargo", "test", "--release", "nothing"], "estimate": {"seconds": 1}, "wait_s": 600});
    assert_mentions(&server.error("baseline", filtered), &["no program that has work", "filter"]);
}

#[test]
fn an_edit_to_a_crate_is_proven() {
    require!("cargo");
    let project = with_crate();
    set_rust_work(&project, 40);
    let mut server = project.server();
    server.keep(json!(["cargo", "run", "--release"]), json!({}));
    set_rust_work(&project, 5);
    let result = server.compare(spent_time(json!({"estimate": {"speedup": 7}})));
    assert_eq!(json!([result["verdict"], result["edits"]]), json!(["faster", ["src/lib.rs"]]));
    project.assert_at(&result["changed"][0], "src/lib.rs", "HOT");
    assert_accurate(&result["speedup"], 7.0, 4.0);
    assert!(!project.path("target").exists());
}

#[test]
fn a_build_runs_once_unmeasured_and_its_failure_stops_every_tool() {
    require!("make", "perf", "valgrind");
    let project = Project::new().and_makefile(20);
    let mut server = project.server();
    let result = server.keep(json!(["./app"]), json!({"build": ["sh", "-c", "echo >>builds; sleep 2; make"]}));
    assert!(number(&result["wall_s"]["max"]) < 1.9 && project.read("builds") == "\n");

    project.write("lib/work.c", "int work(void) { return missing; }\n");
    for (tool, estimate) in [
        ("cpu_sampler", json!({"seconds": 1, "hot_functions": []})),
        ("memcheck", json!({"errors": 0, "leaked_bytes": 0})),
        ("massif", json!({"peak_bytes": 1})),
        ("baseline", json!({"seconds": 1})),
        ("counters", json!({"seconds": 1})),
        ("execution_counts", json!({"instructions": 1})),
    ] {
        let stopped = server.call(tool, json!({"command": ["./app"], "build": ["make"], "estimate": estimate}));
        assert_eq!((text(&stopped["gate"]["status"]), reasons(&stopped)), ("stopped", vec!["build_failed"]));
        assert_mentions(text(&stopped["gate"]["reasons"][0]["message"]), &["lib/work.c:1", "missing"]);
        assert_mentions(&project.read(text(&stopped["saved"]["build"])), &["missing"]);
        let resolve = json!({"run": stopped["run"], "explanation": "The compiler is strict."});
        assert_mentions(&server.error("resolve_gate", resolve), &["nothing was measured"]);
    }
    server.keep(json!(["sh", "-c", "true"]), json!({}));
    project.set_work(20);
    assert_mentions(text(&server.compare(json!({"build": ["make"]}))["summary"]), &["The old side's build failed"]);
    let unmade = json!({"command": ["./other"], "build": ["true"], "estimate": {"seconds": 1}});
    assert_mentions(&server.error("baseline", unmade), &["\"./other\" was not found"]);
    let counted =
        project.command().args(["counters", "--seconds", "0.15", "--build", "make -s", "--", "./app"]).output();
    assert_eq!(counted.unwrap().status.code(), Some(0));
}
