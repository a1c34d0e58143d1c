//! The user's own names, lines and callers, where a runtime or a compiler hides them.

use serde_json::{Value, json};

use crate::support::*;

fn hot_percent(result: &Value) -> f64 {
    number(&row(&result["gate"]["checks"], "name", "hot_functions_percent")["actual"])
}

#[test]
fn a_new_python_has_its_frames_without_the_gil_and_in_a_subinterpreter() {
    let [with_gil, without] = ["3.14", "3.14t"].map(|version| cached(&format!("python{version}/bin/python")));
    require!(&with_gil, &without);
    let project = Project::new();
    project.copy("interpreters.py");
    let mut server = project.server();
    for (python, way, outermost) in [(&with_gil, "apart", "main"), (&without, "deep", "descend")] {
        let result = server.sample(&format!("{python} interpreters.py {way}"), 0.6, &["Größe"]);
        project.assert_at(&result["lines"][0], "interpreters.py", "hot");
        project.assert_at(row(&result["hot_path"], "function", "build"), "interpreters.py", "building");
        assert!(column(&result["hot_path"], "function").contains(&outermost), "{}", result["hot_path"]);
        assert!(rows(&result["hotspots"]).iter().all(|it| it["module"] != "__init__"));
    }
}

#[test]
fn bun_and_deno_have_the_lines_of_the_typescript() {
    let [bun, deno] = ["bun", "deno"].map(|name| cached(&format!("more/bin/{name}")));
    require!(&bun, &deno);
    let project = Project::new().and_scripts();
    let mut server = project.server();
    let in_deno = server.sample(&format!("{deno} run typed.ts"), 0.7, &["accumulate"]);
    project.assert_at(&in_deno["lines"][0], "typed.ts", "hot");
    let in_bun = server.sample(&format!("{bun} typed.ts"), 0.7, &["accumulate"]);
    // Once it has optimised a function, Bun tells no line in it.
    let (first, hot) = (&in_bun["lines"][0], project.line_of("typed.ts", "hot"));
    assert!(
        first["function"] == "accumulate"
            && (first["line"] == hot || (first["line"] == 8 && warns(&in_bun, "blind_spot")))
    );
    assert_eq!([&in_deno["profiler"], &in_bun["profiler"]], ["cpu-prof"; 2]);
}

#[test]
fn a_method_is_told_from_its_namesake_and_a_stack_that_v8_cut_is_not_complete() {
    require!("node");
    let project = Project::new();
    project.copy("classes.js");
    let mut server = project.server();
    let shallow = server.sample("node classes.js 100", 0.6, &["Big.run"]);
    assert!(!warns(&shallow, "incomplete_stacks"));
    assert!(hot_percent(&server.sample("node classes.js 1", 0.6, &["Small.run"])) < hot_percent(&shallow) / 2.0);
    let deep = server.sample("node classes.js 400", 0.6, &["render"]);
    assert_mentions(warning(&deep, "incomplete_stacks"), &["255"]);
    assert_mentions(
        text(&row(&deep["gate"]["reasons"], "code", "hot_functions_missed")["message"]),
        &["callers", "lost"],
    );
}

#[test]
fn a_virtual_thread_that_has_yielded_is_not_complete() {
    let [javac, first, last] = ["newest/bin/javac", "newest/bin/java", "more/bin/java"].map(cached);
    require!(&javac, &last);
    let project = Project::new();
    project.copy("Virtual.java");
    project.shell(&format!("{javac} -J-XX:TieredStopAtLevel=1 Virtual.java"));
    let mut server = project.server();
    for java in [first, last] {
        let result = server.sample(&format!("{java} Virtual"), 1.0, &["crunch"]);
        project.assert_at(&result["lines"][0], "Virtual.java", "hot");
        assert_mentions(warning(&result, "incomplete_stacks"), &["virtual thread"]);
    }
}

#[test]
fn go_names_the_growth_of_stacks_and_says_that_c_has_lost_its_callers() {
    require!("go");
    let project = Project::new();
    project.copy("stacks.go");
    project.shell("go build stacks.go");
    let mut server = project.server();
    let mut advice = |way: &str| server.sample(&format!("./stacks {way}"), 0.5, &[])["recommendations"].to_string();
    assert!(advice("fresh").contains("pool of goroutines"));
    assert!(!advice("kept").contains("pool of goroutines"));
    let in_c = server.sample("./stacks c", 0.7, &["inC"]);
    assert_mentions(warning(&in_c, "incomplete_stacks"), &["to run C code"]);
    assert_mentions(text(&row(&in_c["gate"]["reasons"], "code", "hot_functions_missed")["message"]), &["lost"]);
}

#[test]
fn cython_has_its_own_names_and_lines() {
    let [cython, python] = ["cython", "python"].map(|name| cached(&format!("venv/bin/{name}")));
    require!(&cython);
    let project = Project::new();
    let body = "    cdef long step, total = 1\n    for step in range(steps):\n        total = (total * 31 + step) % 1000003  # hot\n";
    project.write("lib/fast.pyx", format!("def mix_all(long steps):\n{body}    return total\n"));
    let headers = format!("$({python} -c 'import sysconfig; print(sysconfig.get_path(\"include\"))')");
    project.shell(&format!("{cython} -3 lib/fast.pyx && cc -O1 -g -shared -fPIC -I{headers} lib/fast.c -o fast.so"));
    project.write("app.py", "import fast\nfast.mix_all(120_000_000)\n");
    let result = project.server().sample(&format!("{python} app.py"), 0.7, &["mix_all"]);
    project.assert_at(&result["lines"][0], "lib/fast.pyx", "hot");
    assert!(text(&result["hotspots"][0]["function"]).starts_with("fast.mix_all"), "{}", result["hotspots"][0]);
}

#[test]
fn a_worker_of_vitest_has_the_lines_of_the_source() {
    let modules = cached("node/node_modules");
    require!(&format!("{modules}/.bin/vitest"));
    let project = Project::new().and_scripts();
    project.write("it.test.ts", "test('it', () => import('./typed'), 600_000);\n");
    let command = format!("{modules}/.bin/vitest run --globals --no-cache it.test.ts");
    let result = project.server().sample_with(&command, 2.0, json!({"wait_s": 300}));
    project.assert_at(&result["lines"][0], "typed.ts", "hot");
}

#[test]
fn a_start_script_reads_javas_version_and_nodes_permission_model_is_named() {
    require!("javac", "node");
    let project = Project::new().and_classes();
    project.write_script("start", "java -version 2>version.txt\nexec java -cp out shop.App");
    let mut server = project.server();
    for users in [json!({}), json!({"JAVA_TOOL_OPTIONS": "-Xss2m"})] {
        let result = server.sample_with("./start", 1.0, json!({"env": users}));
        project.assert_at(&result["lines"][0], "App.java", "hot");
        let setting =
            users["JAVA_TOOL_OPTIONS"].as_str().map(|it| format!("JAVA_TOOL_OPTIONS={it}")).unwrap_or_default();
        assert_eq!(project.read("version.txt"), project.shell(&format!("{setting} java -version 2>&1")));
    }
    let flag = project.shell("node --help | grep -oE -m1 -e '--(experimental-)?permission'");
    let denied = server.sample(
        &format!("node {} --allow-fs-read={} app.js", flag.trim(), project.path("app.js").display()),
        1.0,
        &[],
    );
    assert_eq!(reasons(&denied), ["profiler_failed"]);
    assert_mentions(text(&denied["summary"]), &["permission model"]);
}
