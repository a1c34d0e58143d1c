//! `compare` on commands whose code lies in files that they do not name.

use serde_json::{Value, json};

use crate::support::versions::{SANDBOXES, comparison, printed_cost, python_cost, python_work, spent_time};
use crate::support::*;

#[track_caller]
fn assert_gain(result: &Value, file: &str) {
    assert_eq!(json!([result["verdict"], result["edits"]]), json!(["faster", [file]]));
    let first = &result["changed"][0];
    assert!(text(&first["function"]).ends_with("work") && first["file"] == file, "{first}");
    assert!(number(&first["old_s"]) > 2.0 * number(&first["new_s"]) && number(&result["cpu_speedup"]) > 1.2);
    assert!(!warns(result, "same_binary") && !warns(result, "different_workload"));
}

#[test]
fn an_edit_to_a_python_package_is_proven_for_any_user_and_the_project_is_left_alone() {
    require!("/usr/bin/python3");
    let project = Project::new();
    project.write("main.py", "import os\nfrom pkg.slow import work\nprint(work(), os.getcwd())\n");
    project.write("pkg/__init__.py", "");
    project.write("pkg/slow.py", python_work(70));
    let mut server = project.unprivileged_server();
    server.keep(json!(["/usr/bin/python3", "main.py"]), json!({}));
    let same = server.compare(spent_time(json!({"threshold_percent": 50})));
    assert!(same["verdict"] == "no_difference" && warns(&same, "same_binary") && same["edits"] == json!([]));

    project.write("pkg/slow.py", python_work(5));
    let before = project.state();
    let result = server.compare(spent_time(json!({"estimate": {"speedup": 4}})));
    assert_gain(&result, "pkg/slow.py");
    assert_eq!(result["checked"], json!(["exit status", "stdout"]));
    assert_eq!(project.state(), before);

    project.write("pkg/slow.py", python_work(5).replace("42", "41"));
    assert_eq!(server.compare(json!({}))["verdict"], "output_differs");
}

#[test]
fn an_edit_to_a_node_workspace_is_proven_and_a_changed_dependency_is_refused() {
    require!("node");
    let project = Project::new();
    let work = |rounds: u32| {
        format!(
            "exports.work = function work() {{\n  let sum = 0;\n  for (let round = 0; round < {rounds}; round++) for (let i = 1; i < 1e5; i++) sum += 7 % i;\n  return sum < 0 ? 0 : 42;\n}};\n"
        )
    };
    project.write("app.js", "console.log(require('own').work(), require('other'));\n");
    project.write("packages/own/index.js", work(800));
    project.write("node_modules/other/index.js", "module.exports = 1;\n");
    project.shell("ln -s ../packages/own node_modules/own");
    let mut server = project.server();
    server.keep(json!(["node", "app.js"]), json!({"runs": 1}));
    project.write("packages/own/index.js", work(20));
    assert_gain(&server.compare(spent_time(json!({"estimate": {"speedup": 4}}))), "packages/own/index.js");
    project.write("node_modules/other/index.js", "module.exports = 0 + 1;\n");
    assert_mentions(&server.error("compare", comparison(json!({}))), &["node_modules/other/index.js has changed"]);
}

#[test]
fn an_edit_to_a_makefile_project_is_proven_with_a_build_or_behind_a_shell() {
    require!("make");
    let project = Project::new().and_makefile(40);
    let mut server = project.server();
    server.keep(json!(["./app"]), json!({"build": ["make"]}));
    project.set_work(8);
    assert_gain(&server.compare(spent_time(json!({}))), "lib/work.c");

    project.set_cost(20);
    server.keep(json!(["sh", "-c", "make -s && ./app"]), json!({}));
    project.set_cost(120);
    assert_eq!(server.compare(printed_cost(json!({"estimate": {"speedup": 0.3}})))["verdict"], "slower");

    project.write_script("run.sh", &format!("cd {} && ./app", project.path("").display()));
    server.keep(json!(["./run.sh"]), json!({}));
    project.set_cost(60);
    assert!(warns(&server.compare(printed_cost(json!({}))), "same_binary"));
    project.shell("make");
    assert_eq!(server.compare(printed_cost(json!({"estimate": {"speedup": 0.4}})))["verdict"], "slower");
}

#[test]
fn the_old_side_never_loads_new_code() {
    require!("/usr/bin/python3");
    SANDBOXES.into_iter().for_each(assert_old_code_is_run);
}

fn assert_old_code_is_run(denied: &str) {
    let project = Project::new();
    let elsewhere = tempfile::tempdir().unwrap();
    let (outside, root) = (elsewhere.path().display(), project.path("").display().to_string());
    project.write("main.py", "from pkg.slow import work\nprint(work())\n");
    project.write("src/pkg/__init__.py", "");
    let mut server = project.server_in_sandbox(denied, false);
    let mut edited = |command: Value, added: Value, file: &str| {
        project.write(file, python_cost(20));
        server.keep(command, merged(added, json!({"runs": 1})));
        project.write(file, python_cost(5) + "\n");
        server.request(
            "tools/call",
            json!({"name": "compare", "arguments": comparison(printed_cost(json!({"estimate": {"speedup": 4}})))}),
        )["result"]
            .clone()
    };
    let mut is_proven = |command: Value, added: Value| {
        let reply = edited(command, added, "src/pkg/slow.py");
        assert_eq!(reply["structuredContent"]["verdict"], "faster", "{reply}");
    };
    // An editable install, in an environment outside the project and in one inside it.
    for venv in [format!("{outside}/venv"), ".venv".into()] {
        project.shell(&format!(
            "/usr/bin/python3 -m venv --without-pip {venv} && cd {venv}/lib/*/site-packages && echo {root}src >pkg.pth"
        ));
        is_proven(json!([format!("{venv}/bin/python"), format!("{root}main.py")]), json!({}));
    }
    is_proven(json!(["/usr/bin/python3", "main.py"]), json!({"env": {"PYTHONPATH": format!("{root}src")}}));
    project.shell(&format!("ln -s {root}src/pkg pkg"));
    is_proven(json!(["/usr/bin/python3", "main.py"]), json!({}));

    project.write("fixed.py", format!("import sys\nsys.path.insert(0, '{root}src')\nimport main\n"));
    is_proven(json!(["/usr/bin/python3", "fixed.py"]), json!({}));
    project.shell(&format!("rm pkg && mv src/pkg {outside} && ln -s {outside}/pkg pkg"));
    let linked = edited(json!(["/usr/bin/python3", "main.py"]), json!({}), "pkg/slow.py");
    assert_mentions(text(&linked["content"][0]["text"]), &["cannot be run apart", &format!("{outside}/pkg/slow.py")]);
}

#[test]
fn only_sources_are_kept_and_only_once() {
    let project = Project::new();
    project.write_script("run.sh", "cat dist/used.txt");
    project.write("dist/used.txt", "first\n");
    project.write(".env", "WORD=open-sesame\n");
    project.write("settings.ini", "token = hunter2hunter2\n");
    project.shell("mkdir node_modules build src && head -c 3M /dev/urandom | tee node_modules/a >build/b && head -c 1M /dev/urandom >src/c");
    project.shell("touch \"src/$(printf 'not\\377text')\" && mkfifo src/pipe");
    let mut server = project.server();
    let secret = json!({"env": {"API_TOKEN": "hunter2hunter2"}});
    let mut kept_bytes = || {
        server.keep(json!(["./run.sh"]), secret.clone());
        project.shell("cat tool-outputs/objects/* | wc -c").trim().parse::<u64>().unwrap()
    };
    let first = kept_bytes();
    project.write("src/d", "more");
    assert!((1 << 20..(1 << 20) + 20_000).contains(&first) && kept_bytes() < first + 5000, "{first}");
    assert_eq!(project.shell("grep -rl -e open-sesame -e hunter2hunter2 tool-outputs; true"), "");

    assert!(project.cli("prune --keep 1 --older-than 0").status.success());
    project.write("dist/used.txt", "second\n");
    let result = server.compare(secret);
    assert_mentions(text(&result["difference"]), &["\"first\"", "\"second\""]);
    assert_eq!(result["edits"], json!(["dist/used.txt"]));
}

#[test]
fn a_project_past_the_limit_is_not_kept_and_says_so() {
    let project = Project::new();
    project.write_script("run.sh", "true");
    project.shell("for n in $(seq 17); do truncate -s 16M data$n; done");
    let mut server = project.server();
    let baseline = server.keep(json!(["./run.sh"]), json!({}));
    assert_mentions(text(&row(&baseline["warnings"], "code", "not_kept")["message"]), &["256 MiB"]);
    assert_mentions(&server.error("compare", comparison(json!({}))), &["on both sides", "`revision`"]);
}

#[test]
fn a_program_that_was_built_by_hand_is_the_old_side_whatever_the_new_build_is() {
    let project = Project::new().and_makefile(0);
    project.set_cost(0);
    project.write("lib/work.c", project.read("lib/work.c").replace("cost 0", "cost \" COST \""));
    let build = |cost: u32| format!("cc -DCOST='\"{cost}\"' main.c lib/work.c -o app");
    project.shell(&build(40));
    let mut server = project.server();
    server.keep(json!(["./app"]), json!({}));
    let result = server.compare(printed_cost(json!({"build": ["sh", "-c", build(10)], "estimate": {"speedup": 4}})));
    assert_eq!(result["verdict"], "faster");
}

#[test]
fn a_copy_has_its_history_and_sources_in_a_folder_named_build_are_kept() {
    require!("/usr/bin/python3", "git");
    let project = Project::new();
    project.write("pkg/build/__init__.py", python_work(1));
    project.write("old.py", "from pkg.build import work\nprint(work(), '3 12.5 ns/op')\n");
    project.write("git.py", "import subprocess\nsubprocess.run(['git', 'rev-parse'], check=True)\n");
    project.shell("/usr/bin/python3 old.py");
    let mut server = project.server();
    server.keep(json!(["/usr/bin/python3", "old.py"]), json!({}));
    project.write("pkg/build/__init__.py", python_work(2));
    assert_eq!(server.compare(json!({"runs": 8}))["edits"], json!(["pkg/build/__init__.py"]));

    project.commit("Start");
    server.keep(json!(["/usr/bin/python3", "git.py"]), json!({}));
    project.shell("cp git.py new.py");
    let result = server.compare(json!({"command": ["/usr/bin/python3", "new.py"], "runs": 8}));
    assert!(result["speedup"].is_number(), "{result}");
}
