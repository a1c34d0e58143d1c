//! `compare` against git history.

use serde_json::{Value, json};

use crate::support::versions::{GIT, comparison, printed_cost, python_cost, spent_time};
use crate::support::*;

fn against(revision: &str) -> Value {
    json!({"revision": revision, "command": ["./app"], "build": ["make"], "estimate": {"speedup": 0.4}})
}

/// Its program prints a cost of 15, or else works for that many milliseconds.
fn with_history(prints_cost: bool) -> Project {
    let project = Project::new().and_makefile(15);
    if prints_cost {
        project.set_cost(15);
    }
    project.write(".gitignore", "app\n*.o\ntool-outputs\n");
    project.commit("Start");
    project.shell("git tag start");
    project
}

#[test]
fn the_working_tree_is_set_against_a_commit_and_nothing_of_the_users_changes() {
    require!("git", "make");
    let project = with_history(false);
    project.set_work(40);
    project.shell(&format!("{GIT} stash -q && git stash apply -q && make && echo staged >note && git add note"));
    let (before, mut server) = (project.state(), project.server());
    let result = server.compare(spent_time(against("main")));
    assert_eq!(json!([result["verdict"], result["edits"]]), json!(["slower", ["lib/work.c", "note"]]));
    assert_eq!(result["changed"][0]["function"], "work");
    let bisected = server.follow(row(&result["next"], "tool", "compare"), json!({"estimate": {"speedup": 0.3}}));
    assert_eq!(bisected["first_bad"]["commit"], "uncommitted");

    let mut refusal = |call: Value| server.error("compare", comparison(call));
    assert_mentions(&refusal(json!({"revision": "main", "command": ["./app"]})), &["`build`", "no commit holds it"]);
    assert_mentions(&refusal(against("--output=x")), &["no branch, tag or commit"]);
    assert_mentions(&refusal(json!({"revision": "main"})), &["`command`"]);
    assert_mentions(&refusal(json!({"bisect": true})), &["`revision`"]);

    let seen = tempfile::NamedTempFile::new().unwrap();
    let command = json!(["sh", "-c", "pwd >$0; sleep 60", seen.path()]);
    server.compare(json!({"revision": "main", "command": command, "wait_s": 0}));
    wait_until(60, "the old side starts", || std::fs::read_to_string(&seen).is_ok_and(|it| it.ends_with('\n')));
    server.child.kill().unwrap();
    let copy = std::fs::read_to_string(&seen).unwrap();
    assert_eq!(project.state(), before);

    let stage = std::path::Path::new(copy.trim()).ancestors().find(|it| it.ends_with("f")).unwrap();
    let stage = stage.ancestors().nth(2).unwrap();
    project.shell(&format!("touch -d '1 minute ago' {}", stage.display()));
    project.server().compare(json!({"revision": "main", "command": ["true"], "runs": 8}));
    assert!(!stage.exists());
}

#[test]
fn bisect_steps_over_a_broken_commit_and_into_a_merge() {
    require!("git", "make");
    let project = with_history(true);
    project.commit("One");
    project.write("main.c", project.read("main.c") + "broken");
    project.commit("Break the build");
    project.shell("git checkout -q HEAD~ -- main.c");
    project.commit("Mend the build");
    project.shell("git checkout -qb feature");
    project.commit("Prepare");
    project.set_cost(45);
    let culprit = project.commit("Do more");
    project.commit("Tidy");
    project.shell(&format!("git checkout -q main && {GIT} merge -q --no-ff feature -m Merge"));
    let mut call = printed_cost(against("start"));
    call["bisect"] = json!(true);
    let result = project.server().compare(call);
    assert_eq!(json!([result["first_bad"]["commit"], result["first_bad"]["subject"]]), json!([culprit, "Do more"]));
    assert!(number(&result["first_bad"]["speedup"]) < 0.7 && result["first_bad"]["or_skipped"].is_null());
    assert!(column(&result["bisection"], "found").contains(&"skipped: does not build"));
    assert_mentions(text(&result["summary"]), &[&culprit[..12], "Do more"]);
}

#[test]
fn a_submodule_is_taken_at_its_old_commit_and_a_new_script_serves_both_sides() {
    require!("git", "/usr/bin/python3");
    let project = Project::new();
    project.write("upstream/slow.py", python_cost(40));
    project.write(".gitignore", "upstream\ntool-outputs\n__pycache__\n");
    project.shell(&format!("git init -qb main . && cd upstream && git init -q && git add . && {GIT} commit -qm Slow"));
    project.shell(&format!("{GIT} submodule add -q \"$PWD/upstream\" lib"));
    project.commit("Start");
    project.write("lib/slow.py", python_cost(10));
    project.shell(&format!("cd lib && {GIT} commit -qam Fast"));
    project.commit("Update");
    project.write("bench.py", "from lib.slow import work\nprint(work(), open('rows.txt').read())\n");
    project.write("rows.txt", "1");
    let mut server = project.server();
    let call = printed_cost(
        json!({"revision": "HEAD~", "command": ["/usr/bin/python3", "bench.py"], "estimate": {"speedup": 4}}),
    );
    let result = server.compare(call.clone());
    assert_eq!(json!([result["verdict"], result["edits"]]), json!(["faster", ["lib/slow.py"]]));

    project.shell("rm -r lib/.git");
    assert_mentions(&server.error("compare", comparison(call)), &["submodule lib"]);
}

#[test]
fn a_revision_that_is_ahead_and_faster_blames_no_commit() {
    require!("git", "make");
    let project = with_history(true);
    project.set_cost(4);
    project.commit("Do less");
    project.shell("git checkout -q start");
    let mut call = printed_cost(against("main"));
    call["bisect"] = json!(true);
    let result = project.server().compare(call);
    assert!(result["verdict"] == "slower" && result["first_bad"].is_null());
    assert_mentions(text(&row(&result["warnings"], "code", "no_first_bad")["message"]), &["gained speed"]);
}

#[test]
fn a_build_neither_serves_both_sides_from_outside_nor_writes_into_the_users_files() {
    require!("git", "make");
    let project = Project::new().and_makefile(1);
    project.write(".gitignore", "app\n*.o\ntool-outputs\nindex.bin\nnode_modules\nscratch\n");
    project.write("node_modules/client/index.js", "mine");
    project.write_script("scratch/run.sh", "./app");
    project.commit("Start");
    project.set_work(2);
    let (mut server, outside) = (project.server(), tempfile::tempdir().unwrap());
    let app = outside.path().join("app").display().to_string();
    project.write_script("start.sh", &app);
    project.shell(&format!("make && cp app {app} && truncate -s 70M index.bin"));
    for command in [&*app, "./start.sh"] {
        let build = json!(["sh", "-c", format!("make && cp app {app}")]);
        let refusal =
            server.error("compare", comparison(json!({"revision": "main", "command": [command], "build": build})));
        assert_mentions(&refusal, &[&app, "outside the project"]);
    }
    let before = project.state();
    let build = json!(["sh", "-c", "make && echo new >index.bin && echo new >node_modules/client/index.js"]);
    let result = server.compare(json!({"revision": "main", "command": ["scratch/run.sh"], "build": build, "runs": 8}));
    assert_eq!((&result["edits"][0], project.state()), (&json!("lib/work.c"), before));
}
