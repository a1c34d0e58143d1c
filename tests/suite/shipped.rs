//! Debug information as builds and distributions ship it.

use serde_json::{Value, json};

use crate::support::*;

const BUILD: &str = "c++ -O2 -g inlined.cpp";

fn project() -> Project {
    let project = Project::new();
    project.copy("inlined.cpp");
    project
}

#[track_caller]
fn assert_is_named(project: &Project, result: &Value, source: &str) {
    project.assert_at(&result["lines"][0], source, "SUM");
    assert!(result["lines"][0]["function"] == "added_up" && !warns(result, "no_debug_info"));
}

#[test]
fn each_form_gives_the_line_and_the_inlined_function() {
    require!("perf", "dwz", "dwp");
    let project = project();
    let mut server = project.server();
    project.shell(&format!("{BUILD} -o plain"));
    for script in [
        format!("mkdir o; {BUILD} -gsplit-dwarf -c -o o/a.o; c++ o/a.o -o app"),
        format!("{BUILD} -gdwarf-4 -gsplit-dwarf -c; c++ inlined.o -o app; dwp -e app; rm inlined.dwo"),
        "cp plain app; cp plain other; dwz -m shared.debug app other".into(),
        "objcopy --compress-debug-sections=zstd plain app".into(),
    ] {
        project.shell(&format!("set -e; {script}"));
        assert_is_named(&project, &server.sample("./app", 0.3, &["added_up"]), "inlined.cpp");
    }
    for (script, missing) in
        [("c++ o/a.o -o app; rm o/a.dwo app.dwp", "a.dwo"), ("cp other app; rm shared.debug", "shared.debug")]
    {
        project.shell(script);
        let result = server.sample("./app", 0.3, &[]);
        assert_mentions(text(&row(&result["warnings"], "code", "no_debug_info")["message"]), &[missing]);
    }
}

#[test]
fn a_stripped_program_has_its_embedded_symbols_and_then_what_debuginfod_serves() {
    require!("perf", "xz", "debuginfod-find");
    let project = project();
    project.shell(&format!(
        "set -e; {BUILD} -Wl,--build-id=0x1234567890abcdef -o app; mkdir -p served/buildid/1234567890abcdef
         objcopy --only-keep-debug app served/buildid/1234567890abcdef/debuginfo
         objcopy --only-keep-debug app mini; strip -g mini; xz mini; strip app; objcopy --add-section .gnu_debugdata=mini.xz app"
    ));
    let result = project.server().sample("./app", 0.3, &[]);
    assert!(text(&result["hotspots"][0]["function"]).starts_with("total") && rows(&result["lines"]).is_empty());
    let mut command = project.command();
    command.env("DEBUGINFOD_URLS", format!("file://{}", project.path("served").display()));
    command.env("DEBUGINFOD_CACHE_PATH", project.path("cache"));
    assert_is_named(&project, &Server::start(command).sample("./app", 0.3, &[]), "inlined.cpp");
}

#[test]
fn a_build_folder_that_is_relative_remapped_or_not_real_still_leads_to_the_source() {
    require!("perf");
    let project = project();
    project.shell("mkdir src out tests; mv inlined.cpp spin.h src; echo 'int unrelated;' >tests/inlined.cpp");
    let mut server = project.server();
    for folder in [".", "/proc/self/cwd", "/build/app-1.0"] {
        project.shell(&format!(
            "top=$PWD; cd out; c++ -O2 -g -ffile-prefix-map=$top={folder} $top/src/inlined.cpp -o app"
        ));
        let result = server.sample("out/app", 0.3, &[]);
        assert_is_named(&project, &result, "src/inlined.cpp");
        assert_mentions(text(&result["lines"][0]["text"]), &["accumulate"]);
    }
    project.shell("rm -r src");
    assert!(warns(&server.sample("out/app", 0.3, &[]), "source_missing"));
}

#[test]
fn what_valgrind_cannot_read_we_resolve_or_give_the_true_reason_for() {
    require!("valgrind");
    let project = project();
    let mut server = project.server();
    for script in [
        format!("{BUILD} -gdwarf-4 -gsplit-dwarf -o app"),
        format!("{BUILD} -o app; objcopy --compress-debug-sections=zstd app"),
    ] {
        project.shell(&script);
        let checked = server.call("memcheck", json!({"command": ["./app", "over"], "estimate": {"errors": 1}}));
        project.assert_at(&checked["errors"][0], "inlined.cpp", "SUM");
        let heap = server.call("massif", json!({"command": ["./app", "over"], "estimate": {"peak_bytes": 8e5}}));
        project.assert_at(&heap["sites"][0], "inlined.cpp", "TABLE");
    }
    project.shell(&format!("{BUILD} -gdwarf-5 -gsplit-dwarf -o split"));
    let checked = server.call("memcheck", json!({"command": ["./split", "over"], "estimate": {"errors": 1}}));
    assert!(checked["errors"][0]["file"] == "inlined.cpp" || checked["gate"].to_string().contains("-gsplit-dwarf"));
    let call = json!({"command": ["./app", "over"], "profiler": "cachegrind", "estimate": {"instructions": 2e6}});
    let counted = server.call("execution_counts", call);
    assert!(!rows(&counted["lines"]).is_empty() || counted["warnings"].to_string().contains("zstd"));
}
