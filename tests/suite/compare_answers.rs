//! `compare` checks the whole answer, and says so when it cannot.

use serde_json::{Value, json};

use crate::support::versions::by_cost;
use crate::support::*;

const TIME: &str = "$(date +%s%N)";

fn compared(old: &str, new: &str, added: Value) -> Value {
    let project = Project::new();
    project.set_scripts(old, new);
    project.privileged_server().call("compare", by_cost(added))
}

#[track_caller]
fn assert_differs(old: &str, new: &str, said: &str) {
    let result = compared(old, new, json!({}));
    assert_eq!(result["verdict"], "output_differs");
    assert_mentions(text(&result["difference"]), &[said]);
}

#[track_caller]
fn assert_checked(old: &str, new: &str, said: &str) -> Value {
    let result = compared(old, new, json!({}));
    assert!(result["verdict"] == "faster" && result["unchecked"].is_null() && text(&result["summary"]).ends_with(said));
    result
}

#[test]
fn the_files_that_it_writes_are_compared_unasked() {
    require!("git");
    let elsewhere = tempfile::tempdir().unwrap();
    for file in
        ["result.txt", ".result.txt", "$TMPDIR/result.txt", &format!("{}/result.txt", elsewhere.path().display())]
    {
        assert_differs(&format!("echo 42 >{file}"), &format!("echo 41 >{file}"), "result.txt differs");
    }
    assert_differs(
        "mkdir -p out; echo 42 >out/a; echo >out/b",
        "mkdir -p out; echo 42 >out/a",
        "out/b was not written",
    );
    assert_differs("echo 42", "echo 42; rm run.sh", "run.sh was removed");
    assert_differs(&format!("(echo {TIME}; echo 42) >a"), &format!("(echo {TIME}; echo 41) >a"), "a differs");
    assert_differs("echo 42 | gzip >a.gz", "echo 41 | gzip >a.gz", "a.gz differs");
    assert_checked("seq 999 | gzip -9 >a.gz", "seq 999 | gzip -1 >a.gz", "files (a.gz).");
    assert_checked("echo 42; echo 1 >.coverage", "echo 42; echo 2 >.coverage", "exit status, stdout.");

    let noisy = format!("echo 42 >a; echo {TIME} >run.log; echo >$$.part");
    let result = assert_checked(&noisy, &noisy, "files (a).");
    assert_mentions(warning(&result, "output_varies"), &["run.log"]);
}

#[test]
fn a_database_is_compared_by_its_rows() {
    require!("git", "/usr/bin/python3");
    let filled = |statements: &str| {
        format!(
            "/usr/bin/python3 -Sc \"import sqlite3; sqlite3.connect('a.db').executescript('create table t(a); {statements}')\""
        )
    };
    let one_by_one = filled("insert into t values (1); insert into t values (2)");
    assert_checked(
        &one_by_one,
        &filled("pragma journal_mode=wal; create index i on t(a); insert into t values (1), (2)"),
        "files (a.db).",
    );
    assert_differs(&one_by_one, &filled("insert into t values (1)"), "a.db differs");
    let stamped = |value: u32| filled(&format!("alter table t add at; insert into t values ({value}, {TIME})"));
    assert_differs(&stamped(42), &stamped(41), "a.db differs");
}

#[test]
fn where_stdout_varies_the_other_lines_are_compared() {
    require!("git");
    let printing = |answer: &str| format!("echo started at {TIME}; echo '{answer}'");
    assert_checked(&printing("42"), &printing("42"), "the lines of stdout that do not vary.");
    assert_differs(&printing("42"), &printing("41"), r#"the old has "42" where the new has "41""#);
    assert_checked("echo 42; pwd | cksum", "echo 42; pwd | cksum", "the lines of stdout that do not vary.");
    assert_differs("echo 'longest call (8999s)'", "echo 'longest call (899s)'", "(899s)");
    assert_checked("echo '2 passed in 0.50s'", "echo '2 passed in 0.10s'", "exit status, stdout.");
    assert_differs("echo '2 passed in 0.50s'", "echo '1 passed in 0.10s'", "1 passed");
    assert_differs("echo 42; echo cost 9", "echo 41; echo cost 3", "41");
    assert_differs("echo 42 at cost 9", "echo 41 at cost 3", "41");
    assert_checked("echo 42 at cost 9 s", "echo 42 at cost 3000 ms", "exit status, stdout.");
}

#[test]
fn a_gain_whose_answer_cannot_be_checked_says_so_first_and_fails_strict() {
    require!("git");
    let on_one_line = |answer: u32| format!("echo start; echo sum {answer} at {TIME}");
    let in_file = |state: &str| format!("echo done; echo '{{state: {state}, at:' {TIME} }} >result.json");
    let varying = format!("echo {TIME}");
    for (old, new, added, why) in [
        ("", "", json!({}), "no answer"),
        ("echo cost 9", "echo cost 3", json!({}), "no answer"),
        ("echo 42 >step; cat step", "echo 42", json!({}), "no longer writes step"),
        (&*varying, &*varying, json!({}), "varies"),
        (&on_one_line(42), &on_one_line(41), json!({}), "line of stdout"),
        (&in_file("paid"), &in_file("ERROR"), json!({}), "line of result.json"),
        ("echo 42", "echo 41", json!({"check_output": false}), "`check_output`"),
    ] {
        let result = compared(old, new, added);
        assert_mentions(text(&result["summary"]).split(". ").next().unwrap(), &["3× better", "could not be checked"]);
        assert_mentions(text(&result["unchecked"]), &[why]);
    }
    let project = Project::new();
    project.set_scripts("", "");
    let status = |flags: &str| {
        project
            .cli(&format!("compare --revision HEAD --speedup 3 --runs 8 --pattern cost.(.){flags} -- ./run.sh"))
            .status
            .code()
    };
    assert_eq!([status(""), status(" --strict"), status(" --strict --check true")], [Some(0), Some(5), Some(0)]);
}

#[test]
fn the_same_code_on_the_same_data_is_never_faster_or_slower() {
    require!("git", "make");
    let project = Project::new().and_makefile(0);
    project.write_script("run.sh", "./app; [ $FERMISCOPE_SIDE = old ] && echo cost 9 >&2 || echo cost 3 >&2");
    project.write(".gitignore", "tool-outputs\n");
    project.write("notes.txt", "old");
    project.commit("Start");
    let mut server = project.privileged_server();
    let mut compare = || server.call("compare", by_cost(json!({"build": ["make"]})));
    let identical = compare();
    project.write("notes.txt", "new");
    for result in [identical, compare()] {
        assert!(result["verdict"] == "inconclusive" && result["speedup"].is_null() && warns(&result, "same_binary"));
        assert_mentions(text(&result["summary"]), &["the same code on the same data"]);
    }
    project.set_work(1);
    let edited = compare();
    assert!(edited["verdict"] == "faster" && !warns(&edited, "same_binary"));
}
