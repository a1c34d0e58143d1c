//! `massif`, `memcheck` and `execution_counts` on Python, Node, Java and Go.

use serde_json::{Value, json};

use crate::support::*;

fn heap(server: &mut Server, command: &str, mode: &str) -> Value {
    let command: Vec<&str> = command.split(' ').collect();
    server.call("massif", json!({"command": command, "mode": mode, "estimate": {"peak_bytes": 25e6}, "wait_s": 300}))
}

/// Each program keeps 50,000 blocks of a little over 400 bytes, and drops more than that.
#[track_caller]
fn assert_leak(project: &Project, server: &mut Server, command: &str, source: &str) {
    let result = heap(server, &format!("{command} serve"), "heap");
    assert_eq!((&result["gate"]["status"], &result["method"]), (&json!("passed"), &json!("sampling")), "{result}");
    project.assert_at(&result["growth"][0], source, "leak");
    project.assert_at(&result["sites"][0], source, "leak");
    assert_accurate(&result["sites"][0]["bytes"], 22e6, 5e6);
    assert!(column(&result["growth"], "function").iter().all(|name| !name.contains("churn")), "{result}");
    assert_mentions(text(&result["note"]), &["sampled"]);
    let output = |name: &str| project.read(&format!("tool-outputs/runs/{}/{name}", text(&result["run"])));
    assert!(output("stdout.txt").ends_with("done\n") && output("stderr.txt").is_empty(), "{command}");
}

#[test]
fn a_leak_is_found_in_each_language_for_an_ordinary_user() {
    require!("python3", "node", "javac", "go");
    let project = Project::new().and_classes();
    let mut server = project.unprivileged_server();
    assert_leak(&project, &mut server, "python3 app.py", "app.py");
    assert_leak(&project, &mut server, "node app.js", "app.js");
    assert_leak(&project, &mut server, "java -cp out shop.App", "App.java");
    assert_leak(&project, &mut server, "go run .", "app.go");
}

/// Sampling scatters each figure by about 1 MB.
#[test]
fn a_sampled_leak_has_its_size_a_steady_heap_does_not_grow_and_churn_names_who_allocates() {
    require!("/usr/bin/python3", "node", "javac", "go");
    let project = Project::recorded("runtime-heaps").and_classes();
    let mut server = project.unprivileged_server();
    for command in ["/usr/bin/python3 app.py", "node app.js", "java -cp out shop.App", "go run ."] {
        assert_near(&heap(&mut server, &format!("{command} serve"), "heap")["sites"][0]["bytes"], 22e6, 5e6);
    }
    let steady = heap(&mut server, "/usr/bin/python3 app.py steady", "heap");
    assert_eq!((text(&steady["sites"][0]["function"]), rows(&steady["growth"])), ("steady", &[][..]), "{steady}");
    for command in
        ["/usr/bin/python3 app.py steady", "node app.js serve", "java -cp out shop.App serve", "go run . serve"]
    {
        let churn = heap(&mut server, command, "churn");
        assert!(text(&churn["sites"][0]["file"]).to_lowercase().starts_with("app."), "{command}: {churn}");
        assert!(
            column(&churn["sites"], "function").iter().take(2).any(|name| name.contains("churn")),
            "{command}: {churn}"
        );
    }
}

#[test]
fn a_leak_is_found_in_other_versions_and_behind_launchers() {
    let [oldest, newest] = ["3.9", "3.13"].map(|version| cached(&format!("python{version}/bin/python")));
    let [node, java, go] = ["node", "java", "go"].map(|name| cached(&format!("newest/bin/{name}")));
    require!("npm", "javac", &oldest, &newest, &node, &java, &go);
    let project = Project::new().and_classes();
    project.write("package.json", r#"{"scripts": {"start": "node app.js"}}"#);
    project.write_script("run", &format!("{newest} -I app.py \"$@\""));
    project.shell(&format!("{go} build -ldflags='-s -w' -o stripped ."));
    let mut server = project.server();
    assert_leak(&project, &mut server, &format!("{oldest} app.py"), "app.py");
    assert_leak(&project, &mut server, "./run", "app.py");
    assert_leak(&project, &mut server, "npm start --silent --", "app.js");
    assert_leak(&project, &mut server, &format!("{node} app.js"), "app.js");
    assert_leak(&project, &mut server, &format!("{java} -cp out shop.App"), "App.java");
    assert_leak(&project, &mut server, "./stripped", "app.go");
}

#[test]
fn valgrind_gives_no_false_answer_of_a_runtime() {
    require!("valgrind", "/usr/bin/python3", "java", "go");
    let project = Project::new().and_scripts();
    let mut server = project.server();
    let check = |command: &[&str]| json!({"command": command, "estimate": {"errors": 0}, "wait_s": 300});
    assert_mentions(&server.error("memcheck", check(&["java", "App.java"])), &["Java", "`massif`"]);
    assert_mentions(&server.error("memcheck", check(&["go", "run", "."])), &["Go", "`massif`"]);
    let counting = json!({"command": ["java", "App.java"], "estimate": {"instructions": 1e9}});
    assert_mentions(&server.error("execution_counts", counting), &["`cpu_sampler`"]);
    let python = ["/usr/bin/python3", "-S", "-c", "kept = [[] for _ in range(1000)]"];
    let checked = server.call("memcheck", check(&python));
    assert_eq!((&checked["verdict"], rows(&checked["errors"])), (&json!("incomplete"), &[][..]));
    assert_mentions(text(&checked["incomplete"][0]), &["`massif`"]);
    let massif = json!({"command": python, "profiler": "valgrind", "estimate": {"peak_bytes": 1e6}});
    let result = server.call("massif", massif);
    let result = server.released(result);
    assert!(
        warns(&result, "interpreter_only") && !text(&result["summary"]).contains("No site keeps growing"),
        "{result}"
    );
    let counted = server.call("execution_counts", json!({"command": python, "estimate": {"instructions": 2e7}}));
    assert!(warns(&server.released(counted), "interpreter_only"));
}

#[test]
fn pythons_small_objects_are_seen_in_its_development_mode_and_a_freed_buffer_is_gone() {
    require!("/usr/bin/python3");
    let project = Project::new().and_scripts();
    let mut server = project.server();
    assert_leak(&project, &mut server, "/usr/bin/python3 -I -X dev app.py", "app.py");
    project.write("brief.py", "def crunch():\n    return len(bytearray(30 << 20))\ncrunch()\n");
    let brief = heap(&mut server, "/usr/bin/python3 brief.py", "heap");
    assert!(number(&brief["peak_bytes"]) > 30e6 && number(&brief["end_bytes"]) < 10e6, "{brief}");
}

#[test]
fn a_jvm_with_a_concurrent_collector_ends_and_has_no_counts() {
    require!("javac");
    let project = Project::new().and_classes();
    let mut server = project.server();
    let result = heap(&mut server, "java -XX:+UseZGC -Xmx256m -cp out shop.App serve", "heap");
    project.assert_at(&result["live_at_end"][0], "App.java", "leak");
    assert!(heap(&mut server, "java -cp out shop.App serve", "churn")["sites"][0]["allocations"].is_null());
}

#[test]
fn a_child_that_was_stopped_stays_so_under_gos_tracer_and_gogc_is_named() {
    require!("go");
    let project = Project::new().and_scripts();
    project.shell("go build -o app .");
    let is_stopped = "grep -q '^State:.[Tt]' /proc/$!/status";
    let check = format!("until {is_stopped}; do :; done; sleep 0.3; {is_stopped} && [ ! -e resumed ] || exit 3");
    project.write_script(
        "run",
        &format!("sh -c 'kill -STOP $$; touch resumed' &\n{check}\nkill -CONT $!; wait; ./app serve"),
    );
    let call = json!({"command": ["./run"], "profiler": "go", "estimate": {"peak_bytes": 25e6}, "wait_s": 300});
    let result = project.server().call("massif", call);
    project.assert_at(&result["sites"][0], "app.go", "leak");
    assert_mentions(text(&result["note"]), &["GOGC was 10"]);
}

#[test]
fn nodes_buffers_count_though_they_are_gone_at_the_end() {
    require!("node");
    let project = Project::new();
    // It lets go once the agent has taken some snapshots, however long a busy machine makes that.
    let app = "let held = Buffer.alloc(80e6, 1);\nconst fs = require('fs'), hook = Object.keys(require.cache).find((it) => it.includes('fermiscope-agent'));\n\
               const folder = require('path').dirname(hook), lines = (name) => fs.readFileSync(`${folder}/${name}`, 'utf8').split('\\n').length;\n\
               const timer = setInterval(() => {\n  if (!fs.readdirSync(folder).some((it) => it.endsWith('.jsonl') && lines(it) > 5)) return;\n  \
               held = null; gc(); gc(); clearInterval(timer);\n}, 20);\n";
    project.write("app.js", app);
    let result = heap(&mut project.server(), "node --expose-gc app.js", "heap");
    assert_mentions(text(&result["summary"]), &["Buffers outside the heap reach another 76."]);
}
