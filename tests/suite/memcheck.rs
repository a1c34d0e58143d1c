use serde_json::{Value, json};

use crate::support::*;

fn check_with(server: &mut Server, command: Value, mut arguments: Value) -> Value {
    (arguments["command"], arguments["wait_s"]) = (command, json!(600));
    if arguments["estimate"].is_null() {
        arguments["estimate"] = json!({"errors": 0, "leaked_bytes": 0});
    }
    server.call("memcheck", arguments)
}

fn check(server: &mut Server, command: &str) -> Value {
    check_with(server, command.split(' ').collect(), json!({}))
}

fn faults() -> Project {
    let project = Project::new();
    project.build("faults.c", "-g -w -fno-builtin");
    project
}

fn kinds_counts_and_lines(result: &Value) -> Vec<Value> {
    rows(&result["errors"]).iter().map(|row| json!([row["kind"], row["count"], row["line"]])).collect()
}

#[test]
fn c_faults_have_exact_counts_bytes_and_lines_directly_and_behind_a_shell() {
    require!("valgrind");
    let project = faults();
    let line = |marker| project.line_of("faults.c", marker);
    let mut server = project.unprivileged_server();
    for form in [
        |what: &str| json!(["./faults", what]),
        |what: &str| json!(["sh", "-c", format!("./faults {what}; ls >/dev/null")]),
    ] {
        let result = check_with(&mut server, form("errors"), json!({"track_origins": true}));
        let expected = [
            ("InvalidWrite", 3, "WRITE"),
            ("InvalidFree", 1, "TWICE"),
            ("InvalidRead", 1, "READ"),
            ("Overlap", 1, "OVERLAP"),
            ("UninitCondition", 1, "UNINITIALISED"),
        ];
        assert_eq!(
            kinds_counts_and_lines(&result),
            expected.map(|(kind, count, marker)| json!([kind, count, line(marker)]))
        );
        assert_eq!((text(&result["verdict"]), text(&result["gate"]["status"])), ("errors", "passed"));
        let read = row(&result["errors"], "kind", "InvalidRead");
        for (place, marker) in [
            (&read["allocated_at"], "ALLOCATED"),
            (&read["freed_at"], "FREED"),
            (&result["errors"][4]["origin"], "ORIGIN"),
        ] {
            assert!(text(place).ends_with(&format!("faults.c:{}", line(marker))), "{place}");
        }
        for what in ["leak", "fork"] {
            let result = check_with(&mut server, form(what), json!({}));
            assert_eq!(
                result["leaks"],
                json!({"definite_bytes": 500, "indirect_bytes": 2000, "possible_bytes": 300, "reachable_bytes": 4000})
            );
            let first = &result["leak_sites"][0];
            assert_eq!(
                json!([first["kind"], first["bytes"], first["blocks"], first["line"]]),
                json!(["definite", 500, 5, line("DEFINITE")])
            );
        }
        for what in ["clean", "never-allocates"] {
            assert_eq!(check_with(&mut server, form(what), json!({}))["verdict"], "clean");
        }
    }
}

#[test]
fn a_report_that_an_exec_overwrote_is_not_taken_for_the_next_programs_and_is_not_clean() {
    require!("valgrind");
    let project = faults();
    project.shell("cp /bin/sh own");
    let mut server = project.server();
    // As if we had been too slow to move it aside.
    let mut losing = |shell: &str, what: &str| {
        let script = format!("until rm tool-outputs/runs/*/memcheck.$$.1.xml; do :; done; exec ./faults {what}");
        check_with(&mut server, json!([shell, "-c", script]), json!({}))
    };
    assert_eq!(losing("sh", "leak")["leaks"]["definite_bytes"], 500);
    let result = losing("./own", "clean");
    assert_eq!(result["verdict"], "incomplete");
    assert_mentions(text(&result["incomplete"][0]), &["`own`", "lost"]);
}

#[test]
fn cpp_and_rust_faults_are_at_the_users_line_and_a_static_is_labelled() {
    require!("valgrind");
    let project = Project::new();
    project.build("heap.cpp", "-O1 -g -w");
    project.build("heap_rs.rs", "-O -g -A warnings");
    let mut server = project.server();
    for (source, kind, marker, leaked) in
        [("heap.cpp", "MismatchedFree", "MISMATCH", [72, 300]), ("heap_rs.rs", "InvalidRead", "READ", [300, 0])]
    {
        let program = format!("./{}", source.split('.').next().unwrap());
        for command in [json!([program, "leak"]), json!(["sh", "-c", format!("{program} leak")])] {
            let result = check_with(&mut server, command, json!({}));
            // Newer versions also report the size that a wrong `delete` passes.
            let line = project.line_of(source, marker);
            assert_eq!(kinds_counts_and_lines(&result)[0], json!([kind, 1, line]));
            assert!(rows(&result["errors"]).iter().all(|error| error["line"] == line));
            assert_eq!([&result["leaks"]["definite_bytes"], &result["leaks"]["indirect_bytes"]], leaked);
            assert_eq!(
                (text(&result["leak_sites"][0]["file"]), &result["leak_sites"][0]["line"]),
                (source, &json!(project.line_of(source, "LEAK")))
            );
        }
    }
    let clean = check(&mut server, "./heap_rs");
    assert_eq!(clean["verdict"], "clean");
    assert!(
        rows(&clean["leak_sites"])
            .iter()
            .any(|site| site["harmless"].as_str().is_some_and(|why| why.contains("HashMap")))
    );
}

#[test]
fn a_crash_an_exec_a_kill_a_failure_and_a_time_out_are_never_clean() {
    require!("valgrind");
    let project = faults();
    let mut server = project.server();
    let crashed = check(&mut server, "./faults crash");
    assert_eq!((text(&crashed["verdict"]), text(&crashed["crash"]["signal"])), ("errors", "SIGSEGV"));
    assert!(crashed["crash"]["line"] == project.line_of("faults.c", "CRASH") && rows(&crashed["errors"]).len() == 4);
    assert_eq!(
        column(&check(&mut server, "./faults exec")["errors"], "kind"),
        ["InvalidWrite", "InvalidFree", "InvalidRead"]
    );
    for what in ["killed", "fail"] {
        assert_eq!(check(&mut server, &format!("./faults {what}"))["verdict"], "incomplete");
    }
    assert_eq!(check_with(&mut server, json!(["./faults", "fail"]), json!({"expect_exit": 2}))["verdict"], "clean");

    assert_eq!(check_with(&mut server, json!(["sh", "-c", "./typo | cat"]), json!({}))["verdict"], "incomplete");

    let late = check_with(&mut server, json!(["./faults", "forever"]), json!({"timeout_s": 4}));
    assert_eq!(reasons(&late), ["timed_out"]);
    assert_eq!(
        server.call("resolve_gate", json!({"run": late["run"], "explanation": "It never ends."}))["verdict"],
        "incomplete"
    );
    assert_eq!(
        reasons(&check_with(&mut server, json!(["./faults", "clean"]), json!({"estimate": {"errors": 1}}))),
        ["estimate_missed"]
    );
}

#[test]
fn what_valgrind_cannot_run_or_see_is_invalid_with_its_remedy() {
    require!("valgrind", "clang");
    let project = faults();
    let mut server = project.server();
    if cfg!(target_arch = "x86_64") {
        let result = check(&mut server, "./faults avx512");
        assert!(result["verdict"] == "incomplete" || result["gate"]["status"] == "invalid");
        assert_mentions(&result.to_string(), &["x86-64-v3"]);
    }
    project.write("second.c", "int second(int x) { return x + 1; }");
    project.build_with("clang", "faults.c", "second.c -gdwarf-5 -O1 -w -fno-builtin");
    let result = check(&mut server, "./faults leak");
    assert!(result["leak_sites"][0]["line"].is_number() || result.to_string().contains("-gdwarf-4"));
    assert_ne!(result["verdict"], "clean");

    let arena = "static char pool[1 << 16], *next = pool;\n#pragma GCC visibility push(hidden)\n\
        void *malloc(unsigned long size) { return (next += size) - size; }\nvoid free(void *block) {}";
    project.write("arena.c", arena);
    for flags in ["-static", "arena.c"] {
        project.build("faults.c", &format!("-g -w -fno-builtin {flags}"));
        assert_eq!(
            reasons(&check_with(&mut server, json!(["sh", "-c", "./faults leak; true"]), json!({}))),
            ["nothing_intercepted"]
        );
        assert_eq!(
            reasons(&server.call("massif", json!({"command": ["./faults", "leak"], "estimate": {"peak_bytes": 7000}}))),
            ["nothing_intercepted"]
        );
    }
}

#[test]
fn descriptors_suppressions_servers_files_and_diffs() {
    require!("valgrind");
    let project = faults();
    let mut server = project.server();
    let open = check_with(&mut server, json!(["./faults", "descriptor"]), json!({"track_fds": true}));
    assert_eq!(kinds_counts_and_lines(&open), [json!(["FdNotClosed", 1, project.line_of("faults.c", "OPEN")])]);

    let noted = check_with(&mut server, json!(["./faults", "errors"]), json!({"write_suppressions": true}));
    let hidden = check_with(
        &mut server,
        json!(["./faults", "errors"]),
        json!({"suppressions": [noted["saved"]["suppressions"]]}),
    );
    assert_eq!((text(&hidden["verdict"]), &hidden["suppressed"]), ("clean", &json!(7)));

    let served = check_with(&mut server, json!(["./faults", "server"]), json!({"duration_s": 5}));
    assert!(served["leaks"]["definite_bytes"] == 500 && served["crash"].is_null() && served["incomplete"].is_null());
    let fixed = check(&mut server, "./faults clean");
    let diff = server.call("inspect", json!({"run": fixed["run"], "against": served["run"]}));
    assert_eq!(json!([diff["before"], diff["after"], diff["vanished"]]), json!([2500, 0, ["leak"]]));
    assert_mentions(&project.read(text(&served["saved"]["flamegraph"])), &["leak (2,500 bytes"]);

    assert_eq!(
        kinds_counts_and_lines(&server.call("memcheck", json!({"file": noted["saved"]["raw"]}))),
        kinds_counts_and_lines(&noted)
    );
    let whole = project.read(text(&fixed["saved"]["raw"]));
    project.write("cut.xml", &whole[..whole.len() - 40]);
    let cut = server.call("memcheck", json!({"file": "cut.xml"}));
    assert!(cut["verdict"] == "incomplete" && warns(&cut, "partial"));
    assert_mentions(&server.error("perf_analyzer", json!({"file": "cut.xml"})), &["`memcheck`"]);
    assert_eq!(project.cli("memcheck --errors 0 -- ./faults errors").status.code(), Some(4));
}

#[test]
fn ten_thousand_distinct_errors_still_give_a_small_result() {
    require!("valgrind");
    let project = Project::new();
    project.write(
        "many.c",
        format!(
            "#include <stdlib.h>\nint main(void) {{ volatile char *p = malloc(1);\n{}free((void *)p); }}",
            "p[1] = 0;\n".repeat(10_000)
        ),
    );
    project.build("many.c", "-g -w");
    let result = check(&mut project.server(), "./many");
    assert_eq!(
        rows(&result["errors"]).len() as f64 + number(&row(&result["omitted"], "field", "errors")["count"]),
        10_000.0
    );
}

#[test]
fn a_users_library_counts_inside_a_system_program() {
    require!("valgrind");
    let project = faults();
    project.write("hook.c", "#include <stdlib.h>\n__attribute__((constructor)) static void hook(void) { ((volatile char *)malloc(1))[1] = 0; }");
    project.build("hook.c", "-g -w -shared -fPIC");
    let script = "./faults clean; LD_PRELOAD=$LD_PRELOAD:$PWD/hook cat /dev/null; true";
    assert_eq!(
        check_with(&mut project.server(), json!(["sh", "-c", script]), json!({}))["errors"][0]["file"],
        "hook.c"
    );
}

#[test]
fn a_rust_allocator_of_the_programs_own_is_not_clean() {
    require!("valgrind");
    let project = Project::new();
    let mut server = project.server();
    for flags in ["-g", "-O -g"] {
        project.build("bump.rs", flags);
        assert_eq!(reasons(&check(&mut server, "./bump")), ["nothing_intercepted"], "{flags}");
        project.build("bump.rs", &format!("{flags} --cfg counting"));
        assert_eq!(check(&mut server, "./bump")["verdict"], "errors", "{flags}");
    }
}

#[test]
fn a_program_that_takes_nothing_from_malloc_has_an_unchecked_heap() {
    require!("valgrind");
    let project = Project::new();
    let mut server = project.server();
    for (block, is_unchecked) in
        [("mmap(0, 64, 3, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0)", true), ("calloc(64, 1)", false)]
    {
        let headers = "#include <stdio.h>\n#include <stdlib.h>\n#include <sys/mman.h>\n";
        project.write(
            "own.c",
            format!("{headers}char *block; int main(void) {{ block = {block}; printf(\"%d\", *block); }}"),
        );
        project.build("own.c", "-s");
        let result = check(&mut server, "./own");
        assert_eq!(rows(&result["unchecked"]).contains(&json!("heap_error")), is_unchecked, "{result}");
        assert_eq!(text(&result["summary"]).contains("a heap of its own is unchecked"), is_unchecked);
    }
}
