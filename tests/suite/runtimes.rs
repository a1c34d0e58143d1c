//! `cpu_sampler` on Python, Node, Java and Go.

use serde_json::{Value, json};

use crate::support::*;

const JAVA: &str = "java -cp out shop.App";

/// The gate must accept the function by its plain name, and the first line must be the planted one.
#[track_caller]
fn assert_finds(project: &Project, server: &mut Server, command: &str, (function, source): (&str, &str)) -> Value {
    let result = server.call("cpu_sampler", json!({
        "command": command.split(' ').collect::<Vec<_>>(), "estimate": {"seconds": 1, "hot_functions": [function]}, "wait_s": 300,
    }));
    assert_eq!(result["gate"]["status"], "passed", "{command}: {result}");
    project.assert_at(&result["lines"][0], source, "hot");
    assert_eq!(result["targets"][0]["file"], source, "{command}: {result}");
    for code in ["no_debug_info", "interpreter_only", "blind_spot", "binary_missing", "incomplete_stacks"] {
        assert!(!warns(&result, code), "{command}: {}", result["warnings"]);
    }
    result
}

#[test]
fn the_hot_line_is_found_for_an_ordinary_user_and_nothing_is_left_or_printed() {
    require!("perf", "python3", "node", "javac", "go");
    let project = Project::new().and_classes();
    let files = || project.shell("ls");
    let mut server = project.unprivileged_server();
    let before = files();
    for (command, place, language) in [
        ("python3 app.py", ("Summer.hot", "app.py"), Some("python")),
        ("node app.js", ("hot", "app.js"), Some("javascript")),
        (JAVA, ("App.step", "App.java"), Some("java")),
        ("go run .", ("step", "app.go"), None),
    ] {
        let result = assert_finds(&project, &mut server, command, place);
        let first = rows(&result["hotspots"]).iter().find(|row| row["file"] == place.1).unwrap();
        assert_eq!(first["language"].as_str(), language);
        let output = |name: &str| project.read(&format!("tool-outputs/runs/{}/{name}", text(&result["run"])));
        assert_eq!([output("stdout.txt"), output("stderr.txt")], ["done\n", ""], "{command}");
    }
    assert_eq!(files(), before);
}

#[test]
fn every_supported_version_gives_the_same_line() {
    let pythons = ["3.9", "3.10", "3.12", "3.13", "3.15"].map(|version| cached(&format!("python{version}/bin/python")));
    let [node, java, go] = ["node", "java", "go"].map(|name| cached(&format!("newest/bin/{name}")));
    require!("perf", "javac", &pythons[0], &pythons[4], &node, &java, &go);
    let project = Project::new().and_classes();
    let mut server = project.server();
    for python in pythons {
        assert_finds(&project, &mut server, &format!("{python} app.py"), ("Summer.hot", "app.py"));
    }
    assert_finds(&project, &mut server, &format!("{node} app.js"), ("hot", "app.js"));
    assert_finds(&project, &mut server, &format!("{java} -cp out shop.App"), ("step", "App.java"));
    project.shell(&format!("{go} build -ldflags='-s -w' -o stripped ."));
    assert_finds(&project, &mut server, "./stripped", ("(*Summer).Hot", "app.go"));
}

#[test]
fn the_runtime_is_found_behind_whatever_starts_it() {
    let pytest = cached("venv/bin/pytest");
    require!("perf", "npm", "javac", "go", &pytest);
    let project = Project::new().and_classes();
    let mut server = project.server();
    project.write("package.json", r#"{"scripts": {"test": "node app.js"}}"#);
    project.write_script("run", "python3 -m app && true");
    project.write_script("serve", &format!("{JAVA} 2>&1"));
    project.shell("go build -trimpath -buildmode=pie -ldflags='-s -w' -o trimmed .");
    assert_finds(&project, &mut server, &format!("{pytest} -q"), ("hot", "app.py"));
    assert_finds(&project, &mut server, "./run", ("hot", "app.py"));
    assert_finds(&project, &mut server, "npm test", ("hot", "app.js"));
    assert_finds(&project, &mut server, "go test -bench . -benchtime 2x", ("Hot", "app.go"));
    assert_finds(&project, &mut server, "./trimmed", ("step", "app.go"));
    let wrapped = assert_finds(&project, &mut server, "./serve", ("hot", "App.java"));
    assert_eq!(project.read(&format!("tool-outputs/runs/{}/stdout.txt", text(&wrapped["run"]))), "done\n");
}

#[test]
fn threads_workers_children_and_built_ins_go_to_their_lines() {
    require!("perf", "python3", "node", "javac");
    let project = Project::new().and_classes();
    let mut server = project.server();
    for (command, source) in [("python3 app.py family", "app.py"), ("node app.js family", "app.js")] {
        let result = server.sample(command, 1.0, &[]);
        let mut found: Vec<f64> = rows(&result["lines"])[..2].iter().map(|row| number(&row["line"])).collect();
        found.sort_by(f64::total_cmp);
        assert_eq!(found, ["hot", "built-in"].map(|marker| project.line_of(source, marker) as f64), "{result}");
    }
    // JFR does not see this copy at all.
    let shifted = server.sample(&format!("{JAVA} shift"), 1.0, &["shift"]);
    project.assert_at(&shifted["lines"][0], "App.java", "built-in");
    assert_eq!((kinds(&shifted)[0], text(&shifted["hotspots"][0]["function"])), ("superlinear", "System.arraycopy"));
}

#[test]
fn the_users_native_code_shows_under_the_line_that_calls_it() {
    require!("perf", "python3", "node", "javac");
    let project = Project::new().and_classes();
    project.build("native.c", "-O2 -g -shared -fPIC");
    project.shell("cp native native.node");
    let mut server = project.server();
    for (command, source) in [("python3 app.py", "app.py"), ("node app.js", "app.js"), (JAVA, "App.java")] {
        let result = server.sample(&format!("{command} native"), 1.0, &["spin_natively"]);
        project.assert_at(&result["lines"][0], "native.c", "native");
        let caller = rows(&result["hot_path"]).iter().rfind(|row| row["file"] == source).unwrap();
        project.assert_at(caller, source, "native");
    }
}

#[test]
fn typescript_and_bundles_go_through_their_source_maps() {
    let [esbuild, tsx] = ["esbuild", "tsx"].map(|name| cached(&format!("node/node_modules/.bin/{name}")));
    require!("perf", &esbuild, &tsx);
    let project = Project::new().and_scripts();
    let mut server = project.server();
    project.shell(&format!("{esbuild} typed.ts --bundle --sourcemap --outfile=dist/out.js"));
    assert_finds(&project, &mut server, "node dist/out.js", ("accumulate", "typed.ts"));
    // All on one line, where V8 can tell only the function.
    project.shell(&format!("{esbuild} typed.ts --bundle --minify --sourcemap=inline --outfile=dist/small.js"));
    for command in ["node dist/small.js".into(), format!("{tsx} typed.ts")] {
        let target = &server.sample(&command, 1.0, &["accumulate"])["targets"][0];
        assert_eq!((text(&target["function"]), text(&target["file"])), ("accumulate", "typed.ts"), "{command}");
        assert!((8.0..=13.0).contains(&number(&target["line"])), "{target}");
    }
}

#[test]
fn each_cause_is_named_in_its_languages_terms_and_a_plain_loop_has_none_of_them() {
    require!("perf", "python3", "node", "javac", "go");
    let project = Project::recorded("languages").and_classes();
    let mut server = project.unprivileged_server();
    let mut advised = |command: &str| server.sample_with(command, 1.0, json!({"wait_s": 300}));
    for (command, kind, remedy, place) in [
        ("/usr/bin/python3 app.py garbage", "garbage_collection", "gc.freeze", Some(("app.py", "garbage"))),
        ("/usr/bin/python3 app.py backtrack", "regex", "backtracks", Some(("app.py", "regex"))),
        ("/usr/bin/python3 app.py scan 10000", "superlinear", "set or dict", Some(("app.py", "scan"))),
        ("/usr/bin/python3 app.py collide", "hashing", "__hash__", Some(("app.py", "collide"))),
        ("node app.js backtrack", "regex", "backtracks", Some(("app.js", "regex"))),
        ("node app.js scan 8000", "superlinear", "Set or Map", Some(("app.js", "scan"))),
        ("node app.js garbage", "garbage_collection", "semi-space", None),
        ("java -XX:+UseSerialGC -Xmx96m -cp out shop.App garbage", "garbage_collection", "-Xms", None),
        ("go run . garbage", "garbage_collection", "GOGC", None),
    ] {
        let result = advised(command);
        assert!(kinds(&result).contains(&kind), "{command}: {result}");
        let advice = row(&result["recommendations"], "kind", kind);
        assert_mentions(text(&advice["advice"]), &[remedy]);
        place.into_iter().for_each(|(source, marker)| project.assert_at(advice, source, marker));
        assert!(
            kind != "garbage_collection" || column(&result["hotspots"], "function").contains(&"[garbage collection]")
        );
        assert!(kind != "regex" || !kinds(&result).contains(&"interpreter_bound"));
    }
    assert_eq!(kinds(&advised("/usr/bin/python3 app.py")), ["interpreter_bound"]);
    assert_eq!(kinds(&advised("node app.js")), [""; 0]);
    let sized = server.sample_with("/usr/bin/python3 app.py scan {}", 2.0, json!({"values": [4000, 24000]}));
    project.assert_at(&sized["growth"][0], "app.py", "scan");
}

#[test]
fn waits_and_endless_programs_show_their_lines() {
    require!("perf", "python3", "node", "javac");
    let project = Project::new().and_classes();
    let mut server = project.server();
    for (command, source) in [("python3 app.py", "app.py"), ("node app.js", "app.js"), (JAVA, "App.java")] {
        let asleep = server.sample_with(&format!("{command} nap"), 1.5, json!({"clock": "wall"}));
        project.assert_at(&asleep["lines"][0], source, "sleep");
        assert_eq!(asleep["lines"][0]["reason"], if source == "app.js" { "condition" } else { "sleep" });
        let endless = server.sample_with(&format!("{command} forever"), 1.5, json!({"duration_s": 1.5}));
        project.assert_at(&endless["lines"][0], source, "hot");
        assert!(!warns(&endless, "blind_spot"), "{endless}");
    }
}

#[test]
fn a_hung_python_shows_its_stacks_and_other_runtimes_name_the_alternative() {
    require!("python3", "node");
    let project = Project::new().and_scripts();
    let mut server = project.server();
    let start = |program: &str, words: [&str; 2]| {
        let output = std::fs::File::create(project.path("output")).unwrap();
        std::process::Command::new(program).args(words).current_dir(project.path(".")).stdout(output).spawn().unwrap()
    };
    let attach =
        |pid: u32| json!({"pid": pid, "duration_s": 1.5, "clock": "wall", "estimate": {"hot_functions": ["take"]}});
    let mut python = start("python3", ["app.py", "hang"]);
    wait_until(20, "the locks are taken", || project.read("output").contains("ready"));
    let hung = server.call("cpu_sampler", attach(python.id()));
    python.kill().and_then(|()| python.wait()).unwrap();
    project.assert_at(row(&hung["recommendations"], "kind", "deadlock"), "app.py", "deadlock");
    let mut node = start("node", ["app.js", "forever"]);
    let refusal = server.error("cpu_sampler", attach(node.id()));
    node.kill().and_then(|()| node.wait()).unwrap();
    assert_mentions(&refusal, &["`pid`", "`command`", ".cpuprofile"]);
}

#[test]
fn a_profile_that_lacks_the_programs_frames_says_so() {
    require!("perf", "perl", "python3", "node");
    let project = Project::new().and_scripts();
    let mut server = project.server();
    project.write("loop.pl", "$i++ while $i < 1e7;");
    project.write_script("bare", "NODE_OPTIONS= node app.js");
    for (command, added, code) in [
        ("perl loop.pl", json!({}), "interpreter_only"),
        ("python3 app.py", json!({"profiler": "perf"}), "interpreter_only"),
    ] {
        let result = server.sample_with(command, 1.0, added);
        assert!(warns(&result, code) && !warns(&result, "no_debug_info"), "{command}: {}", result["warnings"]);
    }
    let bare = server.sample("./bare", 1.0, &[]);
    assert_mentions(text(&row(&bare["warnings"], "code", "blind_spot")["message"]), &["NODE_OPTIONS"]);
}
