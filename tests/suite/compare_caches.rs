//! A cache is no gain, and hides no wrong answer.

use serde_json::{Value, json};

use crate::support::versions::{by_cost, comparison};
use crate::support::*;

/// Takes `seconds` to find `answer`, unless `file` has it.
fn cached_in(file: &str, seconds: f64, answer: u32) -> String {
    format!("[ -e {file} ] || {{ sleep {seconds}; echo {answer} >{file}; }}; cat {file}")
}

fn by_time(added: Value) -> Value {
    comparison(merged(json!({"revision": "HEAD", "command": ["./run.sh"], "runs": 8, "threshold_percent": 100}), added))
}

#[test]
fn an_answer_that_is_saved_to_disk_is_no_gain() {
    require!("git");
    for (file, has_run) in
        [("cache", false), ("cache", true), (".cache.yaml", true), ("cache.js", false), ("$TMPDIR/cache", false)]
    {
        let project = Project::new();
        project.set_scripts("sleep 0.1; echo 42", &cached_in(file, 0.1, 42));
        project.shell(if has_run { "./run.sh" } else { "" });
        let result = project.privileged_server().call("compare", by_time(json!({})));
        assert!(result["verdict"] != "faster" && number(&result["inputs"][0]["new_s"]) >= 0.1);
        assert_mentions(warning(&result, "cached_result"), &["first run takes", "a later one", "cache"]);
    }
}

#[test]
fn a_cache_outside_the_project_gets_no_verdict_until_prepare_removes_it() {
    require!("git");
    let (project, elsewhere) = (Project::new(), tempfile::tempdir().unwrap());
    let file = format!("{}/answer", elsewhere.path().display());
    project.set_scripts("sleep 0.1; echo 42", &cached_in(&file, 0.1, 42));
    let mut server = project.privileged_server();
    for said in ["first run took", "written after your edit"] {
        let result = server.call("compare", by_time(json!({"estimate": {"speedup": 20}})));
        assert!(result["verdict"] == "inconclusive" && result["speedup"].is_null());
        assert_mentions(warning(&result, "cached_result"), &[said, &file]);
    }
    project.shell("echo >>run.sh");
    assert_mentions(
        warning(&server.call("compare", by_time(json!({"estimate": {"speedup": 20}}))), "cached_result"),
        &[&file],
    );
    let removed = server.call("compare", by_time(json!({"prepare": ["rm", "-f", file]})));
    assert!(number(&removed["speedup"]) < 2.0 && !warns(&removed, "cached_result"));
}

#[test]
fn a_slow_first_run_is_no_cache_if_prepare_removes_its_file() {
    require!("git");
    let (project, elsewhere) = (Project::new(), tempfile::tempdir().unwrap());
    let folder = elsewhere.path().display();
    let answering = format!("cat {folder}/answer >/dev/null; echo 42 | tee {folder}/answer");
    // A folder is no file that could hold an answer.
    project.set_scripts(&answering, &format!("mkdir {folder}/once 2>/dev/null && sleep 1; {answering}"));
    let mut server = project.privileged_server();
    let mut compare = |prepare: &str| {
        project.shell(&format!("rm -rf {folder}/*"));
        server.call("compare", by_cost(json!({"prepare": ["sh", "-c", format!("cd {folder}; {prepare}; : >>answer")]})))
    };
    let (removed, kept) = (compare("rm -f answer"), compare("true"));
    assert!(removed["verdict"] == "faster" && !warns(&removed, "cached_result"));
    assert!(kept["verdict"] == "inconclusive" && warns(&kept, "cached_result"));
}

#[test]
fn a_stale_cache_hides_neither_a_wrong_answer_nor_slower_code() {
    require!("git");
    let compared = |new: String, writer: &str| {
        let project = Project::new();
        project.write(".gitignore", "cache\n");
        project.set_scripts(&cached_in("cache", 0.05, 42), &new);
        project.write("cache", writer);
        project.privileged_server().call("compare", by_time(json!({"estimate": {"speedup": 0.4}, "runs": 12})))
    };
    for left in ["42\n", "41\n"] {
        assert_eq!(compared(cached_in("cache", 0.05, 41), left)["verdict"], "output_differs");
    }
    assert_eq!(compared(cached_in("cache", 0.4, 42), "42\n")["verdict"], "slower");
}

#[test]
fn data_is_not_taken_for_a_cache() {
    require!("git");
    let compared = |script: &str, data: &str| {
        let project = Project::new();
        project.write(".gitignore", "data\n");
        project.set_scripts(script, script);
        project.write("data", data);
        let result = project.privileged_server().call("compare", by_cost(json!({"expect_output": data})));
        assert_eq!(result["verdict"], "faster");
        result
    };
    for script in ["cat data", "touch data; cat data", "[ -e data ] || { sleep 0.2; echo $$ >data; }; cat data"] {
        let result = compared(script, "mine\n");
        // Another form of the warning goes by the time of one run.
        assert!(!result["warnings"].to_string().contains("timed with"));
        assert!(!checks_accuracy() || !warns(&result, "cached_result"));
    }
    let generated = compared(&cached_in("data", 0.3, 42), "42\n");
    assert!(number(&generated["inputs"][0]["new_s"]) < 0.3);
    assert_mentions(warning(&generated, "cached_result"), &["Both sides were timed with data"]);
}

#[test]
fn every_run_starts_from_the_same_files() {
    require!("git");
    let project = Project::new();
    project.write("dir/count", "1\n");
    let script =
        "set -e; [ $(cat dir/count) = 1 ]; echo 2 >dir/count; mkdir made $TMPDIR/made; chmod 500 dir; rm .gitignore";
    project.set_scripts(script, script);
    assert_eq!(project.server_in_sandbox("nothing", true).call("compare", by_cost(json!({})))["verdict"], "faster");
}

#[test]
fn byte_code_of_one_side_never_serves_the_other() {
    require!("git", "/usr/bin/python3");
    let (project, prefix) = (Project::new(), tempfile::tempdir().unwrap());
    let root = project.path("").display().to_string();
    project.write("main.py", format!("import sys\nsys.path.insert(0, '{root}')\nimport lib\nprint(lib.ANSWER)\n"));
    project.write("lib.py", "ANSWER = 42\n");
    project.commit("Start");
    project.write("lib.py", "ANSWER = 41\n");
    let (mut server, option) = (project.privileged_server(), format!("-Xpycache_prefix={}", prefix.path().display()));
    for (option, env) in [("-S", json!({"PYTHONPYCACHEPREFIX": prefix.path()})), (&option, json!({}))] {
        let call = json!({"revision": "main", "command": ["/usr/bin/python3", option, "main.py"], "env": env});
        assert_eq!(server.compare(call)["verdict"], "output_differs");
    }
}

#[test]
fn a_baseline_says_when_only_its_first_run_did_the_work() {
    let project = Project::new();
    let mut server = project.privileged_server();
    project.write_script("run.sh", &cached_in("cache", 0.3, 42));
    assert_mentions(warning(&server.keep(json!(["./run.sh"]), json!({})), "cached_result"), &["wrote cache"]);
    project.write_script("run.sh", "[ -e seen ] || sleep 0.3; echo $$ >seen");
    assert!(!warns(&server.keep(json!(["./run.sh"]), json!({})), "cached_result"));
}
