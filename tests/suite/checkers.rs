//! `memcheck` with the sanitizers and with Helgrind.

use serde_json::{Value, json};

use crate::support::*;

fn check(server: &mut Server, command: &[&str], added: Value) -> Value {
    let call = json!({"command": command, "estimate": {"errors": 0, "leaked_bytes": 0}, "wait_s": 600});
    server.call("memcheck", merged(call, added))
}

fn built(compiler: &str, sanitizers: &str) -> Project {
    let project = Project::new();
    project.build_with(compiler, "bugs.c", &format!("-g -w {sanitizers}"));
    project
}

/// Both places of a race or a lock order, whichever came first.
#[track_caller]
fn assert_between(project: &Project, result: &Value, kind: &str, markers: [&str; 2]) {
    let first = &result["errors"][0];
    assert_eq!(json!([result["verdict"], first["kind"], first["doubt"]]), json!(["errors", kind, null]));
    let places = format!("{} {}", first["stack"][0], first["other_stack"][0]);
    markers.iter().for_each(|it| assert_mentions(&places, &[&format!("bugs.c:{}", project.line_of("bugs.c", it))]));
}

#[test]
fn each_sanitizer_of_each_compiler_finds_its_bug_at_its_line_and_passes_the_fix() {
    require!("cc", "clang");
    let address = [("stack", "InvalidWrite"), ("global", "InvalidWrite"), ("stale", "InvalidRead"), ("leak", "")];
    for (compiler, sanitizer, bugs) in [
        ("cc", "address", &address[..]),
        ("clang", "address", &address[..]),
        ("cc", "leak", &[("leak", "")]),
        ("cc", "undefined", &[("signed", "UndefinedBehavior")]),
        ("clang", "undefined", &[("signed", "UndefinedBehavior")]),
        ("clang", "memory", &[("uninitialised", "UninitValue")]),
        ("cc", "thread", &[("race", "Race"), ("order", "LockOrder")]),
        ("clang", "thread", &[("race", "Race"), ("order", "LockOrder")]),
    ] {
        let project = built(compiler, &format!("-fsanitize={sanitizer}"));
        let mut server = project.unprivileged_server();
        for &(bug, kind) in bugs {
            let result = check(&mut server, &["./bugs", bug], json!({}));
            assert_eq!(json!([result["verdict"], result["gate"]["status"]]), json!(["errors", "passed"]));
            match bug {
                "race" => assert_between(&project, &result, kind, ["writer", "adder"]),
                "order" => assert_between(&project, &result, kind, ["forwards", "backwards"]),
                "leak" => project.assert_at(&result["leak_sites"][0], "bugs.c", bug),
                _ => project.assert_at(row(&result["errors"], "kind", kind), "bugs.c", bug),
            }
            for (field, marker) in
                [("allocated_at", "allocated"), ("freed_at", "freed")].iter().filter(|_| bug == "stale")
            {
                assert!(
                    text(&result["errors"][0][field]).ends_with(&format!(":{}", project.line_of("bugs.c", marker)))
                );
            }
            let fixed = check(&mut server, &["./bugs", bug, "fixed"], json!({}));
            assert_eq!(fixed["verdict"], "clean");
            assert_eq!(rows(&fixed["unchecked"]).contains(&json!("data_race")), sanitizer != "thread");
        }
    }
}

#[test]
fn a_sanitized_build_is_found_behind_a_runner_that_hides_its_output_and_status() {
    require!("valgrind");
    for (sanitizers, bug, marker) in [
        ("address,undefined", "stack", "stack"),
        ("address,undefined", "signed", "signed"),
        ("thread", "race", "adder"),
    ] {
        let project = built("cc", &format!("-fsanitize={sanitizers}"));
        project.write_script("test.sh", "mkdir -p work; cd work; ../bugs \"$@\" >/dev/null 2>&1; echo passed");
        let mut server = project.server();
        let result = check(&mut server, &["./test.sh", bug], json!({}));
        assert_eq!(json!([result["verdict"], result["gate"]["status"]]), json!(["errors", "passed"]));
        project.assert_at(&result["errors"][0], "bugs.c", marker);
        assert_eq!(check(&mut server, &["./test.sh", bug, "fixed"], json!({}))["verdict"], "clean");
    }
}

#[test]
fn a_log_is_read_from_the_midst_of_ci_output_with_or_without_names() {
    require!("clang");
    let project = built("clang", "-fsanitize=address");
    let mut server = project.server();
    for options in ["color=always", "symbolize=0"] {
        let log = project.shell(&format!("seq 100000; ASAN_OPTIONS={options} ./bugs stale 2>&1; echo failed"));
        project.write("ci.log", log.lines().map(|it| format!("2026-01-02T03:04:05.678Z {it}\r\n")).collect::<String>());
        let result = server.call("memcheck", json!({"file": "ci.log"}));
        project.assert_at(&result["errors"][0], "bugs.c", "stale");
        assert_mentions(text(&result["errors"][0]["advice"]), &["Use after free"]);
    }
    let unnamed = check(&mut server, &["./bugs", "stack"], json!({"env": {"ASAN_OPTIONS": "symbolize=0"}}));
    project.assert_at(&unnamed["errors"][0], "bugs.c", "stack");
}

#[test]
fn what_a_sanitizer_did_not_see_or_a_log_lacks_is_never_clean() {
    let project = built("cc", "-c");
    project.shell("cc bugs -pthread -o plain && cc bugs -fsanitize=address -pthread -o linked");
    project.shell("echo 'void abort(); int main() { abort(); }' | cc -g -w -fsanitize=address -xc - -o aborts");
    let mut server = project.server();
    let preloaded = json!({"env": {"LD_PRELOAD": project.shell("cc -print-file-name=libasan.so").trim()}});
    for (program, added) in [("./plain", preloaded), ("./linked", json!({}))] {
        let result = check(&mut server, &[program, "global"], added);
        assert_eq!(result["verdict"], "incomplete");
        assert_mentions(text(&result["summary"]), &["no sanitizer compiled in"]);
    }
    let hidden = check(&mut server, &["sh", "-c", "./aborts | cat"], json!({}));
    assert!(hidden["verdict"] != "clean" && hidden["crash"]["signal"] == "SIGABRT");

    let title = "==7==ERROR: LeakSanitizer: detected memory leaks\n";
    for (log, verdict, bytes) in [
        (title.to_owned(), "incomplete", 0),
        (format!("{title}SUMMARY: AddressSanitizer: 96 byte(s) leaked in 3 allocation(s).\n"), "errors", 96),
        ("<unknown>: runtime error: left shift of negative value -256\n".into(), "errors", 0),
    ] {
        project.write("ci.log", log);
        let result = server.call("memcheck", json!({"file": "ci.log"}));
        assert_eq!(json!([result["verdict"], result["leaks"]["definite_bytes"]]), json!([verdict, bytes]));
    }
}

#[test]
fn other_tools_warn_of_a_sanitized_build_or_refuse_it() {
    require!("perf", "valgrind");
    let project = built("cc", "-O2 -fsanitize=address");
    project.write_script("run.sh", "./bugs none");
    let mut server = project.server();
    let call = |command: &[&str]| json!({"command": command, "estimate": {"seconds": 0.05}});
    assert!(warns(&server.call("baseline", merged(call(&["./run.sh"]), json!({"runs": 3}))), "sanitized_build"));
    assert!(warns(&server.call("counters", call(&["./bugs", "none"])), "sanitized_build"));
    assert!(warns(&server.sample("./bugs none", 0.05, &[]), "sanitized_build"));
    let heap = json!({"command": ["./bugs", "none"], "estimate": {"peak_bytes": 1000}});
    assert_mentions(&server.error("massif", heap), &["-fsanitize=address", "Rebuild"]);
    let forced = json!({"command": ["./run.sh"], "profiler": "memcheck", "expect_exit": 1, "estimate": {"errors": 0}});
    assert_mentions(&server.error("memcheck", forced), &["sanitized build"]);
}

#[test]
fn clean_states_its_limits_and_needs_the_program_to_have_run() {
    require!("valgrind");
    let project = built("cc", "");
    let mut server = project.server();
    let blind = check(&mut server, &["./bugs", "global"], json!({}));
    let unchecked =
        ["stack_buffer_overflow", "global_buffer_overflow", "data_race", "lock_order", "undefined_behavior"];
    assert_eq!(json!([blind["verdict"], blind["unchecked"]]), json!(["clean", unchecked]));
    assert_mentions(text(&blind["summary"]), &["Not checked", "global arrays", "data races"]);
    let call = &blind["next"][0];
    assert_mentions(text(&call["why"]), &["-fsanitize=address"]);
    assert_eq!(reasons(&server.follow(call, json!({"estimate": {"errors": 1}}))), ["nothing_intercepted"]);
    let build = json!(["cc", "-g", "-w", "-fsanitize=address,undefined", "bugs.c", "-o", "bugs"]);
    let seen = server.follow(call, json!({"estimate": {"errors": 1}, "build": build}));
    project.assert_at(&seen["errors"][0], "bugs.c", "global");

    project.shell("echo 'int gone;' | cc -shared -xc - -o libgone.so");
    for flags in ["", "-fsanitize=undefined"] {
        project.build("bugs.c", &format!("-g -w {flags} -Wl,--no-as-needed -L. -lgone"));
        let unloaded = check(&mut server, &["./bugs", "none"], json!({"expect_exit": 127}));
        assert_eq!(unloaded["verdict"], "incomplete");
        assert_mentions(text(&unloaded["summary"]), &["could not be loaded"]);
    }
}

#[test]
fn helgrind_finds_races_and_lock_order_and_doubts_what_it_cannot_know() {
    require!("valgrind", "rustc");
    let project = built("cc", "");
    project.build("mutex_rs.rs", "-g");
    let mut server = project.unprivileged_server();
    let mut run = |command: &[&str]| check(&mut server, command, json!({"profiler": "helgrind"}));
    let race = run(&["sh", "-c", "./bugs race"]);
    assert_between(&project, &race, "Race", ["writer", "adder"]);
    assert_between(&project, &run(&["./bugs", "order"]), "LockOrder", ["forwards", "backwards"]);
    for bug in ["race", "order"] {
        assert_eq!(run(&["./bugs", bug, "fixed"])["verdict"], "clean");
    }
    for (command, cause) in [(&["./bugs", "handover"][..], "atomics"), (&["./mutex_rs"], "Rust")] {
        let result = run(command);
        assert_eq!(result["verdict"], "incomplete");
        assert_mentions(text(&result["errors"][0]["doubt"]), &[cause]);
        assert!(rows(&result["next"]).iter().any(|call| text(&call["why"]).contains("=thread")));
    }
    assert_eq!(server.call("memcheck", json!({"file": race["saved"]["raw"]}))["errors"], race["errors"]);
}

#[test]
fn apples_lists_of_leaks_are_read() {
    let project = Project::new();
    let seed = |name: &str| format!("{}/fuzz/inputs/{name}/seed", env!("CARGO_MANIFEST_DIR"));
    project.write(
        "copied.txt",
        "Bytes Used\t# Leaks\t\tSymbol Name\n96 Bytes  100.0%\t3\t \tmain\n96 Bytes  100.0%\t3\t \t load\n",
    );
    project.write("none.txt", "leaks Report Version: 4.0\nProcess 7: 0 leaks for 0 total leaked bytes.\n");
    let mut server = project.server();
    for (file, bytes, function) in [
        (seed("leaks"), 64, "load"),
        (seed("instruments-leak-rows"), 96, "-[Player open:]"),
        ("copied.txt".into(), 96, "load"),
    ] {
        let result = server.call("memcheck", json!({"file": file}));
        assert_eq!(json!([result["verdict"], result["leaks"]["definite_bytes"]]), json!(["errors", bytes]));
        assert_eq!(result["leak_sites"][0]["function"], function);
    }
    let none = server.call("memcheck", json!({"file": "none.txt"}));
    assert!(none["verdict"] == "clean" && rows(&none["unchecked"]).contains(&json!("heap_error")));
    assert_mentions(&server.error("massif", json!({"file": "none.txt"})), &["`memcheck`"]);
    assert_eq!(server.call("massif", json!({"file": seed("instruments-allocation-rows")}))["peak_bytes"], 1128);
}
